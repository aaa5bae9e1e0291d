//! Predictions from the inputs, with confidence intervals and prediction intervals.

use super::drift_test::DriftTest;
use crate::model::predictive::check_level;
use crate::{IntervalEstimates, Model, Result, Stream, Warning};
use hueless_data::{Frame, OrderingReason, TableRow};
use hueless_table::Table;

/// The options of [`Model::predict`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PredictOptions {
    /// The confidence level of the intervals.
    pub level: f64,
    /// Whether to predict each row's steady state, for which a dynamic model needs no time column.
    pub steady: bool,
}

impl Default for PredictOptions {
    fn default() -> Self {
        Self { level: 0.95, steady: false }
    }
}

/// One output's predictions, in table order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OutputPrediction {
    /// The fitted means, with confidence intervals.
    pub curve: IntervalEstimates,
    /// The fitted means, with prediction intervals for a new observation.
    pub observation: IntervalEstimates,
}

impl OutputPrediction {
    /// Creates a prediction from its fields.
    pub fn new(curve: IntervalEstimates, observation: IntervalEstimates) -> Self {
        Self { curve, observation }
    }
}

/// The result of [`Model::predict`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The predictions of each output.
    pub outputs: Vec<OutputPrediction>,
    /// For each table row, whether an input is outside its training range.
    pub outside_range: Vec<bool>,
    /// For each table row of a dynamic model, whether unknown earlier inputs still affect the mean.
    pub warming_up: Option<Vec<bool>>,
    /// A test for each output that the table contains. [`Stream::predict`] runs none.
    pub drift_tests: Vec<DriftTest>,
    /// Warnings about the table.
    pub warnings: Vec<Warning>,
}

impl Prediction {
    /// Creates a prediction without drift tests or warnings.
    pub fn new(
        outputs: Vec<OutputPrediction>,
        outside_range: Vec<bool>,
        warming_up: Option<Vec<bool>>,
    ) -> Self {
        Self { outputs, outside_range, warming_up, drift_tests: Vec::new(), warnings: Vec::new() }
    }
}

impl Stream<'_> {
    /// Returns the frame of the next `table`, and whether its prediction is dynamic.
    pub(super) fn build_prediction_frame(
        &mut self,
        table: &Table,
        is_steady: bool,
    ) -> Result<(Frame, bool)> {
        let is_dynamic = !is_steady && self.model.uses_memory();
        let ordering = is_dynamic.then_some(OrderingReason::InputDynamics);
        Ok((self.build_next_frame(table, ordering, false)?, is_dynamic))
    }

    pub(super) fn predict_frame(
        &mut self,
        frame: &Frame,
        is_dynamic: bool,
        table_row_count: usize,
        level: f64,
    ) -> Result<Prediction> {
        let (model, table_rows) = (self.model, &frame.timeline.table_rows);
        let nan = IntervalEstimates::nan(table_row_count);
        let mut outputs = vec![OutputPrediction::new(nan.clone(), nan); model.output_count()];
        let warm_up_flags = self.process_frame(frame, is_dynamic, |_, block| {
            for group in &model.groups {
                let estimates = group.predict_with_variance(block.features, block.series_index);
                for (index, &output) in group.outputs.iter().enumerate() {
                    let distribution = &group.error_distributions[index];
                    let quantiles = group.observation_quantiles(index, level);
                    let transform = &model.output_transforms[output];
                    let OutputPrediction { curve, observation } = &mut outputs[output];
                    for (block_row, position) in block.iter_rows() {
                        let TableRow(row) = table_rows[position];
                        let fitted = estimates.get(block_row, index, transform.lower_bound());
                        curve.set(row, transform, fitted, &quantiles);
                        let weight = model.get_relative_weight(frame, position);
                        let predictive = distribution.predict_observation(fitted, weight);
                        observation.set(row, transform, predictive, &quantiles);
                        if distribution.interval_contains_zero(fitted.mean, level) {
                            observation.low[row] = 0.0;
                        }
                    }
                }
            }
            Ok(())
        })?;
        let mut warming_up = vec![false; table_row_count];
        table_rows.iter().zip(warm_up_flags).for_each(|(row, flag)| warming_up[row.0] = flag);
        let (warnings, outside_range) = model.collect_warnings_with_range(frame, table_row_count);
        let prediction = Prediction::new(outputs, outside_range, is_dynamic.then_some(warming_up));
        Ok(Prediction { warnings, ..prediction })
    }

    /// Predicts the rows of the next `table`. Unlike [`Stream::forecast`], it ignores their outputs.
    pub fn predict(&mut self, table: &Table, options: PredictOptions) -> Result<Prediction> {
        check_level(options.level)?;
        let (frame, is_dynamic) = self.build_prediction_frame(table, options.steady)?;
        self.predict_frame(&frame, is_dynamic, table.row_count(), options.level)
    }
}

impl Model {
    /// Predicts each row of `table` from the inputs alone. A row with a missing input gives NaN.
    pub fn predict(&self, table: &Table, options: PredictOptions) -> Result<Prediction> {
        check_level(options.level)?;
        let mut stream = self.stream();
        let (frame, is_dynamic) = stream.build_prediction_frame(table, options.steady)?;
        let prediction =
            stream.predict_frame(&frame, is_dynamic, table.row_count(), options.level)?;
        let drift_tests =
            self.run_drift_tests(table, &frame, &prediction.outputs, options.level)?;
        Ok(Prediction { drift_tests, ..prediction })
    }
}
