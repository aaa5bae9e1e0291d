//! Anomalous segments, in which the mean residual differs significantly from zero.

use super::noise_sums::{VarianceIncrement, compute_variance_increments};
use super::residuals::GroupResiduals;
use super::scan::{NullVariance, ScanInput};
use crate::model::build_sampling;
use crate::model::distribution::ErrorSource;
use crate::model::output_group::OutputGroup;
use crate::model::predictive::check_level;
use crate::model::stream::format_time;
use crate::stats::select_quantile;
use crate::{Model, Result};
use hueless_data::{Frame, OrderingReason, Position, TableRow};
use hueless_table::Table;
use noise_ar::Sampling;
use std::ops::Range;

/// The minimum degrees of freedom of a window's variance.
const MIN_DF: f64 = 5.0;

/// An anomalous segment of one output.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Episode {
    /// The output's index.
    pub output: usize,
    /// The segment's first row.
    pub first_row: TableRow,
    /// The segment's last row.
    pub last_row: TableRow,
    /// The time of `first_row` as written in the table, or its 1-based number without a time column.
    pub start: String,
    /// The time of `last_row`, in the format of `start`.
    pub end: String,
    /// The number of observations.
    pub row_count: usize,
    /// The sum of the observations minus the fitted means.
    pub difference: f64,
}

impl Model {
    /// Scans output `index` of `group`, at the family-wise error rate `alpha`.
    fn find_output_episodes(
        &self,
        table: &Table,
        frame: &Frame,
        group: &OutputGroup,
        index: usize,
        residuals: &GroupResiduals,
        alpha: f64,
    ) -> Result<Vec<Episode>> {
        let (timeline, output) = (&frame.timeline, group.outputs[index]);
        let (distribution, fitted) = (&group.error_distributions[index], &residuals.fitted[index]);
        let transform = &self.output_transforms[output];
        let get_residual = |position: &Position| residuals.scaled[(position.0, index)];
        let observed = Vec::from_iter(
            timeline.positions().filter(|position| !get_residual(position).is_nan()),
        );
        if observed.is_empty() || transform.scale.is_constant() {
            return Ok(Vec::new());
        }
        let sampling = build_sampling(timeline, self.grid, &observed, 1)?;
        let standardized = Vec::from_iter(
            observed.iter().map(|position| get_residual(position) / distribution.std_dev),
        );
        let compute_mean_error = |&position: &Position| {
            let weight = self.get_relative_weight(frame, position);
            let predictive = distribution.predict_observation(fitted[position], weight);
            ((predictive.mean_variance + predictive.series_variance) / predictive.noise_variance)
                .sqrt()
        };
        let to_normal_score = distribution.shape.make_normal_score_function();
        let input = ScanInput {
            normal_scores: standardized.iter().copied().map(to_normal_score).collect(),
            residuals: standardized,
            mean_std_errors: observed.iter().map(compute_mean_error).collect(),
            series: sampling.series_ranges().collect(),
        };

        // Closely spaced rows are more correlated, so windows conservatively use the lower quartile
        // of the time deltas.
        let time_delta = select_quantile(&mut sampling.time_deltas().to_vec(), 0.25).min(1.0);
        let max_length = input.series.iter().map(Range::len).max().unwrap_or(1);
        let window_sampling =
            Sampling::from_time_deltas(vec![time_delta; max_length], group.outputs.len())?;
        let increments = compute_variance_increments(group, &window_sampling)?;
        let compute_null_variance = |length: usize| {
            let row_count = length as f64;
            let sum = (increments[index][..length].iter())
                .fold(VarianceIncrement::default(), VarianceIncrement::plus);
            let variance = (sum.variance() / distribution.std_dev.powi(2)).max(row_count);
            let df = match (distribution.source, &distribution.variance_time_curve) {
                (ErrorSource::OutOfFold, Some(curve)) => {
                    // The curve's longest window is an eighth to a quarter of the training rows.
                    let max_window = curve.points().last().map_or(1.0, |point| point.0.exp());
                    group.df.min(8.0 * max_window / row_count)
                }
                _ => group.df * row_count / variance,
            };
            NullVariance { variance, df: df.max(MIN_DF) }
        };
        let to_episode = |segment: Range<usize>| {
            let positions = &observed[segment];
            let compute_difference = |&position: &Position| {
                frame.output(output)[position] - transform.unstandardize(fitted[position].mean)
            };
            let [first_row, last_row] =
                [0, positions.len() - 1].map(|index| timeline.table_rows[positions[index]]);
            Episode {
                output,
                first_row,
                last_row,
                start: format_time(table, &frame.time_columns, first_row),
                end: format_time(table, &frame.time_columns, last_row),
                row_count: positions.len(),
                difference: positions.iter().map(compute_difference).sum(),
            }
        };
        Ok(input.find_segments(alpha, compute_null_variance).into_iter().map(to_episode).collect())
    }

    /// Returns the anomalous segments of all outputs, by descending absolute difference. If `table`
    /// follows the model, there are none with a probability of at least `level`.
    pub fn episodes(&self, table: &Table, level: f64) -> Result<Vec<Episode>> {
        check_level(level)?;
        let frame = self.build_frame(table, OrderingReason::Sum, true)?;
        let alpha = (1.0 - level) / self.output_count() as f64;
        let mut episodes = Vec::new();
        for (group, residuals) in self.groups.iter().zip(self.compute_residuals(&frame)?) {
            for index in 0..group.outputs.len() {
                episodes.extend(
                    self.find_output_episodes(table, &frame, group, index, &residuals, alpha)?,
                );
            }
        }
        episodes.sort_by(|a, b| b.difference.abs().total_cmp(&a.difference.abs()));
        Ok(episodes)
    }
}
