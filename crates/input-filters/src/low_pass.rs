//! The first-order low-pass filter.

/// Returns `exp(-elapsed / time_constant)`, the weight of a low-pass filter's previous output.
///
/// Returns 0 unless `time_constant` is positive, so that the filter passes its input unchanged.
#[inline]
pub fn compute_decay_factor(elapsed: f64, time_constant: f64) -> f64 {
    if time_constant > 0.0 { (-elapsed / time_constant).exp() } else { 0.0 }
}

/// Returns a first-order low-pass filter's next output, given a `decay_factor` from
/// [`compute_decay_factor`].
#[inline(always)]
pub fn step_low_pass(previous_output: f64, input: f64, decay_factor: f64) -> f64 {
    input + decay_factor * (previous_output - input)
}
