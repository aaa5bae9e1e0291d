//! Partial effect curves: by a second input, along a cycle and as ratios.

use crate::scores::*;
use crate::simulation::*;
use hueless::{Cycle, Family, FitOptions};
use rand::RngExt;
use rand_distr::Poisson;
use std::f64::consts::TAU;

#[test]
fn curves_by_second_input_recover_interaction() {
    let evaluate_mean = |x: f64, mode: f64| mode + (1.0 + 2.0 * mode) * x;
    let scores = mean_over_seeds(10, |seed| {
        let mut random = RandomSeries::new(seed);
        let (x, noise) = (random.sample_uniform(1500), random.sample_ar1(1500, 0.5, 0.2));
        let mode = build_column(1500, |row| f64::from(row % 3 == 0));
        let y = build_column(1500, |row| evaluate_mean(x[row], mode[row]) + noise[row]);
        let model = Dataset::default().with("y", y).with("x", x).with("mode", mode).fit_auto();
        let curves = model.curves_by("x", "mode", 0.95).unwrap().curves;
        assert_eq!(Vec::from_iter(curves.iter().map(|(label, _)| label)), ["0", "1"]);
        let score_curve = |mode: usize| {
            let curve = &curves[mode].1;
            let expected =
                Vec::from_iter(curve.values.iter().map(|&x| evaluate_mean(x, mode as f64)));
            score_estimates(&curve.outputs[0], &expected)
        };
        FitScores::average(vec![score_curve(0), score_curve(1)])
    });
    assert!(scores.mse < 0.002 && scores.coverage > 0.9, "{scores:?}");
}

#[test]
fn curves_by_series_include_random_intercepts() {
    let dataset = Dataset::simulate_reference(1, 900, 0.0)
        .with("s", build_column(900, |row| (row / 300) as f64))
        .map_column("y", |row, y| y + 2.0 * (row / 300) as f64);
    let curves = dataset.fit_auto().curves_by("x1", "s", 0.95).unwrap().curves;
    let values = Vec::from_iter(curves.iter().map(|(_, curve)| curve.outputs[0].value[9]));
    let offsets = Vec::from_iter(values.iter().map(|value| value - values[0]));
    assert_close(&offsets, &[0.0, 2.0, 4.0], 0.15);
}

#[test]
fn cycle_curves_start_at_midnight_and_monday() {
    let evaluate_daily = |hour: f64| (TAU * (hour - 18.0) / 24.0).cos();
    let evaluate_weekly = |day: f64| 0.5 * (TAU * (day - 5.0) / 7.0).cos();
    let mut random = RandomSeries::new(1);
    let (x, noise) = (random.sample_ar1(1680, 0.0, 1.0), random.sample_ar1(1680, 0.3, 0.1));
    let x_mean = mean(x.clone());
    // 2020 began on a Wednesday, which is day 2.
    let y = build_column(1680, |row| {
        let hour = row as f64;
        x[row] - x_mean + evaluate_daily(hour) + evaluate_weekly(2.0 + hour / 24.0) + noise[row]
    });
    let options = FitOptions { cycles: vec![Cycle::Day, Cycle::Week], ..FitOptions::default() };
    let model = Dataset::default().with("y", y).with("x", x).with_hourly_dates().fit(options);
    let cycles: [(_, fn(_) -> _); 2] = [("day", evaluate_daily), ("day_of_week", evaluate_weekly)];
    for (name, evaluate_cycle) in cycles {
        let curve = model.curve(name, 0.95).unwrap();
        let expected = Vec::from_iter(curve.values.iter().copied().map(evaluate_cycle));
        assert_close(&curve.outputs[0].value, &expected, 0.05);
    }
}

#[test]
fn count_model_covers_rate_ratios() {
    define_scores!(Coverage { continuous, binary, curve });
    let coverage = mean_over_seeds(60, |seed| {
        let mut random = RandomSeries::new(seed);
        let x = random.sample_ar1(800, 0.7, 2.0);
        let exposed = build_column(800, |row| f64::from(row % 4 == 0));
        let y = build_column(800, |row| {
            let rate = 20.0 * 1.1f64.powf(x[row]) * 1.5f64.powf(exposed[row]);
            random.rng.sample(Poisson::new(rate).unwrap())
        });
        let dataset = Dataset::default().with("y", y).with("x", x).with("exposed", exposed);
        let model = dataset.fit(FitOptions { family: Family::Counts, ..FitOptions::default() });
        let score_ratio = |index: usize, true_ratio: f64| {
            let ratio = model.summary().effects[index].ratio.unwrap();
            assert!(ratio.hi < 1.1 * ratio.lo, "seed {seed}: {ratio:?}");
            f64::from((ratio.lo..=ratio.hi).contains(&true_ratio))
        };
        let curve = model.curve("x", 0.95).unwrap();
        let ratios = curve.ratios[0].as_ref().unwrap();
        let reference = curve.values[ratios.value.iter().position(|&ratio| ratio == 1.0).unwrap()];
        assert!(reference.abs() < 1.0, "seed {seed}: {reference}");
        let expected = Vec::from_iter(curve.values.iter().map(|x| 1.1f64.powf(x - reference)));
        Coverage {
            continuous: score_ratio(0, 1.1),
            binary: score_ratio(1, 1.5),
            curve: compute_coverage(ratios, &expected),
        }
    });
    for value in [coverage.continuous, coverage.binary, coverage.curve] {
        assert!(value >= compute_min_coverage(60), "{coverage:?}");
    }
}

#[test]
fn summary_reports_turning_point_and_linear_baseline() {
    let mut random = RandomSeries::new(1);
    let [x, z, noise] = [1.0, 1.0, 0.3].map(|std_dev| random.sample_ar1(1500, 0.5, std_dev));
    let y = build_column(1500, |row| (x[row] - 0.5).abs() + z[row] + noise[row]);
    let model = Dataset::default().with("y", y).with("x", x).with("z", z).with_time().fit_auto();
    let summary = model.summary();
    let turning_point = summary.effects[0].turn.unwrap();
    assert!((turning_point.at - 0.5).abs() < 0.25, "{turning_point:?}");
    assert!(
        turning_point.before > turning_point.after && turning_point.after > 1.0,
        "{turning_point:?}"
    );
    assert_eq!(summary.effects[1].turn, None);
    // The residual of a linear fit to |x − 0.5| has a standard deviation of 0.55.
    let baselines = summary.details[0].skill.unwrap();
    assert_close(&[baselines.error, baselines.line_error], &[0.3, 0.55f64.hypot(0.3)], 0.04);
    insta::assert_snapshot!("turning_point", mask_numbers(summary));
}

/// `b` is close to `a`, and its slope increases with `a`.
#[test]
fn curve_uses_local_slopes_for_correlated_inputs() {
    let mut random = RandomSeries::new(1);
    let [a, offset] = [(); 2].map(|()| random.sample_uniform(3000));
    let noise = random.sample_ar1(3000, 0.0, 0.01);
    let b = build_column(3000, |row| a[row] + 0.3 * offset[row]);
    let y = build_column(3000, |row| 10.0 * a[row] * a[row] * b[row] + noise[row]);
    let model = Dataset::default().with("y", y).with("a", a).with("b", b).fit_auto();
    let values = model.curve("b", 0.95).unwrap().outputs.remove(0).value;
    // Averaging over all rows would give a slope of 10/3 at both ends.
    let [low_slope, high_slope] =
        [4, 26].map(|index| (values[index + 2] - values[index]) / (2.0 * 1.3 / 32.0));
    assert!(low_slope.abs() < 0.7, "{low_slope}");
    assert!((7.0..10.0).contains(&high_slope), "{high_slope}");
}
