//! `hueless total` and `compare`.

use crate::apply::ApplyArgs;
use crate::arguments::choice_parser;
use crate::files::{check_auxiliary_paths, get_file_name, write_text};
use crate::output_table::OutputTable;
use crate::print_to_stderr;
use hueless::{Episode, Model, Period, Result, Table, TotalOptions};
use std::path::PathBuf;

/// Sum the predictions, with an interval that accounts for autocorrelated errors
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hueless total load.hueless next_year.csv --by month\n  hueless total load.hueless december.csv --level 0.9"
)]
pub struct TotalArgs {
    /// Also compute a total for each calendar period or each series
    #[arg(long, value_parser = choice_parser::<Period>())]
    by: Option<Period>,
    #[command(flatten)]
    args: ApplyArgs,
}

impl TotalArgs {
    pub fn run(self) -> Result<()> {
        let model = self.args.load_model(&[])?;
        let table = self.args.read_data(&model)?;
        let totals = model.total(&table, TotalOptions { level: self.args.level, by: self.by })?;
        let mut output_table = OutputTable::new(totals.periods.len());
        output_table.add_text_column("period", |row| totals.periods[row].as_str().into());
        for (name, band) in model.options().columns.outputs.iter().zip(&totals.outputs) {
            output_table.add_number_column(format!("{name}_total"), &band.value);
            output_table.add_interval_columns(name, band);
        }
        output_table.add_text_column("rows", |row| totals.row_counts[row].to_string().into());
        self.args.write_results(&output_table, &totals.warnings)
    }
}

/// Compute measured minus expected outputs, such as savings or losses since the fit
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hueless compare baseline.hueless after.csv --by month --report saving.html
  hueless compare healthy.hueless turbine.csv --episodes outages.csv")]
pub struct CompareArgs {
    /// Also compare each calendar period or each series
    #[arg(long, value_parser = choice_parser::<Period>())]
    by: Option<Period>,
    /// Write the anomalous segments to this file, largest first
    #[arg(long, value_name = "CSV")]
    episodes: Option<PathBuf>,
    /// Write an HTML report to this file
    #[arg(long, value_name = "PAGE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    args: ApplyArgs,
}

fn write_episodes(
    model: &Model,
    table: &Table,
    episodes: &[Episode],
    path: &PathBuf,
) -> Result<()> {
    let differences = Vec::from_iter(episodes.iter().map(|episode| episode.difference));
    let mut output_table = OutputTable::new(episodes.len());
    output_table.add_text_column("start", |row| episodes[row].start.as_str().into());
    output_table.add_text_column("end", |row| episodes[row].end.as_str().into());
    output_table.add_text_column("output", |row| {
        model.options().columns.outputs[episodes[row].output].as_str().into()
    });
    output_table.add_number_column("difference".into(), &differences);
    output_table.add_text_column("rows", |row| episodes[row].row_count.to_string().into());
    for name in model.series_columns() {
        if let Ok(column) = table.find(name) {
            output_table
                .add_text_column(name, move |row| table.cell(episodes[row].first_row.0, column));
        }
    }
    output_table.write(Some(path))
}

impl CompareArgs {
    pub fn run(self) -> Result<()> {
        let Self { by, episodes: episodes_path, report, args } = self;
        let auxiliary_paths = [episodes_path.as_ref(), report.as_ref()];
        check_auxiliary_paths(&auxiliary_paths, &args.data)?;
        let model = args.load_model(&auxiliary_paths)?;
        let table = args.read_data(&model)?;
        let comparison = model.compare(&table, TotalOptions { level: args.level, by })?;
        let mut episodes = Vec::new();
        if auxiliary_paths.iter().any(Option::is_some) {
            episodes = model.episodes(&table, args.level)?;
        }

        let mut output_table = OutputTable::new(comparison.periods.len());
        output_table.add_text_column("period", |row| comparison.periods[row].as_str().into());
        for output in &comparison.outputs {
            output_table.add_number_column(format!("{}_measured", output.name), &output.measured);
            output_table.add_number_column(format!("{}_expected", output.name), &output.expected);
            output_table
                .add_number_column(format!("{}_difference", output.name), &output.difference.value);
            output_table.add_interval_columns(&output.name, &output.difference);
        }
        output_table.add_text_column("rows", |row| comparison.row_counts[row].to_string().into());
        for output in &comparison.outputs {
            output.cumulative.iter().for_each(|band| {
                output_table.add_estimate_columns(&format!("{}_cumulative", output.name), band)
            });
        }
        args.write_results(&output_table, &comparison.warnings)?;
        (0..comparison.outputs.len())
            .for_each(|output| print_to_stderr(comparison.describe(output)));
        episodes_path
            .iter()
            .try_for_each(|path| write_episodes(&model, &table, &episodes, path))?;
        if let Some(path) = &report {
            let page = hueless_report::compare_page(
                &model,
                &table,
                &comparison,
                &episodes,
                get_file_name(&args.data).as_deref(),
            )?;
            write_text(Some(path), &page)?;
        }
        Ok(())
    }
}
