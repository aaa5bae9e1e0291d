//! `hueless fit` and `hueless show`.

use crate::arguments::{ColumnArgs, ReadArgs};
use crate::files::{check_auxiliary_paths, get_file_name, read_table, to_input_error, write_text};
use crate::model_args::ModelArgs;
use crate::progress::run_with_progress;
use hueless::{Model, Result, Summary};
use std::path::PathBuf;

/// Fit a mean function and a noise model, and print a summary
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hueless fit log.csv -y reference -x signal,temperature --time time -o sensor.hueless
  hueless fit visits.xlsx -y pressure -x rate,posture --time minute --series patient --report fit.html
  hueless fit load.csv -y demand -x temperature --time time --cycle day,week -o load.hueless
  hueless fit plant.csv -y yield --method ml --hidden 0 --order 2 --decay 0 --json")]
pub struct FitArgs {
    /// CSV or xlsx file, or - for standard input
    data: PathBuf,
    #[command(flatten)]
    columns: ColumnArgs,
    /// Save the model to this file
    #[arg(short, long = "out", value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Write an HTML report to this file
    #[arg(long, value_name = "PAGE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    format: SummaryFormat,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    read_args: ReadArgs,
}

#[derive(clap::Args)]
struct SummaryFormat {
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Also print the model comparison and the residual autocorrelations
    #[arg(long)]
    verbose: bool,
}

impl SummaryFormat {
    fn print_summary(&self, summary: &Summary) -> Result<()> {
        let text = match self {
            Self { json: true, .. } => summary.to_json() + "\n",
            Self { verbose: true, .. } => format!("{summary:#}"),
            _ => summary.to_string(),
        };
        write_text(None, &text)
    }
}

impl FitArgs {
    pub fn run(self) -> Result<()> {
        check_auxiliary_paths(&[self.output.as_ref(), self.report.as_ref()], &self.data)?;
        let threads = self.model.threads;
        let columns = self.columns.into();
        let read_options = self.read_args.to_read_options(&columns);
        let table = read_table(&self.data, &read_options)?;
        let options = self.model.into_fit_options(columns, read_options);
        let model = run_with_progress(threads, |control| hueless::fit(&table, &options, control))?;
        if let Some(path) = &self.output {
            model.save(path)?;
        }
        self.format.print_summary(model.summary())?;
        if let Some(path) = &self.report {
            let data_file_name = get_file_name(&self.data);
            write_text(
                Some(path),
                &hueless_report::fit_page_with_file_name(
                    &model,
                    Some(&table),
                    None,
                    data_file_name.as_deref(),
                )?,
            )?;
        }
        Ok(())
    }
}

/// Print the summary of a saved model
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hueless show sensor.hueless\n  hueless show sensor.hueless --json"
)]
pub struct ShowArgs {
    /// Model file saved by `hueless fit -o`
    model: PathBuf,
    #[command(flatten)]
    format: SummaryFormat,
}

impl ShowArgs {
    pub fn run(self) -> Result<()> {
        self.format.print_summary(Model::load(&self.model).map_err(to_input_error)?.summary())
    }
}
