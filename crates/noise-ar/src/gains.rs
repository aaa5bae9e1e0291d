//! The Kalman covariance recursion over a plan's tree of steps, and its derivative.
//!
//! Observations are processed sequentially, as in the chain of conditionals of equations 18 and
//! 28-32.

use crate::congruence::CongruenceTransform;
use crate::filter::dispatch_simd;
use crate::plan::{AR_STEP, Plan, Step};
use crate::transitions::Transitions;
use crate::{Error, Noise};

use pulp::Arch;

/// Yields the outputs whose bits are set in `observed`, in ascending order.
#[inline(always)]
pub fn iter_outputs(observed: u64, output_count: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..output_count).filter(move |output| observed >> output & 1 == 1)
}

/// The Kalman gains and the filtered covariance of every step.
#[derive(Clone, Debug)]
pub struct Gains {
    pub values: Vec<f64>,
    /// The log-determinant of the covariance of all observations.
    pub log_determinant: f64,
    covariances: Vec<f64>,
    offsets: Vec<usize>,
    /// Whether every step's covariance was retained, which backpropagation requires.
    pub has_all_covariances: bool,
}

/// Prepares the transition into `step`, and returns the entry count of its parent's covariance.
pub fn prepare_step_transition(
    congruence: &mut CongruenceTransform,
    plan: &Plan,
    step: &Step,
) -> usize {
    let parent = &plan.steps[step.parent as usize];
    let parent_indices =
        plan.uncertain_indices[parent.uncertain_range.clone()].iter().copied().enumerate();
    let uncertain = parent_indices
        .filter(|&(_, state_index)| plan.remains_uncertain(state_index, parent.observed));
    congruence.prepare(
        plan,
        &plan.transitions[step.transition as usize],
        uncertain,
        step.uncertain_range.len(),
        parent.uncertain_range.len(),
    );
    parent.uncertain_range.len().pow(2)
}

impl Gains {
    /// Unless `has_all_covariances`, a covariance is dropped once its last child has used it.
    pub fn new(
        noise: &Noise,
        plan: &Plan,
        transitions: &Transitions,
        has_all_covariances: bool,
    ) -> Result<Self, Error> {
        dispatch_simd(
            Arch::new(),
            #[inline(always)]
            || Self::with_visitor(noise, plan, transitions, has_all_covariances, |_, _| ()),
        )
    }

    /// Like [`Self::new`], and calls `visit` with each step and its filtered covariance.
    #[inline(always)]
    pub fn with_visitor(
        noise: &Noise,
        plan: &Plan,
        transitions: &Transitions,
        has_all_covariances: bool,
        mut visit: impl FnMut(&Step, &[f64]),
    ) -> Result<Self, Error> {
        let mut values = vec![0.0; plan.gains_len];
        let (mut covariances, mut offsets) = (Vec::new(), Vec::with_capacity(plan.steps.len()));
        let mut log_determinant = 0.0;
        let (mut congruence, mut covariance) = (CongruenceTransform::default(), Vec::new());
        for (index, step) in plan.steps.iter().enumerate() {
            let (dim, transition) =
                (step.uncertain_range.len(), &plan.transitions[step.transition as usize]);
            let new_state_dim = transition.new_lag_count * plan.output_count;
            covariance.clear();
            covariance.resize(dim * dim, 0.0);
            for row in 0..new_state_dim {
                covariance[row * dim..][..new_state_dim].copy_from_slice(
                    &transitions.process_covariances
                        [transition.covariance_offset + row * new_state_dim..][..new_state_dim],
                );
            }
            if step.parent != AR_STEP {
                let (offset, len) = (
                    offsets[step.parent as usize],
                    prepare_step_transition(&mut congruence, plan, step),
                );
                congruence.add(
                    &transitions.weights,
                    &covariances[offset..][..len],
                    1.0,
                    &mut covariance,
                );
                let is_last_child = plan.steps[step.parent as usize].last_child as usize == index;
                if !has_all_covariances && is_last_child && offset + len == covariances.len() {
                    covariances.truncate(offset);
                }
            }
            for (observation_index, output) in
                iter_outputs(step.observed, plan.output_count).enumerate()
            {
                let variance = covariance[output * dim + output] + noise.white_variance(output);
                if !(f64::MIN_POSITIVE..f64::INFINITY).contains(&variance) {
                    return Err(Error::SINGULAR_INNOVATIONS);
                }
                log_determinant += f64::from(step.row_count) * variance.ln();
                let gain_record =
                    &mut values[step.gains_offset + observation_index * (dim + 1)..][..dim + 1];
                gain_record[0] = variance.sqrt().recip();
                let gains = &mut gain_record[1..];
                gains
                    .iter_mut()
                    .zip(&covariance[output * dim..])
                    .for_each(|(gain, entry)| *gain = entry / variance);
                for (row, gain) in gains.iter().enumerate() {
                    let entries = covariance[row * dim..][..dim].iter_mut();
                    let factor = gain * variance;
                    entries
                        .zip(&*gains)
                        .for_each(|(entry, other_gain)| *entry -= factor * other_gain);
                }
            }
            visit(step, &covariance);
            offsets.push(covariances.len());
            if has_all_covariances || step.last_child != AR_STEP {
                covariances.extend_from_slice(&covariance);
            }
        }
        Ok(Self { values, log_determinant, covariances, offsets, has_all_covariances })
    }

    /// Backpropagates the negative log-likelihood from the gains into `gradient`, and returns the
    /// gradient with respect to the white noise variances. `sums` has the layout of the gains, with
    /// the sum of squared innovations instead of 1/√variance. The caller handles [`AR_STEP`].
    #[inline(always)]
    pub fn backpropagate(
        &self,
        plan: &Plan,
        transitions: &Transitions,
        sums: &[f64],
        gradient: &mut Transitions,
    ) -> Vec<f64> {
        let mut white_gradient = vec![0.0; plan.output_count];
        let mut adjoints = vec![0.0; self.covariances.len()];
        let (mut congruence, mut column) = (CongruenceTransform::default(), Vec::new());
        for (index, step) in plan.steps.iter().enumerate().skip(1).rev() {
            let (dim, transition) =
                (step.uncertain_range.len(), &plan.transitions[step.transition as usize]);
            let (earlier_adjoints, adjoint) = adjoints.split_at_mut(self.offsets[index]);
            let adjoint = &mut adjoint[..dim * dim];
            let mut record_offset =
                step.gains_offset + step.observed.count_ones() as usize * (dim + 1);
            for output in iter_outputs(step.observed, plan.output_count).rev() {
                record_offset -= dim + 1;
                let (precision, gains) =
                    (self.values[record_offset].powi(2), &self.values[record_offset + 1..][..dim]);
                let mut variance_gradient =
                    0.5 * (f64::from(step.row_count) - sums[record_offset]) * precision;
                column.clear();
                column.resize(dim, 0.0);
                // The adjoint is symmetric, and a weighted sum of its rows is faster than dot
                // products.
                for (row, gain) in adjoint.chunks_exact(dim).zip(gains) {
                    column.iter_mut().zip(row).for_each(|(sum, entry)| *sum += gain * entry);
                }
                for row in 0..dim {
                    let adjoint_gain = column[row];
                    let direct_term = sums[record_offset + 1 + row] * precision;
                    variance_gradient += gains[row] * (adjoint_gain - direct_term);
                    column[row] = direct_term - 2.0 * adjoint_gain;
                }
                column[output] += variance_gradient;
                white_gradient[output] += variance_gradient;
                for (row, entry) in column.iter().enumerate() {
                    adjoint[row * dim + output] += 0.5 * entry;
                    adjoint[output * dim + row] += 0.5 * entry;
                }
            }
            let new_state_dim = transition.new_lag_count * plan.output_count;
            for row in 0..new_state_dim {
                let covariance_gradient = gradient.process_covariances
                    [transition.covariance_offset + row * new_state_dim..][..new_state_dim]
                    .iter_mut();
                covariance_gradient
                    .zip(&adjoint[row * dim..])
                    .for_each(|(total, term)| *total += term);
            }
            if step.parent != AR_STEP {
                let (offset, len) = (
                    self.offsets[step.parent as usize],
                    prepare_step_transition(&mut congruence, plan, step),
                );
                let parent_covariance = &self.covariances[offset..][..len];
                congruence.backpropagate(
                    &transitions.weights,
                    parent_covariance,
                    1.0,
                    adjoint,
                    &mut earlier_adjoints[offset..][..len],
                    &mut gradient.weights,
                );
            }
        }
        white_gradient
    }
}
