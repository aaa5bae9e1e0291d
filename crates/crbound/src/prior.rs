//! Identifying the targets' distribution, which determines the valid lower bound.

use crate::algebra::compute_innovations;
use crate::residual_tests::{
    chi_square_threshold, map_gaussian_to_uniform, measure_non_uniformity,
};
use crate::scaling::{Scaling, standardize};
use faer::{Mat, MatRef};

/// The χ² divergence from a distribution, beyond sampling error, that a sample of it may have.
const DIVERGENCE_TOLERANCE: f64 = 0.01;
/// The polynomial degree of the smooth goodness-of-fit test.
const SMOOTH_TEST_DEGREE: usize = 4;

/// A distribution of the targets for which a lower bound is available.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Prior {
    /// Jointly Gaussian. The paper's bound is then valid.
    Gaussian,
    /// Independent and uniform on these ranges.
    Uniform(Vec<(f64, f64)>),
}

impl Prior {
    /// Returns the distribution that fits `theta` better, unless the test rejects both.
    pub(crate) fn identify(theta: MatRef<'_, f64>, effective_sample_size: f64) -> Option<Self> {
        let row_count = theta.nrows() as f64;
        // The unbiased estimate of a uniform distribution's width, relative to the sample range.
        let expansion = (row_count + 1.0) / (row_count - 1.0);
        let ranges: Vec<_> = (Scaling::fit_min_max(theta).columns.iter())
            .map(|scale| (scale.unstandardize(-expansion), scale.unstandardize(expansion)))
            .collect();
        let whitened = compute_innovations(standardize(theta).as_ref());
        let [gaussian_ratio, uniform_ratio] = [
            map_gaussian_to_uniform(whitened.as_ref()),
            Scaling::from_ranges(&ranges).apply(theta),
        ]
        .map(|u| compute_divergence_ratio(u.as_ref(), effective_sample_size));
        let prior =
            if gaussian_ratio <= uniform_ratio { Self::Gaussian } else { Self::Uniform(ranges) };
        (gaussian_ratio.min(uniform_ratio) < 1.0).then_some(prior)
    }
}

/// Returns the divergence of `u` from uniformity divided by its critical value, maximized over the
/// joint distribution and each marginal.
fn compute_divergence_ratio(u: MatRef<'_, f64>, effective_sample_size: f64) -> f64 {
    let compute_ratio = |u: MatRef<'_, f64>| {
        let (divergence, df) = measure_non_uniformity(u, SMOOTH_TEST_DEGREE);
        divergence / (DIVERGENCE_TOLERANCE + chi_square_threshold(df) / effective_sample_size)
    };
    (0..u.ncols())
        .map(|target| compute_ratio(u.subcols(target, 1)))
        .fold(compute_ratio(u), f64::max)
}

/// Returns a Latin hypercube on `ranges`, permuted by Roberts' low-discrepancy sequence.
pub fn generate_latin_hypercube(ranges: &[(f64, f64)], point_count: usize) -> Mat<f64> {
    let exponent = 1.0 / ranges.len().max(2) as f64;
    // The generalized golden ratio, by fixed-point iteration.
    let phi = (0..60).fold(2.0f64, |phi, _| (1.0 + phi).powf(exponent));
    let mut points = Mat::zeros(point_count, ranges.len());
    for (axis, (low, high)) in ranges.iter().enumerate() {
        let alpha = if axis == 0 { 0.0 } else { phi.powi(-(axis as i32)) };
        let mut order = Vec::from_iter(0..point_count);
        order.sort_by(|&a, &b| (a as f64 * alpha).fract().total_cmp(&(b as f64 * alpha).fract()));
        for (rank, &point) in order.iter().enumerate() {
            points[(point, axis)] = low + (high - low) * (rank as f64 + 0.5) / point_count as f64;
        }
    }
    points
}

/// Returns the median spacing of the distinct `values`, or zero unless most values are repeats.
pub fn estimate_grid_spacing(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let mut spacings: Vec<f64> =
        values.array_windows().map(|[a, b]| b - a).filter(|&spacing| spacing > 0.0).collect();
    spacings.sort_by(f64::total_cmp);
    let is_discrete = 2 * spacings.len() < values.len();
    spacings.get(spacings.len() / 2).copied().filter(|_| is_discrete).unwrap_or(0.0)
}
