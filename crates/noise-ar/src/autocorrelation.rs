//! The lag-1 autocorrelation of a series with gaps.

/// Rows are adjacent if they are less than this many steps apart.
const MAX_ADJACENT_STEPS: f64 = 1.5;

/// Estimates the lag-1 autocorrelation of zero-mean `values` by Burg's method, so it is in [−1, 1].
///
/// `time_deltas` yields each row's steps since the previous row, as
/// [`Sampling::time_deltas`](crate::Sampling::time_deltas) does. Pairs across a gap or a series
/// boundary are omitted. The result is 0 if no pair remains.
pub fn estimate_lag1_autocorrelation<'a>(
    values: &[f64],
    time_deltas: impl IntoIterator<Item = &'a f64>,
) -> f64 {
    let (mut product_sum, mut square_sum) = (0.0, f64::MIN_POSITIVE);
    for (&[previous, value], &delta) in values.array_windows().zip(time_deltas.into_iter().skip(1))
    {
        if delta < MAX_ADJACENT_STEPS {
            product_sum += value * previous;
            square_sum += 0.5 * (value * value + previous * previous);
        }
    }
    product_sum / square_sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_across_gaps_and_series_are_omitted() {
        let values = [1.0, 2.0, -3.0, -1.0, 5.0];
        let time_deltas = [f64::INFINITY, 1.0, 7.0, 1.0, f64::INFINITY];
        // The pairs (1, 2) and (−3, −1) give (2 + 3) / (2.5 + 5).
        assert_eq!(estimate_lag1_autocorrelation(&values, &time_deltas), 5.0 / 7.5);
        assert_eq!(estimate_lag1_autocorrelation(&values, &[f64::INFINITY; 5]), 0.0);
    }
}
