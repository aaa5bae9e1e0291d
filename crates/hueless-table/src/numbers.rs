//! Numeric columns: resolves the decimal separator and rejects ambiguous values.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::{Error, Hint, Result, quote};
use crate::grid::{SAMPLE_ROWS, Source};
use crate::number_parser::{self, DecimalSeparator, NumberFormat};
use crate::table::{ColumnData, ParsedNumbers, Table};
use crate::{sentinels, units};

impl Table {
    /// Returns the values of `column`, with NaN for missing ones. Booleans are 1 and 0, and a unit
    /// common to all cells is ignored.
    ///
    /// # Errors
    /// The column contains text, an infinite value, or a number such as `1,234` whose separator is
    /// ambiguous. In a file, a repeated sentinel such as -9999 is also an error.
    pub fn numbers(&self, column: usize) -> Result<Cow<'_, [f64]>> {
        let values = self.numbers_with_sentinels(column)?;
        if self.source != Source::Memory
            && !self.missing.skips_sentinel_check
            && let Some(sentinels::SentinelCandidate { value: sentinel, count, nearest }) =
                sentinels::find_sentinel(&values)
        {
            let row = values.iter().position(|&value| value == sentinel).unwrap_or(0);
            let sentinel =
                if sentinel.abs() < 1e16 { sentinel.to_string() } else { format!("{sentinel:e}") };
            let frequency = if count == 1 { "once".into() } else { format!("{count} times") };
            let reason = format!(
                "looks like a sentinel for a missing value: it occurs {frequency}, far from the other \
                 values (the nearest is {nearest})"
            );
            return Err(self.cell_error(row, column, reason).with_hint(Hint::Sentinel(sentinel)));
        }
        Ok(values)
    }

    pub(crate) fn numbers_with_sentinels(&self, column: usize) -> Result<Cow<'_, [f64]>> {
        let values = match &self.columns[column] {
            ColumnData::Numbers(values) => Cow::Borrowed(&values[..]),
            ColumnData::Instants { .. } => {
                let name = quote(&self.names[column]);
                return Err(Error::invalid_format(format!(
                    "column {name} contains dates, not numbers"
                )));
            }
            ColumnData::Cells { parsed, .. } => {
                self.prepare_numbers(&[column]);
                self.resolve_separators(
                    column,
                    parsed.get().expect("prepare_numbers parsed the column"),
                )?
            }
        };
        // `count` is vectorized and `position` is not.
        if values.iter().filter(|value| value.is_infinite()).count() == 0 {
            return Ok(values);
        }
        let row = values.iter().position(|value| value.is_infinite()).unwrap_or(0);
        let hint = Hint::Missing(self.cell(row, column).into());
        Err(self.cell_error(row, column, "is infinite").with_hint(hint))
    }

    /// Parses `cell`. A missing value yields NaN and `NumberFormat::NoSeparator`.
    #[inline(always)]
    fn parse_cell(&self, cell: &str, unit: Option<&str>) -> (f64, NumberFormat) {
        let parsed = match unit {
            None => number_parser::parse(cell),
            Some(unit) => units::parse_quantity(cell, unit),
        };
        match parsed {
            _ if self.missing.is_declared(cell) => (f64::NAN, NumberFormat::NoSeparator),
            Some((value, _)) if self.missing.matches_number(value) => {
                (f64::NAN, NumberFormat::NoSeparator)
            }
            Some(number) => number,
            _ if self.missing.matches(cell) => (f64::NAN, NumberFormat::NoSeparator),
            _ => (f64::NAN, NumberFormat::NotNumeric),
        }
    }

    fn detect_unit(&self, column: usize) -> Option<String> {
        units::find_common_unit(self.non_missing_cells(column, 1).take(5))
    }

    /// Parses `columns` in one pass and caches the result, which speeds up [`Table::numbers`]. It
    /// does not validate them.
    pub fn prepare_numbers(&self, columns: &[usize]) {
        let unparsed = columns.iter().filter_map(|&index| match &self.columns[index] {
            ColumnData::Cells { grid, column, parsed } if parsed.get().is_none() => {
                Some((grid, *column, parsed, self.detect_unit(index)))
            }
            _ => None,
        });
        for same_grid in unparsed.collect::<Vec<_>>().chunk_by(|a, b| Arc::ptr_eq(a.0, b.0)) {
            let columns: Vec<usize> = same_grid.iter().map(|cells| cells.1).collect();
            let seen_formats: Vec<[AtomicBool; NumberFormat::COUNT]> =
                columns.iter().map(|_| Default::default()).collect();
            let values = same_grid[0].0.map_columns(
                &columns,
                #[inline(always)]
                |position, cell| {
                    let (value, number_format) =
                        self.parse_cell(cell, same_grid[position].3.as_deref());
                    // An unconditional store would cause cache-line contention between threads.
                    if !seen_formats[position][number_format.index()].load(Relaxed) {
                        seen_formats[position][number_format.index()].store(true, Relaxed);
                    }
                    value
                },
            );
            for (((.., parsed, unit), values), seen_formats) in
                same_grid.iter().zip(values).zip(seen_formats)
            {
                let seen_formats = seen_formats.map(AtomicBool::into_inner);
                parsed.get_or_init(|| ParsedNumbers { values, unit: unit.clone(), seen_formats });
            }
        }
    }

    fn resolve_separators<'a>(
        &self,
        column: usize,
        parsed: &'a ParsedNumbers,
    ) -> Result<Cow<'a, [f64]>> {
        let ParsedNumbers { values, unit, seen_formats } = parsed;
        let has_format = |number_format: NumberFormat| seen_formats[number_format.index()];
        let parse = |cell: &str| self.parse_cell(cell, unit.as_deref());
        let row_has_format = |row, number_format| parse(&self.cell(row, column)).1 == number_format;
        let find_first_row = |number_format| {
            (0..self.row_count).find(|&row| row_has_format(row, number_format)).unwrap_or(0)
        };
        if has_format(NumberFormat::NotNumeric) {
            let count = (0..self.row_count)
                .filter(|&row| row_has_format(row, NumberFormat::NotNumeric))
                .count();
            return Err(self.non_numeric_error(
                find_first_row(NumberFormat::NotNumeric),
                column,
                count,
            ));
        }
        let separators = [DecimalSeparator::Point, DecimalSeparator::Comma];
        if separators.iter().all(|&separator| has_format(NumberFormat::Unambiguous(separator))) {
            let [point, comma] =
                separators.map(|separator| find_first_row(NumberFormat::Unambiguous(separator)));
            let (earlier, later) = (point.min(comma), point.max(comma));
            let (other, location) =
                (quote(&self.cell(earlier, column)), self.format_location(earlier));
            let reason =
                format!("and {other} on {location} use different decimal separators; use one");
            return Err(self.cell_error(later, column, reason));
        }
        let column_separator = separators
            .into_iter()
            .find(|&separator| has_format(NumberFormat::Unambiguous(separator)));
        let mut grouped_formats = Vec::new();
        for separator in separators
            .into_iter()
            .filter(|&separator| has_format(NumberFormat::Ambiguous(separator)))
        {
            match self.is_decimal(separator, column_separator) {
                Some(true) => {}
                Some(false) => grouped_formats.push(NumberFormat::Ambiguous(separator)),
                None => {
                    let row = find_first_row(NumberFormat::Ambiguous(separator));
                    let (fraction, integer) =
                        (values[row], number_parser::reinterpret_as_thousands(values[row]));
                    let reason = format!(
                        "could be {fraction} or {integer}, and the file does not show which. Save it \
                         with decimal points, no thousands separators, and commas between columns"
                    );
                    return Err(self.cell_error(row, column, reason));
                }
            }
        }
        if grouped_formats.is_empty() {
            return Ok(values.into());
        }
        let parse_grouped = |cell: &str| match parse(cell) {
            (value, number_format) if grouped_formats.contains(&number_format) => {
                number_parser::reinterpret_as_thousands(value)
            }
            (value, _) => value,
        };
        let mask_missing =
            |value| if self.missing.matches_number(value) { f64::NAN } else { value };
        Ok(self.map_cells(column, |cell| mask_missing(parse_grouped(cell))).into())
    }

    /// Whether `separator` is decimal in `1.234` or `1,234`, or `None` if that is ambiguous.
    /// `column_separator` is the one that the column's unambiguous cells use.
    pub(crate) fn is_decimal(
        &self,
        separator: DecimalSeparator,
        column_separator: Option<DecimalSeparator>,
    ) -> Option<bool> {
        if column_separator == Some(separator) {
            return Some(true);
        }
        let (file_has_points, file_has_commas) = self.decimal_separators();
        let has_points = file_has_points || column_separator == Some(DecimalSeparator::Point);
        let has_commas = file_has_commas || column_separator == Some(DecimalSeparator::Comma);
        let delimiter = self.source.delimiter();
        // Locales with decimal commas use semicolons as the delimiter.
        let uses_semicolons = delimiter == Some(b';');
        let has_conflict = column_separator.is_some() || delimiter.is_some() && has_commas;
        match separator {
            DecimalSeparator::Comma if has_points == has_commas => {
                (uses_semicolons && !has_points).then_some(true)
            }
            DecimalSeparator::Comma => Some(has_commas),
            _ if has_commas && !has_points && delimiter.is_some_and(|byte| byte != b',') => {
                Some(false)
            }
            _ if has_conflict || uses_semicolons && !has_points => None,
            _ => Some(true),
        }
    }

    /// Whether the first rows of the numeric columns contain unambiguous decimal points and
    /// unambiguous decimal commas.
    pub(crate) fn decimal_separators(&self) -> (bool, bool) {
        *self.decimal_separators.get_or_init(|| self.detect_decimal_separators())
    }

    fn detect_decimal_separators(&self) -> (bool, bool) {
        let (mut has_points, mut has_commas) = (false, false);
        let is_text = |&column: &usize| matches!(self.columns[column], ColumnData::Cells { .. });
        for column in (0..self.columns.len()).filter(is_text) {
            let unit = self.detect_unit(column);
            let get_format = |row| self.parse_cell(&self.cell(row, column), unit.as_deref()).1;
            let formats: Vec<NumberFormat> =
                (0..self.row_count.min(SAMPLE_ROWS)).map(get_format).collect();
            if !formats.contains(&NumberFormat::NotNumeric) {
                has_points |= formats.contains(&NumberFormat::Unambiguous(DecimalSeparator::Point));
                has_commas |= formats.contains(&NumberFormat::Unambiguous(DecimalSeparator::Comma));
            }
        }
        (has_points, has_commas)
    }

    fn non_numeric_error(&self, row: usize, column: usize, count: usize) -> Error {
        let cell = self.cell(row, column).into_owned();
        let has_unit = units::extract_unit(&cell).is_some();
        let is_number = has_unit || number_parser::parse(&cell).is_some();
        let is_quantity = has_unit && count > 1 || is_number && self.detect_unit(column).is_some();
        let (reason, hint) = match cell {
            _ if units::is_censored(&cell) => {
                ("is a censored value, not a number", Hint::Censored(cell))
            }
            _ if cell.starts_with('=') => ("is a formula, not a number", Hint::PlainNumbers),
            _ if is_quantity => ("is in a column with no single unit", Hint::PlainNumbers),
            _ => ("is not a number", Hint::Missing(cell)),
        };
        let count_suffix = if count > 1 { format!(" ({count} such cells)") } else { String::new() };
        let error = self.cell_error(row, column, format!("{reason}{count_suffix}")).with_hint(hint);
        self.check_cell_readable(row, column).err().unwrap_or(error)
    }
}
