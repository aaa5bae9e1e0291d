//! `hueless backtest`.

use crate::arguments::{ColumnArgs, ReadArgs};
use crate::files::{check_auxiliary_paths, get_file_name, read_table, write_text};
use crate::model_args::ModelArgs;
use crate::progress::run_with_progress;
use crate::row_tables;
use hueless::{BacktestOptions, Result};
use std::path::PathBuf;

/// Evaluate the model by rolling-origin cross-validation, against baseline methods
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hueless backtest log.csv -y reference -x signal,temperature --time time --against factory
  hueless backtest load.csv -y demand -x temperature --time time --cycle day,week --horizon 24")]
pub struct BacktestArgs {
    /// CSV or xlsx file, or - for standard input
    data: PathBuf,
    #[command(flatten)]
    columns: ColumnArgs,
    /// Number of test folds; one more block before them is used only for training
    #[arg(long, default_value_t = 5)]
    folds: usize,
    /// Forecast horizon in time steps [default: predict from the inputs only]
    #[arg(long)]
    horizon: Option<usize>,
    /// Column of external predictions to score as a baseline; one per output
    #[arg(long, value_name = "COL")]
    against: Vec<String>,
    /// Confidence level of the intervals
    #[arg(long, default_value_t = 0.95)]
    level: f64,
    /// Write the predictions to this file
    #[arg(short, long = "out", value_name = "CSV")]
    output: Option<PathBuf>,
    /// Write an HTML report to this file
    #[arg(long, value_name = "PAGE")]
    report: Option<PathBuf>,
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    read_args: ReadArgs,
}

impl BacktestArgs {
    pub fn run(self) -> Result<()> {
        check_auxiliary_paths(&[self.output.as_ref(), self.report.as_ref()], &self.data)?;
        let threads = self.model.threads;
        let columns = self.columns.into();
        let read_options = self.read_args.to_read_options(&columns);
        let table = read_table(&self.data, &read_options)?;
        let Self { folds, horizon, against, level, .. } = self;
        let options = BacktestOptions {
            fit: self.model.into_fit_options(columns, read_options),
            folds,
            horizon,
            against,
            level,
        };
        let backtest =
            run_with_progress(threads, |control| hueless::backtest(&table, &options, control))?;

        let summary = &backtest.summary;
        write_text(None, &if self.json { summary.to_json() + "\n" } else { summary.to_string() })?;
        if let Some(path) = &self.output {
            let rows = Vec::from_iter(backtest.table_rows.iter().map(|row| row.0));
            let predicted_rows = table.select_rows(&rows, None)?;
            let mut output_table = row_tables::build_results_table(
                &backtest.options.columns,
                &predicted_rows,
                &backtest.results,
            );
            output_table.add_text_column("fold", |row| backtest.folds[row].to_string().into());
            output_table.write(Some(path))?;
        }
        if let Some(path) = &self.report {
            write_text(
                Some(path),
                &hueless_report::backtest_page(&backtest, get_file_name(&self.data).as_deref()),
            )?;
        }
        Ok(())
    }
}
