//! Selects the bounds of an output. A *plateau* is a value that many rows share, at or near an extreme.

use crate::config::Mechanism;
use crate::context::FitContext;
use crate::decision::decide_above;
use crate::heteroscedasticity::bin_by_fitted_value;
use crate::specification::model_specification::ModelSpecification;
use crate::training_set::TrainingSet;
use hueless_data::{Frame, Position};
use hueless_model::model::distribution::Plateau;
use hueless_model::stats::{PiecewiseLinear, mean, min_max};
use hueless_model::{Family, Method};
use rayon::prelude::*;
use typed_index_collections::TiSlice;

/// A plateau has at least this many rows.
const MIN_PLATEAU_ROWS: usize = 10;
/// A plateau recurs in at least this many runs, which a stuck value or an initial steady state does not.
const MIN_PLATEAU_RUNS: usize = 3;
/// A plateau has this many times the median row count of the next `NEIGHBOR_COUNT` distinct values.
/// The extreme of a rounded distribution does not.
const MIN_NEIGHBOR_RATIO: usize = 5;
const NEIGHBOR_COUNT: usize = 5;
/// A plateau has this many rows for each run beyond it, such as an outage.
const MIN_ROWS_PER_OUTLYING_RUN: usize = 4;

/// The occurrences of one value.
#[derive(Clone, Copy)]
pub struct ValueCount {
    pub value: f64,
    row_count: usize,
    run_count: usize,
}

/// Returns the plateaus among `counts`, which are sorted from an extreme inwards.
fn select_plateaus(counts: &[ValueCount], max_row_count: usize) -> Vec<ValueCount> {
    let (mut plateaus, mut outlying_run_count) = (Vec::new(), 0);
    for [count, neighbors @ ..] in counts.array_windows::<{ 1 + NEIGHBOR_COUNT }>() {
        let mut neighbor_counts = neighbors.map(|neighbor| neighbor.row_count);
        neighbor_counts.sort_unstable();
        let min_row_count = MIN_PLATEAU_ROWS
            .max(MIN_NEIGHBOR_RATIO * neighbor_counts[NEIGHBOR_COUNT / 2])
            .max(MIN_ROWS_PER_OUTLYING_RUN * outlying_run_count);
        if count.row_count >= min_row_count && count.run_count >= MIN_PLATEAU_RUNS {
            plateaus.push(*count);
        } else if MIN_ROWS_PER_OUTLYING_RUN * outlying_run_count > max_row_count {
            break;
        } else {
            outlying_run_count += count.run_count;
        }
    }
    plateaus
}

/// Returns the floors and the ceilings of `values` at `positions`, which must exclude missing values.
pub fn find_plateaus(
    values: &TiSlice<Position, f64>,
    positions: &[Position],
) -> [Vec<ValueCount>; 2] {
    let runs = positions.chunk_by(|&a, &b| values[a] == values[b]);
    let mut runs = Vec::from_iter(runs.map(|run| (values[run[0]], run.len())));
    runs.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut counts = Vec::from_iter(runs.chunk_by(|a, b| a.0 == b.0).map(|runs| ValueCount {
        // Adding zero turns −0 into 0.
        value: runs[0].0 + 0.0,
        row_count: runs.iter().map(|run| run.1).sum(),
        run_count: runs.len(),
    }));
    let max_row_count = counts.iter().map(|count| count.row_count).max().unwrap_or(0);
    let floors = select_plateaus(&counts, max_row_count);
    counts.reverse();
    [floors, select_plateaus(&counts, max_row_count)]
}

/// Returns the most frequent floor and ceiling of `output`, if the options allow automatic bounds.
fn find_output_plateaus(
    frame: &Frame,
    context: &FitContext<'_>,
    output: usize,
) -> [Option<f64>; 2] {
    let FitContext { options, config, .. } = context;
    if options.method != Method::Auto
        || options.family == Family::Real
        || !config.is_enabled(Mechanism::Plateaus)
    {
        return [None; 2];
    }
    let values = frame.output(output);
    let positions = Vec::from_iter(values.keys().filter(|&position| !values[position].is_nan()));
    // If the inputs are constant too, the value is a noise-free response and not a limit.
    let do_inputs_vary = |plateau: &ValueCount| {
        let rows = positions.iter().filter(|&&position| values[position] == plateau.value);
        let mut inputs = rows.map(|position| frame.x.row(position.0));
        inputs.next().is_some_and(|first| first.ncols() == 0 || inputs.any(|row| row != first))
    };
    find_plateaus(values, &positions).map(|plateaus| {
        let most_frequent = plateaus.into_iter().max_by_key(|plateau| plateau.row_count);
        most_frequent.filter(do_inputs_vary).map(|plateau| plateau.value)
    })
}

/// Returns the bounds of `output`, given its fitted `family`. `frame` has the observations before
/// cleaning, none of which an automatic bound excludes.
pub fn select_bounds(
    frame: &Frame,
    context: &FitContext<'_>,
    output: usize,
    family: Family,
) -> (f64, f64) {
    let (min, max) = min_max(frame.output(output).iter().copied().filter(|value| !value.is_nan()));
    let [floor, ceiling] = find_output_plateaus(frame, context, output).map(|plateau| {
        decide_above(
            "bound the output at an extreme (plateau count)",
            f64::from(plateau.is_some()),
            0.0,
        )
    });
    let zero = (family != Family::Real).then_some(min.min(0.0));
    let FitContext { options, .. } = context;
    let low =
        options.bounds.low.or(floor.then_some(min + 0.0)).or(zero).unwrap_or(f64::NEG_INFINITY);
    let requested_zero = zero.filter(|_| options.family != Family::Auto);
    (
        requested_zero.map_or(low, |zero| low.max(zero)),
        options.bounds.high.or(ceiling.then_some(max)).unwrap_or(f64::INFINITY),
    )
}

/// Estimates the probability of the output's floor and ceiling as a function of `fitted`, which has
/// one value per working row. A bound counts as a plateau if any observation equals it.
pub fn estimate_plateaus(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    specification: &ModelSpecification,
    fitted: &[f64],
) -> [Option<Plateau>; 2] {
    let target = &specification.working.target;
    let observations = set.frame.output(target.outputs[0]);
    let estimate_plateau = |value: f64| {
        let is_equal = |row: usize| observations[target.positions.raw[row]] == value;
        let to_knot = |bin: &Vec<usize>| {
            (
                mean(bin.iter().map(|&row| fitted[row])),
                mean(bin.iter().map(|&row| f64::from(is_equal(row)))),
            )
        };
        (0..fitted.len()).any(is_equal).then(|| Plateau {
            value,
            probability: PiecewiseLinear::new(bin_by_fitted_value(fitted).iter().map(to_knot)),
        })
    };
    let [floor, ceiling] = find_output_plateaus(set.frame, context, target.outputs[0]);
    let (bounds, zero) =
        (context.options.bounds, (specification.family != Family::Real).then_some(0.0));
    [[floor, bounds.low, zero], [ceiling, bounds.high, None]]
        .map(|candidates| candidates.into_iter().flatten().find_map(estimate_plateau))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_plateaus(values: impl Iterator<Item = f64>) -> [Vec<f64>; 2] {
        let values = Vec::from_iter(values);
        let positions = Vec::from_iter(Position::range(0..values.len()));
        find_plateaus(TiSlice::from_ref(&values), &positions)
            .map(|plateaus| plateaus.iter().map(|plateau| plateau.value).collect())
    }

    /// A deterministic sequence with a bell-shaped distribution between -3 and 3.
    fn generate_values() -> impl Iterator<Item = f64> {
        (0..2000).map(|row| [0.37, 1.1, 2.3].iter().map(|rate| (rate * f64::from(row)).sin()).sum())
    }

    #[test]
    fn clipped_values_have_plateaus() {
        assert_eq!(
            list_plateaus(generate_values().map(|value| value.clamp(-2.0, 1.0))),
            [[-2.0], [1.0]]
        );
    }

    #[test]
    fn rounded_values_have_no_plateau() {
        for scale in [0.2, 0.5, 1.0, 3.0, 10.0, 100.0] {
            let plateaus = list_plateaus(generate_values().map(|value| (scale * value).round()));
            assert!(plateaus.iter().all(Vec::is_empty), "scale = {scale}: {plateaus:?}");
        }
    }

    #[test]
    fn long_outage_does_not_hide_floor() {
        let values = generate_values().map(|value| value.max(-1.0)).chain([-5.0; 300]);
        assert_eq!(list_plateaus(values), [vec![-1.0], vec![]]);
    }
}
