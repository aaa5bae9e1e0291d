//! Threads, progress reporting and cancellation. None of these affects a result.

use crate::limits::MAX_THREADS;
use crate::{Error, Result};
use argument_checks::check_range;
use std::fmt;
use std::ops::ControlFlow;

/// A callback that receives the name of the current stage, many times a second and from any thread.
/// Returning `Break` cancels the operation.
pub type Progress<'a> = &'a (dyn Fn(&'static str) -> ControlFlow<()> + Sync);

/// The execution options of a long-running operation.
#[derive(Clone, Copy, Default)]
pub struct Control<'a> {
    /// The thread count. The default is one per core.
    pub threads: Option<usize>,
    /// The progress callback.
    pub progress: Option<Progress<'a>>,
}

impl Control<'_> {
    /// Runs `operation` in a thread pool of size `threads`.
    pub fn run<T: Send>(&self, operation: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let Some(thread_count) = self.threads else { return rayon::scope(|_| operation()) };
        check_range("threads", thread_count, 1..=MAX_THREADS)?;
        rayon::ThreadPoolBuilder::new()
            .num_threads(thread_count)
            .build()
            .map_err(Error::internal)?
            .install(operation)
    }

    /// Passes `stage` to the progress callback. Returns `Break` if the callback cancels.
    pub fn report_progress(&self, stage: &'static str) -> ControlFlow<()> {
        self.progress.map_or(ControlFlow::Continue(()), |progress| progress(stage))
    }
}

impl fmt::Debug for Control<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Control").field("threads", &self.threads).finish_non_exhaustive()
    }
}
