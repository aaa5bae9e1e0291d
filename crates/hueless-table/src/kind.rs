//! Column type inference.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::grid::SAMPLE_ROWS;
use crate::table::{ColumnData, Table};
use crate::{number_parser, timestamp, units, workbook};

/// Maximum number of distinct quantities in an ordinal category. More indicate a measurement.
const MAX_ORDINAL_LEVELS: usize = 10;

/// The inferred type of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Numeric, possibly with invalid text, censored values such as `<11`, units or formulas.
    Number,
    /// Dates or times of day.
    Time,
    /// Any other text, including row names.
    Text,
    /// Every value is missing.
    Empty,
}

impl Table {
    /// Infers the majority type of `column` from an evenly spaced sample of rows.
    pub fn kind(&self, column: usize) -> Kind {
        let (values, kind) = match &self.columns[column] {
            ColumnData::Numbers(values) => (values, Kind::Number),
            ColumnData::Instants { seconds, .. } => (seconds, Kind::Time),
            ColumnData::Cells { .. } => return self.infer_kind(column),
        };
        if values.iter().all(|value| value.is_nan()) { Kind::Empty } else { kind }
    }

    fn infer_kind(&self, column: usize) -> Kind {
        let sample = |step| Vec::from_iter(self.non_missing_cells(column, step).take(SAMPLE_ROWS));
        let strided = sample(self.row_count.div_ceil(SAMPLE_ROWS).max(1));
        let cells = if strided.is_empty() { sample(1) } else { strided };
        let is_majority = |predicate: fn(&str) -> bool| {
            2 * cells.iter().filter(|cell| predicate(cell)).count() >= cells.len()
        };
        match is_majority(is_number) {
            _ if cells.is_empty() => Kind::Empty,
            true if column == 0 && self.has_row_names => Kind::Text,
            true => Kind::Number,
            false if is_majority(|cell| !is_number(cell) && timestamp::is_time(cell)) => Kind::Time,
            false if is_measurement_column(&cells) => Kind::Number,
            false => Kind::Text,
        }
    }
}

fn is_number(cell: &str) -> bool {
    number_parser::parse(cell).is_some()
}

/// Whether `cells`, most of which are not plain numbers, still represent a numeric measurement.
fn is_measurement_column(cells: &[Cow<str>]) -> bool {
    let distinct: HashSet<&str> = cells.iter().map(|cell| &**cell).collect();
    let contains_any = |predicate: fn(&str) -> bool| distinct.iter().any(|cell| predicate(cell));
    let is_amount = |cell: &str| is_number(cell) || units::extract_unit(cell).is_some();
    let is_quantity = |cell| is_amount(cell) || units::is_censored(cell) || cell.starts_with('=');
    let quantity_count = distinct.iter().filter(|cell| is_quantity(cell)).count();
    let has_fraction = contains_any(|cell| is_number(cell) && cell.contains(['.', ',']));
    let is_censored = contains_any(is_number) && contains_any(units::is_censored);
    let is_ordinal = quantity_count <= MAX_ORDINAL_LEVELS && !has_fraction && !is_censored;
    distinct.contains(workbook::UNEVALUATED_FORMULA)
        || units::find_common_unit(distinct.iter()).is_some()
        || !is_ordinal && 3 * quantity_count > 2 * distinct.len()
}
