//! Outputs that are skewed, heavy-tailed, counts, stuck or heteroscedastic.

use crate::scores::*;
use crate::simulation::*;
use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Col, ColRef, Mat};
use hueless::{Family, FitOptions, ForecastOptions, Model, PredictOptions};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Exp1, Poisson, StudentT};
use std::f64::consts::TAU;

const ROW_COUNT: usize = 1500;
const SEED_COUNT: u64 = 30;

/// `sample_y` receives the input, a value of a standard normal AR(1) process, and the generator.
fn simulate(seed: u64, sample_y: impl Fn(f64, f64, &mut ChaCha8Rng) -> f64) -> Dataset {
    let mut random = RandomSeries::new(seed);
    let [x, noise] = [0.7, 0.4].map(|phi| random.sample_ar1(ROW_COUNT, phi, 1.0));
    let y = build_column(ROW_COUNT, |row| sample_y(x[row], noise[row], &mut random.rng));
    Dataset::default().with("y", y).with("x", x).with_time()
}

fn sample_poisson(rate: f64, rng: &mut ChaCha8Rng) -> f64 {
    rng.sample(Poisson::new(rate).unwrap())
}

/// Samples an exponential variable of mean `scale` with `probability`, and otherwise returns zero.
fn sample_spike(probability: f64, scale: f64, rng: &mut ChaCha8Rng) -> f64 {
    if rng.random_bool(probability) { scale * rng.sample::<f64, _>(Exp1) } else { 0.0 }
}

define_scores! {
    /// Out-of-sample calibration. `min_bound` is the least lower bound, or zero if none is negative.
    Calibration {
        total_coverage,
        total_relative_bias,
        coverage_50,
        coverage_95,
        forecast_coverage_50,
        min_bound,
    }
}

fn score_calibration(model: &Model, test_data: &Dataset) -> Calibration {
    let (table, y) = (test_data.to_table(), test_data.column("y"));
    let (total, sum) = (test_data.predict_total(model), y.iter().sum::<f64>());
    let [prediction_50, prediction_95] = [0.5, 0.95].map(|level| {
        model.predict(&table, PredictOptions { level, steady: false }).unwrap().outputs.remove(0)
    });
    let options = ForecastOptions { level: 0.5, horizon: 1 };
    let forecast = model.forecast(&table, options).unwrap().outputs.remove(0);
    let lower_bounds = [&prediction_95.observation.low, &prediction_95.curve.low, &forecast.low];
    Calibration {
        total_coverage: compute_coverage(&total, &[sum]),
        total_relative_bias: total.value[0] / sum - 1.0,
        coverage_50: compute_coverage(&prediction_50.observation, y),
        coverage_95: compute_coverage(&prediction_95.observation, y),
        forecast_coverage_50: compute_coverage(&forecast, y),
        min_bound: lower_bounds.into_iter().flatten().copied().fold(0.0, f64::min),
    }
}

/// Returns the mean calibration over seeds, after checking the totals and the 95% intervals.
fn check_calibration(sample_y: impl Fn(f64, f64, &mut ChaCha8Rng) -> f64 + Sync) -> Calibration {
    let scores = mean_over_seeds(SEED_COUNT, |seed| {
        let model = simulate(seed, &sample_y).fit_auto();
        assert_eq!(model.summary().rows_used, ROW_COUNT);
        score_calibration(&model, &simulate(1000 + seed, &sample_y))
    });
    assert!(scores.total_coverage >= compute_min_coverage(SEED_COUNT), "{scores:?}");
    assert!(scores.total_relative_bias.abs() < 0.08 && scores.coverage_95 > 0.935, "{scores:?}");
    scores
}

#[track_caller]
fn assert_nominal_coverage(scores: Calibration) {
    let actual = [scores.coverage_50, scores.coverage_95, scores.forecast_coverage_50];
    assert_close(&actual, &[0.5, 0.95, 0.5], 0.025);
}

#[test]
fn totals_and_intervals_include_outliers() {
    assert_nominal_coverage(check_calibration(|x, noise, rng| {
        8.0 + x + 0.5 * noise + sample_spike(0.03, 40.0, rng)
    }));
}

#[test]
fn heavy_tails_are_calibrated_at_both_levels() {
    let student_t = StudentT::new(3.0).unwrap();
    assert_nominal_coverage(check_calibration(|x, _, rng| {
        20.0 + x.tanh() + 0.3 * rng.sample::<f64, _>(student_t)
    }));
}

#[test]
fn lognormal_output_has_unbiased_mean() {
    let scores = check_calibration(|x, noise, _| (0.6 * x + 0.9 * noise).exp());
    assert_nominal_coverage(scores);
    assert_eq!(scores.min_bound, 0.0);
}

#[test]
fn zero_inflated_and_count_outputs_have_non_negative_bounds() {
    let zero_inflated =
        check_calibration(|x, _, rng| sample_spike(0.07 * (1.0 + 0.7 * x.tanh()), 5.0, rng));
    let counts = check_calibration(|x, _, rng| sample_poisson((0.7 * x - 0.6).exp(), rng));
    assert_eq!([zero_inflated.min_bound, counts.min_bound], [0.0; 2]);
}

#[test]
fn count_model_matches_poisson_glm() {
    let dataset = simulate(1, |x, _, rng| sample_poisson((0.7 * x + 0.4).exp(), rng));
    let design = Mat::from_fn(ROW_COUNT, 2, |row, column| [dataset.column("x")[row], 1.0][column]);
    let compute_means =
        |beta: &Col<f64>| Col::<f64>::from_iter((&design * beta).iter().map(|value| value.exp()));
    let compute_information =
        |beta: &Col<f64>| design.transpose() * compute_means(beta).as_diagonal() * &design;
    let mut beta = Col::zeros(2);
    for _ in 0..30 {
        let score =
            design.transpose() * (ColRef::from_slice(dataset.column("y")) - compute_means(&beta));
        beta += compute_information(&beta).partial_piv_lu().solve(score);
    }
    let options = FitOptions { family: Family::Counts, ..FitOptions::default() };
    let model = dataset.fit(FitOptions {
        hidden: Some(0),
        order: Some(0),
        decay: Some(0.0),
        ..options.clone()
    });
    let fitted = Dataset::default().with("x", [0.0, 1.0]).with_time().predict_mean(&model);
    assert_close(&fitted.value, &[beta[1].exp(), (beta[0] + beta[1]).exp()], 1e-3);
    // The model also estimates the dispersion, which differs from 1 by sampling error.
    let covariance = compute_information(&beta).partial_piv_lu().inverse();
    let standard_error = beta[1].exp() * covariance[(1, 1)].sqrt();
    assert_close(&[(fitted.high[0] - fitted.value[0]) / (1.96 * standard_error)], &[1.0], 0.06);

    let error = dataset.map_column("y", |_, y| y - 1.0).try_fit(options).unwrap_err();
    insta::assert_snapshot!(error, @r#"the family "counts" has no negative values, but the minimum of "y" is -1"#);
}

#[test]
fn effects_are_covered_under_heteroscedasticity_and_outages() {
    define_scores!(Coverage { heteroscedastic, outages });
    let coverage = mean_over_seeds(SEED_COUNT, |seed| {
        let heteroscedastic = simulate(seed, |x, noise, _| x + (0.8 * x.abs()).exp() * noise);
        let outages = simulate(seed, |x, noise, rng| {
            (10.0 + 2.0 * x + 0.3 * noise) * f64::from(rng.random_bool(0.95))
        });
        Coverage {
            heteroscedastic: score_effect(&heteroscedastic.fit_auto(), "x", 1.0).coverage,
            outages: score_effect(&outages.fit_auto(), "x", 1.9).coverage,
        }
    });
    let min_coverage = compute_min_coverage(SEED_COUNT);
    assert!(coverage.heteroscedastic.min(coverage.outages) >= min_coverage, "{coverage:?}");
}

/// Returns the MSE of `model` against `evaluate_mean` of the column `x`.
fn score_mean_function(model: &Model, dataset: &Dataset, evaluate_mean: fn(f64) -> f64) -> f64 {
    let expected = Vec::from_iter(dataset.column("x").iter().copied().map(evaluate_mean));
    compute_mse(&dataset.predict_mean(model).value, &expected)
}

#[test]
fn robust_fit_excludes_outages() {
    let evaluate_mean = |x: f64| 10.0 + 5.0 * x.tanh();
    let dataset = simulate(1, |x, noise, _| evaluate_mean(x) + 0.3 * noise)
        .map_column("y", |row, y| if row % 300 < 45 { 0.0 } else { y });
    let model = dataset.fit(FitOptions { robust: true, ..FitOptions::default() });
    let mse = score_mean_function(&model, &dataset, evaluate_mean);
    assert!(mse < 0.005, "{mse}");
    std::assert_matches!(model.summary().set_aside_count, 225..235);
}

#[test]
fn stuck_values_are_excluded_but_saturation_and_constant_inputs_are_not() {
    let dataset = simulate(1, |x, noise, _| 2.0 * x + 0.2 * noise);
    let insert_stuck_run = |name: &str| {
        dataset.clone().map_column(name, |row, value| {
            if (400..600).contains(&row) { dataset.column(name)[400] } else { value }
        })
    };
    for name in ["x", "y"] {
        let model = insert_stuck_run(name).fit_auto();
        let summary = model.summary();
        assert_eq!((summary.set_aside_count, summary.set_aside[0].column.as_str()), (199, name));
        assert!((summary.effects[0].slope - 2.0).abs() < 0.03, "{name}: {:?}", summary.effects[0]);
    }
    let stuck = insert_stuck_run("x");
    let constant_input = (stuck.clone())
        .map_column("y", |row, y| y + 2.0 * (stuck.column("x")[row] - dataset.column("x")[row]));
    let saturated = dataset.clone().map_column("y", |_, y| y.min(0.5));
    for valid_data in [constant_input, saturated] {
        let model = valid_data.fit(FitOptions { states: Some(0), ..FitOptions::default() });
        assert_eq!(model.summary().set_aside_count, 0);
    }
}

#[test]
fn input_outlier_with_output_response_is_retained() {
    let mut random = RandomSeries::new(1);
    let rain = build_column(ROW_COUNT, |row| {
        if row == 700 { 300.0 } else { sample_spike(0.1, 1.0, &mut random.rng) }
    });
    let noise = random.sample_ar1(ROW_COUNT, 0.5, 0.1);
    let y = zip_with(&apply_low_pass(&rain, 6.0), &noise, |flow, noise| 10.0 * flow + noise);
    let dataset = Dataset::default().with("y", y).with("rain", rain).with_time();
    let model = dataset.fit_auto();
    assert_eq!(model.summary().warnings, [""; 0]);
    let mse = compute_mse(&dataset.predict_mean(&model).value, dataset.column("y"));
    assert!(mse < 0.012, "{mse}");
}

#[test]
fn collinear_outputs_keep_accuracy() {
    let evaluate_mean = |x: f64| 20.0 + 5.0 * x.tanh();
    let round_to_hundredths = |value: f64| (100.0 * value).round() / 100.0;
    let dataset = simulate(1, |x, noise, _| round_to_hundredths(evaluate_mean(x) + 0.5 * noise));
    let fahrenheit =
        build_column(ROW_COUNT, |row| round_to_hundredths(1.8 * dataset.column("y")[row] + 32.0));
    let model = dataset.clone().with("y2", fahrenheit).fit_auto();
    let mse = score_mean_function(&model, &dataset, evaluate_mean);
    assert!(mse < 0.01, "{mse}");
}

#[test]
fn row_weight_is_precision_and_zero_excludes_row() {
    let weights = build_column(ROW_COUNT, |row| [0.0, 1.0, 25.0][row / 10 % 3]);
    let dataset = simulate(1, |_, noise, _| noise);
    let (x, noise) = (dataset.column("x"), dataset.column("y"));
    let y = build_column(ROW_COUNT, |row| x[row] + noise[row] / weights[row].max(1e-6).sqrt());
    let dataset = dataset.with("y", y).with("w", weights.clone());
    let model = dataset.fit(FitOptions { weights: Some("w".into()), ..FitOptions::default() });
    assert_eq!(model.summary().rows_used, 1000);
    assert_eq!(model.summary().inputs, ["x"]);
    for weight in [1.0, 25.0] {
        let subset = dataset.select_rows((0..ROW_COUNT).filter(|&row| weights[row] == weight));
        let intervals = subset.predict_observations(&model);
        assert_close(&[(intervals.high[0] - intervals.low[0]) * weight.sqrt()], &[3.92], 0.3);
    }
}

fn compute_daily_phase(hour: usize) -> f64 {
    hour as f64 * TAU / 24.0
}

/// Returns a dataset of the hourly `y`, with the sine and cosine of the time of day as inputs.
fn build_daily_dataset(y: Vec<f64>) -> Dataset {
    let [sin, cos] = [f64::sin, f64::cos]
        .map(|function| build_column(y.len(), |hour| function(compute_daily_phase(hour))));
    Dataset::default().with("y", y).with("sin", sin).with("cos", cos)
}

/// With smooth inputs and noise close to a random walk, the likelihood barely determines the intercept.
#[test]
fn intercept_is_unbiased_under_near_random_walk_noise() {
    for seed in 0..6 {
        let mut random = RandomSeries::new(seed);
        let [slow_noise, temperature, unrelated, noise] =
            [(0.9995, 0.15), (0.99, 1.0), (0.9, 1.0), (0.9, 0.02)]
                .map(|(phi, std_dev)| random.sample_ar1(3000, phi, std_dev));
        let y = build_column(3000, |row| {
            let is_evening = (18..22).contains(&(row % 24));
            let profile = 0.3 * compute_daily_phase(row).sin() + 0.2 * f64::from(is_evening);
            100.0 * (profile + 0.05 * temperature[row] + slow_noise[row] + noise[row]).exp()
        });
        let observed_sum: f64 = y.iter().sum();
        let dataset =
            build_daily_dataset(y).with("temperature", temperature).with("unrelated", unrelated);
        let fitted_sum: f64 = dataset.predict_mean(&dataset.fit_auto()).value.iter().sum();
        let relative_bias = fitted_sum / observed_sum - 1.0;
        assert!(relative_bias.abs() < 0.15, "seed {seed}: {relative_bias}");
    }
}

/// The load of a building is high during the opening hours of working days, and otherwise low.
#[test]
fn two_level_load_with_multiplicative_noise_has_low_mse() {
    for seed in 0..6 {
        let mut random = RandomSeries::new(seed);
        let (noise, temperature) =
            (random.sample_ar1(500, 0.8, 0.2), random.sample_ar1(500, 0.95, 1.0));
        let is_closed = |row: usize| row / 24 % 7 > 4 || (200..340).contains(&row);
        let is_occupied = |row: usize| !is_closed(row) && (7..15).contains(&(row % 24));
        let median_load = build_column(500, |row| if is_occupied(row) { 90.0 } else { 12.0 });
        let dataset =
            build_daily_dataset(zip_with(&median_load, &noise, |load, noise| load * noise.exp()))
                .with("closed", build_column(500, |row| f64::from(is_closed(row))))
                .with("temperature", temperature)
                .with_time();
        let mse = compute_mse(&dataset.predict_mean(&dataset.fit_auto()).value, &median_load);
        assert!(mse < 150.0, "seed {seed}: {mse}");
    }
}
