//! Forecasts: the fitted mean plus the residual predicted from earlier observations.

use super::conditional::{ConditionalInterval, ConditionalMoments};
use crate::formatting::{format_count, format_number, format_percent};
use crate::model::forecaster::{ForecastInput, ForecasterState};
use crate::model::noise_filter::ForecastRows;
use crate::model::output_group::OutputGroup;
use crate::model::predictive::{Predictive, check_level};
use crate::model::stream::FeatureBlock;
use crate::summary::Accuracy;
use crate::{IntervalEstimates, Model, Result, Stream, Warning, require};
use argument_checks::check_range;
use faer::Mat;
use hueless_data::{Frame, OrderingReason, TableRow};
use hueless_table::Table;
use std::fmt;

/// The options of [`Model::forecast`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ForecastOptions {
    /// The confidence level of the prediction intervals.
    pub level: f64,
    /// The forecast horizon: each row uses the observations that are at least this many steps earlier.
    pub horizon: usize,
}

impl Default for ForecastOptions {
    fn default() -> Self {
        Self { level: 0.95, horizon: 1 }
    }
}

/// The result of [`Model::forecast`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// For each output, the forecast of each table row, with its prediction interval.
    pub outputs: Vec<IntervalEstimates>,
    /// The accuracy for each output that has observations in the table.
    pub scores: Vec<ForecastScore>,
    /// Warnings about the table.
    pub warnings: Vec<Warning>,
}

impl Forecast {
    /// Creates a forecast without scores or warnings.
    pub fn new(outputs: Vec<IntervalEstimates>) -> Self {
        Self { outputs, scores: Vec::new(), warnings: Vec::new() }
    }
}

/// The accuracy of one output's forecasts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ForecastScore {
    /// The output's name.
    pub output: String,
    /// The number of observations compared.
    pub row_count: usize,
    /// The options of the forecasts.
    pub options: ForecastOptions,
    /// The RMSE, the bias and the coverage.
    pub accuracy: Accuracy,
}

impl fmt::Display for ForecastScore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} on {}, {} ahead: RMSE {}, bias {}, {:.1}% inside the {} prediction interval.",
            self.output,
            format_count(self.row_count, "row"),
            format_count(self.options.horizon, "step"),
            format_number(self.accuracy.error),
            format_number(self.accuracy.bias),
            100.0 * self.accuracy.coverage,
            format_percent(self.options.level)
        )
    }
}

impl Model {
    fn forecast_block(
        &self,
        (group, state): (&OutputGroup, &mut ForecasterState),
        frame: &Frame,
        block: &FeatureBlock<'_>,
        options: ForecastOptions,
        results: &mut [IntervalEstimates],
    ) -> Result<()> {
        let timeline = &frame.timeline;
        let output_count = group.outputs.len();
        let estimates = group.predict_with_variance(block.features, block.series_index);
        let get_fitted = |row: usize, index: usize| {
            estimates.get(row, index, &self.output_transforms[group.outputs[index]])
        };
        let residuals = Mat::from_fn(block.features.nrows(), output_count, |row, index| {
            let output = group.outputs[index];
            let y = frame.y[(block.span.start.0 + row, output)];
            self.output_transforms[output].scale.standardize(y) - get_fitted(row, index).mean
        });
        let get_random_effect = |series: u32| {
            let effects = group.random_effects.as_ref()?;
            Some(effects.get_or_prior(&timeline.labels[series as usize]))
        };
        let rows = ForecastRows {
            series: block.series_index.series,
            times: &timeline.times[block.span.clone()].raw,
            grid: self.grid,
            horizon: options.horizon as f64,
            loadings: estimates.loadings.as_ref().map(Mat::as_ref),
            get_random_effect: &get_random_effect,
        };
        let input = ForecastInput {
            features: block.features,
            population_mean: estimates.population_mean.as_ref(),
            residuals: residuals.as_ref(),
        };
        let forecast = group.forecaster.forecast(state, &group.ensemble, rows, input)?;
        for (index, &output) in group.outputs.iter().enumerate() {
            let interval = ConditionalInterval::new(
                group,
                index,
                &self.output_transforms[output],
                options.level,
            );
            for (row, position) in block.iter_rows() {
                let moments = ConditionalMoments {
                    residual_mean: forecast.mean[(row, index)],
                    residual_variance: forecast.variance[(row, index)],
                    intercept_gain: forecast.mean[(row, output_count + index)],
                    random_effect_variance: forecast.random_effect_variance[row],
                };
                let mean_variance = estimates.population_variance[(row, index)];
                let fitted = Predictive { mean_variance, ..get_fitted(row, index) };
                let weight = self.get_relative_weight(frame, position);
                let table_row = timeline.table_rows[position];
                interval.write(&mut results[output], table_row, fitted, weight, moments);
            }
        }
        Ok(())
    }

    /// Forecasts each row of `table` from its inputs and the earlier observations. In trailing rows
    /// without observations, the forecasts decay to the fitted mean and the intervals widen.
    pub fn forecast(&self, table: &Table, options: ForecastOptions) -> Result<Forecast> {
        self.stream().forecast(table, options)
    }
}

impl Stream<'_> {
    /// Forecasts the rows of the next `table`, and updates the state with their observations. The
    /// horizon must not increase between calls.
    pub fn forecast(&mut self, table: &Table, options: ForecastOptions) -> Result<Forecast> {
        let model = self.model;
        check_level(options.level)?;
        check_range("horizon", options.horizon, 1..)?;
        require!(
            options.horizon <= self.state.horizon,
            "the horizon cannot increase from {} to {}: the stream has already used more recent \
             observations",
            self.state.horizon,
            options.horizon
        );
        let frame = self.build_next_frame(table, Some(OrderingReason::Forecast), true)?;
        self.state.horizon = options.horizon;
        let mut outputs = vec![IntervalEstimates::nan(table.row_count()); model.output_count()];
        let warm_up_flags = self.process_frame(&frame, true, |stream, block| {
            (model.groups.iter().zip(&mut stream.state.forecasters)).try_for_each(|group| {
                model.forecast_block(group, &frame, &block, options, &mut outputs)
            })
        })?;
        let score_output = |(output, forecasts): (usize, &IntervalEstimates)| {
            let scores = (frame.timeline.table_rows.iter().zip(frame.output(output)))
                .filter(|(_, y)| !y.is_nan())
                .map(|(&TableRow(row), &y)| (forecasts.value[row] - y, forecasts.contains(row, y)));
            ForecastScore {
                output: model.schema.outputs[output].clone(),
                row_count: scores.clone().count(),
                options,
                accuracy: Accuracy::from_scores(scores),
            }
        };
        let scores = outputs.iter().enumerate().map(score_output);
        let scores = scores.filter(|score| score.row_count > 0).collect();
        let mut warnings = model.collect_warnings(&frame, table.row_count());
        warnings.extend(model.make_warm_up_warning(&warm_up_flags));
        Ok(Forecast { outputs, scores, warnings })
    }
}
