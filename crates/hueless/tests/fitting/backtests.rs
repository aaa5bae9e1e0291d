//! Rolling-origin backtests.

use crate::scores::*;
use crate::simulation::*;
use hueless::{Backtest, BacktestOptions, TableRow};

fn run_backtest(dataset: &Dataset, mut options: BacktestOptions) -> Backtest {
    options.fit = dataset.assign_columns(options.fit);
    hueless::backtest(&dataset.to_table(), &options, Default::default()).unwrap()
}

#[test]
fn results_do_not_depend_on_later_rows() {
    // Two series share their times, and the table is in reverse time order.
    let dataset = Dataset::simulate_lagged(1, 800)
        .with("s", build_column(800, |row| (row / 400) as f64))
        .map_column("t", |row, _| (row % 400) as f64)
        .select_rows((0..800).rev());
    let times = dataset.column("t");
    let perturb = |row: usize, value: f64| {
        if times[row] >= 250.0 { 3.0 * value + (row % 7) as f64 } else { value }
    };
    let perturbed = dataset.clone().map_column("y", perturb).map_column("x1", perturb);
    for horizon in [None, Some(3)] {
        let options = BacktestOptions { folds: 3, horizon, ..Default::default() };
        let backtests =
            [&dataset, &perturbed].map(|dataset| run_backtest(dataset, options.clone()));
        assert_eq!(backtests[0].table_rows.len(), 600);
        for (index, &TableRow(row)) in backtests[0].table_rows.iter().enumerate() {
            let time = times[row];
            assert_eq!(backtests[0].folds[index], time as usize / 100);
            let [before, after] = backtests.each_ref().map(|backtest| {
                let intervals = backtest.results.prediction_intervals(0);
                (intervals.value[index], intervals.low[index])
            });
            assert_eq!(before == after, time < 250.0, "time {time}: {before:?}, {after:?}");
        }
    }
}

#[test]
fn forecast_ignores_observations_within_horizon() {
    let dataset = Dataset::simulate_reference(1, 600, 0.9);
    let perturbed = dataset.clone().map_column("y", |row, y| if row >= 297 { y + 5.0 } else { y });
    let [before, after] = [&dataset, &perturbed].map(|dataset| {
        let options = BacktestOptions { folds: 1, horizon: Some(5), ..Default::default() };
        run_backtest(dataset, options).results.prediction_intervals(0).value.clone()
    });
    assert_eq!(before[..2], after[..2]);
    assert_ne!(before[2], after[2]);
}

#[test]
fn scores_match_direct_computation() {
    let mut random = RandomSeries::new(1);
    let (x, noise) = (random.sample_ar1(720, 0.5, 1.0), random.sample_ar1(720, 0.8, 0.3));
    let y = build_column(720, |row| 10.0 + 2.0 * x[row].tanh() + noise[row]);
    let external = build_column(720, |row| 10.5 + x[row]);
    let dataset = Dataset::default()
        .with("y", y.clone())
        .with("x", x.clone())
        .with("external", external.clone())
        .with_hourly_dates();
    let against = vec!["external".into()];
    let options = BacktestOptions { folds: 2, horizon: Some(2), against, ..Default::default() };
    let backtest = run_backtest(&dataset, options);
    assert_eq!(backtest.options.columns.inputs, ["x"]);

    let get_training_rows = |row: usize| 0..row / 240 * 240 - 1;
    let predict_mean = |values: &[f64], row: usize| mean(values[get_training_rows(row)].to_vec());
    let predict_linear = |row: usize| {
        let (x_mean, y_mean) = (predict_mean(&x, row), predict_mean(&y, row));
        let compute_covariance = |values: &[f64]| {
            mean(get_training_rows(row).map(|index| (x[index] - x_mean) * values[index]))
        };
        y_mean + compute_covariance(&y) / compute_covariance(&x) * (x[row] - x_mean)
    };
    let (forecasts, scores) = (backtest.results.prediction_intervals(0), &backtest.summary.scores);
    let methods: [(&str, &dyn Fn(usize) -> f64); 7] = [
        ("hueless", &|row| forecasts.value[row - 240]),
        ("linear", &predict_linear),
        ("mean", &|row| predict_mean(&y, row)),
        ("last value", &|row| y[row - 2]),
        ("same time of day", &|row| y[row - 24]),
        ("same time of week", &|row| y[row - 168]),
        ("external", &|row| external[row]),
    ];
    let observed_mean = mean(y[240..].iter().copied());
    let variance = compute_mse(&y[240..], &[observed_mean; 480]);
    assert_eq!(scores.len(), methods.len());
    for (score, (name, predict)) in scores.iter().zip(methods) {
        let errors = Vec::from_iter((240..720).map(|row| predict(row) - y[row]));
        let (mse, bias) = (compute_mse(&errors, &[0.0; 480]), mean(errors.clone()));
        let (rmse, mae) = (mse.sqrt(), mean(errors.iter().map(|error| error.abs())));
        assert_eq!(score.method, name);
        assert_close(
            &[score.rmse, score.mae, score.bias, score.r2, score.cv_rmse, score.nmbe],
            &[rmse, mae, bias, 1.0 - mse / variance, rmse / observed_mean, bias / observed_mean],
            1e-6,
        );
    }
    assert_eq!(scores[0].coverage, Some(compute_coverage(forecasts, &y[240..])));
    assert!(scores[1..].iter().all(|baseline| scores[0].rmse < baseline.rmse), "{scores:?}");
    insta::assert_snapshot!("summary", mask_numbers(&backtest.summary));
}

#[test]
fn json_has_diagnostics_beside_warnings() {
    // The output is independent of the input, so the fit is not usable.
    let mut random = RandomSeries::new(1);
    let [x, y] = [(); 2].map(|()| random.sample_ar1(200, 0.0, 1.0));
    let dataset = Dataset::default().with("y", y).with("x", x).with_missing("x", |row| row == 150);
    let summary =
        run_backtest(&dataset, BacktestOptions { folds: 1, ..Default::default() }).summary;
    let json: serde_json::Value = serde_json::from_str(&summary.to_json()).unwrap();
    insta::assert_snapshot!("diagnostics", format!("{:#}", json["diagnostics"]));
    let messages = summary.diagnostics.iter().map(|diagnostic| diagnostic.message.clone());
    assert_eq!(summary.warnings, Vec::from_iter(messages));
}
