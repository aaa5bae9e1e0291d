//! Resampling irregular rows to a regular time grid, with delay lines and gap interpolation.

/// The longest gap that is interpolated, in steps. A longer gap starts a new series.
pub const MAX_GAP_STEPS: usize = 200;

/// A tap: an input of the state equation, which is an input column delayed by a dead time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DelayedInput {
    /// The index of the input column.
    pub input: usize,
    /// The delay, in steps.
    pub dead_time: usize,
    /// The input's lag-1 autocorrelation, in `0.0..1.0`. A gap is filled with the conditional mean
    /// of a zero-mean AR(1) process, given the rows on both sides.
    pub autocorrelation: f64,
}

impl DelayedInput {
    /// Returns the conditional mean of the input at `step`, given its values at 0 and `step_count`.
    fn interpolate_gap(&self, start: f64, end: f64, step: usize, step_count: usize) -> f64 {
        let rho_start = self.autocorrelation.powi(step as i32);
        let rho_end = self.autocorrelation.powi((step_count - step) as i32);
        let rho_gap = rho_start * rho_end;
        (start * (rho_start - rho_gap * rho_end) + end * (rho_end - rho_gap * rho_start))
            / (1.0 - rho_gap * rho_gap)
    }
}

/// The relation of a step to the previous step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StepKind {
    /// The first step of a series.
    Start,
    /// The next grid point.
    Advance,
    /// The same grid point, whose inputs this step overwrites.
    Replace,
}

/// The resampling state between rows.
// The order and types of the fields are part of hueless's state file format.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct InputResampler {
    /// The last row's time minus its grid point's. `None` before the first row.
    grid_offset: Option<f64>,
    /// The concatenated delay lines: each tap's input at lags `0..=dead_time`.
    delay_lines: Vec<f64>,
    /// Each tap's input at the start of the current gap.
    gap_start_values: Vec<f64>,
    tap_values: Vec<f64>,
}

impl InputResampler {
    pub fn new(taps: &[DelayedInput]) -> Self {
        Self {
            grid_offset: None,
            delay_lines: vec![0.0; taps.iter().map(|tap| tap.dead_time + 1).sum()],
            gap_start_values: vec![0.0; taps.len()],
            tap_values: vec![0.0; taps.len()],
        }
    }

    /// Returns the length of each buffer.
    pub fn buffer_lengths(&self) -> [usize; 3] {
        [&self.delay_lines, &self.gap_start_values, &self.tap_values].map(Vec::len)
    }

    /// Consumes a row that is `time_delta` steps after the previous row. Calls
    /// `visit(kind, tap_values)` for each interpolated step and then for the row's step.
    #[inline(always)]
    pub fn push_row(
        &mut self,
        taps: &[DelayedInput],
        time_delta: f64,
        get_input: impl Fn(usize) -> f64,
        mut visit: impl FnMut(StepKind, &[f64]),
    ) {
        let elapsed = self.grid_offset.map_or(f64::INFINITY, |offset| offset + time_delta.max(0.0));
        let rounded_steps = (elapsed + 0.5).floor();
        let (kind, step_count) = match rounded_steps as usize {
            0 => (StepKind::Replace, 1),
            step_count @ 1..=MAX_GAP_STEPS => (StepKind::Advance, step_count),
            _ => (StepKind::Start, 1),
        };
        self.grid_offset =
            Some(if kind == StepKind::Start { 0.0 } else { elapsed - rounded_steps });
        for step in 1..=step_count {
            let mut offset = 0;
            for (index, tap) in taps.iter().enumerate() {
                let delay_line = &mut self.delay_lines[offset..=offset + tap.dead_time];
                offset += delay_line.len();
                let mut value = get_input(tap.input);
                if step < step_count {
                    if step == 1 {
                        self.gap_start_values[index] = delay_line[0];
                    }
                    let start = self.gap_start_values[index];
                    value = tap.interpolate_gap(start, value, step, step_count);
                }
                match kind {
                    StepKind::Start => delay_line.fill(value),
                    StepKind::Advance if tap.dead_time > 0 => {
                        delay_line.copy_within(..tap.dead_time, 1);
                    }
                    _ => {}
                }
                delay_line[0] = value;
                self.tap_values[index] = delay_line[tap.dead_time];
            }
            visit(kind, &self.tap_values);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::StepKind::{Advance, Replace, Start};
    use super::*;

    /// Resamples `rows` of `(time_delta, value)`.
    fn resample(tap: DelayedInput, rows: &[(f64, f64)]) -> Vec<(StepKind, f64)> {
        let (mut resampler, mut steps) = (InputResampler::new(&[tap]), Vec::new());
        for &(time_delta, value) in rows {
            let store_step = |kind, values: &[f64]| steps.push((kind, values[0]));
            resampler.push_row(&[tap], time_delta, |_| value, store_step);
        }
        steps
    }

    #[test]
    fn dead_time_counts_grid_steps() {
        let tap = DelayedInput { input: 0, dead_time: 2, autocorrelation: 0.0 };
        let rows = [(1.0, 5.0), (1.0, 6.0), (0.3, 7.0), (0.3, 8.0), (2.4, 9.0), (1e3, 4.0)];
        let expected = [
            (Start, 5.0),
            (Advance, 5.0),
            (Replace, 5.0),
            (Advance, 5.0),
            (Advance, 7.0),
            (Advance, 8.0),
            (Start, 4.0),
        ];
        assert_eq!(resample(tap, &rows), expected);
    }

    #[test]
    fn gap_interpolation_equals_conditional_mean() {
        let tap = DelayedInput { input: 0, dead_time: 0, autocorrelation: 0.8 };
        let steps = resample(tap, &[(1.0, 2.0), (5.0, -1.0)]);
        let values: Vec<f64> = steps.iter().map(|&(_, value)| value).collect();
        assert_eq!((values.len(), values[0], values[5]), (6, 2.0, -1.0));
        // The conditional mean of a Gaussian AR(1) process, given both neighbours.
        for [previous, current, next] in values.array_windows() {
            assert!((current - 0.8 / 1.64 * (previous + next)).abs() < 1e-14, "{values:?}");
        }
    }
}
