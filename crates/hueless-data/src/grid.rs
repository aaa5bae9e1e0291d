//! The sampling interval of a time series.

use crate::calendar::{DAY, MONTH};

/// This many consecutive equal time deltas indicate a lower sampling rate, and not missing rows.
const MIN_RATE_CHANGE_RUN: usize = 10;

/// A sampling interval, and whether the sampling is regular.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// The median time between rows.
    pub step: f64,
    /// Whether at least 95% of the time deltas are whole multiples of `step`.
    pub is_regular: bool,
}

impl Grid {
    /// Detects the grid of `time_deltas`. With `has_dates`, calendar months count as regular.
    pub fn detect(time_deltas: impl Iterator<Item = f64>, has_dates: bool) -> Self {
        let mut deltas: Vec<f64> =
            time_deltas.filter(|delta| delta.is_finite() && *delta > 0.0).collect();
        let Some(last_index) = deltas.len().checked_sub(1) else {
            return Self { step: 1.0, is_regular: true };
        };
        let median = *deltas.select_nth_unstable_by(last_index / 2, f64::total_cmp).1;
        // Calendar months differ from their mean by less than the 10% jitter that is tolerated.
        let month_count = (median / MONTH).round();
        let is_monthly =
            has_dates && month_count >= 1.0 && (median - month_count * MONTH).abs() < 1.5 * DAY;
        let step = if is_monthly { month_count * MONTH } else { median };
        let is_whole = |steps: f64| steps > 0.5 && (steps - steps.round()).abs() <= 0.1 + 1e-9;
        let on_grid_count =
            deltas.iter().filter(|&&delta| delta == step || is_whole(delta / step)).count();
        Self { step, is_regular: 20 * on_grid_count >= 19 * deltas.len() }
    }

    /// Marks the grid as irregular if over 5% of `time_deltas` belong to runs at a lower rate.
    pub(crate) fn check_rate_change(self, time_deltas: impl Iterator<Item = f64>) -> Self {
        let (mut row_count, mut low_rate_count) = (0, 0);
        let (mut run_multiple, mut run_length) = (1.0, 0);
        for delta in time_deltas.filter(|delta| delta.is_finite()) {
            let multiple = if delta < 1.5 * self.step { 1.0 } else { self.to_steps(delta) };
            run_length = if multiple == run_multiple { run_length + 1 } else { 1 };
            run_multiple = multiple;
            row_count += 1;
            if run_multiple > 1.0 && run_length >= MIN_RATE_CHANGE_RUN {
                low_rate_count += if run_length == MIN_RATE_CHANGE_RUN { run_length } else { 1 };
            }
        }
        Self { is_regular: self.is_regular && 20 * low_rate_count <= row_count, ..self }
    }

    /// Whether a row on this grid and a row on `other` represent about the same duration.
    pub fn has_same_step(&self, other: Grid) -> bool {
        let tolerance = if self.is_regular && other.is_regular { 1.1 } else { 2.0 };
        self.step.max(other.step) <= tolerance * self.step.min(other.step)
    }

    /// Whether an observation `elapsed` after the last one lies between the steps of a regular grid.
    /// It does if the following observation, at `next_elapsed`, is closer to the first step.
    pub fn is_between_steps(&self, elapsed: f64, next_elapsed: Option<f64>) -> bool {
        let is_superseded = match next_elapsed {
            Some(next) => next > elapsed && (next - self.step).abs() < self.step - elapsed,
            None => elapsed < 0.5 * self.step,
        };
        self.is_regular && elapsed > 0.0 && is_superseded
    }

    /// Whether an observation of age `elapsed` is available to a forecast `horizon` steps ahead.
    pub fn is_past_horizon(&self, elapsed: f64, horizon: f64) -> bool {
        elapsed > (horizon - if self.is_regular { 0.5 } else { 1.0 }) * self.step
    }

    /// Whether an observation of age `elapsed`, made `since_last` after its predecessor, is available
    /// to the very next row. This matters where inputs are sampled more often than outputs.
    pub fn is_available_immediately(&self, since_last: f64, elapsed: f64, horizon: f64) -> bool {
        horizon == 1.0 && elapsed > 0.0 && since_last > 0.99 * self.step
    }

    /// Whether `elapsed` is at least `lag` steps, after rounding to the nearest step.
    pub fn is_past_lag(&self, elapsed: f64, lag: usize) -> bool {
        elapsed > (lag as f64 - 0.5) * self.step
    }

    /// Converts `elapsed` to steps. On a regular grid, a repeated time counts as one step.
    pub fn to_steps(&self, elapsed: f64) -> f64 {
        if self.is_regular { (elapsed / self.step).round().max(1.0) } else { elapsed / self.step }
    }
}
