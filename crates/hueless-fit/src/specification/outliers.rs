//! Detects additive outliers in the output, with a Hampel-type filter.

use crate::decision::decide_above;
use crate::heteroscedasticity::bin_by_fitted_value;
use faer::{ColRef, MatRef};
use hueless_model::model::encoder::CHUNK_ROWS;
use hueless_model::stats::{PiecewiseLinear, mean, normal_critical_value, select_quantile};
use rayon::prelude::*;

/// The distance from the local median, in robust standard deviations, above which a residual is an outlier.
const OUTLIER_THRESHOLD_SIGMAS: f64 = 6.0;
/// The rows on each side in the local median. Six values tolerate two further outliers.
const MEDIAN_HALF_WINDOW: usize = 3;
/// The rows that outlier detection requires.
const MIN_ROWS: usize = 30;
/// Outliers are shrunk only if they make up more than this fraction of the residual sum of squares.
const MIN_OUTLIER_RSS_FRACTION: f64 = 0.15;
/// Outliers depend on a column if their correlation's z-score exceeds this (p = 0.001).
const OUTLIER_DEPENDENCE_Z: f64 = 3.3;
/// Standardized residuals below this are rounding error, and never outliers.
const MIN_ROBUST_STD_DEV: f64 = 1e-3;
/// A robust fit trims residuals beyond this many robust standard deviations: 0.05% of normal noise.
const TRIM_THRESHOLD_SIGMAS: f64 = 3.5;

/// Estimates the standard deviation from the 90% quantile of `|values|`. Such a high quantile avoids
/// flagging heteroscedastic noise.
fn estimate_robust_std_dev(values: &[f64]) -> f64 {
    select_quantile(&mut Vec::from_iter(values.iter().map(|value| value.abs())), 0.9)
        / normal_critical_value(0.9)
}

/// Subtracts from each residual the median of its neighbors, which removes slow noise.
fn subtract_local_median(residuals: &[f64]) -> Vec<f64> {
    let row_count = residuals.len();
    let compute_deviation = |row: usize| {
        let start =
            row.saturating_sub(MEDIAN_HALF_WINDOW).min(row_count - 2 * MEDIAN_HALF_WINDOW - 1);
        let mut window: [f64; 2 * MEDIAN_HALF_WINDOW] = std::array::from_fn(|index| {
            residuals[start + index + usize::from(start + index >= row)]
        });
        window.sort_unstable_by(f64::total_cmp);
        residuals[row] - (window[MEDIAN_HALF_WINDOW - 1] + window[MEDIAN_HALF_WINDOW]) / 2.0
    };
    (0..row_count).into_par_iter().with_min_len(CHUNK_ROWS).map(compute_deviation).collect()
}

/// Tests the Pearson correlation of `a` and `b`, with a standard error that is robust to heavy tails.
fn are_correlated(a: &[f64], b: &[f64]) -> bool {
    let [a_mean, b_mean] = [a, b].map(|values| mean(values.iter().copied()));
    let products = a.iter().zip(b).map(|(a, b)| (a - a_mean) * (b - b_mean));
    products.clone().sum::<f64>().powi(2)
        > OUTLIER_DEPENDENCE_Z.powi(2) * products.map(|product| product * product).sum::<f64>()
}

/// Tests the Spearman correlation of `a` and `b`, which suits a few values.
fn are_rank_correlated(a: &[f64], b: &[f64]) -> bool {
    let [a, b] = [a, b].map(|values| {
        let mut sorted = values.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let get_doubled_rank = |value: &f64| {
            sorted.partition_point(|other| other < value)
                + sorted.partition_point(|other| other <= value)
        };
        Vec::from_iter(
            values.iter().map(|value| get_doubled_rank(value) as f64 - values.len() as f64),
        )
    });
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    (a.len() as f64 - 1.0) * dot(&a, &b).powi(2)
        > OUTLIER_DEPENDENCE_Z.powi(2) * dot(&a, &a) * dot(&b, &b)
}

/// Computes the part of each residual to remove as an outlier. Returns `None` if the outliers are
/// negligible, or if their rate or size depends on `fitted` or on a column of `x`. `residuals` are
/// multiplied by the square roots of `weights`, and the result is not.
pub fn compute_outlier_excess(
    residuals: &[f64],
    weights: &[f64],
    fitted: &[f64],
    x: MatRef<'_, f64>,
) -> Option<Vec<f64>> {
    if residuals.len() < MIN_ROWS {
        return None;
    }
    let deviations = subtract_local_median(residuals);
    let std_dev = estimate_robust_std_dev(&deviations)
        .max(estimate_robust_std_dev(residuals) / 2.0)
        .max(MIN_ROBUST_STD_DEV);
    let threshold = OUTLIER_THRESHOLD_SIGMAS * std_dev;
    // The retained part redescends, like the influence function of a Student t distribution.
    let excess: Vec<f64> = deviations
        .iter()
        .map(|deviation| deviation * (1.0 - (threshold / deviation).powi(4)).max(0.0))
        .collect();
    let sum_squares = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>();
    if !decide_above(
        "consider shrinking outliers (sum of squares)",
        sum_squares(&excess),
        MIN_OUTLIER_RSS_FRACTION * sum_squares(residuals),
    ) {
        return None;
    }
    let outlier_rows = Vec::from_iter((0..excess.len()).filter(|&row| excess[row] != 0.0));
    let clamped_excess =
        Vec::from_iter(excess.iter().map(|excess| excess.clamp(-threshold, threshold)));
    let excess =
        Vec::from_iter(excess.iter().zip(weights).map(|(excess, weight)| excess / weight.sqrt()));
    let outlier_sizes = Vec::from_iter(outlier_rows.iter().map(|&row| excess[row]));
    let is_dependent = x.col_iter().chain([ColRef::from_slice(fitted)]).any(|column| {
        are_correlated(&clamped_excess, &Vec::from_iter(column.iter().copied()))
            || are_rank_correlated(
                &outlier_sizes,
                &Vec::from_iter(outlier_rows.iter().map(|&row| column[row])),
            )
    });
    tracing::debug!(
        outlier_count = outlier_rows.len(),
        outcome = !is_dependent,
        "shrink outliers that are independent of the inputs"
    );
    (!is_dependent).then_some(excess)
}

/// Finds the rows whose residual is within the trimming threshold, among rows of similar `fitted`
/// value. The location is the median of the shortest half, so one-sided outages do not move it.
pub fn find_inlier_rows(residuals: &[f64], fitted: &[f64]) -> Vec<usize> {
    let to_knot = |bin: Vec<usize>| {
        let mut sorted: Vec<f64> = bin.iter().map(|&row| residuals[row]).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let half = sorted.len() / 2;
        let get_width = |start: usize| sorted[start + half] - sorted[start];
        let start = (0..sorted.len() - half)
            .min_by(|&a, &b| get_width(a).total_cmp(&get_width(b)))
            .unwrap_or(0);
        let location = sorted[start + half / 2];
        let mut deviations: Vec<f64> =
            sorted.iter().map(|residual| (residual - location).abs()).collect();
        (
            mean(bin.iter().map(|&row| fitted[row])),
            location,
            select_quantile(&mut deviations, 0.5) / normal_critical_value(0.5),
        )
    };
    let knots: Vec<_> = bin_by_fitted_value(fitted).into_iter().map(to_knot).collect();
    let median_scale = select_quantile(&mut Vec::from_iter(knots.iter().map(|knot| knot.2)), 0.5);
    let locations = PiecewiseLinear::new(knots.iter().map(|knot| (knot.0, knot.1)));
    let scales = PiecewiseLinear::new(
        knots.iter().map(|knot| (knot.0, knot.2.max(median_scale / 2.0).max(MIN_ROBUST_STD_DEV))),
    );
    let is_inlier = |&row: &usize| {
        (residuals[row] - locations.evaluate(fitted[row])).abs()
            <= TRIM_THRESHOLD_SIGMAS * scales.evaluate(fitted[row])
    };
    (0..residuals.len()).filter(is_inlier).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::Mat;

    /// Bounded noise, with an outlier of size `get_size(row)` in every 40th row.
    fn make_residuals(get_size: impl Fn(usize) -> f64) -> Vec<f64> {
        (0..1000)
            .map(|row| {
                (row as f64).powi(2).sin() + if row % 40 == 20 { get_size(row) } else { 0.0 }
            })
            .collect()
    }

    #[test]
    fn excess_is_removed_only_from_independent_outliers() {
        let (weights, x) = (vec![1.0; 1000], Mat::zeros(1000, 0));
        let fitted = Vec::from_iter((0..1000).map(f64::from));
        let excess =
            compute_outlier_excess(&make_residuals(|_| 50.0), &weights, &fitted, x.as_ref())
                .unwrap();
        for (row, excess) in excess.into_iter().enumerate() {
            let expected = if row % 40 == 20 { 50.0 } else { 0.0 };
            assert!((excess - expected).abs() < 2.0, "row {row}: {excess} != {expected}");
        }
        let growing = make_residuals(|row| 20.0 + row as f64);
        assert_eq!(compute_outlier_excess(&growing, &weights, &fitted, x.as_ref()), None);
    }

    #[test]
    fn trimming_removes_one_sided_outages() {
        let actual =
            find_inlier_rows(&make_residuals(|_| -30.0), &Vec::from_iter((0..1000).map(f64::from)));
        assert_eq!(actual, Vec::from_iter((0..1000).filter(|row| row % 40 != 20)));
    }
}
