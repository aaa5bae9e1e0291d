//! The congruence transform T X Tᵀ for the sparse matrix T of one transition, and its adjoint.

use crate::plan::{Plan, Transition};

/// A non-zero entry of T. For a lag that only shifts, `weight_index` is `None` and the entry is 1.
struct SparseEntry {
    row: usize,
    column: usize,
    weight_index: Option<usize>,
}

#[derive(Default)]
pub struct CongruenceTransform {
    entries: Vec<SparseEntry>,
    row_count: usize,
    column_count: usize,
    partial_product: Vec<f64>,
    transposed_product: Vec<f64>,
}

#[inline(always)]
fn add_row(target: &mut [f64], factor: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target += factor * source);
}

impl CongruenceTransform {
    /// Builds T. `uncertain` yields (column, state index) for the components that are uncertain
    /// before `transition`; the rows are the first `row_count` components that are uncertain after
    /// it.
    #[inline]
    pub fn prepare(
        &mut self,
        plan: &Plan,
        transition: &Transition,
        uncertain: impl Iterator<Item = (usize, u32)>,
        row_count: usize,
        column_count: usize,
    ) {
        (self.row_count, self.column_count) = (row_count, column_count);
        self.entries.clear();
        let output_count = plan.output_count as u32;
        let mut shifted_row = transition.new_lag_count * plan.output_count;
        for (column, state_index) in uncertain {
            let (lag, output) =
                ((state_index / output_count) as usize, (state_index % output_count) as usize);
            for new_lag in 0..transition.new_lag_count {
                let weight_index = Some(
                    transition.weights_offset
                        + (output * transition.new_lag_count + new_lag) * plan.lag_count
                        + lag,
                );
                self.entries.push(SparseEntry {
                    row: new_lag * plan.output_count + output,
                    column,
                    weight_index,
                });
            }
            if lag + transition.new_lag_count < plan.lag_count && shifted_row < row_count {
                self.entries.push(SparseEntry { row: shifted_row, column, weight_index: None });
                shifted_row += 1;
            }
        }
    }

    /// Transposes `partial_product`, which has `width` columns, into `transposed_product`.
    fn transpose_product(&mut self, width: usize) {
        self.transposed_product.clear();
        for column in 0..width {
            self.transposed_product.extend(self.partial_product.iter().skip(column).step_by(width));
        }
    }

    fn clear_product(&mut self) {
        self.partial_product.clear();
        self.partial_product.resize(self.row_count * self.column_count, 0.0);
    }

    /// out += sign · T X Tᵀ, for symmetric X.
    #[inline]
    pub fn add(&mut self, weights: &[f64], x: &[f64], sign: f64, out: &mut [f64]) {
        let (row_count, column_count) = (self.row_count, self.column_count);
        self.clear_product();
        for entry in &self.entries {
            let value = entry.weight_index.map_or(1.0, |index| weights[index]);
            add_row(
                &mut self.partial_product[entry.row * column_count..][..column_count],
                value,
                &x[entry.column * column_count..],
            );
        }
        self.transpose_product(column_count);
        for entry in &self.entries {
            let value = sign * entry.weight_index.map_or(1.0, |index| weights[index]);
            add_row(
                &mut out[entry.row * row_count..][..row_count],
                value,
                &self.transposed_product[entry.column * row_count..],
            );
        }
    }

    /// out += sign · Tᵀ Y T, for symmetric Y.
    #[inline]
    pub fn add_transposed(&mut self, weights: &[f64], y: &[f64], sign: f64, out: &mut [f64]) {
        let (row_count, column_count) = (self.row_count, self.column_count);
        self.clear_product();
        for entry in &self.entries {
            let value = sign * entry.weight_index.map_or(1.0, |index| weights[index]);
            add_row(
                &mut self.partial_product[entry.column * row_count..][..row_count],
                value,
                &y[entry.row * row_count..],
            );
        }
        self.transpose_product(row_count);
        for entry in &self.entries {
            let value = entry.weight_index.map_or(1.0, |index| weights[index]);
            add_row(
                &mut out[entry.column * column_count..][..column_count],
                value,
                &self.transposed_product[entry.row * column_count..],
            );
        }
    }

    /// The adjoint of [`Self::add`]: accumulates into `x_gradient` and `weight_gradient`.
    #[inline]
    pub fn backpropagate(
        &mut self,
        weights: &[f64],
        x: &[f64],
        sign: f64,
        out_gradient: &[f64],
        x_gradient: &mut [f64],
        weight_gradient: &mut [f64],
    ) {
        self.add_transposed(weights, out_gradient, sign, x_gradient);
        for entry in &self.entries {
            if let Some(index) = entry.weight_index {
                let row =
                    &self.transposed_product[entry.row * self.column_count..][..self.column_count];
                let dot_product: f64 = row
                    .iter()
                    .zip(&x[entry.column * self.column_count..])
                    .map(|(a, b)| a * b)
                    .sum();
                weight_gradient[index] += 2.0 * dot_product;
            }
        }
    }
}
