//! The blocks of rows that cross-validation holds out together, and the matching standard errors.

use crate::Error;
use crate::algebra::{centered_norm, mean};
use ml_train::{Fold, make_blocked_folds};
use rand::seq::{SliceRandom, index};
use std::ops::Range;

/// The rows are partitioned into this many blocks, and each fold is a union of blocks.
pub const BLOCK_COUNT: usize = 32;
/// The minimum row count for cross-validation.
pub const MIN_ROWS: usize = 4;

/// The dependence between rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dependence {
    /// The rows are independent samples.
    #[default]
    Independent,
    /// The rows are in time order, and may be autocorrelated.
    Serial,
}

/// A partition of the rows into blocks: random for independent rows, contiguous for serial ones.
#[derive(Clone, Debug)]
pub struct Blocks {
    /// The block index of each row.
    row_blocks: Vec<usize>,
    dependence: Dependence,
    seed: u64,
}

impl Blocks {
    /// Partitions `row_count` rows. `seed` affects only independent rows and [`Self::subsample`].
    pub fn new(row_count: usize, dependence: Dependence, seed: u64) -> Result<Self, Error> {
        if row_count < MIN_ROWS {
            return Err(Error::TooFewRows { required: MIN_ROWS, actual: row_count });
        }
        let mut row_blocks = Vec::with_capacity(row_count);
        for (block, rows) in split_contiguous(row_count).enumerate() {
            row_blocks.extend(rows.map(|_| block));
        }
        if dependence == Dependence::Independent {
            row_blocks.shuffle(&mut ml_train::stream(seed, 0));
        }
        Ok(Self { row_blocks, dependence, seed })
    }

    pub fn row_count(&self) -> usize {
        self.row_blocks.len()
    }

    pub fn are_in_same_block(&self, a: usize, b: usize) -> bool {
        self.row_blocks[a] == self.row_blocks[b]
    }

    /// Assigns the blocks to `fold_count` folds in round-robin order.
    fn build_folds(&self, fold_count: usize) -> Vec<Fold> {
        let mut folds = vec![Fold::default(); fold_count];
        let mut start = 0;
        for run in self.row_blocks.chunk_by(|a, b| a == b) {
            let fold = &mut folds[run[0] % fold_count];
            fold.held_out.push(start..start + run.len());
            fold.excluded.push(start..start + run.len());
            start += run.len();
        }
        folds
    }

    /// Returns the held-out rows of each of `fold_count` folds.
    pub fn list_validation_rows(&self, fold_count: usize) -> Vec<Vec<usize>> {
        self.build_folds(fold_count).iter().map(|fold| fold.held_out_rows().collect()).collect()
    }

    /// Returns the training rows of `fold`, one of `fold_count` folds.
    pub fn list_training_rows(&self, fold: usize, fold_count: usize) -> Vec<usize> {
        self.build_folds(fold_count)[fold].training_rows(self.row_count())
    }

    /// Returns at most `max_rows` random rows in ascending order, and their blocks.
    pub fn subsample(&self, max_rows: usize) -> (Vec<usize>, Self) {
        let mut rng = ml_train::stream(self.seed, 1);
        let sample_size = max_rows.min(self.row_count());
        let mut rows = index::sample(&mut rng, self.row_count(), sample_size).into_vec();
        rows.sort_unstable();
        let row_blocks = rows.iter().map(|&row| self.row_blocks[row]).collect();
        (rows, Self { row_blocks, ..*self })
    }

    /// Returns the standard error of the mean of `values`, which has one element per row.
    pub fn estimate_standard_error(&self, values: &[f64]) -> f64 {
        match self.dependence {
            Dependence::Independent => estimate_iid_standard_error(values),
            Dependence::Serial => estimate_serial_standard_error(values),
        }
    }
}

/// Returns the batch-means standard error of the mean of the time series `values`, or the standard
/// error for independent values if that is larger.
pub fn estimate_serial_standard_error(values: &[f64]) -> f64 {
    let block_means =
        Vec::from_iter(split_contiguous(values.len()).map(|rows| mean(&values[rows])));
    estimate_iid_standard_error(values).max(estimate_iid_standard_error(&block_means))
}

fn estimate_iid_standard_error(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    centered_norm(values) / (count * (count - 1.0)).sqrt()
}

/// Splits `row_count` rows into at most [`BLOCK_COUNT`] contiguous ranges.
pub fn split_contiguous(row_count: usize) -> impl Iterator<Item = Range<usize>> {
    let folds = make_blocked_folds(row_count, BLOCK_COUNT.min(row_count), 0);
    folds.into_iter().flat_map(|fold| fold.held_out)
}
