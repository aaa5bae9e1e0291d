//! Tests of the bounds' assumptions on a signal model's residuals.
//!
//! Each test estimates the relative error that a violation would cause in the Fisher information.
//! It rejects when that estimate exceeds its critical value by [`INFORMATION_TOLERANCE`].

use crate::Diagnostic;
use crate::algebra::{
    argmin, column_means, compute_innovations, compute_whitener, dot, gram, mean, select_rows,
};
use crate::blocks::Blocks;
use crate::legendre::LegendreBasis;
use crate::scaling::{Scaling, standardize};
use faer::{Col, Mat, MatRef};
use statrs::distribution::{ChiSquared, ContinuousCDF};
use statrs::function::erf::erf;
use std::f64::consts::SQRT_2;

const INFORMATION_TOLERANCE: f64 = 0.05;
/// The false-positive rate that a test would have without the tolerance.
const SIGNIFICANCE_LEVEL: f64 = 1e-4;
/// The polynomial degree of the smooth test of normality.
const NORMALITY_TEST_DEGREE: usize = 6;
const MAX_SMOOTH_TEST_TERMS: usize = 700;
const MAX_NEIGHBOUR_ROWS: usize = 3000;
/// Rows count as autocorrelated only if the lag-1 autocorrelation exceeds this.
const MIN_AUTOCORRELATION: f64 = 0.2;

/// Returns the critical value of a χ² statistic with `df` degrees of freedom.
pub fn chi_square_threshold(df: usize) -> f64 {
    ChiSquared::new(df as f64)
        .map_or(0.0, |distribution| distribution.inverse_cdf(1.0 - SIGNIFICANCE_LEVEL))
}

/// Maps standard normal values to uniform values on [−1, 1].
pub fn map_gaussian_to_uniform(z: MatRef<'_, f64>) -> Mat<f64> {
    Mat::from_fn(z.nrows(), z.ncols(), |i, j| erf(z[(i, j)] / SQRT_2))
}

/// Applies Neyman's smooth test of uniformity on [−1, 1]ᴹ, with polynomials up to `degree`. Returns
/// the χ² divergence of the rows of `u`, and its degrees of freedom.
pub fn measure_non_uniformity(u: MatRef<'_, f64>, degree: usize) -> (f64, usize) {
    let basis = LegendreBasis::with_max_degree(u.ncols(), degree, MAX_SMOOTH_TEST_TERMS);
    let means = column_means(basis.evaluate(u).as_ref());
    (dot(&means[1..], &means[1..]), means.len() - 1)
}

/// Returns the largest lag-1 autocorrelation of a column of `values`, or 0 if none is positive.
/// The rows have no times here, so they count as consecutive.
pub fn compute_max_autocorrelation(values: MatRef<'_, f64>) -> f64 {
    let z = standardize(values);
    (0..z.ncols())
        .map(|j| {
            noise_ar::estimate_lag1_autocorrelation(z.col_as_slice(j), std::iter::repeat(&1.0))
        })
        .fold(0.0, f64::max)
}

/// Returns whether any column of `values` has a substantial and significant lag-1 autocorrelation.
pub fn is_autocorrelated(values: MatRef<'_, f64>) -> bool {
    let critical_value = (chi_square_threshold(1) / values.nrows() as f64).sqrt();
    compute_max_autocorrelation(values) > MIN_AUTOCORRELATION.max(critical_value)
}

/// The residual tests for one sample of the targets.
pub struct ResidualTests<'a> {
    blocks: &'a Blocks,
    /// Pairs of rows that are nearest neighbours in the targets. They come from different blocks,
    /// so that autocorrelated noise is not mistaken for lack of fit.
    neighbour_pairs: Vec<(usize, usize)>,
    /// Orthonormal polynomials of degree 1 and 2 in the targets.
    variance_regressors: Mat<f64>,
}

impl<'a> ResidualTests<'a> {
    pub fn new(theta: MatRef<'_, f64>, blocks: &'a Blocks) -> Self {
        let (rows, _) = blocks.subsample(MAX_NEIGHBOUR_ROWS);
        let points = compute_innovations(standardize(select_rows(theta, &rows).as_ref()).as_ref());
        let find_pair = |index: usize| {
            let exclude_same_block = |&row: &usize| {
                if blocks.are_in_same_block(rows[index], row) { f64::INFINITY } else { 0.0 }
            };
            let mut distances: Vec<f64> = rows.iter().map(exclude_same_block).collect();
            for column in (0..points.ncols()).map(|j| points.col_as_slice(j)) {
                for (distance, value) in distances.iter_mut().zip(column) {
                    *distance += (value - column[index]).powi(2);
                }
            }
            argmin(distances).map(|nearest| (rows[index], rows[nearest]))
        };
        let basis = LegendreBasis::with_max_degree(theta.ncols(), 2, 1 + 4 * theta.ncols());
        let terms = basis.evaluate(Scaling::fit_min_max(theta).apply(theta).as_ref());
        Self {
            blocks,
            neighbour_pairs: (0..rows.len()).filter_map(find_pair).collect(),
            variance_regressors: compute_innovations(standardize(terms.get(.., 1..)).as_ref()),
        }
    }

    /// Returns the first test that `noise`, the unit-variance innovation of `input`, fails.
    /// Normality is tested only if the input `has_signal`.
    pub fn diagnose(&self, input: usize, noise: &[f64], has_signal: bool) -> Option<Diagnostic> {
        if self.has_lack_of_fit(noise) {
            Some(Diagnostic::LackOfFit(input))
        } else if self.is_heteroscedastic(noise) {
            Some(Diagnostic::Heteroscedastic(input))
        } else {
            (has_signal && self.is_non_gaussian(noise))
                .then_some(Diagnostic::NonGaussianNoise(input))
        }
    }

    /// Tests the correlation between neighbours, which is the unmodelled signal's variance
    /// fraction.
    fn has_lack_of_fit(&self, noise: &[f64]) -> bool {
        let products: Vec<f64> =
            self.neighbour_pairs.iter().map(|&(a, b)| noise[a] * noise[b]).collect();
        // The factor 2 allows for mutual neighbours: most pairs occur twice.
        let critical_value = (2.0 * chi_square_threshold(1) / products.len() as f64).sqrt();
        mean(&products) > INFORMATION_TOLERANCE + critical_value
    }

    /// Tests the relative variance of the noise variance, by which the mean precision increases.
    fn is_heteroscedastic(&self, noise: &[f64]) -> bool {
        let (mut relative_variance, mut sampling_variance) = (0.0, 0.0);
        for regressor in self.variance_regressors.col_iter() {
            let products: Vec<f64> =
                regressor.iter().zip(noise).map(|(term, z)| term * (z * z - 1.0)).collect();
            relative_variance += mean(&products).powi(2);
            sampling_variance += self.blocks.estimate_standard_error(&products).powi(2);
        }
        let df = self.variance_regressors.ncols();
        let critical_value = chi_square_threshold(df) * sampling_variance / df as f64;
        relative_variance > INFORMATION_TOLERANCE + critical_value
    }

    fn is_non_gaussian(&self, noise: &[f64]) -> bool {
        let row_count = noise.len() as f64;
        let variance_inflation =
            (self.blocks.estimate_standard_error(noise).powi(2) * row_count).max(1.0);
        let u = map_gaussian_to_uniform(MatRef::from_column_major_slice(noise, noise.len(), 1));
        let (divergence, df) = measure_non_uniformity(u.as_ref(), NORMALITY_TEST_DEGREE);
        divergence * row_count > chi_square_threshold(df) * variance_inflation
            && estimate_excess_information(noise) > INFORMATION_TOLERANCE
    }
}

/// Returns the fraction by which the Fisher information for location of the unit-variance `noise`
/// exceeds that of Gaussian noise, which is the minimum.
///
/// For any score function ψ the information is at least `E[ψ′]² / E[ψ²]`. This maximizes that ratio
/// over linear combinations of a few functions.
fn estimate_excess_information(noise: &[f64]) -> f64 {
    const FUNCTION_COUNT: usize = 6;
    let mut values = Mat::zeros(noise.len(), FUNCTION_COUNT);
    let mut derivative_sums = Col::<f64>::zeros(FUNCTION_COUNT);
    for (row, &z) in noise.iter().enumerate() {
        let (wide_tanh, narrow_tanh) = ((0.5 * z).tanh(), (2.0 * z).tanh());
        let gaussian = (-0.5 * z * z).exp();
        let functions: [_; FUNCTION_COUNT] = [
            (1.0, 0.0),
            (z, 1.0),
            (wide_tanh, 0.5 * (1.0 - wide_tanh * wide_tanh)),
            (narrow_tanh, 2.0 * (1.0 - narrow_tanh * narrow_tanh)),
            (gaussian, -z * gaussian),
            (z * gaussian, (1.0 - z * z) * gaussian),
        ];
        for (function, (value, derivative)) in functions.into_iter().enumerate() {
            values[(row, function)] = value;
            derivative_sums[function] += derivative;
        }
    }
    let whitened = compute_whitener(gram(values.as_ref()).as_ref()).transpose() * derivative_sums;
    whitened.squared_norm_l2() / noise.len() as f64 - 1.0
}
