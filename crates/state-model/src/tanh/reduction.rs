//! Model order reduction of the initial linear model to a few states.
//!
//! The states are the principal components of the past inputs' contribution to future outputs.
//! This is Ho-Kalman realization of the impulse response, weighted by the empirical input
//! covariance. The state equations are then estimated by least squares.

use super::dimensions::{Dimensions, MAX_STATES};
use super::kernel::TanhKernel;
use super::stability::compute_spectral_radius;
use crate::error::Error;
use crate::fold_data::FoldData;
use crate::initial_model::LinearInitialModel;
use crate::input_sequence::InputSequence;
use crate::resampler::StepKind;
use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use ml_train::sample_segments;
use rayon::prelude::*;

/// The subsample size, in steps. The regressions are between filter outputs, so they are
/// noise-free.
const MAX_SAMPLE_STEPS: usize = 6000;
/// The horizon, in steps, by which the slowest filter's impulse response has decayed.
const MAX_HORIZON: usize = 600;
/// Keeps the initial model inside the stability limit, so that training can move in any direction.
const MAX_INITIAL_SPECTRAL_RADIUS: f64 = 0.998;
/// The relative reduction in training error for which a larger component is dropped before a
/// smaller one. On real datasets, smaller improvements did not generalize to new rows.
const MIN_REORDERING_IMPROVEMENT: f64 = 0.15;

/// One fold's linear model in terms of [`MAX_STATES`] components of unit variance.
pub(super) struct Reduction {
    /// The second moments of `[components, taps, 1, next components, output]`.
    moments: Mat<f64>,
    /// The component indices, most important first.
    ranking: Vec<usize>,
}

/// Returns powers of `transition` at increasingly sparse horizons up to `max_horizon`, each scaled
/// by the square root of its stride.
fn compute_weighted_powers(transition: &Mat<f64>, max_horizon: usize) -> Vec<Mat<f64>> {
    let mut powers = Vec::new();
    let (mut horizon, mut power) = (1, transition.clone());
    let (mut stride, mut stride_power) = (1, transition.clone());
    while horizon <= max_horizon {
        if horizon >= 12 * stride {
            stride *= 2;
            stride_power = &stride_power * &stride_power;
        }
        powers.push(&power * (stride as f64).sqrt());
        horizon += stride;
        power = &power * &stride_power;
    }
    powers
}

/// Returns the reduction of each fold of `model`.
pub(super) fn reduce_model(
    model: &LinearInitialModel,
    fold_data: &[FoldData],
) -> Result<Vec<Reduction>, Error> {
    let (inputs, basis_size) = (&model.inputs, model.basis.len());
    let tap_count = inputs.taps.len();
    let mut steps = sample_segments(inputs.len(), MAX_SAMPLE_STEPS);
    steps.retain(|&step| inputs.step_kinds[step] == StepKind::Advance);
    let previous_steps: Vec<usize> = steps.iter().map(|step| step - 1).collect();
    let previous_features = model.basis.evaluate(inputs, &previous_steps);
    let features = model.basis.evaluate(inputs, &steps);
    let sample_size = steps.len().max(1) as f64;
    let covariance = features.transpose() * &features / sample_size;
    let max_horizon = (inputs.mean_series_length() as usize / 3).clamp(2 * MAX_STATES, MAX_HORIZON);
    let powers = compute_weighted_powers(&model.basis.build_transition_matrix(), max_horizon);

    let reduce_fold = |fold: usize| {
        let coefficients = model.coefficients(fold);
        let tap_coefficients = Mat::from_fn(tap_count, basis_size, |tap, feature| {
            coefficients[tap * basis_size + feature]
        });
        let responses = Vec::from_iter(powers.iter().map(|power| &tap_coefficients * power));
        let observability = Mat::from_fn(features.ncols(), responses.len(), |feature, horizon| {
            responses[horizon][(feature / basis_size, feature % basis_size)]
        });
        let eigen = (observability.transpose() * &covariance * &observability)
            .self_adjoint_eigen(Side::Lower)
            .map_err(|_| ml_train::Error::Breakdown)?;
        let last = responses.len() - 1;
        let variances = eigen.S().column_vector();
        let components = Mat::from_fn(responses.len(), MAX_STATES, |horizon, state| {
            let variance = variances[last - state].max(1e-12 * variances[last] + 1e-200);
            eigen.U()[(horizon, last - state)] / variance.sqrt()
        });
        let projection = observability * components;
        let taps = Mat::from_fn(steps.len(), tap_count + 1, |row, tap| {
            if tap < tap_count { features[(row, tap * basis_size)] } else { 1.0 }
        });
        let output =
            &features * coefficients.as_mat() + Mat::full(steps.len(), 1, model.intercept(fold));
        let variables = faer::concat![[
            &previous_features * &projection,
            taps,
            &features * &projection,
            output
        ]];
        Reduction::new(variables.transpose() * &variables / sample_size, inputs, &fold_data[fold])
    };
    (0..fold_data.len()).into_par_iter().map(reduce_fold).collect()
}

impl Reduction {
    /// Ranks the components by backward elimination. The smallest is dropped unless dropping
    /// another gives a much lower training error: in directions that the inputs do not excite, the
    /// linear model's response can be large and wrong.
    fn new(moments: Mat<f64>, inputs: &InputSequence, data: &FoldData) -> Result<Self, Error> {
        let mut reduction = Self { moments, ranking: (0..MAX_STATES).collect() };
        let steps = &data.training_steps[..data.training_steps.len().min(MAX_SAMPLE_STEPS)];
        for state_count in (1..MAX_STATES).rev() {
            let (mut best_sse, mut best_rank) = (f64::INFINITY, state_count);
            for dropped_rank in (0..=state_count).rev() {
                let mut components = reduction.ranking[..=state_count].to_vec();
                components.remove(dropped_rank);
                let (dimensions, weights) = reduction.fit_components(inputs, &components)?;
                let kernel = TanhKernel::new(dimensions, &weights, &[]);
                let outputs = inputs.compute_outputs(&kernel, steps);
                let y = data.training.y().col(0);
                let sse = outputs.iter().zip(y.iter()).map(|(a, b)| (a - b).powi(2)).sum();
                if sse < (1.0 - MIN_REORDERING_IMPROVEMENT) * best_sse {
                    (best_sse, best_rank) = (sse, dropped_rank);
                }
            }
            reduction.ranking[best_rank..=state_count].rotate_left(1);
        }
        Ok(reduction)
    }

    /// Returns the least-squares coefficients of `responses` on `regressors`, grouped by response.
    fn regress(&self, regressors: &[usize], responses: &[usize]) -> Result<Vec<f64>, Error> {
        let size = regressors.len();
        let select_moments = |columns: &[usize]| {
            Mat::from_fn(size, columns.len(), |i, j| self.moments[(regressors[i], columns[j])])
        };
        let mut gram = select_moments(regressors);
        (0..size).for_each(|i| gram[(i, i)] += 1e-8 * gram[(i, i)].max(1.0));
        let cholesky = gram.llt(Side::Lower).map_err(|_| ml_train::Error::Breakdown)?;
        let coefficients = cholesky.solve(select_moments(responses));
        Ok(coefficients.col_iter().flat_map(|column| column.iter().copied()).collect())
    }

    fn fit_components(
        &self,
        inputs: &InputSequence,
        components: &[usize],
    ) -> Result<(Dimensions, Vec<f64>), Error> {
        let (state_count, tap_count) = (components.len(), inputs.taps.len());
        let dimensions = Dimensions { state_count, tap_count, unit_count: 0 };
        let next_offset = MAX_STATES + tap_count + 1;
        let regressors = Vec::from_iter(components.iter().copied().chain(MAX_STATES..next_offset));
        let responses: Vec<usize> =
            components.iter().chain(&[MAX_STATES]).map(|index| next_offset + index).collect();
        let mut weights = self.regress(&regressors, &responses)?;
        let shrinkage =
            (MAX_INITIAL_SPECTRAL_RADIUS / compute_spectral_radius(dimensions, &weights)).min(1.0);
        for state in 0..state_count {
            let row = &mut weights[dimensions.equation_weights(state)][..state_count];
            row.iter_mut().for_each(|weight| *weight *= shrinkage);
        }

        // The initial states are regressed on the undelayed taps only: at the start of a series,
        // the delayed taps duplicate them.
        let undelayed_taps = &regressors[state_count..][..inputs.input_count];
        for coefficients in self.regress(undelayed_taps, components)?.chunks(inputs.input_count) {
            weights.extend(coefficients);
            weights.extend((inputs.input_count..=tap_count).map(|_| 0.0));
        }
        Ok((dimensions, weights))
    }

    /// Returns the dimensions and weights of a stable linear model with `state_count` states.
    pub fn build_model(
        &self,
        inputs: &InputSequence,
        state_count: usize,
    ) -> Result<(Dimensions, Vec<f64>), Error> {
        self.fit_components(inputs, &self.ranking[..state_count])
    }
}
