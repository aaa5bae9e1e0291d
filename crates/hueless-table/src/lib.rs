#![doc = include_str!("../README.md")]

mod error;
mod grid;
mod header;
mod kind;
mod labels;
mod layout;
mod limits;
mod missing;
mod names;
mod number_parser;
mod numbers;
mod options;
mod read;
mod records;
mod select;
mod sentinels;
mod separators;
mod short_decimal;
mod stream;
mod table;
mod text;
mod time;
mod timestamp;
mod units;
mod workbook;

pub use argument_checks::ArgumentError;
pub use error::{Error, ErrorKind, Hint};
pub use kind::Kind;
pub use labels::Labels;
pub use limits::{MAX_CELLS, MAX_COLUMNS, MAX_LINE_BYTES, MAX_ROWS};
pub use options::ReadOptions;
pub use stream::StreamReader;
pub use table::{Column, Table};
pub use time::Times;
