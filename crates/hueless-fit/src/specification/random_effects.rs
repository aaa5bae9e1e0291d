//! Estimates each series' random intercept and random slopes from a fitted regression.

use crate::config::AutoFitConfig;
use crate::decision::decide_below;
use crate::specification::regression::Regression;
use crate::specification::variance_components::compute_random_effect_gain;
use crate::target::Target;
use crate::training_set::TrainingSet;
use faer::{Col, Mat};
use hueless_data::Position;
use hueless_model::Result;
use hueless_model::model::encoder::{DelayedTerm, Encoder};
use hueless_model::model::link::Link;
use hueless_model::model::random_effects::{RandomEffect, RandomEffects};
use hueless_model::stats::mean;
use ml_train::MixedFit;
use std::collections::BTreeMap;

#[derive(Clone)]
pub struct RandomEffectsFit {
    pub slopes: Vec<DelayedTerm>,
    /// The variance between series of the intercept, and then of each slope.
    pub variances: Vec<f64>,
    pub df: f64,
    /// By the series' index in the frame.
    pub posteriors: BTreeMap<u32, RandomEffect>,
}

impl RandomEffectsFit {
    /// Returns `None` if the series differ too little for random effects to improve predictions.
    pub fn estimate(
        config: &AutoFitConfig,
        regression: &Regression<'_>,
        fit: &MixedFit,
    ) -> Result<Option<Self>> {
        let terms = &regression.series_terms;
        let design = regression.build_design()?;
        if terms.mundlak_inputs.is_empty() {
            let gain = if fit.noise.random_effect_variances.is_empty() {
                0.0
            } else {
                compute_random_effect_gain(&design, fit, |_| true)?
            };
            if decide_below(
                "predict without random effects (log-likelihood gain)",
                gain,
                config.random_effects_penalty,
            ) {
                return Ok(None);
            }
        }
        let whitener = design.model().build_whitener(&fit.noise)?;
        let scores = whitener.compute_scores(fit.innovations.as_ref());
        let effects =
            whitener.estimate_random_effects(&fit.noise, design.loadings.as_ref(), &scores);
        let trend = whitener.smooth_trend(&scores);
        let mundlak_count = terms.mundlak_inputs.len();
        let first_mundlak_column =
            design.data.x().ncols() - 1 - regression.extra_lags.len() - mundlak_count;
        let mundlak_offsets = regression.compute_series_means(&terms.mundlak_inputs)
            * fit.coefficients.subrows(first_mundlak_column, mundlak_count);

        // Index 0 is the intercept, whether or not it has a variance component.
        let effect_count = 1 + terms.slope_inputs.len();
        let first_random = usize::from(!terms.has_intercept);
        let mut posteriors = BTreeMap::new();
        // The part of each series' intercept that is due to its Mundlak terms and its mean trend.
        let mut fixed_offsets = Vec::new();
        for ((series, rows), (posterior_mean, covariance)) in
            regression.list_series_rows().into_iter().zip(effects)
        {
            let mut posterior = RandomEffect {
                mean: Col::zeros(effect_count),
                covariance: Mat::zeros(effect_count, effect_count),
            };
            posterior.mean.get_mut(first_random..).copy_from(posterior_mean);
            posterior.covariance.get_mut(first_random.., first_random..).copy_from(covariance);
            fixed_offsets.push(mundlak_offsets[rows.start] + mean(trend[rows].iter().copied()));
            posteriors.insert(series, posterior);
        }
        let mean_offset = mean(fixed_offsets.iter().copied());
        posteriors
            .values_mut()
            .zip(&fixed_offsets)
            .for_each(|(posterior, offset)| posterior.mean[0] += offset - mean_offset);
        let mut variances =
            [&vec![0.0; first_random][..], &fit.noise.random_effect_variances].concat();
        variances[0] +=
            fixed_offsets.iter().map(|offset| (offset - mean_offset).powi(2)).sum::<f64>()
                / (posteriors.len() - 1) as f64;
        let min_df = if terms.has_intercept { 1 } else { posteriors.len() - 1 };
        Ok(Some(Self {
            slopes: terms.slope_inputs.iter().map(|&input| regression.inputs[input]).collect(),
            variances,
            df: (regression.count_between_df() + mundlak_count).max(min_df) as f64,
            posteriors,
        }))
    }

    /// Computes the random effects' contribution to each row of `target`, on the link scale.
    pub fn compute_offsets(&self, set: &TrainingSet<'_>, target: &Target) -> Vec<f64> {
        let x = set.encode_inputs(&self.slopes, &target.positions.raw);
        let compute_offset = |(row, &position): (usize, &Position)| {
            let posterior = self.posteriors.get(&set.frame.timeline.series[position]);
            posterior
                .map_or(0.0, |posterior| posterior.mean[0] + x.row(row) * posterior.mean.get(1..))
        };
        target.positions.iter().enumerate().map(compute_offset).collect()
    }

    pub fn to_random_effects(
        &self,
        set: &TrainingSet<'_>,
        encoder: &Encoder,
        link: Link,
    ) -> RandomEffects {
        let effect_count = self.variances.len();
        // A new series also differs from the population mean by the estimation error of that mean.
        let inflation_factor = 1.0 + 1.0 / self.df;
        let covariance = Mat::from_fn(effect_count, effect_count, |i, j| {
            if i == j { self.variances[i] * inflation_factor } else { 0.0 }
        });
        let labels = &set.frame.timeline.labels;
        RandomEffects {
            slopes: self.slopes.iter().map(|&lag| encoder.to_projection(lag)).collect(),
            link,
            prior: RandomEffect { mean: Col::zeros(effect_count), covariance },
            df: self.df,
            posteriors: self
                .posteriors
                .iter()
                .map(|(&series, posterior)| (labels[series as usize].clone(), posterior.clone()))
                .collect(),
        }
    }
}
