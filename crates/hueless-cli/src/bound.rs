//! `hueless bound`.

use crate::arguments::{ColumnArgs, ReadArgs, choice_parser};
use crate::files::{check_auxiliary_paths, read_table, write_text};
use crate::progress::run_with_progress;
use hueless::{BoundNoise, BoundOptions, BoundSignal, Memory, Result};
use std::path::PathBuf;

/// Compute lower bounds on the estimation error, and rank the inputs for selection
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hueless bound sensors.csv -y moisture,roughness
  hueless bound log.csv -y reference --time time --keep temperature --group ax,ay,az
  hueless bound sensors.csv -y moisture --steps 4 --order-only --json")]
pub struct BoundArgs {
    /// CSV or xlsx file, or - for standard input
    data: PathBuf,
    #[command(flatten)]
    columns: ColumnArgs,
    /// Write an HTML report to this file
    #[arg(long, value_name = "PAGE")]
    report: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    ordering: OrderingArgs,
    #[command(flatten)]
    model: BoundModelArgs,
    #[command(flatten)]
    read_args: ReadArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Ordering")]
struct OrderingArgs {
    /// Weight of each target's mean squared error [default: the inverse of its variance]
    #[arg(long, value_name = "W,W", value_delimiter = ',', allow_hyphen_values = true)]
    weights: Vec<f64>,
    /// Inputs that are selected together, such as one sensor's columns; repeat for each group
    #[arg(long, value_name = "COLS")]
    group: Vec<String>,
    /// Inputs that are always selected first
    #[arg(long, value_name = "COLS")]
    keep: Vec<String>,
    /// Select and list only the best K inputs or groups [default: all]
    #[arg(long, value_name = "K")]
    steps: Option<usize>,
    /// Rank the inputs without computing bounds or errors, which is several times faster
    #[arg(long)]
    order_only: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
struct BoundModelArgs {
    /// Include lag features of each input; applies only with --time
    #[arg(long, default_value = "auto", value_parser = choice_parser::<Memory>())]
    memory: Memory,
    /// Signal model: the form of the inputs as functions of the targets
    #[arg(long, default_value = "polynomial", value_parser = choice_parser::<BoundSignal>())]
    signal: BoundSignal,
    /// Noise covariance; `diagonal` reproduces the paper's ranking and its unvalidated bound
    #[arg(long, default_value = "full", value_parser = choice_parser::<BoundNoise>())]
    noise: BoundNoise,
    /// Random seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Number of threads; results do not depend on it [default: all cores]
    #[arg(long)]
    threads: Option<usize>,
}

impl BoundArgs {
    pub fn run(self) -> Result<()> {
        let OrderingArgs { weights, group, keep, steps, order_only } = self.ordering;
        let BoundModelArgs { memory, signal, noise, seed, threads } = self.model;
        check_auxiliary_paths(&[self.report.as_ref()], &self.data)?;
        let columns = self.columns.into();
        let table = read_table(&self.data, &self.read_args.to_read_options(&columns))?;
        let options = BoundOptions {
            columns,
            weights,
            groups: group.into_iter().map(|names| vec![names]).collect(),
            keep,
            steps,
            order_only,
            memory,
            signal,
            noise,
            seed,
        };
        let summary =
            run_with_progress(threads, |control| hueless::bound(&table, &options, control))?;
        if let Some(path) = &self.report {
            write_text(Some(path), &hueless_report::bound_page(&summary))?;
        }
        write_text(None, &if self.json { summary.to_json() + "\n" } else { summary.to_string() })
    }
}
