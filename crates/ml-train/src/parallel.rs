//! Parallel helpers and random streams whose results do not depend on the thread count.

use faer::{Mat, MatMut, MatRef};
use mlp_core::{BLOCK_ROWS, Network};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use std::ops::Range;

/// The number of multiply-adds below which threading overhead exceeds the speedup.
pub(crate) const MIN_PARALLEL_WORK: usize = 400_000;

/// Returns the independent random number generator of `job` under `seed`.
pub fn stream(seed: u64, job: u64) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(job);
    rng
}

/// Builds a matrix whose row ranges `fill_rows` writes. It runs in parallel if `row_work`, the
/// multiply-adds per row, makes that faster.
pub fn map_rows(
    row_count: usize,
    column_count: usize,
    row_work: usize,
    fill_rows: impl Fn(Range<usize>, MatMut<'_, f64>) + Sync,
) -> Mat<f64> {
    fn fill_recursively(
        start: usize,
        out: MatMut<'_, f64>,
        row_work: usize,
        fill_rows: &(impl Fn(Range<usize>, MatMut<'_, f64>) + Sync),
    ) {
        let row_count = out.nrows();
        if row_count <= 4 * BLOCK_ROWS || row_count * row_work < MIN_PARALLEL_WORK {
            return fill_rows(start..start + row_count, out);
        }
        let middle = (row_count / 2).next_multiple_of(BLOCK_ROWS);
        let (top, bottom) = out.split_at_row_mut(middle);
        rayon::join(
            || fill_recursively(start, top, row_work, fill_rows),
            || fill_recursively(start + middle, bottom, row_work, fill_rows),
        );
    }
    let mut out = Mat::zeros(row_count, column_count);
    fill_recursively(0, out.as_mut(), row_work, &fill_rows);
    out
}

/// Estimates the multiply-adds of one row's forward pass.
pub(crate) fn estimate_row_work(architecture: &mlp_core::Architecture) -> usize {
    architecture.weight_count() + 20 * architecture.unit_count()
}

/// [`Network::predict`] on all threads.
pub fn predict(network: &Network, x: MatRef<'_, f64>) -> Mat<f64> {
    let architecture = network.architecture();
    map_rows(
        x.nrows(),
        architecture.output_count(),
        estimate_row_work(architecture),
        |rows, mut out| out.copy_from(network.predict(x.get(rows, ..))),
    )
}
