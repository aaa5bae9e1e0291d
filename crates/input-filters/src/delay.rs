//! The first-order-plus-dead-time filter.

use crate::{compute_decay_factor, step_low_pass};

/// A dead time followed by a first-order low-pass filter. The default is the identity filter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DelayFilter {
    /// The pure delay, in time steps.
    pub dead_time: usize,
    /// The low-pass time constant, in time steps. Zero gives a pure delay.
    pub time_constant: f64,
}

/// The state of a [`DelayFilter`] for one series.
// The order and types of the fields are part of hueless's state file format.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct DelayState {
    /// A ring buffer of the last `dead_time` inputs.
    delay_line: Vec<f64>,
    oldest_index: usize,
    /// Elapsed time minus the whole steps by which `delay_line` has advanced.
    time_remainder: f64,
    output: f64,
}

impl DelayFilter {
    /// The filter whose output equals its input.
    pub const IDENTITY: Self = Self { dead_time: 0, time_constant: 0.0 };

    /// Returns whether both `dead_time` and `time_constant` are zero.
    #[inline]
    pub fn is_identity(&self) -> bool {
        *self == Self::IDENTITY
    }

    /// Returns the weight of the low-pass filter's previous output after `elapsed` time steps.
    #[inline]
    pub fn decay_factor(&self, elapsed: f64) -> f64 {
        compute_decay_factor(elapsed, self.time_constant)
    }

    /// Returns a function `(state, elapsed, input) -> output` that advances the filter by one
    /// sample.
    ///
    /// `elapsed` is the time since the previous sample, during which `input` is taken as constant.
    /// With a dead time it is rounded to whole steps, and the remainder carries over. An infinite
    /// `elapsed` resets `state` to the steady state of `input`.
    ///
    /// # Panics
    ///
    /// The function may panic if `dead_time` is positive and `state` was never reset by this
    /// filter.
    #[inline]
    pub fn make_step_function(self) -> impl Fn(&mut DelayState, f64, f64) -> f64 {
        let unit_decay_factor = self.decay_factor(1.0);
        move |state, elapsed, input| {
            let mut remaining_steps = elapsed;
            if elapsed.is_infinite() {
                let delay_line = vec![input; self.dead_time];
                *state =
                    DelayState { delay_line, oldest_index: 0, time_remainder: 0.0, output: input };
                return input;
            } else if self.dead_time > 0 {
                remaining_steps = (elapsed + state.time_remainder + 0.5).floor();
                state.time_remainder += elapsed - remaining_steps;
                let buffered_steps = remaining_steps.min(self.dead_time as f64);
                for _ in 0..buffered_steps as usize {
                    let index = state.oldest_index;
                    let delayed_input = std::mem::replace(&mut state.delay_line[index], input);
                    state.oldest_index = if index + 1 == self.dead_time { 0 } else { index + 1 };
                    state.output = step_low_pass(state.output, delayed_input, unit_decay_factor);
                }
                remaining_steps -= buffered_steps;
                if remaining_steps == 0.0 {
                    return state.output;
                }
            }
            let decay_factor = if remaining_steps == 1.0 {
                unit_decay_factor
            } else {
                self.decay_factor(remaining_steps)
            };
            state.output = step_low_pass(state.output, input, decay_factor);
            state.output
        }
    }
}
