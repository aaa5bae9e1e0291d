//! Selecting lags and moving averages of the inputs.

mod common;

use common::*;
use crbound::{Analysis, Dependence, LagFeature, Options, Past};
use faer::Mat;
use insta::assert_snapshot;
use ml_train::select_rows;

const ROW_COUNT: usize = 2000;

fn find_features(theta: &Mat<f64>, x: &Mat<f64>, time_deltas: &[f64]) -> Past {
    Past::find(theta.as_ref(), x.as_ref(), time_deltas, &Options::default()).unwrap()
}

/// Returns the selected features, and the analysis with each input and its features as one group.
fn analyse_with_features(theta: &Mat<f64>, x: &Mat<f64>, time_deltas: &[f64]) -> (Past, Analysis) {
    let past = find_features(theta, x, time_deltas);
    let mut groups: Vec<Vec<usize>> = (0..x.ncols()).map(|input| vec![input]).collect();
    for (index, feature) in past.features.iter().enumerate() {
        groups[feature.input].push(x.ncols() + index);
    }
    let options = Options { groups, dependence: Some(Dependence::Serial), ..Options::default() };
    let x = concat_columns(&[&select_rows(x.as_ref(), &past.rows), &past.values]);
    let analysis = analyse_checked(&select_rows(theta.as_ref(), &past.rows), &x, &options);
    (past, analysis)
}

fn make_lag(input: usize, lag: usize) -> LagFeature {
    LagFeature { input, time_constant: None, lag }
}

/// Returns column `input` delayed by `lag` rows, wrapping around at the start.
fn rotate_column(x: &Mat<f64>, input: usize, lag: usize) -> Mat<f64> {
    Mat::from_fn(x.nrows(), 1, |row, _| x[((row + x.nrows() - lag) % x.nrows(), input)])
}

#[test]
fn find_selects_dead_time() {
    for dead_time in [2, 12, 70] {
        let mut sampler = Sampler::new(dead_time as u64);
        let x = sampler.draw_normal(ROW_COUNT, 3);
        let theta = rotate_column(&x, 0, 0) * 0.5 + rotate_column(&x, 1, dead_time) * 3.0;
        let (past, analysis) = analyse_with_features(
            &(theta + sampler.draw_normal(ROW_COUNT, 1) * 0.2),
            &x,
            &[1.0; ROW_COUNT],
        );
        assert_eq!(
            (past.features, past.rows),
            (vec![make_lag(1, dead_time)], Vec::from_iter(dead_time..ROW_COUNT))
        );
        assert_eq!((get_order(&analysis), analysis.sufficient), (vec![1, 3, 0, 2], 2));
        assert_close(&unwrap_values(&analysis.steps[0].lower_bound), &[0.29], 0.1);
        assert_close(&get_final_bounds(&analysis), &[0.04], 0.1);
        assert_close(
            &[get_final_error(&analysis), analysis.noise_floor[0].estimate],
            &[0.04; 2],
            0.15,
        );
    }
}

#[test]
fn lower_bound_matches_kalman_filter_variance() {
    let mut sampler = Sampler::new(0);
    let theta = apply_ar1(sampler.draw_normal(8000, 1), 0.9);
    let x = &theta + sampler.draw_normal(8000, 1);
    let kalman_variance = (0..200).fold(1.0, |variance: f64, _| {
        let predicted = 0.81 * variance + 0.19;
        predicted / (predicted + 1.0)
    });
    assert!(
        kalman_variance < 0.31,
        "{kalman_variance} must be well below the single-row MMSE of 0.5"
    );
    let (_, analysis) = analyse_with_features(&theta, &x, &[1.0; 8000]);
    assert_close(&get_final_bounds(&analysis), &[kalman_variance], 0.07);
}

#[test]
fn find_captures_first_order_plus_dead_time_response() {
    let mut sampler = Sampler::new(0);
    let x = sampler.draw_normal(ROW_COUNT, 2);
    let theta = apply_ar1(rotate_column(&x, 1, 12), 0.9) + sampler.draw_normal(ROW_COUNT, 1) * 0.2;
    let (past, analysis) = analyse_with_features(&theta, &x, &[1.0; ROW_COUNT]);
    assert!(
        past.is_complete && past.features.iter().all(|feature| feature.input == 1),
        "{:?}",
        past.features
    );
    assert_close(&[get_final_error(&analysis)], &[0.04], 0.2);
}

#[test]
fn find_selects_lag_in_square_or_interaction() {
    let mut sampler = Sampler::new(0);
    let x = sampler.draw_normal(ROW_COUNT, 2);
    let noise = sampler.draw_normal(ROW_COUNT, 1) * 0.2;
    let lagged = rotate_column(&x, 1, 5);
    let product = Mat::from_fn(ROW_COUNT, 1, |row, _| x[(row, 0)] * lagged[(row, 0)]);
    for signal in [map_entries(&lagged, |value| value * value), product] {
        assert_eq!(
            find_features(&(signal + &noise), &x, &[1.0; ROW_COUNT]).features,
            [make_lag(1, 5)]
        );
    }
}

#[test]
fn lags_count_time_steps_within_series() {
    let mut sampler = Sampler::new(0);
    let x = sampler.draw_normal(ROW_COUNT, 1);
    let mut theta = rotate_column(&x, 0, 3) + sampler.draw_normal(ROW_COUNT, 1) * 0.1;
    // Series of 50 rows, each with a row missing, and a target in every second row.
    (0..ROW_COUNT).step_by(2).for_each(|row| theta[(row, 0)] = f64::NAN);
    let rows: Vec<usize> = (0..ROW_COUNT).filter(|row| row % 50 != 20).collect();
    let get_time_delta = |row: &usize| match row % 50 {
        0 => f64::INFINITY,
        21 => 2.0,
        _ => 1.0,
    };
    let time_deltas: Vec<f64> = rows.iter().map(get_time_delta).collect();
    let past = find_features(
        &select_rows(theta.as_ref(), &rows),
        &select_rows(x.as_ref(), &rows),
        &time_deltas,
    );
    assert_eq!(past.features, [make_lag(0, 3)]);
    let expected = (1..ROW_COUNT).step_by(2).filter(|row| row % 50 >= 3 && row % 50 != 23);
    assert_eq!(
        Vec::from_iter(past.rows.iter().map(|&index| rows[index])),
        Vec::from_iter(expected)
    );
}

#[test]
fn lags_are_interpolated_at_irregular_times() {
    let mut sampler = Sampler::new(0);
    let time_deltas = sampler.draw_uniform(ROW_COUNT, &[(0.4, 1.6)]).col_as_slice(0).to_vec();
    let times = Mat::from_fn(ROW_COUNT, 1, |row, _| time_deltas[..=row].iter().sum::<f64>());
    let sum_sines =
        |time: f64| (1..12).map(|k| (0.17 * f64::from(k).sqrt() * time).sin()).sum::<f64>();
    let theta =
        map_entries(&times, |time| sum_sines(time - 6.0)) + sampler.draw_normal(ROW_COUNT, 1) * 0.3;
    let (_, analysis) =
        analyse_with_features(&theta, &map_entries(&times, sum_sines), &time_deltas);
    assert_close(&[get_final_error(&analysis)], &[0.09], 0.15);
}

#[test]
fn autocorrelated_noise_gives_few_false_positives() {
    let selects_features = |&seed: &u64| {
        let mut sampler = Sampler::new(seed);
        let x = apply_ar1(sampler.draw_normal(1000, 3), 0.9);
        let theta = rotate_column(&x, 0, 0) + apply_ar1(sampler.draw_normal(1000, 1), 0.9) * 0.5;
        !find_features(&theta, &x, &[1.0; 1000]).features.is_empty()
    };
    let false_positive_count = (0..100).filter(selects_features).count();
    println!("{false_positive_count} of 100");
    assert!(false_positive_count <= 10, "{false_positive_count} of 100");
}

#[test]
fn feature_limit_marks_result_incomplete() {
    let mut sampler = Sampler::new(0);
    let x = sampler.draw_normal(ROW_COUNT, 1);
    let theta = (1..=45).fold(Mat::zeros(ROW_COUNT, 1), |sum, k| {
        sum + rotate_column(&x, 0, 2 * k) * if k % 3 == 0 { -1.0 } else { 1.0 }
    });
    let (past, mut analysis) = analyse_with_features(&theta, &x, &[1.0; ROW_COUNT]);
    assert!(!past.is_complete, "{:?}", past.features);
    assert_less(0.0, analysis.noise_floor[0].low);
    analysis.invalidate_for_lag_limit();
    assert_eq!((get_last_step(&analysis).lower_bound[0], analysis.noise_floor[0].low), (None, 0.0));
}

#[test]
fn find_keeps_rows_of_degenerate_data() {
    for row_count in [4, 5, 12, 40] {
        let mut sampler = Sampler::new(0);
        let (noise, zeros) = (sampler.draw_normal(row_count, 30), Mat::zeros(row_count, 2));
        for time_delta in [0.0, 1.0, 1e30, f64::INFINITY] {
            for (theta, x) in [(&zeros, &noise), (&noise, &zeros), (&noise, &noise)] {
                let past = find_features(theta, x, &vec![time_delta; row_count]);
                assert!(past.values.is_all_finite() && past.rows.len() >= 4, "{past:?}");
            }
        }
    }
    let x = Sampler::new(0).draw_normal(9, 1);
    let error = Past::find(x.as_ref(), x.as_ref(), &[-1.0; 9], &Options::default()).unwrap_err();
    assert_snapshot!(error, @"time_deltas[0] must be non-negative, got -1");
}
