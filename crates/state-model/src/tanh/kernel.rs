//! One step of the tanh form and its Jacobian, generic over the SIMD level.

use super::dimensions::Dimensions;
use crate::resampler::StepKind;
use crate::step::{EquationValues, LANES, StepKernel, StepValues, clamp_term, load, store};
use mlp_core::tanh;
use pulp::Simd;

/// A model's weights, transposed so that hidden units and equations map to SIMD lanes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TanhKernel {
    pub dimensions: Dimensions,
    /// Element `group * source_count + source` holds that source's weights to [`LANES`] units.
    unit_weights: Vec<[f64; LANES]>,
    /// Each term's weights in all equations.
    equation_weights: Vec<EquationValues>,
    initial_state_weights: Vec<f64>,
    pub bounds: Vec<(f64, f64)>,
}

impl TanhKernel {
    /// Creates a kernel from `weights` and `bounds` as in [`crate::Parameters`].
    pub fn new(dimensions: Dimensions, weights: &[f64], bounds: &[(f64, f64)]) -> Self {
        let (unit_count, source_count) = (dimensions.unit_count, dimensions.source_count());
        let mut unit_weights = vec![[0.0; LANES]; unit_count.div_ceil(LANES) * source_count];
        for unit in 0..unit_count {
            for (source, &weight) in weights[dimensions.unit_weights(unit)].iter().enumerate() {
                unit_weights[unit / LANES * source_count + source][unit % LANES] = weight;
            }
        }
        let mut equation_weights = vec![EquationValues::default(); dimensions.term_count()];
        for equation in 0..=dimensions.state_count {
            let row = &weights[dimensions.equation_weights(equation)];
            for (term, &weight) in row.iter().enumerate() {
                equation_weights[term][equation] = weight;
            }
        }
        Self {
            dimensions,
            unit_weights,
            equation_weights,
            initial_state_weights: weights[dimensions.initial_state_weights(0).start..].to_vec(),
            bounds: bounds.to_vec(),
        }
    }

    /// Writes to `jacobian` the equations' derivatives at `values`, with respect to each state and
    /// then each hidden unit's pre-activation.
    #[inline(always)]
    pub fn compute_jacobian<S: Simd>(
        &self,
        simd: S,
        values: &StepValues,
        jacobian: &mut [EquationValues],
    ) {
        let Dimensions { state_count, unit_count, .. } = self.dimensions;
        let source_count = self.dimensions.source_count();
        let (state_columns, unit_columns) = jacobian.split_at_mut(state_count);
        for offset in (0..=state_count).step_by(S::F64_LANES) {
            let units =
                self.equation_weights[source_count..].iter().zip(&values.terms[source_count..]);
            for (column, (weights, activation)) in unit_columns.iter_mut().zip(units) {
                let derivative = simd.splat_f64s(1.0 - activation * activation);
                store::<S>(column, offset, simd.mul_f64s(load::<S>(weights, offset), derivative));
            }
            for (state, column) in state_columns.iter_mut().enumerate() {
                let mut sum = load::<S>(&self.equation_weights[state], offset);
                for (unit, unit_column) in unit_columns[..unit_count].iter().enumerate() {
                    let weight =
                        self.unit_weights[unit / LANES * source_count + state][unit % LANES];
                    let derivatives = load::<S>(unit_column, offset);
                    sum = simd.mul_add_e_f64s(derivatives, simd.splat_f64s(weight), sum);
                }
                store::<S>(column, offset, sum);
            }
        }
    }
}

impl StepKernel for TanhKernel {
    fn allocate_values(&self) -> StepValues {
        let Dimensions { state_count, tap_count, unit_count } = self.dimensions;
        StepValues::new(state_count, tap_count, unit_count)
    }

    #[inline(always)]
    fn step<S: Simd>(&self, simd: S, values: &mut StepValues, kind: StepKind, taps: &[f64]) {
        let state_count = self.dimensions.state_count;
        let (states, clamped_taps) = values.terms.split_at_mut(state_count);
        for (tap, (clamped, &value)) in clamped_taps.iter_mut().zip(taps).enumerate() {
            *clamped = clamp_term(&self.bounds, state_count + tap, value);
        }
        for (state, current) in states.iter_mut().enumerate() {
            let value = match kind {
                StepKind::Start => {
                    let stride = taps.len() + 1;
                    let weights = &self.initial_state_weights[state * stride..][..stride];
                    weights.iter().zip(&*clamped_taps).map(|(weight, term)| weight * term).sum()
                }
                StepKind::Advance => values.next_states[state],
                StepKind::Replace => *current,
            };
            *current = clamp_term(&self.bounds, state, value);
        }

        // Summing in reverse adds the states last, which shortens the dependency chain between
        // steps.
        let (sources, units) = values.terms.split_at_mut(self.dimensions.source_count());
        for offset in (0..self.dimensions.unit_count).step_by(S::F64_LANES) {
            let group = &self.unit_weights[offset / LANES * sources.len()..][..sources.len()];
            let mut sum = simd.splat_f64s(0.0);
            for (weights, &value) in group.iter().zip(&*sources).rev() {
                let weights = load::<S>(weights, offset % LANES);
                sum = simd.mul_add_e_f64s(weights, simd.splat_f64s(value), sum);
            }
            store::<S>(units, offset, tanh(simd, sum));
        }
        let (linear_weights, nonlinear_weights) = self.equation_weights.split_at(sources.len());
        for offset in (0..=state_count).step_by(S::F64_LANES) {
            let mut sum = simd.splat_f64s(0.0);
            for (weights, &value) in linear_weights.iter().zip(&*sources).rev() {
                sum = simd.mul_add_e_f64s(load::<S>(weights, offset), simd.splat_f64s(value), sum);
            }
            for (weights, &value) in nonlinear_weights.iter().zip(&*units) {
                sum = simd.mul_add_e_f64s(load::<S>(weights, offset), simd.splat_f64s(value), sum);
            }
            store::<S>(&mut values.next_states, offset, sum);
        }
        values.output = values.next_states[state_count];
    }
}
