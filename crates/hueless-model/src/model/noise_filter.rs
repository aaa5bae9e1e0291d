//! An online Kalman filter of one noise model for each series, lagging by the forecast horizon.

use super::random_effects::RandomEffect;
use crate::Result;
use faer::{Col, Mat, MatRef};
use hueless_data::Grid;
use noise_ar::{Noise, OnlineFilter, StateEstimate};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// The keys of the rows to forecast, in order of series and time.
#[derive(Clone, Copy)]
pub struct ForecastRows<'a> {
    pub series: &'a [u32],
    pub times: &'a [f64],
    pub grid: Grid,
    /// The minimum age, in steps, of the observations that a forecast may use.
    pub horizon: f64,
    /// Each row's random-effect loadings, if there are random effects.
    pub loadings: Option<MatRef<'a, f64>>,
    /// Returns the fitted random effect of a series.
    pub get_random_effect: &'a (dyn Fn(u32) -> Option<&'a RandomEffect> + Sync),
}

/// The result of [`NoiseFilter::forecast`].
pub struct NoiseForecast {
    /// The forecasts, in the layout of the input values.
    pub mean: Mat<f64>,
    /// The forecast variances (rows by outputs).
    pub variance: Mat<f64>,
    /// The remaining variance of each row's random effect.
    pub random_effect_variance: Vec<f64>,
    /// The steps from the last observation used to each row; infinite if there is none.
    pub horizons: Vec<f64>,
}

/// The filter state of one series. State files store the fields in this order.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SeriesFilter {
    estimate: StateEstimate,
    /// The time of the last observation in `estimate`.
    time: f64,
    /// The observations that are still within the horizon: each one's time, followed by its values.
    pending: VecDeque<f64>,
    /// The error of the fitted random effect. The filter is linear, so the residual's innovations
    /// regress on the loadings' innovations with this coefficient.
    random_effect_error: Option<RandomEffect>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NoiseFilter {
    /// Built from the noise model on first use.
    #[serde(skip)]
    filter: Option<OnlineFilter>,
    series: Vec<Option<SeriesFilter>>,
}

impl NoiseFilter {
    /// Whether [`Self::forecast`] can advance this state, with `value_count` columns of values and
    /// `effect_count` loadings. `last_times` has the last time of each series.
    pub fn is_valid(
        &self,
        noise: &Noise,
        (value_count, effect_count): (usize, usize),
        last_times: &[f64],
    ) -> bool {
        let column_count = value_count + effect_count;
        let is_valid_series = |state: &SeriesFilter, last_time: &f64| {
            let pending_times = state.pending.iter().step_by(1 + column_count);
            state.estimate.is_valid(noise, column_count / noise.output_count())
                && state.pending.len().is_multiple_of(1 + column_count)
                && [&state.time].into_iter().chain(pending_times).chain([last_time]).is_sorted()
                && state.random_effect_error.as_ref().map_or(0, |error| error.mean.nrows())
                    == effect_count
        };
        self.series.len() <= last_times.len()
            && (self.series.iter().zip(last_times)).all(|(state, time)| {
                state.as_ref().is_none_or(|state| is_valid_series(state, time))
            })
    }

    /// Forecasts each row of `values`, laid out as for [`noise_ar::Whitener`], from earlier rows. The
    /// first columns are the residuals, with NaN where an observation is missing.
    pub fn forecast(
        &mut self,
        noise: &Noise,
        rows: ForecastRows<'_>,
        values: MatRef<'_, f64>,
    ) -> Result<NoiseForecast> {
        let filter = match &mut self.filter {
            Some(filter) => filter,
            empty => empty.insert(OnlineFilter::new(noise)?),
        };
        let ForecastRows { grid, horizon, .. } = rows;
        let output_count = noise.output_count();
        let (row_count, value_count) = values.shape();
        let loadings = rows.loadings.unwrap_or(values.subcols(0, 0));
        let column_count = value_count + loadings.ncols();
        let mut forecast = NoiseForecast {
            mean: Mat::zeros(row_count, value_count),
            variance: Mat::zeros(row_count, output_count),
            random_effect_variance: vec![0.0; row_count],
            horizons: Vec::with_capacity(row_count),
        };
        let [mut observation, mut means] = [0; 2].map(|_| vec![0.0; column_count]);
        let mut variances = vec![0.0; output_count];
        for (row, (&series, &time)) in rows.series.iter().zip(rows.times).enumerate() {
            self.series.resize(self.series.len().max(series as usize + 1), None);
            let state = self.series[series as usize].get_or_insert_with(|| SeriesFilter {
                estimate: filter.initial_estimate(column_count / output_count),
                time: f64::NEG_INFINITY,
                pending: VecDeque::new(),
                random_effect_error: (rows.get_random_effect)(series)
                    .map(RandomEffect::to_centered),
            });
            while let Some(observed_time) = state.pending.pop_front_if(|&mut observed_time| {
                let age = time - observed_time;
                grid.is_past_horizon(age, horizon)
                    || grid.is_available_immediately(observed_time - state.time, age, horizon)
            }) {
                let steps = grid.to_steps(observed_time - state.time);
                observation.fill_with(|| state.pending.pop_front().unwrap_or(f64::NAN));
                let next_elapsed = state.pending.front().map(|next_time| next_time - state.time);
                if grid.is_between_steps(observed_time - state.time, next_elapsed) {
                    continue;
                }
                if let Some(error) = &mut state.random_effect_error {
                    filter.forecast(&state.estimate, steps, &mut means, &mut variances);
                    let innovations = Col::from_fn(loadings.ncols(), |i| {
                        observation[value_count + i] - means[value_count + i]
                    });
                    error.observe(innovations.as_ref(), observation[0] - means[0], variances[0]);
                }
                filter.observe(&mut state.estimate, steps, &observation);
                state.time = observed_time;
            }

            let steps = grid.to_steps(time - state.time);
            filter.forecast(&state.estimate, steps, &mut means, &mut variances);
            if let Some(error) = &state.random_effect_error {
                let innovations =
                    Col::from_fn(loadings.ncols(), |i| loadings[(row, i)] - means[value_count + i]);
                let (mean, variance) = error.project(innovations.as_ref());
                means[0] += mean;
                forecast.random_effect_variance[row] = variance;
            }
            for (entry, &mean) in forecast.mean.row_mut(row).iter_mut().zip(&means) {
                *entry = mean;
            }
            for (entry, &variance) in forecast.variance.row_mut(row).iter_mut().zip(&variances) {
                *entry = variance;
            }
            forecast.horizons.push(steps);
            if values.row(row).iter().take(output_count).any(|value| !value.is_nan()) {
                state.pending.push_back(time);
                state.pending.extend(values.row(row).iter().chain(loadings.row(row).iter()));
            }
        }
        Ok(forecast)
    }
}
