//! The gradient of the squared error over a batch of windows, by backpropagation through time.
//!
//! Single precision is sufficient for a stochastic gradient, and doubles the SIMD lane count.

use super::kernel::{GATE_COUNT, GATE_WIDTH, GRU_STATE_COUNT, WeightLayout};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use pulp::{Arch, Simd, WithSimd};

/// The fraction of a window's mean error that is removed from the loss. That mean is often a trend
/// that no input explains.
const MEAN_ERROR_DISCOUNT: f32 = 0.5;

pub(super) type StateVector = [f32; GRU_STATE_COUNT];

/// One grid point of the training sequence.
#[derive(Clone, Copy, Default)]
pub(super) struct Frame {
    /// The states before this frame, cached from the last simulation of the whole sequence.
    pub states: StateVector,
    pub starts_series: bool,
    pub observation: f32,
    /// The observation's weight, or zero if there is no training observation.
    pub weight: f32,
}

/// The activations of one step that the backward pass needs.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Activations {
    update: StateVector,
    reset: StateVector,
    candidate: StateVector,
    /// The recurrent term of the candidate's pre-activation, before the reset gate is applied.
    recurrent_term: StateVector,
}

/// The workspace of one batch. Entry `step * window_count + window` interleaves the windows, so
/// that the processor can pipeline their independent recurrences.
pub(super) struct Batch {
    layout: WeightLayout,
    /// The leading steps of each window, which update the states but are excluded from the loss.
    warm_up_steps: usize,
    activations: Vec<Activations>,
    previous_states: Vec<StateVector>,
    next_states: Vec<StateVector>,
    /// Each entry's tap values, followed by the constant 1.
    taps: Vec<f32>,
    /// The weight of each entry's squared error in the loss.
    loss_weights: Vec<f32>,
    /// The derivative of the loss with respect to each entry's output.
    output_gradients: Vec<f32>,
    /// The gradient of the loss with respect to the recurrent term of each pre-activation.
    recurrent_gradients: Vec<[f32; GATE_WIDTH]>,
    /// The gradient of the loss with respect to the input term of each pre-activation.
    input_gradients: Vec<[f32; GATE_WIDTH]>,
}

#[inline(always)]
fn load<S: Simd>(values: &[f32], offset: usize) -> S::f32s {
    S::as_simd_f32s(&values[offset..offset + S::F32_LANES]).0[0]
}

#[inline(always)]
fn store<S: Simd>(values: &mut [f32], offset: usize, vector: S::f32s) {
    S::as_mut_simd_f32s(&mut values[offset..offset + S::F32_LANES]).0[0] = vector;
}

/// Evaluates the (7, 6) Padé approximant of tanh, which is accurate to 10⁻⁴.
#[inline(always)]
fn tanh<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let x = simd.min_f32s(simd.splat_f32s(4.97), simd.max_f32s(simd.splat_f32s(-4.97), x));
    let square = simd.mul_f32s(x, x);
    let (mut numerator, mut denominator) = (simd.splat_f32s(1.0), simd.splat_f32s(28.0));
    for (odd, even) in [(378.0, 3150.0), (17325.0, 62370.0), (135135.0, 135135.0)] {
        numerator = simd.mul_add_e_f32s(numerator, square, simd.splat_f32s(odd));
        denominator = simd.mul_add_e_f32s(denominator, square, simd.splat_f32s(even));
    }
    simd.div_f32s(simd.mul_f32s(x, numerator), denominator)
}

#[inline(always)]
fn logistic<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let half = simd.splat_f32s(0.5);
    simd.mul_add_e_f32s(tanh(simd, simd.mul_f32s(x, half)), half, half)
}

/// Returns, for each gate, the sum over the rows of `weights` of the gate's weights from `offset`
/// times `get_source(row, gate)`.
#[inline(always)]
fn accumulate_gates<S: Simd>(
    simd: S,
    weights: &[[f32; GATE_WIDTH]],
    offset: usize,
    get_source: impl Fn(usize, usize) -> f32,
) -> [S::f32s; GATE_COUNT] {
    let mut sums = [simd.splat_f32s(0.0); GATE_COUNT];
    for (row, weights) in weights.iter().enumerate() {
        for (gate, sum) in sums.iter_mut().enumerate() {
            let weights = load::<S>(weights, gate * GRU_STATE_COUNT + offset);
            *sum = simd.mul_add_e_f32s(weights, simd.splat_f32s(get_source(row, gate)), *sum);
        }
    }
    sums
}

/// The windows of one batch.
#[derive(Clone, Copy)]
pub(super) struct Windows<'a> {
    pub frames: &'a [Frame],
    /// Each frame's tap values, followed by the constant 1.
    pub taps: &'a [f32],
    /// The index in `frames` at which each window starts.
    pub starts: &'a [usize],
}

impl Batch {
    pub fn new(
        layout: WeightLayout,
        window_count: usize,
        window_length: usize,
        warm_up_steps: usize,
    ) -> Self {
        let entry_count = window_count * window_length;
        Self {
            layout,
            warm_up_steps,
            activations: vec![Activations::default(); entry_count],
            previous_states: vec![StateVector::default(); entry_count],
            next_states: vec![StateVector::default(); entry_count],
            taps: vec![0.0; entry_count * (layout.tap_count + 1)],
            loss_weights: vec![0.0; entry_count],
            output_gradients: vec![0.0; entry_count],
            recurrent_gradients: vec![[0.0; GATE_WIDTH]; entry_count],
            input_gradients: vec![[0.0; GATE_WIDTH]; entry_count],
        }
    }

    #[inline(always)]
    fn forward<S: Simd>(&mut self, simd: S, weights: &[f32], windows: Windows<'_>) {
        let (window_count, tap_stride) = (windows.starts.len(), self.layout.tap_count + 1);
        let recurrent_weights =
            &weights[self.layout.recurrent_weights()].as_chunks().0[..GRU_STATE_COUNT];
        let input_weights = weights[self.layout.input_weights()].as_chunks().0;
        let (state_readout, tap_readout) =
            weights[self.layout.output_weights()].split_at(GRU_STATE_COUNT);
        for step in 0..self.activations.len() / window_count {
            for (window, start) in windows.starts.iter().enumerate() {
                let (entry, frame_index) = (step * window_count + window, start + step);
                let frame = &windows.frames[frame_index];
                self.previous_states[entry] = if step == 0 || frame.starts_series {
                    frame.states
                } else {
                    self.next_states[entry - window_count]
                };
                let states = &self.previous_states[entry];
                let activations = &mut self.activations[entry];
                let taps = &windows.taps[frame_index * tap_stride..][..input_weights.len()];
                let mut output = 0.0;
                let saved_taps = &mut self.taps[entry * tap_stride..][..tap_stride];
                for ((saved_tap, tap), weight) in saved_taps.iter_mut().zip(taps).zip(tap_readout) {
                    *saved_tap = *tap;
                    output += tap * weight;
                }
                for offset in (0..GRU_STATE_COUNT).step_by(S::F32_LANES) {
                    let input = accumulate_gates(simd, input_weights, offset, |tap, _| taps[tap]);
                    let recurrent =
                        accumulate_gates(simd, recurrent_weights, offset, |state, _| states[state]);
                    let update = logistic(simd, simd.add_f32s(input[0], recurrent[0]));
                    let reset = logistic(simd, simd.add_f32s(input[1], recurrent[1]));
                    let candidate = tanh(simd, simd.mul_add_e_f32s(reset, recurrent[2], input[2]));
                    let previous = load::<S>(states, offset);
                    let next =
                        simd.mul_add_e_f32s(update, simd.sub_f32s(candidate, previous), previous);
                    store::<S>(&mut activations.update, offset, update);
                    store::<S>(&mut activations.reset, offset, reset);
                    store::<S>(&mut activations.candidate, offset, candidate);
                    store::<S>(&mut activations.recurrent_term, offset, recurrent[2]);
                    store::<S>(&mut self.next_states[entry], offset, next);
                    output +=
                        simd.reduce_sum_f32s(simd.mul_f32s(next, load::<S>(state_readout, offset)));
                }
                // The first frames of the sequence have no stale states, so they need no warm-up.
                let is_scored = step >= self.warm_up_steps || frame_index < self.warm_up_steps;
                self.loss_weights[entry] = if is_scored { frame.weight } else { 0.0 };
                self.output_gradients[entry] =
                    self.loss_weights[entry] * (output - frame.observation);
            }
        }
    }

    /// Removes [`MEAN_ERROR_DISCOUNT`] of each window's mean error from the output gradients.
    fn discount_mean_errors(&mut self, windows: Windows<'_>) {
        let window_count = windows.starts.len();
        for window in 0..window_count {
            let sum_window =
                |values: &[f32]| values[window..].iter().step_by(window_count).sum::<f32>();
            let mean_error = sum_window(&self.output_gradients)
                / sum_window(&self.loss_weights).max(f32::MIN_POSITIVE);
            for entry in (window..self.output_gradients.len()).step_by(window_count) {
                self.output_gradients[entry] -=
                    MEAN_ERROR_DISCOUNT * self.loss_weights[entry] * mean_error;
            }
        }
    }

    /// Backpropagates the output gradients. Each `d_*` is a derivative of the loss; for a gate, it
    /// is with respect to the pre-activation.
    #[inline(always)]
    fn backward<S: Simd>(&mut self, simd: S, weights: &[f32], windows: Windows<'_>) {
        let window_count = windows.starts.len();
        let readout = &weights[self.layout.output_weights()];
        let mut transposed = [[0.0; GATE_WIDTH]; GRU_STATE_COUNT];
        for (index, &weight) in weights[self.layout.recurrent_weights()].iter().enumerate() {
            let (source, gate) = (index / GATE_WIDTH, index % GATE_WIDTH / GRU_STATE_COUNT);
            transposed[index % GRU_STATE_COUNT][gate * GRU_STATE_COUNT + source] = weight;
        }
        let one = simd.splat_f32s(1.0);
        let mut adjoints = vec![StateVector::default(); window_count];
        for step in (0..self.activations.len() / window_count).rev() {
            for (window, adjoint) in adjoints.iter_mut().enumerate() {
                let entry = step * window_count + window;
                let activations = &self.activations[entry];
                let d_output = simd.splat_f32s(self.output_gradients[entry]);
                let recurrent_gradients = &mut self.recurrent_gradients[entry];
                let input_gradients = &mut self.input_gradients[entry];
                for offset in (0..GRU_STATE_COUNT).step_by(S::F32_LANES) {
                    let update = load::<S>(&activations.update, offset);
                    let reset = load::<S>(&activations.reset, offset);
                    let candidate = load::<S>(&activations.candidate, offset);
                    let readout = load::<S>(readout, offset);
                    let d_state =
                        simd.mul_add_e_f32s(d_output, readout, load::<S>(adjoint, offset));
                    let d_gated = simd.mul_f32s(d_state, update);
                    let previous = load::<S>(&self.previous_states[entry], offset);
                    let difference = simd.sub_f32s(candidate, previous);
                    let d_update = simd
                        .mul_f32s(simd.mul_f32s(d_gated, difference), simd.sub_f32s(one, update));
                    let d_candidate = simd
                        .mul_f32s(d_gated, simd.sub_f32s(one, simd.mul_f32s(candidate, candidate)));
                    let d_recurrent = simd.mul_f32s(d_candidate, reset);
                    let d_reset = simd.mul_f32s(
                        simd.mul_f32s(d_recurrent, load::<S>(&activations.recurrent_term, offset)),
                        simd.sub_f32s(one, reset),
                    );
                    let gradients =
                        [(d_update, d_update), (d_reset, d_reset), (d_recurrent, d_candidate)];
                    for (gate, (recurrent, input)) in gradients.into_iter().enumerate() {
                        store::<S>(recurrent_gradients, gate * GRU_STATE_COUNT + offset, recurrent);
                        store::<S>(input_gradients, gate * GRU_STATE_COUNT + offset, input);
                    }
                    store::<S>(adjoint, offset, simd.sub_f32s(d_state, d_gated));
                }
            }
            for (window, adjoint) in adjoints.iter_mut().enumerate() {
                if windows.frames[windows.starts[window] + step].starts_series {
                    *adjoint = StateVector::default();
                    continue;
                }
                let gradients = &self.recurrent_gradients[step * window_count + window];
                for offset in (0..GRU_STATE_COUNT).step_by(S::F32_LANES) {
                    let [a, b, c] = accumulate_gates(simd, &transposed, offset, |state, gate| {
                        gradients[gate * GRU_STATE_COUNT + state]
                    });
                    let partial_sum = simd.add_f32s(load::<S>(adjoint, offset), a);
                    store::<S>(adjoint, offset, simd.add_f32s(partial_sum, simd.add_f32s(b, c)));
                }
            }
        }
    }

    /// Writes to `gradient` the gradient of Σ weight · error² / 2, with mean errors discounted.
    pub fn compute_gradient(
        &mut self,
        arch: Arch,
        weights: &[f32],
        windows: Windows<'_>,
        gradient: &mut [f32],
    ) {
        arch.dispatch(ForwardBackward { batch: self, weights, windows });
        let (layout, entry_count) = (self.layout, self.output_gradients.len());
        let sum_outer_products = |sum: &mut [f32], left: &[f32], right: &[f32]| {
            let (row_count, column_count) = (left.len() / entry_count, right.len() / entry_count);
            matmul(
                MatMut::from_column_major_slice_mut(sum, row_count, column_count),
                Accum::Replace,
                MatRef::from_column_major_slice(left, row_count, entry_count),
                MatRef::from_row_major_slice(right, entry_count, column_count),
                1.0,
                Par::Seq,
            );
        };
        sum_outer_products(
            &mut gradient[layout.recurrent_weights()],
            self.recurrent_gradients.as_flattened(),
            self.previous_states.as_flattened(),
        );
        let input_gradients = self.input_gradients.as_flattened();
        sum_outer_products(&mut gradient[layout.input_weights()], input_gradients, &self.taps);
        let (state_readout, tap_readout) =
            gradient[layout.output_weights()].split_at_mut(GRU_STATE_COUNT);
        sum_outer_products(state_readout, self.next_states.as_flattened(), &self.output_gradients);
        sum_outer_products(tap_readout, &self.taps, &self.output_gradients);
    }
}

struct ForwardBackward<'a> {
    batch: &'a mut Batch,
    weights: &'a [f32],
    windows: Windows<'a>,
}

impl WithSimd for ForwardBackward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.batch.forward(simd, self.weights, self.windows);
        self.batch.discount_mean_errors(self.windows);
        self.batch.backward(simd, self.weights, self.windows);
    }
}

#[cfg(test)]
mod tests {
    use super::super::GruKernel;
    use super::*;
    use crate::resampler::StepKind;
    use crate::step::StepKernel;
    use rand::RngExt;

    #[test]
    fn gradient_matches_double_precision_finite_differences() {
        let mut rng = ml_train::stream(2, 0);
        let mut draw = |limit: f32| rng.random_range(-limit..limit);
        let layout = WeightLayout { tap_count: 2 };
        let weights: Vec<f32> = (0..layout.initial_states().end).map(|_| draw(0.4)).collect();
        let taps: Vec<f32> = (0..40).flat_map(|_| [draw(1.5), draw(1.5), 1.0]).collect();
        let make_frame = |index: usize| Frame {
            states: std::array::from_fn(|_| draw(0.8)),
            starts_series: index == 29,
            observation: draw(1.0),
            weight: (index % 3) as f32,
        };
        let frames: Vec<Frame> = (0..40).map(make_frame).collect();
        let (starts, window_length, warm_up_steps) = ([4, 20], 16, 3);

        let compute_loss = |weights: &[f64]| {
            let kernel = GruKernel::new(2, weights, &[]);
            let compute_window_loss = |start: usize| {
                let mut values = kernel.allocate_values();
                let (mut sse, mut error_sum, mut weight_sum) = (0.0, 0.0, 0.0);
                for (index, frame) in frames.iter().enumerate().skip(start).take(window_length) {
                    if index == start || frame.starts_series {
                        values.next_states = frame.states.map(f64::from);
                    }
                    let x = [f64::from(taps[3 * index]), f64::from(taps[3 * index + 1])];
                    kernel.step(pulp::Scalar::new(), &mut values, StepKind::Advance, &x);
                    let weight =
                        f64::from(frame.weight) * f64::from(index >= start + warm_up_steps);
                    let error = values.output - f64::from(frame.observation);
                    sse += weight * error * error;
                    error_sum += weight * error;
                    weight_sum += weight;
                }
                0.5 * (sse - f64::from(MEAN_ERROR_DISCOUNT) * error_sum * error_sum / weight_sum)
            };
            starts.map(compute_window_loss).iter().sum::<f64>()
        };
        let differentiate = |index: usize| {
            let compute_perturbed_loss = |delta: f64| {
                let mut weights: Vec<f64> = weights.iter().copied().map(f64::from).collect();
                weights[index] += delta;
                compute_loss(&weights)
            };
            (compute_perturbed_loss(1e-5) - compute_perturbed_loss(-1e-5)) / 2e-5
        };
        let differences: Vec<f64> = (0..layout.initial_states().start).map(differentiate).collect();
        for arch in mlp_core::detect_simd_levels() {
            let mut gradient = vec![0.0; differences.len()];
            let windows = Windows { frames: &frames, taps: &taps, starts: &starts };
            let mut batch = Batch::new(layout, 2, window_length, warm_up_steps);
            batch.compute_gradient(arch, &weights, windows, &mut gradient);
            for (actual, expected) in gradient.into_iter().zip(&differences) {
                assert!(
                    (f64::from(actual) - expected).abs() < 1e-4 * (1.0 + expected.abs()),
                    "expected {expected}, got {actual} with {arch:?}"
                );
            }
        }
    }
}
