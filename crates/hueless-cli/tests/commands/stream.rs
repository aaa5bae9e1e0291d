//! Streaming through a pipe, and resuming from a state file.

use crate::sandbox::*;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

fn spawn_piped(sandbox: &Sandbox, arguments: &str) -> Child {
    sandbox
        .hueless_command(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

/// Writes each line of `text` only after reading the result of the previous line.
fn stream_line_by_line(sandbox: &Sandbox, arguments: &str, text: &str) -> String {
    let mut child = spawn_piped(sandbox, arguments);
    let (mut input, mut output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let mut table = String::new();
    for (index, line) in text.split_inclusive('\n').enumerate() {
        input.write_all(line.as_bytes()).unwrap();
        for _ in 0..[0, 2, 1][index.min(2)] {
            assert!(output.read_line(&mut table).unwrap() > 0, "no result for {line}");
        }
    }
    drop(input);
    let status = child.wait().unwrap();
    assert!(status.success(), "{status}");
    table
}

#[track_caller]
fn assert_tables_close(actual: &str, expected: &str) {
    assert_eq!(actual.lines().count(), expected.lines().count());
    for (actual, expected) in actual.split([',', '\n']).zip(expected.split([',', '\n'])) {
        match (actual.parse::<f64>(), expected.parse::<f64>()) {
            (Ok(actual), Ok(expected)) => assert_close(&[actual], &[expected], 1e-9),
            _ => assert_eq!(actual, expected),
        }
    }
}

/// Returns the header of `text` and the data rows in `rows`.
fn slice_rows(text: &str, rows: std::ops::Range<usize>) -> String {
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    [&lines[..1], &lines[1 + rows.start..1 + rows.end]].concat().concat()
}

fn strip_header(table: &str) -> &str {
    table.split_once('\n').unwrap().1
}

#[test]
fn stream_flushes_each_row_and_matches_batch() {
    let sandbox = Sandbox::new();
    sandbox.run(FIT_COMMAND);
    let text = sandbox.read("log.csv").replace('\n', "\r\n");
    sandbox.write("middle.csv", slice_rows(&text, 40..500));
    sandbox.write("last.csv", slice_rows(&text, 500..800));
    for (index, command) in ["predict model", "forecast --horizon 3 model"].iter().enumerate() {
        let first = stream_line_by_line(
            &sandbox,
            &format!("{command} - --follow --state {index}"),
            &slice_rows(&text, 0..40),
        );
        let middle = sandbox.run(&format!("{command} middle.csv --state {index}"));
        let last = sandbox.run(&format!("{command} last.csv --follow --state {index}"));
        assert_tables_close(
            &(first + strip_header(&middle) + strip_header(&last)),
            &sandbox.run(&format!("{command} log.csv")),
        );
    }
}

#[test]
fn stream_handles_cumulative_column_and_dst_change() {
    let sandbox = Sandbox::new();
    let berlin = jiff::tz::TimeZone::get("Europe/Berlin").unwrap();
    let mut meter = 0.0;
    let text = generate_csv("time;x;kwh", 300, |row, x, y| {
        meter += y;
        let time = jiff::Timestamp::from_second(1_729_900_000 + 600 * row as i64).unwrap();
        format!("{};{x:.5};{meter:.5}", berlin.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S"))
            .replace('.', ",")
    });
    sandbox.write("meter.csv", &text);
    for zone in ["", "--zone Europe/Berlin"] {
        sandbox.run(&format!(
            "fit meter.csv -y kwh --time time --cumulative kwh --order 1 {zone} -o model"
        ));
        assert_tables_close(
            &stream_line_by_line(&sandbox, "forecast model - --follow", &text),
            &sandbox.run("forecast model meter.csv"),
        );
    }
}

#[test]
fn invalid_row_stops_stream_after_earlier_rows() {
    let sandbox = Sandbox::new();
    sandbox.run(FIT_COMMAND);
    let text = sandbox.read("log.csv");
    let expected = sandbox.run("forecast model log.csv");
    sandbox.write("rest.csv", slice_rows(&text, 100..800));
    for (index, (row, expected_message)) in [
        ("2021-02-01 00:00,high,0,eco,1", "is not a number"),
        ("2021-02-01 00:00,1,5,0,eco,1", "has 6 cells"),
    ]
    .iter()
    .enumerate()
    {
        sandbox.write(
            "bad.csv",
            format!(
                "Plant 7\n{}# restarted\n{}{row}\n",
                slice_rows(&text, 0..50),
                slice_rows(&text, 50..100)
            ),
        );
        let output = sandbox
            .hueless_command(&format!("forecast model bad.csv --follow --state {index}"))
            .output()
            .unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(2)
                && message.contains("line 105")
                && message.contains(expected_message),
            "{message}"
        );
        let remainder = sandbox.run(&format!("forecast model rest.csv --follow --state {index}"));
        assert_tables_close(
            &(String::from_utf8(output.stdout).unwrap() + strip_header(&remainder)),
            &expected,
        );
    }
}

#[test]
fn state_is_valid_after_sigkill() {
    let sandbox = Sandbox::new();
    sandbox.run(FIT_COMMAND);
    let text = generate_log(COLUMN_NAMES, 3000);
    sandbox.write("all.csv", &text);
    let expected = sandbox.run("forecast model all.csv");
    let mut processed_count = 0;
    for round in 0..12 {
        let mut child = spawn_piped(&sandbox, "forecast model - --follow --state state");
        let mut input = child.stdin.take().unwrap();
        // Rows are written slowly, so that the process spends most of its time saving the state.
        for (index, line) in slice_rows(&text, processed_count..processed_count + 100 + round)
            .split_inclusive('\n')
            .enumerate()
        {
            input.write_all(line.as_bytes()).unwrap();
            if index == 1 {
                BufReader::new(child.stdout.as_mut().unwrap())
                    .read_line(&mut String::new())
                    .unwrap();
            }
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        sandbox.write("none.csv", slice_rows(&text, 0..0));
        let note = run_expecting_success(
            &mut sandbox.hueless_command("forecast model none.csv --follow --state state"),
        )
        .1;
        let saved_count = note.split(' ').find_map(|word| word.parse().ok()).unwrap();
        assert!(
            processed_count < saved_count,
            "the state did not advance: {processed_count} rows, then {saved_count}"
        );
        processed_count = saved_count;
    }
    sandbox.write("rest.csv", slice_rows(&text, processed_count..3000));
    assert_tables_close(
        &sandbox.run("forecast model rest.csv --follow --state state"),
        &slice_rows(&expected, processed_count..3000),
    );
}

#[test]
fn mismatched_state_is_rejected_and_unmodified() {
    let sandbox = Sandbox::new();
    sandbox.run(FIT_COMMAND);
    sandbox.run("predict model log.csv --state state");
    let saved = std::fs::read(sandbox.path("state")).unwrap();
    sandbox
        .assert_input_error("predict model log.csv --follow --state state", "before the last time");
    sandbox.run(&format!("{FIT_COMMAND} --hidden 0"));
    sandbox.assert_input_error("predict model log.csv --state state", "another model");
    assert_eq!(std::fs::read(sandbox.path("state")).unwrap(), saved);
    sandbox.write("state", &saved[..saved.len() / 2]);
    sandbox.assert_input_error("predict model log.csv --state state", "truncated");
    sandbox.assert_input_error("predict model log.csv --state model", "input of this command");
    sandbox.write("other.csv", "a,b\n1,2\n");
    sandbox
        .assert_input_error("predict model other.csv --follow", "contains the column names flow");
}
