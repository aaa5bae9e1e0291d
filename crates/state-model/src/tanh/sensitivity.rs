//! Forward sensitivity analysis: the output's derivatives with respect to the weights.
//!
//! With G the states' derivatives and M the equations' Jacobian with respect to the states, a step
//! gives `[G′; ∂y] = M G + c zᵀ`. For a hidden unit's weights, z holds the sources and c the
//! derivatives with respect to the unit's pre-activation. For an equation's weights, z holds the
//! terms and c is that equation's unit vector.
//!
//! A short chunk of steps is first recorded on a tape. Each SIMD vector of weights is then
//! propagated through the whole chunk, with its part of G in registers.

use super::dimensions::{Dimensions, MAX_STATES};
use super::kernel::TanhKernel;
use crate::input_sequence::InputSequence;
use crate::resampler::StepKind;
use crate::step::{EquationValues, LANES, StepKernel, StepValues, load, store};
use faer::MatMut;
use pulp::{Arch, Simd, WithSimd};
use std::ops::Range;

/// The number of steps per chunk, chosen so that the tape fits in the L1 cache.
const CHUNK_STEPS: usize = 24;

/// The quantity that a row of weights computes.
#[derive(Clone, Copy, PartialEq)]
enum WeightRow {
    Unit(usize),
    Equation(usize),
    InitialState(usize),
}

/// Up to one SIMD vector of weights from the same row.
struct ParameterLanes {
    row: WeightRow,
    weights: Range<usize>,
    /// The index of the term that the first weight multiplies.
    first_term: usize,
    /// The derivatives of the current states and of the next states, saved between chunks.
    state_derivatives: [[[f64; LANES]; MAX_STATES]; 2],
}

fn partition_weights(dimensions: Dimensions, lane_count: usize) -> Vec<ParameterLanes> {
    let Dimensions { state_count, unit_count, .. } = dimensions;
    let units = (0..unit_count).map(|i| (WeightRow::Unit(i), dimensions.unit_weights(i)));
    let equations =
        (0..=state_count).map(|i| (WeightRow::Equation(i), dimensions.equation_weights(i)));
    let initial_states =
        (0..state_count).map(|i| (WeightRow::InitialState(i), dimensions.initial_state_weights(i)));
    let split_row = |(row, range): (WeightRow, Range<usize>)| {
        (0..range.len()).step_by(lane_count).map(move |offset| ParameterLanes {
            row,
            weights: range.start + offset..range.end.min(range.start + offset + lane_count),
            first_term: offset + if let WeightRow::InitialState(_) = row { state_count } else { 0 },
            state_derivatives: Default::default(),
        })
    };
    units.chain(equations).chain(initial_states).flat_map(split_row).collect()
}

/// The terms and the Jacobian at each step of a chunk.
struct Tape {
    dimensions: Dimensions,
    terms: Vec<f64>,
    jacobians: Vec<EquationValues>,
}

impl ParameterLanes {
    /// Writes to `derivatives` the output's derivatives at each step of `tape`.
    #[inline(always)]
    fn propagate<S: Simd, const STATES: usize>(
        &mut self,
        simd: S,
        tape: &Tape,
        step_kinds: &[StepKind],
        derivatives: &mut [[f64; LANES]; CHUNK_STEPS],
    ) {
        let zero = simd.splat_f64s(0.0);
        let (mut current, mut next) = ([zero; STATES], [zero; STATES]);
        for state in 0..STATES {
            current[state] = load::<S>(&self.state_derivatives[0][state], 0);
            next[state] = load::<S>(&self.state_derivatives[1][state], 0);
        }
        let mut indicator = EquationValues::default();
        if let WeightRow::Equation(equation) = self.row {
            indicator[equation] = 1.0;
        }
        let terms = tape.terms.chunks_exact(tape.dimensions.term_count() + LANES);
        let jacobians = tape.jacobians.chunks_exact(STATES + tape.dimensions.unit_count);
        let steps = step_kinds.iter().zip(terms).zip(jacobians).zip(derivatives);
        for (((kind, terms), jacobian), derivative) in steps {
            let z = load::<S>(terms, self.first_term);
            match kind {
                StepKind::Advance => current = next,
                StepKind::Start => {
                    for (state, current) in current.iter_mut().enumerate() {
                        *current =
                            if self.row == WeightRow::InitialState(state) { z } else { zero };
                    }
                }
                StepKind::Replace => {}
            }
            let c = match self.row {
                WeightRow::Unit(unit) => &jacobian[STATES + unit],
                _ => &indicator,
            };
            for (equation, next) in next.iter_mut().enumerate() {
                *next = apply_chain_rule(simd, equation, c, z, jacobian, &current);
            }
            store::<S>(derivative, 0, apply_chain_rule(simd, STATES, c, z, jacobian, &current));
        }
        for state in 0..STATES {
            store::<S>(&mut self.state_derivatives[0][state], 0, current[state]);
            store::<S>(&mut self.state_derivatives[1][state], 0, next[state]);
        }
    }
}

/// Returns row `equation` of M G + c zᵀ, where `jacobian` holds the columns of M.
#[inline(always)]
fn apply_chain_rule<S: Simd, const STATES: usize>(
    simd: S,
    equation: usize,
    c: &EquationValues,
    z: S::f64s,
    jacobian: &[EquationValues],
    g: &[S::f64s; STATES],
) -> S::f64s {
    let mut sum = simd.mul_f64s(simd.splat_f64s(c[equation]), z);
    for state in 0..STATES {
        sum = simd.mul_add_e_f64s(simd.splat_f64s(jacobian[state][equation]), g[state], sum);
    }
    sum
}

/// One forward pass over an input sequence. The kernel must not clamp.
pub(crate) struct Sensitivities<'a> {
    kernel: TanhKernel,
    inputs: &'a InputSequence,
    /// The factor applied to the derivative with respect to each weight.
    scales: &'a [f64],
    arch: Arch,
    values: StepValues,
    next_step: usize,
    partitions: Vec<ParameterLanes>,
    tape: Tape,
}

impl<'a> Sensitivities<'a> {
    pub fn new(
        kernel: TanhKernel,
        inputs: &'a InputSequence,
        scales: &'a [f64],
        arch: Arch,
    ) -> Self {
        let dimensions = kernel.dimensions;
        let column_count = dimensions.state_count + dimensions.unit_count;
        let tape = Tape {
            dimensions,
            terms: vec![0.0; CHUNK_STEPS * (dimensions.term_count() + LANES)],
            jacobians: vec![EquationValues::default(); CHUNK_STEPS * column_count],
        };
        let values = kernel.allocate_values();
        Self { kernel, inputs, scales, arch, values, next_step: 0, partitions: Vec::new(), tape }
    }

    /// Writes `outputs` and their `jacobian` at `steps`, which must ascend within and across calls.
    pub fn evaluate(
        &mut self,
        steps: &[usize],
        outputs: MatMut<'_, f64>,
        jacobian: MatMut<'_, f64>,
    ) {
        self.arch.dispatch(EvaluateSensitivities { pass: self, steps, outputs, jacobian });
    }
}

struct EvaluateSensitivities<'a, 'b, 'c, 'd> {
    pass: &'b mut Sensitivities<'a>,
    steps: &'b [usize],
    outputs: MatMut<'c, f64>,
    jacobian: MatMut<'d, f64>,
}

impl WithSimd for EvaluateSensitivities<'_, '_, '_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { pass, steps, mut outputs, mut jacobian } = self;
        let Sensitivities { kernel, inputs, scales, values, partitions, tape, .. } = pass;
        let Dimensions { state_count, unit_count, .. } = kernel.dimensions;
        if partitions.is_empty() {
            *partitions = partition_weights(kernel.dimensions, S::F64_LANES);
        }
        let mut chunk_outputs = [0.0; CHUNK_STEPS];
        let mut chunk_derivatives = [[0.0; LANES]; CHUNK_STEPS];
        let mut row = 0;
        while row < steps.len() {
            let chunk =
                pass.next_step..(pass.next_step + CHUNK_STEPS).min(steps[steps.len() - 1] + 1);
            let row_count = steps[row..].partition_point(|&step| step < chunk.end);
            let requested_steps = &steps[row..row + row_count];
            let terms = tape.terms.chunks_exact_mut(values.terms.len());
            let step_jacobians = tape.jacobians.chunks_exact_mut(state_count + unit_count);
            for ((step, terms), step_jacobian) in chunk.clone().zip(terms).zip(step_jacobians) {
                kernel.step(simd, values, inputs.step_kinds[step], inputs.tap_values(step));
                chunk_outputs[step - chunk.start] = values.output;
                kernel.compute_jacobian(simd, values, step_jacobian);
                terms.copy_from_slice(&values.terms);
            }
            for (index, step) in requested_steps.iter().enumerate() {
                outputs[(row + index, 0)] = chunk_outputs[step - chunk.start];
            }
            let (kinds, derivatives) = (&inputs.step_kinds[chunk.clone()], &mut chunk_derivatives);
            for lanes in partitions.iter_mut() {
                match state_count {
                    1 => lanes.propagate::<S, 1>(simd, tape, kinds, derivatives),
                    2 => lanes.propagate::<S, 2>(simd, tape, kinds, derivatives),
                    3 => lanes.propagate::<S, 3>(simd, tape, kinds, derivatives),
                    4 => lanes.propagate::<S, 4>(simd, tape, kinds, derivatives),
                    5 => lanes.propagate::<S, 5>(simd, tape, kinds, derivatives),
                    6 => lanes.propagate::<S, 6>(simd, tape, kinds, derivatives),
                    7 => lanes.propagate::<S, 7>(simd, tape, kinds, derivatives),
                    _ => lanes.propagate::<S, MAX_STATES>(simd, tape, kinds, derivatives),
                }
                for (lane, weight) in lanes.weights.clone().enumerate() {
                    let column = jacobian.as_mut().col_mut(weight).subrows_mut(row, row_count);
                    let scale = scales[weight];
                    for (entry, step) in column.iter_mut().zip(requested_steps) {
                        *entry = scale * derivatives[step - chunk.start][lane];
                    }
                }
            }
            row += row_count;
            pass.next_step = chunk.end;
        }
    }
}
