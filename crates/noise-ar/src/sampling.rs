//! The sampling times of a dataset, and its pattern of missing values.

use crate::Error;
use argument_checks::{check_elements, check_range, check_size};
use faer::MatRef;
use std::ops::Range;

/// The maximum number of outputs of one noise model.
pub const MAX_OUTPUTS: usize = 64;

/// The series boundaries, time deltas and missing values of a dataset.
#[derive(Clone, Debug, PartialEq)]
pub struct Sampling {
    output_count: usize,
    /// The time since the previous row; infinite where a series starts.
    time_deltas: Vec<f64>,
    /// One bit per observed output.
    observed: Vec<u64>,
}

pub(crate) fn complete_mask(output_count: usize) -> u64 {
    u64::MAX >> (MAX_OUTPUTS - output_count)
}

impl Sampling {
    /// Creates one series of `row_count` rows at unit time steps, with no missing values.
    pub fn regular(row_count: usize, output_count: usize) -> Result<Self, Error> {
        let compute_delta = |row| if row == 0 { f64::INFINITY } else { 1.0 };
        Self::from_time_deltas((0..row_count).map(compute_delta).collect(), output_count)
    }

    /// Creates fully observed rows at `times`. A new series starts wherever the label in `series`
    /// changes. Discrete AR noise requires times in steps; continuous noise accepts any unit.
    pub fn new(
        times: &[f64],
        series: Option<&[usize]>,
        output_count: usize,
    ) -> Result<Self, Error> {
        check_size("series.len()", times.len(), series.map_or(times.len(), <[_]>::len))?;
        check_elements("times", times.iter().copied(), "finite", f64::is_finite)?;
        let starts_series =
            |row: usize| row == 0 || series.is_some_and(|labels| labels[row] != labels[row - 1]);
        let compute_delta =
            |row| if starts_series(row) { f64::INFINITY } else { times[row] - times[row - 1] };
        Self::from_time_deltas((0..times.len()).map(compute_delta).collect(), output_count)
    }

    /// Creates fully observed rows from each row's time since the previous row. An infinite delta
    /// starts a series, as does the first row.
    pub fn from_time_deltas(mut time_deltas: Vec<f64>, output_count: usize) -> Result<Self, Error> {
        check_range("output_count", output_count, 1..=MAX_OUTPUTS)?;
        check_elements("time_deltas", time_deltas.iter().copied(), "non-negative", |delta| {
            delta >= 0.0
        })?;
        if let Some(first) = time_deltas.first_mut() {
            *first = f64::INFINITY;
        }
        let observed = vec![complete_mask(output_count); time_deltas.len()];
        Ok(Self { output_count, time_deltas, observed })
    }

    /// Marks each entry that is NaN in `values` (rows by outputs) as missing.
    pub fn with_missing(mut self, values: MatRef<'_, f64>) -> Result<Self, Error> {
        check_size("values.nrows()", self.row_count(), values.nrows())?;
        check_size("values.ncols()", self.output_count, values.ncols())?;
        for (output, column) in values.col_iter().enumerate() {
            for (mask, value) in self.observed.iter_mut().zip(column.iter()) {
                *mask &= !(u64::from(value.is_nan()) << output);
            }
        }
        Ok(self)
    }

    /// Returns the sampling of `rows`, which must be ascending. Omitted rows become gaps.
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        let mut next_row = 0;
        let time_deltas = rows.iter().map(|&row| {
            let time_delta = self.time_deltas[next_row..=row].iter().sum();
            next_row = row + 1;
            time_delta
        });
        Self {
            output_count: self.output_count,
            time_deltas: time_deltas.collect(),
            observed: rows.iter().map(|&row| self.observed[row]).collect(),
        }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.time_deltas.len()
    }

    /// The number of outputs.
    pub fn output_count(&self) -> usize {
        self.output_count
    }

    /// Each row's time since the previous row; infinite where a series starts.
    pub fn time_deltas(&self) -> &[f64] {
        &self.time_deltas
    }

    /// The row range of each series.
    pub fn series_ranges(&self) -> impl Iterator<Item = Range<usize>> + Clone + '_ {
        self.time_deltas.chunk_by(|_, time_delta| time_delta.is_finite()).scan(0, |end, series| {
            *end += series.len();
            Some(*end - series.len()..*end)
        })
    }

    /// Whether `output` was observed in `row`.
    #[inline]
    pub fn is_observed(&self, row: usize, output: usize) -> bool {
        self.observed[row] >> output & 1 == 1
    }

    /// The rows in which `output` was observed.
    pub fn observed_rows(&self, output: usize) -> impl Iterator<Item = usize> + Clone + '_ {
        (0..self.row_count()).filter(move |&row| self.is_observed(row, output))
    }

    /// The number of observed values, over all outputs.
    pub fn observation_count(&self) -> usize {
        self.observed.iter().map(|mask| mask.count_ones() as usize).sum()
    }

    /// The median of the finite, positive time deltas, or `None` if there are none.
    pub fn median_time_delta(&self) -> Option<f64> {
        let is_positive = |time_delta: &f64| time_delta.is_finite() && *time_delta > 0.0;
        let mut time_deltas: Vec<f64> =
            self.time_deltas.iter().copied().filter(is_positive).collect();
        let middle = time_deltas.len().checked_sub(1)? / 2;
        Some(*time_deltas.select_nth_unstable_by(middle, f64::total_cmp).1)
    }

    pub(crate) fn masks(&self) -> &[u64] {
        &self.observed
    }
}

/// Returns [`Error::OffGrid`] if `time_delta` is finite and not a positive integer.
#[inline]
pub(crate) fn check_on_grid(row: usize, time_delta: f64) -> Result<(), Error> {
    if time_delta.is_finite() && (time_delta < 1.0 || time_delta.fract() != 0.0) {
        return Err(Error::OffGrid { row, time_delta });
    }
    Ok(())
}
