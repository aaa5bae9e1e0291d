//! Error and coverage when the model is correctly specified.

use crate::scores::*;
use crate::simulation::*;
use hueless::{Method, PredictOptions};

define_scores!(MethodComparison { candidate: FitScores, baseline: FitScores });

fn compare_methods(dataset: &Dataset, candidate: Method, baseline: Method) -> MethodComparison {
    let score = |method| score_against_truth(&dataset.fit(make_options(method)));
    MethodComparison { candidate: score(candidate), baseline: score(baseline) }
}

#[test]
fn ml_has_quarter_of_ols_mse_and_nominal_coverage() {
    let scores = mean_over_seeds(200, |seed| {
        compare_methods(&Dataset::simulate_reference(seed, 1000, 0.9), Method::Ml, Method::Ols)
    });
    assert!(scores.candidate.mse <= scores.baseline.mse / 4.0, "{scores:?}");
    assert!((0.91..=0.98).contains(&scores.candidate.coverage), "{scores:?}");
}

#[test]
fn auto_fit_matches_ml_mse() {
    for phi in [0.5, 0.9] {
        let scores = mean_over_seeds(40, |seed| {
            let dataset = Dataset::simulate_reference(1000 + seed, 1000, phi);
            compare_methods(&dataset, Method::Auto, Method::Ml)
        });
        assert!(scores.candidate.mse <= 1.1 * scores.baseline.mse, "phi = {phi}: {scores:?}");
    }
}

#[test]
fn auto_fit_matches_ml_mse_with_correlated_outputs() {
    let scores = mean_over_seeds(20, |seed| {
        let mut random = RandomSeries::new(seed);
        let [shared, independent] = [0.5, 0.15].map(|std_dev| random.sample_ar1(600, 0.8, std_dev));
        let dataset = Dataset::simulate_surface(&mut random, &shared);
        let y2 =
            build_column(600, |row| dataset.column("x1")[row] + shared[row] + independent[row]);
        compare_methods(&dataset.with("y2", y2), Method::Auto, Method::Ml)
    });
    assert!(scores.candidate.mse <= 1.1 * scores.baseline.mse, "{scores:?}");
}

#[test]
fn two_stage_has_lower_mse_than_ols() {
    let scores = mean_over_seeds(8, |seed| {
        compare_methods(&Dataset::simulate_reference(seed, 600, 0.9), Method::TwoStage, Method::Ols)
    });
    assert!(scores.candidate.mse < 0.6 * scores.baseline.mse, "{scores:?}");
}

#[test]
fn auto_fit_selects_white_noise_and_linear_models() {
    define_scores!(SelectionRates { white_noise, linear });
    let rates = mean_over_seeds(60, |seed| {
        let white_noise_model = Dataset::simulate_reference(seed, 500, 0.0).fit_auto();
        let mut random = RandomSeries::new(seed);
        let x = random.sample_uniform(500);
        let linear_model = Dataset::default()
            .with("y", zip_with(&x, &random.sample_ar1(500, 0.7, 0.5), |x, noise| 2.0 * x + noise))
            .with("x1", x)
            .with("x2", random.sample_uniform(500))
            .with_time()
            .fit_auto();
        SelectionRates {
            white_noise: f64::from(white_noise_model.summary().noise.order == 0),
            linear: f64::from(linear_model.summary().hidden_units == 0),
        }
    });
    assert!(rates.white_noise >= 0.9 && rates.linear >= 0.9, "{rates:?}");
}

#[test]
fn linear_white_noise_intervals_match_closed_form() {
    /// The 0.975 quantile of Student's t with 10 degrees of freedom.
    const T_QUANTILE: f64 = 2.228_138_852;
    let mut random = RandomSeries::new(1);
    let x = random.sample_uniform(12);
    let model = Dataset::default()
        .with("y", zip_with(&x, &random.sample_ar1(12, 0.0, 0.3), |x, noise| x + noise))
        .with("x", x.clone())
        .fit(make_linear_options(0));
    let table = Dataset::default().with("x", [3.0]).to_table();
    let prediction = model.predict(&table, PredictOptions::default()).unwrap();
    let (x_mean, variance) = (mean(x.clone()), model.summary().noise.sigma[0][0] * 12.0 / 10.0);
    let leverage =
        (1.0 + (3.0 - x_mean).powi(2) / mean(x.iter().map(|x| (x - x_mean).powi(2)))) / 12.0;
    let output = &prediction.outputs[0];
    let half_widths =
        [&output.curve, &output.observation].map(|interval| interval.high[0] - interval.value[0]);
    let expected = [leverage, 1.0 + leverage].map(|factor| T_QUANTILE * (variance * factor).sqrt());
    assert_close(&half_widths, &expected, 1e-4);
    assert_eq!(prediction.outside_range, [true]);
}

#[test]
fn prediction_and_forecast_intervals_have_nominal_coverage() {
    define_scores!(Coverage { prediction, forecast });
    let coverage = mean_over_seeds(30, |seed| {
        let model = Dataset::simulate_reference(seed, 500, 0.8).fit_auto();
        let test_data = Dataset::simulate_reference(500 + seed, 1000, 0.8);
        let y = test_data.column("y");
        Coverage {
            prediction: compute_coverage(&test_data.predict_observations(&model), y),
            forecast: compute_coverage(&test_data.forecast(&model, 1), y),
        }
    });
    assert!((0.93..=0.97).contains(&coverage.prediction), "{coverage:?}");
    assert!((0.93..=0.97).contains(&coverage.forecast), "{coverage:?}");
}
