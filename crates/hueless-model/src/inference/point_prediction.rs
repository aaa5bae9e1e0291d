//! Predictions without intervals, which are much faster.

use super::warnings::make_extrapolation_warning;
use crate::limits::MAX_MAGNITUDE;
use crate::model::output_group::SeriesIndex;
use crate::{Model, Result, Warning};
use faer::MatRef;
use hueless_data::{Encoding, Frame, FrameRequirements, read_numbers};
use hueless_table::Table;
use rayon::prelude::*;
use std::ops::Range;

/// The row count of one parallel task, whose features fit in the cache.
const TASK_ROWS: usize = 8 * mlp_core::BLOCK_ROWS;

/// The result of [`Model::predict_values`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PointPrediction {
    /// For each output, the fitted mean of each table row. NaN where an input is missing.
    pub outputs: Vec<Vec<f64>>,
    /// Warnings about the rows.
    pub warnings: Vec<Warning>,
}

impl Model {
    /// Writes the fitted mean of each output, in its units, to `columns`.
    fn write_means(
        &self,
        features: MatRef<'_, f64>,
        series_index: SeriesIndex<'_>,
        columns: &mut [&mut [f64]],
    ) {
        for group in &self.groups {
            let means = group.predict(features, series_index);
            for (index, &output) in group.outputs.iter().enumerate() {
                let transform = self.output_transforms[output];
                for (entry, &mean) in columns[output].iter_mut().zip(means.col_as_slice(index)) {
                    *entry = transform.unstandardize(mean);
                }
            }
        }
    }

    /// Allocates `row_count` values for each output, and calls `run_task` in parallel to fill each
    /// range of rows. Returns the values and the tasks' results.
    fn fill_in_parallel<T: Send>(
        &self,
        row_count: usize,
        run_task: impl Fn(Range<usize>, &mut [&mut [f64]]) -> T + Sync,
    ) -> (Vec<Vec<f64>>, Vec<T>) {
        let mut outputs = Vec::from_iter((0..self.output_count()).map(|_| vec![0.0; row_count]));
        let mut chunks: Vec<_> =
            outputs.iter_mut().map(|column| column.chunks_mut(TASK_ROWS)).collect();
        let tasks: Vec<Vec<&mut [f64]>> =
            std::iter::from_fn(|| chunks.iter_mut().map(Iterator::next).collect()).collect();
        let results = (tasks.into_par_iter().enumerate())
            .map(|(index, mut columns)| {
                let start = index * TASK_ROWS;
                run_task(start..start + columns[0].len(), &mut columns)
            })
            .collect();
        (outputs, results)
    }

    /// Returns the fitted mean of each row of `table`. `steady` is as in [`crate::PredictOptions`].
    pub fn predict_values(&self, table: &Table, steady: bool) -> Result<PointPrediction> {
        let mut stream = self.stream();
        let (frame, is_dynamic) = stream.build_prediction_frame(table, steady)?;
        let mut outputs = vec![vec![f64::NAN; table.row_count()]; self.output_count()];
        stream.process_frame(&frame, is_dynamic, |_, block| {
            let (means, _) = self.fill_in_parallel(block.features.nrows(), |rows, columns| {
                let series = &block.series_index.series[rows.clone()];
                let series_index = SeriesIndex { series, ..block.series_index };
                self.write_means(block.features.get(rows, ..), series_index, columns)
            });
            for (column, means) in outputs.iter_mut().zip(means) {
                let table_rows = &frame.timeline.table_rows[block.span.clone()];
                table_rows.iter().zip(means).for_each(|(row, mean)| column[row.0] = mean);
            }
            Ok(())
        })?;
        let (warnings, _) = self.collect_warnings_with_range(&frame, table.row_count());
        Ok(PointPrediction { outputs, warnings })
    }

    /// Returns each output's observations in table order, with cumulative outputs differenced.
    pub fn read_observations(&self, table: &Table) -> Result<Vec<Vec<f64>>> {
        let read_column = |name: &String| Ok(read_numbers(table, table.find(name)?)?.into_owned());
        let mut outputs: Vec<Vec<f64>> =
            self.schema.outputs.iter().map(read_column).collect::<Result<_>>()?;
        for (output, values) in outputs.iter_mut().enumerate() {
            if self.schema.cumulative_columns.contains(&self.schema.outputs[output]) {
                let requirements = FrameRequirements { outputs: true, ..Default::default() };
                let frame = Frame::new(&self.schema.without_inputs(), table, requirements)?;
                values.fill(f64::NAN);
                for (row, &increment) in frame.timeline.table_rows.iter().zip(frame.output(output))
                {
                    values[row.0] = increment;
                }
            }
        }
        Ok(outputs)
    }

    /// Predicts `row_count` rows without building a table. `read_input(input, rows, buffer)` copies
    /// the values of one input to `buffer`.
    ///
    /// Returns `None` if a table is required: for input dynamics, random effects, cycles, categories,
    /// dates, cumulative inputs, or a value that is missing or too large.
    pub fn predict_numbers(
        &self,
        row_count: usize,
        steady: bool,
        read_input: impl Fn(usize, Range<usize>, &mut [f64]) + Sync,
    ) -> Option<PointPrediction> {
        let are_terms_inputs = self.schema.cycles.is_empty()
            && self.schema.inputs.iter().all(|input| {
                input.encoding == Encoding::Number
                    && !self.schema.cumulative_columns.contains(&input.name)
            });
        if !are_terms_inputs || self.has_random_effects() || (self.uses_memory() && !steady) {
            return None;
        }
        let (outputs, outside_counts) = self.fill_in_parallel(row_count, |rows, columns| {
            let mut is_outside = vec![false; rows.len()];
            let mut is_valid = true;
            let features = self.encoder.build_steady_features(rows.len(), |term, column| {
                let scale = self.encoder.scales[term];
                let (low, high) = scale.padded_range();
                read_input(term, rows.clone(), column);
                for (value, is_outside) in column.iter_mut().zip(&mut is_outside) {
                    is_valid &= value.abs() <= MAX_MAGNITUDE;
                    *is_outside |= (*value < low) | (*value > high);
                    *value = scale.standardize(*value);
                }
            });
            self.write_means(features.as_ref(), SeriesIndex { series: &[], labels: &[] }, columns);
            is_valid.then(|| is_outside.into_iter().filter(|&flag| flag).count())
        });
        let outside_count = outside_counts.into_iter().sum::<Option<usize>>()?;
        let warnings = Vec::from_iter(make_extrapolation_warning(outside_count));
        Some(PointPrediction { outputs, warnings })
    }
}
