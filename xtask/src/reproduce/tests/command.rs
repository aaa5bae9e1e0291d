//! The command's output files, errors and determinism.

use super::{make_small_settings, run_experiment};
use crate::reproduce::{Arguments, Settings, run};
use clap::Parser;
use std::fs;
use std::path::Path;

#[derive(Parser)]
struct CommandLine {
    #[command(flatten)]
    arguments: Arguments,
}

/// Runs the command with `--out output_directory`, and with `--data` if `data` holds a file's text.
fn run_reproduce(
    arguments: &str,
    output_directory: &Path,
    data: Option<&str>,
) -> Result<(), String> {
    let mut command_line =
        vec!["reproduce".into(), "--out".into(), output_directory.as_os_str().to_owned()];
    command_line.extend(arguments.split(' ').map(Into::into));
    if let Some(text) = data {
        let path = output_directory.join("recordings.csv");
        fs::write(&path, text).unwrap();
        command_line.extend(["--data".into(), path.into()]);
    }
    let command_line =
        CommandLine::try_parse_from(command_line).map_err(|error| error.to_string())?;
    run(&command_line.arguments).map_err(|error| format!("{error:#}"))
}

/// Returns a CSV of three subjects, with observations at irregular times.
fn make_recordings_csv() -> String {
    let format_row = |row: usize| {
        let (minutes, t) = (row * 20 + row * row % 7, row as f64);
        format!(
            "s{},{minutes},{},{},{}\n",
            row / 30,
            t.sin(),
            (2.3 * t).cos(),
            t.sin() + (0.2 * t).sin()
        )
    };
    format!("who,t,rate,moves,p\n{}", (0..90).map(format_row).collect::<String>())
}

#[test]
fn data_file_replaces_simulated_data() {
    let output_directory = tempfile::tempdir().unwrap();
    run_reproduce(
        "fig1 --columns who,t,rate,moves,p",
        output_directory.path(),
        Some(&make_recordings_csv()),
    )
    .unwrap();
    let read_output = |name| fs::read_to_string(output_directory.path().join(name)).unwrap();
    let (svg, csv) = (read_output("fig1.svg"), read_output("fig1.csv"));
    assert!(svg.contains("recordings.csv, 90 complete readings of 3 subjects"), "{svg}");
    assert!(csv.starts_with("lag,ols,ml_whitened\n1,0.9"), "{csv}");
}

#[test]
fn invalid_arguments_give_specific_errors() {
    let (output_directory, recordings) = (tempfile::tempdir().unwrap(), make_recordings_csv());
    let constant = format!("a,b,c,d\n{}", "1,2,3,4\n1,3,4,5\n".repeat(200));
    for (arguments, data, expected) in [
        ("fig2", None, "no experiment is named `fig2`"),
        ("fig6 --runs 0", None, "--runs"),
        ("fig6", Some(&*recordings), "none of these experiments reads --data"),
        ("all", Some(&recordings), "different kinds of --data"),
        ("fig1", Some(&recordings), "name the five columns with --columns"),
        ("fig1 --columns who,t", Some(&recordings), "needs five names"),
        ("crb-table", Some(&recordings), "every column must be numeric"),
        ("crb-table", Some("a,b,c\n1,2,3\n"), "no column is left as an input"),
        ("crb-table", Some("a,b,c,d\n1,2,3,4\n"), "300 complete rows are required, got 1"),
        ("crb-table", Some(&constant), "`a` is constant"),
    ] {
        let message = run_reproduce(arguments, output_directory.path(), data).unwrap_err();
        assert!(message.contains(expected), "{arguments}: {message}");
    }
}

#[test]
fn output_depends_on_seed_but_not_thread_count() {
    for name in ["fig6", "table1", "fig9", "table2", "crb-fig3"] {
        let render_files = |thread_count: usize, seed: u64| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
            let settings =
                Settings { seed, simulated_row_count: Some(100), ..make_small_settings(2) };
            let output = pool.install(|| run_experiment(name, &settings));
            (output.figure.to_svg(), output.csv.to_csv().unwrap())
        };
        let single_threaded = render_files(1, 1);
        assert!(single_threaded == render_files(2, 1), "{name} depends on the threads");
        assert!(single_threaded != render_files(2, 2), "{name} ignores the seed");
    }
}
