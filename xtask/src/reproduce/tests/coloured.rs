//! Hosseini & Jutten's experiments.

use super::{
    assert_less, assert_near, get_cell, is_marked_as_simulated, make_small_settings, run_experiment,
};
use crate::reproduce::Settings;
use crate::reproduce::result_table::row;
use crate::reproduce::sample::Sample;
use std::assert_matches;

/// Returns one summary value of the single-run experiment `name`, averaged over 20 seeds.
fn mean_over_seeds(name: &str, estimator: &str, column: &str) -> f64 {
    let run_seed = |seed| {
        get_cell(
            &run_experiment(name, &Settings { seed, ..make_small_settings(1) }).summary[0],
            &row![estimator],
            column,
        )
    };
    Sample::collect(0..20, run_seed).mean()
}

#[test]
fn fig3_noise_is_autocorrelated() {
    // At 100 rows the sample autocorrelation is biased down by about (1 + 4φ) / N.
    assert_near(mean_over_seeds("fig3", "lag-1 autocorrelation", "ours"), 0.9, 0.05);
}

#[test]
fn fig4_noise_models_reduce_offset_free_error() {
    let get_error = |estimator| mean_over_seeds("fig4", estimator, "mse_offset_free");
    let ols = get_error("ols");
    for estimator in ["gls", "two-stage", "ml"] {
        assert_less(get_error(estimator), 0.5 * ols);
    }
}

#[test]
fn fig5_converges_to_optimum_and_true_phi() {
    let fig5 = run_experiment("fig5", &make_small_settings(1));
    let (costs, phis) = (fig5.csv.get_column(&[], "cost"), fig5.csv.get_column(&[], "phi"));
    assert!(costs.array_windows().all(|[a, b]| *b <= a + 1e-6), "{costs:?}");
    let minimum = get_cell(&fig5.summary[0], &row!["Levenberg-Marquardt"], "cost");
    assert_near(costs[costs.len() - 1], minimum, 0.01);
    assert_less(phis[0], 0.5);
    assert_near(phis[phis.len() - 1], 0.95, 0.15);
}

#[test]
fn fig6_noise_models_reduce_error_to_offset_variance() {
    let fig6 = run_experiment("fig6", &make_small_settings(40));
    let csv = fig6.csv.to_csv().unwrap();
    assert_eq!(csv.lines().next(), Some("sweep,value,estimator,mean,std,mean_offset_free"));
    let get_value = |sweep: &str, value: f64, estimator: &str, column: &str| {
        get_cell(&fig6.summary[0], &row![sweep, value, estimator], column)
    };
    assert_near(
        get_value("phi", 0.0, "ml", "mean") / get_value("phi", 0.0, "ols", "mean"),
        1.0,
        0.05,
    );
    for (sweep, value) in [("phi", 0.95), ("n", 20.0), ("n", 500.0), ("snr", 10.0)] {
        for estimator in ["gls", "two-stage", "ml"] {
            let get_offset_free_error =
                |estimator| get_value(sweep, value, estimator, "mean_offset_free");
            assert_less(get_offset_free_error(estimator), 0.6 * get_offset_free_error("ols"));
        }
    }
    // The variance of the GLS estimate of a constant under this noise, which bounds the offset
    // error.
    let (phi, variance) = (0.95f64, 0.0201f64.powi(2));
    let offset = variance / (1.0 - phi * phi + 99.0 * (1.0 - phi).powi(2));
    let get_gls = |column| get_value("phi", phi, "gls", column);
    assert_near(get_gls("mean") - get_gls("mean_offset_free"), offset, 3.5 * get_gls("se"));
}

#[test]
fn fig7_ml_outperforms_ols() {
    let table = run_experiment("fig7", &make_small_settings(20)).csv;
    assert_matches!(get_cell(&table, &row!["ml"], "beats_ols"), 0.7..);
    let get_offset_free_error =
        |estimator: &str| get_cell(&table, &row![estimator], "mean_offset_free");
    assert_less(get_offset_free_error("ml"), 0.2 * get_offset_free_error("ols"));
}

#[test]
fn fig8_both_estimators_overfit_noise() {
    let table = run_experiment("fig8", &make_small_settings(1)).csv;
    let compute_training_mse = |name: &str| {
        let pairs = table.get_column(&[], name).into_iter().zip(table.get_column(&[], "y"));
        Sample::collect(pairs, |(fitted, y)| (fitted - y).powi(2)).mean()
    };
    assert_less(compute_training_mse("ols"), compute_training_mse("ml"));
    assert_less(compute_training_mse("ml"), compute_training_mse("target"));
}

#[test]
fn table1_underestimates_noise_unless_inputs_are_shuffled() {
    let table = run_experiment("table1", &make_small_settings(20)).csv;
    let get_mean = |inputs: &str, quantity: &str| get_cell(&table, &row![inputs, quantity], "mean");
    assert_near(get_mean("ramp", "phi1"), 0.66, 0.09);
    assert_less(get_mean("ramp", "sigma1"), 0.2);
    assert_less(get_mean("ramp", "sigma12"), 0.03);
    assert_near(get_mean("shuffled", "phi1"), 0.95, 0.06);
    assert_less(
        get_mean("shuffled", "ml_offset_free"),
        0.2 * get_mean("shuffled", "ols_offset_free"),
    );
}

#[test]
fn fig9_only_whiteness_rule_underfits() {
    let table = run_experiment("fig9", &make_small_settings(30)).csv;
    let get_value =
        |inputs: &str, rule: &str, column: &str| get_cell(&table, &row![inputs, rule], column);
    assert_less(0.8, get_value("independent", "whiteness", "underfit"));
    assert_less(0.5, get_value("sorted", "whiteness", "underfit"));
    for rule in ["whiteness-in-x", "bic", "evidence"] {
        assert_matches!(get_value("independent", rule, "underfit"), 0.0..=0.1, "{rule}");
        assert_eq!(get_value("independent", rule, "commonest_size"), 5.0, "{rule}");
    }
}

#[test]
fn fig1_ml_whitens_autocorrelated_residuals() {
    let fig1 = run_experiment("fig1", &make_small_settings(1));
    assert!(is_marked_as_simulated(&fig1));
    assert_less(0.5, fig1.csv.get_column(&[], "ols")[0]);
    for correlation in fig1.csv.get_column(&[], "ml_whitened") {
        assert_less(correlation.abs(), 0.07);
    }
}

#[test]
fn fig10_fit_increases_with_both_inputs() {
    let fig10 = run_experiment("fig10", &make_small_settings(1));
    assert!(is_marked_as_simulated(&fig10));
    for input in ["heart rate", "activity"] {
        let sections = fig10.csv.get_column(&row![input], "ml");
        sections.chunks(40).for_each(|fitted| assert_less(fitted[0] + 0.3, fitted[39]));
    }
    let get_training_error =
        |estimator: &str| get_cell(&fig10.summary[0], &row![estimator], "training");
    assert_less(get_training_error("ols"), get_training_error("ml"));
}

#[test]
fn table2_ml_has_higher_training_and_lower_test_error() {
    let table2 = run_experiment("table2", &make_small_settings(10));
    assert!(is_marked_as_simulated(&table2));
    for unit_count in 1..=10usize {
        let get_value =
            |estimator: &str, column| get_cell(&table2.csv, &row![unit_count, estimator], column);
        assert_less(get_value("ols", "training"), get_value("ml", "training"));
        assert_less(get_value("ml", "median_test"), get_value("ols", "median_test"));
    }
}
