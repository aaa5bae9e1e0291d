//! Levenberg-Marquardt on the whitened Jacobian, with the noise and the decay refitted between
//! steps.

use crate::columns::compute_gram;
use crate::decay::compute_penalty;
use crate::fitted::LikelihoodWeight;
use crate::laplace::build_hessian;
use crate::noise_fit::{NoiseFitter, fit_isotropic_noise};
use crate::start::prepare_training;
use crate::{
    Data, Decay, Error, Fit, Laplace, MeanFunction, NoiseUpdate, Optimizer, Options, Parameters,
    TerminationReason,
};
use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};
use mlp_core::ParameterGroup;
use noise_ar::{Plan, Whitener};
use std::sync::Arc;

const MIN_DAMPING: f64 = 1e-14;
const MAX_DAMPING: f64 = 1e8;
/// The maximum number of quasi-Newton steps on the noise per step on the weights.
const MAX_NOISE_STEPS: usize = 3;

/// Returns each weight's damping scale: the mean Hessian diagonal of its group. Using the weight's
/// own diagonal entry would leave a saturated unit undamped, free to diverge.
fn compute_damping_scales(hessian: &Mat<f64>, groups: &[ParameterGroup]) -> Vec<f64> {
    let mut scales: Vec<f64> =
        (0..groups.len()).map(|i| hessian[(i, i)].max(f64::MIN_POSITIVE)).collect();
    for group in [ParameterGroup::Linear, ParameterGroup::Output, ParameterGroup::Hidden] {
        let indices = (0..groups.len()).filter(|&i| groups[i] == group);
        let mean = indices.clone().map(|i| scales[i]).sum::<f64>() / indices.clone().count() as f64;
        indices.for_each(|i| scales[i] = mean);
    }
    scales
}

#[derive(Debug)]
struct DampedSolver<'a> {
    data: &'a Data,
    damping: f64,
    evaluation_count: usize,
}

impl DampedSolver<'_> {
    /// Finds a step that lowers the cost, and returns the new mean function, its residuals and the
    /// cost reduction. Returns `None` if there is no such step.
    fn try_step<M: MeanFunction>(
        &mut self,
        whitener: &Whitener<'_>,
        gram: &Mat<f64>,
        data_weight: f64,
        parameters: &Parameters<M>,
    ) -> Option<(M, Mat<f64>, f64)> {
        let groups = parameters.network.parameter_groups();
        let weights = parameters.network.weights();
        let prior_precisions = parameters.prior_precisions.for_groups(&groups);
        let weight_count = weights.len();
        let compute_cost = |sum_of_squares: f64, weights: &[f64]| {
            0.5 * data_weight * sum_of_squares + compute_penalty(&prior_precisions, weights)
        };
        let initial_cost = compute_cost(gram[(weight_count, weight_count)], weights);
        let negative_gradient = Col::from_fn(weight_count, |i| {
            data_weight * gram[(i, weight_count)] - prior_precisions[i] * weights[i]
        });
        let hessian = build_hessian(gram.as_ref(), data_weight, &prior_precisions);
        let scales = compute_damping_scales(&hessian, &groups);
        let mut damping_multiplier = 2.0;
        while self.damping < MAX_DAMPING {
            let mut damped = hessian.clone();
            (0..weight_count).for_each(|i| damped[(i, i)] += self.damping * scales[i]);
            if let Ok(llt) = damped.llt(Side::Lower) {
                let step = llt.solve(&negative_gradient);
                let predicted_reduction: f64 = (0..weight_count)
                    .map(|i| {
                        0.5 * step[i] * (negative_gradient[i] + self.damping * scales[i] * step[i])
                    })
                    .sum();
                if predicted_reduction <= f64::EPSILON * initial_cost {
                    return None;
                }
                let mut network = parameters.network.clone();
                network
                    .weights_mut()
                    .iter_mut()
                    .zip(step.iter())
                    .for_each(|(weight, step)| *weight += step);
                if network.is_admissible() {
                    let residuals = self.data.residuals(&network);
                    let sum_of_squares = whitener.whiten(residuals.as_ref()).squared_norm_l2();
                    let improvement =
                        initial_cost - compute_cost(sum_of_squares, network.weights());
                    self.evaluation_count += 1;
                    if improvement > 0.0 {
                        // Nielsen's update, with a faster decrease where the quadratic model is
                        // nearly exact.
                        let damping_ratio = (1.0
                            - (2.0 * improvement / predicted_reduction - 1.0).powi(3))
                        .max(0.1);
                        self.damping = (self.damping * damping_ratio).max(MIN_DAMPING);
                        return Some((network, residuals, improvement));
                    }
                }
            }
            self.damping *= damping_multiplier;
            damping_multiplier *= 2.0;
        }
        None
    }
}

/// The cost and its quadratic model at the current parameters.
struct Linearization<'p> {
    whitener: Whitener<'p>,
    gram: Mat<f64>,
    cost: f64,
    laplace: Option<Laplace>,
}

/// A Levenberg-Marquardt optimizer that runs one iteration at a time, for callers with their own
/// stopping rule, such as early stopping. [`crate::train_mean`] runs it to completion.
#[derive(Debug)]
pub struct LevenbergMarquardt<'a, M> {
    data: &'a Data,
    options: Options<'a>,
    noise_update: NoiseUpdate,
    parameters: Parameters<M>,
    plan: Arc<Plan>,
    fitter: Option<NoiseFitter>,
    likelihood_weight: LikelihoodWeight,
    /// γ, the effective number of parameters at the last iteration.
    effective_parameter_count: f64,
    solver: DampedSolver<'a>,
    initial_damping: f64,
    iteration_count: usize,
    /// The number of consecutive iterations that improved by less than the tolerance.
    small_step_count: usize,
    stop: Option<TerminationReason>,
}

impl<'a, M: MeanFunction> LevenbergMarquardt<'a, M> {
    /// Creates an optimizer at `start`.
    pub fn new(
        data: &'a Data,
        mut start: Parameters<M>,
        noise_update: NoiseUpdate,
        options: &Options<'a>,
    ) -> Result<Self, Error> {
        let likelihood_weight = prepare_training(data, &mut start, noise_update, options)?;
        let family = start.noise.family();
        let fitter =
            (noise_update == NoiseUpdate::Estimate).then(|| NoiseFitter::new(data, family));
        let damping = if start.network.is_linear() { MIN_DAMPING } else { 1e-3 };
        Ok(Self {
            data,
            options: *options,
            noise_update,
            parameters: start,
            plan: data.plan(family)?,
            fitter: fitter.transpose()?,
            likelihood_weight,
            effective_parameter_count: 0.0,
            solver: DampedSolver { data, damping, evaluation_count: 0 },
            initial_damping: damping,
            iteration_count: 0,
            small_step_count: 0,
            stop: (options.max_iterations == 0).then_some(TerminationReason::MaxIterations),
        })
    }

    /// Sets the initial `damping`, relative to the mean Hessian diagonal. Higher damping shortens
    /// the first steps, which gives early stopping a finer path.
    pub fn with_damping(mut self, damping: f64) -> Self {
        self.initial_damping = damping.max(MIN_DAMPING);
        self.solver.damping = self.initial_damping;
        self
    }

    /// Sets [`Options::variance_inflation`] for the remaining iterations.
    pub fn set_variance_inflation(&mut self, variance_inflation: f64) -> Result<(), Error> {
        Options { variance_inflation, ..self.options }.validate()?;
        self.likelihood_weight.variance_inflation = variance_inflation;
        Ok(())
    }

    /// The current estimates.
    pub fn parameters(&self) -> &Parameters<M> {
        &self.parameters
    }

    /// The termination criterion that has been met, if any.
    pub fn termination_reason(&self) -> Option<TerminationReason> {
        self.stop
    }

    fn linearize<'p>(&self, plan: &'p Plan) -> Result<Linearization<'p>, Error> {
        let Self { data, parameters, .. } = self;
        let whitener = Whitener::new(&parameters.noise, plan)?;
        let gram = compute_gram(data, &whitener, &parameters.network, data.y().subcols(0, 0));
        if !gram.is_all_finite() {
            return Err(Error::Breakdown);
        }
        let last = gram.nrows() - 1;
        let cost = whitener.negative_log_likelihood(gram[(last, last)]) - data.log_jacobian();
        self.options.notify_callback(self.iteration_count, cost, &parameters.noise)?;
        let laplace = (self.options.decay == Decay::Evidence)
            .then(|| {
                self.likelihood_weight.laplace(&gram, &whitener, parameters, self.data_weight())
            })
            .transpose()?;
        Ok(Linearization { whitener, gram, cost, laplace })
    }

    fn data_weight(&self) -> f64 {
        self.likelihood_weight.data_weight(self.effective_parameter_count)
    }

    /// Updates the decay, the weights and the noise in turn. Returns the new residuals.
    pub fn iterate(&mut self) -> Result<Mat<f64>, Error> {
        let plan = self.plan.clone();
        let Linearization { whitener, gram, laplace, .. } = self.linearize(&plan)?;
        let mut improvement = 0.0;
        if let Some(laplace) = &laplace {
            self.effective_parameter_count = laplace.effective_parameter_count;
            // In the first iterations the weights change too much to estimate their prior scale.
            if self.iteration_count >= 2 {
                let Parameters { network, prior_precisions, .. } = &mut self.parameters;
                (*prior_precisions, improvement) = prior_precisions.update_by_evidence(
                    &network.parameter_groups(),
                    network.weights(),
                    &laplace.effective_parameters,
                );
            }
        }
        let step_result =
            self.solver.try_step(&whitener, &gram, self.data_weight(), &self.parameters);
        let is_stalled = self.solver.damping >= MAX_DAMPING;
        let residuals = match step_result {
            Some((network, residuals, step_improvement)) => {
                self.parameters.network = network;
                improvement += step_improvement;
                residuals
            }
            None => {
                self.solver.damping = self.initial_damping;
                self.data.residuals(&self.parameters.network)
            }
        };
        let tolerance = self.options.tolerance;
        if let Some(fitter) = &mut self.fitter {
            let noise_tolerance = 0.1 * tolerance.max(0.1 * improvement);
            let noise = &mut self.parameters.noise;
            improvement +=
                fitter.improve(residuals.as_ref(), noise, MAX_NOISE_STEPS, noise_tolerance)?
                    / self.likelihood_weight.variance_inflation;
        } else if self.noise_update == NoiseUpdate::Isotropic {
            self.parameters.noise = fit_isotropic_noise(self.data, &residuals)?;
        }
        self.iteration_count += 1;
        self.small_step_count =
            if improvement <= tolerance { self.small_step_count + 1 } else { 0 };
        self.stop = if self.small_step_count >= 2 && (self.iteration_count > 2 || laplace.is_none())
        {
            Some(if is_stalled { TerminationReason::Stalled } else { TerminationReason::Converged })
        } else {
            (self.iteration_count >= self.options.max_iterations)
                .then_some(TerminationReason::MaxIterations)
        };
        Ok(residuals)
    }

    /// Iterates until a termination criterion is met.
    pub fn finish(mut self) -> Result<Fit<M>, Error> {
        let stop = loop {
            match self.stop {
                Some(stop) => break stop,
                None => self.iterate()?,
            };
        };
        let Linearization { cost, laplace, .. } = self.linearize(&self.plan)?;
        let noise_evaluation_count = self.fitter.map_or(0, |fitter| fitter.evaluation_count);
        let fit = Fit {
            parameters: self.parameters,
            log_likelihood: -cost,
            stop,
            iteration_count: self.iteration_count,
            evaluation_count: self.iteration_count
                + 1
                + self.solver.evaluation_count
                + noise_evaluation_count,
            likelihood_weight: self.likelihood_weight,
            laplace,
        };
        fit.log_completion(Optimizer::LevenbergMarquardt);
        Ok(fit)
    }
}
