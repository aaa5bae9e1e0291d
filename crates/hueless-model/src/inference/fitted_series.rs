//! The observations, fitted means and residuals of a table in time order, for diagnostic plots.

use crate::model::noise_filter::{ForecastRows, NoiseFilter};
use crate::{IntervalEstimates, Model, Result};
use faer::Mat;
use hueless_data::calendar::DAY;
use hueless_data::{Axis, Encoding, Frame, OrderingReason, TableRow, Term};
use hueless_table::Table;

/// The result of [`Model::compute_fitted_series`]. Each list has one entry per row that has all
/// inputs, in order of series and time.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FittedSeries {
    /// The times: local seconds since 1970 for dates, and the step number without a time column.
    pub times: Vec<f64>,
    /// The steps from the preceding row; infinite where a series starts.
    pub step_deltas: Vec<f64>,
    /// The table row of each entry.
    pub table_rows: Vec<TableRow>,
    /// For each of [`Model::curve_inputs`], each row's value on that axis.
    pub axis_values: Vec<Vec<f64>>,
    /// The results for each output.
    pub outputs: Vec<FittedOutput>,
}

/// One output of a [`FittedSeries`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FittedOutput {
    /// The observations. NaN where missing.
    pub observed: Vec<f64>,
    /// The fitted means, with 95% prediction intervals.
    pub fitted: IntervalEstimates,
    /// The standardized one-step innovations of the residuals.
    pub whitened_residuals: Vec<f64>,
}

impl FittedOutput {
    /// The observations minus the fitted means.
    pub fn residuals(&self) -> Vec<f64> {
        self.observed
            .iter()
            .zip(&self.fitted.value)
            .map(|(observed, mean)| observed - mean)
            .collect()
    }
}

impl Model {
    /// Recovers each row's value on `axis` from the terms of `frame`.
    fn decode_axis(&self, frame: &Frame, axis: Axis) -> Vec<f64> {
        let table_rows = &frame.timeline.table_rows;
        if let (Axis::Cycle(cycle), Some(local_times)) = (axis, &frame.local_times) {
            return table_rows.iter().map(|&row| cycle.to_phase(local_times[row])).collect();
        }
        let unit = if *self.schema.encoding(axis) == Encoding::Date { DAY } else { 1.0 };
        let mut axis_values = vec![0.0; table_rows.len()];
        let terms = self.schema.terms().into_iter().zip(frame.x.col_iter());
        for (term, values) in terms.filter(|(term, _)| term.axis() == axis) {
            let factor = if let Term::Level { level, .. } = term { level as f64 } else { unit };
            for (sum, value) in axis_values.iter_mut().zip(values.iter()) {
                *sum += factor * value;
            }
        }
        axis_values
    }

    /// Returns the observations, the fitted means and the whitened residuals of `table`.
    pub fn compute_fitted_series(&self, table: &Table) -> Result<FittedSeries> {
        let frame = self.build_frame(table, OrderingReason::Plot, true)?;
        let timeline = &frame.timeline;
        let prediction =
            self.stream_for_frame(&frame).predict_frame(&frame, true, table.row_count(), 0.95)?;
        let mut outputs = Vec::new();
        for (output, estimates) in prediction.outputs.iter().enumerate() {
            outputs.push(FittedOutput {
                observed: frame.output(output).raw.to_vec(),
                fitted: estimates.observation.select(&timeline.table_rows.raw),
                whitened_residuals: Vec::new(),
            });
        }
        let rows = ForecastRows {
            series: &timeline.series.raw,
            times: &timeline.times.raw,
            grid: self.grid,
            horizon: 1.0,
            loadings: None,
            get_random_effect: &|_| None,
        };
        for group in &self.groups {
            let residuals = Mat::from_fn(timeline.len(), group.outputs.len(), |row, index| {
                let output = group.outputs[index];
                let FittedOutput { observed, fitted, .. } = &outputs[output];
                (observed[row] - fitted.value[row]) / self.output_transforms[output].scale.std_dev
            });
            let forecast = NoiseFilter::default().forecast(
                &group.forecaster.noise,
                rows,
                residuals.as_ref(),
            )?;
            for (index, &output) in group.outputs.iter().enumerate() {
                let whiten_row = |row: usize| {
                    (residuals[(row, index)] - forecast.mean[(row, index)])
                        / forecast.variance[(row, index)].sqrt()
                };
                outputs[output].whitened_residuals = (0..timeline.len()).map(whiten_row).collect();
            }
        }
        let positions = Vec::from_iter(timeline.positions());
        Ok(FittedSeries {
            times: match &frame.local_times {
                Some(local_times) => {
                    timeline.table_rows.iter().map(|&row| local_times[row]).collect()
                }
                None => timeline.times.raw.clone(),
            },
            step_deltas: timeline
                .time_deltas(&positions)
                .map(|delta| delta / self.grid.step)
                .collect(),
            table_rows: timeline.table_rows.raw.clone(),
            axis_values: (self.partial_effects.iter())
                .map(|effect| self.decode_axis(&frame, effect.axis))
                .collect(),
            outputs,
        })
    }
}
