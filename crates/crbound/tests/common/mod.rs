//! Simulated datasets with known minimum errors, and shared assertions.
#![allow(dead_code, reason = "each test file uses only some of these")]

use crbound::{Analysis, Estimate, Exact, Fisher, Options, PriorNodes, SignalModel, Step, analyse};
use faer::Mat;
use faer::linalg::solvers::Solve;
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde_json::Value;

pub const EXAMPLE_RANGES: [(f64, f64); 2] = [(1.0, 2.0), (10.0, 20.0)];
pub const EXAMPLE_WEIGHTS: [f64; 2] = [0.1, 0.9];

/// Returns a deterministic configuration. Shrinking is off, since a smaller seed is no simpler.
pub fn make_proptest_config(cases: u32) -> Config {
    let rng_seed = RngSeed::Fixed(0);
    Config { cases, rng_seed, failure_persistence: None, max_shrink_iters: 0, ..Config::default() }
}

pub fn load_fixture(case: &str) -> Value {
    let cases: Value = serde_json::from_str(include_str!("../fixtures/bound.json")).unwrap();
    cases[case].clone()
}

pub fn parse_numbers(value: &Value) -> Vec<f64> {
    serde_json::from_value(value.clone()).unwrap()
}

pub fn parse_matrix(value: &Value) -> Mat<f64> {
    let rows: Vec<Vec<f64>> = serde_json::from_value(value.clone()).unwrap();
    Mat::from_fn(rows.len(), rows[0].len(), |i, j| rows[i][j])
}

/// Converts the fixture's one-based input numbers to indices.
pub fn parse_indices(value: &Value) -> Vec<usize> {
    parse_numbers(value).iter().map(|&number| number as usize - 1).collect()
}

#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], relative_tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (a, e) in actual.iter().zip(expected) {
        assert!(
            (a - e).abs() <= relative_tolerance * e.abs(),
            "expected {expected:?} within a fraction {relative_tolerance}, got {actual:?}"
        );
    }
}

#[track_caller]
pub fn assert_less(smaller: f64, larger: f64) {
    assert!(smaller < larger, "expected {smaller} < {larger}");
}

pub struct Sampler(ChaCha8Rng);

impl Sampler {
    pub fn new(seed: u64) -> Self {
        Self(ml_train::stream(seed, 99))
    }

    pub fn draw_normal(&mut self, row_count: usize, column_count: usize) -> Mat<f64> {
        Mat::from_fn(row_count, column_count, |_, _| self.0.sample(StandardNormal))
    }

    pub fn draw_uniform(&mut self, row_count: usize, ranges: &[(f64, f64)]) -> Mat<f64> {
        Mat::from_fn(row_count, ranges.len(), |_, j| self.0.random_range(ranges[j].0..ranges[j].1))
    }

    pub fn draw_correlated(&mut self, row_count: usize, covariance: &Mat<f64>) -> Mat<f64> {
        self.draw_normal(row_count, covariance.nrows())
            * covariance.llt(faer::Side::Lower).unwrap().L().transpose()
    }

    /// Returns the targets and inputs of `case`, one of the fixture's linear-Gaussian models.
    pub fn draw_linear_case(&mut self, row_count: usize, case: &Value) -> (Mat<f64>, Mat<f64>) {
        let theta = self.draw_correlated(row_count, &parse_matrix(&case["prior_covariance"]));
        let noise = self.draw_correlated(row_count, &parse_matrix(&case["C"]));
        let x = &theta * parse_matrix(&case["H"]).transpose() + noise;
        (theta, x)
    }

    /// Returns the targets and inputs of the paper's first example.
    pub fn draw_example(&mut self, row_count: usize) -> (Mat<f64>, Mat<f64>) {
        let theta = self.draw_uniform(row_count, &EXAMPLE_RANGES);
        let signal = make_example_model().compute_signal(theta.as_ref());
        (theta, signal + self.draw_normal(row_count, 8) * 0.8)
    }
}

/// Returns the first four DFT bins of A exp(−n/τ) sin(0.2 n), imaginary part first (equation 7).
pub fn make_example_model() -> impl SignalModel {
    let kernel = Mat::from_fn(8, 128, |input, n| {
        let angle = std::f64::consts::TAU * (input / 2 + 1) as f64 * n as f64 / 128.0;
        (0.2 * n as f64).sin() * if input % 2 == 0 { -angle.sin() } else { angle.cos() }
    });
    Exact::new(8, 2, move |theta, signal, jacobian| {
        let (amplitude, tau) = (theta[0], theta[1]);
        for n in 0..128 {
            let decay = (-(n as f64) / tau).exp();
            for (input, weight) in kernel.col_as_slice(n).iter().enumerate() {
                signal[input] += amplitude * decay * weight;
                jacobian[input] += decay * weight;
                jacobian[8 + input] += amplitude * decay * weight * n as f64 / (tau * tau);
            }
        }
    })
}

/// Returns the exact information of x = Hθ + n, given the `noise` and `prior` covariances.
pub fn build_linear_fisher(h: &Mat<f64>, noise: &Mat<f64>, prior: &Mat<f64>) -> Fisher {
    let (input_count, target_count) = h.shape();
    let model = Exact::new(input_count, target_count, |_, _, jacobian| {
        for (column, derivative) in jacobian.iter_mut().enumerate() {
            *derivative = h[(column % input_count, column / input_count)];
        }
    });
    let nodes = PriorNodes::with_equal_weights(Mat::zeros(1, target_count).as_ref()).unwrap();
    Fisher::new(&model, nodes, noise.as_ref(), prior.as_ref()).unwrap()
}

/// Returns the minimum MSE for x = Hθ + n given `inputs`, by Gaussian conditioning.
pub fn compute_mmse(
    h: &Mat<f64>,
    noise: &Mat<f64>,
    prior: &Mat<f64>,
    inputs: &[usize],
) -> Vec<f64> {
    let (full_cross, size) = (h * prior, inputs.len());
    let full_covariance = &full_cross * h.transpose() + noise;
    let cross = Mat::from_fn(size, h.ncols(), |i, j| full_cross[(inputs[i], j)]);
    let covariance = Mat::from_fn(size, size, |i, j| full_covariance[(inputs[i], inputs[j])]);
    let posterior = prior - cross.transpose() * covariance.partial_piv_lu().solve(&cross);
    (0..h.ncols()).map(|target| posterior[(target, target)]).collect()
}

pub fn concat_columns(matrices: &[&Mat<f64>]) -> Mat<f64> {
    let columns: Vec<_> = matrices.iter().flat_map(|matrix| matrix.col_iter()).collect();
    Mat::from_fn(matrices[0].nrows(), columns.len(), |i, j| columns[j][i])
}

pub fn map_entries(values: &Mat<f64>, function: impl Fn(f64) -> f64) -> Mat<f64> {
    Mat::from_fn(values.nrows(), values.ncols(), |i, j| function(values[(i, j)]))
}

/// Filters each column of `noise` from white to AR(1), preserving its variance.
pub fn apply_ar1(mut noise: Mat<f64>, phi: f64) -> Mat<f64> {
    for column in 0..noise.ncols() {
        let values = noise.col_as_slice_mut(column);
        for row in 1..values.len() {
            values[row] = phi * values[row - 1] + (1.0 - phi * phi).sqrt() * values[row];
        }
    }
    noise
}

pub fn mean_square(errors: &Mat<f64>) -> f64 {
    errors.squared_norm_l2() / errors.nrows() as f64
}

#[track_caller]
pub fn unwrap_values(estimates: &[Option<Estimate>]) -> Vec<f64> {
    estimates.iter().map(|estimate| estimate.expect("the estimate is withheld").value).collect()
}

pub fn get_order(analysis: &Analysis) -> Vec<usize> {
    analysis.steps.iter().flat_map(|step| step.inputs.clone()).collect()
}

pub fn get_last_step(analysis: &Analysis) -> &Step {
    analysis.steps.last().unwrap()
}

/// Returns the first target's achieved error at the last step.
pub fn get_final_error(analysis: &Analysis) -> f64 {
    get_last_step(analysis).achieved_error[0].value
}

/// Returns each target's lower bound at the last step.
#[track_caller]
pub fn get_final_bounds(analysis: &Analysis) -> Vec<f64> {
    unwrap_values(&get_last_step(analysis).lower_bound)
}

/// Runs `analyse` and asserts its invariants: no bound significantly exceeds an error achieved with
/// the same inputs or fewer, and no bound is withheld without a diagnostic.
#[track_caller]
pub fn analyse_checked(theta: &Mat<f64>, x: &Mat<f64>, options: &Options<'_>) -> Analysis {
    let analysis = analyse(theta.as_ref(), x.as_ref(), options).unwrap();
    for (index, step) in analysis.steps.iter().enumerate() {
        for earlier_step in &analysis.steps[..=index] {
            for (target, achieved) in earlier_step.achieved_error.iter().enumerate() {
                for bound in [step.paper_bound[target], step.lower_bound[target]] {
                    let is_valid = match bound {
                        Some(bound) => {
                            bound.value <= achieved.value + 2.0 * achieved.standard_error
                        }
                        None => !analysis.diagnostics.is_empty(),
                    };
                    assert!(is_valid, "step {index}, target {target} of {analysis:?}");
                }
            }
        }
    }
    analysis
}
