//! Forwards the libraries' `tracing` spans and events to the Python logger `hueless`.

use crate::log_queue::{self, LEVELS, LogRecord};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tracing::Level;

fn get_logger(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static LOGGER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let logger = LOGGER.get_or_try_init(py, || {
        py.import("logging")?.call_method1("getLogger", ("hueless",)).map(Bound::unbind)
    })?;
    Ok(logger.bind(py))
}

fn to_python_level(level: Level) -> u8 {
    match level {
        Level::ERROR => 40,
        Level::WARN => 30,
        Level::INFO => 20,
        Level::DEBUG => 10,
        // `logging` has no TRACE level; 5 is the usual convention.
        Level::TRACE => 5,
    }
}

/// Enables the `tracing` levels that the logger currently accepts.
fn sync_log_level(py: Python<'_>) -> PyResult<()> {
    let logger = get_logger(py)?;
    let mut level_count = 0;
    for level in LEVELS.map(to_python_level) {
        if !logger.call_method1(intern!(py, "isEnabledFor"), (level,))?.is_truthy()? {
            break;
        }
        level_count += 1;
    }
    log_queue::enable_levels(level_count);
    Ok(())
}

/// Passes the queued records to the logger, on the calling thread.
pub fn flush_logs(py: Python<'_>) -> PyResult<()> {
    for LogRecord { level, message } in log_queue::take_records() {
        get_logger(py)?.call_method1(intern!(py, "log"), (to_python_level(level), message))?;
    }
    Ok(())
}

/// Runs `task` at the logger's current level, then flushes the records that it produced.
pub fn forward_logs_during<T>(py: Python<'_>, task: impl FnOnce() -> T) -> PyResult<T> {
    sync_log_level(py)?;
    let result = task();
    flush_logs(py)?;
    Ok(result)
}
