//! Fast estimation of high-order AR noise, to cover a daily or weekly cycle.

use crate::{ArNoise, Error, Sampling, fit_burg};
use faer::{Col, ColRef, Mat};

/// Gaps of up to this many steps are linearly interpolated, so that long lags can be estimated.
const MAX_INTERPOLATED_STEPS: f64 = 6.0;
/// The number of lags estimated without interpolation, which would bias them towards smoothness.
const UNINTERPOLATED_LAGS: usize = 8;
/// Threshold of the non-negative garrote: a partial autocorrelation with squared z-score z² is
/// multiplied by max(0, 1 − threshold / z²).
const GARROTE_THRESHOLD: f64 = 3.0;
/// The likelihood-ratio statistic that the last lag must exceed. It is higher than the garrote's
/// threshold because the cost of filtering grows with the order.
const MIN_LAST_LAG_STATISTIC: f64 = 12.0;

/// Fits AR noise of order at most `max_order` to one output on a regular grid, by Burg's method
/// with shrinkage of each lag. Returns `None` if too few rows are adjacent, or if `values` are so
/// smooth that the filter is ill-conditioned.
pub fn fit_high_order_ar(
    values: ColRef<'_, f64>,
    sampling: &Sampling,
    max_order: usize,
) -> Result<Option<ArNoise>, Error> {
    let mut estimate = fit_burg(values, sampling, 0, max_order.min(UNINTERPOLATED_LAGS));
    if estimate.variance == 0.0
        || estimate
            .pair_counts
            .get(1)
            .is_none_or(|&pair_count| 3 * pair_count < sampling.row_count())
    {
        return Ok(None);
    }
    let (mut interpolated, mut time_deltas) = (Vec::<f64>::new(), Vec::new());
    for (&value, &time_delta) in values.iter().zip(sampling.time_deltas()) {
        let (steps, previous) = (
            if time_delta <= MAX_INTERPOLATED_STEPS { time_delta } else { 1.0 },
            interpolated.last().copied().unwrap_or(value),
        );
        interpolated.extend(
            (1..=steps as usize).map(|step| previous + (value - previous) * step as f64 / steps),
        );
        time_deltas.resize(interpolated.len(), time_delta / steps);
    }
    let long_lag_estimate = fit_burg(
        Col::from_iter(interpolated).as_ref(),
        &Sampling::from_time_deltas(time_deltas, 1)?,
        0,
        max_order,
    );
    estimate.pacf.extend(long_lag_estimate.pacf.iter().skip(UNINTERPOLATED_LAGS));
    estimate.pair_counts.extend(long_lag_estimate.pair_counts.iter().skip(UNINTERPOLATED_LAGS));

    let statistics: Vec<f64> = estimate.likelihood_ratio_statistics().collect();
    let order = statistics
        .iter()
        .rposition(|&statistic| statistic > MIN_LAST_LAG_STATISTIC)
        .map_or(1, |lag| lag + 1);
    for (kappa, statistic) in estimate.pacf.iter_mut().zip(statistics) {
        *kappa = (*kappa * (1.0 - GARROTE_THRESHOLD / statistic.max(GARROTE_THRESHOLD)))
            .clamp(-0.9999, 0.9999);
    }
    let pacf = Mat::from_fn(order, 1, |lag, _| estimate.pacf[lag]);
    let noise = ArNoise::from_partial_autocorrelations(
        pacf,
        Mat::full(1, 1, estimate.innovation_variance(order)),
    )?;
    // The filter must reproduce the sample variance to a small fraction of the innovation variance.
    let variance_error = noise.autocovariances(1).map_or(f64::INFINITY, |autocovariances| {
        (autocovariances[0][(0, 0)] - estimate.variance).abs()
    });
    Ok((variance_error < 1e-5 * noise.sigma()[(0, 0)]).then_some(noise))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Family, Noise, Plan, Whitener};
    use rand::SeedableRng;

    #[test]
    fn detects_lag_24_across_short_gaps() {
        let pacf = Mat::from_fn(24, 1, |lag, _| match lag {
            0 => 0.7,
            23 => 0.5,
            _ => 0.0,
        });
        let noise =
            Noise::from(ArNoise::from_partial_autocorrelations(pacf, faer::mat![[1.0]]).unwrap());
        let sampling = Sampling::regular(20_000, 1)
            .unwrap()
            .select_rows(&Vec::from_iter((0..20_000).filter(|row| row % 19 != 0)));
        let plan = Plan::new(&sampling, Family::Ar(24)).unwrap();
        let values = Whitener::new(&noise, &plan)
            .unwrap()
            .simulate(&mut rand_chacha::ChaCha8Rng::seed_from_u64(1));
        let fitted = fit_high_order_ar(values.col(0), &sampling, 60).unwrap().unwrap();
        assert!(
            (fitted.partial_autocorrelations()[(0, 0)] - 0.7).abs() < 0.03
                && (fitted.partial_autocorrelations()[(23, 0)] - 0.5).abs() < 0.08,
            "{fitted:?}"
        );
    }

    #[test]
    fn lags_longer_than_every_segment_are_zero() {
        // Segments of six rows, with gaps that are interpolated only for the longer lags.
        let rows = Vec::from_iter((0..2000).filter(|row| row % 8 < 6));
        let values = Col::from_fn(rows.len(), |row| {
            (rows[row] % 24) as f64 / 24.0 - 0.5 + 0.1 * ((row * row) as f64).sin()
        });
        let fitted = fit_high_order_ar(
            values.as_ref(),
            &Sampling::regular(2000, 1).unwrap().select_rows(&rows),
            30,
        )
        .unwrap()
        .unwrap();
        assert!(
            fitted.order() > UNINTERPOLATED_LAGS
                && fitted.partial_autocorrelations()[(6, 0)] == 0.0,
            "{fitted:?}"
        );
    }
}
