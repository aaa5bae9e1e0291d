//! `bound` on tables: column names, groups, warnings and errors.

use crate::scores::mask_numbers;
use crate::simulation::{Dataset, build_column, zip_with};
use hueless::{
    BoundNoise, BoundOptions, BoundSummary, Columns, Control, ErrorKind, FitOptions, Memory,
    ReadOptions, Table, bound, fit,
};
use rand::RngExt;
use rand_distr::StandardNormal;
use std::ops::ControlFlow;

const ROW_COUNT: usize = 1500;

/// Samples a standard normal column. Stream 0 is the target, `level`.
fn sample_normal(stream: u64) -> Vec<f64> {
    let mut rng = ml_train::stream(0, stream);
    build_column(ROW_COUNT, |_| rng.sample(StandardNormal))
}

/// Simulates a measurement of `level` with additive noise.
fn simulate_sensor(stream: u64, noise_std_dev: f64) -> Vec<f64> {
    zip_with(&sample_normal(0), &sample_normal(stream), |level, noise| {
        level + noise_std_dev * noise
    })
}

/// Returns a table of `columns`, followed by `level`.
fn build_table(columns: Vec<(&str, Vec<f64>)>) -> Table {
    let columns = columns.into_iter().map(|(name, values)| (name.to_owned(), values)).collect();
    Dataset { columns }.with("level", sample_normal(0)).to_table()
}

fn build_sensor_table() -> Table {
    build_table(vec![
        ("noise1", sample_normal(1)),
        ("poor", simulate_sensor(2, 1.0)),
        ("good", simulate_sensor(3, 0.4)),
        ("noise2", sample_normal(4)),
        ("fair", simulate_sensor(5, 0.6)),
    ])
}

fn to_strings(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

fn make_options() -> BoundOptions {
    let columns = Columns { outputs: to_strings(&["level"]), ..Columns::default() };
    BoundOptions { columns, ..BoundOptions::default() }
}

fn run_bound(table: &Table, options: BoundOptions) -> BoundSummary {
    bound(table, &options, Control::default()).unwrap()
}

/// Formats each diagnostic in the JSON of `summary` as its code and values, followed by its message.
fn format_diagnostics(summary: &BoundSummary) -> String {
    let json: serde_json::Value = serde_json::from_str(&summary.to_json()).unwrap();
    let diagnostics = json["diagnostics"].as_array().unwrap();
    let messages = diagnostics.iter().map(|diagnostic| diagnostic["message"].as_str().unwrap());
    assert_eq!(summary.warnings, Vec::from_iter(messages));
    let lines = diagnostics.iter().zip(&summary.warnings).map(|(diagnostic, message)| {
        format!("{} {}\n  {message}\n", diagnostic["code"].as_str().unwrap(), diagnostic["values"])
    });
    lines.collect()
}

#[track_caller]
fn assert_json_round_trip(summary: &BoundSummary) {
    assert_eq!(&serde_json::from_str::<BoundSummary>(&summary.to_json()).unwrap(), summary);
}

#[test]
fn noise_inputs_are_listed_without_reducing_error() {
    let summary = run_bound(&build_sensor_table(), make_options());
    assert_eq!(summary.order()[..3], ["good", "fair", "poor"]);
    assert_eq!(summary.steps.len(), 5);
    insta::assert_snapshot!(summary.to_string().split_once(" Dropping").unwrap().0, @"Keep good, fair, poor: 3 of the 5 inputs are sufficient.");
    let (sufficient, full) = (&summary.steps[2].errors, &summary.steps[4].errors);
    assert_eq!(sufficient.achieved_error, full.achieved_error);
    let bound_ratio = full.lower_bound[0].unwrap() / sufficient.lower_bound[0].unwrap();
    assert!((bound_ratio - 1.0).abs() < 0.01, "{bound_ratio}");
}

#[test]
fn bound_and_achieved_error_match_posterior_variance() {
    let summary = run_bound(&build_sensor_table(), make_options());
    let mut precision = 1.0;
    for (step, noise_std_dev) in summary.steps.iter().zip([0.4f64, 0.6, 1.0]) {
        precision += noise_std_dev.powi(-2);
        let (errors, standard_errors) = (&step.errors, &step.standard_errors);
        for (value, standard_error) in [
            (errors.lower_bound[0].unwrap(), standard_errors.lower_bound[0].unwrap()),
            (errors.achieved_error[0], standard_errors.achieved_error[0]),
        ] {
            let expected = 1.0 / precision;
            assert!(
                (value - expected).abs() < 3.0 * standard_error,
                "expected {expected}: {step:?}"
            );
        }
    }
    let header = &summary.tabulate_errors(0)[0];
    assert_eq!(header[2..], ["paper's bound", "lower bound", "predicted", "achieved"]);
    assert_json_round_trip(&summary);
}

#[test]
fn constant_and_duplicate_inputs_warn_without_changing_bound() {
    let celsius = simulate_sensor(1, 0.5);
    let fahrenheit = celsius.iter().map(|celsius| 1.8 * celsius + 32.0).collect();
    let table = build_table(vec![
        ("stuck", vec![0.1; ROW_COUNT]),
        ("celsius", celsius),
        ("fahrenheit", fahrenheit),
    ]);
    let summary = run_bound(&table, make_options());
    assert_eq!(summary.order(), ["celsius", "stuck", "fahrenheit"]);
    insta::assert_snapshot!(format_diagnostics(&summary), @r#"
    constant_input {"input":"stuck"}
      "stuck" is constant, so it carries no information
    duplicate_input {"input":"fahrenheit","is_lagged":false,"original":"celsius"}
      "fahrenheit" is a duplicate of "celsius", so it adds no information
    "#);
    let bounds =
        Vec::from_iter(summary.steps.iter().map(|step| step.errors.lower_bound[0].unwrap()));
    assert!((bounds[2] / bounds[0] - 1.0).abs() < 1e-9, "{bounds:?}");

    // Diagonal noise counts the duplicate as independent information.
    let summary = run_bound(&table, BoundOptions { noise: BoundNoise::Diagonal, ..make_options() });
    let errors = &summary.steps[2].errors;
    assert!(errors.paper_bound[0].unwrap() < 0.6 * bounds[0], "{errors:?}, {bounds:?}");
    assert_eq!(errors.lower_bound, [None]);
    insta::assert_snapshot!(format_diagnostics(&summary), @r#"
    diagonal_noise {}
      diagonal noise gives the paper's bound unchecked, and withholds the lower bound and the predicted error: it ignores correlations between the inputs' noise, so it may lie above or far below the achievable error
    constant_input {"input":"stuck"}
      "stuck" is constant, so it carries no information
    duplicate_input {"input":"fahrenheit","is_lagged":false,"original":"celsius"}
      "fahrenheit" is a duplicate of "celsius", so it adds no information
    "#);
}

#[test]
fn groups_are_single_steps_after_forced_inputs() {
    let (groups, keep) = (vec![to_strings(&["noise2", "good"])], to_strings(&["noise1"]));
    let summary = run_bound(&build_sensor_table(), BoundOptions { groups, keep, ..make_options() });
    let steps = Vec::from_iter(summary.steps.iter().map(|step| &step.input));
    assert_eq!(steps, ["noise1", "noise2,good", "fair", "poor"]);
}

#[test]
fn order_only_omits_errors() {
    let options = BoundOptions { steps: Some(2), order_only: true, ..make_options() };
    let summary = run_bound(&build_sensor_table(), options);
    assert_eq!(summary.order(), ["good", "fair"]);
    assert_eq!((&summary.sufficient, &summary.steps[0].errors.achieved_error), (&None, &vec![]));
}

#[test]
fn category_is_one_step_and_incomplete_rows_are_counted() {
    let format_row = |(row, (level, noise)): (usize, (f64, f64))| {
        let band = ["low", "mid", "high"][usize::from(level > -0.5) + usize::from(level > 0.5)];
        let level = if row % 100 == 0 { String::new() } else { level.to_string() };
        format!("{row},{noise},{band},north,{level}\n")
    };
    let rows: String =
        sample_normal(0).into_iter().zip(sample_normal(1)).enumerate().map(format_row).collect();
    let csv = format!("t,noise,band,site,level\n{rows}");
    let table = Table::from_bytes(csv.into(), &ReadOptions::default()).unwrap();
    let mut options = make_options();
    options.columns.inputs = to_strings(&["noise,band,site"]);
    options.columns.time = to_strings(&["t"]);
    let summary = run_bound(&table, options);
    assert_eq!(summary.order(), ["band", "noise", "site"]);
    assert_eq!((summary.blocks, summary.rows_used), (true, ROW_COUNT - 15));
    assert_eq!(summary.steps[0].errors.lower_bound, [None]);
    insta::assert_snapshot!(format_diagnostics(&summary), @r#"
    incomplete_rows {"missing_counts":[["level",15]],"row_count":15}
      excluded 15 incomplete rows (missing values: level 15)
    lack_of_fit {"input":"band","step":1}
      the bounds and the predicted error are withheld: "band" has correlated residuals in rows with similar targets, which indicates lack of fit of the signal model; the data may be noise-free
    constant_input {"input":"site"}
      "site" is constant, so it carries no information
    "#);
}

#[test]
fn invalid_options_give_input_errors() {
    let cases = [
        BoundOptions { weights: vec![1.0, 2.0], ..make_options() },
        BoundOptions { weights: vec![f64::NAN], ..make_options() },
        BoundOptions { weights: vec![0.0], ..make_options() },
        BoundOptions { steps: Some(0), ..make_options() },
        BoundOptions { keep: to_strings(&["level"]), ..make_options() },
        BoundOptions {
            groups: vec![to_strings(&["good,fair"]), to_strings(&["fair"])],
            ..make_options()
        },
        BoundOptions { keep: to_strings(&["good,fair"]), steps: Some(1), ..make_options() },
    ];
    let messages = cases.map(|options| {
        let error = bound(&build_sensor_table(), &options, Control::default()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Input, "{error}");
        assert!(!error.to_string().contains("--"), "a library error names a flag: {error}");
        error.to_string()
    });
    insta::assert_snapshot!(messages.join("\n"), @r#"
    weights must have one value per target: expected 1, got 2
    weights[0] must be between 0 and 1e100, got NaN
    the largest weight must be positive, got 0
    steps must be at least 1, got 0
    keep names column "level", which is not an input
    column "fair" is in more than one group
    there are fewer steps (1) than inputs or groups to keep (2)
    "#);
}

#[test]
fn progress_callback_cancels_bound() {
    let control = Control { progress: Some(&|_| ControlFlow::Break(())), ..Control::default() };
    let error = bound(&build_sensor_table(), &make_options(), control).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
}

/// Maps the inputs `a` and `b` to the noise-free target.
type System = fn(&[f64], &[f64]) -> Vec<f64>;

/// Simulates a time series with white inputs, whose target has a noise standard deviation of 0.2.
fn simulate_time_series(system: System) -> (Table, BoundOptions) {
    let (a, b) = (sample_normal(1), sample_normal(2));
    let y = zip_with(&system(&a, &b), &sample_normal(3), |y, noise| y + 0.2 * noise);
    let times = build_column(ROW_COUNT, |row| 10.0 * row as f64);
    let table =
        build_table(vec![("t", times), ("a", a), ("b", b), ("noise", sample_normal(4)), ("y", y)]);
    let columns = Columns {
        outputs: to_strings(&["y"]),
        time: to_strings(&["t"]),
        exclude: to_strings(&["level"]),
        ..Columns::default()
    };
    (table, BoundOptions { columns, ..make_options() })
}

fn apply_dead_time(a: &[f64], b: &[f64]) -> Vec<f64> {
    build_column(ROW_COUNT, |row| 0.5 * a[row] + 3.0 * b[row.saturating_sub(2)])
}

fn apply_second_order_filter(a: &[f64], b: &[f64]) -> Vec<f64> {
    let mut stages = [0.0; 2];
    build_column(ROW_COUNT, |row| {
        stages[0] += 0.1 * (b[row] - stages[0]);
        stages[1] += 0.1 * (stages[0] - stages[1]);
        0.5 * a[row] + 10.0 * stages[1]
    })
}

fn apply_static_gain(a: &[f64], b: &[f64]) -> Vec<f64> {
    zip_with(a, b, |a, b| 0.5 * a + b)
}

#[test]
fn time_column_enables_lag_features() {
    let (table, options) = simulate_time_series(apply_dead_time);
    let summary = run_bound(&table, options.clone());
    assert_eq!(summary.sufficient, Some(to_strings(&["b", "a"])));
    assert_eq!((summary.rows_used, summary.time_step), (ROW_COUNT - 2, Some(10.0)));
    insta::assert_snapshot!(summary.describe_lag_features().unwrap(), @"Lag features, in time steps: b at lag 2.");
    let (errors, floor) = (&summary.steps[2].errors, summary.noise_floor[0]);
    for mse in [errors.lower_bound[0].unwrap(), errors.achieved_error[0], floor.estimate] {
        assert!((mse / 0.04 - 1.0).abs() < 0.15, "{summary}");
    }
    assert!((floor.low..floor.high).contains(&0.04), "{floor:?}");
    insta::assert_snapshot!("summary", mask_numbers(&summary));
    assert_json_round_trip(&summary);

    let best_subset = BoundOptions { steps: Some(1), order_only: true, ..options.clone() };
    assert_eq!(run_bound(&table, best_subset).order(), ["b"]);
    let summary = run_bound(&table, BoundOptions { memory: Memory::Off, ..options });
    assert_eq!((summary.order()[0], &summary.past), ("a", &None));
    assert!(summary.steps[2].errors.achieved_error[0] > 8.0, "{summary}");
}

#[test]
fn bounds_and_noise_floor_do_not_exceed_fit_error() {
    let mut bound_count = 0;
    for system in [apply_dead_time, apply_second_order_filter, apply_static_gain] {
        let (table, options) = simulate_time_series(system);
        let summary = run_bound(&table, options.clone());
        assert_eq!(summary.sufficient, Some(to_strings(&["b", "a"])));
        for (index, step) in summary.steps.iter().enumerate() {
            let mut inputs = to_strings(&summary.order()[..=index]);
            inputs.sort();
            let columns = Columns { inputs, exclude: Vec::new(), ..options.columns.clone() };
            let options = FitOptions { columns, ..FitOptions::default() };
            let model = fit(&table, &options, Control::default()).unwrap();
            let fit_mse = model.summary().details[0].accuracy.error.powi(2);
            for bound in
                [step.errors.lower_bound[0], step.errors.paper_bound[0]].into_iter().flatten()
            {
                assert!(bound <= fit_mse, "fit MSE {fit_mse}: {summary}");
                bound_count += 1;
            }
            assert!(summary.noise_floor[0].estimate <= fit_mse, "fit MSE {fit_mse}: {summary}");
        }
    }
    assert!(bound_count >= 12, "only {bound_count} bounds were not withheld");
}

#[test]
fn noise_floor_is_estimated_when_bounds_are_withheld() {
    let y = zip_with(&sample_normal(0), &sample_normal(1), |x, noise| x * x + 0.3 * noise);
    let columns = Columns { outputs: to_strings(&["y"]), ..Columns::default() };
    let summary =
        run_bound(&build_table(vec![("y", y)]), BoundOptions { columns, ..make_options() });
    assert_eq!(summary.steps[0].errors.lower_bound, [None]);
    let floor = summary.noise_floor[0];
    assert!(floor.low < 0.09 && 0.09 < floor.high && floor.high < 1.5 * floor.low, "{floor:?}");
}
