//! The model of a group of standardized outputs that were fitted jointly.

use super::distribution::ErrorDistribution;
use super::encoder::{Encoder, Projection};
use super::ensemble::Ensemble;
use super::forecaster::Forecaster;
use super::predictive::{CriticalValues, Predictive, Quantiles};
use super::random_effects::RandomEffects;
use crate::stats::t_critical_value;
use crate::summary::Accuracy;
use faer::{Mat, MatRef};

/// The model of a group of outputs.
#[derive(Clone, Debug, PartialEq)]
pub struct OutputGroup {
    /// The indices of the outputs in the schema.
    pub outputs: Vec<usize>,
    /// The population mean function.
    pub ensemble: Ensemble,
    /// The random effects of the series. They require a group of one output.
    pub random_effects: Option<RandomEffects>,
    /// The degrees of freedom of the intervals.
    pub df: f64,
    /// The error distribution of each output.
    pub error_distributions: Vec<ErrorDistribution>,
    /// The accuracy of each output in the fit, in its units. It is the baseline of the drift test.
    pub accuracy: Vec<Accuracy>,
    /// The noise model and the forecast combination.
    pub forecaster: Forecaster,
}

/// The series of each row of a feature matrix.
#[derive(Clone, Copy, Debug)]
pub struct SeriesIndex<'a> {
    /// Each row's index into `labels`.
    pub series: &'a [u32],
    /// The series labels.
    pub labels: &'a [String],
}

/// The fitted means of an output group at the rows of a feature matrix.
#[derive(Debug)]
pub struct GroupEstimates {
    /// The population mean (rows by outputs).
    pub population_mean: Mat<f64>,
    /// The variance of `population_mean`.
    pub population_variance: Mat<f64>,
    /// The result of [`RandomEffects::compute_loadings`], if the group has random effects.
    pub loadings: Option<Mat<f64>>,
    /// Each row's offset from `population_mean`. Empty without random effects.
    offsets: Vec<Predictive>,
}

impl GroupEstimates {
    /// Returns the mean of the group's `output` for the series of `row`, clamped at `lower_bound`.
    pub fn get(&self, row: usize, output: usize, lower_bound: f64) -> Predictive {
        let offset = self.offsets.get(row).copied().unwrap_or_default();
        Predictive {
            mean: (self.population_mean[(row, output)] + offset.mean).max(lower_bound),
            mean_variance: self.population_variance[(row, output)] + offset.mean_variance,
            ..offset
        }
    }
}

impl OutputGroup {
    /// Whether the mean depends on any of `encoder`'s dynamic features.
    pub fn has_input_dynamics(&self, encoder: &Encoder) -> bool {
        let slopes = self.random_effects.iter().flat_map(|effects| &effects.slopes);
        (self.ensemble.feature_columns().chain(slopes.flat_map(Projection::columns)))
            .any(|column| column >= encoder.scales.len())
    }

    /// Combines `population_mean` and `population_variance` with each row's random effects.
    pub fn add_random_effects(
        &self,
        features: MatRef<'_, f64>,
        series_index: SeriesIndex<'_>,
        population_mean: Mat<f64>,
        population_variance: Mat<f64>,
    ) -> GroupEstimates {
        let mut estimates = GroupEstimates {
            population_mean,
            population_variance,
            loadings: None,
            offsets: vec![],
        };
        if let Some(effects) = &self.random_effects {
            let loadings = effects.compute_loadings(features, estimates.population_mean.col(0));
            estimates.offsets = (series_index.series.iter().zip(loadings.row_iter()))
                .map(|(&series, row)| {
                    effects.predict_offset(&series_index.labels[series as usize], row.transpose())
                })
                .collect();
            estimates.loadings = Some(loadings);
        }
        estimates
    }

    /// Returns the fitted means with their variances.
    pub fn predict_with_variance(
        &self,
        features: MatRef<'_, f64>,
        series_index: SeriesIndex<'_>,
    ) -> GroupEstimates {
        let estimate = self.ensemble.predict_with_variance(features);
        self.add_random_effects(features, series_index, estimate.mean, estimate.variance)
    }

    /// Returns the fitted means (rows by outputs). Omitting the variances is much faster.
    pub fn predict(&self, features: MatRef<'_, f64>, series_index: SeriesIndex<'_>) -> Mat<f64> {
        let population_mean = self.ensemble.predict(features);
        let GroupEstimates { population_mean: mut mean, offsets, .. } =
            self.add_random_effects(features, series_index, population_mean, Mat::new());
        for (value, offset) in mean.col_as_slice_mut(0).iter_mut().zip(offsets) {
            *value += offset.mean;
        }
        mean
    }

    /// Returns the quantiles at confidence `level`, given the critical values of the `noise`.
    pub fn quantiles(&self, level: f64, noise: CriticalValues) -> Quantiles {
        let series =
            self.random_effects.as_ref().map_or(0.0, |effects| t_critical_value(level, effects.df));
        Quantiles { noise, mean: t_critical_value(level, self.df), series }
    }

    /// Returns the quantiles of the prediction interval at `level` of the group's `output`.
    pub fn observation_quantiles(&self, output: usize, level: f64) -> Quantiles {
        let distribution = &self.error_distributions[output];
        self.quantiles(level, distribution.critical_values(&distribution.shape, level, self.df))
    }
}
