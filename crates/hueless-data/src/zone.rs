//! The time zone of a model's cycles and periods.

use crate::series::SeriesLabels;
use crate::{Error, LastRows, Result, Warning, clock_change};
use hueless_table::Times;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};
use std::collections::BTreeMap;
use std::ops::Range;

/// Many zones have identical rules. These are tried first, because users recognize their names.
const PREFERRED_ZONES: [&str; 12] = [
    "Europe/London",
    "Europe/Berlin",
    "Europe/Helsinki",
    "America/Halifax",
    "America/New_York",
    "America/Chicago",
    "America/Denver",
    "America/Los_Angeles",
    "America/Anchorage",
    "Australia/Adelaide",
    "Australia/Sydney",
    "Pacific/Auckland",
];
/// The maximum number of offset transitions that a candidate zone is checked against.
const MAX_CHECKED_TRANSITIONS: usize = 200;

/// The time zone that defines local time.
#[derive(Clone, Debug, PartialEq)]
pub enum Zone {
    /// The training times had no offset, and no zone was specified.
    Unknown,
    /// Each row's offset defines its local time, as in model format 1.
    PerRowOffset,
    /// A zone of the IANA database, or a fixed offset.
    Known {
        /// The IANA name or the offset.
        name: String,
        /// The zone's transitions.
        rules: TimeZone,
    },
}

/// Returns the UTC offset of `rules` at `unix_time`, in seconds.
fn get_offset(rules: &TimeZone, unix_time: f64) -> i32 {
    Timestamp::from_second(unix_time.floor() as i64)
        .map_or(0, |timestamp| rules.to_offset(timestamp).seconds())
}

/// Finds a zone that agrees with `instants`, which are pairs of a Unix time and a UTC offset.
fn find_matching_zone(instants: &[(f64, i32)]) -> Option<Zone> {
    let runs = instants.chunk_by(|a, b| a.1 == b.1).take(MAX_CHECKED_TRANSITIONS);
    let run_ends: Vec<_> = runs.flat_map(|run| [run[0], run[run.len() - 1]]).collect();
    let all_zones = jiff::tz::db().available().map(|name| name.to_string());
    PREFERRED_ZONES.map(String::from).into_iter().chain(all_zones).find_map(|name| {
        let rules = TimeZone::get(&name).ok()?;
        let is_match = run_ends.iter().all(|&(time, offset)| get_offset(&rules, time) == offset);
        is_match.then_some(Zone::Known { name, rules })
    })
}

impl Zone {
    /// Parses a name such as `Europe/Berlin`, `UTC` or `-05:00`.
    pub fn from_name(name: &str) -> Result<Self> {
        let rules = DateTimeParser::new()
            .parse_time_zone(name)
            .map_err(|_| Error::UnknownZone { name: name.into() })?;
        Ok(Self::Known { name: rules.iana_name().unwrap_or(name).into(), rules })
    }

    fn from_offset(seconds: i32) -> Result<Self> {
        if seconds == 0 {
            return Self::from_name("UTC");
        }
        let sign = if seconds < 0 { '-' } else { '+' };
        let minutes = seconds.abs() / 60;
        Self::from_name(&format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60))
    }

    /// Infers the zone from the offsets of `times`, with a warning if there is more than one offset.
    pub(crate) fn infer(times: &Times) -> Result<(Self, Option<Warning>)> {
        let Some(offsets) = &times.offsets else { return Ok((Self::Unknown, None)) };
        let rows = times.values.iter().copied().zip(offsets.iter().copied());
        let instants: Vec<_> = rows.filter(|(time, _)| !time.is_nan()).collect();
        let mut offset_counts = BTreeMap::new();
        for run in instants.chunk_by(|a, b| a.1 == b.1) {
            *offset_counts.entry(run[0].1).or_insert(0) += run.len();
        }
        let modal_offset =
            offset_counts.iter().max_by_key(|(_, count)| **count).map_or(0, |(&offset, _)| offset);
        if offset_counts.len() < 2 {
            return Ok((Self::from_offset(modal_offset)?, None));
        }
        if let Some(zone) = find_matching_zone(&instants) {
            let warning = zone.name().map(|name| Warning::InferredZone { zone: name.into() });
            return Ok((zone, warning));
        }
        let zone = Self::from_offset(modal_offset)?;
        let warning = zone.name().map(|name| Warning::NoMatchingZone { zone: name.into() });
        Ok((zone, warning))
    }

    /// The name of a known zone.
    pub fn name(&self) -> Option<&str> {
        if let Self::Known { name, .. } = self { Some(name) } else { None }
    }

    /// Lists the offset at the start of `years`, followed by each transition's Unix time and new offset.
    pub fn list_transitions(&self, years: Range<i16>) -> Option<Vec<f64>> {
        let Self::Known { rules, .. } = self else { return None };
        let get_year_start =
            |year| Offset::UTC.to_timestamp(jiff::civil::datetime(year, 1, 1, 0, 0, 0, 0));
        let start = get_year_start(years.start).ok()?;
        let end = get_year_start(years.end).ok()?;
        let transitions = (rules.following(start))
            .take_while(|transition| transition.timestamp() < end)
            .flat_map(|transition| {
                [transition.timestamp().as_second() as f64, transition.offset().seconds().into()]
            });
        Some([rules.to_offset(start).seconds().into()].into_iter().chain(transitions).collect())
    }

    /// Returns each row's local time, and makes `times` continuous across clock changes.
    /// `has_cycles` says whether predictions depend on the local time.
    pub(crate) fn localize_times(
        &self,
        times: &mut Times,
        series: &SeriesLabels,
        last_rows: &LastRows,
        has_cycles: bool,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<f64>> {
        let Some(offsets) = &times.offsets else {
            let local_times = times.values.clone();
            warnings.extend(match self {
                Self::Known { name, rules } => {
                    clock_change::convert_to_utc(&mut times.values, series, rules, last_rows).map(
                        |time| Warning::NonexistentTime {
                            time: time.to_string(),
                            zone: name.clone(),
                        },
                    )
                }
                Self::Unknown => clock_change::remove_folds(&mut times.values, series)
                    .map(|time| Warning::InferredClockChange { time: time.to_string() }),
                Self::PerRowOffset => None,
            });
            return Ok(local_times);
        };
        match self {
            Self::Unknown if has_cycles => Err(Error::UnexpectedOffset),
            Self::Known { name, rules } => {
                let fixed_offset = rules.to_fixed_offset().ok().map(Offset::seconds);
                let is_mismatch = |&offset: &i32| offset != 0 && Some(offset) != fixed_offset;
                if has_cycles && fixed_offset.is_some() && offsets.iter().any(is_mismatch) {
                    warnings.push(Warning::OffsetMismatch { zone: name.clone() });
                }
                let to_local = |&time: &f64| {
                    time + f64::from(fixed_offset.unwrap_or_else(|| get_offset(rules, time)))
                };
                Ok(times.values.iter().map(to_local).collect())
            }
            _ => Ok(times
                .values
                .iter()
                .zip(offsets)
                .map(|(time, &offset)| time + f64::from(offset))
                .collect()),
        }
    }
}
