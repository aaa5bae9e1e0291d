//! The automatic fit on data for which a static network with AR noise is misspecified.

use crate::scores::*;
use crate::simulation::*;
use hueless::{Control, Cycle, FitOptions, Hint, Memory, Method, Model, PredictOptions};
use std::f64::consts::TAU;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

define_scores! {
    /// Out-of-sample scores of the automatic fit, and the MSE of maximum likelihood.
    TestScores { auto_mse, ml_mse, prediction_coverage, forecast_coverage }
}

/// Scores `auto_model`, and a maximum-likelihood fit to `training_data`, on `test_data`.
fn score_against_ml(
    auto_model: &Model,
    training_data: &Dataset,
    test_data: &Dataset,
) -> TestScores {
    let y = test_data.column("y");
    let prediction = score_estimates(&test_data.predict_observations(auto_model), y);
    let ml_model = training_data.fit(make_options(Method::Ml));
    TestScores {
        auto_mse: prediction.mse,
        ml_mse: compute_mse(&test_data.predict_observations(&ml_model).value, y),
        prediction_coverage: prediction.coverage,
        forecast_coverage: compute_coverage(&test_data.forecast(auto_model, 1), y),
    }
}

#[test]
fn auto_fit_detects_lag_with_nominal_coverage() {
    define_scores!(LagScores { test: TestScores, steady_state_coverage: f64 });
    let LagScores { test: scores, steady_state_coverage } = mean_over_seeds(10, |seed| {
        let [dataset, test_data] =
            [seed, 100 + seed].map(|seed| Dataset::simulate_lagged(seed, 1500));
        let model = dataset.fit_auto();
        let summary = model.summary();
        let effect = summary.effects.iter().find(|effect| effect.input == "x1").unwrap();
        assert!(summary.uses_memory && effect.settling_time > Some(5), "seed {seed}: {summary}");
        let filtered_x1 = apply_low_pass(test_data.column("x1"), 6.0);
        let truth = Dataset::from_surface_inputs(
            filtered_x1,
            test_data.column("x2").to_vec(),
            &[0.0; 1500],
        );
        LagScores {
            test: score_against_ml(&model, &dataset, &test_data),
            steady_state_coverage: truth.score_model(&model).coverage,
        }
    });
    assert!(scores.auto_mse < 0.2 * scores.ml_mse && scores.auto_mse < 0.02, "{scores:?}");
    assert!((0.93..=0.975).contains(&scores.prediction_coverage), "{scores:?}");
    assert!((0.93..=0.975).contains(&scores.forecast_coverage), "{scores:?}");
    assert!(steady_state_coverage >= 0.88, "{steady_state_coverage}");
}

#[test]
fn auto_fit_avoids_attenuation_by_input_noise() {
    let simulate = |seed: u64| {
        let mut random = RandomSeries::new(seed);
        let x = random.sample_ar1(2000, 0.98, 1.0);
        let output_noise = random.sample_ar1(2000, 0.9, 0.2);
        let input_noise = random.sample_ar1(2000, 0.0, 0.3);
        Dataset::default()
            .with("y", zip_with(&x, &output_noise, |x, noise| 2.0 * x.tanh() + noise))
            .with("x", zip_with(&x, &input_noise, |x, noise| x + noise))
    };
    let scores = mean_over_seeds(6, |seed| {
        let dataset = simulate(seed);
        score_against_ml(&dataset.fit_auto(), &dataset, &simulate(100 + seed))
    });
    assert!(scores.auto_mse < 0.5 * scores.ml_mse, "{scores:?}");
}

#[test]
fn input_dynamics_support_multiple_outputs_series_and_irregular_times() {
    let simulate = |seed: u64| {
        let dataset = Dataset::simulate_lagged(seed, 6000);
        let uniform = RandomSeries::new(seed).sample_uniform(6000);
        let noise = RandomSeries::new(seed).sample_ar1(6000, 0.5, 0.05);
        let y2 = zip_with(dataset.column("x2"), &noise, |x, noise| x * x + noise);
        dataset
            .with("y2", y2)
            .with("s", build_column(6000, |row| (row / 500) as f64))
            .map_column("t", |row, time| time + uniform[row])
            .select_rows((0..6000).filter(|&row| uniform[(row + 1) % 6000] < 0.6))
    };
    let dataset = simulate(1).with_missing("y2", |row| row % 9 == 0);
    let model = dataset.fit_auto();
    let summary = model.summary();
    assert_eq!((summary.uses_memory, summary.even, summary.series), (true, false, 12));
    let scores = score_against_ml(&model, &dataset, &simulate(2));
    assert!(scores.auto_mse < 0.3 * scores.ml_mse, "{scores:?}");
    assert!(scores.prediction_coverage > 0.92 && scores.forecast_coverage > 0.92, "{scores:?}");
}

#[test]
fn dynamic_model_requires_time_or_steady_state_and_flags_warm_up() {
    let dataset = Dataset::simulate_lagged(1, 1000);
    let (model, without_time) = (dataset.fit_auto(), dataset.clone().without("t"));
    let error = model.predict(&without_time.to_table(), PredictOptions::default()).unwrap_err();
    assert_eq!(error.hint(), Some(&Hint::UseSteadyState));

    // Input filters start in the steady state. State-space models converge to it from their
    // trained initial state.
    let constant = dataset.clone().map_column("x1", |_, _| 0.4).map_column("x2", |_, _| 0.6);
    let filter_model = dataset.fit(FitOptions { states: Some(0), ..FitOptions::default() });
    for (model, first_row, tolerance) in [(&filter_model, 0, 1e-12), (&model, 999, 1e-5)] {
        let steady_state = model.predict(&constant.to_table(), STEADY_STATE).unwrap();
        let expected = &steady_state.outputs[0].curve.value[first_row..];
        assert_close(&constant.predict_mean(model).value[first_row..], expected, tolerance);
    }
    let prediction = model.predict(&dataset.to_table(), PredictOptions::default()).unwrap();
    let warming_up = prediction.warming_up.unwrap();
    assert_eq!(warming_up[..6], [true; 6]);
    assert_eq!(warming_up[200..], [false; 800]);

    let memory_off = FitOptions { memory: Memory::Off, ..FitOptions::default() };
    for model in [without_time.fit_auto(), dataset.fit(memory_off)] {
        assert!(!model.summary().uses_memory, "{}", model.summary());
    }
}

#[test]
fn ensemble_respects_hidden_and_order_options() {
    for hidden in [0, 3] {
        let options = FitOptions { hidden: Some(hidden), order: Some(2), ..FitOptions::default() };
        let model = Dataset::simulate_lagged(1, 600).fit(options);
        let summary = model.summary();
        assert_eq!(
            (summary.hidden_units, summary.noise.order, summary.uses_memory),
            (hidden, 2, true)
        );
    }
}

#[test]
fn network_clamps_inputs_and_linear_model_extrapolates() {
    let test_data = Dataset::default().with("x1", [1.0, 1000.0, 2.0]).with("x2", [0.5; 3]);
    let dataset = Dataset::simulate_reference(1, 500, 0.5);
    let network = test_data.predict_mean(&dataset.fit_auto());
    assert_eq!(network.value[1], network.value[2]);
    let widths = zip_with(&network.high, &network.low, |high, low| high - low);
    assert!(widths[1] > 10.0 * widths[0], "{widths:?}");
    let linear = test_data.predict_mean(&dataset.fit(make_linear_options(1)));
    assert!(linear.value[1].abs() > 1000.0, "{linear:?}");
}

#[test]
fn cycles_suffice_as_inputs() {
    let truth = build_column(24 * 70, |hour| {
        (TAU * (hour % 24) as f64 / 24.0).sin() + f64::from(hour / 24 % 7 == 4)
    });
    let noise = RandomSeries::new(1).sample_ar1(truth.len(), 0.5, 0.2);
    let y = zip_with(&truth, &noise, |truth, noise| truth + noise);
    let dataset = Dataset::default().with("y", y).with_hourly_dates();
    let model =
        dataset.fit(FitOptions { cycles: vec![Cycle::Day, Cycle::Week], ..FitOptions::default() });
    let mse = compute_mse(&dataset.predict_mean(&model).value, &truth);
    assert!(mse < 0.02, "{mse}");
}

#[test]
fn default_fit_has_bounded_iteration_count() {
    define_scores!(IterationCounts { network, ensemble, state_space });
    // The progress callback runs once per training iteration.
    let count_iterations = |dataset: Dataset, states: Option<usize>| {
        let count = AtomicUsize::new(0);
        let increment_count = |_| {
            count.fetch_add(1, Ordering::Relaxed);
            ControlFlow::Continue(())
        };
        let control = Control { threads: None, progress: Some(&increment_count) };
        dataset.fit_with_control(FitOptions { states, ..FitOptions::default() }, control).unwrap();
        count.into_inner() as f64
    };
    let counts = mean_over_seeds(6, |seed| IterationCounts {
        network: count_iterations(Dataset::simulate_reference(seed, 1000, 0.9), None),
        ensemble: count_iterations(Dataset::simulate_lagged(seed, 1000), Some(0)),
        state_space: count_iterations(Dataset::simulate_lagged(seed, 1000), None),
    });
    assert!(
        counts.network < 300.0 && counts.ensemble < 600.0 && counts.state_space < 1200.0,
        "{counts:?}"
    );
}
