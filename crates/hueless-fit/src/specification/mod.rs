//! Estimates an output's specification: its noise, delay filters and GLM family. Each of these needs
//! a preliminary mean function, which in turn needs them, so the estimation iterates.

pub mod family;
pub mod lags;
pub mod model_specification;
mod outliers;
pub mod projection;
pub mod random_effects;
pub mod regression;
pub mod variance_components;
pub mod working_response;

use crate::config::{AutoFitConfig, Mechanism};
use crate::context::FitContext;
use crate::decision::{check_preconditions, decide_above, enter_stage};
use crate::heteroscedasticity::estimate_weight_function;
use crate::network::NetworkFit;
use crate::specification::family::is_log_link_worse_than_linear;
use crate::specification::lags::{LagEstimate, search_lags};
use crate::specification::model_specification::ModelSpecification;
use crate::specification::random_effects::RandomEffectsFit;
use crate::specification::regression::{Regression, SeriesTerms};
use crate::specification::variance_components::{VarianceComponents, select_components};
use crate::specification::working_response::{
    OutlierTreatment, VarianceFunction, WorkingFit, WorkingResponse,
};
use crate::target::{Target, TargetRow};
use crate::training_set::TrainingSet;
use faer::Mat;
use hueless_model::model::link::Link;
use hueless_model::stats::mean;
use hueless_model::{Family, Result};
use ml_train::MixedFit;

/// One iteration finds the terms, one finds those that they masked, and one confirms them.
const MAX_ITERATIONS: usize = 3;
/// Another iteration follows if the delay filters gained this much log-likelihood, or if the count of
/// outliers changed by more than one in `OUTLIER_COUNT_TOLERANCE`.
const LAG_GAIN_TOLERANCE: f64 = 10.0;
const OUTLIER_COUNT_TOLERANCE: usize = 4;
/// The rows that the search for delay filters requires.
const MIN_LAG_SEARCH_ROWS: usize = 30;
/// The variances between series are refitted on this many rows, enough for hundreds of series.
const RANDOM_EFFECT_VARIANCE_ROWS: usize = 64_000;
/// Row weights are dropped if the MSE exceeds this multiple of the error variance.
const MAX_WEIGHTED_MSE_RATIO: f64 = 2.0;

/// A regression with its noise and delay filters selected.
struct Selection<'a> {
    regression: Regression<'a>,
    components: VarianceComponents,
    lag_estimates: Vec<LagEstimate>,
    /// The log-likelihood that this iteration's delay filters gained.
    lag_gain: f64,
}

fn select_noise_and_lags<'a>(
    context: &FitContext<'_>,
    mut regression: Regression<'a>,
    preliminary: &NetworkFit,
) -> Result<Selection<'a>> {
    let config = context.config;
    let mut components =
        select_components(context, &mut regression, &preliminary.fit().parameters.noise)?;
    let (mut lag_gain, mut lag_estimates) = (0.0, Vec::new());
    let preconditions = [
        ("its switch", config.is_enabled(Mechanism::DelayFilters)),
        ("a time column and memory=auto", context.allows_input_dynamics()),
        ("enough rows", regression.target.row_count() >= MIN_LAG_SEARCH_ROWS),
    ];
    if check_preconditions("delay filters", preconditions) {
        enter_stage!("delay_filters");
        context.check_cancelled("searching for delays")?;
        let whitener = regression
            .build_design()?
            .model()
            .build_whitener(&components.get_lag_search_noise(config))?;
        (lag_gain, lag_estimates) = search_lags(config, &mut regression, &whitener)?;
        if lag_gain > 0.0 {
            components = components.refit(&regression.build_design()?)?;
        }
    }
    Ok(Selection { regression, components, lag_estimates, lag_gain })
}

/// Evaluates the regression at every observation, with random effects estimated from all working
/// rows. Also returns those random effects, and the inputs at the observations.
fn compute_working_fit(
    config: &AutoFitConfig,
    selection: &Selection<'_>,
    working: &WorkingResponse,
    observations: &Target,
) -> Result<(WorkingFit, Option<RandomEffectsFit>, Mat<f64>)> {
    let regression = &selection.regression;
    let mut fit = selection.components.get_best(config).clone();
    let mut random_effects = None;
    if regression.series_terms != SeriesTerms::default() {
        let full = regression.with_target(working.target.clone());
        if full.target.row_count() > regression.target.row_count() {
            let subsample =
                regression.with_target(working.target.subsample(RANDOM_EFFECT_VARIANCE_ROWS));
            fit = subsample.build_design()?.fit_reml(&fit.noise)?;
            if full.target.row_count() > subsample.target.row_count() {
                fit = full.build_design()?.model().solve(&fit.noise)?;
            }
        }
        random_effects = RandomEffectsFit::estimate(config, &full, &fit)?;
    }
    let at_observations = regression.with_target(observations.clone());
    let columns = at_observations.build_mean_columns();
    let without_intercept = &columns * fit.coefficients.get(..columns.ncols());
    let offsets = (random_effects.as_ref())
        .map_or(vec![0.0; observations.row_count()], |effects| {
            effects.compute_offsets(regression.set, observations)
        });
    // With a trend, the fitted intercept is the initial level, so use the weighted mean residual.
    let target = &working.target;
    let weighted_residuals = (target.rows().zip(&working.rows)).map(|(row, &TargetRow(source))| {
        target.weight(row) * (target.y[(row.0, 0)] - without_intercept[source] - offsets[source])
    });
    let intercept = mean(weighted_residuals) / mean(target.rows().map(|row| target.weight(row)));
    let population = without_intercept.iter().map(|value| value + intercept).collect();
    Ok((WorkingFit { population, offsets }, random_effects, at_observations.x))
}

/// Tabulates the noise's scale against the fitted value, if the innovations of `fit` are heteroscedastic.
fn estimate_variance_function(
    regression: &Regression<'_>,
    fit: &MixedFit,
    observations: &Target,
    working_fit: &WorkingFit,
) -> VarianceFunction {
    let target = &regression.target;
    let source_rows =
        target.positions.iter().filter_map(|&position| observations.find_row(position));
    let remove_working_weight = |(row, source): (TargetRow, TargetRow)| {
        let scale = (observations.weight(source) / target.weight(row)).sqrt();
        (
            working_fit.population[source.0] + working_fit.offsets[source.0],
            fit.innovations[row.0] * scale,
        )
    };
    let (fitted, innovations): (Vec<f64>, Vec<f64>) =
        target.rows().zip(source_rows).map(remove_working_weight).unzip();
    estimate_weight_function(&fitted, &innovations)
        .map_or(VarianceFunction::Constant, VarianceFunction::Tabulated)
}

/// Whether the squared mean error of a weighted `network` exceeds its error variance.
fn do_weights_bias_intercept(network: &NetworkFit, variance: &VarianceFunction) -> bool {
    if variance.is_constant() {
        return false;
    }
    let errors =
        network.data.y() - ml_train::predict(&network.fit().parameters.network, network.data.x());
    let bias = mean(errors.col(0).iter().copied());
    let mse = errors.squared_norm_l2() / errors.nrows() as f64;
    decide_above(
        "drop the row weights for a biased intercept (MSE)",
        mse,
        MAX_WEIGHTED_MSE_RATIO * (mse - bias * bias),
    )
}

/// Estimates the specification of `output`, and a preliminary network under it.
pub fn estimate_specification(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    output: usize,
) -> Result<(ModelSpecification, NetworkFit)> {
    enter_stage!("specification", output = set.schema.outputs[output]);
    let allows_log_link =
        context.options.family == Family::Counts || context.config.is_enabled(Mechanism::LogLink);
    let (specification, preliminary) =
        iterate_specification(set, context, output, allows_log_link)?;
    let can_cross_validate =
        preliminary.data.row_count() >= context.config.min_cross_validation_rows;
    if can_cross_validate && is_log_link_worse_than_linear(context, &preliminary, &specification)? {
        return iterate_specification(set, context, output, false);
    }
    Ok((specification, preliminary))
}

fn iterate_specification(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    output: usize,
    allows_log_link: bool,
) -> Result<(ModelSpecification, NetworkFit)> {
    let FitContext { options, config, .. } = *context;
    let scale = &set.output_scales[output];
    family::check_family(options.family, &set.schema.outputs[output], scale)?;
    let outlier_treatment = match (options.robust, config.is_enabled(Mechanism::OutlierShrinkage)) {
        (true, _) => OutlierTreatment::Trim,
        (false, true) => OutlierTreatment::Shrink,
        (false, false) => OutlierTreatment::Keep,
    };
    let observations = set.build_target(&[output]);
    let mut inputs = set.unlagged_inputs();
    let mut variance = VarianceFunction::Constant;
    let mut working = WorkingResponse::from_observations(&observations);
    let mut offsets = vec![0.0; observations.row_count()];
    let mut had_random_effects = false;
    let mut iteration = 0;
    loop {
        iteration += 1;
        let preliminary = NetworkFit::grow_preliminary(
            set,
            context,
            &working.subtract_offsets(&offsets),
            inputs.clone(),
        )?;
        let regression = Regression::new(
            set,
            working.target.subsample(config.specification_rows),
            inputs,
            &preliminary,
        )?;
        let selection = select_noise_and_lags(context, regression, &preliminary)?;
        let (mut working_fit, random_effects, x) =
            compute_working_fit(config, &selection, &working, &observations)?;
        inputs = selection.regression.inputs.clone();

        let has_log_link = variance.link() != Link::Identity;
        let mut next_variance = variance.clone();
        if !has_log_link && config.is_enabled(Mechanism::VarianceWeights) {
            let fit = selection.components.get_best(config);
            next_variance =
                estimate_variance_function(&selection.regression, fit, &observations, &working_fit);
        }
        let build_working = |fit: &WorkingFit, variance: &VarianceFunction| {
            WorkingResponse::new(&observations, fit, variance, outlier_treatment, x.as_ref())
        };
        let mut next_working = build_working(&working_fit, &next_variance);
        if allows_log_link && !has_log_link && iteration < MAX_ITERATIONS {
            let weights = observations.select_rows(&next_working.rows).weights;
            let target = Target { weights, ..next_working.target.clone() }
                .subsample(config.specification_rows);
            let data = set.build_input_data(&target, &inputs)?;
            if let Some((log_family, coefficients)) =
                family::select_log_link(context, &data, scale)?
            {
                working_fit = WorkingFit {
                    population: family::predict_linear(x.as_ref(), &coefficients)
                        .iter()
                        .copied()
                        .collect(),
                    offsets: vec![0.0; observations.row_count()],
                };
                next_variance = VarianceFunction::LogLink(log_family);
                next_working = build_working(&working_fit, &next_variance);
            }
        }

        let has_count_changed =
            |new: usize, old: usize| new.abs_diff(old) * OUTLIER_COUNT_TOLERANCE > old;
        let count_trimmed =
            |working: &WorkingResponse| observations.row_count() - working.rows.len();
        let has_changed = selection.lag_gain > LAG_GAIN_TOLERANCE
            || std::mem::discriminant(&next_variance) != std::mem::discriminant(&variance)
            || random_effects.is_some() != had_random_effects
            || has_count_changed(next_working.outlier_count, working.outlier_count)
            || has_count_changed(count_trimmed(&next_working), count_trimmed(&working));
        tracing::debug!(iteration, has_changed, "updated the specification");
        (variance, working, had_random_effects) =
            (next_variance, next_working, random_effects.is_some());
        if has_changed && iteration < MAX_ITERATIONS {
            offsets = working_fit.offsets;
            continue;
        }

        let is_non_negative = variance.link() != Link::Identity
            || family::is_bounded_by_zero(&observations, scale, &working_fit.compute_fitted());
        let family = match options.family {
            Family::Auto if !is_non_negative => Family::Real,
            Family::Auto if family::is_integer_valued(&observations, scale) => Family::Counts,
            Family::Auto => Family::Positive,
            requested => requested,
        };
        let grow_preliminary = |working: &WorkingResponse| {
            NetworkFit::grow_preliminary(
                set,
                context,
                &working.subtract_offsets(&working_fit.offsets),
                inputs.clone(),
            )
        };
        let is_stale = has_changed || preliminary.inputs != inputs;
        let mut preliminary = if is_stale { grow_preliminary(&working)? } else { preliminary };
        if do_weights_bias_intercept(&preliminary, &variance) {
            variance = variance.to_unweighted();
            working = build_working(&working_fit, &variance);
            preliminary = grow_preliminary(&working)?;
        }
        let specification = ModelSpecification {
            inputs,
            lag_estimates: selection.lag_estimates,
            series_terms: selection.regression.series_terms,
            has_trend: selection.components.get_best(config).noise.trend.is_present(),
            components: selection.components,
            random_effects,
            variance,
            family,
            observations,
            working_fit,
            working,
        };
        return Ok((specification, preliminary));
    }
}
