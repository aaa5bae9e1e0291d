//! Fast paths for a single continuous-time output. The state is a scalar, so columns are batched,
//! and the initial state's influence decays, so a long series can be split across threads.

use crate::whitener::{as_slice, as_slice_mut};
use crate::{Error, Family, Noise, Plan, Whitener};
use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};
use std::array::from_fn;
use std::f64::consts::TAU;
use std::ops::Range;

/// The columns per batch: enough to hide the latency of the recursion.
const BATCH_COLUMNS: usize = 4;
/// The weight below which the initial state is lost in rounding.
const NEGLIGIBLE_STATE_WEIGHT: f64 = 1e-18;
/// The maximum number of row ranges that are whitened independently.
const MAX_PARTITIONS: usize = 64;
/// The minimum length of such a range, as a multiple of its burn-in and of the block length.
const MIN_PARTITION_TO_BURN_IN_RATIO: usize = 4;

/// The innovation is `scale · (y − decay_factor · state)`, and the next state is `state_weight ·
/// state + gain · y`.
struct RowCoefficients {
    decay_factor: f64,
    state_weight: f64,
    gain: f64,
    /// Zero where the observation is missing.
    scale: f64,
}

fn filter_columns<const N: usize>(
    rows: &[RowCoefficients],
    y: [&[f64]; N],
    out: [&mut [f64]; N],
    final_states: &mut [f64],
) {
    let (y, out) = (y.map(|y| &y[..rows.len()]), out.map(|out| &mut out[..rows.len()]));
    let mut states: [f64; N] = from_fn(|lane| final_states[lane]);
    for (index, row) in rows.iter().enumerate() {
        for lane in 0..N {
            let y = if row.scale == 0.0 { 0.0 } else { y[lane][index] };
            out[lane][index] = row.scale * (y - row.decay_factor * states[lane]);
            states[lane] = row.state_weight * states[lane] + row.gain * y;
        }
    }
    final_states[..N].copy_from_slice(&states);
}

impl Whitener<'_> {
    pub(crate) fn is_scalar_continuous(&self) -> bool {
        self.plan.family == Family::Continuous && self.plan.output_count == 1
    }

    fn row_coefficients(&self, row: usize) -> RowCoefficients {
        let step = self.plan.step(row);
        let decay_factor = self.transitions.weights
            [self.plan.transitions[step.transition as usize].weights_offset];
        let get_record_entry = |index| {
            if step.observed == 0 { 0.0 } else { self.gains.values[step.gains_offset + index] }
        };
        RowCoefficients {
            decay_factor,
            state_weight: decay_factor * (1.0 - get_record_entry(1)),
            gain: get_record_entry(1),
            scale: get_record_entry(0),
        }
    }

    pub(crate) fn filter_scalar(
        &self,
        rows: Range<usize>,
        columns: MatRef<'_, f64>,
        mut out: MatMut<'_, f64>,
        states: &mut Vec<f64>,
    ) {
        let rows = Vec::from_iter(rows.map(|row| self.row_coefficients(row)));
        states.resize(columns.ncols(), 0.0);
        let mut out = out.rb_mut().col_iter_mut().map(as_slice_mut);
        let mut next_output = || out.next().expect("the shapes were checked");
        let mut first_column = 0;
        while first_column + BATCH_COLUMNS <= columns.ncols() {
            let y = from_fn(|lane| as_slice(columns.col(first_column + lane)));
            filter_columns::<BATCH_COLUMNS>(
                &rows,
                y,
                from_fn(|_| next_output()),
                &mut states[first_column..],
            );
            first_column += BATCH_COLUMNS;
        }
        for column in first_column..columns.ncols() {
            filter_columns(
                &rows,
                [as_slice(columns.col(column))],
                [next_output()],
                &mut states[column..],
            );
        }
    }

    /// The number of rows to whiten and discard before `start`, the first row of a range from
    /// [`Self::partition_for_threads`].
    pub fn burn_in_row_count(&self, start: usize) -> usize {
        if !self.is_scalar_continuous() || self.row_coefficients(start).decay_factor == 0.0 {
            return 0;
        }
        let mut initial_state_weight = 1.0;
        let is_negligible = |row: usize| {
            initial_state_weight *= self.row_coefficients(row).state_weight;
            initial_state_weight < NEGLIGIBLE_STATE_WEIGHT
        };
        (0..start).rev().position(is_negligible).map_or(start, |distance| distance + 1)
    }

    /// Returns row ranges that threads can whiten independently, in blocks of `block_len` rows. The
    /// ranges do not depend on the thread count.
    pub fn partition_for_threads(&self, block_len: usize) -> Vec<Range<usize>> {
        let row_count = self.plan.row_count();
        let mut starts: Vec<usize> = if self.is_scalar_continuous() {
            let length =
                row_count.div_ceil(MAX_PARTITIONS).max(MIN_PARTITION_TO_BURN_IN_RATIO * block_len);
            let has_short_burn_in = |&start: &usize| {
                self.burn_in_row_count(start) * MIN_PARTITION_TO_BURN_IN_RATIO <= length
            };
            (0..row_count).step_by(length).filter(has_short_burn_in).collect()
        } else {
            self.plan.partition_rows(block_len).iter().map(|segments| segments[0].start).collect()
        };
        starts.push(row_count);
        starts.array_windows().map(|&[start, end]| start..end).collect()
    }
}

/// Computes [`Whitener::compute_cost_and_gradient`] in one pass, by forward-mode differentiation.
/// Returns `None` unless `noise` and `plan` have a single continuous-time output.
#[doc(hidden)]
pub fn compute_scalar_cost_and_gradient(
    noise: &Noise,
    plan: &Plan,
    residuals: MatRef<'_, f64>,
) -> Option<Result<(f64, Vec<f64>), Error>> {
    let Noise::Continuous(noise) = noise else { return None };
    let ([tau], Family::Continuous, 1) = (noise.time_constants(), plan.family, plan.output_count)
    else {
        return None;
    };
    let (stationary_variance, white_variance) =
        (noise.scale_matrix()[(0, 0)], noise.white_variances()[0]);
    // `d_x` is the gradient of `x` with respect to log τ, log `white_variance` and ½ log
    // `stationary_variance`.
    let (d_stationary_variance, d_white_variance) =
        ([0.0, 0.0, 2.0 * stationary_variance], [0.0, white_variance, 0.0]);
    let compute_decay = |time_delta: f64| {
        let decay_factor = (-time_delta / tau).exp();
        (
            decay_factor,
            [if decay_factor > 0.0 { decay_factor * time_delta / tau } else { 0.0 }, 0.0, 0.0],
        )
    };
    let decays = Vec::from_iter(
        plan.transitions.iter().map(|transition| compute_decay(transition.time_delta)),
    );
    let (mut mean, mut d_mean) = (0.0, [0.0; 3]);
    let (mut variance, mut d_variance) = (0.0, [0.0; 3]);
    let (mut cost, mut d_cost) = (0.0, [0.0; 3]);
    for (row, observation) in residuals.col(0).iter().enumerate() {
        let step = plan.step(row);
        let (decay_factor, d_decay_factor) = decays[step.transition as usize];
        d_mean = from_fn(|i| decay_factor * d_mean[i] + d_decay_factor[i] * mean);
        mean *= decay_factor;
        let excess = variance - stationary_variance;
        d_variance = from_fn(|i| {
            d_stationary_variance[i]
                + decay_factor
                    * (decay_factor * (d_variance[i] - d_stationary_variance[i])
                        + 2.0 * d_decay_factor[i] * excess)
        });
        variance = decay_factor * decay_factor * variance
            + (1.0 - decay_factor * decay_factor) * stationary_variance;
        if step.observed == 0 {
            continue;
        }
        let (innovation, precision) = (observation - mean, (variance + white_variance).recip());
        let d_log_total: [f64; 3] = from_fn(|i| (d_variance[i] + d_white_variance[i]) * precision);
        let standardized_square = innovation * innovation * precision;
        cost += 0.5 * ((TAU * (variance + white_variance)).ln() + standardized_square);
        d_cost = from_fn(|i| {
            d_cost[i] + 0.5 * (1.0 - standardized_square) * d_log_total[i]
                - innovation * precision * d_mean[i]
        });
        let gain = variance * precision;
        let d_gain: [f64; 3] = from_fn(|i| d_variance[i] * precision - gain * d_log_total[i]);
        d_mean = from_fn(|i| (1.0 - gain) * d_mean[i] + d_gain[i] * innovation);
        mean += gain * innovation;
        d_variance = from_fn(|i| d_gain[i] * white_variance + gain * d_white_variance[i]);
        variance = gain * white_variance;
    }
    Some(if cost.is_finite() {
        Ok((cost, d_cost.to_vec()))
    } else {
        Err(Error::SINGULAR_INNOVATIONS)
    })
}
