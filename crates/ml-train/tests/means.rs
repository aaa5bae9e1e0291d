//! Compares row weights and a custom mean function against dense generalized least squares.

mod common;

use common::{assert_below, make_unpenalized_options};
use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, MatMut, MatRef, Side, mat};
use ml_train::*;
use mlp_core::{Architecture, ParameterGroup};
use noise_ar::{ArNoise, Noise};
use rand::RngExt;
use std::ops::Range;

const ROW_COUNT: usize = 700;
const PHI: f64 = 0.7;

fn make_noise() -> Noise {
    ArNoise::new(mat![[PHI]], mat![[1.0 - PHI * PHI]]).unwrap().into()
}

/// Returns the estimate, its covariance and the log-likelihood.
fn solve_dense_gls(
    design: &Mat<f64>,
    y: MatRef<'_, f64>,
    weights: &[f64],
) -> (Mat<f64>, Mat<f64>, f64) {
    let entry =
        |i: usize, j: usize| PHI.powi(i.abs_diff(j) as i32) / (weights[i] * weights[j]).sqrt();
    let llt = Mat::from_fn(ROW_COUNT, ROW_COUNT, entry).llt(Side::Lower).unwrap();
    let weighted = llt.solve(design);
    let covariance = (design.transpose() * &weighted).llt(Side::Lower).unwrap().inverse();
    let estimate = &covariance * weighted.transpose() * y;
    let residuals = y - design * &estimate;
    let half_log_determinant: f64 = (0..ROW_COUNT).map(|row| llt.L()[(row, row)].ln()).sum();
    let sum_of_squares = (residuals.transpose() * llt.solve(&residuals))[(0, 0)];
    (
        estimate,
        covariance,
        -half_log_determinant
            - 0.5 * (sum_of_squares + ROW_COUNT as f64 * std::f64::consts::TAU.ln()),
    )
}

fn generate_data() -> (Data, Vec<f64>) {
    let rng = &mut stream(1, 0);
    let x = Mat::from_fn(ROW_COUNT, 1, |_, _| rng.random_range(-1.0..1.0));
    let y = Mat::from_fn(ROW_COUNT, 1, |row, _| x[(row, 0)] + rng.random::<f64>());
    let weights: Vec<f64> = (0..ROW_COUNT).map(|_| rng.random_range(0.1..5.0)).collect();
    (Data::regular(x.as_ref(), y.as_ref()).unwrap().with_row_weights(&weights).unwrap(), weights)
}

#[track_caller]
fn assert_matches_dense(
    fit: &Fit<impl MeanFunction>,
    data: &Data,
    design: &Mat<f64>,
    weights: &[f64],
) {
    let (estimate, covariance, log_likelihood) = solve_dense_gls(design, data.y(), weights);
    let actual = MatRef::from_column_major_slice(fit.parameters.network.weights(), 2, 1);
    assert_below((actual - estimate).norm_max(), 1e-6);
    assert_below((fit.laplace(data).unwrap().covariance() - covariance).norm_max(), 1e-12);
    assert_below((fit.log_likelihood - log_likelihood).abs(), 1e-6);
}

#[test]
fn weighted_fit_matches_dense_gls() {
    let (data, weights) = generate_data();
    let architecture = Architecture::perceptron(1, &[], 1).unwrap().with_linear_term();
    let design = faer::concat![[data.x(), Mat::<f64>::ones(ROW_COUNT, 1)]];
    for optimizer in [Optimizer::LevenbergMarquardt, Optimizer::ConjugateGradient] {
        let estimator = Estimator::Gls(make_noise());
        let fit = fit(
            &data,
            &architecture,
            &estimator,
            Starts::default(),
            &make_unpenalized_options(optimizer),
        )
        .unwrap();
        assert_matches_dense(&fit, &data, &design, &weights);
    }
}

/// A linear function of the cumulative sum of the input.
#[derive(Clone)]
struct Integrator([f64; 2]);

impl MeanFunction for Integrator {
    fn input_count(&self) -> usize {
        1
    }

    fn output_count(&self) -> usize {
        1
    }

    fn weights(&self) -> &[f64] {
        &self.0
    }

    fn weights_mut(&mut self) -> &mut [f64] {
        &mut self.0
    }

    fn parameter_groups(&self) -> Vec<ParameterGroup> {
        vec![ParameterGroup::Linear, ParameterGroup::Intercept]
    }

    fn is_linear(&self) -> bool {
        true
    }

    fn is_sequential(&self) -> bool {
        true
    }

    fn evaluate(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        Mat::from_fn(x.nrows(), 1, |row, _| self.0[0] * x.get(..row + 1, 0).sum() + self.0[1])
    }

    fn linearize(
        &self,
        x: MatRef<'_, f64>,
    ) -> impl FnMut(Range<usize>, MatMut<'_, f64>, MatMut<'_, f64>) {
        let mut sum = 0.0;
        move |rows, mut values, mut jacobian| {
            for (offset, row) in rows.enumerate() {
                sum += x[(row, 0)];
                values[(offset, 0)] = self.0[0] * sum + self.0[1];
                jacobian[(offset, 0)] = sum;
                jacobian[(offset, 1)] = 1.0;
            }
        }
    }
}

#[test]
fn sequential_mean_matches_dense_gls() {
    let (data, weights) = generate_data();
    let start = Parameters {
        network: Integrator([0.0; 2]),
        noise: make_noise(),
        prior_precisions: PriorPrecisions::default(),
    };
    let fit = train_mean(
        &data,
        start,
        NoiseUpdate::Fixed,
        &make_unpenalized_options(Optimizer::default()),
    )
    .unwrap();
    let design =
        faer::concat![[Integrator([1.0, 0.0]).evaluate(data.x()), Mat::<f64>::ones(ROW_COUNT, 1)]];
    assert_matches_dense(&fit, &data, &design, &weights);
}
