//! Detects columns that only number the rows.

/// A shorter column may be a designed sequence of input values.
const MIN_ROWS: usize = 20;
/// The lengths of calendar cycles in months, hours, days and so on. Their indices also increment and wrap.
const CALENDAR_LENGTHS: [f64; 14] =
    [12.0, 24.0, 31.0, 48.0, 52.0, 53.0, 60.0, 96.0, 144.0, 168.0, 288.0, 365.0, 366.0, 1440.0];

/// Whether `values` are row numbers, possibly with gaps, with restarts or permuted.
pub fn is_row_counter(values: &[f64]) -> bool {
    if values.len() < MIN_ROWS || !values.iter().all(|value| value.fract() == 0.0) {
        return false;
    }
    let min = values.iter().copied().fold(f64::INFINITY, f64::min);
    let span = values.iter().copied().fold(min, f64::max) - min + 1.0;
    let has_increment = |increment: f64| {
        let match_count = values.array_windows().filter(|[a, b]| b - a == increment).count();
        10 * match_count >= 9 * values.len()
    };
    let is_dense_and_distinct = span <= 2.0 * values.len() as f64 && {
        let mut is_seen = vec![false; span as usize];
        values.iter().all(|value| !std::mem::replace(&mut is_seen[(value - min) as usize], true))
    };
    is_dense_and_distinct
        || (has_increment(1.0) || has_increment(-1.0)) && !CALENDAR_LENGTHS.contains(&span)
}
