//! The growth loop and its stopping rules.

use crate::{Proposal, whiteness};
use ml_train::{
    Data, Error, Estimator, Fit, NoiseUpdate, Parameters, choose_family, fit_from, fit_noise,
    stream, train,
};
use mlp_core::{Architecture, Network};
use noise_ar::Family;
use rand_chacha::ChaCha8Rng;
use std::fmt;
use tracing::debug;

/// The minimum log-likelihood tolerance of the training that follows each new unit.
const MIN_INNER_TOLERANCE: f64 = 0.1;
/// The largest increase in an output's unwhitened MSE that raising the AR order may cause.
const MAX_MSE_RATIO: f64 = 4.0;

/// When to stop adding units.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum StoppingRule {
    /// Stops after this many consecutive units that do not raise the evidence. Without weight decay
    /// the evidence is undefined, and BIC is used instead.
    Evidence(usize),
    /// Stops after this many consecutive units that do not lower BIC.
    Bic(usize),
    /// The paper's rule: stops at the first size, from one unit, whose whitened residuals pass a
    /// whiteness test. It often underfits, because the approximation error can be serially
    /// uncorrelated.
    Whiteness {
        /// The number of lags to test.
        lag_count: usize,
        /// The significance level, such as 0.05.
        significance_level: f64,
    },
    /// Stops at exactly this many units.
    Units(usize),
}

/// How the noise is estimated during growth.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum NoiseSearch {
    /// Uses this estimator throughout.
    Fixed(Estimator),
    /// Uses maximum likelihood, and selects the family by BIC, from white noise up to this one.
    UpTo(Family),
}

/// Growth options.
#[derive(Clone, Debug)]
pub struct Options<'a> {
    /// The stopping rule.
    pub stopping: StoppingRule,
    /// The improvement in log-evidence, or in −BIC/2, that a larger network needs to be accepted.
    pub margin: f64,
    /// How each new unit is initialized.
    pub proposal: Proposal,
    /// How the noise is estimated.
    pub noise: NoiseSearch,
    /// Whether the network has skip connections from inputs to outputs.
    pub has_linear_term: bool,
    /// The maximum number of hidden units. [`StoppingRule::Units`] ignores it.
    pub max_units: usize,
    /// The iteration limit of the training that follows each new unit.
    pub iterations_per_unit: usize,
    /// The options for the final training of the selected network.
    pub training: ml_train::Options<'a>,
    /// The seed of the new units' initial weights.
    pub seed: u64,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            stopping: StoppingRule::Evidence(2),
            margin: 1.0,
            proposal: Proposal::Candidates(100),
            noise: NoiseSearch::UpTo(Family::Ar(8)),
            has_linear_term: true,
            max_units: 40,
            iterations_per_unit: 15,
            training: ml_train::Options {
                tolerance: 1e-2,
                max_iterations: 60,
                ..Default::default()
            },
            seed: 0,
        }
    }
}

/// One network on the growth path.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GrowthStage {
    /// The number of hidden units.
    pub unit_count: usize,
    /// The noise family.
    pub family: Family,
    /// The log-likelihood.
    pub log_likelihood: f64,
    /// The selection criterion: the log-evidence, or −BIC/2.
    pub score: f64,
}

/// Why growth ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GrowthTermination {
    /// Further units did not improve the evidence or BIC.
    NoImprovement,
    /// The whitened residuals passed the whiteness test.
    WhiteResiduals,
    /// The network has the size requested by [`StoppingRule::Units`].
    TargetSize,
    /// The network has [`Options::max_units`].
    MaxUnits,
}

impl fmt::Display for GrowthTermination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoImprovement => "more hidden units did not improve the evidence or BIC",
            Self::WhiteResiduals => "the whitened residuals passed the whiteness test",
            Self::TargetSize => "the network reached the requested number of hidden units",
            Self::MaxUnits => "the network reached the maximum number of hidden units",
        })
    }
}

/// The result of growth.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Growth {
    /// The selected network, fully trained.
    pub fit: Fit,
    /// The larger networks that were tried and rejected.
    pub rejected_fits: Vec<Fit>,
    /// Every network tried, in order.
    pub path: Vec<GrowthStage>,
    /// Why growth ended.
    pub end: GrowthTermination,
}

struct GrowthSearch<'a> {
    data: &'a Data,
    options: &'a Options<'a>,
    noise_update: NoiseUpdate,
    inner_options: ml_train::Options<'a>,
    rng: ChaCha8Rng,
    path: Vec<GrowthStage>,
    rejected_fits: Vec<Fit>,
    end: GrowthTermination,
}

impl GrowthSearch<'_> {
    fn record_stage(&mut self, fit: &Fit) -> Result<f64, Error> {
        let uses_evidence = !matches!(self.options.stopping, StoppingRule::Bic(_));
        let evidence = if uses_evidence { fit.laplace(self.data)?.log_evidence } else { None };
        let is_unpenalized = self.options.training.decay == ml_train::Decay::Fixed(0.0);
        let score = evidence.filter(|_| !is_unpenalized).unwrap_or(-0.5 * fit.bic());
        let (unit_count, family) =
            (fit.parameters.network.architecture().unit_count(), fit.parameters.noise.family());
        self.path.push(GrowthStage {
            unit_count,
            family,
            log_likelihood: fit.log_likelihood,
            score,
        });
        Ok(score)
    }

    /// Applies the stopping rule to the latest `fit`. Returns `None` if growth continues.
    fn check_termination(&self, fit: &Fit) -> Result<Option<GrowthTermination>, Error> {
        let architecture = fit.parameters.network.architecture();
        let unit_count = architecture.unit_count();
        let decide =
            |criterion: &str, statistic: f64, threshold: f64, end: Option<GrowthTermination>| {
                let outcome = if end.is_some() { "stop" } else { "continue" };
                debug!(unit_count, criterion, statistic, threshold, outcome, "stopping rule");
                end
            };
        let stop_at = |criterion, count: usize, limit: usize, end| {
            decide(criterion, count as f64, limit as f64, (count >= limit).then_some(end))
        };
        let end = match self.options.stopping {
            StoppingRule::Units(target) => {
                return Ok(stop_at(
                    "target_units",
                    unit_count,
                    target,
                    GrowthTermination::TargetSize,
                ));
            }
            StoppingRule::Evidence(limit) | StoppingRule::Bic(limit) => stop_at(
                "rejected_units",
                self.rejected_fits.len(),
                limit.max(1),
                GrowthTermination::NoImprovement,
            ),
            StoppingRule::Whiteness { lag_count, significance_level } if unit_count > 0 => {
                let p_value = whiteness(self.data, &fit.parameters, lag_count)?.p_value;
                let end =
                    (p_value > significance_level).then_some(GrowthTermination::WhiteResiduals);
                decide("whiteness_p_value", p_value, significance_level, end)
            }
            StoppingRule::Whiteness { .. } => None,
        };
        let max_units = self.options.max_units;
        Ok(match end {
            Some(_) => end,
            None if architecture.input_count() == 0 => {
                decide("input_count", 0.0, 0.0, Some(GrowthTermination::NoImprovement))
            }
            None if unit_count >= max_units => {
                stop_at("max_units", unit_count, max_units, GrowthTermination::MaxUnits)
            }
            None => None,
        })
    }

    /// Adds units to `best` until the stopping rule applies, and returns the last accepted fit.
    fn add_units(&mut self, mut best: Fit) -> Result<Fit, Error> {
        let compares_scores =
            matches!(self.options.stopping, StoppingRule::Evidence(_) | StoppingRule::Bic(_));
        let mut best_score = self.record_stage(&best)?;
        self.rejected_fits.clear();
        loop {
            let latest = self.rejected_fits.last().unwrap_or(&best);
            if let Some(end) = self.check_termination(latest)? {
                self.end = end;
                return Ok(best);
            }
            let network = self.options.proposal.add_unit(
                self.data,
                &latest.parameters,
                &self.inner_options,
                &mut self.rng,
            )?;
            let next = train(
                self.data,
                Parameters { network, ..latest.parameters.clone() },
                self.noise_update,
                &self.inner_options,
            )?;
            let score = self.record_stage(&next)?;
            let threshold =
                if compares_scores { best_score + self.options.margin } else { f64::NEG_INFINITY };
            let is_accepted = !compares_scores || score > threshold;
            debug!(
                unit_count = next.parameters.network.architecture().unit_count(),
                statistic = score,
                threshold,
                outcome = if is_accepted { "accepted" } else { "rejected" },
                "growth step"
            );
            if is_accepted {
                (best, best_score) = (next, score);
                self.rejected_fits.clear();
            } else {
                self.rejected_fits.push(next);
            }
        }
    }

    /// Selects the noise family for the residuals of `fit`, and refits with it. Returns `None` if
    /// the family is unchanged.
    fn refit_with_selected_family(
        &self,
        fit: &Fit,
        max_family: Family,
    ) -> Result<Option<Fit>, Error> {
        let residuals = self.data.residuals(&fit.parameters.network);
        let family = choose_family(self.data, residuals.as_ref(), max_family)?;
        if family == fit.parameters.noise.family() {
            return Ok(None);
        }
        let noise = fit_noise(self.data, residuals.as_ref(), family)?;
        train(
            self.data,
            Parameters { noise, ..fit.parameters.clone() },
            self.noise_update,
            &self.inner_options,
        )
        .map(Some)
    }

    /// Raises the AR order and continues growth. With smooth inputs a high order can absorb the
    /// signal, which shows as a large increase in the unwhitened MSE; `low_order_fit` is then
    /// returned.
    fn raise_order(&mut self, low_order_fit: Fit, max_family: Family) -> Result<Fit, Error> {
        let Some(mut high_order_fit) =
            self.refit_with_selected_family(&low_order_fit, max_family)?
        else {
            return Ok(low_order_fit);
        };
        let previous_state = (self.rejected_fits.clone(), self.end);
        if high_order_fit.parameters.noise.family().order() > 1 {
            high_order_fit = self.add_units(high_order_fit)?;
            high_order_fit = self
                .refit_with_selected_family(&high_order_fit, max_family)?
                .unwrap_or(high_order_fit);
        }
        let compute_mse = |fit: &Fit| {
            self.data.compute_mean_squares(self.data.residuals(&fit.parameters.network).as_ref())
        };
        let mse_pairs = Vec::from_iter(
            compute_mse(&high_order_fit).into_iter().zip(compute_mse(&low_order_fit)),
        );
        let is_rejected =
            mse_pairs.iter().any(|&(high_order, low_order)| high_order > MAX_MSE_RATIO * low_order);
        debug!(
            family = ?high_order_fit.parameters.noise.family(),
            statistic = mse_pairs.iter().map(|(high_order, low_order)| high_order / low_order).fold(0.0, f64::max),
            threshold = MAX_MSE_RATIO,
            outcome = if is_rejected { "rejected" } else { "accepted" },
            "noise family change"
        );
        if is_rejected {
            (self.rejected_fits, self.end) = previous_state;
            return Ok(low_order_fit);
        }
        Ok(high_order_fit)
    }
}

/// Grows a network, starting with no hidden units.
pub fn grow(data: &Data, options: &Options<'_>) -> Result<Growth, Error> {
    let architecture = Architecture::perceptron(data.x().ncols(), &[], data.y().ncols())?;
    let zero_network = Network::zeros(if options.has_linear_term {
        architecture.with_linear_term()
    } else {
        architecture
    });
    let linear_fit = fit_from(
        data,
        zero_network,
        &Estimator::Ols,
        &ml_train::Options { max_iterations: 1, ..options.training },
    )?;
    grow_from(data, linear_fit.parameters.network, options)
}

/// Continues growth from `network`, which must have at most one hidden layer.
pub fn grow_from(data: &Data, network: Network, options: &Options<'_>) -> Result<Growth, Error> {
    let estimator = match &options.noise {
        NoiseSearch::Fixed(Estimator::TwoStage(_)) => Estimator::Ols,
        NoiseSearch::Fixed(estimator) => estimator.clone(),
        NoiseSearch::UpTo(Family::Ar(order)) => Estimator::Ml(Family::Ar(1.min(*order))),
        NoiseSearch::UpTo(family) => Estimator::Ml(*family),
    };
    let noise_update = match estimator {
        Estimator::Ols => NoiseUpdate::Isotropic,
        Estimator::Gls(_) => NoiseUpdate::Fixed,
        _ => NoiseUpdate::Estimate,
    };
    let tolerance = options.training.tolerance.max(MIN_INNER_TOLERANCE);
    let inner_options = ml_train::Options {
        max_iterations: options.iterations_per_unit,
        tolerance,
        ..options.training
    };
    let mut search = GrowthSearch {
        data,
        options,
        noise_update,
        inner_options,
        rng: stream(options.seed, 0),
        path: Vec::new(),
        rejected_fits: Vec::new(),
        end: GrowthTermination::TargetSize,
    };
    let mut fit = search.add_units(fit_from(data, network, &estimator, &inner_options)?)?;
    if let NoiseSearch::UpTo(max_family) = options.noise {
        fit = search.raise_order(fit, max_family)?;
    }
    let fit = match &options.noise {
        NoiseSearch::Fixed(two_stage @ Estimator::TwoStage(_)) => {
            fit_from(data, fit.parameters.network, two_stage, &options.training)?
        }
        _ => train(data, fit.parameters, noise_update, &options.training)?,
    };
    Ok(Growth { fit, rejected_fits: search.rejected_fits, path: search.path, end: search.end })
}
