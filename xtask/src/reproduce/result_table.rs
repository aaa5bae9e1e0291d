//! A small table of results, to print or to save as CSV.

use anyhow::Result;
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Text(String),
    Count(usize),
    Number(f64),
    Blank,
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<usize> for Cell {
    fn from(count: usize) -> Self {
        Self::Count(count)
    }
}

impl From<f64> for Cell {
    fn from(number: f64) -> Self {
        if number.is_nan() { Self::Blank } else { Self::Number(number) }
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Blank, Into::into)
    }
}

/// Formats `number` with `digits` significant digits, without trailing zeros.
pub fn format_significant(number: f64, digits: usize) -> String {
    let rounded: f64 = format!("{number:.*e}", digits - 1).parse().unwrap_or(number);
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) {
        format!("{rounded}")
    } else {
        format!("{rounded:e}")
    }
}

impl Cell {
    fn format(&self, digits: usize) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Count(count) => count.to_string(),
            Self::Number(number) => format_significant(*number, digits),
            Self::Blank => String::new(),
        }
    }
}

/// Builds an array of cells from values of mixed types.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { [$($crate::reproduce::result_table::Cell::from($cell)),*] };
}
pub(super) use row;

#[derive(Clone, Debug)]
pub struct ResultTable {
    caption: String,
    header: Vec<String>,
    rows: Vec<Vec<Cell>>,
}

impl ResultTable {
    /// Creates an empty table. `caption` is printed above it, and omitted from the CSV.
    pub fn new(caption: impl Into<String>, header: impl IntoIterator<Item: Into<String>>) -> Self {
        let header = header.into_iter().map(Into::into).collect();
        Self { caption: caption.into(), header, rows: Vec::new() }
    }

    /// Creates a table from named `columns` of equal length.
    pub fn from_columns<'a>(columns: impl IntoIterator<Item = (&'a str, &'a [f64])>) -> Self {
        let (names, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let mut table = Self::new("", names);
        for index in 0..columns[0].len() {
            table.push(columns.iter().map(|column| column[index].into()));
        }
        table
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        let row = Vec::from_iter(row);
        assert_eq!(row.len(), self.header.len(), "one cell per column");
        self.rows.push(row);
    }

    fn format_rows(&self, digits: usize) -> Vec<Vec<String>> {
        let rows = self.rows.iter().map(|row| row.iter().map(|cell| cell.format(digits)).collect());
        std::iter::once(self.header.clone()).chain(rows).collect()
    }

    pub fn to_csv(&self) -> Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        self.format_rows(8).iter().try_for_each(|line| writer.write_record(line))?;
        Ok(String::from_utf8(writer.into_inner()?)?)
    }

    /// Returns column `name` of the rows that begin with `key`, with NaN for non-numeric cells.
    #[cfg(test)]
    pub fn get_column(&self, key: &[Cell], name: &str) -> Vec<f64> {
        let index = self.header.iter().position(|header| header == name).expect(name);
        let to_number = |row: &Vec<Cell>| match row[index] {
            Cell::Number(number) => number,
            Cell::Count(count) => count as f64,
            _ => f64::NAN,
        };
        let numbers: Vec<_> =
            self.rows.iter().filter(|row| row.starts_with(key)).map(to_number).collect();
        assert!(!numbers.is_empty(), "no row begins with {key:?}");
        numbers
    }
}

impl fmt::Display for ResultTable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.caption.lines().try_for_each(|line| writeln!(formatter, "{line}"))?;
        let lines = self.format_rows(4);
        for line in &lines {
            let padded = line.iter().enumerate().map(|(column, cell)| {
                let width =
                    lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
                format!("  {cell:width$}")
            });
            writeln!(formatter, "{}", padded.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}
