//! The random intercept and random slopes of each series.

use super::encoder::{Projection, project_features};
use super::link::Link;
use super::predictive::Predictive;
use faer::{Col, ColRef, Mat, MatRef};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The normal distribution of one series' random intercept, followed by its random slopes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "SerializedEffect", into = "SerializedEffect")]
pub struct RandomEffect {
    /// The mean.
    pub mean: Col<f64>,
    /// The covariance.
    pub covariance: Mat<f64>,
}

/// The layout of a [`RandomEffect`] in state files: each mean with its row of the covariance.
type SerializedEffect = Vec<(f64, Vec<f64>)>;

/// The random effects of one output.
#[derive(Clone, Debug, PartialEq)]
pub struct RandomEffects {
    /// The inputs that have a random slope.
    pub slopes: Vec<Projection>,
    /// With a log link, the effects are proportional to the population mean.
    pub link: Link,
    /// The distribution for a series that is not in the training data.
    pub prior: RandomEffect,
    /// The degrees of freedom of `prior`: the series count minus the series-level parameter count.
    pub df: f64,
    /// The distribution for each training series, by label.
    pub posteriors: BTreeMap<String, RandomEffect>,
}

impl From<RandomEffect> for SerializedEffect {
    fn from(effect: RandomEffect) -> Self {
        (effect.mean.iter().zip(effect.covariance.row_iter()))
            .map(|(&mean, row)| (mean, row.iter().copied().collect()))
            .collect()
    }
}

impl From<SerializedEffect> for RandomEffect {
    fn from(rows: SerializedEffect) -> Self {
        Self {
            mean: rows.iter().map(|row| row.0).collect(),
            covariance: Mat::from_fn(rows.len(), rows.len(), |i, j| rows[i].1[j]),
        }
    }
}

impl RandomEffects {
    /// Returns the posterior of the series `label`, or the prior if it is not a training series.
    pub fn get_or_prior(&self, label: &str) -> &RandomEffect {
        self.posteriors.get(label).unwrap_or(&self.prior)
    }

    /// Returns the random-effects design matrix (rows by effects), linearized at `population_mean`.
    pub fn compute_loadings(
        &self,
        features: MatRef<'_, f64>,
        population_mean: ColRef<'_, f64>,
    ) -> Mat<f64> {
        let covariates = project_features(&self.slopes, features);
        Mat::from_fn(features.nrows(), 1 + self.slopes.len(), |row, effect| {
            self.link.derivative_at(population_mean[row])
                * if effect == 0 { 1.0 } else { covariates[(row, effect - 1)] }
        })
    }

    /// Returns the distribution of `loadings` · effect for the series `label`. For a training
    /// series, the variance counts as uncertainty of the mean.
    pub fn predict_offset(&self, label: &str, loadings: ColRef<'_, f64>) -> Predictive {
        let (mean, variance) = self.get_or_prior(label).project(loadings);
        if self.posteriors.contains_key(label) {
            Predictive { mean, mean_variance: variance, ..Predictive::default() }
        } else {
            Predictive { mean, series_variance: variance, ..Predictive::default() }
        }
    }
}

impl RandomEffect {
    /// Returns the distribution of the estimation error: zero mean, and the same covariance.
    pub fn to_centered(&self) -> Self {
        Self { mean: Col::zeros(self.mean.nrows()), covariance: self.covariance.clone() }
    }

    /// Returns the mean and the variance of `loadings` · effect.
    pub fn project(&self, loadings: ColRef<'_, f64>) -> (f64, f64) {
        let effects = 0..self.mean.nrows();
        let mean = effects.clone().map(|i| loadings[i] * self.mean[i]).sum();
        let dot_row =
            |i: usize| effects.clone().map(|j| self.covariance[(i, j)] * loadings[j]).sum::<f64>();
        (mean, effects.clone().map(|i| loadings[i] * dot_row(i)).sum::<f64>().max(0.0))
    }

    /// Conditions on `observation`, which is `loadings` · effect plus noise of `noise_variance`.
    pub fn observe(&mut self, loadings: ColRef<'_, f64>, observation: f64, noise_variance: f64) {
        let (mean, variance) = self.project(loadings);
        let cross_covariance = &self.covariance * loadings;
        let gain = &cross_covariance / (variance + noise_variance).max(f64::MIN_POSITIVE);
        self.mean += &gain * (observation - mean);
        self.covariance -= gain * cross_covariance.transpose();
    }
}
