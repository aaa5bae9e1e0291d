//! A mean that is linear in the features.

use super::interface::FittedMean;
use crate::model::encoder::Projection;
use faer::{Mat, MatRef};

/// A linear model of the leading features.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearModel {
    /// One row per feature and a last row for the intercept; one column per fold and output. The
    /// covariance factor repeats these rows for each output.
    pub coefficients: Mat<f64>,
}

/// Returns the matrix that maps weights on `inputs` and an intercept to coefficients on the features.
fn build_expansion_matrix(inputs: &[Projection]) -> Mat<f64> {
    let feature_count = inputs.iter().flat_map(Projection::columns).max().map_or(0, |max| max + 1);
    let mut expansion = Mat::zeros(feature_count + 1, inputs.len() + 1);
    for (index, input) in inputs.iter().enumerate() {
        input.weights.iter().for_each(|&(feature, weight)| expansion[(feature, index)] += weight);
    }
    expansion[(feature_count, inputs.len())] = 1.0;
    expansion
}

impl LinearModel {
    /// Creates a model from `weights`, which has a row for each of `inputs` and one for the intercept.
    pub fn new(inputs: &[Projection], weights: MatRef<'_, f64>) -> Self {
        Self { coefficients: build_expansion_matrix(inputs) * weights }
    }

    /// Converts the covariance `factor` of the weights of [`Self::new`] to that of the coefficients.
    pub fn expand_covariance_factor(inputs: &[Projection], factor: MatRef<'_, f64>) -> Mat<f64> {
        let expansion = build_expansion_matrix(inputs);
        let (coefficient_count, weight_count) = expansion.shape();
        let output_count = factor.nrows() / weight_count;
        let mut expanded = Mat::zeros(output_count * coefficient_count, factor.ncols());
        for output in 0..output_count {
            let block = &expansion * factor.subrows(output * weight_count, weight_count);
            expanded.subrows_mut(output * coefficient_count, coefficient_count).copy_from(block);
        }
        expanded
    }
}

/// Returns `[features, 1] * coefficients`.
fn apply_affine(features: MatRef<'_, f64>, coefficients: MatRef<'_, f64>) -> Mat<f64> {
    let slope_count = coefficients.nrows() - 1;
    let mut values = features.subcols(0, slope_count) * coefficients.subrows(0, slope_count);
    for (column, intercept) in values.col_iter_mut().zip(coefficients.row(slope_count).iter()) {
        faer::zip!(column).for_each(|faer::unzip!(value)| *value += intercept);
    }
    values
}

impl FittedMean for LinearModel {
    fn column_count(&self) -> usize {
        self.coefficients.ncols()
    }

    fn predict_folds(&self, features: MatRef<'_, f64>) -> Mat<f64> {
        apply_affine(features, self.coefficients.as_ref())
    }

    fn feature_columns(&self) -> Vec<usize> {
        let slope_count = self.coefficients.nrows().saturating_sub(1);
        // The last slope counts even if it is zero, because it determines how many columns are read.
        let is_used = |&feature: &usize| {
            feature + 1 == slope_count || self.coefficients.row(feature).norm_max() > 0.0
        };
        (0..slope_count).filter(is_used).collect()
    }

    fn is_valid(&self, output_count: usize, covariance_factor: Option<MatRef<'_, f64>>) -> bool {
        let coefficient_count = self.coefficients.nrows();
        coefficient_count > 0
            && covariance_factor
                .is_none_or(|factor| factor.nrows() == output_count * coefficient_count)
    }

    fn compute_variance(
        &self,
        covariance_factor: MatRef<'_, f64>,
        features: MatRef<'_, f64>,
        values: MatRef<'_, f64>,
    ) -> Mat<f64> {
        let coefficient_count = self.coefficients.nrows();
        let mut variance = Mat::zeros(values.nrows(), values.ncols());
        for (output, mut sums) in variance.col_iter_mut().enumerate() {
            let block = covariance_factor.subrows(output * coefficient_count, coefficient_count);
            for column in apply_affine(features, block).col_iter() {
                faer::zip!(sums.as_mut(), column)
                    .for_each(|faer::unzip!(sum, entry)| *sum += entry * entry);
            }
        }
        variance
    }

    fn compute_sum_gradient(
        &self,
        features: MatRef<'_, f64>,
        coefficients: MatRef<'_, f64>,
    ) -> Mat<f64> {
        let (block_size, output_count) = (self.coefficients.nrows(), coefficients.ncols());
        let mut gradient = Mat::zeros(output_count * block_size, output_count);
        for (output, column) in coefficients.col_iter().enumerate() {
            let slope_gradient = features.subcols(0, block_size - 1).transpose() * column;
            (gradient.col_mut(output).subrows_mut(output * block_size, block_size - 1))
                .copy_from(slope_gradient);
            gradient[((output + 1) * block_size - 1, output)] = column.sum();
        }
        gradient
    }
}
