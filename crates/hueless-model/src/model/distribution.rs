//! The distribution of one standardized output's errors around its fitted mean.

use super::predictive::{CriticalValues, Predictive};
use crate::stats::{PiecewiseLinear, normal_critical_value, t_critical_value};
use statrs::distribution::{ContinuousCDF, Normal};

/// The first-order Cornish-Fisher correction is monotonic only up to about this skewness.
const MAX_SKEWNESS: f64 = 1.2;
/// A few extreme errors cannot show that a tail is heavier than the Cauchy distribution's.
const MIN_TAIL_INDEX: f64 = 1.0;
/// A few extreme errors cannot show that a tail is lighter than the normal distribution's.
const MAX_TAIL_INDEX: f64 = 8.0;

/// The distribution of an error with unit standard deviation.
#[derive(Clone, Debug, PartialEq)]
pub enum StandardizedDistribution {
    /// The standard normal distribution.
    Normal,
    /// An empirical distribution.
    Empirical {
        /// The error quantile as a function of the normal score (a Q-Q plot).
        quantiles: PiecewiseLinear,
        /// The median error.
        median: f64,
        /// The degrees of freedom of the errors' scale.
        df: f64,
    },
}

impl StandardizedDistribution {
    /// Returns the map from an error to the normal score of equal tail probability. Beyond the last
    /// quantile on each side the tail is a power law, fitted to the last unit of normal score.
    pub fn make_normal_score_function(&self) -> impl Fn(f64) -> f64 {
        let normal = Normal::standard();
        let scores = match self {
            Self::Normal => None,
            Self::Empirical { quantiles, .. } => Some(PiecewiseLinear::new(
                quantiles.points().iter().map(|&(score, error)| (error, score)),
            )),
        };
        move |error| {
            let (Self::Empirical { quantiles, median, .. }, Some(scores)) = (self, &scores) else {
                return error;
            };
            let sign = (error - median).signum();
            let max_score = quantiles.points().last().map_or(0.0, |point| point.0);
            let distance_at = |score: f64| sign * (quantiles.evaluate(sign * score) - median);
            let distance_ratio = (error - median).abs() / distance_at(max_score);
            if distance_ratio <= 1.0 || distance_ratio.is_nan() {
                return scores.evaluate(error);
            }
            let tail_index = (normal.sf(max_score - 1.0) / normal.sf(max_score)).ln()
                / (distance_at(max_score) / distance_at(max_score - 1.0)).ln();
            // Unlike `clamp`, the comparison maps NaN to the lower limit.
            let tail_index = if tail_index > MIN_TAIL_INDEX {
                tail_index.min(MAX_TAIL_INDEX)
            } else {
                MIN_TAIL_INDEX
            };
            let probability = normal.sf(max_score) * distance_ratio.powf(-tail_index);
            -sign * normal.inverse_cdf(probability.max(f64::MIN_POSITIVE))
        }
    }

    /// Returns the central interval at confidence `level`, for a fit with `fit_df` degrees of freedom.
    pub fn critical_values(&self, level: f64, fit_df: f64) -> CriticalValues {
        let Self::Empirical { quantiles, median, df } = self else {
            let half_width = t_critical_value(level, fit_df);
            return CriticalValues { median: 0.0, below: half_width, above: half_width };
        };
        // Beyond the last quantile the tail is extrapolated as normal. The t quantile accounts for
        // the limited number of independent errors.
        let max_score = quantiles.points().last().map_or(0.0, |point| point.0);
        let score = normal_critical_value(level).min(max_score);
        let inflation_factor = t_critical_value(level, fit_df.min(*df)) / score;
        let [below, above] = [-1.0, 1.0].map(|sign: f64| {
            (sign * (quantiles.evaluate(sign * score) - median)).max(0.0) * inflation_factor
        });
        CriticalValues { median: *median, below, above }
    }
}

/// The errors from which an [`ErrorDistribution`] was estimated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorSource {
    /// The noise alone, to which the variance of the fitted mean is added.
    Noise,
    /// Out-of-fold errors, which already include the average variance of the fitted mean.
    OutOfFold,
}

/// The distribution of one standardized output's errors.
#[derive(Clone, Debug, PartialEq)]
pub struct ErrorDistribution {
    /// The errors from which the distribution was estimated.
    pub source: ErrorSource,
    /// The standard deviation.
    pub std_dev: f64,
    /// The multiplier of `std_dev` as a function of the fitted mean.
    pub scale_function: PiecewiseLinear,
    /// The distribution of a standardized error.
    pub shape: StandardizedDistribution,
    /// The distributions of a standardized forecast error one step ahead and at an infinite horizon.
    pub forecast_shapes: [StandardizedDistribution; 2],
    /// For a zero-inflated output, the probability of zero as a function of the fitted mean.
    pub zero_probability: Option<PiecewiseLinear>,
    /// The variance of the fitted mean, averaged over the training rows.
    pub average_mean_variance: f64,
    /// The part of `average_mean_variance` that outliers add to the intercept. Prediction intervals
    /// exclude it.
    pub intercept_variance: f64,
    /// The log mean square of the errors' moving average, as a function of the log window length.
    pub variance_time_curve: Option<PiecewiseLinear>,
    /// The skewness of the errors.
    pub skewness: f64,
    /// The degrees of freedom of the error variance, which heavy tails and autocorrelation reduce.
    pub variance_df: f64,
}

impl ErrorDistribution {
    /// Creates the distribution of homoscedastic normal noise.
    pub fn normal(std_dev: f64, average_mean_variance: f64) -> Self {
        Self {
            source: ErrorSource::Noise,
            std_dev,
            scale_function: PiecewiseLinear::constant(1.0),
            shape: StandardizedDistribution::Normal,
            forecast_shapes: [StandardizedDistribution::Normal, StandardizedDistribution::Normal],
            zero_probability: None,
            average_mean_variance,
            intercept_variance: 0.0,
            variance_time_curve: None,
            skewness: 0.0,
            variance_df: f64::MAX,
        }
    }

    /// The part of the fitted mean's variance that `std_dev` already includes.
    fn included_mean_variance(&self) -> f64 {
        match self.source {
            ErrorSource::Noise => self.intercept_variance,
            ErrorSource::OutOfFold => self.average_mean_variance,
        }
    }

    /// Returns the distribution of a new observation with relative `weight` and the mean `fitted`.
    pub fn predict_observation(&self, fitted: Predictive, weight: f64) -> Predictive {
        let std_dev = self.std_dev * self.scale_function.evaluate(fitted.mean);
        Predictive {
            noise_variance: std_dev.powi(2) / weight,
            mean_variance: (fitted.mean_variance - self.included_mean_variance()).max(0.0),
            ..fitted
        }
    }

    /// Returns `mean_variance` after nearby residuals have reduced its average part to
    /// `remaining_fraction`. They do not reduce the excess of a high-leverage row.
    pub fn condition_mean_variance(&self, mean_variance: f64, remaining_fraction: f64) -> f64 {
        let average_part = (mean_variance.min(self.average_mean_variance)
            - self.included_mean_variance())
        .max(0.0);
        remaining_fraction * average_part + (mean_variance - self.average_mean_variance).max(0.0)
    }

    /// Returns the critical values of an unconditional error with `shape`. Only a normal `shape` is
    /// limited to `variance_df`, since an empirical one has its own degrees of freedom.
    pub fn critical_values(
        &self,
        shape: &StandardizedDistribution,
        level: f64,
        fit_df: f64,
    ) -> CriticalValues {
        let is_normal = *shape == StandardizedDistribution::Normal;
        shape.critical_values(level, if is_normal { fit_df.min(self.variance_df) } else { fit_df })
    }

    /// Whether zero is probable enough at `fitted_mean` to be in the prediction interval at `level`.
    pub fn interval_contains_zero(&self, fitted_mean: f64, level: f64) -> bool {
        (self.zero_probability.as_ref())
            .is_some_and(|probability| probability.evaluate(fitted_mean) > (1.0 - level) / 2.0)
    }

    /// Returns the empirical variance of the sum of `row_count` consecutive errors of one series.
    pub fn estimate_sum_variance(&self, row_count: f64) -> f64 {
        (self.variance_time_curve.as_ref())
            .map_or(0.0, |curve| row_count * row_count * curve.evaluate(row_count.ln()).exp())
    }

    /// Returns the Cornish-Fisher critical values of a sum of `effective_sample_size` independent errors.
    pub fn sum_critical_values(
        &self,
        level: f64,
        fit_df: f64,
        effective_sample_size: f64,
    ) -> CriticalValues {
        let half_width = t_critical_value(level, fit_df.min(self.variance_df));
        let skewness = (self.skewness / effective_sample_size.max(1.0).sqrt())
            .clamp(-MAX_SKEWNESS, MAX_SKEWNESS);
        let shift = skewness * (normal_critical_value(level).powi(2) - 1.0) / 6.0;
        let (below, above) = ((half_width - shift).max(0.0), (half_width + shift).max(0.0));
        CriticalValues { median: 0.0, below, above }
    }
}
