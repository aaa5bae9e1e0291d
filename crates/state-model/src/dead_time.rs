//! The search for dead times, which a model with few states cannot represent.
//!
//! For each input, a grid search finds the first-order-plus-dead-time response that most reduces
//! the whitened residual sum of squares (RSS) of a regression on undelayed filters.

use crate::basis::TIME_CONSTANTS;
use crate::error::Error;
use crate::initial_model::LinearInitialModel;
use crate::input_sequence::{InputSequence, decode_steps};
use crate::record::Record;
use crate::resampler::{DelayedInput, StepKind};
use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use input_filters::{compute_decay_factor, step_low_pass};
use ml_train::{Data, Fold, fit_noise, sample_segments};
use noise_ar::Whitener;
use rayon::prelude::*;

/// The largest dead time in the search, in steps.
const MAX_DEAD_TIME: usize = 120;
/// The subsample size, which is enough to detect any dead time of practical importance.
const MAX_SEARCH_OBSERVATIONS: usize = 2400;
/// The fraction of the undelayed regression's RSS that a delayed tap must explain.
const MIN_EXPLAINED_FRACTION: f64 = 0.05;
/// The likelihood-ratio χ² that a delayed tap must reach. The maximum over a few hundred
/// irrelevant candidates rarely does.
const MIN_CHI_SQUARE: f64 = 16.0;
/// The time constants of the coarse pass.
const COARSE_TIME_CONSTANTS: [f64; 4] = [0.0, 2.0, 6.0, 18.0];
/// The multiples of the best coarse time constant that the fine pass evaluates.
const REFINEMENT_FACTORS: [f64; 5] = [0.55, 0.75, 1.0, 1.35, 1.8];

/// The location of a step on the regular time grid.
#[derive(Clone, Copy)]
struct GridPosition {
    index: usize,
    series_start: usize,
}

/// The dead-time search for one input.
struct DeadTimeSearch<'a> {
    inputs: &'a InputSequence,
    input: usize,
    observations: &'a Data,
    whitener: &'a Whitener<'a>,
    /// The grid position of each row of `observations`.
    positions: &'a [GridPosition],
}

#[derive(Clone, Copy)]
struct DelayEstimate {
    dead_time: usize,
    time_constant: f64,
    /// The reduction in the whitened RSS.
    rss_reduction: f64,
}

impl DeadTimeSearch<'_> {
    /// Returns the whitened, low-pass filtered input, with one column per element of `dead_times`.
    fn build_regressors(&self, time_constant: f64, dead_times: &[usize]) -> Mat<f64> {
        let decay_factor = compute_decay_factor(1.0, time_constant);
        let mut filtered: Vec<f64> = Vec::with_capacity(self.inputs.len());
        for (step, kind) in self.inputs.step_kinds.iter().enumerate() {
            let value = self.inputs.tap_values(step)[self.input];
            match kind {
                StepKind::Start => filtered.push(value),
                StepKind::Advance => {
                    filtered.push(step_low_pass(filtered[filtered.len() - 1], value, decay_factor));
                }
                StepKind::Replace => {}
            }
        }
        self.whiten(Mat::from_fn(self.positions.len(), dead_times.len(), |row, column| {
            let GridPosition { index, series_start } = self.positions[row];
            filtered[index.saturating_sub(dead_times[column]).max(series_start)]
        }))
    }

    fn whiten(&self, mut columns: Mat<f64>) -> Mat<f64> {
        self.observations.apply_sqrt_weights(0, columns.as_mut());
        self.whitener.whiten(columns.as_ref())
    }

    /// Returns the delay that best explains `partial_residuals`, and the RSS without any delay.
    fn find_best_delay(
        &self,
        partial_residuals: Mat<f64>,
        max_dead_time: usize,
    ) -> Option<(DelayEstimate, f64)> {
        let mut undelayed = self.whiten(Mat::ones(partial_residuals.nrows(), 1));
        undelayed = faer::concat![[undelayed, self.build_regressors(0.0, &[0, 1])]];
        for time_constant in TIME_CONSTANTS {
            undelayed = faer::concat![[undelayed, self.build_regressors(time_constant, &[0])]];
        }
        let mut gram = undelayed.transpose() * &undelayed;
        (0..gram.nrows()).for_each(|i| gram[(i, i)] = gram[(i, i)] * (1.0 + 1e-9) + 1e-9);
        let cholesky = gram.llt(Side::Lower).ok()?;
        let response = self.whiten(partial_residuals);
        let residuals = &response - &undelayed * cholesky.solve(undelayed.transpose() * &response);

        let score_delays = |time_constant: f64, dead_times: Vec<usize>| {
            let delayed = self.build_regressors(time_constant, &dead_times);
            let scores = delayed.transpose() * &residuals;
            let cross_products = undelayed.transpose() * &delayed;
            let projections = cholesky.solve(&cross_products);
            dead_times.into_iter().enumerate().map(move |(column, dead_time)| {
                let squared_norm = delayed.col(column).squared_norm_l2();
                let orthogonal_norm =
                    squared_norm - cross_products.col(column).transpose() * projections.col(column);
                let rss_reduction = scores[(column, 0)].powi(2)
                    / (orthogonal_norm + 1e-6 * squared_norm + f64::MIN_POSITIVE);
                DelayEstimate { dead_time, time_constant, rss_reduction }
            })
        };
        let compare_reductions =
            |a: &DelayEstimate, b: &DelayEstimate| a.rss_reduction.total_cmp(&b.rss_reduction);
        let compute_stride = |time_constant: f64| 1 + time_constant as usize / 4;
        let coarse = COARSE_TIME_CONSTANTS
            .into_iter()
            .flat_map(|tau| {
                score_delays(tau, (2..=max_dead_time).step_by(compute_stride(tau)).collect())
            })
            .max_by(compare_reductions)?;
        let radius = 2 * compute_stride(coarse.time_constant);
        let fine_range = coarse.dead_time.saturating_sub(radius).max(2)
            ..=max_dead_time.min(coarse.dead_time + radius);
        let fine = REFINEMENT_FACTORS
            .into_iter()
            .flat_map(|factor| {
                score_delays(factor * coarse.time_constant, fine_range.clone().collect())
            })
            .max_by(compare_reductions)?;
        Some((fine, residuals.squared_norm_l2()))
    }
}

/// Returns the grid position of each step of `inputs`.
fn compute_grid_positions(inputs: &InputSequence) -> Vec<GridPosition> {
    let (mut grid_length, mut series_start) = (0, 0);
    let locate_step = |kind: &StepKind| {
        if *kind == StepKind::Start {
            series_start = grid_length;
        }
        grid_length += usize::from(*kind != StepKind::Replace);
        GridPosition { index: grid_length - 1, series_start }
    };
    inputs.step_kinds.iter().map(locate_step).collect()
}

/// Returns a delayed tap for each input that has a significant dead time and no such tap in
/// `model`.
fn find_delayed_taps(
    record: &Record,
    model: &LinearInitialModel,
) -> Result<Vec<DelayedInput>, Error> {
    let inputs = &model.inputs;
    let rows = sample_segments(model.observations.row_count(), MAX_SEARCH_OBSERVATIONS);
    let observations = model.observations.select_rows(&rows)?;
    let family = record.select_first_order_noise();
    let residuals = ml_train::select_rows(model.residuals.as_ref(), &rows);
    let noise = fit_noise(&observations, residuals.as_ref(), family)?;
    let plan = observations.plan(family)?;
    let whitener = Whitener::new(&noise, &plan)?;
    let step_positions = compute_grid_positions(inputs);
    let positions: Vec<_> =
        decode_steps(observations.x()).into_iter().map(|step| step_positions[step]).collect();
    let max_dead_time = MAX_DEAD_TIME.min(inputs.mean_series_length() as usize / 5);
    let min_fraction =
        MIN_EXPLAINED_FRACTION.max(1.0 - (-MIN_CHI_SQUARE / rows.len() as f64).exp());

    let search_input = |input: usize| {
        if inputs.taps.iter().any(|tap| tap.input == input && tap.dead_time > 0) {
            return None;
        }
        let search = DeadTimeSearch {
            inputs,
            input,
            observations: &observations,
            whitener: &whitener,
            positions: &positions,
        };
        let partial_residuals = model.compute_partial_residuals(input);
        let response = ml_train::select_rows(partial_residuals.as_mat(), &rows);
        let (delay, rss) = search.find_best_delay(response, max_dead_time)?;
        let is_significant = delay.rss_reduction > min_fraction * rss;
        tracing::debug!(
            input,
            dead_time = delay.dead_time,
            statistic = delay.rss_reduction / rss,
            threshold = min_fraction,
            outcome = is_significant,
            "add a delayed tap if its explained fraction of the RSS exceeds the threshold"
        );
        is_significant.then_some(DelayedInput { dead_time: delay.dead_time, ..inputs.taps[input] })
    };
    Ok((0..record.x.ncols()).into_par_iter().filter_map(search_input).collect())
}

/// Refits `undelayed` with a second, delayed tap for each input that has a significant dead time.
/// Returns `None` if no input has one.
pub(crate) fn fit_with_dead_times(
    record: &Record,
    undelayed: &LinearInitialModel,
    folds: &[Fold],
) -> Result<Option<LinearInitialModel>, Error> {
    let mut delayed: Option<LinearInitialModel> = None;
    // A strong input's unmodelled dead time masks a weak input's, so repeat until none is found.
    loop {
        let model = delayed.as_ref().unwrap_or(undelayed);
        let new_taps = find_delayed_taps(record, model)?;
        if new_taps.is_empty() {
            return Ok(delayed);
        }
        let taps = [&model.inputs.taps[..], &new_taps].concat();
        delayed = Some(LinearInitialModel::fit(record, taps, folds)?);
    }
}
