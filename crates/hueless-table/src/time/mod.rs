//! Time columns.

mod cells;
mod format;
mod midnight;
mod numeric;
mod order;

use argument_checks::check_range;
use jiff::civil::date;

use crate::error::{Error, Hint, Result};
use crate::kind::Kind;
use crate::table::{ColumnData, Table};
use crate::timestamp::{DateOrder, ParsedDate};
use cells::Timestamps;
use format::TimeFormat;

/// The time of each row.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Times {
    /// NaN is missing. Plain numbers are unchanged, or relative to the first if they exceed the
    /// precision of `f64`. Dates are Unix time; without a UTC offset, local time is treated as UTC.
    /// Times of day without a date are seconds since the first midnight.
    pub values: Vec<f64>,
    /// Whether the values are dates.
    pub is_calendar: bool,
    /// Each row's UTC offset in seconds, if the file specifies offsets.
    pub offsets: Option<Vec<i32>>,
    /// The detected format, if another file could be ambiguous without it. Pass it to
    /// [`Table::times_with_fallback`].
    pub format: Option<String>,
}

impl Table {
    /// Parses the times in `columns`: one column, or a date column and a time column, optionally
    /// followed by a zone column. A `time_format` pattern applies to any columns, joined by spaces.
    ///
    /// # Errors
    /// `columns` is empty, a cell is not a time, or the day/month order is ambiguous.
    pub fn times(&self, columns: &[usize]) -> Result<Times> {
        self.times_with_fallback(columns, None)
    }

    /// Like [`Table::times`], but resolves ambiguities with `fallback`, the [`Times::format`] of an
    /// earlier table.
    pub fn times_with_fallback(&self, columns: &[usize], fallback: Option<&str>) -> Result<Times> {
        check_range("columns.len()", columns.len(), 1..)?;
        if let [column] = *columns
            && let ColumnData::Instants { seconds, offsets } = &self.columns[column]
        {
            if let Some(row) = seconds.iter().position(|second| second.is_infinite()) {
                return Err(self.cell_error(row, column, "is not a time"));
            }
            let offsets = offsets.clone();
            return Ok(Times { values: seconds.clone(), is_calendar: true, offsets, format: None });
        }
        let parse_in_format = |text: &str| {
            let times = self.parse_times(columns, Some(TimeFormat::parse(text)?), None)?;
            Ok(Times { format: times.format.or(Some(text.into())), ..times })
        };
        if let Some(text) = &self.time_format {
            return parse_in_format(text);
        }
        match (fallback, fallback.map(TimeFormat::parse).transpose()?) {
            (_, Some(TimeFormat::DateOrder(order))) => self.parse_times(columns, None, Some(order)),
            (Some(text), _) => match self.parse_times(columns, None, None) {
                Ok(times) if self.kind(columns[0]) != Kind::Number => Ok(times),
                inferred => parse_in_format(text).or(inferred),
            },
            _ => self.parse_times(columns, None, None),
        }
    }

    fn parse_times(
        &self,
        columns: &[usize],
        format: Option<TimeFormat>,
        fallback: Option<DateOrder>,
    ) -> Result<Times> {
        let (column, timestamps) = match (columns, format) {
            (_, Some(TimeFormat::Pattern(pattern))) => {
                (columns[0], cells::parse_columns_with_pattern(self, columns, pattern)?)
            }
            (&[column], _) if self.kind(column) == Kind::Number => {
                return self.parse_numeric_times(column, format);
            }
            _ => cells::parse_columns(self, columns)?,
        };
        let order = match format {
            Some(TimeFormat::DateOrder(order)) => Some(order),
            _ => order::resolve_date_order(self, column, &timestamps, fallback)?,
        };
        self.convert_timestamps(column, timestamps, order)
    }

    fn parse_numeric_times(&self, column: usize, format: Option<TimeFormat>) -> Result<Times> {
        let values = self.numbers_with_sentinels(column)?;
        let first = values.iter().copied().find(|value| !value.is_nan()).unwrap_or(0.0);
        let offsets = matches!(format, Some(TimeFormat::Unix(_))).then(|| vec![0; self.row_count]);
        let to_instants = |seconds: &dyn Fn(&f64) -> f64| {
            let values: Vec<f64> = values.iter().map(seconds).collect();
            let out_of_range_error =
                |row| self.cell_error(row, column, "is too far from the present in this unit");
            match values.iter().position(|value| value.abs() > 2.5e11) {
                Some(row) => Err(out_of_range_error(row).with_hint(Hint::TimeFormat)),
                None => Ok(Times { values, is_calendar: true, offsets, format: None }),
            }
        };
        let origin = match format {
            Some(TimeFormat::Unix(ticks_per_second)) => {
                return to_instants(&|ticks| ticks / ticks_per_second);
            }
            // Rounding to milliseconds removes the representation error of a fractional day.
            Some(TimeFormat::Excel) => {
                return to_instants(&|day| ((day - 25569.0) * 864e5).round() / 1e3);
            }
            Some(TimeFormat::Since(origin)) => origin,
            _ => first as i64,
        };
        // `f64` would lose the last digits of epoch nanoseconds.
        if (9e15..9e18).contains(&first) {
            let values = numeric::subtract_origin(self, column, &values, origin);
            let format = Some(format!("since {origin}"));
            return Ok(Times { values, format, ..Times::default() });
        }
        if format != Some(TimeFormat::Number)
            && let Some(pattern) = numeric::detect_compact_date_pattern(&values)
            && let Ok(times) = self.parse_times(&[column], Some(TimeFormat::Pattern(pattern)), None)
        {
            return Ok(Times { format: Some(pattern.into()), ..times });
        }
        Ok(Times { values: values.into_owned(), ..Times::default() })
    }

    fn convert_timestamps(
        &self,
        column: usize,
        mut timestamps: Timestamps,
        order: Option<DateOrder>,
    ) -> Result<Times> {
        // CST alone could be China or Chicago, so it is treated as local time without an offset.
        if timestamps.iter().flatten().all(|timestamp| timestamp.is_zone_ambiguous) {
            timestamps.iter_mut().flatten().for_each(|timestamp| timestamp.offset = None);
        }
        let non_missing =
            || (0..timestamps.len()).filter_map(|row| Some((row, timestamps[row].as_ref()?)));
        let is_calendar = non_missing().any(|(_, timestamp)| timestamp.day.is_some());
        let first_offset_row =
            non_missing().find(|(_, timestamp)| timestamp.offset.is_some()).map(|(row, _)| row);
        let mut values = vec![f64::NAN; timestamps.len()];
        let mut offsets = first_offset_row.map(|_| vec![0; timestamps.len()]);
        let (mut last_day, mut midnight) = (None, 0.0);
        for (row, timestamp) in non_missing() {
            if let Some(day) = timestamp.day
                && last_day.replace(day) != Some(day)
            {
                let resolved_date = order.unwrap_or(DateOrder::Dmy).to_date(day);
                let resolved_date = resolved_date
                    .ok_or_else(|| self.invalid_date_error(row, column, day, order))?;
                midnight = resolved_date.duration_since(date(1970, 1, 1)).as_secs() as f64;
            }
            if let (Some(offsets), Some(other)) = (&mut offsets, first_offset_row) {
                offsets[row] = timestamp.offset.ok_or_else(|| {
                    let other = self.format_location(other);
                    self.cell_error(row, column, format!("has no UTC offset, but {other} has one"))
                })?;
            }
            values[row] =
                midnight - f64::from(timestamp.offset.unwrap_or(0)) + timestamp.seconds_of_day;
        }
        if !is_calendar {
            midnight::unwrap_midnight(&mut values);
        }
        Ok(Times { values, is_calendar, offsets, format: order.map(|order| order.name().into()) })
    }

    fn invalid_date_error(
        &self,
        row: usize,
        column: usize,
        day: ParsedDate,
        order: Option<DateOrder>,
    ) -> Error {
        let reason = match (day, order) {
            (ParsedDate::Partial, _) => "lacks a year or a day; write the dates in full".into(),
            (ParsedDate::Unordered(_), Some(order)) => format!("is not {}", order.name()),
            _ => return cells::invalid_time_error(self, row, column),
        };
        self.cell_error(row, column, reason).with_hint(Hint::TimeFormat)
    }
}
