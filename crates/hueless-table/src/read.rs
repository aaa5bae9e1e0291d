//! Entry points for reading a table.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, Result, check_limit};
use crate::grid::Source;
use crate::limits::MAX_ROWS;
use crate::missing::MissingTokens;
use crate::options::ReadOptions;
use crate::table::{ColumnData, Table};
use crate::{layout, text, workbook};

impl Table {
    /// Reads delimited text or an xlsx workbook. The format is detected from the content.
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Table> {
        let name = path.display().to_string();
        read_table(File::open(path).map_err(|error| Error::io(&name, error))?, &name, options)
    }

    /// Reads a table from the bytes of a file, such as standard input.
    pub fn from_bytes(bytes: Vec<u8>, options: &ReadOptions) -> Result<Table> {
        read_table(&bytes[..], "the input", options)
    }
}

fn read_table(mut reader: impl Read, name: &str, options: &ReadOptions) -> Result<Table> {
    let _span = tracing::info_span!("read_table", file = name).entered();
    let to_io_error = |error| Error::io(name, error);
    let mut bytes = Vec::new();
    reader.by_ref().take(8).read_to_end(&mut bytes).map_err(to_io_error)?;
    let (mut grid, source) = if bytes.starts_with(b"PK\x03\x04") {
        reader.read_to_end(&mut bytes).map_err(to_io_error)?;
        workbook::read_workbook(&bytes, options.sheet.as_deref())?
    } else if let Some(format) = detect_unsupported_format(&bytes) {
        return Err(Error::invalid_format(format!(
            "{name} is {format}; only plain text and xlsx are supported"
        )));
    } else {
        let (grid, delimiter) = text::read_delimited(bytes.chain(reader), name, options)?;
        (grid, Source::Text(delimiter))
    };
    let layout = layout::detect_layout(&mut grid, &source, options)?;
    check_limit(grid.len(), MAX_ROWS, "rows")?;
    let grid = Arc::new(grid);
    Ok(Table {
        columns: layout
            .columns
            .iter()
            .map(|&column| ColumnData::from_grid(grid.clone(), column))
            .collect(),
        names: layout.names,
        row_count: grid.len(),
        warnings: layout.warnings,
        has_row_names: layout.has_row_names,
        may_have_decoding_errors: grid.has_invalid_bytes() || options.encoding.is_some(),
        source,
        missing: MissingTokens::new(&options.na),
        time_format: options.time_format.clone(),
        ..Table::default()
    })
}

fn detect_unsupported_format(magic_bytes: &[u8]) -> Option<&'static str> {
    match magic_bytes {
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Some("an old xls or a password-protected workbook"),
        [0x1f, 0x8b, ..] => Some("compressed with gzip"),
        [b'P', b'A', b'R', b'1', 0x15, ..] => Some("a Parquet file"),
        [b'{', b'"' | b'\r' | b'\n', ..] | [b'[', b'{' | b'\r' | b'\n', ..] => Some("JSON"),
        _ => None,
    }
}
