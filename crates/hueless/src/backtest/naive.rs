//! The mean, naive and seasonal naive baselines. They use only observations available to the model.

use super::splits::Splits;
use crate::Cycle;
use hueless_data::Position;
use hueless_model::stats::mean;
use std::collections::HashMap;
use typed_index_collections::{TiSlice, TiVec};

/// Predicts each position by the last available observation of its series with the same phase, or by
/// `fallback` if there is none.
fn predict_seasonal_naive(
    splits: &Splits,
    y: &TiSlice<Position, f64>,
    fallback: &TiSlice<Position, f64>,
    get_phase: impl Fn(Position) -> i64,
) -> TiVec<Position, f64> {
    let timeline = &splits.frame.timeline;
    let is_available = |earlier: Position, position: Position| match splits.horizon {
        Some(steps) => {
            splits.grid.is_past_horizon(timeline.elapsed(earlier, position), steps as f64)
        }
        None => splits.find_fold(position).is_some_and(|fold| splits.is_training(fold, earlier)),
    };
    let mut last_by_phase = HashMap::new();
    let mut cursor = Position(0);
    let predict = |position: Position| {
        let previous = Position(position.0.saturating_sub(1));
        if timeline.series[position] != timeline.series[previous] {
            last_by_phase.clear();
            cursor = position;
        }
        while cursor < position && is_available(cursor, position) {
            if !y[cursor].is_nan() {
                last_by_phase.insert(get_phase(cursor), y[cursor]);
            }
            cursor.0 += 1;
        }
        last_by_phase.get(&get_phase(position)).copied().unwrap_or(fallback[position])
    };
    timeline.positions().map(predict).collect()
}

/// Returns the name of each applicable baseline, with its predictions of `output`.
pub fn predict_baselines(
    splits: &Splits,
    output: usize,
) -> Vec<(&'static str, TiVec<Position, f64>)> {
    let Splits { frame, grid, .. } = splits;
    let y = frame.output(output);
    let compute_mean = |fold: usize| mean(splits.iter_training_observations(fold, output));
    let fold_means = Vec::from_iter((0..splits.fold_count()).map(compute_mean));
    let means: TiVec<Position, f64> = (frame.timeline.positions())
        .map(|position| splits.find_fold(position).map_or(f64::NAN, |fold| fold_means[fold]))
        .collect();
    let last_values = predict_seasonal_naive(splits, y, &means, |_| 0);
    let mut baselines = vec![("mean", means), ("last value", last_values)];
    for (name, cycle) in [("same time of day", Cycle::Day), ("same time of week", Cycle::Week)] {
        let period_steps = (cycle.period() / grid.step).round() as i64;
        if let Some(local_times) = &frame.local_times
            && grid.is_regular
            && period_steps >= 2
        {
            let get_phase = |position: Position| {
                let local_time = local_times[frame.timeline.table_rows[position]];
                (local_time.rem_euclid(cycle.period()) / grid.step).round() as i64 % period_steps
            };
            baselines.push((name, predict_seasonal_naive(splits, y, &baselines[1].1, get_phase)));
        }
    }
    baselines
}
