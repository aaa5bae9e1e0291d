//! Tests whether one network with AR noise describes an output.

use crate::baselines::compare_with_baselines;
use crate::config::Mechanism;
use crate::context::FitContext;
use crate::decision::{decide_above, decide_below, enter_stage};
use crate::input_selection::select_inputs;
use crate::network::NetworkFit;
use crate::scores::{CrossValidation, ModelScore};
use crate::specification::estimate_specification;
use crate::specification::family::is_log_link_worse_than_linear;
use crate::specification::model_specification::ModelSpecification;
use crate::stopping::StoppingCriteria;
use crate::target::TargetRow;
use crate::training_set::TrainingSet;
use faer::Mat;
use hueless_data::Position;
use hueless_model::findings::{Misspecification, TestStatus};
use hueless_model::model::encoder::{Encoder, Feature};
use hueless_model::stats::mean;
use hueless_model::{Result, require};
use ml_train::NoiseUpdate;
use noise_ar::{Family as NoiseFamily, Whitener};

/// On more rows, a test would detect misspecifications too small to matter.
const MAX_TEST_ROWS: usize = 32_000;
/// A fast and a slow time constant, in steps. Any delayed effect correlates with one of them.
const TESTED_TIME_CONSTANTS: [f64; 2] = [3.0, 24.0];
/// The innovations count as heavy-tailed only if their kurtosis exceeds this multiple of the residuals'.
const MIN_KURTOSIS_RATIO: f64 = 1.5;
/// A network is discarded if its training MSE exceeds this multiple of a baseline's out-of-fold MSE.
const MAX_TRAINING_MSE_RATIO: f64 = 2.0;

/// One output's maximum-likelihood fit, and the results of its tests.
pub struct TestedOutput {
    pub specification: ModelSpecification,
    pub preliminary: NetworkFit,
    /// `None` if the preliminary network already failed a test, or if this one underfits its rows.
    pub network: Option<NetworkFit>,
    pub misspecification: Option<Misspecification>,
    pub cross_validation: CrossValidation,
}

/// Whether there is one input, and it is monotonic in time within each series.
pub fn has_single_monotonic_input(set: &TrainingSet<'_>) -> bool {
    let [term] = set.distinct_terms[..] else { return false };
    let values = set.frame.term(term);
    let pairs = set
        .observed_positions
        .array_windows()
        .filter(|&&[a, b]| set.frame.timeline.elapsed(a, b).is_finite());
    let changes = pairs.map(|&[a, b]| values[b] - values[a]);
    let is_mostly_changing =
        2 * changes.clone().filter(|&change| change != 0.0).count() > set.observed_positions.len();
    is_mostly_changing
        && [1.0, -1.0].iter().any(|sign| changes.clone().all(|change| sign * change >= 0.0))
}

pub fn get_test_status(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    network: &NetworkFit,
) -> TestStatus {
    if network.data.row_count() < context.config.min_cross_validation_rows {
        TestStatus::TooFewRows
    } else if has_single_monotonic_input(set) {
        TestStatus::TimeIsOnlyInput
    } else {
        TestStatus::Tested
    }
}

/// Encodes the low-pass filtered inputs that the test for delayed effects adds.
fn encode_filtered_inputs(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    network: &NetworkFit,
    positions: &[Position],
) -> Mat<f64> {
    let encoder = Encoder {
        filtered_terms: network.select_filtered_terms(set, context.config.max_leading_terms),
        time_constants: TESTED_TIME_CONSTANTS.to_vec(),
        ..set.encoder.clone()
    };
    let columns = encoder.find_columns(|feature| match feature {
        Feature::Filtered { time_constant_index, stage, .. } => {
            stage == 0 || (time_constant_index, stage) == (0, input_filters::STAGE_COUNT - 1)
        }
        _ => false,
    });
    ml_train::select_columns(encoder.encode(set.frame, positions).as_ref(), &columns)
}

fn compute_kurtosis(values: &Mat<f64>) -> f64 {
    let moment = |power: i32| mean(values.col(0).iter().map(|value| value.powi(power)));
    moment(4) / moment(2).powi(2)
}

/// Tests the model "mean function plus AR noise", each test at significance `level`.
fn run_specification_tests(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    network: &NetworkFit,
    level: f64,
) -> Result<Option<Misspecification>> {
    enter_stage!("specification_tests");
    let config = context.config;
    if context.options.states.is_some_and(|state_count| state_count > 0) {
        let (row_count, min_rows) = (network.data.row_count(), config.min_cross_validation_rows);
        require!(
            row_count >= min_rows,
            "a state-space model needs at least {min_rows} rows, got {row_count}"
        );
        return Ok(Some(Misspecification::StateSpaceRequested));
    }
    let status = get_test_status(set, context, network);
    if status != TestStatus::Tested {
        tracing::debug!(?status, "skip the specification tests");
        return Ok(None);
    }
    if !config.is_enabled(Mechanism::SingleNetwork) {
        return Ok(Some(Misspecification::WorseInCrossValidation));
    }
    let rows = ml_train::sample_segments(network.data.row_count(), MAX_TEST_ROWS);
    let (data, fit) = if rows.len() == network.data.row_count() {
        (network.data.clone(), network.fit().clone())
    } else {
        let data = network.data.select_rows(&rows)?;
        let callback = context.make_callback("running specification tests");
        let options =
            StoppingCriteria::WARM_START.apply_to(&context.make_training_options(&callback));
        let fit = ml_train::train(
            &data,
            network.fit().parameters.clone(),
            NoiseUpdate::Estimate,
            &options,
        )?;
        (data, fit)
    };
    if context.allows_input_dynamics() {
        let positions =
            Vec::from_iter(rows.iter().map(|&row| network.target.positions[TargetRow(row)]));
        let columns = encode_filtered_inputs(set, context, network, &positions);
        let p_value = ml_train::run_score_test(&data, &fit, columns.as_ref())?.p_value;
        if decide_below(
            "reject the network for delayed effects (score test p-value)",
            p_value,
            level,
        ) {
            return Ok(Some(Misspecification::InputDynamics));
        }
    }
    let (mlp, noise) = (&fit.parameters.network, &fit.parameters.noise);
    if noise.family() == NoiseFamily::Ar(0) {
        return Ok(None);
    }
    // Hausman test: least squares makes the residuals orthogonal to this column, and GLS does not.
    let plan = data.plan(noise.family())?;
    let whitener = Whitener::new(noise, &plan)?;
    let fitted = ml_train::predict(mlp, data.x());
    let mut centered =
        &fitted - Mat::full(data.row_count(), 1, fitted.sum() / data.row_count() as f64);
    data.apply_sqrt_weights(0, centered.as_mut());
    let mut column = whitener.multiply_by_covariance(centered.as_ref());
    // `score_test` applies the row weights again.
    (0..data.row_count()).for_each(|row| column[(row, 0)] /= data.row_weight(row).sqrt());
    let p_value = ml_train::run_score_test(&data, &fit, column.as_ref())?.p_value;
    if decide_below("reject the network for attenuation (Hausman test p-value)", p_value, level) {
        return Ok(Some(Misspecification::Attenuation));
    }
    let residuals = data.residuals(mlp);
    // Additive outliers have heavy tails before whitening too, so they do not trigger this test.
    let threshold =
        config.max_innovation_kurtosis.max(MIN_KURTOSIS_RATIO * compute_kurtosis(&residuals));
    let kurtosis = compute_kurtosis(&whitener.whiten(residuals.as_ref()));
    let is_heavy_tailed = decide_above(
        "reject the network for heavy-tailed innovations (kurtosis)",
        kurtosis,
        threshold,
    );
    Ok(is_heavy_tailed.then_some(Misspecification::HeavyTailedInnovations))
}

/// Whether a weighted fit leaves autocorrelated innovations. Row weights also rescale slow and
/// seasonal noise, which then biases the mean function.
fn has_weighted_autocorrelation(context: &FitContext<'_>, network: &NetworkFit) -> Result<bool> {
    if network.data.row_weights().is_none() {
        return Ok(false);
    }
    let data = network.data.subsample_segments(MAX_TEST_ROWS);
    let lag_count = constructive::default_lag_count(data.row_count(), network.noise_family());
    let p_value = constructive::whiteness(&data, &network.fit().parameters, lag_count)?.p_value;
    Ok(decide_below(
        "reject the weighted network (Ljung-Box p-value)",
        p_value,
        context.config.test_level,
    ))
}

/// Whether `network` underfits its training rows, through a biased intercept or through its link.
fn underfits_training_rows(
    context: &FitContext<'_>,
    network: &NetworkFit,
    specification: &ModelSpecification,
    scores: &[ModelScore],
) -> Result<bool> {
    let min_baseline_mse =
        scores.iter().map(|score| score.rmse[0].powi(2)).fold(f64::INFINITY, f64::min);
    let threshold = MAX_TRAINING_MSE_RATIO * min_baseline_mse;
    Ok(decide_above("discard the network (training MSE)", network.compute_mse()[0], threshold)
        || is_log_link_worse_than_linear(context, network, specification)?)
}

/// Whether a baseline clearly beats the selected model. The RMSE is centered, because chance
/// decides each fold's mean error under persistent noise.
fn has_better_baseline(context: &FitContext<'_>, scores: &[ModelScore]) -> bool {
    let min_rmse = scores.iter().map(|score| score.centered_rmse).fold(f64::INFINITY, f64::min);
    scores.iter().filter(|score| score.weight > 0.0).any(|selected| {
        let threshold = context.config.baseline_rmse_ratio * selected.centered_rmse;
        decide_below(
            "reject the network for a better baseline (centered RMSE)",
            min_rmse,
            threshold,
        )
    })
}

pub fn fit_and_test_output(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    output: usize,
) -> Result<TestedOutput> {
    let (specification, preliminary) = estimate_specification(set, context, output)?;
    let preliminary = select_inputs(set, context, &preliminary)?.unwrap_or(preliminary);
    let misspecification =
        run_specification_tests(set, context, &preliminary, context.config.preliminary_test_level)?;
    if misspecification.is_some() {
        let cross_validation = CrossValidation::default();
        return Ok(TestedOutput {
            specification,
            preliminary,
            network: None,
            misspecification,
            cross_validation,
        });
    }
    let target = specification.build_population_target();
    let network = NetworkFit::grow(
        set,
        context,
        target,
        preliminary.inputs.clone(),
        Some(&preliminary.growth),
    )?;
    let (misspecification, cross_validation) = rayon::join(
        || run_specification_tests(set, context, &network, context.config.test_level),
        || compare_with_baselines(context, &network),
    );
    let cross_validation = cross_validation?;
    let is_tested = get_test_status(set, context, &network) == TestStatus::Tested;
    let underfits = is_tested
        && underfits_training_rows(context, &network, &specification, &cross_validation.scores)?;
    let is_worse =
        underfits || (is_tested && has_better_baseline(context, &cross_validation.scores));
    let mut misspecification =
        misspecification?.or(is_worse.then_some(Misspecification::WorseInCrossValidation));
    if misspecification.is_none() && is_tested && has_weighted_autocorrelation(context, &network)? {
        misspecification = Some(Misspecification::ResidualAutocorrelation);
    }
    Ok(TestedOutput {
        specification,
        preliminary,
        network: (!underfits).then_some(network),
        misspecification,
        cross_validation,
    })
}
