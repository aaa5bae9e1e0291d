//! A `tracing` subscriber that queues formatted records.
//!
//! Worker threads only send to an unbounded channel. They never acquire the GIL, so they cannot
//! deadlock with the thread that waits for them or with interpreter shutdown.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, OnceLock, PoisonError};
use tracing::level_filters::LevelFilter;
use tracing::{Level, Metadata, Subscriber};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// An event, or the close of a span with its elapsed time.
pub struct LogRecord {
    pub level: Level,
    pub message: String,
}

/// All levels, from the most severe.
pub const LEVELS: [Level; 5] = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];

/// The length of the prefix of [`LEVELS`] that is enabled.
static ENABLED_LEVEL_COUNT: AtomicUsize = AtomicUsize::new(0);
static RECEIVER: OnceLock<Mutex<Receiver<LogRecord>>> = OnceLock::new();

fn get_level_filter() -> LevelFilter {
    LEVELS[..ENABLED_LEVEL_COUNT.load(Relaxed)].last().copied().into()
}

/// Applies [`ENABLED_LEVEL_COUNT`]. `tracing` caches the result, so a disabled span or event costs
/// one atomic load.
struct LevelLayer;

impl<S: Subscriber> Layer<S> for LevelLayer {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        *metadata.level() <= get_level_filter()
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(get_level_filter())
    }
}

/// Queues each write as one record. The formatter writes a whole line at once.
struct QueueWriter {
    sender: Sender<LogRecord>,
    level: Level,
}

impl Write for QueueWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let message = String::from_utf8_lossy(bytes).trim().to_owned();
        self.sender.send(LogRecord { level: self.level, message }).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl MakeWriter<'_> for QueueWriter {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        Self { sender: self.sender.clone(), level: self.level }
    }

    fn make_writer_for(&self, metadata: &Metadata<'_>) -> Self {
        Self { sender: self.sender.clone(), level: *metadata.level() }
    }
}

fn install_subscriber() -> Mutex<Receiver<LogRecord>> {
    let (sender, receiver) = mpsc::channel();
    // `logging` adds the timestamp and the level. `without_time` would also drop the elapsed times.
    let formatter = tracing_subscriber::fmt::layer()
        .with_span_events(FmtSpan::CLOSE)
        .with_timer(())
        .with_level(false)
        .with_target(false)
        .with_writer(QueueWriter { sender, level: Level::INFO });
    let subscriber = tracing_subscriber::registry().with(formatter).with(LevelLayer);
    tracing::subscriber::set_global_default(subscriber)
        .expect("the extension module has its own copy of tracing, and sets one subscriber");
    Mutex::new(receiver)
}

/// Enables the first `level_count` of [`LEVELS`], and disables the others.
pub fn enable_levels(level_count: usize) {
    if ENABLED_LEVEL_COUNT.swap(level_count, Relaxed) != level_count {
        RECEIVER.get_or_init(install_subscriber);
        tracing::callsite::rebuild_interest_cache();
    }
}

/// Removes and returns the queued records, oldest first.
pub fn take_records() -> Vec<LogRecord> {
    let Some(receiver) = RECEIVER.get() else { return Vec::new() };
    receiver.lock().unwrap_or_else(PoisonError::into_inner).try_iter().collect()
}
