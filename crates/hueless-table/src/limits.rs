//! Size limits of a table.

/// Maximum number of rows in a table.
pub const MAX_ROWS: usize = 50_000_000;
/// Maximum number of columns in a table.
pub const MAX_COLUMNS: usize = 10_000;
/// Maximum number of cells in a file.
pub const MAX_CELLS: usize = 1_000_000_000;
/// Maximum length of a line of text, in bytes.
pub const MAX_LINE_BYTES: usize = 4 << 20;

/// Maximum decompressed size of a workbook of `file_bytes`. Typical compression ratios are about
/// 10.
pub(crate) fn max_expanded_bytes(file_bytes: usize) -> usize {
    file_bytes.saturating_mul(100).clamp(16 << 20, 2 << 30)
}
