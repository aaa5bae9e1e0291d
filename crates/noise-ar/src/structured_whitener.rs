//! The whitening operator of [`StructuredNoise`]: a Kalman filter, linear in the row count.

use crate::filter::dispatch_simd;
use crate::sampling::check_on_grid;
use crate::structured::{LocalLinearTrend, StructuredNoise, TransitionMatrices};
use crate::{ArgumentError, Error, Family, Sampling};
use argument_checks::check_size;
use faer::{Col, ColRef, Mat, MatMut, MatRef};
use pulp::Arch;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

/// The columns per batch: one SIMD vector of the widest level.
const LANES: usize = 8;
/// The maximum state dimension: the AR order, plus two for a trend, plus the random effect count.
pub const MAX_STRUCTURED_STATE_DIM: usize = 24;
/// The filter is in steady state once a step changes no variance by more than this fraction.
const STEADY_STATE_TOLERANCE: f64 = 1e-13;

/// Maps columns of one output to independent unit innovations.
pub struct StructuredWhitener {
    filter: Box<dyn SizedFilter>,
    /// The reciprocal of each innovation's standard deviation.
    inverse_std_devs: Vec<f64>,
    time_deltas: Vec<f64>,
    trend: LocalLinearTrend,
    /// The random effects' covariance at the end of each series, in row-major order.
    final_covariances: Vec<f64>,
}

impl fmt::Debug for StructuredWhitener {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("StructuredWhitener")
            .field("row_count", &self.time_deltas.len())
            .field("trend", &self.trend)
            .finish_non_exhaustive()
    }
}

/// The filter loops, which are monomorphized for several state dimensions.
trait SizedFilter: Send + Sync {
    fn whiten(&self, inverse_std_devs: &[f64], columns: MatMut<'_, f64>);
    fn whiten_transposed(&self, inverse_std_devs: &[f64], column: &mut [f64]);
}

struct FilterStep<const DIM: usize> {
    /// The range of this step's entries in `KalmanFilter::transitions`; `None` where a series
    /// starts.
    transition: Option<Range<usize>>,
    observation_row: [f64; DIM],
    gains: [f64; DIM],
    /// The consecutive rows that use this step: more than one in steady state.
    rows: Range<usize>,
}

/// A non-zero entry of a transition matrix, as (row, column, value).
type TransitionEntry = (u8, u8, f64);

struct KalmanFilter<const DIM: usize> {
    dynamic_dim: usize,
    transitions: Vec<TransitionEntry>,
    steps: Vec<FilterStep<DIM>>,
}

/// The arguments of [`StructuredWhitener::new`].
#[derive(Clone, Copy)]
struct FilterInputs<'a> {
    noise: &'a StructuredNoise,
    time_deltas: &'a [f64],
    weights: Option<&'a [f64]>,
    loadings: MatRef<'a, f64>,
}

/// `rows ← F · rows`, for the first `dynamic_dim` rows.
#[inline(always)]
fn apply_transition<const DIM: usize, const WIDTH: usize>(
    transition: &[TransitionEntry],
    dynamic_dim: usize,
    rows: &mut [[f64; WIDTH]; DIM],
) {
    let previous = *rows;
    for (i, row) in rows.iter_mut().enumerate() {
        *row = if i < dynamic_dim { [0.0; WIDTH] } else { previous[i] };
    }
    for &(row_index, column_index, weight) in transition {
        let source = previous[usize::from(column_index)];
        let target = &mut rows[usize::from(row_index)];
        (0..WIDTH).for_each(|lane| target[lane] += weight * source[lane]);
    }
}

/// The transition matrices of each time delta seen so far.
struct TransitionCache<'a> {
    noise: &'a StructuredNoise,
    stationary_covariance: Vec<f64>,
    entries: Vec<TransitionEntry>,
    by_time_delta: HashMap<u64, (Range<usize>, Vec<f64>)>,
    /// The selected time delta, which `current_entries` and `matrices` describe.
    time_delta: f64,
    current_entries: Range<usize>,
    matrices: TransitionMatrices,
}

impl TransitionCache<'_> {
    fn select_time_delta(&mut self, time_delta: f64) {
        self.time_delta = time_delta;
        // Non-integer time deltas seldom repeat.
        let is_cacheable = time_delta.is_infinite() || time_delta.fract() == 0.0;
        if let Some((entries, process_covariance)) =
            is_cacheable.then(|| self.by_time_delta.get(&time_delta.to_bits())).flatten()
        {
            self.current_entries = entries.clone();
            self.matrices.process_covariance.copy_from_slice(process_covariance);
            return;
        }
        self.noise.write_transition(&self.stationary_covariance, time_delta, &mut self.matrices);
        let (dim, start) = (self.noise.dynamic_dim(), self.entries.len());
        for (row, weights) in self.matrices.transition.chunks(dim).enumerate() {
            let entries = weights.iter().enumerate().filter(|(_, weight)| **weight != 0.0);
            self.entries.extend(entries.map(|(column, &weight)| (row as u8, column as u8, weight)));
        }
        self.current_entries = start..self.entries.len();
        if is_cacheable {
            self.by_time_delta.insert(
                time_delta.to_bits(),
                (self.current_entries.clone(), self.matrices.process_covariance.clone()),
            );
        }
    }
}

impl<const DIM: usize> KalmanFilter<DIM> {
    #[inline(always)]
    fn build(
        FilterInputs { noise, time_deltas, weights, loadings }: FilterInputs<'_>,
    ) -> Result<StructuredWhitener, Error> {
        let (lag_count, dynamic_dim, effect_count) =
            (noise.lag_count(), noise.dynamic_dim(), noise.random_effect_variances.len());
        let white_variance = noise.white_variance + noise.stationary.white_variance(0);
        let mut cache = TransitionCache {
            noise,
            stationary_covariance: noise.compute_stationary_covariance()?,
            entries: Vec::new(),
            by_time_delta: HashMap::new(),
            time_delta: f64::NAN,
            current_entries: 0..0,
            matrices: TransitionMatrices::default(),
        };
        let mut steps: Vec<FilterStep<DIM>> = Vec::new();
        let mut inverse_std_devs: Vec<f64> = Vec::with_capacity(time_deltas.len());
        let mut final_covariances = Vec::new();
        let mut covariance = [[0.0; DIM]; DIM];
        let mut is_steady_state = false;
        for (row, &time_delta) in time_deltas.iter().enumerate() {
            if let Some(step) =
                steps.last_mut().filter(|_| is_steady_state && time_delta == cache.time_delta)
            {
                step.rows.end += 1;
                inverse_std_devs.push(inverse_std_devs[row - 1]);
                continue;
            } else if time_delta != cache.time_delta {
                cache.select_time_delta(time_delta);
            }
            let previous_variances: [f64; DIM] = std::array::from_fn(|i| covariance[i][i]);
            if time_delta.is_infinite() {
                covariance = [[0.0; DIM]; DIM];
                (0..effect_count).for_each(|k| {
                    covariance[dynamic_dim + k][dynamic_dim + k] = noise.random_effect_variances[k]
                });
            } else {
                let transition = &cache.entries[cache.current_entries.clone()];
                apply_transition(transition, dynamic_dim, &mut covariance);
                covariance = std::array::from_fn(|i| std::array::from_fn(|j| covariance[j][i]));
                apply_transition(transition, dynamic_dim, &mut covariance);
            }
            for (covariance_row, process_row) in covariance
                .iter_mut()
                .zip(cache.matrices.process_covariance.chunks_exact(dynamic_dim))
            {
                (0..DIM)
                    .for_each(|i| covariance_row[i] += process_row.get(i).copied().unwrap_or(0.0));
            }

            let mut observation_row = [0.0; DIM];
            observation_row[0] = weights.map_or(1.0, |weights| weights[row].sqrt().recip());
            if dynamic_dim > lag_count {
                observation_row[lag_count] = 1.0;
            }
            (0..effect_count).for_each(|k| observation_row[dynamic_dim + k] = loadings[(row, k)]);
            let mut cross_covariance = [0.0; DIM];
            for (covariance_row, coefficient) in covariance.iter().zip(observation_row) {
                (0..DIM).for_each(|i| cross_covariance[i] += coefficient * covariance_row[i]);
            }
            let variance = (0..DIM).map(|i| observation_row[i] * cross_covariance[i]).sum::<f64>();
            // Despite rounding, the prediction variance cannot be below the process noise variance.
            let min_variance =
                cache.matrices.process_covariance[0] * observation_row[0] * observation_row[0];
            let variance = if variance < min_variance { min_variance } else { variance }
                + white_variance * observation_row[0] * observation_row[0];
            if !(f64::MIN_POSITIVE..f64::INFINITY).contains(&variance) {
                return Err(Error::SINGULAR_INNOVATIONS);
            }
            let precision = variance.recip();
            for (covariance_row, row_factor) in covariance.iter_mut().zip(cross_covariance) {
                (0..DIM).for_each(|i| {
                    covariance_row[i] -= row_factor * cross_covariance[i] * precision
                });
            }
            inverse_std_devs.push(precision.sqrt());
            steps.push(FilterStep {
                transition: time_delta.is_finite().then(|| cache.current_entries.clone()),
                observation_row,
                gains: cross_covariance.map(|entry| entry * precision),
                rows: row..row + 1,
            });

            // An exactly known lag's variance is rounding error, relative to the innovation
            // variance.
            let reference_variance =
                |i: usize| if i < lag_count { variance } else { previous_variances[i] };
            let has_converged = |i: usize| {
                (covariance[i][i] - previous_variances[i]).abs()
                    <= STEADY_STATE_TOLERANCE * reference_variance(i)
            };
            is_steady_state = effect_count == 0
                && weights.is_none()
                && time_delta.is_finite()
                && (0..DIM).all(has_converged);
            if time_deltas.get(row + 1).is_none_or(|time_delta| time_delta.is_infinite()) {
                covariance[dynamic_dim..][..effect_count].iter().for_each(|covariance_row| {
                    final_covariances.extend(&covariance_row[dynamic_dim..][..effect_count])
                });
            }
        }
        let filter = Box::new(Self { dynamic_dim, transitions: cache.entries, steps });
        Ok(StructuredWhitener {
            filter,
            inverse_std_devs,
            time_deltas: time_deltas.to_vec(),
            trend: noise.trend,
            final_covariances,
        })
    }

    #[inline(always)]
    fn whiten_lanes(&self, inverse_std_devs: &[f64], columns: &mut [&mut [f64]]) {
        let mut state = [[0.0; LANES]; DIM];
        for step in &self.steps {
            for row in step.rows.clone() {
                match step.transition.clone() {
                    Some(entries) => {
                        apply_transition(&self.transitions[entries], self.dynamic_dim, &mut state)
                    }
                    None => state = [[0.0; LANES]; DIM],
                }
                let mut innovations: [f64; LANES] =
                    std::array::from_fn(|lane| columns.get(lane).map_or(0.0, |column| column[row]));
                for (component, coefficient) in state.iter().zip(step.observation_row) {
                    (0..LANES).for_each(|lane| innovations[lane] -= coefficient * component[lane]);
                }
                for (component, gain) in state.iter_mut().zip(step.gains) {
                    (0..LANES).for_each(|lane| component[lane] += gain * innovations[lane]);
                }
                columns.iter_mut().zip(innovations).for_each(|(column, innovation)| {
                    column[row] = innovation * inverse_std_devs[row]
                });
            }
        }
    }
}

impl<const DIM: usize> SizedFilter for KalmanFilter<DIM> {
    fn whiten(&self, inverse_std_devs: &[f64], columns: MatMut<'_, f64>) {
        let mut columns: Vec<&mut [f64]> =
            columns.col_iter_mut().map(crate::whitener::as_slice_mut).collect();
        for batch in columns.chunks_mut(LANES) {
            dispatch_simd(
                Arch::new(),
                #[inline(always)]
                || self.whiten_lanes(inverse_std_devs, batch),
            );
        }
    }

    fn whiten_transposed(&self, inverse_std_devs: &[f64], column: &mut [f64]) {
        let mut adjoint = [0.0; DIM];
        for step in self.steps.iter().rev() {
            for row in step.rows.clone().rev() {
                column[row] = column[row] * inverse_std_devs[row]
                    + (0..DIM).map(|i| step.gains[i] * adjoint[i]).sum::<f64>();
                let updated_adjoint: [f64; DIM] =
                    std::array::from_fn(|i| adjoint[i] - step.observation_row[i] * column[row]);
                let is_constant = |i: usize| i >= self.dynamic_dim && step.transition.is_some();
                adjoint =
                    std::array::from_fn(|i| if is_constant(i) { updated_adjoint[i] } else { 0.0 });
                for &(row_index, column_index, weight) in
                    &self.transitions[step.transition.clone().unwrap_or_default()]
                {
                    adjoint[usize::from(column_index)] +=
                        weight * updated_adjoint[usize::from(row_index)];
                }
            }
        }
    }
}

impl StructuredWhitener {
    /// Computes the Kalman gains. `sampling` must have one output, observed in every row.
    /// `loadings` has one column per random effect.
    pub fn new(
        noise: &StructuredNoise,
        sampling: &Sampling,
        row_weights: Option<&[f64]>,
        loadings: MatRef<'_, f64>,
    ) -> Result<Self, Error> {
        let time_deltas = sampling.time_deltas();
        check_size("noise.stationary.output_count()", 1, noise.stationary.output_count())?;
        check_size(
            "sampling.observation_count()",
            time_deltas.len(),
            sampling.observation_count(),
        )?;
        check_size(
            "row_weights.len()",
            time_deltas.len(),
            row_weights.map_or(time_deltas.len(), <[_]>::len),
        )?;
        check_size("loadings.nrows()", time_deltas.len(), loadings.nrows())?;
        check_size("loadings.ncols()", noise.random_effect_variances.len(), loadings.ncols())?;
        if let Family::Ar(1..) = noise.stationary.family() {
            time_deltas
                .iter()
                .enumerate()
                .try_for_each(|(row, &delta)| check_on_grid(row, delta))?;
        }
        let filter_inputs = FilterInputs { noise, time_deltas, weights: row_weights, loadings };
        dispatch_simd(
            Arch::new(),
            #[inline(always)]
            || match noise.dynamic_dim() + noise.random_effect_variances.len() {
                ..=4 => KalmanFilter::<4>::build(filter_inputs),
                5..=8 => KalmanFilter::<8>::build(filter_inputs),
                9..=12 => KalmanFilter::<12>::build(filter_inputs),
                13..=MAX_STRUCTURED_STATE_DIM => {
                    KalmanFilter::<MAX_STRUCTURED_STATE_DIM>::build(filter_inputs)
                }
                value => Err(Error::Argument(ArgumentError::OutOfRange {
                    name: "the state dimension",
                    value,
                    min: 1,
                    max: Some(MAX_STRUCTURED_STATE_DIM),
                })),
            },
        )
    }

    /// The reciprocal of the standard deviation of each row's innovation.
    pub fn inverse_std_devs(&self) -> &[f64] {
        &self.inverse_std_devs
    }

    /// The log-determinant of the rows' covariance.
    pub fn log_determinant(&self) -> f64 {
        // A logarithm costs more than a filter step, and a product of four factors cannot overflow.
        -2.0 * self
            .inverse_std_devs
            .chunks(4)
            .map(|inverse_std_devs| inverse_std_devs.iter().product::<f64>().ln())
            .sum::<f64>()
    }

    /// Returns W · `columns`.
    ///
    /// # Panics
    /// If `columns.nrows()` differs from the sampling's row count.
    pub fn whiten(&self, mut columns: Mat<f64>) -> Mat<f64> {
        assert_eq!(columns.nrows(), self.inverse_std_devs.len());
        self.filter.whiten(&self.inverse_std_devs, columns.as_mut());
        columns
    }

    /// Returns Wᵀ · `innovations`, which is the inverse covariance times the residuals.
    pub fn compute_scores(&self, innovations: ColRef<'_, f64>) -> Vec<f64> {
        let mut scores: Vec<f64> = innovations.iter().copied().collect();
        self.filter.whiten_transposed(&self.inverse_std_devs, &mut scores);
        scores
    }

    /// Returns the trend's conditional mean at each row. `scores` is from [`Self::compute_scores`].
    pub fn smooth_trend(&self, scores: &[f64]) -> Vec<f64> {
        // The backward pass: each row's adjoint of the level and slope disturbances.
        let mut adjoints = vec![[0.0; 2]; scores.len()];
        let mut adjoint = [0.0; 2];
        for (row, &time_delta) in self.time_deltas.iter().enumerate().rev() {
            adjoint[0] += scores[row];
            adjoints[row] = adjoint;
            adjoint = if time_delta.is_finite() {
                [adjoint[0], adjoint[1] + time_delta * adjoint[0]]
            } else {
                [0.0; 2]
            };
        }
        let mut state = [0.0; 2];
        let advance_level = |(&time_delta, adjoint): (&f64, [f64; 2])| {
            let [level, slope] = self
                .trend
                .process_covariance(time_delta)
                .map(|row| row[0] * adjoint[0] + row[1] * adjoint[1]);
            state = if time_delta.is_finite() {
                [state[0] + time_delta * state[1] + level, state[1] + slope]
            } else {
                [level, slope]
            };
            state[0]
        };
        self.time_deltas.iter().zip(adjoints).map(advance_level).collect()
    }

    /// Returns the posterior mean and covariance of each series' random effects. `scores` is from
    /// [`Self::compute_scores`].
    pub fn estimate_random_effects(
        &self,
        noise: &StructuredNoise,
        loadings: MatRef<'_, f64>,
        scores: &[f64],
    ) -> Vec<(Col<f64>, Mat<f64>)> {
        let effect_count = noise.random_effect_variances.len();
        let mut start = 0;
        let estimate_series = |(series_index, time_deltas): (usize, &[f64])| {
            let rows = start..start + time_deltas.len();
            start = rows.end;
            let mean = Col::from_fn(effect_count, |k| {
                noise.random_effect_variances[k]
                    * rows.clone().map(|row| loadings[(row, k)] * scores[row]).sum::<f64>()
            });
            let covariance = &self.final_covariances[series_index * effect_count * effect_count..]
                [..effect_count * effect_count];
            (mean, MatRef::from_row_major_slice(covariance, effect_count, effect_count).to_owned())
        };
        self.time_deltas
            .chunk_by(|_, time_delta| time_delta.is_finite())
            .enumerate()
            .map(estimate_series)
            .collect()
    }
}
