//! Incremental reading of delimited text, as a sequence of tables.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use memchr::memrchr2;

use crate::error::{Error, Hint, Result, check_limit};
use crate::grid::{Grid, Row, SAMPLE_ROWS, Source};
use crate::header::RequestedColumns;
use crate::limits::{MAX_COLUMNS, MAX_LINE_BYTES};
use crate::missing::MissingTokens;
use crate::options::ReadOptions;
use crate::records::{NO_DELIMITER, WHITESPACE_DELIMITER, find_line_end, skip_lines, split_block};
use crate::table::{ColumnData, Table};
use crate::text::{DELIMITERS, decode_to_utf8, parse_preamble};
use crate::timestamp::is_value;

/// Bytes per read: the default capacity of a pipe.
const READ_BYTES: usize = 64 << 10;
/// Reads that may be buffered while the caller processes earlier rows.
const MAX_QUEUED_READS: usize = 8;

/// Reads the rows available from a stream in constant memory, and blocks only if there are none.
///
/// The header is the first line that contains at least half of [`ReadOptions::columns`]. Comments
/// and repeated headers are skipped. Sentinel values are not detected in a stream, so
/// [`ReadOptions::na`] must list them.
#[derive(Debug)]
pub struct StreamReader {
    receiver: Receiver<io::Result<Vec<u8>>>,
    options: ReadOptions,
    /// Unparsed text, which starts at line number `line`.
    pending: Vec<u8>,
    line: usize,
    /// Whether the last consumed line ended with a CR, whose LF may not have arrived yet.
    ends_with_cr: bool,
    header: Option<(Vec<String>, u8)>,
    has_data: bool,
    /// Whether earlier rows had unambiguous decimal points and decimal commas.
    decimal_separators: Option<(bool, bool)>,
}

impl StreamReader {
    /// Spawns a thread that reads `source` until end of input or until the reader is dropped.
    pub fn new(source: impl Read + Send + 'static, options: &ReadOptions) -> Result<Self> {
        let mut source = decode_to_utf8(source, options)?;
        let (sender, receiver) = sync_channel(MAX_QUEUED_READS);
        std::thread::spawn(move || {
            let mut buffer = vec![0; READ_BYTES];
            loop {
                let result =
                    source.read(&mut buffer).map(|byte_count| buffer[..byte_count].to_vec());
                let is_last = result.as_ref().map_or(true, Vec::is_empty);
                if sender.send(result).is_err() || is_last {
                    return;
                }
            }
        });
        Ok(Self {
            receiver,
            options: options.clone(),
            pending: Vec::new(),
            line: 1,
            ends_with_cr: false,
            header: None,
            has_data: false,
            decimal_separators: None,
        })
    }

    /// Returns the next rows, or `None` at end of input. The rows that precede an invalid line are
    /// returned before its error.
    pub fn next_table(&mut self) -> Result<Option<Table>> {
        loop {
            if let Some(table) = self.take_pending_rows()? {
                return Ok(Some(table));
            }
            check_limit(
                self.pending.len(),
                MAX_LINE_BYTES,
                format_args!("bytes in line {}", self.line),
            )?;
            let Ok(first) = self.receiver.recv() else { break };
            for result in [first].into_iter().chain(self.receiver.try_iter().take(MAX_QUEUED_READS))
            {
                let bytes = result.map_err(|error| Error::io("the input", error))?;
                self.pending.extend(if bytes.is_empty() { &b"\n"[..] } else { &bytes });
            }
        }
        if !self.pending.trim_ascii().is_empty() {
            return Err(Error::invalid_format(format!(
                "line {} has an unterminated quote",
                self.line
            )));
        }
        Ok(None)
    }

    fn consume_lines(&mut self, line_count: usize) {
        let end = skip_lines(&self.pending, line_count);
        self.ends_with_cr = self.pending[..end].ends_with(b"\r");
        self.pending.drain(..end);
        self.line += line_count;
    }

    /// Returns the column names and the delimiter if the first pending line is the header.
    fn parse_header(&self) -> Result<Option<(Vec<String>, u8)>> {
        let text = &self.pending[..find_line_end(&self.pending, 0)];
        let delimiters = parse_preamble(text, &self.options)?
            .0
            .map_or([&[NO_DELIMITER][..], &DELIMITERS].concat(), |declared| vec![declared]);
        let try_delimiter = |delimiter: u8| {
            let requested = RequestedColumns::new(&self.options, Some(delimiter));
            let block = split_block(text, delimiter).block;
            let names = requested.extract_names(block.rows().next()?);
            let match_count = requested.count_matches(&names);
            let score =
                (match_count, delimiter != WHITESPACE_DELIMITER && names.len() > 1, names.len());
            let is_data = names.len() > 1 && names.iter().all(|cell| is_value(cell));
            Some((
                score,
                requested.is_majority(match_count),
                is_data,
                names.into_iter().map(String::from).collect(),
                delimiter,
            ))
        };
        let Some((_, has_majority, is_data, names, delimiter)) =
            delimiters.into_iter().filter_map(try_delimiter).max_by_key(|candidate| candidate.0)
        else {
            return Ok(None);
        };
        match self.options.header_line {
            Some(line) => Ok((line == self.line).then_some((names, delimiter))),
            None if has_majority => Ok(Some((names, delimiter))),
            None if is_data || self.line > SAMPLE_ROWS => {
                let names = self.options.columns.join(", ");
                Err(Error::invalid_format(format!(
                    "no line before line {} contains the column names {names}",
                    self.line
                ))
                .with_hint(Hint::Layout))
            }
            None => Ok(None),
        }
    }

    fn take_pending_rows(&mut self) -> Result<Option<Table>> {
        if !self.pending.is_empty()
            && std::mem::take(&mut self.ends_with_cr)
            && self.pending[0] == b'\n'
        {
            self.pending.remove(0);
        }
        while self.header.is_none() && memrchr2(b'\n', b'\r', &self.pending).is_some() {
            self.header = self.parse_header()?;
            self.consume_lines(1);
        }
        let Some(((names, delimiter), end)) =
            self.header.clone().zip(memrchr2(b'\n', b'\r', &self.pending))
        else {
            return Ok(None);
        };
        check_limit(names.len(), MAX_COLUMNS, "columns")?;
        let mut parsed = split_block(&self.pending[..=end], delimiter);
        parsed.block.first_line = self.line;
        let mut grid = Grid::default();
        grid.push_block(parsed.block)?;

        let missing = MissingTokens::new(&self.options.na).without_sentinel_check();
        let mut misaligned_row = None;
        grid.retain(|row: Row| {
            let has_value = || row.cells().any(is_value);
            let first = row.get(0);
            let is_comment = first.starts_with('#')
                && !missing.matches(first)
                && (row.len() != names.len() || !has_value());
            let is_header =
                row.cells().eq(names.iter().map(String::as_str)) || !self.has_data && !has_value();
            if is_comment || is_header || misaligned_row.is_some() {
                return false;
            }
            self.has_data = true;
            // A row may omit trailing outputs, unless whitespace delimiting hides which cell is
            // absent.
            let is_misaligned = row.trimmed_len() > names.len()
                || delimiter == WHITESPACE_DELIMITER && row.len() < names.len();
            misaligned_row = is_misaligned.then(|| (row.line(), row.len()));
            misaligned_row.is_none()
        });
        if let Some((line, cell_count)) = misaligned_row.filter(|_| grid.len() == 0) {
            return Err(Error::invalid_format(format!(
                "line {line} has {cell_count} cells, but the table has {} columns",
                names.len()
            )));
        }
        if parsed.line_count > 0 {
            self.consume_lines(
                misaligned_row.map_or(parsed.line_count, |(line, _)| line - self.line),
            );
        }
        if grid.len() == 0 {
            return Ok(None);
        }

        let grid = Arc::new(grid);
        let table = Table {
            columns: (0..names.len())
                .map(|column| ColumnData::from_grid(grid.clone(), column))
                .collect(),
            names,
            row_count: grid.len(),
            may_have_decoding_errors: grid.has_invalid_bytes() || self.options.encoding.is_some(),
            source: Source::Text(delimiter),
            missing,
            time_format: self.options.time_format.clone(),
            decimal_separators: self.decimal_separators.map(Into::into).unwrap_or_default(),
            ..Table::default()
        };
        self.decimal_separators =
            Some(table.decimal_separators()).filter(|&(points, commas)| points || commas);
        Ok(Some(table))
    }
}
