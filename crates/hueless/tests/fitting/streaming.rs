//! Streams, saved and resumed between chunks, against batch results.

use crate::scores::assert_close;
use crate::simulation::*;
use hueless::{
    FitOptions, ForecastOptions, IntervalEstimates, Method, Model, PredictOptions, Stream,
};
use std::ops::Range;

/// Asserts that `chunk` equals the rows of `batch` that start at `first_row`.
#[track_caller]
fn assert_chunk_matches(chunk: &IntervalEstimates, batch: &IntervalEstimates, first_row: usize) {
    for (actual, expected) in
        [(&chunk.value, &batch.value), (&chunk.low, &batch.low), (&chunk.high, &batch.high)]
    {
        assert_close(actual, &expected[first_row..][..actual.len()], 1e-10);
    }
}

fn assert_stream_matches_batch(model: &Model, dataset: &Dataset) {
    let table = dataset.to_table();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("state");
    let batch_prediction = model.predict(&table, PredictOptions::default()).unwrap();
    for (horizon, chunk_len) in [(1, 1), (5, 1), (2, 7)] {
        let options = ForecastOptions { horizon, level: 0.9 };
        let batch_forecast = model.forecast(&table, options).unwrap();
        let (mut prediction_stream, mut forecast_stream) = (model.stream(), model.stream());
        for first_row in (0..table.row_count()).step_by(chunk_len) {
            if first_row % 40 == 0 {
                for stream in [&mut prediction_stream, &mut forecast_stream] {
                    stream.save(&path).unwrap();
                    *stream = model.resume(&path).unwrap();
                }
            }
            let rows = first_row..table.row_count().min(first_row + chunk_len);
            let chunk = dataset.select_rows(rows.clone()).to_table();
            let prediction = prediction_stream.predict(&chunk, PredictOptions::default()).unwrap();
            let forecast = forecast_stream.forecast(&chunk, options).unwrap();
            for (output, batch) in batch_prediction.outputs.iter().enumerate() {
                let streamed = &prediction.outputs[output];
                assert_chunk_matches(&streamed.curve, &batch.curve, first_row);
                assert_chunk_matches(&streamed.observation, &batch.observation, first_row);
                assert_chunk_matches(
                    &forecast.outputs[output],
                    &batch_forecast.outputs[output],
                    first_row,
                );
            }
            let expected_flags = batch_prediction.warming_up.as_ref().map(|flags| &flags[rows]);
            assert_eq!(prediction.warming_up.as_deref(), expected_flags, "row {first_row}");
        }
    }
}

/// Simulates three interleaved series with random intercepts, absent rows and missing values.
fn simulate_interleaved(seed: u64, row_count: usize, time_jitter: f64) -> Dataset {
    let uniform = RandomSeries::new(seed).sample_uniform(row_count);
    let series_len = row_count / 3;
    let dataset = Dataset::simulate_lagged(seed, row_count);
    let noise = RandomSeries::new(seed).sample_ar1(row_count, 0.6, 0.1);
    let y2 = zip_with(dataset.column("x2"), &noise, |x, noise| x + noise);
    let rows = (0..row_count)
        .map(|index| index % 3 * series_len + index / 3)
        .filter(|&row| uniform[(row + 1) % row_count] > 0.1 && !(40..70).contains(&row));
    dataset
        .with("y2", y2)
        .with("s", build_column(row_count, |row| (row / series_len) as f64))
        .map_column("t", |row, _| (row % series_len) as f64 + time_jitter * uniform[row])
        .map_column("y", |row, y| y + (row / series_len) as f64)
        .with_missing("y", |row| row % 11 == 3)
        .with_missing("y2", |row| row % 7 == 3)
        .with_missing("x1", |row| row % 37 == 5)
        .select_rows(rows)
}

#[test]
fn stream_matches_batch_with_gaps_series_and_irregular_times() {
    for time_jitter in [0.0, 0.9] {
        let is_regular = time_jitter == 0.0;
        let dataset = simulate_interleaved(1, 1500, time_jitter);
        let test_data =
            simulate_interleaved(2, 300, time_jitter).map_column("s", |_, label| label + 1.0);
        let model = dataset.fit_auto();
        assert_eq!((model.uses_memory(), model.summary().even), (true, is_regular));
        assert_stream_matches_batch(&model, &test_data);
        let order = Some(if is_regular { 3 } else { 1 });
        let model = dataset.fit(FitOptions { order, ..make_options(Method::Ml) });
        assert_stream_matches_batch(&model, &test_data);
    }
}

#[test]
fn stream_matches_batch_without_time_column() {
    let model = simulate_interleaved(1, 600, 0.0).without("t").fit_auto();
    assert_stream_matches_batch(&model, &simulate_interleaved(2, 150, 0.0).without("t"));
}

#[test]
fn out_of_order_chunk_is_rejected_without_changing_state() {
    let dataset = Dataset::simulate_lagged(1, 500);
    let model = dataset.fit_auto();
    let forecast_rows = |stream: &mut Stream<'_>, rows: Range<usize>| {
        stream.forecast(&dataset.select_rows(rows).to_table(), ForecastOptions::default())
    };
    let mut stream = model.stream();
    forecast_rows(&mut stream, 0..100).unwrap();
    insta::assert_snapshot!(forecast_rows(&mut stream, 50..150).unwrap_err(), @"row 1: the time 50 is before the last time that the stream processed");
    let batch = forecast_rows(&mut model.stream(), 0..200).unwrap();
    let chunk = forecast_rows(&mut stream, 100..200).unwrap();
    assert_chunk_matches(&chunk.outputs[0], &batch.outputs[0], 100);
}
