//! Searches for each input's dead time and time constant, under a prior that favors no delay.

use crate::config::AutoFitConfig;
use crate::decision::decide_above;
use crate::specification::projection::WhitenedProjection;
use crate::specification::regression::Regression;
use faer::{Col, ColRef, Mat};
use hueless_data::Position;
use hueless_model::Result;
use hueless_model::model::encoder::DelayedTerm;
use input_filters::{DelayFilter, DelayState};
use noise_ar::StructuredWhitener;

/// Beyond this time constant, in steps, the prior odds against a filter grow in proportion to it.
const SLOW_TIME_CONSTANT: f64 = 16.0;
/// The limits of the search, in steps. Slower effects are confounded with a trend, and a faster
/// filter is indistinguishable from none.
const MAX_DEAD_TIME: usize = 200;
const MAX_TIME_CONSTANT: f64 = 300.0;
const MIN_TIME_CONSTANT: f64 = 0.4;
/// After this many time constants, under 1% of the initial state remains.
const BURN_IN_TIME_CONSTANTS: f64 = 5.0;
/// The pattern search's initial ratio of time constants: halfway to the next one in the grid.
const INITIAL_STEP_RATIO: f64 = 1.7;
const MAX_SEARCH_STEPS: usize = 24;
/// The pattern search stops when a step changes the log-likelihood by less than this.
const SEARCH_TOLERANCE: f64 = 0.3;

/// Computes the log prior odds against `filter`. A long dead time is one of many candidates, and a
/// slow filter resembles any trend.
fn compute_penalty(config: &AutoFitConfig, filter: DelayFilter) -> f64 {
    let has_dead_time = filter.dead_time > 0;
    let dead_time_penalty =
        if has_dead_time { config.dead_time_penalty + (filter.dead_time as f64).ln() } else { 0.0 };
    let interaction_penalty =
        if has_dead_time && filter.time_constant > 0.0 { config.dead_time_penalty } else { 0.0 };
    let slowness_penalty = (filter.time_constant / SLOW_TIME_CONSTANT).ln_1p();
    if filter.is_identity() {
        0.0
    } else {
        config.lag_penalty + dead_time_penalty + interaction_penalty + slowness_penalty
    }
}

/// The input rows, with or without an output, that can affect a regression's rows.
struct InputHistory {
    positions: Vec<Position>,
    /// The steps from each position's predecessor.
    step_deltas: Vec<f64>,
    /// The index in `positions` of each regression row.
    row_indices: Vec<usize>,
    max_dead_time: usize,
    max_time_constant: f64,
}

impl InputHistory {
    fn new(config: &AutoFitConfig, regression: &Regression<'_>) -> Self {
        let set = regression.set;
        let max_steps = set.steps_per_series() / config.min_time_constants_per_series;
        let max_dead_time = (max_steps as usize).min(MAX_DEAD_TIME);
        let max_time_constant = max_steps.clamp(config.time_constants[0], MAX_TIME_CONSTANT);
        let lookback = max_dead_time + (BURN_IN_TIME_CONSTANTS * max_time_constant) as usize;
        let (mut positions, mut row_indices) = (Vec::<Position>::new(), Vec::new());
        for &Position(index) in &regression.target.positions {
            let start =
                index.saturating_sub(lookback).max(positions.last().map_or(0, |last| last.0 + 1));
            positions.extend(Position::range(start..index + 1));
            row_indices.push(positions.len() - 1);
        }
        let step_deltas = set
            .frame
            .timeline
            .time_deltas(&positions)
            .map(|elapsed| elapsed / set.encoder.step)
            .collect();
        Self { positions, step_deltas, row_indices, max_dead_time, max_time_constant }
    }

    fn apply_filter(&self, filter: DelayFilter, values: &[f64]) -> Vec<f64> {
        let step = filter.make_step_function();
        let mut state = DelayState::default();
        self.step_deltas
            .iter()
            .zip(values)
            .map(|(&elapsed, &value)| step(&mut state, elapsed, value))
            .collect()
    }

    /// Finds the dead time that maximizes the cross-correlation of `values` with the residual
    /// `scores`. It counts rows as steps, which suffices for an initial value.
    fn find_best_dead_time(&self, values: &[f64], scores: ColRef<'_, f64>) -> usize {
        let row_count = values.len();
        let correlate = |delay: usize| {
            (scores.get(delay..).transpose() * ColRef::from_slice(&values[..row_count - delay]))
                .abs()
        };
        let correlations =
            (0..=self.max_dead_time.min(row_count - 1)).map(|delay| (delay, correlate(delay)));
        correlations.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0)
    }
}

/// The penalized log-likelihood of one input's filter, with everything else fixed.
struct LagObjective<'a> {
    config: &'a AutoFitConfig,
    regression: &'a Regression<'a>,
    history: &'a InputHistory,
    input: usize,
    /// The unfiltered input at the history's positions.
    values: Vec<f64>,
    other_columns: WhitenedProjection<'a>,
}

/// The best non-trivial delay filter of one input.
#[derive(Clone, Copy)]
pub struct LagEstimate {
    pub input: usize,
    pub lag: DelayedTerm,
    /// The log-likelihood gain over no filter, minus the penalty.
    pub gain: f64,
}

impl LagObjective<'_> {
    /// Computes the penalized log-likelihood of each of `filters`, up to a constant.
    fn score_filters(&self, filters: &[DelayFilter]) -> Vec<f64> {
        let mut x = self.regression.x.clone();
        let group_size = 1 + self.regression.network.architecture().unit_count().min(1);
        let mut columns = Mat::zeros(x.nrows(), group_size * filters.len());
        for (index, &filter) in filters.iter().enumerate() {
            let filtered = self.history.apply_filter(filter, &self.values);
            for (entry, &source) in
                x.col_as_slice_mut(self.input).iter_mut().zip(&self.history.row_indices)
            {
                *entry = filtered[source];
            }
            columns.col_mut(group_size * index).copy_from(x.col(self.input));
            columns
                .subcols_mut(group_size * index + 1, group_size - 1)
                .copy_from(self.regression.compute_nonlinear_term(x.as_ref()));
        }
        let gains = self.other_columns.compute_gains(columns, group_size);
        gains
            .into_iter()
            .zip(filters)
            .map(|(gain, &filter)| gain - compute_penalty(self.config, filter))
            .collect()
    }

    fn find_best(&self, mut filters: Vec<DelayFilter>) -> Option<(DelayFilter, f64)> {
        filters.retain(|filter| {
            !filter.is_identity()
                && filter.dead_time <= self.history.max_dead_time
                && filter.time_constant <= self.history.max_time_constant
        });
        let scores = self.score_filters(&filters);
        filters.into_iter().zip(scores).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Lists each time constant of the grid, without a dead time and with its best one.
    fn list_initial_filters(&self, whitener: &StructuredWhitener) -> Vec<DelayFilter> {
        let mut scores = Col::zeros(self.values.len());
        for (&index, score) in self
            .history
            .row_indices
            .iter()
            .zip(whitener.compute_scores(self.other_columns.residuals.as_ref()))
        {
            scores[index] = score;
        }
        let mut filters = vec![
            self.regression.inputs[self.input].filter,
            DelayFilter { dead_time: 0, time_constant: MIN_TIME_CONSTANT },
        ];
        let time_constants = [0.0].into_iter().chain(self.config.time_constants);
        for time_constant in time_constants.filter(|&tau| tau <= self.history.max_time_constant) {
            let filter = DelayFilter { dead_time: 0, time_constant };
            let dead_time = self.history.find_best_dead_time(
                &self.history.apply_filter(filter, &self.values),
                scores.as_ref(),
            );
            filters.push(filter);
            filters.extend((dead_time > 0).then_some(DelayFilter { dead_time, time_constant }));
        }
        filters
    }

    /// Refines `best` by a pattern search. Dead time trades off against the time constant, so the
    /// search also moves along that ridge.
    fn refine(&self, mut best: (DelayFilter, f64)) -> (DelayFilter, f64) {
        let mut ratio = INITIAL_STEP_RATIO;
        for _ in 0..MAX_SEARCH_STEPS {
            let (dead_time, tau) = (best.0.dead_time as f64, best.0.time_constant);
            let step = ((ratio - 1.0) * tau.min(dead_time + 1.0)).ceil().max(1.0);
            // Each move is a change of the dead time, and a new time constant.
            let mut moves = vec![(0.0, (tau * ratio).max(MIN_TIME_CONSTANT)), (0.0, tau / ratio)];
            for shift in [-step, step] {
                moves.extend([(shift, tau), (shift, tau - shift)]);
            }
            moves.extend((dead_time > step).then_some((-dead_time, tau + dead_time)));
            let to_filter = |(shift, tau): (f64, f64)| DelayFilter {
                dead_time: (dead_time + shift).max(0.0) as usize,
                time_constant: if tau < MIN_TIME_CONSTANT { 0.0 } else { tau },
            };
            let neighbors = moves.into_iter().map(to_filter).filter(|filter| *filter != best.0);
            let Some(next) = self.find_best(neighbors.collect()) else { break };
            if next.1 > best.1 + SEARCH_TOLERANCE {
                best = next;
            } else if tau == 0.0 || best.1 - next.1 < SEARCH_TOLERANCE {
                break;
            } else {
                ratio = ratio.sqrt();
            }
        }
        best
    }
}

/// Sets the best delay filter of each leading input in turn, under fixed noise. Returns the total
/// log-likelihood gain, and each input's estimate.
pub fn search_lags(
    config: &AutoFitConfig,
    regression: &mut Regression<'_>,
    whitener: &StructuredWhitener,
) -> Result<(f64, Vec<LagEstimate>)> {
    let set = regression.set;
    let history = InputHistory::new(config, regression);
    let (mut total_gain, mut estimates) = (0.0, Vec::new());
    let fixed_columns = faer::concat![[
        regression.build_nuisance_columns(),
        Mat::<f64>::ones(regression.x.nrows(), 1)
    ]];
    for input in regression.select_leading_inputs(2 * config.max_leading_terms) {
        let current = regression.inputs[input];
        let other_inputs =
            Vec::from_iter((0..regression.inputs.len()).filter(|&other| other != input));
        let columns = faer::concat![[
            ml_train::select_columns(regression.x.as_ref(), &other_inputs),
            fixed_columns
        ]];
        let objective = LagObjective {
            config,
            regression,
            history: &history,
            input,
            values: set
                .encode_inputs(&[DelayedTerm::identity(current.term)], &history.positions)
                .col_as_slice(0)
                .to_vec(),
            other_columns: WhitenedProjection::new(
                whitener,
                columns,
                regression.target.y.as_ref(),
            )?,
        };
        let reference_scores = objective.score_filters(&[DelayFilter::IDENTITY, current.filter]);
        let (unfiltered_score, current_score) = (reference_scores[0], reference_scores[1]);
        let Some(mut best) = objective.find_best(objective.list_initial_filters(whitener)) else {
            continue;
        };
        if best.1 > unfiltered_score - config.lag_penalty {
            best = objective.refine(best);
        }
        let (lag, gain) =
            (DelayedTerm { term: current.term, filter: best.0 }, best.1 - unfiltered_score);
        total_gain += best.1.max(unfiltered_score) - current_score;
        estimates.push(LagEstimate { input, lag, gain });
        let decision = format!(
            "delay {} by dead time {} and time constant {:.3} (penalized gain)",
            set.term_name(lag.term).unwrap_or_default(),
            lag.filter.dead_time,
            lag.filter.time_constant
        );
        let selected = if decide_above(&decision, gain, 0.0) {
            lag
        } else {
            DelayedTerm::identity(current.term)
        };
        if selected != current {
            regression.set_lag(input, selected);
        }
    }
    Ok((total_gain, estimates))
}
