//! Weight decay, and MacKay's evidence procedure for its prior precisions.

use mlp_core::{Architecture, ParameterGroup};

/// A Gaussian prior on the weights, which adds α w² / 2 to the cost. The intercept is not
/// penalized.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Decay {
    /// One α each for the linear, output and hidden weights, chosen by the evidence.
    #[default]
    Evidence,
    /// One fixed α for all groups. Zero gives unpenalized maximum likelihood.
    Fixed(f64),
}

/// The prior precision α of each parameter group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PriorPrecisions {
    /// The α of the linear term.
    pub linear: f64,
    /// The α of the weights from hidden units to outputs.
    pub output: f64,
    /// The α of the hidden units' input weights and biases.
    pub hidden: f64,
}

impl Default for PriorPrecisions {
    fn default() -> Self {
        Self::uniform(1.0)
    }
}

/// Each α has a weak gamma hyperprior, equivalent to one extra well-determined weight with this
/// squared value. Without it α diverges for a weakly supported term, and the confidence intervals
/// omit that term's uncertainty.
fn hyperprior_square(group: ParameterGroup) -> f64 {
    if group == ParameterGroup::Hidden { 1.0 } else { 0.03 }
}

impl PriorPrecisions {
    /// Uses `precision` for every group.
    pub fn uniform(precision: f64) -> Self {
        Self { linear: precision, output: precision, hidden: precision }
    }

    /// The α of `group`.
    pub fn precision(&self, group: ParameterGroup) -> f64 {
        match group {
            ParameterGroup::Linear => self.linear,
            ParameterGroup::Output => self.output,
            ParameterGroup::Hidden => self.hidden,
            ParameterGroup::Intercept => 0.0,
        }
    }

    /// Returns the α of each weight of `architecture`.
    pub fn for_architecture(&self, architecture: &Architecture) -> Vec<f64> {
        self.for_groups(&architecture.parameter_groups())
    }

    /// Returns the α of each of `groups`.
    pub fn for_groups(&self, groups: &[ParameterGroup]) -> Vec<f64> {
        groups.iter().map(|&group| self.precision(group)).collect()
    }

    /// MacKay's update α ← γ / ‖w‖², where γ sums `effective_parameters` over a group. Also returns
    /// the improvement in log-evidence, to second order.
    pub(crate) fn update_by_evidence(
        &self,
        groups: &[ParameterGroup],
        weights: &[f64],
        effective_parameters: &[f64],
    ) -> (Self, f64) {
        let mut improvement = 0.0;
        let mut update_group = |group: ParameterGroup| {
            let indices = (0..weights.len()).filter(|&index| groups[index] == group);
            if indices.clone().next().is_none() {
                return self.precision(group);
            }
            let effective_count =
                1.0 + indices.clone().map(|index| effective_parameters[index]).sum::<f64>();
            let sum_of_squares =
                hyperprior_square(group) + indices.map(|index| weights[index].powi(2)).sum::<f64>();
            // Limit the step: far from the optimum, the weights are a poor estimate of their prior
            // scale.
            let ratio = (effective_count / sum_of_squares / self.precision(group)).clamp(0.1, 3.0);
            improvement += 0.25 * effective_count * ratio.ln().powi(2);
            self.precision(group) * ratio
        };
        let prior_precisions = Self {
            linear: update_group(ParameterGroup::Linear),
            output: update_group(ParameterGroup::Output),
            hidden: update_group(ParameterGroup::Hidden),
        };
        (prior_precisions, improvement)
    }
}

/// Σ α w² / 2.
pub(crate) fn compute_penalty(prior_precisions: &[f64], weights: &[f64]) -> f64 {
    0.5 * prior_precisions
        .iter()
        .zip(weights)
        .map(|(alpha, weight)| alpha * weight * weight)
        .sum::<f64>()
}
