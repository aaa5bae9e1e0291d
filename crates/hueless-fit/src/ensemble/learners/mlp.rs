//! Small networks, with and without filtered inputs, under white and AR noise.

use crate::config::Mechanism;
use crate::decision::check_preconditions;
use crate::ensemble::learners::{Candidate, Learner, LearnerContext};
use crate::stopping::StoppingCriteria;
use faer::Mat;
use hueless_model::Result;
use hueless_model::findings::ModelForm;
use hueless_model::model::encoder::{Feature, Projection, project_features};
use hueless_model::model::ensemble::BaseModel;
use hueless_model::model::link::Link;
use hueless_model::model::mean::network::{BoundedNetwork, FoldNetworks};
use hueless_model::model::mean::{FittedMean, MeanModel};
use ml_train::{Estimator, Fit, NoiseUpdate, Parameters, Starts};
use mlp_core::Architecture;
use noise_ar::Family as NoiseFamily;
use rayon::prelude::*;

/// Training from random weights stops early, and averaging the folds compensates for that.
const OLS_CRITERIA: StoppingCriteria = StoppingCriteria { max_iterations: 20, tolerance: 0.1 };
/// Training under AR noise starts from the least-squares weights.
const WHITENED_CRITERIA: StoppingCriteria = StoppingCriteria { max_iterations: 10, tolerance: 0.1 };
/// The norm of a learned filter's weights, which gives it about the variance of a term.
const FILTER_NORM: f64 = 0.6;

pub struct MlpLearner;

/// One fold's network. The first fold also has the covariance factor of its weights.
type FoldNetwork = (BoundedNetwork, Option<Mat<f64>>);

/// For each term, returns the combination of its filters that the `linear` models use in `fold`.
fn extract_learned_filters(
    task: &LearnerContext<'_>,
    linear: &[Candidate],
    fold: usize,
) -> Vec<Projection> {
    let sum_coefficients = |column: usize| {
        let get_coefficient = |candidate: &Candidate| match &candidate.model.mean {
            MeanModel::Linear(model) if candidate.has_input_dynamics => {
                model.coefficients[(column, fold)]
            }
            _ => 0.0,
        };
        linear.iter().map(get_coefficient).sum::<f64>()
    };
    let build_filter = |filtered_term: usize| {
        let columns = task.encoder.find_columns(|feature| match feature {
            Feature::Term(_) | Feature::Simulated => false,
            Feature::Filtered { term, .. } => term == filtered_term,
            Feature::Delayed(lag) => lag.term == filtered_term,
        });
        let norm = columns
            .iter()
            .map(|&column| sum_coefficients(column).powi(2))
            .sum::<f64>()
            .sqrt()
            .max(1e-12);
        Projection {
            weights: columns
                .into_iter()
                .map(|column| (column, sum_coefficients(column) * FILTER_NORM / norm))
                .collect(),
        }
    };
    task.filtered_terms().map(build_filter).collect()
}

/// Trains the network of `fold` under white noise, and then continues it under AR noise.
fn train_fold(
    task: &LearnerContext<'_>,
    inputs: Vec<Projection>,
    fold: usize,
    has_input_dynamics: bool,
) -> Result<Vec<FoldNetwork>> {
    let all_data = task.data.with_inputs(project_features(&inputs, task.data.x()))?;
    let data = all_data.select_rows(&task.folds[fold].training_rows(all_data.row_count()))?;
    let architecture =
        Architecture::perceptron(inputs.len(), &[task.unit_count], 1)?.with_linear_term();
    // The inflation applies fully at low frequencies and not at high ones, so use the geometric mean.
    let options = ml_train::Options {
        variance_inflation: task.variance_inflation.sqrt(),
        ..OLS_CRITERIA.apply_to(&task.training)
    };
    let seed = task
        .context
        .options
        .seed
        .wrapping_mul(64)
        .wrapping_add(2 * fold as u64 + u64::from(has_input_dynamics));
    let mut fits = vec![ml_train::fit(
        &data,
        &architecture,
        &Estimator::Ols,
        Starts { count: 1, seed },
        &options,
    )?];
    if task.noise_family != NoiseFamily::Ar(0) {
        let ols = fits[0].parameters.clone();
        let noise =
            ml_train::fit_noise(&data, data.residuals(&ols.network).as_ref(), task.noise_family)?;
        let options = WHITENED_CRITERIA.apply_to(&task.training);
        fits.push(ml_train::train(
            &data,
            Parameters { noise, ..ols },
            NoiseUpdate::Estimate,
            &options,
        )?);
    }
    let to_fold_network = |fit: Fit| {
        let covariance_factor = (fold == 0)
            .then(|| fit.laplace(&data).map(|laplace| laplace.covariance_factor.clone()))
            .transpose()?;
        Ok((
            BoundedNetwork::new(inputs.clone(), fit.parameters.network, data.x()),
            covariance_factor,
        ))
    };
    fits.into_iter().map(to_fold_network).collect()
}

fn cross_validate(
    task: &LearnerContext<'_>,
    linear: &[Candidate],
    has_input_dynamics: bool,
) -> Result<Vec<Candidate>> {
    let fit_fold = |fold: usize| {
        let filters = if has_input_dynamics {
            extract_learned_filters(task, linear, fold)
        } else {
            Vec::new()
        };
        train_fold(task, [task.unlagged_inputs(), filters].concat(), fold, has_input_dynamics)
    };
    let by_fold: Vec<_> = (0..task.folds.len())
        .into_par_iter()
        .with_max_len(1)
        .map(fit_fold)
        .collect::<Result<_>>()?;
    let build_candidate = |noise_index: usize| {
        let networks: Vec<BoundedNetwork> =
            by_fold.iter().map(|by_noise| by_noise[noise_index].0.clone()).collect();
        let mut predictions = Mat::zeros(task.data.row_count(), 1);
        for (fold, network) in task.folds.iter().zip(&networks) {
            let rows = Vec::from_iter(fold.held_out_rows());
            let values =
                network.predict_folds(ml_train::select_rows(task.data.x(), &rows).as_ref());
            rows.iter()
                .zip(values.col_as_slice(0))
                .for_each(|(&row, &value)| predictions[(row, 0)] = value);
        }
        let covariance_factor = by_fold[0][noise_index].1.clone();
        Candidate {
            form: ModelForm::from_unit_count(task.unit_count),
            is_whitened: noise_index > 0,
            has_input_dynamics,
            model: BaseModel {
                mean: MeanModel::Networks(FoldNetworks { folds: networks }),
                link: Link::Identity,
                covariance_factor,
            },
            predictions,
        }
    };
    Ok((0..by_fold[0].len()).map(build_candidate).collect())
}

impl Learner for MlpLearner {
    fn name(&self) -> &'static str {
        "small networks"
    }

    fn mechanism(&self) -> Option<Mechanism> {
        Some(Mechanism::MlpMembers)
    }

    fn fit_candidates(
        &self,
        task: &LearnerContext<'_>,
        linear: &[Candidate],
    ) -> Result<Vec<Candidate>> {
        if !check_preconditions(self.name(), [("hidden > 0", task.unit_count > 0)]) {
            return Ok(Vec::new());
        }
        let has_filters = task.filtered_terms().next().is_some() && task.encoder.has_dynamics();
        let (dynamic_models, static_models) = rayon::join(
            || has_filters.then(|| cross_validate(task, linear, true)).transpose(),
            || cross_validate(task, linear, false),
        );
        Ok(static_models?.into_iter().chain(dynamic_models?.into_iter().flatten()).collect())
    }
}
