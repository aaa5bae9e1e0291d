//! A file's cells as text, in rows of any length. Memory use is the text plus four bytes per cell.

use std::ops::Range;

use rayon::prelude::*;

use crate::error::{Result, check_limit, quote};
use crate::limits::{MAX_CELLS, MAX_ROWS};

/// Number of rows sampled to infer a file's layout and formats.
pub(crate) const SAMPLE_ROWS: usize = 1000;
/// Target size of a block. It keeps a block in cache and its offsets within `u32`.
pub(crate) const BLOCK_BYTES: usize = 512 << 10;

/// The source of a table's cells.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Source {
    #[default]
    Memory,
    /// Delimited text, with the delimiter.
    Text(u8),
    Sheet(String),
}

impl Source {
    pub fn format_location(&self, line: usize) -> String {
        match self {
            Self::Memory => format!("row {line}"),
            Self::Text(_) => format!("line {line}"),
            Self::Sheet(name) => format!("row {line} of sheet {}", quote(name)),
        }
    }

    pub fn delimiter(&self) -> Option<u8> {
        if let Self::Text(delimiter) = *self { Some(delimiter) } else { None }
    }
}

/// Consecutive rows, whose cells are stored in one string with one separator byte between them.
#[derive(Debug, Default)]
pub(crate) struct Block {
    pub text: String,
    /// The end offset of each cell in `text`.
    pub cell_ends: Vec<u32>,
    /// Each row's range in `cell_ends`, and its line number relative to `first_line`.
    pub rows: Vec<(Range<u32>, u32)>,
    pub first_line: usize,
    pub has_invalid_bytes: bool,
}

impl Block {
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.rows.len()).map(|index| Row { block: self, index })
    }
}

#[inline]
fn trim_cell(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => cell,
        _ => cell.trim_matches(|character: char| character <= ' ' || character.is_whitespace()),
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    block: &'a Block,
    index: usize,
}

impl<'a> Row<'a> {
    pub fn len(self) -> usize {
        self.block.rows[self.index].0.len()
    }

    /// The cell count, excluding trailing empty cells.
    pub fn trimmed_len(self) -> usize {
        (0..self.len()).rfind(|&column| !self.get(column).is_empty()).map_or(0, |last| last + 1)
    }

    pub fn line(self) -> usize {
        self.block.first_line + self.block.rows[self.index].1 as usize
    }

    /// Returns the trimmed cell in `column`, or `""` if the row is shorter.
    #[inline(always)]
    pub fn get(self, column: usize) -> &'a str {
        trim_cell(self.get_untrimmed(column))
    }

    #[inline(always)]
    fn get_untrimmed(self, column: usize) -> &'a str {
        let Block { text, cell_ends, rows, .. } = self.block;
        let cell_range = &rows[self.index].0;
        let cell_index = cell_range.start as usize + column;
        if cell_index >= cell_range.end as usize {
            return "";
        }
        let start =
            cell_index.checked_sub(1).map_or(0, |previous| cell_ends[previous] as usize + 1);
        &text[start..cell_ends[cell_index] as usize]
    }

    pub fn cells(self) -> impl Iterator<Item = &'a str> + Clone {
        (0..self.len()).map(move |column| self.get(column))
    }

    pub fn non_empty_cells(self) -> impl Iterator<Item = &'a str> + Clone {
        self.cells().filter(|cell| !cell.is_empty())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Grid {
    blocks: Vec<Block>,
    /// The index of each block's first row.
    starts: Vec<usize>,
    cell_count: usize,
}

impl Grid {
    pub fn len(&self) -> usize {
        self.starts
            .last()
            .zip(self.blocks.last())
            .map_or(0, |(start, block)| start + block.rows.len())
    }

    pub fn has_invalid_bytes(&self) -> bool {
        self.blocks.iter().any(|block| block.has_invalid_bytes)
    }

    pub fn contains_byte(&self, byte: u8) -> bool {
        self.blocks.iter().any(|block| memchr::memchr(byte, block.text.as_bytes()).is_some())
    }

    pub fn push_block(&mut self, block: Block) -> Result<()> {
        self.starts.push(self.len());
        self.cell_count += block.cell_ends.len();
        self.blocks.push(block);
        // Header and title lines are still included here; `Table` checks the exact row count.
        check_limit(self.len().saturating_sub(SAMPLE_ROWS), MAX_ROWS, "rows")?;
        check_limit(self.cell_count, MAX_CELLS, "cells")
    }

    pub fn push_row(&mut self, line: usize, cells: &[impl AsRef<str>]) -> Result<()> {
        if self.blocks.last().is_none_or(|block| block.text.len() > BLOCK_BYTES) {
            self.push_block(Block::default())?;
        }
        let block = self.blocks.last_mut().expect("there is a block");
        let first_cell = block.cell_ends.len() as u32;
        for cell in cells {
            block.text.push_str(cell.as_ref());
            block.cell_ends.push(block.text.len() as u32);
            block.text.push(' ');
        }
        block.rows.push((first_cell..block.cell_ends.len() as u32, line as u32));
        check_limit(block.text.len(), u32::MAX as usize, "bytes in a row")
    }

    pub fn retain(&mut self, mut predicate: impl FnMut(Row) -> bool) {
        let mut row_count = 0;
        for (block, start) in self.blocks.iter_mut().zip(&mut self.starts) {
            let mut retain_mask = Vec::from_iter(block.rows().map(&mut predicate)).into_iter();
            block.rows.retain(|_| retain_mask.next() == Some(true));
            *start = row_count;
            row_count += block.rows.len();
        }
    }

    pub fn row(&self, row: usize) -> Row<'_> {
        let block = self.starts.partition_point(|&start| start <= row) - 1;
        Row { block: &self.blocks[block], index: row - self.starts[block] }
    }

    pub fn rows(&self, rows: Range<usize>) -> impl Iterator<Item = Row<'_>> + Clone {
        self.blocks.iter().zip(&self.starts).flat_map(move |(block, &start)| {
            let end = rows.end.saturating_sub(start).min(block.rows.len());
            (rows.start.saturating_sub(start)..end).map(move |index| Row { block, index })
        })
    }

    /// Maps every cell of `columns` in parallel, block by block for cache locality. `parse`
    /// receives the index into `columns` and the cell.
    pub fn map_columns<T: Clone + Default + Send>(
        &self,
        columns: &[usize],
        parse: impl Fn(usize, &str) -> T + Sync,
    ) -> Vec<Vec<T>> {
        const BATCH_SIZE: usize = 128;
        let mut results: Vec<_> = columns.iter().map(|_| vec![T::default(); self.len()]).collect();
        let mut remainders: Vec<_> = results.iter_mut().map(Vec::as_mut_slice).collect();
        let mut block_outputs = Vec::new();
        for block in &self.blocks {
            let outputs = remainders
                .iter_mut()
                .filter_map(|remainder| remainder.split_off_mut(..block.rows.len()));
            block_outputs.push((block, Vec::from_iter(outputs)));
        }
        block_outputs.into_par_iter().for_each(|(block, outputs)| {
            let mut cells = [""; BATCH_SIZE];
            for (position, (outputs, &column)) in outputs.into_iter().zip(columns).enumerate() {
                for (batch, results) in outputs.chunks_mut(BATCH_SIZE).enumerate() {
                    // Loading a batch before parsing it lets the cache misses overlap.
                    for (cell, index) in cells[..results.len()].iter_mut().zip(batch * BATCH_SIZE..)
                    {
                        *cell = Row { block, index }.get_untrimmed(column);
                    }
                    for (result, cell) in results.iter_mut().zip(&cells) {
                        *result = parse(position, trim_cell(cell));
                    }
                }
            }
        });
        results
    }
}
