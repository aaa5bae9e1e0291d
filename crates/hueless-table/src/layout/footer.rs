//! Footer detection: totals, notes or another table below the data.

use std::ops::Range;

use super::profile::RowProfile;
use crate::grid::{Grid, Row};
use crate::number_parser;
use crate::timestamp::is_value;

/// Only this many trailing rows are compared with the column sums, which cost O(n) each.
const MAX_SUM_CHECK_ROWS: usize = 30;
const TOTAL_LABELS: &str = "total totals grand subtotal sum summe gesamt totale totaal 合計";
/// These can also be series names, so they mark a footer only in a numeric or time column.
const STATISTIC_LABELS: &str =
    "mean average avg median min minimum max maximum std stdev sd count mittelwert";

/// Returns the index of the first note or summary after the last data row in `rows`. A malformed
/// data row is not a footer, so it is reported as an error later.
pub(super) fn find_footer_start(grid: &Grid, profile: &RowProfile, rows: Range<usize>) -> usize {
    let mut end = rows.end;
    for row_index in (rows.start + 1..rows.end).rev() {
        let row = grid.row(row_index);
        let rows_above = grid.rows(rows.start..row_index);
        let first_value_cell = profile.value_columns.first().map_or("", |&column| row.get(column));
        let is_sum = || {
            rows.end - row_index <= MAX_SUM_CHECK_ROWS && is_unlabeled_sum(row, rows_above.clone())
        };
        if is_note(row, profile) || is_summary(row, rows_above.clone(), profile) || is_sum() {
            end = row_index;
        } else if profile.has_data_shape(row) && !profile.is_text(first_value_cell) {
            break;
        }
    }
    end
}

/// Whether `row` is free text whose shape differs from that of the data rows.
fn is_note(row: Row, profile: &RowProfile) -> bool {
    let first = row.get(0);
    let is_sentence = first.contains(' ');
    let is_single_cell = row.non_empty_cells().count() == 1;
    let is_misplaced = match profile.column_count {
        0 | 1 => profile.starts_with_value_column() && is_sentence,
        _ if profile.starts_with_value_column() => !profile.has_data_shape(row) || is_single_cell,
        _ => {
            !profile.has_data_shape(row) && !row.cells().any(is_value)
                || is_single_cell && first.contains(": ")
        }
    };
    let is_malformed_value =
        first.starts_with(|first: char| first.is_ascii_digit()) && !(is_sentence && is_single_cell);
    is_misplaced
        && !is_malformed_value
        && !profile.value_columns.is_empty()
        && profile.is_text(first)
}

fn is_summary<'a>(
    row: Row,
    mut rows_above: impl Iterator<Item = Row<'a>>,
    profile: &RowProfile,
) -> bool {
    let column = row.cells().position(|cell| !cell.is_empty()).unwrap_or(0);
    let label = row.get(column).split([' ', ':', '.']).next().unwrap_or_default().to_lowercase();
    let is_label_in = |labels: &str| labels.split(' ').any(|candidate| candidate == label);
    match profile.value_columns.contains(&column) {
        true => is_label_in(TOTAL_LABELS) || is_label_in(STATISTIC_LABELS),
        false => {
            is_label_in(TOTAL_LABELS)
                && rows_above.all(|other| other.get(column) != row.get(column))
        }
    }
}

/// Whether `row` has no label and each of its numbers equals the sum of its column.
fn is_unlabeled_sum<'a>(row: Row, rows_above: impl Iterator<Item = Row<'a>> + Clone) -> bool {
    let parse_number = |cell: &str| number_parser::parse(cell).map(|(value, _)| value);
    let is_sum = |(column, cell): (usize, &str)| {
        let terms = rows_above.clone().filter_map(|other| parse_number(other.get(column)));
        parse_number(cell).is_some_and(|total| {
            (terms.clone().sum::<f64>() - total).abs() <= 1e-6 * total.abs()
                && (total == 0.0 || terms.filter(|&term| term != 0.0).count() > 2)
        })
    };
    row.get(0).is_empty()
        && row.non_empty_cells().any(|cell| parse_number(cell) != Some(0.0))
        && row.cells().enumerate().filter(|(_, cell)| !cell.is_empty()).all(is_sum)
}
