//! The forward and backward passes over one cache-sized block of rows.

use crate::Architecture;
use crate::architecture::Layer;
use crate::kernels::{ROW_ALIGNMENT, StridedWeights, accumulate_weight_gradient, dense_forward};
use crate::tanh::tanh;
use faer::reborrow::ReborrowMut;
use faer::{Mat, MatMut, MatRef};
use pulp::{Arch, Simd, WithSimd};
use std::ops::Range;

/// The maximum row count of a [`Block`]. A power of two would map all columns to the same cache
/// sets.
pub const BLOCK_ROWS: usize = 240;

/// Splits `rows` into consecutive ranges of at most [`BLOCK_ROWS`] rows.
pub fn split_into_blocks(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(BLOCK_ROWS).map(move |start| start..rows.end.min(start + BLOCK_ROWS))
}

/// A workspace for the forward and backward passes over a batch of up to [`BLOCK_ROWS`] rows.
///
/// Create one per thread and reuse it: no method allocates. Methods called after [`Block::forward`]
/// must receive the same `weights`, and panic on a matrix of the wrong shape.
#[derive(Clone, Debug)]
pub struct Block {
    layers: Vec<Layer>,
    input_count: usize,
    row_count: usize,
    /// All columns, concatenated in one aligned allocation.
    activations: Mat<f64>,
    /// The gradient with respect to each pre-activation, in the layout of `activations`.
    deltas: Mat<f64>,
    /// 0, 1, 2, …: the input columns of the transposed product in backpropagation.
    identity_indices: Vec<usize>,
    arch: Arch,
}

fn column_range(first_column: usize, column_count: usize) -> Range<usize> {
    first_column * BLOCK_ROWS..(first_column + column_count) * BLOCK_ROWS
}

fn view_mut(buffer: &mut Mat<f64>, first_column: usize, column_count: usize) -> MatMut<'_, f64> {
    MatMut::from_column_major_slice_mut(
        &mut buffer.col_as_slice_mut(0)[column_range(first_column, column_count)],
        BLOCK_ROWS,
        column_count,
    )
}

fn copy_columns(mut target: MatMut<'_, f64>, source: MatRef<'_, f64>) {
    assert_eq!(target.shape(), source.shape());
    match (target.rb_mut().try_as_col_major_mut(), source.try_as_col_major()) {
        (Some(target), Some(source)) => {
            for (target, source) in target.col_iter_mut().zip(source.col_iter()) {
                target.as_slice_mut().copy_from_slice(source.as_slice());
            }
        }
        _ => target.copy_from(source),
    }
}

impl Block {
    /// Creates a workspace for `architecture` that uses the widest available SIMD level.
    pub fn new(architecture: &Architecture) -> Self {
        let column_count = 1
            + architecture.input_count()
            + architecture.unit_count()
            + architecture.output_count();
        let zeros = || Mat::zeros(column_count * BLOCK_ROWS, 1);
        let mut activations = zeros();
        view_mut(&mut activations, 0, 1).fill(1.0);
        Self {
            layers: architecture.build_layers(),
            input_count: architecture.input_count(),
            row_count: 0,
            activations,
            deltas: zeros(),
            identity_indices: (0..column_count).collect(),
            arch: Arch::new(),
        }
    }

    /// Overrides the SIMD level.
    #[doc(hidden)]
    pub fn with_arch(self, arch: Arch) -> Self {
        Self { arch, ..self }
    }

    fn output_layer(&self) -> &Layer {
        &self.layers[self.layers.len() - 1]
    }

    fn padded_row_count(&self) -> usize {
        self.row_count.next_multiple_of(ROW_ALIGNMENT)
    }

    fn view(&self, first_column: usize, column_count: usize) -> MatRef<'_, f64> {
        let values = &self.activations.col_as_slice(0)[column_range(first_column, column_count)];
        MatRef::from_column_major_slice(values, BLOCK_ROWS, column_count).subrows(0, self.row_count)
    }

    /// Runs the forward pass on `x` (rows by inputs).
    pub fn forward(&mut self, weights: &[f64], x: MatRef<'_, f64>) {
        self.row_count = x.nrows();
        let padding = self.row_count..self.padded_row_count();
        let mut input_block = view_mut(&mut self.activations, 1, self.input_count);
        copy_columns(input_block.rb_mut().subrows_mut(0, x.nrows()), x);
        if !padding.is_empty() {
            input_block.get_mut(padding, ..).fill(0.0);
        }
        self.arch.dispatch(ForwardPass { block: self, weights });
    }

    /// The outputs, rows by outputs.
    pub fn outputs(&self) -> MatRef<'_, f64> {
        self.view(self.output_layer().first_column, self.output_layer().unit_count)
    }

    /// The activations of all hidden units, rows by units.
    pub fn hidden_activations(&self) -> MatRef<'_, f64> {
        self.view(1 + self.input_count, self.output_layer().first_column - 1 - self.input_count)
    }

    /// Adds the weight gradient of Σ sensitivity · output to `gradient`. `sensitivities` is rows by
    /// outputs.
    pub fn add_gradient(
        &mut self,
        weights: &[f64],
        sensitivities: MatRef<'_, f64>,
        gradient: &mut [f64],
    ) {
        let (first_column, output_count, padding) = (
            self.output_layer().first_column,
            self.output_layer().unit_count,
            self.row_count..self.padded_row_count(),
        );
        let mut output_deltas = view_mut(&mut self.deltas, first_column, output_count);
        copy_columns(output_deltas.rb_mut().subrows_mut(0, self.row_count), sensitivities);
        if !padding.is_empty() {
            output_deltas.get_mut(padding, ..).fill(0.0);
        }
        self.arch.dispatch(BackwardPass { block: self, weights, gradient: Some(gradient) });
    }

    /// Fills `deltas` with the derivatives of `output`.
    fn backpropagate_output(&mut self, weights: &[f64], output: usize) {
        let (first_column, output_count) =
            (self.output_layer().first_column, self.output_layer().unit_count);
        for (index, output_deltas) in self.deltas.col_as_slice_mut(0)
            [column_range(first_column, output_count)]
        .chunks_mut(BLOCK_ROWS)
        .enumerate()
        {
            output_deltas.fill(f64::from(index == output));
        }
        self.arch.dispatch(BackwardPass { block: self, weights, gradient: None });
    }

    /// Writes ∂output/∂weight to column `weight · output_count + output` of `out`, which must be
    /// column-major.
    pub fn write_jacobian(&mut self, weights: &[f64], out: MatMut<'_, f64>) {
        let output_count = self.output_layer().unit_count;
        assert_eq!(out.shape(), (self.row_count, weights.len() * output_count));
        let mut out = out.try_as_col_major_mut().expect("out must be column-major");
        for output in 0..output_count {
            self.backpropagate_output(weights, output);
            let (deltas, activations) =
                (self.deltas.col_as_slice(0), self.activations.col_as_slice(0));
            let captured_out = out.rb_mut();
            self.arch.dispatch(
                #[inline(always)]
                || {
                    // Moving a capture makes the closure `FnOnce`. Otherwise it would be called
                    // through a shim that is compiled for the baseline instruction set only.
                    let mut out = captured_out;
                    let mut column = output;
                    for layer in &self.layers {
                        for delta in deltas[column_range(layer.first_column, layer.unit_count)]
                            .chunks(BLOCK_ROWS)
                        {
                            for &input_column in &layer.input_columns {
                                let target = out.rb_mut().col_mut(column).as_slice_mut();
                                for ((target, delta), activation) in target
                                    .iter_mut()
                                    .zip(delta)
                                    .zip(&activations[column_range(input_column, 1)])
                                {
                                    *target = delta * activation;
                                }
                                column += output_count;
                            }
                        }
                    }
                },
            );
        }
    }

    /// Writes ∂output/∂input to column `input · output_count + output` of `out`, which must be
    /// column-major.
    pub fn write_input_jacobian(&mut self, weights: &[f64], out: MatMut<'_, f64>) {
        let output_count = self.output_layer().unit_count;
        assert_eq!(out.shape(), (self.row_count, self.input_count * output_count));
        let mut out = out.try_as_col_major_mut().expect("out must be column-major");
        out.rb_mut().fill(0.0);
        for output in 0..output_count {
            self.backpropagate_output(weights, output);
            for layer in &self.layers {
                let deltas = self.deltas.col_as_slice(0)
                    [column_range(layer.first_column, layer.unit_count)]
                .chunks(BLOCK_ROWS);
                for (delta, weights) in
                    deltas.zip(weights[layer.first_weight..].chunks(layer.input_columns.len()))
                {
                    let input_weights = layer
                        .input_columns
                        .iter()
                        .zip(weights)
                        .filter(|(column, _)| (1..=self.input_count).contains(column));
                    for (column, weight) in input_weights {
                        let target = out
                            .rb_mut()
                            .col_mut((column - 1) * output_count + output)
                            .as_slice_mut();
                        target
                            .iter_mut()
                            .zip(delta)
                            .for_each(|(target, delta)| *target += weight * delta);
                    }
                }
            }
        }
    }
}

struct ForwardPass<'a> {
    block: &'a mut Block,
    weights: &'a [f64],
}

impl WithSimd for ForwardPass<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (vector_count, stride) =
            (self.block.padded_row_count() / S::F64_LANES, BLOCK_ROWS / S::F64_LANES);
        let Block { layers, activations, .. } = self.block;
        let columns = S::as_mut_simd_f64s(activations.col_as_slice_mut(0)).0;
        for (index, layer) in layers.iter().enumerate() {
            let (lower_layers, upper_layers) = columns.split_at_mut(layer.first_column * stride);
            let out = &mut upper_layers[..layer.unit_count * stride];
            let weights = StridedWeights {
                values: &self.weights[layer.first_weight..],
                unit_stride: layer.input_columns.len(),
                input_stride: 1,
            };
            if index + 1 == layers.len() {
                dense_forward(
                    simd,
                    out,
                    lower_layers,
                    &layer.input_columns,
                    weights,
                    vector_count,
                    #[inline(always)]
                    |_, sum| sum,
                );
            } else {
                dense_forward(
                    simd,
                    out,
                    lower_layers,
                    &layer.input_columns,
                    weights,
                    vector_count,
                    #[inline(always)]
                    |_, sum| tanh(simd, sum),
                );
            }
        }
    }
}

/// Backpropagation from the output layer's deltas.
struct BackwardPass<'a> {
    block: &'a mut Block,
    weights: &'a [f64],
    gradient: Option<&'a mut [f64]>,
}

impl WithSimd for BackwardPass<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (vector_count, stride) =
            (self.block.padded_row_count() / S::F64_LANES, BLOCK_ROWS / S::F64_LANES);
        let Block { layers, activations, deltas, identity_indices, .. } = self.block;
        let activations = S::as_simd_f64s(activations.col_as_slice(0)).0;
        let deltas = S::as_mut_simd_f64s(deltas.col_as_slice_mut(0)).0;
        for (index, layer) in layers.iter().enumerate().rev() {
            let (lower_deltas, layer_deltas) = deltas.split_at_mut(layer.first_column * stride);
            if let Some(gradient) = &mut self.gradient {
                let layer_gradient = &mut gradient[layer.first_weight..]
                    [..layer.unit_count * layer.input_columns.len()];
                accumulate_weight_gradient(
                    simd,
                    layer_gradient,
                    layer_deltas,
                    activations,
                    &layer.input_columns,
                    vector_count,
                );
            }
            if index > 0 {
                let start = layers[index - 1].first_column * stride;
                let transposed = StridedWeights {
                    values: &self.weights[layer.first_weight..],
                    unit_stride: 1,
                    input_stride: layer.input_columns.len(),
                };
                dense_forward(
                    simd,
                    &mut lower_deltas[start..],
                    layer_deltas,
                    &identity_indices[..layer.unit_count],
                    transposed,
                    vector_count,
                    #[inline(always)]
                    |offset, sum| {
                        let activation = activations[start + offset];
                        simd.mul_f64s(
                            sum,
                            simd.negate_mul_add_e_f64s(
                                activation,
                                activation,
                                simd.splat_f64s(1.0),
                            ),
                        )
                    },
                );
            }
        }
    }
}
