//! Panel data with random intercepts and slopes.

use crate::scores::*;
use crate::simulation::*;
use hueless::{FitOptions, Warning};

const SEED_COUNT: u64 = 60;

/// `transform` receives a standard normal value of the row, the series index and two standard normal
/// values of the series. It returns the row's input and mean.
fn simulate_panel(
    seed: u64,
    series_count: usize,
    series_len: usize,
    transform: impl Fn(f64, usize, [f64; 2]) -> (f64, f64),
) -> Dataset {
    let mut random = RandomSeries::new(seed);
    let row_count = series_count * series_len;
    let [raw_x, noise] = [1.0, 0.5].map(|std_dev| random.sample_ar1(row_count, 0.0, std_dev));
    let effects = [(); 2].map(|()| random.sample_ar1(series_count, 0.0, 1.0));
    let simulate_row = |row: usize| {
        let series = row / series_len;
        let (x, mean) = transform(raw_x[row], series, [effects[0][series], effects[1][series]]);
        (x, mean + noise[row])
    };
    let (x, y): (Vec<f64>, Vec<f64>) = (0..row_count).map(simulate_row).unzip();
    Dataset::default()
        .with("y", y)
        .with("x", x)
        .with("s", build_column(row_count, |row| (row / series_len) as f64))
        .with("t", build_column(row_count, |row| (row % series_len) as f64))
}

#[test]
fn between_series_contrast_uses_series_degrees_of_freedom() {
    let scores = mean_over_seeds(SEED_COUNT, |seed| {
        let dataset = simulate_panel(seed, 8, 25, |x, series, [intercept, _]| {
            (x, x + (series % 2) as f64 + intercept)
        });
        let treated = build_column(200, |row| (row / 25 % 2) as f64);
        score_effect(&dataset.with("treated", treated).fit_auto(), "treated", 1.0)
    });
    assert!(scores.coverage >= compute_min_coverage(SEED_COUNT), "{scores:?}");
    // A two-sample t interval on 6 degrees of freedom has a mean half-width of 1.67.
    assert!((1.45..1.95).contains(&scores.half_width), "{scores:?}");
}

#[test]
fn population_slope_interval_accounts_for_random_slopes() {
    let scores = mean_over_seeds(SEED_COUNT, |seed| {
        let dataset = simulate_panel(seed, 12, 25, |x, _, [slope, _]| (x, (1.0 + 0.6 * slope) * x));
        score_effect(&dataset.fit_auto(), "x", 1.0)
    });
    assert!(scores.coverage >= compute_min_coverage(SEED_COUNT), "{scores:?}");
    assert!(scores.half_width < 0.45, "{scores:?}");
}

#[test]
fn correlated_random_intercepts_give_within_series_effect() {
    let scores = mean_over_seeds(SEED_COUNT, |seed| {
        let dataset = simulate_panel(seed, 20, 8, |x, _, [confounder, intercept]| {
            (x + confounder, x + 3.0 * confounder + 0.3 * intercept)
        });
        score_effect(&dataset.fit_auto(), "x", 1.0)
    });
    assert!(scores.coverage >= compute_min_coverage(SEED_COUNT), "{scores:?}");
    assert!(scores.half_width < 0.12, "{scores:?}");
}

#[test]
fn known_series_uses_its_intercept_and_new_series_has_wider_intervals() {
    define_scores!(IntervalScores { coverage, width });
    define_scores!(PanelScores {
        known: IntervalScores,
        new: IntervalScores,
        forecast: FitScores,
        total_coverage: f64,
    });
    let scores = mean_over_seeds(20, |seed| {
        let panel =
            simulate_panel(seed, 30, 60, |x, _, [intercept, _]| (x, x.tanh() + 2.0 * intercept));
        let model = panel.select_rows((0..900).filter(|row| row % 60 < 30)).fit_auto();
        assert_eq!(model.summary().details[0].series.as_ref().unwrap().levels.len(), 15);
        let score_intervals = |test_data: &Dataset| {
            let intervals = test_data.predict_observations(&model);
            IntervalScores {
                coverage: compute_coverage(&intervals, test_data.column("y")),
                width: mean(zip_with(&intervals.high, &intervals.low, |high, low| high - low)),
            }
        };
        let new_series = panel.select_rows(900..1800);
        let (y, forecast) = (new_series.column("y"), new_series.forecast(&model, 1));
        // The first 10 rows of each series serve to estimate its intercept.
        let scored_rows = (0..900).filter(|row| row % 60 >= 10);
        PanelScores {
            known: score_intervals(&panel.select_rows((0..900).filter(|row| row % 60 >= 30))),
            new: score_intervals(&new_series),
            forecast: FitScores {
                mse: mean(scored_rows.map(|row| (forecast.value[row] - y[row]).powi(2))),
                coverage: compute_coverage(&forecast, y),
            },
            total_coverage: compute_coverage(&new_series.predict_total(&model), &[y.iter().sum()]),
        }
    });
    for coverage in [scores.known.coverage, scores.new.coverage, scores.forecast.coverage] {
        assert!((0.92..0.98).contains(&coverage), "{scores:?}");
    }
    assert!(scores.known.width < 2.2 && scores.new.width > 7.0, "{scores:?}");
    assert!(scores.forecast.mse < 0.3, "{scores:?}");
    assert!(scores.total_coverage >= compute_min_coverage(20), "{scores:?}");
}

#[test]
fn variance_components_are_recovered() {
    let dataset = simulate_panel(1, 1500, 8, |x, _, [intercept, slope]| {
        (x, (1.0 + 0.6 * slope) * x + 2.0 * intercept)
    });
    let model = dataset.fit(FitOptions { hidden: Some(0), ..FitOptions::default() });
    let details = &model.summary().details[0];
    let (effects, family) = (details.series.as_ref().unwrap(), details.law.as_ref().unwrap());
    let ratios = [
        effects.level_variance / 4.0,
        effects.slope_variances[0].1 / 0.36,
        family.noise_variance / 0.25,
    ];
    assert_close(&ratios, &[1.0; 3], 0.13);
}

#[test]
fn total_separates_series_without_time_and_reports_absent_rows() {
    let dataset = Dataset::simulate_reference(1, 600, 0.9)
        .with("s", build_column(600, |row| (row / 200) as f64));
    let without_time = dataset.clone().without("t");
    let model = dataset.fit(make_linear_options(1));
    let actual = without_time.predict_total(&without_time.fit(make_linear_options(1)));
    assert_close(&actual.high, &dataset.predict_total(&model).high, 1e-9);
    let table = dataset.select_rows((0..600).filter(|row| !(50..57).contains(row))).to_table();
    let warnings = model.total(&table, Default::default()).unwrap().warnings;
    assert!(warnings.contains(&Warning::AbsentRows { row_count: 7 }), "{warnings:?}");
}
