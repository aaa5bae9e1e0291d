//! One step of the GRU, generic over the SIMD level.

use crate::resampler::StepKind;
use crate::step::{StepKernel, StepValues, clamp_term, load, store};
use mlp_core::tanh;
use pulp::Simd;
use std::ops::Range;

/// The number of states of a GRU. In single precision they fill the widest SIMD vector.
pub const GRU_STATE_COUNT: usize = 16;
/// The pre-activations per state: the update gate, the reset gate and the candidate state.
pub(crate) const GATE_COUNT: usize = 3;
/// The number of weights from one state or tap to all pre-activations.
pub(crate) const GATE_WIDTH: usize = GATE_COUNT * GRU_STATE_COUNT;

/// The extra steps that a GRU takes on the first row of a series, so that its fast states converge.
pub const BURN_IN_STEPS: usize = 4;
/// The iteration limit of the steady-state solver.
const MAX_ITERATIONS: usize = 200;
/// The steady-state solver converges when no state changes by this much.
const TOLERANCE: f64 = 1e-7;
/// Under-relaxation of the fixed-point iteration, which could otherwise oscillate indefinitely.
const RELAXATION_FACTOR: f64 = 0.7;

/// The index ranges of the weight vector of a GRU.
#[derive(Clone, Copy)]
pub(crate) struct WeightLayout {
    pub tap_count: usize,
}

impl WeightLayout {
    pub fn recurrent_weights(self) -> Range<usize> {
        0..GRU_STATE_COUNT * GATE_WIDTH
    }

    /// Returns the range of the taps' weights, which are followed by the biases.
    pub fn input_weights(self) -> Range<usize> {
        self.recurrent_weights().end..(GRU_STATE_COUNT + self.tap_count + 1) * GATE_WIDTH
    }

    /// Returns the range of the output's weights on the states, the taps and the constant.
    pub fn output_weights(self) -> Range<usize> {
        let start = self.input_weights().end;
        start..start + GRU_STATE_COUNT + self.tap_count + 1
    }

    /// Returns the range of the initial states. Only the weights before this range are trained.
    pub fn initial_states(self) -> Range<usize> {
        self.output_weights().end..self.output_weights().end + GRU_STATE_COUNT
    }
}

/// Returns the contribution of `sources` to each pre-activation of the states from `offset`.
#[inline(always)]
fn accumulate_gates<S: Simd>(
    simd: S,
    offset: usize,
    weights: &[f64],
    sources: &[f64],
) -> [S::f64s; GATE_COUNT] {
    let mut sums = [simd.splat_f64s(0.0); GATE_COUNT];
    for (weights, &source) in weights.as_chunks::<GATE_WIDTH>().0.iter().zip(sources) {
        for (gate, sum) in sums.iter_mut().enumerate() {
            let weights = load::<S>(weights, gate * GRU_STATE_COUNT + offset);
            *sum = simd.mul_add_e_f64s(weights, simd.splat_f64s(source), *sum);
        }
    }
    sums
}

#[inline(always)]
fn logistic<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    let half = simd.splat_f64s(0.5);
    simd.mul_add_e_f64s(tanh(simd, simd.mul_f64s(x, half)), half, half)
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GruKernel {
    tap_count: usize,
    weights: Vec<f64>,
    bounds: Vec<(f64, f64)>,
}

impl GruKernel {
    /// Creates a kernel from `weights` and `bounds` as in [`crate::Parameters`].
    pub fn new(tap_count: usize, weights: &[f64], bounds: &[(f64, f64)]) -> Self {
        Self { tap_count, weights: weights.to_vec(), bounds: bounds.to_vec() }
    }

    /// Sets the next states and the output. `fixed_update`, if given, overrides the update gate.
    #[inline(always)]
    fn compute_next_states<S: Simd>(
        &self,
        simd: S,
        values: &mut StepValues,
        fixed_update: Option<f64>,
    ) {
        let layout = WeightLayout { tap_count: self.tap_count };
        let (states, taps) = values.terms.split_at(GRU_STATE_COUNT);
        for offset in (0..GRU_STATE_COUNT).step_by(S::F64_LANES) {
            let input = accumulate_gates(simd, offset, &self.weights[layout.input_weights()], taps);
            let recurrent =
                accumulate_gates(simd, offset, &self.weights[layout.recurrent_weights()], states);
            let update = match fixed_update {
                Some(update) => simd.splat_f64s(update),
                None => logistic(simd, simd.add_f64s(input[0], recurrent[0])),
            };
            let reset = logistic(simd, simd.add_f64s(input[1], recurrent[1]));
            let candidate = tanh(simd, simd.mul_add_e_f64s(reset, recurrent[2], input[2]));
            let previous = load::<S>(states, offset);
            let next = simd.mul_add_e_f64s(update, simd.sub_f64s(candidate, previous), previous);
            store::<S>(&mut values.next_states, offset, next);
        }
        let sources = values.next_states.iter().chain(taps);
        values.output =
            self.weights[layout.output_weights()].iter().zip(sources).map(|(a, b)| a * b).sum();
    }

    /// Replaces the current states with the clamped next states.
    #[inline(always)]
    fn commit_next_states(&self, values: &mut StepValues) {
        for (state, (term, next)) in values.terms.iter_mut().zip(values.next_states).enumerate() {
            *term = clamp_term(&self.bounds, state, next);
        }
    }

    /// Returns the output at a fixed point, where each state equals its candidate state.
    #[inline(always)]
    pub fn solve_steady_state<S: Simd>(&self, simd: S, taps: &[f64]) -> f64 {
        let mut values = self.allocate_values();
        self.step(simd, &mut values, StepKind::Start, taps);
        for _ in 0..MAX_ITERATIONS {
            self.compute_next_states(simd, &mut values, Some(RELAXATION_FACTOR));
            let previous: [f64; GRU_STATE_COUNT] = std::array::from_fn(|state| values.terms[state]);
            self.commit_next_states(&mut values);
            if previous.iter().zip(&values.terms).all(|(old, new)| (new - old).abs() < TOLERANCE) {
                break;
            }
        }
        self.compute_next_states(simd, &mut values, None);
        values.output
    }
}

impl StepKernel for GruKernel {
    fn allocate_values(&self) -> StepValues {
        StepValues::new(GRU_STATE_COUNT, self.tap_count, 0)
    }

    #[inline(always)]
    fn step<S: Simd>(&self, simd: S, values: &mut StepValues, kind: StepKind, taps: &[f64]) {
        for (term, &value) in (GRU_STATE_COUNT..).zip(taps) {
            values.terms[term] = clamp_term(&self.bounds, term, value);
        }
        let mut step_count = 1;
        if kind == StepKind::Start {
            let layout = WeightLayout { tap_count: self.tap_count };
            values.next_states.copy_from_slice(&self.weights[layout.initial_states()]);
            step_count += BURN_IN_STEPS;
        }
        for _ in 0..step_count {
            if kind != StepKind::Replace {
                self.commit_next_states(values);
            }
            self.compute_next_states(simd, values, None);
        }
    }
}
