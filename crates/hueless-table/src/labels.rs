//! Categorical encoding of a column.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::error::Result;
use crate::names::normalize_name;
use crate::number_parser::{self, DecimalSeparator, NumberFormat};
use crate::table::Table;

/// A categorical column: its distinct levels and each row's level index.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Labels {
    /// The distinct values, sorted as strings.
    pub levels: Vec<String>,
    /// Each row's index into `levels`; `None` where the value is missing.
    pub codes: Vec<Option<u32>>,
}

impl Labels {
    /// Creates labels from sorted `levels` and each row's index into them.
    pub fn new(levels: Vec<String>, codes: Vec<Option<u32>>) -> Self {
        Self { levels, codes }
    }

    /// Returns two levels that differ only in case, whitespace or Unicode normalization, if any.
    pub fn find_similar_levels(&self) -> Option<(&String, &String)> {
        let mut levels_by_name = HashMap::new();
        self.levels
            .iter()
            .find_map(|level| Some((levels_by_name.insert(normalize_name(level), level)?, level)))
    }
}

impl Table {
    /// Encodes `column` as categories. Numbers are normalized (`1002.0` equals `1002`) and booleans
    /// become `1` and `0`, so a file and an in-memory table of the same values have equal labels.
    ///
    /// # Errors
    /// A cell contains invalid bytes or an unevaluated formula, either of which could merge levels.
    pub fn labels(&self, column: usize) -> Result<Labels> {
        // Each distinct cell text is identified by the first row that contains it.
        let mut first_row_by_cell: HashMap<Cow<str>, usize> = HashMap::new();
        let get_first_row =
            |row| *first_row_by_cell.entry(self.cell(row, column)).or_insert(row) as u32;
        let first_rows: Vec<u32> = (0..self.row_count).map(get_first_row).collect();
        let mut label_rows: Vec<(String, usize)> = first_row_by_cell
            .iter()
            .filter_map(|(cell, &row)| Some((self.normalize_label(cell)?, row)))
            .collect();
        label_rows.sort_unstable();
        let mut levels = Vec::new();
        let mut codes = vec![None; self.row_count];
        for (label, row) in label_rows {
            self.check_cell_readable(row, column)?;
            if levels.last() != Some(&label) {
                levels.push(label);
            }
            codes[row] = Some(levels.len() as u32 - 1);
        }
        Ok(Labels { levels, codes: first_rows.iter().map(|&row| codes[row as usize]).collect() })
    }

    fn normalize_label(&self, cell: &str) -> Option<String> {
        // "None" is a common category: no treatment, no precipitation.
        if self.missing.matches(cell) && !cell.eq_ignore_ascii_case("none") {
            return None;
        }
        Some(self.parse_numeric_label(cell).map_or_else(
            || cell.replace(['\u{a0}', '\u{202f}'], " "),
            |number| (number + 0.0).to_string(),
        ))
    }

    /// Parses `cell` as a number, unless doing so could merge two distinct identifiers.
    fn parse_numeric_label(&self, cell: &str) -> Option<f64> {
        const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;
        let (value, number_format) = number_parser::parse(cell)?;
        let is_exponent_like_id = cell.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && cell.starts_with(|first: char| first.is_ascii_digit())
            && cell.contains(['e', 'E']);
        match number_format {
            _ if is_exponent_like_id || value.abs() >= MAX_EXACT_INTEGER => None,
            NumberFormat::Ambiguous(separator) => match self.is_decimal(separator, None) {
                Some(true) => Some(value),
                Some(false) => Some(number_parser::reinterpret_as_thousands(value)),
                None => (separator == DecimalSeparator::Point).then_some(value),
            },
            _ => Some(value),
        }
    }
}
