//! A tanh model in training, as a mean function of an observation's step index.

use super::dimensions::Dimensions;
use super::kernel::TanhKernel;
use super::sensitivity::Sensitivities;
use super::stability::check_stability;
use crate::input_sequence::{InputSequence, decode_steps};
use faer::{Mat, MatMut, MatRef};
use ml_train::MeanFunction;
use mlp_core::ParameterGroup;
use pulp::Arch;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use std::ops::Range;

/// The norm of a new unit's input weights, at which it is mildly nonlinear over the data's range.
const INITIAL_UNIT_NORM: f64 = 0.8;
/// The expected norm of a new unit's tap weights, relative to that of its state weights.
const RELATIVE_TAP_NORM: f64 = 0.8;
/// The prior scale of a state equation's weights, relative to the state's RMS change per step.
const RELATIVE_PRIOR_SCALE: f64 = 0.3;
/// The lower limit on a state's RMS change per step, when it sets the prior scale.
const MIN_RMS_CHANGE: f64 = 0.02;

/// The trainable parameters are scaled offsets from `initial_weights`, which centres the prior
/// there.
#[derive(Clone)]
pub(super) struct StateSpaceMean<'a> {
    inputs: &'a InputSequence,
    pub dimensions: Dimensions,
    initial_weights: Vec<f64>,
    /// The change in each weight per unit of its offset.
    scales: Vec<f64>,
    offsets: Vec<f64>,
}

/// Returns random input weights of a unit whose pre-activation is zero at the sources `center`.
fn draw_unit_weights(dimensions: Dimensions, center: &[f64], rng: &mut impl Rng) -> Vec<f64> {
    let Dimensions { state_count, tap_count, .. } = dimensions;
    let tap_std_dev = RELATIVE_TAP_NORM * (state_count as f64 / tap_count as f64).sqrt();
    let std_devs = (0..state_count).map(|_| 1.0).chain((0..tap_count).map(|_| tap_std_dev));
    let mut weights: Vec<f64> =
        std_devs.map(|std_dev| std_dev * rng.sample::<f64, _>(StandardNormal)).collect();
    let norm = weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt();
    weights.iter_mut().for_each(|weight| *weight *= INITIAL_UNIT_NORM / norm);
    weights.push(-weights.iter().zip(center).map(|(weight, value)| weight * value).sum::<f64>());
    weights
}

impl<'a> StateSpaceMean<'a> {
    /// Extends a linear model with `unit_count` hidden units whose output weights are zero. Each
    /// unit is centred on the sources at a random element of the training `steps`.
    pub fn new(
        inputs: &'a InputSequence,
        (linear, linear_weights): (Dimensions, Vec<f64>),
        unit_count: usize,
        steps: &[usize],
        rng: &mut impl Rng,
    ) -> Self {
        let Dimensions { state_count, tap_count, .. } = linear;
        let mut sources = Mat::zeros(linear.source_count(), steps.len());
        let mut mean_square_changes = vec![0.0; state_count];
        inputs.simulate(&TanhKernel::new(linear, &linear_weights, &[]), steps, |index, values| {
            sources.col_as_slice_mut(index).copy_from_slice(&values.terms[..linear.source_count()]);
            for (state, mean_square) in mean_square_changes.iter_mut().enumerate() {
                let change = values.next_states[state] - values.terms[state];
                *mean_square += change.powi(2) / steps.len() as f64;
            }
        });
        let dimensions = Dimensions { unit_count, ..linear };
        let mut initial_weights = Vec::new();
        for _ in 0..unit_count {
            let center = sources.col_as_slice(rng.random_range(0..steps.len()));
            initial_weights.extend(draw_unit_weights(dimensions, center, rng));
        }
        for equation in 0..=state_count {
            initial_weights.extend(&linear_weights[linear.equation_weights(equation)]);
            initial_weights.extend((0..unit_count).map(|_| 0.0));
        }
        initial_weights.extend(&linear_weights[linear.initial_state_weights(0).start..]);

        // A slow state changes little per step, so its equation's weights get a narrow prior.
        let mut scales = vec![1.0; dimensions.weight_count()];
        for (state, mean_square) in mean_square_changes.iter().enumerate() {
            let scale = RELATIVE_PRIOR_SCALE * mean_square.sqrt().clamp(MIN_RMS_CHANGE, 1.0);
            scales[dimensions.equation_weights(state)].fill(scale);
        }
        // In an initial state, all taps together have the same prior variance as the constant.
        for state in 0..state_count {
            let scale = (tap_count as f64).sqrt().recip();
            scales[dimensions.initial_state_weights(state)][..tap_count].fill(scale);
        }
        Self { inputs, dimensions, initial_weights, offsets: vec![0.0; scales.len()], scales }
    }

    /// Returns the model's weights: the initial weights plus the scaled offsets.
    pub fn compute_model_weights(&self) -> Vec<f64> {
        let mut weights = self.initial_weights.clone();
        for ((weight, offset), scale) in weights.iter_mut().zip(&self.offsets).zip(&self.scales) {
            *weight += offset * scale;
        }
        weights
    }

    pub fn build_unclamped_kernel(&self) -> TanhKernel {
        TanhKernel::new(self.dimensions, &self.compute_model_weights(), &[])
    }

    fn start_sensitivities(&self, arch: Arch) -> Sensitivities<'_> {
        Sensitivities::new(self.build_unclamped_kernel(), self.inputs, &self.scales, arch)
    }
}

impl MeanFunction for StateSpaceMean<'_> {
    fn input_count(&self) -> usize {
        1
    }

    fn output_count(&self) -> usize {
        1
    }

    fn weights(&self) -> &[f64] {
        &self.offsets
    }

    fn weights_mut(&mut self) -> &mut [f64] {
        &mut self.offsets
    }

    fn parameter_groups(&self) -> Vec<ParameterGroup> {
        let dimensions = self.dimensions;
        let source_count = dimensions.source_count();
        let mut groups = vec![ParameterGroup::Hidden; dimensions.weight_count()];
        for equation in 0..=dimensions.state_count {
            let (linear, nonlinear) =
                groups[dimensions.equation_weights(equation)].split_at_mut(source_count);
            linear.fill(ParameterGroup::Linear);
            nonlinear.fill(ParameterGroup::Output);
        }
        let output_start = dimensions.equation_weights(dimensions.state_count).start;
        groups[output_start + source_count - 1] = ParameterGroup::Intercept;
        groups
    }

    fn is_linear(&self) -> bool {
        false
    }

    fn is_admissible(&self) -> bool {
        check_stability(self.dimensions, &self.compute_model_weights()).is_ok()
    }

    fn is_sequential(&self) -> bool {
        true
    }

    fn evaluate(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        let outputs = self.inputs.compute_outputs(&self.build_unclamped_kernel(), &decode_steps(x));
        MatRef::from_column_major_slice(&outputs, outputs.len(), 1).to_owned()
    }

    fn linearize(
        &self,
        x: MatRef<'_, f64>,
    ) -> impl FnMut(Range<usize>, MatMut<'_, f64>, MatMut<'_, f64>) {
        let steps = decode_steps(x);
        let mut sensitivities = self.start_sensitivities(Arch::new());
        move |rows, outputs, jacobian| sensitivities.evaluate(&steps[rows], outputs, jacobian)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input_sequence::tests::make_irregular_inputs;
    use ml_train::stream;

    #[test]
    fn sensitivities_match_finite_differences_at_every_simd_level() {
        let mut rng = stream(1, 0);
        let inputs = make_irregular_inputs(&mut rng);
        let steps = Vec::from_iter(inputs.row_steps.iter().copied().filter(|step| step % 7 != 3));
        let x = Mat::from_fn(steps.len(), 1, |row, _| steps[row] as f64);
        for (state_count, unit_count) in [(1, 0), (2, 3), (3, 8), (5, 9), (8, 17)] {
            let dimensions = Dimensions { state_count, tap_count: inputs.taps.len(), unit_count };
            let weight_count = dimensions.weight_count();
            let limit = 0.6 / (dimensions.term_count() as f64).sqrt();
            let [initial_weights, scales, offsets] = std::array::from_fn(|_| {
                (0..weight_count).map(|_| rng.random_range(-limit..limit)).collect()
            });
            let mean =
                StateSpaceMean { inputs: &inputs, dimensions, initial_weights, scales, offsets };
            let mut expected = Mat::zeros(steps.len(), weight_count);
            for index in 0..weight_count {
                let evaluate_perturbed = |delta: f64| {
                    let mut perturbed = mean.clone();
                    perturbed.offsets[index] += delta;
                    perturbed.evaluate(x.as_ref())
                };
                let derivatives = (evaluate_perturbed(1e-4) - evaluate_perturbed(-1e-4)) / 2e-4;
                expected.col_mut(index).copy_from(derivatives.col(0));
            }
            for arch in mlp_core::detect_simd_levels() {
                let mut outputs = Mat::zeros(steps.len(), 1);
                let mut jacobian = Mat::zeros(steps.len(), weight_count);
                let mut sensitivities = mean.start_sensitivities(arch);
                for rows in [0..1, 1..40, 40..steps.len()] {
                    let outputs = outputs.get_mut(rows.clone(), ..);
                    let jacobian = jacobian.get_mut(rows.clone(), ..);
                    sensitivities.evaluate(&steps[rows], outputs, jacobian);
                }
                let output_error = (outputs - mean.evaluate(x.as_ref())).norm_max();
                assert!(output_error < 1e-13, "{output_error} for {dimensions:?}");
                let jacobian_error = (jacobian - &expected).norm_max();
                assert!(jacobian_error < 1e-8, "{jacobian_error} for {dimensions:?}");
            }
        }
    }
}
