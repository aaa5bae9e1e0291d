//! Cascaded low-pass filters at several time constants.

use crate::{compute_decay_factor, step_low_pass};

/// Low-pass stages per time constant. The impulse response of a later stage peaks after a delay,
/// which approximates a dead time.
pub const STAGE_COUNT: usize = 3;

/// A cascade of [`STAGE_COUNT`] first-order low-pass filters for each of several time constants.
///
/// The caller owns the state, one `[f64; STAGE_COUNT]` per time constant, so that one bank serves
/// any number of inputs and series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FilterBank<'a> {
    time_constants: &'a [f64],
}

impl<'a> FilterBank<'a> {
    /// Creates a bank with one cascade per element of `time_constants`.
    #[inline]
    pub fn new(time_constants: &'a [f64]) -> Self {
        Self { time_constants }
    }

    /// Returns the time constant of each cascade.
    #[inline]
    pub fn time_constants(&self) -> &'a [f64] {
        self.time_constants
    }

    /// Returns the number of outputs: [`STAGE_COUNT`] per time constant.
    #[inline]
    pub fn output_count(&self) -> usize {
        STAGE_COUNT * self.time_constants.len()
    }

    /// Returns a row-major table of decay factors, with one row per element of `elapsed_times` and
    /// one column per time constant.
    pub fn compute_decay_factors(&self, elapsed_times: &[f64]) -> Vec<f64> {
        let column_count = self.time_constants.len();
        let mut factors = Vec::with_capacity(elapsed_times.len() * column_count);
        for (row, &elapsed) in elapsed_times.iter().enumerate() {
            // Regular sampling repeats the previous row, which saves the calls to `exp`.
            if row > 0 && elapsed == elapsed_times[row - 1] {
                factors.extend_from_within(factors.len() - column_count..);
            } else {
                let time_constants = self.time_constants.iter();
                factors.extend(time_constants.map(|&tau| compute_decay_factor(elapsed, tau)));
            }
        }
        factors
    }

    /// Advances `stages`, the outputs of each cascade, by one sample of `input`.
    ///
    /// `decay_factors` starts with the sample's row of [`Self::compute_decay_factors`]; later
    /// elements are ignored. Each stage filters the updated output of the previous stage.
    ///
    /// # Panics
    ///
    /// If `stages` or `decay_factors` has fewer elements than there are time constants.
    #[inline(always)]
    pub fn advance(&self, stages: &mut [[f64; STAGE_COUNT]], decay_factors: &[f64], input: f64) {
        let cascade_count = self.time_constants.len();
        let cascades = stages[..cascade_count].iter_mut();
        for (cascade, &decay_factor) in cascades.zip(&decay_factors[..cascade_count]) {
            let mut stage_input = input;
            for output in cascade {
                *output = step_low_pass(*output, stage_input, decay_factor);
                stage_input = *output;
            }
        }
    }
}
