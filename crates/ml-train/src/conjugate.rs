//! The paper's optimizer (section V-B): Polak-Ribière conjugate gradient over the weights and the
//! reparameterized noise, with a line search.

use crate::decay::compute_penalty;
use crate::fitted::LikelihoodWeight;
use crate::line_search::{EvaluatedPoint, search_line};
use crate::noise_fit::{draw_dither, fit_isotropic_noise};
use crate::{
    Data, Decay, Error, Fit, Likelihood, NoiseUpdate, Optimizer, Options, Parameters,
    TerminationReason,
};
use faer::Col;
use noise_ar::{Noise, Whitener};

/// The strong Wolfe constant c₂. Conjugacy needs a fairly exact line search.
const CURVATURE_CONSTANT: f64 = 0.1;

struct ConjugateGradient<'a> {
    data: &'a Data,
    likelihood: Likelihood,
    options: &'a Options<'a>,
    fits_noise: bool,
    search_count: usize,
    evaluation_count: usize,
}

impl ConjugateGradient<'_> {
    /// Approximates the Hessian diagonal, as a preconditioner. The paper notes that the weight and
    /// noise gradients differ by orders of magnitude.
    fn estimate_curvatures(
        &self,
        parameters: &Parameters,
        prior_precisions: &[f64],
        data_weight: f64,
    ) -> Result<Col<f64>, Error> {
        let (architecture, noise) = (parameters.network.architecture(), &parameters.noise);
        let plan = self.data.plan(noise.family())?;
        let whitener = Whitener::new(noise, &plan)?;
        let compute_whitened_norm = |column: &dyn Fn(usize, usize) -> f64| {
            whitener
                .whiten(
                    faer::Mat::from_fn(self.data.row_count(), architecture.output_count(), column)
                        .as_ref(),
                )
                .squared_norm_l2()
                * data_weight
        };
        let x = self.data.x();
        let input_curvature = (0..x.ncols())
            .map(|input| compute_whitened_norm(&|row, _| x[(row, input)]))
            .sum::<f64>()
            / (x.ncols() * architecture.output_count()).max(1) as f64;
        let mut curvatures: Vec<f64> =
            prior_precisions.iter().map(|alpha| alpha + input_curvature + f64::EPSILON).collect();
        for output in 0..architecture.output_count() {
            // Hidden units also shift the mean, so the intercept's steps must not be much larger
            // than theirs.
            let hidden_curvature =
                if architecture.unit_count() > 0 { 0.01 * input_curvature } else { 0.0 };
            curvatures[architecture.intercept_index(output)] =
                compute_whitened_norm(&|_, column| f64::from(column == output)) + hidden_curvature;
        }
        if self.fits_noise {
            curvatures.extend(
                noise
                    .approximate_information()
                    .iter()
                    .map(|value| value * self.data.row_count() as f64 * data_weight),
            );
        }
        Ok(curvatures.into_iter().collect())
    }

    /// Runs one round of line searches from a restart. Returns the cost reduction, and whether the
    /// first search failed.
    fn run_round(
        &mut self,
        parameters: &mut Parameters,
        data_weight: f64,
    ) -> Result<(f64, bool), Error> {
        let prior_precisions =
            parameters.prior_precisions.for_architecture(parameters.network.architecture());
        let curvatures = self.estimate_curvatures(parameters, &prior_precisions, data_weight)?;
        let precondition =
            |gradient: &Col<f64>| Col::from_fn(gradient.nrows(), |i| gradient[i] / curvatures[i]);
        let (initial_noise, fits_noise) = (parameters.noise.clone(), self.fits_noise);
        let unpack = |position: &Col<f64>| {
            let mut weights: Vec<f64> = position.iter().copied().collect();
            let noise_coordinates = weights.split_off(prior_precisions.len());
            let noise = if fits_noise {
                Noise::from_coordinates(
                    initial_noise.family(),
                    initial_noise.output_count(),
                    &noise_coordinates,
                )?
            } else {
                initial_noise.clone()
            };
            Ok::<_, Error>((weights, noise))
        };
        let mut objective = |position: Col<f64>| {
            self.evaluation_count += 1;
            let is_feasible = |(_, noise): &(Vec<f64>, Noise)| {
                noise.is_well_conditioned() || !initial_noise.is_well_conditioned()
            };
            let (weights, noise) = unpack(&position).ok().filter(is_feasible)?;
            let evaluation = self.likelihood.evaluate(&weights, &noise).ok()?;
            let derivatives = evaluation
                .weight_gradient
                .iter()
                .chain(&evaluation.noise_gradient)
                .take(position.nrows());
            let mut gradient: Col<f64> =
                derivatives.map(|derivative| data_weight * derivative).collect();
            (0..weights.len()).for_each(|i| gradient[i] += prior_precisions[i] * weights[i]);
            Some(EvaluatedPoint {
                position,
                cost: data_weight * evaluation.cost + compute_penalty(&prior_precisions, &weights),
                gradient,
            })
        };
        let start = parameters
            .network
            .weights()
            .iter()
            .copied()
            .chain(initial_noise.to_coordinates())
            .take(curvatures.nrows());
        let mut point = objective(start.collect()).ok_or(Error::Breakdown)?;
        let (initial_cost, mut is_stalled) = (point.cost, false);
        let (mut direction, mut step) = (-precondition(&point.gradient), 0.25);
        for index in 0..curvatures.nrows().max(20) {
            let cost = (point.cost
                - compute_penalty(&prior_precisions, parameters.network.weights()))
                / data_weight;
            self.options.notify_callback(self.search_count, cost, &parameters.noise)?;
            let Some((next, accepted_step)) =
                search_line(&mut objective, &point, &direction, step, CURVATURE_CONSTANT)
            else {
                is_stalled = index == 0;
                break;
            };
            let (old_preconditioned, new_preconditioned) =
                (precondition(&point.gradient), precondition(&next.gradient));
            let beta = (new_preconditioned.transpose() * (&next.gradient - &point.gradient)
                / (old_preconditioned.transpose() * &point.gradient))
                .max(0.0);
            let previous_derivative = point.gradient.transpose() * &direction;
            direction = direction * beta - &new_preconditioned;
            if next.gradient.transpose() * &direction >= 0.0 {
                direction = -new_preconditioned;
            }
            step = (accepted_step * previous_derivative / (next.gradient.transpose() * &direction))
                .min(10.0 * accepted_step);
            let (weights, noise) = unpack(&next.position)?;
            parameters.network.weights_mut().copy_from_slice(&weights);
            (parameters.noise, point) = (noise, next);
            self.search_count += 1;
        }
        Ok((initial_cost - point.cost, is_stalled))
    }
}

pub fn minimize(
    data: &Data,
    mut parameters: Parameters,
    noise_update: NoiseUpdate,
    likelihood_weight: LikelihoodWeight,
    options: &Options<'_>,
) -> Result<Fit, Error> {
    let architecture = parameters.network.architecture().clone();
    let dithered = data.with_outputs(data.y() + draw_dither(data))?;
    let likelihood = Likelihood::new(&dithered, &architecture, parameters.noise.family())?;
    let mut optimizer = ConjugateGradient {
        data,
        likelihood,
        options,
        fits_noise: noise_update == NoiseUpdate::Estimate,
        search_count: 0,
        evaluation_count: 0,
    };
    let (mut data_weight, mut laplace) =
        (likelihood_weight.data_weight(0.0), None::<crate::Laplace>);
    let (mut iteration_count, mut small_step_count, mut stop) =
        (0, 0, TerminationReason::MaxIterations);
    while iteration_count < options.max_iterations {
        let mut decay_improvement = 0.0;
        if let Some(laplace) = &laplace {
            data_weight = laplace.data_weight;
            (parameters.prior_precisions, decay_improvement) =
                parameters.prior_precisions.update_by_evidence(
                    &architecture.parameter_groups(),
                    parameters.network.weights(),
                    &laplace.effective_parameters,
                );
        }
        let (improvement, is_stalled) = optimizer.run_round(&mut parameters, data_weight)?;
        if noise_update == NoiseUpdate::Isotropic {
            parameters.noise = fit_isotropic_noise(data, &data.residuals(&parameters.network))?;
        }
        if options.decay == Decay::Evidence {
            laplace = Some(likelihood_weight.refine_laplace(data, &parameters)?);
        }
        iteration_count += 1;
        small_step_count = if improvement + decay_improvement <= options.tolerance {
            small_step_count + 1
        } else {
            0
        };
        if small_step_count >= 2 {
            stop =
                if is_stalled { TerminationReason::Stalled } else { TerminationReason::Converged };
            break;
        }
    }
    let plan = data.plan(parameters.noise.family())?;
    let log_likelihood = Whitener::new(&parameters.noise, &plan)?
        .log_likelihood(data.residuals(&parameters.network).as_ref())
        + data.log_jacobian();
    let fit = Fit {
        parameters,
        log_likelihood,
        stop,
        iteration_count,
        evaluation_count: optimizer.evaluation_count + 1,
        likelihood_weight,
        laplace,
    };
    fit.log_completion(Optimizer::ConjugateGradient);
    Ok(fit)
}
