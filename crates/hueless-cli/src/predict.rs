//! `hueless predict`, `forecast` and `fill`.

use crate::apply::ApplyArgs;
use crate::stream::StreamArgs;
use crate::{print_to_stderr, row_tables};
use hueless::{ForecastOptions, PredictOptions, Result, RowResults};

/// Predict the mean at each row from the inputs only
#[derive(clap::Args)]
#[command(
    after_help = "If the file also contains the outputs, RMSE, bias and coverage are printed on standard error.

Examples:
  hueless predict sensor.hueless june.csv -o calibrated.csv
  hueless predict sensor.hueless bench.csv --steady --level 0.99
  logger | hueless predict sensor.hueless - --follow --state sensor.state"
)]
pub struct PredictArgs {
    /// Predict the steady state for each row's inputs, so that no time column is needed
    #[arg(long)]
    steady: bool,
    #[command(flatten)]
    stream: StreamArgs,
    #[command(flatten)]
    args: ApplyArgs,
}

impl PredictArgs {
    pub fn run(self) -> Result<()> {
        let options = PredictOptions { level: self.args.level, steady: self.steady };
        if self.stream.is_enabled() {
            return self.stream.run(&self.args, &|stream, table| {
                stream.predict(table, options).map(RowResults::Curve)
            });
        }
        let model = self.args.load_model(&[])?;
        let table = self.args.read_data(&model)?;
        let mut prediction = model.predict(&table, options)?;
        let checks = std::mem::take(&mut prediction.drift_tests);
        let results = RowResults::Curve(prediction);
        self.args.write_results(
            &row_tables::build_results_table(&model.options().columns, &table, &results),
            results.warnings(),
        )?;
        checks.iter().for_each(print_to_stderr);
        Ok(())
    }
}

/// Forecast each row from its inputs and earlier observations
#[derive(clap::Args)]
#[command(
    after_help = "Trailing rows with blank outputs are future time steps. The forecast error on the other rows is
printed on standard error.

Examples:
  hueless forecast load.hueless with_tomorrow.csv -o tomorrow.csv
  hueless forecast load.hueless history.csv --horizon 24
  plant | hueless forecast soft.hueless - --follow --state soft.state"
)]
pub struct ForecastArgs {
    /// Forecast horizon: use only observations at least this many time steps earlier
    #[arg(long, default_value_t = 1)]
    horizon: usize,
    #[command(flatten)]
    stream: StreamArgs,
    #[command(flatten)]
    args: ApplyArgs,
}

impl ForecastArgs {
    pub fn run(self) -> Result<()> {
        let options = ForecastOptions { level: self.args.level, horizon: self.horizon };
        if self.stream.is_enabled() {
            return self.stream.run(&self.args, &|stream, table| {
                stream.forecast(table, options).map(RowResults::Forecast)
            });
        }
        let model = self.args.load_model(&[])?;
        let table = self.args.read_data(&model)?;
        let mut forecast = model.forecast(&table, options)?;
        let scores = std::mem::take(&mut forecast.scores);
        let results = RowResults::Forecast(forecast);
        self.args.write_results(
            &row_tables::build_results_table(&model.options().columns, &table, &results),
            results.warnings(),
        )?;
        scores.iter().for_each(print_to_stderr);
        Ok(())
    }
}

/// Impute missing outputs from the inputs and the observations before and after them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hueless fill flux.hueless flux.csv -o filled.csv")]
pub struct FillArgs {
    #[command(flatten)]
    args: ApplyArgs,
}

impl FillArgs {
    pub fn run(self) -> Result<()> {
        let model = self.args.load_model(&[])?;
        let table = self.args.read_data(&model)?;
        let filled = model.fill(&table, self.args.level)?;
        let columns = &model.options().columns;
        let mut output_table = row_tables::build_key_table(columns, &table);
        for ((name, band), missing) in
            columns.outputs.iter().zip(&filled.outputs).zip(&filled.was_missing)
        {
            output_table.add_number_column(format!("{name}_filled"), &band.value);
            output_table.add_interval_columns(name, band);
            output_table.add_text_column(&format!("{name}_was_missing"), |row| {
                row_tables::format_flag(missing[row]).into()
            });
        }
        self.args.write_results(&output_table, &filled.warnings)
    }
}
