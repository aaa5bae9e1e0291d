//! A multiscale scan statistic for segments whose mean residual differs from zero.

use crate::stats::{mean, normal_critical_value, select_quantile, t_critical_value};
use std::ops::Range;

/// The variance at one window length is estimated empirically if the rows span this many windows.
const MIN_WINDOW_COUNT: usize = 20;
/// The stride of the windows is their length divided by this.
const STRIDES_PER_WINDOW: usize = 4;
/// Adjacent segments are merged if their mean shifts differ by less than this factor.
const MAX_MERGE_RATIO: f64 = 2.5;

/// One output's observations in order of series and time, in standard deviations of their noise.
pub struct ScanInput {
    pub residuals: Vec<f64>,
    /// `residuals`, transformed to a normal distribution.
    pub normal_scores: Vec<f64>,
    /// The standard error of the fitted mean, which is fully correlated between nearby rows.
    pub mean_std_errors: Vec<f64>,
    /// The rows of each series.
    pub series: Vec<Range<usize>>,
}

/// The variance of a window's sum of normal scores under the null hypothesis.
pub struct NullVariance {
    pub variance: f64,
    /// The degrees of freedom of `variance`.
    pub df: f64,
}

fn compute_prefix_sums(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let sums = values.scan(0.0, |sum, value| {
        *sum += value;
        Some(*sum)
    });
    [0.0].into_iter().chain(sums).collect()
}

fn sum_window(prefix_sums: &[f64], window: &Range<usize>) -> f64 {
    prefix_sums[window.end] - prefix_sums[window.start]
}

impl ScanInput {
    /// Iterates over the windows of `length` rows, each with the rows of its series.
    fn iter_windows(
        &self,
        length: usize,
    ) -> impl Iterator<Item = (Range<usize>, &Range<usize>)> + Clone {
        self.series.iter().flat_map(move |rows| {
            let starts = (rows.start..(rows.end + 1).saturating_sub(length))
                .step_by(length.div_ceil(STRIDES_PER_WINDOW));
            starts.map(move |start| (start..start + length, rows))
        })
    }

    /// Moves the bounds of `window` to the maximum-likelihood change points, where the residuals
    /// cross half of its mean shift. Rows with a nonzero entry in `mean_shifts` are already assigned.
    fn refine_bounds(
        &self,
        window: Range<usize>,
        series_rows: &Range<usize>,
        mean_shifts: &[f64],
    ) -> Range<usize> {
        let is_unassigned = |row: &usize| mean_shifts[*row] == 0.0;
        let mean_shift = mean(window.clone().filter(is_unassigned).map(|row| self.residuals[row]));
        let compute_gain = |row: usize| {
            if is_unassigned(&row) { self.residuals[row] / mean_shift - 0.5 } else { 0.0 }
        };
        // Returns the length of the prefix of `rows` that maximizes the CUSUM of `sign * gain`.
        let find_best_prefix = |rows: &mut dyn Iterator<Item = usize>, sign: f64| {
            let (mut sum, mut max_sum, mut best_length) = (0.0, 0.0, 0);
            for (index, row) in rows.enumerate() {
                sum += sign * compute_gain(row);
                if sum > max_sum {
                    (max_sum, best_length) = (sum, index + 1);
                } else if sum < max_sum - window.len() as f64 / 2.0 - 1.0 {
                    break;
                }
            }
            best_length
        };
        let mut preceding = (series_rows.start..window.start).rev().take_while(is_unassigned);
        let start = match find_best_prefix(&mut preceding, 1.0) {
            0 => window.start + find_best_prefix(&mut window.clone().take(window.len() / 2), -1.0),
            extension => window.start - extension,
        };
        let mut following = (window.end..series_rows.end).take_while(is_unassigned);
        let mut second_half = window.clone().rev().take((window.len() - 1) / 2);
        let end = match find_best_prefix(&mut following, 1.0) {
            0 => window.end - find_best_prefix(&mut second_half, -1.0),
            extension => window.end + extension,
        };
        start..end
    }

    /// Returns the anomalous segments in row order, at the Bonferroni family-wise error rate `alpha`.
    /// `compute_null_variance` takes a window length.
    pub fn find_segments(
        &self,
        alpha: f64,
        compute_null_variance: impl Fn(usize) -> NullVariance,
    ) -> Vec<Range<usize>> {
        let row_count = self.normal_scores.len();
        let max_length = self.series.iter().map(Range::len).max().unwrap_or(0);
        let lengths = Vec::from_iter(
            std::iter::successors(Some(1), |length| Some(length + (length / 2).max(1)))
                .take_while(|&length| length <= max_length),
        );
        let score_sums = compute_prefix_sums(self.normal_scores.iter().copied());
        let std_error_sums = compute_prefix_sums(self.mean_std_errors.iter().copied());
        // The mean shift of each row's segment, or 0. Short segments are assigned first, so that a
        // long window cannot join several of them with the normal rows in between.
        let mut mean_shifts = vec![0.0; row_count];
        let mut inflation_factor = 1.0f64;
        for &length in &lengths {
            let windows = self.iter_windows(length);
            let NullVariance { variance, df } = compute_null_variance(length);
            // Outliers mask the autocorrelation in the fit but not in the normal scores, so the
            // variance is inflated to match the median absolute deviation of the window sums.
            if row_count >= MIN_WINDOW_COUNT * length {
                let mut sums = Vec::from_iter(
                    windows.clone().map(|(window, _)| sum_window(&score_sums, &window)),
                );
                let median = select_quantile(&mut sums, 0.5);
                sums.iter_mut().for_each(|sum| *sum = (*sum - median).abs());
                let robust_std_dev = select_quantile(&mut sums, 0.5) / normal_critical_value(0.5);
                inflation_factor = (robust_std_dev.powi(2) / variance).max(1.0);
            }
            // Satterthwaite's approximation: the empirical part of the variance rests on few windows.
            let empirical_df = (row_count / length).max(MIN_WINDOW_COUNT) as f64 / 2.0;
            let df = (df.recip() + (1.0 - inflation_factor.recip()) / empirical_df).recip();
            let window_alpha = alpha / (lengths.len() * windows.clone().count()) as f64;
            let threshold = t_critical_value(1.0 - window_alpha, df);
            let unassigned_sums = compute_prefix_sums(
                (self.normal_scores.iter().zip(&mean_shifts))
                    .map(|(&score, &mean_shift)| if mean_shift == 0.0 { score } else { 0.0 }),
            );
            let compute_statistic = |window: &Range<usize>| {
                sum_window(&unassigned_sums, window).abs()
                    / (inflation_factor * variance + sum_window(&std_error_sums, window).powi(2))
                        .sqrt()
            };
            let mut detections =
                Vec::from_iter(windows.filter(|(window, _)| compute_statistic(window) > threshold));
            detections.sort_by(|a, b| compute_statistic(&b.0).total_cmp(&compute_statistic(&a.0)));
            let mut is_newly_assigned = vec![false; row_count];
            for (window, series_rows) in detections {
                if is_newly_assigned[window.clone()].contains(&true) {
                    continue;
                }
                let segment = self.refine_bounds(window, series_rows, &mean_shifts);
                let unassigned =
                    Vec::from_iter(segment.clone().filter(|&row| mean_shifts[row] == 0.0));
                let mean_shift = mean(unassigned.iter().map(|&row| self.residuals[row]));
                unassigned.into_iter().for_each(|row| mean_shifts[row] = mean_shift);
                is_newly_assigned[segment].fill(true);
            }
        }

        let are_similar = |a: &f64, b: &f64| {
            a == b || (1.0 / MAX_MERGE_RATIO..MAX_MERGE_RATIO).contains(&(a / b))
        };
        let mut segments = Vec::new();
        for rows in &self.series {
            let mut start = rows.start;
            for run in mean_shifts[rows.clone()].chunk_by(are_similar) {
                segments.extend((run[0] != 0.0).then_some(start..start + run.len()));
                start += run.len();
            }
        }
        segments
    }
}
