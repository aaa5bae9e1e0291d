//! The stability of the linear part of the state equation.

use super::dimensions::Dimensions;
use crate::error::Error;
use faer::Mat;

/// The exclusive limit on the spectral radius, which corresponds to a time constant of 2,000 steps.
const MAX_SPECTRAL_RADIUS: f64 = 0.9995;
/// Gelfand's formula at the power 2²² overestimates the spectral radius by about 10⁻⁶.
const SQUARING_COUNT: i32 = 22;

/// Returns the spectral radius of the state matrix, by Gelfand's formula.
pub(crate) fn compute_spectral_radius(dimensions: Dimensions, weights: &[f64]) -> f64 {
    let mut power = Mat::from_fn(dimensions.state_count, dimensions.state_count, |row, column| {
        weights[dimensions.equation_weights(row).start + column]
    });
    let mut log_radius = 0.0;
    for squaring in 0..=SQUARING_COUNT {
        let norm = power.norm_max();
        if norm < f64::MIN_POSITIVE {
            return 0.0;
        }
        log_radius += norm.ln() / 2f64.powi(squaring);
        power /= norm;
        power = &power * &power;
    }
    log_radius.exp()
}

pub(crate) fn check_stability(dimensions: Dimensions, weights: &[f64]) -> Result<(), Error> {
    let spectral_radius = compute_spectral_radius(dimensions, weights);
    if spectral_radius < MAX_SPECTRAL_RADIUS {
        return Ok(());
    }
    Err(Error::Unstable { spectral_radius, limit: MAX_SPECTRAL_RADIUS })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spectral_radius_of_non_normal_matrices_matches_eigenvalues() {
        let cases = [
            ([1.6, -0.92, 1.0, 0.0], 0.92f64.sqrt(), 1e-5),
            ([0.5, 100.0, 0.0, -0.9], 0.9, 1e-5),
            ([0.0, 3.0, 0.0, 0.0], 0.0, 0.0),
        ];
        for ([a, b, c, d], expected, tolerance) in cases {
            let weights = [a, b, 0.0, c, d, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
            let dimensions = Dimensions { state_count: 2, tap_count: 0, unit_count: 0 };
            let actual = compute_spectral_radius(dimensions, &weights);
            assert!((actual - expected).abs() <= tolerance, "expected {expected}, got {actual}");
        }
    }
}
