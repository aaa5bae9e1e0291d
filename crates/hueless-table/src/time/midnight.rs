//! Times of day without a date.

use crate::timestamp::SECONDS_PER_DAY;

/// Adds one day at each midnight rollover in monotonic `values`, so that sorting keeps their order.
pub(super) fn unwrap_midnight(values: &mut [f64]) {
    let non_missing: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    let steps = || {
        non_missing
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).rem_euclid(SECONDS_PER_DAY))
            .filter(|&step| step > 0.0)
    };
    let (forward_count, step_count) =
        (steps().filter(|&step| step <= SECONDS_PER_DAY / 2.0).count(), steps().count());
    let is_monotonic = forward_count.max(step_count - forward_count) * 10 >= step_count * 9;
    if !is_monotonic || non_missing.iter().any(|&value| value > SECONDS_PER_DAY) {
        return;
    }
    let direction = if forward_count * 2 >= step_count { 1.0 } else { -1.0 };
    let (mut previous, mut day_offset) = (f64::NAN, 0.0);
    for value in values.iter_mut().filter(|value| !value.is_nan()) {
        if (previous - *value) * direction >= SECONDS_PER_DAY / 2.0 {
            day_offset += direction;
        }
        previous = *value;
        *value += day_offset * SECONDS_PER_DAY;
    }
    values.iter_mut().for_each(|value| *value -= f64::min(day_offset, 0.0) * SECONDS_PER_DAY);
}
