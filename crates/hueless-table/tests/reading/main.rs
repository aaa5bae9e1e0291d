//! Tests of the public interface on realistic files.

mod headers;
mod in_memory;
mod layouts;
mod messages;
mod numbers;
mod properties;
mod times;
mod workbooks;

use hueless_table::{Error, ReadOptions, Table};

fn try_read_table(file: impl Into<Vec<u8>>) -> Result<Table, Error> {
    Table::from_bytes(file.into(), &ReadOptions::default())
}

/// Reads `file` with `ReadOptions::columns` set to the comma-separated `names`.
fn read_with_columns(names: &str, file: impl Into<Vec<u8>>) -> Result<Table, Error> {
    let options = ReadOptions { columns: vec![names.into()], ..ReadOptions::default() };
    Table::from_bytes(file.into(), &options)
}

#[track_caller]
fn read_table(file: &str) -> Table {
    try_read_table(file).unwrap_or_else(|error| panic!("{file:?}: {error}"))
}

/// Returns the values of column `name`, with `None` for NaN so that they can be compared.
#[track_caller]
fn get_values(table: &Table, name: &str) -> Vec<Option<f64>> {
    let numbers = table.numbers(table.find(name).unwrap()).unwrap();
    numbers.iter().map(|&value| (!value.is_nan()).then_some(value)).collect()
}

/// Asserts that the error's message and hint together contain all `fragments`.
#[track_caller]
fn assert_error_contains<T>(result: Result<T, Error>, fragments: &[&str]) {
    let Err(error) = result else { panic!("expected an error that contains {fragments:?}") };
    assert!(!error.to_string().contains(" --"), "{error}");
    let message = format!("{error} {:?}", error.hint());
    assert!(
        fragments.iter().all(|fragment| message.contains(fragment)),
        "{message:?} does not contain all of {fragments:?}"
    );
}

#[track_caller]
fn assert_first_warning(table: &Table, expected: &str) {
    let warnings = table.warnings();
    assert!(warnings[0].contains(expected), "{warnings:?}");
}
