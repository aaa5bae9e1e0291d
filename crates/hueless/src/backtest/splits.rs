//! The rolling-origin splits of a table. All series are split at the same times.

use crate::formatting::format_count;
use crate::limits::MIN_ROWS;
use crate::{FitOptions, Result, Table, TableRow};
use hueless_data::{Frame, FrameRequirements, Grid, OrderingReason, Position, Schema, Warning};
use hueless_fit::read_training_frame;
use hueless_model::require;

pub struct Splits {
    pub schema: Schema,
    /// Every row that has a time, including those with missing inputs.
    pub frame: Frame,
    /// The grid of the rows that have an observation.
    pub grid: Grid,
    pub horizon: Option<usize>,
    /// The warnings from encoding the whole table.
    pub warnings: Vec<Warning>,
    /// The start time of each fold's test block.
    origins: Vec<f64>,
}

impl Splits {
    /// Divides the rows that have an observation into `fold_count + 1` blocks of equal size.
    pub fn new(
        table: &Table,
        options: &FitOptions,
        fold_count: usize,
        horizon: Option<usize>,
    ) -> Result<Self> {
        let training = read_training_frame(table, options)?;
        let (schema, warnings) = (training.schema, training.frame.warnings);
        let ordering = Some(OrderingReason::Forecast);
        let requirements = FrameRequirements { ordering, series: true, outputs: true };
        let frame = Frame::new(&schema.without_inputs(), table, requirements)?;
        let timeline = &frame.timeline;
        let is_observed = |position: &Position| frame.y.row(position.0).iter().any(|y| !y.is_nan());
        let observed = Vec::from_iter(timeline.positions().filter(is_observed));
        let mut times = Vec::from_iter(observed.iter().map(|&position| timeline.times[position]));
        times.sort_by(f64::total_cmp);
        require!(
            times.len() >= MIN_ROWS + fold_count,
            "{} with an observation are too few for {}; at least {} are required",
            format_count(times.len(), "row"),
            format_count(fold_count, "fold"),
            MIN_ROWS + fold_count
        );
        let block_len = times.len() / (fold_count + 1);
        let find_origin = |fold: usize| times[times.len() - (fold_count - fold) * block_len];
        let origins = (0..fold_count).map(find_origin).collect();
        let grid = timeline.detect_grid_at(&observed, schema.has_dates);
        Ok(Self { schema, frame, grid, horizon, warnings, origins })
    }

    pub fn fold_count(&self) -> usize {
        self.origins.len()
    }

    /// Returns the fold whose test block contains `position`, or `None` before the first origin.
    pub fn find_fold(&self, position: Position) -> Option<usize> {
        let time = self.frame.timeline.times[position];
        self.origins.partition_point(|&origin| origin <= time).checked_sub(1)
    }

    /// Whether `fold` trains on `position`. Rows within the horizon of the origin are excluded,
    /// because the first forecast must not depend on them.
    pub fn is_training(&self, fold: usize, position: Position) -> bool {
        let elapsed = self.origins[fold] - self.frame.timeline.times[position];
        elapsed > 0.0
            && self.horizon.is_none_or(|steps| self.grid.is_past_horizon(elapsed, steps as f64))
    }

    /// Returns the table rows of the positions that pass `is_included`, in ascending order.
    fn select_table_rows(&self, is_included: impl Fn(Position) -> bool) -> Vec<TableRow> {
        let timeline = &self.frame.timeline;
        let positions = timeline.positions().filter(|&position| is_included(position));
        let mut rows = Vec::from_iter(positions.map(|position| timeline.table_rows[position]));
        rows.sort_unstable();
        rows
    }

    pub fn list_training_rows(&self, fold: usize) -> Vec<TableRow> {
        self.select_table_rows(|position| self.is_training(fold, position))
    }

    /// Returns all rows up to the end of the test block of `fold`.
    pub fn list_rows_through(&self, fold: usize) -> Vec<TableRow> {
        self.select_table_rows(|position| self.find_fold(position) <= Some(fold))
    }

    /// Iterates over the observations of `output` on which `fold` trains.
    pub fn iter_training_observations(
        &self,
        fold: usize,
        output: usize,
    ) -> impl Iterator<Item = f64> {
        (self.frame.output(output).iter_enumerated())
            .filter(move |&(position, y)| !y.is_nan() && self.is_training(fold, position))
            .map(|(_, &y)| y)
    }

    /// Returns the positions of all test blocks, in table order.
    pub fn list_test_positions(&self) -> Vec<Position> {
        let timeline = &self.frame.timeline;
        let is_test = |&position: &Position| self.find_fold(position).is_some();
        let mut positions = Vec::from_iter(timeline.positions().filter(is_test));
        positions.sort_by_key(|&position| timeline.table_rows[position]);
        positions
    }
}
