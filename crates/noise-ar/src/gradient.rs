//! The transpose of the whitening operator, and the likelihood's gradient with respect to the
//! noise.

use crate::filter::dispatch_simd;
use crate::gains::Gains;
use crate::kalman::StateMean;
use crate::plan::{AR_STEP, Plan};
use crate::transitions::Transitions;
use crate::whitener::{as_slice, as_slice_mut};
use crate::{ArNoise, Error, Noise, Whitener, filter};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};
use std::ops::Range;

/// Accumulators, over segments of rows, for the likelihood and its noise gradient.
#[derive(Clone, Debug)]
pub struct LikelihoodSums {
    /// The sum of squared innovations.
    pub sum_of_squares: f64,
    /// Σ wwᵀ over the rows that use the AR filter (lower triangle), where w is Σ⁻¹ times the
    /// filtered residual.
    ar_products: Vec<f64>,
    gains: Vec<f64>,
    weights: Vec<f64>,
}

impl LikelihoodSums {
    /// Creates zeroed accumulators for `plan`.
    pub fn new(plan: &Plan) -> Self {
        let zeros = |len| vec![0.0; len];
        Self {
            sum_of_squares: 0.0,
            ar_products: zeros(plan.output_count.pow(2)),
            gains: zeros(plan.gains_len),
            weights: zeros(plan.weights_len),
        }
    }

    fn entries_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        self.ar_products
            .iter_mut()
            .chain(&mut self.gains)
            .chain(&mut self.weights)
            .chain([&mut self.sum_of_squares])
    }

    /// Resets the accumulators to zero.
    pub fn clear(&mut self) {
        self.entries_mut().for_each(|entry| *entry = 0.0);
    }

    /// Adds `other` to `self`, and resets `other` to zero.
    pub fn drain_from(&mut self, other_output: &mut Self) {
        self.entries_mut()
            .zip(other_output.entries_mut())
            .for_each(|(total, term)| *total += std::mem::take(term));
    }
}

/// Reusable scratch memory for [`Whitener::accumulate_segment`].
#[derive(Clone, Debug, Default)]
pub struct SegmentScratch {
    /// The innovations by output, with q rows of zeros on each side for the transposed filter.
    padded: Vec<f64>,
    taps: Vec<f64>,
    state: StateMean,
    /// For each Kalman row, the previous state and then the row's innovations.
    tape: Vec<f64>,
}

impl Whitener<'_> {
    /// Returns Wᵀ · `innovations` (rows by outputs).
    ///
    /// # Panics
    /// If the shape of `innovations` does not match the plan.
    pub fn apply_transpose(&self, innovations: MatRef<'_, f64>) -> Mat<f64> {
        let (rows, output_count, state_dim) =
            (0..self.plan.row_count(), self.plan.output_count, self.plan.state_dim());
        assert_eq!(innovations.shape(), (rows.len(), output_count));
        let mut scratch = SegmentScratch::default();
        self.reset_padded(&mut scratch.padded, rows.len()).copy_from(innovations);
        for row in self.plan.runs.iter().cloned().flatten() {
            scratch.tape.extend(
                std::iter::repeat_n(0.0, state_dim).chain(innovations.row(row).iter().copied()),
            );
        }
        let (zeros, mut out) =
            (Mat::zeros(rows.len(), output_count), Mat::zeros(rows.len(), output_count));
        self.transpose_ar_filter(
            &rows,
            zeros.as_ref(),
            out.as_mut(),
            &mut scratch,
            &mut LikelihoodSums::new(self.plan),
        );
        self.transpose_runs(&rows, out.as_mut(), &mut scratch, &mut LikelihoodSums::new(self.plan));
        out
    }

    /// Returns the negative log-likelihood of `residuals` and its gradient with respect to
    /// [`Noise::to_coordinates`].
    pub fn compute_cost_and_gradient(
        &self,
        residuals: MatRef<'_, f64>,
    ) -> Result<(f64, Vec<f64>), Error> {
        let (residuals, mut sums) = (self.zero_missing(residuals), LikelihoodSums::new(self.plan));
        let mut residual_gradient = residuals.clone();
        self.accumulate_segment(
            0..self.plan.row_count(),
            residuals.as_ref(),
            residual_gradient.as_mut(),
            &mut SegmentScratch::default(),
            &mut sums,
        );
        Ok((self.negative_log_likelihood(sums.sum_of_squares), self.compute_noise_gradient(&sums)?))
    }

    /// Returns a copy of `column` with missing values set to zero.
    pub(crate) fn zero_missing(&self, column: MatRef<'_, f64>) -> Mat<f64> {
        assert_eq!(column.shape(), (self.plan.row_count(), self.plan.output_count));
        Mat::from_fn(column.nrows(), column.ncols(), |row, output| {
            if self.plan.step(row).observed >> output & 1 == 1 {
                column[(row, output)]
            } else {
                0.0
            }
        })
    }

    /// Adds one segment of [`Plan::partition_rows`] to `sums`, and writes the cost's gradient with
    /// respect to the residuals, WᵀWε, to `gradient`. Both matrices start
    /// [`Plan::lookback_row_count`] rows before `rows`. Missing entries may hold any finite number.
    ///
    /// # Panics
    /// If a shape does not match the plan, or a matrix is not column-major.
    pub fn accumulate_segment(
        &self,
        rows: Range<usize>,
        residuals: MatRef<'_, f64>,
        mut gradient: MatMut<'_, f64>,
        scratch: &mut SegmentScratch,
        sums: &mut LikelihoodSums,
    ) {
        let (output_count, lookback) =
            (self.plan.output_count, self.plan.lookback_row_count(rows.start));
        assert_eq!(residuals.shape(), (lookback + rows.len(), output_count));
        assert_eq!(gradient.shape(), residuals.shape());
        self.apply_ar_filter(&rows, residuals, self.reset_padded(&mut scratch.padded, rows.len()));
        let SegmentScratch { state, tape, .. } = scratch;
        tape.clear();
        for run in self.plan.runs_in(&rows) {
            self.load_state(run.start, run.start - rows.start + lookback, residuals, state, 1);
            for row in run.clone() {
                tape.extend(
                    state.values.iter().copied().chain(std::iter::repeat_n(0.0, output_count)),
                );
                let tape_offset = tape.len() - output_count;
                self.apply_step(self.plan.step(row), state, 1, |output, _, prediction, scale| {
                    let innovation = residuals[(row - rows.start + lookback, output)] - prediction;
                    tape[tape_offset + output] = innovation * scale;
                    innovation
                });
            }
        }
        self.transpose_ar_filter(&rows, residuals, gradient.rb_mut(), scratch, sums);
        self.transpose_runs(&rows, gradient, scratch, sums);
    }

    fn reset_padded<'b>(&self, buffer: &'b mut Vec<f64>, row_count: usize) -> MatMut<'b, f64> {
        let order = self.plan.family.order();
        buffer.clear();
        buffer.resize((row_count + 2 * order) * self.plan.output_count, 0.0);
        MatMut::from_column_major_slice_mut(buffer, row_count + 2 * order, self.plan.output_count)
            .subrows_mut(order, row_count)
    }

    fn transpose_ar_filter(
        &self,
        rows: &Range<usize>,
        residuals: MatRef<'_, f64>,
        mut out: MatMut<'_, f64>,
        scratch: &mut SegmentScratch,
        sums: &mut LikelihoodSums,
    ) {
        let (Noise::Ar(noise), Some(span)) = (&self.noise, self.ar_row_span(rows)) else {
            return out.fill(0.0);
        };
        let (output_count, order, arch) = (self.plan.output_count, noise.order(), self.arch);
        let padded_len = rows.len() + 2 * order;
        let mut padded =
            MatMut::from_column_major_slice_mut(&mut scratch.padded, padded_len, output_count);
        for run in self.plan.runs_in(rows) {
            for output in 0..output_count {
                run.clone().for_each(|row| padded[(order + row - rows.start, output)] = 0.0);
            }
        }
        // Back-substitution turns the innovations into Lᵢᵢ wᵢ, where w = L⁻ᵀz.
        for output in (0..output_count).rev() {
            let (current, later_columns) = padded.rb_mut().split_at_col_mut(output + 1);
            let current = as_slice_mut(current.col_mut(output));
            let sum_of_squares = filter::dot(arch, current, current);
            sums.sum_of_squares += sum_of_squares;
            for (other_output, values) in (output + 1..).zip(later_columns.rb().col_iter()) {
                let factor = -noise.sigma.lower[other_output * output_count + output]
                    / noise.sigma.pivot(other_output);
                filter::axpby(arch, 1.0, current, factor, as_slice(values));
            }
            let scale = noise.sigma.pivot(output).recip();
            let current_sum_of_squares = if later_columns.ncols() == 0 {
                sum_of_squares
            } else {
                filter::dot(arch, current, current)
            };
            sums.ar_products[output * output_count + output] +=
                current_sum_of_squares * scale * scale;
            for (other_output, values) in (output + 1..).zip(later_columns.rb().col_iter()) {
                sums.ar_products[other_output * output_count + output] +=
                    filter::dot(arch, current, as_slice(values)) * scale
                        / noise.sigma.pivot(other_output);
            }

            let ar_values = &current[order + span.start - rows.start..][..span.len()];
            for lag in 0..order {
                let lagged_residuals = &as_slice(residuals.col(output))[order - 1 - lag..];
                sums.weights[output * order + lag] -=
                    scale * filter::dot(arch, ar_values, lagged_residuals);
            }
            scratch.taps.clear();
            scratch.taps.extend(self.taps[output * (order + 1)..][..order + 1].iter().rev());
            let target = as_slice_mut(out.rb_mut().col_mut(output));
            filter::convolve(
                arch,
                target,
                &current[order - self.plan.lookback_row_count(rows.start)..],
                &scratch.taps,
            );
        }
    }

    fn transpose_runs(
        &self,
        rows: &Range<usize>,
        mut out: MatMut<'_, f64>,
        scratch: &mut SegmentScratch,
        sums: &mut LikelihoodSums,
    ) {
        let (plan, adjoint) = (self.plan, &mut scratch.state);
        let (output_count, state_dim, first_row) =
            (plan.output_count, plan.state_dim(), rows.start - plan.lookback_row_count(rows.start));
        let mut end = scratch.tape.len();
        for run in plan.runs_in(rows).iter().rev() {
            adjoint.reset(state_dim, 1);
            for row in run.clone().rev() {
                end -= state_dim + output_count;
                let (previous_state, innovations) =
                    scratch.tape[end..][..state_dim + output_count].split_at(state_dim);
                let step = plan.step(row);
                self.update_adjoint(
                    step,
                    adjoint,
                    |output| innovations[output],
                    |output, offset, state, value| {
                        out[(row - first_row, output)] += value;
                        let innovation = innovations[output];
                        sums.sum_of_squares += innovation * innovation;
                        sums.gains[offset] += innovation * innovation;
                        let raw_innovation = innovation / self.gains.values[offset];
                        for (sum, &state_index) in sums.gains[offset + 1..]
                            .iter_mut()
                            .zip(&plan.uncertain_indices[step.uncertain_range.clone()])
                        {
                            *sum += state[state_index as usize] * raw_innovation;
                        }
                    },
                );
                let transition = &plan.transitions[step.transition as usize];
                for output in 0..output_count {
                    for new_lag in 0..transition.new_lag_count {
                        let offset = transition.weights_offset
                            + (output * transition.new_lag_count + new_lag) * plan.lag_count;
                        for (lag, sum) in
                            sums.weights[offset..][..plan.lag_count].iter_mut().enumerate()
                        {
                            *sum += adjoint.values[new_lag * output_count + output]
                                * previous_state[lag * output_count + output];
                        }
                    }
                }
                self.predict_adjoint(transition, adjoint);
            }
            for lag in 0..self.known_lag_count(run.start) {
                for output in 0..output_count {
                    out[(run.start - first_row - 1 - lag, output)] +=
                        adjoint.values[lag * output_count + output];
                }
            }
        }
    }

    /// Returns the gradient of the negative log-likelihood with respect to
    /// [`Noise::to_coordinates`]. `sums` must include every segment.
    pub fn compute_noise_gradient(&self, sums: &LikelihoodSums) -> Result<Vec<f64>, Error> {
        let recomputed = (!self.gains.has_all_covariances)
            .then(|| Gains::new(&self.noise, self.plan, &self.transitions, true))
            .transpose()?;
        let mut gradient = Transitions::zeros(self.plan);
        gradient.weights.copy_from_slice(&sums.weights);
        let gains = recomputed.as_ref().unwrap_or(&self.gains);
        let white_gradient = dispatch_simd(
            self.arch,
            #[inline(always)]
            || gains.backpropagate(self.plan, &self.transitions, &sums.gains, &mut gradient),
        );
        if let Noise::Ar(noise) = &self.noise {
            add_ar_row_gradient(
                noise,
                f64::from(self.plan.steps[AR_STEP as usize].row_count),
                &sums.ar_products,
                &mut gradient.process_covariances,
            );
        }
        self.transitions.backpropagate(&self.noise, self.plan, gradient, &white_gradient)
    }
}

/// Adds the AR-filtered rows' gradient with respect to Σ, which is (n Σ⁻¹ − Σ wwᵀ) / 2.
fn add_ar_row_gradient(
    noise: &ArNoise,
    row_count: f64,
    products: &[f64],
    sigma_gradient: &mut [f64],
) {
    let (dim, lower) = (noise.output_count(), &noise.sigma.lower);
    let mut inverse_row = vec![0.0; dim];
    for k in 0..dim {
        // Row k of L⁻¹; Σ⁻¹ is the sum of these rows' outer products.
        for j in (0..=k).rev() {
            let partial_sum: f64 = (j + 1..=k).map(|i| inverse_row[i] * lower[i * dim + j]).sum();
            inverse_row[j] = (f64::from(j == k) - partial_sum) / lower[j * dim + j];
        }
        for i in 0..dim {
            for j in 0..dim {
                sigma_gradient[i * dim + j] += 0.5 * row_count * inverse_row[i] * inverse_row[j];
            }
            sigma_gradient[k * dim + i] -= 0.5 * products[k.max(i) * dim + k.min(i)];
        }
    }
}
