//! Register-tiled matrix products on a block's columns, generic over the SIMD level.

use crate::BLOCK_ROWS;
use pulp::Simd;

/// Rows are processed in pairs of vectors, so blocks are padded to twice the widest vector.
pub const ROW_ALIGNMENT: usize = 16;

/// A units-by-inputs weight matrix. Swapping the strides transposes it.
#[derive(Clone, Copy)]
pub struct StridedWeights<'a> {
    pub values: &'a [f64],
    pub unit_stride: usize,
    pub input_stride: usize,
}

/// Returns the first `vector_count` SIMD vectors of column `index`.
#[inline(always)]
pub fn column_vectors<S: Simd>(
    columns: &[S::f64s],
    index: usize,
    vector_count: usize,
) -> &[S::f64s] {
    &columns[index * (BLOCK_ROWS / S::F64_LANES)..][..vector_count]
}

/// Sets each vector of `out` to `activation(offset in out, Σ weight · input column)`.
#[inline(always)]
pub fn dense_forward<S: Simd>(
    simd: S,
    out: &mut [S::f64s],
    columns: &[S::f64s],
    input_columns: &[usize],
    weights: StridedWeights<'_>,
    vector_count: usize,
    activation: impl Fn(usize, S::f64s) -> S::f64s + Copy,
) {
    let unit_count = out.len() / (BLOCK_ROWS / S::F64_LANES);
    let mut unit = 0;
    while unit < unit_count {
        unit += match unit_count - unit {
            1 => dense_forward_tile::<S, 1>(
                simd,
                out,
                unit,
                columns,
                input_columns,
                weights,
                vector_count,
                activation,
            ),
            2 | 3 => dense_forward_tile::<S, 2>(
                simd,
                out,
                unit,
                columns,
                input_columns,
                weights,
                vector_count,
                activation,
            ),
            _ => dense_forward_tile::<S, 4>(
                simd,
                out,
                unit,
                columns,
                input_columns,
                weights,
                vector_count,
                activation,
            ),
        };
    }
}

#[inline(always)]
#[allow(clippy::too_many_arguments)]
fn dense_forward_tile<S: Simd, const TILE_UNITS: usize>(
    simd: S,
    out: &mut [S::f64s],
    first_unit: usize,
    columns: &[S::f64s],
    input_columns: &[usize],
    weights: StridedWeights<'_>,
    vector_count: usize,
    activation: impl Fn(usize, S::f64s) -> S::f64s,
) -> usize {
    let stride = BLOCK_ROWS / S::F64_LANES;
    for pair in 0..vector_count / 2 {
        let mut sums = [[simd.splat_f64s(0.0); 2]; TILE_UNITS];
        for (index, input_column) in input_columns.iter().enumerate() {
            let values = &columns[input_column * stride + 2 * pair..][..2];
            for (unit, sums) in sums.iter_mut().enumerate() {
                let weight = simd.splat_f64s(
                    weights.values
                        [(first_unit + unit) * weights.unit_stride + index * weights.input_stride],
                );
                sums[0] = simd.mul_add_e_f64s(weight, values[0], sums[0]);
                sums[1] = simd.mul_add_e_f64s(weight, values[1], sums[1]);
            }
        }
        for (unit, sums) in sums.iter().enumerate() {
            let offset = (first_unit + unit) * stride + 2 * pair;
            let target = &mut out[offset..][..2];
            (target[0], target[1]) = (activation(offset, sums[0]), activation(offset + 1, sums[1]));
        }
    }
    TILE_UNITS
}

/// Adds the dot product of each unit's column of `deltas` with each input column to `gradient`,
/// which is units by inputs in row-major order.
#[inline(always)]
pub fn accumulate_weight_gradient<S: Simd>(
    simd: S,
    gradient: &mut [f64],
    deltas: &[S::f64s],
    columns: &[S::f64s],
    input_columns: &[usize],
    vector_count: usize,
) {
    let unit_count = gradient.len() / input_columns.len();
    let mut unit = 0;
    while unit < unit_count {
        unit += match unit_count - unit {
            1 => accumulate_gradient_tiles::<S, 1, 4>(
                simd,
                gradient,
                unit,
                deltas,
                columns,
                input_columns,
                vector_count,
            ),
            2 | 3 => accumulate_gradient_tiles::<S, 2, 3>(
                simd,
                gradient,
                unit,
                deltas,
                columns,
                input_columns,
                vector_count,
            ),
            _ => accumulate_gradient_tiles::<S, 4, 2>(
                simd,
                gradient,
                unit,
                deltas,
                columns,
                input_columns,
                vector_count,
            ),
        };
    }
}

#[inline(always)]
fn accumulate_gradient_tiles<S: Simd, const TILE_UNITS: usize, const TILE_INPUTS: usize>(
    simd: S,
    gradient: &mut [f64],
    first_unit: usize,
    deltas: &[S::f64s],
    columns: &[S::f64s],
    input_columns: &[usize],
    vector_count: usize,
) -> usize {
    let mut delta_vectors = [&deltas[..vector_count]; TILE_UNITS];
    for (unit, delta_vectors) in delta_vectors.iter_mut().enumerate() {
        *delta_vectors = column_vectors::<S>(deltas, first_unit + unit, vector_count);
    }
    for (tile, tile_columns) in input_columns.chunks(TILE_INPUTS).enumerate() {
        // A partial last tile repeats a column and discards the extra sums.
        let mut input_vectors = [&columns[..vector_count]; TILE_INPUTS];
        for (index, input_vectors) in input_vectors.iter_mut().enumerate() {
            *input_vectors = column_vectors::<S>(
                columns,
                tile_columns[index.min(tile_columns.len() - 1)],
                vector_count,
            );
        }
        let mut sums = [[simd.splat_f64s(0.0); TILE_UNITS]; TILE_INPUTS];
        for vector in 0..vector_count {
            for index in 0..TILE_INPUTS {
                for unit in 0..TILE_UNITS {
                    sums[index][unit] = simd.mul_add_e_f64s(
                        delta_vectors[unit][vector],
                        input_vectors[index][vector],
                        sums[index][unit],
                    );
                }
            }
        }
        for (index, sums) in sums.iter().enumerate() {
            if index < tile_columns.len() {
                for (unit, &sum) in sums.iter().enumerate() {
                    gradient
                        [(first_unit + unit) * input_columns.len() + tile * TILE_INPUTS + index] +=
                        simd.reduce_sum_f64s(sum);
                }
            }
        }
    }
    TILE_UNITS
}
