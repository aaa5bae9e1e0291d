//! The interface of a fitted mean function.

use faer::{Mat, MatRef};

/// A function of the features, fitted once or once for each cross-validation fold.
///
/// Its uncertainty is given by a `covariance_factor` R, where R Rᵀ is the covariance of the first
/// fold's weights. A model without R has only the variance between folds, and keeps the defaults of
/// the last two methods.
pub trait FittedMean: Sync {
    /// The output count times the fold count.
    fn column_count(&self) -> usize;

    /// Returns each fold's value at each row of `features`, in column `fold * output_count + output`.
    fn predict_folds(&self, features: MatRef<'_, f64>) -> Mat<f64>;

    /// The feature columns that the model reads, with duplicates.
    fn feature_columns(&self) -> Vec<usize>;

    /// Whether the model's dimensions agree with each other, `output_count` and `covariance_factor`.
    fn is_valid(&self, output_count: usize, covariance_factor: Option<MatRef<'_, f64>>) -> bool;

    /// Returns the variance of the first fold's `values` (rows by outputs).
    fn compute_variance(
        &self,
        _covariance_factor: MatRef<'_, f64>,
        _features: MatRef<'_, f64>,
        values: MatRef<'_, f64>,
    ) -> Mat<f64> {
        Mat::zeros(values.nrows(), values.ncols())
    }

    /// Returns the gradient of Σ coefficient · value with respect to the first fold's weights
    /// (weights by outputs). `coefficients` is rows by outputs.
    fn compute_sum_gradient(
        &self,
        _features: MatRef<'_, f64>,
        coefficients: MatRef<'_, f64>,
    ) -> Mat<f64> {
        Mat::zeros(0, coefficients.ncols())
    }
}
