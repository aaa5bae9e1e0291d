//! The datasets of the ablation study, each split into training and test rows.

use crate::simulations::SIMULATIONS;
use anyhow::{Context, Result};
use hueless_model::Columns;
use hueless_table::{ReadOptions, Table};
use std::path::Path;

/// A dataset whose leading rows are the training set.
pub struct Case {
    pub name: String,
    pub columns: Columns,
    /// The training rows, followed by the test rows.
    pub table: Table,
    pub training_table: Table,
}

/// An entry of cases.json.
#[derive(serde::Deserialize)]
struct CaseEntry {
    name: String,
    file: String,
    time: String,
    inputs: Vec<String>,
    output: String,
}

/// Returns how many of `row_count` rows are training rows.
pub fn count_training_rows(row_count: usize) -> usize {
    row_count * 3 / 4
}

impl Case {
    fn new(name: String, columns: Columns, source: &Table, max_rows: usize) -> Result<Self> {
        let rows = Vec::from_iter(0..source.row_count().min(max_rows));
        let table = source.select_rows(&rows, None)?;
        let training_table = source.select_rows(&rows[..count_training_rows(rows.len())], None)?;
        Ok(Self { name, columns, table, training_table })
    }
}

/// Returns the real and simulated cases whose name contains `filter`.
pub fn load_cases(
    data_directory: Option<&Path>,
    filter: &str,
    max_rows: usize,
) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    if let Some(directory) = data_directory {
        let entries: Vec<CaseEntry> = serde_json::from_str(include_str!("../../peers/cases.json"))?;
        for entry in entries.into_iter().filter(|entry| entry.name.contains(filter)) {
            let table = Table::read(&directory.join(&entry.file), &ReadOptions::default())
                .with_context(|| format!("cannot load case {}", entry.name))?;
            let columns = Columns {
                outputs: vec![entry.output],
                inputs: entry.inputs,
                time: vec![entry.time],
                ..Columns::default()
            };
            cases.push(Case::new(entry.name, columns, &table, max_rows)?);
        }
    }
    for simulation in SIMULATIONS.iter().filter(|simulation| simulation.name.contains(filter)) {
        let (columns, table) = simulation.generate_table(max_rows)?;
        cases.push(Case::new(simulation.name.into(), columns, &table, max_rows)?);
    }
    Ok(cases)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_dataset_is_truncated_and_split() -> Result<()> {
        let directory = tempfile::tempdir()?;
        let rows =
            String::from_iter((0..200).map(|row| format!("{row},{},{}\n", row % 7, row % 5)));
        std::fs::write(directory.path().join("silverbox.csv"), format!("time,u,y\n{rows}"))?;
        for (max_rows, expected) in [(100, (75, 100)), (1000, (150, 200))] {
            let cases = load_cases(Some(directory.path()), "silverbox", max_rows)?;
            let [case] = &cases[..] else { panic!("expected 1 case, got {}", cases.len()) };
            assert_eq!((case.training_table.row_count(), case.table.row_count()), expected);
        }
        Ok(())
    }
}
