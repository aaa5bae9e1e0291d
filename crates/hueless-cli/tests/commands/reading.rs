//! Read options, and the selection of columns for a fit.

use crate::sandbox::*;
use serde_json::{Value, json};

#[track_caller]
fn assert_slope_is_2(summary: &Value, row_count: usize) {
    let effects = summary["effects"].as_array().unwrap();
    let x_effect = effects.iter().find(|effect| effect["input"].as_str().unwrap().starts_with('x'));
    assert_close(&[x_effect.unwrap()["slope"].as_f64().unwrap()], &[2.0], 0.02);
    assert_eq!(summary["rows_used"], row_count);
}

#[test]
fn encoding_and_layout_options_are_saved_in_model() {
    let sandbox = Sandbox::new();
    let text = generate_csv("x\u{b0}:y\n1:1\nx\u{b0}:y", 100, |_, x, y| format!("{x}:{y}"));
    sandbox.write("a.csv", Vec::from_iter(text.chars().map(|character| character as u8)));
    let layout = "a.csv -y y --delimiter : --header-line 3";
    sandbox.assert_input_error(&format!("fit {layout}"), "--encoding");
    let summary = sandbox.fit_json(&format!("{layout} --encoding latin1 -o model"));
    assert_slope_is_2(&summary, 100);
    assert_eq!(summary["inputs"], json!(["x°"]));
    assert_eq!(get_numbers(&sandbox.run("predict model a.csv"), "y_fit").len(), 100);
}

#[test]
fn header_is_detected_below_metadata_table() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.csv",
        generate_csv("north,east,up\n1,2,3\n\nx,y", 100, |_, x, y| format!("{x},{y}")),
    );
    assert_slope_is_2(&sandbox.fit_json("a.csv -y y -o model"), 100);
    sandbox.write("b.csv", "gain,offset\n1,2\n\nx\n10\n");
    assert_close(&get_numbers(&sandbox.run("predict model b.csv"), "y_fit"), &[20.0], 0.2);
}

#[test]
fn censored_and_sentinel_hints_name_options() {
    let sandbox = Sandbox::new();
    let censor = |x: f64| if x < 12.0 { "<12".into() } else { x.to_string() };
    sandbox.write(
        "a.csv",
        generate_csv("x,z,y", 100, |row, x, y| format!("{},{},{y}", censor(x), row % 3)),
    );
    let message = sandbox.run_expecting_error("fit a.csv -y y");
    assert!(message.contains("--na \"<12\"") && message.contains("biases"), "{message}");

    let insert_sentinel = |row, x| format!("{}", if row % 10 == 0 { 432.1 } else { x });
    sandbox.write(
        "b.csv",
        generate_csv("x,y", 100, |row, x, y| format!("{},{y}", insert_sentinel(row, x))),
    );
    sandbox.assert_input_error("fit b.csv -y y", "--na 432.1");
    assert_slope_is_2(&sandbox.fit_json("b.csv -y y --na 432.1"), 90);
}

#[test]
fn similar_levels_produce_warning() {
    let sandbox = Sandbox::new();
    let sites = ["North", "north", "south"];
    sandbox.write(
        "a.csv",
        generate_csv("s,x,y", 90, |row, x, y| format!("{},{x},{y}", sites[row % 3])),
    );
    for role in ["-x s,x", "--series s"] {
        let warnings = sandbox.fit_json(&format!("a.csv -y y {role}"))["warnings"].to_string();
        assert!(warnings.contains("North") && warnings.contains("only in case"), "{warnings}");
    }
}

#[test]
fn row_counter_is_excluded_from_default_inputs() {
    let sandbox = Sandbox::new();
    let format_row =
        |row, x, y| format!("{},{},{},{},{x},{y}", row + 7, row % 70, row * 37 % 101, row % 24);
    sandbox.write("a.csv", generate_csv("record,restarted,shuffled,hour,x,y", 100, format_row));
    let summary = sandbox.fit_json("a.csv -y y");
    assert_eq!(summary["inputs"], json!(["hour", "x"]));
    assert_contains(&summary["warnings"].to_string(), "record");
    assert_eq!(sandbox.fit_json("a.csv -y y -x record,x")["inputs"], json!(["record", "x"]));
    sandbox.write("b.csv", generate_csv("dose,y", 100, |row, _, y| format!("{row},{y}")));
    assert_eq!(sandbox.fit_json("b.csv -y y")["inputs"], json!(["dose"]));
}

#[test]
fn cumulative_column_requires_option() {
    let sandbox = Sandbox::new();
    let (mut x_total, mut y_total) = (0.0, 5000.0);
    let text = generate_csv("t,x,y,x_total,y_total", 200, |row, x, y| {
        x_total += x;
        y_total = if row == 120 { 0.0 } else { y_total + y };
        if row == 50 { String::new() } else { format!("{row},{x},{y},{x_total},{y_total}") }
    });
    sandbox.write("a.csv", text);
    // The first row, the row after the gap and the reset row have no difference.
    for (roles, meter, rows) in
        [("-y y_total -x x", "y_total", 196), ("-y y -x x_total", "x_total", 197)]
    {
        for time in ["", "--time t"] {
            let message = sandbox.run_expecting_error(&format!("fit a.csv {roles} {time}"));
            assert!(message.contains(&format!("--cumulative \"{meter}\"")), "{message}");
        }
        let fit = format!("a.csv {roles} --time t -o model --cumulative");
        assert_eq!(sandbox.fit_json(&format!("{fit} none"))["rows_used"], 199);
        assert_slope_is_2(&sandbox.fit_json(&format!("{fit} {meter}")), rows);
    }
    let fitted = get_numbers(&sandbox.run("predict model a.csv"), "y_fit");
    assert_close(
        &fitted[1..50],
        &get_numbers(&sandbox.read("a.csv").replace("\n\n", "\n"), "y")[1..50],
        1.0,
    );
}

#[test]
fn cumulative_column_is_detected_despite_outlier() {
    let sandbox = Sandbox::new();
    let mut total = 5000.0;
    let text = generate_csv("t,x,y", 200, |row, x, y| {
        total += y;
        format!("{row},{x},{}", if row == 80 { total - 100.0 } else { total })
    });
    sandbox.write("a.csv", text);
    sandbox.assert_input_error("fit a.csv -y y --time t", "--cumulative");
}

#[test]
fn ramp_and_sorted_columns_are_not_cumulative() {
    let sandbox = Sandbox::new();
    let format_row = |row, _, y| format!("{row},{row},{}", 2.0 * row as f64 + y / 100.0);
    sandbox.write("sweep.csv", generate_csv("t,x,y", 100, format_row));
    assert_slope_is_2(&sandbox.fit_json("sweep.csv -y y -x x --time t"), 100);
    let mut rows = simulate_linear_rows(100);
    rows.sort_by(|a, b| a.1.total_cmp(&b.1));
    sandbox.write(
        "sorted.csv",
        generate_csv("x,y", 100, |row, _, _| format!("{},{}", rows[row].0, rows[row].1)),
    );
    assert_eq!(sandbox.fit_json("sorted.csv -y y")["rows_used"], 100);
}

#[test]
fn multiple_columns_identify_series() {
    let sandbox = Sandbox::new();
    let format_row = |row, x, y| format!("{},{},{},{x},{y}", row / 100, row / 50 % 2, row % 50);
    sandbox.write("a.csv", generate_csv("site,unit,t,x,y", 200, format_row));
    let summary = sandbox.fit_json("a.csv -y y --time t --series site,unit -o model");
    assert_slope_is_2(&summary, 200);
    assert_eq!((&summary["series"], &summary["inputs"]), (&json!(4), &json!(["x"])));
    assert_starts_with(&sandbox.run("forecast model a.csv"), "site,unit,t,");
    sandbox.write("b.csv", sandbox.read("a.csv").replace("unit", "other"));
    sandbox.assert_input_error("forecast model b.csv", "\"unit\"");
}
