//! Runs library calls with the GIL released, and converts their errors to exceptions.

use crate::hint::format_error;
use crate::logging::{flush_logs, forward_logs_during};
use hueless::{Control, ErrorKind};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

/// How often a long task's caller checks for signals and flushes log records.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn to_python_error(error: hueless::Error) -> PyErr {
    let message = format_error(&error);
    match error.kind() {
        ErrorKind::Input => PyValueError::new_err(message),
        // PyO3 selects the subclass of `OSError` from the `io::ErrorKind`.
        ErrorKind::Io => {
            io::Error::new(error.io_kind().unwrap_or(io::ErrorKind::Other), message).into()
        }
        _ => PyRuntimeError::new_err(message),
    }
}

/// Runs `task` on the calling thread, with the GIL released.
pub fn run_detached<T: Send>(
    py: Python<'_>,
    task: impl FnOnce() -> hueless::Result<T> + Send,
) -> PyResult<T> {
    forward_logs_during(py, || py.detach(task))?.map_err(to_python_error)
}

/// Runs a `task` whose time is linear in the row count. Each call creates a thread pool, because
/// the threads of a shared pool would not exist after a fork.
pub fn run_in_pool<T: Send>(
    py: Python<'_>,
    thread_count: usize,
    task: impl FnOnce() -> hueless::Result<T> + Send,
) -> PyResult<T> {
    run_detached(py, || Control { threads: Some(thread_count), progress: None }.run(task))
}

/// Runs a long `task` on other threads while the caller polls for signals. On Ctrl-C it returns
/// immediately, and the task is cancelled at its next progress callback.
pub fn run_interruptible<T: Send + 'static>(
    py: Python<'_>,
    thread_count: usize,
    task: impl FnOnce(Control<'_>) -> hueless::Result<T> + Send + 'static,
) -> PyResult<T> {
    let ((sender, receiver), caller_guard) = (mpsc::channel(), Arc::new(()));
    let caller = Arc::downgrade(&caller_guard);
    let progress = move |_| {
        if caller.strong_count() > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    forward_logs_during(py, || {
        std::thread::Builder::new().spawn(move || {
            let control = Control { threads: Some(thread_count), progress: Some(&progress) };
            sender.send(task(control)).is_ok()
        })?;
        py.detach(move || wait_for_result(&receiver))
    })?
}

fn wait_for_result<T>(receiver: &Receiver<hueless::Result<T>>) -> PyResult<T> {
    loop {
        match receiver.recv_timeout(POLL_INTERVAL) {
            Ok(result) => return result.map_err(to_python_error),
            Err(RecvTimeoutError::Timeout) => {
                Python::attach(|py| py.check_signals().and_then(|()| flush_logs(py)))?;
            }
            Err(RecvTimeoutError::Disconnected) => {
                return Err(PyRuntimeError::new_err("a hueless worker thread panicked"));
            }
        }
    }
}

pub fn write_text(path: &Path, text: &str) -> hueless::Result<()> {
    hueless::write_atomically(path, |file| file.write_all(text.as_bytes()))
}
