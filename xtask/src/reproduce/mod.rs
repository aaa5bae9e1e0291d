//! `cargo xtask reproduce`: the experiments of both papers, on the crates' public APIs.

mod bounds;
mod coloured;
mod columns;
mod result_table;
mod sample;
mod settings;
#[cfg(test)]
mod tests;

use crate::shell::target_directory;
use anyhow::{Context, Result, bail, ensure};
use bounds::{first_example, remote_sensing};
use coloured::{pressure, sample_run, stopping, sweeps, two_outputs};
use hueless_plot::Figure;
use result_table::{ResultTable, row};
use settings::{Settings, UNREGULARIZED};
use std::fmt::Display;
use std::fs;
use std::io::{ErrorKind, Write, stdout};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The experiments to run, or `all`; `list` describes them
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    /// The output directory for NAME.svg and NAME.csv [default: target/reproduce]
    #[arg(long = "out", value_name = "DIR")]
    output_directory: Option<PathBuf>,
    /// The number of Monte Carlo runs; `list` shows each experiment's default
    #[arg(long = "runs", value_name = "RUNS", value_parser = clap::value_parser!(u32).range(1..))]
    run_count: Option<u32>,
    /// The random seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// A data file to use instead of simulated data
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// The file's columns. For blood pressure: subject, minutes, heart rate, activity, pressure
    /// [default: SNUM,timepass,HRT,MNACT5,SYS]. For crb-table: the targets [default: the last
    /// three]
    #[arg(long, value_name = "COLS", value_delimiter = ',', requires = "data")]
    columns: Vec<String>,
}

/// The figure and tables that an experiment produces.
struct ExperimentOutput {
    figure: Figure,
    csv: ResultTable,
    /// The printed tables, which compare the results with the paper's.
    summary: Vec<ResultTable>,
}

struct Experiment {
    name: &'static str,
    description: &'static str,
    run: fn(&Settings) -> Result<ExperimentOutput>,
    /// The default number of runs, or `None` for an experiment that shows a single run.
    run_count: Option<usize>,
    /// The kind of data that the experiment reads from `--data`, if any.
    data_kind: Option<&'static str>,
}

impl Experiment {
    const fn new(
        name: &'static str,
        run: fn(&Settings) -> Result<ExperimentOutput>,
        description: &'static str,
    ) -> Self {
        Self { name, description, run, run_count: None, data_kind: None }
    }

    const fn with_run_count(self, run_count: usize) -> Self {
        Self { run_count: Some(run_count), ..self }
    }

    const fn with_data_kind(self, data_kind: &'static str) -> Self {
        Self { data_kind: Some(data_kind), ..self }
    }
}

const BLOOD_PRESSURE: &str = "blood pressure";
/// The run count of the study that the three damped-sine figures share.
const SINE_RUN_COUNT: usize = 3;

const EXPERIMENTS: &[Experiment] = &[
    Experiment::new("fig1", pressure::run_fig1, "the residual of least squares")
        .with_data_kind(BLOOD_PRESSURE),
    Experiment::new("fig3", sample_run::run_fig3, "the sample run"),
    Experiment::new("fig4", sample_run::run_fig4, "four estimators on the sample run"),
    Experiment::new("fig5", sample_run::run_fig5, "cost and φ during conjugate-gradient training"),
    Experiment::new("fig6", sweeps::run_fig6, "test error against φ, N and S/N")
        .with_run_count(1000),
    Experiment::new("fig7", sweeps::run_fig7, "the five-unit problem").with_run_count(300),
    Experiment::new("fig8", two_outputs::run_fig8, "two outputs with spatio-temporal noise"),
    Experiment::new("table1", two_outputs::run_table1, "two outputs: errors and noise")
        .with_run_count(300),
    Experiment::new("fig9", stopping::run_fig9, "growth stopped by whiteness, BIC, evidence")
        .with_run_count(200),
    Experiment::new("fig10", pressure::run_fig10, "the OLS and ML curves")
        .with_data_kind(BLOOD_PRESSURE),
    Experiment::new("table2", pressure::run_table2, "1-10 units, OLS and ML")
        .with_run_count(100)
        .with_data_kind(BLOOD_PRESSURE),
    Experiment::new("crb-fig1", first_example::run_fig1, "damped sine: bounds on A")
        .with_run_count(SINE_RUN_COUNT),
    Experiment::new("crb-fig2", first_example::run_fig2, "damped sine: bounds on τ")
        .with_run_count(SINE_RUN_COUNT),
    Experiment::new("crb-fig3", first_example::run_fig3, "damped sine: summed bounds")
        .with_run_count(SINE_RUN_COUNT),
    Experiment::new("crb-table", remote_sensing::run_table, "bounds and M-20-7-3 errors")
        .with_run_count(1)
        .with_data_kind("remote sensing"),
];

fn tabulate_experiments() -> ResultTable {
    let mut table = ResultTable::new("", ["name", "experiment", "runs", "--data"]);
    for Experiment { name, description, run_count, data_kind, .. } in EXPERIMENTS {
        table.push(row![*name, *description, *run_count, *data_kind]);
    }
    table
}

fn select_experiments(arguments: &Arguments) -> Result<Vec<&'static Experiment>> {
    let names = &arguments.names;
    let is_match =
        |name: &String, experiment: &Experiment| name == "all" || name == experiment.name;
    if let Some(name) =
        names.iter().find(|name| !EXPERIMENTS.iter().any(|experiment| is_match(name, experiment)))
    {
        bail!("no experiment is named `{name}`; `cargo xtask reproduce list` lists them");
    }
    let selected: Vec<_> = EXPERIMENTS
        .iter()
        .filter(|experiment| names.iter().any(|name| is_match(name, experiment)))
        .collect();
    if arguments.data.is_some() {
        let mut data_kinds = selected.iter().filter_map(|experiment| experiment.data_kind);
        let first_kind = data_kinds.next().context("none of these experiments reads --data")?;
        ensure!(
            data_kinds.all(|data_kind| data_kind == first_kind),
            "these experiments read different kinds of --data; run them separately"
        );
    }
    Ok(selected)
}

/// Prints `text`. A closed pipe is ignored, so that the files are still written.
fn print_line(text: impl Display) -> Result<()> {
    match writeln!(stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    if arguments.names == ["list"] {
        return print_line(tabulate_experiments());
    }
    let selected = select_experiments(arguments)?;
    let output_directory =
        arguments.output_directory.clone().unwrap_or_else(|| target_directory().join("reproduce"));
    fs::create_dir_all(&output_directory)
        .with_context(|| format!("cannot create {}", output_directory.display()))?;
    let mut settings = Settings {
        seed: arguments.seed,
        data: arguments.data.as_deref(),
        columns: &arguments.columns,
        ..Settings::default()
    };
    for Experiment { name, run, run_count, .. } in selected {
        settings.run_count =
            arguments.run_count.map(|run_count| run_count as usize).or(*run_count).unwrap_or(1);
        let output = run(&settings).with_context(|| format!("{name} failed"))?;
        for (extension, content) in [("svg", output.figure.to_svg()), ("csv", output.csv.to_csv()?)]
        {
            let path = output_directory.join(name).with_extension(extension);
            fs::write(&path, content)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        print_line(format!("== {name}: {}.svg and .csv\n", output_directory.join(name).display()))?;
        output.summary.iter().try_for_each(print_line)?;
    }
    Ok(())
}
