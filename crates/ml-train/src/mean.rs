//! The interface of a trainable mean function: its values, Jacobian and parameter groups.

use crate::parallel::predict;
use faer::{Mat, MatMut, MatRef};
use mlp_core::{Block, Network, ParameterGroup};
use std::ops::Range;

/// A mean function g(x; w) that [`crate::train_mean`] can fit.
pub trait MeanFunction: Clone + Send + Sync {
    /// The number of columns of x.
    fn input_count(&self) -> usize;

    /// The number of columns of g.
    fn output_count(&self) -> usize;

    /// The weights w, which have a zero-mean prior.
    fn weights(&self) -> &[f64];

    /// Mutable access to the weights.
    fn weights_mut(&mut self) -> &mut [f64];

    /// The weight decay group of each weight.
    fn parameter_groups(&self) -> Vec<ParameterGroup>;

    /// Whether g is linear in w, so that one undamped step fits it.
    fn is_linear(&self) -> bool;

    /// Whether the weights are feasible. Training rejects a step to infeasible weights.
    fn is_admissible(&self) -> bool {
        true
    }

    /// Whether a row's value depends on earlier rows. If so, each closure from [`Self::linearize`]
    /// is called on every row exactly once, in order.
    fn is_sequential(&self) -> bool {
        false
    }

    /// Evaluates g at each row of `x`, and returns rows by outputs.
    fn evaluate(&self, x: MatRef<'_, f64>) -> Mat<f64>;

    /// Returns a closure `(rows, values, jacobian)` that writes g and its Jacobian for at most
    /// [`mlp_core::BLOCK_ROWS`] rows of `x`. Column `weight · output_count + output` of `jacobian`
    /// holds ∂output/∂weight.
    fn linearize(
        &self,
        x: MatRef<'_, f64>,
    ) -> impl FnMut(Range<usize>, MatMut<'_, f64>, MatMut<'_, f64>);
}

impl MeanFunction for Network {
    fn input_count(&self) -> usize {
        self.architecture().input_count()
    }

    fn output_count(&self) -> usize {
        self.architecture().output_count()
    }

    fn weights(&self) -> &[f64] {
        self.weights()
    }

    fn weights_mut(&mut self) -> &mut [f64] {
        self.weights_mut()
    }

    fn parameter_groups(&self) -> Vec<ParameterGroup> {
        self.architecture().parameter_groups()
    }

    fn is_linear(&self) -> bool {
        self.architecture().unit_count() == 0
    }

    fn evaluate(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        predict(self, x)
    }

    fn linearize(
        &self,
        x: MatRef<'_, f64>,
    ) -> impl FnMut(Range<usize>, MatMut<'_, f64>, MatMut<'_, f64>) {
        let mut block = Block::new(self.architecture());
        move |rows, mut values, jacobian| {
            block.forward(self.weights(), x.get(rows, ..));
            block.write_jacobian(self.weights(), jacobian);
            values.copy_from(block.outputs());
        }
    }
}
