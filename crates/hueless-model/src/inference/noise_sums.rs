//! The variance of a sum of autocorrelated noise.

use crate::Result;
use crate::model::output_group::OutputGroup;
use faer::Mat;
use noise_ar::{Plan, Sampling, Whitener};
use std::collections::HashMap;

/// The increase in the variance of a running sum from adding rows.
#[derive(Clone, Copy, Default)]
pub struct VarianceIncrement {
    /// The increase under the noise model.
    model_based: f64,
    /// The increase under the variance-time curve of the training errors.
    empirical: f64,
}

impl VarianceIncrement {
    /// The larger of the two estimates.
    pub fn variance(self) -> f64 {
        self.model_based.max(self.empirical)
    }

    pub fn plus(self, other: &Self) -> Self {
        Self {
            model_based: self.model_based + other.model_based,
            empirical: self.empirical + other.empirical,
        }
    }
}

/// Returns the increment of each row of `sampling`, for each output of `group`.
pub fn compute_variance_increments(
    group: &OutputGroup,
    sampling: &Sampling,
) -> Result<Vec<Vec<VarianceIncrement>>> {
    let noise = &group.forecaster.noise;
    let plan = Plan::new(sampling, noise.family())?;
    let whitener = Whitener::new(noise, &plan)?;
    let max_series_length = sampling.series_ranges().map(|rows| rows.len()).max().unwrap_or(0);
    let compute_output = |index: usize| {
        let indicator = Mat::from_fn(sampling.row_count(), noise.output_count(), |_, output| {
            f64::from(output == index)
        });
        let covariance_with_past = whitener.multiply_by_lower_covariance(indicator.as_ref());
        let variance = noise.variance(index);
        let distribution = &group.error_distributions[index];
        let empirical_variances = Vec::from_iter(
            (0..=max_series_length).map(|length| distribution.estimate_sum_variance(length as f64)),
        );
        (sampling.series_ranges().flat_map(Iterator::enumerate))
            .map(|(offset, row)| VarianceIncrement {
                model_based: 2.0 * covariance_with_past[(row, index)] - variance,
                empirical: empirical_variances[offset + 1] - empirical_variances[offset],
            })
            .collect()
    };
    Ok((0..noise.output_count()).map(compute_output).collect())
}

/// The sum variances of one output group by sampling pattern. Most calendar periods share a pattern.
#[derive(Default)]
pub struct SumVarianceCache(HashMap<Vec<u64>, Vec<f64>>);

impl SumVarianceCache {
    /// Returns the variance of each output's noise summed over `sampling`. `group` must be the same
    /// in every call.
    pub fn get_variances(&mut self, group: &OutputGroup, sampling: &Sampling) -> Result<&[f64]> {
        let key: Vec<u64> = sampling.time_deltas().iter().map(|delta| delta.to_bits()).collect();
        if !self.0.contains_key(&key) {
            let sum_increments = |increments: Vec<VarianceIncrement>| {
                increments
                    .iter()
                    .fold(VarianceIncrement::default(), VarianceIncrement::plus)
                    .variance()
            };
            let increments = compute_variance_increments(group, sampling)?;
            self.0.insert(key.clone(), increments.into_iter().map(sum_increments).collect());
        }
        Ok(&self.0[&key])
    }
}
