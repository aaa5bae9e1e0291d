//! Subsampling of a time series in contiguous segments.

/// The number of contiguous segments in a subsample.
const SEGMENT_COUNT: usize = 48;

/// Returns at most about `max_row_count` of `row_count` row indices, in contiguous segments. Each
/// segment has a different offset within its stratum, to avoid aliasing with a periodic signal.
pub fn sample_segments(row_count: usize, max_row_count: usize) -> Vec<usize> {
    const INVERSE_GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
    if row_count <= max_row_count {
        return (0..row_count).collect();
    }
    let segment_len = max_row_count / SEGMENT_COUNT;
    let max_offset = (row_count / SEGMENT_COUNT - segment_len) as f64;
    let get_start = |segment: usize| {
        // The offset is quadratic in `segment`, because any constant increment aliases with some
        // period.
        let offset_fraction = ((segment * segment) as f64 * INVERSE_GOLDEN_RATIO).fract();
        segment * row_count / SEGMENT_COUNT + (offset_fraction * max_offset) as usize
    };
    (0..SEGMENT_COUNT)
        .flat_map(|segment| get_start(segment)..get_start(segment) + segment_len)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_cover_hours_of_day() {
        for days in [48, 96, 144, 480] {
            let mut covered_hours = [false; 24];
            sample_segments(days * 1440, 4000)
                .into_iter()
                .for_each(|row| covered_hours[row / 60 % 24] = true);
            assert!(
                covered_hours.iter().filter(|&&is_covered| is_covered).count() >= 22,
                "{days}: {covered_hours:?}"
            );
        }
    }
}
