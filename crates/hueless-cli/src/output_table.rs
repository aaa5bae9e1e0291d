//! CSV output of results, escaped against spreadsheet formula injection.

use hueless::{IntervalEstimates, Result};
use rayon::prelude::*;
use std::borrow::Cow;
use std::io;
use std::path::PathBuf;

/// Rows per chunk. Chunks are formatted in parallel.
const CHUNK_ROWS: usize = 4096;
const CHUNKS_PER_BATCH: usize = 32;

enum OutputColumn<'a> {
    Numbers(&'a [f64]),
    Text(Box<dyn Fn(usize) -> Cow<'a, str> + Sync + 'a>),
}

pub struct OutputTable<'a> {
    row_count: usize,
    names: Vec<String>,
    columns: Vec<OutputColumn<'a>>,
}

/// Prefixes `text` with an apostrophe if a spreadsheet would evaluate it as a formula.
fn escape_formula(text: &str) -> Cow<'_, str> {
    let is_number = || text.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite);
    let is_formula_like =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula_like && !is_number() { format!("'{text}").into() } else { text.into() }
}

impl<'a> OutputTable<'a> {
    pub fn new(row_count: usize) -> Self {
        Self { row_count, names: Vec::new(), columns: Vec::new() }
    }

    pub fn add_text_column(
        &mut self,
        name: &str,
        get_cell: impl Fn(usize) -> Cow<'a, str> + Sync + 'a,
    ) {
        self.names.push(name.to_owned());
        self.columns.push(OutputColumn::Text(Box::new(get_cell)));
    }

    /// Adds a numeric column. NaN is written as an empty cell.
    pub fn add_number_column(&mut self, name: String, values: &'a [f64]) {
        self.names.push(name);
        self.columns.push(OutputColumn::Numbers(values));
    }

    pub fn add_interval_columns(&mut self, name: &str, band: &'a IntervalEstimates) {
        self.add_number_column(format!("{name}_lo"), &band.low);
        self.add_number_column(format!("{name}_hi"), &band.high);
    }

    /// Adds the columns `name`, `name_lo` and `name_hi`.
    pub fn add_estimate_columns(&mut self, name: &str, band: &'a IntervalEstimates) {
        self.add_number_column(name.into(), &band.value);
        self.add_interval_columns(name, band);
    }

    /// Adds the fitted mean of `output` and its confidence interval.
    pub fn add_fit_columns(&mut self, output: &str, band: &'a IntervalEstimates) {
        self.add_estimate_columns(&format!("{output}_fit"), band);
    }

    fn format_rows(&self, rows: std::ops::Range<usize>, with_header: bool) -> io::Result<Vec<u8>> {
        let (mut writer, mut float_buffer) =
            (csv::Writer::from_writer(Vec::new()), zmij::Buffer::new());
        if with_header && rows.start == 0 {
            writer.write_record(self.names.iter().map(|name| escape_formula(name).into_owned()))?;
        }
        for row in rows {
            for column in &self.columns {
                match column {
                    OutputColumn::Numbers(values) => {
                        writer.write_field(if values[row].is_nan() {
                            ""
                        } else {
                            float_buffer.format(values[row])
                        })?
                    }
                    OutputColumn::Text(get_cell) => {
                        writer.write_field(escape_formula(&get_cell(row)).as_bytes())?
                    }
                }
            }
            writer.write_record(None::<&[u8]>)?;
        }
        writer.into_inner().map_err(csv::IntoInnerError::into_error)
    }

    pub fn write_to(&self, writer: &mut dyn io::Write, with_header: bool) -> io::Result<()> {
        let starts: Vec<usize> = (0..self.row_count.max(1)).step_by(CHUNK_ROWS).collect();
        for starts in starts.chunks(CHUNKS_PER_BATCH) {
            let format_chunk = |&start: &usize| {
                self.format_rows(start..self.row_count.min(start + CHUNK_ROWS), with_header)
            };
            let chunks: Vec<_> = starts.par_iter().map(format_chunk).collect();
            chunks.into_iter().try_for_each(|chunk| writer.write_all(&chunk?))?;
        }
        Ok(())
    }

    pub fn write(&self, path: Option<&PathBuf>) -> Result<()> {
        crate::files::write_output(path, |out| self.write_to(out, true))
    }
}
