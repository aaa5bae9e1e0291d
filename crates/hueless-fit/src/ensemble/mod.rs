//! Fits a stacked ensemble to one output: base models, stacking weights, calibration and forecaster.

mod forecaster;
mod learners;
mod stacking;

use crate::calibration::{
    build_error_data, cross_validate_coverage, estimate_out_of_fold_distribution,
    estimate_zero_probability,
};
use crate::config::Mechanism;
use crate::context::FitContext;
use crate::decision::{check_preconditions, enter_stage};
use crate::ensemble::forecaster::{OutOfFold, fit_forecaster};
use crate::ensemble::learners::LearnerContext;
use crate::ensemble::stacking::{StackedEnsemble, stack_candidates};
use crate::network::NetworkFit;
use crate::result::OutputGroupFit;
use crate::specification::model_specification::ModelSpecification;
use crate::stopping::StoppingCriteria;
use crate::target::{Target, TargetRow};
use crate::training_set::TrainingSet;
use faer::Mat;
use hueless_model::findings::{Misspecification, SelectionResult, StopReason};
use hueless_model::model::encoder::Encoder;
use hueless_model::model::link::Link;
use hueless_model::model::output_group::OutputGroup;
use hueless_model::stats::{mean, sample_indices};
use hueless_model::{Result, Warning};
use ml_train::Estimator;

/// The approximate multiply-adds of one row's prediction, which decide whether to use threads.
const WORK_PER_ROW: usize = 1000;
/// A member network has this many more units than the preliminary network, which stops growing early.
const EXTRA_UNITS: usize = 2;
/// The rows over which the variance of the fitted mean is averaged.
const VARIANCE_SAMPLE_ROWS: usize = 200;

/// Adds to `encoder` the filter bank that the ensembles of the `preliminary` networks' outputs share.
pub fn add_filter_bank(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    encoder: Encoder,
    preliminary: &[&NetworkFit],
) -> Encoder {
    let config = context.config;
    let preconditions = [
        ("its switch", config.is_enabled(Mechanism::FilterBank)),
        ("a time column and memory=auto", context.allows_input_dynamics()),
        ("an ensemble", !preliminary.is_empty()),
    ];
    if !check_preconditions("the filter bank", preconditions) {
        return encoder;
    }
    let requested: Vec<usize> = preliminary
        .iter()
        .flat_map(|network| network.select_filtered_terms(set, config.max_leading_terms))
        .collect();
    let terms = set.distinct_terms.iter().copied().filter(|term| requested.contains(term));
    let max_time_constant = (set.steps_per_series() / config.min_time_constants_per_series)
        .max(config.time_constants[1]);
    Encoder {
        filtered_terms: terms.take(2 * config.max_leading_terms).collect(),
        time_constants: config
            .time_constants
            .into_iter()
            .filter(|&steps| steps <= max_time_constant)
            .collect(),
        ..encoder
    }
}

/// Estimates the variance inflation of the residuals of `network` after a least-squares refit, which
/// is how most members are trained.
fn estimate_ols_inflation(
    context: &FitContext<'_>,
    network: &NetworkFit,
    training: &ml_train::Options<'_>,
) -> Result<f64> {
    let options = StoppingCriteria::WARM_START.apply_to(training);
    let fit = ml_train::fit_from(
        &network.data,
        network.fit().parameters.network.clone(),
        &Estimator::Ols,
        &options,
    )?;
    context.estimate_variance_inflation(
        &network.data,
        network.data.residuals(&fit.parameters.network).as_ref(),
    )
}

/// Predicts every row of `observations`. A row in the training subsample gets its out-of-fold prediction.
fn predict_out_of_fold(
    task: &LearnerContext<'_>,
    encoder: &Encoder,
    stacked: &StackedEnsemble,
    observations: &Target,
) -> Mat<f64> {
    let mut predictions = Mat::zeros(observations.row_count(), 1);
    if task.target.row_count() < observations.row_count() {
        task.set.for_each_chunk(encoder, &observations.positions.raw, |chunk, features| {
            let values = ml_train::map_rows(chunk.len(), 1, WORK_PER_ROW, |rows, mut output| {
                output.copy_from(stacked.ensemble.predict(features.get(rows, ..)));
            });
            predictions.get_mut(chunk, ..).copy_from(values);
        });
    }
    for (&position, &value) in task.target.positions.iter().zip(stacked.predictions.col_as_slice(0))
    {
        predictions[(observations.positions.partition_point(|&other| other < position).0, 0)] =
            value;
    }
    predictions
}

/// Fits the ensemble of an output whose single network was rejected for `reason`.
pub fn fit_ensemble(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    encoder: &Encoder,
    specification: &ModelSpecification,
    preliminary: &NetworkFit,
    reason: Misspecification,
) -> Result<OutputGroupFit> {
    let FitContext { options, config, .. } = *context;
    let (observations, offsets) = specification.subtract_random_effects();
    let output = observations.outputs[0];
    enter_stage!("ensemble", output = set.schema.outputs[output]);
    // The ensemble minimizes squared error, so it uses only the user's row weights.
    let has_shrunk_outliers =
        specification.link() == Link::Identity && specification.working.outlier_count > 0;
    let y = if has_shrunk_outliers {
        specification.build_population_target().y
    } else {
        observations.y.clone()
    };
    let target = Target { y, ..observations.clone() }.subsample(config.ensemble_rows);
    let data = set.build_data(&target, encoder.encode(set.frame, &target.positions.raw))?;
    let folds = config.make_folds(&data);
    let callback = context.make_callback(learners::STAGE_NAME);
    let training = context.make_training_options(&callback);
    let (min_units, max_units) = config.member_unit_range;
    let ar_order = context
        .capped_order()
        .unwrap_or(preliminary.noise_family().order().clamp(1, config.max_member_ar_order));
    let task =
        LearnerContext {
            set,
            context,
            specification,
            target: &target,
            encoder,
            data: &data,
            folds: &folds,
            leading_terms: preliminary.select_leading_terms(set, config.max_leading_terms),
            unit_count: options
                .hidden
                .unwrap_or((preliminary.unit_count() + EXTRA_UNITS).clamp(min_units, max_units)),
            noise_family: context.get_noise_family(
                if config.is_enabled(Mechanism::WhitenedMembers) { ar_order } else { 0 },
            ),
            variance_inflation: estimate_ols_inflation(context, preliminary, &training)?,
            training,
        };
    let mut stacked = stack_candidates(&task, learners::fit_candidates(&task)?);
    stacked.ensemble.intercept_variance =
        if has_shrunk_outliers { specification.working.intercept_variance } else { 0.0 };

    let calibration_span = tracing::info_span!(parent: None, "calibration").entered();
    let mut full_encoder = encoder.clone();
    stacked.ensemble.register_simulators(&mut full_encoder);
    let sample = target.select_rows(
        sample_indices(data.row_count(), VARIANCE_SAMPLE_ROWS).into_iter().map(TargetRow),
    );
    let sample_features = full_encoder.encode(set.frame, &sample.positions.raw);
    let mean_fit_variance = mean(
        stacked
            .ensemble
            .predict_with_variance(sample_features.as_ref())
            .variance
            .col(0)
            .iter()
            .copied(),
    );
    let population_fitted = predict_out_of_fold(&task, &full_encoder, &stacked, &observations);
    let error_data = build_error_data(set, &observations, &population_fitted)?;
    let fitted = Vec::from_iter(
        population_fitted.col(0).iter().zip(offsets).map(|(value, offset)| value + offset),
    );
    let errors = Vec::from_iter(error_data.y().col(0).iter().copied());
    let error_subsample = error_data.subsample_segments(2 * config.ensemble_rows);
    let df = data.row_count() as f64
        / context.estimate_variance_inflation(&error_subsample, error_subsample.y())?;
    let member_count = stacked.ensemble.active_members().count();
    // The weights were fitted to these errors, so new errors are slightly larger (Mallows).
    let inflation_factor = (1.0 + member_count as f64 / df).sqrt();
    let inflated_errors = Vec::from_iter(errors.iter().map(|error| error * inflation_factor));
    let mut distribution = estimate_out_of_fold_distribution(
        &fitted,
        &inflated_errors,
        error_data.sampling(),
        mean_fit_variance,
    );
    distribution.zero_probability = estimate_zero_probability(set, specification, &fitted);
    let accuracy = cross_validate_coverage(
        &distribution,
        (&fitted, &errors),
        inflation_factor,
        &config.make_folds(&error_data),
        df,
        set.output_scales[output].std_dev,
    );
    calibration_span.exit();

    let residuals = observations.subsample(config.ensemble_rows).y - &stacked.predictions;
    let (forecaster, one_step_shape) = fit_forecaster(&OutOfFold {
        task: &task,
        member_predictions: stacked.member_predictions.as_ref(),
        predictions: stacked.predictions.as_ref(),
        residuals: residuals.as_ref(),
        distribution: &distribution,
    })?;
    distribution.forecast_shapes[0] = one_step_shape;
    let group = OutputGroup {
        outputs: vec![output],
        ensemble: stacked.ensemble,
        random_effects: specification.build_random_effects(set, encoder),
        df,
        error_distributions: vec![distribution],
        accuracy: vec![accuracy],
        forecaster,
    };
    stacked.cross_validation.out_of_fold =
        Some(Target { y: stacked.predictions, ..target.clone() });
    let name = &set.schema.outputs[output];
    Ok(OutputGroupFit {
        group,
        selection: SelectionResult::Ensemble { member_count, misspecification: reason },
        cross_validation: stacked.cross_validation,
        noise: None,
        unit_count: if stacked.nonlinear_weight >= 0.5 { task.unit_count } else { 0 },
        stop_reason: StopReason::Ensemble,
        growth_path: preliminary.growth.path.clone(),
        warnings: Vec::from_iter(
            (reason == Misspecification::Attenuation)
                .then(|| Warning::Attenuation { output: name.clone() }),
        ),
    })
}
