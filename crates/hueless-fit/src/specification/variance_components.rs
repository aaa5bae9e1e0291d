//! Selects the components of the noise by REML: a stationary part, random effects and a trend.

use crate::config::{AutoFitConfig, Mechanism};
use crate::context::FitContext;
use crate::decision::{check_preconditions, decide_above, enter_stage};
use crate::specification::projection::WhitenedProjection;
use crate::specification::regression::{Design, Regression, SeriesTerms};
use faer::{Col, Mat};
use hueless_model::{Drift, Result};
use ml_train::MixedFit;
use noise_ar::{ArNoise, ContinuousNoise, Family as NoiseFamily, Noise, StructuredNoise};

/// The residual degrees of freedom that AR noise or random effects require.
const MIN_AR_RESIDUAL_DF: usize = 10;
/// The residual degrees of freedom, and the rows per series, that a trend requires.
const MIN_TREND_RESIDUAL_DF: usize = 30;
const MIN_TREND_ROWS_PER_SERIES: usize = 10;
/// Each random slope adds a dimension to the Kalman state.
const MAX_RANDOM_SLOPES: usize = 6;
/// The initial first partial autocorrelation.
const INITIAL_PARTIAL_AUTOCORRELATION: f64 = 0.4;
/// The initial variances of the white term and of a random slope, as fractions of the noise's.
const INITIAL_WHITE_FRACTION: f64 = 0.2;
const INITIAL_SLOPE_FRACTION: f64 = 0.1;
/// The candidate initial trends reach the noise's variance over these fractions of a series.
const INITIAL_TREND_SPANS: [f64; 4] = [0.5, 0.12, 0.03, 0.008];
/// The fraction of an initial trend's variance that comes from its level's random walk.
const INITIAL_LEVEL_FRACTION: f64 = 0.1;
/// See [`inflate_trend_variance`]. This factor nearly triples the trend's bandwidth.
const TREND_VARIANCE_INFLATION: f64 = 50.0;

/// The REML fits without a trend and, if one is allowed, with one.
#[derive(Clone)]
pub struct VarianceComponents {
    pub stationary: MixedFit,
    pub with_trend: Option<MixedFit>,
}

/// Computes the restricted log-likelihood of `fit`, minus the BIC penalty of its AR order and the
/// penalty of its trend.
pub fn score_mixed_fit(config: &AutoFitConfig, fit: &MixedFit) -> f64 {
    let lag_penalty = 0.5 * (fit.innovations.nrows() as f64).ln();
    let trend_penalty = if fit.noise.trend.is_present() { config.trend_penalty } else { 0.0 };
    fit.log_likelihood - lag_penalty * fit.noise.stationary.family().order() as f64 - trend_penalty
}

impl VarianceComponents {
    pub fn fits(&self) -> impl Iterator<Item = &MixedFit> {
        [&self.stationary].into_iter().chain(&self.with_trend)
    }

    /// Returns the fit with a trend, unless its score plus `tolerance` fails to beat the stationary fit's.
    fn prefer_trend(&self, config: &AutoFitConfig, tolerance: f64) -> &MixedFit {
        let threshold = score_mixed_fit(config, &self.stationary) - tolerance;
        self.with_trend
            .as_ref()
            .filter(|fit| score_mixed_fit(config, fit) > threshold)
            .unwrap_or(&self.stationary)
    }

    pub fn get_best(&self, config: &AutoFitConfig) -> &MixedFit {
        self.prefer_trend(config, 0.0)
    }

    /// Returns the noise under which delay filters are scored. It has the trend unless that is
    /// clearly worse, because a slow filter could otherwise imitate one.
    pub fn get_lag_search_noise(&self, config: &AutoFitConfig) -> StructuredNoise {
        inflate_trend_variance(&self.prefer_trend(config, 2.0 * config.trend_penalty).noise)
    }

    /// Refits the same components to `design`.
    pub fn refit(&self, design: &Design) -> Result<Self> {
        let (stationary, with_trend) = rayon::join(
            || design.fit_reml(&self.stationary.noise),
            || self.with_trend.as_ref().map(|fit| design.fit_reml(&fit.noise)).transpose(),
        );
        Ok(Self { stationary: stationary?, with_trend: with_trend? })
    }
}

/// Returns `noise` with the trend's slope variances multiplied by `TREND_VARIANCE_INFLATION`.
///
/// The REML trend is too smooth to absorb a seasonal confounder, which biases the coefficient of any
/// input with the same seasonality. Undersmoothing the trend reduces that bias.
pub fn inflate_trend_variance(noise: &StructuredNoise) -> StructuredNoise {
    let trend = noise_ar::LocalLinearTrend {
        slope_variance: TREND_VARIANCE_INFLATION * noise.trend.slope_variance,
        initial_slope_variance: TREND_VARIANCE_INFLATION * noise.trend.initial_slope_variance,
        ..noise.trend
    };
    StructuredNoise { trend, ..noise.clone() }
}

/// Returns `noise` with the most likely of a few trends. Each has non-negligible level and slope
/// variances, because Fisher scoring cannot move a variance that the other dominates.
fn select_initial_trend(design: &Design, noise: &StructuredNoise) -> Result<StructuredNoise> {
    let sampling = design.data.sampling();
    let total_steps: f64 = sampling.time_deltas().iter().filter(|delta| delta.is_finite()).sum();
    let series_steps = (total_steps / sampling.series_ranges().count() as f64).max(1.0);
    let variance = noise.stationary.variance(0) + noise.white_variance;
    let mut best: Option<(f64, StructuredNoise)> = None;
    for steps in INITIAL_TREND_SPANS.map(|fraction| (fraction * series_steps).max(1.0)) {
        let slope_variance = variance / steps.powi(3);
        // The initial slope has the variance that the slope accumulates over half of a series.
        let trend = noise_ar::LocalLinearTrend {
            level_variance: INITIAL_LEVEL_FRACTION * variance / steps,
            slope_variance,
            initial_slope_variance: slope_variance * series_steps / 2.0,
        };
        let candidate = StructuredNoise { trend, ..noise.clone() };
        let log_likelihood = design.model().solve(&candidate)?.log_likelihood;
        if best
            .as_ref()
            .is_some_and(|(best_log_likelihood, _)| *best_log_likelihood > log_likelihood)
        {
            break;
        }
        best = Some((log_likelihood, candidate));
    }
    Ok(best.map_or_else(|| noise.clone(), |(_, noise)| noise))
}

/// Returns weakly autocorrelated noise of `family` and `variance`, as a neutral initial value.
fn make_initial_noise(family: NoiseFamily, variance: f64) -> Result<Noise> {
    Ok(match family {
        NoiseFamily::Ar(order) => {
            let partials = Mat::from_fn(order, 1, |lag, _| {
                if lag == 0 { INITIAL_PARTIAL_AUTOCORRELATION } else { 0.0 }
            });
            ArNoise::from_partial_autocorrelations(partials, faer::mat![[variance]])?.into()
        }
        _ => {
            let time_constant = -INITIAL_PARTIAL_AUTOCORRELATION.ln().recip();
            ContinuousNoise::new(
                vec![time_constant],
                faer::mat![[variance / 2.0]],
                vec![variance / 2.0],
            )?
            .into()
        }
    })
}

/// Returns the stationary noise of the user's order or else `default_order`, capped for REML.
fn get_stationary_family(context: &FitContext<'_>, default_order: usize) -> NoiseFamily {
    context.get_noise_family(
        context.options.order.unwrap_or(default_order).min(context.config.max_joint_ar_order),
    )
}

/// Computes the weighted residuals of `fit`, conditional on its random effects.
fn compute_conditional_residuals(design: &Design, fit: &MixedFit) -> Result<Mat<f64>> {
    let data = &design.data;
    let mut residuals = data.y() - data.x() * fit.coefficients.as_mat();
    if !fit.noise.random_effect_variances.is_empty() {
        let whitener = design.model().build_whitener(&fit.noise)?;
        let scores = whitener.compute_scores(fit.innovations.as_ref());
        let effects =
            whitener.estimate_random_effects(&fit.noise, design.loadings.as_ref(), &scores);
        for (rows, (mean, _)) in data.sampling().series_ranges().zip(effects) {
            let mut series_residuals = residuals.col_mut(0).get_mut(rows.clone());
            series_residuals -= design.loadings.get(rows, ..) * mean;
        }
    }
    data.apply_sqrt_weights(0, residuals.as_mut());
    Ok(residuals)
}

/// Refits under the AR order that BIC selects for the residuals of `fit`, if that scores better.
fn select_ar_order(context: &FitContext<'_>, design: &Design, fit: MixedFit) -> Result<MixedFit> {
    if context.options.order.is_some() {
        return Ok(fit);
    }
    let residuals = compute_conditional_residuals(design, &fit)?;
    let family = ml_train::choose_family(
        &design.data,
        residuals.as_ref(),
        context.get_max_noise_family(&design.data),
    )?;
    if family == fit.noise.stationary.family() && family.order() <= 1 {
        return Ok(fit);
    }
    let stationary = ml_train::fit_noise(&design.data, residuals.as_ref(), family)?;
    let refit = design.fit_reml(&StructuredNoise { stationary, ..fit.noise.clone() })?;
    let [score, threshold] = [&refit, &fit].map(|fit| score_mixed_fit(context.config, fit));
    Ok(
        if decide_above(&format!("use AR order {} (REML score)", family.order()), score, threshold)
        {
            refit
        } else {
            fit
        },
    )
}

/// Computes the restricted log-likelihood that `fit` loses without the random effects for which
/// `is_removed` is true.
pub fn compute_random_effect_gain(
    design: &Design,
    fit: &MixedFit,
    is_removed: impl Fn(usize) -> bool,
) -> Result<f64> {
    let variances = fit
        .noise
        .random_effect_variances
        .iter()
        .enumerate()
        .map(|(index, &variance)| if is_removed(index) { 0.0 } else { variance });
    let reduced =
        StructuredNoise { random_effect_variances: variances.collect(), ..fit.noise.clone() };
    Ok(fit.log_likelihood - design.model().solve(&reduced)?.log_likelihood)
}

/// Selects the inputs whose series means explain the random intercepts. They use at most half of the
/// degrees of freedom between series.
fn select_mundlak_inputs(
    config: &AutoFitConfig,
    regression: &Regression<'_>,
    design: &Design,
    fit: &MixedFit,
) -> Result<Vec<usize>> {
    let inputs = regression.select_leading_inputs(config.max_leading_terms);
    let whitener = design.model().build_whitener(&fit.noise)?;
    let gains = WhitenedProjection::new(&whitener, design.data.x().to_owned(), design.data.y())?
        .compute_gains(regression.compute_series_means(&inputs), 1);
    let is_useful = |&(_, gain): &(usize, f64)| {
        decide_above("use a Mundlak term (log-likelihood gain)", gain, config.mundlak_penalty)
    };
    let mut selected: Vec<(usize, f64)> = inputs.into_iter().zip(gains).filter(is_useful).collect();
    selected.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(selected
        .into_iter()
        .take(regression.count_between_df().div_ceil(2))
        .map(|(input, _)| input)
        .collect())
}

/// Fits every estimable random effect, and keeps the slopes that exceed their penalty. The intercept
/// always stays: a between-series contrast has few degrees of freedom even if its variance is estimated as 0.
fn select_series_terms(
    context: &FitContext<'_>,
    regression: &mut Regression<'_>,
    stationary: Noise,
) -> Result<(Design, MixedFit)> {
    let config = context.config;
    let series_count = regression.list_series_rows().len();
    let within_df = regression.target.row_count() - series_count;
    regression.series_terms = SeriesTerms::default();
    let preconditions = [
        ("its switch", config.is_enabled(Mechanism::RandomEffects)),
        ("several series", series_count > 1),
        ("enough rows within series", within_df > MIN_AR_RESIDUAL_DF + regression.inputs.len()),
    ];
    if check_preconditions("random effects", preconditions) {
        regression.series_terms = SeriesTerms {
            has_intercept: regression.count_between_df() > 0,
            slope_inputs: regression
                .select_leading_inputs(MAX_RANDOM_SLOPES.min(within_df / series_count / 2)),
            mundlak_inputs: Vec::new(),
        };
    }
    let design = regression.build_design()?;
    let first_slope = usize::from(regression.series_terms.has_intercept);
    let variances = (0..design.loadings.ncols()).map(|index| {
        stationary.variance(0) * if index < first_slope { 1.0 } else { INITIAL_SLOPE_FRACTION }
    });
    let fit = design.fit_reml(&StructuredNoise {
        random_effect_variances: variances.collect(),
        ..stationary.into()
    })?;
    if design.loadings.ncols() == 0 {
        return Ok((design, fit));
    }

    let mut retained = Vec::from_iter(0..first_slope);
    for index in first_slope..design.loadings.ncols() {
        let gain = compute_random_effect_gain(&design, &fit, |other| other == index)?;
        retained.extend(
            decide_above(
                "use a random slope (log-likelihood gain)",
                gain,
                config.random_slope_penalty,
            )
            .then_some(index),
        );
    }
    if regression.series_terms.has_intercept {
        regression.series_terms.mundlak_inputs =
            select_mundlak_inputs(config, regression, &design, &fit)?;
    }
    regression.series_terms.slope_inputs = retained[first_slope..]
        .iter()
        .map(|index| regression.series_terms.slope_inputs[index - first_slope])
        .collect();
    // If the Mundlak terms explain every intercept, no degree of freedom is left for its variance.
    if regression.series_terms.has_intercept && regression.count_between_df() == 0 {
        regression.series_terms.has_intercept = false;
        retained.remove(0);
    }
    context.check_cancelled("fitting the random effects")?;
    let design = regression.build_design()?;
    let variances =
        retained.iter().map(|&index| fit.noise.random_effect_variances[index]).collect();
    let fit =
        design.fit_reml(&StructuredNoise { random_effect_variances: variances, ..fit.noise })?;
    Ok((design, fit))
}

/// Fits a trend with at most AR(1) noise. If that leaves autocorrelated innovations, also tries the
/// trend with the full AR order of `stationary`.
fn fit_trend(context: &FitContext<'_>, design: &Design, stationary: &MixedFit) -> Result<MixedFit> {
    let order = stationary.noise.stationary.family().order();
    let innovation_variance = match &stationary.noise.stationary {
        Noise::Ar(noise) => noise.sigma()[(0, 0)],
        continuous => continuous.variance(0),
    };
    let family = get_stationary_family(context, order.min(1));
    let has_white_term = family == NoiseFamily::Ar(1) && context.options.order.is_none();
    let initial = StructuredNoise {
        stationary: make_initial_noise(family, innovation_variance)?,
        white_variance: if has_white_term {
            innovation_variance * INITIAL_WHITE_FRACTION
        } else {
            0.0
        },
        ..stationary.noise.clone()
    };
    let low_order = design.fit_reml(&select_initial_trend(design, &initial)?)?;
    let max_family = context.get_max_noise_family(&design.data);
    if order <= family.order()
        || ml_train::choose_family(&design.data, low_order.innovations.as_mat(), max_family)?
            == NoiseFamily::Ar(0)
    {
        return Ok(low_order);
    }
    let full_order = design.fit_reml(&select_initial_trend(design, &stationary.noise)?)?;
    let is_better =
        score_mixed_fit(context.config, &full_order) > score_mixed_fit(context.config, &low_order);
    Ok(if is_better { full_order } else { low_order })
}

/// Selects the noise of `regression`, and sets its series terms. `initial` estimates the stationary part.
pub fn select_components(
    context: &FitContext<'_>,
    regression: &mut Regression<'_>,
    initial: &Noise,
) -> Result<VarianceComponents> {
    enter_stage!("variance_components");
    let config = context.config;
    let row_count = regression.target.row_count();
    let residual_df = row_count.saturating_sub(regression.inputs.len() + 1);
    let order = if residual_df < MIN_AR_RESIDUAL_DF { 0 } else { initial.family().order() };
    let series_count = regression.list_series_rows().len();
    let family =
        get_stationary_family(context, if series_count == 1 { order } else { order.min(1) });
    let initial = if series_count == 1 && family == initial.family() {
        initial.clone()
    } else {
        make_initial_noise(family, initial.variance(0))?
    };
    let (design, mut stationary) = select_series_terms(context, regression, initial)?;
    if residual_df >= MIN_AR_RESIDUAL_DF {
        stationary = select_ar_order(context, &design, stationary)?;
    }
    context.check_cancelled("fitting a trend")?;
    let preconditions = [
        ("its switch", config.is_enabled(Mechanism::Trend)),
        ("drift=auto", context.options.drift == Drift::Auto),
        (
            "enough rows",
            residual_df >= MIN_TREND_RESIDUAL_DF
                && row_count >= MIN_TREND_ROWS_PER_SERIES * series_count,
        ),
    ];
    let with_trend = check_preconditions("the trend", preconditions)
        .then(|| fit_trend(context, &design, &stationary))
        .transpose()?;
    if let Some(fit) = &with_trend {
        decide_above(
            "use a trend (REML score)",
            score_mixed_fit(config, fit),
            score_mixed_fit(config, &stationary),
        );
    }
    Ok(VarianceComponents { stationary, with_trend })
}

/// Computes the smoothed trend at each row of `design`.
pub fn smooth_trend(design: &Design, fit: &MixedFit) -> Result<Col<f64>> {
    let whitener = design.model().build_whitener(&fit.noise)?;
    Ok(Col::from_iter(whitener.smooth_trend(&whitener.compute_scores(fit.innovations.as_ref()))))
}
