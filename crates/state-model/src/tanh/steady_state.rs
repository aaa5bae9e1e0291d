//! The steady state under constant inputs, by pseudo-transient continuation.

use super::dimensions::{Dimensions, MAX_STATES};
use super::kernel::TanhKernel;
use crate::resampler::StepKind;
use crate::step::{EquationValues, StepKernel, clamp_term};
use pulp::Simd;

const MAX_ITERATIONS: usize = 200;
/// The L1 norm of the states' change per step at convergence. States have about unit variance.
const TOLERANCE: f64 = 1e-9;
/// The maximum L1 norm of an update. A larger one could skip the nonlinear region of a unit.
const MAX_UPDATE_NORM: f64 = 0.5;

/// A linear system of `size` equations, with its right-hand side in column `size`.
type AugmentedMatrix = [[f64; MAX_STATES + 1]; MAX_STATES];

/// Replaces the right-hand side of `system` with its solution, by Gauss-Jordan elimination.
/// Allocation would dominate the time of a general solver.
fn solve_in_place(system: &mut AugmentedMatrix, size: usize) {
    for column in 0..size {
        let pivot_index = (column..size)
            .max_by(|&a, &b| system[a][column].abs().total_cmp(&system[b][column].abs()));
        system.swap(column, pivot_index.unwrap_or(column));
        let pivot_row = system[column].map(|entry| entry / system[column][column]);
        for row in &mut system[..size] {
            let factor = row[column];
            row.iter_mut().zip(pivot_row).for_each(|(entry, pivot)| *entry -= factor * pivot);
        }
        system[column] = pivot_row;
    }
}

impl TanhKernel {
    /// Returns the output at the equilibrium that the model reaches from its initial state.
    #[inline(always)]
    pub fn solve_steady_state<S: Simd>(&self, simd: S, taps: &[f64]) -> f64 {
        let Dimensions { state_count, unit_count, .. } = self.dimensions;
        let is_linear = unit_count == 0;
        let mut values = self.allocate_values();
        let mut jacobian = vec![EquationValues::default(); state_count + unit_count];
        self.step(simd, &mut values, StepKind::Start, taps);
        // Short implicit Euler steps follow the trajectory. An infinite step is Newton's method.
        let mut time_step = if is_linear { f64::INFINITY } else { 2.0 };
        let mut previous_residual = f64::INFINITY;
        for _ in 0..MAX_ITERATIONS {
            self.compute_jacobian(simd, &values, &mut jacobian);
            let mut system = AugmentedMatrix::default();
            let mut residual = 0.0;
            for (state, row) in system[..state_count].iter_mut().enumerate() {
                let next = clamp_term(&self.bounds, state, values.next_states[state]);
                if next == values.next_states[state] {
                    (0..state_count).for_each(|column| row[column] = -jacobian[column][state]);
                }
                row[state] += 1.0 + 1.0 / time_step;
                row[state_count] = next - values.terms[state];
                residual += row[state_count].abs();
            }
            solve_in_place(&mut system, state_count);
            let update_norm: f64 =
                system[..state_count].iter().map(|row| row[state_count].abs()).sum();
            if residual <= TOLERANCE || !update_norm.is_finite() {
                break;
            }
            let damping = if is_linear { 1.0 } else { (MAX_UPDATE_NORM / update_norm).min(1.0) };
            for (state, row) in values.terms.iter_mut().zip(&system[..state_count]) {
                *state += damping * row[state_count];
            }
            self.step(simd, &mut values, StepKind::Replace, taps);
            time_step = if residual < previous_residual {
                3.0 * time_step
            } else {
                (time_step / 4.0).max(1.0)
            };
            previous_residual = residual;
        }
        values.output
    }
}
