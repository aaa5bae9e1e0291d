//! The four estimators of section V-A, each from several random starts.

use crate::columns::compute_gram;
use crate::noise_fit::fit_isotropic_noise;
use crate::{
    Data, Error, Fit, MeanFunction, NoiseUpdate, Options, Parameters, PriorPrecisions, fit_noise,
    stream, train,
};
use argument_checks::check_range;
use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use mlp_core::{Architecture, Network};
use noise_ar::{Family, Noise, Whitener};
use rayon::prelude::*;

/// How the noise enters the fit.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Estimator {
    /// Ordinary least squares: all observations have equal weight.
    Ols,
    /// Generalized least squares under known noise.
    Gls(Noise),
    /// Feasible GLS: least squares, then a noise fit to its residuals, then generalized least
    /// squares.
    TwoStage(Family),
    /// Joint maximum likelihood of the weights and the noise.
    Ml(Family),
}

/// The random starts of a fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Starts {
    /// The number of starts, of which the best fit is returned. A linear model uses only one.
    pub count: usize,
    /// The seed of the initial weights.
    pub seed: u64,
}

impl Default for Starts {
    fn default() -> Self {
        Self { count: 4, seed: 0 }
    }
}

/// Takes one ridge step on the output layer of `network`. A unit with a small output weight has
/// little curvature, so a first step on all weights would saturate it permanently.
fn fit_output_layer(data: &Data, mut network: Network) -> Result<Network, Error> {
    const RIDGE: f64 = 1e-2;
    data.check_dimensions(network.input_count(), network.output_count())?;
    let noise = fit_isotropic_noise(data, &data.residuals(&network))?;
    let plan = data.plan(noise.family())?;
    let gram = compute_gram(data, &Whitener::new(&noise, &plan)?, &network, data.y().subcols(0, 0));
    let (first, end) = (network.architecture().hidden_weight_count(), network.weights().len());
    let mut normal_matrix: Mat<f64> = gram.get(first..end, first..end).to_owned();
    (0..end - first).for_each(|i| normal_matrix[(i, i)] *= 1.0 + RIDGE);
    // An all-zero input makes the matrix singular; skip the step then.
    if let Ok(llt) = normal_matrix.llt(Side::Lower) {
        let step = llt.solve(gram.get(first..end, end));
        network.weights_mut()[first..].iter_mut().zip(step.iter()).for_each(|(w, step)| *w += step);
    }
    Ok(network)
}

/// Runs `estimator` from random weights, and returns the fit with the highest
/// [`Fit::selection_score`].
pub fn fit(
    data: &Data,
    architecture: &Architecture,
    estimator: &Estimator,
    starts: Starts,
    options: &Options<'_>,
) -> Result<Fit, Error> {
    check_range("starts.count", starts.count, 1..)?;
    let fit_from_start = |start: usize| {
        let network = Network::random(architecture.clone(), &mut stream(starts.seed, start as u64));
        let network = fit_output_layer(data, network)?;
        // Noise fitted to the residuals of an untrained network would absorb the signal.
        let preliminary_options =
            Options { max_iterations: options.max_iterations.min(10), ..*options };
        let network = match estimator {
            Estimator::Ml(_) => {
                fit_from(data, network, &Estimator::Ols, &preliminary_options)?.parameters.network
            }
            _ => network,
        };
        fit_from(data, network, estimator, options)
    };
    let start_count =
        if architecture.unit_count() == 0 { starts.count.min(1) } else { starts.count };
    let fits: Vec<_> = (0..start_count).into_par_iter().map(fit_from_start).collect();
    if fits.iter().any(|fit| matches!(fit, Err(Error::Cancelled))) {
        return Err(Error::Cancelled);
    }
    let get_score =
        |fit: &Result<Fit, Error>| fit.as_ref().map_or(f64::NEG_INFINITY, Fit::selection_score);
    fits.into_iter()
        .max_by(|a, b| get_score(a).total_cmp(&get_score(b)))
        .expect("starts.count is at least 1")
}

/// Runs `estimator` from the weights of `network`. Estimated noise is initialized from its
/// residuals.
pub fn fit_from(
    data: &Data,
    network: Network,
    estimator: &Estimator,
    options: &Options<'_>,
) -> Result<Fit, Error> {
    data.check_dimensions(network.input_count(), network.output_count())?;
    let (noise, noise_update) = match estimator {
        Estimator::Ols => {
            (fit_isotropic_noise(data, &data.residuals(&network))?, NoiseUpdate::Isotropic)
        }
        Estimator::Gls(noise) => (noise.clone(), NoiseUpdate::Fixed),
        Estimator::Ml(family) => {
            (fit_noise(data, data.residuals(&network).as_ref(), *family)?, NoiseUpdate::Estimate)
        }
        Estimator::TwoStage(family) => {
            let ols_parameters = fit_from(data, network, &Estimator::Ols, options)?.parameters;
            let noise = fit_noise(data, data.residuals(&ols_parameters.network).as_ref(), *family)?;
            return train(
                data,
                Parameters { noise, ..ols_parameters },
                NoiseUpdate::Fixed,
                options,
            );
        }
    };
    train(
        data,
        Parameters { network, noise, prior_precisions: PriorPrecisions::default() },
        noise_update,
        options,
    )
}
