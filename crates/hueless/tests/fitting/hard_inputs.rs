//! Data on which plain maximum likelihood fails. Each threshold is slightly above the measured value.

use crate::scores::*;
use crate::simulation::*;
use hueless::{ErrorKind, FitOptions, Method, Model, PredictOptions};
use proptest::proptest;
use rand::{RngExt, seq::IndexedRandom};

/// Returns the MSE of fits to corrupted data, divided by that of fits to the clean data.
fn compute_mse_ratio(
    corrupt: impl Fn(u64, Dataset) -> Dataset + Sync + Send,
    truth: &Dataset,
) -> f64 {
    define_scores!(Errors { corrupted, clean });
    let mse = mean_over_seeds(10, |seed| {
        let dataset = Dataset::simulate_reference(seed, 1000, 0.9);
        Errors {
            clean: truth.score_model(&dataset.fit_auto()).mse,
            corrupted: truth.score_model(&corrupt(seed, dataset).fit_auto()).mse,
        }
    });
    mse.corrupted / mse.clean
}

define_scores!(WarnedFitScores { fit: FitScores, warning_rate: f64 });

#[test]
fn smooth_inputs_with_low_noise_reach_noise_level() {
    let scores = mean_over_seeds(6, |seed| {
        let mut random = RandomSeries::new(seed);
        let [x1, x2] = [(); 2].map(|()| apply_low_pass(&random.sample_smooth(1500, 0.9), 4.0));
        let noise = random.sample_ar1(1500, 0.9, 0.002);
        let model = Dataset::from_surface_inputs(x1.clone(), x2.clone(), &noise).fit_auto();
        Dataset::from_surface_inputs(x1, x2, &[0.0; 1500]).score_model(&model)
    });
    assert!(scores.mse < 0.002f64.powi(2), "{scores:?}");
}

#[test]
fn output_outliers_are_downweighted_without_dropping_rows() {
    let corrupt = |_, dataset: Dataset| {
        dataset.map_column(
            "y",
            |row, y| if row % 67 == 20 { y + [15.0, -8.0, 40.0][row % 3] } else { y },
        )
    };
    let ratio = compute_mse_ratio(corrupt, &Dataset::simulate_ground_truth());
    assert!(ratio < 1.2, "{ratio}");
    let model = corrupt(0, Dataset::simulate_reference(0, 1000, 0.9)).fit_auto();
    let summary = model.summary();
    assert_eq!((summary.rows_used, summary.details[0].law.as_ref().unwrap().spikes), (1000, 15));
}

#[test]
fn input_outlier_without_output_response_is_harmless() {
    let corrupt =
        |_, dataset: Dataset| dataset.map_column("x1", |row, x| if row == 300 { 999.0 } else { x });
    let ratio = compute_mse_ratio(corrupt, &Dataset::simulate_ground_truth());
    assert!(ratio < 1.2, "{ratio}");
}

#[test]
fn irrelevant_inputs_less_than_double_mse() {
    let add_inputs = |seed: u64, dataset: Dataset| {
        let (row_count, mut random) = (dataset.column("y").len(), RandomSeries::new(77 + seed));
        (3..=40).fold(dataset, |dataset, index| {
            dataset.with(&format!("x{index}"), random.sample_uniform(row_count))
        })
    };
    let ratio = compute_mse_ratio(add_inputs, &add_inputs(1000, Dataset::simulate_ground_truth()));
    assert!(ratio < 2.0, "{ratio}");
}

#[test]
fn twenty_rows_keep_coverage() {
    let scores = mean_over_seeds(100, |seed| {
        let row_count = 15 + seed as usize % 11;
        score_against_truth(&Dataset::simulate_reference(seed, row_count, 0.7).fit_auto())
    });
    assert!(scores.coverage > 0.8, "{scores:?}");
}

#[test]
fn time_as_only_input_warns_and_keeps_coverage() {
    let scores = mean_over_seeds(30, |seed| {
        let x = build_column(500, |row| row as f64);
        let truth = Dataset::default()
            .with("y", build_column(500, |row| (x[row] / 50.0).sin()))
            .with("x", x);
        let noise = RandomSeries::new(seed).sample_ar1(500, 0.9, 0.5);
        let model = truth.clone().map_column("y", |row, y| y + noise[row]).fit_auto();
        WarnedFitScores {
            fit: truth.score_model(&model),
            warning_rate: f64::from(has_warning(&model, "time_is_only_input")),
        }
    });
    assert!(scores.fit.coverage > 0.9 && scores.warning_rate == 1.0, "{scores:?}");
}

#[test]
fn heteroscedastic_noise_has_nominal_conditional_coverage() {
    define_scores!(Coverage { low_x, high_x });
    let simulate = |seed: u64| {
        let mut random = RandomSeries::new(seed);
        let (x, noise) = (random.sample_smooth(2000, 0.9), random.sample_ar1(2000, 0.6, 1.0));
        let y = zip_with(&x, &noise, |x, noise| 10.0 * x + (0.1 + x) * noise);
        Dataset::default().with("y", y).with("x", x).with_time()
    };
    let coverage = mean_over_seeds(10, |seed| {
        let (model, test_data) = (simulate(seed).fit_auto(), simulate(100 + seed));
        let [low_x, high_x] = [0.0..0.25, 0.75..1.0].map(|range| {
            let rows = (0..2000).filter(|&row| range.contains(&test_data.column("x")[row]));
            let subset = test_data.select_rows(rows);
            let prediction = model.predict(&subset.to_table(), STEADY_STATE).unwrap();
            compute_coverage(&prediction.outputs[0].observation, subset.column("y"))
        });
        Coverage { low_x, high_x }
    });
    assert!((0.92..=0.98).contains(&coverage.low_x), "{coverage:?}");
    assert!((0.92..=0.98).contains(&coverage.high_x), "{coverage:?}");
}

#[test]
fn forecast_beats_seasonal_naive_under_seasonal_noise() {
    define_scores!(Errors { forecast, seasonal_naive });
    let simulate = |seed: u64| {
        let mut random = RandomSeries::new(seed);
        let noise_by_hour = [(); 24].map(|()| random.sample_ar1(120, 0.95, 0.6));
        let fast_noise = random.sample_ar1(24 * 120, 0.5, 0.2);
        let noise =
            build_column(24 * 120, |row| noise_by_hour[row % 24][row / 24] + fast_noise[row]);
        Dataset::simulate_surface(&mut random, &noise).with_hourly_dates()
    };
    let mse = mean_over_seeds(4, |seed| {
        let (model, test_data) = (simulate(seed).fit_auto(), simulate(100 + seed));
        let y = test_data.column("y");
        // The baseline knows the true mean function.
        let true_means = zip_with(test_data.column("x1"), test_data.column("x2"), evaluate_surface);
        let noise = zip_with(y, &true_means, |y, mean| y - mean);
        Errors {
            forecast: compute_mse(&test_data.forecast(&model, 24).value[200..], &y[200..]),
            seasonal_naive: compute_mse(&noise[200..], &noise[176..]),
        }
    });
    assert!(mse.forecast < mse.seasonal_naive, "{mse:?}");
}

#[test]
fn random_walk_noise_warns_and_keeps_coverage() {
    let scores = mean_over_seeds(60, |seed| {
        let mut random = RandomSeries::new(seed);
        let noise = random.sample_random_walk(1000, 0.1);
        let model = Dataset::simulate_surface(&mut random, &noise).fit_auto();
        WarnedFitScores {
            fit: score_against_truth(&model),
            warning_rate: f64::from(has_warning(&model, "uncertain_intercept")),
        }
    });
    assert!(scores.fit.mse < 0.001 && scores.fit.coverage > 0.8, "{scores:?}");
    assert!(scores.warning_rate > 0.85, "{scores:?}");
}

#[test]
fn constant_and_duplicate_columns_warn_without_changing_fit() {
    let dataset = Dataset::simulate_reference(1, 300, 0.8);
    let duplicate = build_column(300, |row| 3.0 - 2.0 * dataset.column("x1")[row]);
    let extended = (dataset.clone())
        .with("constant", [7.0; 300])
        .with("duplicate", duplicate)
        .with("y_constant", [4.5; 300]);
    let model = extended.fit_auto();
    insta::assert_snapshot!(model.summary().warnings.join("\n"), @r#"
    Input "constant" is constant, so it is not used.
    Input "duplicate" is a duplicate of "x1", so it is not used.
    Output "y_constant" is constant.
    "#);
    let prediction = model.predict(&extended.to_table(), PredictOptions::default()).unwrap();
    let expected = dataset.predict_mean(&dataset.fit_auto()).value;
    assert_close(&prediction.outputs[0].curve.value, &expected, 1e-9);
    assert_eq!(prediction.outputs[1].observation.high, [4.5; 300]);
}

/// Simulates a small dataset of degenerate columns, with random options.
fn simulate_degenerate(seed: u64) -> (Dataset, FitOptions) {
    let mut random = RandomSeries::new(seed);
    let row_count = *[2, 3, 5, 9, 30, 61, 64, 130, 330].choose(&mut random.rng).unwrap();
    let mut dataset = Dataset::default();
    for name in &["y", "x1", "x2", "y2", "x3"][..random.rng.random_range(2..=5)] {
        let (noise, uniform) =
            (random.sample_ar1(row_count, 0.9, 1.0), random.sample_uniform(row_count));
        let column_type: usize = random.rng.random_range(0..9);
        let missing_rate = *[0.0, 0.0, 0.1, 0.6].choose(&mut random.rng).unwrap();
        let values = build_column(row_count, |row| match column_type {
            0 => noise[row],
            1 => noise[row].signum(),
            2 => 1.0,
            3 => row as f64,
            4 => f64::from(row == 1),
            5 => (9.0 * noise[row]).exp(),
            6 if uniform[row_count - 1 - row] < 0.05 => noise[row].exp(),
            6 => 0.0,
            7 => noise[row].exp().floor(),
            _ => (dataset.columns.last())
                .map_or(0.0, |(_, previous)| previous[row.saturating_sub(seed as usize % 3)]),
        });
        dataset = dataset.with(name, values).with_missing(name, |row| uniform[row] < missing_rate);
    }
    let random_times = random.sample_uniform(row_count);
    let dataset = match random.rng.random_range(0..4usize) {
        0 => dataset,
        1 => dataset.with_hourly_dates(),
        2 => dataset.with("t", random_times),
        _ => dataset.with_time().with("s", build_column(row_count, |row| (row / 2) as f64)),
    };
    let order = *[None, None, None, Some(0), Some(3)].choose(&mut random.rng).unwrap();
    let methods = [Method::Auto, Method::Auto, Method::Ml, Method::TwoStage];
    (dataset, FitOptions { order, ..make_options(*methods.choose(&mut random.rng).unwrap()) })
}

/// Checks that a fit gives an input error, or a model that round-trips and has finite results.
/// Returns whether it gave a model.
fn check_degenerate_fit(seed: u64) -> bool {
    let (dataset, options) = simulate_degenerate(seed);
    let model = match dataset.try_fit(options) {
        Ok(model) => model,
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Input, "seed {seed}: {error}");
            return false;
        }
    };
    let model = Model::from_bytes(&model.to_bytes().unwrap())
        .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    let (fitted, forecast) = (dataset.predict_mean(&model), dataset.forecast(&model, 1));
    for row in 0..dataset.column("y").len() {
        let has_inputs =
            model.summary().inputs.iter().all(|name| !dataset.column(name)[row].is_nan());
        let bounds = [fitted.high[row], forecast.high[row]];
        assert_eq!(
            bounds.map(f64::is_finite),
            [has_inputs; 2],
            "seed {seed}, row {row}: {bounds:?}"
        );
    }
    let total = dataset.predict_total(&model);
    assert!(total.high[0].is_finite(), "seed {seed}: {total:?}");
    true
}

#[test]
fn over_one_third_of_degenerate_datasets_fit() {
    let fit_rate = mean_over_seeds(1500, |seed| f64::from(check_degenerate_fit(seed)));
    assert!(fit_rate > 0.33, "{fit_rate}");
}

proptest! {
    #![proptest_config(make_proptest_config(64))]

    #[test]
    fn degenerate_dataset_gives_input_error_or_valid_model(seed: u64) {
        check_degenerate_fit(seed);
    }
}

#[test]
fn exact_delay_is_predicted_across_missing_outputs() {
    for seed in 0..8 {
        let source = RandomSeries::new(seed).sample_ar1(310, 0.95, 1.0);
        let x = Vec::from_iter(source.array_windows().map(|[a, b, c]| a + b + c));
        let delay_input = |lag: usize| build_column(300, |row| x[row + 7 - lag]);
        let dataset = Dataset::default()
            .with("y", delay_input(5))
            .with("a", delay_input(3))
            .with("b", delay_input(4))
            .with("c", delay_input(6))
            .with_time();
        let model = dataset.clone().with_missing("y", |row| (120..180).contains(&row)).fit_auto();
        let fitted = dataset.predict_mean(&model).value;
        let mse = compute_mse(&fitted[120..180], &dataset.column("y")[120..180]);
        assert!(mse < 0.01, "seed {seed}: {mse}");
    }
}
