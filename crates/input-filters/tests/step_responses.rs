//! Each filter against its closed-form step response.

use input_filters::{
    DelayFilter, DelayState, FilterBank, STAGE_COUNT, compute_decay_factor, step_low_pass,
};

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 1e-12, "expected {expected}, got {actual}");
}

/// Asserts that `filter` responds to a unit step with `expected(time)` after each elapsed time.
#[track_caller]
fn assert_step_response(filter: DelayFilter, elapsed_times: &[f64], expected: impl Fn(f64) -> f64) {
    let step = filter.make_step_function();
    let mut state = DelayState::default();
    step(&mut state, f64::INFINITY, 0.0);
    let mut time = 0.0;
    for &elapsed in elapsed_times {
        time += elapsed;
        assert_close(step(&mut state, elapsed, 1.0), expected(time));
    }
}

#[test]
fn low_pass_is_exact_at_irregular_times() {
    let (mut time, mut output) = (0.0, 0.0);
    for elapsed in [1.0, 0.25, 0.0, 7.5] {
        time += elapsed;
        output = step_low_pass(output, 1.0, compute_decay_factor(elapsed, 4.0));
        assert_close(output, 1.0 - (-time / 4.0).exp());
    }
}

#[test]
fn zero_time_constant_and_infinite_elapsed_time_give_zero_decay_factor() {
    for (elapsed, time_constant) in [(0.0, 0.0), (1.0, 0.0), (f64::INFINITY, 4.0)] {
        assert_eq!(compute_decay_factor(elapsed, time_constant), 0.0, "{elapsed}, {time_constant}");
    }
}

#[test]
fn delay_filter_is_exact_across_gaps() {
    let filter = DelayFilter { dead_time: 3, time_constant: 4.0 };
    for elapsed_times in [&[1.0; 9][..], &[1.0, 1.0, 5.0, 2.0], &[20.0]] {
        assert_step_response(filter, elapsed_times, |t| 1.0 - (-(t - 3.0).max(0.0) / 4.0).exp());
    }
}

#[test]
fn pure_delay_accumulates_fractional_steps() {
    let filter = DelayFilter { dead_time: 2, time_constant: 0.0 };
    assert_step_response(filter, &[0.25; 16], |time| f64::from(time.round() > 2.0));
}

#[test]
fn identity_filter_returns_input() {
    assert!(DelayFilter::default().is_identity());
    assert_step_response(DelayFilter::IDENTITY, &[0.0, 0.5, 3.0], |_| 1.0);
}

#[test]
fn bank_stages_follow_negative_binomial_cdf() {
    let bank = FilterBank::new(&[1.5, 6.0]);
    let decay_factors = bank.compute_decay_factors(&[1.0; 20]);
    let mut stages = [[0.0; STAGE_COUNT]; 2];
    for row in 0..20 {
        bank.advance(&mut stages, &decay_factors[2 * row..], 1.0);
        let n = (row + 1) as f64;
        for (cascade, tau) in stages.iter().zip(bank.time_constants()) {
            let p = 1.0 - (-1.0 / tau).exp();
            let terms = [1.0, n * p, n * (n + 1.0) / 2.0 * p * p];
            for (stage, &output) in cascade.iter().enumerate() {
                assert_close(output, 1.0 - (-n / tau).exp() * terms[..=stage].iter().sum::<f64>());
            }
        }
    }
}

#[test]
fn bank_starts_series_at_steady_state() {
    let bank = FilterBank::new(&[1.5, 6.0]);
    let decay_factors = bank.compute_decay_factors(&[1.0, f64::INFINITY]);
    let mut stages = [[-4.0; STAGE_COUNT]; 2];
    bank.advance(&mut stages, &decay_factors[2..], 2.5);
    assert_eq!(stages.as_flattened(), vec![2.5; bank.output_count()]);
}
