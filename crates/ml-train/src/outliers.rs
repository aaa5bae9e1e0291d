//! Fences for gross outliers, a single one of which can distort a column's standardization.

/// The minimum sample size for estimating the tail quantiles.
const MIN_VALUE_COUNT: usize = 20;
/// The maximum fraction of outliers in each tail.
const TAIL_FRACTION: f64 = 0.01;
/// The distance of the fences from the central range, in multiples of its width. A factor of 2
/// leaves the tail of a skewed distribution inside.
const FENCE_WIDTHS: f64 = 2.0;

/// Returns the outlier fences: the 1-99% quantile range, extended by twice its width on each side.
///
/// The fences are infinite for fewer than 20 values, and when the two quantiles are equal, as for a
/// rare event. `values` must not contain NaN.
pub fn compute_outlier_fences(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
    let mut values: Vec<f64> = values.into_iter().collect();
    if values.len() < MIN_VALUE_COUNT {
        return UNBOUNDED;
    }
    let tail_fraction = TAIL_FRACTION.max(1.0 / values.len() as f64);
    let last_index = (values.len() - 1) as f64;
    let [low, high] = [tail_fraction, 1.0 - tail_fraction].map(|probability| {
        *values
            .select_nth_unstable_by((probability * last_index).round() as usize, f64::total_cmp)
            .1
    });
    if low == high {
        return UNBOUNDED;
    }
    (low - FENCE_WIDTHS * (high - low), high + FENCE_WIDTHS * (high - low))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fences_are_robust_to_one_outlier() {
        let make_values = |last: f64| (0..100).map(f64::from).chain([last]);
        assert_eq!(compute_outlier_fences(make_values(100.0)), (1.0 - 196.0, 99.0 + 196.0));
        assert_eq!(
            compute_outlier_fences(make_values(1e30)),
            compute_outlier_fences(make_values(100.0))
        );
    }

    #[test]
    fn fences_are_infinite_for_rare_events_and_small_samples() {
        let rare = (0..1000).map(|row| f64::from(row == 7));
        assert_eq!(compute_outlier_fences(rare).1, f64::INFINITY);
        assert_eq!(compute_outlier_fences([1.0, 2.0, 1e9]).1, f64::INFINITY);
    }
}
