//! A simulated substitute for the remote-sensing file: radar backscatter of a slightly rough
//! surface.

use super::dataset::{Dataset, draw_uniform};
use faer::Mat;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// The ranges of the RMS height and the correlation length, both times the wavenumber, and of the
/// permittivity.
const RANGES: [(f64, f64); 3] = [(0.1, 0.4), (1.0, 4.0), (3.0, 15.0)];
const NOISE_STD_DEV_DB: f64 = 0.3;

/// Returns the backscatter in dB by the first-order small-perturbation model, for an exponentially
/// correlated surface.
fn compute_backscatter(
    [height, length, permittivity]: [f64; 3],
    angle_degrees: f64,
    is_vertical: bool,
) -> f64 {
    let (sin, cos) = angle_degrees.to_radians().sin_cos();
    let root = (permittivity - sin * sin).sqrt();
    let amplitude = if is_vertical {
        (permittivity - 1.0) * (sin * sin - permittivity * (1.0 + sin * sin))
            / (permittivity * cos + root).powi(2)
    } else {
        (cos - root) / (cos + root)
    };
    let spectrum = length.powi(2) / (1.0 + (2.0 * length * sin).powi(2)).powf(1.5);
    10.0 * (8.0 * (height * cos * cos * amplitude).powi(2) * spectrum).log10()
}

/// Simulates 16 inputs: two polarizations at each of eight incidence angles.
pub fn simulate_backscatter(row_count: usize, rng: &mut impl Rng) -> Dataset {
    let theta = draw_uniform(row_count, &RANGES, rng);
    let x = Mat::from_fn(row_count, 16, |row, input| {
        let surface = [0, 1, 2].map(|target| theta[(row, target)]);
        compute_backscatter(surface, 5.0 + 9.0 * (input / 2) as f64, input % 2 == 0)
            + NOISE_STD_DEV_DB * rng.sample::<f64, _>(StandardNormal)
    });
    Dataset { theta, x }
}
