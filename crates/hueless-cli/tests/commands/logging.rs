//! The global `--log` option.

use crate::sandbox::*;

const LINEAR_FIT_COMMAND: &str = "fit log.csv -y level -x heat --method ols --hidden 0";

fn run_with_stderr(sandbox: &Sandbox, arguments: &str) -> (String, String) {
    run_expecting_success(&mut sandbox.hueless_command(arguments))
}

#[test]
fn log_level_filters_spans_and_events_without_changing_stdout() {
    let sandbox = Sandbox::new();
    let (expected, stderr) = run_with_stderr(&sandbox, LINEAR_FIT_COMMAND);
    assert_eq!(stderr, "");
    for (level, has_spans, has_events) in [
        ("off", false, false),
        ("error", false, false),
        ("warn", false, false),
        ("info", true, false),
        ("debug", true, true),
        ("trace", true, true),
    ] {
        let arguments = format!("{LINEAR_FIT_COMMAND} --log {level}");
        let (stdout, stderr) = run_with_stderr(&sandbox, &arguments);
        assert_eq!(stdout, expected, "{level}");
        let is_span_close = |line: &str| line.contains("read_table") && line.contains("time.busy=");
        assert_eq!(stderr.lines().any(is_span_close), has_spans, "{level}: {stderr}");
        assert_eq!(stderr.contains("detected layout"), has_events, "{level}: {stderr}");
        assert!(!stderr.contains('\x1b'), "{level}: {stderr:?}");
    }
}

#[test]
fn log_option_is_accepted_before_the_command() {
    let (_, stderr) = run_with_stderr(&Sandbox::new(), &format!("--log info {LINEAR_FIT_COMMAND}"));
    assert_contains(&stderr, "time.busy=");
}

#[test]
fn unknown_log_level_is_rejected() {
    Sandbox::new().assert_input_error(&format!("{LINEAR_FIT_COMMAND} --log loud"), "debug");
}

#[test]
fn closed_stderr_does_not_fail_the_command() {
    let sandbox = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let arguments = format!("{LINEAR_FIT_COMMAND} --log debug");
    run_expecting_success(sandbox.hueless_command(&arguments).stderr(writer));
}
