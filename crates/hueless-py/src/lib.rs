//! The extension module of the Python package. It only converts values, errors and log records.

mod arrays;
mod backtest;
mod bound;
mod hint;
mod log_queue;
mod logging;
mod model;
mod options;
mod runtime;
mod stream;
mod table;

use shared_features as _;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{backtest::Backtest, bound::Bound, model::Model, stream::Stream, table::Table};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
