//! The table from which `hueless_predict_interval` computes prediction intervals.
//!
//! The exact variance of the fitted mean needs the weights' covariance, which is too large for an
//! embedded device. It is approximated by its training average, plus a term that is quadratic in each
//! input's distance beyond its training range.

use crate::Model;
use crate::model::distribution::ErrorDistribution;
use crate::model::output_group::OutputGroup;
use crate::model::predictive::Predictive;
use crate::model::random_effects::RandomEffect;
use crate::stats::{PiecewiseLinear, mean};

/// The distances beyond a term's range, as fractions of it, at which the variance is evaluated.
const PROBE_DISTANCES: [f64; 3] = [0.1, 0.4, 1.5];

/// Returns the variance of `effect`, averaged over uncorrelated loadings of unit variance.
fn compute_average_variance(effect: &RandomEffect) -> f64 {
    effect.covariance.diagonal().column_vector().sum()
}

fn push_function(table: &mut Vec<f64>, function: &PiecewiseLinear) {
    table.push(function.points().len() as f64);
    table.extend(function.points().iter().flat_map(|&(x, y)| [x, y]));
}

impl Model {
    /// Returns, for each output of `group`, the maximum excess variance per squared standardized
    /// distance of `term` beyond its training range.
    fn compute_extrapolation_rates(&self, group: &OutputGroup, term: usize) -> Vec<f64> {
        let scale = self.encoder.scales[term];
        let (low, high) = (scale.standardize(scale.min), scale.standardize(scale.max));
        let distances = PROBE_DISTANCES.map(|fraction| fraction * (high - low).max(1.0));
        let probes =
            [distances.map(|distance| low - distance), distances.map(|distance| high + distance)]
                .concat();
        let features = self.encoder.build_steady_features(probes.len(), |index, column| {
            if index == term {
                column.copy_from_slice(&probes);
            }
        });
        let variance = group.ensemble.predict_with_variance(features.as_ref()).variance;
        let find_max_rate =
            |(distribution, variances): (&ErrorDistribution, faer::ColRef<'_, f64>)| {
                (variances.iter().map(|variance| variance - distribution.average_mean_variance))
                    .zip(distances.iter().cycle())
                    .map(|(excess, distance)| excess / distance.powi(2))
                    .fold(0.0, f64::max)
            };
        group.error_distributions.iter().zip(variance.col_iter()).map(find_max_rate).collect()
    }

    /// Returns one record per output: its index; the noise's median and its distances to both bounds;
    /// the squared half-width of the mean for a training series and for a new series; each term's
    /// extrapolation rate; the scale function; and the probability of zero.
    pub(super) fn build_interval_table(&self, level: f64) -> Vec<f64> {
        let mut table = Vec::new();
        for group in &self.groups {
            let terms = 0..self.encoder.scales.len();
            let rates =
                Vec::from_iter(terms.map(|term| self.compute_extrapolation_rates(group, term)));
            let (posterior_variance, prior_variance) =
                group.random_effects.as_ref().map_or((0.0, 0.0), |effects| {
                    let posterior = mean(effects.posteriors.values().map(compute_average_variance));
                    (posterior, compute_average_variance(&effects.prior))
                });
            for (index, &output) in group.outputs.iter().enumerate() {
                let distribution = &group.error_distributions[index];
                let quantiles = group.observation_quantiles(index, level);
                // A constant output has intervals of zero width.
                let mask = f64::from(!self.output_transforms[output].scale.is_constant());
                let mean_factor = mask * quantiles.mean.powi(2);
                let compute_mean_term = |extra_variance: f64| {
                    let mean_variance = distribution.average_mean_variance + extra_variance;
                    let fitted = Predictive { mean_variance, ..Predictive::default() };
                    mean_factor * distribution.predict_observation(fitted, 1.0).mean_variance
                };
                let noise = quantiles.noise;
                table.push(output as f64);
                table.extend(
                    [noise.median, noise.below, noise.above]
                        .map(|value| mask * value * distribution.std_dev),
                );
                table.push(compute_mean_term(posterior_variance));
                table.push(compute_mean_term(0.0) + quantiles.series.powi(2) * prior_variance);
                table.extend(rates.iter().map(|rates| mean_factor * rates[index]));
                push_function(&mut table, &distribution.scale_function);
                let zero = PiecewiseLinear::constant(0.0);
                push_function(&mut table, distribution.zero_probability.as_ref().unwrap_or(&zero));
            }
        }
        table
    }
}
