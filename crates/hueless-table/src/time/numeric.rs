//! Numeric time columns.

use crate::table::Table;

/// Returns `values` minus `origin`, in exact integer arithmetic where the cell is an integer.
pub(super) fn subtract_origin(
    table: &Table,
    column: usize,
    values: &[f64],
    origin: i64,
) -> Vec<f64> {
    let exact = table.map_cells(column, |cell| cell.parse::<i64>().ok()?.checked_sub(origin));
    let subtract = |(value, exact): (&f64, Option<i64>)| {
        exact.filter(|_| !value.is_nan()).map_or(value - origin as f64, |exact| exact as f64)
    };
    values.iter().zip(exact).map(subtract).collect()
}

/// Returns the `strptime` pattern if `values` are compact dates such as 20200131.
pub(super) fn detect_compact_date_pattern(values: &[f64]) -> Option<&'static str> {
    let low = values.iter().copied().fold(f64::INFINITY, f64::min);
    let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let is_in_year_range = |scale: f64| low >= 1900.0 * scale && high < 2100.0 * scale;
    // Six or seven digits could be a counter, unless the values cross a year boundary.
    let is_unambiguous =
        |scale: f64| scale >= 1e4 || (low / scale).floor() < (high / scale).floor();
    let patterns = ["%Y%m", "%Y%j", "%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"];
    let mut scales = [1e2, 1e3, 1e4, 1e6, 1e8, 1e10].into_iter();
    scales
        .position(|scale| is_in_year_range(scale) && is_unambiguous(scale))
        .map(|index| patterns[index])
}
