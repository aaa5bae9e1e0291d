//! Splits the data into sections at repeated headers.

use std::ops::Range;

use super::footer;
use super::profile::RowProfile;
use crate::grid::{Grid, Row};
use crate::header::{Header, MAX_UNIT_ROWS};
use crate::timestamp::is_value;

/// Returns the range of data rows below each occurrence of `header`.
pub(super) fn find_sections(
    grid: &Grid,
    header: &Header,
    profile: &RowProfile,
) -> Vec<Range<usize>> {
    let header_row = grid.row(header.row_index);
    let last_column = header_row.trimmed_len().saturating_sub(1);
    let name = header_row.get(last_column);
    let is_repeat = |row: Row| {
        row.get(last_column) == name
            && row.non_empty_cells().map(strip_bom).eq(header_row.non_empty_cells())
    };
    let mut header_indices = vec![header.row_index];
    let mut end = grid.len();
    let mut previous_line = usize::MAX;
    for (row, row_index) in grid.rows(header.row_index + 1..grid.len()).zip(header.row_index + 1..)
    {
        if header.is_named && is_repeat(row) {
            header_indices.push(row_index);
        } else if row.line() - 1 > previous_line && starts_another_table(row, header_row, profile) {
            end = row_index;
            break;
        }
        previous_line = row.line();
    }
    let get_section = |(index, &row_index): (usize, &usize)| {
        let is_same_title = |a: Row, b: Row| a.len() == b.len() && strip_bom(a.get(0)) == b.get(0);
        let end = header_indices.get(index + 1).map_or(end, |&next| {
            let titles = (1..=header.row_index.min(next - row_index - 1)).take_while(|distance| {
                is_same_title(grid.row(next - distance), grid.row(header.row_index - distance))
            });
            next - titles.count()
        });
        let below = grid.rows(row_index + 1..end).take(MAX_UNIT_ROWS);
        let unit_row_count = below.take_while(|&row| profile.continues_header(row)).count();
        let start = if header.is_named { row_index + 1 + unit_row_count } else { row_index };
        start..footer::find_footer_start(grid, profile, start..end)
    };
    header_indices.iter().enumerate().map(get_section).collect()
}

/// Strips the byte-order mark that a concatenated file leaves before its first cell.
fn strip_bom(cell: &str) -> &str {
    cell.trim_matches(['\u{feff}', '"'])
}

/// Whether `row` is a different header with the same first name, such as that of daily values below
/// hourly ones.
fn starts_another_table(row: Row, header_row: Row, profile: &RowProfile) -> bool {
    row.get(0) == header_row.get(0)
        && profile.count_text_and_values(row).0 > 1
        && !row.cells().any(is_value)
        && !row.non_empty_cells().skip(1).any(|name| header_row.cells().any(|other| other == name))
}
