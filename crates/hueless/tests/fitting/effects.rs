//! Effect estimates under trends, seasonal confounding, dead time and small samples.

use crate::scores::*;
use crate::simulation::*;
use hueless::{Cycle, Drift, FitOptions};
use std::f64::consts::TAU;

const SEED_COUNT: u64 = 40;

/// Effects do not depend on the ensemble, so these options disable its slow members.
fn make_fast_options() -> FitOptions {
    FitOptions { states: Some(0), hidden: Some(0), ..FitOptions::default() }
}

fn build_dataset(x: Vec<f64>, y: Vec<f64>) -> Dataset {
    Dataset::default().with("y", y).with("x", x).with_time()
}

/// Delays `x` by `dead_time` steps, and applies a low-pass filter.
fn apply_delay(x: &[f64], dead_time: usize, time_constant: f64) -> Vec<f64> {
    apply_low_pass(&build_column(x.len(), |row| x[row.saturating_sub(dead_time)]), time_constant)
}

#[test]
fn lagged_effect_is_covered_under_each_trend_type() {
    for trend_type in ["ramp", "step", "random walk"] {
        let scores = mean_over_seeds(SEED_COUNT, |seed| {
            let mut random = RandomSeries::new(seed);
            let (x, noise) = (random.sample_ar1(700, 0.9, 1.0), random.sample_ar1(700, 0.5, 0.3));
            let trend = match trend_type {
                "ramp" => build_column(700, |row| row as f64 / 200.0),
                "step" => build_column(700, |row| 2.0 * f64::from(row > 300)),
                _ => random.sample_random_walk(700, 0.1),
            };
            let filtered = apply_low_pass(&x, 4.0);
            let y = build_column(700, |row| 2.0 * filtered[row] + trend[row] + noise[row]);
            let model = build_dataset(x, y).fit(make_fast_options());
            assert_ne!(model.summary().details[0].drift, None, "{trend_type}, seed {seed}");
            score_effect(&model, "x", 2.0)
        });
        assert!(scores.coverage >= compute_min_coverage(SEED_COUNT), "{trend_type}: {scores:?}");
        assert!(scores.half_width < 0.15, "{trend_type}: {scores:?}");
    }
}

#[test]
fn shared_seasonality_and_random_walks_give_no_spurious_effect() {
    define_scores!(SpuriousEffects { seasonal: EffectScores, random_walks: EffectScores });
    let scores = mean_over_seeds(SEED_COUNT, |seed| {
        let mut random = RandomSeries::new(seed);
        let season = build_column(900, |row| (TAU * row as f64 / 250.0).sin());
        let (x_noise, y_noise) =
            (random.sample_ar1(900, 0.6, 0.5), random.sample_ar1(900, 0.3, 1.0));
        let score_null_effect =
            |x, y| score_effect(&build_dataset(x, y).fit(make_fast_options()), "x", 0.0);
        SpuriousEffects {
            seasonal: score_null_effect(
                build_column(900, |row| season[row] + x_noise[row]),
                build_column(900, |row| 2.0 * season[row] + y_noise[row]),
            ),
            random_walks: score_null_effect(
                random.sample_random_walk(600, 1.0),
                random.sample_random_walk(600, 1.0),
            ),
        }
    });
    let coverage = scores.seasonal.coverage.min(scores.random_walks.coverage);
    assert!(coverage >= compute_min_coverage(SEED_COUNT), "{scores:?}");
    assert!(scores.seasonal.half_width < 0.5 && scores.random_walks.half_width < 0.2, "{scores:?}");
}

#[test]
fn trend_is_reported_unless_disabled() {
    let mut random = RandomSeries::new(1);
    let [x, noise] = [1.0, 0.3].map(|std_dev| random.sample_ar1(800, 0.0, std_dev));
    let y = build_column(800, |row| x[row] + row as f64 / 200.0 + noise[row]);
    let dataset = build_dataset(x, y);
    let trend = dataset.fit(make_fast_options()).summary().details[0].drift.clone().unwrap();
    for (time, level) in trend.path {
        assert!((level - (time - 399.5) / 200.0).abs() < 0.15, "time {time}: {level}");
    }
    let model = dataset.fit(FitOptions { drift: Drift::Off, ..make_fast_options() });
    assert_eq!(model.summary().details[0].drift, None);
}

#[test]
fn step_response_recovers_dead_time_and_settling_time() {
    let scores = mean_over_seeds(12, |seed| {
        let mut random = RandomSeries::new(seed);
        let (x, noise) = (random.sample_ar1(1200, 0.3, 2.0), random.sample_ar1(1200, 0.5, 0.1));
        let y = zip_with(&apply_delay(&x, 7, 5.0), &noise, |delayed, noise| 3.0 * delayed + noise);
        let model = build_dataset(x, y).fit(make_fast_options());
        let effect = &model.summary().effects[0];
        assert_eq!((effect.immediate, effect.dead_time), (Some(0.0), Some(7)));
        // The response is within 5% of its final value after ln 20 = 3.0 time constants.
        std::assert_matches!(effect.settling_time, Some(21..=22));
        let response = model.response("x", -2.0, 0.95).unwrap().outputs.remove(0);
        let last_index = response.value.len() - 1;
        assert_close(&response.value[last_index..], &[-2.0 * effect.slope], 1e-9);
        let expected = build_column(last_index, |step| {
            -6.0 * (1.0 - (-(step as f64 - 6.0).max(0.0) / 5.0).exp())
        });
        score_estimates(&response, &expected)
    });
    assert!(scores.coverage > 0.85 && scores.mse < 1e-3, "{scores:?}");
}

#[test]
fn dead_time_is_recovered_from_sparse_output() {
    let mut random = RandomSeries::new(1);
    let (x, noise) = (random.sample_ar1(5000, 0.9, 1.0), random.sample_ar1(5000, 0.0, 0.1));
    let uniform = random.sample_uniform(5000);
    let y = zip_with(&apply_delay(&x, 10, 6.0), &noise, |delayed, noise| 2.0 * delayed + noise);
    let dataset = build_dataset(x, y).with_missing("y", |row| uniform[row] >= 0.04);
    let model = dataset.fit(make_fast_options());
    let effect = &model.summary().effects[0];
    assert!((effect.slope - 2.0).abs() < 0.08, "{effect:?}");
    std::assert_matches!(effect.dead_time, Some(9..=11));
}

#[test]
fn small_category_effect_has_nominal_interval() {
    let scores = mean_over_seeds(SEED_COUNT, |seed| {
        let mut random = RandomSeries::new(seed);
        let [x, noise] = [(); 2].map(|()| random.sample_ar1(140, 0.0, 1.0));
        let offsets = [0.0, 3.0, -2.0, 0.1, 0.0, -0.1, 0.2];
        let y = build_column(140, |row| x[row] + offsets[row % 7] + noise[row]);
        let dataset = build_dataset(x, y).with("site", build_column(140, |row| (row % 7) as f64));
        let options = FitOptions { categories: vec!["site".into()], ..FitOptions::default() };
        score_effect(&dataset.fit(options), "site=6", 0.2)
    });
    assert!(scores.coverage >= compute_min_coverage(SEED_COUNT), "{scores:?}");
    assert!((0.55..0.8).contains(&scores.half_width), "{scores:?}");
}

#[test]
fn effect_is_covered_with_few_residual_degrees_of_freedom() {
    let simulate = |seed: u64, row_count: usize| {
        let mut random = RandomSeries::new(seed);
        let [x0, x1, x2, x3, noise] = [(); 5].map(|()| random.sample_ar1(row_count, 0.0, 1.0));
        let y = build_column(row_count, |row| 2.0 * x0[row] - x1[row] + noise[row]);
        Dataset::default().with("y", y).with("x0", x0).with("x1", x1).with("x2", x2).with("x3", x3)
    };
    let scores =
        mean_over_seeds(200, |seed| score_effect(&simulate(seed, 7).fit_auto(), "x0", 2.0));
    assert!(scores.coverage >= compute_min_coverage(200), "{scores:?}");
    let model = simulate(0, 4).fit_auto();
    assert_eq!((model.summary().usable, list_warning_codes(&model)[0]), (false, "underdetermined"));
}

#[test]
fn fit_to_unrelated_input_is_not_usable() {
    let usable_rate = mean_over_seeds(SEED_COUNT, |seed| {
        let mut random = RandomSeries::new(seed);
        let [x, y] = [(); 2].map(|()| random.sample_ar1(300, 0.5, 1.0));
        let model = build_dataset(x, y).fit_auto();
        assert_eq!(
            model.summary().usable,
            !has_warning(&model, "no_better_than_mean"),
            "seed {seed}"
        );
        f64::from(model.summary().usable)
    });
    assert!(usable_rate < 0.4, "{usable_rate}");
}

#[test]
fn collinear_inputs_are_reported() {
    let dataset = Dataset::simulate_reference(1, 300, 0.5);
    let sum = zip_with(dataset.column("x1"), dataset.column("x2"), |x1, x2| x1 + x2);
    let model = dataset.with("sum", sum).fit_auto();
    assert!(model.summary().usable, "{}", model.summary());
    insta::assert_snapshot!(model.summary().warnings[0], @"These inputs are nearly collinear, so their separate effects are poorly determined: x1, x2, sum.");
}

#[test]
fn subsampled_fit_reports_full_data_rmse() {
    let row_count = 96 * 480;
    let evaluate_peak =
        |row: usize| 2.0 * (-((row % 480) as f64 / 20.0 - 19.0).powi(2) / 2.0).exp();
    let noise = RandomSeries::new(1).sample_ar1(row_count, 0.0, 0.1);
    let dataset = Dataset::default()
        .with("y", build_column(row_count, |row| evaluate_peak(row) + noise[row]))
        .with("t", build_column(row_count, |row| JANUARY_2020 + 180.0 * row as f64));
    let model = dataset.fit(FitOptions { cycles: vec![Cycle::Day], ..FitOptions::default() });
    let actual = compute_mse(&dataset.predict_mean(&model).value, dataset.column("y")).sqrt();
    let reported = model.summary().details[0].accuracy.error;
    assert!(
        actual < 0.105 && (reported / actual - 1.0).abs() < 0.03,
        "{actual}, reported {reported}"
    );
}
