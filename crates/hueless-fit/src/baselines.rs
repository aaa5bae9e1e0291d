//! Cross-validates a network against baselines that lack its hidden units or its AR noise.

use crate::context::FitContext;
use crate::decision::{check_preconditions, enter_stage};
use crate::network::NetworkFit;
use crate::scores::{CrossValidation, ModelScore};
use crate::stopping::StoppingCriteria;
use crate::target::Target;
use faer::Mat;
use hueless_model::Result;
use hueless_model::findings::{ModelForm, ModelKind};
use hueless_model::model::encoder::Projection;
use hueless_model::model::mean::FittedMean;
use hueless_model::model::mean::network::BoundedNetwork;
use ml_train::{Data, Estimator, Fold, NoiseUpdate, Parameters, Starts};
use mlp_core::{Architecture, Network};
use noise_ar::Family as NoiseFamily;
use rayon::prelude::*;

/// The comparison only has to detect a clear loss, so it uses few rows and iterations.
const MAX_ROWS: usize = 4_000;
const CRITERIA: StoppingCriteria = StoppingCriteria { max_iterations: 10, tolerance: 1.0 };
/// A fold needs this many training rows, plus two for each AR coefficient.
const MIN_TRAINING_ROWS: usize = 10;

/// Trains a network of `unit_count` units under white noise, and then under `family`. It starts from
/// random weights, because those of the full fit depend on the validation rows.
fn train_fold(
    context: &FitContext<'_>,
    data: &Data,
    unit_count: usize,
    family: NoiseFamily,
    fold_index: usize,
) -> Result<[Network; 2]> {
    let callback = context.make_callback("cross-validating the network");
    let training = context.make_training_options(&callback);
    let architecture = Architecture::perceptron(data.x().ncols(), &[unit_count], data.y().ncols())?
        .with_linear_term();
    let starts = Starts { count: 1, seed: context.options.seed.wrapping_add(fold_index as u64) };
    let ols =
        ml_train::fit(data, &architecture, &Estimator::Ols, starts, &CRITERIA.apply_to(&training))?
            .parameters;
    let noise = ml_train::fit_noise(data, data.residuals(&ols.network).as_ref(), family)?;
    let noise_update = if unit_count == 0 { NoiseUpdate::Estimate } else { NoiseUpdate::Fixed };
    let options = StoppingCriteria::WARM_START.apply_to(&training);
    let gls = ml_train::train(data, Parameters { noise, ..ols.clone() }, noise_update, &options)?;
    Ok([ols.network, gls.parameters.network])
}

/// Scores `network` and its baselines out of fold. There are no scores if the rows are too few.
pub fn compare_with_baselines(
    context: &FitContext<'_>,
    network: &NetworkFit,
) -> Result<CrossValidation> {
    enter_stage!("baselines");
    let data = network.data.subsample_segments(MAX_ROWS);
    let folds = context.config.make_folds(&data);
    let selected = (network.unit_count(), network.noise_family());
    let has_enough_rows = |fold: &Fold| {
        let rows = fold.training_rows(data.row_count());
        let count_observed = |output: usize| {
            rows.iter().filter(|&&row| data.sampling().is_observed(row, output)).count()
        };
        (0..data.y().ncols())
            .all(|output| count_observed(output) >= MIN_TRAINING_ROWS + 2 * selected.1.order())
    };
    if !check_preconditions(
        "the baselines",
        [("enough rows in each fold", folds.iter().all(has_enough_rows))],
    ) {
        return Ok(CrossValidation::default());
    }
    let ar_family =
        if selected.1 == NoiseFamily::Ar(0) { context.get_noise_family(1) } else { selected.1 };
    let mut unit_counts = vec![0, network.unit_count()];
    unit_counts.dedup();
    let models: Vec<_> = unit_counts
        .iter()
        .flat_map(|&unit_count| [(unit_count, NoiseFamily::Ar(0)), (unit_count, ar_family)])
        .collect();

    let predict_fold = |(fold_index, fold): (usize, &Fold)| -> Result<Vec<Mat<f64>>> {
        let training = data.select_rows(&fold.training_rows(data.row_count()))?;
        let validation_x = ml_train::select_rows(data.x(), &Vec::from_iter(fold.held_out_rows()));
        let predict = |mlp: Network| {
            if mlp.architecture().unit_count() == 0 {
                return mlp.predict(validation_x.as_ref());
            }
            let inputs = (0..data.x().ncols()).map(Projection::from_column).collect();
            BoundedNetwork::new(inputs, mlp, training.x()).predict_folds(validation_x.as_ref())
        };
        let mut predictions = Vec::new();
        for &unit_count in &unit_counts {
            predictions.extend(
                train_fold(context, &training, unit_count, ar_family, fold_index)?.map(predict),
            );
        }
        Ok(predictions)
    };
    let fold_predictions: Vec<_> =
        folds.par_iter().enumerate().with_max_len(1).map(predict_fold).collect::<Result<_>>()?;
    let collect_predictions = |model_index: usize| {
        let mut predictions = Mat::zeros(data.row_count(), data.y().ncols());
        for (fold, by_model) in folds.iter().zip(&fold_predictions) {
            for (row, values) in fold.held_out_rows().zip(by_model[model_index].row_iter()) {
                predictions.row_mut(row).copy_from(values);
            }
        }
        predictions
    };
    let score_model = |(model_index, &(unit_count, family)): (usize, &(usize, NoiseFamily))| {
        let kind = ModelKind::Base {
            form: ModelForm::from_unit_count(unit_count),
            is_whitened: family != NoiseFamily::Ar(0),
            has_input_dynamics: false,
            has_log_link: false,
        };
        let weight = f64::from((unit_count, family) == selected);
        ModelScore::new(kind, &data, &folds, collect_predictions(model_index).as_ref(), weight)
    };
    let target = network.target.select_segments(if data.row_count() < network.data.row_count() {
        MAX_ROWS
    } else {
        usize::MAX
    });
    let selected_index = models.iter().position(|&model| model == selected);
    Ok(CrossValidation {
        out_of_fold: selected_index
            .map(|model_index| Target { y: collect_predictions(model_index), ..target }),
        ..CrossValidation::new(models.iter().enumerate().map(score_model).collect(), &data, &folds)
    })
}
