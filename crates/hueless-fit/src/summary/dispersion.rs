//! Distinguishes counts from rounded measurements.

use super::consistency::FittedRow;
use crate::decision::decide_below;
use hueless_model::stats::mean;

/// The rows are split into this many bins by their fitted mean, each with at least `MIN_BIN_ROWS`.
const BIN_COUNT: usize = 3;
const MIN_BIN_ROWS: usize = 20;
/// In each bin, the variance and the mean of counts differ by at most this factor.
const MAX_DISPERSION_RATIO: f64 = 1.5;
/// The variance of a measurement can equal its mean by chance. That is implausible for a mean below
/// this, or across bins whose means differ by more than any constant variance would allow.
const MAX_SMALL_MEAN: f64 = 5.0;
/// Poisson noise is white, so within `MAX_DISPERSION_RATIO` the residuals' lag-1 autocorrelation is below this.
const MAX_AUTOCORRELATION: f64 = 1.0 - 1.0 / MAX_DISPERSION_RATIO;

/// Whether the observations are non-negative integers whose variance is about their fitted mean.
pub fn has_poisson_dispersion(rows: &[FittedRow]) -> bool {
    let is_count =
        |row: &FittedRow| row.observed >= 0.0 && (row.observed - row.observed.round()).abs() < 1e-6;
    if rows.len() < BIN_COUNT * MIN_BIN_ROWS || !rows.iter().all(is_count) {
        return false;
    }
    let residuals = Vec::from_iter(rows.iter().map(|row| row.observed - row.fitted));
    let autocorrelation = mean(residuals.array_windows().map(|[a, b]| a * b))
        / mean(residuals.iter().map(|residual| residual * residual));
    let mut rows = rows.to_vec();
    rows.sort_by(|a, b| a.fitted.total_cmp(&b.fitted));
    let (means, variances): (Vec<f64>, Vec<f64>) = (rows.chunks(rows.len().div_ceil(BIN_COUNT)))
        .map(|bin| {
            let variance = mean(bin.iter().map(|row| (row.observed - row.fitted).powi(2)));
            (mean(bin.iter().map(|row| row.fitted)), variance)
        })
        .unzip();
    let ratios =
        means.iter().zip(variances).map(|(mean, variance)| (variance / mean).max(mean / variance));
    let max_mean = means[means.len() - 1];
    (max_mean < MAX_SMALL_MEAN || max_mean > MAX_DISPERSION_RATIO.powi(2) * means[0])
        && autocorrelation < MAX_AUTOCORRELATION
        && decide_below(
            "report counts (dispersion ratio)",
            ratios.fold(1.0, f64::max),
            MAX_DISPERSION_RATIO,
        )
}
