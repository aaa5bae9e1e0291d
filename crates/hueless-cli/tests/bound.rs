//! End-to-end tests of `hueless bound`.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde_json::{Value, json};
use std::process::{Command, Output};

/// Runs `hueless bound` on data in which `a1` and `b1` are noisy measurements of `a` and `b`, and
/// `exact` is a noise-free multiple of `a`.
fn run_bound(row_count: usize, arguments: &str) -> Output {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let mut text = "junk,b1,a1,exact,a,b\n".to_owned();
    for _ in 0..row_count {
        let [a, b, junk, u, v]: [f64; 5] = std::array::from_fn(|_| rng.sample(StandardNormal));
        text += &format!("{junk},{},{},{},{a},{b}\n", b + 0.8 * u, a + 0.3 * v, 2.0 * a);
    }
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("data.csv"), text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_hueless"));
    command.current_dir(directory.path()).args(["bound", "data.csv"]).args(arguments.split(' '));
    command.output().unwrap()
}

fn run_bound_json(arguments: &str) -> Value {
    serde_json::from_slice(&run_bound(600, &format!("{arguments} --json")).stdout).unwrap()
}

fn get_input_order(summary: &Value) -> Vec<&str> {
    summary["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["input"].as_str().unwrap())
        .collect()
}

#[test]
fn summary_starts_with_selected_inputs() {
    let output = run_bound(600, "-y a,b --exclude exact");
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    let expected = b"Keep a1, b1: 2 of the 3 inputs are sufficient. Dropping junk does not";
    assert!(output.stdout.starts_with(expected), "{output:?}");
}

#[test]
fn json_has_four_error_statistics_per_step_and_target() {
    let summary = run_bound_json("-y a,b --exclude exact");
    assert_eq!((&summary["targets"], &summary["warnings"]), (&json!(["a", "b"]), &json!([])));
    assert_eq!(get_input_order(&summary), ["a1", "b1", "junk"]);
    for statistic in ["paper_bound", "lower_bound", "predicted_error", "achieved_error"] {
        for (target, expected) in [0.09 / 1.09, 0.64 / 1.64].into_iter().enumerate() {
            let step = &summary["steps"][1];
            let standard_error = step["standard_errors"][statistic][target].as_f64().unwrap();
            assert!(
                (step[statistic][target].as_f64().unwrap() - expected).abs() < 3.0 * standard_error,
                "{statistic}: {step}"
            );
            assert!(standard_error < 0.1 * expected, "{statistic}: {standard_error}");
        }
    }
}

#[test]
fn noise_floor_appears_in_text_json_and_report() {
    let floor = &run_bound_json("-y a -x a1")["noise_floor"][0];
    let [low, high] = ["low", "high"].map(|end| floor[end].as_f64().unwrap());
    assert!((low..high).contains(&(0.09 / 1.09)), "{floor}");
    let output = run_bound(600, "-y a -x a1 --report /dev/stderr");
    let [text, page] = [output.stdout, output.stderr].map(|out| String::from_utf8(out).unwrap());
    assert!(text.contains("estimated") && page.contains("floor is estimated at"), "{text}");
    assert!(page.contains("estimated noise floor"), "{page}");
}

#[test]
fn lag_search_requires_time_and_memory() {
    let get_lag_features = |options: &str| {
        run_bound_json(&format!("-y a -x a1 --order-only {options}"))["past"].clone()
    };
    assert_eq!(get_lag_features("--time junk"), json!([]));
    assert_eq!(
        [get_lag_features("--time junk --memory off"), get_lag_features("--seed 0")],
        [Value::Null, Value::Null]
    );
}

#[test]
fn invalid_bound_is_null_with_warning() {
    let summary = run_bound_json("-y a -x a1,exact");
    assert_eq!(summary["steps"][0]["lower_bound"], json!([null]));
    assert!(
        summary["warnings"][0].as_str().unwrap().contains("\"exact\" has no independent noise"),
        "{summary}"
    );
}

#[test]
fn ordering_options_are_applied() {
    let run =
        |options: &str| run_bound_json(&format!("-y a,b --exclude exact --order-only {options}"));
    assert_eq!(get_input_order(&run("--weights 0,1 --steps 1")), ["b1"]);
    assert_eq!(get_input_order(&run("--keep junk --steps 2")), ["junk", "a1"]);
    assert_eq!(get_input_order(&run("--group junk,b1")), ["a1", "junk,b1"]);
}

#[test]
fn input_errors_exit_with_status_2() {
    let cases = [
        (600, "-y a --weights -1", "weights[0] must be"),
        (600, "-y a --keep b2", "b2"),
        (3, "-y a", "at least 4 rows"),
        (20, "-y a --noise diagonal", "at least 40 rows"),
    ];
    for (row_count, arguments, expected) in cases {
        let output = run_bound(row_count, arguments);
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(expected), "{output:?}");
    }
}
