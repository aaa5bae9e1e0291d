//! The shape of the data rows, used to classify other rows.

use std::collections::HashSet;

use crate::grid::{Grid, Row, SAMPLE_ROWS};
use crate::header::Header;
use crate::limits::MAX_COLUMNS;
use crate::missing::MissingTokens;
use crate::timestamp::is_value;
use crate::units::is_unit;

pub(super) struct RowProfile<'a> {
    missing: &'a MissingTokens,
    /// The columns that mostly contain numbers or times.
    pub value_columns: Vec<usize>,
    /// The maximum cell count of a data row.
    pub column_count: usize,
}

impl<'a> RowProfile<'a> {
    /// Infers the profile from the first contiguous run of rows that contain values.
    pub fn infer(grid: &Grid, header: &Header, missing: &'a MissingTokens) -> Self {
        let start = header.row_index + usize::from(header.is_named);
        let has_value = |row: &Row| row.cells().any(is_value);
        let continues_data =
            |row: &Row| has_value(row) || row.cells().all(|cell| missing.matches(cell));
        let rows = grid.rows(start..start + SAMPLE_ROWS);
        let rows = rows.filter(|row| has_value(row) || !row.get(0).starts_with('#'));
        let rows: Vec<Row> =
            rows.skip_while(|row| !has_value(row)).take_while(continues_data).collect();
        let column_count =
            rows.get(rows.len() / 3).map_or(0, |row| row.len()).max(header.names.len());
        // Values weigh more than text, so that one footer cannot outvote one data row.
        let vote =
            |cell: &str| if is_value(cell) { 3 } else { -2 * i32::from(!missing.matches(cell)) };
        let sum_votes = |column| rows.iter().map(|row| vote(row.get(column))).sum::<i32>();
        let value_columns =
            (0..column_count.min(MAX_COLUMNS)).filter(|&column| sum_votes(column) > 0).collect();
        Self { missing, value_columns, column_count }
    }

    pub fn is_text(&self, cell: &str) -> bool {
        !self.missing.matches(cell) && !is_value(cell)
    }

    pub fn starts_with_value_column(&self) -> bool {
        self.value_columns.first() == Some(&0)
    }

    /// Whether `row` includes the last value column and has at most `column_count` cells.
    pub fn has_data_shape(&self, row: Row) -> bool {
        self.value_columns.last() < Some(&row.len()) && row.trimmed_len() <= self.column_count
    }

    fn value_cells<'r>(&self, row: Row<'r>) -> impl Iterator<Item = &'r str> {
        let columns = self.value_columns.iter().take_while(move |&&column| column < row.len());
        columns.map(move |&column| row.get(column))
    }

    /// Counts the text cells and the values in the value columns of `row`.
    pub fn count_text_and_values(&self, row: Row) -> (usize, usize) {
        let text_count = self.value_cells(row).filter(|cell| self.is_text(cell)).count();
        (text_count, self.value_cells(row).filter(|cell| is_value(cell)).count())
    }

    /// Whether `row` is a comment. A leading `#` is not sufficient: `#N/A` is a cell, as is `# 1`
    /// in a text column.
    pub fn is_comment(&self, row: Row) -> bool {
        let Some(suffix) = row.get(0).strip_prefix('#') else { return false };
        let (text_count, value_count) = self.count_text_and_values(row);
        let has_data = value_count > 0 || text_count == 0 && row.non_empty_cells().count() > 1;
        if suffix.is_empty() || suffix.starts_with([' ', '#']) {
            !has_data || !self.has_data_shape(row) || self.starts_with_value_column()
        } else {
            !has_data && self.column_count > 1 && self.is_text(row.get(0))
        }
    }

    /// Whether `row`, below the header, contains units, descriptions or a separator line.
    pub fn continues_header(&self, row: Row) -> bool {
        let is_dashes = |cell: &str| cell.chars().all(|character| "-–=_:+ ".contains(character));
        // A first cell of one dash indicates a row of missing values.
        let is_separator_line = row.non_empty_cells().all(is_dashes) && row.get(0) != "-";
        let (text_count, value_count) = self.count_text_and_values(row);
        let unit_count = self.value_cells(row).filter(|cell| is_unit(cell)).count();
        let has_distinct_cells = || self.value_cells(row).collect::<HashSet<_>>().len() > 1;
        is_separator_line
            || unit_count > value_count && unit_count * 2 >= text_count
            || value_count == 0 && text_count > 1 && has_distinct_cells()
    }
}
