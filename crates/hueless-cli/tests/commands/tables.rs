//! The output of each command.

use crate::sandbox::*;
use serde_json::Value;

#[test]
fn tables_have_documented_columns() {
    let sandbox = Sandbox::new();
    sandbox.run(FIT_COMMAND);
    let expected = [
        (
            "predict model log.csv",
            "time,level_fit,level_fit_lo,level_fit_hi,level_lo,level_hi,outside_range,warming_up",
            800,
        ),
        (
            "predict model log.csv --steady",
            "time,level_fit,level_fit_lo,level_fit_hi,level_lo,level_hi,outside_range",
            800,
        ),
        ("forecast model log.csv --horizon 3", "time,level_forecast,level_lo,level_hi", 800),
        ("total model log.csv --by month", "period,level_total,level_lo,level_hi,rows", 3),
        ("fill model log.csv", "time,level_filled,level_lo,level_hi,level_was_missing", 800),
        (
            "compare model log.csv",
            "period,level_measured,level_expected,level_difference,level_lo,level_hi,rows",
            1,
        ),
        (
            "compare model log.csv --by month",
            "period,level_measured,level_expected,level_difference,level_lo,level_hi,rows,level_cumulative,level_cumulative_lo,level_cumulative_hi",
            3,
        ),
        ("curve model -x heat --by mode", "heat,level_fit,level_fit_lo,level_fit_hi,mode", 99),
        ("curve model -x heat", "heat,level_fit,level_fit_lo,level_fit_hi", 33),
        ("curve model -x mode", "mode,level_fit,level_fit_lo,level_fit_hi", 3),
    ];
    for (arguments, header, row_count) in expected {
        let table = sandbox.run(arguments);
        assert_eq!(
            (table.lines().next().unwrap(), table.lines().count()),
            (header, row_count + 1),
            "{arguments}"
        );
        assert_eq!(
            (sandbox.run(&format!("{arguments} -o out.csv")), sandbox.read("out.csv")),
            (String::new(), table)
        );
    }
}

#[test]
fn show_matches_fit_summary() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(FIT_COMMAND), sandbox.run("show model"));
    let json = sandbox.run(&format!("{FIT_COMMAND} --json --method ml --order 2"));
    assert_eq!(json, sandbox.run("show model --json"));
    let summary: Value = serde_json::from_str(&json).unwrap();
    for pointer in "inputs/2 outputs/0 rows_used gaps hidden_units uses_memory log_likelihood noise/order noise/phi/1/0 noise/sigma/0/0 whiteness/statistic whiteness/df whiteness/p_value effects/3/lo stop_reason warnings".split(' ') {
        assert!(summary.pointer(&format!("/{pointer}")).is_some(), "{pointer}");
    }
}

#[test]
fn read_options_are_saved_in_model() {
    let sandbox = Sandbox::new();
    let format_rows = |days: std::ops::Range<i32>| {
        days.map(|day| {
            format!(
                "{day:02}/02/2024;{};{},5\r\n",
                if day % 5 == 0 { -200 } else { day * day % 7 },
                day * day % 7 + day % 2
            )
        })
        .collect::<String>()
    };
    sandbox
        .write("all.csv", format!("\u{feff}Roof\r\n\r\nDate;Signal;Gas\r\n{}", format_rows(1..29)));
    sandbox.write("early.csv", format!("date;signal;gas\r\n{}", format_rows(1..7)));
    sandbox.run("fit all.csv -y gas --time date --na -200 -o model");
    let (table, stderr) = run_expecting_success(
        sandbox
            .hueless_command("forecast model -")
            .stdin(std::fs::File::open(sandbox.path("early.csv")).unwrap()),
    );
    assert!(
        get_column(&table, "Gas_forecast")
            .iter()
            .map(|cell| cell.is_empty())
            .eq((1..7).map(|day| day == 5)),
        "{table}"
    );
    assert!(stderr.contains("no result for 1 row"), "{stderr}");
}

#[test]
fn predict_reports_drift_on_standard_error() {
    let sandbox = Sandbox::new();
    sandbox.run(FIT_COMMAND);
    let (_, stderr) = run_expecting_success(&mut sandbox.hueless_command("predict model log.csv"));
    assert_contains(&stderr, "No significant drift");
    sandbox.write("later.csv", sandbox.read("log.csv").replace("idle", "eco"));
    let (_, stderr) =
        run_expecting_success(&mut sandbox.hueless_command("predict model later.csv"));
    assert_contains(&stderr, "Drift: the model now underpredicts");
}

#[test]
fn category_option_encodes_numeric_column() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "log.csv",
        sandbox.read("log.csv").replace("eco", "1").replace("full", "2").replace("idle", "10"),
    );
    assert_contains(&sandbox.run(&format!("{FIT_COMMAND} --category mode")), "mode=10");
}

#[test]
fn demo_outperforms_ols_and_writes_valid_files() {
    let sandbox = Sandbox::new();
    let text = sandbox.run("demo --out shown");
    let parse_rmse = |name: &str| {
        text.lines()
            .find_map(|line| {
                line.strip_prefix(name)?.split_whitespace().next()?.parse::<f64>().ok()
            })
            .unwrap()
    };
    assert!(
        text.contains("simulated")
            && parse_rmse("  hueless") < parse_rmse("  ordinary least squares"),
        "{text}"
    );
    assert_contains(&sandbox.read("shown/demo.html"), "simulated");
    assert_eq!(sandbox.run("predict shown/demo.hueless shown/demo.csv").lines().count(), 1501);
}

#[test]
fn backtest_writes_test_rows_with_folds_and_scores() {
    let sandbox = Sandbox::new();
    let json = sandbox.run("backtest log.csv -y level --against heat --time time --folds 3 --horizon 2 -o out.csv --json");
    let scores = &serde_json::from_str::<Value>(&json).unwrap()["scores"];
    assert_eq!(
        [&scores[0]["method"], &scores[1]["method"], &scores[6]["method"]],
        ["hueless", "linear", "heat"]
    );
    let (table, log) = (sandbox.read("out.csv"), sandbox.read("log.csv"));
    assert_starts_with(&table, "time,level_forecast,level_lo,level_hi,fold\n");
    assert_eq!(get_column(&table, "time"), get_column(&log, "time")[200..]);
    assert_eq!(
        get_numbers(&table, "fold"),
        Vec::from_iter((200..800).map(|row| f64::from(row / 200)))
    );
    let absolute_error_sum = get_numbers(&table, "level_forecast")
        .into_iter()
        .zip(&get_numbers(&log, "level")[200..])
        .map(|(fit, y)| (fit - y).abs())
        .sum::<f64>();
    assert_close(&[absolute_error_sum / 600.0], &[scores[0]["mae"].as_f64().unwrap()], 1e-12);
    sandbox.assert_input_error("backtest log.csv -y level --folds 0", "folds must be in 1..=100");
}

#[test]
fn compare_lists_episodes_and_forecast_reports_rmse() {
    let sandbox = Sandbox::new();
    sandbox.run(FIT_COMMAND);
    let log = sandbox.read("log.csv");
    let insert_outage = |line: &str| {
        if line.starts_with("2021-01-09") {
            format!("{},-9\n", line.rsplit_once(',').unwrap().0)
        } else {
            format!("{line}\n")
        }
    };
    sandbox.write("later.csv", String::from_iter(log.lines().map(insert_outage)));
    sandbox.run("compare model later.csv --na none --episodes episodes.csv");
    assert_starts_with(
        &sandbox.read("episodes.csv"),
        "start,end,output,difference,rows\n2021-01-09 00:00,2021-01-09 23:00,level,-2",
    );
    let (table, stderr) =
        run_expecting_success(&mut sandbox.hueless_command("forecast model log.csv"));
    let sum_of_squares: f64 = get_numbers(&table, "level_forecast")
        .iter()
        .zip(get_numbers(&log, "level"))
        .map(|(fit, y)| (fit - y).powi(2))
        .sum();
    assert!(
        stderr.contains(&format!(
            "800 rows, 1 step ahead: RMSE {}",
            hueless::formatting::format_number((sum_of_squares / 800.0).sqrt())
        )),
        "{stderr}"
    );
}
