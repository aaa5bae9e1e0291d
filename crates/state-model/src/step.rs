//! The per-step buffers, clamping and SIMD access that both model forms share.

use crate::resampler::StepKind;
use pulp::Simd;

/// The lane count of the widest SIMD vector. Buffers read as vectors are padded to a multiple of
/// it.
pub(crate) const LANES: usize = 8;

/// One value per equation: the next states of either form, then the output of the tanh form.
pub(crate) type EquationValues = [f64; 2 * LANES];

/// Loads the SIMD vector that starts at `values[offset]`.
#[inline(always)]
pub(crate) fn load<S: Simd>(values: &[f64], offset: usize) -> S::f64s {
    S::as_simd_f64s(&values[offset..offset + S::F64_LANES]).0[0]
}

#[inline(always)]
pub(crate) fn store<S: Simd>(values: &mut [f64], offset: usize, vector: S::f64s) {
    S::as_mut_simd_f64s(&mut values[offset..offset + S::F64_LANES]).0[0] = vector;
}

/// The variables of the current step.
// The order and types of the fields are part of hueless's state file format.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct StepValues {
    /// `[states, taps, 1, hidden units]`, padded so that a SIMD load can start at any term.
    pub terms: Vec<f64>,
    pub next_states: EquationValues,
    pub output: f64,
}

impl StepValues {
    pub fn new(state_count: usize, tap_count: usize, unit_count: usize) -> Self {
        let mut terms = vec![0.0; state_count + tap_count + 1 + unit_count + LANES];
        terms[state_count + tap_count] = 1.0;
        Self { terms, next_states: EquationValues::default(), output: 0.0 }
    }
}

/// Clamps `value` to `bounds[term]`, or returns it unchanged if `bounds` is empty.
#[inline(always)]
pub(crate) fn clamp_term(bounds: &[(f64, f64)], term: usize, value: f64) -> f64 {
    bounds.get(term).map_or(value, |&(low, high)| value.max(low).min(high))
}

/// The state and output equations of one model form, generic over the SIMD level.
pub(crate) trait StepKernel {
    /// Returns the buffers before the first step.
    fn allocate_values(&self) -> StepValues;

    /// Advances `values` by one step with the tap values `taps`.
    fn step<S: Simd>(&self, simd: S, values: &mut StepValues, kind: StepKind, taps: &[f64]);
}
