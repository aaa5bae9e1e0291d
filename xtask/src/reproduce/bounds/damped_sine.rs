//! The signal of equation 7, observed through four bins of its discrete Fourier transform (DFT).

use super::dataset::{Dataset, draw_uniform};
use crate::reproduce::columns::compute_midpoints;
use anyhow::Result;
use crbound::{Fisher, PriorNodes, SignalModel};
use faer::{Mat, MatRef};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use std::f64::consts::TAU;

pub const INPUT_COUNT: usize = 8;
/// The ranges of the amplitude A and the time constant τ.
pub const RANGES: [(f64, f64); 2] = [(1.0, 2.0), (10.0, 20.0)];
const SAMPLE_COUNT: usize = 128;
const FREQUENCY: f64 = 0.2;
const NOISE_STD_DEV: f64 = 0.1;
/// The DFT's basis vectors are orthogonal, and each has a squared norm of half the sample count.
const FEATURE_VARIANCE: f64 = NOISE_STD_DEV * NOISE_STD_DEV * SAMPLE_COUNT as f64 / 2.0;

pub struct DampedSine {
    /// The DFT, samples by inputs: Im 1, Re 1, …, Im 4, Re 4. The paper does not list its features.
    transform: Mat<f64>,
}

/// Returns the waveforms, points by samples, with each sample scaled by `compute_factor(A, τ, n)`.
fn sample_waveforms(theta: MatRef<'_, f64>, compute_factor: fn(f64, f64, f64) -> f64) -> Mat<f64> {
    Mat::from_fn(theta.nrows(), SAMPLE_COUNT, |point, n| {
        let (amplitude, tau, n) = (theta[(point, 0)], theta[(point, 1)], n as f64);
        compute_factor(amplitude, tau, n) * (-n / tau).exp() * (FREQUENCY * n).sin()
    })
}

/// Returns a square grid of nodes for the uniform prior.
fn make_prior_grid(side_length: usize) -> Mat<f64> {
    let axes = RANGES.map(|range| compute_midpoints(range, side_length));
    Mat::from_fn(side_length * side_length, 2, |point, axis| {
        axes[axis][[point / side_length, point % side_length][axis]]
    })
}

impl SignalModel for DampedSine {
    fn input_count(&self) -> usize {
        INPUT_COUNT
    }

    fn target_count(&self) -> usize {
        RANGES.len()
    }

    fn compute_signal(&self, theta: MatRef<'_, f64>) -> Mat<f64> {
        sample_waveforms(theta, |amplitude, _, _| amplitude) * &self.transform
    }

    fn compute_jacobian(&self, theta: MatRef<'_, f64>) -> Mat<f64> {
        let d_amplitude = sample_waveforms(theta, |_, _, _| 1.0) * &self.transform;
        let d_tau = sample_waveforms(theta, |amplitude, tau, n| amplitude * n / (tau * tau))
            * &self.transform;
        faer::concat![[d_amplitude, d_tau]]
    }
}

impl DampedSine {
    pub fn new() -> Self {
        let transform = Mat::from_fn(SAMPLE_COUNT, INPUT_COUNT, |n, input| {
            let angle = TAU * ((input / 2 + 1) * n) as f64 / SAMPLE_COUNT as f64;
            if input % 2 == 0 { -angle.sin() } else { angle.cos() }
        });
        Self { transform }
    }

    pub fn simulate(&self, row_count: usize, rng: &mut impl Rng) -> Dataset {
        let theta = draw_uniform(row_count, &RANGES, rng);
        let noise: Mat<f64> =
            Mat::from_fn(row_count, SAMPLE_COUNT, |_, _| rng.sample(StandardNormal));
        let x = self.compute_signal(theta.as_ref()) + noise * &self.transform * NOISE_STD_DEV;
        Dataset { theta, x }
    }

    /// Returns the Fisher information under the exact signal, noise and prior.
    pub fn compute_fisher(&self) -> Result<Fisher> {
        let noise = Mat::<f64>::identity(INPUT_COUNT, INPUT_COUNT) * FEATURE_VARIANCE;
        let variances = RANGES.map(|(low, high)| (high - low).powi(2) / 12.0);
        let prior = Mat::from_fn(2, 2, |i, j| if i == j { variances[i] } else { 0.0 });
        let nodes = PriorNodes::with_equal_weights(make_prior_grid(128).as_ref())?;
        Ok(Fisher::new(self, nodes, noise.as_ref(), prior.as_ref())?)
    }

    /// Returns the minimum MSE given the first 1, 2, … inputs of `order`: the posterior variances
    /// of A and τ, averaged over the rows of `x`.
    pub fn compute_mmse(&self, x: MatRef<'_, f64>, order: &[usize]) -> Vec<Vec<f64>> {
        let nodes = make_prior_grid(32);
        let signals = self.compute_signal(nodes.as_ref());
        let mut errors = vec![vec![0.0; RANGES.len()]; order.len()];
        for row in x.row_iter() {
            let mut posterior = vec![1.0; nodes.nrows()];
            for (&input, errors) in order.iter().zip(&mut errors) {
                for (weight, signal) in posterior.iter_mut().zip(signals.col_as_slice(input)) {
                    *weight *= (-0.5 * (row[input] - signal).powi(2) / FEATURE_VARIANCE).exp();
                }
                let total: f64 = posterior.iter().sum();
                for (target, error) in errors.iter_mut().enumerate() {
                    let pairs = posterior.iter().zip(nodes.col_as_slice(target));
                    let (first_moment, second_moment) =
                        pairs.fold((0.0, 0.0), |sums, (m, v)| (sums.0 + m * v, sums.1 + m * v * v));
                    *error +=
                        (second_moment / total - (first_moment / total).powi(2)) / x.nrows() as f64;
                }
            }
        }
        errors
    }
}
