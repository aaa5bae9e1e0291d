//! Parses the cells of one or more columns into timestamps.

use rayon::prelude::*;

use super::format;
use crate::error::{Error, Hint, Result, quote};
use crate::table::Table;
use crate::timestamp::{self, DateOrder, ParsedDate, ParsedTimestamp, SECONDS_PER_DAY};

/// Each row's timestamp; `None` is missing.
pub(super) type Timestamps = Vec<Option<ParsedTimestamp>>;

/// Returns the index of the date column, and the timestamps.
pub(super) fn parse_columns(table: &Table, columns: &[usize]) -> Result<(usize, Timestamps)> {
    let first_zone = |column| {
        table.non_missing_cells(column, 1).next().and_then(|cell| timestamp::parse_zone(&cell))
    };
    match *columns {
        [column] => Ok((column, parse_single_column(table, column)?)),
        [ref other_columns @ .., last] if first_zone(last).is_some() => {
            let (column, mut timestamps) = parse_columns(table, other_columns)?;
            let zones = parse_cells(table, last, timestamp::parse_zone)
                .map_err(|row| invalid_time_error(table, row, last))?;
            for (timestamp, zone) in timestamps.iter_mut().zip(zones) {
                if let Some((timestamp, zone)) = timestamp.as_mut().zip(zone) {
                    *timestamp = ParsedTimestamp {
                        day: timestamp.day,
                        seconds_of_day: timestamp.seconds_of_day,
                        ..zone
                    };
                }
            }
            Ok((column, timestamps))
        }
        [first, second] => parse_date_and_time(table, first, second),
        _ => {
            let message = format!(
                "without a pattern, the time columns must be at most a date, a time of day and a zone, got {} columns",
                columns.len()
            );
            Err(Error::invalid_format(message).with_hint(Hint::TimeFormat))
        }
    }
}

/// Parses every cell of `column`. The error is the index of the first invalid row.
fn parse_cells(
    table: &Table,
    column: usize,
    parse: impl Fn(&str) -> Option<ParsedTimestamp> + Sync,
) -> Result<Timestamps, usize> {
    let is_present = |cell: &str| !table.missing.matches(cell);
    let parse_all = |extract: fn(&str) -> Option<&str>| {
        let parse = |cell: &str| is_present(cell).then(|| parse(extract(cell).unwrap_or(cell)))?;
        let timestamps = table.map_cells(column, parse);
        let is_invalid =
            |&row: &usize| timestamps[row].is_none() && is_present(&table.cell(row, column));
        (0..table.row_count).find(is_invalid).map_or(Ok(timestamps), Err)
    };
    // Intervals are decided for the whole column, because `01:00-02:00` is also a time with an
    // offset.
    parse_all(|_| None).or_else(|row| {
        match timestamp::extract_period_start(&table.cell(row, column)) {
            Some(_) => parse_all(timestamp::extract_period_start),
            None => Err(row),
        }
    })
}

fn parse_single_column(table: &Table, column: usize) -> Result<Timestamps> {
    let dates = parse_cells(table, column, timestamp::parse_datetime);
    // 10.03.04 is both a date and a time of day. A time column soon contains an invalid date.
    let is_invalid_date = |day: ParsedDate| {
        !matches!(day, ParsedDate::Resolved(_)) && DateOrder::Dmy.to_date(day).is_none()
    };
    let mut days = dates.iter().flatten().flatten().filter_map(|timestamp| timestamp.day);
    let may_be_times = dates.is_err() || days.any(is_invalid_date);
    let parse_time = |cell: &str| timestamp::parse_time(cell, false);
    let times = if may_be_times { parse_cells(table, column, parse_time) } else { Err(0) };
    match (dates, times) {
        (_, Ok(timestamps)) | (Ok(timestamps), _) => Ok(timestamps),
        (Err(date_error_row), Err(time_error_row)) => {
            Err(invalid_time_error(table, date_error_row.max(time_error_row), column))
        }
    }
}

/// Combines a date column and a time column, given in either order.
fn parse_date_and_time(table: &Table, first: usize, second: usize) -> Result<(usize, Timestamps)> {
    let parse_dates = |date_column, time_column| {
        Ok((
            date_column,
            time_column,
            parse_cells(table, date_column, timestamp::parse_valid_date)?,
        ))
    };
    let (date_column, time_column, mut timestamps) = parse_dates(first, second).or_else(|row| {
        parse_dates(second, first).map_err(|_: usize| invalid_time_error(table, row, first))
    })?;
    // 18.30 could be 18:30 or 18.3 hours, and 930 or 30 could be a time without separators.
    let parse_time = |cell: &str| {
        let allows_bare_digits = cell.len() > 5 || !cell.contains('.') || cell.ends_with(".0");
        let cell = cell.strip_suffix(".0").filter(|hour| hour.len() <= 2).unwrap_or(cell);
        timestamp::parse_time(cell, allows_bare_digits)
            .filter(|timestamp| timestamp.seconds_of_day <= SECONDS_PER_DAY)
    };
    let times = parse_cells(table, time_column, parse_time)
        .map_err(|row| invalid_time_error(table, row, time_column))?;
    for (row, (timestamp, time)) in timestamps.iter_mut().zip(times).enumerate() {
        *timestamp = match timestamp.zip(time) {
            Some((date, time))
                if date.seconds_of_day != 0.0 && date.seconds_of_day != time.seconds_of_day =>
            {
                return Err(table.cell_error(
                    row,
                    date_column,
                    "already has a time of day; use it as the only time column",
                ));
            }
            Some((date, ParsedTimestamp { seconds_of_day, offset: None, .. })) => {
                Some(ParsedTimestamp { seconds_of_day, ..date })
            }
            pair => pair.map(|(date, time)| ParsedTimestamp { day: date.day, ..time }),
        };
    }
    Ok((date_column, timestamps))
}

/// Joins `columns` with spaces and parses each row with the `strptime` `pattern`.
pub(super) fn parse_columns_with_pattern(
    table: &Table,
    columns: &[usize],
    pattern: &str,
) -> Result<Timestamps> {
    let parse = |row| {
        let parts: Vec<_> = columns.iter().map(|&column| table.cell(row, column)).collect();
        let is_present = !parts.iter().any(|part| table.missing.matches(part));
        is_present.then(|| format::parse_with_pattern(pattern, &parts.join(" "))).transpose()
    };
    let timestamps: Result<Timestamps, _> =
        (0..table.row_count).into_par_iter().map(parse).collect();
    timestamps.map_err(|first_error| {
        let (row, error) = (0..table.row_count)
            .find_map(|row| Some((row, parse(row).err()?)))
            .unwrap_or((0, first_error));
        let reason = format!("does not match the pattern {}: {error}", quote(pattern));
        table.cell_error(row, columns[0], reason).with_hint(Hint::TimeFormat)
    })
}

pub(super) fn invalid_time_error(table: &Table, row: usize, column: usize) -> Error {
    let error = table.cell_error(row, column, "is not a recognized date or time");
    table.check_cell_readable(row, column).err().unwrap_or(error.with_hint(Hint::TimeFormat))
}
