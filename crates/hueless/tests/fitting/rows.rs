//! Gaps, series, time grids, and invariance to row order, units and thread count.

use crate::scores::*;
use crate::simulation::*;
use faer::{Col, Mat, Side, linalg::solvers::Solve};
use hueless::{Control, ErrorKind, FitOptions, Hint, Method, Model};
use proptest::prelude::{Just, Strategy, prop_assert_eq, proptest};
use rand::seq::SliceRandom;
use std::f64::consts::TAU;
use std::ops::ControlFlow;

/// Computes the log-likelihood of the AR(1) noise of `model` from its dense covariance matrix.
fn compute_dense_log_likelihood(dataset: &Dataset, model: &Model) -> f64 {
    let noise = &model.summary().noise;
    let (phi, times) = (noise.phi.as_ref().unwrap()[0][0], dataset.column("t"));
    let row_count = times.len();
    let is_same_series = |i: usize, j: usize| {
        !dataset.has_column("s") || dataset.column("s")[i] == dataset.column("s")[j]
    };
    let covariance = Mat::from_fn(row_count, row_count, |i, j| {
        f64::from(is_same_series(i, j)) * noise.sigma[0][0] / (1.0 - phi * phi)
            * phi.powi((times[i] - times[j]).abs() as i32)
    });
    let cholesky = covariance.llt(Side::Lower).unwrap();
    let fitted = dataset.predict_mean(model).value;
    let residuals = Col::from_fn(row_count, |row| dataset.column("y")[row] - fitted[row]);
    let log_determinant: f64 = (0..row_count).map(|row| 2.0 * cholesky.L()[(row, row)].ln()).sum();
    let quadratic_form = residuals.transpose() * cholesky.solve(&residuals);
    -0.5 * (row_count as f64 * TAU.ln() + log_determinant + quadratic_form)
}

fn fit_log_likelihood(dataset: &Dataset, order: usize) -> f64 {
    dataset.fit(make_linear_options(order)).summary().log_likelihood
}

#[test]
fn absent_rows_and_missing_outputs_give_dense_likelihood() {
    let complete = Dataset::simulate_reference(1, 200, 0.8);
    let is_missing = |row: usize| row % 7 == 3 || (50..70).contains(&row);
    let absent_rows = complete.select_rows((0..200).filter(|&row| !is_missing(row)));
    let missing_outputs = complete.with_missing("y", is_missing);
    let without_time = missing_outputs.clone().without("t");
    let expected =
        compute_dense_log_likelihood(&absent_rows, &absent_rows.fit(make_linear_options(1)));
    let actual =
        [absent_rows, missing_outputs, without_time].map(|dataset| fit_log_likelihood(&dataset, 1));
    assert_close(&actual, &[expected; 3], 1e-7);
}

#[test]
fn rows_with_missing_input_are_gaps_with_nan_predictions() {
    let dataset = Dataset::simulate_reference(2, 100, 0.8).with_missing("x2", |row| row % 20 == 5);
    let model = dataset.fit_auto();
    let summary = model.summary();
    assert_eq!((summary.rows_used, summary.gaps), (95, 5));
    assert_eq!((summary.missing[0].column.as_str(), summary.missing[0].rows), ("x2", 5));
    let fitted = dataset.predict_mean(&model).value;
    assert_eq!(fitted.len(), 100);
    assert_eq!(Vec::from_iter((0..100).filter(|&row| fitted[row].is_nan())), [5, 25, 45, 65, 85]);
}

#[test]
fn series_of_any_length_and_order_are_independent() {
    let labels =
        build_column(150, |row| [0, 70, 71, 73].partition_point(|&start| start <= row) as f64);
    let dataset = Dataset::simulate_reference(3, 150, 0.8).with("s", labels);
    let model = dataset.fit(make_linear_options(1));
    let expected = compute_dense_log_likelihood(&dataset, &model);
    assert_close(&[model.summary().log_likelihood], &[expected], 1e-7);
    assert_eq!(model.summary().series, 4);
    let relabelled = dataset.clone().map_column("s", |_, label| 9.0 - label);
    assert_close(&[fit_log_likelihood(&relabelled, 3)], &[fit_log_likelihood(&dataset, 3)], 1e-5);
}

#[test]
fn shuffled_and_reversed_rows_give_same_model() {
    let dataset = Dataset::simulate_reference(4, 300, 0.8);
    let mut permutation = Vec::from_iter(0..300);
    permutation.shuffle(&mut RandomSeries::new(0).rng);
    for permuted in [dataset.select_rows(permutation), dataset.select_rows((0..300).rev())] {
        assert_eq!(permuted.fit_auto(), dataset.fit_auto());
    }
}

proptest! {
    #![proptest_config(make_proptest_config(16))]

    #[test]
    fn linear_fit_is_invariant_to_row_order(
        seed: u64,
        permutation in Just(Vec::from_iter(0..100usize)).prop_shuffle(),
    ) {
        let dataset = Dataset::simulate_reference(seed, 100, 0.8);
        let options = make_linear_options(1);
        prop_assert_eq!(dataset.select_rows(permutation).fit(options.clone()), dataset.fit(options));
    }
}

#[test]
fn few_repeated_times_are_counted_and_many_are_rejected() {
    let dataset = Dataset::simulate_reference(5, 200, 0.8);
    let model =
        dataset.clone().map_column("t", |row, time| if row == 50 { 49.0 } else { time }).fit_auto();
    assert_eq!((model.summary().repeated_times, model.summary().rows_used), (1, 200));
    let error =
        dataset.map_column("t", |_, time| time % 100.0).try_fit(FitOptions::default()).unwrap_err();
    insta::assert_snapshot!(error, @"100 rows repeat a time, such as 0 at row 1 and row 101");
    assert_eq!(error.hint(), Some(&Hint::SpecifySeries));
}

#[test]
fn irregular_times_get_continuous_noise_in_any_unit() {
    let uniform = RandomSeries::new(6).sample_uniform(40_000);
    let dataset = Dataset::simulate_reference(6, 40_000, (-1.0f64 / 100.0).exp())
        .select_rows((0..40_000).filter(|&row| uniform[row] < 0.03));
    let options = FitOptions { hidden: Some(3), ..make_options(Method::Ml) };
    let seconds_model = dataset.fit(options.clone());
    let hours_model = dataset.clone().map_column("t", |_, time| time / 3600.0).fit(options.clone());
    let noise = &seconds_model.summary().noise;
    assert_eq!(noise.phi, None);
    assert!((70.0..140.0).contains(&noise.time_constant.as_ref().unwrap()[0]), "{noise:?}");
    assert!(noise.white_share.as_ref().unwrap()[0] < 0.1, "{noise:?}");
    let expected = dataset.predict_mean(&seconds_model).value;
    assert_close(&dataset.predict_mean(&hours_model).value, &expected, 1e-5);
    let error = dataset.try_fit(FitOptions { order: Some(2), ..options }).unwrap_err();
    insta::assert_snapshot!(error, @"the times are uneven, so the noise is AR(1) in continuous time and order must be at most 1, got 2");
}

#[test]
fn clock_jitter_and_calendar_months_are_regular() {
    let dataset = Dataset::simulate_reference(7, 120, 0.8);
    let jitter = RandomSeries::new(7).sample_uniform(120);
    let compute_month_start = |month_index: usize| {
        jiff::civil::date(2020 + month_index as i16 / 12, 1 + (month_index % 12) as i8, 1)
            .duration_since(jiff::civil::date(1970, 1, 1))
            .as_secs_f64()
    };
    let jittered = dataset.clone().map_column("t", |row, time| 60.0 * time + 3.0 * jitter[row]);
    let monthly = dataset.clone().map_column("t", |row, _| compute_month_start(row));
    let actual = [jittered, monthly].map(|dataset| fit_log_likelihood(&dataset, 2));
    assert_close(&actual, &[fit_log_likelihood(&dataset, 2); 2], 1e-9);
}

#[test]
fn predictions_are_equivariant_to_units() {
    let dataset = Dataset::simulate_reference(8, 400, 0.8);
    let expected = dataset.predict_mean(&dataset.fit_auto()).value;
    for (factor, shift) in [(1e6, 0.0), (1e-6, 0.0), (1.0, 1e9)] {
        let convert_units = |_, value: f64| factor * value + shift;
        let converted =
            dataset.clone().map_column("x1", convert_units).map_column("y", convert_units);
        let fitted = converted.predict_mean(&converted.fit_auto()).value;
        let actual = Vec::from_iter(fitted.iter().map(|y| (y - shift) / factor));
        assert_close(&actual, &expected, if shift == 0.0 { 1e-7 } else { 1e-3 });
    }
}

#[test]
fn model_is_independent_of_thread_count() {
    let dataset = Dataset::simulate_lagged(1, 9000);
    let [serial, parallel] = [1, 3].map(|thread_count| {
        let control = Control { threads: Some(thread_count), progress: None };
        dataset.fit_with_control(FitOptions::default(), control).unwrap()
    });
    assert_eq!(serial, parallel);
}

#[test]
fn progress_callback_cancels_fit() {
    let columns = hueless::Columns { outputs: vec!["y".into()], ..Default::default() };
    let options = FitOptions { columns, ..FitOptions::default() };
    let control = Control { threads: None, progress: Some(&|_| ControlFlow::Break(())) };
    let table = Dataset::simulate_reference(1, 100, 0.5).to_table();
    assert_eq!(hueless::fit(&table, &options, control).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn zero_inflated_and_sparse_outputs_are_not_cumulative() {
    let mut random = RandomSeries::new(1);
    let x = random.sample_ar1(3000, 0.9, 1.0);
    let [uniform, sizes] = [(); 2].map(|()| random.sample_uniform(3000));
    let zero_inflated =
        build_column(3000, |row| if uniform[row] < 0.04 { sizes[row] } else { 0.0 });
    let sparse =
        build_column(3000, |row| if uniform[row] < 0.02 { x[row] + sizes[row] } else { f64::NAN });
    for y in [zero_inflated, sparse] {
        let dataset = Dataset::default().with("y", y).with("x", x.clone()).with_time();
        assert_eq!(dataset.fit(make_linear_options(0)).options().cumulative, [""; 0]);
    }
}
