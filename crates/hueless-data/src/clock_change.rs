//! Daylight saving transitions in local times that have no UTC offset.
//!
//! In a *fold* the clock repeats an hour, and only the row order distinguishes its two occurrences.

use crate::last_row::LastRows;
use crate::series::SeriesLabels;
use jiff::Timestamp;
use jiff::civil::{DateTime, Weekday};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

const HOUR: f64 = 3600.0;

fn to_datetime(local_time: f64) -> Option<DateTime> {
    Some(Offset::UTC.to_datetime(Timestamp::from_second(local_time.floor() as i64).ok()?))
}

/// Returns each series' rows that have a time, in file order, reversed if the file is newest first.
fn group_rows_chronologically(times: &[f64], series: &SeriesLabels) -> Vec<Vec<usize>> {
    let mut groups = vec![Vec::new(); series.labels.len()];
    for row in (0..times.len()).filter(|&row| !times[row].is_nan()) {
        if let Some(series_index) = series.index_of(row.into()) {
            groups[series_index as usize].push(row);
        }
    }
    for rows in &mut groups {
        if rows.first().map(|&row| times[row]) > rows.last().map(|&row| times[row]) {
            rows.reverse();
        }
    }
    groups
}

/// Converts `times` from local time in `zone` to UTC. Returns the first time that `zone` skips.
pub fn convert_to_utc(
    times: &mut [f64],
    series: &SeriesLabels,
    zone: &TimeZone,
    last_rows: &LastRows,
) -> Option<DateTime> {
    let mut first_skipped = None;
    for (rows, label) in group_rows_chronologically(times, series).into_iter().zip(&series.labels) {
        let last_time = last_rows.get(label).map_or(f64::NEG_INFINITY, |last_row| last_row.time);
        let mut previous_time = f64::NEG_INFINITY;
        let mut is_after_transition = false;
        for row in rows {
            let Some(datetime) = to_datetime(times[row]) else { continue };
            let delta = times[row] - std::mem::replace(&mut previous_time, times[row]);
            is_after_transition &= delta.abs() < 2.0 * HOUR;
            let offset = match zone.to_ambiguous_timestamp(datetime).offset() {
                AmbiguousOffset::Unambiguous { offset } => offset,
                AmbiguousOffset::Gap { before, .. } => {
                    first_skipped.get_or_insert(datetime);
                    before
                }
                AmbiguousOffset::Fold { before, after } => {
                    is_after_transition |= (-HOUR..0.0).contains(&delta)
                        || times[row] - f64::from(before.seconds()) <= last_time;
                    if is_after_transition || delta == 0.0 { after } else { before }
                }
            };
            times[row] -= f64::from(offset.seconds());
        }
    }
    first_skipped
}

/// Daylight saving time ends early on a Sunday, in the autumn of either hemisphere.
fn is_plausible_fold(local_time: f64) -> bool {
    to_datetime(local_time + HOUR).is_some_and(|datetime| {
        datetime.weekday() == Weekday::Sunday
            && datetime.hour() <= 4
            && matches!(datetime.month(), 3 | 4 | 9..=11)
    })
}

/// Makes `times` of an unknown zone monotonic across folds, by moving the earlier rows back by an
/// hour. Returns the time of the first fold.
pub fn remove_folds(times: &mut [f64], series: &SeriesLabels) -> Option<DateTime> {
    if times.is_sorted_by(|a, b| a < b) {
        return None;
    }
    let mut first_fold = None;
    for rows in group_rows_chronologically(times, series) {
        let deltas: Vec<f64> =
            rows.array_windows().map(|&[previous, row]| times[row] - times[previous]).collect();
        let is_unsorted =
            deltas.iter().filter(|&&delta| delta <= 0.0).count() > 1 + deltas.len() / 20;
        if is_unsorted {
            continue;
        }
        let is_fold = |&index: &usize| {
            // With the hour restored, the time delta must resemble an adjacent one.
            let is_similar =
                |&adjacent: &f64| adjacent <= HOUR && deltas[index] + HOUR <= 1.5 * adjacent;
            deltas[index] <= 0.0
                && deltas[index] > -HOUR
                && deltas[index.saturating_sub(1)..].iter().take(3).any(is_similar)
                && is_plausible_fold(times[rows[index + 1]])
        };
        let folds: Vec<usize> = (0..deltas.len()).filter(is_fold).collect();
        first_fold =
            first_fold.or(folds.first().and_then(|&index| to_datetime(times[rows[index + 1]])));
        for index in folds {
            rows[..=index].iter().for_each(|&row| times[row] -= HOUR);
        }
    }
    first_fold
}

/// Shifts `times`, after [`remove_folds`], so that each series continues from its entry in
/// `last_rows`. A fold may lie between the two tables.
pub fn align_with_last_rows(
    times: &mut [f64],
    local_times: &[f64],
    series: &SeriesLabels,
    last_rows: &LastRows,
    step: f64,
) {
    for (rows, label) in group_rows_chronologically(times, series).into_iter().zip(&series.labels) {
        let Some((&first_row, last_row)) = rows.first().zip(last_rows.get(label)) else { continue };
        let mut elapsed = local_times[first_row] - last_row.local_time;
        if elapsed <= 0.0
            && elapsed > -HOUR
            && elapsed + HOUR <= 1.5 * step
            && is_plausible_fold(local_times[first_row])
        {
            elapsed += HOUR;
        }
        let shift = last_row.time + elapsed - times[first_row];
        rows.into_iter().for_each(|row| times[row] += shift);
    }
}
