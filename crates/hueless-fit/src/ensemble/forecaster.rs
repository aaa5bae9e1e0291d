//! Fits an ensemble's forecaster: high-order AR noise, a regression correction and combination weights.

use crate::calibration::estimate_shape;
use crate::context::FitContext;
use crate::decision::enter_stage;
use crate::ensemble::learners::LearnerContext;
use crate::network::make_linear_network;
use crate::stopping::StoppingCriteria;
use faer::{Col, Mat, MatRef};
use hueless_data::{Grid, Position, Timeline};
use hueless_model::Result;
use hueless_model::model::distribution::{ErrorDistribution, StandardizedDistribution};
use hueless_model::model::encoder::Feature;
use hueless_model::model::forecaster::{CombinationWeights, Correction, Forecaster};
use hueless_model::stats::{PiecewiseLinear, normal_critical_value, select_quantile};
use ml_train::{Data, Estimator, NoiseUpdate, Parameters};
use mlp_core::Network;
use noise_ar::{ForecastMoments, ForecastTarget, Noise, Sampling, Whitener};
use rayon::prelude::*;

/// The correction regresses on each member and each term at lags 0 to this.
const MAX_CORRECTION_LAG: usize = 3;
/// It also uses this many of the fastest filters. The noise model covers slower variation.
const CORRECTION_TIME_CONSTANT_COUNT: usize = 3;
const CORRECTION_CRITERIA: StoppingCriteria =
    StoppingCriteria { max_iterations: 15, tolerance: 1.0 };
/// The horizons, in steps, at which combination weights are fitted.
const HORIZONS: [f64; 5] = [1.0, 3.0, 8.0, 24.0, 96.0];
/// At this multiple of the last horizon, only the uncorrected forecast has weight.
const MAX_HORIZON_FACTOR: f64 = 4.0;
/// With fewer errors, the noise model's quantile is more accurate than an empirical one.
const MIN_ERRORS_FOR_SCALE: usize = 20;
/// The errors that an empirical distribution requires.
const MIN_ERRORS_FOR_SHAPE: usize = 60;

/// An ensemble's out-of-fold results.
pub struct OutOfFold<'a> {
    pub task: &'a LearnerContext<'a>,
    /// Rows by members.
    pub member_predictions: MatRef<'a, f64>,
    pub predictions: MatRef<'a, f64>,
    pub residuals: MatRef<'a, f64>,
    pub distribution: &'a ErrorDistribution,
}

fn fit_forecast_noise(
    context: &FitContext<'_>,
    data: &Data,
    residuals: MatRef<'_, f64>,
) -> Result<Noise> {
    match context.fit_high_order_noise(data, residuals)? {
        Some(noise) => Ok(noise.into()),
        None => context.fit_residual_noise(data, residuals),
    }
}

/// Returns the timeline of the target's rows, with a new series at the start of each validation block.
fn split_timeline_at_folds(task: &LearnerContext<'_>) -> Timeline {
    let mut block_starts: Vec<usize> =
        task.folds.iter().flat_map(|fold| &fold.held_out).map(|block| block.start).collect();
    block_starts.sort_unstable();
    let mut timeline = task.set.frame.timeline.select(&task.target.positions.raw);
    for (row, series) in timeline.series.iter_mut().enumerate() {
        *series += block_starts.partition_point(|&start| start <= row) as u32;
    }
    timeline
}

/// Lists the correction's regressors as (source, lag). The sources are the members, then the features.
fn list_regressors(task: &LearnerContext<'_>, member_count: usize) -> Vec<(usize, usize)> {
    let set = task.set;
    let current_features = task.encoder.find_columns(|feature| match feature {
        Feature::Term(term) => set.distinct_terms.contains(&term),
        Feature::Filtered { time_constant_index, .. } => {
            time_constant_index < CORRECTION_TIME_CONSTANT_COUNT
        }
        Feature::Delayed(_) => true,
        Feature::Simulated => false,
    });
    let measured_terms = set.distinct_terms.iter().filter(|&&term| set.is_measured(term));
    let lagged_terms = measured_terms
        .flat_map(|&term| (1..=MAX_CORRECTION_LAG).map(move |lag| (member_count + term, lag)));
    let members =
        (0..member_count).flat_map(|member| (0..=MAX_CORRECTION_LAG).map(move |lag| (member, lag)));
    members
        .chain(current_features.into_iter().map(|feature| (member_count + feature, 0)))
        .chain(lagged_terms)
        .collect()
}

/// Regresses the output of `data`, which is the ensemble's residual, on its inputs under AR noise.
fn fit_correction(context: &FitContext<'_>, data: &Data) -> Result<(Network, Noise)> {
    let callback = context.make_callback("fitting the forecaster");
    let options = CORRECTION_CRITERIA
        .apply_to(&ml_train::Options { callback: Some(&callback), ..Default::default() });
    let family = context
        .options
        .order
        .map_or(context.get_max_noise_family(data), |order| context.get_noise_family(order));
    let zero_model = make_linear_network(data.x().ncols(), 1)?;
    let mut fit =
        match ml_train::fit_from(data, zero_model.clone(), &Estimator::Ml(family), &options) {
            // Regressors that fit the output exactly leave no noise. The other components still apply.
            Err(ml_train::Error::Breakdown) => {
                return Ok((zero_model, fit_forecast_noise(context, data, data.y())?));
            }
            result => result?.parameters,
        };
    let mut noise = fit_forecast_noise(context, data, data.residuals(&fit.network).as_ref())?;
    // Refit under the seasonal noise, which models periodic residuals better than the regressors do.
    if noise.family().order() > 2 * family.order() {
        let one_step = ml_train::Options { max_iterations: 1, ..options };
        fit = ml_train::train(data, Parameters { noise, ..fit }, NoiseUpdate::Fixed, &one_step)?
            .parameters;
        noise = fit_forecast_noise(context, data, data.residuals(&fit.network).as_ref())?;
    }
    Ok((fit.network, noise))
}

/// For each position, finds the last one that a forecast of `horizon` steps may use.
fn find_forecast_origins(timeline: &Timeline, grid: Grid, horizon: f64) -> Vec<ForecastTarget> {
    let mut first_unavailable = Position(0);
    let find_origin = |position: Position| {
        while first_unavailable < position
            && grid.is_past_horizon(timeline.elapsed(first_unavailable, position), horizon)
        {
            first_unavailable.0 += 1;
        }
        let origin = first_unavailable.0.checked_sub(1);
        let elapsed =
            origin.map_or(f64::INFINITY, |origin| timeline.elapsed(Position(origin), position));
        ForecastTarget {
            origin: origin.filter(|_| elapsed.is_finite()),
            horizon: grid.to_steps(elapsed),
        }
    };
    timeline.positions().map(find_origin).collect()
}

/// Fits the weight of each forecast component, a noise model with its values, at each horizon. Also
/// returns the distribution of the one-step errors.
fn fit_combination_weights(
    out_of_fold: &OutOfFold<'_>,
    timeline: &Timeline,
    data: &Data,
    components: [(&Noise, MatRef<'_, f64>); 3],
) -> Result<(CombinationWeights, StandardizedDistribution)> {
    let context = out_of_fold.task.context;
    let row_count = timeline.len();
    let origins: Vec<_> = HORIZONS
        .iter()
        .flat_map(|&horizon| find_forecast_origins(timeline, context.grid, horizon))
        .collect();
    let forecast_component =
        |&(noise, values): &(&Noise, MatRef<'_, f64>)| -> Result<ForecastMoments> {
            Ok(Whitener::new(noise, &*data.plan(noise.family())?)?.forecast(values, &origins)?)
        };
    let forecasts: Vec<_> = components.par_iter().map(forecast_component).collect::<Result<_>>()?;
    // The column after the last component is the error of the mean function alone.
    let get_error = |index: usize, component: usize| match components.get(component) {
        Some((_, values)) => values[(index % row_count, 0)] - forecasts[component].mean[(index, 0)],
        None => out_of_fold.residuals[(index % row_count, 0)],
    };
    let get_std_dev = |index: usize| {
        let fitted = out_of_fold.predictions[(index % row_count, 0)];
        forecasts[0].variance[(index, 0)].sqrt()
            * out_of_fold.distribution.scale_function.evaluate(fitted)
    };
    let mut knots = Vec::new();
    let mut one_step_shape = StandardizedDistribution::Normal;
    for (horizon_index, horizon) in HORIZONS.into_iter().enumerate() {
        let scored: Vec<usize> = (horizon_index * row_count..(horizon_index + 1) * row_count)
            .filter(|&index| origins[index].horizon < 2.0 * horizon)
            .collect();
        if horizon_index > 0 && scored.len() < row_count / 2 {
            break;
        }
        let errors = Mat::from_fn(scored.len(), components.len() + 1, |row, component| {
            get_error(scored[row], component)
        });
        let weights =
            Col::from_iter(ml_train::fit_stacking_weights(errors.as_ref(), context.options.seed));
        let scaled: Vec<f64> = (errors * &weights)
            .iter()
            .zip(&scored)
            .map(|(error, &index)| error / get_std_dev(index))
            .collect();
        let mut inflation_factor = 1.0;
        if scaled.len() >= MIN_ERRORS_FOR_SCALE {
            inflation_factor =
                select_quantile(&mut Vec::from_iter(scaled.iter().map(|error| error.abs())), 0.95)
                    / normal_critical_value(0.95);
        }
        if horizon_index == 0 && scaled.len() >= MIN_ERRORS_FOR_SHAPE && inflation_factor > 0.0 {
            one_step_shape = estimate_shape(
                scaled.iter().map(|error| error / inflation_factor).collect(),
                scaled.len() as f64,
            );
        }
        knots.push((horizon, [weights[0], weights[1], weights[2], inflation_factor]));
    }
    knots.push((MAX_HORIZON_FACTOR * knots[knots.len() - 1].0, [1.0, 0.0, 0.0, 1.0]));
    let build_table = |column: usize| {
        PiecewiseLinear::new(knots.iter().map(|(horizon, values)| (horizon.ln(), values[column])))
    };
    Ok((CombinationWeights::from_array(std::array::from_fn(build_table)), one_step_shape))
}

/// Fits the forecaster to the out-of-fold residuals. Also returns the distribution of its one-step errors.
pub fn fit_forecaster(
    out_of_fold: &OutOfFold<'_>,
) -> Result<(Forecaster, StandardizedDistribution)> {
    enter_stage!("forecaster");
    let OutOfFold { task, member_predictions, predictions, residuals, .. } = *out_of_fold;
    let context = task.context;
    let timeline = split_timeline_at_folds(task);
    let regressors = list_regressors(task, member_predictions.ncols());
    let sources = faer::concat![[member_predictions, task.data.x()]];
    let lagged_positions: Vec<_> = (0..=MAX_CORRECTION_LAG)
        .map(|lag| timeline.find_lagged_positions(context.grid, lag))
        .collect();
    let x = Mat::from_fn(timeline.len(), regressors.len(), |row, column| {
        let (source, lag) = regressors[column];
        sources[(lagged_positions[lag][Position(row)].0, source)]
    });
    let step_deltas = timeline.step_deltas(context.grid, &Vec::from_iter(timeline.positions()));
    let data = Data::new(x, residuals.to_owned(), Sampling::from_time_deltas(step_deltas, 1)?)?;

    let (correction, residual_noise) = rayon::join(
        || fit_correction(context, &data),
        || fit_forecast_noise(context, &data, residuals),
    );
    let (linear_model, corrected_noise) = correction?;
    let residual_noise = residual_noise?;
    let observations = predictions + residuals;
    let output_noise = fit_forecast_noise(context, &data, observations.as_ref())?;
    let corrected_residuals = data.residuals(&linear_model);
    let components = [
        (&residual_noise, residuals),
        (&corrected_noise, corrected_residuals.as_ref()),
        (&output_noise, observations.as_ref()),
    ];
    let (combination_weights, one_step_shape) =
        fit_combination_weights(out_of_fold, &timeline, &data, components)?;

    let mut weights = Mat::zeros(sources.ncols(), MAX_CORRECTION_LAG + 1);
    regressors
        .iter()
        .zip(linear_model.weights())
        .for_each(|(&regressor, &weight)| weights[regressor] = weight);
    let correction = Correction {
        weights,
        intercept: linear_model.weights()[regressors.len()],
        noise: corrected_noise,
        univariate_noise: output_noise,
        combination: combination_weights,
    };
    Ok((
        Forecaster {
            noise: residual_noise,
            parameter_variance_fraction: 0.0,
            correction: Some(correction),
        },
        one_step_shape,
    ))
}
