//! Imputation of missing outputs from the observations on both sides.

use crate::scores::*;
use crate::simulation::*;
use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};
use hueless::{FitOptions, IntervalEstimates, Method, Model, Warning};

fn impute(model: &Model, dataset: &Dataset) -> IntervalEstimates {
    model.fill(&dataset.to_table(), 0.95).unwrap().outputs.remove(0)
}

/// Scores `estimates` against the `y` of `complete`, on the rows that pass `is_scored`.
fn score_rows(
    estimates: &IntervalEstimates,
    complete: &Dataset,
    is_scored: impl Fn(usize) -> bool,
) -> FitScores {
    let rows = Vec::from_iter((0..estimates.value.len()).filter(|&row| is_scored(row)));
    score_estimates(&estimates.select(&rows), complete.select_rows(rows).column("y"))
}

#[test]
fn imputation_matches_dense_conditional_mean_and_preserves_observations() {
    let options = FitOptions { order: Some(1), ..make_options(Method::Ml) };
    let model = Dataset::simulate_reference(1, 4000, 0.8).fit(options);
    let noise = &model.summary().noise;
    let phi = noise.phi.as_ref().unwrap()[0][0];
    let is_missing = |row: usize| row.is_multiple_of(7) || (20..26).contains(&row) || row == 69;
    let dataset = Dataset::simulate_reference(2, 80, 0.8)
        .select_rows((0..80).filter(|row| !(40..50).contains(row)))
        .with_missing("y", is_missing)
        .with_missing("x1", |row| row == 3 || row == 14);
    let filled = model.fill(&dataset.to_table(), 0.95).unwrap();
    let (imputed, fitted) = (&filled.outputs[0], dataset.predict_mean(&model).value);
    let (y, t) = (dataset.column("y"), dataset.column("t"));
    let observed = Vec::from_iter((0..70).filter(|&row| !(y[row] + fitted[row]).is_nan()));
    let compute_covariance =
        |a: usize, b: usize| noise.sigma[0][0] / (1.0 - phi * phi) * phi.powf((t[a] - t[b]).abs());
    let size = observed.len();
    let covariance = Mat::from_fn(size, size, |i, j| compute_covariance(observed[i], observed[j]));
    let cholesky = covariance.llt(Side::Lower).unwrap();
    for row in 0..70 {
        assert_eq!(filled.was_missing[0][row], is_missing(row), "row {row}");
        if !is_missing(row) || row == 14 {
            assert_close(
                &[imputed.value[row], imputed.low[row], imputed.high[row]],
                &[y[row]; 3],
                0.0,
            );
            continue;
        }
        let cross_covariance = Col::from_fn(size, |i| compute_covariance(row, observed[i]));
        let weights = cholesky.solve(&cross_covariance);
        let conditional_mean: f64 = (observed.iter().zip(weights.iter()))
            .map(|(&index, weight)| weight * (y[index] - fitted[index]))
            .sum();
        assert_close(&[imputed.value[row]], &[fitted[row] + conditional_mean], 1e-9);
        // The variance of the fitted mean widens the interval slightly.
        let std_dev =
            (compute_covariance(row, row) - weights.transpose() * &cross_covariance).sqrt();
        let width_ratio = (imputed.high[row] - imputed.value[row]) / (1.959 * std_dev);
        assert!((1.0..1.05).contains(&width_ratio), "row {row}: {width_ratio}");
    }
    assert_eq!(filled.warnings[0], Warning::NotImputed { row_count: 1 });
}

#[test]
fn imputation_beats_forecast_for_isolated_missing_values() {
    define_scores!(Scores { imputation: FitScores, forecast: FitScores });
    let is_missing = |row: usize| row % 10 == 5;
    let scores = mean_over_seeds(10, |seed| {
        let complete = Dataset::simulate_reference(seed, 2000, 0.8);
        let dataset = complete.clone().with_missing("y", is_missing);
        let model = dataset.fit_auto();
        Scores {
            imputation: score_rows(&impute(&model, &dataset), &complete, is_missing),
            forecast: score_rows(&dataset.forecast(&model, 1), &complete, is_missing),
        }
    });
    assert!(scores.imputation.mse < 0.75 * scores.forecast.mse, "{scores:?}");
    assert!((0.93..0.97).contains(&scores.imputation.coverage), "{scores:?}");
}

#[test]
fn sparse_observations_improve_imputation_and_forecast() {
    define_scores!(Scores {
        imputation: FitScores,
        prediction: FitScores,
        next_row_forecast: FitScores,
        next_row_prediction: FitScores,
    });
    let is_missing = |row: usize| !row.is_multiple_of(10);
    let is_next_row = |row: usize| row % 10 == 1;
    let scores = mean_over_seeds(6, |seed| {
        let complete = Dataset::simulate_reference(seed, 6000, 0.98);
        let dataset = complete.clone().with_missing("y", is_missing);
        let model = dataset.fit_auto();
        let fitted = complete.predict_mean(&model);
        Scores {
            imputation: score_rows(&impute(&model, &dataset), &complete, is_missing),
            prediction: score_rows(&fitted, &complete, is_missing),
            next_row_forecast: score_rows(&dataset.forecast(&model, 1), &complete, is_next_row),
            next_row_prediction: score_rows(&fitted, &complete, is_next_row),
        }
    });
    assert!(scores.imputation.mse < 0.2 * scores.prediction.mse, "{scores:?}");
    assert!(scores.imputation.coverage > 0.93, "{scores:?}");
    assert!(scores.next_row_forecast.mse < 0.2 * scores.next_row_prediction.mse, "{scores:?}");
}

#[test]
fn imputation_estimates_random_intercept_of_new_series() {
    let simulate_panel = |seed: u64, first_label: usize| {
        let intercepts = RandomSeries::new(100 + seed).sample_ar1(10, 0.0, 3.0);
        Dataset::simulate_reference(seed, 1000, 0.3)
            .map_column("y", |row, y| y + intercepts[row / 100])
            .with("s", build_column(1000, |row| (first_label + row / 100) as f64))
    };
    let is_missing = |row: usize| row % 100 < 20;
    let scores = mean_over_seeds(6, |seed| {
        let (model, complete) = (simulate_panel(seed, 0).fit_auto(), simulate_panel(50 + seed, 10));
        let imputed = impute(&model, &complete.clone().with_missing("y", is_missing));
        score_rows(&imputed, &complete, is_missing)
    });
    assert!(scores.mse < 0.32 && (0.92..0.98).contains(&scores.coverage), "{scores:?}");
}
