//! Test helpers: a temporary working directory, commands that run in it, and data generators.

use rand::{RngExt, SeedableRng};
use std::path::PathBuf;
use std::process::{Command, Output};

pub struct Sandbox(tempfile::TempDir);

/// Generates hourly CSV rows. `names` are a lagged input, a static input, a category and the
/// output.
pub fn generate_log(names: [&str; 4], row_count: usize) -> String {
    let (mut rng, mut text) =
        (rand_chacha::ChaCha8Rng::seed_from_u64(1), format!("time,{}\n", names.join(",")));
    let (mut flow, mut delayed, mut noise) = (0.0, 0.0, 0.0);
    for row in 0..row_count {
        let mut sample_uniform = || rng.random::<f64>() - 0.5;
        let heat = sample_uniform();
        flow = 0.8 * flow + sample_uniform();
        delayed = 0.8 * delayed + 0.2 * flow;
        noise = 0.7 * noise + 0.1 * sample_uniform();
        let (mode, day) = (row / 7 % 3, row / 24);
        let level = f64::tanh(4.0 * delayed) + heat + 0.3 * mode as f64 + noise;
        let time = format!(
            "{}-{:02}-{:02} {:02}:00",
            2021 + day / 336,
            1 + day / 28 % 12,
            1 + day % 28,
            row % 24
        );
        text += &format!("{time},{flow},{heat},{},{level}\n", ["eco", "full", "idle"][mode]);
    }
    text
}

pub const COLUMN_NAMES: [&str; 4] = ["flow", "heat", "mode", "level"];
pub const FIT_COMMAND: &str = "fit log.csv -y level -x flow,heat,mode --time time -o model";

impl Sandbox {
    /// Creates a temporary directory that contains `log.csv`.
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        sandbox.write("log.csv", generate_log(COLUMN_NAMES, 800));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn program_command(
        &self,
        program: impl AsRef<std::ffi::OsStr>,
        arguments: &str,
    ) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn hueless_command(&self, arguments: &str) -> Command {
        self.program_command(env!("CARGO_BIN_EXE_hueless"), arguments)
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        run_expecting_success(&mut self.hueless_command(arguments)).0
    }

    /// Runs `hueless fit` with `arguments` and returns the JSON summary.
    #[track_caller]
    pub fn fit_json(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("fit {arguments} --json"))).unwrap()
    }

    /// Runs a command that must exit with status 2, and returns its standard error.
    #[track_caller]
    pub fn run_expecting_error(&self, arguments: &str) -> String {
        let Output { status, stdout, stderr } = self.hueless_command(arguments).output().unwrap();
        let message = String::from_utf8(stderr).unwrap();
        assert_eq!((status.code(), stdout.len()), (Some(2), 0), "{arguments}: {message}");
        message
    }

    /// Asserts that the command fails with an input error whose message contains `expected`.
    #[track_caller]
    pub fn assert_input_error(&self, arguments: &str, expected: &str) {
        assert_contains(&self.run_expecting_error(arguments), expected);
    }
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}

#[track_caller]
pub fn assert_starts_with(text: &str, expected: &str) {
    assert!(text.starts_with(expected), "expected {expected:?} at the start of:\n{text}");
}

/// Runs `command`, which must succeed, and returns its standard output and standard error.
#[track_caller]
pub fn run_expecting_success(command: &mut Command) -> (String, String) {
    let output =
        command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?}: {stderr}");
    (stdout, stderr)
}

/// Returns column `name` of the CSV `table`, which must not contain quoted cells.
pub fn get_column<'a>(table: &'a str, name: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let index = rows.next().unwrap().iter().position(|header| *header == name).unwrap();
    rows.map(|row| row[index]).collect()
}

pub fn get_numbers(table: &str, name: &str) -> Vec<f64> {
    get_column(table, name).iter().map(|cell| cell.parse().unwrap_or(f64::NAN)).collect()
}

#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (row, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual - expected).abs() <= tolerance,
            "row {row}: got {actual}, expected {expected}"
        );
    }
}

/// Returns `(x, y)` pairs: `x` is uniform from 5 to 15, and `y` is `2x` plus AR(1) noise.
pub fn simulate_linear_rows(row_count: usize) -> Vec<(f64, f64)> {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(2);
    let mut noise = 0.0;
    let simulate_row = |_| {
        let x = rng.random_range(5.0..15.0);
        noise = 0.8 * noise + rng.random_range(-0.2..0.2);
        (x, 2.0 * x + noise)
    };
    (0..row_count).map(simulate_row).collect()
}

/// Formats [`simulate_linear_rows`] as CSV. `format_row` receives the row index, `x` and `y`.
pub fn generate_csv(
    header: &str,
    row_count: usize,
    mut format_row: impl FnMut(usize, f64, f64) -> String,
) -> String {
    let lines = simulate_linear_rows(row_count)
        .into_iter()
        .enumerate()
        .map(|(row, (x, y))| format_row(row, x, y) + "\n");
    format!("{header}\n{}", String::from_iter(lines))
}
