//! An online Kalman filter: noise forecasts from observations that arrive one row at a time.

use crate::multi_step::MultiStepPredictor;
use crate::{Error, Noise, filter, stationary};
use faer::{Mat, MatRef};
use pulp::Arch;
use std::collections::HashMap;

/// The capacity of the predictor cache, since a stream may have any number of distinct time deltas.
const MAX_CACHED_PREDICTORS: usize = 1024;
/// The state dimension below which single steps are always faster than a multi-step prediction.
const MIN_JUMP_STATE_DIM: f64 = 8.0;
/// The cost of a multi-step prediction, in single steps on a fully uncertain state.
const JUMP_COST_IN_STEPS: f64 = 4.0;

/// The online Kalman filter of one noise model. Each series keeps its own [`StateEstimate`].
#[derive(Clone, Debug)]
pub struct OnlineFilter {
    noise: Noise,
    output_count: usize,
    /// The number of lags in the state.
    lag_count: usize,
    /// Γ, in row-major order. The state index is `lag · output_count + output`.
    stationary_covariance: Vec<f64>,
    predictors: HashMap<u64, CachedPredictor>,
    scratch: Vec<f64>,
    arch: Arch,
}

/// For one horizon: each output's weights on its lags, and its variance if those lags are known.
#[derive(Clone, Debug, Default)]
struct CachedPredictor {
    weights: Vec<f64>,
    variances: Vec<f64>,
}

/// The filtered mean and covariance of one series' state. Several columns can be filtered together,
/// since they share the covariance.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct StateEstimate {
    // Released state files store these fields with bincode: their order and types are fixed.
    /// Indexed by column, output and lag.
    means: Vec<f64>,
    /// The state components that are not known exactly, in ascending order.
    uncertain_indices: Vec<usize>,
    /// The covariance of the uncertain components, in row-major order.
    covariance: Vec<f64>,
}

impl StateEstimate {
    /// Returns whether the filter of `noise` can advance this estimate with `column_count` columns.
    pub fn is_valid(&self, noise: &Noise, column_count: usize) -> bool {
        let (order, indices) = (noise.family().order(), &self.uncertain_indices);
        let state_dim = noise.output_count() * order.max(1);
        self.means.len() == column_count * state_dim
            && self.covariance.len() == indices.len().pow(2)
            && indices.is_sorted_by(|a, b| a < b)
            && indices.last().is_none_or(|&last| last < state_dim)
            && (order > 1 || indices.len() == state_dim)
    }
}

impl OnlineFilter {
    /// Creates the filter for `noise`.
    pub fn new(noise: &Noise) -> Result<Self, Error> {
        Ok(Self {
            noise: noise.clone(),
            output_count: noise.output_count(),
            lag_count: noise.family().order().max(1),
            stationary_covariance: stationary::compute_state_covariance(noise)?,
            predictors: HashMap::new(),
            scratch: Vec::new(),
            arch: Arch::new(),
        })
    }

    /// The estimate before any observation: the stationary distribution.
    pub fn initial_estimate(&self, column_count: usize) -> StateEstimate {
        let state_dim = self.output_count * self.lag_count;
        StateEstimate {
            means: vec![0.0; column_count * state_dim],
            uncertain_indices: (0..state_dim).collect(),
            covariance: self.stationary_covariance.clone(),
        }
    }

    /// Advances `estimate` by `time_delta` and updates it with one row. `values` holds each
    /// column's outputs, with NaN in the first column for a missing observation. For AR noise,
    /// `time_delta` is an integer number of steps.
    pub fn observe(&mut self, estimate: &mut StateEstimate, time_delta: f64, values: &[f64]) {
        if self.lag_count == 1 {
            self.predict_first_order(estimate, time_delta);
        } else if self.is_stepping_faster(estimate, time_delta) {
            (0..time_delta as usize).for_each(|_| self.predict_one_step(estimate));
        } else if time_delta.is_finite() {
            self.predict_multi_step(estimate, time_delta);
        } else {
            *estimate = self.initial_estimate(values.len() / self.output_count);
        }
        for output in (0..self.output_count).filter(|&output| !values[output].is_nan()) {
            self.update(estimate, output, values);
        }
        if self.lag_count > 1 {
            let output_count = self.output_count;
            estimate.retain_uncertain(|state_index| {
                state_index >= output_count || values[state_index].is_nan()
            });
        }
    }

    /// Forecasts `horizon` after the last row. Writes each column's outputs to `means`, and each
    /// output's variance to `variances`.
    pub fn forecast(
        &mut self,
        estimate: &StateEstimate,
        horizon: f64,
        means: &mut [f64],
        variances: &mut [f64],
    ) {
        let (output_count, lag_count, arch) = (self.output_count, self.lag_count, self.arch);
        if lag_count == 1 {
            for (output, variance) in variances.iter_mut().enumerate() {
                let decay_factor = self.decay_factor(output, horizon);
                let diagonal_index = output * (output_count + 1);
                let explained_variance = decay_factor
                    * decay_factor
                    * (self.stationary_covariance[diagonal_index]
                        - estimate.covariance[diagonal_index]);
                *variance = (self.stationary_covariance[diagonal_index]
                    + self.noise.white_variance(output)
                    - explained_variance)
                    .max(self.min_variance(output));
                for index in (output..means.len()).step_by(output_count) {
                    means[index] = decay_factor * estimate.means[index];
                }
            }
            return;
        }
        let mut scratch = std::mem::take(&mut self.scratch);
        let predictor = self.get_predictor(horizon);
        for (index, (mean, lags)) in
            means.iter_mut().zip(estimate.means.chunks(lag_count)).enumerate()
        {
            *mean = filter::dot(
                arch,
                &predictor.weights[index % output_count * lag_count..][..lag_count],
                lags,
            );
        }
        for (output, weights) in predictor.weights.chunks(lag_count).enumerate() {
            estimate.gather_uncertain_weights(output, output_count, weights, &mut scratch);
            let rows = estimate.covariance.chunks(scratch.len().max(1)).zip(&scratch);
            let state_variance: f64 =
                rows.map(|(row, weight)| weight * filter::dot(arch, row, &scratch)).sum();
            variances[output] = predictor.variances[output] + state_variance.max(0.0);
        }
        self.scratch = scratch;
    }

    /// The autocorrelation of first-order noise at `time_delta`.
    fn decay_factor(&self, output: usize, time_delta: f64) -> f64 {
        match &self.noise {
            _ if time_delta.is_infinite() => 0.0,
            Noise::Ar(noise) if time_delta <= 1.0 => {
                noise.filter(output).first().copied().unwrap_or(0.0)
            }
            Noise::Ar(noise) => {
                noise.filter(output).first().map_or(0.0, |phi| phi.powf(time_delta))
            }
            Noise::Continuous(noise) => (-time_delta / noise.time_constants()[output]).exp(),
        }
    }

    /// The lower bound on a forecast variance, which guards against cancellation in Γ − F Γ Fᵀ.
    fn min_variance(&self, output: usize) -> f64 {
        match &self.noise {
            Noise::Ar(noise) => noise.sigma()[(output, output)],
            Noise::Continuous(noise) => noise.white_variances()[output],
        }
    }

    fn filter(&self, output: usize) -> &[f64] {
        match &self.noise {
            Noise::Ar(noise) => noise.filter(output),
            Noise::Continuous(_) => &[],
        }
    }

    /// P ← Γ + F (P − Γ) Fᵀ for a diagonal F.
    fn predict_first_order(&mut self, estimate: &mut StateEstimate, time_delta: f64) {
        let mut decay_factors = std::mem::take(&mut self.scratch);
        decay_factors.clear();
        decay_factors
            .extend((0..self.output_count).map(|output| self.decay_factor(output, time_delta)));
        for means in estimate.means.chunks_mut(self.output_count) {
            means.iter_mut().zip(&decay_factors).for_each(|(mean, factor)| *mean *= factor);
        }
        let rows = estimate
            .covariance
            .chunks_mut(self.output_count)
            .zip(self.stationary_covariance.chunks(self.output_count));
        for ((row, stationary_row), row_decay) in rows.zip(&decay_factors) {
            for ((entry, stationary_entry), column_decay) in
                row.iter_mut().zip(stationary_row).zip(&decay_factors)
            {
                *entry = stationary_entry + row_decay * column_decay * (*entry - stationary_entry);
            }
        }
        self.scratch = decay_factors;
    }

    /// Applies equation 8 once: prepends the new lag and drops the oldest.
    fn predict_one_step(&mut self, estimate: &mut StateEstimate) {
        let Noise::Ar(noise) = &self.noise else { return };
        let (output_count, lag_count) = (self.output_count, self.lag_count);
        for (index, lags) in estimate.means.chunks_mut(lag_count).enumerate() {
            let prediction = filter::dot(self.arch, noise.filter(index % output_count), lags);
            lags.copy_within(..lag_count - 1, 1);
            lags[0] = prediction;
        }
        let previous_dim = estimate.uncertain_indices.len();
        let retained_count = estimate
            .uncertain_indices
            .partition_point(|state_index| state_index + output_count < output_count * lag_count);
        let dim = output_count + retained_count;
        let next_covariance = &mut self.scratch;
        next_covariance.clear();
        next_covariance.resize(dim * dim, 0.0);
        let (mut weights, mut cross_covariance) = (Vec::new(), vec![0.0; previous_dim]);
        for i in 0..output_count {
            estimate.gather_uncertain_weights(i, output_count, noise.filter(i), &mut weights);
            for (entry, row) in
                cross_covariance.iter_mut().zip(estimate.covariance.chunks(previous_dim.max(1)))
            {
                *entry = filter::dot(self.arch, row, &weights);
            }
            next_covariance[i * dim..][..output_count]
                .copy_from_slice(&noise.sigma.matrix[i * output_count..][..output_count]);
            for (index, (&state_index, &entry)) in
                estimate.uncertain_indices.iter().zip(&cross_covariance).enumerate()
            {
                next_covariance[i * dim + state_index % output_count] +=
                    noise.filter(state_index % output_count)[state_index / output_count] * entry;
                if index < retained_count {
                    next_covariance[i * dim + output_count + index] = entry;
                    next_covariance[(output_count + index) * dim + i] = entry;
                }
            }
        }
        for index in 0..retained_count {
            next_covariance[(output_count + index) * dim + output_count..][..retained_count]
                .copy_from_slice(&estimate.covariance[index * previous_dim..][..retained_count]);
        }
        std::mem::swap(next_covariance, &mut estimate.covariance);
        estimate.uncertain_indices.truncate(retained_count);
        estimate.uncertain_indices.iter_mut().for_each(|state_index| *state_index += output_count);
        estimate.uncertain_indices.splice(0..0, 0..output_count);
    }

    /// A single step copies the uncertain components' covariance, whereas a multi-step prediction
    /// multiplies the full covariance.
    fn is_stepping_faster(&self, estimate: &StateEstimate, time_delta: f64) -> bool {
        let state_dim = (self.output_count * self.lag_count) as f64;
        let uncertain_count = (estimate.uncertain_indices.len() as f64
            + time_delta * self.output_count as f64)
            .min(state_dim);
        time_delta <= 2.0 * self.lag_count as f64
            && (state_dim < MIN_JUMP_STATE_DIM
                || time_delta * uncertain_count * uncertain_count
                    < JUMP_COST_IN_STEPS * state_dim * state_dim)
    }

    /// P ← Γ + F (P − Γ) Fᵀ. The rows of F are the predictors of the new lags, then a shift.
    fn predict_multi_step(&self, estimate: &mut StateEstimate, time_delta: f64) {
        let (output_count, lag_count) = (self.output_count, self.lag_count);
        let (dim, new_lag_count) = (output_count * lag_count, (time_delta as usize).min(lag_count));
        let new_state_dim = new_lag_count * output_count;
        let mut predictors = Mat::<f64>::zeros(dim, new_state_dim);
        let previous_means = estimate.means.clone();
        estimate
            .means
            .chunks_mut(lag_count)
            .for_each(|target| target.copy_within(..lag_count - new_lag_count, new_lag_count));
        for output in 0..output_count {
            let mut predictor = MultiStepPredictor::new(
                self.filter(output),
                time_delta as u64 - new_lag_count as u64,
            );
            for lag in (0..new_lag_count).rev() {
                predictor.advance();
                let target =
                    predictors.col_as_slice_mut(lag * output_count + output)[output..].iter_mut();
                target
                    .step_by(output_count)
                    .zip(predictor.weights())
                    .for_each(|(entry, weight)| *entry = *weight);
                for start in (output * lag_count..previous_means.len()).step_by(dim) {
                    estimate.means[start + lag] = filter::dot(
                        self.arch,
                        predictor.weights(),
                        &previous_means[start..][..lag_count],
                    );
                }
            }
        }
        let mut covariance_excess =
            Vec::from_iter(self.stationary_covariance.iter().map(|entry| -entry));
        for (row, &i) in estimate
            .covariance
            .chunks(estimate.uncertain_indices.len().max(1))
            .zip(&estimate.uncertain_indices)
        {
            let target = &mut covariance_excess[i * dim..][..dim];
            row.iter().zip(&estimate.uncertain_indices).for_each(|(entry, &j)| target[j] += entry);
        }
        let cross_block =
            MatRef::from_column_major_slice(&covariance_excess, dim, dim) * &predictors;
        let new_block = predictors.transpose() * &cross_block;

        let retained_indices = Vec::from_iter(
            estimate.uncertain_indices.iter().copied().filter(|i| i + new_state_dim < dim),
        );
        let previous_dim = estimate.uncertain_indices.len();
        let mut covariance = Vec::with_capacity((new_state_dim + retained_indices.len()).pow(2));
        for i in 0..new_state_dim {
            let stationary_row = &self.stationary_covariance[i * dim..][..dim];
            covariance
                .extend(new_block.col_as_slice(i).iter().zip(stationary_row).map(|(a, b)| a + b));
            let cross_block = cross_block.col_as_slice(i);
            covariance.extend(
                retained_indices
                    .iter()
                    .map(|&j| cross_block[j] + stationary_row[j + new_state_dim]),
            );
        }
        for (index, &j) in retained_indices.iter().enumerate() {
            let stationary_row =
                &self.stationary_covariance[(j + new_state_dim) * dim..][..new_state_dim];
            covariance.extend(cross_block.row(j).iter().zip(stationary_row).map(|(a, b)| a + b));
            covariance.extend_from_slice(
                &estimate.covariance[index * previous_dim..][..retained_indices.len()],
            );
        }
        estimate.covariance = covariance;
        estimate.uncertain_indices =
            (0..new_state_dim).chain(retained_indices.iter().map(|i| i + new_state_dim)).collect();
    }

    /// The Kalman update for the observation of `output`.
    fn update(&mut self, estimate: &mut StateEstimate, output: usize, values: &[f64]) {
        let (output_count, lag_count, dim) =
            (self.output_count, self.lag_count, estimate.uncertain_indices.len());
        let cross_covariance = &mut self.scratch;
        cross_covariance.clear();
        cross_covariance.extend_from_slice(&estimate.covariance[output * dim..][..dim]);
        let variance = cross_covariance[output] + self.noise.white_variance(output);
        // An observation that the others determine up to rounding carries no information.
        if variance < f64::MIN_POSITIVE {
            return;
        }
        for (means, values) in
            estimate.means.chunks_mut(output_count * lag_count).zip(values.chunks(output_count))
        {
            let scaled_innovation = (values[output] - means[output * lag_count]) / variance;
            for (&state_index, entry) in estimate.uncertain_indices.iter().zip(&*cross_covariance) {
                means[state_index % output_count * lag_count + state_index / output_count] +=
                    entry * scaled_innovation;
            }
        }
        for (row, entry) in estimate.covariance.chunks_mut(dim).zip(&*cross_covariance) {
            filter::axpby(self.arch, 1.0, row, -entry / variance, cross_covariance);
        }
    }

    fn get_predictor(&mut self, time_delta: f64) -> &CachedPredictor {
        let key = time_delta.to_bits();
        if !self.predictors.contains_key(&key) {
            if self.predictors.len() >= MAX_CACHED_PREDICTORS {
                self.predictors.clear();
            }
            self.predictors.insert(key, self.compute_predictor(time_delta));
        }
        &self.predictors[&key]
    }

    fn compute_predictor(&self, time_delta: f64) -> CachedPredictor {
        let (output_count, lag_count) = (self.output_count, self.lag_count);
        let mut predictor = CachedPredictor::default();
        for output in 0..output_count {
            let weights = if time_delta.is_finite() {
                MultiStepPredictor::new(self.filter(output), time_delta.max(1.0) as u64)
                    .weights()
                    .to_vec()
            } else {
                vec![0.0; lag_count]
            };
            let autocovariance = |lag: usize| {
                self.stationary_covariance
                    [output * output_count * lag_count + lag * output_count + output]
            };
            let compute_lag_term = |lag: usize| {
                let products = filter::dot(self.arch, &weights[lag..], &weights[..lag_count - lag]);
                autocovariance(lag) * products * if lag == 0 { 1.0 } else { 2.0 }
            };
            let explained_variance: f64 = (0..lag_count).map(compute_lag_term).sum();
            predictor
                .variances
                .push((autocovariance(0) - explained_variance).max(self.min_variance(output)));
            predictor.weights.extend(weights);
        }
        predictor
    }
}

impl StateEstimate {
    /// Writes the `lag_weights` of `output` to `out`, as one weight per uncertain component.
    fn gather_uncertain_weights(
        &self,
        output: usize,
        output_count: usize,
        lag_weights: &[f64],
        out: &mut Vec<f64>,
    ) {
        let get_weight = |state_index: &usize| {
            if state_index % output_count == output {
                lag_weights[state_index / output_count]
            } else {
                0.0
            }
        };
        out.clear();
        out.extend(self.uncertain_indices.iter().map(get_weight));
    }

    /// Marks the components that fail `remains_uncertain` as known, and removes their covariance.
    fn retain_uncertain(&mut self, remains_uncertain: impl Fn(usize) -> bool) {
        let (dim, mut end) = (self.uncertain_indices.len(), 0);
        let first_retained = self
            .uncertain_indices
            .iter()
            .position(|&state_index| remains_uncertain(state_index))
            .unwrap_or(dim);
        let tail_start = self
            .uncertain_indices
            .iter()
            .rposition(|&state_index| !remains_uncertain(state_index))
            .map_or(0, |index| index + 1);
        for row in
            (first_retained..dim).filter(|&row| remains_uncertain(self.uncertain_indices[row]))
        {
            for column in (first_retained..tail_start)
                .filter(|&column| remains_uncertain(self.uncertain_indices[column]))
            {
                self.covariance[end] = self.covariance[row * dim + column];
                end += 1;
            }
            self.covariance.copy_within(row * dim + tail_start..(row + 1) * dim, end);
            end += dim - tail_start;
        }
        self.covariance.truncate(end);
        self.uncertain_indices.retain(|&state_index| remains_uncertain(state_index));
    }
}
