//! Prediction intervals conditional on nearby observations, for forecasts and imputation.

use crate::model::distribution::ErrorDistribution;
use crate::model::output_group::OutputGroup;
use crate::model::predictive::{CriticalValues, OutputTransform, Predictive, Quantiles};
use crate::{IntervalEstimates, TableRow};

/// The moments of one row, conditional on nearby observations.
#[derive(Clone, Copy)]
pub struct ConditionalMoments {
    pub residual_mean: f64,
    pub residual_variance: f64,
    /// The fraction of an intercept error that `residual_mean` corrects.
    pub intercept_gain: f64,
    /// The remaining variance of the row's random effect.
    pub random_effect_variance: f64,
}

/// Computes one output's conditional intervals at one confidence level.
pub struct ConditionalInterval<'a> {
    distribution: &'a ErrorDistribution,
    transform: &'a OutputTransform,
    level: f64,
    parameter_variance_fraction: f64,
    /// The quantiles of a row adjacent to an observation.
    one_step_quantiles: Quantiles,
    /// The noise's critical values for a row far from any observation.
    unconditional_values: CriticalValues,
}

impl<'a> ConditionalInterval<'a> {
    /// `index` is the output's index within `group`.
    pub fn new(
        group: &'a OutputGroup,
        index: usize,
        transform: &'a OutputTransform,
        level: f64,
    ) -> Self {
        let distribution = &group.error_distributions[index];
        let [one_step, unconditional] = &distribution.forecast_shapes;
        Self {
            distribution,
            transform,
            level,
            parameter_variance_fraction: group.forecaster.parameter_variance_fraction,
            one_step_quantiles: group.quantiles(level, one_step.critical_values(level, group.df)),
            unconditional_values: distribution.critical_values(unconditional, level, group.df),
        }
    }

    /// Writes one row of `results`. `fitted` has the mean of the row's series and the variance of the
    /// population mean. `weight` is the row's relative weight.
    pub fn write(
        &self,
        results: &mut IntervalEstimates,
        TableRow(row): TableRow,
        fitted: Predictive,
        weight: f64,
        moments: ConditionalMoments,
    ) {
        let Self { distribution, one_step_quantiles, .. } = self;
        let remaining_fraction = (1.0 - moments.intercept_gain).powi(2).min(1.0);
        let noise_scale = distribution.scale_function.evaluate(fitted.mean);
        let noise_variance = moments.residual_variance * noise_scale.powi(2) / weight;
        let predictive = Predictive {
            mean: fitted.mean + moments.residual_mean,
            noise_variance: noise_variance
                * (1.0 + self.parameter_variance_fraction * (1.0 - remaining_fraction)),
            mean_variance: distribution
                .condition_mean_variance(fitted.mean_variance, remaining_fraction),
            series_variance: moments.random_effect_variance,
        };
        let noise =
            one_step_quantiles.noise.interpolate(self.unconditional_values, remaining_fraction);
        results.set(row, self.transform, predictive, &Quantiles { noise, ..*one_step_quantiles });
        if distribution.interval_contains_zero(predictive.mean, self.level) {
            results.low[row] = 0.0;
        }
    }
}
