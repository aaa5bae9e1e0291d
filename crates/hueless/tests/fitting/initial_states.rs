//! Series whose first row is not at steady state.

use crate::scores::mean;
use crate::simulation::*;

#[test]
fn initial_transients_inflate_neither_noise_nor_levels() {
    let mut random = RandomSeries::new(1);
    let (mut x, mut y) = (Vec::new(), Vec::new());
    for series in 0..4 {
        // The input was far from its first logged value, and acts after a dead time of 3 steps.
        let mut input = random.sample_ar1(500, 0.7, 1.0);
        input[..100].iter_mut().for_each(|value| *value += 4.0);
        let (response, noise) = (apply_low_pass(&input, 8.0), random.sample_ar1(400, 0.6, 0.2));
        x.extend(&input[100..]);
        y.extend(build_column(400, |row| {
            f64::from(series) + 3.0 * response[97 + row] + noise[row]
        }));
    }
    let dataset = (Dataset::default().with("y", y).with("x", x))
        .with("s", build_column(1600, |row| (row / 400) as f64))
        .with("t", build_column(1600, |row| (row % 400) as f64));
    let model = dataset.fit_auto();
    assert_eq!(model.summary().rows_used, 1600);
    let estimates = dataset.predict_observations(&model);
    for series in 0..4 {
        let rows = 400 * series + 100..400 * (series + 1);
        let bias = mean(rows.clone().map(|row| estimates.value[row] - dataset.column("y")[row]));
        let half_width = mean(rows.map(|row| estimates.high[row] - estimates.low[row])) / 2.0;
        assert!(bias.abs() < 0.05, "series {series}: bias = {bias}");
        assert!((0.33..0.5).contains(&half_width), "series {series}: half-width = {half_width}");
    }
}
