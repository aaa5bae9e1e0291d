//! Blockwise sums over whitened columns, which never store the full rows-by-weights matrix.

use crate::likelihood::segment_row_count;
use crate::parallel::MIN_PARALLEL_WORK;
use crate::{Data, MeanFunction};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use mlp_core::split_into_blocks;
use noise_ar::{FilterState, Whitener};
use std::cell::Cell;
use std::ops::Range;

thread_local! {
    /// Buffers for the raw and whitened blocks, reused because page faults would cost as much as
    /// filling them.
    static BUFFERS: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

/// Sums a function of `column_count` weighted, whitened columns over blocks of rows, in a fixed
/// order.
///
/// Each thread calls `make_writer` for a closure that writes at most [`mlp_core::BLOCK_ROWS`] rows
/// of the raw columns, in the layout of [`Whitener`]. If `is_sequential`, a single writer receives
/// every row once, in order. `accumulate` receives the total, of shape `result_shape`, and a block
/// of innovations with the outputs stacked vertically.
pub fn sum_whitened<Write: FnMut(Range<usize>, MatMut<'_, f64>)>(
    data: &Data,
    whitener: &Whitener<'_>,
    column_count: usize,
    result_shape: (usize, usize),
    is_sequential: bool,
    make_writer: impl Fn() -> Write + Sync,
    accumulate: impl Fn(MatMut<'_, f64>, MatRef<'_, f64>) + Sync,
) -> Mat<f64> {
    let (plan, output_count) = (whitener.plan(), whitener.noise().output_count());
    let (height, width) = (segment_row_count(plan), column_count * output_count);
    let sum_range = |range: Range<usize>| {
        let (mut total, mut write, mut filter_state) =
            (Mat::zeros(result_shape.0, result_shape.1), make_writer(), FilterState::default());

        let mut buffer = BUFFERS.take();
        buffer.resize(buffer.len().max(2 * height * width + 8), 0.0);
        let alignment_offset = buffer.as_ptr().align_offset(64).min(8);
        let (raw, whitened) = buffer[alignment_offset..].split_at_mut(height * width);
        let mut start = range.start - whitener.burn_in_row_count(range.start);
        let mut written = 0..0usize;
        while start < range.end {
            let is_burn_in = start < range.start;
            let end = if is_burn_in { range.start } else { range.end };
            let first_row = start - plan.lookback_row_count(start);
            let rows = start..end.min(first_row + height);
            // The end of the previous block is this block's lookback.
            let reused_row_count = written.end.saturating_sub(first_row);
            if reused_row_count > 0 {
                let lookback = written.len() - reused_row_count..written.len();
                raw.chunks_mut(height).for_each(|column| column.copy_within(lookback.clone(), 0));
            }
            written = first_row..rows.end;
            let mut raw = MatMut::from_column_major_slice_mut(raw, height, width)
                .subrows_mut(0, rows.end - first_row);
            for block_rows in split_into_blocks(first_row + reused_row_count..rows.end) {
                let mut block =
                    raw.rb_mut().subrows_mut(block_rows.start - first_row, block_rows.len());
                write(block_rows.clone(), block.rb_mut());
                data.apply_sqrt_weights(block_rows.start, block);
            }
            let padded_len = rows.len().next_multiple_of(8);
            let whitened = &mut whitened[..padded_len * width];
            let (out, mut padding) =
                MatMut::from_column_major_slice_mut(whitened, padded_len, width)
                    .split_at_row_mut(rows.len());
            padding.fill(0.0);
            start = rows.end;
            whitener.whiten_block(rows, raw.as_ref(), out, &mut filter_state);
            if !is_burn_in {
                accumulate(
                    total.as_mut(),
                    MatRef::from_column_major_slice(
                        whitened,
                        padded_len * output_count,
                        column_count,
                    ),
                );
            }
        }
        BUFFERS.set(buffer);
        total
    };

    let row_work = output_count * (result_shape.0 * result_shape.1 / 2 + 8 * column_count);
    if is_sequential {
        sum_range(0..plan.row_count())
    } else {
        sum_tree(&whitener.partition_for_threads(height), row_work, &sum_range)
    }
}

fn sum_tree(
    partitions: &[Range<usize>],
    row_work: usize,
    sum_range: &(impl Fn(Range<usize>) -> Mat<f64> + Sync),
) -> Mat<f64> {
    let rows = partitions[0].start..partitions[partitions.len() - 1].end;
    if partitions.len() == 1 || rows.len() * row_work < 8 * MIN_PARALLEL_WORK {
        return sum_range(rows);
    }
    let (left, right) = partitions.split_at(partitions.len() / 2);
    let (mut left, right) = rayon::join(
        || sum_tree(left, row_work, sum_range),
        || sum_tree(right, row_work, sum_range),
    );
    left += right;
    left
}

/// Returns the Gram matrix of the whitened columns: the Jacobian, `extra`, then the residual.
pub(crate) fn compute_gram(
    data: &Data,
    whitener: &Whitener<'_>,
    mean: &impl MeanFunction,
    extra: MatRef<'_, f64>,
) -> Mat<f64> {
    let output_count = mean.output_count();
    let weight_count = mean.weights().len();
    let column_count = weight_count + extra.ncols() / output_count + 1;
    let make_writer = || {
        let mut linearize = mean.linearize(data.x());
        move |rows: Range<usize>, out: MatMut<'_, f64>| {
            let (jacobian, remaining_columns) = out.split_at_col_mut(weight_count * output_count);
            let (mut extra_columns, mut residuals) =
                remaining_columns.split_at_col_mut(extra.ncols());
            linearize(rows.clone(), residuals.rb_mut(), jacobian);
            extra_columns.copy_from(extra.get(rows.clone(), ..));
            faer::zip!(residuals, data.y().get(rows, ..))
                .for_each(|faer::unzip!(residual, y)| *residual = y - *residual);
        }
    };
    let result_shape = (column_count, column_count);
    let mut gram = sum_whitened(
        data,
        whitener,
        column_count,
        result_shape,
        mean.is_sequential(),
        make_writer,
        |total, block| {
            let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            triangular::matmul(
                total,
                lower,
                Accum::Add,
                block.transpose(),
                full,
                block,
                full,
                1.0,
                Par::Seq,
            );
        },
    );
    for column in 1..column_count {
        (0..column).for_each(|row| gram[(row, column)] = gram[(column, row)]);
    }
    gram
}
