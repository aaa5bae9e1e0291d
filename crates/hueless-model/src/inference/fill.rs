//! Imputes missing outputs from the inputs, by Kalman smoothing of the residuals.

use super::conditional::{ConditionalInterval, ConditionalMoments};
use super::residuals::GroupResiduals;
use crate::model::build_sampling;
use crate::model::output_group::OutputGroup;
use crate::model::predictive::{Predictive, check_level};
use crate::model::random_effects::RandomEffect;
use crate::{IntervalEstimates, Model, Result, TableRow, Warning};
use faer::{Col, Mat};
use hueless_data::{Frame, Grid, OrderingReason, Position};
use hueless_table::Table;
use noise_ar::{ArNoise, ContinuousNoise, Noise, Plan, Whitener};

/// The result of [`Model::fill`]. Each inner list has one entry per table row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Filled {
    /// For each output, the observations and the imputed values. An observation has an interval of
    /// zero width. A missing value stays NaN where an input is also missing.
    pub outputs: Vec<IntervalEstimates>,
    /// For each output, whether the observation was missing.
    pub was_missing: Vec<Vec<bool>>,
    /// Warnings about the table.
    pub warnings: Vec<Warning>,
}

/// Approximates `ar_noise`, the content of `noise`, in continuous time, for rows between its steps.
/// The data do not identify the white component, so it is assigned half of the lag-1 decorrelation.
fn to_continuous_time(ar_noise: &ArNoise, noise: &Noise) -> Result<Noise> {
    let output_count = ar_noise.output_count();
    let decay_factors = Vec::from_iter(
        (0..output_count)
            .map(|output| ar_noise.partial_autocorrelations()[(0, output)].max(1e-6).sqrt()),
    );
    let stationary_covariance = Mat::from_fn(output_count, output_count, |i, j| {
        if i == j { decay_factors[i] * noise.variance(i) } else { 0.0 }
    });
    let time_constants = decay_factors.iter().map(|factor| -factor.ln().recip()).collect();
    let white_variances = (decay_factors.iter().enumerate())
        .map(|(output, factor)| (1.0 - factor) * noise.variance(output))
        .collect();
    Ok(ContinuousNoise::new(time_constants, stationary_covariance, white_variances)?.into())
}

/// Returns the posterior error of each series' fitted random effect. `columns` has the scaled
/// residuals, followed by the scaled loadings.
fn estimate_random_effect_errors(
    group: &OutputGroup,
    frame: &Frame,
    whitener: &Whitener<'_>,
    columns: &Mat<f64>,
) -> Vec<RandomEffect> {
    let Some(effects) = &group.random_effects else { return Vec::new() };
    let timeline = &frame.timeline;
    let mut errors = Vec::from_iter(
        timeline.labels.iter().map(|label| effects.get_or_prior(label).to_centered()),
    );
    let whitened = whitener.whiten(columns.as_ref());
    for (Position(row), &series) in timeline.series.iter_enumerated() {
        if !columns[(row, 0)].is_nan() {
            let loadings = whitened.row(row).get(1..).transpose();
            errors[series as usize].observe(loadings, whitened[(row, 0)], 1.0);
        }
    }
    errors
}

impl Model {
    fn impute_group(
        &self,
        group: &OutputGroup,
        residuals: &GroupResiduals,
        frame: &Frame,
        level: f64,
        results: &mut [IntervalEstimates],
    ) -> Result<()> {
        let timeline = &frame.timeline;
        let GroupResiduals { scaled, noise_scales, .. } = residuals;
        let (row_count, output_count) = scaled.shape();
        let is_finer_grid =
            timeline.detect_grid(self.schema.has_dates).step < 0.75 * self.grid.step;
        let (noise, grid) = match &group.forecaster.noise {
            noise @ Noise::Ar(ar_noise) if is_finer_grid && ar_noise.order() > 0 => {
                (to_continuous_time(ar_noise, noise)?, Grid { is_regular: false, ..self.grid })
            }
            noise => (noise.clone(), self.grid),
        };
        let positions = Vec::from_iter(timeline.positions());
        let sampling = build_sampling(timeline, grid, &positions, output_count)?
            .with_missing(scaled.as_ref())?;
        let plan = Plan::new(&sampling, noise.family())?;
        let whitener = Whitener::new(&noise, &plan)?;
        let (smoothed, variances) =
            rayon::join(|| whitener.smooth(scaled.as_ref()), || whitener.smoothed_variances());
        let variances = variances?;
        let intercept_gains = whitener.smooth(Mat::ones(row_count, output_count).as_ref());

        let mut loadings = Mat::from_fn(row_count, residuals.loadings.ncols(), |row, effect| {
            residuals.loadings[(row, effect)] / noise_scales[(row, 0)]
        });
        let columns = faer::concat![[residuals.scaled, loadings]];
        let effect_errors = estimate_random_effect_errors(group, frame, &whitener, &columns);
        for mut column in loadings.col_iter_mut() {
            let smoothed_column = whitener.smooth(column.as_ref().as_mat());
            column -= smoothed_column.col(0);
        }

        for (index, &output) in group.outputs.iter().enumerate() {
            let interval =
                ConditionalInterval::new(group, index, &self.output_transforms[output], level);
            for &position in
                positions.iter().filter(|position| scaled[(position.0, index)].is_nan())
            {
                let entry = (position.0, index);
                let noise_scale = noise_scales[entry];
                let effect_error = effect_errors.get(timeline.series[position] as usize);
                let (offset, random_effect_variance) = effect_error.map_or((0.0, 0.0), |error| {
                    let unscaled = loadings.row(position.0).iter().map(|value| value * noise_scale);
                    error.project(Col::from_iter(unscaled).as_ref())
                });
                let moments = ConditionalMoments {
                    residual_mean: noise_scale * smoothed[entry] + offset,
                    residual_variance: variances[entry],
                    intercept_gain: intercept_gains[entry],
                    random_effect_variance,
                };
                let mean_variance = residuals.population_variance[entry];
                let fitted = Predictive { mean_variance, ..residuals.fitted[index][position] };
                let weight = self.get_relative_weight(frame, position);
                let table_row = timeline.table_rows[position];
                interval.write(&mut results[output], table_row, fitted, weight, moments);
            }
        }
        Ok(())
    }

    /// Imputes each missing output in `table` by its conditional mean, with an interval at `level`.
    pub fn fill(&self, table: &Table, level: f64) -> Result<Filled> {
        check_level(level)?;
        let frame = self.build_frame(table, OrderingReason::Imputation, true)?;
        let observations = self.read_observations(table)?;
        for (output, values) in self.schema.outputs.iter().zip(&observations) {
            let rows = TableRow::range(0..values.len());
            self.options.bounds.check_observations(
                table,
                output,
                rows.zip(values.iter().copied()),
            )?;
        }
        let was_missing = (observations.iter())
            .map(|values| values.iter().map(|value| value.is_nan()).collect())
            .collect();
        let mut outputs: Vec<_> = (observations.into_iter())
            .map(|value| IntervalEstimates { low: value.clone(), high: value.clone(), value })
            .collect();
        if !frame.timeline.is_empty() {
            for (group, residuals) in self.groups.iter().zip(self.compute_residuals(&frame)?) {
                self.impute_group(group, &residuals, &frame, level, &mut outputs)?;
            }
        }
        let mut warnings = self.collect_warnings(&frame, frame.timeline.len());
        warnings.extend(self.check_warm_up(&frame));
        let row_count = (0..table.row_count())
            .filter(|&row| outputs.iter().any(|estimates| estimates.value[row].is_nan()))
            .count();
        warnings.extend((row_count > 0).then_some(Warning::NotImputed { row_count }));
        Ok(Filled { outputs, was_missing, warnings })
    }
}
