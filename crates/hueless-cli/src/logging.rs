//! `--log`: prints the libraries' `tracing` spans and events on standard error.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::time::uptime;

/// Returns the parser of `--log`.
pub fn level_parser() -> impl TypedValueParser<Value = LevelFilter> {
    PossibleValuesParser::new(["off", "error", "warn", "info", "debug", "trace"])
        .try_map(|name| name.parse::<LevelFilter>())
}

/// Installs the global subscriber, unless `level` is off. A span is logged when it closes, with its
/// elapsed time.
pub fn init_logging(level: LevelFilter) {
    if level == LevelFilter::OFF {
        return;
    }
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_span_events(FmtSpan::CLOSE)
        .with_timer(uptime())
        .with_target(false)
        .with_writer(std::io::stderr)
        // Reporting a failed write would panic if standard error is a closed pipe.
        .log_internal_errors(false)
        .init();
}
