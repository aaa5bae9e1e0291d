//! The tables that `hueless_add_random_effects` reads.

use super::networks::encode_link;
use super::syntax::PackedTables;
use crate::Model;
use crate::model::encoder::Projection;
use std::collections::BTreeSet;

pub struct RandomEffectTables {
    /// The labels of the training series.
    pub labels: Vec<String>,
    /// The number of random intercepts and slopes over all outputs.
    pub effect_count: usize,
    /// The output, the link and the projection of each effect.
    pub design: PackedTables,
    /// The posterior means, by series and then by effect.
    pub estimates: Vec<f64>,
}

impl RandomEffectTables {
    pub fn new(model: &Model) -> Self {
        let random_effects = (model.groups.iter())
            .filter_map(|group| Some((group.outputs[0], group.random_effects.as_ref()?)));
        let labels: BTreeSet<&String> =
            random_effects.clone().flat_map(|(_, effects)| effects.posteriors.keys()).collect();
        let (mut design, mut effect_count) = (PackedTables::default(), 0);
        // An empty projection denotes the intercept.
        let intercept = Projection { weights: Vec::new() };
        for (output, effects) in random_effects.clone() {
            for projection in [&intercept].into_iter().chain(&effects.slopes) {
                effect_count += 1;
                design.layout.push(output);
                design.parameters.extend(encode_link(effects.link));
                design.push_projection(projection);
            }
        }
        let mut estimates = Vec::new();
        for label in &labels {
            for (_, effects) in random_effects.clone() {
                estimates.extend(effects.get_or_prior(label).mean.iter());
            }
        }
        Self { labels: labels.into_iter().cloned().collect(), effect_count, design, estimates }
    }
}
