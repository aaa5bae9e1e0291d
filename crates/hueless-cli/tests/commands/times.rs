//! Time zones, daylight saving time, and changes of sampling rate.

use crate::sandbox::*;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde_json::json;

const NAIVE_FORMAT: &str = "%F %T";
const OFFSET_FORMAT: &str = "%FT%T%:z";
const LINEAR_MODEL_ARGS: &str = "-y y --time t --method ml --hidden 0 --order 1 -o model";

/// Returns 2024-11-01T00:00Z plus `minutes`, in `zone`. New York leaves DST on 3 November.
fn make_time(minutes: usize, zone: &str) -> ZonedDateTime {
    let start: Timestamp = "2024-11-01T00:00Z".parse().unwrap();
    (start + SignedDuration::from_mins(minutes as i64)).in_tz(zone).unwrap()
}

/// Generates hourly rows from `first_hour`, with a daily cycle in New York time and timestamps in
/// `zone`.
fn generate_daily_load(first_hour: usize, zone: &str, pattern: &str) -> String {
    generate_csv("t,x,y", 240, |row, x, y| {
        let minutes = 60 * (first_hour + row);
        let hour = f64::from(make_time(minutes, "America/New_York").hour());
        let load = y + 5.0 * (std::f64::consts::TAU * hour / 24.0).sin();
        format!("{},{x},{load}", make_time(minutes, zone).strftime(pattern))
    })
}

fn predict_csv(sandbox: &Sandbox, text: String) -> Vec<f64> {
    sandbox.write("new.csv", text);
    get_numbers(&sandbox.run("predict model new.csv"), "y_fit")
}

#[test]
fn prediction_is_independent_of_time_representation() {
    let sandbox = Sandbox::new();
    let summer_first_hour = 24 * 240;
    for (first_hour, zone, pattern, options, test_first_hour) in [
        (100, "America/New_York", OFFSET_FORMAT, "", 500),
        (0, "America/New_York", OFFSET_FORMAT, "", summer_first_hour),
        (0, "UTC", OFFSET_FORMAT, "--zone America/New_York", summer_first_hour),
        (0, "UTC", "%s", "--zone America/New_York --time-format unix", summer_first_hour),
        (0, "America/New_York", NAIVE_FORMAT, "--zone America/New_York", 0),
    ] {
        sandbox.write("a.csv", generate_daily_load(first_hour, zone, pattern));
        let summary = sandbox.fit_json(&format!("a.csv {LINEAR_MODEL_ARGS} --cycle day {options}"));
        assert_eq!((&summary["rows_used"], &summary["gaps"]), (&json!(240), &json!(0)));
        let local = generate_daily_load(test_first_hour, "America/New_York", NAIVE_FORMAT);
        let truth = get_numbers(&local, "y");
        let expected = predict_csv(&sandbox, local);
        assert_close(&expected, &truth, 0.7);
        for zone in ["America/New_York", "UTC", "Asia/Kolkata"] {
            assert_close(
                &predict_csv(&sandbox, generate_daily_load(test_first_hour, zone, OFFSET_FORMAT)),
                &expected,
                1e-9,
            );
        }
    }
    sandbox.write("utc.csv", generate_daily_load(4, "UTC", OFFSET_FORMAT));
    assert_eq!(
        get_numbers(&sandbox.run("total model utc.csv --by day"), "rows")[..4],
        [24.0, 24.0, 25.0, 24.0]
    );
}

#[test]
fn unknown_or_missing_zone_is_rejected() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", generate_daily_load(100, "America/New_York", NAIVE_FORMAT));
    sandbox.assert_input_error(
        &format!("fit a.csv {LINEAR_MODEL_ARGS} --zone Mars/Gale"),
        "Mars/Gale",
    );
    sandbox.fit_json(&format!("a.csv {LINEAR_MODEL_ARGS} --cycle day"));
    sandbox.write("utc.csv", generate_daily_load(100, "UTC", OFFSET_FORMAT));
    sandbox.assert_input_error("predict model utc.csv", "--zone");
    sandbox.write("unix.csv", generate_daily_load(100, "UTC", "%s"));
    sandbox.assert_input_error(
        &format!("fit unix.csv {LINEAR_MODEL_ARGS} --cycle day"),
        "--time-format unix",
    );
}

#[test]
fn repeated_dst_hour_keeps_file_order() {
    let sandbox = Sandbox::new();
    for step in [5, 60] {
        let format_csv = |pattern| {
            let time =
                |row| make_time(54 * 60 - 100 * step.min(30) + row * step, "America/New_York");
            generate_csv("t,x,y", 200, |row, x, y| {
                format!("{},{x},{y}", time(row).strftime(pattern))
            })
        };
        sandbox.write("offsets.csv", format_csv(OFFSET_FORMAT));
        sandbox.write("local.csv", format_csv(NAIVE_FORMAT));
        let reversed = Vec::from_iter(format_csv(NAIVE_FORMAT).lines().skip(1).map(String::from));
        sandbox.write(
            "newest_first.csv",
            format!("t,x,y\n{}", Vec::from_iter(reversed.into_iter().rev()).join("\n")),
        );
        let expected = sandbox.fit_json(&format!("offsets.csv {LINEAR_MODEL_ARGS}"));
        for name in ["local.csv", "newest_first.csv"] {
            for zone in ["", "--zone America/New_York"] {
                let summary = sandbox.fit_json(&format!("{name} {LINEAR_MODEL_ARGS} {zone}"));
                for key in ["noise", "effects", "gaps", "rows_used"] {
                    assert_eq!(summary[key], expected[key], "{key} of {name} {zone}");
                }
            }
        }
    }
}

#[test]
fn sampling_rate_change_is_irregular() {
    let sandbox = Sandbox::new();
    let is_even = |time: fn(usize) -> usize| {
        sandbox.write(
            "a.csv",
            generate_csv("t,x,y", 200, |row, x, y| format!("{},{x},{y}", time(row))),
        );
        sandbox.fit_json(&format!("a.csv {LINEAR_MODEL_ARGS}"))["even"] == true
    };
    assert!(!is_even(|row| 60 * row.min(140) + row.saturating_sub(140)), "step 60, then 1");
    assert!(!is_even(|row| row.min(140) + 60 * row.saturating_sub(140)), "step 1, then 60");
    assert!(is_even(|row| row + 2 * (row / 5)), "step 1 with gaps");
}

#[test]
fn finer_sampling_allows_forecast_but_not_total() {
    let sandbox = Sandbox::new();
    let fine = generate_csv("t,x,y", 2400, |row, x, y| {
        format!("{},{x},{y}", make_time(10 * row, "UTC").strftime(NAIVE_FORMAT))
    });
    let hourly = fine.lines().take(1).chain(fine.lines().skip(1).step_by(6));
    sandbox.write("hourly.csv", Vec::from_iter(hourly).join("\n"));
    sandbox.write("fine.csv", &fine);
    sandbox.fit_json("hourly.csv -y y --time t --method ml --hidden 0 --order 2 -o model");
    for name in ["y_forecast", "y_hi"] {
        let forecasts = get_numbers(&sandbox.run("forecast model fine.csv"), name);
        let on_the_hour = Vec::from_iter(forecasts.into_iter().step_by(6));
        assert_close(
            &on_the_hour,
            &get_numbers(&sandbox.run("forecast model hourly.csv"), name),
            1e-9,
        );
    }
    let message = sandbox.run_expecting_error("total model fine.csv");
    assert!(message.contains("10 minutes") && message.contains("1 hour"), "{message}");
    sandbox.fit_json(&format!("fine.csv {LINEAR_MODEL_ARGS}"));
    sandbox.assert_input_error("total model hourly.csv", "10 minutes");
}

#[test]
fn sparse_outputs_do_not_change_total_step() {
    let sandbox = Sandbox::new();
    let format_row = |row, x, y| format!("{row},{x},{}", if row % 5 == 0 { y } else { f64::NAN });
    sandbox.write("a.csv", generate_csv("t,x,y", 300, format_row));
    sandbox.fit_json(&format!("a.csv {LINEAR_MODEL_ARGS}"));
    assert_eq!(get_numbers(&sandbox.run("total model a.csv"), "rows"), [300.0]);
}

#[test]
fn epoch_nanoseconds_are_distinct_times() {
    let sandbox = Sandbox::new();
    let format_row = |row, x, y| format!("{},{x},{y}", 1_730_419_200_000_000_001 + 50 * row);
    sandbox.write("a.csv", generate_csv("t,x,y", 200, format_row));
    let summary = sandbox.fit_json(&format!("a.csv {LINEAR_MODEL_ARGS}"));
    assert_eq!((&summary["step"], &summary["gaps"]), (&json!(50.0), &json!(0)));
    assert_eq!(get_numbers(&sandbox.run("forecast model a.csv"), "y_forecast").len(), 200);
}

#[test]
fn model_with_three_time_columns_reloads() {
    let sandbox = Sandbox::new();
    let format_row = |row, x, y| {
        format!("{},{x},{y}", make_time(60 * row, "America/New_York").strftime("%F,%T,%Z"))
    };
    sandbox.write("a.csv", generate_csv("day,clock,zone,x,y", 100, format_row));
    assert_eq!(sandbox.fit_json("a.csv -y y --time day,clock,zone -o model")["gaps"], 0);
    assert_eq!(get_numbers(&sandbox.run("total model a.csv"), "rows"), [100.0]);
}
