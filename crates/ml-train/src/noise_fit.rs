//! Maximum-likelihood noise for fixed residuals, and AR order selection.

use crate::line_search::{EvaluatedPoint, search_line};
use crate::{Data, Error, Likelihood, stream};
use faer::{Col, Mat, MatRef};
use mlp_core::Architecture;
use noise_ar::{ArNoise, ContinuousNoise, Family, Noise, Whitener, fit_burg};
use rand::RngExt;

/// The lower bound on the noise, relative to an output's root mean square. Without it, exact data
/// or duplicate outputs would have an unbounded likelihood.
const NOISE_FLOOR: f64 = 1e-6;

/// Returns a tolerance multiplier proportional to the cost of a step. With many outputs, the
/// covariances' sampling error far exceeds what further expensive steps would correct.
fn compute_tolerance_factor(output_count: usize) -> f64 {
    (output_count as f64).powi(3)
}

/// BFGS on the noise coordinates. The inverse Hessian is reused as the residuals change.
#[derive(Debug)]
pub(crate) struct NoiseFitter {
    likelihood: Likelihood,
    /// Small white noise added to the residuals to enforce [`NOISE_FLOOR`].
    dither: Mat<f64>,
    inverse_hessian: Option<Mat<f64>>,
    row_count: f64,
    pub evaluation_count: usize,
}

pub(crate) fn compute_noise_floors(data: &Data) -> Vec<f64> {
    let compute_floor =
        |mean_square: f64| NOISE_FLOOR * if mean_square > 0.0 { mean_square.sqrt() } else { 1.0 };
    data.compute_mean_squares(data.y()).into_iter().map(compute_floor).collect()
}

pub(crate) fn draw_dither(data: &Data) -> Mat<f64> {
    let (scales, mut rng) = (compute_noise_floors(data), stream(0, 0));
    Mat::from_fn(data.row_count(), scales.len(), |_, output| {
        scales[output] * (rng.random::<f64>() - 0.5)
    })
}

impl NoiseFitter {
    pub fn new(data: &Data, family: Family) -> Result<Self, Error> {
        let constant_architecture =
            Architecture::perceptron(data.x().ncols(), &[], data.y().ncols())?;
        let likelihood = Likelihood::new(data, &constant_architecture, family)?;
        Ok(Self {
            likelihood,
            dither: draw_dither(data),
            inverse_hessian: None,
            row_count: data.row_count() as f64,
            evaluation_count: 0,
        })
    }

    /// Takes up to `max_steps` steps, while the predicted improvement exceeds `tolerance`. Returns
    /// the improvement in log-likelihood.
    pub fn improve(
        &mut self,
        residuals: MatRef<'_, f64>,
        noise: &mut Noise,
        max_steps: usize,
        tolerance: f64,
    ) -> Result<f64, Error> {
        let (residuals, family, output_count) =
            (residuals + &self.dither, noise.family(), noise.output_count());
        let make_noise = |position: &Col<f64>| {
            Noise::from_coordinates(
                family,
                output_count,
                &position.iter().copied().collect::<Vec<_>>(),
            )
        };
        let tolerance = tolerance.max(1e-6 * compute_tolerance_factor(output_count - 1));
        let is_ill_conditioned = !noise.is_well_conditioned();
        let mut objective = |position: Col<f64>| {
            self.evaluation_count += 1;
            let noise = make_noise(&position)
                .ok()
                .filter(|noise| is_ill_conditioned || noise.is_well_conditioned())?;
            let (cost, gradient) =
                self.likelihood.evaluate_noise(residuals.as_ref(), &noise).ok()?;
            Some(EvaluatedPoint { position, cost, gradient: gradient.into_iter().collect() })
        };
        let mut point =
            objective(noise.to_coordinates().into_iter().collect()).ok_or(Error::Breakdown)?;
        let initial_cost = point.cost;
        for _ in 0..max_steps {
            let is_hessian_reset = self.inverse_hessian.is_none();
            let inverse = self
                .inverse_hessian
                .get_or_insert_with(|| noise.approximate_inverse_information() / self.row_count);
            let direction = -(&*inverse * &point.gradient);
            if -0.5 * (point.gradient.transpose() * &direction) < tolerance {
                break;
            }
            // The first trial may at most double a coordinate: the cost is flat at large values.
            let relative_steps = direction
                .iter()
                .zip(point.position.iter())
                .map(|(d, position)| d.abs() / (1.0 + position.abs()));
            let initial_step = relative_steps.fold(1.0, f64::max).recip();
            let Some((next, _)) =
                search_line(&mut objective, &point, &direction, initial_step, 0.7)
            else {
                self.inverse_hessian = None;
                if is_hessian_reset { break } else { continue }
            };
            let (position_change, gradient_change) =
                (&next.position - &point.position, &next.gradient - &point.gradient);
            let curvature = position_change.transpose() * &gradient_change;
            if curvature > 0.0 {
                let inverse_times_change = &*inverse * &gradient_change;
                let outer_product_scale = (1.0
                    + gradient_change.transpose() * &inverse_times_change / curvature)
                    / curvature;
                *inverse +=
                    Mat::from_fn(position_change.nrows(), position_change.nrows(), |i, j| {
                        outer_product_scale * position_change[i] * position_change[j]
                            - (position_change[i] * inverse_times_change[j]
                                + inverse_times_change[i] * position_change[j])
                                / curvature
                    });
            }
            point = next;
            *noise = make_noise(&point.position)?;
        }
        Ok(initial_cost - point.cost)
    }
}

/// Returns Burg's filters, with the sample covariance of their innovations.
fn initialize_ar(data: &Data, residuals: MatRef<'_, f64>, order: usize) -> Result<Noise, Error> {
    let output_count = residuals.ncols();
    let mut estimates: Vec<_> = (0..output_count)
        .map(|output| fit_burg(residuals.col(output), data.sampling(), output, order))
        .collect();
    for estimate in estimates.iter_mut().filter(|estimate| estimate.pair_counts.first() == Some(&0))
    {
        // With no adjacent observations, φ = 0 is a stationary point of the likelihood.
        estimate.pacf[0] = 0.5;
    }
    let plan = data.plan(Family::Ar(order))?;
    // Very smooth residuals give roots too close to the unit circle to factorize.
    for max_abs_pacf in [1.0 - 1e-6, 0.999, 0.99, 0.5, 0.0] {
        let pacf = Mat::from_fn(order, output_count, |lag, output| {
            estimates[output].pacf[lag].clamp(-max_abs_pacf, max_abs_pacf)
        });
        let uncorrelated_noise = Noise::from(ArNoise::from_partial_autocorrelations(
            pacf.clone(),
            Mat::identity(output_count, output_count),
        )?);
        let Ok(whitener) = Whitener::new(&uncorrelated_noise, &plan) else { continue };
        let innovations = whitener.whiten(residuals);
        let observation_counts: Vec<f64> = (0..output_count)
            .map(|output| data.sampling().observed_rows(output).count() as f64)
            .collect();
        let products = innovations.transpose() * &innovations;
        let sigma = Mat::from_fn(output_count, output_count, |i, j| {
            products[(i, j)] / (observation_counts[i] * observation_counts[j]).sqrt()
                * if i == j { 1.0 } else { 0.9999 }
        });
        let noise = Noise::from(ArNoise::from_partial_autocorrelations(pacf, sigma)?);
        if noise.is_well_conditioned() && Whitener::new(&noise, &plan).is_ok() {
            return Ok(noise);
        }
    }
    Err(Error::Breakdown)
}

/// Returns the most likely of three time constants, with half of the variance as white noise.
fn initialize_continuous(data: &Data, residuals: MatRef<'_, f64>) -> Result<Noise, Error> {
    let plan = data.plan(Family::Continuous)?;
    let output_count = residuals.ncols();
    let half_variances: Vec<f64> =
        data.compute_mean_squares(residuals).iter().map(|mean_square| mean_square / 2.0).collect();
    let scale_matrix =
        Mat::from_fn(
            output_count,
            output_count,
            |i, j| if i == j { half_variances[i] } else { 0.0 },
        );
    let time_delta = data.sampling().median_time_delta().unwrap_or(1.0);
    let mut best: Option<(f64, Noise)> = None;
    for multiple in [1.0, 8.0, 64.0] {
        let noise = Noise::from(ContinuousNoise::new(
            vec![multiple * time_delta; output_count],
            scale_matrix.clone(),
            half_variances.clone(),
        )?);
        let score = Whitener::new(&noise, &plan)?.log_likelihood(residuals);
        if best.as_ref().is_none_or(|(best, _)| score > *best) {
            best = Some((score, noise));
        }
    }
    best.map(|(_, noise)| noise).ok_or(Error::Breakdown)
}

/// Fits noise of `family` by maximum likelihood to `residuals` (rows by outputs) of `data`.
pub fn fit_noise(data: &Data, residuals: MatRef<'_, f64>, family: Family) -> Result<Noise, Error> {
    let mut fitter = NoiseFitter::new(data, family)?;
    let dithered = residuals + &fitter.dither;
    let mut noise = match family {
        Family::Ar(order) => initialize_ar(data, dithered.as_ref(), order)?,
        Family::Continuous => initialize_continuous(data, dithered.as_ref())?,
    };
    fitter.improve(
        residuals,
        &mut noise,
        200,
        1e-4 * compute_tolerance_factor(residuals.ncols()),
    )?;
    Ok(noise)
}

/// Returns the family with the best BIC for `residuals`, from white noise up to `max_family`.
pub fn choose_family(
    data: &Data,
    residuals: MatRef<'_, f64>,
    max_family: Family,
) -> Result<Family, Error> {
    let output_count = residuals.ncols();
    let bic_penalty = (data.row_count() as f64).ln();
    let dithered = residuals + draw_dither(data);
    let Family::Ar(max_order) = max_family else {
        let mut improvement = 0.0;
        for output in 0..output_count {
            let marginal = data.to_marginal(dithered.as_ref(), output)?;
            for (family, sign) in [(max_family, 1.0), (Family::Ar(0), -1.0)] {
                let (noise, plan) =
                    (fit_noise(&marginal, marginal.y(), family)?, marginal.plan(family)?);
                let log_likelihood = Whitener::new(&noise, &plan)?.log_likelihood(marginal.y());
                improvement +=
                    sign * (2.0 * log_likelihood - bic_penalty * family.parameter_count(1) as f64);
            }
        }
        return Ok(if improvement > 0.0 { max_family } else { Family::Ar(0) });
    };
    let mut improvements = vec![0.0; max_order];
    for output in 0..output_count {
        let estimate = fit_burg(dithered.col(output), data.sampling(), output, max_order);
        improvements
            .iter_mut()
            .zip(estimate.likelihood_ratio_statistics())
            .for_each(|(total, improvement)| *total += improvement - bic_penalty);
    }
    let (mut total, mut best) = (0.0, (0.0, 0));
    for (lag, improvement) in improvements.iter().enumerate() {
        total += improvement;
        if total > best.0 {
            best = (total, lag + 1);
        }
    }
    Ok(Family::Ar(best.1))
}

/// Returns white noise whose common variance is the mean square of all `residuals`.
pub(crate) fn fit_isotropic_noise(data: &Data, residuals: &Mat<f64>) -> Result<Noise, Error> {
    let (output_count, noise_floors) = (residuals.ncols(), compute_noise_floors(data));
    let mean_squares = data.compute_mean_squares(residuals.as_ref());
    let variance = mean_squares
        .iter()
        .zip(noise_floors)
        .map(|(mean_square, noise_floor)| mean_square + noise_floor * noise_floor)
        .sum::<f64>()
        / output_count as f64;
    Ok(ArNoise::white(Mat::<f64>::identity(output_count, output_count) * variance)?.into())
}
