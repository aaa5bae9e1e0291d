//! Strongly autocorrelated noise: the fit, its summary and its forecasts.

use crate::scores::*;
use crate::simulation::*;
use hueless::{FitOptions, Method, Optimizer};

#[test]
fn fit_handles_alternating_trending_and_random_walk_noise() {
    let mut random = RandomSeries::new(1);
    let white_noise = random.sample_ar1(600, 0.0, 0.1);
    let cases = [
        ("alternating", random.sample_ar1(600, -0.95, 0.5)),
        ("trending", build_column(600, |row| white_noise[row] + 0.01 * row as f64)),
        ("random walk", random.sample_random_walk(600, 0.1)),
    ];
    for (name, noise) in cases {
        let dataset = Dataset::simulate_surface(&mut random, &noise);
        for (method, optimizer) in [
            (Method::Auto, Optimizer::Lm),
            (Method::Ml, Optimizer::Lm),
            (Method::Ml, Optimizer::Cg),
        ] {
            let model = dataset.fit(FitOptions { optimizer, ..make_options(method) });
            let (scores, summary) = (score_against_truth(&model), model.summary());
            assert!(scores.mse < 0.003, "{name}, {method}, {optimizer}: {scores:?}");
            assert!(summary.usable, "{name}, {method}, {optimizer}: {summary}");
        }
    }
}

#[test]
fn near_unit_root_warns_and_keeps_coverage() {
    define_scores!(Scores { coverage, warning_rate });
    let scores = mean_over_seeds(60, |seed| {
        let model = Dataset::simulate_reference(seed, 1000, 0.9998).fit_auto();
        Scores {
            coverage: score_against_truth(&model).coverage,
            warning_rate: f64::from(has_warning(&model, "uncertain_intercept")),
        }
    });
    assert!(scores.coverage >= 0.8 && scores.warning_rate >= 0.9, "{scores:?}");
}

#[test]
fn detailed_summary_reports_autocorrelations_and_cross_validation() {
    let model = Dataset::simulate_reference(1, 800, 0.9).fit_auto();
    let summary = model.summary();
    let details = &summary.details[0];
    assert!(details.raw_autocorrelations[0] > 0.8, "{details:?}");
    assert!(details.whitened_autocorrelations[0].abs() < 0.1, "{details:?}");
    assert_eq!(summary.whiteness.df, summary.whiteness.lags - summary.noise.order);
    insta::assert_snapshot!("detailed_summary", mask_numbers(format!("{summary:#}")));
}

#[test]
fn ols_warns_of_autocorrelated_residuals() {
    let model = Dataset::simulate_reference(1, 400, 0.9).fit(make_options(Method::Ols));
    assert_eq!(list_warning_codes(&model)[0], "unmodelled_autocorrelation");
}

#[test]
fn ar1_forecast_is_mean_plus_decayed_residual() {
    let dataset = Dataset::simulate_reference(2, 300, 0.8).with_missing("y", |row| row >= 290);
    let model = dataset.fit(FitOptions { order: Some(1), ..make_options(Method::Ml) });
    let phi = model.summary().noise.phi.as_ref().unwrap()[0][0];
    let fitted = dataset.predict_mean(&model).value;
    for horizon in [1, 4] {
        let forecast = dataset.forecast(&model, horizon);
        let expected = build_column(300, |row| {
            let Some(origin) = row.checked_sub(horizon) else { return fitted[row] };
            let last_observed = origin.min(289);
            let residual = dataset.column("y")[last_observed] - fitted[last_observed];
            fitted[row] + phi.powi((row - last_observed) as i32) * residual
        });
        assert_close(&forecast.value, &expected, 1e-9);
        let widths = zip_with(&forecast.high, &forecast.low, |high, low| high - low);
        assert!(widths[299] > widths[289], "horizon {horizon}: {:?}", &widths[289..]);
    }
}

#[test]
fn forecast_does_not_depend_on_later_observations() {
    for dataset in [Dataset::simulate_lagged(1, 900), Dataset::simulate_reference(1, 900, 0.8)] {
        let model = dataset.fit_auto();
        let perturbed =
            dataset.clone().map_column("y", |row, y| if row >= 500 { 3.0 - 5.0 * y } else { y });
        for horizon in [1, 24] {
            let [before, after] =
                [&dataset, &perturbed].map(|dataset| dataset.forecast(&model, horizon));
            let first_affected = 500 + horizon;
            assert_eq!(before.value[..first_affected], after.value[..first_affected]);
            assert_eq!(before.high[..first_affected], after.high[..first_affected]);
            assert_ne!(before.value[first_affected], after.value[first_affected]);
        }
    }
}

#[test]
fn requested_high_order_recovers_long_lag() {
    let mut random = RandomSeries::new(1);
    let (x, mut noise) = (random.sample_uniform(2000), random.sample_ar1(2000, 0.0, 0.1));
    (100..2000).for_each(|row| noise[row] += 0.7 * noise[row - 100]);
    let y = zip_with(&x, &noise, |x, noise| 2.0 * x + noise);
    let dataset = Dataset::default().with("y", y).with("x", x);
    for method in [Method::Auto, Method::Ml] {
        let model = dataset.fit(FitOptions { order: Some(120), ..make_options(method) });
        let phi = model.summary().noise.phi.as_ref().unwrap();
        assert_eq!(phi.len(), 120);
        assert!((phi[99][0] - 0.7).abs() < 0.07, "{method}: {:?}", phi[99]);
    }
}

#[test]
fn prediction_intervals_account_for_uncertain_noise_variance() {
    let coverage = mean_over_seeds(400, |seed| {
        let mut random = RandomSeries::new(seed);
        let [x, noise, test_noise] = [0.0, 0.9, 0.0].map(|phi| random.sample_ar1(200, phi, 1.0));
        let [y, test_y] =
            [noise, test_noise].map(|noise| zip_with(&x, &noise, |x, noise| 3.0 * x + noise));
        let dataset = Dataset::default().with("y", y).with("x", x);
        compute_coverage(&dataset.predict_observations(&dataset.fit_auto()), &test_y)
    });
    assert!((0.94..0.96).contains(&coverage), "{coverage}");
}
