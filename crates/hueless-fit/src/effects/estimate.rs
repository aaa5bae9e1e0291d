//! Point estimates, and confidence intervals that extend to cover alternative models.

use crate::effects::contrasts::Contrasts;
use faer::MatRef;
use hueless_model::stats::t_critical_value;
use std::collections::HashMap;

/// Degrees of freedom within this relative distance share one cached t quantile.
const DF_RESOLUTION: f64 = 0.02;

/// An estimate on the standardized output's scale.
#[derive(Clone, Copy, Debug)]
pub struct PointEstimate {
    pub value: f64,
    pub variance: f64,
    pub df: f64,
}

/// An estimate with its 95% confidence interval.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub value: f64,
    pub lower: f64,
    pub upper: f64,
    pub df: f64,
    /// The t quantile for `df`.
    critical_value: f64,
}

/// Estimates `contrasts` by the delta method, where the weights have covariance R Rᵀ and R is `covariance_factor`.
pub fn estimate_from_posterior(
    contrasts: &Contrasts,
    covariance_factor: MatRef<'_, f64>,
    df: f64,
) -> Vec<PointEstimate> {
    let projected = covariance_factor.transpose() * &contrasts.gradients;
    (contrasts.values.iter().zip(projected.col_iter()))
        .map(|(&value, column)| PointEstimate { value, variance: column.squared_norm_l2(), df })
        .collect()
}

pub fn build_intervals(estimates: &[PointEstimate]) -> Vec<Interval> {
    // The t quantile is slow to compute, and most estimates have similar degrees of freedom.
    let mut cache = HashMap::new();
    let to_interval = |&PointEstimate { value, variance, df }: &PointEstimate| {
        let critical_value = *cache
            .entry((df.ln() / DF_RESOLUTION) as i32)
            .or_insert_with(|| t_critical_value(0.95, df));
        let half_width = critical_value * variance.sqrt();
        Interval { value, lower: value - half_width, upper: value + half_width, df, critical_value }
    };
    estimates.iter().map(to_interval).collect()
}

impl Interval {
    /// Extends the interval to the profile-likelihood interval of `alternative`, whose model is worse
    /// than the best one by `deviance`.
    pub fn extend_to_alternative(&mut self, alternative: &PointEstimate, deviance: f64) {
        let remaining_deviance = self.critical_value.powi(2) - deviance.max(0.0);
        if remaining_deviance > 0.0 {
            let half_width = (remaining_deviance * alternative.variance).sqrt();
            self.lower = self.lower.min(alternative.value - half_width);
            self.upper = self.upper.max(alternative.value + half_width);
        }
    }

    /// The variance of the narrowest symmetric interval that contains this one.
    pub fn variance(&self) -> f64 {
        ((self.upper - self.value).max(self.value - self.lower) / self.critical_value).powi(2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternative_extends_interval_by_remaining_deviance() {
        let mut interval =
            build_intervals(&[PointEstimate { value: 0.0, variance: 1.0, df: f64::MAX }])[0];
        let alternative = PointEstimate { value: 5.0, variance: 4.0, df: f64::MAX };
        interval.extend_to_alternative(&alternative, 4.0);
        assert!((interval.upper - 1.959_964).abs() < 1e-6, "{interval:?}");
        // The 95% quantile of χ²(1) is 3.841459, which leaves a deviance of 1.
        interval.extend_to_alternative(&alternative, 2.841_459);
        assert!(
            (interval.upper - 7.0).abs() < 1e-6 && (interval.lower + 1.959_964).abs() < 1e-6,
            "{interval:?}"
        );
    }
}
