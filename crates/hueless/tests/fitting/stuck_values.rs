//! Inputs that hold their last value while the output varies.

use crate::simulation::*;

#[test]
fn every_stuck_run_is_excluded() {
    let mut random = RandomSeries::new(1);
    let x = random.sample_ar1(3000, 0.5, 1.0);
    let y = zip_with(&x, &random.sample_ar1(3000, 0.5, 0.2), |x, noise| 2.0 * x + noise);
    // Each of 50 runs repeats a value in 14 rows.
    let held = build_column(3000, |row| x[if row % 60 < 15 { row - row % 60 } else { row }]);
    let model = Dataset::default().with("y", y).with("x", held).with_time().fit_auto();
    let summary = model.summary();
    assert_eq!(summary.set_aside_count, 50 * 14);
    assert!((summary.effects[0].slope - 2.0).abs() < 0.02, "{:?}", summary.effects[0]);
}
