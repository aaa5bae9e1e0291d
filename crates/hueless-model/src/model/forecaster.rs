//! Forecasts a row's residual from earlier observations.

use super::ensemble::Ensemble;
use super::noise_filter::{ForecastRows, NoiseFilter, NoiseForecast};
use crate::Result;
use crate::stats::PiecewiseLinear;
use faer::{ColRef, Mat, MatRef};
use noise_ar::Noise;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// The approximate multiply-add count of one row's base models, which decides whether to use threads.
const FLOPS_PER_ROW: usize = 1000;

/// The forecasting model of an output group's residuals.
#[derive(Clone, Debug, PartialEq)]
pub struct Forecaster {
    /// The noise model of the residuals.
    pub noise: Noise,
    /// The fraction that parameter uncertainty adds to the variance of a short-horizon forecast.
    pub parameter_variance_fraction: f64,
    /// The short-horizon correction of the mean.
    pub correction: Option<Correction>,
}

/// The difference between the mean function that is best one step ahead and the fitted one. The
/// former fits high frequencies, and leaves low frequencies to the noise model.
#[derive(Clone, Debug, PartialEq)]
pub struct Correction {
    /// Distributed-lag weights: a row for each ensemble member and then each leading feature, and a
    /// column for each lag.
    pub weights: Mat<f64>,
    /// The intercept of the correction.
    pub intercept: f64,
    /// The noise model of the corrected residuals.
    pub noise: Noise,
    /// The noise model of the output itself, for a univariate forecast that ignores the inputs.
    pub univariate_noise: Noise,
    /// The weights of the three forecasts.
    pub combination: CombinationWeights,
}

/// Forecast combination weights, as functions of the log horizon. The fitted mean has the remainder.
#[derive(Clone, Debug, PartialEq)]
pub struct CombinationWeights {
    /// The weight of the fitted mean plus its forecast residual.
    pub uncorrected: PiecewiseLinear,
    /// The weight of the corrected mean plus its forecast residual.
    pub corrected: PiecewiseLinear,
    /// The weight of the univariate forecast.
    pub univariate: PiecewiseLinear,
    /// The multiplier of the standard deviation that calibrates the out-of-fold coverage.
    pub inflation_factor: PiecewiseLinear,
}

impl CombinationWeights {
    /// Returns the four functions in field order.
    pub fn to_array(&self) -> [&PiecewiseLinear; 4] {
        [&self.uncorrected, &self.corrected, &self.univariate, &self.inflation_factor]
    }

    /// The inverse of [`Self::to_array`].
    pub fn from_array(functions: [PiecewiseLinear; 4]) -> Self {
        let [uncorrected, corrected, univariate, inflation_factor] = functions;
        Self { uncorrected, corrected, univariate, inflation_factor }
    }
}

/// The state of a [`Forecaster`]. State files store the fields in this order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ForecasterState {
    uncorrected: NoiseFilter,
    corrected: NoiseFilter,
    univariate: NoiseFilter,
    /// For each series, the time of each recent row followed by its contribution at each lag.
    lag_buffers: Vec<VecDeque<f64>>,
}

impl ForecasterState {
    /// Whether `forecaster` can advance this state, with `effect_count` random effects. `last_times`
    /// has the last time of each series.
    pub fn is_valid(
        &self,
        forecaster: &Forecaster,
        effect_count: usize,
        last_times: &[f64],
    ) -> bool {
        let is_valid_filter = |filter: &NoiseFilter, noise: &Noise, values_per_output: usize| {
            let value_count = values_per_output * noise.output_count();
            filter.is_valid(noise, (value_count, effect_count), last_times)
        };
        is_valid_filter(&self.uncorrected, &forecaster.noise, 2)
            && forecaster.correction.as_ref().is_none_or(|correction| {
                let stride = 1 + correction.weights.ncols();
                is_valid_filter(&self.corrected, &correction.noise, 1)
                    && is_valid_filter(&self.univariate, &correction.univariate_noise, 1)
                    && self.lag_buffers.iter().all(|buffer| buffer.len().is_multiple_of(stride))
            })
    }
}

/// The values from which consecutive rows are forecast.
#[derive(Clone, Copy)]
pub(crate) struct ForecastInput<'a> {
    pub features: MatRef<'a, f64>,
    /// Rows by outputs.
    pub population_mean: MatRef<'a, f64>,
    /// The observations minus the fitted means (rows by outputs).
    pub residuals: MatRef<'a, f64>,
}

impl Forecaster {
    /// Forecasts the residuals and, in further columns, the constant 1. The latter gives the fraction
    /// of an intercept error that the forecast corrects.
    pub(crate) fn forecast(
        &self,
        state: &mut ForecasterState,
        ensemble: &Ensemble,
        rows: ForecastRows<'_>,
        input: ForecastInput<'_>,
    ) -> Result<NoiseForecast> {
        let ForecastInput { features, population_mean, residuals } = input;
        let augmented =
            faer::concat![[residuals, Mat::<f64>::ones(residuals.nrows(), residuals.ncols())]];
        let ForecasterState { uncorrected, corrected, univariate, lag_buffers } = state;
        let mut forecast_uncorrected =
            || uncorrected.forecast(&self.noise, rows, augmented.as_ref());
        let Some(correction) = &self.correction else { return forecast_uncorrected() };
        let shifts = correction.compute_shifts(lag_buffers, ensemble, rows, features);
        let (corrected, (forecast, univariate)) = rayon::join(
            || corrected.forecast(&correction.noise, rows, (residuals - &shifts).as_ref()),
            || {
                rayon::join(forecast_uncorrected, || {
                    let outputs = residuals + population_mean;
                    univariate.forecast(&correction.univariate_noise, rows, outputs.as_ref())
                })
            },
        );
        let (corrected, mut forecast, univariate) = (corrected?, forecast?, univariate?);
        for (row, horizon) in forecast.horizons.iter().enumerate() {
            let [uncorrected_weight, corrected_weight, univariate_weight, inflation_factor] =
                correction.combination.to_array().map(|function| function.evaluate(horizon.ln()));
            forecast.mean[(row, 0)] = uncorrected_weight * forecast.mean[(row, 0)]
                + corrected_weight * (shifts[(row, 0)] + corrected.mean[(row, 0)])
                + univariate_weight * (univariate.mean[(row, 0)] - population_mean[(row, 0)]);
            forecast.variance[(row, 0)] *= inflation_factor * inflation_factor;
        }
        Ok(forecast)
    }
}

impl Correction {
    /// Returns each row's contribution to the correction at each lag (rows by lags).
    fn compute_contributions(&self, ensemble: &Ensemble, features: MatRef<'_, f64>) -> Mat<f64> {
        let (member_weights, feature_weights) = self.weights.split_at_row(ensemble.members.len());
        let lag_count = self.weights.ncols();
        ml_train::map_rows(features.nrows(), lag_count, FLOPS_PER_ROW, |rows, mut block| {
            let features = features.get(rows, ..);
            block.copy_from(features.subcols(0, feature_weights.nrows()) * feature_weights);
            for (member, weights) in ensemble.members.iter().zip(member_weights.row_iter()) {
                let values = member.base_model.predict(features, 1);
                block += ColRef::from_slice(values.col_as_slice(0)) * weights;
            }
        })
    }

    /// Returns the correction of each row. A lag before the start of a series uses its first row.
    fn compute_shifts(
        &self,
        lag_buffers: &mut Vec<VecDeque<f64>>,
        ensemble: &Ensemble,
        rows: ForecastRows<'_>,
        features: MatRef<'_, f64>,
    ) -> Mat<f64> {
        let contributions = self.compute_contributions(ensemble, features);
        let lag_count = contributions.ncols();
        let stride = 1 + lag_count;
        Mat::from_fn(features.nrows(), 1, |row, _| {
            let (series, time) = (rows.series[row] as usize, rows.times[row]);
            lag_buffers.resize(lag_buffers.len().max(series + 1), VecDeque::new());
            let buffer = &mut lag_buffers[series];
            buffer.push_back(time);
            buffer.extend(contributions.row(row).iter());
            let mut start = buffer.len() - stride;
            let mut shift = self.intercept;
            for lag in 0..lag_count {
                while start > 0 && !rows.grid.is_past_lag(time - buffer[start], lag) {
                    start -= stride;
                }
                shift += buffer[start + 1 + lag];
            }
            buffer.drain(..start);
            shift
        })
    }
}
