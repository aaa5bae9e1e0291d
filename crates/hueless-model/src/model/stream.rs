//! A model together with its state after the rows that it has processed.

use super::encoder::{EncoderState, split_into_chunks};
use super::fitted::Model;
use super::forecaster::ForecasterState;
use super::output_group::SeriesIndex;
use super::to_indices;
use crate::{Result, require};
use faer::MatRef;
use hueless_data::{
    Frame, FrameRequirements, History, LastRows, OrderingReason, Position, TableRow, Timeline,
};
use hueless_table::Table;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// A streaming predictor: a model with the state of its input filters and noise filters.
///
/// Each call takes a table of the next rows, and returns the results that one call on all rows would
/// give for them. Series may be interleaved, but the time within a series must not decrease from
/// one call to the next. A series whose first row is later than its last training row continues from
/// the model's final state.
#[derive(Clone, Debug)]
pub struct Stream<'a> {
    pub(crate) model: &'a Model,
    pub(crate) state: StreamState,
}

/// The mutable part of a [`Stream`].
#[derive(Clone, Debug, Default)]
pub(crate) struct StreamState {
    pub row_count: usize,
    /// The inverse of `labels`.
    pub series_by_label: HashMap<String, u32>,
    pub labels: Arc<Vec<String>>,
    /// Indexed like `labels`.
    pub cursors: Vec<SeriesCursor>,
    pub last_rows: LastRows,
    pub encoder: EncoderState,
    /// Indexed by output group.
    pub forecasters: Vec<ForecasterState>,
    /// The horizon of the last forecast, or `usize::MAX` before the first.
    pub horizon: usize,
}

/// The progress of a stream in one series.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeriesCursor {
    /// The number of rows so far, including those with missing inputs.
    pub row_count: usize,
    pub last_time: f64,
    /// The time at which the latest warm-up period began.
    pub warm_up_start: f64,
}

/// Consecutive rows of a frame with their features.
pub(crate) struct FeatureBlock<'a> {
    pub span: Range<Position>,
    pub features: MatRef<'a, f64>,
    pub series_index: SeriesIndex<'a>,
}

impl FeatureBlock<'_> {
    /// Iterates over each row of `features` with its position in the frame.
    pub fn iter_rows(&self) -> impl Iterator<Item = (usize, Position)> + use<> {
        Position::range(to_indices(&self.span)).enumerate()
    }
}

impl Model {
    /// Creates a stream that has processed no rows.
    pub fn stream(&self) -> Stream<'_> {
        let forecasters = vec![ForecasterState::default(); self.groups.len()];
        let state = StreamState { forecasters, horizon: usize::MAX, ..StreamState::default() };
        Stream { model: self, state }
    }

    /// Creates a stream whose series are those of `frame`, from [`Self::build_frame`].
    pub(crate) fn stream_for_frame(&self, frame: &Frame) -> Stream<'_> {
        let mut stream = self.stream();
        frame.timeline.labels.iter().for_each(|label| _ = stream.state.intern_label(label.clone()));
        stream.restore_final_state(frame);
        stream
    }

    /// Builds the time-ordered frame of a complete `table`.
    pub(crate) fn build_frame(
        &self,
        table: &Table,
        ordering: OrderingReason,
        requires_outputs: bool,
    ) -> Result<Frame> {
        self.stream().build_next_frame(table, Some(ordering), requires_outputs)
    }
}

impl StreamState {
    /// Returns the index of the series `label`, which is added if it is new.
    fn intern_label(&mut self, label: String) -> u32 {
        *self.series_by_label.entry(label).or_insert_with_key(|label| {
            Arc::make_mut(&mut self.labels).push(label.clone());
            self.cursors.push(SeriesCursor {
                row_count: 0,
                last_time: f64::NEG_INFINITY,
                warm_up_start: f64::NEG_INFINITY,
            });
            self.labels.len() as u32 - 1
        })
    }

    /// Renumbers the series of `frame` to match earlier frames, and checks that no time decreases.
    fn append_frame(&mut self, frame: &mut Frame, table: &Table) -> Result<()> {
        frame.timeline.count_repeated_times(table, &frame.time_columns)?;
        let timeline = &mut frame.timeline;
        let stream_series: Vec<u32> =
            timeline.labels.iter().map(|label| self.intern_label(label.clone())).collect();
        let keys = timeline.series.iter_mut().zip(&mut timeline.times);
        for ((series, time), row) in keys.zip(&timeline.table_rows) {
            *series = stream_series[*series as usize];
            let cursor = &self.cursors[*series as usize];
            if frame.time_columns.is_empty() {
                *time += cursor.row_count as f64;
            }
            require!(
                *time >= cursor.last_time,
                "{}: the time {} is before the last time that the stream processed",
                table.format_location(row.0),
                format_time(table, &frame.time_columns, *row)
            );
        }
        for (&series, row_count) in stream_series.iter().zip(&timeline.series_lengths) {
            self.cursors[series as usize].row_count += row_count;
        }
        timeline.labels = self.labels.clone();
        Ok(())
    }
}

impl Stream<'_> {
    /// The number of rows processed so far.
    pub fn row_count(&self) -> usize {
        self.state.row_count
    }

    /// Builds the frame of the next `table`. With an `ordering`, its series are numbered as in this
    /// stream. An error does not advance the stream.
    pub(crate) fn build_next_frame(
        &mut self,
        table: &Table,
        ordering: Option<OrderingReason>,
        requires_outputs: bool,
    ) -> Result<Frame> {
        let Self { model, state } = self;
        let series = model.has_random_effects();
        let requirements = FrameRequirements { ordering, series, outputs: requires_outputs };
        let history =
            History { stream_rows: &state.last_rows, training_rows: &model.final_state.last_rows };
        let mut frame = Frame::with_history(&model.schema, table, requirements, history)?;
        if ordering.is_some() {
            state.append_frame(&mut frame, table)?;
            self.restore_final_state(&frame);
        }
        self.state.last_rows.extend(frame.last_rows.drain());
        self.state.row_count += table.row_count();
        Ok(frame)
    }

    /// Sets each series of `frame` that continues its training rows to the model's final state.
    fn restore_final_state(&mut self, frame: &Frame) {
        let Self { model, state } = self;
        for label in frame.continued_rows.keys() {
            let source = &model.final_state.series[label];
            let series = state.series_by_label[label] as usize;
            state.cursors[series].last_time = source.last_time;
            state.cursors[series].warm_up_start = source.warm_up_start;
            state.encoder.copy_series(&model.encoder, series, &source.encoder, 0);
        }
    }

    /// Encodes a `frame` from [`Self::build_next_frame`], and passes each block to `visit`. Returns
    /// whether each position is in a warm-up period. Unless `is_dynamic`, all rows are at steady state.
    pub(crate) fn process_frame(
        &mut self,
        frame: &Frame,
        is_dynamic: bool,
        mut visit: impl FnMut(&mut Self, FeatureBlock<'_>) -> Result<()>,
    ) -> Result<Vec<bool>> {
        let (encoder, timeline) = (&self.model.encoder, &frame.timeline);
        for span in split_into_chunks(Position(0)..Position(timeline.len())) {
            let positions = Vec::from_iter(Position::range(to_indices(&span)));
            let features = if is_dynamic {
                encoder.encode_span(&mut self.state.encoder, frame, span.clone(), &positions)
            } else {
                encoder.encode_steady(frame, &positions)
            };
            let series_index = SeriesIndex {
                series: &timeline.series[span.clone()].raw,
                labels: &timeline.labels,
            };
            visit(self, FeatureBlock { span, features: features.as_ref(), series_index })?;
        }
        Ok(if is_dynamic { self.advance_cursors(timeline) } else { vec![false; timeline.len()] })
    }

    /// Advances the cursors through `timeline`. Returns whether each position is in a warm-up period.
    pub(crate) fn advance_cursors(&mut self, timeline: &Timeline) -> Vec<bool> {
        let encoder = &self.model.encoder;
        let warm_up_duration = self.model.warm_up_steps * encoder.step;
        let update_warm_up = |(&series, &time): (&u32, &f64)| {
            let cursor = &mut self.state.cursors[series as usize];
            if time - cursor.last_time > warm_up_duration.max(1.5 * encoder.step) {
                cursor.warm_up_start = time;
            }
            cursor.last_time = time;
            time - cursor.warm_up_start < warm_up_duration
        };
        timeline.series.iter().zip(&timeline.times).map(update_warm_up).collect()
    }
}

/// Returns the time of `row` as written in `table`, or its 1-based number without `time_columns`.
pub(crate) fn format_time(
    table: &Table,
    time_columns: &[usize],
    TableRow(row): TableRow,
) -> String {
    if time_columns.is_empty() {
        return (row + 1).to_string();
    }
    Vec::from_iter(time_columns.iter().map(|&column| table.cell(row, column))).join(" ")
}
