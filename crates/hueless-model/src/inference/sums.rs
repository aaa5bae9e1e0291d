//! Sums of predictions over periods, with intervals that account for autocorrelation.

use super::noise_sums::{SumVarianceCache, VarianceIncrement, compute_variance_increments};
use super::periods::PeriodRows;
use crate::formatting::{format_duration, format_number};
use crate::model::build_sampling;
use crate::model::distribution::ErrorDistribution;
use crate::model::ensemble::EnsembleSum;
use crate::model::output_group::{OutputGroup, SeriesIndex};
use crate::model::predictive::{Predictive, Quantiles};
use crate::model::stream::FeatureBlock;
use crate::{IntervalEstimates, Model, Result, require};
use faer::{Col, Mat};
use hueless_data::{Frame, Position};
use ml_train::select_rows;
use rayon::prelude::*;
use std::collections::BTreeMap;

/// The number of rows summed at a time, whose features fit in the cache.
const BATCH_ROWS: usize = 4 * mlp_core::BLOCK_ROWS;

/// For each output, one entry per period. A period without rows gives NaN.
pub struct PeriodSums {
    pub by_period: Vec<IntervalEstimates>,
    /// The sum of each period and all earlier ones.
    pub cumulative: Vec<IntervalEstimates>,
}

/// The partial sums of one output group.
#[derive(Clone)]
struct Accumulator {
    row_count: usize,
    ensemble_sum: EnsembleSum,
    /// For each output, the sum of the fitted means.
    mean_sums: Vec<f64>,
    /// For each output, the sum of the relative noise variances.
    variance_sums: Vec<f64>,
    /// The sum of the loadings of each series.
    loading_sums: BTreeMap<u32, Col<f64>>,
}

impl Accumulator {
    fn new(group: &OutputGroup) -> Self {
        let zeros = vec![0.0; group.outputs.len()];
        Self {
            row_count: 0,
            ensemble_sum: group.ensemble.new_sum(),
            mean_sums: zeros.clone(),
            variance_sums: zeros,
            loading_sums: BTreeMap::new(),
        }
    }

    fn merge(&mut self, other: &Self) {
        self.row_count += other.row_count;
        self.ensemble_sum.add_scaled(&other.ensemble_sum, 1.0);
        let sums = self.mean_sums.iter_mut().chain(&mut self.variance_sums);
        for (sum, addend) in sums.zip(other.mean_sums.iter().chain(&other.variance_sums)) {
            *sum += addend;
        }
        for (&series, addend) in &other.loading_sums {
            *self.loading_sums.entry(series).or_insert_with(|| Col::zeros(addend.nrows())) +=
                addend;
        }
    }

    /// Returns the distribution of each output's sum. `noise_variances` are those of the summed noise.
    fn finish(
        &self,
        group: &OutputGroup,
        frame: &Frame,
        noise_variances: &[f64],
        level: f64,
    ) -> Vec<(Predictive, Quantiles)> {
        let row_count = self.row_count as f64;
        let population = group.ensemble.finish_sum(&self.ensemble_sum);
        let mut offset_sum = Predictive::default();
        if let Some(effects) = &group.random_effects {
            for (&series, loadings) in &self.loading_sums {
                let label = &frame.timeline.labels[series as usize];
                let offset = effects.predict_offset(label, loadings.as_ref());
                offset_sum.mean_variance += offset.mean_variance;
                offset_sum.series_variance += offset.series_variance;
            }
        }
        let finish_output = |(index, distribution): (usize, &ErrorDistribution)| {
            let total = Predictive {
                mean: self.mean_sums[index],
                noise_variance: noise_variances[index] * self.variance_sums[index] / row_count,
                mean_variance: population.variance[(0, index)] + offset_sum.mean_variance,
                series_variance: offset_sum.series_variance,
            };
            let effective_sample_size =
                (row_count * distribution.std_dev).powi(2) / noise_variances[index];
            let noise = distribution.sum_critical_values(level, group.df, effective_sample_size);
            (total, group.quantiles(level, noise))
        };
        group.error_distributions.iter().enumerate().map(finish_output).collect()
    }
}

impl Model {
    fn accumulate_rows(
        &self,
        group: &OutputGroup,
        sum: &mut Accumulator,
        frame: &Frame,
        block: &FeatureBlock<'_>,
        positions: &[Position],
    ) {
        let rows = Vec::from_iter(positions.iter().map(|position| position.0 - block.span.start.0));
        sum.row_count += rows.len();
        let features = select_rows(block.features, &rows);
        let series =
            Vec::from_iter(positions.iter().map(|&position| frame.timeline.series[position]));
        let ones = vec![1.0; rows.len()];
        let estimates = group.add_random_effects(
            features.as_ref(),
            SeriesIndex { series: &series, ..block.series_index },
            group.ensemble.add_to_sum(&mut sum.ensemble_sum, features.as_ref(), &ones),
            Mat::zeros(rows.len(), group.outputs.len()),
        );
        for (index, &output) in group.outputs.iter().enumerate() {
            let scale_function = &group.error_distributions[index].scale_function;
            for (row, &position) in positions.iter().enumerate() {
                let mean =
                    estimates.get(row, index, self.output_transforms[output].lower_bound()).mean;
                sum.mean_sums[index] += mean;
                sum.variance_sums[index] += scale_function.evaluate(mean).powi(2)
                    / self.get_relative_weight(frame, position);
            }
        }
        let loadings = estimates.loadings.iter().flat_map(|loadings| loadings.row_iter());
        for (row, &series) in loadings.zip(&series) {
            *sum.loading_sums.entry(series).or_insert_with(|| Col::zeros(row.ncols())) +=
                row.transpose();
        }
    }

    /// Returns an error if `frame` has another sampling interval than the training rows. Each row
    /// represents one training step, so its sum would not be a total.
    pub(super) fn check_sampling_interval(
        &self,
        frame: &Frame,
        table_row_count: usize,
    ) -> Result<()> {
        let timeline = &frame.timeline;
        // A few scattered rows do not determine an interval.
        let has_interval = timeline.len() >= timeline.series_lengths.len() + 2
            && 2 * timeline.len() > table_row_count;
        let Some(training_grid) = self.schema.row_grid.filter(|_| has_interval) else {
            return Ok(());
        };
        let grid = timeline.detect_grid(self.schema.has_dates);
        let format_step = if self.schema.has_dates { format_duration } else { format_number };
        require!(
            grid.has_same_step(training_grid),
            "these rows are {} apart and the training rows were {} apart, so their sum would not \
             be a total; resample them, or fit at their sampling interval",
            format_step(grid.step),
            format_step(training_grid.step)
        );
        Ok(())
    }

    /// Sums over `periods`, which must be disjoint and, within a series, in time order. Unless
    /// `is_cumulative`, only the last cumulative sum is computed.
    pub(super) fn compute_sums(
        &self,
        frame: &Frame,
        periods: &[PeriodRows],
        is_cumulative: bool,
        level: f64,
    ) -> Result<PeriodSums> {
        let mut sums =
            vec![Vec::from_iter(self.groups.iter().map(Accumulator::new)); periods.len()];
        self.stream_for_frame(frame).process_frame(frame, true, |_, block| {
            periods.par_iter().zip(&mut sums).for_each(|((_, positions), sums)| {
                let [start, end] = [block.span.start, block.span.end]
                    .map(|bound| positions.partition_point(|&position| position < bound));
                for batch in positions[start..end].chunks(BATCH_ROWS) {
                    for (group, sum) in self.groups.iter().zip(&mut *sums) {
                        self.accumulate_rows(group, sum, frame, &block, batch);
                    }
                }
            });
            Ok(())
        })?;

        let mut all_positions =
            Vec::from_iter(periods.iter().flat_map(|(_, positions)| positions.iter().copied()));
        all_positions.sort();
        let nan = vec![IntervalEstimates::nan(periods.len()); self.output_count()];
        let mut result = PeriodSums { by_period: nan.clone(), cumulative: nan };
        for (index, group) in self.groups.iter().enumerate().filter(|_| !all_positions.is_empty()) {
            let write_sum = |results: &mut [IntervalEstimates],
                             period,
                             sum: &Accumulator,
                             variances: &[f64]| {
                let totals = sum.finish(group, frame, variances, level);
                for (&output, (total, quantiles)) in group.outputs.iter().zip(totals) {
                    let transform = self.output_transforms[output].for_sum(sum.row_count);
                    results[output].set(period, &transform, total, &quantiles);
                }
            };
            let to_sampling = |positions: &[Position]| {
                build_sampling(&frame.timeline, self.grid, positions, group.outputs.len())
            };
            let increments = compute_variance_increments(group, &to_sampling(&all_positions)?)?;
            let mut increment_sums = vec![VarianceIncrement::default(); increments.len()];
            let mut cumulative = Accumulator::new(group);
            let mut cache = SumVarianceCache::default();
            for (period, (_, positions)) in periods.iter().enumerate() {
                cumulative.merge(&sums[period][index]);
                let mut row = 0;
                for position in positions {
                    if all_positions[row] != *position {
                        row += all_positions[row..].partition_point(|other| other < position);
                    }
                    for (sum, increments) in increment_sums.iter_mut().zip(&increments) {
                        *sum = sum.plus(&increments[row]);
                    }
                    row = (row + 1).min(all_positions.len() - 1);
                }
                let cumulative_variances =
                    Vec::from_iter(increment_sums.iter().map(|sum| sum.variance()));
                if cumulative.row_count > 0 && (is_cumulative || period + 1 == periods.len()) {
                    write_sum(&mut result.cumulative, period, &cumulative, &cumulative_variances);
                }
                if !positions.is_empty() {
                    let variances = if period == 0 {
                        &cumulative_variances
                    } else {
                        cache.get_variances(group, &to_sampling(positions)?)?
                    };
                    write_sum(&mut result.by_period, period, &sums[period][index], variances);
                }
            }
        }
        Ok(result)
    }
}
