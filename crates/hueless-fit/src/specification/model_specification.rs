//! Everything about one output's model except the form of its mean function.

use crate::specification::lags::LagEstimate;
use crate::specification::random_effects::RandomEffectsFit;
use crate::specification::regression::SeriesTerms;
use crate::specification::variance_components::VarianceComponents;
use crate::specification::working_response::{VarianceFunction, WorkingFit, WorkingResponse};
use crate::target::{Target, TargetRow};
use crate::training_set::TrainingSet;
use hueless_model::Family;
use hueless_model::model::encoder::{DelayedTerm, Encoder};
use hueless_model::model::link::Link;
use hueless_model::model::random_effects::RandomEffects;

pub struct ModelSpecification {
    /// Each distinct term, with its delay filter.
    pub inputs: Vec<DelayedTerm>,
    pub lag_estimates: Vec<LagEstimate>,
    pub series_terms: SeriesTerms,
    pub components: VarianceComponents,
    /// Whether the better of `components` has a trend.
    pub has_trend: bool,
    pub random_effects: Option<RandomEffectsFit>,
    pub variance: VarianceFunction,
    /// Never `Auto`.
    pub family: Family,
    /// The standardized output, with the user's row weights.
    pub observations: Target,
    pub working_fit: WorkingFit,
    pub working: WorkingResponse,
}

impl ModelSpecification {
    pub fn link(&self) -> Link {
        self.variance.link()
    }

    /// Builds the target of the population's mean function: the working response minus the random effects.
    pub fn build_population_target(&self) -> Target {
        self.working.subtract_offsets(&self.working_fit.offsets)
    }

    /// Returns the untrimmed observations minus their random effects, and those random effects, both
    /// on the observations' scale.
    pub fn subtract_random_effects(&self) -> (Target, Vec<f64>) {
        let (link, WorkingFit { population, offsets }) = (self.link(), &self.working_fit);
        let to_output_scale = |&TargetRow(row): &TargetRow| {
            offsets[row] * link.derivative_at(link.apply_inverse(population[row]))
        };
        let offsets: Vec<f64> = self.working.rows.iter().map(to_output_scale).collect();
        let mut observations = self.observations.select_rows(&self.working.rows);
        observations
            .y
            .col_as_slice_mut(0)
            .iter_mut()
            .zip(&offsets)
            .for_each(|(y, offset)| *y -= offset);
        (observations, offsets)
    }

    pub fn build_random_effects(
        &self,
        set: &TrainingSet<'_>,
        encoder: &Encoder,
    ) -> Option<RandomEffects> {
        self.random_effects.as_ref().map(|fit| fit.to_random_effects(set, encoder, self.link()))
    }

    /// Whether the working response equals the observations, as in the paper's model.
    pub fn has_untransformed_response(&self) -> bool {
        self.variance.is_constant() && self.working.outlier_count == 0
    }
}
