//! The result of a fit.

use crate::error::Error;
use crate::model::StateModel;
use crate::parameters::{Form, Parameters};
use crate::record::Record;
use faer::MatRef;
use ml_train::Fold;
use noise_ar::Family;
use rayon::prelude::*;

/// The relative reduction in out-of-fold MSE for which [`Fit::best`] prefers a later candidate.
const MIN_SELECTION_IMPROVEMENT: f64 = 0.02;

/// One form and size of model, trained on every fold.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// One model per fold. Their mean is the estimate, and their spread indicates its uncertainty.
    pub models: Vec<StateModel>,
    /// Each observation's out-of-fold prediction, or NaN if no fold holds it out.
    pub out_of_fold_predictions: Vec<f64>,
    /// The mean squared error of `out_of_fold_predictions`, with the observations' weights.
    pub out_of_fold_mse: f64,
    /// The noise family of the last training stage.
    pub noise: Family,
}

impl Candidate {
    pub(crate) fn new(
        fold_parameters: Vec<Parameters>,
        noise: Family,
        record: &Record,
        folds: &[Fold],
    ) -> Result<Self, Error> {
        let models: Vec<_> =
            fold_parameters.into_iter().map(StateModel::new).collect::<Result<_, _>>()?;
        let fold_outputs = simulate_models(&models, record.x.as_ref(), &record.time_deltas);
        let mut predictions = vec![f64::NAN; record.observed_rows.len()];
        let (mut weighted_sse, mut weight_sum) = (0.0, 0.0);
        for (fold, outputs) in folds.iter().zip(fold_outputs) {
            for index in fold.held_out_rows() {
                predictions[index] = outputs[record.observed_rows[index]];
                let weight = record.observations.row_weight(index);
                let error = record.observations.y()[(index, 0)] - predictions[index];
                weighted_sse += weight * error.powi(2);
                weight_sum += weight;
            }
        }
        let out_of_fold_mse = weighted_sse / weight_sum;
        Ok(Self { models, out_of_fold_predictions: predictions, out_of_fold_mse, noise })
    }

    /// Returns the models' form and size.
    pub fn form(&self) -> Form {
        self.models[0].parameters().form
    }

    /// Returns the models' mean output at each row of `x`. The arguments are as for
    /// [`Record::new`].
    ///
    /// # Panics
    /// If `x` does not have one row per element of `time_deltas` and one column per input.
    pub fn predict(&self, x: MatRef<'_, f64>, time_deltas: &[f64]) -> Vec<f64> {
        let fold_outputs = simulate_models(&self.models, x, time_deltas);
        let average_folds = |row: usize| {
            fold_outputs.iter().map(|outputs| outputs[row]).sum::<f64>() / fold_outputs.len() as f64
        };
        (0..time_deltas.len()).map(average_folds).collect()
    }
}

fn simulate_models(
    models: &[StateModel],
    x: MatRef<'_, f64>,
    time_deltas: &[f64],
) -> Vec<Vec<f64>> {
    models.par_iter().map(|model| model.simulate(&mut model.start(), x, time_deltas)).collect()
}

/// The candidates that the search retained. An ensemble of them usually outperforms the best one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit {
    /// The candidates, simplest first. Never empty.
    pub candidates: Vec<Candidate>,
}

impl Fit {
    /// Returns the simplest candidate whose out-of-fold MSE no later one reduces by more than 2%.
    pub fn best(&self) -> &Candidate {
        self.candidates[1..].iter().fold(&self.candidates[0], |best, candidate| {
            let max_mse = (1.0 - MIN_SELECTION_IMPROVEMENT) * best.out_of_fold_mse;
            if candidate.out_of_fold_mse < max_mse { candidate } else { best }
        })
    }
}
