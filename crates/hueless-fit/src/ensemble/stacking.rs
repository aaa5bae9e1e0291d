//! Stacking: non-negative weights for the candidates, from their out-of-fold errors.

use crate::config::Mechanism;
use crate::context::FitContext;
use crate::decision::enter_stage;
use crate::ensemble::learners::Candidate;
use crate::ensemble::learners::LearnerContext;
use crate::scores::{CrossValidation, ModelScore};
use faer::{Col, Mat};
use hueless_model::findings::{ModelForm, ModelKind};
use hueless_model::model::ensemble::{Ensemble, EnsembleMember};
use hueless_model::model::mean::MeanModel;
use hueless_model::stats::mean;
use ml_train::Fold;

/// Prewhitening removes this fraction of each validation block's mean error.
const BLOCK_MEAN_SHRINKAGE: f64 = 0.3;
/// It also gives the errors' first differences this weight, relative to the errors.
const DIFFERENCE_WEIGHT: f64 = 0.15;

pub struct StackedEnsemble {
    pub ensemble: Ensemble,
    /// The members' out-of-fold predictions (rows by members).
    pub member_predictions: Mat<f64>,
    /// The ensemble's out-of-fold predictions.
    pub predictions: Mat<f64>,
    pub cross_validation: CrossValidation,
    /// The total weight of the nonlinear members.
    pub nonlinear_weight: f64,
}

/// High-pass filters `errors` (rows by candidates). Their low frequencies have few degrees of
/// freedom in one dataset, so weights fitted to them would reward chance.
fn prewhiten_errors(mut errors: Mat<f64>, folds: &[Fold]) -> Mat<f64> {
    for block in folds.iter().flat_map(|fold| &fold.held_out) {
        for mut column in errors.get_mut(block.clone(), ..).col_iter_mut() {
            let shift = BLOCK_MEAN_SHRINKAGE * mean(column.as_ref().iter().copied());
            column.as_mut().iter_mut().for_each(|error| *error -= shift);
        }
    }
    let difference_count = errors.nrows() - 1;
    let (current, previous) =
        (errors.subrows(1, difference_count), errors.subrows(0, difference_count));
    let get_min_square = |values: &Mat<f64>| {
        values.col_iter().map(|column| column.squared_norm_l2()).fold(f64::MAX, f64::min)
    };
    // Σ (e[t] − θ e[t−1])² ≈ (1 − θ)² Σ e² + θ Σ (Δe)², and θ gives the second term its weight.
    let ratio = DIFFERENCE_WEIGHT * get_min_square(&errors)
        / get_min_square(&(current - previous)).max(f64::MIN_POSITIVE);
    let theta = 1.0 - 2.0 / (1.0 + (1.0 + 4.0 * ratio).sqrt());
    current - theta * previous
}

/// Fits the weights of `candidates`. If the user fixed the unit count, other sizes get weight 0.
fn fit_weights(task: &LearnerContext<'_>, candidates: &[Candidate]) -> Col<f64> {
    let FitContext { options, config, .. } = *task.context;
    let is_eligible = |&index: &usize| {
        options.hidden.is_none_or(|unit_count| unit_count == candidates[index].form.unit_count())
    };
    let eligible: Vec<usize> = (0..candidates.len()).filter(is_eligible).collect();
    let mut errors = Mat::from_fn(task.data.row_count(), eligible.len(), |row, column| {
        task.data.y()[(row, 0)] - candidates[eligible[column]].predictions[(row, 0)]
    });
    task.data.apply_sqrt_weights(0, errors.as_mut());
    if config.is_enabled(Mechanism::StackingPrewhitening) {
        errors = prewhiten_errors(errors, task.folds);
    }
    let mut weights = Col::zeros(candidates.len());
    for (&index, weight) in
        eligible.iter().zip(ml_train::fit_stacking_weights(errors.as_ref(), options.seed))
    {
        weights[index] = if weight >= config.min_member_weight { weight } else { 0.0 };
    }
    &weights / weights.sum()
}

pub fn stack_candidates(task: &LearnerContext<'_>, candidates: Vec<Candidate>) -> StackedEnsemble {
    enter_stage!("stacking");
    let LearnerContext { data, folds, .. } = *task;
    let weights = fit_weights(task, &candidates);
    let weighted = || candidates.iter().zip(weights.iter().copied());
    let predictions = weighted()
        .fold(Mat::zeros(data.row_count(), 1), |sum, (candidate, weight)| {
            sum + &candidate.predictions * weight
        });
    let mut scores: Vec<ModelScore> = weighted()
        .map(|(candidate, weight)| {
            ModelScore::new(candidate.kind(), data, folds, candidate.predictions.as_ref(), weight)
        })
        .collect();
    scores.push(ModelScore::new(ModelKind::Ensemble, data, folds, predictions.as_ref(), 1.0));
    let nonlinear_weight = weighted()
        .filter(|(candidate, _)| {
            candidate.form.unit_count() > 0 || candidate.form == ModelForm::Trees
        })
        .map(|(_, weight)| weight)
        .sum();
    // The forecaster also uses candidates of weight 0, unless they are slow to evaluate.
    let is_retained = |(candidate, weight): &(Candidate, f64)| {
        *weight > 0.0
            || !matches!(candidate.model.mean, MeanModel::StateSpace(_) | MeanModel::Trees(_))
    };
    let retained: Vec<_> =
        candidates.into_iter().zip(weights.iter().copied()).filter(is_retained).collect();
    let member_predictions = Mat::from_fn(data.row_count(), retained.len(), |row, index| {
        retained[index].0.predictions[(row, 0)]
    });
    let to_member = |(Candidate { mut model, .. }, weight): (Candidate, f64)| {
        model.covariance_factor.take_if(|_| weight == 0.0);
        // A member of low weight is seldom the true model, so its disagreement counts less.
        EnsembleMember {
            base_model: model,
            weight,
            variance_weight: weight * (2.0 * weight).min(1.0),
        }
    };
    StackedEnsemble {
        ensemble: Ensemble {
            output_count: 1,
            members: retained.into_iter().map(to_member).collect(),
            intercept_variance: 0.0,
        },
        member_predictions,
        predictions,
        cross_validation: CrossValidation::new(scores, data, folds),
        nonlinear_weight,
    }
}
