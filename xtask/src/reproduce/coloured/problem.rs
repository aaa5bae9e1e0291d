//! The simulated problems of section V: known functions of one input, with AR(1) noise.

use crate::reproduce::sample::Sample;
use anyhow::Result;
use faer::{Mat, mat};
use ml_train::Data;
use mlp_core::Network;
use noise_ar::{ArNoise, Noise, Plan, Sampling, Whitener};
use rand::{Rng, RngExt};

/// The number of inputs at which the test error is evaluated.
const TEST_POINT_COUNT: usize = 400;

pub struct Problem {
    /// The true mean function of each output.
    pub mean_functions: &'static [fn(f64) -> f64],
    pub domain: (f64, f64),
    pub noise: Noise,
    pub row_count: usize,
    /// The number of hidden units that the paper uses for this problem.
    pub unit_count: usize,
}

/// One simulated dataset.
pub struct Realization<'a> {
    pub problem: &'a Problem,
    pub x: Vec<f64>,
    pub data: Data,
}

/// The squared error against the true mean, summed over outputs and averaged over inputs.
#[derive(Clone, Copy)]
pub struct EstimationError {
    pub total: f64,
    /// The error after subtracting each output's mean error.
    pub offset_free: f64,
}

pub fn make_ar1_noise(phi: f64, variance: f64) -> Result<Noise> {
    Ok(ArNoise::new(mat![[phi]], mat![[variance]])?.into())
}

/// Returns the parameters of `noise`, which must be discrete-time AR noise.
pub fn expect_ar_noise(noise: &Noise) -> &ArNoise {
    let Noise::Ar(noise) = noise else { unreachable!("the simulated problems have AR noise") };
    noise
}

/// Draws a stationary sample of `noise`.
pub fn simulate_noise(noise: &Noise, sampling: &Sampling, rng: &mut impl Rng) -> Result<Mat<f64>> {
    Ok(Whitener::new(noise, &Plan::new(sampling, noise.family())?)?.simulate(rng))
}

impl Problem {
    /// Returns the first problem of section V-A. `snr_db` is the ratio of the signal's power to the
    /// innovations' (footnote 6).
    pub fn sine(row_count: usize, phi: f64, snr_db: f64) -> Result<Self> {
        // The mean of (0.5 sin 3x)² over the domain.
        let power = (1.0 - 3f64.sin() / 3.0) / 8.0;
        let noise = make_ar1_noise(phi, power / 10f64.powf(snr_db / 10.0))?;
        Ok(Self {
            mean_functions: &[|x| 0.5 * (3.0 * x).sin()],
            domain: (-0.5, 0.5),
            noise,
            row_count,
            unit_count: 1,
        })
    }

    /// Draws independent inputs, uniform on the domain.
    pub fn draw_inputs(&self, rng: &mut impl Rng) -> Vec<f64> {
        (0..self.row_count).map(|_| rng.random_range(self.domain.0..self.domain.1)).collect()
    }

    pub fn simulate(&self, rng: &mut impl Rng) -> Result<Realization<'_>> {
        self.simulate_at(self.draw_inputs(rng), rng)
    }

    pub fn simulate_at(&self, x: Vec<f64>, rng: &mut impl Rng) -> Result<Realization<'_>> {
        let sampling = Sampling::regular(x.len(), self.mean_functions.len())?;
        let y = self.evaluate_true_mean(&x) + simulate_noise(&self.noise, &sampling, rng)?;
        Ok(Realization {
            problem: self,
            data: Data::new(self.standardize_inputs(&x), y, sampling)?,
            x,
        })
    }

    pub fn evaluate_true_mean(&self, x: &[f64]) -> Mat<f64> {
        Mat::from_fn(x.len(), self.mean_functions.len(), |row, output| {
            self.mean_functions[output](x[row])
        })
    }

    /// Scales `x` to unit variance, which the random initialization assumes.
    fn standardize_inputs(&self, x: &[f64]) -> Mat<f64> {
        let (low, high) = self.domain;
        Mat::from_fn(x.len(), 1, |row, _| ((x[row] - low) / (high - low) - 0.5) * 12f64.sqrt())
    }

    pub fn predict(&self, network: &Network, x: &[f64]) -> Mat<f64> {
        network.predict(self.standardize_inputs(x).as_ref())
    }

    pub fn compute_error(&self, network: &Network, x: &[f64]) -> EstimationError {
        let errors = self.predict(network, x) - self.evaluate_true_mean(x);
        let offsets = errors.col_iter().map(|errors| Sample::collect(errors.iter(), |e| *e).mean());
        let total = errors.squared_norm_l2() / x.len() as f64;
        EstimationError {
            total,
            offset_free: total - offsets.map(|offset| offset * offset).sum::<f64>(),
        }
    }
}

impl Realization<'_> {
    /// Returns evenly spaced inputs over the range of the training inputs (footnote 7).
    pub fn make_test_inputs(&self) -> Vec<f64> {
        let inputs = Sample::collect(&self.x, |x| *x);
        let (low, high) = (inputs.quantile(0.0), inputs.quantile(1.0));
        (0..TEST_POINT_COUNT)
            .map(|index| low + (high - low) * index as f64 / (TEST_POINT_COUNT - 1) as f64)
            .collect()
    }

    pub fn compute_test_error(&self, network: &Network) -> EstimationError {
        self.problem.compute_error(network, &self.make_test_inputs())
    }
}
