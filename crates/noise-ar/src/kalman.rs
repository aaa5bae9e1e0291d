//! The Kalman recursion for the state mean, batched over columns, and its adjoint.

use crate::Whitener;
use crate::gains::iter_outputs;
use crate::plan::{Step, Transition};

/// The AR order from which a SIMD dot product is faster for a single column.
const MIN_SIMD_ORDER: usize = 12;

/// The state means of a batch of columns, at index `state_index · lane_count + lane`.
#[derive(Clone, Debug, Default)]
pub struct StateMean {
    pub values: Vec<f64>,
    scratch: Vec<f64>,
}

impl StateMean {
    #[inline(always)]
    pub fn reset(&mut self, state_dim: usize, lane_count: usize) {
        for buffer in [&mut self.values, &mut self.scratch] {
            buffer.clear();
            buffer.resize(state_dim * lane_count, 0.0);
        }
    }
}

impl Whitener<'_> {
    /// s ← F s.
    #[inline(always)]
    pub(crate) fn predict_state(
        &self,
        transition: &Transition,
        state: &mut StateMean,
        lane_count: usize,
    ) {
        let (output_count, lag_count) = (self.plan.output_count, self.plan.lag_count);
        for output in 0..output_count {
            for new_lag in 0..transition.new_lag_count {
                let weights = &self.transitions.weights[transition.weights_offset
                    + (output * transition.new_lag_count + new_lag) * lag_count..][..lag_count];
                let target = &mut state.scratch[(new_lag * output_count + output) * lane_count..]
                    [..lane_count];
                if output_count * lane_count == 1 && lag_count >= MIN_SIMD_ORDER {
                    target[0] = crate::filter::dot(self.arch, weights, &state.values);
                    continue;
                }
                let latest = &state.values[output * lane_count..][..lane_count];
                target
                    .iter_mut()
                    .zip(latest)
                    .for_each(|(target, value)| *target = weights[0] * value);
                for (lag, weight) in weights.iter().enumerate().skip(1) {
                    let lagged =
                        &state.values[(lag * output_count + output) * lane_count..][..lane_count];
                    target
                        .iter_mut()
                        .zip(lagged)
                        .for_each(|(target, value)| *target += weight * value);
                }
            }
        }
        if transition.new_lag_count < lag_count {
            let shifted =
                &mut state.scratch[transition.new_lag_count * output_count * lane_count..];
            shifted.copy_from_slice(&state.values[..shifted.len()]);
        }
        std::mem::swap(&mut state.values, &mut state.scratch);
    }

    /// s ← Fᵀ s, for one column.
    #[inline(always)]
    pub(crate) fn predict_adjoint(&self, transition: &Transition, state: &mut StateMean) {
        let (output_count, lag_count) = (self.plan.output_count, self.plan.lag_count);
        for output in 0..output_count {
            for lag in 0..lag_count {
                let mut sum = state
                    .values
                    .get((lag + transition.new_lag_count) * output_count + output)
                    .copied()
                    .unwrap_or(0.0);
                for new_lag in 0..transition.new_lag_count {
                    let weight = self.transitions.weights[transition.weights_offset
                        + (output * transition.new_lag_count + new_lag) * lag_count
                        + lag];
                    sum += weight * state.values[new_lag * output_count + output];
                }
                state.scratch[lag * output_count + output] = sum;
            }
        }
        std::mem::swap(&mut state.values, &mut state.scratch);
    }

    /// Runs the prediction and updates of `step`. `get_innovation` receives the output, the lane,
    /// the prediction and 1/√variance, and returns the observation minus the prediction.
    #[inline(always)]
    pub(crate) fn apply_step(
        &self,
        step: &Step,
        state: &mut StateMean,
        lane_count: usize,
        mut get_innovation: impl FnMut(usize, usize, f64, f64) -> f64,
    ) {
        self.predict_state(&self.plan.transitions[step.transition as usize], state, lane_count);
        let uncertain_indices = &self.plan.uncertain_indices[step.uncertain_range.clone()];
        for (observation_index, output) in
            iter_outputs(step.observed, self.plan.output_count).enumerate()
        {
            let gain_record = &self.gains.values
                [step.gains_offset + observation_index * (uncertain_indices.len() + 1)..]
                [..uncertain_indices.len() + 1];
            let innovations = &mut state.scratch[..lane_count];
            let predictions = &state.values[output * lane_count..][..lane_count];
            for (lane, (innovation, &prediction)) in
                innovations.iter_mut().zip(predictions).enumerate()
            {
                *innovation = get_innovation(output, lane, prediction, gain_record[0]);
            }
            for (&state_index, gain) in uncertain_indices.iter().zip(&gain_record[1..]) {
                let target =
                    state.values[state_index as usize * lane_count..][..lane_count].iter_mut();
                target
                    .zip(&*innovations)
                    .for_each(|(target, innovation)| *target += gain * innovation);
            }
        }
    }

    /// The adjoint of the updates of `step`, for one column. `get_adjoint` returns the adjoint of
    /// an output's standardized innovation. `visit` receives the output, the offset of its gain
    /// record, the adjoint of the updated state, and the adjoint of the observation.
    #[inline(always)]
    pub(crate) fn update_adjoint(
        &self,
        step: &Step,
        adjoint: &mut StateMean,
        get_adjoint: impl Fn(usize) -> f64,
        mut visit: impl FnMut(usize, usize, &[f64], f64),
    ) {
        let uncertain_indices = &self.plan.uncertain_indices[step.uncertain_range.clone()];
        let mut offset =
            step.gains_offset + step.observed.count_ones() as usize * (uncertain_indices.len() + 1);
        for output in iter_outputs(step.observed, self.plan.output_count).rev() {
            offset -= uncertain_indices.len() + 1;
            let gain_record = &self.gains.values[offset..][..uncertain_indices.len() + 1];
            let mut observation_adjoint = get_adjoint(output) * gain_record[0];
            for (&state_index, gain) in uncertain_indices.iter().zip(&gain_record[1..]) {
                observation_adjoint += gain * adjoint.values[state_index as usize];
            }
            visit(output, offset, &adjoint.values, observation_adjoint);
            adjoint.values[output] -= observation_adjoint;
        }
    }
}
