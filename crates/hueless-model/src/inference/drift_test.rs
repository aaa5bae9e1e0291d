//! Tests whether the prediction errors on new data differ from those of the fit.

use super::noise_sums::SumVarianceCache;
use crate::formatting::{format_count, format_number, format_percent};
use crate::model::build_sampling;
use crate::model::distribution::ErrorSource;
use crate::stats::{mean, t_critical_value};
use crate::summary::Accuracy;
use crate::{Model, OutputPrediction, Result};
use hueless_data::{Frame, FrameRequirements, OrderingReason, TableRow};
use hueless_table::Table;
use std::fmt;

/// The RMSE counts as increased only if it is at least this multiple of the fit's.
const MIN_RMSE_RATIO: f64 = 1.5;

/// A comparison of one output's prediction errors with those of the fit, which detects sensor drift.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DriftTest {
    /// The output's name.
    pub output: String,
    /// The number of observations compared.
    pub row_count: usize,
    /// The confidence level of the coverage in `current`. That of `baseline` is 0.95.
    pub level: f64,
    /// The accuracy on the new table.
    pub current: Accuracy,
    /// The accuracy in the fit.
    pub baseline: Accuracy,
    /// Whether the bias is significant, given the noise and the uncertainty of the fitted mean.
    pub is_biased: bool,
    /// Whether the RMSE is significantly above the baseline's, and over 1.5 times as large.
    pub has_error_increased: bool,
}

impl fmt::Display for DriftTest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { current, baseline, .. } = self;
        write!(
            formatter,
            "{} on {}: RMSE {} (fit {}), bias {} (fit {}), {:.1}% inside the {} prediction interval \
             (fit {:.1}% at 95%). {}",
            self.output,
            format_count(self.row_count, "row"),
            format_number(current.error),
            format_number(baseline.error),
            format_number(current.bias),
            format_number(baseline.bias),
            100.0 * current.coverage,
            format_percent(self.level),
            100.0 * baseline.coverage,
            match (self.is_biased, self.has_error_increased) {
                (true, _) if current.bias > 0.0 => "Drift: the model now overpredicts.",
                (true, _) => "Drift: the model now underpredicts.",
                (false, true) => "Drift: the RMSE has increased.",
                (false, false) => "No significant drift.",
            }
        )
    }
}

impl Model {
    /// Tests each output that has observations. `predictions` have intervals at `level`.
    pub(super) fn run_drift_tests(
        &self,
        table: &Table,
        frame: &Frame,
        predictions: &[OutputPrediction],
        level: f64,
    ) -> Result<Vec<DriftTest>> {
        if frame.y.col_iter().all(|column| column.iter().all(|value| value.is_nan())) {
            return Ok(Vec::new());
        }
        // The variance of the bias depends on the autocorrelation, so use the times if possible.
        let requirements =
            FrameRequirements { ordering: Some(OrderingReason::Sum), ..Default::default() };
        let ordered_frame = (frame.time_columns.is_empty())
            .then(|| Frame::new(&self.schema, table, requirements).ok())
            .flatten();
        let frame = ordered_frame.as_ref().unwrap_or(frame);
        let timeline = &frame.timeline;
        let mut tests = Vec::new();
        for group in &self.groups {
            let mut cache = SumVarianceCache::default();
            for (index, &output) in group.outputs.iter().enumerate() {
                let y = frame.output(output);
                let observed = Vec::from_iter(y.keys().filter(|&position| !y[position].is_nan()));
                if observed.is_empty() {
                    continue;
                }
                let OutputPrediction { curve, observation } = &predictions[output];
                let current = Accuracy::from_scores(observed.iter().map(|&position| {
                    let (TableRow(row), y) = (timeline.table_rows[position], y[position]);
                    (observation.value[row] - y, observation.contains(row, y))
                }));
                let distribution = &group.error_distributions[index];
                let output_std_dev = self.output_transforms[output].scale.std_dev;
                let sampling = build_sampling(timeline, self.grid, &observed, group.outputs.len())?;
                let sum_variance = cache.get_variances(group, &sampling)?[index];
                let bias_variance = sum_variance / (observed.len() as f64).powi(2);
                let half_widths = observed.iter().map(|&position| {
                    let TableRow(row) = timeline.table_rows[position];
                    curve.high[row] - curve.value[row]
                });
                let is_mean_error_included =
                    distribution.source == ErrorSource::OutOfFold && group.random_effects.is_none();
                let mean_std_error = if is_mean_error_included {
                    0.0
                } else {
                    mean(half_widths) / t_critical_value(level, group.df) / output_std_dev
                };
                let max_bias = t_critical_value(0.95, group.df)
                    * (bias_variance + mean_std_error.powi(2)).sqrt()
                    * output_std_dev;
                let effective_sample_size = distribution.std_dev.powi(2) / bias_variance;
                let max_rmse_ratio =
                    (1.0 + (2.0 / effective_sample_size).sqrt()).max(MIN_RMSE_RATIO);
                let baseline = group.accuracy[index];
                tests.push(DriftTest {
                    output: self.schema.outputs[output].clone(),
                    row_count: observed.len(),
                    level,
                    current,
                    baseline,
                    is_biased: current.bias.abs() > max_bias,
                    has_error_increased: current.error > baseline.error * max_rmse_ratio,
                });
            }
        }
        Ok(tests)
    }
}
