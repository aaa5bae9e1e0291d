//! The paper's estimators: networks with two hidden layers, from a subset of inputs to the targets.

use super::dataset::Dataset;
use crate::reproduce::sample::Sample;
use anyhow::{Result, anyhow};
use faer::{Mat, Side};
use ml_train::{Data, Estimator, Options, Starts, fit};
use mlp_core::Architecture;

/// Standardizes both matrices with the column means and variances of `training`.
fn standardize(training: &Mat<f64>, test: &Mat<f64>) -> [Mat<f64>; 2] {
    let standardizers: Vec<_> = training
        .col_iter()
        .map(|values| Sample::collect(values.iter(), |v| *v).make_standardizer())
        .collect();
    [training, test].map(|m| Mat::from_fn(m.nrows(), m.ncols(), |i, j| standardizers[j](m[(i, j)])))
}

/// Standardizes and decorrelates the columns. Nearly collinear inputs carry their information in
/// small differences, which training on the raw columns rarely finds.
fn whiten(training: &Mat<f64>, test: &Mat<f64>) -> Result<[Mat<f64>; 2]> {
    const MIN_EIGENVALUE: f64 = 1e-10;
    let standardized = standardize(training, test);
    let correlation = standardized[0].transpose() * &standardized[0] / training.nrows() as f64;
    let eigen = correlation
        .self_adjoint_eigen(Side::Lower)
        .map_err(|_| anyhow!("the eigendecomposition of the inputs' correlation matrix failed"))?;
    let whitener = Mat::from_fn(training.ncols(), training.ncols(), |i, j| {
        eigen.U()[(i, j)] / eigen.S()[j].max(MIN_EIGENVALUE).sqrt()
    });
    Ok(standardized.map(|values| values * &whitener))
}

pub struct EstimatorTrainer {
    pub hidden_sizes: [usize; 2],
    pub options: Options<'static>,
}

impl EstimatorTrainer {
    /// Trains on the inputs in `subset`, and returns each target's MSE on the test rows.
    pub fn compute_test_errors(
        &self,
        (training, test): (&Dataset, &Dataset),
        subset: &[usize],
        seed: u64,
    ) -> Result<Vec<f64>> {
        let [x, test_x] = whiten(&training.select_inputs(subset), &test.select_inputs(subset))?;
        let [theta, test_theta] = standardize(&training.theta, &test.theta);
        let architecture =
            Architecture::perceptron(subset.len(), &self.hidden_sizes, theta.ncols())?;
        let data = Data::regular(x.as_ref(), theta.as_ref())?;
        let fit =
            fit(&data, &architecture, &Estimator::Ols, Starts { count: 1, seed }, &self.options)?;
        let errors = fit.parameters.network.predict(test_x.as_ref()) - test_theta;
        let unscaled_errors =
            errors.col_iter().zip(training.theta.col_iter()).map(|(errors, target)| {
                let variance = Sample::collect(target.iter(), |value| *value).std_dev().powi(2);
                variance * errors.squared_norm_l2() / errors.nrows() as f64
            });
        Ok(unscaled_errors.collect())
    }
}
