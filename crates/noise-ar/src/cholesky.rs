//! A covariance and its Cholesky factor, with unconstrained coordinates for an optimizer.

use crate::Error;
use argument_checks::check_size;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, MatRef, Par, Side};

/// A positive definite matrix and its lower Cholesky factor L, both in row-major order.
///
/// Row i of the coordinates is Lᵢⱼ/Lᵢᵢ for j < i and then log Lᵢᵢ, so that only the logarithms
/// depend on the outputs' units.
#[derive(Clone, Debug)]
pub struct CholeskyCovariance {
    pub dim: usize,
    pub lower: Vec<f64>,
    pub matrix: Vec<f64>,
}

/// Compares the matrices only: they determine the factors up to rounding.
impl PartialEq for CholeskyCovariance {
    fn eq(&self, other: &Self) -> bool {
        self.matrix == other.matrix
    }
}

pub fn coordinate_count(dim: usize) -> usize {
    dim * (dim + 1) / 2
}

fn iter_lower_triangle(dim: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..dim).flat_map(|i| (0..=i).map(move |j| (i, j)))
}

impl CholeskyCovariance {
    /// Factorizes the lower triangle of `matrix`. `name` identifies it in errors.
    pub fn new(name: &'static str, matrix: MatRef<'_, f64>) -> Result<Self, Error> {
        let dim = matrix.nrows();
        check_size("the covariance's column count", dim, matrix.ncols())?;
        let llt = matrix.llt(Side::Lower).map_err(|_| Error::NotPositiveDefinite { name })?;
        let mut lower = vec![0.0; dim * dim];
        for (i, j) in iter_lower_triangle(dim) {
            lower[i * dim + j] = llt.L()[(i, j)];
        }
        // Store `matrix` unchanged, so that a round trip through `view` and `new` is exact.
        let entry =
            |index: usize| matrix[((index / dim).max(index % dim), (index / dim).min(index % dim))];
        Ok(Self {
            matrix: (0..dim * dim).map(entry).collect(),
            ..Self::from_lower(name, dim, lower)?
        })
    }

    pub fn from_coordinates(
        name: &'static str,
        dim: usize,
        coordinates: &[f64],
    ) -> Result<Self, Error> {
        let mut lower = vec![0.0; dim * dim];
        for i in 0..dim {
            let row = &coordinates[coordinate_count(i)..][..=i];
            let pivot = row[i].exp();
            for j in 0..i {
                lower[i * dim + j] = row[j] * pivot;
            }
            lower[i * dim + i] = pivot;
        }
        Self::from_lower(name, dim, lower)
    }

    fn from_lower(name: &'static str, dim: usize, lower: Vec<f64>) -> Result<Self, Error> {
        let mut matrix = vec![0.0; dim * dim];
        for (i, j) in iter_lower_triangle(dim) {
            let entry = (0..=j).map(|k| lower[i * dim + k] * lower[j * dim + k]).sum();
            matrix[i * dim + j] = entry;
            matrix[j * dim + i] = entry;
        }
        let is_valid_row =
            |i: usize| lower[i * dim + i].powi(2).is_normal() && matrix[i * dim + i].is_finite();
        if !(0..dim).all(is_valid_row) {
            return Err(Error::NotPositiveDefinite { name });
        }
        Ok(Self { dim, lower, matrix })
    }

    pub fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.matrix, self.dim, self.dim)
    }

    pub fn pivot(&self, i: usize) -> f64 {
        self.lower[i * self.dim + i]
    }

    pub fn to_coordinates(&self) -> impl Iterator<Item = f64> + '_ {
        iter_lower_triangle(self.dim).map(|(i, j)| match i == j {
            true => self.pivot(i).ln(),
            false => self.lower[i * self.dim + j] / self.pivot(i),
        })
    }

    /// Approximates the diagonal of the per-row Fisher information of the coordinates.
    pub fn approximate_information(&self) -> impl Iterator<Item = f64> + '_ {
        iter_lower_triangle(self.dim).map(|(i, j)| match i == j {
            true => 1.0 + self.matrix[i * self.dim + i] / self.pivot(i).powi(2),
            false => 1.0,
        })
    }

    /// Returns the inverse per-row Fisher information of the coordinates. The entries of E in L (I
    /// + E) are independent, with variance 1 below the diagonal and ½ on it.
    pub fn approximate_inverse_information(&self) -> Mat<f64> {
        let (count, dim) = (coordinate_count(self.dim), self.dim);
        let mut covariance_factor = Mat::<f64>::zeros(count, count);
        for (column, (k, j)) in iter_lower_triangle(dim).enumerate() {
            let std_dev = if k == j { 0.5f64.sqrt() } else { 1.0 };
            for i in k..dim {
                covariance_factor[(coordinate_count(i) + j, column)] =
                    std_dev * self.lower[i * dim + k] / self.pivot(i);
            }
            // The off-diagonal coordinates of row k are also divided by its pivot.
            for previous_column in (0..k).filter(|_| k == j) {
                covariance_factor[(coordinate_count(k) + previous_column, column)] =
                    -std_dev * self.lower[k * dim + previous_column] / self.pivot(k);
            }
        }
        &covariance_factor * covariance_factor.transpose()
    }

    /// For each output, its variance divided by its conditional variance given the other outputs.
    pub fn variance_inflation_factors(&self) -> Vec<f64> {
        let mut inverse = Mat::zeros(self.dim, self.dim);
        let lower = MatRef::from_row_major_slice(&self.lower, self.dim, self.dim);
        invert_lower_triangular(inverse.as_mut(), lower, Par::Seq);
        Vec::from_iter(
            (0..self.dim).map(|i| self.view()[(i, i)] * inverse.col(i).squared_norm_l2()),
        )
    }

    /// Converts `matrix_gradient` to the gradient with respect to the coordinates, and appends it
    /// to `out`.
    pub fn backpropagate(&self, matrix_gradient: &[f64], out: &mut Vec<f64>) {
        let dim = self.dim;
        let symmetrize =
            |i: usize, k: usize| matrix_gradient[i * dim + k] + matrix_gradient[k * dim + i];
        for i in 0..dim {
            let mut log_pivot_gradient = 0.0;
            for j in 0..=i {
                let entry: f64 = (j..dim).map(|k| symmetrize(i, k) * self.lower[k * dim + j]).sum();
                log_pivot_gradient += entry * self.lower[i * dim + j];
                out.push(if j < i { entry * self.pivot(i) } else { log_pivot_gradient });
            }
        }
    }
}
