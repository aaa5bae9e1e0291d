//! Measurement units, in a row below the header or attached to numbers.

use crate::number_parser::{self, NumberFormat};

const UNITS: &str = "\
    s sec min h hr d ms m mm cm km ft in g kg mg t l ml v mv kv a ma w kw mw wh kwh mwh j kj n \
    nm pa hpa kpa mpa bar mbar psi mmhg k c f degc degf deg rad hz khz rpm bpm ppm ppb db ohm \
    lux mph kt eur usd gbp utc unit units count ts rn avg smp tot yyyy-mm-dd hh:mm hh:mm:ss \
    dd.mm.yyyy";
const CURRENCIES: [&str; 9] = ["$", "€", "£", "¥", "₹", "EUR", "USD", "GBP", "CHF"];

/// Whether `cell` is a unit rather than a column name.
pub(crate) fn is_unit(cell: &str) -> bool {
    let is_bracketed = cell.starts_with(['[', '(']) && cell.ends_with([']', ')']);
    let is_symbolic = cell.chars().count() <= 10
        && !cell.contains(['[', '('])
        && cell.contains(['°', '%', '/', 'µ', 'μ', '²', '³', '^', '$', '€']);
    is_bracketed || is_symbolic || UNITS.split(' ').any(|unit| unit.eq_ignore_ascii_case(cell))
}

/// Whether `cell` is a censored value, such as `<11` or `>LOQ`.
pub(crate) fn is_censored(cell: &str) -> bool {
    cell.starts_with(['<', '>', '≤', '≥']) && !cell.ends_with('>')
}

/// Parses the number in a `cell` that contains `unit`.
pub(crate) fn parse_quantity(cell: &str, unit: &str) -> Option<(f64, NumberFormat)> {
    let (prefix, suffix) = cell.split_once(unit)?;
    number_parser::parse([prefix, suffix].concat().trim())
}

/// Returns the unit of `10.4 °C`, `55%` or `-$3`. `2nd` and `12B` have none.
pub(crate) fn extract_unit(cell: &str) -> Option<&str> {
    let is_number = |text: &str| number_parser::parse(text.trim()).is_some();
    let currency = CURRENCIES.into_iter().find(|symbol| parse_quantity(cell, symbol).is_some());
    currency.or_else(|| {
        let end = (1..=cell.len().min(30)).rfind(|&end| cell.get(..end).is_some_and(is_number))?;
        let (number, unit) = cell.split_at(end);
        let is_hex = unit.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_suffix = unit.len() < 2 || is_hex || ["st", "nd", "rd", "th"].contains(&unit);
        let is_identifier = is_suffix && !is_unit(unit) && number.parse::<u64>().is_ok();
        let is_phrase = unit.split_once(' ').is_some_and(|(first, _)| !is_unit(first));
        let has_valid_start = unit
            .starts_with(|first: char| first.is_alphabetic() || first == '%' || !first.is_ascii());
        let is_short = unit.len() <= 16 && unit.bytes().filter(u8::is_ascii_digit).count() < 2;
        (has_valid_start && is_short && !is_identifier && !is_phrase).then_some(unit)
    })
}

/// Returns the unit of `cells` if all have the same one.
pub(crate) fn find_common_unit(mut cells: impl Iterator<Item = impl AsRef<str>>) -> Option<String> {
    let unit = extract_unit(cells.next()?.as_ref())?.to_owned();
    cells.all(|cell| extract_unit(cell.as_ref()) == Some(&unit)).then_some(unit)
}
