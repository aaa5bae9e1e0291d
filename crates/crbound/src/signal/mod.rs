//! Signal models: the inputs' noise-free values as a function of the targets (section III).

mod perceptron;
mod polynomial;

pub use perceptron::Perceptron;
pub use polynomial::Polynomial;

use faer::{Mat, MatRef};

/// The signal s(θ).
///
/// In each method `theta` is points by targets. A method may panic if the column count is wrong.
pub trait SignalModel: Sync {
    /// Returns the number of inputs, which is the length of s.
    fn input_count(&self) -> usize;

    /// Returns the number of targets, which is the length of θ.
    fn target_count(&self) -> usize;

    /// Returns s at each row of `theta`, points by inputs.
    fn compute_signal(&self, theta: MatRef<'_, f64>) -> Mat<f64>;

    /// Returns ∂s/∂θ at each row of `theta`. Column `target * input_count + input` holds the
    /// derivative of that input with respect to that target.
    fn compute_jacobian(&self, theta: MatRef<'_, f64>) -> Mat<f64>;

    /// Returns the degrees of freedom that fitting used per input.
    fn fitted_parameter_count(&self) -> f64 {
        0.0
    }

    /// Returns the sampling covariance of one input's fitted gradient per unit of noise variance,
    /// averaged over the rows of `theta`, targets by targets. Returns `None` if it is unknown.
    fn compute_gradient_covariance(&self, _theta: MatRef<'_, f64>) -> Option<Mat<f64>> {
        None
    }
}

/// A known signal model, defined by a closure.
#[derive(Clone, Debug)]
pub struct Exact<F> {
    input_count: usize,
    target_count: usize,
    evaluate: F,
}

impl<F: Fn(&[f64], &mut [f64], &mut [f64]) + Sync> Exact<F> {
    /// Creates a model in which `evaluate(theta, signal, jacobian)` writes `signal[input]` and
    /// `jacobian[target * input_count + input]` for one point. Both slices are initially zero.
    pub fn new(input_count: usize, target_count: usize, evaluate: F) -> Self {
        Self { input_count, target_count, evaluate }
    }

    /// Returns the matrix `[signal, jacobian]`, with one row per row of `theta`.
    fn evaluate_rows(&self, theta: MatRef<'_, f64>) -> Mat<f64> {
        let mut columns = Mat::zeros(self.input_count * (1 + self.target_count), theta.nrows());
        for (index, point) in theta.row_iter().enumerate() {
            let (signal, jacobian) = columns.col_as_slice_mut(index).split_at_mut(self.input_count);
            (self.evaluate)(&Vec::from_iter(point.iter().copied()), signal, jacobian);
        }
        columns.transpose().to_owned()
    }
}

impl<F: Fn(&[f64], &mut [f64], &mut [f64]) + Sync> SignalModel for Exact<F> {
    fn input_count(&self) -> usize {
        self.input_count
    }

    fn target_count(&self) -> usize {
        self.target_count
    }

    fn compute_signal(&self, theta: MatRef<'_, f64>) -> Mat<f64> {
        self.evaluate_rows(theta).get(.., ..self.input_count).to_owned()
    }

    fn compute_jacobian(&self, theta: MatRef<'_, f64>) -> Mat<f64> {
        self.evaluate_rows(theta).get(.., self.input_count..).to_owned()
    }
}
