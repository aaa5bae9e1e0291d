//! The scale of the errors as a function of the fitted value.

use crate::decision::{decide_above, decide_below};
use hueless_model::stats::{PiecewiseLinear, mean, root_mean_square};
use ml_train::ChiSquareTest;
use rayon::prelude::*;

/// The minimum row count of each knot of the scale function, and the maximum knot count.
const MIN_ROWS_PER_KNOT: usize = 100;
const MAX_KNOTS: usize = 10;
/// Weights from a noisy variance bias the mean, so each knot of a weight function requires the
/// information of this many normally distributed rows.
const MIN_NORMAL_ROWS_PER_WEIGHT_KNOT: f64 = 50.0;
/// The significance level of Levene's test.
const LEVENE_LEVEL: f64 = 0.005;
/// Each knot's variance is shrunk by this fraction towards the pooled variance, so that none is zero.
const POOLED_VARIANCE_FRACTION: f64 = 0.03;

/// Groups the rows into bins of equal size, by their fitted value.
pub fn bin_by_fitted_value(fitted: &[f64]) -> Vec<Vec<usize>> {
    make_quantile_bins(fitted, MAX_KNOTS)
}

fn make_quantile_bins(fitted: &[f64], max_bin_count: usize) -> Vec<Vec<usize>> {
    let mut sorted_rows: Vec<usize> = (0..fitted.len()).collect();
    sorted_rows.par_sort_by(|&a, &b| fitted[a].total_cmp(&fitted[b]));
    let bin_count = (fitted.len() / MIN_ROWS_PER_KNOT).clamp(1, max_bin_count);
    let get_edge = |bin: usize| bin * fitted.len() / bin_count;
    (0..bin_count).map(|bin| sorted_rows[get_edge(bin)..get_edge(bin + 1)].to_vec()).collect()
}

/// Whether the scale of the independent `innovations` depends on `fitted` (Levene's test).
pub fn is_heteroscedastic(fitted: &[f64], innovations: &[f64]) -> bool {
    let bins = bin_by_fitted_value(fitted);
    let grand_mean = mean(innovations.iter().map(|value| value.abs()));
    let variance = mean(innovations.iter().map(|value| (value.abs() - grand_mean).powi(2)));
    let between_squares = (bins.iter()).map(|bin| {
        bin.len() as f64
            * (mean(bin.iter().map(|&row| innovations[row].abs())) - grand_mean).powi(2)
    });
    let p_value =
        ChiSquareTest::new(between_squares.sum::<f64>() / variance, bins.len() - 1).p_value;
    decide_below("model heteroscedasticity (Levene test p-value)", p_value, LEVENE_LEVEL)
}

/// Estimates the RMS of `errors`, relative to their overall RMS, as a function of `fitted`.
pub fn estimate_scale_function(fitted: &[f64], errors: &[f64]) -> PiecewiseLinear {
    estimate_binned_scales(&bin_by_fitted_value(fitted), fitted, errors)
}

fn estimate_binned_scales(bins: &[Vec<usize>], fitted: &[f64], errors: &[f64]) -> PiecewiseLinear {
    let overall_rms = root_mean_square(errors.iter().copied());
    let to_knot = |bin: &Vec<usize>| {
        let relative_variance = mean(bin.iter().map(|&row| (errors[row] / overall_rms).powi(2)));
        let scale = ((1.0 - POOLED_VARIANCE_FRACTION) * relative_variance
            + POOLED_VARIANCE_FRACTION)
            .sqrt();
        (mean(bin.iter().map(|&row| fitted[row])), scale)
    };
    if overall_rms > 0.0 {
        PiecewiseLinear::new(bins.iter().map(to_knot))
    } else {
        PiecewiseLinear::constant(1.0)
    }
}

/// Estimates the scale function for row weights, if `innovations` are heteroscedastic. Heavy tails
/// reduce the knot count, because a bin that lacks the large errors by chance would get most weight.
pub fn estimate_weight_function(fitted: &[f64], innovations: &[f64]) -> Option<PiecewiseLinear> {
    if !is_heteroscedastic(fitted, innovations) {
        return None;
    }
    let initial = estimate_scale_function(fitted, innovations);
    let moment = |power: i32| {
        mean(
            fitted
                .iter()
                .zip(innovations)
                .map(|(&value, innovation)| (innovation / initial.evaluate(value)).powi(power)),
        )
    };
    let equivalent_normal_rows =
        2.0 * fitted.len() as f64 / (moment(4) / moment(2).powi(2) - 1.0).max(2.0);
    let knot_count =
        ((equivalent_normal_rows / MIN_NORMAL_ROWS_PER_WEIGHT_KNOT) as usize).min(MAX_KNOTS);
    decide_above("weight the rows (knot count)", knot_count as f64, 1.0).then(|| {
        estimate_binned_scales(&make_quantile_bins(fitted, knot_count), fitted, innovations)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scale_function_recovers_variance_ratio() {
        let fitted = Vec::from_iter((0..2000).map(f64::from));
        let errors = Vec::from_iter((0..2000).map(|row| if row < 1000 { 1.0 } else { -3.0 }));
        let scales = estimate_scale_function(&fitted, &errors);
        // The mean square is 5, and each knot is shrunk by 3% towards it.
        for (value, variance) in [(0.0, 1.0f64), (1999.0, 9.0)] {
            let (actual, expected) =
                (scales.evaluate(value), (0.97 * variance / 5.0 + 0.03).sqrt());
            assert!((actual - expected).abs() < 1e-12, "{actual} != {expected}");
        }
        assert!(is_heteroscedastic(&fitted, &errors));
    }

    #[test]
    fn constant_scale_gives_no_weights() {
        let fitted = Vec::from_iter((0..2000).map(f64::from));
        let errors = Vec::from_iter((0..2000).map(|row| f64::from(row % 5) - 2.0));
        assert_eq!(estimate_weight_function(&fitted, &errors), None);
    }
}
