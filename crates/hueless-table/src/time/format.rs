//! The values of `ReadOptions::time_format`.

use jiff::civil::Date;
use jiff::fmt::strtime;

use crate::error::{Error, Hint, Result};
use crate::timestamp::{DateOrder, ParsedTimestamp, SECONDS_PER_DAY};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TimeFormat<'a> {
    DateOrder(DateOrder),
    /// Plain numbers, even if they look like `20200131`.
    Number,
    /// Integers that exceed the precision of `f64`, relative to this origin.
    Since(i64),
    /// Unix time, with this many ticks per second.
    Unix(f64),
    Excel,
    Pattern(&'a str),
}

impl<'a> TimeFormat<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Ok(match &*text.to_lowercase() {
            "day-first" | "dmy" => Self::DateOrder(DateOrder::Dmy),
            "month-first" | "mdy" => Self::DateOrder(DateOrder::Mdy),
            "year-first" | "ymd" => Self::DateOrder(DateOrder::Ymd),
            "number" => Self::Number,
            "unix" => Self::Unix(1.0),
            "unix-ms" => Self::Unix(1e3),
            "unix-us" => Self::Unix(1e6),
            "unix-ns" => Self::Unix(1e9),
            "excel" => Self::Excel,
            _ if text.contains('%') => Self::Pattern(text),
            _ => {
                let error = Error::invalid_option(
                    "time format",
                    text,
                    "a format name or a strptime pattern",
                );
                let origin = text.strip_prefix("since ").and_then(|origin| origin.parse().ok());
                Self::Since(origin.ok_or(error.with_hint(Hint::TimeFormat))?)
            }
        })
    }
}

/// Parses `text` with the `strptime` `pattern`. An absent month or day defaults to 1.
pub(super) fn parse_with_pattern(
    pattern: &str,
    text: &str,
) -> Result<ParsedTimestamp, jiff::Error> {
    // Utility meters number the hours from 1 to 24, and `strptime` rejects 24.
    let parse_hour_24 =
        || strtime::parse(pattern.replace("%T", "%H:%M:%S").replace("%H", "24"), text);
    let (parsed, rollover_seconds) = match strtime::parse(pattern, text) {
        Ok(parsed) => (parsed, 0.0),
        Err(cause) => (parse_hour_24().map_err(|_| cause)?, SECONDS_PER_DAY),
    };
    if let Some(instant) = parsed.timestamp() {
        let day = Some(Date::constant(1970, 1, 1).into());
        let seconds_of_day = instant.as_duration().as_secs_f64();
        return Ok(ParsedTimestamp {
            day,
            seconds_of_day,
            offset: Some(0),
            is_zone_ambiguous: false,
        });
    }
    let has_week = ["%U", "%W", "%V"].iter().any(|directive| pattern.contains(directive));
    let has_day = has_week || parsed.day().is_some() || parsed.day_of_year().is_some();
    let date = match (parsed.year(), parsed.month(), has_day) {
        (Some(year), month, false) => Some(Date::new(year, month.unwrap_or(1), 1)?),
        (None, None, false) => None,
        _ => Some(parsed.to_date()?),
    };
    // Elapsed times may have minutes and seconds but no hour.
    let hour = parsed.to_time().map_or(parsed.hour(), |time| Some(time.hour()));
    let parts = [hour, parsed.minute(), parsed.second()].map(|part| f64::from(part.unwrap_or(0)));
    let fraction = f64::from(parsed.subsec_nanosecond().unwrap_or(0)) * 1e-9;
    let seconds_of_day =
        rollover_seconds + parts[0] * 3600.0 + parts[1] * 60.0 + parts[2] + fraction;
    let offset = parsed.offset().map(|offset| offset.seconds());
    Ok(ParsedTimestamp {
        day: date.map(Into::into),
        seconds_of_day,
        offset,
        is_zone_ambiguous: false,
    })
}
