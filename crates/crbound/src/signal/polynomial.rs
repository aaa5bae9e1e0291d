//! A polynomial signal model. All inputs share one basis: with a degree per input, the difference
//! in lack of fit between two nearly collinear inputs would be mistaken for information.

use crate::algebra::{
    COLLINEARITY_TOLERANCE, compute_whitener, covariance, diagonal, gram, select_rows,
};
use crate::blocks::Blocks;
use crate::error::check_dataset;
use crate::legendre::LegendreBasis;
use crate::scaling::{Scaling, standardize};
use crate::{Dependence, Error, SignalModel};
use argument_checks::check_range;
use faer::{Mat, MatRef};
use rayon::prelude::*;

const MAX_TERMS: usize = 220;
const MAX_DEGREE: usize = 14;
const MIN_ROWS_PER_TERM: usize = 5;
/// An odd or even signal improves only at every second degree, so the search looks two ahead.
const MAX_DEGREES_WITHOUT_IMPROVEMENT: usize = 2;
const FOLD_COUNT: usize = 8;
/// An input has not converged if the last degree multiplied its error by less than this.
const MIN_CONVERGED_ERROR_RATIO: f64 = 0.8;

/// A least-squares fit on products of Legendre polynomials in the targets.
#[derive(Clone, Debug)]
pub struct Polynomial {
    target_scaling: Scaling,
    basis: LegendreBasis,
    /// W, with WWᵀ = (BᵀB)⁻¹ for the training design matrix B.
    covariance_factor: Mat<f64>,
    /// The coefficients, terms by inputs.
    coefficients: Mat<f64>,
    /// The inputs whose error was still decreasing at the highest degree with a complete basis.
    pub(crate) unconverged_inputs: Vec<usize>,
}

impl Polynomial {
    /// Regresses `x` (rows by inputs) on a polynomial of total `degree` in `theta` (rows by
    /// targets). High-order interactions are dropped to keep the basis within 220 terms.
    pub fn fit(theta: MatRef<'_, f64>, x: MatRef<'_, f64>, degree: usize) -> Result<Self, Error> {
        let basis = LegendreBasis::with_max_degree(theta.ncols(), degree, MAX_TERMS);
        check_range("degree", degree, 0..=basis.degree())?;
        Self::fit_basis(theta, x, basis)
    }

    /// Fits the degree that minimizes the determinant of the out-of-fold residual covariance.
    /// `seed` determines the folds of independent rows.
    pub fn fit_cross_validated(
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        dependence: Dependence,
        seed: u64,
    ) -> Result<Self, Error> {
        Self::select_degree(theta, x, &Blocks::new(x.nrows(), dependence, seed)?)
    }

    pub(crate) fn select_degree(
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        blocks: &Blocks,
    ) -> Result<Self, Error> {
        check_dataset(theta, x, MIN_ROWS_PER_TERM * (theta.ncols() + 1))?;
        let (u, z) = (Scaling::fit_min_max(theta).apply(theta), standardize(x));
        let folds: Vec<_> = (blocks.list_validation_rows(FOLD_COUNT).iter())
            .map(|rows| (select_rows(u.as_ref(), rows), select_rows(z.as_ref(), rows)))
            .collect();
        let min_errors = diagonal(&(covariance(z.as_ref()) * COLLINEARITY_TOLERANCE));
        let max_terms = MAX_TERMS.min(x.nrows() / MIN_ROWS_PER_TERM);
        let mut best_basis = LegendreBasis::with_max_degree(theta.ncols(), 1, usize::MAX);
        let (mut best_score, mut next_basis) = (f64::INFINITY, Some(best_basis.clone()));
        let mut complete_basis_errors = Vec::new();
        while let Some(basis) = next_basis {
            let errors: Vec<f64> =
                (cross_validate_basis(&basis, &folds).into_iter().zip(&min_errors))
                    .map(|(error, min_error)| error + min_error + 1e-300)
                    .collect();
            let score: f64 = errors.iter().map(|error| error.ln()).sum();
            // Require half a unit of log-likelihood, so that rounding error cannot raise the
            // degree.
            if score < best_score - 1.0 / x.nrows() as f64 {
                (best_score, best_basis) = (score, basis.clone());
            }
            complete_basis_errors.extend(basis.is_complete().then_some(errors));
            let max_degree = MAX_DEGREE.min(best_basis.degree() + MAX_DEGREES_WITHOUT_IMPROVEMENT);
            next_basis = basis.raise_degree(max_terms).filter(|_| basis.degree() < max_degree);
        }
        let unconverged_inputs = match complete_basis_errors.as_slice() {
            [.., previous, last] => (0..x.ncols())
                .filter(|&j| last[j] < MIN_CONVERGED_ERROR_RATIO * previous[j])
                .collect(),
            _ => Vec::new(),
        };
        Ok(Self { unconverged_inputs, ..Self::fit_basis(theta, x, best_basis)? })
    }

    /// Returns a model with the same basis, fitted to `theta` and `x`.
    pub(crate) fn refit(&self, theta: MatRef<'_, f64>, x: MatRef<'_, f64>) -> Result<Self, Error> {
        Self::fit_basis(theta, x, self.basis.clone())
    }

    fn fit_basis(
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        basis: LegendreBasis,
    ) -> Result<Self, Error> {
        check_dataset(theta, x, basis.len() + 1)?;
        let target_scaling = Scaling::fit_min_max(theta);
        let design = basis.evaluate(target_scaling.apply(theta).as_ref());
        let covariance_factor = compute_whitener(gram(design.as_ref()).as_ref());
        let solve = |x: MatRef<'_, f64>| {
            &covariance_factor * (covariance_factor.transpose() * (design.transpose() * x))
        };
        // One step of iterative refinement recovers the precision that the normal equations lose.
        let initial = solve(x);
        let coefficients = solve((x - &design * &initial).as_ref()) + initial;
        Ok(Self {
            target_scaling,
            basis,
            covariance_factor,
            coefficients,
            unconverged_inputs: Vec::new(),
        })
    }

    /// Returns the total degree.
    pub fn degree(&self) -> usize {
        self.basis.degree()
    }

    /// Returns, for each target, the basis' derivatives with respect to it times `multiplier`.
    fn multiply_derivatives(&self, theta: MatRef<'_, f64>, multiplier: &Mat<f64>) -> Vec<Mat<f64>> {
        let u = self.target_scaling.apply(theta);
        (self.target_scaling.columns.iter().enumerate())
            .map(|(target, scale)| {
                self.basis.differentiate(u.as_ref(), target) * (multiplier / scale.std_dev)
            })
            .collect()
    }
}

/// Returns each input's out-of-fold MSE over `folds`, which hold scaled targets and inputs.
///
/// With enough rows, each error is conditional on the errors of the preceding inputs: lack of fit
/// that is small relative to shared noise matters once that noise is cancelled.
fn cross_validate_basis(basis: &LegendreBasis, folds: &[(Mat<f64>, Mat<f64>)]) -> Vec<f64> {
    let moments: Vec<_> = (folds.par_iter())
        .map(|(u, x)| {
            let design = basis.evaluate(u.as_ref());
            (gram(design.as_ref()), design.transpose() * x, design)
        })
        .collect();
    let (total_gram, total_cross) = moments[1..].iter().fold(
        (moments[0].0.clone(), moments[0].1.clone()),
        |(gram_sum, cross_sum), (gram, cross, _)| (gram_sum + gram, cross_sum + cross),
    );
    let residuals: Vec<Mat<f64>> = (moments.par_iter().zip(folds))
        .map(|((gram, cross, design), (_, x))| {
            let whitener = compute_whitener((&total_gram - gram).as_ref());
            x - design * (&whitener * (whitener.transpose() * (&total_cross - cross)))
        })
        .collect();
    let row_count: usize = residuals.iter().map(Mat::nrows).sum();
    let input_count = total_cross.ncols();
    let residual_gram = (residuals.iter())
        .fold(Mat::zeros(input_count, input_count), |sum, fold| sum + gram(fold.as_ref()));
    let error_covariance = residual_gram / row_count as f64;
    if row_count < MIN_ROWS_PER_TERM * input_count {
        return diagonal(&error_covariance);
    }
    let to_variance = |&pivot: &f64| if pivot > 0.0 { pivot.powi(-2) } else { 0.0 };
    diagonal(&compute_whitener(error_covariance.as_ref())).iter().map(to_variance).collect()
}

impl SignalModel for Polynomial {
    fn input_count(&self) -> usize {
        self.coefficients.ncols()
    }

    fn target_count(&self) -> usize {
        self.target_scaling.columns.len()
    }

    fn compute_signal(&self, theta: MatRef<'_, f64>) -> Mat<f64> {
        self.basis.evaluate(self.target_scaling.apply(theta).as_ref()) * &self.coefficients
    }

    fn compute_jacobian(&self, theta: MatRef<'_, f64>) -> Mat<f64> {
        let input_count = self.input_count();
        let mut jacobian = Mat::zeros(theta.nrows(), self.target_count() * input_count);
        for (target, block) in
            self.multiply_derivatives(theta, &self.coefficients).iter().enumerate()
        {
            jacobian.subcols_mut(target * input_count, input_count).copy_from(block);
        }
        jacobian
    }

    fn fitted_parameter_count(&self) -> f64 {
        diagonal(&self.covariance_factor).iter().filter(|&&pivot| pivot != 0.0).count() as f64
    }

    /// Returns mean(∇Bᵀ(BᵀB)⁻¹∇B), where B is the design matrix.
    fn compute_gradient_covariance(&self, theta: MatRef<'_, f64>) -> Option<Mat<f64>> {
        let factors = self.multiply_derivatives(theta, &self.covariance_factor);
        Some(Mat::from_fn(self.target_count(), self.target_count(), |i, j| {
            let columns = factors[i].col_iter().zip(factors[j].col_iter());
            columns.map(|(a, b)| a.transpose() * b).sum::<f64>() / theta.nrows() as f64
        }))
    }
}
