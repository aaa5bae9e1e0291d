//! Parses one cell into a date, a time of day and a UTC offset. The day/month order is resolved
//! later, per column.

use std::sync::LazyLock;

use jiff::civil::{Date, ISOWeekDate, Weekday};

use crate::number_parser;

pub(crate) const SECONDS_PER_DAY: f64 = 86_400.0;
const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
/// Time zone abbreviations, each followed by its UTC offset in hours.
const ZONES: &str = "\
    z 0 utc 0 gmt 0 wet 0 west 1 bst 1 ist 1 cet 1 cest 2 mez 1 mesz 2 eet 2 eest 3 sast 2 msk 3 \
    awst 8 hkt 8 sgt 8 jst 9 kst 9 acst 9.5 acdt 10.5 aest 10 aedt 11 nzst 12 nzdt 13 ast -4 adt -3 \
    est -5 edt -4 cst -6 cdt -5 mst -7 mdt -6 pst -8 pdt -7 akst -9 akdt -8 hst -10";
static OFFSETS: LazyLock<Vec<(&str, f64)>> = LazyLock::new(|| {
    let words: Vec<&str> = ZONES.split(' ').collect();
    words.chunks(2).map(|pair| (pair[0], pair[1].parse().expect("hours"))).collect()
});
/// Abbreviations with several meanings. Their offsets apply only if the column also contains an
/// unambiguous zone, such as the daylight-saving counterpart.
const AMBIGUOUS_ZONES: [&str; 4] = ["bst", "ist", "ast", "cst"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ParsedDate {
    /// Year, month and day.
    Resolved([u16; 3]),
    /// Three fields in input order. The whole column determines their `DateOrder`.
    Unordered([u16; 3]),
    /// A date that lacks the year or the day.
    Partial,
}

impl From<Date> for ParsedDate {
    fn from(date: Date) -> Self {
        Self::Resolved([date.year() as u16, date.month() as u16, date.day() as u16])
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

impl DateOrder {
    pub const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];

    pub fn name(self) -> &'static str {
        ["day-first", "month-first", "year-first"][self as usize]
    }

    /// Interprets `day` in this order. Returns `None` if the result is not a valid date.
    pub fn to_date(self, day: ParsedDate) -> Option<Date> {
        let [year, month, day] = match (day, self) {
            (ParsedDate::Partial, _) => return None,
            (ParsedDate::Resolved(parts), _) => parts,
            (ParsedDate::Unordered([d, m, y]), Self::Dmy)
            | (ParsedDate::Unordered([m, d, y]), Self::Mdy)
            | (ParsedDate::Unordered([y, m, d]), Self::Ymd) => [expand_year(y), m, d],
        };
        Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ParsedTimestamp {
    pub day: Option<ParsedDate>,
    /// Seconds since midnight.
    pub seconds_of_day: f64,
    pub offset: Option<i32>,
    pub is_zone_ambiguous: bool,
}

#[derive(Clone, Copy)]
enum Field {
    Number { value: u32, digits: usize },
    Month(u16),
}

#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn consume_while(&mut self, predicate: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (consumed, remainder) =
            self.0.split_at(self.0.iter().take_while(|&byte| predicate(byte)).count());
        self.0 = remainder;
        consumed
    }

    fn consume_byte(&mut self, candidates: &[u8]) -> bool {
        let is_match = self.0.first().is_some_and(|first| candidates.contains(first));
        self.0 = &self.0[usize::from(is_match)..];
        is_match
    }

    fn consume_word(&mut self, words: &[&str]) -> bool {
        let is_prefix = |word: &&&str| {
            self.0
                .get(..word.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
        };
        let matched = words.iter().find(is_prefix);
        self.0 = &self.0[matched.map_or(0, |word| word.len())..];
        matched.is_some()
    }

    fn skip_spaces(&mut self) {
        while self.consume_byte(b" ")
            || self.0.first().is_some_and(|first| !first.is_ascii())
                && self.consume_word(&["\u{a0}", "\u{202f}"])
        {}
    }

    /// Returns an unsigned integer and its digit count.
    fn parse_integer(&mut self) -> Option<(u32, usize)> {
        let digits = self.consume_while(u8::is_ascii_digit);
        (1..=8).contains(&digits.len()).then(|| {
            (digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')), digits.len())
        })
    }

    fn parse_sexagesimal(&mut self) -> Option<u32> {
        self.parse_integer()
            .filter(|&(value, digits)| digits <= 2 && value < 60)
            .map(|(value, _)| value)
    }

    /// Consumes a prefix of at least three letters of one of `names`, and returns its index.
    fn parse_name(&mut self, names: &str) -> Option<usize> {
        let mut lookahead = *self;
        let word = lookahead.consume_while(u8::is_ascii_alphabetic);
        (word.len() >= 3).then_some(())?;
        let index = names.split(' ').position(|name| {
            name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        })?;
        *self = lookahead;
        Some(index)
    }

    fn parse_field(&mut self) -> Option<Field> {
        let mut lookahead = *self;
        let field = if let Some(month) = lookahead.parse_name(MONTHS) {
            Field::Month(month as u16 + 1)
        } else {
            let (value, digits) = lookahead.parse_integer()?;
            if lookahead.0.first().is_some_and(|next| next.is_ascii_lowercase() || !next.is_ascii())
            {
                lookahead.consume_word(&["st", "nd", "rd", "th", "年", "月", "日"]);
            }
            Field::Number { value, digits }
        };
        *self = lookahead;
        Some(field)
    }

    fn parse_next_field(&mut self) -> Option<Field> {
        let mut lookahead = *self;
        lookahead.consume_byte(b"-/.,_");
        lookahead.skip_spaces();
        let field = lookahead.parse_field()?;
        // A short number before a colon is the hour. SAS writes `01JAN2020:10:00`.
        if lookahead.0.first() == Some(&b':') && !matches!(field, Field::Number { digits: 4, .. }) {
            return None;
        }
        *self = lookahead;
        Some(field)
    }

    fn parse_date(&mut self) -> Option<ParsedDate> {
        use Field::{Month, Number};
        if self.parse_name(WEEKDAYS).is_some() {
            self.consume_while(|byte| b"., ".contains(byte));
        }
        let first = self.parse_field()?;
        if let Number { value, digits: 8 } = first {
            return Some(ParsedDate::Resolved(
                [value / 10_000, value / 100 % 100, value % 100].map(|part| part as u16),
            ));
        }
        if let Number { value: year, digits: 4 } = first
            && let Some(start) = self.parse_period(year as i16)
        {
            return Some(start.into());
        }
        let to_small_number = |field| match field {
            Number { value, digits: 1 | 2 } => Some(value as u16),
            _ => None,
        };
        let to_month = |field| {
            if let Month(month) = field { Some(month) } else { to_small_number(field) }
        };
        let to_year = |field| match field {
            Number { value, digits: 4 } => Some(value as u16),
            Number { value, digits: 2 } => Some(expand_year(value as u16)),
            _ => None,
        };
        let separator = self.0.first();
        let second = self.parse_next_field()?;
        let separators_match = self.0.first() == separator;
        Some(match (first, second, self.parse_next_field()) {
            (y @ Number { digits: 4, .. }, m, None) | (m, y @ Number { digits: 4, .. }, None) => {
                ParsedDate::Resolved([to_year(y)?, to_month(m)?, 1])
            }
            (y @ Number { digits: 4, .. }, m, Some(d)) => {
                ParsedDate::Resolved([to_year(y)?, to_month(m)?, to_small_number(d)?])
            }
            (Month(m), d, Some(y)) | (d, Month(m), Some(y)) => {
                ParsedDate::Resolved([to_year(y)?, m, to_small_number(d)?])
            }
            (a, b, Some(c @ Number { value, .. })) if separators_match => {
                to_year(c)?;
                ParsedDate::Unordered([to_small_number(a)?, to_small_number(b)?, value as u16])
            }
            (_, _, None) => ParsedDate::Partial,
            _ => return None,
        })
    }

    /// Parses `Q2`, `M03` or `W07` as the first day of that period in `year`, or `W07-3` as that
    /// day.
    fn parse_period(&mut self, year: i16) -> Option<Date> {
        let mut lookahead = *self;
        lookahead.consume_byte(b"-_ ");
        let start = match (
            lookahead.consume_while(u8::is_ascii_alphabetic),
            lookahead.parse_integer()?.0,
        ) {
            (b"Q" | b"q", quarter @ 1..=4) => Date::new(year, quarter as i8 * 3 - 2, 1).ok()?,
            (b"M" | b"m", month @ 1..=12) => Date::new(year, month as i8, 1).ok()?,
            (b"W" | b"w", week @ 1..=53) => {
                let day =
                    if lookahead.consume_byte(b"-") { lookahead.parse_sexagesimal()? } else { 1 };
                let weekday = Weekday::from_monday_one_offset(day as i8).ok()?;
                ISOWeekDate::new(year, week as i8, weekday).ok()?.date()
            }
            _ => return None,
        };
        *self = lookahead;
        Some(start)
    }

    /// Parses `18:30`, `18:30:05.25`, `18.30.05` or `6:30 pm` as seconds since midnight. If
    /// `allows_bare_digits`, also accepts `18`, `1830` and `183005`.
    fn parse_time_of_day(&mut self, allows_bare_digits: bool) -> Option<f64> {
        let (mut hour, digit_count) = self.parse_integer()?;
        let (mut minute, mut second, mut part_count) = (0, 0, 1);
        let has_colon = self.0.first() == Some(&b':');
        let separator: &[u8] = if has_colon { b":" } else { b"." };
        if self.consume_byte(separator) {
            (minute, part_count) = (self.parse_sexagesimal()?, 2);
            if self.consume_byte(separator) {
                (second, part_count) = (self.parse_sexagesimal()?, 3);
            }
        } else if digit_count == 4 || digit_count == 6 {
            let packed = if digit_count == 4 { hour * 100 } else { hour };
            (hour, minute, second) = (packed / 10_000, packed / 100 % 100, packed % 100);
            part_count = digit_count / 2;
        }
        let mut fraction = 0.0;
        if part_count == 3 && self.consume_byte(b".,") {
            fraction = self
                .consume_while(u8::is_ascii_digit)
                .iter()
                .rfold(0.0, |sum, digit| (sum + f64::from(digit - b'0')) / 10.0);
        }
        self.skip_spaces();
        let is_morning = !self.0.is_empty() && self.consume_word(&["am", "a.m."]);
        let is_afternoon = !self.0.is_empty() && !is_morning && self.consume_word(&["pm", "p.m."]);
        if is_morning || is_afternoon {
            (hour <= 12).then_some(())?;
            hour = hour % 12 + 12 * u32::from(is_afternoon);
        } else if !(allows_bare_digits
            || has_colon
            || part_count == 3 && digit_count <= 2 && hour <= 24)
        {
            return None;
        }
        (minute < 60 && second < 60)
            .then(|| f64::from(hour) * 3600.0 + f64::from(minute * 60 + second) + fraction)
    }

    /// Parses the remaining input, which must be empty or a time zone.
    fn parse_zone_suffix(
        mut self,
        day: Option<ParsedDate>,
        seconds_of_day: f64,
    ) -> Option<ParsedTimestamp> {
        self.skip_spaces();
        if let [b'(', inner @ .., b')'] = self.0 {
            self.0 = inner;
        }
        let zone = self.consume_while(u8::is_ascii_alphabetic);
        let is_zone = |name: &str| name.as_bytes().eq_ignore_ascii_case(zone);
        let mut is_zone_ambiguous = AMBIGUOUS_ZONES.into_iter().any(is_zone);
        let mut offset = None;
        if !zone.is_empty() {
            offset = Some((OFFSETS.iter().find(|(name, _)| is_zone(name))?.1 * 3600.0) as i32);
        }
        let is_west = self.0.first() == Some(&b'-');
        if self.consume_byte(b"+-") {
            let (hours, minutes) = match self.parse_integer()? {
                (packed, 4) => (packed / 100, packed % 100),
                (hours, _) if self.consume_byte(b":") => (hours, self.parse_sexagesimal()?),
                (hours, _) => (hours, 0),
            };
            (hours <= 15 && minutes < 60).then_some(())?;
            offset = Some((hours * 3600 + minutes * 60) as i32 * if is_west { -1 } else { 1 });
            is_zone_ambiguous = false;
            // A zone name after a numeric offset is redundant.
            self.skip_spaces();
            self.consume_while(|byte| byte.is_ascii_alphabetic() || b"[]()/_ ".contains(byte));
        }
        self.0.is_empty().then_some(ParsedTimestamp {
            day,
            seconds_of_day,
            offset,
            is_zone_ambiguous,
        })
    }
}

/// Maps two-digit years to 1969..=2068, as POSIX does.
fn expand_year(year: u16) -> u16 {
    match year {
        0..=68 => year + 2000,
        69..=99 => year + 1900,
        _ => year,
    }
}

/// Fast path for `2020-01-31T18:30:00` with an optional `Z`, the format of most large files.
fn parse_iso_fast(cell: &[u8]) -> Option<ParsedTimestamp> {
    let (text, zone) = cell.split_first_chunk::<19>()?;
    let separators = [text[4], text[7], text[10], text[13], text[16]];
    (matches!(separators, [b'-', b'-', b'T' | b' ', b':', b':']) && matches!(zone, b"" | b"Z"))
        .then_some(())?;
    let parse_two_digits = |offset: usize| {
        let (tens, ones) = (text[offset].wrapping_sub(b'0'), text[offset + 1].wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then(|| u16::from(tens * 10 + ones))
    };
    let (hour, minute, second) =
        (parse_two_digits(11)?, parse_two_digits(14)?, parse_two_digits(17)?);
    (hour < 24 && minute < 60 && second < 60).then_some(ParsedTimestamp {
        day: Some(ParsedDate::Resolved([
            parse_two_digits(0)? * 100 + parse_two_digits(2)?,
            parse_two_digits(5)?,
            parse_two_digits(8)?,
        ])),
        seconds_of_day: f64::from(hour * 60 + minute) * 60.0 + f64::from(second),
        offset: (!zone.is_empty()).then_some(0),
        is_zone_ambiguous: false,
    })
}

/// Parses a date with an optional time of day.
pub(crate) fn parse_datetime(cell: &str) -> Option<ParsedTimestamp> {
    if let Some(timestamp) = parse_iso_fast(cell.as_bytes()) {
        return Some(timestamp);
    }
    let mut cursor = Cursor(cell.as_bytes());
    let day = Some(cursor.parse_date()?);
    if cursor.0.len() > 1 {
        cursor.consume_byte(b"Tt,_:.");
    }
    cursor.skip_spaces();
    let has_time = cursor.0.first().is_some_and(u8::is_ascii_digit);
    let seconds_of_day = if has_time {
        cursor
            .parse_time_of_day(true)
            .filter(|&seconds_of_day| seconds_of_day <= SECONDS_PER_DAY)?
    } else {
        0.0
    };
    cursor.parse_zone_suffix(day, seconds_of_day)
}

/// Parses a time of day or a duration. `allows_bare_digits` also accepts text that is a number.
pub(crate) fn parse_time(cell: &str, allows_bare_digits: bool) -> Option<ParsedTimestamp> {
    let mut cursor = Cursor(cell.as_bytes());
    let seconds_of_day = cursor.parse_time_of_day(allows_bare_digits)?;
    cursor.parse_zone_suffix(None, seconds_of_day)
}

/// Parses a cell that contains only a time zone or an offset.
pub(crate) fn parse_zone(cell: &str) -> Option<ParsedTimestamp> {
    Cursor(cell.as_bytes())
        .parse_zone_suffix(None, 0.0)
        .filter(|timestamp| timestamp.offset.is_some())
}

/// Returns the start of an interval such as `10:00 - 11:00 (CET)` or `2024-03-01/2024-03-07`.
pub(crate) fn extract_period_start(cell: &str) -> Option<&str> {
    let dashes = ["–", " to ", "/", "-"].into_iter().flat_map(|dash| cell.match_indices(dash));
    dashes.take(8).find_map(|(offset, dash)| {
        let halves = [&cell[..offset], &cell[offset + dash.len()..]];
        let [start, end] = halves.map(|time| time.split(" (").next().unwrap_or(time).trim());
        // In `2024-03-01 - 10:00` the dash only separates the date from the time.
        let are_times_of_day = start.contains(':') && parse_time(end, false).is_some();
        (are_times_of_day || parse_valid_date(start).and(parse_valid_date(end)).is_some())
            .then_some(start)
    })
}

pub(crate) fn parse_valid_date(cell: &str) -> Option<ParsedTimestamp> {
    let is_valid = |day| DateOrder::ALL.iter().any(|order| order.to_date(day).is_some());
    parse_datetime(cell).filter(|timestamp| timestamp.day.is_some_and(is_valid))
}

pub(crate) fn is_time(cell: &str) -> bool {
    let is_timestamp = |cell| parse_valid_date(cell).or_else(|| parse_time(cell, false)).is_some();
    is_timestamp(cell) || extract_period_start(cell).is_some_and(is_timestamp)
}

/// Whether `cell` is a number or a time, as opposed to a name or a title.
pub(crate) fn is_value(cell: &str) -> bool {
    number_parser::parse(cell).is_some() || is_time(cell)
}
