//! Helpers shared by the integration tests.

use proptest::prelude::{ProptestConfig, Strategy};
use proptest::test_runner::{RngSeed, TestRunner};

/// Runs `check` on `case_count` reproducible values of `strategy`, and shrinks the first that panics.
pub fn run_cases<S: Strategy>(case_count: u32, strategy: S, check: impl Fn(S::Value)) {
    let config = ProptestConfig {
        cases: case_count,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let result = TestRunner::new(config).run(&strategy, |value| {
        check(value);
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("{error}"));
}

#[track_caller]
pub fn assert_below(error: f64, tolerance: f64) {
    assert!(error < tolerance, "error {error} exceeds tolerance {tolerance}");
}
