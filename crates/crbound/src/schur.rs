//! Adding inputs one at a time: equation 6, extended to correlated noise by Schur complements.

use crate::algebra::{COLLINEARITY_TOLERANCE, gram};
use faer::{Col, Mat, MatRef};
use std::sync::OnceLock;

/// A noise variance below this fraction of an input's signal power is rounding error.
const MIN_NOISE_TO_SIGNAL: f64 = 1e-20;
/// Conditioning on its original leaves a duplicate input at most this fraction of its power.
const DUPLICATE_TOLERANCE: f64 = 1e-8;

/// Every input's gradient and noise, conditional on the noise of the inputs added so far.
///
/// The targets are whitened, so the prior information is the identity.
#[derive(Clone, Debug)]
pub struct SchurState {
    /// For each input, R with RᵀR = mean(g gᵀ) for its gradient g. All come from one QR
    /// factorization, so they combine linearly as the gradients do.
    gradient_factors: Vec<Mat<f64>>,
    /// Each input's cached mean(g gᵀ), which is invalidated when its gradient changes.
    gradient_moments: Vec<OnceLock<Mat<f64>>>,
    noise_covariance: Mat<f64>,
    /// Column j expresses the innovation of input j as a combination of the original inputs.
    innovation_coefficients: Mat<f64>,
    /// Each input's signal power and noise variance before any conditioning.
    initial_powers: Vec<(f64, f64)>,
    /// The sum of mean(g gᵀ) / variance over the added inputs.
    pub information: Mat<f64>,
    /// The number of added inputs, excluding duplicates and constants.
    pub rank: usize,
    /// The first added input that has signal but no noise.
    pub noise_free_input: Option<usize>,
}

impl SchurState {
    /// `jacobian` has the layout of [`crate::SignalModel::compute_jacobian`], with each row scaled
    /// by the square root of its node's weight.
    pub fn new(jacobian: MatRef<'_, f64>, noise_covariance: MatRef<'_, f64>) -> Self {
        let input_count = noise_covariance.nrows();
        let target_count = jacobian.ncols() / input_count;
        let r = jacobian.qr().thin_R().to_owned();
        let gradient_factors: Vec<_> = (0..input_count)
            .map(|j| Mat::from_fn(r.nrows(), target_count, |row, i| r[(row, i * input_count + j)]))
            .collect();
        Self {
            gradient_moments: vec![OnceLock::new(); input_count],
            initial_powers: (0..input_count)
                .map(|j| (gradient_factors[j].squared_norm_l2(), noise_covariance[(j, j)]))
                .collect(),
            gradient_factors,
            noise_covariance: noise_covariance.to_owned(),
            innovation_coefficients: Mat::identity(input_count, input_count),
            information: Mat::zeros(target_count, target_count),
            rank: 0,
            noise_free_input: None,
        }
    }

    fn gradient_moment(&self, input: usize) -> &Mat<f64> {
        self.gradient_moments[input].get_or_init(|| gram(self.gradient_factors[input].as_ref()))
    }

    /// Returns the conditional variance below which `input` counts as noise-free.
    fn min_variance(&self, input: usize) -> f64 {
        let (signal, noise) = self.initial_powers[input];
        COLLINEARITY_TOLERANCE * noise + MIN_NOISE_TO_SIGNAL * signal
    }

    /// Returns the conditional noise variance of `input`, or `None` for a duplicate or a constant.
    fn compute_pivot(&self, input: usize) -> Option<f64> {
        let ((signal, noise), min_variance) =
            (self.initial_powers[input], self.min_variance(input));
        let has_signal = || {
            self.gradient_factors[input].squared_norm_l2() > DUPLICATE_TOLERANCE * (signal + noise)
        };
        let variance = self.noise_covariance[(input, input)];
        (variance > min_variance || has_signal()).then_some(variance.max(min_variance))
    }

    /// Returns the information and the rank that adding `inputs` would give.
    pub fn compute_information_with(&self, inputs: &[usize]) -> (Mat<f64>, usize) {
        match inputs {
            [] => (self.information.clone(), self.rank),
            &[input] => self.compute_pivot(input).map_or_else(
                || self.compute_information_with(&[]),
                |pivot| (&self.information + self.gradient_moment(input) / pivot, self.rank + 1),
            ),
            [first, remaining @ ..] => {
                let mut state = self.clone();
                state.add_input(*first);
                state.compute_information_with(remaining)
            }
        }
    }

    pub fn add_inputs(&mut self, inputs: &[usize]) {
        for &input in inputs {
            self.add_input(input);
        }
    }

    /// Adds `input`, and returns the coefficients of its unit-variance innovation in terms of the
    /// original inputs. Returns `None` for a duplicate or a constant.
    pub fn add_input(&mut self, input: usize) -> Option<Col<f64>> {
        let pivot = self.compute_pivot(input)?;
        if pivot <= self.min_variance(input) {
            self.noise_free_input.get_or_insert(input);
        }
        self.information += self.gradient_moment(input) / pivot;
        let factor = self.gradient_factors[input].clone();
        let coefficients = self.innovation_coefficients.col_as_slice(input).to_vec();
        let covariances = self.noise_covariance.col_as_slice(input).to_vec();
        for other in (0..covariances.len()).filter(|&j| j == input || covariances[j] != 0.0) {
            let multiplier = if other == input { 1.0 } else { covariances[other] / pivot };
            let eliminate = |values: &mut [f64], pivot_values: &[f64]| {
                values.iter_mut().zip(pivot_values).for_each(|(a, b)| *a -= multiplier * b);
            };
            for target in 0..factor.ncols() {
                let column = self.gradient_factors[other].col_as_slice_mut(target);
                eliminate(column, factor.col_as_slice(target));
            }
            eliminate(self.innovation_coefficients.col_as_slice_mut(other), &coefficients);
            eliminate(self.noise_covariance.col_as_slice_mut(other), &covariances);
            self.gradient_moments[other].take();
        }
        self.noise_covariance.row_mut(input).fill(0.0);
        self.rank += 1;
        Some(coefficients.iter().map(|coefficient| coefficient / pivot.sqrt()).collect())
    }
}
