//! Compares REML fits with statsmodels' MixedLM and UnobservedComponents.

use faer::{Mat, mat};
use ml_train::{Data, MixedFit, MixedModel};
use noise_ar::{ArNoise, LocalLinearTrend, Noise, Sampling, StructuredNoise};
use serde_json::Value;

/// Returns the fixture case `name`, and the fit of y on x and an intercept from these initial
/// variances.
fn fit_case(
    name: &str,
    trend: LocalLinearTrend,
    random_effect_variances: Vec<f64>,
) -> (Value, MixedFit) {
    let cases: Value = serde_json::from_str(include_str!("fixtures/mixed.json")).unwrap();
    let case = cases[name].clone();
    let [labels, x, y] = ["series", "x", "y"]
        .map(|key| serde_json::from_value::<Vec<f64>>(case[key].clone()).unwrap());
    let time_deltas = (0..y.len())
        .map(|row| if row > 0 && labels[row] == labels[row - 1] { 1.0 } else { f64::INFINITY });
    let design = Mat::from_fn(y.len(), 2, |row, column| [x[row], 1.0][column]);
    let loadings =
        Mat::from_fn(y.len(), random_effect_variances.len(), |row, column| [1.0, x[row]][column]);
    let data = Data::new(
        design,
        Mat::from_fn(y.len(), 1, |row, _| y[row]),
        Sampling::from_time_deltas(time_deltas.collect(), 1).unwrap(),
    )
    .unwrap();
    let white = Noise::from(ArNoise::white(mat![[1.0]]).unwrap());
    let start = StructuredNoise { trend, random_effect_variances, ..white.into() };
    (case, MixedModel { data: &data, loadings: loadings.as_ref() }.fit(&start, 100, 1e-10).unwrap())
}

#[track_caller]
fn assert_near(actual: f64, expected: &Value) {
    assert!(
        (actual / expected.as_f64().unwrap() - 1.0).abs() < 1e-3,
        "expected {expected}, got {actual}"
    );
}

#[test]
fn random_effects_match_mixed_lm() {
    let (case, fit) = fit_case("random_effects", LocalLinearTrend::default(), vec![0.01, 30.0]);
    assert_near(fit.coefficients[0], &case["slope"]);
    for (index, actual) in [
        fit.noise.stationary.variance(0),
        fit.noise.random_effect_variances[0],
        fit.noise.random_effect_variances[1],
    ]
    .into_iter()
    .enumerate()
    {
        assert_near(actual, &case["variances"][index]);
    }
    let (actual, expected) = (fit.log_likelihood, case["log_likelihood"].as_f64().unwrap());
    assert!((actual - expected).abs() < 1e-5, "expected {expected}, got {actual}");
}

#[test]
fn local_level_matches_unobserved_components() {
    let (case, fit) = fit_case(
        "local_level",
        LocalLinearTrend { level_variance: 1e-3, ..LocalLinearTrend::default() },
        Vec::new(),
    );
    assert_near(fit.coefficients[0], &case["slope"]);
    assert_near(fit.covariance_factor.row(0).norm_l2(), &case["error"]);
    assert_near(fit.noise.stationary.variance(0), &case["variances"][0]);
    assert_near(fit.noise.trend.level_variance, &case["variances"][1]);
}
