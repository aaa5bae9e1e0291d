use insta::assert_snapshot;
use rand::RngExt;
use rand_distr::StandardNormal;
use state_model::faer::Mat;
use state_model::ml_train::{self, stream};
use state_model::{Candidate, Error, Fit, Form, Options, Record, fit};
use std::ops::ControlFlow;

/// Returns an AR(1) series of unit variance.
fn simulate_ar1(row_count: usize, phi: f64, seed: u64) -> Vec<f64> {
    let mut rng = stream(seed, 0);
    let mut value = 0.0;
    let step = |_| {
        value = phi * value + (1.0 - phi * phi).sqrt() * rng.sample::<f64, _>(StandardNormal);
        value
    };
    (0..row_count).map(step).collect()
}

fn apply_low_pass(x: impl IntoIterator<Item = f64>, time_constant: f64) -> Vec<f64> {
    let mut output = 0.0;
    let step = |input| {
        output += (input - output) / time_constant;
        output
    };
    x.into_iter().map(step).collect()
}

fn apply_delay(x: &[f64], dead_time: usize) -> Vec<f64> {
    (0..x.len()).map(|t| x[t.saturating_sub(dead_time)]).collect()
}

/// A simulated dataset whose first half is for training and whose second half is for testing.
struct Scenario {
    x: Mat<f64>,
    time_deltas: Vec<f64>,
    true_mean: Vec<f64>,
    noise_std_dev: f64,
    /// The number of rows from one observation to the next.
    observation_interval: usize,
}

impl Scenario {
    fn new(inputs: &[&[f64]], true_mean: Vec<f64>, noise_std_dev: f64) -> Self {
        let x = Mat::from_fn(true_mean.len(), inputs.len(), |row, input| inputs[input][row]);
        let time_deltas = vec![1.0; true_mean.len()];
        Self { x, time_deltas, true_mean, noise_std_dev, observation_interval: 1 }
    }

    fn try_fit(&self, options: &Options<'_>) -> Result<Fit, Error> {
        let row_count = self.true_mean.len();
        let noise = simulate_ar1(row_count, 0.4, 99);
        let mut y = vec![f64::NAN; row_count];
        for row in (0..row_count / 2).step_by(self.observation_interval) {
            y[row] = self.true_mean[row] + self.noise_std_dev * noise[row];
        }
        let record = Record::new(self.x.clone(), &y, self.time_deltas.clone())?;
        fit(&record, &record.folds(5), options)
    }

    fn fit(&self) -> Fit {
        self.try_fit(&Options::default()).unwrap()
    }

    /// Returns the test MSE of `candidate` against the true mean, divided by the noise variance.
    fn compute_relative_mse(&self, candidate: &Candidate) -> f64 {
        let outputs = candidate.predict(self.x.as_ref(), &self.time_deltas);
        let pairs = outputs.iter().zip(&self.true_mean).skip(outputs.len() / 2);
        let sse: f64 = pairs.map(|(output, mean)| (output - mean).powi(2)).sum();
        sse / (outputs.len() / 2) as f64 / self.noise_std_dev.powi(2)
    }

    #[track_caller]
    fn assert_mse_below(&self, candidate: &Candidate, limit: f64) {
        let mse = self.compute_relative_mse(candidate);
        assert!(mse < limit, "relative MSE of {:?} is {mse}, limit {limit}", candidate.form());
    }
}

/// Returns `(input, dead_time)` for each delayed tap of the best candidate.
fn list_dead_times(fit: &Fit) -> Vec<(usize, usize)> {
    let taps = fit.best().models[0].parameters().taps.iter();
    taps.filter(|tap| tap.dead_time > 0).map(|tap| (tap.input, tap.dead_time)).collect()
}

/// Returns a Hammerstein system: a softplus nonlinearity followed by a low-pass filter.
fn make_hammerstein_scenario(row_count: usize) -> Scenario {
    let x = simulate_ar1(row_count, 0.6, 1);
    let true_mean = apply_low_pass(x.iter().map(|x| (3.0 * x).exp().ln_1p() - 1.3), 8.0);
    Scenario::new(&[&x], true_mean, 0.1)
}

#[test]
fn fit_estimates_dead_time_per_input() {
    let [a, b, c] = [1, 2, 3].map(|seed| simulate_ar1(1600, 0.0, seed));
    let (delayed_a, delayed_c) = (apply_delay(&a, 9), apply_delay(&c, 47));
    let true_mean = (0..1600).map(|t| delayed_a[t] + 0.5 * b[t] + 0.15 * delayed_c[t]).collect();
    let scenario = Scenario::new(&[&a, &b, &c], true_mean, 0.2);
    let fit = scenario.fit();
    assert_eq!(list_dead_times(&fit), [(0, 9), (2, 47)]);
    scenario.assert_mse_below(fit.best(), 0.1);
}

#[test]
fn fit_selects_two_linear_states_for_resonance() {
    let x = simulate_ar1(2000, 0.0, 1);
    let mut true_mean = vec![0.0; 2000];
    for t in 2..2000 {
        true_mean[t] = 1.5 * true_mean[t - 1] - 0.9 * true_mean[t - 2] + 0.25 * x[t - 1];
    }
    let scenario = Scenario::new(&[&x], true_mean, 0.1);
    let fit = scenario.fit();
    assert_eq!(fit.best().form(), Form::Tanh { state_count: 2, unit_count: 0 });
    assert_eq!(list_dead_times(&fit), []);
    scenario.assert_mse_below(fit.best(), 0.05);
}

#[test]
fn nonlinear_forms_fit_hammerstein_system_with_bounded_output() {
    let scenario = make_hammerstein_scenario(3000);
    let fit = scenario.fit();
    let gru = fit.candidates.last().unwrap();
    assert_eq!(gru.form(), Form::Gru);
    let linear_mse = scenario.compute_relative_mse(&fit.candidates[0]);
    assert!(linear_mse > 3.0, "{linear_mse}");
    scenario.assert_mse_below(fit.best(), 0.3);
    scenario.assert_mse_below(gru, 1.0);

    let extreme_x = Mat::from_fn(3000, 1, |row, _| if row / 500 % 2 == 0 { 1e12 } else { -1e12 });
    for candidate in fit.candidates.iter().filter(|candidate| !candidate.form().is_linear()) {
        for output in candidate.predict(extreme_x.as_ref(), &scenario.time_deltas) {
            assert!(output.abs() < 15.0, "{output} from {:?}", candidate.form());
        }
    }
}

#[test]
fn tank_steady_state_equals_square_root_of_inflow() {
    let x = simulate_ar1(3000, 0.9, 1);
    let mut level = vec![1.0f64; 3000];
    for t in 1..3000 {
        level[t] = level[t - 1] + 0.1 * ((0.4 * x[t]).exp() - level[t - 1].powi(2));
    }
    let true_mean = level.iter().map(|level| 6.0 * (level - 1.0)).collect();
    let scenario = Scenario::new(&[&x], true_mean, 0.1);
    let fit = scenario.fit();
    scenario.assert_mse_below(fit.best(), 0.3);
    for x in [-1.0, 0.0, 1.0f64] {
        let actual = fit.best().models.iter().map(|model| model.settled(&[x])).sum::<f64>() / 5.0;
        let expected = 6.0 * ((0.2 * x).exp() - 1.0);
        assert!((actual - expected).abs() < 0.08, "at {x}: expected {expected}, got {actual}");
    }
}

#[test]
fn fit_handles_sparse_observations() {
    let x = simulate_ar1(6000, 0.95, 1);
    let true_mean = apply_low_pass(apply_delay(&x, 20), 8.0);
    let scenario = Scenario { observation_interval: 31, ..Scenario::new(&[&x], true_mean, 0.1) };
    scenario.assert_mse_below(scenario.fit().best(), 0.4);
}

#[test]
fn fit_learns_initial_state_of_short_series_with_gaps() {
    // Each series starts at 3 and decays towards its input.
    let x = simulate_ar1(2400, 0.99, 1);
    let mut true_mean = vec![3.0; 2400];
    for t in (1..2400).filter(|t| t % 40 != 0) {
        true_mean[t] = true_mean[t - 1] + 0.15 * (x[t - 1] - true_mean[t - 1]);
    }
    let times: Vec<usize> = (0..2400).filter(|t| t % 8 != 5).collect();
    let select_rows = |values: &[f64]| Vec::from_iter(times.iter().map(|&t| values[t]));
    let get_time_delta =
        |t: &usize| if t.is_multiple_of(40) { f64::INFINITY } else { 1.0 + f64::from(t % 8 == 6) };
    let scenario = Scenario {
        time_deltas: times.iter().map(get_time_delta).collect(),
        ..Scenario::new(&[&select_rows(&x)], select_rows(&true_mean), 0.2)
    };
    scenario.assert_mse_below(scenario.fit().best(), 0.15);
}

#[test]
fn fit_subsamples_long_irregular_series() {
    let mut rng = stream(7, 0);
    let time_deltas: Vec<f64> = (0..50_000).map(|_| rng.random_range(0.2..1.8)).collect();
    let x = simulate_ar1(50_000, 0.95, 1);
    let mut true_mean = vec![0.0; 50_000];
    for t in 1..50_000 {
        true_mean[t] = x[t] + (true_mean[t - 1] - x[t]) * (-time_deltas[t] / 15.0).exp();
    }
    let scenario = Scenario { time_deltas, ..Scenario::new(&[&x], true_mean, 0.2) };
    let fit = scenario.try_fit(&Options { unit_count: Some(0), ..Options::default() }).unwrap();
    for form in fit.candidates.iter().map(Candidate::form) {
        assert!(form.is_linear(), "{form:?}");
    }
    assert_eq!(fit.best().out_of_fold_predictions.iter().find(|value| !value.is_finite()), None);
    scenario.assert_mse_below(fit.best(), 0.05);
}

#[test]
fn fit_is_independent_of_thread_count() {
    let fit_with_threads = |thread_count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        let candidates = pool.install(|| make_hammerstein_scenario(600).fit()).candidates;
        candidates.into_iter().map(|candidate| candidate.models).collect::<Vec<_>>()
    };
    assert_eq!(fit_with_threads(1), fit_with_threads(3));
}

#[test]
fn options_fix_model_size_and_cancel_fit() {
    let scenario = make_hammerstein_scenario(300);
    let options = Options { state_count: Some(3), unit_count: Some(2), ..Options::default() };
    for candidate in scenario.try_fit(&options).unwrap().candidates {
        assert_eq!(candidate.form(), Form::Tanh { state_count: 3, unit_count: 2 });
    }
    let error = scenario.try_fit(&Options { state_count: Some(9), ..options }).unwrap_err();
    assert_snapshot!(error, @"options.state_count must be in 1..=8, got 9");
    let result =
        scenario.try_fit(&Options { progress: Some(&|| ControlFlow::Break(())), ..options });
    assert_eq!(result.unwrap_err(), ml_train::Error::Cancelled.into());
}

#[test]
fn fit_rejects_invalid_inputs_and_folds() {
    let error = Scenario::new(&[&[0.0, 1.0, f64::NAN, 2.0]], vec![0.0; 4], 1.0)
        .try_fit(&Options::default())
        .unwrap_err();
    assert_snapshot!(error, @"x[(2, 0)] must be finite, got NaN");

    let record = Record::new(Mat::zeros(40, 1), &[0.0; 40], vec![1.0; 40]).unwrap();
    let mut folds = record.folds(2);
    folds[1].held_out.push(40..41);
    let get_error = |folds| fit(&record, folds, &Options::default()).unwrap_err();
    assert_eq!(get_error(&folds), Error::InvalidFold { index: 1, observation_count: 40 });
    assert_snapshot!(get_error(&[]), @"the number of held-out rows in folds must be at least 1, got 0");
}

#[test]
fn fit_handles_constant_input_and_single_row_series() {
    let x = simulate_ar1(80, 0.0, 1);
    let constant_input = Scenario::new(&[&[0.0; 80]], vec![0.0; 80], 1.0);
    let single_row_series =
        Scenario { time_deltas: vec![f64::INFINITY; 80], ..Scenario::new(&[&x], x.clone(), 1.0) };
    for scenario in [constant_input, single_row_series] {
        scenario.assert_mse_below(scenario.fit().best(), 1.5);
    }
}
