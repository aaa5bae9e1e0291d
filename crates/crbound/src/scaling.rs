//! Column-wise affine scaling of a matrix.

use faer::{Mat, MatRef};
use ml_train::{Standardizer, compute_outlier_fences};

#[derive(Clone, Debug)]
pub struct Scaling {
    pub columns: Vec<Standardizer>,
}

impl Scaling {
    /// Returns the scaling that gives each column of `values` zero mean and unit variance.
    pub fn fit_standard(values: MatRef<'_, f64>) -> Self {
        let fit_column = |column| {
            Standardizer::from_values((0..values.nrows()).map(|row| values[(row, column)]))
        };
        Self { columns: (0..values.ncols()).map(fit_column).collect() }
    }

    /// Returns the scaling that maps the range of each column of `values` to [−1, 1].
    pub fn fit_min_max(values: MatRef<'_, f64>) -> Self {
        let columns = Self::fit_standard(values).columns;
        Self::from_ranges(&Vec::from_iter(columns.iter().map(|scale| (scale.min, scale.max))))
    }

    /// Returns the scaling that maps each of `ranges` to [−1, 1].
    pub fn from_ranges(ranges: &[(f64, f64)]) -> Self {
        // Standardizing a sample of two values maps them to −1 and 1.
        let fit_endpoints =
            |&(low, high): &(f64, f64)| Standardizer::from_values([low, high].into_iter());
        Self { columns: ranges.iter().map(fit_endpoints).collect() }
    }

    pub fn apply(&self, values: MatRef<'_, f64>) -> Mat<f64> {
        Mat::from_fn(values.nrows(), values.ncols(), |i, j| {
            let scale = &self.columns[j];
            // A constant maps to exactly zero, so that rounding error is not mistaken for signal.
            if scale.is_constant() { 0.0 } else { scale.standardize(values[(i, j)]) }
        })
    }

    pub fn apply_inverse(&self, values: MatRef<'_, f64>) -> Mat<f64> {
        Mat::from_fn(values.nrows(), values.ncols(), |i, j| {
            self.columns[j].unstandardize(values[(i, j)])
        })
    }
}

/// Scales each column to zero mean and unit variance. A constant column becomes zero.
pub fn standardize(values: MatRef<'_, f64>) -> Mat<f64> {
    Scaling::fit_standard(values).apply(values)
}

/// Clips outliers before standardizing, so that one extreme value cannot dominate the variance.
pub fn clip_and_standardize(values: MatRef<'_, f64>) -> Mat<f64> {
    let mut clipped = values.to_owned();
    for column in clipped.col_iter_mut() {
        let (low, high) = compute_outlier_fences(column.as_ref().iter().copied());
        column.iter_mut().for_each(|value| *value = value.clamp(low, high));
    }
    standardize(clipped.as_ref())
}
