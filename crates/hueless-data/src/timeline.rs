//! The order of rows by series and time.

use crate::row_keys::RowKeys;
use crate::{Error, Grid, Position, Result, TableRow};
use hueless_table::Table;
use std::cmp::Ordering;
use std::sync::Arc;
use typed_index_collections::{TiSlice, TiVec, ti_vec};

/// Rows of a table, sorted by series and then by time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timeline {
    /// The table row at each position.
    pub table_rows: TiVec<Position, TableRow>,
    /// The series at each position, as an index into `labels`.
    pub series: TiVec<Position, u32>,
    /// The time at each position. Without a time column, the row's index within its series.
    pub times: TiVec<Position, f64>,
    /// The series labels. A table without a series column has one series, whose label is empty.
    pub labels: Arc<Vec<String>>,
    /// The row count of each series in the table, including the rows that are omitted here.
    pub series_lengths: Vec<usize>,
}

impl Timeline {
    /// Sorts the rows that have a time and a series and pass `is_included`. `break_tie` orders rows
    /// of equal time, so that the result does not depend on the file's order.
    pub(crate) fn new(
        keys: &RowKeys,
        is_included: impl Fn(TableRow) -> bool,
        break_tie: impl Fn(TableRow, TableRow) -> Ordering,
    ) -> Self {
        let labels = keys.series.labels.clone();
        let mut unsorted = Self {
            table_rows: TiVec::with_capacity(keys.row_count),
            series: TiVec::with_capacity(keys.row_count),
            times: TiVec::with_capacity(keys.row_count),
            series_lengths: vec![0; labels.len()],
            labels: labels.into(),
        };
        for row in TableRow::range(0..keys.row_count) {
            let Some(series) = keys.series.index_of(row) else { continue };
            let series_length = &mut unsorted.series_lengths[series as usize];
            let time = keys.times.as_ref().map_or(*series_length as f64, |times| times[row]);
            *series_length += 1;
            if time.is_finite() && is_included(row) {
                unsorted.table_rows.push(row);
                unsorted.series.push(series);
                // Adding zero turns −0 into 0.
                unsorted.times.push(time + 0.0);
            }
        }
        let compare = |&a: &Position, &b: &Position| {
            (unsorted.series[a].cmp(&unsorted.series[b]))
                .then(unsorted.times[a].total_cmp(&unsorted.times[b]))
                .then_with(|| break_tie(unsorted.table_rows[a], unsorted.table_rows[b]))
        };
        if unsorted.positions().is_sorted_by(|a, b| compare(a, b).is_le()) {
            return unsorted;
        }
        let mut permutation = Vec::from_iter(unsorted.positions());
        permutation.sort_by(compare);
        unsorted.select(&permutation)
    }

    /// Returns the timeline of `positions`, renumbered from 0.
    pub fn select(&self, positions: &[Position]) -> Self {
        Self {
            table_rows: positions.iter().map(|&position| self.table_rows[position]).collect(),
            series: positions.iter().map(|&position| self.series[position]).collect(),
            times: positions.iter().map(|&position| self.times[position]).collect(),
            labels: self.labels.clone(),
            series_lengths: self.series_lengths.clone(),
        }
    }

    /// The number of positions.
    pub fn len(&self) -> usize {
        self.table_rows.len()
    }

    /// Whether there are no positions.
    pub fn is_empty(&self) -> bool {
        self.table_rows.is_empty()
    }

    /// All positions, in ascending order.
    pub fn positions(
        &self,
    ) -> impl DoubleEndedIterator<Item = Position> + ExactSizeIterator + Clone + use<> {
        Position::range(0..self.len())
    }

    /// The time from `earlier` to `later`, or infinity if they are in different series.
    pub fn elapsed(&self, earlier: Position, later: Position) -> f64 {
        if self.series[earlier] == self.series[later] {
            self.times[later] - self.times[earlier]
        } else {
            f64::INFINITY
        }
    }

    /// The time to each of `positions` from the preceding element; infinite where a series starts.
    pub fn time_deltas<'a>(&'a self, positions: &'a [Position]) -> impl Iterator<Item = f64> + 'a {
        let first = positions.first().map(|_| f64::INFINITY);
        first.into_iter().chain(positions.array_windows().map(|&[a, b]| self.elapsed(a, b)))
    }

    /// [`Self::time_deltas`] in steps of `grid`.
    pub fn step_deltas(&self, grid: Grid, positions: &[Position]) -> Vec<f64> {
        self.time_deltas(positions).map(|elapsed| grid.to_steps(elapsed)).collect()
    }

    /// The time to each position after the first from its predecessor.
    fn all_time_deltas(&self) -> impl Iterator<Item = f64> {
        (1..self.len()).map(|index| self.elapsed(Position(index - 1), Position(index)))
    }

    /// Detects the grid of `positions`. Rate changes are detected on all rows, because a segment with
    /// sparse outputs does not change the sampling rate.
    pub fn detect_grid_at(&self, positions: &[Position], has_dates: bool) -> Grid {
        Grid::detect(self.time_deltas(positions), has_dates)
            .check_rate_change(self.all_time_deltas())
    }

    /// Detects the grid of all rows.
    pub fn detect_grid(&self, has_dates: bool) -> Grid {
        Grid::detect(self.all_time_deltas(), has_dates).check_rate_change(self.all_time_deltas())
    }

    /// For each position, finds the last one at least `lag` steps earlier, or else its series' first.
    pub fn find_lagged_positions(&self, grid: Grid, lag: usize) -> TiVec<Position, Position> {
        let mut earlier = Position(0);
        let find_lagged = |position: Position| {
            while earlier < position
                && (self.elapsed(earlier, position).is_infinite()
                    || grid.is_past_lag(self.elapsed(Position(earlier.0 + 1), position), lag))
            {
                earlier.0 += 1;
            }
            earlier
        };
        self.positions().map(find_lagged).collect()
    }

    /// Returns the increment per step of the cumulative `values`. It is NaN after a reset, and after
    /// a gap in a regular grid, where one row's inputs cannot explain it. `get_previous` maps a series
    /// label to the time and value before its first row, if they are known.
    pub(crate) fn difference_cumulative(
        &self,
        values: &TiSlice<TableRow, f64>,
        grid: Grid,
        get_previous: impl Fn(&str) -> Option<(f64, f64)>,
    ) -> TiVec<TableRow, f64> {
        let mut increments = ti_vec![f64::NAN; values.len()];
        for (position, &row) in self.table_rows.iter_enumerated() {
            let series = self.series[position];
            let previous = match position.0.checked_sub(1).map(Position) {
                Some(previous) if self.series[previous] == series => {
                    Some((self.times[previous], values[self.table_rows[previous]]))
                }
                _ => get_previous(&self.labels[series as usize]),
            };
            let Some((previous_time, previous_value)) = previous else { continue };
            let increment = values[row] - previous_value;
            let steps = grid.to_steps(self.times[position] - previous_time);
            if increment >= 0.0 && steps.is_normal() && (steps == 1.0 || !grid.is_regular) {
                increments[row] = increment / steps;
            }
        }
        increments
    }

    /// Counts the rows that repeat the preceding time. More than 10% is an error, since the table
    /// then interleaves several series.
    pub fn count_repeated_times(&self, table: &Table, time_columns: &[usize]) -> Result<usize> {
        let mut repeats = self.all_time_deltas().enumerate().filter(|&(_, delta)| delta == 0.0);
        let Some((index, _)) = repeats.next() else { return Ok(0) };
        let count = 1 + repeats.count();
        if count <= (self.len() / 10).max(2) {
            return Ok(count);
        }
        let [a, b] = [index, index + 1].map(|index| self.table_rows[Position(index)].0);
        let time =
            Vec::from_iter(time_columns.iter().map(|&column| table.cell(a, column))).join(" ");
        Err(Error::RepeatedTimes {
            count,
            time,
            locations: [a.min(b), a.max(b)].map(|row| table.format_location(row)),
        })
    }
}
