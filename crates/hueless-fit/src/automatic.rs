//! The automatic fit: one network if it passes the specification tests, and otherwise an ensemble.

use crate::baselines::compare_with_baselines;
use crate::config::Mechanism;
use crate::context::FitContext;
use crate::decision::{check_preconditions, enter_stage, log_decision};
use crate::effects::estimands::Estimand;
use crate::effects::estimation::estimate_effects;
use crate::ensemble::{add_filter_bank, fit_ensemble};
use crate::network::NetworkFit;
use crate::posterior;
use crate::result::{FitResult, OutputGroupFit};
use crate::specification::model_specification::ModelSpecification;
use crate::specification_tests::TestedOutput;
use crate::specification_tests::{
    fit_and_test_output, get_test_status, has_single_monotonic_input,
};
use crate::training_set::TrainingSet;
use hueless_model::findings::{Misspecification, SelectionResult};
use hueless_model::model::encoder::{DelayedTerm, Encoder};
use hueless_model::stats::mean;
use hueless_model::{Family, Result, Warning};
use ml_train::Fit;
use rayon::prelude::*;

/// Outputs with a higher correlation are one quantity in two units. Their difference is rounding
/// error, which a joint likelihood would fit at the expense of the mean.
const DUPLICATE_OUTPUT_CORRELATION: f64 = 0.999;
/// A joint network is rejected if an output's MSE exceeds this multiple of its separate network's.
const MAX_JOINT_MSE_RATIO: f64 = 1.1;

/// Fits `network` again under white noise, if its nonlinearity is confounded with slow noise.
fn fit_alternative(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    network: &NetworkFit,
) -> Result<Option<Fit>> {
    let is_confounded = has_single_monotonic_input(set) && network.noise_family().order() > 0;
    is_confounded.then(|| posterior::fit_with_white_noise(context, network)).transpose()
}

/// Builds the output group of a network that passed the specification tests.
fn accept_network(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    encoder: &Encoder,
    network: &NetworkFit,
    specification: Option<&ModelSpecification>,
    alternative: Option<&Fit>,
) -> Result<OutputGroupFit> {
    let get_name = |input: &DelayedTerm| {
        set.term_name(input.term).unwrap_or_else(|| "a calendar cycle".into())
    };
    let mut input_names: Vec<String> = network.inputs.iter().map(get_name).collect();
    input_names.dedup();
    let selection = SelectionResult::Accepted {
        unit_count: network.unit_count(),
        test_status: get_test_status(set, context, network),
        selected_inputs: (network.inputs.len() < set.distinct_terms.len()).then_some(input_names),
    };
    let refitted = network.refit_at_user_order(context)?;
    let network = refitted.as_ref().unwrap_or(network);
    let alternatives = alternative.map(std::slice::from_ref).unwrap_or_default();
    let mut fit = posterior::build_group(
        set,
        context,
        encoder,
        network,
        specification,
        alternatives,
        selection,
    )?;
    fit.warnings.extend(alternative.map(|_| Warning::TimeIsOnlyInput));
    Ok(fit)
}

fn are_collinear_outputs(set: &TrainingSet<'_>, outputs: [usize; 2]) -> bool {
    let y = set.build_target(&outputs).y;
    let complete_rows = y.row_iter().filter(|row| row.is_all_finite()).collect::<Vec<_>>();
    let mean_product = |a: usize, b: usize| mean(complete_rows.iter().map(|row| row[a] * row[b]));
    mean_product(0, 1).powi(2)
        > DUPLICATE_OUTPUT_CORRELATION.powi(2) * mean_product(0, 0) * mean_product(1, 1)
}

/// Fits one network to the outputs that follow the paper's model. Returns it if its evidence exceeds
/// that of the separate networks, and no output's MSE is clearly worse.
fn fit_joint_network(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    results: &[TestedOutput],
) -> Result<Option<NetworkFit>> {
    let inputs = set.unlagged_inputs();
    let mut separate: Vec<&NetworkFit> = Vec::new();
    for TestedOutput { specification, network, misspecification, .. } in results {
        let is_eligible = misspecification.is_none()
            && specification.has_untransformed_response()
            && specification.random_effects.is_none()
            && !specification.has_trend
            && specification.family == Family::Real;
        let is_distinct = |network: &NetworkFit| {
            let output = network.target.outputs[0];
            separate
                .iter()
                .all(|other| !are_collinear_outputs(set, [output, other.target.outputs[0]]))
        };
        separate.extend(
            network
                .as_ref()
                .filter(|network| is_eligible && network.inputs == inputs && is_distinct(network)),
        );
    }
    let preconditions = [
        ("its switch", context.config.is_enabled(Mechanism::JointOutputs)),
        ("a non-robust fit", !context.options.robust),
        (
            "2 to max_joint_outputs eligible outputs",
            (2..=context.config.max_joint_outputs).contains(&separate.len()),
        ),
    ];
    if !check_preconditions("a joint network", preconditions) {
        return Ok(None);
    }
    enter_stage!("joint_network");
    for network in &separate {
        if posterior::fit_seasonal_noise(
            context,
            &posterior::compute_errors(set, network, None)?.0,
        )?
        .is_some()
        {
            return Ok(None);
        }
    }
    let outputs: Vec<usize> = separate.iter().map(|network| network.target.outputs[0]).collect();
    let joint = NetworkFit::grow(set, context, set.build_target(&outputs), inputs, None)?;
    let is_as_accurate = (joint.compute_mse().into_iter().zip(&separate))
        .all(|(joint_mse, network)| joint_mse <= MAX_JOINT_MSE_RATIO * network.compute_mse()[0]);
    let (evidence, separate_evidence) = (
        joint.fit().selection_score(),
        separate.iter().map(|network| network.fit().selection_score()).sum(),
    );
    let outcome = is_as_accurate && evidence > separate_evidence;
    Ok(log_decision("use a joint network (log evidence)", evidence, separate_evidence, outcome)
        .then_some(joint))
}

/// Builds the encoder with every output's delay filters, and with a filter bank if there is an ensemble.
fn build_encoder(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    results: &[TestedOutput],
) -> Encoder {
    let mut encoder = set.encoder.clone();
    for &lag in results.iter().flat_map(|result| &result.specification.inputs) {
        if !lag.is_identity() && !encoder.delayed_terms.contains(&lag) {
            encoder.delayed_terms.push(lag);
        }
    }
    let rejected = results.iter().filter(|result| result.misspecification.is_some());
    add_filter_bank(
        set,
        context,
        encoder,
        &Vec::from_iter(rejected.map(|result| &result.preliminary)),
    )
}

/// Fits `outputs`. The effects of the result are in their order.
pub fn fit_automatic(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    estimands: &[Estimand],
    outputs: &[usize],
) -> Result<FitResult> {
    let results: Vec<TestedOutput> = outputs
        .par_iter()
        .map(|&output| fit_and_test_output(set, context, output))
        .collect::<Result<_>>()?;
    let encoder = build_encoder(set, context, &results);
    let joint = fit_joint_network(set, context, &results)?;
    let (mut groups, mut effects, mut specifications) = (Vec::new(), Vec::new(), Vec::new());
    if let Some(joint) = &joint {
        let alternative = fit_alternative(set, context, joint)?;
        let fit = accept_network(set, context, &encoder, joint, None, alternative.as_ref())?;
        groups.push(OutputGroupFit {
            cross_validation: compare_with_baselines(context, joint)?,
            ..fit
        });
    }
    // The outputs run sequentially: each ensemble uses all threads, and several copies of its rows.
    for (result, output) in results.into_iter().zip(outputs) {
        let TestedOutput {
            specification,
            preliminary,
            network,
            misspecification,
            cross_validation,
        } = result;
        let alternative = network
            .as_ref()
            .map(|network| fit_alternative(set, context, network))
            .transpose()?
            .flatten();
        let is_joint = joint.as_ref().is_some_and(|joint| joint.target.outputs.contains(output));
        let fit_predictor = || match (misspecification, &network) {
            (None, _) if is_joint => Ok(None),
            (None, Some(network)) => accept_network(
                set,
                context,
                &encoder,
                network,
                Some(&specification),
                alternative.as_ref(),
            )
            .map(|fit| Some(OutputGroupFit { cross_validation, ..fit })),
            (reason, _) => {
                let reason = reason.unwrap_or(Misspecification::WorseInCrossValidation);
                fit_ensemble(set, context, &encoder, &specification, &preliminary, reason).map(Some)
            }
        };
        let fit_effects = || {
            enter_stage!("effects", output = set.schema.outputs[*output]);
            match &network {
                Some(network) => estimate_effects(
                    set,
                    context,
                    estimands,
                    &specification,
                    network,
                    alternative.as_slice(),
                ),
                None => estimate_effects(
                    set,
                    context,
                    estimands,
                    &specification,
                    &preliminary.add_units(context)?,
                    &[],
                ),
            }
        };
        let (group, output_effects) = rayon::join(fit_predictor, fit_effects);
        groups.extend(group?);
        effects.push(output_effects?);
        specifications.push(specification);
    }
    Ok(FitResult { encoder, groups, effects, specifications })
}
