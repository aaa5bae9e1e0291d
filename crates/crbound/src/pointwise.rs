//! Batched operations on one small matrix per node. Each matrix is flattened to a row, so that the
//! operations vectorize across nodes.

use crate::algebra::dot;
use faer::{Col, Mat};

/// Matrices are inverted in chunks of about this many entries, which fit in the cache.
const CHUNK_ENTRIES: usize = 1 << 16;

/// Adds g gᵀ to each of `matrices`, where `gradients[i]` holds gᵢ at every node.
pub fn add_outer_products(matrices: &mut Mat<f64>, gradients: &[Col<f64>]) {
    let size = gradients.len();
    for (entry, column) in matrices.col_iter_mut().enumerate() {
        faer::zip!(column, &gradients[entry / size], &gradients[entry % size])
            .for_each(|faer::unzip!(sum, a, b)| *sum += a * b);
    }
}

/// Returns A J Aᵀ for each J in `matrices`.
pub fn apply_congruence(matrices: &Mat<f64>, a: &Mat<f64>) -> Mat<f64> {
    let size = a.nrows();
    // Applying J ↦ (J Aᵀ)ᵀ twice gives A J Aᵀ.
    let multiply_and_transpose = |matrices: &Mat<f64>| {
        let mut result = Mat::zeros(matrices.nrows(), size * size);
        for i in 0..size {
            let product = matrices.subcols(i * size, size) * a.transpose();
            for j in 0..size {
                result.col_as_slice_mut(j * size + i).copy_from_slice(product.col_as_slice(j));
            }
        }
        result
    };
    multiply_and_transpose(&multiply_and_transpose(matrices))
}

/// Returns the mean of (I + J)⁻¹ over the J in `matrices`, with `weights` that sum to one.
pub fn average_inverses(matrices: &Mat<f64>, weights: &[f64]) -> Mat<f64> {
    let size = matrices.ncols().isqrt();
    let chunk_size = (CHUNK_ENTRIES / matrices.ncols()).next_multiple_of(8).max(8);
    let sums = weights.chunks(chunk_size).enumerate().map(|(chunk, weights)| {
        sum_inverses(matrices.subrows(chunk * chunk_size, weights.len()).to_owned(), weights)
    });
    sums.fold(Mat::zeros(size, size), |total, sum| total + sum)
}

fn sum_inverses(mut matrices: Mat<f64>, weights: &[f64]) -> Mat<f64> {
    let size = matrices.ncols().isqrt();
    let flatten_index = |i: usize, j: usize| i * size + j;
    for i in 0..size {
        matrices.col_as_slice_mut(flatten_index(i, i)).iter_mut().for_each(|value| *value += 1.0);
    }
    // In-place Gauss-Jordan elimination. Positive definite matrices need no pivoting.
    for pivot in 0..size {
        let replace_entry = |matrices: &mut Mat<f64>, i: usize, replacement: f64| {
            let values = matrices.col_as_slice(flatten_index(i, pivot)).to_vec();
            matrices.col_mut(flatten_index(i, pivot)).fill(replacement);
            values
        };
        let divisors = replace_entry(&mut matrices, pivot, 1.0);
        for j in 0..size {
            let pairs =
                matrices.col_as_slice_mut(flatten_index(pivot, j)).iter_mut().zip(&divisors);
            pairs.for_each(|(value, divisor)| *value /= divisor);
        }
        let pivot_row = matrices.subcols(flatten_index(pivot, 0), size).to_owned();
        for i in (0..size).filter(|&i| i != pivot) {
            let factors = replace_entry(&mut matrices, i, 0.0);
            for j in 0..size {
                let pairs = factors.iter().zip(pivot_row.col_as_slice(j));
                let values = matrices.col_as_slice_mut(flatten_index(i, j)).iter_mut();
                values.zip(pairs).for_each(|(value, (a, b))| *value -= a * b);
            }
        }
    }
    Mat::from_fn(size, size, |i, j| dot(matrices.col_as_slice(flatten_index(i, j)), weights))
}
