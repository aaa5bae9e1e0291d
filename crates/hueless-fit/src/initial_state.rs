//! Estimates the initial state of each series' delay filters, and removes its free response.
//!
//! The model's filters start at the steady state of a series' first row. In a log that starts in a
//! transient, the error of that assumption would be fitted as noise, or as the series' level.

use crate::cleaning::{build_linear_regression, has_enough_rows};
use crate::config::Mechanism;
use crate::context::{FitContext, make_white_noise};
use crate::decision::{check_preconditions, decide_above, enter_stage};
use crate::specification::lags::search_lags;
use crate::specification::regression::{Design, Regression};
use crate::target::{Target, TargetRow};
use crate::training_set::TrainingSet;
use faer::linalg::solvers::Solve;
use faer::{Col, Mat, MatRef, Side};
use hueless_data::{Frame, Position};
use hueless_model::model::encoder::DelayedTerm;
use hueless_model::stats::{mean, root_mean_square};
use hueless_model::{Method, Result};
use input_filters::{DelayFilter, DelayState};
use ml_train::MixedFit;

/// The transients bias the search for the filters, so it is repeated without the rows in which they
/// exceed this fraction of the noise's standard deviation, until the filters are unchanged.
const MAX_SEARCH_FRACTION: f64 = 0.5;
const MAX_SEARCHES: usize = 4;
/// One fit under white noise and one under its residuals' noise suffice for the levels.
const NOISE_ITERATIONS: usize = 2;
/// The unknown inputs within a dead time are modelled as at most this many constant blocks.
const MAX_INPUT_BLOCKS: usize = 8;
/// A series is examined for this multiple of the slowest filter's dead time plus time constant. The
/// rows after the transient determine the level.
const WINDOW_RESPONSE_TIMES: f64 = 30.0;
/// The prior standard deviation of a series' standardized level, which is practically flat.
const LEVEL_STD_DEV: f64 = 10.0;
/// A transient below this fraction of the noise's standard deviation is left in the observation.
const NEGLIGIBLE_FRACTION: f64 = 0.02;

/// Fits `regression` with first-order noise, and removes each series' level from its target.
fn fit_within_series(
    context: &FitContext<'_>,
    regression: &mut Regression<'_>,
) -> Result<MixedFit> {
    let mut noise = make_white_noise()?;
    for _ in 0..NOISE_ITERATIONS {
        let design = regression.build_design()?;
        let coefficients = design.model().solve(&noise.into())?.coefficients;
        let mut residuals = design.data.y() - design.data.x() * coefficients.as_mat();
        for (_, rows) in regression.list_series_rows() {
            let level = mean(residuals.col_as_slice(0)[rows.clone()].iter().copied());
            for values in [&mut residuals, &mut regression.target.y] {
                values.col_as_slice_mut(0)[rows.clone()]
                    .iter_mut()
                    .for_each(|value| *value -= level);
            }
        }
        noise = ml_train::fit_noise(&design.data, residuals.as_ref(), context.get_noise_family(1))?;
    }
    Ok(regression.build_design()?.model().solve(&noise.into())?)
}

/// Returns the first position of the series of `position`.
fn find_series_start(set: &TrainingSet<'_>, position: Position) -> Position {
    let series = &set.frame.timeline.series;
    series.partition_point(|&other| other < series[position])
}

/// Returns the responses of `filter` at `positions` of one series to a unit error in each unknown:
/// its low-pass state, and each block of the inputs in its delay line. The last is the derivative of
/// the first in the log time constant, which absorbs an error in that, or a second-order lag.
fn compute_free_responses(
    set: &TrainingSet<'_>,
    filter: DelayFilter,
    positions: &[Position],
) -> Vec<Vec<f64>> {
    let start = find_series_start(set, positions[0]);
    let history = Vec::from_iter(Position::range(start.0..positions[positions.len() - 1].0 + 1));
    let block_count = filter.dead_time.min(MAX_INPUT_BLOCKS);
    let step = filter.make_step_function();
    let compute_response = |block: Option<usize>| {
        let mut state = DelayState::default();
        step(&mut state, f64::INFINITY, f64::from(block.is_none()));
        for lag in 0..filter.dead_time {
            step(&mut state, 1.0, f64::from(block == Some(lag * block_count / filter.dead_time)));
        }
        let outputs = Vec::from_iter(set.frame.timeline.time_deltas(&history).map(|elapsed| {
            step(
                &mut state,
                if elapsed.is_finite() { elapsed / set.encoder.step } else { 1.0 },
                0.0,
            )
        }));
        positions.iter().map(|position| outputs[position.0 - start.0]).collect()
    };
    let mut responses: Vec<Vec<f64>> =
        [None].into_iter().chain((0..block_count).map(Some)).map(compute_response).collect();
    let differentiate = |&value: &f64| if value > 0.0 { -value * value.ln() } else { 0.0 };
    responses.push(responses[0].iter().map(differentiate).collect());
    responses
}

/// Regresses the white `y` on `x` under a standard normal prior. Returns the posterior mean and the
/// log Bayes factor against no columns.
fn fit_bayesian_regression(x: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Result<(Col<f64>, f64)> {
    let precision = x.transpose() * x + Mat::<f64>::identity(x.ncols(), x.ncols());
    let factor = precision.llt(Side::Lower).map_err(|_| ml_train::Error::Breakdown)?;
    let scores = x.transpose() * y.col(0);
    let coefficients = factor.solve(&scores);
    let half_log_determinant: f64 = (0..x.ncols()).map(|i| factor.L()[(i, i)].ln()).sum();
    let log_bayes_factor = 0.5 * (scores.transpose() * &coefficients) - half_log_determinant;
    Ok((coefficients, log_bayes_factor))
}

/// Estimates the transient at each row of `observations`, given the filters of `regression` and its
/// `fit`. Also returns the log Bayes factor against series that start at steady state.
fn estimate_transients(
    regression: &Regression<'_>,
    fit: &MixedFit,
    observations: &Target,
) -> Result<(Mat<f64>, f64)> {
    let set = regression.set;
    // The prior scale of an initial error is the typical distance of a filter's output from its input.
    let to_filter = |(input, lag): (usize, &DelayedTerm)| {
        let distances =
            regression.compute_lag_differences(&[(input, DelayedTerm::identity(lag.term))]);
        (
            lag.filter,
            fit.coefficients[input].abs() * root_mean_square(distances.col(0).iter().copied()),
        )
    };
    let lags = regression.inputs.iter().enumerate().filter(|(_, lag)| !lag.is_identity());
    let filters = Vec::from_iter(lags.map(to_filter));
    let response_steps =
        filters.iter().map(|(filter, _)| filter.dead_time as f64 + filter.time_constant);
    let window = WINDOW_RESPONSE_TIMES * response_steps.fold(1.0, f64::max) * set.encoder.step;
    let rows = Vec::from_iter(observations.rows().filter(|&row| {
        let position = observations.positions[row];
        set.frame.timeline.elapsed(find_series_start(set, position), position) <= window
    }));
    let (mut transients, mut log_bayes_factor) = (Mat::zeros(observations.row_count(), 1), 0.0);
    if rows.is_empty() {
        return Ok((transients, log_bayes_factor));
    }
    let head = regression.with_target(observations.select_rows(&rows));
    let data = head.build_design()?.data;
    let residuals = data.y() - data.x() * fit.coefficients.as_mat();
    for (_, range) in head.list_series_rows() {
        let target = head.target.select_rows(TargetRow::range(range.clone()));
        let mut columns = vec![vec![LEVEL_STD_DEV; range.len()]];
        for &(filter, std_dev) in &filters {
            let responses = compute_free_responses(set, filter, &target.positions.raw);
            columns.extend(
                responses.iter().map(|values| values.iter().map(|value| std_dev * value).collect()),
            );
        }
        let x = Mat::from_fn(range.len(), columns.len(), |row, column| columns[column][row]);
        let no_columns = Mat::zeros(range.len(), 0);
        let design =
            Design { data: set.build_data(&target, no_columns.clone())?, loadings: no_columns };
        let whitener = design.model().build_whitener(&fit.noise)?;
        let [white_x, white_y] = [x.as_ref(), residuals.get(range.clone(), ..)]
            .map(|values| whitener.whiten(values.to_owned()));
        let (coefficients, evidence) = fit_bayesian_regression(white_x.as_ref(), white_y.as_ref())?;
        log_bayes_factor +=
            evidence - fit_bayesian_regression(white_x.subcols(0, 1), white_y.as_ref())?.1;
        let values = x.get(.., 1..) * coefficients.get(1..);
        rows[range]
            .iter()
            .zip(values.iter())
            .for_each(|(row, &value)| transients[(row.0, 0)] = value);
    }
    Ok((transients, log_bayes_factor))
}

/// Returns the positions and standardized sizes of the initial transients of `output`, if a linear
/// model with delay filters shows any.
fn find_transients(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    output: usize,
) -> Result<Vec<(Position, f64)>> {
    let config = context.config;
    let observations = set.build_target(&[output]);
    let mut regression =
        build_linear_regression(set, observations.subsample(config.specification_rows))?;
    if observations.row_count() < config.min_cross_validation_rows || !has_enough_rows(&regression)
    {
        return Ok(Vec::new());
    }
    let mut result = Vec::new();
    for _ in 0..MAX_SEARCHES {
        let noise = fit_within_series(context, &mut regression)?.noise;
        let whitener = regression.build_design()?.model().build_whitener(&noise)?;
        let previous_inputs = regression.inputs.clone();
        search_lags(config, &mut regression, &whitener)?;
        if regression.inputs.iter().all(DelayedTerm::is_identity) {
            return Ok(Vec::new());
        }
        let fit = fit_within_series(context, &mut regression)?;
        let (transients, evidence) = estimate_transients(&regression, &fit, &observations)?;
        if !decide_above(
            "remove initial transients (log Bayes factor)",
            evidence,
            config.initial_state_penalty,
        ) {
            return Ok(Vec::new());
        }
        let std_dev = fit.noise.stationary.variance(0).sqrt();
        let entries = observations.positions.iter().copied().zip(transients.col(0).iter().copied());
        result = entries.filter(|(_, size)| size.abs() > NEGLIGIBLE_FRACTION * std_dev).collect();
        if regression.inputs == previous_inputs {
            break;
        }
        let corrected = Target { y: &observations.y - &transients, ..observations.clone() };
        let is_settled =
            |row: &TargetRow| transients[(row.0, 0)].abs() < MAX_SEARCH_FRACTION * std_dev;
        let settled = corrected.select_rows(corrected.rows().filter(is_settled));
        let target =
            if 2 * settled.row_count() > corrected.row_count() { settled } else { corrected };
        regression = regression.with_target(target.subsample(config.specification_rows));
    }
    Ok(result)
}

/// Returns the frame that would have been observed had each series started at steady state, or `None`
/// if there is no evidence that it differs from the frame of `set`.
pub fn remove_initial_transients(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
) -> Result<Option<Frame>> {
    let config = context.config;
    let preconditions = [
        ("its switch", config.is_enabled(Mechanism::InitialStates)),
        ("delay filters", config.is_enabled(Mechanism::DelayFilters)),
        ("the automatic method", context.options.method == Method::Auto),
        ("a time column and memory=auto", context.allows_input_dynamics()),
        ("an input", set.distinct_terms.iter().any(|&term| set.is_measured(term))),
    ];
    if !check_preconditions("initial states", preconditions) {
        return Ok(None);
    }
    enter_stage!("initial_states");
    let mut frame = None;
    for (output, scale) in
        set.output_scales.iter().enumerate().filter(|(_, scale)| !scale.is_constant())
    {
        context.check_cancelled("searching for delays")?;
        for (Position(row), size) in find_transients(set, context, output)? {
            let value = &mut frame.get_or_insert_with(|| set.frame.clone()).y[(row, output)];
            // The observed range is within any bounds of the output.
            *value = (*value - size * scale.std_dev).clamp(scale.min, scale.max);
        }
    }
    Ok(frame)
}
