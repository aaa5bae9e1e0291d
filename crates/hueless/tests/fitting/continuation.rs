//! Rows that follow the training rows, against the same rows with their history.

use crate::scores::assert_close;
use crate::simulation::*;
use hueless::{
    Column, Columns, Control, FitOptions, ForecastOptions, IntervalEstimates, Model, Period,
    PredictOptions, Table, TotalOptions, Warning,
};

/// Asserts that `actual` equals the last rows of `expected`.
#[track_caller]
fn assert_matches_tail(actual: &IntervalEstimates, expected: &IntervalEstimates) {
    let rows = Vec::from_iter(expected.value.len() - actual.value.len()..expected.value.len());
    let expected = expected.select(&rows);
    assert_close(&actual.value, &expected.value, 1e-8);
    assert_close(&actual.low, &expected.low, 1e-8);
    assert_close(&actual.high, &expected.high, 1e-8);
}

/// Fits the first `training_count` rows, and reloads the model from its file format.
fn fit_and_reload(dataset: &Dataset, training_count: usize, options: FitOptions) -> Model {
    let model = dataset.select_rows(0..training_count).fit(options);
    let reloaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    assert!(reloaded == model && model.uses_memory());
    reloaded
}

fn has_warm_up_warning(warnings: &[Warning]) -> bool {
    warnings.iter().any(|warning| matches!(warning, Warning::WarmUp { .. }))
}

#[test]
fn following_rows_match_rows_with_history() {
    let dataset = Dataset::simulate_lagged(1, 640);
    // The model saves no observations, so the reference has only the history of the inputs.
    let inputs = dataset.clone().with_missing("y", |_| true);
    let following = inputs.select_rows(600..640);
    for states in [None, Some(2)] {
        let model = fit_and_reload(&dataset, 600, FitOptions { states, ..Default::default() });
        let expected = dataset.predict_observations(&model);
        assert_matches_tail(&following.predict_observations(&model), &expected);
        assert_matches_tail(&following.forecast(&model, 1), &inputs.forecast(&model, 1));
        let fill =
            |dataset: &Dataset| model.fill(&dataset.to_table(), 0.95).unwrap().outputs.remove(0);
        assert_matches_tail(&fill(&following), &fill(&inputs));
        let expected_total: f64 = expected.value[600..].iter().sum();
        assert_close(&following.predict_total(&model).value, &[expected_total], 1e-8);

        let mut stream = model.stream();
        for row in 600..603 {
            let table = inputs.select_rows([row]).to_table();
            let forecast = stream.forecast(&table, ForecastOptions::default()).unwrap();
            assert_matches_tail(
                &forecast.outputs[0],
                &inputs.select_rows(0..=row).forecast(&model, 1),
            );
            assert!(!has_warm_up_warning(&forecast.warnings));
        }
    }
}

#[test]
fn each_series_continues_separately() {
    let dataset = (Dataset::simulate_lagged(2, 900))
        .with("s", build_column(900, |row| (row / 300) as f64))
        .map_column("t", |row, _| (row % 300) as f64)
        .map_column("y", |row, y| y + (row / 300) as f64)
        .select_rows((0..900).map(|index| index % 3 * 300 + index / 3));
    let model = fit_and_reload(&dataset, 840, FitOptions::default());
    let following = dataset.select_rows(840..900);
    assert_matches_tail(
        &following.predict_observations(&model),
        &dataset.predict_observations(&model),
    );

    // Series 0 repeats its last training row, so only it starts at steady state.
    let overlapping = dataset.select_rows([837].into_iter().chain(840..900));
    let prediction = model.predict(&overlapping.to_table(), PredictOptions::default()).unwrap();
    assert_eq!(prediction.warming_up.unwrap()[..4], [true, true, false, false]);
}

#[test]
fn cold_start_gives_warm_up_warning() {
    let dataset = Dataset::simulate_lagged(3, 610);
    let model = fit_and_reload(&dataset, 600, FitOptions::default());
    for (rows, is_expected) in [(300..310, true), (600..610, false), (0..610, false)] {
        let table = dataset.select_rows(rows.clone()).to_table();
        let warning_lists = [
            model.predict(&table, PredictOptions::default()).unwrap().warnings,
            model.predict_values(&table, false).unwrap().warnings,
            model.forecast(&table, ForecastOptions::default()).unwrap().warnings,
            model.fill(&table, 0.95).unwrap().warnings,
            model.total(&table, TotalOptions::default()).unwrap().warnings,
            model.compare(&table, TotalOptions::default()).unwrap().warnings,
        ];
        assert_eq!(
            warning_lists.map(|list| has_warm_up_warning(&list)),
            [is_expected; 6],
            "{rows:?}"
        );
    }
}

#[test]
fn model_file_does_not_retain_last_observation() {
    let dataset = Dataset::simulate_reference(4, 401, 0.99);
    let model = dataset.select_rows(0..400).fit(make_linear_options(1));
    let following = dataset.select_rows([400]);
    assert_close(
        &following.forecast(&model, 1).value,
        &following.predict_mean(&model).value,
        1e-12,
    );
}

#[test]
fn cumulative_columns_continue_from_last_training_row() {
    let mut random = RandomSeries::new(5);
    let x = random.sample_uniform(240);
    let increments = zip_with(&x, &random.sample_ar1(240, 0.5, 0.1), |x, noise| 2.0 + x + noise);
    let accumulate = |values: &[f64]| build_column(240, |row| values[..=row].iter().sum());
    let times = build_column(240, |row| JANUARY_2020 + 3600.0 * row as f64);
    let build_table = |rows: std::ops::Range<usize>| {
        let time = Column::Instants { seconds: times[rows.clone()].to_vec(), offsets: None };
        let [x, y] = [&x, &increments]
            .map(|values| Column::Numbers(accumulate(values)[rows.clone()].to_vec()));
        Table::from_columns(vec![("t".into(), time), ("x".into(), x), ("y".into(), y)]).unwrap()
    };
    let options = FitOptions {
        columns: Columns {
            outputs: vec!["y".into()],
            time: vec!["t".into()],
            ..Default::default()
        },
        cumulative: vec!["x".into(), "y".into()],
        ..Default::default()
    };
    let model = hueless::fit(&build_table(0..216), &options, Control::default()).unwrap();
    assert_close(
        &model.read_observations(&build_table(216..240)).unwrap()[0],
        &increments[216..],
        1e-9,
    );
    // A table that repeats the last training row has no increment there.
    for first_row in [216, 215] {
        let options = TotalOptions { by: Some(Period::Day), level: 0.95 };
        let comparison = model.compare(&build_table(first_row..240), options).unwrap();
        assert_eq!(comparison.row_counts, [24, 24]);
        assert_close(&comparison.outputs[0].measured[..1], &[increments[216..].iter().sum()], 1e-9);
    }
}

/// Each truncated buffer or altered index must give an error, or a state that can be advanced.
#[test]
fn altered_state_file_never_panics() {
    let dataset = Dataset::simulate_lagged(6, 320);
    let model = fit_and_reload(&dataset, 300, FitOptions { order: Some(2), ..Default::default() });
    let mut stream = model.stream();
    stream.forecast(&dataset.select_rows(300..310).to_table(), ForecastOptions::default()).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("state");
    stream.save(&path).unwrap();
    let bytes = std::fs::read(&path).unwrap();
    let (header, body) = bytes.split_at(24);
    let table = dataset.select_rows(310..320).to_table();
    let mut rejected_count = 0;
    for index in (0..body.len()).filter(|&index| body[index] < 32) {
        // Decrementing a length and removing one float keeps the file decodable.
        for (change, removed_count) in [(-1, 8), (1, 0)] {
            let mut body = body.to_vec();
            body[index] = body[index].wrapping_add_signed(change);
            body.drain(index + 1..body.len().min(index + 1 + removed_count));
            let (length, checksum) = (body.len() as u64, crc32fast::hash(&body));
            let parts = [&header[..12], &length.to_le_bytes(), &checksum.to_le_bytes(), &body];
            std::fs::write(&path, parts.concat()).unwrap();
            match model.resume(&path) {
                Ok(mut stream) => _ = stream.forecast(&table, ForecastOptions::default()),
                Err(error) => {
                    rejected_count += usize::from(error.to_string().contains("match the model"))
                }
            }
        }
    }
    assert!(rejected_count > 0);
}
