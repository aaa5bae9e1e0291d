#![doc = include_str!("../README.md")]

pub mod calendar;
mod choice;
mod clock_change;
mod columns;
mod cumulative;
mod error;
mod frame;
mod grid;
mod index;
mod last_row;
pub mod limits;
mod row_counters;
mod row_keys;
mod schema;
mod series;
mod terms;
mod timeline;
mod warning;
mod zone;

pub use calendar::Cycle;
pub use choice::{Choice, ParseChoiceError};
pub use columns::{ColumnIndices, Columns, find_columns, read_numbers};
pub use cumulative::check_undeclared_cumulative;
pub use error::{Error, Hint, Result};
pub use frame::{Frame, FrameRequirements, OrderingReason};
pub use grid::Grid;
pub use index::{Position, TableRow};
pub use last_row::{LastRow, LastRows};
pub use schema::{NO_CUMULATIVE_COLUMNS, Schema, SchemaOptions};
pub use terms::{Axis, Encoding, Harmonic, Input, Term};
pub use timeline::Timeline;
pub use warning::Warning;
pub use zone::Zone;
