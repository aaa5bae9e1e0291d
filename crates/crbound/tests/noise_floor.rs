//! The noise floor estimate, on data with a known noise variance.

mod common;

use common::*;
use crbound::{Analysis, Dependence, Diagnostic, NoiseFloor, Options};
use faer::Mat;
use insta::assert_snapshot;

const ROW_COUNT: usize = 1200;
const NOISE_VARIANCE: f64 = 0.09;

fn compute_targets(
    x: &Mat<f64>,
    noise: &Mat<f64>,
    mean_function: impl Fn(&[f64]) -> f64,
) -> Mat<f64> {
    Mat::from_fn(x.nrows(), 1, |row, _| {
        mean_function(&Vec::from_iter(x.row(row).iter().copied()))
            + NOISE_VARIANCE.sqrt() * noise[(row, 0)]
    })
}

/// Asserts that over many simulations the estimates are unbiased and their intervals cover the
/// noise variance. Returns the mean achieved error divided by that variance.
#[track_caller]
fn assert_calibrated(name: &str, simulate: impl Fn(&mut Sampler) -> (Mat<f64>, Mat<f64>)) -> f64 {
    let simulation_count =
        std::env::var("NOISE_FLOOR_SIMULATIONS").map_or(20, |count| count.parse().unwrap());
    let options = Options { dependence: Some(Dependence::Serial), ..Options::default() };
    let analyses: Vec<Analysis> = (0..simulation_count)
        .map(|seed| simulate(&mut Sampler::new(seed)))
        .map(|(theta, x)| analyse_checked(&theta, &x, &options))
        .collect();
    let average = |get_statistic: &dyn Fn(&Analysis) -> f64| {
        analyses.iter().map(get_statistic).sum::<f64>() / simulation_count as f64
    };
    let covers = |floor: NoiseFloor| f64::from((floor.low..=floor.high).contains(&NOISE_VARIANCE));
    let ratio = average(&|analysis| analysis.noise_floor[0].estimate / NOISE_VARIANCE);
    let achieved = average(&|analysis| get_final_error(analysis) / NOISE_VARIANCE);
    let width = average(&|analysis| {
        (analysis.noise_floor[0].high - analysis.noise_floor[0].low) / NOISE_VARIANCE
    });
    let coverage = average(&|analysis| covers(analysis.noise_floor[0]));
    let summary = format!(
        "{name}: estimate {ratio:.2}, achieved {achieved:.2}, width {width:.2}, coverage {coverage:.2}"
    );
    println!("{summary}");
    assert!((ratio - 1.0).abs() < 0.1 && coverage >= 0.8 && width < 0.8, "{summary}");
    achieved
}

#[test]
fn calibrated_for_smooth_mean_with_irrelevant_input() {
    assert_calibrated("smooth", |sampler| {
        let x = sampler.draw_normal(ROW_COUNT, 3);
        (
            compute_targets(&x, &sampler.draw_normal(ROW_COUNT, 1), |x| {
                x[0].sin() + 0.5 * x[0] * x[1]
            }),
            x,
        )
    });
}

#[test]
fn calibrated_when_estimators_underfit() {
    let achieved = assert_calibrated("rough", |sampler| {
        let x = sampler.draw_uniform(ROW_COUNT, &[(-1.0, 1.0); 2]);
        (compute_targets(&x, &sampler.draw_normal(ROW_COUNT, 1), |x| x[0] + (40.0 * x[0]).sin()), x)
    });
    assert!(achieved > 2.0, "the estimators must underfit, but their relative error is {achieved}");
}

#[test]
fn calibrated_for_autocorrelated_noise_and_inputs() {
    // A row's nearest neighbours in the inputs are its neighbours in time, which share its noise.
    assert_calibrated("autocorrelated", |sampler| {
        let x = apply_ar1(sampler.draw_normal(ROW_COUNT, 2), 0.95);
        (
            compute_targets(&x, &apply_ar1(sampler.draw_normal(ROW_COUNT, 1), 0.9), |x| {
                x[0].tanh() + x[1]
            }),
            x,
        )
    });
}

#[test]
fn calibrated_for_skewed_heteroscedastic_noise() {
    assert_calibrated("skewed", |sampler| {
        let x = sampler.draw_uniform(ROW_COUNT, &[(0.0, 1.0)]);
        let uniform = sampler.draw_uniform(ROW_COUNT, &[(0.0, 1.0)]);
        let noise = Mat::from_fn(ROW_COUNT, 1, |row, _| {
            (2.0 * x[(row, 0)]).sqrt() * (-(1.0 - uniform[(row, 0)]).ln() - 1.0)
        });
        (compute_targets(&x, &noise, |x| x[0].exp()), x)
    });
}

#[test]
fn calibrated_for_discrete_inputs() {
    assert_calibrated("discrete", |sampler| {
        let x = map_entries(&sampler.draw_uniform(ROW_COUNT, &[(0.0, 3.0); 2]), f64::floor);
        (compute_targets(&x, &sampler.draw_normal(ROW_COUNT, 1), |x| (x[0] + x[1]) % 2.0), x)
    });
}

#[test]
fn interval_reaches_zero_without_noise() {
    let x = Sampler::new(0).draw_uniform(ROW_COUNT, &[(-1.0, 1.0); 2]);
    let theta =
        compute_targets(&x, &Mat::zeros(ROW_COUNT, 1), |x| (9.0 * x[0]).sin() * (9.0 * x[1]).cos());
    let analysis = analyse_checked(&theta, &x, &Options::default());
    assert_eq!(analysis.noise_floor[0].low, 0.0);
    assert_less(analysis.noise_floor[0].estimate, 0.5 * get_final_error(&analysis));
}

#[test]
fn allow_for_caps_bounds_and_noise_floor() {
    let mut sampler = Sampler::new(0);
    let theta = sampler.draw_normal(ROW_COUNT, 1);
    let x = &theta * Mat::<f64>::ones(1, 2) + sampler.draw_normal(ROW_COUNT, 2);
    let analysis = analyse_checked(&theta, &x, &Options::default());
    let bound = get_final_bounds(&analysis)[0];

    let mut slightly_lower = analysis.clone();
    slightly_lower.allow_for(2, &[0.99 * bound]).unwrap();
    assert_eq!(get_final_bounds(&slightly_lower), [0.99 * bound]);
    assert_eq!(
        (&slightly_lower.steps[0], &slightly_lower.diagnostics),
        (&analysis.steps[0], &analysis.diagnostics)
    );

    let mut much_lower = analysis.clone();
    much_lower.allow_for(2, &[0.5 * bound]).unwrap();
    assert_eq!(
        much_lower.diagnostics,
        [Diagnostic::ViolatedByEstimator(1), Diagnostic::NoiseFloorViolated(0)]
    );
    assert_eq!(
        (get_last_step(&much_lower).lower_bound[0], get_last_step(&much_lower).paper_bound[0]),
        (None, None)
    );
    assert_eq!(
        (much_lower.noise_floor[0].low, much_lower.noise_floor[0].estimate),
        (0.0, 0.5 * bound)
    );
    assert_snapshot!(much_lower.allow_for(3, &[1.0]).unwrap_err(), @"step_count must be in 1..=2, got 3");
    assert_snapshot!(
        much_lower.allow_for(1, &[f64::NAN]).unwrap_err(),
        @"errors[0] must be finite and non-negative, got NaN"
    );
}
