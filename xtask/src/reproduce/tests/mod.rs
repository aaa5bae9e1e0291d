//! A reduced version of each experiment, with assertions on its conclusion.

mod bounds;
mod coloured;
mod command;

use super::result_table::{Cell, ResultTable};
use super::{EXPERIMENTS, ExperimentOutput, Settings};

fn make_small_settings(run_count: usize) -> Settings<'static> {
    Settings { run_count, simulated_row_count: Some(1000), ..Settings::default() }
}

fn run_experiment(name: &str, settings: &Settings) -> ExperimentOutput {
    let experiment = EXPERIMENTS.iter().find(|experiment| experiment.name == name).expect(name);
    (experiment.run)(settings).unwrap()
}

/// Returns the number in column `name` of the only row that begins with `key`.
#[track_caller]
fn get_cell(table: &ResultTable, key: &[Cell], name: &str) -> f64 {
    let [number] = table.get_column(key, name)[..] else {
        panic!("several rows begin with {key:?}")
    };
    number
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected} ± {tolerance}");
}

#[track_caller]
fn assert_less(smaller: f64, larger: f64) {
    assert!(smaller < larger, "expected {smaller} < {larger}");
}

fn is_marked_as_simulated(output: &ExperimentOutput) -> bool {
    output.figure.to_svg().contains("SIMULATED STAND-IN")
}
