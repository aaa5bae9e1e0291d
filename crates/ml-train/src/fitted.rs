//! The result of training, and its model selection criteria.

use crate::columns::compute_gram;
use crate::data::check_finite;
use crate::{Data, Error, Laplace, MeanFunction, Optimizer, PriorPrecisions};
use argument_checks::check_size;
use faer::{Mat, MatRef};
use mlp_core::Network;
use noise_ar::{Noise, Whitener};
use std::borrow::Cow;
use std::fmt;

/// Everything that training estimates.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameters<M = Network> {
    /// The mean function.
    pub network: M,
    /// The noise.
    pub noise: Noise,
    /// The prior precisions of the weight decay.
    pub prior_precisions: PriorPrecisions,
}

/// Why training ended. The parameters are the best found in every case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TerminationReason {
    /// The improvement fell below the tolerance.
    Converged,
    /// No step lowered the cost at working precision.
    Stalled,
    /// The iteration limit was reached while the cost was still decreasing.
    MaxIterations,
}

impl fmt::Display for TerminationReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Converged => "the likelihood converged",
            Self::Stalled => "no further step improved the likelihood",
            Self::MaxIterations => {
                "the iteration limit was reached before the likelihood converged"
            }
        })
    }
}

/// The result of training.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit<M = Network> {
    /// The estimates.
    pub parameters: Parameters<M>,
    /// The exact log-likelihood, including the 2π constant and excluding the weight decay penalty.
    pub log_likelihood: f64,
    /// Why training ended.
    pub stop: TerminationReason,
    /// The number of iterations.
    pub iteration_count: usize,
    /// The number of passes over the data.
    pub evaluation_count: usize,
    pub(crate) likelihood_weight: LikelihoodWeight,
    pub(crate) laplace: Option<Laplace>,
}

/// The weight of the log-likelihood relative to the prior.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LikelihoodWeight {
    pub observation_count: f64,
    pub variance_inflation: f64,
    /// Whether the noise variance was estimated from the same residuals, and so is biased low.
    pub is_noise_estimated: bool,
}

impl LikelihoodWeight {
    pub fn data_weight(&self, effective_parameter_count: f64) -> f64 {
        let df_fraction = if self.is_noise_estimated {
            (self.observation_count - effective_parameter_count).max(1.0) / self.observation_count
        } else {
            1.0
        };
        df_fraction / self.variance_inflation
    }

    /// The Laplace approximation at `parameters`, with the likelihood weighted by `data_weight`.
    pub fn laplace(
        &self,
        gram: &Mat<f64>,
        whitener: &Whitener<'_>,
        parameters: &Parameters<impl MeanFunction>,
        data_weight: f64,
    ) -> Result<Laplace, Error> {
        let (residual_index, df_fraction) =
            (gram.nrows() - 1, data_weight * self.variance_inflation);
        let log_likelihood = 0.5 * self.observation_count * df_fraction.ln()
            - whitener
                .negative_log_likelihood(df_fraction * gram[(residual_index, residual_index)]);
        let prior_precisions =
            parameters.prior_precisions.for_groups(&parameters.network.parameter_groups());
        Laplace::new(
            gram.as_ref(),
            data_weight,
            &prior_precisions,
            &parameters.network,
            log_likelihood / self.variance_inflation,
        )
    }

    /// The Laplace approximation after one fixed-point update of the data weight from γ.
    pub fn refine_laplace(
        &self,
        data: &Data,
        parameters: &Parameters<impl MeanFunction>,
    ) -> Result<Laplace, Error> {
        let plan = data.plan(parameters.noise.family())?;
        let whitener = Whitener::new(&parameters.noise, &plan)?;
        let gram = compute_gram(data, &whitener, &parameters.network, data.y().subcols(0, 0));
        let initial = self.laplace(&gram, &whitener, parameters, self.data_weight(0.0))?;
        self.laplace(
            &gram,
            &whitener,
            parameters,
            self.data_weight(initial.effective_parameter_count),
        )
    }
}

impl<M: MeanFunction> Fit<M> {
    /// Returns the fitted mean g(x), rows by outputs, for the finite inputs `x`. It excludes the
    /// noise, which [`Whitener::forecast`] predicts from past residuals.
    pub fn predict(&self, x: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let mean = &self.parameters.network;
        check_size("x.ncols()", mean.input_count(), x.ncols())?;
        check_finite("x", x)?;
        Ok(mean.evaluate(x))
    }

    /// Emits the trace event of a finished training run.
    pub(crate) fn log_completion(&self, optimizer: Optimizer) {
        tracing::trace!(
            ?optimizer,
            iterations = self.iteration_count,
            termination_reason = ?self.stop,
            log_likelihood = self.log_likelihood,
            "training finished"
        );
    }

    /// The Laplace approximation to the weights' posterior. `data` must be the training data.
    pub fn laplace(&self, data: &Data) -> Result<Cow<'_, Laplace>, Error> {
        Ok(match &self.laplace {
            Some(laplace) => Cow::Borrowed(laplace),
            None => Cow::Owned(self.likelihood_weight.refine_laplace(data, &self.parameters)?),
        })
    }

    /// −2 log-likelihood, plus log n for each weight and noise parameter. Lower is better.
    pub fn bic(&self) -> f64 {
        let Parameters { network, noise, .. } = &self.parameters;
        let parameter_count =
            network.weights().len() + noise.family().parameter_count(noise.output_count());
        let LikelihoodWeight { observation_count, variance_inflation, .. } = self.likelihood_weight;
        -2.0 * self.log_likelihood / variance_inflation
            + parameter_count as f64 * (observation_count / variance_inflation).max(3.0).ln()
    }

    /// The log-evidence if training computed it. Otherwise the penalized log-likelihood, which is
    /// comparable only between fits of one architecture.
    pub fn selection_score(&self) -> f64 {
        let Parameters { network, prior_precisions, .. } = &self.parameters;
        let penalty = crate::decay::compute_penalty(
            &prior_precisions.for_groups(&network.parameter_groups()),
            network.weights(),
        );
        let evidence = self.laplace.as_ref().and_then(|laplace| laplace.log_evidence);
        evidence
            .unwrap_or(self.log_likelihood / self.likelihood_weight.variance_inflation - penalty)
    }
}
