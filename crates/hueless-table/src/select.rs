//! Row selection.

use std::sync::Arc;

use crate::error::Result;
use crate::grid::Grid;
use crate::table::{ColumnData, Table};

fn gather<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}

impl Table {
    /// Copies `rows` into a new table. The copy inherits this table's decimal separators and skips
    /// sentinel detection. `time_format` is this table's [`crate::Times::format`], if any.
    pub fn select_rows(&self, rows: &[usize], time_format: Option<&str>) -> Result<Table> {
        let mut columns = Vec::new();
        for data in &self.columns {
            columns.push(match data {
                ColumnData::Numbers(values) => ColumnData::Numbers(gather(values, rows)),
                ColumnData::Instants { seconds, offsets } => ColumnData::Instants {
                    seconds: gather(seconds, rows),
                    offsets: offsets.as_ref().map(|offsets| gather(offsets, rows)),
                },
                ColumnData::Cells { grid, column, .. } => {
                    let mut copy = Grid::default();
                    for row in rows.iter().map(|&row| grid.row(row)) {
                        copy.push_row(row.line(), &[row.get(*column)])?;
                    }
                    ColumnData::from_grid(Arc::new(copy), 0)
                }
            });
        }
        Ok(Table {
            names: self.names.clone(),
            row_count: rows.len(),
            warnings: Vec::new(),
            columns,
            source: self.source.clone(),
            missing: self.missing.clone().without_sentinel_check(),
            time_format: self.time_format.clone().or(time_format.map(String::from)),
            decimal_separators: self.decimal_separators().into(),
            ..*self
        })
    }
}
