//! The whitening operator W, with WᵀW the inverse of the noise covariance.

use crate::filter::dispatch_simd;
use crate::gains::Gains;
use crate::kalman::StateMean;
use crate::plan::{AR_STEP, Plan};
use crate::transitions::Transitions;
use crate::{Error, Noise, filter};
use argument_checks::check_size;
use faer::reborrow::ReborrowMut;
use faer::{ColMut, ColRef, Mat, MatMut, MatRef};
use pulp::Arch;
use std::f64::consts::TAU;
use std::ops::Range;

/// The maximum number of covariance entries cached for the gradient. Larger plans recompute them.
const MAX_CACHED_COVARIANCES: usize = 1 << 22;

/// Maps columns to independent unit innovations, for one parameter set and sampling pattern.
///
/// Columns can be batched: output `j` of column `c` is matrix column `c · M + j`. Missing values
/// are ignored in the input and are zero in the output.
#[derive(Clone, Debug)]
pub struct Whitener<'a> {
    pub(crate) noise: Noise,
    pub(crate) plan: &'a Plan,
    pub(crate) transitions: Transitions,
    pub(crate) gains: Gains,
    /// Per output: −φ_q, …, −φ₁, 1, each divided by that output's Cholesky pivot.
    pub(crate) taps: Vec<f64>,
    pub(crate) arch: Arch,
}

/// The Kalman state between consecutive calls of [`Whitener::whiten_block`].
#[derive(Clone, Debug, Default)]
pub struct FilterState(pub(crate) StateMean);

pub(crate) fn as_slice(column: ColRef<'_, f64>) -> &[f64] {
    column.try_as_col_major().expect("the matrix must be column-major").as_slice()
}

pub(crate) fn as_slice_mut(column: ColMut<'_, f64>) -> &mut [f64] {
    column.try_as_col_major_mut().expect("the matrix must be column-major").as_slice_mut()
}

impl<'a> Whitener<'a> {
    /// Computes the Kalman gains of every distinct step of `plan`.
    pub fn new(noise: &Noise, plan: &'a Plan) -> Result<Self, Error> {
        check_size("noise.output_count()", plan.output_count, noise.output_count())?;
        if noise.family() != plan.family {
            return Err(Error::FamilyMismatch { expected: plan.family, actual: noise.family() });
        }
        let transitions = Transitions::new(noise, plan)?;
        let caches_covariances = plan.gains_len * plan.state_dim()
            <= MAX_CACHED_COVARIANCES.max(4 * plan.observation_count());
        let gains = Gains::new(noise, plan, &transitions, caches_covariances)?;
        let mut taps = Vec::new();
        if let Noise::Ar(noise) = noise {
            for output in 0..plan.output_count {
                let scale = noise.sigma.pivot(output).recip();
                taps.extend(
                    noise.filter(output).iter().rev().map(|phi| -phi * scale).chain([scale]),
                );
            }
        }
        Ok(Self { noise: noise.clone(), plan, transitions, gains, taps, arch: Arch::new() })
    }

    /// Overrides the SIMD level, for tests and benchmarks.
    #[doc(hidden)]
    pub fn with_arch(self, arch: Arch) -> Self {
        Self { arch, ..self }
    }

    /// The noise that this operator whitens.
    pub fn noise(&self) -> &Noise {
        &self.noise
    }

    /// The filter schedule.
    pub fn plan(&self) -> &'a Plan {
        self.plan
    }

    /// The log-determinant of the covariance of all observations.
    pub fn log_determinant(&self) -> f64 {
        self.gains.log_determinant
    }

    /// The negative log-likelihood of residuals whose innovations have `sum_of_squares`. Without
    /// its 2π constant, this is half the cost of equations 27, 37 and 43.
    pub fn negative_log_likelihood(&self, sum_of_squares: f64) -> f64 {
        0.5 * (self.plan.observation_count() as f64 * TAU.ln()
            + self.log_determinant()
            + sum_of_squares)
    }

    /// The exact Gaussian log-density of the observed entries of `residuals` (rows by outputs).
    pub fn log_likelihood(&self, residuals: MatRef<'_, f64>) -> f64 {
        -self.negative_log_likelihood(self.whiten(residuals).squared_norm_l2())
    }

    /// Returns W · `columns`.
    ///
    /// # Panics
    /// If the shape of `columns` does not match the plan.
    pub fn whiten(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        let contiguous_copy = (columns.row_stride() != 1).then(|| columns.to_owned());
        let columns = contiguous_copy.as_ref().map_or(columns, Mat::as_ref);
        let mut out = Mat::zeros(columns.nrows(), columns.ncols());
        self.whiten_block(
            0..self.plan.row_count(),
            columns,
            out.as_mut(),
            &mut FilterState::default(),
        );
        out
    }

    /// Whitens `rows` into `out`. `columns` starts [`Plan::lookback_row_count`] rows before `rows`.
    /// A block must start a segment of [`Plan::partition_rows`], or directly follow the previous
    /// block that used `filter_state`.
    ///
    /// # Panics
    /// If a shape does not match the plan, or a matrix is not column-major.
    pub fn whiten_block(
        &self,
        rows: Range<usize>,
        columns: MatRef<'_, f64>,
        mut out: MatMut<'_, f64>,
        filter_state: &mut FilterState,
    ) {
        let output_count = self.plan.output_count;
        assert_eq!(columns.nrows(), self.plan.lookback_row_count(rows.start) + rows.len());
        assert_eq!(out.shape(), (rows.len(), columns.ncols()));
        assert_eq!(columns.ncols() % output_count, 0);
        if self.is_scalar_continuous() {
            return self.filter_scalar(rows, columns, out, &mut filter_state.0.values);
        }
        self.apply_ar_filter(&rows, columns, out.rb_mut());
        match columns.ncols() / output_count {
            1 => self.filter_runs(&rows, columns, out, &mut filter_state.0, 1),
            lane_count => dispatch_simd(
                self.arch,
                #[inline(always)]
                || self.filter_runs(&rows, columns, out, &mut filter_state.0, lane_count),
            ),
        }
    }

    /// The subrange of `rows` with at least q preceding rows, or `None` if no row in it uses
    /// [`AR_STEP`].
    pub(crate) fn ar_row_span(&self, rows: &Range<usize>) -> Option<Range<usize>> {
        let span = rows.start.max(self.plan.family.order()).min(rows.end)..rows.end;
        self.plan.row_steps[span.clone()].contains(&AR_STEP).then_some(span)
    }

    /// Computes L⁻¹(ε(t) − Σₖ Φₖ ε(t−k)) of equation 17 on every row: overwriting the few Kalman
    /// rows afterwards is cheaper than skipping them.
    pub(crate) fn apply_ar_filter(
        &self,
        rows: &Range<usize>,
        columns: MatRef<'_, f64>,
        out: MatMut<'_, f64>,
    ) {
        let (Noise::Ar(noise), Some(span)) = (&self.noise, self.ar_row_span(rows)) else {
            return;
        };
        let (output_count, tap_count) = (self.plan.output_count, noise.order() + 1);
        let mut out = out.subrows_mut(span.start - rows.start, span.len());
        for column in 0..columns.ncols() {
            let output = column % output_count;
            let (filtered_columns, remaining_columns) = out.rb_mut().split_at_col_mut(column);
            let target = as_slice_mut(remaining_columns.col_mut(0));
            filter::convolve(
                self.arch,
                target,
                as_slice(columns.col(column)),
                &self.taps[output * tap_count..][..tap_count],
            );
            for previous_output in 0..output {
                let factor = -noise.sigma.lower[output * output_count + previous_output]
                    / noise.sigma.pivot(output);
                let values =
                    as_slice(filtered_columns.as_ref().col(column - output + previous_output));
                filter::axpby(self.arch, 1.0, target, factor, values);
            }
        }
    }

    /// The number of preceding rows that determine the state of the run starting at `row`.
    pub(crate) fn known_lag_count(&self, row: usize) -> usize {
        let starts_series =
            self.plan.transitions[self.plan.step(row).transition as usize].time_delta.is_infinite();
        if starts_series { 0 } else { self.plan.lookback_row_count(row) }
    }

    /// Loads the state of the run that starts at `row`, which is `block_row` in `columns`.
    #[inline(always)]
    pub(crate) fn load_state(
        &self,
        row: usize,
        block_row: usize,
        columns: MatRef<'_, f64>,
        state: &mut StateMean,
        lane_count: usize,
    ) {
        let output_count = self.plan.output_count;
        state.reset(self.plan.state_dim(), lane_count);
        for lag in 0..self.known_lag_count(row) {
            for output in 0..output_count {
                let component =
                    &mut state.values[(lag * output_count + output) * lane_count..][..lane_count];
                for (lane, value) in component.iter_mut().enumerate() {
                    *value = columns[(block_row - 1 - lag, lane * output_count + output)];
                }
            }
        }
    }

    #[inline(always)]
    fn filter_runs(
        &self,
        rows: &Range<usize>,
        columns: MatRef<'_, f64>,
        mut out: MatMut<'_, f64>,
        state: &mut StateMean,
        lane_count: usize,
    ) {
        let (output_count, lookback) =
            (self.plan.output_count, self.plan.lookback_row_count(rows.start));
        for run in self.plan.runs_in(rows) {
            if run.start >= rows.start {
                self.load_state(
                    run.start,
                    run.start - rows.start + lookback,
                    columns,
                    state,
                    lane_count,
                );
            }
            for row in run.start.max(rows.start)..run.end.min(rows.end) {
                let (step, block_row) = (self.plan.step(row), row - rows.start);
                if step.observed.count_ones() as usize != output_count {
                    out.rb_mut().row_mut(block_row).fill(0.0);
                }
                self.apply_step(
                    step,
                    state,
                    lane_count,
                    #[inline(always)]
                    |output, lane, prediction, scale| {
                        let innovation = columns
                            [(block_row + lookback, lane * output_count + output)]
                            - prediction;
                        out[(block_row, lane * output_count + output)] = innovation * scale;
                        innovation
                    },
                );
            }
        }
    }
}
