//! Rows with more or fewer cells than the header has names.

use std::collections::HashSet;

use super::profile::RowProfile;
use crate::error::{Error, Hint, Result};
use crate::grid::{Grid, Row, SAMPLE_ROWS};
use crate::records::WHITESPACE_DELIMITER;
use crate::timestamp::is_value;

/// Whether each row starts with a row name that has no header cell, as in R's `write.table`.
pub(super) fn has_row_names(grid: &Grid, name_count: usize, delimiter: u8) -> bool {
    let sample = || grid.rows(0..SAMPLE_ROWS);
    let is_digits = |cell: &str| !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit());
    // `1,2,5` under `t,x` could also contain a decimal comma.
    let may_be_split_number = delimiter == b','
        && sample().all(|row| {
            is_digits(row.get(name_count)) && row.cells().all(|cell| !cell.contains('.'))
        });
    let mut seen_names = HashSet::new();
    sample().all(|row| row.len() == name_count + 1)
        && sample().any(|row| row.trimmed_len() > name_count)
        && sample()
            .map(|row| row.get(0))
            .all(|name| (is_digits(name) || !is_value(name)) && seen_names.insert(name))
        && !may_be_split_number
}

/// Whether a first name of `#` is a comment prefix: the rows have one cell fewer and no row
/// numbers.
pub(super) fn has_comment_prefix(grid: &Grid, name_count: usize) -> bool {
    let sample = || grid.rows(0..SAMPLE_ROWS);
    sample().all(|row| row.len() + 1 == name_count)
        && sample().all(|row| is_value(row.get(0)))
        && !sample().all(|row| row.get(0).parse::<u64>().is_ok())
}

/// Rejects a row whose cells may be misaligned with the columns.
pub(super) fn check_row_lengths(
    grid: &Grid,
    names: &[String],
    profile: &RowProfile,
    delimiter: u8,
) -> Result<()> {
    let named_count =
        names.iter().rposition(|name| !name.is_empty()).map_or(names.len(), |last| last + 1);
    // A trailing text column is often omitted when empty. If whitespace splits a column name in
    // two, however, every row is shorter than the header.
    let has_split_name = delimiter == WHITESPACE_DELIMITER
        && grid.rows(0..grid.len()).all(|row| row.len() < named_count);
    let last_value = profile.value_columns.iter().rfind(|&&column| column < named_count);
    let min_len = if has_split_name { named_count } else { last_value.map_or(0, |last| last + 1) };
    // Future rows for a forecast omit the outputs. A single short last row indicates truncation.
    let last_len = grid.row(grid.len() - 1).len();
    let has_last_len = |&row: &usize| last_len < min_len && grid.row(row).len() == last_len;
    let short_tail_len = (0..grid.len()).rev().take_while(has_last_len).count();
    let future_row_count =
        if short_tail_len > 1 && short_tail_len < grid.len() { short_tail_len } else { 0 };

    // If every line has a trailing delimiter, a row with an extra cell still ends in an empty cell.
    let first_len = grid.row(0).len();
    let is_too_long = |row: Row| {
        row.len() > names.len()
            && row.trimmed_len() > if row.len() > first_len { named_count } else { names.len() }
    };
    let mut checked_rows = grid.rows(0..grid.len() - future_row_count);
    let Some(row) = checked_rows.find(|&row| row.len() < min_len || is_too_long(row)) else {
        return Ok(());
    };
    let advice = match (row.len() < min_len, delimiter) {
        (true, WHITESPACE_DELIMITER) => {
            "Write NA for a missing value, and put quotes around a name with a space"
        }
        (true, _) => "Complete the line, with an empty cell for each missing value, or delete it",
        (false, _) => {
            "Name every column, and put quotes around a value that contains the delimiter"
        }
    };
    let cell_count_text =
        if row.len() == 1 { "1 cell".into() } else { format!("{} cells", row.len()) };
    let message = format!(
        "line {} has {cell_count_text}, but the table has {named_count} columns. {advice}",
        row.line()
    );
    let is_first = row.line() == grid.row(0).line();
    Err(if is_first {
        Error::invalid_format(message).with_hint(Hint::Layout)
    } else {
        Error::invalid_format(message)
    })
}
