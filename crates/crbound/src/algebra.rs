//! Dense linear algebra and summary statistics.

use crate::Error;
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Accum, Mat, MatRef, Par, Side};
pub use ml_train::{select_columns, select_rows};

/// A column is collinear with others if conditioning on them leaves this fraction of its variance.
pub const COLLINEARITY_TOLERANCE: f64 = 1e-11;

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Returns the Euclidean norm of `values` minus their mean, without intermediate overflow.
pub fn centered_norm(values: &[f64]) -> f64 {
    let center = mean(values);
    values.iter().map(|value| value - center).collect::<faer::Col<f64>>().norm_l2()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Returns the index of the first minimum.
pub fn argmin(values: impl IntoIterator<Item = f64>) -> Option<usize> {
    values.into_iter().enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}

pub fn diagonal(matrix: &Mat<f64>) -> Vec<f64> {
    matrix.diagonal().column_vector().iter().copied().collect()
}

/// Returns each column's residual on the preceding columns, scaled to unit variance. A collinear
/// column becomes zero.
pub fn compute_innovations(centered: MatRef<'_, f64>) -> Mat<f64> {
    centered * compute_whitener((gram(centered) / centered.nrows() as f64).as_ref())
}

pub fn column_means(values: MatRef<'_, f64>) -> Vec<f64> {
    values.col_iter().map(|column| column.sum() / values.nrows() as f64).collect()
}

/// Returns `values` minus their column means.
pub fn center_columns(values: MatRef<'_, f64>) -> Mat<f64> {
    let means = column_means(values);
    Mat::from_fn(values.nrows(), values.ncols(), |i, j| values[(i, j)] - means[j])
}

/// Returns the Gram matrix AᵀA.
pub fn gram(a: MatRef<'_, f64>) -> Mat<f64> {
    use BlockStructure::{Rectangular, TriangularLower};
    let mut product = Mat::zeros(a.ncols(), a.ncols());
    let (left, accum) = (a.transpose(), Accum::Replace);
    matmul(&mut product, TriangularLower, accum, left, Rectangular, a, Rectangular, 1.0, Par::Seq);
    for column in 1..a.ncols() {
        (0..column).for_each(|row| product[(row, column)] = product[(column, row)]);
    }
    product
}

/// Returns the covariance of the columns, with the row count as the divisor.
pub fn covariance(values: MatRef<'_, f64>) -> Mat<f64> {
    gram(center_columns(values).as_ref()) / values.nrows() as f64
}

pub fn invert_positive_definite(matrix: &Mat<f64>) -> Result<Mat<f64>, Error> {
    Ok(matrix.llt(Side::Lower).map_err(|_| Error::NumericalFailure)?.inverse())
}

/// Returns the inverse Cholesky factor of `gram` = AᵀA: the upper triangular W for which AW has
/// orthonormal columns. A column that is collinear with the preceding ones becomes zero. Unlike a
/// pivoted factorization, this preserves the column order.
pub fn compute_whitener(gram: MatRef<'_, f64>) -> Mat<f64> {
    let size = gram.nrows();
    let (mut factor, mut whitener) = (Mat::zeros(size, size), Mat::zeros(size, size));
    for j in 0..size {
        let factor_row = factor.get(j, ..j).transpose().to_owned();
        let schur_column = gram.get(j.., j) - factor.get(j.., ..j) * &factor_row;
        if schur_column[0] > COLLINEARITY_TOLERANCE * gram[(j, j)] {
            let scale = schur_column[0].sqrt().recip();
            factor.get_mut(j.., j).copy_from(schur_column * scale);
            let off_diagonal = whitener.get(..j, ..j) * &factor_row * -scale;
            whitener.get_mut(..j, j).copy_from(off_diagonal);
            whitener[(j, j)] = scale;
        }
    }
    whitener
}

/// Returns W with WᵀΣW = I for the targets' `covariance` Σ, or an error if Σ is singular.
pub fn compute_target_whitener(covariance: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
    let whitener = compute_whitener(covariance);
    let dependent_target = diagonal(&whitener).iter().position(|&pivot| pivot == 0.0);
    dependent_target.map_or(Ok(whitener), |target| Err(Error::DependentTarget(target)))
}
