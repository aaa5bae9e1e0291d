//! Partitions rows by calendar period or by series.

use crate::{Error, Hint, Period, Result, require};
use hueless_data::calendar::DAY;
use hueless_data::{Frame, Position};
use std::collections::BTreeMap;

/// The label of a period or series, and its ascending positions.
pub type PeriodRows = (String, Vec<Position>);

/// The label of the period that contains every row.
pub const ALL_ROWS_LABEL: &str = "all";

/// Partitions `positions` by `period`. The result is sorted by label.
pub fn partition_by_period(
    frame: &Frame,
    positions: &[Position],
    period: Option<Period>,
) -> Result<Vec<PeriodRows>> {
    let timeline = &frame.timeline;
    let Some(period) = period else { return Ok(vec![(ALL_ROWS_LABEL.into(), positions.to_vec())]) };
    let label_format = match period {
        Period::Series => {
            require!(
                timeline.labels.iter().any(|label| !label.is_empty()),
                "by = \"series\" requires a series column in the model and in the table"
            );
            let to_period = |segment: &[Position]| {
                (timeline.labels[timeline.series[segment[0]] as usize].clone(), segment.to_vec())
            };
            let segments = positions.chunk_by(|&a, &b| timeline.series[a] == timeline.series[b]);
            return Ok(segments.map(to_period).collect());
        }
        Period::Day => "%Y-%m-%d",
        Period::Month => "%Y-%m",
        Period::Year => "%Y",
    };
    let local_times = frame.local_times.as_ref().ok_or_else(|| {
        Error::input(format!("by = \"{period}\" requires a model whose time column contains dates"))
            .with_hint(Hint::SpecifyDates)
    })?;
    let mut days = BTreeMap::<i64, Vec<Position>>::new();
    for &position in positions {
        let day = (local_times[timeline.table_rows[position]] / DAY).floor() as i64;
        days.entry(day).or_default().push(position);
    }
    let mut periods = BTreeMap::<String, Vec<Position>>::new();
    for (day, positions) in days {
        let start = jiff::Timestamp::from_second(day.saturating_mul(DAY as i64)).map_err(|_| {
            Error::input(format!(
                "the date {day} days after 1970 is outside the years -9999 to 9999"
            ))
        })?;
        periods.entry(start.strftime(label_format).to_string()).or_default().extend(positions);
    }
    periods.values_mut().for_each(|positions| positions.sort_unstable());
    Ok(periods.into_iter().collect())
}
