//! Checks a fitted output against its training rows. A failed check makes the fit unusable, so each
//! requires a discrepancy that is both large and significant.

use crate::decision::{decide_above, decide_below};
use hueless_model::Warning;
use hueless_model::stats::{mean, root_mean_square, t_critical_value};
use hueless_model::summary::OutputDetails;

/// The standard error of a mean residual comes from this many batch means, which tolerates autocorrelation.
const BATCH_COUNT: usize = 10;
/// A mean is tested only if each batch has this many rows.
const MIN_BATCH_ROWS: usize = 3;
/// The significance level of a mean residual, before its division by the number of series.
const BIAS_TEST_LEVEL: f64 = 1e-3;
/// The total is far off if the mean residual exceeds this fraction of the output's standard deviation,
/// or of the mean of a non-negative output.
const MAX_TOTAL_BIAS: f64 = 0.25;
/// A series is far off if its mean residual exceeds this multiple of the RMSE of all series.
const MAX_SERIES_BIAS_RMSES: f64 = 3.0;
/// A non-negative series is also far off if its fitted and observed means differ by this factor.
const MAX_SERIES_MEAN_RATIO: f64 = 2.0;
/// In both cases, the mean residual must exceed this fraction of the series' standard deviation.
const MIN_SERIES_BIAS: f64 = 0.5;
/// The coverage of the intervals in the summary.
const NOMINAL_COVERAGE: f64 = 0.95;
/// The coverage is far off if it is this much lower, and lower by this many standard errors.
const MAX_COVERAGE_DEFICIT: f64 = 0.15;
const MAX_COVERAGE_SIGMAS: f64 = 4.0;

/// One observation with its fitted mean, both in the output's units.
#[derive(Clone, Copy)]
pub struct FittedRow {
    pub series: u32,
    pub observed: f64,
    pub fitted: f64,
    /// The row's relative precision.
    pub weight: f64,
}

/// The weighted moments of consecutive rows.
struct Moments {
    observed_mean: f64,
    fitted_mean: f64,
    observed_std_dev: f64,
}

fn compute_weighted_mean(rows: &[FittedRow], get_value: impl Fn(&FittedRow) -> f64) -> f64 {
    mean(rows.iter().map(|row| row.weight * get_value(row)))
        / mean(rows.iter().map(|row| row.weight))
}

impl Moments {
    fn new(rows: &[FittedRow]) -> Self {
        let observed_mean = compute_weighted_mean(rows, |row| row.observed);
        let variance = compute_weighted_mean(rows, |row| (row.observed - observed_mean).powi(2));
        let fitted_mean = compute_weighted_mean(rows, |row| row.fitted);
        Self { observed_mean, fitted_mean, observed_std_dev: variance.sqrt() }
    }

    fn abs_bias(&self) -> f64 {
        (self.fitted_mean - self.observed_mean).abs()
    }
}

/// Whether the mean residual of `rows` differs from zero at the significance `level`.
fn is_bias_significant(rows: &[FittedRow], level: f64) -> bool {
    if rows.len() < BATCH_COUNT * MIN_BATCH_ROWS {
        return false;
    }
    let get_edge = |batch: usize| batch * rows.len() / BATCH_COUNT;
    let batch_means: [f64; BATCH_COUNT] = std::array::from_fn(|batch| {
        compute_weighted_mean(&rows[get_edge(batch)..get_edge(batch + 1)], |row| {
            row.fitted - row.observed
        })
    });
    let (bias, df) = (mean(batch_means), (BATCH_COUNT - 1) as f64);
    let std_error = root_mean_square(batch_means.iter().map(|value| value - bias)) / df.sqrt();
    let threshold = t_critical_value(1.0 - level, df);
    decide_above("report a bias (batch-means t)", bias.abs() / std_error, threshold)
}

fn is_non_negative(rows: &[FittedRow]) -> bool {
    rows.iter().all(|row| row.observed >= 0.0)
}

/// Compares the fitted total of `output` with the observed total.
pub fn check_total(output: &str, rows: &[FittedRow]) -> Option<Warning> {
    let moments = Moments::new(rows);
    let mean_scale = if is_non_negative(rows) { moments.observed_mean } else { f64::INFINITY };
    let max_bias = MAX_TOTAL_BIAS * moments.observed_std_dev.min(mean_scale);
    let is_far = decide_above("test the total (mean residual)", moments.abs_bias(), max_bias);
    (is_far && is_bias_significant(rows, BIAS_TEST_LEVEL)).then(|| Warning::InconsistentTotal {
        output: output.into(),
        fitted_total: rows.iter().map(|row| row.fitted).sum(),
        observed_total: rows.iter().map(|row| row.observed).sum(),
    })
}

/// Compares each series' fitted mean of `output` with its observed mean, and names the worst series.
pub fn check_series_means(output: &str, rows: &[FittedRow], labels: &[String]) -> Option<Warning> {
    let all_series = Vec::from_iter(rows.chunk_by(|a, b| a.series == b.series));
    let rmse = root_mean_square(rows.iter().map(|row| row.fitted - row.observed));
    let is_non_negative = is_non_negative(rows);
    let is_biased = |(rows, moments): &(&[FittedRow], Moments)| {
        let ratio = moments.fitted_mean / moments.observed_mean;
        let is_far = moments.abs_bias() > MAX_SERIES_BIAS_RMSES * rmse
            || (is_non_negative
                && (ratio > MAX_SERIES_MEAN_RATIO || ratio * MAX_SERIES_MEAN_RATIO < 1.0));
        // A constant series, such as one without events, is legitimately shrunk towards the others.
        is_far
            && rows.iter().any(|row| row.observed != rows[0].observed)
            && moments.abs_bias() > MIN_SERIES_BIAS * moments.observed_std_dev
            && is_bias_significant(rows, BIAS_TEST_LEVEL / all_series.len() as f64)
    };
    let biased =
        Vec::from_iter(all_series.iter().map(|&rows| (rows, Moments::new(rows))).filter(is_biased));
    let (rows, worst) = biased.iter().max_by(|a, b| a.1.abs_bias().total_cmp(&b.1.abs_bias()))?;
    (all_series.len() > 1).then(|| Warning::BiasedSeries {
        output: output.into(),
        series_count: biased.len(),
        series: labels[rows[0].series as usize].clone(),
        fitted_mean: worst.fitted_mean,
        observed_mean: worst.observed_mean,
    })
}

/// Returns the lowest acceptable coverage. There is no highest, since the intervals of a discrete or
/// bounded output may contain all of its values.
fn compute_min_coverage(effective_sample_size: f64) -> f64 {
    let std_error = (NOMINAL_COVERAGE * (1.0 - NOMINAL_COVERAGE) / effective_sample_size).sqrt();
    NOMINAL_COVERAGE - MAX_COVERAGE_DEFICIT.max(MAX_COVERAGE_SIGMAS * std_error)
}

/// Compares the coverage in `details` with the nominal one.
pub fn check_coverage(details: &OutputDetails) -> Option<Warning> {
    let (coverage, effective_sample_size) = (details.accuracy.coverage, details.effective_rows);
    decide_below("report low coverage", coverage, compute_min_coverage(effective_sample_size)).then(
        || Warning::LowCoverage { output: details.name.clone(), coverage, effective_sample_size },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns 200 rows for each pair of an observed and a fitted mean. The noise is 20% of the former.
    fn build_rows(means: &[(f64, f64)]) -> Vec<FittedRow> {
        let build_series = |(&(observed, fitted), series): (&(f64, f64), u32)| {
            (0..200).map(move |row| FittedRow {
                series,
                observed: observed * (1.0 + 0.2 * f64::from(row * row).sin()),
                fitted,
                weight: 1.0,
            })
        };
        means.iter().zip(0..).flat_map(build_series).collect()
    }

    #[test]
    fn total_must_be_far_and_significant() {
        let warning = check_total("y", &build_rows(&[(10.0, 12.0)])).unwrap();
        assert!(warning.is_fatal() && warning.values()["fitted_total"] == 2400.0, "{warning}");
        assert_eq!(check_total("y", &build_rows(&[(10.0, 10.1)])), None);
        // Two long excursions of the noise explain the same mean residual.
        assert_eq!(check_total("y", &build_rows(&[(10.0, 19.0), (10.0, 5.0)])), None);
    }

    #[test]
    fn small_series_with_lost_level_is_named() {
        let labels = ["large", "small"].map(String::from);
        let check = |fitted| {
            check_series_means("y", &build_rows(&[(5000.0, 5000.0), (60.0, fitted)]), &labels)
        };
        assert_eq!(check(0.0).unwrap().values()["series"], "small");
        assert_eq!(check(70.0), None);
    }

    #[test]
    fn coverage_limit_widens_with_few_effective_rows() {
        assert!((compute_min_coverage(1e4) - 0.8).abs() < 1e-12);
        assert!((compute_min_coverage(4.75) - 0.55).abs() < 1e-12);
    }
}
