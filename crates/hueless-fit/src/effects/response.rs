//! The step response of each input, from its delay filters.

use crate::effects::contrasts::Contrasts;
use crate::effects::estimands::Estimand;
use crate::specification::regression::Regression;
use faer::Mat;
use input_filters::DelayFilter;

/// After this many time constants, under 1% of a step remains.
const SETTLING_TIME_CONSTANTS: f64 = 5.0;

/// Computes the output of `filter` at `step_index` after a unit step.
fn compute_step_response(filter: DelayFilter, step_index: usize) -> f64 {
    step_index
        .checked_sub(filter.dead_time)
        .map_or(0.0, |elapsed| 1.0 - filter.decay_factor((elapsed + 1) as f64))
}

/// Iterates over the filters of `term`, its main one first.
fn iter_filters<'a>(
    regression: &'a Regression<'_>,
    term: usize,
) -> impl Iterator<Item = DelayFilter> + 'a {
    let extra_lags = regression.extra_lags.iter().map(|(_, lag)| lag);
    regression
        .inputs
        .iter()
        .chain(extra_lags)
        .filter(move |lag| lag.term == term)
        .map(|lag| lag.filter)
}

/// Lists the term of each slope in `estimands`, with its settling time in steps.
pub fn list_response_horizons(
    regression: &Regression<'_>,
    estimands: &[Estimand],
) -> Vec<(usize, usize)> {
    let get_settling_time = |filter: DelayFilter| {
        filter.dead_time + (SETTLING_TIME_CONSTANTS * filter.time_constant).ceil() as usize
    };
    super::iter_slopes(estimands)
        .filter_map(|(_, term)| {
            Some((term, iter_filters(regression, term).map(get_settling_time).max()?))
        })
        .collect()
}

/// Appends to `steady_state` each term's response at each step before its horizon. The gradients
/// gain a row for each nuisance column.
pub fn append_responses(
    steady_state: &Contrasts,
    regression: &Regression<'_>,
    horizons: &[(usize, usize)],
    mean_link_derivative: f64,
) -> Contrasts {
    let (weight_count, contrast_count) = steady_state.gradients.shape();
    let first_extra_lag = weight_count + regression.series_terms.mundlak_inputs.len();
    let point_count: usize = horizons.iter().map(|(_, step_count)| step_count).sum();
    let mut gradients =
        Mat::zeros(first_extra_lag + regression.extra_lags.len(), contrast_count + point_count);
    gradients.get_mut(..weight_count, ..contrast_count).copy_from(&steady_state.gradients);
    let mut values = steady_state.values.clone();
    for (slope, &(term, horizon)) in horizons.iter().enumerate() {
        let main_filter = iter_filters(regression, term).next().unwrap_or(DelayFilter::IDENTITY);
        let scale = mean_link_derivative / regression.set.encoder.scales[term].std_dev;
        for step_index in 0..horizon {
            let fraction = compute_step_response(main_filter, step_index);
            gradients
                .get_mut(..weight_count, values.len())
                .copy_from(steady_state.gradients.col(slope) * fraction);
            for (index, (_, lag)) in
                regression.extra_lags.iter().enumerate().filter(|(_, (_, lag))| lag.term == term)
            {
                gradients[(first_extra_lag + index, values.len())] =
                    scale * (compute_step_response(lag.filter, step_index) - fraction);
            }
            values.push(steady_state.values[slope] * fraction);
        }
    }
    Contrasts { values, gradients }
}
