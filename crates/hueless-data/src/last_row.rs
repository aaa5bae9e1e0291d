//! The last row of each series, from which the next table of a stream continues.

use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// The last row of one series. State files store the fields in this order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LastRow {
    /// The row's time. Without a time column it is -1, one step before the next table's first row.
    pub time: f64,
    /// The local time, which distinguishes the two occurrences of a repeated hour.
    pub local_time: f64,
    /// The value of each cumulative column.
    pub cumulative_values: Vec<f64>,
}

/// The rows that may precede a table.
#[derive(Clone, Copy, Debug)]
pub struct History<'a> {
    /// The last rows of the earlier tables of a stream, which the table continues.
    pub stream_rows: &'a LastRows,
    /// The last training rows. A series that is not in `stream_rows` continues from its entry if all
    /// of its times are later.
    pub training_rows: &'a LastRows,
}

/// The last rows, by series label.
pub type LastRows = HashMap<String, LastRow>;
