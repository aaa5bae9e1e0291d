//! The precision of the intercept under autocorrelated noise.

use crate::{Data, Error};
use faer::{Mat, MatRef};
use noise_ar::{ArNoise, ContinuousNoise, Noise, Whitener};
use statrs::distribution::{ContinuousCDF, Normal};

fn make_ones(data: &Data) -> Mat<f64> {
    Mat::ones(data.row_count(), 1)
}

/// Returns each output's effective sample size: the number of independent observations whose mean
/// has the same variance.
pub fn compute_effective_sample_size(data: &Data, noise: &Noise) -> Result<Vec<f64>, Error> {
    let compute_univariate = |data: &Data, noise: &Noise| -> Result<f64, Error> {
        let (plan, observation_count) =
            (data.plan(noise.family())?, data.sampling().observation_count() as f64);
        Ok(observation_count * observation_count * noise.variance(0)
            / Whitener::new(noise, &plan)?.multiply_by_covariance(make_ones(data).as_ref()).sum())
    };
    let compute_for_output = |output: usize| match noise.output_count() {
        1 => compute_univariate(data, noise),
        _ => compute_univariate(&data.to_marginal(data.y(), output)?, &noise.to_marginal(output)?),
    };
    (0..noise.output_count()).map(compute_for_output).collect()
}

/// The lag-1 partial autocorrelation of single-output `noise`. Continuous noise is evaluated at
/// `time_delta`.
fn leading_autocorrelation(noise: &Noise, time_delta: f64) -> f64 {
    match noise {
        Noise::Ar(noise) => noise.partial_autocorrelations()[(0, 0)],
        Noise::Continuous(noise) => (-time_delta / noise.time_constants()[0]).exp(),
    }
}

/// Returns `noise` with that autocorrelation set to `value`, at the same innovation variance per
/// unit time.
fn with_leading_autocorrelation(
    noise: &Noise,
    time_delta: f64,
    value: f64,
) -> Result<Noise, noise_ar::Error> {
    Ok(match noise {
        Noise::Ar(noise) => {
            let mut pacf = noise.partial_autocorrelations().to_owned();
            pacf[(0, 0)] = value;
            ArNoise::from_partial_autocorrelations(pacf, noise.sigma().to_owned())?.into()
        }
        Noise::Continuous(noise) => {
            let tau = -time_delta / value.ln();
            let scale_matrix = noise.scale_matrix() * (tau / noise.time_constants()[0]);
            ContinuousNoise::new(vec![tau], scale_matrix, noise.white_variances().to_vec())?.into()
        }
    })
}

/// Returns the intercept's posterior variance, and the log-likelihood with the intercept integrated
/// out. `columns` is `[1, residuals]`.
fn integrate_intercept(whitener: &Whitener<'_>, columns: MatRef<'_, f64>) -> (f64, f64) {
    let whitened = whitener.whiten(columns);
    let (ones, residuals) = whitened.split_at_col(whitened.ncols() / 2);
    let information = ones.squared_norm_l2();
    let cross_product: f64 =
        ones.col_iter().zip(residuals.col_iter()).map(|(a, b)| a.transpose() * b).sum();
    let cost = whitener.negative_log_likelihood(
        residuals.squared_norm_l2() - cross_product * cross_product / information,
    );
    (information.recip(), -cost - 0.5 * information.ln())
}

/// Returns the variance of the normal distribution with the same 95% interval as `mixture`, a list
/// of (variance, weight) of zero-mean normals.
fn match_mixture_variance(mixture: &[(f64, f64)]) -> f64 {
    let (normal, total) =
        (Normal::standard(), mixture.iter().map(|(_, weight)| weight).sum::<f64>());
    let tail_probability = |half_width: f64| {
        mixture
            .iter()
            .map(|(variance, weight)| weight * normal.sf(half_width / variance.sqrt()))
            .sum::<f64>()
            / total
    };
    let (mut low, mut high) =
        mixture.iter().fold((f64::INFINITY, 0.0f64), |(low, high), (variance, _)| {
            (low.min(variance.sqrt()), high.max(2.0 * variance.sqrt()))
        });
    for _ in 0..24 {
        let middle = (low * high).sqrt();
        *(if tail_probability(middle) > 0.025 { &mut low } else { &mut high }) = middle;
    }
    (high / normal.inverse_cdf(0.975)).powi(2)
}

/// Returns the variance to add to each output's intercept for the uncertainty of the estimated
/// autocorrelation.
///
/// Near a unit root the fitted autocorrelation is biased low, and the intercept's variance is very
/// sensitive to it. This averages over its posterior under the reference prior 1/√(1 − φ²).
pub fn compute_extra_intercept_variance(
    data: &Data,
    residuals: MatRef<'_, f64>,
    noise: &Noise,
) -> Result<Vec<f64>, Error> {
    let output_count = noise.output_count();
    if noise.family().order() == 0 {
        return Ok(vec![0.0; output_count]);
    }
    let compute_for_output = |output: usize| -> Result<f64, Error> {
        // Use the marginal model: the other outputs add little information and make each trial
        // expensive.
        let (data, noise) = (&data.to_marginal(residuals, output)?, &noise.to_marginal(output)?);
        let plan = data.plan(noise.family())?;
        let (fitted, time_delta) =
            (Whitener::new(noise, &plan)?, data.sampling().median_time_delta().unwrap_or(1.0));
        let columns = faer::concat![[make_ones(data), data.y()]];
        let (plug_in_variance, base_log_density) = integrate_intercept(&fitted, columns.as_ref());
        // The prior is flat in acos φ, whose posterior standard deviation is about 1/√n.
        let center = leading_autocorrelation(noise, time_delta).acos();
        let spacing = (0.5 / (data.row_count() as f64).sqrt()).min(center / 6.0);
        let mut mixture = vec![(plug_in_variance, spacing)];
        for sign in [-1.0, 1.0] {
            let (mut angle, mut step) = (center, spacing);
            for _ in 0..40 {
                step = if sign < 0.0 { (1.1 * step).min(angle / 3.0) } else { 1.1 * step };
                angle += sign * step;
                let trial_whitener = with_leading_autocorrelation(noise, time_delta, angle.cos())
                    .and_then(|noise| Whitener::new(&noise, &plan));
                let Some(trial_whitener) =
                    trial_whitener.ok().filter(|_| (1e-5..3.0).contains(&angle))
                else {
                    break;
                };
                let (variance, log_density) =
                    integrate_intercept(&trial_whitener, columns.as_ref());
                let weight = (log_density - base_log_density).min(50.0).exp() * step;
                mixture.push((variance, weight));
                if weight < 1e-3 * spacing {
                    break;
                }
            }
        }
        Ok((match_mixture_variance(&mixture) - plug_in_variance).max(0.0))
    };
    (0..output_count).map(compute_for_output).collect()
}
