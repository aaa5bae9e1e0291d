//! Training the tanh form on every fold, by Levenberg-Marquardt on the whitened sensitivities.

use super::dimensions::Dimensions;
use super::kernel::TanhKernel;
use super::mean::StateSpaceMean;
use super::reduction::{Reduction, reduce_model};
use crate::error::Error;
use crate::fold_data::FoldData;
use crate::initial_model::LinearInitialModel;
use crate::input_sequence::InputSequence;
use crate::options::Options;
use crate::parameters::{Form, Parameters};
use faer::Mat;
use ml_train::{
    Decay, EarlyStopping, FoldTrainer, LevenbergMarquardt, NoiseUpdate, PriorPrecisions, fit_noise,
};
use noise_ar::Family;
use rayon::prelude::*;

/// The weight decay towards the initial weights. Evidence maximization chose worse values, because
/// it assumes that the noise model is correct.
const WEIGHT_DECAY: f64 = 3.0;
/// High initial damping shortens the first steps, which gives early stopping finer choices.
const INITIAL_DAMPING: f64 = 0.3;
/// Most fits stop within ten iterations. With little noise, the error improves up to the limit.
const NONLINEAR_STOPPING: EarlyStopping =
    EarlyStopping { max_rounds: 60, window_rounds: 6, min_relative_improvement: 0.01 };
/// Early stopping for linear and previously trained models, which start near their optimum.
const WARM_START_STOPPING: EarlyStopping =
    EarlyStopping { max_rounds: 20, window_rounds: 3, ..NONLINEAR_STOPPING };

/// A tanh model of one size, trained on every fold.
pub(crate) struct TanhFit<'a> {
    pub fold_parameters: Vec<Parameters>,
    /// The error on the validation observations of all folds.
    pub validation_error: f64,
    pub noise: Family,
    /// The training round that early stopping selected. Zero if training did not improve the model.
    best_round: usize,
    fold_means: Vec<StateSpaceMean<'a>>,
}

impl TanhFit<'_> {
    pub fn form(&self) -> Form {
        self.fold_parameters[0].form
    }
}

/// Returns the factor that tempers a white-noise likelihood when `residuals` are autocorrelated.
///
/// The AR(1) variance inflation (1 + ρ) / (1 − ρ) applies in full only at low frequencies, and not
/// at all at high ones, so this is its square root.
fn estimate_variance_inflation(data: &FoldData, residuals: &Mat<f64>) -> f64 {
    let values = residuals.col_as_slice(0);
    let time_deltas = data.training.sampling().time_deltas();
    let rho = noise_ar::estimate_lag1_autocorrelation(values, time_deltas).clamp(0.0, 0.99);
    ((1.0 + rho) / (1.0 - rho)).min(values.len() as f64 / 20.0).max(1.0).sqrt()
}

struct TanhFoldTrainer<'a> {
    inputs: &'a InputSequence,
    data: &'a FoldData,
    options: &'a Options<'a>,
    optimizer: LevenbergMarquardt<'a, StateSpaceMean<'a>>,
    has_white_noise: bool,
    has_overflowed: bool,
}

impl<'a> FoldTrainer for TanhFoldTrainer<'a> {
    type Model = (Parameters, StateSpaceMean<'a>);

    fn train_round(&mut self) -> Result<bool, ml_train::Error> {
        self.options.check_cancelled()?;
        if self.has_overflowed || self.optimizer.termination_reason().is_some() {
            return Ok(false);
        }
        match self.optimizer.iterate() {
            Ok(residuals) if self.has_white_noise => {
                self.optimizer
                    .set_variance_inflation(estimate_variance_inflation(self.data, &residuals))?;
            }
            Ok(_) => {}
            // Sensitivities can overflow even with bounded states. The fold then keeps its weights.
            Err(ml_train::Error::Breakdown) => self.has_overflowed = true,
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// Evaluates the model. A nonlinear one is clamped to its training range; a linear one is not.
    fn evaluate(&mut self) -> (Self::Model, f64) {
        let mean = self.optimizer.parameters().network.clone();
        let Dimensions { state_count, tap_count, unit_count } = mean.dimensions;
        let weights = mean.compute_model_weights();
        let bounds = if unit_count == 0 {
            Vec::new()
        } else {
            let kernel = mean.build_unclamped_kernel();
            self.data.compute_bounds(self.inputs, &kernel, state_count + tap_count)
        };
        let kernel = TanhKernel::new(mean.dimensions, &weights, &bounds);
        let outputs = self.inputs.compute_outputs(&kernel, &self.data.validation_steps());
        let form = Form::Tanh { state_count, unit_count };
        let parameters = self.inputs.build_parameters(form, weights, bounds);
        ((parameters, mean), self.data.compute_validation_sse(outputs))
    }
}

/// Trains tanh models of any size, all initialized from one linear model.
pub(crate) struct TanhTrainer<'a> {
    pub inputs: &'a InputSequence,
    fold_data: &'a [FoldData],
    options: &'a Options<'a>,
    reductions: Vec<Reduction>,
}

impl<'a> TanhTrainer<'a> {
    pub fn new(
        initial_model: &'a LinearInitialModel,
        fold_data: &'a [FoldData],
        options: &'a Options<'a>,
    ) -> Result<Self, Error> {
        let reductions = reduce_model(initial_model, fold_data)?;
        Ok(Self { inputs: &initial_model.inputs, fold_data, options, reductions })
    }

    /// Trains a model with `state_count` states and `unit_count` hidden units under white noise.
    pub fn train(&self, state_count: usize, unit_count: usize) -> Result<TanhFit<'a>, Error> {
        let initialize_fold = |(fold, data): (usize, &FoldData)| {
            let linear = self.reductions[fold].build_model(self.inputs, state_count)?;
            let mut rng = self.options.make_rng(Form::Tanh { state_count, unit_count }, fold);
            Ok(StateSpaceMean::new(self.inputs, linear, unit_count, &data.training_steps, &mut rng))
        };
        let initial_means =
            self.fold_data.iter().enumerate().map(initialize_fold).collect::<Result<_, Error>>()?;
        let stopping = if unit_count == 0 { WARM_START_STOPPING } else { NONLINEAR_STOPPING };
        self.train_folds(initial_means, Family::Ar(0), stopping)
    }

    /// Continues training `fit` under `noise`. Returns `None` unless the validation error
    /// decreases.
    pub fn fine_tune(
        &self,
        fit: &TanhFit<'a>,
        noise: Family,
    ) -> Result<Option<TanhFit<'a>>, Error> {
        let fine_tuned = self.train_folds(fit.fold_means.clone(), noise, WARM_START_STOPPING)?;
        let outcome = fine_tuned.best_round > 0;
        tracing::debug!(
            candidate = ?fit.form(),
            ?noise,
            statistic = fine_tuned.best_round,
            threshold = 0,
            outcome,
            "keep the fine-tuned model if its best training round exceeds the threshold"
        );
        Ok(outcome.then_some(fine_tuned))
    }

    fn train_folds(
        &self,
        initial_means: Vec<StateSpaceMean<'a>>,
        family: Family,
        stopping: EarlyStopping,
    ) -> Result<TanhFit<'a>, Error> {
        let has_white_noise = family == Family::Ar(0);
        let build_trainer = |(data, mean): (&'a FoldData, StateSpaceMean<'a>)| {
            let residuals = data.training.residuals(&mean);
            let noise = fit_noise(&data.training, residuals.as_ref(), family)?;
            let initial = ml_train::Parameters {
                network: mean,
                noise,
                prior_precisions: PriorPrecisions::default(),
            };
            let (noise_update, variance_inflation) = if has_white_noise {
                (NoiseUpdate::Isotropic, estimate_variance_inflation(data, &residuals))
            } else {
                (NoiseUpdate::Estimate, 1.0)
            };
            let optimizer_options = ml_train::Options {
                decay: Decay::Fixed(WEIGHT_DECAY),
                tolerance: 0.02,
                variance_inflation,
                ..Default::default()
            };
            let optimizer =
                LevenbergMarquardt::new(&data.training, initial, noise_update, &optimizer_options)?
                    .with_damping(INITIAL_DAMPING);
            let Self { inputs, options, .. } = *self;
            Ok(TanhFoldTrainer {
                inputs,
                data,
                options,
                optimizer,
                has_white_noise,
                has_overflowed: false,
            })
        };
        let mut trainers: Vec<_> = (self.fold_data.par_iter().zip(initial_means))
            .map(build_trainer)
            .collect::<Result<_, Error>>()?;
        let result = stopping.run(&mut trainers)?;
        let (fold_parameters, fold_means) = result.models.into_iter().unzip();
        let (validation_error, best_round) = (result.error, result.round_count);
        Ok(TanhFit { fold_parameters, validation_error, noise: family, best_round, fold_means })
    }
}
