//! Bounds of the outputs: requested ones, and those that a plateau sets.

use crate::scores::compute_coverage;
use crate::simulation::*;
use hueless::{Bounds, Family, FitOptions, IntervalEstimates, Method, Model};

/// A linear response with AR(1) noise, clipped to `low..=high`.
fn simulate_clipped(seed: u64, low: f64, high: f64) -> Dataset {
    let mut random = RandomSeries::new(seed);
    let x = random.sample_ar1(700, 0.8, 1.0);
    let y = zip_with(&x, &random.sample_ar1(700, 0.5, 4.0), |x, noise| {
        (50.0 + 10.0 * x + noise).clamp(low, high)
    });
    Dataset::default().with("y", y).with("x", x).with_time()
}

fn get_bounds(model: &Model) -> (Option<f64>, Option<f64>) {
    let details = &model.summary().details[0];
    (details.lower_bound, details.upper_bound)
}

/// Asserts that each interval is within `low..=high`, and has a positive width.
#[track_caller]
fn assert_within(estimates: &IntervalEstimates, low: f64, high: f64) {
    for (row, &value) in estimates.value.iter().enumerate() {
        let interval = (estimates.low[row], estimates.high[row]);
        assert!((low..=high).contains(&value), "row {row}: {value}");
        assert!(
            low <= interval.0 && interval.0 < interval.1 && interval.1 <= high,
            "row {row}: {interval:?}"
        );
    }
}

#[test]
fn requested_bounds_limit_every_result() {
    let dataset = simulate_clipped(1, 0.0, 100.0);
    let extreme = dataset.clone().map_column("x", |_, x| 6.0 * x);
    for method in [Method::Auto, Method::Ml] {
        let bounds = Bounds { low: Some(5.0), high: Some(95.0) };
        let model = dataset.fit(FitOptions { bounds, hidden: Some(0), ..make_options(method) });
        let model = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        assert_eq!(model.options().bounds, bounds);
        let missing = extreme.clone().with_missing("y", |_| true).to_table();
        assert_within(&extreme.predict_mean(&model), 5.0, 95.0);
        assert_within(&extreme.predict_observations(&model), 5.0, 95.0);
        assert_within(&extreme.forecast(&model, 1), 5.0, 95.0);
        assert_within(&model.fill(&missing, 0.95).unwrap().outputs[0], 5.0, 95.0);
        let saturated = dataset.clone().map_column("x", |_, _| 20.0);
        let total = saturated.predict_total(&model);
        assert_within(&total, 700.0 * 5.0, 700.0 * 95.0);
        assert!(total.value[0] > 700.0 * 94.99, "{total:?}");
    }
}

#[test]
fn invalid_bounds_are_errors() {
    let dataset =
        simulate_clipped(2, 0.0, 100.0).map_column("y", |row, y| if row == 3 { 120.0 } else { y });
    let get_message = |low, high| {
        let options = FitOptions { bounds: Bounds { low, high }, ..Default::default() };
        dataset.try_fit(options).unwrap_err().to_string()
    };
    assert!(get_message(None, Some(100.0)).contains("\"y\" is 120, which is outside the bounds"));
    assert!(get_message(Some(200.0), Some(0.0)).contains("ascending order"));
    assert!(get_message(Some(f64::NAN), None).contains("ascending order"));
}

#[test]
fn plateaus_set_bounds() {
    let model = simulate_clipped(3, 38.0, 57.0).fit_auto();
    assert_eq!(get_bounds(&model), (Some(38.0), Some(57.0)));
    let test = simulate_clipped(4, 38.0, 57.0);
    for estimates in [test.predict_observations(&model), test.forecast(&model, 1)] {
        assert_within(&estimates, 38.0, 57.0);
        let coverage = compute_coverage(&estimates, test.column("y"));
        assert!(coverage > 0.92, "coverage = {coverage}");
    }
    let options = FitOptions { family: Family::Real, ..Default::default() };
    assert_eq!(get_bounds(&test.fit(options)), (None, None));
    let rounded = simulate_clipped(5, 0.0, 100.0).map_column("y", |_, y| (y / 5.0).round() + 100.0);
    assert_eq!(get_bounds(&rounded.fit_auto()), (None, None));
}

#[test]
fn floor_above_an_outage_is_not_stuck() {
    let dataset = simulate_clipped(6, 0.0, 100.0).map_column("y", |row, y| match row {
        300..=302 => 1.0,
        _ if row % 25 < 12 => 7.5,
        _ => y,
    });
    let model = dataset.fit_auto();
    assert_eq!((model.summary().rows_used, get_bounds(&model).0), (700, Some(1.0)));
}
