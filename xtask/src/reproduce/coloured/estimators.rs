//! The paper's estimators with the paper's networks: no linear term and no weight decay.

use super::problem::Realization;
use crate::reproduce::UNREGULARIZED;
use anyhow::Result;
use hueless_plot::Colour;
use ml_train::{Estimator, Fit, Starts, fit, fit_from};
use mlp_core::Architecture;
use noise_ar::Family;
use rand::{Rng, RngExt};

pub const AR1: Family = Family::Ar(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Ols,
    Gls,
    TwoStage,
    Ml,
}

impl Method {
    pub const ALL: [Self; 4] = [Self::Ols, Self::Gls, Self::TwoStage, Self::Ml];

    /// Returns the method's name in tables.
    pub fn key(self) -> &'static str {
        ["ols", "gls", "two-stage", "ml"][self as usize]
    }

    /// Returns the method's name in plots.
    pub fn label(self) -> &'static str {
        ["OLS", "GLS", "two-stage", "ML"][self as usize]
    }

    pub fn colour(self) -> Colour {
        [Colour::Vermilion, Colour::Green, Colour::Orange, Colour::Blue][self as usize]
    }
}

/// Fits `realization` by each of `methods`, from the same random starts and from the OLS solution.
pub fn fit_methods<const N: usize>(
    realization: &Realization,
    methods: [Method; N],
    rng: &mut impl Rng,
) -> Result<[Fit; N]> {
    let Realization { problem, data, .. } = realization;
    let architecture =
        Architecture::perceptron(1, &[problem.unit_count], problem.mean_functions.len())?;
    // A one-unit network has few local minima.
    let starts = Starts { count: if problem.unit_count == 1 { 4 } else { 12 }, seed: rng.random() };
    let ols = fit(data, &architecture, &Estimator::Ols, starts, &UNREGULARIZED)?;
    let fit_from_ols = |estimator: &Estimator| {
        fit_from(data, ols.parameters.network.clone(), estimator, &UNREGULARIZED)
    };
    let fit_best = |estimator: Estimator| -> Result<Fit> {
        let (warm_fit, cold_fit) = (
            fit_from_ols(&estimator)?,
            fit(data, &architecture, &estimator, starts, &UNREGULARIZED)?,
        );
        Ok(if cold_fit.log_likelihood > warm_fit.log_likelihood { cold_fit } else { warm_fit })
    };
    let fits = methods.iter().map(|method| match method {
        Method::Ols => Ok(ols.clone()),
        Method::Gls => fit_best(Estimator::Gls(problem.noise.clone())),
        Method::TwoStage => {
            fit_best(Estimator::Gls(fit_from_ols(&Estimator::TwoStage(AR1))?.parameters.noise))
        }
        Method::Ml => fit_best(Estimator::Ml(AR1)),
    });
    Ok(fits.collect::<Result<Vec<_>>>()?.try_into().expect("one fit per method"))
}
