//! Infers whether a column's dates are day-first, month-first or year-first.

use super::cells::{Timestamps, invalid_time_error};
use crate::error::{Hint, Result, quote};
use crate::table::Table;
use crate::timestamp::{DateOrder, ParsedDate};

/// Returns the only valid order, or `fallback` if several are valid. Returns `None` if all valid
/// orders give the same dates.
pub(super) fn resolve_date_order(
    table: &Table,
    column: usize,
    timestamps: &Timestamps,
    fallback: Option<DateOrder>,
) -> Result<Option<DateOrder>> {
    let mut unordered: Vec<(usize, [u16; 3])> = Vec::new();
    for (row, timestamp) in timestamps.iter().enumerate() {
        if let Some(ParsedDate::Unordered(parts)) = timestamp.and_then(|timestamp| timestamp.day)
            && unordered.last().is_none_or(|&(_, last)| last != parts)
        {
            unordered.push((row, parts));
        }
    }
    let to_date = |order: DateOrder, parts| order.to_date(ParsedDate::Unordered(parts));
    let find_invalid_row = |order| {
        unordered.iter().find(|&&(_, parts)| to_date(order, parts).is_none()).map(|&(row, _)| row)
    };
    let mut orders = DateOrder::ALL.to_vec();
    orders.retain(|&order| find_invalid_row(order).is_none());
    // 13/03/04 is also valid as year-first, but the year cannot be the fastest-changing field.
    let count_changes = |part: usize| {
        unordered.windows(2).filter(|pair| pair[0].1[part] != pair[1].1[part]).count()
    };
    if orders.len() > 1
        && count_changes(2) < count_changes(0).max(count_changes(1))
        && fallback != Some(DateOrder::Ymd)
    {
        orders.retain(|&order| order != DateOrder::Ymd);
    }
    let Some(&first) = orders.first() else {
        let [day_first, month_first] =
            [DateOrder::Dmy, DateOrder::Mdy].map(|order| find_invalid_row(order).unwrap_or(0));
        let (earlier, later) = (day_first.min(month_first), day_first.max(month_first));
        let is_invalid_in_both = |&&(_, parts): &&(usize, [u16; 3])| {
            to_date(DateOrder::Dmy, parts).or(to_date(DateOrder::Mdy, parts)).is_none()
        };
        if let Some(&(row, _)) = unordered.iter().find(is_invalid_in_both) {
            return Err(invalid_time_error(table, row, column));
        }
        let other = format!(
            "{} on {}",
            quote(&table.cell(earlier, column)),
            table.format_location(earlier)
        );
        let reason = format!("and {other} put the day and the month in different orders");
        return Err(table.cell_error(later, column, reason + "; use one order for all dates"));
    };
    let ambiguous = unordered.iter().find_map(|&(row, parts)| {
        let other = orders.iter().find(|&&order| to_date(order, parts) != to_date(first, parts))?;
        Some((row, *other, to_date(first, parts)?, to_date(*other, parts)?))
    });
    match ambiguous {
        None => Ok((orders.len() == 1).then_some(first)),
        Some(_) if fallback.is_some_and(|fallback| orders.contains(&fallback)) => Ok(fallback),
        Some((row, other, first_date, other_date)) => {
            let [first_date, other_date] =
                [first_date, other_date].map(|date| date.strftime("%-d %B %Y").to_string());
            let error =
                table.cell_error(row, column, format!("could be {first_date} or {other_date}"));
            Err(error.with_hint(Hint::DateOrder(first.name(), other.name())))
        }
    }
}
