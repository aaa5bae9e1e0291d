//! The partial effect of one input, conditional on values of a second input or on the series.
//!
//! The main effects are the stored partial effects. The interaction comes from the ensemble, with the
//! other inputs at their means.

use crate::formatting::format_number;
use crate::model::PartialEffect;
use crate::model::ensemble::EnsembleSum;
use crate::model::output_group::OutputGroup;
use crate::model::predictive::check_level;
use crate::stats::min_max;
use crate::{InputCurve, Model, Result, require};
use faer::Mat;
use hueless_data::{Axis, Encoding};
use rayon::prelude::*;
use std::collections::BTreeSet;

/// The result of [`Model::curves_by`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CurveFamily {
    /// The name of the conditioning input, or of the series columns.
    pub by: String,
    /// Each value or level of `by`, with its conditional curve.
    pub curves: Vec<(String, InputCurve)>,
}

impl Model {
    /// Returns the steady-state features on the grid of `effect`. The axis in `fixed` has the given
    /// value, and all other terms are at their means.
    fn encode_grid(&self, effect: &PartialEffect, fixed: Option<(Axis, f64)>) -> Mat<f64> {
        let terms = self.schema.terms();
        self.encoder.build_steady_features(effect.grid.len(), |term, column| {
            let encode_value =
                |value: f64| self.encoder.scales[term].standardize(terms[term].evaluate(value));
            match fixed {
                _ if terms[term].axis() == effect.axis => {
                    for (entry, &value) in column.iter_mut().zip(&effect.grid) {
                        *entry = encode_value(value);
                    }
                }
                Some((axis, value)) if terms[term].axis() == axis => {
                    column.fill(encode_value(value))
                }
                _ => {}
            }
        })
    }

    /// Approximates the fraction of the training rows at each grid point of `effect`.
    fn estimate_grid_weights(&self, effect: &PartialEffect) -> Vec<f64> {
        let scales: Vec<_> = (self.schema.terms().into_iter().zip(&self.encoder.scales))
            .filter(|(term, _)| term.axis() == effect.axis)
            .map(|(_, scale)| scale)
            .collect();
        let weights: Vec<f64> =
            match (effect.axis, self.schema.encoding(effect.axis), &effect.grid[..]) {
                (Axis::Cycle(_), _, grid) => vec![1.0; grid.len()],
                (_, Encoding::Category(_), _) => {
                    let frequencies = scales.iter().map(|scale| scale.mean);
                    [1.0 - frequencies.clone().sum::<f64>()]
                        .into_iter()
                        .chain(frequencies)
                        .collect()
                }
                (_, _, &[low, high]) => vec![high - scales[0].mean, scales[0].mean - low],
                (_, _, grid) => (grid.iter())
                    .map(|&value| (-0.5 * scales[0].standardize(value).powi(2)).exp())
                    .collect(),
            };
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / total).collect()
    }

    /// Selects the grid points of `effect` to condition on: every level, the quarters of a cycle, or
    /// the 10%, 50% and 90% quantiles of `weights`.
    fn select_conditioning_points(&self, effect: &PartialEffect, weights: &[f64]) -> Vec<usize> {
        let point_count = weights.len();
        let find_quantile = |probability: f64| {
            (1..point_count)
                .take_while(|&point| weights[..point].iter().sum::<f64>() < probability)
                .count()
        };
        let mut points: Vec<usize> = match (effect.axis, self.schema.encoding(effect.axis)) {
            (Axis::Cycle(_), _) => (0..4).map(|quarter| quarter * (point_count - 1) / 4).collect(),
            (_, Encoding::Number | Encoding::Date) if point_count > 2 => {
                [0.1, 0.5, 0.9].map(find_quantile).into()
            }
            _ => (0..point_count).collect(),
        };
        points.dedup();
        points
    }

    /// Adds the doubly centered interaction of `effect` and `by` in `group` to `curves`, which
    /// correspond to the `by_points`.
    fn add_interaction(
        &self,
        group: &OutputGroup,
        [effect, by]: [&PartialEffect; 2],
        by_points: &[usize],
        curves: &mut [PartialEffect],
    ) {
        let ensemble = &group.ensemble;
        let average_sums = |sums: &mut dyn Iterator<Item = &EnsembleSum>, weights: &[f64]| {
            let mut total = ensemble.new_sum();
            sums.zip(weights).for_each(|(sum, &weight)| total.add_scaled(sum, weight));
            total
        };
        let [weights, by_weights] = [effect, by].map(|effect| self.estimate_grid_weights(effect));
        let compute_centered_curve = |&by_value: &f64| {
            let features = self.encode_grid(effect, Some((by.axis, by_value)));
            let mut sums = vec![ensemble.new_sum(); effect.grid.len()];
            for (point, sum) in sums.iter_mut().enumerate() {
                ensemble.add_to_sum(sum, features.subrows(point, 1), &[1.0]);
            }
            let mean = average_sums(&mut sums.iter(), &weights);
            sums.iter_mut().for_each(|sum| sum.add_scaled(&mean, -1.0));
            sums
        };
        let centered: Vec<Vec<EnsembleSum>> =
            by.grid.par_iter().map(compute_centered_curve).collect();
        for point in 0..effect.grid.len() {
            let mean = average_sums(&mut centered.iter().map(|sums| &sums[point]), &by_weights);
            for (curve, &by_point) in curves.iter_mut().zip(by_points) {
                let mut interaction = centered[by_point][point].clone();
                interaction.add_scaled(&mean, -1.0);
                let interaction = ensemble.finish_sum(&interaction);
                for (index, &output) in group.outputs.iter().enumerate() {
                    curve.mean[(point, output)] += interaction.mean[(0, index)];
                    curve.variance[(point, output)] += interaction.variance[(0, index)];
                }
            }
        }
    }

    fn condition_on_input(
        &self,
        effect: &PartialEffect,
        by: &PartialEffect,
        level: f64,
    ) -> CurveFamily {
        let weights = self.estimate_grid_weights(by);
        let by_points = self.select_conditioning_points(by, &weights);
        let add_main_effect = |&by_point: &usize| {
            let mut curve = effect.clone();
            for output in 0..self.output_count() {
                let by_mean: f64 = by
                    .mean
                    .col(output)
                    .iter()
                    .zip(&weights)
                    .map(|(mean, weight)| mean * weight)
                    .sum();
                // Both effects include the intercept's variance, which is at most their minimum.
                let (shared_variance, _) = min_max(
                    [effect, by]
                        .iter()
                        .flat_map(|effect| effect.variance.col(output).iter().copied()),
                );
                for mean in curve.mean.col_as_slice_mut(output) {
                    *mean += by.mean[(by_point, output)] - by_mean;
                }
                for variance in curve.variance.col_as_slice_mut(output) {
                    *variance += by.variance[(by_point, output)] - shared_variance;
                }
            }
            curve
        };
        let mut curves: Vec<PartialEffect> = by_points.iter().map(add_main_effect).collect();
        for group in &self.groups {
            self.add_interaction(group, [effect, by], &by_points, &mut curves);
        }
        let by_curve = self.build_input_curve(by, level);
        let format_value = |&value: &f64| {
            if value.fract() == 0.0 { value.to_string() } else { format_number(value) }
        };
        let labels =
            by_curve.labels().unwrap_or_else(|| by_curve.values.iter().map(format_value).collect());
        let curves = (by_points.iter().zip(&curves))
            .map(|(&point, curve)| (labels[point].clone(), self.build_input_curve(curve, level)))
            .collect();
        CurveFamily { by: by_curve.input, curves }
    }

    fn condition_on_series(&self, effect: &PartialEffect, level: f64) -> Result<CurveFamily> {
        let random_effects = (self.groups.iter())
            .filter_map(|group| Some((group.outputs[0], group.random_effects.as_ref()?)));
        let labels = BTreeSet::from_iter(
            random_effects.clone().flat_map(|(_, effects)| effects.posteriors.keys()),
        );
        require!(
            !labels.is_empty(),
            "the model has no random effects, so the series share one curve"
        );
        let features = self.encode_grid(effect, None);
        let build_series_curve = |label: &String| {
            let mut curve = effect.clone();
            for (output, effects) in random_effects.clone() {
                let loadings = effects.compute_loadings(features.as_ref(), effect.mean.col(output));
                for (point, row) in loadings.row_iter().enumerate() {
                    let (mean, variance) = effects.get_or_prior(label).project(row.transpose());
                    curve.mean[(point, output)] += mean;
                    curve.variance[(point, output)] += variance;
                }
            }
            (label.clone(), self.build_input_curve(&curve, level))
        };
        let curves = labels.into_iter().map(build_series_curve).collect();
        Ok(CurveFamily { by: self.schema.series.join("/"), curves })
    }

    /// Returns the [`Self::curve`] of `input` at each level of the input `by`, at a low, a middle and
    /// a high value of it, or for each series if `by` is a series column.
    pub fn curves_by(&self, input: &str, by: &str, level: f64) -> Result<CurveFamily> {
        check_level(level)?;
        let effect = &self.partial_effects[self.find_partial_effect(input)?];
        let by_effect = match self.find_partial_effect(by) {
            Err(_) if self.schema.series.iter().any(|name| name.eq_ignore_ascii_case(by)) => {
                return self.condition_on_series(effect, level);
            }
            index => &self.partial_effects[index?],
        };
        require!(
            effect.axis != by_effect.axis,
            "by must differ from the curve's input, got \"{by}\""
        );
        Ok(self.condition_on_input(effect, by_effect, level))
    }
}
