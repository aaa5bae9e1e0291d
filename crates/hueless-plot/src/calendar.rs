//! Ticks at round dates and times of day.

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use crate::ticks::{self, Tick};

const SECONDS_PER_MINUTE: i64 = 60;
const SECONDS_PER_HOUR: i64 = 60 * SECONDS_PER_MINUTE;
const SECONDS_PER_DAY: i64 = 24 * SECONDS_PER_HOUR;
const SECONDS_PER_MONTH: f64 = 30.44 * SECONDS_PER_DAY as f64;
/// 5 January 1970, so that weekly ticks fall on Mondays.
const FIRST_MONDAY: i64 = 4 * SECONDS_PER_DAY;

/// Fixed-length tick steps, as a unit in seconds and its multiples.
const STEPS: [(i64, &[i64]); 4] = [
    (1, &[1, 2, 5, 10, 15, 30]),
    (SECONDS_PER_MINUTE, &[1, 2, 5, 10, 15, 30]),
    (SECONDS_PER_HOUR, &[1, 2, 3, 6, 12]),
    (SECONDS_PER_DAY, &[1, 2, 7, 14]),
];

/// Generates about `max_count` ticks between Unix times `low` and `high`. Returns `None` if they
/// are outside the calendar's range or under two seconds apart.
pub(crate) fn generate_ticks(low: f64, high: f64, max_count: usize) -> Option<Vec<Tick>> {
    let to_timestamp = |seconds: f64| Timestamp::from_second(seconds as i64).ok();
    let (start, end) =
        (to_timestamp(low.ceil())?, to_timestamp(high.floor()).filter(|_| high - low >= 2.0)?);
    let min_step = (high - low) / max_count as f64;
    let mut steps = STEPS.iter().flat_map(|(unit, counts)| counts.iter().map(move |n| n * unit));
    Some(match steps.find(|step| *step as f64 >= min_step) {
        Some(step) => generate_fixed_step_ticks(start, end, step),
        None => generate_month_ticks(start, end, min_step / SECONDS_PER_MONTH, max_count),
    })
}

fn generate_fixed_step_ticks(start: Timestamp, end: Timestamp, step: i64) -> Vec<Tick> {
    let first = start.as_second() + (FIRST_MONDAY - start.as_second()).rem_euclid(step);
    let seconds = (first..=end.as_second()).step_by(step as usize);
    let times = seconds.filter_map(|second| Timestamp::from_second(second).ok());
    let make_tick = |(index, time): (usize, Timestamp)| {
        // The first label has the full date; later labels have only the fields that change.
        let format = match (index, step) {
            (0, SECONDS_PER_DAY..) => "%-d %b %Y",
            (0, SECONDS_PER_MINUTE..) => "%-d %b %Y %H:%M",
            (0, _) => "%-d %b %Y %H:%M:%S",
            _ if time.as_second() % SECONDS_PER_DAY == 0 => "%-d %b",
            (_, SECONDS_PER_MINUTE..) => "%H:%M",
            _ => "%H:%M:%S",
        };
        Tick { value: time.as_second() as f64, label: time.strftime(format).to_string() }
    };
    times.enumerate().map(make_tick).collect()
}

fn generate_month_ticks(
    start: Timestamp,
    end: Timestamp,
    min_step_months: f64,
    max_count: usize,
) -> Vec<Tick> {
    let [first, last] = [start, end].map(|time| TimeZone::UTC.to_datetime(time).year());
    let make_tick = |year: i16, month: i8, format: &str| {
        let time = TimeZone::UTC.to_timestamp(Date::new(year, month, 1).ok()?.into()).ok()?;
        Some(Tick { value: time.as_second() as f64, label: time.strftime(format).to_string() })
    };
    match [1, 2, 3, 6].into_iter().find(|step| *step as f64 >= min_step_months) {
        Some(step) => (first..=last)
            .flat_map(|year| (1..=12).step_by(step).map(move |month| (year, month)))
            .filter_map(|(year, month)| make_tick(year, month, "%b %Y"))
            .collect(),
        None => ticks::generate_linear(first.into(), last.into(), max_count, 1.0)
            .iter()
            .filter_map(|year| make_tick(year.value as i16, 1, "%Y"))
            .collect(),
    }
}
