//! Maps a frame's terms to features: the standardized terms, and filtered copies of them.
//!
//! Every dynamic feature is zero at steady state, so a dynamic model also defines a static mean function.

use super::simulator::{Simulator, SimulatorInput, SimulatorState};
use super::to_indices;
use faer::{Mat, MatMut, MatRef};
use hueless_data::{Frame, Position, Timeline};
use input_filters::{DelayFilter, DelayState, FilterBank, STAGE_COUNT};
use ml_train::Standardizer;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

/// The number of rows encoded at a time, which bounds the size of the feature matrix.
pub const CHUNK_ROWS: usize = 125 * mlp_core::BLOCK_ROWS;
/// The filter bank's input is clamped to this many training ranges beyond the training range, so
/// that one outlier cannot corrupt the following rows.
const FILTER_BANK_CLAMP_MARGIN: f64 = 1.0;
/// The margin of a delay filter's input. It is wider because the filter is the term's only path to
/// the mean, and must pass real extremes.
const DELAY_CLAMP_MARGIN: f64 = 10.0;

/// A term passed through a delay filter, whose times are in [`Encoder::step`]s.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DelayedTerm {
    /// The index of the term.
    pub term: usize,
    /// The dead time and the low-pass time constant.
    pub filter: DelayFilter,
}

impl DelayedTerm {
    /// Pairs `term` with the identity filter.
    pub fn identity(term: usize) -> Self {
        Self { term, filter: DelayFilter::IDENTITY }
    }

    /// Whether the filter is the identity.
    pub fn is_identity(&self) -> bool {
        self.filter.is_identity()
    }
}

/// One column of an encoder's output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    /// A standardized term.
    Term(usize),
    /// A term minus one output of its filter bank.
    Filtered {
        /// The index of the term.
        term: usize,
        /// The index into [`Encoder::time_constants`].
        time_constant_index: usize,
        /// The stage of the cascade.
        stage: usize,
    },
    /// The output of a delay filter minus its term.
    Delayed(DelayedTerm),
    /// A feature of a [`Simulator`].
    Simulated,
}

/// A linear combination of features.
#[derive(Clone, Debug, PartialEq)]
pub struct Projection {
    /// The column and the weight of each feature.
    pub weights: Vec<(usize, f64)>,
}

impl Projection {
    /// Creates the projection that selects the feature in `column`.
    pub fn from_column(column: usize) -> Self {
        Self { weights: vec![(column, 1.0)] }
    }

    /// The columns of the features.
    pub fn columns(&self) -> impl Iterator<Item = usize> + '_ {
        self.weights.iter().map(|&(column, _)| column)
    }
}

/// Applies each of `projections` to `features`. The result is rows by projections.
pub fn project_features(projections: &[Projection], features: MatRef<'_, f64>) -> Mat<f64> {
    let mut result = Mat::zeros(features.nrows(), projections.len());
    for (mut sum, projection) in result.col_iter_mut().zip(projections) {
        for &(column, weight) in &projection.weights {
            faer::zip!(sum.as_mut(), features.col(column))
                .for_each(|faer::unzip!(sum, value)| *sum += weight * value);
        }
    }
    result
}

/// The map from a frame's terms to features.
#[derive(Clone, Debug, PartialEq)]
pub struct Encoder {
    /// The standardizer of each term.
    pub scales: Vec<Standardizer>,
    /// The median time between input rows, which is the unit of dead times and time constants.
    pub step: f64,
    /// The terms that pass through a delay filter.
    pub delayed_terms: Vec<DelayedTerm>,
    /// The terms that pass through the filter bank.
    pub filtered_terms: Vec<usize>,
    /// The time constants of the filter bank.
    pub time_constants: Vec<f64>,
    /// The simulators of the ensembles' state-space models. Their features come last.
    pub simulators: Vec<Arc<Simulator>>,
}

/// The filter states of an [`Encoder`] for each series. State files store the fields in this order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EncoderState {
    last_times: Vec<f64>,
    /// Indexed by delayed term, then by series.
    delay_states: Vec<Vec<DelayState>>,
    /// Indexed by filtered term, then by series and time constant.
    bank_states: Vec<Vec<[f64; STAGE_COUNT]>>,
    simulator_states: Vec<SimulatorState>,
}

impl Encoder {
    /// The features in column order. Adding a filter bank moves no term or delayed term.
    pub fn features(&self) -> Vec<Feature> {
        let mut features: Vec<_> = (0..self.scales.len()).map(Feature::Term).collect();
        features.extend(self.delayed_terms.iter().copied().map(Feature::Delayed));
        for time_constant_index in 0..self.time_constants.len() {
            for stage in 0..STAGE_COUNT {
                let to_feature = |&term| Feature::Filtered { term, time_constant_index, stage };
                features.extend(self.filtered_terms.iter().map(to_feature));
            }
        }
        features.resize(self.feature_count(), Feature::Simulated);
        features
    }

    /// The number of features.
    pub fn feature_count(&self) -> usize {
        let simulated_counts = self.simulators.iter().map(|simulator| simulator.feature_count());
        self.first_simulated_column() + simulated_counts.sum::<usize>()
    }

    fn first_simulated_column(&self) -> usize {
        self.scales.len()
            + self.delayed_terms.len()
            + self.time_constants.len() * STAGE_COUNT * self.filtered_terms.len()
    }

    /// Whether any feature depends on past rows.
    pub fn has_dynamics(&self) -> bool {
        self.feature_count() > self.scales.len()
    }

    /// Returns the columns of the features that satisfy `predicate`.
    pub fn find_columns(&self, predicate: impl Fn(Feature) -> bool) -> Vec<usize> {
        let features = self.features().into_iter().enumerate();
        features.filter(|&(_, feature)| predicate(feature)).map(|(column, _)| column).collect()
    }

    /// Returns the projection that equals the output of `delayed`, which must be the identity or
    /// one of `delayed_terms`.
    pub fn to_projection(&self, delayed: DelayedTerm) -> Projection {
        let columns = self.find_columns(|feature| {
            feature == Feature::Term(delayed.term) || feature == Feature::Delayed(delayed)
        });
        Projection { weights: columns.into_iter().map(|column| (column, 1.0)).collect() }
    }

    fn compute_bounds(&self, term: usize, margin: f64) -> (f64, f64) {
        let scale = &self.scales[term];
        let (low, high) = (scale.standardize(scale.min), scale.standardize(scale.max));
        (low - margin * (high - low), high + margin * (high - low))
    }

    /// The bounds to which the standardized `term` is clamped before the filter bank.
    pub fn filter_bank_bounds(&self, term: usize) -> (f64, f64) {
        self.compute_bounds(term, FILTER_BANK_CLAMP_MARGIN)
    }

    /// The bounds to which the standardized `term` is clamped before a delay filter or a simulator.
    pub fn delay_bounds(&self, term: usize) -> (f64, f64) {
        self.compute_bounds(term, DELAY_CLAMP_MARGIN)
    }

    /// Returns the standardized and clamped `terms` over `span`: the inputs of a state-space model.
    pub fn encode_simulator_inputs(
        &self,
        frame: &Frame,
        terms: &[usize],
        span: Range<Position>,
    ) -> Mat<f64> {
        let mut x = Mat::zeros(to_indices(&span).len(), terms.len());
        for (column, &term) in terms.iter().enumerate() {
            let (low, high) = self.delay_bounds(term);
            let values = &frame.term(term)[span.clone()];
            for (entry, &value) in x.col_as_slice_mut(column).iter_mut().zip(values) {
                *entry = self.scales[term].standardize(value).max(low).min(high);
            }
        }
        x
    }

    /// Returns `row_count` rows of steady-state features. `write_term(term, column)` fills in each
    /// standardized term.
    pub fn build_steady_features(
        &self,
        row_count: usize,
        mut write_term: impl FnMut(usize, &mut [f64]),
    ) -> Mat<f64> {
        let mut features = Mat::zeros(row_count, self.feature_count());
        (0..self.scales.len()).for_each(|term| write_term(term, features.col_as_slice_mut(term)));
        features
    }

    /// Returns the features at `positions` of `frame`, with each row at steady state.
    pub fn encode_steady(&self, frame: &Frame, positions: &[Position]) -> Mat<f64> {
        self.build_steady_features(positions.len(), |term, column| {
            let (scale, values) = (self.scales[term], frame.term(term));
            for (entry, &position) in column.iter_mut().zip(positions) {
                *entry = scale.standardize(values[position]);
            }
        })
    }

    /// Returns the features at the ascending `positions`, filtering `frame` from its first row.
    pub fn encode(&self, frame: &Frame, positions: &[Position]) -> Mat<f64> {
        let end = Position(positions.last().map_or(0, |last| last.0 + 1));
        self.encode_span(&mut EncoderState::default(), frame, Position(0)..end, positions)
    }

    /// Advances `state` through `span` of `frame`, and returns the features at `positions`, which
    /// ascend within `span`.
    pub fn encode_span(
        &self,
        state: &mut EncoderState,
        frame: &Frame,
        span: Range<Position>,
        positions: &[Position],
    ) -> Mat<f64> {
        let mut features = self.encode_steady(frame, positions);
        if !self.has_dynamics() {
            return features;
        }
        state.resize(self, frame.timeline.labels.len());
        let (leading, mut simulated) = features.split_at_col_mut(self.first_simulated_column());
        let mut columns = leading.col_iter_mut().skip(self.scales.len()).map(|column| {
            column.try_as_col_major_mut().expect("`Mat` is column-major").as_slice_mut()
        });
        let mut delay_columns: Vec<&mut [f64]> =
            columns.by_ref().take(self.delayed_terms.len()).collect();
        let mut bank_columns: Vec<Vec<&mut [f64]>> =
            self.filtered_terms.iter().map(|_| Vec::new()).collect();
        for (index, column) in columns.enumerate() {
            bank_columns[index % self.filtered_terms.len()].push(column);
        }
        for span in split_into_chunks(span) {
            let chunk = Chunk {
                frame,
                step_deltas: state.advance_times(&frame.timeline, &span, self.step),
                first_output_row: positions.partition_point(|&position| position < span.start),
                span,
                positions,
            };
            let delays = self.delayed_terms.iter().zip(&mut state.delay_states);
            for ((&delayed, states), column) in delays.zip(&mut delay_columns) {
                self.run_delay_filter(&chunk, delayed, states, column);
            }
            let decay_factors =
                FilterBank::new(&self.time_constants).compute_decay_factors(&chunk.step_deltas);
            let is_serial = chunk.step_deltas.len() < mlp_core::BLOCK_ROWS;
            (self.filtered_terms.par_iter().zip(&mut state.bank_states).zip(&mut bank_columns))
                .with_min_len(if is_serial { usize::MAX } else { 1 })
                .for_each(|((&term, states), columns)| {
                    self.run_filter_bank(&chunk, &decay_factors, term, states, columns)
                });
            self.run_simulators(&chunk, &mut state.simulator_states, simulated.as_mut());
        }
        features
    }

    fn run_simulators(
        &self,
        chunk: &Chunk<'_>,
        states: &mut [SimulatorState],
        mut features: MatMut<'_, f64>,
    ) {
        let Chunk { frame, span, step_deltas, .. } = chunk;
        let selected_rows: Vec<usize> = (chunk.positions[chunk.first_output_row..].iter())
            .take_while(|&&position| position < span.end)
            .map(|position| position.0 - span.start.0)
            .collect();
        for (simulator, state) in self.simulators.iter().zip(states) {
            let x = self.encode_simulator_inputs(frame, &simulator.terms, span.clone());
            let series = &frame.timeline.series[span.clone()].raw;
            let (columns, remaining_columns) = features.split_at_col_mut(simulator.feature_count());
            simulator.advance(
                state,
                SimulatorInput { x: x.as_ref(), series, step_deltas },
                &selected_rows,
                columns.subrows_mut(chunk.first_output_row, selected_rows.len()),
            );
            features = remaining_columns;
        }
    }

    fn run_delay_filter(
        &self,
        chunk: &Chunk<'_>,
        DelayedTerm { term, filter }: DelayedTerm,
        states: &mut [DelayState],
        column: &mut [f64],
    ) {
        let (low, high) = self.delay_bounds(term);
        let step_filter = filter.make_step_function();
        chunk.for_each_row(self, term, |row, series, value, output_row| {
            let delayed =
                step_filter(&mut states[series], chunk.step_deltas[row], value.max(low).min(high));
            if let Some(output_row) = output_row {
                column[output_row] = delayed - value;
            }
        });
    }

    fn run_filter_bank(
        &self,
        chunk: &Chunk<'_>,
        decay_factors: &[f64],
        term: usize,
        states: &mut [[f64; STAGE_COUNT]],
        columns: &mut [&mut [f64]],
    ) {
        let (low, high) = self.filter_bank_bounds(term);
        let bank = FilterBank::new(&self.time_constants);
        let cascade_count = self.time_constants.len();
        chunk.for_each_row(self, term, |row, series, value, output_row| {
            let value = value.max(low).min(high);
            let stages = &mut states[series * cascade_count..][..cascade_count];
            bank.advance(stages, &decay_factors[row * cascade_count..], value);
            if let Some(output_row) = output_row {
                for (column, filtered) in columns.iter_mut().zip(stages.as_flattened()) {
                    column[output_row] = value - filtered;
                }
            }
        });
    }
}

/// Splits `span` into consecutive ranges of at most [`CHUNK_ROWS`] positions.
pub fn split_into_chunks(span: Range<Position>) -> impl Iterator<Item = Range<Position>> {
    (to_indices(&span).step_by(CHUNK_ROWS))
        .map(move |start| Position(start)..span.end.min(Position(start + CHUNK_ROWS)))
}

/// Consecutive rows of a frame that pass through the filters together.
struct Chunk<'a> {
    frame: &'a Frame,
    span: Range<Position>,
    /// The steps from each row's predecessor in its series.
    step_deltas: Vec<f64>,
    /// The positions whose features are requested, in this chunk and in others.
    positions: &'a [Position],
    /// The index of the first of `positions` that is not before `span`.
    first_output_row: usize,
}

impl Chunk<'_> {
    /// Calls `visit` with each row's index in the chunk, its series, its standardized `term` and,
    /// if its features are requested, its row in the feature matrix.
    #[inline(always)]
    fn for_each_row(
        &self,
        encoder: &Encoder,
        term: usize,
        mut visit: impl FnMut(usize, usize, f64, Option<usize>),
    ) {
        let (scale, values) = (encoder.scales[term], self.frame.term(term));
        let mut output_row = self.first_output_row;
        for (row, position) in Position::range(to_indices(&self.span)).enumerate() {
            let is_requested = self.positions.get(output_row) == Some(&position);
            let series = self.frame.timeline.series[position] as usize;
            let value = scale.standardize(values[position]);
            visit(row, series, value, is_requested.then_some(output_row));
            output_row += usize::from(is_requested);
        }
    }
}

impl EncoderState {
    fn resize(&mut self, encoder: &Encoder, series_count: usize) {
        self.last_times.resize(series_count, f64::NEG_INFINITY);
        self.delay_states.resize(encoder.delayed_terms.len(), Vec::new());
        for states in &mut self.delay_states {
            states.resize(series_count, DelayState::default());
        }
        self.simulator_states.resize(encoder.simulators.len(), SimulatorState::default());
        self.bank_states.resize(encoder.filtered_terms.len(), Vec::new());
        for states in &mut self.bank_states {
            states.resize(series_count * encoder.time_constants.len(), [0.0; STAGE_COUNT]);
        }
    }

    /// Updates `last_times` through `span`, and returns each row's time delta divided by `step`.
    /// The delta is infinite where a series starts.
    fn advance_times(
        &mut self,
        timeline: &Timeline,
        span: &Range<Position>,
        step: f64,
    ) -> Vec<f64> {
        let advance_time = |position: Position| {
            let time = timeline.times[position];
            let last_time = &mut self.last_times[timeline.series[position] as usize];
            (time - std::mem::replace(last_time, time)) / step
        };
        Position::range(to_indices(span)).map(advance_time).collect()
    }
}
