//! Vectors of numbers for plots and tables.

use faer::MatRef;

pub fn copy_column(values: MatRef<'_, f64>, index: usize) -> Vec<f64> {
    values.col(index).iter().copied().collect()
}

/// Returns the midpoints of `count` equal subintervals of a range.
pub fn compute_midpoints((low, high): (f64, f64), count: usize) -> Vec<f64> {
    (0..count).map(|index| low + (high - low) * (index as f64 + 0.5) / count as f64).collect()
}

/// Returns 1, 2, …, `count`.
pub fn count_from_one(count: usize) -> Vec<f64> {
    (1..=count).map(|number| number as f64).collect()
}
