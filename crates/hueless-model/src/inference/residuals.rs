//! The fitted means and residuals of a whole frame.

use crate::model::output_group::OutputGroup;
use crate::model::predictive::Predictive;
use crate::model::to_indices;
use crate::{Model, Result};
use faer::Mat;
use hueless_data::{Frame, Position};
use typed_index_collections::TiVec;

/// The standardized results of one output group. The matrices are positions by outputs.
pub struct GroupResiduals {
    /// For each output, the fitted means, including the random effects.
    pub fitted: Vec<TiVec<Position, Predictive>>,
    /// The variance of the population mean.
    pub population_variance: Mat<f64>,
    /// The relative standard deviation of each observation's noise.
    pub noise_scales: Mat<f64>,
    /// The residuals divided by `noise_scales`. NaN where an observation is missing.
    pub scaled: Mat<f64>,
    /// The random-effect loadings (positions by effects).
    pub loadings: Mat<f64>,
}

impl Model {
    /// Returns the residuals of each output group.
    pub(super) fn compute_residuals(&self, frame: &Frame) -> Result<Vec<GroupResiduals>> {
        let row_count = frame.timeline.len();
        let allocate_group = |group: &OutputGroup| {
            let zeros = Mat::zeros(row_count, group.outputs.len());
            GroupResiduals {
                fitted: vec![TiVec::with_capacity(row_count); group.outputs.len()],
                population_variance: zeros.clone(),
                noise_scales: zeros.clone(),
                scaled: zeros,
                loadings: Mat::zeros(row_count, group.random_effect_count()),
            }
        };
        let mut results = Vec::from_iter(self.groups.iter().map(allocate_group));
        self.stream_for_frame(frame).process_frame(frame, true, |_, block| {
            for (group, residuals) in self.groups.iter().zip(&mut results) {
                let estimates = group.predict_with_variance(block.features, block.series_index);
                (residuals.population_variance.get_mut(to_indices(&block.span), ..))
                    .copy_from(&estimates.population_variance);
                if let Some(loadings) = &estimates.loadings {
                    residuals.loadings.get_mut(to_indices(&block.span), ..).copy_from(loadings);
                }
                for (index, &output) in group.outputs.iter().enumerate() {
                    let transform = &self.output_transforms[output];
                    let scale_function = &group.error_distributions[index].scale_function;
                    for (row, position) in block.iter_rows() {
                        let fitted = estimates.get(row, index, transform);
                        let noise_scale = scale_function.evaluate(fitted.mean)
                            / self.get_relative_weight(frame, position).sqrt();
                        let y = transform.scale.standardize(frame.y[(position.0, output)]);
                        residuals.fitted[index].push(fitted);
                        residuals.noise_scales[(position.0, index)] = noise_scale;
                        residuals.scaled[(position.0, index)] = (y - fitted.mean) / noise_scale;
                    }
                }
            }
            Ok(())
        })?;
        Ok(results)
    }
}
