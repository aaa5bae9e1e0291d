//! Estimates the distribution of an output's errors from the errors themselves.

use crate::decision::decide_below;
use crate::heteroscedasticity::{bin_by_fitted_value, estimate_scale_function, is_heteroscedastic};
use crate::specification::model_specification::ModelSpecification;
use crate::target::{Target, TargetRow};
use crate::training_set::TrainingSet;
use faer::Mat;
use hueless_model::model::distribution::{
    ErrorDistribution, ErrorSource, StandardizedDistribution,
};
use hueless_model::model::predictive::{Predictive, Quantiles};
use hueless_model::stats::{
    PiecewiseLinear, mean, normal_critical_value, root_mean_square, sample_indices,
    select_quantile, t_critical_value,
};
use hueless_model::summary::Accuracy;
use hueless_model::{Family, Result};
use ml_train::{ChiSquareTest, Data, Fold};
use noise_ar::Sampling;
use statrs::distribution::{ContinuousCDF, Normal};

/// The error variance is compared across this many segments to estimate its degrees of freedom.
const VARIANCE_SEGMENT_COUNT: usize = 5;
/// The minimum of those degrees of freedom, so that one volatile segment cannot widen every interval.
const MIN_SATTERTHWAITE_DF: f64 = 8.0;
/// The minimum degrees of freedom of the variance of autocorrelated errors.
const MIN_BARTLETT_DF: f64 = 20.0;
/// The minimum degrees of freedom of the variance of heavy-tailed errors.
const MIN_HEAVY_TAIL_DF: f64 = 3.0;
/// The minimum number of errors beyond an empirical quantile.
const MIN_TAIL_COUNT: f64 = 4.0;
/// The rows that the tests of heteroscedasticity and normality use.
const MAX_TEST_ROWS: usize = 32_000;
/// The significance level of the Jarque-Bera test, and the rows that it requires.
const NORMALITY_TEST_LEVEL: f64 = 0.005;
const MIN_NORMALITY_TEST_ROWS: usize = 60;
/// The rows from which each fold's reference distribution is estimated.
const MAX_COVERAGE_REFERENCE_ROWS: usize = 32_000;

/// Estimates the degrees of freedom of the mean square of `errors`, from its variance between
/// segments (Satterthwaite). They are few if the volatility varies.
fn estimate_satterthwaite_df(errors: &[f64]) -> f64 {
    let mean_squares: Vec<f64> = (errors.chunks(errors.len().div_ceil(VARIANCE_SEGMENT_COUNT)))
        .map(|segment| mean(segment.iter().map(|error| error * error)))
        .collect();
    let overall = mean(mean_squares.iter().copied());
    let variance = mean(mean_squares.iter().map(|value| (value - overall).powi(2)))
        / (mean_squares.len() - 1) as f64;
    (2.0 * overall * overall / variance).max(MIN_SATTERTHWAITE_DF).min(errors.len() as f64)
}

/// Estimates the degrees of freedom of the variance of AR(1)-like `errors` (Bartlett).
fn estimate_bartlett_df(errors: &[f64], time_deltas: &[f64]) -> f64 {
    let rho_squared = noise_ar::estimate_lag1_autocorrelation(errors, time_deltas).powi(2);
    (errors.len() as f64 * (1.0 - rho_squared) / (1.0 + rho_squared)).max(MIN_BARTLETT_DF)
}

/// Tabulates the quantiles of standardized `errors` against normal scores, in steps of 0.25.
fn tabulate_quantiles(mut errors: Vec<f64>) -> PiecewiseLinear {
    let normal = Normal::standard();
    let error_count = errors.len() as f64;
    let scores = (-16..=16).map(|step| f64::from(step) / 4.0);
    let supported = scores.filter(|score| {
        normal.sf(score.abs()) * error_count >= MIN_TAIL_COUNT || score.abs() <= 1.0
    });
    PiecewiseLinear::new(
        supported.map(|score| (score, select_quantile(&mut errors, normal.cdf(score)))),
    )
}

/// Computes the log mean square of the moving averages of `errors`, against the log window length.
fn compute_variance_time_curve(errors: &[f64], sampling: &Sampling) -> Option<PiecewiseLinear> {
    let mut prefix_sums = vec![0.0];
    errors.iter().for_each(|error| prefix_sums.push(prefix_sums[prefix_sums.len() - 1] + error));
    let lengths =
        (0..).map(|power| 1usize << power).take_while(|length| 4 * length <= errors.len());
    let to_point = |length: usize| {
        let starts = sampling
            .series_ranges()
            .flat_map(|rows| rows.start..(rows.end + 1).saturating_sub(length));
        let mean_square = mean(starts.map(|start| {
            ((prefix_sums[start + length] - prefix_sums[start]) / length as f64).powi(2)
        }));
        (mean_square > 0.0).then(|| ((length as f64).ln(), mean_square.ln()))
    };
    Some(PiecewiseLinear::new(lengths.filter_map(to_point))).filter(PiecewiseLinear::is_valid)
}

/// Computes the variance-time curve of training `errors` that contain a trend. It is inflated,
/// because long windows are few and the fit has absorbed part of their mean.
pub fn compute_trend_variance_time_curve(errors: &Data) -> Option<PiecewiseLinear> {
    let row_count = errors.row_count() as f64;
    let inflate = |&(log_length, log_mean_square): &(f64, f64)| {
        let fraction = log_length.exp() / row_count;
        let t_ratio = t_critical_value(0.95, fraction.recip()) / normal_critical_value(0.95);
        (log_length, log_mean_square + ((1.0 + fraction) / (1.0 - fraction) * t_ratio.powi(2)).ln())
    };
    let curve = compute_variance_time_curve(
        &Vec::from_iter(errors.y().col(0).iter().copied()),
        errors.sampling(),
    )?;
    Some(PiecewiseLinear::new(curve.points().iter().map(inflate)))
}

/// Estimates the empirical distribution of `errors`, whose standard deviation is about 1.
pub fn estimate_shape(errors: Vec<f64>, df: f64) -> StandardizedDistribution {
    let quantiles = tabulate_quantiles(errors);
    StandardizedDistribution::Empirical { median: quantiles.evaluate(0.0), quantiles, df }
}

fn compute_skewness_and_kurtosis(values: &[f64]) -> (f64, f64) {
    let center = mean(values.iter().copied());
    let moment = |power: i32| mean(values.iter().map(|value| (value - center).powi(power)));
    let variance = moment(2);
    if variance > 1e-60 {
        (moment(3) / variance.powf(1.5), moment(4) / variance.powi(2))
    } else {
        (0.0, 3.0)
    }
}

/// Divides `errors` by `scale_function` at their fitted values, and then by their RMS.
fn standardize_errors(
    errors: &[f64],
    fitted: &[f64],
    scale_function: &PiecewiseLinear,
) -> Vec<f64> {
    let mut scaled: Vec<f64> = errors
        .iter()
        .zip(fitted)
        .map(|(error, &value)| error / scale_function.evaluate(value))
        .collect();
    let rms = root_mean_square(scaled.iter().copied()).max(f64::MIN_POSITIVE);
    scaled.iter_mut().for_each(|error| *error /= rms);
    scaled
}

/// Sets the skewness and the variance's degrees of freedom, which the intervals of sums use.
fn set_moments(distribution: &mut ErrorDistribution, errors: &[f64]) {
    let (skewness, kurtosis) = compute_skewness_and_kurtosis(errors);
    distribution.skewness = skewness;
    distribution.variance_df =
        (2.0 * errors.len() as f64 / (kurtosis - 1.0).max(2.0)).max(MIN_HEAVY_TAIL_DF);
}

/// Adapts a normal `distribution` to `errors`: its scale if they are heteroscedastic, and its shape
/// if their `innovations` fail the Jarque-Bera test.
pub fn adapt_distribution(
    distribution: &mut ErrorDistribution,
    fitted: &[f64],
    errors: &[f64],
    innovations: &[f64],
    time_deltas: &[f64],
    is_known_heteroscedastic: bool,
) {
    let test_rows = ml_train::sample_segments(fitted.len(), MAX_TEST_ROWS);
    let subsample = |values: &[f64]| Vec::from_iter(test_rows.iter().map(|&row| values[row]));
    if is_known_heteroscedastic || is_heteroscedastic(&subsample(fitted), &subsample(innovations)) {
        distribution.scale_function = estimate_scale_function(fitted, errors);
    }
    distribution.variance_df = estimate_bartlett_df(errors, time_deltas);
    let innovations = standardize_errors(innovations, fitted, &distribution.scale_function);
    let (skewness, kurtosis) = compute_skewness_and_kurtosis(&innovations);
    let jarque_bera =
        test_rows.len() as f64 * (skewness.powi(2) / 6.0 + (kurtosis - 3.0).powi(2) / 24.0);
    let p_value = ChiSquareTest::new(jarque_bera, 2).p_value;
    if errors.len() >= MIN_NORMALITY_TEST_ROWS
        && decide_below(
            "use empirical quantiles (Jarque-Bera p-value)",
            p_value,
            NORMALITY_TEST_LEVEL,
        )
    {
        let errors = standardize_errors(errors, fitted, &distribution.scale_function);
        set_moments(distribution, &errors);
        let df = errors.len() as f64;
        distribution.shape = estimate_shape(errors, df);
        distribution.forecast_shapes =
            [estimate_shape(innovations, df), distribution.shape.clone()];
    }
}

/// Estimates the marginal distribution of out-of-fold `errors`, without the variance-time curve.
fn estimate_marginal_distribution(
    fitted: &[f64],
    errors: &[f64],
    mean_fit_variance: f64,
) -> ErrorDistribution {
    let std_dev = root_mean_square(errors.iter().copied()).max(f64::MIN_POSITIVE);
    let scale_function = estimate_scale_function(fitted, errors);
    let scaled = Vec::from_iter(
        fitted
            .iter()
            .zip(errors)
            .map(|(&value, error)| error / (std_dev * scale_function.evaluate(value))),
    );
    let mut distribution = ErrorDistribution {
        source: ErrorSource::OutOfFold,
        scale_function,
        ..ErrorDistribution::normal(std_dev, mean_fit_variance)
    };
    set_moments(&mut distribution, &scaled);
    distribution.shape = estimate_shape(scaled, estimate_satterthwaite_df(errors));
    distribution.forecast_shapes[1] = distribution.shape.clone();
    distribution
}

/// Estimates the distribution of out-of-fold `errors`.
pub fn estimate_out_of_fold_distribution(
    fitted: &[f64],
    errors: &[f64],
    sampling: &Sampling,
    mean_fit_variance: f64,
) -> ErrorDistribution {
    ErrorDistribution {
        variance_time_curve: compute_variance_time_curve(errors, sampling),
        ..estimate_marginal_distribution(fitted, errors, mean_fit_variance)
    }
}

/// Returns a function that scores `(fitted, residual)`, both standardized, against the 95% prediction
/// interval of `distribution`. That function returns the prediction minus the observation, multiplied
/// by `output_std_dev`, and whether the interval covers the observation.
pub fn make_interval_scorer(
    distribution: &ErrorDistribution,
    df: f64,
    output_std_dev: f64,
) -> impl Fn((f64, f64)) -> (f64, bool) {
    let quantiles = Quantiles {
        noise: distribution.critical_values(&distribution.shape, 0.95, df),
        mean: t_critical_value(0.95, df),
        series: 0.0,
    };
    move |(fitted, residual)| {
        let predictive = Predictive {
            mean: fitted,
            mean_variance: distribution.average_mean_variance,
            ..Predictive::default()
        };
        let (lower, upper) =
            distribution.predict_observation(predictive, 1.0).compute_interval(&quantiles);
        let observation = fitted + residual;
        let is_covered = (lower <= observation
            || distribution.interval_contains_zero(fitted, 0.95))
            && observation <= upper;
        (-residual * output_std_dev, is_covered)
    }
}

/// Scores each fold's `errors` against the intervals estimated from the other folds, since those of
/// `distribution` cover them by construction. `inflation_factor` is the one applied to `distribution`.
pub fn cross_validate_coverage(
    distribution: &ErrorDistribution,
    (fitted, errors): (&[f64], &[f64]),
    inflation_factor: f64,
    folds: &[Fold],
    df: f64,
    output_std_dev: f64,
) -> Accuracy {
    let score_fold = |fold: &Fold| {
        let training_rows = fold.training_rows(fitted.len());
        let indices = sample_indices(training_rows.len(), MAX_COVERAGE_REFERENCE_ROWS);
        let (training_fitted, training_errors): (Vec<f64>, Vec<f64>) =
            (indices.into_iter().map(|index| training_rows[index]))
                .map(|row| (fitted[row], inflation_factor * errors[row]))
                .unzip();
        let reference = ErrorDistribution {
            zero_probability: distribution.zero_probability.clone(),
            ..estimate_marginal_distribution(
                &training_fitted,
                &training_errors,
                distribution.average_mean_variance,
            )
        };
        let score = make_interval_scorer(&reference, df, output_std_dev);
        Vec::from_iter(fold.held_out_rows().map(|row| score((fitted[row], errors[row]))))
    };
    Accuracy::from_scores(folds.iter().flat_map(score_fold))
}

/// Builds data without inputs, whose outputs are `observations` minus `fitted`, each multiplied by
/// the square root of its row's weight.
pub fn build_error_data(
    set: &TrainingSet<'_>,
    observations: &Target,
    fitted: &Mat<f64>,
) -> Result<Data> {
    let y = Mat::from_fn(fitted.nrows(), fitted.ncols(), |row, output| {
        (observations.y[(row, output)] - fitted[(row, output)])
            * observations.weight(TargetRow(row)).sqrt()
    });
    let target = Target {
        outputs: observations.outputs.clone(),
        positions: observations.positions.clone(),
        y,
        weights: None,
    };
    set.build_data(&target, Mat::zeros(fitted.nrows(), 0))
}

/// Estimates the probability of an exact zero as a function of `fitted`, which has one value per
/// working row. Returns `None` unless the output is non-negative and has zeros.
pub fn estimate_zero_probability(
    set: &TrainingSet<'_>,
    specification: &ModelSpecification,
    fitted: &[f64],
) -> Option<PiecewiseLinear> {
    let target = &specification.working.target;
    let observations = set.frame.output(target.outputs[0]);
    let is_zero = |row: usize| observations[target.positions[TargetRow(row)]] == 0.0;
    let to_knot = |bin: &Vec<usize>| {
        (
            mean(bin.iter().map(|&row| fitted[row])),
            mean(bin.iter().map(|&row| f64::from(is_zero(row)))),
        )
    };
    (specification.family != Family::Real && (0..fitted.len()).any(is_zero))
        .then(|| PiecewiseLinear::new(bin_by_fitted_value(fitted).iter().map(to_knot)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantile_table_of_normal_scores_is_identity() {
        let normal = Normal::standard();
        let errors = Vec::from_iter(
            (0..100_000).map(|rank| normal.inverse_cdf((f64::from(rank) + 0.5) / 1e5)),
        );
        for &(score, quantile) in tabulate_quantiles(errors).points() {
            assert!((score - quantile).abs() < 0.03, "the quantile at score {score} is {quantile}");
        }
    }

    #[test]
    fn volatile_segment_reduces_satterthwaite_df() {
        let make_errors =
            |scale: f64| Vec::from_iter((0..500).map(|row| if row < 100 { scale } else { 1.0 }));
        assert_eq!(estimate_satterthwaite_df(&make_errors(1.0)), 500.0);
        // The segments' mean squares are 4, 1, 1, 1, 1: their mean is 1.6, with variance 0.36.
        let df = estimate_satterthwaite_df(&make_errors(2.0));
        assert!((df - 2.0 * 1.6 * 1.6 / 0.36).abs() < 1e-9, "df = {df}");
    }
}
