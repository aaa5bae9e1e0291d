//! The table type and access to its cells.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use argument_checks::check_size;
use jiff::tz::Offset;
use rayon::prelude::*;

use crate::error::{Error, ErrorKind, Hint, Result, check_limit, quote};
use crate::grid::{Grid, Source};
use crate::limits::{MAX_COLUMNS, MAX_ROWS};
use crate::missing::MissingTokens;
use crate::number_parser::NumberFormat;
use crate::{names, workbook};

/// A column for [`Table::from_columns`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Column {
    /// NaN is missing.
    Numbers(Vec<f64>),
    /// Text, parsed in the same way as a file's cells.
    Text(Vec<Option<String>>),
    /// Dates and times.
    Instants {
        /// Seconds since 1970; NaN is missing.
        seconds: Vec<f64>,
        /// Each row's offset from UTC, in seconds.
        offsets: Option<Vec<i32>>,
    },
}

#[derive(Debug)]
pub(crate) enum ColumnData {
    Cells { grid: Arc<Grid>, column: usize, parsed: OnceLock<ParsedNumbers> },
    Numbers(Vec<f64>),
    Instants { seconds: Vec<f64>, offsets: Option<Vec<i32>> },
}

impl ColumnData {
    pub fn from_grid(grid: Arc<Grid>, column: usize) -> Self {
        Self::Cells { grid, column, parsed: OnceLock::new() }
    }
}

/// A column parsed as numbers, with every ambiguous separator treated as decimal.
#[derive(Debug)]
pub(crate) struct ParsedNumbers {
    pub values: Vec<f64>,
    pub unit: Option<String>,
    /// Whether each [`NumberFormat`] occurs in the column.
    pub seen_formats: [bool; NumberFormat::COUNT],
}

/// Named columns of equal length. Methods panic on a row or column index that is out of range.
#[derive(Debug, Default)]
pub struct Table {
    pub(crate) names: Vec<String>,
    pub(crate) row_count: usize,
    pub(crate) warnings: Vec<String>,
    pub(crate) has_row_names: bool,
    /// Whether U+FFFD may replace bytes that could not be decoded.
    pub(crate) may_have_decoding_errors: bool,
    pub(crate) columns: Vec<ColumnData>,
    pub(crate) source: Source,
    pub(crate) missing: MissingTokens,
    pub(crate) time_format: Option<String>,
    pub(crate) decimal_separators: OnceLock<(bool, bool)>,
}

impl Table {
    /// Builds a table from `columns` of equal length. Sentinel detection does not apply to them.
    pub fn from_columns(columns: Vec<(String, Column)>) -> Result<Table> {
        check_limit(columns.len(), MAX_COLUMNS, "columns")?;
        let mut table = Table::default();
        for (name, column) in columns {
            let (row_count, data) = convert_column(column)?;
            check_limit(row_count, MAX_ROWS, "rows")?;
            if let Some(first) = table.names.first().filter(|_| row_count != table.row_count) {
                let (first_name, expected) = (first.clone(), table.row_count);
                return Err(ErrorKind::LengthMismatch {
                    name,
                    actual: row_count,
                    first_name,
                    expected,
                }
                .into());
            }
            table.row_count = row_count;
            table.names.push(name);
            table.columns.push(data);
        }
        Ok(table)
    }

    /// The number of data rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The column names. An unnamed column is named after its 1-based position, such as `column3`.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Messages about skipped lines, such as units or totals, and about a missing header.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Returns the index of the column called `name`. Without an exact match, ignores case and
    /// whitespace.
    ///
    /// # Errors
    /// Several columns match, or none does, in which case the message suggests the closest name.
    pub fn find(&self, name: &str) -> Result<usize> {
        let result = names::find_column(&self.names, name);
        let candidates =
            result.as_ref().map_or(&self.names[..], |&index| &self.names[index..=index]);
        let Some(invalid_name) = candidates.iter().find(|name| self.has_decoding_errors(name))
        else {
            return result;
        };
        let prefix = result.err().map_or(String::new(), |error| format!("{error}; "));
        let reason = format!("{prefix}the name {} {DECODING_ERROR}", quote(invalid_name));
        Err(Error::from(ErrorKind::ColumnLookup { name: name.into(), reason })
            .with_hint(Hint::Encoding))
    }

    /// Returns the text of a cell, unquoted and trimmed. In an in-memory table, missing values are
    /// empty and instants are formatted as ISO 8601.
    pub fn cell(&self, row: usize, column: usize) -> Cow<'_, str> {
        assert!(row < self.row_count, "row must be less than {}, got {row}", self.row_count);
        match &self.columns[column] {
            ColumnData::Cells { grid, column, .. } => grid.row(row).get(*column).into(),
            ColumnData::Numbers(values) if values[row].is_nan() => "".into(),
            ColumnData::Instants { seconds, .. } if seconds[row].is_nan() => "".into(),
            ColumnData::Numbers(values) => values[row].to_string().into(),
            ColumnData::Instants { seconds, offsets } => {
                format_timestamp(seconds[row], offsets.as_ref().map(|offsets| offsets[row])).into()
            }
        }
    }

    /// Formats the 1-based source location of `row`: `line 17` in a text file, `row 17 of sheet
    /// "Data"` in a workbook, and `row 16` in an in-memory table.
    pub fn format_location(&self, row: usize) -> String {
        self.source.format_location(match self.columns.first() {
            Some(ColumnData::Cells { grid, .. }) => grid.row(row).line(),
            _ => row + 1,
        })
    }

    /// Iterates over the non-missing cells of `column` in every `step`th row.
    pub(crate) fn non_missing_cells(
        &self,
        column: usize,
        step: usize,
    ) -> impl Iterator<Item = Cow<'_, str>> {
        let cells = (0..self.row_count).step_by(step).map(move |row| self.cell(row, column));
        cells.filter(|cell| !self.missing.matches(cell))
    }

    pub(crate) fn map_cells<T: Clone + Default + Send>(
        &self,
        column: usize,
        parse: impl Fn(&str) -> T + Sync,
    ) -> Vec<T> {
        match &self.columns[column] {
            ColumnData::Cells { grid, column, .. } => {
                grid.map_columns(&[*column], |_, cell| parse(cell)).remove(0)
            }
            _ => (0..self.row_count)
                .into_par_iter()
                .map(|row| parse(&self.cell(row, column)))
                .collect(),
        }
    }

    /// Creates an error for one cell. `reason` continues a sentence whose subject is the value.
    pub(crate) fn cell_error(&self, row: usize, column: usize, reason: impl Display) -> Error {
        Error::from(ErrorKind::InvalidCell {
            location: self.format_location(row),
            column: self.names[column].clone(),
            value: self.cell(row, column).into_owned(),
            reason: reason.to_string(),
        })
    }

    /// Rejects a cell whose content is unavailable: an unevaluated formula or undecodable bytes.
    pub(crate) fn check_cell_readable(&self, row: usize, column: usize) -> Result<()> {
        let cell = self.cell(row, column);
        if cell == workbook::UNEVALUATED_FORMULA {
            let reason = "has no stored value. Open the workbook in a spreadsheet, and save it";
            return Err(self.cell_error(row, column, reason));
        }
        if self.has_decoding_errors(&cell) {
            return Err(self.cell_error(row, column, DECODING_ERROR).with_hint(Hint::Encoding));
        }
        Ok(())
    }

    fn has_decoding_errors(&self, text: &str) -> bool {
        self.may_have_decoding_errors && text.contains(char::REPLACEMENT_CHARACTER)
    }
}

const DECODING_ERROR: &str = "contains bytes that are invalid in the file's assumed encoding";

fn convert_column(column: Column) -> Result<(usize, ColumnData)> {
    Ok(match column {
        Column::Numbers(values) => (values.len(), ColumnData::Numbers(values)),
        Column::Instants { seconds, offsets } => {
            if let Some(offsets) = &offsets {
                check_size("offsets.len()", seconds.len(), offsets.len())?;
            }
            (seconds.len(), ColumnData::Instants { seconds, offsets })
        }
        Column::Text(cells) => {
            let mut grid = Grid::default();
            for (row, cell) in cells.iter().enumerate() {
                grid.push_row(row + 1, cell.as_slice())?;
            }
            (cells.len(), ColumnData::from_grid(Arc::new(grid), 0))
        }
    })
}

/// Formats Unix time `seconds` as ISO 8601, with microsecond precision.
fn format_timestamp(seconds: f64, offset: Option<i32>) -> String {
    let instant = jiff::Timestamp::from_microsecond((seconds * 1e6).round() as i64);
    match (instant, offset.map(Offset::from_seconds)) {
        (Ok(instant), None) => Offset::UTC.to_datetime(instant).to_string(),
        (Ok(instant), Some(Ok(offset))) => instant.display_with_offset(offset).to_string(),
        _ => seconds.to_string(),
    }
}
