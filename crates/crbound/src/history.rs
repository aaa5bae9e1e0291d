//! Lagged values and exponential moving averages, with gaps, several series and irregular times.

use crate::Error;
use crate::algebra::dot;
use argument_checks::check_elements;
use input_filters::{compute_decay_factor, step_low_pass};

/// With irregular times, a value interpolated over at most this many time steps counts as observed.
const MAX_IRREGULAR_TIME_DELTA: f64 = 3.0;
/// The number of leading rows from which a moving average's initial value is estimated.
const INITIALIZATION_ROWS: usize = 5000;

/// The time and the series of each row.
pub struct History<'a> {
    time_deltas: &'a [f64],
    /// Each row's time since the start of its series, in time steps.
    times: Vec<f64>,
    /// The first row of each row's series.
    series_starts: Vec<usize>,
    /// The longest interval within which an interpolated value counts as observed.
    max_time_delta: f64,
}

/// A point in time between two rows.
#[derive(Clone, Copy)]
pub struct InterpolationPoint {
    previous_row: usize,
    next_row: usize,
    /// The weight of `next_row` in linear interpolation.
    fraction: f64,
    /// False inside a gap, and before the start of the series.
    pub is_observed: bool,
}

impl InterpolationPoint {
    fn from_row(row: usize, is_observed: bool) -> Self {
        Self { previous_row: row, next_row: row, fraction: 0.0, is_observed }
    }

    pub fn interpolate(&self, values: &[f64]) -> f64 {
        let previous = values[self.previous_row];
        previous + self.fraction * (values[self.next_row] - previous)
    }
}

impl<'a> History<'a> {
    /// `time_deltas` holds each row's time since the previous row, infinite where a series starts.
    pub fn new(time_deltas: &'a [f64]) -> Result<Self, Error> {
        check_elements("time_deltas", time_deltas.iter().copied(), "non-negative", |delta| {
            delta >= 0.0
        })?;
        let mut times = vec![0.0; time_deltas.len()];
        let mut series_starts = Vec::from_iter(0..time_deltas.len());
        for row in (1..time_deltas.len()).filter(|&row| time_deltas[row].is_finite()) {
            times[row] = times[row - 1] + time_deltas[row];
            series_starts[row] = series_starts[row - 1];
        }
        let is_regular = time_deltas.iter().all(|&delta| delta == delta.round());
        let max_time_delta = if is_regular { 1.0 } else { MAX_IRREGULAR_TIME_DELTA };
        Ok(Self { time_deltas, times, series_starts, max_time_delta })
    }

    /// Returns the duration of the longest series, in time steps.
    pub fn max_duration(&self) -> f64 {
        self.times.iter().copied().fold(0.0, f64::max)
    }

    /// Returns the point `lag` time steps before `row`, clamped to the start of its series.
    pub fn locate_lag(&self, row: usize, lag: usize) -> InterpolationPoint {
        let start = self.series_starts[row];
        let lagged_time = self.times[row] - lag as f64;
        let earlier_count = self.times[start..=row].partition_point(|&time| time <= lagged_time);
        let Some(offset) = earlier_count.checked_sub(1) else {
            return InterpolationPoint::from_row(start, false);
        };
        let previous_row = start + offset;
        if self.times[previous_row] == lagged_time {
            return InterpolationPoint::from_row(previous_row, true);
        }
        let next_row = previous_row + 1;
        let time_delta = self.time_deltas[next_row];
        let fraction = (lagged_time - self.times[previous_row]) / time_delta;
        let is_observed = time_delta <= self.max_time_delta;
        InterpolationPoint { previous_row, next_row, fraction, is_observed }
    }

    /// Returns the exponential moving average of the centred `values`, with `time_constant` in time
    /// steps.
    pub fn compute_moving_average(&self, values: &[f64], time_constant: f64) -> Vec<f64> {
        // Before a series starts, a slowly varying input was probably near its first value, and a
        // fast one near its mean. The regression of the average on the value covers both cases.
        let sample = &values[..values.len().min(INITIALIZATION_ROWS)];
        let averages = self.apply_low_pass(sample, time_constant, 0.0);
        let initial_gain = dot(&averages, sample) / dot(sample, sample).max(f64::MIN_POSITIVE);
        self.apply_low_pass(values, time_constant, initial_gain)
    }

    /// Filters `values`, starting each series at `initial_gain` times its first value.
    fn apply_low_pass(&self, values: &[f64], time_constant: f64, initial_gain: f64) -> Vec<f64> {
        let unit_decay_factor = compute_decay_factor(1.0, time_constant);
        let mut average = 0.0;
        let filter_row = |(row, &value): (usize, &f64)| {
            let decay_factor = match self.time_deltas[row] {
                1.0 => unit_decay_factor,
                time_delta => compute_decay_factor(time_delta, time_constant),
            };
            average = if self.series_starts[row] == row {
                initial_gain * value
            } else {
                step_low_pass(average, value, decay_factor)
            };
            average
        };
        values.iter().enumerate().map(filter_row).collect()
    }
}
