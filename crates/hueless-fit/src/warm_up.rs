//! Estimates the warm-up period, during which the unknown initial state affects predictions.

use crate::result::{FitResult, OutputGroupFit};
use crate::training_set::TrainingSet;
use faer::Mat;
use hueless_data::Position;
use hueless_model::model::encoder::{Encoder, Feature};
use hueless_model::model::mean::MeanModel;
use hueless_model::model::output_group::OutputGroup;
use hueless_model::stats::root_mean_square;

/// Candidate periods are powers of √2, up to this many steps.
const MAX_WARM_UP_STEPS: f64 = 4096.0;
/// The warm-up ends when a cold start changes the mean by under this fraction of the noise's standard deviation.
const MAX_RELATIVE_ERROR: f64 = 0.2;
/// The rows over which that change is averaged.
const SAMPLE_ROWS: usize = 200;
/// State-space models are restarted this many times, and followed for at most this many rows.
const RESTART_COUNT: usize = 8;
const MAX_RESTART_ROWS: usize = 2048;

/// Computes the weight of the initial state in `feature`, `steps` after a cold start.
fn compute_initial_state_weight(encoder: &Encoder, feature: Feature, steps: f64) -> f64 {
    match feature {
        Feature::Term(_) | Feature::Simulated => 0.0,
        Feature::Delayed(lag) if steps <= lag.filter.dead_time as f64 => 1.0,
        Feature::Delayed(lag) => lag.filter.decay_factor(steps - lag.filter.dead_time as f64),
        Feature::Filtered { time_constant_index, stage, .. } => {
            // The survival function of an Erlang distribution.
            let elapsed = steps / encoder.time_constants[time_constant_index];
            let terms = (0..=stage).scan((-elapsed).exp(), |term, power| {
                Some(std::mem::replace(term, *term * elapsed / (power + 1) as f64))
            });
            terms.sum()
        }
    }
}

/// Computes the RMS error of the state-space members of `group` at each row after a cold start. The
/// first fold represents each member.
fn compute_restart_errors(
    set: &TrainingSet<'_>,
    encoder: &Encoder,
    group: &OutputGroup,
) -> Vec<f64> {
    let timeline = &set.frame.timeline;
    let row_count = timeline.len().min(RESTART_COUNT * MAX_RESTART_ROWS);
    let segment_length = (row_count / RESTART_COUNT).max(1);
    let positions = Vec::from_iter(Position::range(0..row_count));
    let deltas: Vec<f64> =
        timeline.time_deltas(&positions).map(|elapsed| elapsed / encoder.step).collect();
    let mut restarted_deltas = deltas.clone();
    restarted_deltas.iter_mut().step_by(segment_length).for_each(|delta| *delta = f64::INFINITY);
    let mut errors = vec![0.0; row_count];
    for member in group.ensemble.active_members() {
        let MeanModel::StateSpace(mean) = &member.base_model.mean else { continue };
        let x = encoder.encode_simulator_inputs(
            set.frame,
            &mean.simulator.terms,
            Position(0)..Position(row_count),
        );
        let model = &mean.simulator.folds[0];
        let [warm, cold] = [&deltas, &restarted_deltas]
            .map(|deltas| model.simulate(&mut model.start(), x.as_ref(), deltas));
        for (error, (warm, cold)) in errors.iter_mut().zip(warm.iter().zip(cold)) {
            *error += member.weight * (cold - warm);
        }
    }
    (0..segment_length)
        .map(|age| root_mean_square(errors[age..].iter().step_by(segment_length).copied()))
        .collect()
}

/// Estimates the steps after which a cold start no longer affects any output's mean.
pub fn estimate_warm_up(set: &TrainingSet<'_>, result: &FitResult) -> f64 {
    let encoder = &result.encoder;
    if !encoder.has_dynamics() {
        return 0.0;
    }
    let warm_features = encoder.encode(set.frame, &set.sample_positions(SAMPLE_ROWS));
    let references: Vec<_> = (result.groups.iter())
        .map(|OutputGroupFit { group, .. }| {
            (
                group,
                group.ensemble.predict(warm_features.as_ref()),
                compute_restart_errors(set, encoder, group),
            )
        })
        .collect();
    let is_warm = |&steps: &f64| {
        let known_fractions = Vec::from_iter(
            encoder
                .features()
                .into_iter()
                .map(|feature| 1.0 - compute_initial_state_weight(encoder, feature, steps)),
        );
        let cold_features =
            Mat::from_fn(warm_features.nrows(), warm_features.ncols(), |row, column| {
                warm_features[(row, column)] * known_fractions[column]
            });
        !references.iter().any(|(group, warm_fitted, restart_errors)| {
            let tolerance = MAX_RELATIVE_ERROR * group.error_distributions[0].std_dev;
            let filter_errors = group.ensemble.predict(cold_features.as_ref()) - warm_fitted;
            let state_errors = restart_errors.iter().skip(steps as usize).take(steps as usize);
            root_mean_square(filter_errors.col(0).iter().copied()) > tolerance
                || root_mean_square(state_errors.copied()) > tolerance
        })
    };
    let candidates = (0..).map(|power| 2f64.powf(f64::from(power) / 2.0).round());
    candidates
        .take_while(|&steps| steps < MAX_WARM_UP_STEPS)
        .find(is_warm)
        .unwrap_or(MAX_WARM_UP_STEPS)
}
