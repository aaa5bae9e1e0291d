//! Splits complete lines of delimited text into a block of cells.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use memchr::{memchr2, memchr2_iter};

use crate::grid::Block;
use crate::separators::find_separators;

/// The delimiter value that matches any run of spaces and tabs.
pub(crate) const WHITESPACE_DELIMITER: u8 = b' ';
/// The ASCII unit separator. It does not occur in text, so each line is one cell.
pub(crate) const NO_DELIMITER: u8 = 0x1f;

/// The result of [`split_block`]: all rows before the first incomplete one.
pub(crate) struct ParsedBlock {
    pub block: Block,
    pub line_count: usize,
    pub is_complete: bool,
}

/// Returns the offset after the first line terminator at or after `start`.
pub(crate) fn find_line_end(text: &[u8], start: usize) -> usize {
    let remainder = text.get(start..).unwrap_or_default();
    memchr2(b'\n', b'\r', remainder).map_or(text.len(), |offset| {
        start + offset + 1 + usize::from(remainder[offset..].starts_with(b"\r\n"))
    })
}

/// Returns the offset after the first `line_count` lines.
pub(crate) fn skip_lines(text: &[u8], line_count: usize) -> usize {
    (0..line_count).fold(0, |offset, _| find_line_end(text, offset))
}

fn count_lines(text: &[u8]) -> usize {
    memchr2_iter(b'\n', b'\r', text).filter(|&offset| !text[offset..].starts_with(b"\r\n")).count()
}

/// Splits `bytes`, which must end with a line terminator. Skips empty rows, and stops before a row
/// with an unterminated quote.
pub(crate) fn split_block(bytes: &[u8], delimiter: u8) -> ParsedBlock {
    let (mut text, has_invalid_bytes) = encoding_rs::UTF_8.decode_without_bom_handling(bytes);
    if delimiter == WHITESPACE_DELIMITER {
        text = text.replace('\t', " ").into();
    }
    let text = text.as_bytes();
    let mut splitter = Splitter {
        text,
        delimiter,
        separators: find_separators(text, delimiter),
        unquoter: None,
        cells: text.to_vec(),
        cell_ends: Vec::with_capacity(text.len() / 4),
    };
    let mut block = Block { has_invalid_bytes, ..Block::default() };
    let (mut offset, mut line_count) = (0, 0);
    while offset < text.len() {
        let first_cell = splitter.cell_ends.len();
        let Some((end, embedded_line_count)) = splitter.split_row(offset) else {
            splitter.cell_ends.truncate(first_cell);
            break;
        };
        // Loggers pad with NUL, and DOS ends a file with Ctrl-Z.
        let is_blank = |&byte: &u8| byte <= b' ' || byte == delimiter;
        if splitter.cell_ends.len() == first_cell
            || splitter.cells[offset..end].iter().all(is_blank)
        {
            // The blank line becomes leading whitespace of the next row's first cell.
            splitter.cells[offset..end].fill(b' ');
            splitter.cell_ends.truncate(first_cell);
        } else {
            block
                .rows
                .push((first_cell as u32..splitter.cell_ends.len() as u32, line_count as u32));
        }
        (offset, line_count) = (end, line_count + 1 + embedded_line_count);
    }
    splitter.cell_ends.shrink_to_fit();
    block.cell_ends = splitter.cell_ends;
    block.text =
        String::from_utf8(splitter.cells).expect("only whole characters were moved or blanked");
    ParsedBlock { block, line_count, is_complete: offset == text.len() }
}

struct Splitter<'a, Separators> {
    text: &'a [u8],
    delimiter: u8,
    separators: Separators,
    unquoter: Option<Reader>,
    /// A copy of `text` in which quoted cells are unquoted in place.
    cells: Vec<u8>,
    cell_ends: Vec<u32>,
}

impl<Separators: Iterator<Item = usize>> Splitter<'_, Separators> {
    /// Returns the offset of the next row and the number of line breaks inside this row's cells.
    #[inline]
    fn split_row(&mut self, row_start: usize) -> Option<(usize, usize)> {
        let text = self.text;
        // An unmatched quote in a comment does not start a quoted cell.
        let quotes =
            || text[row_start..find_line_end(text, row_start)].iter().filter(|&&byte| byte == b'"');
        let is_comment = text[row_start] == b'#' && !b",;\t|".contains(&text[row_start + 1]);
        let ignores_quotes = is_comment && quotes().count() % 2 == 1;
        let (mut cell_start, mut embedded_line_count) = (row_start, 0);
        loop {
            let mut offset = self.separators.next()?;
            if text[offset] == b'"' {
                if ignores_quotes || text[cell_start..offset].iter().rev().any(|&byte| byte != b' ')
                {
                    continue;
                }
                let end = self.unquote(offset)?;
                embedded_line_count += count_lines(&text[offset..end]);
                offset = end;
            }
            if self.delimiter != WHITESPACE_DELIMITER || offset > cell_start {
                self.cell_ends.push(offset as u32);
            }
            cell_start = offset + 1;
            if text[offset] != self.delimiter {
                if text[offset..].starts_with(b"\r\n") {
                    cell_start = self.separators.next()? + 1;
                }
                return Some((cell_start, embedded_line_count));
            }
        }
    }

    /// Unquotes the cell that starts at offset `quote`, and returns the offset of its terminator.
    fn unquote(&mut self, quote: usize) -> Option<usize> {
        let unquoter = self
            .unquoter
            .get_or_insert_with(|| ReaderBuilder::new().delimiter(self.delimiter).build());
        let (result, bytes_read, bytes_written) =
            unquoter.read_field(&self.text[quote..], &mut self.cells[quote..]);
        self.cells[quote + bytes_written..quote + bytes_read].fill(b' ');
        let end = quote + bytes_read - 1;
        let cell = self.text[quote..end].trim_ascii_end();
        // Otherwise two unrelated quotes would merge all rows between them into one cell.
        let is_closed = cell.ends_with(b"\"") || count_lines(cell) == 0;
        self.separators.find(|&offset| offset >= end);
        (matches!(result, ReadFieldResult::Field { .. }) && is_closed).then_some(end)
    }
}
