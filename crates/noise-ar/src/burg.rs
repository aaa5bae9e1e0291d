//! Burg's estimator of the partial autocorrelations, on the gap-free segments of a series.

use crate::{Sampling, filter};
use faer::ColRef;
use pulp::Arch;

/// The maximum magnitude of an estimated partial autocorrelation.
const MAX_ABS_PACF: f64 = 1.0 - 1e-9;

/// Burg's estimates for one output, lag 1 first. The estimates of a lower order are a prefix.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BurgEstimate {
    /// The mean square of the observed values.
    pub variance: f64,
    /// The partial autocorrelations; zero at lags that no segment is long enough to estimate.
    pub pacf: Vec<f64>,
    /// The number of pairs of observations used at each lag.
    pub pair_counts: Vec<usize>,
}

impl BurgEstimate {
    /// The innovation variance of the filter of `order`.
    pub fn innovation_variance(&self, order: usize) -> f64 {
        self.pacf[..order].iter().fold(self.variance, |variance, p| variance * (1.0 - p * p))
    }

    /// Twice the log-likelihood improvement from each successive lag.
    pub fn likelihood_ratio_statistics(&self) -> impl Iterator<Item = f64> + '_ {
        let compute_statistic = |(kappa, &pair_count): (&f64, &usize)| {
            -(pair_count as f64) * (1.0 - kappa * kappa).ln()
        };
        self.pacf.iter().zip(&self.pair_counts).map(compute_statistic)
    }
}

/// Estimates `order` lags from `values`, the zero-mean column of `output`. Rows are adjacent where
/// the time delta is 1.
pub fn fit_burg(
    values: ColRef<'_, f64>,
    sampling: &Sampling,
    output: usize,
    order: usize,
) -> BurgEstimate {
    let (arch, row_count) = (Arch::new(), sampling.row_count());
    let mut forward: Vec<f64> = (0..row_count)
        .map(|row| if sampling.is_observed(row, output) { values[row] } else { 0.0 })
        .collect();
    // The gap-free segments, as (first row, length).
    let mut segments: Vec<(usize, usize)> = Vec::new();
    for row in sampling.observed_rows(output) {
        match segments.last_mut() {
            Some((start, len)) if *start + *len == row && sampling.time_deltas()[row] == 1.0 => {
                *len += 1
            }
            _ => segments.push((row, 1)),
        }
    }
    let observation_count: usize = segments.iter().map(|&(_, len)| len).sum();
    let variance = filter::dot(arch, &forward, &forward) / observation_count.max(1) as f64;
    let mut backward = forward.clone();
    let mut estimate =
        BurgEstimate { variance, pacf: vec![0.0; order], pair_counts: vec![0; order] };
    for lag in 1..=order.min(row_count) {
        // forward[t] pairs with backward[t − lag]. A pair that spans a gap is zeroed.
        for &(start, len) in &segments {
            forward[start + lag - 1] = 0.0;
            backward[start + len - lag] = 0.0;
        }
        segments.retain(|&(_, len)| len > lag);
        let pair_count = segments.iter().map(|&(_, len)| len - lag).sum();
        let (forward_errors, backward_errors) =
            (&mut forward[lag..], &mut backward[..row_count - lag]);
        let energy = filter::dot(arch, forward_errors, forward_errors)
            + filter::dot(arch, backward_errors, backward_errors);
        if pair_count < 2 || energy == 0.0 {
            break;
        }
        let kappa = (2.0 * filter::dot(arch, forward_errors, backward_errors) / energy)
            .clamp(-MAX_ABS_PACF, MAX_ABS_PACF);
        (estimate.pacf[lag - 1], estimate.pair_counts[lag - 1]) = (kappa, pair_count);
        for (forward_errors, backward_errors) in forward_errors.iter_mut().zip(backward_errors) {
            (*forward_errors, *backward_errors) = (
                *forward_errors - kappa * *backward_errors,
                *backward_errors - kappa * *forward_errors,
            );
        }
    }
    estimate
}
