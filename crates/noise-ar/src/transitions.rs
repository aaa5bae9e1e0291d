//! The state transition s ← F s + w for each distinct time delta, and its adjoint.
//!
//! The noise is stationary with state covariance Γ, so w has covariance Γ − F Γ Fᵀ. At the start of
//! a series F = 0, which gives the stationary initial rows of equations 25 and 42.

use crate::congruence::CongruenceTransform;
use crate::multi_step::MultiStepPredictor;
use crate::plan::{Plan, Transition};
use crate::{ArNoise, Error, Noise, pacf, stationary};

/// The coefficients of a plan's transitions, or the gradient with respect to them.
#[derive(Clone, Debug)]
pub struct Transitions {
    /// Γ, in row-major order.
    pub stationary_covariance: Vec<f64>,
    pub weights: Vec<f64>,
    pub process_covariances: Vec<f64>,
}

/// Calls `visit` with the output, the predictor and the offset of its weights, for each new lag.
fn for_each_predictor(
    noise: &ArNoise,
    transition: &Transition,
    mut visit: impl FnMut(usize, &MultiStepPredictor<'_>, usize),
) {
    for output in 0..noise.output_count() {
        let mut predictor = MultiStepPredictor::new(
            noise.filter(output),
            transition.time_delta as u64 - transition.new_lag_count as u64,
        );
        for lag in (0..transition.new_lag_count).rev() {
            predictor.advance();
            visit(
                output,
                &predictor,
                transition.weights_offset
                    + (output * transition.new_lag_count + lag) * noise.order(),
            );
        }
    }
}

/// Prepares F for the full state, and returns the number of new state components.
fn prepare_full_transition(
    congruence: &mut CongruenceTransform,
    plan: &Plan,
    transition: &Transition,
) -> usize {
    let (new_state_dim, state_dim) =
        (transition.new_lag_count * plan.output_count, plan.state_dim());
    let input_dim = if transition.time_delta.is_finite() { state_dim } else { 0 };
    congruence.prepare(
        plan,
        transition,
        (0..input_dim as u32).enumerate(),
        new_state_dim,
        state_dim,
    );
    new_state_dim
}

impl Transitions {
    pub fn zeros(plan: &Plan) -> Self {
        Self {
            stationary_covariance: vec![0.0; plan.state_dim().pow(2)],
            weights: vec![0.0; plan.weights_len],
            process_covariances: vec![0.0; plan.covariances_len],
        }
    }

    pub fn new(noise: &Noise, plan: &Plan) -> Result<Self, Error> {
        let stationary_covariance = stationary::compute_state_covariance(noise)?;
        let (mut weights, mut process_covariances) =
            (vec![0.0; plan.weights_len], vec![0.0; plan.covariances_len]);
        let mut congruence = CongruenceTransform::default();
        let (filters, variances) = match noise {
            Noise::Ar(noise) => (
                pacf::compute_nested_filters(&Vec::from_iter(
                    noise.partial_autocorrelations().col(0).iter().copied(),
                )),
                noise.lower_order_variances(),
            ),
            Noise::Continuous(_) => Default::default(),
        };
        for transition in &plan.transitions {
            if let Some(order) = transition.lower_order {
                weights[transition.weights_offset..][..order]
                    .copy_from_slice(&filters[pacf::filter_range(order)]);
                process_covariances[transition.covariance_offset] = variances[order];
                continue;
            }
            match noise {
                _ if transition.time_delta.is_infinite() => {}
                Noise::Ar(noise) if transition.time_delta == 1.0 => {
                    // Equation 8 gives the covariance directly, without the cancellation in Γ − F Γ
                    // Fᵀ.
                    for (output, weights) in
                        weights.chunks_mut(plan.lag_count).take(plan.output_count).enumerate()
                    {
                        weights[..noise.order()].copy_from_slice(noise.filter(output));
                    }
                    process_covariances[..plan.output_count.pow(2)]
                        .copy_from_slice(&noise.sigma.matrix);
                    continue;
                }
                Noise::Ar(noise) => {
                    for_each_predictor(noise, transition, |_, predictor, offset| {
                        weights[offset..][..plan.lag_count].copy_from_slice(predictor.weights());
                    })
                }
                Noise::Continuous(noise) => {
                    for (weight, tau) in
                        weights[transition.weights_offset..].iter_mut().zip(noise.time_constants())
                    {
                        *weight = (-transition.time_delta / tau).exp();
                    }
                }
            }
            let new_state_dim = prepare_full_transition(&mut congruence, plan, transition);
            let process_covariance = &mut process_covariances[transition.covariance_offset..]
                [..new_state_dim * new_state_dim];
            for (row, source) in process_covariance
                .chunks_mut(new_state_dim)
                .zip(stationary_covariance.chunks(plan.state_dim()))
            {
                row.copy_from_slice(&source[..new_state_dim]);
            }
            if transition.time_delta.is_finite() {
                congruence.add(&weights, &stationary_covariance, -1.0, process_covariance);
            }
        }
        Ok(Self { stationary_covariance, weights, process_covariances })
    }

    /// Converts `gradient` and `white_gradient` to the gradient with respect to the noise
    /// coordinates.
    pub fn backpropagate(
        &self,
        noise: &Noise,
        plan: &Plan,
        mut gradient: Self,
        white_gradient: &[f64],
    ) -> Result<Vec<f64>, Error> {
        let (output_count, order) = (plan.output_count, plan.family.order());
        let mut temporal_gradient = Vec::with_capacity(plan.family.parameter_count(output_count));
        temporal_gradient.resize(order * output_count, 0.0);
        let mut congruence = CongruenceTransform::default();
        for transition in
            plan.transitions.iter().filter(|transition| transition.lower_order.is_none())
        {
            if transition.time_delta == 1.0 && matches!(noise, Noise::Ar(_)) {
                temporal_gradient
                    .iter_mut()
                    .zip(&gradient.weights)
                    .for_each(|(total, term)| *total += term);
                continue;
            }
            let new_state_dim = prepare_full_transition(&mut congruence, plan, transition);
            let process_covariance = &gradient.process_covariances[transition.covariance_offset..]
                [..new_state_dim * new_state_dim];
            for (row, target) in process_covariance
                .chunks(new_state_dim)
                .zip(gradient.stationary_covariance.chunks_mut(plan.state_dim()))
            {
                target.iter_mut().zip(row).for_each(|(total, term)| *total += term);
            }
            if transition.time_delta.is_infinite() {
                continue;
            }
            congruence.backpropagate(
                &self.weights,
                &self.stationary_covariance,
                -1.0,
                process_covariance,
                &mut gradient.stationary_covariance,
                &mut gradient.weights,
            );
            match noise {
                Noise::Ar(noise) => {
                    for_each_predictor(noise, transition, |output, predictor, offset| {
                        predictor.backpropagate(
                            &gradient.weights[offset..][..order],
                            &mut temporal_gradient[output * order..][..order],
                        );
                    })
                }
                Noise::Continuous(noise) => {
                    for (output, tau) in noise.time_constants().iter().enumerate() {
                        let offset = transition.weights_offset + output;
                        temporal_gradient[output] +=
                            gradient.weights[offset] * self.weights[offset] * transition.time_delta
                                / tau;
                    }
                }
            }
        }
        Ok(match noise {
            Noise::Ar(noise) => {
                let lower_order_gradients =
                    Vec::from_iter(plan.transitions.iter().filter_map(|transition| {
                        Some((
                            &gradient.weights[transition.weights_offset..]
                                [..transition.lower_order?],
                            gradient.process_covariances[transition.covariance_offset],
                        ))
                    }));
                let sigma_gradient =
                    &mut gradient.process_covariances[..output_count * output_count];
                if gradient.stationary_covariance.iter().any(|&entry| entry != 0.0) {
                    stationary::backpropagate(
                        noise,
                        &gradient.stationary_covariance,
                        &mut temporal_gradient,
                        sigma_gradient,
                    )?;
                }
                noise.backpropagate(temporal_gradient, sigma_gradient, &lower_order_gradients)
            }
            Noise::Continuous(noise) => noise.backpropagate(
                temporal_gradient,
                white_gradient,
                gradient.stationary_covariance,
            ),
        })
    }
}
