//! Effects, partial effect curves, totals, categories and the drift test.

use crate::scores::*;
use crate::simulation::*;
use hueless::{Column, Columns, Control, FitOptions, Period, PredictOptions, Table, TotalOptions};

#[test]
fn effect_intervals_cover_average_slope() {
    for is_lagged in [false, true] {
        let coverage = mean_over_seeds(if is_lagged { 60 } else { 150 }, |seed| {
            let mut random = RandomSeries::new(seed);
            let [x1, x2, x3] = [(); 3].map(|()| random.sample_smooth(800, 0.7));
            let effective_x1 = if is_lagged { apply_low_pass(&x1, 3.0) } else { x1.clone() };
            let noise = random.sample_ar1(800, 0.8, 0.3);
            let y = build_column(800, |row| {
                2.0 * effective_x1[row] + 3.0 * x2[row].powi(2) + noise[row]
            });
            let slopes = [("x1", 2.0), ("x2", 6.0 * mean(x2.clone())), ("x3", 0.0)];
            let dataset =
                Dataset::default().with("y", y).with("x1", x1).with("x2", x2).with("x3", x3);
            let model = dataset.with_time().fit_auto();
            mean(slopes.map(|(input, slope)| score_effect(&model, input, slope).coverage))
        });
        assert!((0.90..=0.98).contains(&coverage), "is_lagged = {is_lagged}: {coverage}");
    }
}

#[test]
fn monthly_total_intervals_have_nominal_coverage() {
    for is_lagged in [false, true] {
        let simulate = |seed: u64, row_count: usize| {
            let slow_noise = RandomSeries::new(5000 + seed).sample_ar1(row_count, 0.99, 0.15);
            let dataset = if is_lagged {
                Dataset::simulate_lagged(seed, row_count)
                    .map_column("y", |row, y| y + slow_noise[row])
            } else {
                Dataset::simulate_reference(seed, row_count, 0.9)
            };
            dataset.with_hourly_dates()
        };
        let coverage = mean_over_seeds(if is_lagged { 20 } else { 40 }, |seed| {
            let (model, test_data) =
                (simulate(seed, 3000).fit_auto(), simulate(1000 + seed, 24 * 366));
            let options = TotalOptions { by: Some(Period::Month), level: 0.95 };
            let totals = model.total(&test_data.to_table(), options).unwrap();
            assert_eq!([&totals.periods[1], &totals.periods[12]], ["2020-02", "all"]);
            assert_eq!(totals.row_counts[1], 29 * 24);
            let expected_total = test_data.predict_mean(&model).value.iter().sum();
            assert_close(&[totals.outputs[0].value[12]], &[expected_total], 1e-6);
            let mut observations = test_data.column("y").iter();
            let monthly_sums: Vec<f64> = (totals.row_counts[..12].iter())
                .map(|&row_count| observations.by_ref().take(row_count).sum())
                .collect();
            compute_coverage(&totals.outputs[0], &monthly_sums)
        });
        assert!((0.90..=0.98).contains(&coverage), "is_lagged = {is_lagged}: {coverage}");
    }
}

#[test]
fn partial_effect_averages_over_other_inputs() {
    let dataset = Dataset::simulate_reference(1, 3000, 0.9);
    let curve = dataset.fit_auto().curve("X1", 0.95).unwrap();
    let average_over_x2 =
        |&x1: &f64| mean(dataset.column("x2").iter().map(|&x2| evaluate_surface(x1, x2)));
    let expected = Vec::from_iter(curve.values.iter().map(average_over_x2));
    let scores = score_estimates(&curve.outputs[0], &expected);
    assert!(scores.mse < 0.01 && scores.coverage > 0.8, "{scores:?}");
}

#[test]
fn text_input_is_categorical() {
    let (levels, offsets) = (["lie", "sit", "walk"], [0.0, 1.0, 5.0]);
    let noise = RandomSeries::new(1).sample_ar1(600, 0.8, 0.3);
    let build_table = |levels: [&str; 3]| {
        let get_level = |row: usize| row * row % 7 % 3;
        let posture = (0..600).map(|row| Some(levels[get_level(row)].to_owned())).collect();
        let y = build_column(600, |row| offsets[get_level(row)] + noise[row]);
        let columns =
            vec![("posture".into(), Column::Text(posture)), ("y".into(), Column::Numbers(y))];
        Table::from_columns(columns).unwrap()
    };
    let columns =
        Columns { outputs: vec!["y".into()], inputs: vec!["posture".into()], ..Columns::default() };
    let options = FitOptions { columns, ..FitOptions::default() };
    let model = hueless::fit(&build_table(levels), &options, Control::default()).unwrap();
    let effects = &model.summary().effects;
    assert_eq!([&effects[0].input, &effects[1].input], ["posture=sit", "posture=walk"]);
    assert_close(&[effects[0].slope, effects[1].slope], &offsets[1..], 0.06);
    assert_eq!(model.curve("posture", 0.95).unwrap().labels().unwrap(), levels);

    let table = build_table(["lie", "run", "walk"]);
    let prediction = model.predict(&table, PredictOptions::default()).unwrap();
    assert_close(&prediction.outputs[0].curve.value[1..2], &[f64::NAN], 0.0);
    insta::assert_snapshot!(prediction.warnings[0], @r#""posture" has levels that are not in the training data, such as "run"; those rows have no result"#);
}

#[test]
fn drift_test_has_low_false_alarm_rate_and_high_power() {
    define_scores!(AlarmRates { unchanged, shifted, noisier });
    let rates = mean_over_seeds(40, |seed| {
        let model = Dataset::simulate_reference(seed, 1000, 0.8).fit_auto();
        let test_data = Dataset::simulate_reference(100 + seed, 700, 0.8);
        let extra_noise = RandomSeries::new(seed).sample_ar1(700, 0.0, 0.8);
        let detect_drift = |dataset: Dataset| {
            let prediction = model.predict(&dataset.to_table(), PredictOptions::default()).unwrap();
            let test = &prediction.drift_tests[0];
            let has_drift = test.is_biased || test.has_error_increased;
            assert_eq!(test.to_string().contains("Drift:"), has_drift, "{test}");
            f64::from(has_drift)
        };
        AlarmRates {
            unchanged: detect_drift(test_data.clone()),
            shifted: detect_drift(test_data.clone().map_column("y", |_, y| y + 0.4)),
            noisier: detect_drift(test_data.map_column("y", |row, y| y + extra_noise[row])),
        }
    });
    assert!(
        rates.unchanged <= 0.125 && rates.shifted >= 0.95 && rates.noisier >= 0.95,
        "{rates:?}"
    );
}
