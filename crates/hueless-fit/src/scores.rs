//! Out-of-fold scores of models, on standardized data.

use crate::target::Target;
use faer::{Mat, MatRef};
use hueless_model::findings::ModelKind;
use hueless_model::stats::mean;
use ml_train::{Data, Fold};

/// The out-of-fold error of one model.
pub struct ModelScore {
    pub kind: ModelKind,
    /// The RMSE of each output.
    pub rmse: Vec<f64>,
    /// The RMSE of the first output, after subtracting each fold's mean error.
    pub centered_rmse: f64,
    /// The model's weight in the selected mean function.
    pub weight: f64,
}

impl ModelScore {
    pub fn new(
        kind: ModelKind,
        data: &Data,
        folds: &[Fold],
        predictions: MatRef<'_, f64>,
        weight: f64,
    ) -> Self {
        let mut errors = data.y() - predictions;
        data.apply_sqrt_weights(0, errors.as_mut());
        let compute_variance = |fold: &Fold| {
            let fold_errors = fold.held_out_rows().map(|row| errors[(row, 0)]);
            let fold_mean = mean(fold_errors.clone());
            mean(fold_errors.map(|error| (error - fold_mean).powi(2)))
        };
        Self {
            kind,
            rmse: data.compute_mean_squares(errors.as_ref()).into_iter().map(f64::sqrt).collect(),
            centered_rmse: mean(folds.iter().map(compute_variance)).sqrt(),
            weight,
        }
    }
}

/// The scores of several models on the same folds.
#[derive(Default)]
pub struct CrossValidation {
    pub scores: Vec<ModelScore>,
    /// Whether the selected model beats the training mean in neither RMSE nor centered RMSE.
    pub is_no_better_than_mean: bool,
    /// The selected model's out-of-fold predictions. A single network's are on the link scale.
    pub out_of_fold: Option<Target>,
}

impl CrossValidation {
    /// The selected model is the last of `scores` with weight 1.
    pub fn new(scores: Vec<ModelScore>, data: &Data, folds: &[Fold]) -> Self {
        for score in &scores {
            tracing::debug!(
                rmse = score.rmse[0],
                weight = score.weight,
                "out-of-fold score of {}",
                score.kind
            );
        }
        let mut training_means = Mat::zeros(data.row_count(), data.y().ncols());
        for fold in folds {
            let training_rows = fold.training_rows(data.row_count());
            for output in 0..training_means.ncols() {
                let observed =
                    training_rows.iter().filter(|&&row| data.sampling().is_observed(row, output));
                let training_mean = mean(observed.map(|&row| data.y()[(row, output)]));
                fold.held_out_rows().for_each(|row| training_means[(row, output)] = training_mean);
            }
        }
        let baseline =
            ModelScore::new(ModelKind::Ensemble, data, folds, training_means.as_ref(), 0.0);
        let is_no_better = |score: &ModelScore| {
            score.centered_rmse >= baseline.centered_rmse
                && score
                    .rmse
                    .iter()
                    .zip(&baseline.rmse)
                    .all(|(rmse, baseline_rmse)| rmse >= baseline_rmse)
        };
        Self {
            is_no_better_than_mean: scores
                .iter()
                .rfind(|score| score.weight == 1.0)
                .is_some_and(is_no_better),
            scores,
            out_of_fold: None,
        }
    }
}
