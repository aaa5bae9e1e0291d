//! Model files: round trips, corruption and atomic writes.

use crate::scores::*;
use crate::simulation::*;
use hueless::{ErrorKind, FitOptions, Model, PredictOptions, Table, write_atomically};
use proptest::prelude::{any, proptest};
use proptest::sample::Index;
use rand::RngExt;
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// The combined size of the magic bytes, the version, the length and the checksum.
const HEADER_LEN: usize = 24;

#[test]
fn model_round_trips_and_size_is_independent_of_row_count() {
    let sizes = [2_000, 100_000].map(|row_count| {
        let options = FitOptions { hidden: Some(4), ..FitOptions::default() };
        let model = Dataset::simulate_reference(1, row_count, 0.8).fit(options);
        let bytes = model.to_bytes().unwrap();
        assert_eq!(Model::from_bytes(&bytes).unwrap(), model);
        bytes.len()
    });
    assert!(sizes[1] < sizes[0] * 11 / 10, "{sizes:?}");
}

#[test]
fn stored_options_reproduce_model() {
    let dataset = Dataset::simulate_reference(1, 300, 0.5);
    let options = FitOptions {
        hidden: Some(2),
        order: Some(2),
        decay: Some(0.5),
        seed: 9,
        ..Default::default()
    };
    let model = Model::from_bytes(&dataset.fit(options).to_bytes().unwrap()).unwrap();
    let refit = hueless::fit(&dataset.to_table(), model.options(), Default::default()).unwrap();
    assert_eq!(refit, model);
}

#[test]
fn load_errors_identify_type_of_corruption() {
    let model = Dataset::simulate_reference(1, 100, 0.5).fit(make_linear_options(1));
    let bytes = model.to_bytes().unwrap();
    let get_message = |bytes: &[u8]| Model::from_bytes(bytes).unwrap_err().to_string();
    let truncation_messages =
        BTreeSet::from_iter((1..bytes.len()).map(|len| mask_numbers(get_message(&bytes[..len]))));
    insta::assert_snapshot!(Vec::from_iter(truncation_messages).join("\n"), @"the model file is truncated at # bytes; copy it again, or recreate it");
    let flip_bit = |offset: usize| {
        let mut bytes = bytes.clone();
        bytes[offset] ^= 0x40;
        bytes
    };
    insta::assert_snapshot!(get_message(&flip_bit(8)), @"the model file has format 67, and this hueless reads formats up to 3; upgrade hueless");
    // The trailing checksum depends on the platform's rounding.
    let message = get_message(&flip_bit(bytes.len() / 2));
    insta::assert_snapshot!(message.rsplit_once(' ').unwrap().0, @"the model file is corrupt: the body does not match its checksum");
    insta::assert_snapshot!(get_message(b"time,y\n1,2\n"), @"this is not a hueless model file");
}

/// Valid model files to mutate, and a table to apply them to.
struct FuzzCorpus {
    files: [Vec<u8>; 2],
    table: Table,
}

static CORPUS: LazyLock<FuzzCorpus> = LazyLock::new(|| {
    let dataset = Dataset::simulate_lagged(1, 200).with_hourly_dates();
    let two_outputs = dataset.clone().with("y2", dataset.column("x1"));
    let models = [dataset.fit_auto(), two_outputs.fit(make_linear_options(2))];
    FuzzCorpus {
        files: models.map(|model| model.to_bytes().unwrap()),
        table: dataset.select_rows(0..30).to_table(),
    }
});

/// Sets one byte of `file` and repairs the checksum. Returns whether the result loads, and if so,
/// checks that no method of the model panics.
fn load_mutated_file(file: &[u8], offset: usize, value: u8) -> bool {
    let mut bytes = file.to_vec();
    bytes[offset] = value;
    let checksum = crc32fast::hash(&bytes[HEADER_LEN..]);
    bytes[HEADER_LEN - 4..HEADER_LEN].copy_from_slice(&checksum.to_le_bytes());
    let model = match Model::from_bytes(&bytes) {
        Ok(model) => model,
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Input, "byte {offset} = {value}: {error}");
            return false;
        }
    };
    let table = &CORPUS.table;
    _ = model.predict(table, PredictOptions::default());
    _ = model.forecast(table, Default::default());
    _ = model.total(table, Default::default());
    _ = model.summary().to_string();
    _ = model.to_c("model");
    _ = model.curve("x1", 0.95);
    _ = model.compute_fitted_series(table);
    true
}

#[test]
fn mutated_length_fields_never_panic() {
    // Initialize the corpus outside rayon's workers, where work stealing could re-enter the lock.
    let files = &CORPUS.files;
    let load_rate = mean_over_seeds(3000, |seed| {
        let (file, mut rng) = (&files[seed as usize % 2], RandomSeries::new(seed).rng);
        // Counts and lengths are small bytes, and most of them are near the start.
        let end = if seed % 3 == 0 { 600 } else { file.len() };
        let offset = (rng.random_range(HEADER_LEN..end)..end)
            .find(|&offset| seed % 5 == 0 || file[offset] < 8)
            .unwrap_or(HEADER_LEN);
        let value = [0, 1, 2, 250, 252, 253, 0x7f, rng.random()][rng.random_range(0..8)];
        f64::from(load_mutated_file(file, offset, value))
    });
    assert!((0.05..0.95).contains(&load_rate), "{load_rate}");
}

proptest! {
    #![proptest_config(make_proptest_config(256))]

    #[test]
    fn arbitrary_byte_mutation_never_panics(file in 0..2usize, offset in any::<Index>(), value: u8) {
        let file = &CORPUS.files[file];
        load_mutated_file(file, HEADER_LEN + offset.index(file.len() - HEADER_LEN), value);
    }
}

#[test]
fn failed_write_preserves_existing_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.hueless");
    std::fs::write(&path, "old").unwrap();
    let result = write_atomically(&path, |file| {
        file.write_all(b"half of the n")?;
        file.flush()?;
        // The old content must also survive if the process is killed here.
        assert_eq!(std::fs::read(&path)?, b"old");
        Err(std::io::ErrorKind::StorageFull.into())
    });
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
}
