//! The sum of the predictions, by period and over all rows.

use super::periods::{ALL_ROWS_LABEL, partition_by_period};
use crate::model::predictive::check_level;
use crate::{IntervalEstimates, Model, Period, Result, Warning, require};
use hueless_data::{Frame, OrderingReason, Position};
use hueless_table::Table;

/// The options of [`Model::total`] and [`Model::compare`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TotalOptions {
    /// The confidence level of the intervals.
    pub level: f64,
    /// The grouping of the subtotals, if there are any.
    pub by: Option<Period>,
}

impl Default for TotalOptions {
    fn default() -> Self {
        Self { level: 0.95, by: None }
    }
}

/// The result of [`Model::total`]: one entry per period, and a last entry for all rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Totals {
    /// The period labels, such as `2017-03`. The last is `all`.
    pub periods: Vec<String>,
    /// The number of rows in each sum.
    pub row_counts: Vec<usize>,
    /// For each output, the sums with prediction intervals for the sums of new observations.
    pub outputs: Vec<IntervalEstimates>,
    /// Warnings about the table.
    pub warnings: Vec<Warning>,
}

impl Model {
    /// Returns the warnings of a sum, which also cover the grid steps within a series that have no row.
    pub(super) fn collect_sum_warnings(
        &self,
        frame: &Frame,
        table_row_count: usize,
    ) -> Vec<Warning> {
        let timeline = &frame.timeline;
        let skipped_steps: f64 = (1..timeline.len())
            .map(|index| timeline.elapsed(Position(index - 1), Position(index)))
            .filter(|delta| delta.is_finite())
            .map(|delta| self.grid.to_steps(delta) - 1.0)
            .sum();
        // Rows with a missing input have a separate warning.
        let row_count = (skipped_steps as usize).saturating_sub(table_row_count - timeline.len());
        let (mut warnings, _) = self.collect_warnings_with_range(frame, table_row_count);
        if self.grid.is_regular && row_count > 0 {
            warnings.push(Warning::AbsentRows { row_count });
        }
        warnings
    }

    /// Sums the predictions of the rows of `table` that have all inputs, by period and overall.
    pub fn total(&self, table: &Table, options: TotalOptions) -> Result<Totals> {
        check_level(options.level)?;
        let frame = self.build_frame(table, OrderingReason::Sum, false)?;
        let positions = Vec::from_iter(frame.timeline.positions());
        require!(!positions.is_empty(), "no row has all of the inputs, so there is nothing to sum");
        self.check_sampling_interval(&frame, table.row_count())?;
        let partition = partition_by_period(&frame, &positions, options.by)?;
        let sums = self.compute_sums(&frame, &partition, false, options.level)?;
        let (mut periods, mut row_counts): (Vec<_>, Vec<_>) =
            partition.into_iter().map(|(label, positions)| (label, positions.len())).unzip();
        let mut outputs = sums.by_period;
        if options.by.is_some() {
            for (estimates, cumulative) in outputs.iter_mut().zip(&sums.cumulative) {
                estimates.push_from(cumulative, row_counts.len() - 1);
            }
            periods.push(ALL_ROWS_LABEL.into());
            row_counts.push(positions.len());
        }
        let warnings = self.collect_sum_warnings(&frame, table.row_count());
        Ok(Totals { periods, row_counts, outputs, warnings })
    }
}
