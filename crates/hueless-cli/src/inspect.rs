//! Commands that need only a model: `hueless curve`, `response` and `export`.

use crate::apply::load_model;
use crate::files::write_text;
use crate::output_table::OutputTable;
use hueless::{InputCurve, Result};
use std::path::PathBuf;

fn is_svg(output: Option<&PathBuf>) -> bool {
    output
        .and_then(|path| path.extension())
        .is_some_and(|extension| extension.eq_ignore_ascii_case("svg"))
}

/// Compute the partial effect of one input, averaged over the others
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hueless curve pressure.hueless -x rate\n  hueless curve pressure.hueless -x rate -o rate.svg\n  hueless curve pressure.hueless -x rate --by posture\n  hueless curve load.hueless -x day"
)]
pub struct CurveArgs {
    /// Condition on this column: one curve per category, per series, or at a low, middle and high
    /// value
    #[arg(long, value_name = "COL")]
    by: Option<String>,
    #[command(flatten)]
    args: InspectArgs,
}

#[derive(clap::Args)]
struct InspectArgs {
    /// Model file saved by `hueless fit -o`
    model: PathBuf,
    /// Input to vary; `curve` also accepts a cycle: day, week or year
    #[arg(short = 'x', value_name = "COL")]
    input: String,
    /// Output file: a figure if the name ends in .svg, otherwise CSV [default: standard output]
    #[arg(short, long = "out", value_name = "CSV|SVG")]
    output: Option<PathBuf>,
    /// Confidence level of the intervals
    #[arg(long, default_value_t = 0.95)]
    level: f64,
}

impl CurveArgs {
    pub fn run(self) -> Result<()> {
        let InspectArgs { model, input, output, level } = self.args;
        let output = output.as_ref();
        let model = load_model(&model, output)?;
        let names = &model.options().columns.outputs;
        let Some(by) = self.by else {
            let curve = model.curve(&input, level)?;
            if is_svg(output) {
                return write_text(output, &hueless_report::curve_svg(&curve, names, level));
            }
            return build_curve_table(&curve, names).write(output);
        };
        let family = model.curves_by(&input, &by, level)?;
        if is_svg(output) {
            return write_text(output, &hueless_report::family_svg(&family, names, level));
        }
        crate::files::write_output(output, |writer| {
            family.curves.iter().enumerate().try_for_each(|(index, (label, curve))| {
                let mut output_table = build_curve_table(curve, names);
                output_table.add_text_column(&family.by, |_| label.into());
                output_table.write_to(writer, index == 0)
            })
        })
    }
}

fn build_curve_table<'a>(curve: &'a InputCurve, names: &[String]) -> OutputTable<'a> {
    let mut output_table = OutputTable::new(curve.values.len());
    match curve.labels() {
        Some(labels) => {
            output_table.add_text_column(&curve.input, move |row| labels[row].clone().into())
        }
        None => output_table.add_number_column(curve.input.clone(), &curve.values),
    }
    names
        .iter()
        .zip(&curve.outputs)
        .for_each(|(name, estimates)| output_table.add_fit_columns(name, estimates));
    for (name, ratio) in names.iter().zip(&curve.ratios) {
        ratio.iter().for_each(|estimates| {
            output_table.add_estimate_columns(&format!("{name}_ratio"), estimates)
        });
    }
    output_table
}

/// Compute each output's step response to one input
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hueless response tank.hueless -x pump\n  hueless response tank.hueless -x pump --size 0.5 -o pump.svg"
)]
pub struct ResponseArgs {
    /// Step size, in the input's units
    #[arg(long, default_value_t = 1.0, allow_negative_numbers = true)]
    size: f64,
    #[command(flatten)]
    args: InspectArgs,
}

impl ResponseArgs {
    pub fn run(self) -> Result<()> {
        let InspectArgs { model, input, output, level } = self.args;
        let model = load_model(&model, output.as_ref())?;
        let response = model.response(&input, self.size, level)?;
        let names = &model.options().columns.outputs;
        if is_svg(output.as_ref()) {
            return write_text(
                output.as_ref(),
                &hueless_report::response_svg(&response, names, level),
            );
        }
        let mut output_table = OutputTable::new(response.lags.len());
        output_table.add_text_column("lag", |row| row.to_string().into());
        for (name, estimates) in names.iter().zip(&response.outputs) {
            output_table.add_number_column(format!("{name}_response"), &estimates.value);
            output_table.add_interval_columns(name, estimates);
        }
        output_table.write(output.as_ref())
    }
}

/// Export the mean function and its prediction intervals as one C99 source file
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hueless export sensor.hueless -o sensor.c\n  cc -DHUELESS_MAIN sensor.c -lm -o self-test && ./self-test"
)]
pub struct ExportArgs {
    /// Model file saved by `hueless fit -o`
    model: PathBuf,
    /// Output file [default: standard output]
    #[arg(short, long = "out", value_name = "FILE.c")]
    output: Option<PathBuf>,
    /// Prefix of the C identifiers, so that one program can link several models
    #[arg(long, default_value = "hueless")]
    prefix: String,
    /// Confidence level of the intervals
    #[arg(long, default_value_t = 0.95)]
    level: f64,
}

impl ExportArgs {
    pub fn run(self) -> Result<()> {
        write_text(
            self.output.as_ref(),
            &load_model(&self.model, self.output.as_ref())?
                .to_c_with_level(&self.prefix, self.level)?,
        )
    }
}
