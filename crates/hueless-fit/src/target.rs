//! The response that a mean function is fitted to.

use faer::Mat;
use hueless_data::Position;
use std::borrow::Borrow;
use typed_index_collections::TiVec;

hueless_data::define_index! {
    /// The index of a row in a [`Target`], and in the [`Data`] built from it.
    pub struct TargetRow;
}

/// Some outputs, at the frame positions where at least one of them is observed.
#[derive(Clone)]
pub struct Target {
    pub outputs: Vec<usize>,
    /// In ascending order.
    pub positions: TiVec<TargetRow, Position>,
    /// The standardized values (rows by outputs). NaN where missing.
    pub y: Mat<f64>,
    /// The rows' relative precisions, unless they are all equal.
    pub weights: Option<TiVec<TargetRow, f64>>,
}

impl Target {
    pub fn row_count(&self) -> usize {
        self.positions.len()
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = TargetRow> + Clone + use<> {
        TargetRow::range(0..self.row_count())
    }

    pub fn weight(&self, row: TargetRow) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Finds the row at `position`.
    pub fn find_row(&self, position: Position) -> Option<TargetRow> {
        self.positions.binary_search(&position).ok()
    }

    /// Returns the subset at `rows`, which must ascend.
    pub fn select_rows(&self, rows: impl IntoIterator<Item: Borrow<TargetRow>>) -> Self {
        let rows = Vec::from_iter(rows.into_iter().map(|row| row.borrow().0));
        Self {
            outputs: self.outputs.clone(),
            positions: rows.iter().map(|&row| self.positions.raw[row]).collect(),
            y: ml_train::select_rows(self.y.as_ref(), &rows),
            weights: self
                .weights
                .as_ref()
                .map(|weights| rows.iter().map(|&row| weights.raw[row]).collect()),
        }
    }

    /// Returns contiguous segments of about `row_count` rows in total.
    pub fn select_segments(&self, row_count: usize) -> Self {
        self.select_rows(
            ml_train::sample_segments(self.row_count(), row_count).into_iter().map(TargetRow),
        )
    }

    /// Subsamples to about `row_count` rows, if there are at least twice as many.
    pub fn subsample(&self, row_count: usize) -> Self {
        if self.row_count() < 2 * row_count {
            self.clone()
        } else {
            self.select_segments(row_count)
        }
    }

    /// Removes the `observations`, which are pairs of a position and an output.
    pub fn exclude(mut self, observations: &[(Position, usize)]) -> Self {
        if observations.is_empty() {
            return self;
        }
        for &(position, output) in observations {
            let column = self.outputs.iter().position(|&other| other == output);
            if let Some((row, column)) = self.find_row(position).zip(column) {
                self.y[(row.0, column)] = f64::NAN;
            }
        }
        self.select_rows(
            self.rows().filter(|row| self.y.row(row.0).iter().any(|value| !value.is_nan())),
        )
    }
}
