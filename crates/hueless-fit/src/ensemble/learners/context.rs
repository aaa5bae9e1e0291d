//! The input and the result of a learner.

use crate::context::FitContext;
use crate::specification::model_specification::ModelSpecification;
use crate::target::Target;
use crate::training_set::TrainingSet;
use faer::Mat;
use hueless_model::Result;
use hueless_model::findings::{ModelForm, ModelKind};
use hueless_model::model::encoder::{Encoder, Projection};
use hueless_model::model::ensemble::BaseModel;
use hueless_model::model::link::Link;
use ml_train::{Data, Fold, RidgeFit};
use noise_ar::{Family as NoiseFamily, Noise};
use std::ops::ControlFlow;

/// The ridge penalties per row are `RIDGE_PENALTY_COUNT` powers of ten, whose exponents descend from
/// `MAX_RIDGE_EXPONENT` in steps of `RIDGE_EXPONENT_STEP`.
const RIDGE_PENALTY_COUNT: u32 = 14;
const MAX_RIDGE_EXPONENT: f64 = 0.5;
const RIDGE_EXPONENT_STEP: f64 = 0.75;

/// One output to learn, with the model sizes that its preliminary network suggests.
pub struct LearnerContext<'a> {
    pub set: &'a TrainingSet<'a>,
    pub context: &'a FitContext<'a>,
    pub specification: &'a ModelSpecification,
    pub target: &'a Target,
    pub encoder: &'a Encoder,
    /// `target`, with all features of `encoder` as inputs.
    pub data: &'a Data,
    pub folds: &'a [Fold],
    /// The most sensitive terms, for learners whose cost grows quickly with their input count.
    pub leading_terms: Vec<usize>,
    /// The unit count of each small network.
    pub unit_count: usize,
    /// The noise of the whitened candidates.
    pub noise_family: NoiseFamily,
    /// The residuals' long-run variance divided by their variance.
    pub variance_inflation: f64,
    pub training: ml_train::Options<'a>,
}

/// A base model, fitted once for each fold.
pub struct Candidate {
    pub form: ModelForm,
    /// Whether it was trained under AR noise.
    pub is_whitened: bool,
    pub has_input_dynamics: bool,
    pub model: BaseModel,
    /// The out-of-fold predictions.
    pub predictions: Mat<f64>,
}

impl Candidate {
    pub fn kind(&self) -> ModelKind {
        ModelKind::Base {
            form: self.form,
            is_whitened: self.is_whitened,
            has_input_dynamics: self.has_input_dynamics,
            has_log_link: self.model.link != Link::Identity,
        }
    }
}

impl LearnerContext<'_> {
    /// Whether the user fixed neither the unit count nor the weight decay.
    pub fn has_default_hyperparameters(&self) -> bool {
        self.context.options.hidden.is_none() && self.context.options.decay.is_none()
    }

    /// Reports progress for a learner that has no training callback.
    pub fn report_progress(&self) -> ControlFlow<()> {
        self.context.control.report_progress(super::STAGE_NAME)
    }

    /// The leading terms, unfiltered.
    pub fn unlagged_inputs(&self) -> Vec<Projection> {
        self.leading_terms.iter().copied().map(Projection::from_column).collect()
    }

    /// The leading terms that pass through the filter bank.
    pub fn filtered_terms(&self) -> impl Iterator<Item = usize> + Clone {
        self.encoder.filtered_terms.iter().copied().filter(|term| self.leading_terms.contains(term))
    }

    /// Fits a ridge regression to `data` under `noise`, for each fold.
    pub fn fit_ridge(&self, data: &Data, noise: &Noise) -> Result<RidgeFit> {
        let penalties = match self.context.options.decay {
            None => (0..RIDGE_PENALTY_COUNT)
                .map(|index| {
                    10f64.powf(MAX_RIDGE_EXPONENT - RIDGE_EXPONENT_STEP * f64::from(index))
                })
                .collect(),
            Some(decay) => vec![(decay / data.row_count() as f64).max(1e-9)],
        };
        Ok(ml_train::fit_ridge(data, noise, self.folds, &penalties)?)
    }
}
