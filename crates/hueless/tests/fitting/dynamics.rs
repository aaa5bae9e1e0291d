//! The automatic fit on dynamical systems and discontinuous mean functions.

use crate::scores::*;
use crate::simulation::*;
use hueless::{FitOptions, Memory, Method, Model};

const ROW_COUNT: usize = 2400;
const NOISE_STD_DEV: f64 = 0.1;

/// Adds noise to the noise-free `truth`, and fits its first half with the option `states`.
fn fit_first_half(truth: &Dataset, states: Option<usize>) -> Model {
    let noise = RandomSeries::new(77).sample_ar1(ROW_COUNT, 0.5, NOISE_STD_DEV);
    let dataset = truth.clone().map_column("y", |row, y| y + noise[row]);
    dataset.select_rows(0..ROW_COUNT / 2).fit(FitOptions { states, ..FitOptions::default() })
}

#[derive(Debug)]
struct SystemScores {
    /// The MSE on the second half of the rows, divided by the noise variance.
    relative_mse: f64,
    state_space_weight: f64,
    tree_weight: f64,
}

fn score_second_half(model: &Model, truth: &Dataset) -> SystemScores {
    let fitted = truth.predict_mean(model).value;
    let mse = compute_mse(&fitted[ROW_COUNT / 2..], &truth.column("y")[ROW_COUNT / 2..]);
    SystemScores {
        relative_mse: mse / NOISE_STD_DEV.powi(2),
        state_space_weight: sum_weights(model, "state"),
        tree_weight: sum_weights(model, "trees"),
    }
}

/// Sums the stacking weights of the ensemble members whose name contains `pattern`.
fn sum_weights(model: &Model, pattern: &str) -> f64 {
    let scores = model.summary().details[0].comparison.iter();
    scores.filter(|score| score.model.contains(pattern)).map(|score| score.weight).sum()
}

/// Simulates `y[t] = step(x, y, t)` for an AR(1) input `x`, after a burn-in period.
fn simulate_system(phi: f64, step: impl Fn(&[f64], &[f64], usize) -> f64) -> Dataset {
    let x = RandomSeries::new(1).sample_ar1(2 * ROW_COUNT, phi, 1.0);
    let mut y = vec![0.0; x.len()];
    for t in 20..x.len() {
        y[t] = step(&x, &y, t);
    }
    Dataset::default().with("x", &x[ROW_COUNT..]).with("y", &y[ROW_COUNT..]).with_time()
}

fn simulate_oscillator() -> Dataset {
    simulate_system(0.0, |x, y, t| 1.4 * y[t - 1] - 0.9 * y[t - 2] + 0.3 * x[t - 1])
}

#[track_caller]
fn assert_round_trip(model: &Model) {
    assert_eq!(&Model::from_bytes(&model.to_bytes().unwrap()).unwrap(), model);
}

#[test]
fn one_state_fits_first_order_system_with_dead_time() {
    let truth = simulate_system(0.0, |x, y, t| 0.5 * y[t - 1] + x[t - 14]);
    let scores = score_second_half(&fit_first_half(&truth, Some(1)), &truth);
    assert!(scores.relative_mse < 0.1, "{scores:?}");
}

#[test]
fn oscillator_requires_state_space_model() {
    let truth = simulate_oscillator();
    let model = fit_first_half(&truth, None);
    let scores = score_second_half(&model, &truth);
    assert!(scores.relative_mse < 0.1 && scores.state_space_weight > 0.9, "{scores:?}");
    assert!(model.summary().uses_memory, "{}", model.summary());
    let scores = score_second_half(&fit_first_half(&truth, Some(0)), &truth);
    assert!(scores.relative_mse > 5.0 && scores.state_space_weight == 0.0, "{scores:?}");
}

#[test]
fn tank_model_has_correct_steady_state_and_round_trips() {
    // y = 5 (h − 1), where the height h has inflow exp(x / 2) and outflow h².
    let truth = simulate_system(0.9, |x, y, t| {
        y[t - 1] + 0.5 * ((0.5 * x[t]).exp() - (1.0 + y[t - 1] / 5.0).powi(2))
    });
    let model = fit_first_half(&truth, None);
    let scores = score_second_half(&model, &truth);
    assert!(scores.relative_mse < 0.3 && scores.state_space_weight > 0.5, "{scores:?}");
    assert_round_trip(&model);

    let inputs = [-1.0, 0.0, 1.0f64];
    let table = Dataset::default().with("x", inputs).to_table();
    let prediction = model.predict(&table, STEADY_STATE).unwrap();
    let expected = inputs.map(|x| 5.0 * ((0.25 * x).exp() - 1.0));
    assert_close(&prediction.outputs[0].curve.value, &expected, 0.1);
}

#[test]
fn auto_fit_learns_hammerstein_system() {
    let truth = simulate_system(0.6, |x, y, t| 0.9 * y[t - 1] + 0.1 * (4.0 * x[t]).exp().ln_1p());
    let scores = score_second_half(&fit_first_half(&truth, None), &truth);
    assert!(scores.relative_mse < 0.5, "{scores:?}");
}

#[test]
fn trees_fit_discontinuous_pattern() {
    let hour = build_column(ROW_COUNT, |row| (row % 24) as f64);
    let x = RandomSeries::new(1).sample_ar1(ROW_COUNT, 0.8, 1.0);
    let is_open = |hour: f64| [5.0, 8.0, 9.0, 13.0, 17.0, 18.0, 21.0].contains(&hour);
    let y = zip_with(&apply_low_pass(&x, 4.0), &hour, |x, hour| 0.5 * x + f64::from(is_open(hour)));
    let truth = Dataset::default().with("x", x).with("hour", hour).with("y", y).with_time();
    let model = fit_first_half(&truth, Some(1));
    let scores = score_second_half(&model, &truth);
    assert!(scores.relative_mse < 1.0 && scores.tree_weight > 0.5, "{scores:?}");
    assert_round_trip(&model);
}

#[test]
fn states_option_sets_state_dimension() {
    let truth = simulate_oscillator();
    let model = fit_first_half(&truth, Some(3));
    let scores = score_second_half(&model, &truth);
    assert_eq!(sum_weights(&model, "3 states"), scores.state_space_weight);
    assert!(scores.relative_mse < 0.1, "{scores:?}");
}

#[test]
fn invalid_states_option_is_rejected() {
    let truth = simulate_oscillator();
    let options = FitOptions { states: Some(3), ..FitOptions::default() };
    let results = [
        truth.clone().without("t").try_fit(options.clone()),
        truth.select_rows(0..40).try_fit(options.clone()),
        truth.try_fit(FitOptions { method: Method::Ml, ..options.clone() }),
        truth.try_fit(FitOptions { memory: Memory::Off, ..options.clone() }),
        truth.try_fit(FitOptions { states: Some(9), ..options }),
    ];
    insta::assert_snapshot!(results.map(|result| result.unwrap_err().to_string()).join("\n"), @r#"
    states = 3 requires a time column
    a state-space model needs at least 60 rows, got 40
    states = 3 requires method "auto" and memory "auto", got method "ml" and memory "auto"
    states = 3 requires method "auto" and memory "auto", got method "auto" and memory "off"
    states = 9 exceeds the limit of 8
    "#);
}

#[test]
fn static_system_with_level_shifts_rarely_trains_state_space_models() {
    define_scores!(TrainingRates { ensemble, state_space });
    let rates = mean_over_seeds(8, |seed| {
        let mut random = RandomSeries::new(seed);
        let (uniform, sizes) = (random.sample_uniform(1000), random.sample_ar1(1000, 0.0, 0.4));
        let jumps =
            zip_with(&uniform, &sizes, |uniform, size| if uniform < 0.02 { size } else { 0.0 });
        let white_noise = random.sample_ar1(1000, 0.0, 0.02);
        let noise = zip_with(&apply_low_pass(&jumps, 200.0), &white_noise, |level, white_noise| {
            200.0 * (level - jumps[0]) + white_noise
        });
        let [x1, x2] = [(); 2].map(|()| random.sample_smooth(1000, 0.8));
        let model = Dataset::from_surface_inputs(x1, x2, &noise).fit_auto();
        let scores = &model.summary().details[0].comparison;
        let has_model = |pattern: &str| scores.iter().any(|score| score.model.contains(pattern));
        TrainingRates {
            ensemble: f64::from(has_model("blend")),
            state_space: f64::from(has_model("state")),
        }
    });
    assert!(rates.ensemble > 0.5 && rates.state_space < 0.4, "{rates:?}");
}
