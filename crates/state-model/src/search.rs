//! Model selection: the dead times, the number of states and the number of hidden units.

use crate::candidate::{Candidate, Fit};
use crate::dead_time::fit_with_dead_times;
use crate::error::Error;
use crate::fold_data::FoldData;
use crate::gru;
use crate::initial_model::LinearInitialModel;
use crate::options::Options;
use crate::record::Record;
use crate::tanh::{Dimensions, TanhFit, TanhTrainer};
use argument_checks::check_range;
use ml_train::Fold;
use noise_ar::Family;
use std::ops::Range;
use tracing::debug;

/// The state counts of the linear models, which are tried until the error stops improving.
const LINEAR_STATE_COUNTS: [usize; 5] = [1, 2, 4, 6, 8];
/// The state counts of the nonlinear models.
const NONLINEAR_STATE_COUNTS: [usize; 4] = [1, 2, 4, 6];
/// Few datasets need more states than this.
const TYPICAL_MAX_STATES: usize = 4;
/// The default number of hidden units per state.
const UNITS_PER_STATE: usize = 4;
/// The relative reduction in validation error that justifies a larger model.
const MIN_IMPROVEMENT: f64 = 0.02;
/// The relative reduction that justifies dead times, or more than [`TYPICAL_MAX_STATES`] states.
/// On real datasets, smaller improvements did not generalize to new rows.
const MIN_LARGE_IMPROVEMENT: f64 = 0.15;
/// The cost of an iteration is quadratic in the weight count, so larger models are skipped.
const MAX_WEIGHTS: usize = 500;
/// With fewer observations, the GRU's thousand weights do not outperform a small model.
const MIN_GRU_OBSERVATIONS: usize = 200;

/// Returns whether `candidate` reduces the validation error of `baseline` by more than the fraction
/// `threshold`, and logs the comparison as `decision`.
fn test_improvement(
    decision: &str,
    candidate: &TanhFit<'_>,
    baseline: &TanhFit<'_>,
    threshold: f64,
) -> bool {
    let outcome = candidate.validation_error < (1.0 - threshold) * baseline.validation_error;
    debug!(
        candidate = ?candidate.form(),
        baseline = ?baseline.form(),
        statistic = 1.0 - candidate.validation_error / baseline.validation_error,
        threshold,
        outcome,
        "{decision} if the relative reduction in validation error exceeds the threshold"
    );
    outcome
}

/// Returns the smallest linear model on which larger ones do not improve significantly.
fn select_linear_model<'a>(
    trainer: &TanhTrainer<'a>,
    options: &Options<'_>,
) -> Result<TanhFit<'a>, Error> {
    let mut best = trainer.train(options.state_count.unwrap_or(LINEAR_STATE_COUNTS[0]), 0)?;
    if options.state_count.is_some() {
        return Ok(best);
    }
    for &state_count in &LINEAR_STATE_COUNTS[1..] {
        let candidate = trainer.train(state_count, 0)?;
        let threshold =
            if state_count > TYPICAL_MAX_STATES { MIN_LARGE_IMPROVEMENT } else { MIN_IMPROVEMENT };
        if test_improvement("select the larger linear model", &candidate, &best, threshold) {
            best = candidate;
            continue;
        }
        let threshold = TYPICAL_MAX_STATES.min(2 * best.form().state_count());
        let outcome = state_count > threshold;
        debug!(
            statistic = state_count,
            threshold,
            outcome,
            "end the linear search if the rejected state count exceeds the threshold"
        );
        if outcome {
            break;
        }
    }
    Ok(best)
}

/// Returns whether to train a nonlinear model with `dimensions`, given the selected `linear` model
/// and the `smaller_fits` that have been trained.
fn should_train(
    dimensions: Dimensions,
    linear: &TanhFit<'_>,
    smaller_fits: &[TanhFit<'_>],
) -> bool {
    let Dimensions { state_count, .. } = dimensions;
    let linear_state_count = linear.form().state_count();
    let log_decision = |statistic: usize, threshold: usize, outcome: bool, decision: &str| {
        debug!(state_count, statistic, threshold, outcome, "{decision}");
        outcome
    };
    if state_count == 1 {
        let decision = "try one nonlinear state if the linear state count equals the threshold";
        return log_decision(linear_state_count, 1, linear_state_count == 1, decision);
    }
    if state_count == 2 {
        return true;
    }
    let weight_count = dimensions.weight_count();
    let decision = "skip the nonlinear model if its weight count exceeds the threshold";
    if log_decision(weight_count, MAX_WEIGHTS, weight_count > MAX_WEIGHTS, decision) {
        return false;
    }
    let decision = "allow the nonlinear model if the linear state count reaches the threshold";
    let linear_needs_states =
        log_decision(linear_state_count, state_count, linear_state_count >= state_count, decision);
    let decision = "try more nonlinear states";
    match (state_count, smaller_fits) {
        // A linear model can understate the state count of a nonlinear system, so try one more
        // size.
        (TYPICAL_MAX_STATES, _) => {
            let improves = |fit| test_improvement(decision, fit, linear, MIN_IMPROVEMENT);
            linear_needs_states || smaller_fits.iter().any(improves)
        }
        (_, [.., previous, last]) => {
            linear_needs_states && test_improvement(decision, last, previous, MIN_LARGE_IMPROVEMENT)
        }
        _ => false,
    }
}

/// Trains the nonlinear models that [`should_train`] accepts, smallest first.
fn train_nonlinear_models<'a>(
    trainer: &TanhTrainer<'a>,
    linear: &TanhFit<'a>,
    options: &Options<'_>,
) -> Result<Vec<TanhFit<'a>>, Error> {
    let count_units = |state_count| options.unit_count.unwrap_or(UNITS_PER_STATE * state_count);
    if options.unit_count == Some(0) {
        return Ok(Vec::new());
    }
    if let Some(state_count) = options.state_count {
        return Ok(vec![trainer.train(state_count, count_units(state_count))?]);
    }
    let mut fits = Vec::new();
    for state_count in NONLINEAR_STATE_COUNTS {
        let (tap_count, unit_count) = (trainer.inputs.taps.len(), count_units(state_count));
        if should_train(Dimensions { state_count, tap_count, unit_count }, linear, &fits) {
            fits.push(trainer.train(state_count, unit_count)?);
        }
    }
    Ok(fits)
}

/// Returns the tanh-form candidates, starting with `linear` unless `options` require hidden units.
fn train_tanh_models<'a>(
    trainer: &TanhTrainer<'a>,
    linear: TanhFit<'a>,
    noise: Family,
    options: &Options<'_>,
) -> Result<Vec<TanhFit<'a>>, Error> {
    let mut fits = train_nonlinear_models(trainer, &linear, options)?;
    if options.unit_count.is_none_or(|unit_count| unit_count == 0) {
        fits.insert(0, linear);
    }
    let best_index = (0..fits.len())
        .min_by(|&a, &b| fits[a].validation_error.total_cmp(&fits[b].validation_error))
        .unwrap_or(0);
    if noise != Family::Ar(0)
        && let Some(fine_tuned) = trainer.fine_tune(&fits[best_index], noise)?
    {
        fits.insert(best_index + 1, fine_tuned);
    }
    Ok(fits)
}

/// Returns whether the `delayed` linear model improves enough on the `undelayed` one.
fn should_use_dead_times(delayed: &TanhFit<'_>, undelayed: &TanhFit<'_>) -> bool {
    let has_fewer_states = delayed.form().state_count() < undelayed.form().state_count();
    let threshold = if has_fewer_states { MIN_IMPROVEMENT } else { MIN_LARGE_IMPROVEMENT };
    test_improvement("use the dead times", delayed, undelayed, threshold)
}

fn should_train_gru(observation_count: usize, options: &Options<'_>) -> bool {
    if options.state_count.is_some() || options.unit_count.is_some() {
        return false;
    }
    let outcome = observation_count >= MIN_GRU_OBSERVATIONS;
    debug!(
        statistic = observation_count,
        threshold = MIN_GRU_OBSERVATIONS,
        outcome,
        "train a GRU if the observation count reaches the threshold"
    );
    outcome
}

fn check_folds(folds: &[Fold], observation_count: usize) -> Result<(), Error> {
    let are_sorted = |ranges: &[Range<usize>]| {
        let endpoints = ranges.iter().flat_map(|range| [range.start, range.end]);
        endpoints.chain([observation_count]).is_sorted()
    };
    let is_valid = |fold: &Fold| are_sorted(&fold.held_out) && are_sorted(&fold.excluded);
    if let Some(index) = folds.iter().position(|fold| !is_valid(fold)) {
        return Err(Error::InvalidFold { index, observation_count });
    }
    let held_out_count = folds.iter().flat_map(|fold| &fold.held_out).map(Range::len).sum();
    Ok(check_range("the number of held-out rows in folds", held_out_count, 1..)?)
}

/// Estimates the dead times, and trains models of increasing size on each of `folds`, with early
/// stopping on the held-out observations. Also trains a GRU, unless `options` fix a size.
///
/// The result does not depend on the number of threads.
pub fn fit(record: &Record, folds: &[Fold], options: &Options<'_>) -> Result<Fit, Error> {
    options.validate()?;
    check_folds(folds, record.observed_rows.len())?;
    let subsample = record.subsample(folds)?;
    let (sample, sample_folds) = match &subsample {
        Some((sample, sample_folds)) => (sample, &sample_folds[..]),
        None => (record, folds),
    };
    let undelayed = LinearInitialModel::fit(sample, sample.build_undelayed_taps(), sample_folds)?;
    let delayed = fit_with_dead_times(sample, &undelayed, sample_folds)?;
    let fold_data: Vec<FoldData> = sample_folds
        .iter()
        .map(|fold| FoldData::new(&undelayed.observations, fold))
        .collect::<Result<_, _>>()?;

    let mut trainer = TanhTrainer::new(&undelayed, &fold_data, options)?;
    let mut linear = select_linear_model(&trainer, options)?;
    if let Some(delayed) = &delayed {
        let delayed_trainer = TanhTrainer::new(delayed, &fold_data, options)?;
        let delayed_linear = select_linear_model(&delayed_trainer, options)?;
        if should_use_dead_times(&delayed_linear, &linear) {
            (trainer, linear) = (delayed_trainer, delayed_linear);
        }
    }

    let noise = options.noise.unwrap_or_else(|| sample.select_first_order_noise());
    let uses_gru = should_train_gru(sample.observed_rows.len(), options);
    let (tanh_fits, gru_parameters) = rayon::join(
        || train_tanh_models(&trainer, linear, noise, options),
        || uses_gru.then(|| gru::train(trainer.inputs, &fold_data, options)).transpose(),
    );
    let candidates = (tanh_fits?.into_iter().map(|fit| (fit.fold_parameters, fit.noise)))
        .chain(gru_parameters?.map(|parameters| (parameters, Family::Ar(0))))
        .map(|(parameters, noise)| Candidate::new(parameters, noise, record, folds));
    Ok(Fit { candidates: candidates.collect::<Result<_, _>>()? })
}
