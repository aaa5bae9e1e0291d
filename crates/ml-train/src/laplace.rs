//! The Laplace approximation to the weights' posterior: covariance and evidence.

use crate::decay::compute_penalty;
use crate::{Error, MeanFunction, map_rows};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, MatRef, Par, Side};
use mlp_core::{BLOCK_ROWS, Block, Network, ParameterGroup, split_into_blocks};

/// Eigenvalues below this fraction of the largest are treated as zero.
const RANK_TOLERANCE: f64 = 1e-13;

/// The Gaussian approximation to the weights' posterior at a fit, conditional on its noise.
///
/// The covariance is (ρ JᵀJ + A)⁻¹, undamped, where J is the whitened Jacobian and A holds the
/// prior precisions. ρ is (n − γ) / n, which corrects the bias of the fitted noise variance,
/// divided by [`crate::Options::variance_inflation`]. A singular matrix is pseudo-inverted, which
/// lowers `rank`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Laplace {
    /// R, where R Rᵀ is the covariance.
    pub covariance_factor: Mat<f64>,
    /// The numerical rank of the Hessian.
    pub rank: usize,
    /// γ, MacKay's effective number of parameters.
    pub effective_parameter_count: f64,
    /// The log marginal likelihood. `None` if a weight other than an intercept has an improper
    /// prior.
    pub log_evidence: Option<f64>,
    /// The likelihood weight ρ.
    pub data_weight: f64,
    /// Each weight's contribution to γ.
    pub(crate) effective_parameters: Vec<f64>,
}

/// Returns R, where R Rᵀ is the (pseudo-)inverse of `matrix`, and the log (pseudo-)determinant of
/// `matrix`.
pub(crate) fn factorize_inverse(matrix: MatRef<'_, f64>) -> Result<(Mat<f64>, f64), Error> {
    let dim = matrix.nrows();
    if !matrix.is_all_finite() {
        return Err(Error::Breakdown);
    }
    let scales: Vec<f64> = (0..dim)
        .map(|i| if matrix[(i, i)] > 0.0 { matrix[(i, i)].sqrt().recip() } else { 1.0 })
        .collect();
    let scaled = Mat::from_fn(dim, dim, |i, j| matrix[(i, j)] * scales[i] * scales[j]);
    let is_well_conditioned = |llt: &faer::linalg::solvers::Llt<f64>| {
        (0..dim).all(|i| llt.L()[(i, i)].powi(2) > 1e2 * RANK_TOLERANCE)
    };
    let (mut covariance_factor, log_determinant) = match scaled
        .llt(Side::Lower)
        .ok()
        .filter(is_well_conditioned)
    {
        Some(llt) => {
            let mut covariance_factor = Mat::zeros(dim, dim);
            invert_lower_triangular(covariance_factor.as_mut().transpose_mut(), llt.L(), Par::Seq);
            (covariance_factor, (0..dim).map(|i| 2.0 * llt.L()[(i, i)].ln()).sum::<f64>())
        }
        None => {
            let eigen = scaled.self_adjoint_eigen(Side::Lower).map_err(|_| Error::Breakdown)?;
            let eigenvalues = eigen.S().column_vector();
            let nullity = eigenvalues
                .iter()
                .take_while(|&&value| value <= RANK_TOLERANCE * eigenvalues[dim - 1])
                .count();
            let covariance_factor = Mat::from_fn(dim, dim - nullity, |i, j| {
                eigen.U()[(i, nullity + j)] / eigenvalues[nullity + j].sqrt()
            });
            (covariance_factor, eigenvalues.iter().skip(nullity).map(|value| value.ln()).sum())
        }
    };
    for column in 0..covariance_factor.ncols() {
        covariance_factor
            .col_as_slice_mut(column)
            .iter_mut()
            .zip(&scales)
            .for_each(|(entry, scale)| *entry *= scale);
    }
    Ok((
        covariance_factor,
        log_determinant - 2.0 * scales.iter().map(|scale| scale.ln()).sum::<f64>(),
    ))
}

/// Returns the Gauss-Newton Hessian ρ JᵀJ + A, from `gram`, whose leading block is JᵀJ.
pub(crate) fn build_hessian(
    gram: MatRef<'_, f64>,
    data_weight: f64,
    prior_precisions: &[f64],
) -> Mat<f64> {
    let dim = prior_precisions.len();
    let mut hessian = gram.get(..dim, ..dim) * data_weight;
    prior_precisions.iter().enumerate().for_each(|(i, precision)| hessian[(i, i)] += precision);
    hessian
}

impl Laplace {
    /// `log_likelihood` must already be tempered consistently with `data_weight`.
    pub(crate) fn new(
        gram: MatRef<'_, f64>,
        data_weight: f64,
        prior_precisions: &[f64],
        mean: &impl MeanFunction,
        log_likelihood: f64,
    ) -> Result<Self, Error> {
        let (covariance_factor, log_determinant) =
            factorize_inverse(build_hessian(gram, data_weight, prior_precisions).as_ref())?;
        let mut shrinkages = vec![0.0; prior_precisions.len()];
        for column in 0..covariance_factor.ncols() {
            let entries = covariance_factor.col_as_slice(column).iter().zip(prior_precisions);
            shrinkages
                .iter_mut()
                .zip(entries)
                .for_each(|(sum, (entry, alpha))| *sum += alpha * entry * entry);
        }
        let positive_precisions = prior_precisions.iter().filter(|&&alpha| alpha > 0.0);
        let intercept_count = mean
            .parameter_groups()
            .iter()
            .filter(|&&group| group == ParameterGroup::Intercept)
            .count();
        let is_prior_proper =
            positive_precisions.clone().count() + intercept_count == prior_precisions.len();
        let log_occam_factor =
            0.5 * (positive_precisions.map(|alpha| alpha.ln()).sum::<f64>() - log_determinant);
        Ok(Self {
            rank: covariance_factor.ncols(),
            effective_parameter_count: (covariance_factor.ncols() as f64
                - shrinkages.iter().sum::<f64>())
            .max(0.0),
            log_evidence: is_prior_proper.then(|| {
                log_likelihood - compute_penalty(prior_precisions, mean.weights())
                    + log_occam_factor
            }),
            data_weight,
            effective_parameters: shrinkages
                .iter()
                .map(|shrinkage| (1.0 - shrinkage).max(0.0))
                .collect(),
            covariance_factor,
        })
    }

    /// The weights' covariance.
    pub fn covariance(&self) -> Mat<f64> {
        &self.covariance_factor * self.covariance_factor.transpose()
    }
}

/// Returns the delta-method variance of each output at each row of `x`, when the weights have
/// covariance R Rᵀ with R = `covariance_factor`.
pub fn predict_mean_variance(
    network: &Network,
    covariance_factor: MatRef<'_, f64>,
    x: MatRef<'_, f64>,
) -> Mat<f64> {
    let (weights, output_count) = (network.weights(), network.architecture().output_count());
    map_rows(
        x.nrows(),
        output_count,
        output_count * weights.len() * covariance_factor.ncols(),
        |rows, mut out| {
            let mut block = Block::new(network.architecture());
            let mut jacobian = vec![0.0; BLOCK_ROWS.min(rows.len()) * output_count * weights.len()];
            for block_rows in split_into_blocks(rows.clone()) {
                let jacobian = &mut jacobian[..block_rows.len() * output_count * weights.len()];
                block.forward(weights, x.get(block_rows.clone(), ..));
                block.write_jacobian(
                    weights,
                    faer::MatMut::from_column_major_slice_mut(
                        jacobian,
                        block_rows.len(),
                        output_count * weights.len(),
                    ),
                );
                let jacobian_times_factor = MatRef::from_column_major_slice(
                    jacobian,
                    block_rows.len() * output_count,
                    weights.len(),
                ) * covariance_factor;
                let mut variances = vec![0.0; jacobian_times_factor.nrows()];
                for column in 0..jacobian_times_factor.ncols() {
                    variances
                        .iter_mut()
                        .zip(jacobian_times_factor.col_as_slice(column))
                        .for_each(|(sum, entry)| *sum += entry * entry);
                }
                out.as_mut()
                    .subrows_mut(block_rows.start - rows.start, block_rows.len())
                    .copy_from(MatRef::from_column_major_slice(
                        &variances,
                        block_rows.len(),
                        output_count,
                    ));
            }
        },
    )
}
