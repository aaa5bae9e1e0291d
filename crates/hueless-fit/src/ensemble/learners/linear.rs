//! Ridge regression on the terms, with and without their filters, under white and AR noise.

use crate::config::Mechanism;
use crate::context::make_white_noise;
use crate::decision::check_preconditions;
use crate::ensemble::learners::{Candidate, Learner, LearnerContext};
use faer::Mat;
use hueless_model::Result;
use hueless_model::findings::ModelForm;
use hueless_model::model::encoder::{Feature, Projection, project_features};
use hueless_model::model::ensemble::BaseModel;
use hueless_model::model::link::Link;
use hueless_model::model::mean::MeanModel;
use hueless_model::model::mean::linear::LinearModel;
use noise_ar::{Family as NoiseFamily, Noise};

/// The prior standard deviation of a term's coefficient, relative to that of a fast filter.
const TERM_PRIOR_SCALE: f64 = 3.0;
/// A filter with a longer mean delay, in steps, gets a narrower prior, since the data contain few
/// independent values of it.
const FAST_FILTER_STEPS: f64 = 5.0;

pub struct LinearLearner;

/// Linear models with the output's log link, fitted to its working response.
pub struct LogLinearLearner;

/// Lists the features, each scaled by its prior standard deviation.
fn list_inputs(task: &LearnerContext<'_>, has_input_dynamics: bool) -> Vec<Projection> {
    let get_prior_scale = |feature: Feature| match feature {
        Feature::Term(term) => task.set.distinct_terms.contains(&term).then_some(TERM_PRIOR_SCALE),
        Feature::Simulated => None,
        _ if !has_input_dynamics => None,
        Feature::Delayed(lag) => {
            Some((FAST_FILTER_STEPS / lag.filter.time_constant).sqrt().min(1.0))
        }
        Feature::Filtered { time_constant_index, stage, .. } => {
            let mean_delay = task.encoder.time_constants[time_constant_index] * (stage + 1) as f64;
            Some((FAST_FILTER_STEPS / mean_delay).sqrt().min(1.0))
        }
    };
    let features = task.encoder.features().into_iter().enumerate();
    features
        .filter_map(|(column, feature)| {
            Some(Projection { weights: vec![(column, get_prior_scale(feature)?)] })
        })
        .collect()
}

/// Fits the linear model under white noise, and then under the AR noise of its residuals.
fn fit_under_each_noise(
    task: &LearnerContext<'_>,
    has_input_dynamics: bool,
) -> Result<Vec<Candidate>> {
    let inputs = list_inputs(task, has_input_dynamics);
    let data = task.data.with_inputs(project_features(&inputs, task.data.x()))?;
    let compute_residuals = |predictions: &Mat<f64>| {
        let mut residuals = data.y() - predictions;
        data.apply_sqrt_weights(0, residuals.as_mut());
        residuals
    };
    let fit_candidate = |noise: &Noise, variance_inflation: f64| -> Result<Candidate> {
        let ridge = task.fit_ridge(&data, noise)?;
        let variance = data.compute_mean_squares(compute_residuals(&ridge.predictions).as_ref())[0]
            * variance_inflation;
        let model = BaseModel {
            mean: MeanModel::Linear(LinearModel::new(&inputs, ridge.weights.as_ref())),
            link: Link::Identity,
            covariance_factor: Some(LinearModel::expand_covariance_factor(
                &inputs,
                (ridge.compute_covariance_factor()? * variance.sqrt()).as_ref(),
            )),
        };
        let is_whitened = noise.family() != NoiseFamily::Ar(0);
        Ok(Candidate {
            form: ModelForm::Linear,
            is_whitened,
            has_input_dynamics,
            model,
            predictions: ridge.predictions,
        })
    };
    let mut candidates = vec![fit_candidate(&make_white_noise()?, task.variance_inflation)?];
    if task.noise_family != NoiseFamily::Ar(0) {
        let residuals = compute_residuals(&candidates[0].predictions);
        candidates.push(fit_candidate(
            &ml_train::fit_noise(&data, residuals.as_ref(), task.noise_family)?,
            1.0,
        )?);
    }
    Ok(candidates)
}

impl Learner for LinearLearner {
    fn name(&self) -> &'static str {
        "linear models"
    }

    fn mechanism(&self) -> Option<Mechanism> {
        None
    }

    fn fit_candidates(&self, task: &LearnerContext<'_>, _: &[Candidate]) -> Result<Vec<Candidate>> {
        let (static_models, dynamic_models) = rayon::join(
            || fit_under_each_noise(task, false),
            || task.encoder.has_dynamics().then(|| fit_under_each_noise(task, true)).transpose(),
        );
        Ok(static_models?.into_iter().chain(dynamic_models?.into_iter().flatten()).collect())
    }
}

impl Learner for LogLinearLearner {
    fn name(&self) -> &'static str {
        "log-linear models"
    }

    fn mechanism(&self) -> Option<Mechanism> {
        None
    }

    fn fit_candidates(&self, task: &LearnerContext<'_>, _: &[Candidate]) -> Result<Vec<Candidate>> {
        let link = task.specification.link();
        if !check_preconditions(self.name(), [("a log link", link != Link::Identity)]) {
            return Ok(Vec::new());
        }
        let target = task
            .specification
            .build_population_target()
            .subsample(task.context.config.ensemble_rows);
        let data = task.set.build_data(&target, task.data.x().to_owned())?;
        let task =
            LearnerContext { target: &target, data: &data, leading_terms: Vec::new(), ..*task };
        let mut candidates = LinearLearner.fit_candidates(&task, &[])?;
        for candidate in &mut candidates {
            candidate.model.link = link;
            candidate
                .predictions
                .col_as_slice_mut(0)
                .iter_mut()
                .for_each(|value| *value = link.apply_inverse(*value));
        }
        Ok(candidates)
    }
}
