//! The `hueless` command. It parses arguments and formats results; the library does the modelling.

mod apply;
mod arguments;
mod backtest;
mod bound;
mod demo;
mod files;
mod fit;
mod hint;
mod inspect;
mod logging;
mod model_args;
mod output_table;
mod predict;
mod progress;
mod row_tables;
mod stream;
mod totals;

use clap::{CommandFactory, Parser};
use hueless::{ErrorKind, Result};
use std::io::Write;
use std::process::ExitCode;
use tracing::level_filters::LevelFilter;

/// mimalloc requests memory in large pages, which is much faster on large datasets.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Nonlinear regression for time series with autocorrelated residuals
#[derive(Parser)]
#[command(name = "hueless", version, max_term_width = 100)]
#[command(after_help = "Examples:
  hueless demo
  hueless fit log.csv -y reference -x signal,temperature --time time -o sensor.hueless
  hueless predict sensor.hueless new.csv -o calibrated.csv")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log to standard error; `info` shows each stage's time, and `debug` adds each decision
    #[arg(long, global = true, value_name = "LEVEL", default_value = "off")]
    #[arg(value_parser = logging::level_parser(), help_heading = "Logging")]
    log: LevelFilter,
}

#[derive(clap::Subcommand)]
enum Command {
    Demo(demo::DemoArgs),
    Fit(fit::FitArgs),
    Backtest(backtest::BacktestArgs),
    Predict(predict::PredictArgs),
    Forecast(predict::ForecastArgs),
    Fill(predict::FillArgs),
    Total(totals::TotalArgs),
    Compare(totals::CompareArgs),
    Curve(inspect::CurveArgs),
    Response(inspect::ResponseArgs),
    Show(fit::ShowArgs),
    Export(inspect::ExportArgs),
    Bound(bound::BoundArgs),
    /// Print a shell completion script
    #[command(
        after_help = "Example:\n  hueless completions bash > ~/.local/share/bash-completion/completions/hueless"
    )]
    Completions {
        /// Target shell
        shell: clap_complete::Shell,
    },
}

fn run_command(command: Command) -> Result<()> {
    let _span = tracing::info_span!("hueless").entered();
    match command {
        Command::Demo(args) => args.run(),
        Command::Fit(args) => args.run(),
        Command::Predict(args) => args.run(),
        Command::Forecast(args) => args.run(),
        Command::Backtest(args) => args.run(),
        Command::Fill(args) => args.run(),
        Command::Compare(args) => args.run(),
        Command::Total(args) => args.run(),
        Command::Curve(args) => args.run(),
        Command::Response(args) => args.run(),
        Command::Show(args) => args.run(),
        Command::Export(args) => args.run(),
        Command::Bound(args) => args.run(),
        Command::Completions { shell } => {
            // `generate` panics on a broken pipe, so it writes to a buffer.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hueless", &mut script);
            files::write_output(None, |writer| writer.write_all(&script))
        }
    }
}

/// Prints `message` on standard error with control characters escaped. Write errors are ignored.
fn print_to_stderr(message: impl std::fmt::Display) {
    let _ = writeln!(
        std::io::stderr(),
        "{}",
        hueless::formatting::replace_control_characters(&message.to_string())
    );
}

fn main() -> ExitCode {
    let Cli { command, log } = Cli::parse();
    logging::init_logging(log);
    let Err(error) = run_command(command) else { return ExitCode::SUCCESS };
    print_to_stderr(format_args!("error: {}", hint::format_error(&error)));
    ExitCode::from(if error.kind() == ErrorKind::Input { 2 } else { 1 })
}
