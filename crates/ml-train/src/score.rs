//! Rao's score test for added columns, which needs no refit.

use crate::columns::compute_gram;
use crate::laplace::factorize_inverse;
use crate::{Data, Error, Fit, Parameters};
use argument_checks::check_size;
use faer::{Col, Mat, MatRef};
use noise_ar::Whitener;
use statrs::distribution::{ChiSquared, ContinuousCDF};

/// The result of a χ² test.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ChiSquareTest {
    /// The test statistic.
    pub statistic: f64,
    /// The degrees of freedom.
    pub df: usize,
    /// The upper-tail probability; 1 if `df` is 0.
    pub p_value: f64,
}

impl ChiSquareTest {
    /// Computes the p-value of `statistic` with `df` degrees of freedom.
    pub fn new(statistic: f64, df: usize) -> Self {
        let p_value = ChiSquared::new(df as f64)
            .ok()
            .filter(|_| statistic > 0.0)
            .map_or(1.0, |distribution| distribution.sf(statistic));
        Self { statistic, df, p_value }
    }
}

/// Tests whether the `extra` columns, in the layout of [`Whitener`], explain variation in the
/// residuals that the network's weights cannot.
pub fn run_score_test(
    data: &Data,
    fit: &Fit,
    extra: MatRef<'_, f64>,
) -> Result<ChiSquareTest, Error> {
    let Parameters { network, noise, prior_precisions } = &fit.parameters;
    let (weight_count, extra_count) =
        (network.weights().len(), extra.ncols() / noise.output_count());
    check_size("extra.nrows()", data.row_count(), extra.nrows())?;
    check_size("extra.ncols()", extra_count * noise.output_count(), extra.ncols())?;
    let (plan, laplace) = (data.plan(noise.family())?, fit.laplace(data)?);
    let gram =
        compute_gram(data, &Whitener::new(noise, &plan)?, network, extra) * laplace.data_weight;
    let (residual_index, prior_precisions) =
        (weight_count + extra_count, prior_precisions.for_architecture(network.architecture()));

    let projection = laplace.covariance_factor.transpose()
        * gram.get(..weight_count, weight_count..residual_index);
    let negative_gradient = Col::from_fn(weight_count, |i| {
        gram[(i, residual_index)] - prior_precisions[i] * network.weights()[i]
    });
    let score = gram.get(weight_count..residual_index, residual_index)
        - projection.transpose() * (laplace.covariance_factor.transpose() * negative_gradient);
    let information = gram.get(weight_count..residual_index, weight_count..residual_index)
        - projection.transpose() * &projection;
    // A column in the span of the Jacobian leaves only rounding error, so it is not tested.
    let independent: Vec<usize> = (0..extra_count)
        .filter(|&i| information[(i, i)] > 1e-9 * gram[(weight_count + i, weight_count + i)])
        .collect();
    if independent.is_empty() {
        return Ok(ChiSquareTest::new(0.0, 0));
    }
    let (covariance_factor, _) = factorize_inverse(
        Mat::from_fn(independent.len(), independent.len(), |i, j| {
            information[(independent[i], independent[j])]
        })
        .as_ref(),
    )?;
    let standardized =
        covariance_factor.transpose() * Col::from_fn(independent.len(), |i| score[independent[i]]);
    Ok(ChiSquareTest::new(standardized.squared_norm_l2(), covariance_factor.ncols()))
}
