//! Downsampling to a panel's resolution that preserves extremes.
//!
//! Points are `[x, y_low, y_high]`, normalized to the panel.

use std::collections::BTreeMap;

pub(crate) type DataPoint = [f64; 3];

pub(crate) fn is_visible(point: &DataPoint) -> bool {
    !point.iter().any(|value| value.is_nan())
}

/// Returns the bin of `fraction` among `bin_count` bins, with one overflow bin on each side.
fn bin_index(fraction: f64, bin_count: usize) -> i64 {
    ((fraction * bin_count as f64).floor() as i64).clamp(-1, bin_count as i64)
}

fn merge(a: DataPoint, b: DataPoint) -> DataPoint {
    [a[0], a[1].min(b[1]), a[2].max(b[2])]
}

/// Returns the gap-free segments of a line, with about `max_count` points in total.
pub(crate) fn downsample_line(points: &[DataPoint], max_count: usize) -> Vec<Vec<DataPoint>> {
    split_segments(points, max_count, |group| {
        let compare_on =
            |axis: usize| move |a: &usize, b: &usize| group[*a][axis].total_cmp(&group[*b][axis]);
        let indices = || 0..group.len();
        let extremes = [0, 1]
            .map(|axis| [indices().min_by(compare_on(axis)), indices().max_by(compare_on(axis))]);
        let mut retained: Vec<usize> = extremes.into_iter().flatten().flatten().collect();
        retained.sort_unstable();
        retained.dedup();
        retained.into_iter().map(|index| group[index]).collect()
    })
}

/// Returns the gap-free segments of a band, widened to cover the dropped points.
pub(crate) fn downsample_band(points: &[DataPoint], max_count: usize) -> Vec<Vec<DataPoint>> {
    split_segments(points, max_count, |group| {
        let [x, low, high] = group.iter().copied().fold(group[0], merge);
        vec![[x, low, high], [group[group.len() - 1][0], low, high]]
    })
}

/// Splits `points` at NaNs. Above `max_count` points, it bins them and calls `reduce` to get at
/// most four points per bin; gaps narrower than a bin disappear.
fn split_segments(
    points: &[DataPoint],
    max_count: usize,
    reduce: impl Fn(&[DataPoint]) -> Vec<DataPoint>,
) -> Vec<Vec<DataPoint>> {
    let segments = points.split(|point| !is_visible(point)).filter(|segment| !segment.is_empty());
    if points.len() <= max_count {
        return segments.map(<[DataPoint]>::to_vec).collect();
    }
    let bin_count = (max_count / 4).clamp(1, 700);
    let is_sorted = segments.clone().flatten().is_sorted_by(|a, b| a[0] <= b[0]);
    let mut groups: Vec<(i64, bool, Vec<DataPoint>)> = Vec::new();
    let mut after_gap = true;
    for (index, point) in points.iter().enumerate() {
        if !is_visible(point) {
            after_gap = true;
            continue;
        }
        // If x is not monotonic, points are binned by index instead.
        let key = bin_index(
            if is_sorted { point[0] } else { index as f64 / points.len() as f64 },
            bin_count,
        );
        match groups.last_mut() {
            Some((last, _, group)) if *last == key => group.push(*point),
            last => {
                let starts_segment = last.is_none_or(|(last, ..)| after_gap && key > *last + 1);
                groups.push((key, starts_segment, vec![*point]));
            }
        }
        after_gap = false;
    }
    let joined = groups.chunk_by(|_, (_, starts_segment, _)| !starts_segment);
    joined.map(|groups| groups.iter().flat_map(|(.., group)| reduce(group)).collect()).collect()
}

/// Returns the vertical spans, merged into `max_count` bins if there are more than that.
pub(crate) fn downsample_spans(points: &[DataPoint], max_count: usize) -> Vec<DataPoint> {
    let visible = points.iter().copied().filter(is_visible);
    if points.len() <= max_count {
        return visible.collect();
    }
    let mut bins = BTreeMap::new();
    for point in visible {
        let merged = bins.entry(bin_index(point[0], max_count)).or_insert(point);
        *merged = merge(*merged, point);
    }
    bins.into_values().collect()
}

/// Returns at most about `max_count` points with their multiplicities: one per occupied grid cell,
/// so that every input point is within one cell of a dot.
pub(crate) fn downsample_scatter(
    points: &[DataPoint],
    max_count: usize,
) -> Vec<(DataPoint, usize)> {
    let visible = points.iter().copied().filter(is_visible);
    if points.len() <= max_count {
        return visible.map(|point| (point, 1)).collect();
    }
    let mut bin_count = 256;
    loop {
        let grid_size = bin_count + 2;
        let mut cells: Vec<Option<(DataPoint, usize)>> = vec![None; grid_size * grid_size];
        for point in visible.clone() {
            let [x, y] = [bin_index(point[0], bin_count), bin_index(point[1], bin_count * 2 / 3)];
            cells[(x + 1) as usize * grid_size + (y + 1) as usize].get_or_insert((point, 0)).1 += 1;
        }
        let retained: Vec<_> = cells.into_iter().flatten().collect();
        if retained.len() <= max_count || bin_count <= 2 {
            return retained;
        }
        bin_count = bin_count * 3 / 4;
    }
}
