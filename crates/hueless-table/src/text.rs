//! Reads delimited text into a grid, splitting each batch in parallel.

use std::io::Read;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memrchr2;
use rayon::prelude::*;

use crate::error::{Error, Hint, Result, check_limit};
use crate::grid::{BLOCK_BYTES, Grid, SAMPLE_ROWS};
use crate::header;
use crate::limits::MAX_LINE_BYTES;
use crate::options::ReadOptions;
use crate::records::{NO_DELIMITER, WHITESPACE_DELIMITER, find_line_end, skip_lines, split_block};
use crate::timestamp::is_value;

/// The candidates for delimiter detection.
pub(crate) const DELIMITERS: [u8; 5] = [WHITESPACE_DELIMITER, b'|', b',', b';', b'\t'];

/// Wraps `source` in a decoder from `options.encoding` to UTF-8.
pub(crate) fn decode_to_utf8<R: Read>(
    source: R,
    options: &ReadOptions,
) -> Result<impl Read + use<R>> {
    let encoding = options.encoding.as_deref().map(|label| {
        let error = Error::invalid_option("encoding", label, "a WHATWG label such as windows-1252");
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or(error.with_hint(Hint::Encoding))
    });
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(encoding.transpose()?)
        .bom_override(true)
        .strip_bom(true)
        .utf8_passthru(true)
        .build(source))
}

/// Returns the cells of `source` and their delimiter.
pub(crate) fn read_delimited(
    source: impl Read,
    name: &str,
    options: &ReadOptions,
) -> Result<(Grid, u8)> {
    let mut source = decode_to_utf8(source, options)?;
    let mut grid = Grid::default();
    let mut buffer = Vec::new();
    let mut detected_delimiter = None;
    let mut line = 1;
    loop {
        let free_bytes = (MAX_LINE_BYTES - buffer.len()) as u64;
        let result = source.by_ref().take(free_bytes).read_to_end(&mut buffer);
        result.map_err(|error| Error::io(name, error))?;
        let is_last = buffer.len() < MAX_LINE_BYTES;
        if is_last && !buffer.ends_with(b"\n") {
            buffer.push(b'\n');
        }
        // The last byte may be the first half of CR LF.
        let complete_len = match memrchr2(b'\n', b'\r', &buffer[..buffer.len() - 1]) {
            _ if is_last => buffer.len(),
            terminator => terminator.map_or(usize::MAX, |offset| find_line_end(&buffer, offset)),
        };
        check_limit(complete_len, MAX_LINE_BYTES, format_args!("bytes in line {line}"))?;
        let mut offset = 0;
        let delimiter = match detected_delimiter {
            Some(delimiter) => delimiter,
            None => {
                let (declared, skipped_line_count) =
                    parse_preamble(&buffer[..complete_len], options)?;
                offset = skip_lines(&buffer[..complete_len], skipped_line_count);
                line += skipped_line_count;
                declared
                    .unwrap_or_else(|| find_delimiter(&buffer[offset..complete_len], line, options))
            }
        };
        detected_delimiter = Some(delimiter);
        offset += split_batch(&buffer[offset..complete_len], delimiter, &mut grid, &mut line)?;
        if is_last && offset == complete_len {
            return Ok((grid, delimiter));
        }
        buffer.drain(..offset);
    }
}

/// Returns the delimiter declared by `options` or by Excel's `sep=` line, and the number of leading
/// lines to skip.
pub(crate) fn parse_preamble(text: &[u8], options: &ReadOptions) -> Result<(Option<u8>, usize)> {
    let prefix = &text[..text.len().min(512)];
    if prefix.iter().filter(|&&byte| byte < b'\t').count() * 20 > prefix.len() {
        return Err(
            Error::invalid_format("the file is not UTF-8 text or xlsx").with_hint(Hint::Encoding)
        );
    }
    let sep_directive = match prefix.strip_prefix(b"\"").unwrap_or(prefix) {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n' | b'"', ..] => {
            Some(char::from(*delimiter))
        }
        _ => None,
    };
    let declared = options.delimiter.or(sep_directive);
    if let Some(delimiter) =
        declared.filter(|&delimiter| !delimiter.is_ascii() || "\"\r\n".contains(delimiter))
    {
        let expected = "one ASCII character other than a quote or a line break";
        return Err(Error::invalid_option("delimiter", delimiter, expected));
    }
    let comments = text.split(|&byte| byte == b'\n').take_while(|line| line.starts_with(b"#"));
    let skipped_line_count = match options.header_line {
        Some(line) => line.saturating_sub(1).min(text.len()),
        None => {
            comments.count().saturating_sub(SAMPLE_ROWS / 2) + usize::from(sep_directive.is_some())
        }
    };
    Ok((declared.map(|delimiter| delimiter as u8), skipped_line_count))
}

/// Returns the delimiter that yields the most requested names. Ties go to the later candidate.
fn find_delimiter(text: &[u8], first_line: usize, options: &ReadOptions) -> u8 {
    let sample = &text[..skip_lines(text, SAMPLE_ROWS)];
    let score = |&delimiter: &u8| {
        let mut block = split_block(sample, delimiter).block;
        block.first_line = first_line;
        let rows: Vec<_> = block.rows().collect();
        let header = header::find_header(&rows, options, Some(delimiter))?;
        // Whitespace often splits such a line too, but cannot represent empty cells.
        let splits_names =
            header.is_named && header.names.len() > 1 && delimiter != WHITESPACE_DELIMITER;
        let cells = rows[header.row_index..].iter().take(50).flat_map(|row| row.cells());
        let value_bytes: usize =
            cells.filter(|cell| is_value(cell)).map(|cell| cell.len() + 1).sum();
        Some((
            header.match_count,
            header.precedes_data,
            header.precedes_data && header.is_named,
            splits_names,
            value_bytes,
        ))
    };
    let candidates = DELIMITERS.into_iter().filter(|delimiter| sample.contains(delimiter));
    candidates.chain([NO_DELIMITER]).max_by_key(score).unwrap_or(NO_DELIMITER)
}

/// Appends the rows of `text` to `grid` and returns the number of bytes consumed.
fn split_batch(text: &[u8], delimiter: u8, grid: &mut Grid, line: &mut usize) -> Result<usize> {
    let mut chunks = Vec::new();
    let mut remainder = text;
    while !remainder.is_empty() {
        let (chunk, tail) = remainder.split_at(find_line_end(remainder, BLOCK_BYTES));
        chunks.push(chunk);
        remainder = tail;
    }
    let parsed_blocks: Vec<_> =
        chunks.par_iter().map(|chunk| split_block(chunk, delimiter)).collect();
    let mut consumed_bytes = 0;
    for (chunk, mut parsed) in chunks.iter().zip(parsed_blocks) {
        if consumed_bytes + parsed.line_count == 0 {
            return Err(Error::invalid_format(format!(
                "line {line} has an unterminated quote; close it or remove it"
            )));
        }
        parsed.block.first_line = *line;
        grid.push_block(parsed.block)?;
        *line += parsed.line_count;
        if !parsed.is_complete {
            // The chunk boundary is inside a quoted cell, so later chunks were parsed incorrectly.
            return Ok(consumed_bytes + skip_lines(chunk, parsed.line_count));
        }
        consumed_bytes += chunk.len();
    }
    Ok(consumed_bytes)
}
