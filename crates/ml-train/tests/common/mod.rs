//! Helpers shared by the integration tests.

use ml_train::{Decay, Optimizer, Options};

pub fn make_unpenalized_options(optimizer: Optimizer) -> Options<'static> {
    Options { optimizer, decay: Decay::Fixed(0.0), tolerance: 1e-9, ..Options::default() }
}

#[track_caller]
pub fn assert_below(error: f64, tolerance: f64) {
    assert!(error < tolerance, "error {error} exceeds tolerance {tolerance}");
}
