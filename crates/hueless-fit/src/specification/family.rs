//! Selects an output's GLM family: its link, its variance function and its bound at zero.

use crate::config::AutoFitConfig;
use crate::context::{FitContext, make_white_noise};
use crate::decision::{check_preconditions, decide_above};
use crate::network::NetworkFit;
use crate::specification::model_specification::ModelSpecification;
use crate::target::Target;
use faer::{Col, Mat, MatRef};
use hueless_model::model::link::Link;
use hueless_model::stats::mean;
use hueless_model::{Family, Result, require};
use ml_train::{Data, Standardizer};
use statrs::distribution::{ContinuousCDF, Normal};

/// If the mean is more standard deviations than this above zero, a log link is nearly linear.
const MAX_LOG_LINK_MEAN_SIGMAS: f64 = 5.0;
/// The candidate powers of the mean in the variance: normal, Poisson, Tweedie and gamma.
const VARIANCE_POWERS: [f64; 4] = [0.0, 1.0, 1.5, 2.0];
/// Iteratively reweighted least squares (IRLS) converges in about this many iterations.
const IRLS_ITERATIONS: usize = 6;
/// The ridge penalty per row, which only keeps collinear inputs solvable.
const RIDGE_PENALTY: f64 = 1e-6;
/// IRLS weights treat a smaller ratio to the overall mean as this one, so that no row dominates.
const MIN_MEAN_RATIO: f64 = 0.02;
/// A log link is dropped if its training error exceeds this multiple of a linear model's out-of-fold error.
const MAX_LOG_LINK_MSE_RATIO: f64 = 1.1;
/// The expected count of negative values above which observing none implies a bound at 0 (e⁻³ = 5%).
const MAX_EXPECTED_NEGATIVE_COUNT: f64 = 3.0;
/// A fitted value more standard deviations than this above zero adds nothing to that count.
const NEGLIGIBLE_TAIL_SIGMAS: f64 = 6.0;

/// A log link, with a variance proportional to the mean raised to `variance_power`.
#[derive(Clone, Copy, Debug)]
pub struct LogLinkFamily {
    pub link: Link,
    pub variance_power: f64,
}

impl LogLinkFamily {
    /// Returns the ratio of the standardized mean `output` to the overall mean, bounded away from zero.
    fn get_mean_ratio(&self, output: f64) -> f64 {
        self.link.derivative_at(output).max(MIN_MEAN_RATIO)
    }

    /// Computes the IRLS working response and weight of `observation`, given the population's
    /// `linear_predictor` and the random effects' `offset`.
    pub fn linearize(&self, observation: f64, linear_predictor: f64, offset: f64) -> (f64, f64) {
        let population_mean = self.link.apply_inverse(linear_predictor);
        let derivative = self.get_mean_ratio(population_mean);
        let variance =
            self.get_mean_ratio(population_mean + derivative * offset).powf(self.variance_power);
        (
            linear_predictor + (observation - population_mean) / derivative,
            derivative * derivative / variance,
        )
    }
}

/// Returns an error if `family` is non-negative and the output `name` has negative values.
pub fn check_family(family: Family, name: &str, scale: &Standardizer) -> Result<()> {
    require!(
        matches!(family, Family::Auto | Family::Real) || scale.min >= 0.0,
        "the family \"{family}\" has no negative values, but the minimum of \"{name}\" is {}",
        scale.min
    );
    Ok(())
}

/// A cross-validated linear model.
struct LinearFit {
    /// The mean over the folds. The intercept is last.
    coefficients: Col<f64>,
    out_of_fold: Col<f64>,
}

fn fit_linear(config: &AutoFitConfig, data: &Data) -> Result<LinearFit> {
    let ridge = ml_train::fit_ridge(
        data,
        &make_white_noise()?,
        &config.make_folds(data),
        &[RIDGE_PENALTY],
    )?;
    Ok(LinearFit {
        coefficients: ridge.weights.row_iter().map(|folds| mean(folds.iter().copied())).collect(),
        out_of_fold: ridge.predictions.col(0).to_owned(),
    })
}

/// Fits a linear model with the log link of `family` by IRLS. `mean_sigmas` is the output's mean
/// divided by its standard deviation.
fn fit_log_linear(
    config: &AutoFitConfig,
    data: &Data,
    family: LogLinkFamily,
    mean_sigmas: f64,
) -> Result<LinearFit> {
    let row_count = data.row_count();
    // Start halfway between each observation and the mean, which is never zero.
    let mut linear_predictor = Col::from_fn(row_count, |row| {
        mean_sigmas * (1.0 + 0.5 * data.y()[(row, 0)].max(-mean_sigmas) / mean_sigmas).ln()
    });
    let mut fit = LinearFit { coefficients: Col::zeros(0), out_of_fold: Col::zeros(0) };
    for _ in 0..IRLS_ITERATIONS {
        let (responses, weights): (Vec<f64>, Vec<f64>) = (0..row_count)
            .map(|row| {
                let (response, weight) =
                    family.linearize(data.y()[(row, 0)], linear_predictor[row], 0.0);
                (response, weight * data.row_weight(row))
            })
            .unzip();
        let working_data = data
            .with_outputs(Mat::from_fn(row_count, 1, |row, _| responses[row]))?
            .with_row_weights(&weights)?;
        fit = fit_linear(config, &working_data)?;
        linear_predictor = predict_linear(data.x(), &fit.coefficients);
    }
    Ok(LinearFit {
        out_of_fold: fit
            .out_of_fold
            .iter()
            .map(|&value| family.link.apply_inverse(value))
            .collect(),
        ..fit
    })
}

/// Evaluates a linear model whose last coefficient is the intercept.
pub fn predict_linear(x: MatRef<'_, f64>, coefficients: &Col<f64>) -> Col<f64> {
    x * coefficients.get(..x.ncols()) + Col::full(x.nrows(), coefficients[x.ncols()])
}

/// Computes the normal profile log-likelihood of `predictions`, given each row's relative variance.
fn compute_log_likelihood(
    data: &Data,
    predictions: &Col<f64>,
    get_variance: impl Fn(usize) -> f64,
) -> f64 {
    let rows = 0..data.row_count();
    let dispersion = mean(rows.clone().map(|row| {
        data.row_weight(row) * (data.y()[(row, 0)] - predictions[row]).powi(2) / get_variance(row)
    }));
    -0.5 * rows.map(|row| (dispersion * get_variance(row)).ln()).sum::<f64>()
}

/// Returns a log-link family and its linear coefficients, if the user requested counts, or if the
/// variance grows with the mean and the log-linear model beats the linear one out of fold.
pub fn select_log_link(
    context: &FitContext<'_>,
    data: &Data,
    scale: &Standardizer,
) -> Result<Option<(LogLinkFamily, Col<f64>)>> {
    let (requested, config) = (context.options.family, context.config);
    let mean_sigmas = scale.mean / scale.std_dev;
    let preconditions = [
        ("a family other than real", requested != Family::Real),
        ("a non-negative output", scale.min >= 0.0),
        ("a mean within a few standard deviations of zero", mean_sigmas < MAX_LOG_LINK_MEAN_SIGMAS),
        ("enough rows", data.row_count() >= config.min_cross_validation_rows),
    ];
    if requested != Family::Counts && !check_preconditions("the log link", preconditions) {
        return Ok(None);
    }
    let link =
        Link::Log { mean: mean_sigmas, ceiling: mean_sigmas * (scale.max / scale.mean).ln() };
    let poisson = LogLinkFamily { link, variance_power: 1.0 };
    let LinearFit { coefficients, out_of_fold } =
        fit_log_linear(config, data, poisson, mean_sigmas)?;
    if requested == Family::Counts {
        return Ok(Some((poisson, coefficients)));
    }
    let score_predictions = |predictions: &Col<f64>, power: f64| {
        compute_log_likelihood(data, predictions, |row| {
            poisson.get_mean_ratio(out_of_fold[row]).powf(power)
        })
    };
    let scores = VARIANCE_POWERS.map(|power| (power, score_predictions(&out_of_fold, power)));
    let (variance_power, score) =
        scores.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
    let linear: Col<f64> =
        fit_linear(config, data)?.out_of_fold.iter().map(|value| value.max(-mean_sigmas)).collect();
    let threshold = score_predictions(&linear, variance_power) + config.log_link_penalty;
    let is_selected = decide_above("consider a log link (variance power)", variance_power, 0.0)
        && decide_above("use a log link (out-of-fold log-likelihood)", score, threshold);
    Ok(is_selected.then_some((LogLinkFamily { link, variance_power }, coefficients)))
}

/// Whether `network`, through the log link of `specification`, has more training error than a linear
/// model has out of fold. IRLS overshoots where observations lie far above the working fit.
pub fn is_log_link_worse_than_linear(
    context: &FitContext<'_>,
    network: &NetworkFit,
    specification: &ModelSpecification,
) -> Result<bool> {
    let (link, observations) = (specification.link(), &specification.observations);
    if link == Link::Identity {
        return Ok(false);
    }
    let y = observations
        .select_rows(
            network.target.positions.iter().filter_map(|&position| observations.find_row(position)),
        )
        .y;
    let sum_squared_errors = |predictions: Col<f64>| (y.col(0) - predictions).squared_norm_l2();
    let linear_predictor = ml_train::predict(&network.fit().parameters.network, network.data.x());
    let error = sum_squared_errors(
        linear_predictor.col(0).iter().map(|&value| link.apply_inverse(value)).collect(),
    );
    let unweighted =
        Data::new(network.data.x().to_owned(), y.clone(), network.data.sampling().clone())?;
    let threshold = MAX_LOG_LINK_MSE_RATIO
        * sum_squared_errors(fit_linear(context.config, &unweighted)?.out_of_fold);
    Ok(decide_above("drop the log link (sum of squared errors)", error, threshold))
}

/// Whether a non-negative output is bounded by zero: it has several exact zeros, or normal noise
/// around `fitted` would have produced several negative values.
pub fn is_bounded_by_zero(observations: &Target, scale: &Standardizer, fitted: &[f64]) -> bool {
    if scale.min < 0.0 {
        return false;
    }
    let (zero, y) = (scale.standardize(0.0), observations.y.col_as_slice(0));
    let std_dev = mean(y.iter().zip(fitted).map(|(y, value)| (y - value).powi(2))).sqrt();
    let normal = Normal::standard();
    let z_scores =
        fitted.iter().map(|value| (value - zero) / std_dev).filter(|z| *z < NEGLIGIBLE_TAIL_SIGMAS);
    let expected_count = y.iter().filter(|&&y| y == zero).count() as f64
        + z_scores.map(|z| normal.sf(z)).sum::<f64>();
    decide_above(
        "bound the output by zero (expected negative count)",
        expected_count,
        MAX_EXPECTED_NEGATIVE_COUNT,
    )
}
