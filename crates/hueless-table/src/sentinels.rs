//! Detects a sentinel for missing data: a repeated value far from all others.

/// Maximum number of distinct values beyond the gap: several sentinels, or one and an outlier.
const MAX_OUTLYING_VALUES: usize = 3;
/// Number of distinct inliers next to the gap from which the median spacing is estimated.
const SPACING_SAMPLE_SIZE: usize = 10;

pub(crate) struct SentinelCandidate {
    pub value: f64,
    pub count: usize,
    /// The nearest inlier.
    pub nearest: f64,
}

pub(crate) fn find_sentinel(values: &[f64]) -> Option<SentinelCandidate> {
    let (low, high) =
        rayon::join(|| collect_extremes(values, 1.0), || collect_extremes(values, -1.0));
    let row_count = values.len();
    find_beyond_gap(&low, high.first()?.0, row_count)
        .or_else(|| find_beyond_gap(&high, low[0].0, row_count))
}

/// Returns the lowest distinct values of `sign * value` with their counts, most extreme first.
fn collect_extremes(values: &[f64], sign: f64) -> Vec<(f64, usize)> {
    const CHUNK_SIZE: usize = 32;
    let mut extremes: Vec<(f64, usize)> = Vec::new();
    let mut bound = f64::INFINITY;
    // Scanning from the lower end avoids one insertion per value in a trending column.
    let is_descending =
        values.first().map(|first| sign * first) > values.last().map(|last| sign * last);
    let mut chunks = values.chunks(CHUNK_SIZE);
    while let Some(chunk) = if is_descending { chunks.next_back() } else { chunks.next() } {
        // `count` is vectorized, and most chunks contain no value below `bound`.
        if chunk.iter().filter(|&value| sign * value <= bound).count() == 0 {
            continue;
        }
        for &value in chunk {
            if sign * value > bound || value.is_nan() {
                continue;
            }
            let index = extremes.partition_point(|&(other, _)| sign * other < sign * value);
            match extremes.get_mut(index) {
                Some((other, count)) if *other == value => *count += 1,
                _ => extremes.insert(index, (value, 1)),
            }
            extremes.truncate(MAX_OUTLYING_VALUES + SPACING_SAMPLE_SIZE);
            bound = extremes
                .get(MAX_OUTLYING_VALUES + SPACING_SAMPLE_SIZE - 1)
                .map_or(bound, |last| sign * last.0);
        }
    }
    extremes
}

fn find_beyond_gap(
    extremes: &[(f64, usize)],
    opposite_extreme: f64,
    row_count: usize,
) -> Option<SentinelCandidate> {
    (1..extremes.len().min(MAX_OUTLYING_VALUES + 1)).find_map(|split| {
        let (outlying, inliers) = extremes.split_at(split);
        let nearest = inliers[0].0;
        let gap = (nearest - outlying[split - 1].0).abs();
        let mut spacings: Vec<f64> =
            inliers.windows(2).map(|pair| (pair[1].0 - pair[0].0).abs()).collect();
        spacings.sort_by(f64::total_cmp);
        let spacing = spacings.get(spacings.len() / 2);
        let range = (opposite_extreme - nearest).abs();
        let &(value, count) = outlying.iter().find(|&&(value, count)| {
            let digits = value.abs().to_string().replace('.', "");
            let is_nines = digits.starts_with("99") && digits.bytes().all(|digit| digit == b'9');
            let is_common_sentinel = value <= -999.0 && is_nines;
            let has_impossible_sign = value < -1.0 && nearest.min(opposite_extreme) >= 0.0;
            // A column with only two values, such as 0 and -200, is a binary variable.
            let is_isolated = spacing.map_or(is_common_sentinel, |spacing| gap > 10.0 * spacing);
            // Discrete setpoints can be far apart, and two valid extremes can be equal by chance.
            let min_gap_ratio = match count {
                _ if is_nines => 0.5,
                _ if inliers.len() < SPACING_SAMPLE_SIZE / 2 => 20.0,
                _ if inliers.len() < SPACING_SAMPLE_SIZE => 5.0,
                0..=2 => 1.0,
                _ => 0.5,
            };
            // Zero (an idle machine) and the majority value are not sentinels.
            let is_towards_zero = value.abs() < nearest.abs() && value * nearest >= 0.0;
            let is_idle_value = is_towards_zero && (value == 0.0 || 2 * count > row_count);
            (count > 1 || is_common_sentinel && gap > range)
                && is_isolated
                && !is_idle_value
                && (has_impossible_sign || gap > min_gap_ratio * range)
        })?;
        Some(SentinelCandidate { value, count, nearest })
    })
}
