//! Layout detection: locates the header, the data rows and the columns in a file.

mod footer;
mod profile;
mod ragged;
mod sections;

use crate::error::{Error, Hint, Result, check_limit, quote};
use crate::grid::{Grid, Row, SAMPLE_ROWS, Source};
use crate::header::{self, RequestedColumns};
use crate::limits::MAX_COLUMNS;
use crate::missing::MissingTokens;
use crate::options::ReadOptions;
use crate::timestamp::is_value;
use profile::RowProfile;

/// Maximum number of warnings about skipped lines.
const MAX_WARNINGS: usize = 5;

pub(crate) struct Layout {
    pub names: Vec<String>,
    /// The grid column index of each name.
    pub columns: Vec<usize>,
    pub has_row_names: bool,
    pub warnings: Vec<String>,
}

/// Detects the layout of `grid` and removes every row that is not data.
pub(crate) fn detect_layout(
    grid: &mut Grid,
    source: &Source,
    options: &ReadOptions,
) -> Result<Layout> {
    let delimiter = source.delimiter();
    let first_line = options.header_line.unwrap_or(0);
    if first_line > 1 {
        grid.retain(|row| row.line() >= first_line);
    }
    let sample: Vec<Row> = grid.rows(0..grid.len().min(SAMPLE_ROWS)).collect();
    let Some(mut header) = header::find_header(&sample, options, delimiter) else {
        let Some(line) = options.header_line else {
            return Err(Error::invalid_format("the file is empty"));
        };
        return Err(Error::invalid_format(
            source.format_location(line) + " contains no column names",
        )
        .with_hint(Hint::Layout));
    };
    let missing = MissingTokens::new(&options.na);
    let profile = RowProfile::infer(grid, &header, &missing);

    let mut warnings = Vec::new();
    let mut warn_skipped = |row: Row, reason: &str| {
        let first_cell = quote(row.non_empty_cells().next().unwrap_or_default());
        let location = source.format_location(row.line());
        warnings
            .push(format!("{location}, which starts with {first_cell}, is skipped as {reason}"));
    };
    let header_line = grid.row(header.row_index).line();
    let requested = RequestedColumns::new(options, delimiter);
    let has_comments = delimiter.is_some() && grid.contains_byte(b'#');
    grid.retain(|row| {
        if !has_comments || !profile.is_comment(row) || row.line() == header_line {
            return true;
        }
        if row.line() > header_line && row.cells().any(is_value) {
            warn_skipped(row, "a comment");
        }
        let names = requested.extract_names(row);
        header.match_count > 1
            && names.len() == header.names.len()
            && requested.count_matches(&names) == header.match_count
    });
    header.row_index = grid.rows(0..grid.len()).take_while(|row| row.line() < header_line).count();

    let sections = sections::find_sections(grid, &header, &profile);
    let unit_rows = header.row_index + 1..sections[0].start;
    grid.rows(unit_rows).for_each(|row| warn_skipped(row, "part of the header"));
    for (index, section) in sections.iter().enumerate() {
        let next = sections.get(index + 1).map(|next| next.start);
        let reason = if next.is_some() { "part of a repeated header" } else { "a footer" };
        grid.rows(section.end..next.unwrap_or(grid.len()))
            .for_each(|row| warn_skipped(row, reason));
    }
    if warnings.len() > MAX_WARNINGS {
        let omitted_count = warnings.drain(MAX_WARNINGS - 1..).count();
        warnings.push(format!("{omitted_count} more lines are skipped"));
    }
    let mut is_data = vec![false; grid.len()];
    sections.into_iter().for_each(|section| is_data[section].fill(true));
    let mut is_data = is_data.into_iter();
    grid.retain(|_| is_data.next() == Some(true));
    if grid.len() == 0 {
        return Err(Error::invalid_format("the file has a header but no rows of data"));
    }

    let mut names = header.names;
    if !header.is_named {
        names.resize(profile.column_count, String::new());
        warnings.push("the file has no header, so its columns are column1, column2, …".into());
    }
    if let Some(delimiter) = delimiter {
        if header.is_named && ragged::has_row_names(grid, names.len(), delimiter) {
            names.insert(0, String::new());
        } else if names[0] == "#" && ragged::has_comment_prefix(grid, names.len()) {
            names.remove(0);
        }
        ragged::check_row_lengths(grid, &names, &profile, delimiter)?;
    }
    tracing::debug!(header_line, has_header = header.is_named, delimiter = ?delimiter.map(char::from), row_count = grid.len(), "detected layout");
    Ok(Layout { warnings, ..name_columns(grid, names, header.is_named)? })
}

/// Names the columns, and drops empty unnamed ones and the row index that pandas and R write.
fn name_columns(grid: &Grid, names: Vec<String>, is_named: bool) -> Result<Layout> {
    let rows = || grid.rows(0..grid.len());
    let mut is_retained: Vec<bool> = names.iter().map(|name| !name.is_empty()).collect();
    let unnamed: Vec<usize> = (0..names.len()).filter(|&column| !is_retained[column]).collect();
    for row in rows() {
        is_retained.resize(is_retained.len().max(row.len()), false);
        let unnamed_in_row = unnamed.iter().copied().take_while(|&column| column < row.len());
        for column in unnamed_in_row.chain(names.len()..row.len()) {
            is_retained[column] = is_retained[column] || !row.get(column).is_empty();
        }
    }
    let is_indexed = is_named && names.len() > 1 && matches!(&*names[0], "" | "Unnamed: 0");
    let counts_from = |first: usize| {
        rows().zip(first..).all(|(row, expected_index)| row.get(0).parse() == Ok(expected_index))
    };
    is_retained[0] &= !(is_indexed && (counts_from(0) || counts_from(1)));
    let columns: Vec<usize> =
        (0..is_retained.len()).filter(|&column| is_retained[column]).collect();
    check_limit(columns.len(), MAX_COLUMNS, "columns")?;
    let get_name = |&column: &usize| match names.get(column).filter(|name| !name.is_empty()) {
        Some(name) => name.replace("\r\n", " ").replace(['\r', '\n'], " "),
        None => format!("column{}", column + 1),
    };
    let names = columns.iter().map(get_name).collect();
    let has_row_names = is_indexed && is_retained[0];
    Ok(Layout { names, has_row_names, columns, warnings: Vec::new() })
}
