//! Detects a non-monotonic partial effect, which one average slope would misrepresent.

use hueless_model::model::PartialEffect;
use hueless_model::stats::min_max;
use hueless_model::summary::TurningPoint;
use std::ops::Range;

/// On both sides of a turning point, the curve must move by this many standard errors, and by this
/// fraction of its range.
const MIN_STANDARD_ERRORS: f64 = 2.0;
const MIN_RANGE_FRACTION: f64 = 0.15;

/// Finds the most pronounced turning point of `curve` for `output`, whose standard deviation is `std_dev`.
pub fn find_turning_point(
    curve: &PartialEffect,
    output: usize,
    std_dev: f64,
) -> Option<TurningPoint> {
    let (values, variances) =
        (curve.mean.col_as_slice(output), curve.variance.col_as_slice(output));
    let (min, max) = min_max(values.iter().copied());
    // The intercept's variance is common to all points, and is at most the minimum variance.
    let (common_variance, _) = min_max(variances.iter().copied());
    let test_extremum = |(sign, extremum): (f64, f64)| {
        let index = values.iter().position(|&value| value == extremum)?;
        let find_max_change = |points: Range<usize>| {
            let is_significant = |&point: &usize| {
                let standard_error = (variances[point] + variances[index] - common_variance).sqrt();
                sign * (values[point] - extremum)
                    > (MIN_STANDARD_ERRORS * standard_error).max(MIN_RANGE_FRACTION * (max - min))
            };
            let max_change = points
                .filter(is_significant)
                .map(|point| sign * (values[point] - extremum))
                .reduce(f64::max)?;
            Some(sign * max_change * std_dev)
        };
        Some(TurningPoint {
            at: curve.grid[index],
            before: find_max_change(0..index)?,
            after: find_max_change(index + 1..values.len())?,
        })
    };
    let get_prominence = |turn: &TurningPoint| turn.before.abs().min(turn.after.abs());
    [(1.0, min), (-1.0, max)]
        .into_iter()
        .filter_map(test_extremum)
        .max_by(|a, b| get_prominence(a).total_cmp(&get_prominence(b)))
}
