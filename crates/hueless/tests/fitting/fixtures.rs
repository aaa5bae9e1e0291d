//! Model and state files of released formats. The `make.sh` scripts in `tests/fixtures` created them.

use crate::scores::assert_close;
use crate::simulation::Dataset;
use hueless::{Model, PredictOptions, Summary, Table};
use std::path::{Path, PathBuf};

/// The format version and the name of each model that has stored results.
const MODELS: [(u32, &str); 4] = [(1, "blend"), (1, "joint"), (2, "blend"), (2, "joint")];
/// The number of rows of `data.csv` that each stored state has processed.
const STATE_ROW_COUNT: usize = 60;

fn resolve_path(relative_path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(relative_path)
}

fn read_table(relative_path: &str) -> Table {
    Table::read(&resolve_path(relative_path), &Default::default()).unwrap()
}

fn load_model(version: u32, name: &str) -> Model {
    Model::load(resolve_path(&format!("format-{version}/{name}.hueless"))).unwrap()
}

#[track_caller]
fn assert_matches_column(actual: &[f64], relative_path: &str, column: &str) {
    println!("comparing with {column} of {relative_path}");
    let expected = read_table(relative_path);
    assert_close(actual, &expected.numbers(expected.find(column).unwrap()).unwrap(), 1e-8);
}

#[test]
fn released_models_reproduce_stored_results() {
    for (version, name) in MODELS {
        let table = read_table(&format!("format-{version}/data.csv"));
        let loaded = load_model(version, name);
        let model = Model::from_bytes(&loaded.to_bytes().unwrap()).unwrap();
        assert_eq!(model, loaded);
        let prediction =
            model.predict(&table, PredictOptions::default()).unwrap().outputs.remove(0);
        let forecast = model.forecast(&table, Default::default()).unwrap().outputs.remove(0);
        let total = model.total(&table, Default::default()).unwrap().outputs.remove(0);
        let curve = model.curve("x", 0.95).unwrap().outputs.remove(0);
        for (command, column, actual) in [
            ("predict", "y_fit", prediction.curve.value),
            ("predict", "y_fit_hi", prediction.curve.high),
            ("predict", "y_lo", prediction.observation.low),
            ("forecast", "y_forecast", forecast.value),
            ("forecast", "y_hi", forecast.high),
            ("total", "y_hi", total.high),
            ("curve", "y_fit_lo", curve.low),
        ] {
            assert_matches_column(
                &actual,
                &format!("format-{version}/{name}-{command}.csv"),
                column,
            );
        }
        let json = std::fs::read(resolve_path(&format!("format-{version}/{name}.json"))).unwrap();
        assert_eq!(model.summary(), &serde_json::from_slice::<Summary>(&json).unwrap());
    }
}

#[test]
fn released_states_resume_with_original_and_resaved_models() {
    let directory = tempfile::tempdir().unwrap();
    let resaved_path = directory.path().join("model.hueless");
    for (version, name) in MODELS {
        let table = read_table(&format!("format-{version}/data.csv"));
        let remaining_rows = Vec::from_iter(STATE_ROW_COUNT..table.row_count());
        let table = table.select_rows(&remaining_rows, None).unwrap();
        let stem = format!("state-1/format-{version}-{name}");
        let original = load_model(version, name);
        original.save(&resaved_path).unwrap();
        for model in [original, Model::load(&resaved_path).unwrap()] {
            let mut stream = model.resume(resolve_path(&format!("{stem}.state"))).unwrap();
            assert_eq!(stream.row_count(), STATE_ROW_COUNT, "{stem}");
            let forecast = stream.forecast(&table, Default::default()).unwrap();
            for (output, estimates) in model.summary().outputs.iter().zip(&forecast.outputs) {
                for (suffix, actual) in [
                    ("forecast", &estimates.value),
                    ("lo", &estimates.low),
                    ("hi", &estimates.high),
                ] {
                    assert_matches_column(
                        actual,
                        &format!("{stem}.csv"),
                        &format!("{output}_{suffix}"),
                    );
                }
            }
        }
    }
}

#[test]
fn format_2_summaries_match_snapshots() {
    for name in ["blend", "joint"] {
        let model = load_model(2, name);
        insta::assert_snapshot!(format!("{name}_summary"), model.summary());
        insta::assert_snapshot!(format!("{name}_details"), format!("{:#}", model.summary()));
    }
}

/// The fitted values of this model are nearly equal, and rounding left a table of them unsorted.
#[test]
fn released_model_with_constant_mean_loads() {
    let dataset = Dataset::default().with("x", [0.0, 1.0]).with_time();
    assert_close(&dataset.predict_mean(&load_model(1, "flat")).value, &[0.0; 2], 1e-3);
}
