//! A dataset of independent rows of inputs and targets, which Liang and Manry call patterns.

use anyhow::{Context, Result, ensure};
use crbound::{Fisher, NoiseForm, SignalModel};
use faer::Mat;
use hueless_table::{ReadOptions, Table};
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};
use std::path::Path;

/// The minimum row count for a polynomial of degree 8 in three targets.
const MIN_ROWS: usize = 300;

pub struct Dataset {
    /// The targets, rows by targets.
    pub theta: Mat<f64>,
    /// The inputs, rows by inputs.
    pub x: Mat<f64>,
}

/// Returns independent targets that are uniform on `ranges`.
pub fn draw_uniform(row_count: usize, ranges: &[(f64, f64)], rng: &mut impl Rng) -> Mat<f64> {
    Mat::from_fn(row_count, ranges.len(), |_, index| {
        rng.random_range(ranges[index].0..ranges[index].1)
    })
}

impl Dataset {
    /// Reads the complete rows of `path`. If `target_names` is empty, the last three columns are
    /// used.
    pub fn read(path: &Path, target_names: &[String]) -> Result<Self> {
        let table = Table::read(path, &ReadOptions::default())?;
        let column_count = table.names().len();
        let targets: Vec<usize> = match target_names {
            [] => (column_count.saturating_sub(3)..column_count).collect(),
            _ => target_names.iter().map(|name| table.find(name)).collect::<Result<_, _>>()?,
        };
        let inputs: Vec<usize> =
            (0..column_count).filter(|index| !targets.contains(index)).collect();
        ensure!(
            !inputs.is_empty(),
            "no column is left as an input; name the targets with --columns"
        );
        let columns =
            (0..column_count).map(|index| table.numbers(index)).collect::<Result<Vec<_>, _>>();
        let columns =
            columns.context("every column must be numeric, as it is an input or a target")?;
        let is_complete = |row: &usize| columns.iter().all(|column| column[*row].is_finite());
        let rows: Vec<usize> = (0..table.row_count()).filter(is_complete).collect();
        ensure!(
            rows.len() >= MIN_ROWS,
            "{MIN_ROWS} complete rows are required, got {}",
            rows.len()
        );
        for (name, column) in table.names().iter().zip(&columns) {
            let has_variation = rows.iter().any(|row| column[*row] != column[rows[0]]);
            ensure!(has_variation, "the column `{name}` is constant");
        }
        let select = |indices: &[usize]| {
            Mat::from_fn(rows.len(), indices.len(), |i, j| columns[indices[j]][rows[i]])
        };
        Ok(Self { theta: select(&targets), x: select(&inputs) })
    }

    /// Splits the rows at random into 80% for training and 20% for testing.
    pub fn split(&self, rng: &mut impl Rng) -> (Self, Self) {
        let mut rows: Vec<usize> = (0..self.x.nrows()).collect();
        rows.shuffle(rng);
        let select_rows = |rows: &[usize]| {
            let select = |matrix: &Mat<f64>| {
                Mat::from_fn(rows.len(), matrix.ncols(), |i, j| matrix[(rows[i], j)])
            };
            Self { theta: select(&self.theta), x: select(&self.x) }
        };
        let (test, training) = rows.split_at(rows.len() / 5);
        (select_rows(training), select_rows(test))
    }

    pub fn select_inputs(&self, subset: &[usize]) -> Mat<f64> {
        Mat::from_fn(self.x.nrows(), subset.len(), |row, index| self.x[(row, subset[index])])
    }

    /// Returns the Fisher information of `model`, with the diagonal noise covariance of section IV.
    pub fn compute_fisher(&self, model: &dyn SignalModel) -> Result<Fisher> {
        Ok(Fisher::from_rows(model, self.theta.as_ref(), self.x.as_ref(), NoiseForm::Diagonal)?)
    }
}
