//! The progress bar. It is shown only on a terminal, and not while logging.

use hueless::Control;
use indicatif::{ProgressBar, ProgressStyle};
use std::ops::ControlFlow;
use std::time::Duration;
use tracing::level_filters::LevelFilter;

/// Runs `task` with a progress bar that shows the current stage and a step count.
pub fn run_with_progress<T>(threads: Option<usize>, task: impl FnOnce(Control<'_>) -> T) -> T {
    // The total number of steps is unknown, so the bar is indeterminate.
    let frames =
        ["[=     ]", "[==    ]", "[ ==   ]", "[  ==  ]", "[   == ]", "[    ==]", "[     =]", ""];
    let style = ProgressStyle::with_template("{spinner} {elapsed} {msg} (step {pos})")
        .expect("the template is valid");
    let bar = ProgressBar::new_spinner().with_style(style.tick_strings(&frames));
    let report_stage = |stage: &'static str| {
        bar.set_message(stage);
        bar.inc(1);
        ControlFlow::Continue(())
    };
    if bar.is_hidden() || LevelFilter::current() != LevelFilter::OFF {
        return task(Control { threads, progress: None });
    }
    bar.enable_steady_tick(Duration::from_millis(120));
    let result = task(Control { threads, progress: Some(&report_stage) });
    bar.finish_and_clear();
    result
}
