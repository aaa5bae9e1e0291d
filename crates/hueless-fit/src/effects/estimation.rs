//! Estimates one output's effects by GLS, with the trend in the noise and few delay filters. An
//! ensemble may use slow filters as a proxy for the trend, which helps predictions but biases effects.

use crate::config::AutoFitConfig;
use crate::context::FitContext;
use crate::decision::{decide_above, enter_stage};
use crate::effects::contrasts::SteadyStateMean;
use crate::effects::estimands::Estimand;
use crate::effects::estimate::{Interval, PointEstimate, build_intervals, estimate_from_posterior};
use crate::effects::linearized::{FLAT_PRIOR_PRECISION, LinearizedNetwork, WeightPrior};
use crate::effects::response::{append_responses, list_response_horizons};
use crate::network::NetworkFit;
use crate::specification::lags::LagEstimate;
use crate::specification::model_specification::ModelSpecification;
use crate::specification::projection::WhitenedProjection;
use crate::specification::regression::{Regression, expand_inputs};
use crate::specification::variance_components::{score_mixed_fit, smooth_trend};
use crate::training_set::TrainingSet;
use faer::Mat;
use hueless_data::Position;
use hueless_model::Result;
use hueless_model::model::encoder::DelayedTerm;
use hueless_model::model::link::Link;
use hueless_model::stats::{mean, t_critical_value};
use input_filters::DelayFilter;
use ml_train::{Fit, MixedFit};
use mlp_core::ParameterGroup;
use noise_ar::StructuredNoise;
use rayon::prelude::*;
use std::ops::Range;

/// The derivative in a time constant is approximated by a second filter with this multiple of it.
const TIME_CONSTANT_STEP_RATIO: f64 = 1.1;
/// With fewer rows, uncertainty in the AR coefficients widens an interval noticeably.
const MIN_ROWS_FOR_KNOWN_NOISE: usize = 300;
/// The maximum number of extra delay filters, and the rows that each requires.
const MAX_EXTRA_LAGS: usize = 12;
const ROWS_PER_EXTRA_LAG: usize = 30;
/// The multiply-adds that the normal equations may take, and the rows that they always get.
const NORMAL_EQUATIONS_BUDGET: usize = 500_000_000;
const MIN_ESTIMATION_ROWS: usize = 16_000;
/// The rows on which the noise is refitted if it has random effects.
const RANDOM_EFFECT_VARIANCE_ROWS: usize = 64_000;
/// The rows over which a network's posterior effects are averaged.
const POSTERIOR_SAMPLE_ROWS: usize = 200_000;
/// An alternative's log-likelihood deficit is multiplied by this, since no noise model is exact.
const ALTERNATIVE_LIKELIHOOD_SCALE: f64 = 0.5;

/// The effects of one output's inputs.
pub struct EffectEstimates {
    /// One for each estimand.
    pub intervals: Vec<Interval>,
    /// For each slope, the step response until it has settled.
    pub responses: Vec<Vec<Interval>>,
    /// Without a log link, the estimands of the log are zero.
    pub has_log_link: bool,
    /// The row count minus the effective parameter count.
    pub residual_df: f64,
    /// The complete noise model, for the automatic method.
    pub noise: Option<StructuredNoise>,
    /// The centered trend at some positions, if `noise` has one.
    pub trend_path: Vec<(Position, f64)>,
}

/// One choice of delay filters and noise.
struct Hypothesis<'a> {
    regression: Regression<'a>,
    noise: StructuredNoise,
    /// The scaled deviance from the best hypothesis.
    deviance: f64,
}

/// Greedily adds the delay filters that exceed their penalty. Returns whether it added any.
fn add_extra_lags(
    config: &AutoFitConfig,
    regression: &mut Regression<'_>,
    noise: &StructuredNoise,
) -> Result<bool> {
    let max_time_constant =
        regression.set.steps_per_series() / config.min_time_constants_per_series;
    let time_constants =
        [0.0].into_iter().chain(config.time_constants).filter(|&tau| tau <= max_time_constant);
    let mut candidates = Vec::new();
    for input in regression.select_leading_inputs(config.max_leading_terms) {
        let DelayedTerm { term, filter: current } = regression.inputs[input];
        let mut dead_times = vec![0, current.dead_time, current.dead_time + 1];
        dead_times.dedup();
        let filters = (time_constants.clone()).flat_map(|time_constant| {
            dead_times.iter().map(move |&dead_time| DelayFilter { dead_time, time_constant })
        });
        candidates.extend(
            filters
                .filter(|&filter| filter != current)
                .map(|filter| (input, DelayedTerm { term, filter })),
        );
    }
    let candidate_columns = regression.compute_lag_differences(&candidates);
    let design = regression.build_design()?;
    let whitener = design.model().build_whitener(noise)?;
    let mut columns = design.data.x().to_owned();
    while regression.extra_lags.len()
        < MAX_EXTRA_LAGS.min(regression.target.row_count() / ROWS_PER_EXTRA_LAG)
    {
        let gains = WhitenedProjection::new(&whitener, columns.clone(), design.data.y())?
            .compute_gains(candidate_columns.clone(), 1);
        let best = gains.into_iter().enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        let is_useful = |&(_, gain): &(usize, f64)| {
            decide_above("add a delay filter (log-likelihood gain)", gain, config.extra_lag_penalty)
        };
        let Some((index, _)) = best.filter(is_useful) else { break };
        regression.extra_lags.push(candidates[index]);
        columns = faer::concat![[columns, candidate_columns.subcols(index, 1)]];
    }
    Ok(!regression.extra_lags.is_empty())
}

/// Lists the selected hypothesis first, then the other noise model, then each marginal choice of a
/// delay filter reversed.
fn rank_hypotheses<'a>(
    set: &'a TrainingSet<'a>,
    config: &AutoFitConfig,
    specification: &ModelSpecification,
    network: &NetworkFit,
) -> Result<Vec<Hypothesis<'a>>> {
    let target = specification.working.target.subsample(config.specification_rows);
    let mut regression = Regression::new(set, target, specification.inputs.clone(), network)?;
    regression.series_terms = specification.series_terms.clone();
    let mut components = specification.components.refit(&regression.build_design()?)?;
    if !specification.lag_estimates.is_empty()
        && add_extra_lags(config, &mut regression, &components.get_lag_search_noise(config))?
    {
        components = components.refit(&regression.build_design()?)?;
    }
    let best = components.get_best(config);
    let make_hypothesis = |fit: &MixedFit, deficit: f64| Hypothesis {
        regression: regression.clone(),
        noise: fit.noise.clone(),
        deviance: 2.0 * ALTERNATIVE_LIKELIHOOD_SCALE * deficit,
    };
    let mut hypotheses: Vec<_> = components
        .fits()
        .map(|fit| {
            make_hypothesis(fit, score_mixed_fit(config, best) - score_mixed_fit(config, fit))
        })
        .collect();
    hypotheses.sort_by(|a, b| a.deviance.total_cmp(&b.deviance));
    for &LagEstimate { input, lag, gain } in &specification.lag_estimates {
        // The best of many filters always gains a little, so a rejected filter's deficit is not scaled.
        let mut alternative = make_hypothesis(
            best,
            if gain > 0.0 { gain } else { -gain / ALTERNATIVE_LIKELIHOOD_SCALE },
        );
        if alternative.deviance < t_critical_value(0.95, f64::MAX).powi(2) {
            let reversed = if gain > 0.0 { DelayedTerm::identity(lag.term) } else { lag };
            alternative.regression.set_lag(input, reversed);
            alternative.regression.extra_lags.retain(|&extra| extra != (input, reversed));
            hypotheses.push(alternative);
        }
    }
    Ok(hypotheses)
}

/// Refits `hypothesis` on as many rows as `weight_count` allows, with extra columns for the
/// derivatives in each dead time and time constant.
fn refit_on_full_sample<'a>(
    hypothesis: &Hypothesis<'a>,
    specification: &ModelSpecification,
    weight_count: usize,
) -> Result<(Regression<'a>, MixedFit)> {
    let target = &specification.working.target;
    let row_count = (NORMAL_EQUATIONS_BUDGET / weight_count.pow(2) / 2).max(MIN_ESTIMATION_ROWS);
    let mut regression = hypothesis.regression.with_target(target.subsample(row_count));
    for (input, &DelayedTerm { term, filter }) in hypothesis.regression.inputs.iter().enumerate() {
        let slower = (filter.time_constant > 0.0).then_some(DelayFilter {
            time_constant: filter.time_constant * TIME_CONSTANT_STEP_RATIO,
            ..filter
        });
        let later = (filter.dead_time > 0)
            .then_some(DelayFilter { dead_time: filter.dead_time + 1, ..filter });
        regression.extra_lags.extend(
            slower.into_iter().chain(later).map(|filter| (input, DelayedTerm { term, filter })),
        );
    }
    let design = regression.build_design()?;
    let noise_rows = if hypothesis.noise.random_effect_variances.is_empty() {
        MIN_ESTIMATION_ROWS
    } else {
        RANDOM_EFFECT_VARIANCE_ROWS
    };
    let subsample = target.subsample(noise_rows.min(row_count));
    let fit = if subsample.row_count() <= hypothesis.regression.target.row_count() {
        design.model().solve(&hypothesis.noise)?
    } else if subsample.row_count() == regression.target.row_count() {
        design.fit_reml(&hypothesis.noise)?
    } else {
        design.model().solve(
            &regression.with_target(subsample).build_design()?.fit_reml(&hypothesis.noise)?.noise,
        )?
    };
    Ok((regression, fit))
}

/// Builds the prior of `network` as a function of all `inputs`. The linear term's prior is flat, on
/// dropped inputs too, because shrinkage would bias an effect.
fn build_prior(
    context: &FitContext<'_>,
    network: &NetworkFit,
    inputs: &[DelayedTerm],
) -> Result<WeightPrior> {
    let parameters = &network.fit().parameters;
    let (expanded, trained_indices) = expand_inputs(&parameters.network, &network.inputs, inputs)?;
    let groups = expanded.architecture().parameter_groups();
    let free_indices: Vec<usize> = (0..groups.len())
        .filter(|index| {
            groups[*index] != ParameterGroup::Hidden || trained_indices.binary_search(index).is_ok()
        })
        .collect();
    let get_precision = |&index: &usize| match groups[index] {
        ParameterGroup::Linear if context.options.decay.is_none() => FLAT_PRIOR_PRECISION,
        ParameterGroup::Intercept => FLAT_PRIOR_PRECISION.powi(3),
        group => parameters.prior_precisions.precision(group).max(FLAT_PRIOR_PRECISION.powi(3)),
    };
    Ok(WeightPrior { precisions: free_indices.iter().map(get_precision).collect(), free_indices })
}

/// Estimates `estimands` from one `fit` to the data of `network`, given its weights' covariance factor.
fn estimate_from_fit(
    set: &TrainingSet<'_>,
    estimands: &[Estimand],
    network: &NetworkFit,
    (fit, covariance_factor): (&Fit, &Mat<f64>),
    link: Link,
    output: usize,
) -> Result<Vec<PointEstimate>> {
    let mut inputs = set.unlagged_inputs();
    for input in &mut inputs {
        *input =
            network.inputs.iter().copied().find(|lag| lag.term == input.term).unwrap_or(*input);
    }
    let (expanded, weight_indices) =
        expand_inputs(&fit.parameters.network, &network.inputs, &inputs)?;
    let x = set.encode_inputs(&inputs, &set.sample_positions(POSTERIOR_SAMPLE_ROWS));
    let mut contrasts = SteadyStateMean { network: &expanded, link, output }.compute_contrasts(
        set,
        estimands,
        x.as_ref(),
    );
    contrasts.gradients = ml_train::select_rows(contrasts.gradients.as_ref(), &weight_indices);
    let df = network.compute_residual_df()? / network.target.outputs.len() as f64;
    Ok(estimate_from_posterior(&contrasts, covariance_factor.as_ref(), df))
}

/// Extends `intervals` to cover the larger fits of `network`, and `alternatives`.
fn extend_to_other_networks(
    set: &TrainingSet<'_>,
    estimands: &[Estimand],
    network: &NetworkFit,
    alternatives: &[Fit],
    link: Link,
    output: usize,
    intervals: &mut [Interval],
) -> Result<()> {
    let with_deviance = |fit| {
        (
            fit,
            2.0 * ALTERNATIVE_LIKELIHOOD_SCALE
                * (network.fit().selection_score() - Fit::selection_score(fit)),
        )
    };
    for (fit, deviance) in
        network.larger_fits().map(with_deviance).chain(alternatives.iter().map(|fit| (fit, 0.0)))
    {
        let estimates = estimate_from_fit(
            set,
            estimands,
            network,
            (fit, &network.compute_covariance_factor(fit)?),
            link,
            output,
        )?;
        intervals
            .iter_mut()
            .zip(&estimates)
            .for_each(|(interval, estimate)| interval.extend_to_alternative(estimate, deviance));
    }
    Ok(())
}

/// Estimates the effects on each output of `network`, from the posterior of its weights alone.
pub fn estimate_posterior_effects(
    set: &TrainingSet<'_>,
    estimands: &[Estimand],
    network: &NetworkFit,
) -> Result<Vec<EffectEstimates>> {
    enter_stage!("effects");
    let covariance_factor = network.compute_covariance_factor(network.fit())?;
    let slope_count =
        estimands.iter().filter(|estimand| matches!(estimand, Estimand::Slope { .. })).count();
    let residual_df = network.data.sampling().observation_count() as f64
        - network.fit().laplace(&network.data)?.effective_parameter_count;
    let estimate_output = |output: usize| {
        let estimates = estimate_from_fit(
            set,
            estimands,
            network,
            (network.fit(), &covariance_factor),
            Link::Identity,
            output,
        )?;
        let mut intervals = build_intervals(&estimates);
        extend_to_other_networks(
            set,
            estimands,
            network,
            &[],
            Link::Identity,
            output,
            &mut intervals,
        )?;
        Ok(EffectEstimates {
            intervals,
            responses: vec![Vec::new(); slope_count],
            has_log_link: false,
            residual_df,
            noise: None,
            trend_path: Vec::new(),
        })
    };
    (0..network.target.outputs.len()).map(estimate_output).collect()
}

/// Estimates the effects of the single-output `network` under the complete `specification`.
/// `alternatives` are other fits to the same rows.
pub fn estimate_effects(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    estimands: &[Estimand],
    specification: &ModelSpecification,
    network: &NetworkFit,
    alternatives: &[Fit],
) -> Result<EffectEstimates> {
    let link = specification.link();
    let prior = build_prior(context, network, &specification.inputs)?;
    let hypotheses = rank_hypotheses(set, context.config, specification, network)?;
    let (regression, fit) =
        refit_on_full_sample(&hypotheses[0], specification, prior.free_indices.len())?;
    let steady_state = SteadyStateMean { network: &regression.network, link, output: 0 }
        .compute_contrasts(set, estimands, regression.x.as_ref());
    let horizons = list_response_horizons(&regression, estimands);
    let slope_count = estimands.iter().filter(|estimand| estimand.grid_point().is_none()).count();
    let mean_link_derivative = mean(
        specification
            .working_fit
            .population
            .iter()
            .map(|&value| link.derivative_at(link.apply_inverse(value))),
    );
    let estimate_hypothesis =
        |regression: &Regression<'_>, fit: &MixedFit, has_uncertain_noise: bool| {
            let contrasts =
                append_responses(&steady_state, regression, &horizons, mean_link_derivative);
            LinearizedNetwork::new(regression, &prior).estimate_contrasts(
                fit,
                &contrasts,
                slope_count,
                has_uncertain_noise,
            )
        };

    let has_uncertain_noise = fit.noise.trend.is_present()
        || !fit.noise.random_effect_variances.is_empty()
        || regression.target.row_count() < MIN_ROWS_FOR_KNOWN_NOISE;
    let estimate_alternatives = |deviances: Range<f64>| -> Result<Vec<(Vec<PointEstimate>, f64)>> {
        let estimate_alternative = |hypothesis: &Hypothesis<'_>| {
            context.check_cancelled("estimating the effects")?;
            let (regression, fit) =
                refit_on_full_sample(hypothesis, specification, prior.free_indices.len())?;
            Ok((estimate_hypothesis(&regression, &fit, false)?.0, hypothesis.deviance))
        };
        hypotheses[1..]
            .par_iter()
            .filter(|hypothesis| deviances.contains(&hypothesis.deviance))
            .map(estimate_alternative)
            .collect()
    };
    // Which alternatives matter depends on the degrees of freedom, but those below this deviance always do.
    let min_critical_deviance = t_critical_value(0.95, f64::MAX).powi(2);
    let (best, close_alternatives) = rayon::join(
        || estimate_hypothesis(&regression, &fit, has_uncertain_noise),
        || estimate_alternatives(f64::MIN..min_critical_deviance),
    );
    let (mut estimates, residual_df) = best?;
    for (estimate, estimand) in estimates.iter_mut().zip(estimands) {
        if matches!(estimand, Estimand::Point { .. }) {
            estimate.variance += specification.working.intercept_variance;
        }
    }
    let mut intervals = build_intervals(&estimates);
    let max_critical_deviance = t_critical_value(
        0.95,
        estimates.iter().map(|estimate| estimate.df).fold(f64::MAX, f64::min),
    )
    .powi(2);
    let distant_alternatives = estimate_alternatives(min_critical_deviance..max_critical_deviance)?;
    for (estimates, deviance) in close_alternatives?.into_iter().chain(distant_alternatives) {
        intervals
            .iter_mut()
            .zip(&estimates)
            .for_each(|(interval, estimate)| interval.extend_to_alternative(estimate, deviance));
    }
    let mut response_intervals = intervals.split_off(estimands.len()).into_iter();
    extend_to_other_networks(set, estimands, network, alternatives, link, 0, &mut intervals)?;

    let mut trend_path = Vec::new();
    if fit.noise.trend.is_present() {
        let trend = smooth_trend(&regression.build_design()?, &fit)?;
        let mean_level = mean(trend.iter().copied());
        trend_path.extend(
            regression
                .target
                .positions
                .iter()
                .zip(trend.iter())
                .map(|(&position, level)| (position, level - mean_level)),
        );
    }
    Ok(EffectEstimates {
        intervals,
        responses: horizons
            .iter()
            .map(|&(_, step_count)| response_intervals.by_ref().take(step_count).collect())
            .collect(),
        has_log_link: link != Link::Identity,
        residual_df,
        noise: Some(fit.noise),
        trend_path,
    })
}
