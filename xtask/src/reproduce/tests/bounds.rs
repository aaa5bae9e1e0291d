//! Liang and Manry's experiments.

use super::{
    assert_less, assert_near, get_cell, is_marked_as_simulated, make_small_settings, run_experiment,
};
use crate::reproduce::Settings;
use crate::reproduce::result_table::{ResultTable, row};
use rand::RngExt;

#[test]
fn damped_sine_bounds_are_learnable_but_can_exceed_mmse() {
    let settings = Settings { simulated_row_count: None, ..make_small_settings(1) };
    let [amplitude, tau, total] =
        ["crb-fig1", "crb-fig2", "crb-fig3"].map(|name| run_experiment(name, &settings).csv);
    let get_value = |table: &ResultTable, order: &str, input_count: usize, column: &str| {
        get_cell(table, &row![order, input_count], column)
    };
    assert_eq!(tau.get_column(&row!["greedy"], "added"), [7.0, 2.0, 5.0, 6.0, 3.0, 4.0, 1.0, 8.0]);
    // Reference values from crbound's fixture, by Gauss-Legendre quadrature and 100,000 samples.
    assert_near(get_value(&tau, "greedy", 8, "bound_exact"), 1.65, 0.005);
    assert_near(get_value(&tau, "greedy", 8, "mmse"), 1.92, 0.05);
    let get_natural = |column| get_value(&amplitude, "natural", 3, column);
    assert_less(1.03 * get_natural("mmse"), get_natural("bound_exact"));

    for input_count in 1..=8 {
        for table in [&amplitude, &tau] {
            let get_greedy = |column| get_value(table, "greedy", input_count, column);
            for fitted_bound in ["bound_polynomial", "bound_perceptron"] {
                assert_near(get_greedy(fitted_bound) / get_greedy("bound_exact"), 1.0, 0.12);
            }
            assert_less(get_greedy("van_trees"), get_greedy("mmse"));
            assert_less(get_greedy("mmse"), get_greedy("network"));
        }
        let get_exact = |table, order| get_value(table, order, input_count, "bound_exact");
        assert_near(
            get_exact(&total, "greedy"),
            get_exact(&amplitude, "greedy") + get_exact(&tau, "greedy"),
            1e-12,
        );
        assert_less(get_exact(&total, "greedy"), get_exact(&total, "natural") + 1e-12);
    }
}

#[test]
fn greedy_bound_is_below_natural_bound_and_test_error() {
    let output = run_experiment(
        "crb-table",
        &Settings { simulated_row_count: Some(300), ..make_small_settings(1) },
    );
    assert!(is_marked_as_simulated(&output));
    for input_count in 1..=16usize {
        let get_value = |column| get_cell(&output.csv, &row![input_count], column);
        assert_less(get_value("bound"), get_value("natural_bound") * (1.0 + 1e-9));
        assert_less(get_value("bound"), get_value("test"));
    }
}

#[test]
fn noise_free_bound_measures_lack_of_fit() {
    let mut rng = make_small_settings(1).make_rng(0);
    let mut data_table = ResultTable::new("", ["a", "b", "u", "v", "w"]);
    for _ in 0..500 {
        let [a, b] = [(); 2].map(|()| rng.random_range(0.1..2.0f64));
        data_table.push(row![a, b, a.ln(), (a + b).sqrt(), (a * b).ln()]);
    }
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("exact.csv");
    std::fs::write(&path, data_table.to_csv().unwrap()).unwrap();

    let columns = ["a".into(), "b".into()];
    let output = run_experiment(
        "crb-table",
        &Settings { data: Some(&path), columns: &columns, ..make_small_settings(1) },
    );
    assert!(!is_marked_as_simulated(&output));
    let bounds_by_degree = &output.summary[1].get_column(&[], "bound on all inputs")[..8];
    assert!(bounds_by_degree.array_windows().all(|[a, b]| *b < 0.6 * a), "{bounds_by_degree:?}");
    let get_value = |column| get_cell(&output.csv, &row![3usize], column);
    assert_less(get_value("test"), get_value("bound"));
}
