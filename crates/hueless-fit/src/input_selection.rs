//! Removes inputs that do not improve predictions. Their effects are still estimated.

use crate::config::Mechanism;
use crate::context::FitContext;
use crate::decision::{check_preconditions, decide_above, enter_stage};
use crate::network::NetworkFit;
use crate::training_set::TrainingSet;
use hueless_model::Result;
use hueless_model::model::encoder::DelayedTerm;
use rayon::prelude::*;

/// With more inputs than this, every subset size is tried.
const MAX_UNTESTED_INPUTS: usize = 10;
/// With fewer, a subset is tried if the omitted inputs have under this fraction of the total sensitivity.
const NEGLIGIBLE_SENSITIVITY_FRACTION: f64 = 0.005;
/// The subset sizes of the first pass.
const SUBSET_SIZES: [usize; 3] = [4, 8, 16];

/// Whether the inputs after the first `subset_size` of `ranked` have negligible sensitivity.
fn is_remainder_negligible(ranked: &[(DelayedTerm, f64)], subset_size: usize) -> bool {
    let sum_from =
        |start: usize| ranked.iter().skip(start).map(|(_, sensitivity)| sensitivity).sum::<f64>();
    sum_from(subset_size) < NEGLIGIBLE_SENSITIVITY_FRACTION * sum_from(0)
}

/// Refits `network` on its most sensitive inputs, for each size that `list_sizes` returns. Returns
/// the best subset's fit if its evidence is higher.
fn find_best_subset(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    network: &NetworkFit,
    list_sizes: impl Fn(&[(DelayedTerm, f64)]) -> Vec<usize>,
) -> Result<Option<NetworkFit>> {
    let ranked = network.rank_inputs();
    let fit_subset = |size: usize| {
        let mut inputs: Vec<DelayedTerm> = ranked[..size].iter().map(|(input, _)| *input).collect();
        inputs.sort_by_key(|input| input.term);
        NetworkFit::grow_preliminary(set, context, &network.target, inputs)
    };
    let sizes = list_sizes(&ranked).into_par_iter().filter(|&size| size < ranked.len());
    let subsets: Vec<NetworkFit> = sizes.map(fit_subset).collect::<Result<_>>()?;
    check_preconditions(
        "input subsets",
        [("many inputs, or some of negligible sensitivity", !subsets.is_empty())],
    );
    let best = (subsets.into_iter().filter(|subset| !subset.has_intercept_bias(network)))
        .max_by(|a, b| a.fit().selection_score().total_cmp(&b.fit().selection_score()));
    Ok(best.filter(|best| {
        decide_above(
            "use a subset of the inputs (log evidence)",
            best.fit().selection_score(),
            network.fit().selection_score(),
        )
    }))
}

/// Returns the preliminary `network` on a subset of its inputs, if the evidence prefers one.
pub fn select_inputs(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    network: &NetworkFit,
) -> Result<Option<NetworkFit>> {
    if !check_preconditions(
        "input selection",
        [("its switch", context.config.is_enabled(Mechanism::InputSelection))],
    ) {
        return Ok(None);
    }
    enter_stage!("input_selection");
    let list_coarse_sizes = |ranked: &[(DelayedTerm, f64)]| {
        let is_candidate = |&size: &usize| {
            ranked.len() > MAX_UNTESTED_INPUTS || is_remainder_negligible(ranked, size)
        };
        SUBSET_SIZES.into_iter().filter(is_candidate).collect()
    };
    let Some(subset) = find_best_subset(set, context, network, list_coarse_sizes)? else {
        return Ok(None);
    };
    // The sensitivities of the smaller network are less noisy, so a second pass refines the subset.
    let list_fine_sizes = |ranked: &[(DelayedTerm, f64)]| {
        Vec::from_iter((1..ranked.len()).find(|&size| is_remainder_negligible(ranked, size)))
    };
    Ok(Some(find_best_subset(set, context, &subset, list_fine_sizes)?.unwrap_or(subset)))
}
