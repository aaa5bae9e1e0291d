//! Header detection: finds the line that contains the requested names and precedes data.

use std::collections::HashSet;

use crate::grid::Row;
use crate::names::normalize_name;
use crate::options::ReadOptions;
use crate::records::WHITESPACE_DELIMITER;
use crate::timestamp::is_value;

/// Maximum number of unit and description rows below the header.
pub(crate) const MAX_UNIT_ROWS: usize = 8;
/// Number of consecutive rows of equal length that identifies the data region.
const MIN_DATA_RUN: usize = 5;

pub(crate) struct Header {
    /// The index of the header row, or of the first data row if there is no header.
    pub row_index: usize,
    pub is_named: bool,
    /// One name per column; all are empty unless `is_named`.
    pub names: Vec<String>,
    /// The number of requested names in this row.
    pub match_count: usize,
    pub precedes_data: bool,
}

/// The normalized column names that the caller requested.
pub(crate) struct RequestedColumns {
    names: HashSet<String>,
    is_whitespace_delimited: bool,
}

impl RequestedColumns {
    pub fn new(options: &ReadOptions, delimiter: Option<u8>) -> Self {
        let names = options.columns.iter().flat_map(|list| list.split(',').chain([&**list]));
        let names = names.map(normalize_name).filter(|name| !name.is_empty()).collect();
        Self { names, is_whitespace_delimited: delimiter == Some(WHITESPACE_DELIMITER) }
    }

    /// Returns the cells of `row` without a leading comment prefix.
    pub fn extract_names<'a>(&self, row: Row<'a>) -> Vec<&'a str> {
        let mut names: Vec<&str> = row.cells().collect();
        let stripped = names[0].trim_start_matches('#').trim_start();
        let is_comment_prefix = !stripped.contains(char::is_alphanumeric)
            || stripped != names[0] && stripped.ends_with(':');
        if self.is_whitespace_delimited && names.len() > 1 && is_comment_prefix {
            names.remove(0);
        } else if stripped != names[0]
            && !stripped.is_empty()
            && !self.names.contains(&normalize_name(names[0]))
        {
            names[0] = stripped;
        }
        names
    }

    /// Whether `match_count` is at least half of the requested names.
    pub fn is_majority(&self, match_count: usize) -> bool {
        2 * match_count >= self.names.len()
    }

    pub fn count_matches(&self, names: &[&str]) -> usize {
        let matches =
            names.iter().map(|name| normalize_name(name)).filter(|name| self.names.contains(name));
        matches.collect::<HashSet<_>>().len()
    }
}

/// Finds the header in `rows`. If no row contains a requested name, selects the text row whose
/// length best matches the data below it.
pub(crate) fn find_header(
    rows: &[Row],
    options: &ReadOptions,
    delimiter: Option<u8>,
) -> Option<Header> {
    let requested = RequestedColumns::new(options, delimiter);
    // Rows that are mostly digits are data, so the search stops shortly after the last text row.
    let has_text = |row: &Row| {
        row.cells().any(|cell| cell.bytes().filter(|byte| *byte > b'9').count() * 3 > cell.len())
    };
    let rows = &rows[..rows.len().min(rows.iter().rposition(has_text).unwrap_or(0) + 30)];
    let names: Vec<_> = rows.iter().map(|&row| requested.extract_names(row)).collect();
    let match_counts: Vec<usize> =
        names.iter().map(|names| requested.count_matches(names)).collect();
    let has_value: Vec<bool> = rows.iter().map(|row| row.cells().any(is_value)).collect();
    let is_comment = |row_index: usize| rows[row_index].get(0).starts_with('#');
    let data_rows_below = |row_index: usize| {
        let (match_counts, has_value) = (&match_counts, &has_value);
        let below = (row_index + 1..rows.len()).take(MAX_UNIT_ROWS + MIN_DATA_RUN);
        let below = below.skip_while(move |&row| {
            !has_value[row] && match_counts[row] < match_counts[row_index].max(1)
        });
        below.take(MIN_DATA_RUN).take_while(move |&row| has_value[row])
    };
    let score_shape = |row_index: usize| -> usize {
        let may_differ = match_counts[row_index] > 0 || !is_comment(row_index);
        let score_row = |row: usize| match rows[row].len() == names[row_index].len() {
            true => 2,
            false => {
                usize::from(may_differ && rows[row].trimmed_len() <= names[row_index].len() + 1)
            }
        };
        data_rows_below(row_index).map(score_row).sum()
    };
    let is_header_like = |row_index: usize| {
        let is_column_label = |(name, cell): (&&str, &str)| {
            name.contains(char::is_alphabetic) && !is_value(name) && is_value(cell)
        };
        let labels_row =
            |row: usize| names[row_index].iter().zip(rows[row].cells()).any(is_column_label);
        !has_value[row_index] || data_rows_below(row_index).next().is_some_and(labels_row)
    };
    let first_data_row =
        (0..rows.len()).find(|&row_index| has_value[row_index] && !is_comment(row_index));
    let best = if let Some(line) = options.header_line {
        Some(rows.iter().position(|row| row.line() == line)?)
    } else if match_counts.iter().any(|&count| count > 0) {
        (0..rows.len())
            .rev()
            .filter(|&row_index| match_counts[row_index] > 0)
            .max_by_key(|&row_index| (match_counts[row_index], score_shape(row_index)))
    } else {
        let data_start = (0..rows.len()).find(|&row_index| {
            score_shape(row_index) == 2 * MIN_DATA_RUN && !is_header_like(row_index)
        });
        let candidates = (0..data_start.unwrap_or(rows.len()))
            .rev()
            .filter(|&row_index| score_shape(row_index) > 0 && is_header_like(row_index));
        let best = candidates.max_by_key(|&row_index| {
            (score_shape(row_index), rows[row_index].non_empty_cells().count())
        });
        best.or(
            (0..rows.len()).find(|&row_index| first_data_row.is_none() && !is_comment(row_index))
        )
    };
    // The table starts at the first header, even if a later header adds or reorders names.
    let is_earlier_header = |row_index: usize, best: usize| {
        let is_subset = || names[row_index].iter().all(|name| names[best].contains(name));
        row_index == best
            || match_counts[row_index] == match_counts[best]
                && names[row_index].len() > 1
                && score_shape(row_index) > 0
                && is_subset()
    };
    let row_index = best.map_or(first_data_row, |best| {
        (0..=best).find(|&row_index| is_earlier_header(row_index, best))
    })?;
    let is_named = best.is_some();
    let names =
        names[row_index].iter().map(|&name| if is_named { name } else { "" }.into()).collect();
    Some(Header {
        row_index,
        is_named,
        names,
        match_count: match_counts[row_index],
        precedes_data: score_shape(row_index) > 0,
    })
}
