//! Compares the out-of-fold error of the selected model with that of a linear model.

use crate::config::AutoFitConfig;
use crate::context::make_white_noise;
use crate::result::OutputGroupFit;
use crate::specification::model_specification::ModelSpecification;
use crate::target::TargetRow;
use crate::training_set::TrainingSet;
use hueless_data::Position;
use hueless_model::findings::SelectionResult;
use hueless_model::model::link::Link;
use hueless_model::stats::{mean, root_mean_square};
use hueless_model::summary::BaselineComparison;

/// The ridge penalty per row, which only keeps collinear inputs solvable.
const RIDGE_PENALTY: f64 = 1e-6;

/// Scores both models on the observations minus their random effects. `index` is the output's index
/// in its group.
pub fn compare_with_linear(
    set: &TrainingSet<'_>,
    config: &AutoFitConfig,
    fit: &OutputGroupFit,
    index: usize,
    specification: &ModelSpecification,
) -> Option<BaselineComparison> {
    let out_of_fold = fit.cross_validation.out_of_fold.as_ref()?;
    let link = if matches!(fit.selection, SelectionResult::Ensemble { .. }) {
        Link::Identity
    } else {
        specification.link()
    };
    let (observations, _) = specification.subtract_random_effects();
    let match_row = |(row, &position): (usize, &Position)| {
        Some((observations.find_row(position)?, link.apply_inverse(out_of_fold.y[(row, index)])))
    };
    let (rows, predictions): (Vec<TargetRow>, Vec<f64>) =
        out_of_fold.positions.iter().enumerate().filter_map(match_row).unzip();
    let observations = observations.select_rows(rows);
    let data = set.build_input_data(&observations, &set.unlagged_inputs()).ok()?;
    let linear = ml_train::fit_ridge(
        &data,
        &make_white_noise().ok()?,
        &config.make_folds(&data),
        &[RIDGE_PENALTY],
    )
    .ok()?;

    let y = observations.y.col_as_slice(0);
    let std_dev = set.output_scales[observations.outputs[0]].std_dev;
    let compute_rmse = |predictions: &[f64]| {
        std_dev * root_mean_square(y.iter().zip(predictions).map(|(y, value)| y - value))
    };
    let skill = BaselineComparison {
        error: compute_rmse(&predictions),
        line_error: compute_rmse(linear.predictions.col_as_slice(0)),
        deviation: compute_rmse(&vec![mean(y.iter().copied()); y.len()]),
    };
    (skill.error + skill.line_error).is_finite().then_some(skill)
}
