//! Neural state-space models and GRUs, for outputs with input dynamics.

use crate::config::Mechanism;
use crate::decision::{check_preconditions, decide_below};
use crate::ensemble::learners::{Candidate, Learner, LearnerContext};
use faer::Mat;
use hueless_data::Position;
use hueless_model::Result;
use hueless_model::findings::ModelForm;
use hueless_model::model::ensemble::BaseModel;
use hueless_model::model::link::Link;
use hueless_model::model::mean::MeanModel;
use hueless_model::model::mean::state_space::StateSpaceMean;
use hueless_model::model::simulator::Simulator;
use noise_ar::Family as NoiseFamily;

pub struct StateSpaceLearner;

/// Computes the out-of-fold sum of squares of `candidate`, before and after AR(1) whitening.
fn compute_sums_of_squares(task: &LearnerContext<'_>, candidate: &Candidate) -> [f64; 2] {
    let mut errors = task.data.y() - &candidate.predictions;
    task.data.apply_sqrt_weights(0, errors.as_mut());
    let raw = errors.squared_norm_l2();
    let time_deltas = task.data.sampling().time_deltas();
    let rho = noise_ar::estimate_lag1_autocorrelation(errors.col_as_slice(0), time_deltas);
    [raw, raw * (1.0 - rho * rho)]
}

/// Whether the filter bank improves `candidates`, which cheaply predicts that learned states will.
fn do_filters_help(task: &LearnerContext<'_>, candidates: &[Candidate]) -> bool {
    let config = task.context.config;
    let scored: Vec<_> = candidates
        .iter()
        .map(|candidate| (candidate, compute_sums_of_squares(task, candidate)))
        .collect();
    // The best dynamic model's errors divided by the best static model's. NaN if `form` lacks either.
    let compute_ratios = |form: Option<ModelForm>| {
        let find_min = |has_input_dynamics: bool, index: usize| {
            let matching = scored.iter().filter(|(candidate, _)| {
                candidate.has_input_dynamics == has_input_dynamics
                    && form.is_none_or(|form| candidate.form == form)
            });
            matching.map(|(_, sums)| sums[index]).fold(f64::NAN, f64::min)
        };
        [0, 1].map(|index| find_min(true, index) / find_min(false, index))
    };
    let min_product = (candidates.iter().map(|candidate| compute_ratios(Some(candidate.form))))
        .filter(|[_, whitened]| *whitened < 1.0 - config.min_whitened_dynamics_gain)
        .map(|[raw, whitened]| raw * whitened)
        .fold(f64::INFINITY, f64::min);
    decide_below(
        "try state-space models (MSE ratio with filters)",
        compute_ratios(None)[0],
        1.0 - config.large_dynamics_gain,
    ) || decide_below(
        "try state-space models (raw times whitened MSE ratio)",
        min_product,
        1.0 - config.min_dynamics_gain,
    )
}

/// Builds the dataset of all input rows up to the last observation, with or without an output.
fn build_record(task: &LearnerContext<'_>) -> Result<state_model::Record> {
    let (frame, positions) = (task.set.frame, &task.target.positions.raw);
    let end = positions[positions.len() - 1].0 + 1;
    let all_positions = Vec::from_iter(Position::range(0..end));
    let step_deltas = frame
        .timeline
        .time_deltas(&all_positions)
        .map(|elapsed| elapsed / task.encoder.step)
        .collect();
    let x = task.encoder.encode_simulator_inputs(
        frame,
        &task.leading_terms,
        Position(0)..Position(end),
    );
    Ok(state_model::Record::with_observations(
        x,
        step_deltas,
        task.data,
        positions.iter().map(|position| position.0).collect(),
    )?)
}

fn convert_candidate(task: &LearnerContext<'_>, candidate: state_model::Candidate) -> Candidate {
    let form = match candidate.form() {
        state_model::Form::Tanh { state_count, unit_count } => {
            ModelForm::StateSpace { state_count, unit_count }
        }
        _ => ModelForm::Gru { state_count: state_model::GRU_STATE_COUNT },
    };
    let simulator = Simulator { terms: task.leading_terms.clone(), folds: candidate.models };
    Candidate {
        form,
        is_whitened: candidate.noise != NoiseFamily::Ar(0),
        has_input_dynamics: true,
        model: BaseModel {
            mean: MeanModel::StateSpace(StateSpaceMean::new(simulator)),
            link: Link::Identity,
            covariance_factor: None,
        },
        predictions: Mat::from_fn(task.data.row_count(), 1, |row, _| {
            candidate.out_of_fold_predictions[row]
        }),
    }
}

impl Learner for StateSpaceLearner {
    fn name(&self) -> &'static str {
        "state-space models"
    }

    fn mechanism(&self) -> Option<Mechanism> {
        Some(Mechanism::StateSpaceMembers)
    }

    fn fit_candidates(
        &self,
        task: &LearnerContext<'_>,
        previous: &[Candidate],
    ) -> Result<Vec<Candidate>> {
        let user_options = task.context.options;
        let is_requested = match user_options.states {
            Some(state_count) => state_count > 0,
            None => user_options.decay.is_none() && do_filters_help(task, previous),
        };
        let preconditions = [
            ("states > 0, or useful filters", is_requested),
            ("an input", !task.leading_terms.is_empty()),
        ];
        if !check_preconditions(self.name(), preconditions) {
            return Ok(Vec::new());
        }
        let options = state_model::Options {
            state_count: user_options.states,
            unit_count: user_options.hidden,
            noise: Some(task.noise_family),
            seed: user_options.seed,
            progress: Some(&|| task.report_progress()),
        };
        let fit = match state_model::fit(&build_record(task)?, task.folds, &options) {
            // The other candidates suffice, unless the user requested these.
            Err(state_model::Error::Training(ml_train::Error::Breakdown))
                if user_options.states.is_none() =>
            {
                return Ok(Vec::new());
            }
            result => result?,
        };
        Ok(fit.candidates.into_iter().map(|candidate| convert_candidate(task, candidate)).collect())
    }
}
