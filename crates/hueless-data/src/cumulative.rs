//! Detects cumulative columns, such as meter registers, which must be differenced before a regression.

use crate::schema::NO_CUMULATIVE_COLUMNS;
use crate::{Encoding, Error, Frame, Position, Result, Schema, SchemaOptions, Timeline};
use typed_index_collections::TiSlice;

/// A cumulative column increases at least this many times.
const MIN_INCREASES: usize = 20;
/// A meter is reset at most once in this many rows. An hourly one may be reset daily.
const MIN_ROWS_PER_RESET: usize = 20;
/// Rainfall and alarm counts also return to zero, but about as often as they increase.
const MIN_INCREASES_PER_RESET: usize = 5;
/// A decrease that is not a reset is tolerated once in this many rows.
const MIN_ROWS_PER_GLITCH: usize = 100;
/// The absolute correlation above which a column counts as following the increments.
const MIN_CORRELATION: f64 = 0.5;

type FrameColumn = TiSlice<Position, f64>;

/// Iterates over the positions of consecutive non-missing values within each series.
fn iter_consecutive_pairs(
    values: &FrameColumn,
    timeline: &Timeline,
) -> impl Iterator<Item = (Position, Position)> {
    let mut previous = None;
    (values.keys().filter(|&position| !values[position].is_nan()))
        .filter_map(move |position| Some((previous.replace(position)?, position)))
        .filter(|&(a, b)| timeline.series[a] == timeline.series[b])
}

/// Whether `sign * values` decreases only by a reset to below half, or by a rare glitch.
fn is_monotonic_with_resets(values: &FrameColumn, sign: f64, timeline: &Timeline) -> bool {
    let value_count = values.iter().filter(|value| !value.is_nan()).count();
    let pairs = || iter_consecutive_pairs(values, timeline).map(|(a, b)| (values[a], values[b]));
    let increase_count = pairs().filter(|(previous, value)| sign * value > sign * previous).count();
    let mut allowed_resets =
        1 + (value_count / MIN_ROWS_PER_RESET).min(increase_count / MIN_INCREASES_PER_RESET);
    let mut allowed_glitches = value_count / MIN_ROWS_PER_GLITCH;
    pairs().filter(|(previous, value)| sign * value < sign * previous).all(|(previous, value)| {
        let is_reset = (0.0..=previous / 2.0).contains(&value);
        let allowed = if is_reset { &mut allowed_resets } else { &mut allowed_glitches };
        allowed.checked_sub(1).inspect(|&remaining| *allowed = remaining).is_some()
    })
}

fn compute_abs_correlation(points: &[(f64, f64)]) -> f64 {
    let average =
        |f: &dyn Fn(&(f64, f64)) -> f64| points.iter().map(f).sum::<f64>() / points.len() as f64;
    let (x_mean, y_mean) = (average(&|(x, _)| *x), average(&|(_, y)| *y));
    let variance_product =
        average(&|(x, _)| (x - x_mean).powi(2)) * average(&|(_, y)| (y - y_mean).powi(2));
    (average(&|(x, y)| (x - x_mean) * (y - y_mean)) / variance_product.sqrt()).abs()
}

/// Whether `values` are cumulative. `counterparts` are the columns on the other side of the
/// regression. With `requires_correlation`, one of them must correlate more with the increments of
/// `values` than with their level.
fn is_cumulative(
    values: &FrameColumn,
    counterparts: &[&FrameColumn],
    timeline: &Timeline,
    requires_correlation: bool,
) -> bool {
    if !is_monotonic_with_resets(values, 1.0, timeline) {
        return false;
    }
    let pairs = || iter_consecutive_pairs(values, timeline);
    let increments: Vec<f64> =
        pairs().map(|(a, b)| values[b] - values[a]).filter(|&increment| increment > 0.0).collect();
    // A clock or a counter has constant increments.
    if increments.len() < MIN_INCREASES
        || increments.iter().all(|increment| (increment / increments[0] - 1.0).abs() < 1e-6)
    {
        return false;
    }
    // In a sweep or a growth curve, both sides of the regression are monotonic.
    let is_monotonic = |other: &FrameColumn| {
        other.first() != other.last()
            && [1.0, -1.0].iter().any(|&sign| is_monotonic_with_resets(other, sign, timeline))
    };
    let follows_increments = |other: &FrameColumn| {
        let valid_pairs = || pairs().filter(|&(a, b)| values[b] >= values[a] && !other[b].is_nan());
        let with_increments =
            Vec::from_iter(valid_pairs().map(|(a, b)| (values[b] - values[a], other[b])));
        let with_levels = Vec::from_iter(valid_pairs().map(|(_, b)| (values[b], other[b])));
        compute_abs_correlation(&with_increments)
            > MIN_CORRELATION.max(compute_abs_correlation(&with_levels))
    };
    counterparts.iter().any(|other| !is_monotonic(other) && follows_increments(other))
        || !requires_correlation && !counterparts.iter().any(|other| is_monotonic(other))
}

/// Returns an error if an input or output is cumulative, and `options` do not declare it.
pub fn check_undeclared_cumulative(
    frame: &Frame,
    schema: &Schema,
    options: &SchemaOptions<'_>,
) -> Result<()> {
    if options.cumulative.iter().any(|name| name == NO_CUMULATIVE_COLUMNS) {
        return Ok(());
    }
    let terms = Vec::from_iter((0..frame.x.ncols()).map(|term| frame.term(term)));
    let outputs = Vec::from_iter((0..frame.y.ncols()).map(|output| frame.output(output)));
    // Monotonicity alone is not enough where rows without a time may be sorted by the output, nor
    // for an input, which may be an age.
    let output_checks = (schema.outputs.iter().zip(&outputs))
        .map(|(name, &values)| (name, values, &terms, schema.time.is_empty()));
    let input_checks =
        (schema.input_terms().filter(|(input, _)| input.encoding == Encoding::Number))
            .map(|(input, range)| (&input.name, terms[range.start], &outputs, true));
    for (name, values, counterparts, requires_correlation) in output_checks.chain(input_checks) {
        if !schema.cumulative_columns.contains(name)
            && is_cumulative(values, counterparts, &frame.timeline, requires_correlation)
        {
            return Err(Error::UndeclaredCumulative { column: name.clone() });
        }
    }
    Ok(())
}
