//! The dataset of a fit: inputs at every row, and observations of the output at some rows.

use crate::error::Error;
use crate::resampler::{DelayedInput, MAX_GAP_STEPS};
use argument_checks::{check_elements, check_entries, check_range, check_size};
use faer::Mat;
use ml_train::{Data, Fold, make_blocked_folds_by_series, select_rows};
use noise_ar::{Family, Sampling};
use std::ops::Range;

/// Keeps gap interpolation well defined for a nearly constant input.
const MAX_AUTOCORRELATION: f64 = 0.9999;
/// A model with a few hundred weights improves little with more observations than this.
const MAX_TRAINING_OBSERVATIONS: usize = 16_000;
/// With sparse observations, simulating the steps between them dominates the cost of training.
const MAX_TRAINING_STEPS: usize = 100_000;
/// The number of contiguous segments in a subsample. Few, long segments preserve slow responses.
const SEGMENT_COUNT: usize = 20;
/// The input rows before each segment, over which the effect of the initial state decays.
const WARM_UP_ROWS: usize = 600;

/// The dataset of a fit. Inputs and output should have about zero mean and unit variance.
#[derive(Clone, Debug)]
pub struct Record {
    pub(crate) x: Mat<f64>,
    pub(crate) time_deltas: Vec<f64>,
    /// The observations of the output, without input columns.
    pub(crate) observations: Data,
    /// The row of `x` for each observation.
    pub(crate) observed_rows: Vec<usize>,
}

impl Record {
    /// Creates a dataset from `x` (rows by inputs) and `y`, which is NaN where the output is
    /// missing.
    ///
    /// `time_deltas` holds each row's time since the previous row, in model steps. An infinite
    /// value starts a new series.
    pub fn new(x: Mat<f64>, y: &[f64], time_deltas: Vec<f64>) -> Result<Self, Error> {
        check_size("y.len()", time_deltas.len(), y.len())?;
        let rows: Vec<usize> = (0..y.len()).filter(|&row| !y[row].is_nan()).collect();
        let observed_y = Mat::from_fn(rows.len(), 1, |index, _| y[rows[index]]);
        let sampling = Sampling::from_time_deltas(time_deltas.clone(), 1)?.select_rows(&rows);
        let observations = Data::new(Mat::zeros(rows.len(), 0), observed_y, sampling)?;
        Self::with_observations(x, time_deltas, &observations, rows)
    }

    /// Like [`Self::new`], but takes the output's values, times and weights from `observations`,
    /// whose inputs are ignored. `observed_rows` holds each observation's row of `x`, strictly
    /// ascending.
    pub fn with_observations(
        x: Mat<f64>,
        mut time_deltas: Vec<f64>,
        observations: &Data,
        observed_rows: Vec<usize>,
    ) -> Result<Self, Error> {
        let observation_count = observations.row_count();
        check_size("time_deltas.len()", x.nrows(), time_deltas.len())?;
        check_size("observations.y().ncols()", 1, observations.y().ncols())?;
        check_size("observed_rows.len()", observation_count, observed_rows.len())?;
        let non_missing_count = observations.sampling().observation_count();
        check_size("the number of non-missing observations", observation_count, non_missing_count)?;
        check_range("x.ncols()", x.ncols(), 1..)?;
        check_entries("x", x.col_iter().map(|column| column.iter()), "finite", f64::is_finite)?;
        check_elements("time_deltas", time_deltas.iter().copied(), "non-negative", |delta| {
            delta >= 0.0
        })?;
        let mut min_row = 0;
        for &row in &observed_rows {
            check_range("the next element of observed_rows", row, min_row..x.nrows())?;
            min_row = row + 1;
        }
        time_deltas[0] = f64::INFINITY;
        let observations = observations.with_inputs(Mat::zeros(observation_count, 0))?;
        Ok(Self { x, time_deltas, observations, observed_rows })
    }

    /// Splits the observations into `fold_count` folds. Each holds out one block of every series.
    pub fn folds(&self, fold_count: usize) -> Vec<Fold> {
        make_blocked_folds_by_series(self.observations.sampling(), fold_count, 0.005)
    }

    /// Returns AR(1) noise if the observations lie on the grid, and continuous-time noise
    /// otherwise.
    pub(crate) fn select_first_order_noise(&self) -> Family {
        let is_positive_integer = |delta: &f64| *delta >= 1.0 && *delta == delta.round();
        if self.observations.sampling().time_deltas().iter().all(is_positive_integer) {
            Family::Ar(1)
        } else {
            Family::Continuous
        }
    }

    /// Returns one tap without dead time per input.
    pub(crate) fn build_undelayed_taps(&self) -> Vec<DelayedInput> {
        let build_tap = |input: usize| {
            let rho = noise_ar::estimate_lag1_autocorrelation(
                self.x.col_as_slice(input),
                &self.time_deltas,
            );
            let autocorrelation = rho.clamp(0.0, MAX_AUTOCORRELATION);
            DelayedInput { input, dead_time: 0, autocorrelation }
        };
        (0..self.x.ncols()).map(build_tap).collect()
    }

    /// Returns evenly spaced segments of a long dataset, each with its warm-up rows, and `folds`
    /// reindexed to match. Returns `None` if the dataset is short enough to train on in full.
    pub(crate) fn subsample(&self, folds: &[Fold]) -> Result<Option<(Self, Vec<Fold>)>, Error> {
        let count_steps = |&delta: &f64| if delta > MAX_GAP_STEPS as f64 { 1.0 } else { delta };
        let observation_count = self.observed_rows.len();
        let fraction = f64::min(
            MAX_TRAINING_OBSERVATIONS as f64 / observation_count as f64,
            MAX_TRAINING_STEPS as f64 / self.time_deltas.iter().map(count_steps).sum::<f64>(),
        );
        if fraction > 0.75 || observation_count < 2 * SEGMENT_COUNT {
            return Ok(None);
        }
        let segment_length =
            (fraction * (observation_count / SEGMENT_COUNT) as f64).ceil() as usize;
        let (mut selected, mut observed_rows) = (Vec::new(), Vec::new());
        let mut input_rows = Vec::<usize>::new();
        for start in (0..SEGMENT_COUNT).map(|segment| segment * observation_count / SEGMENT_COUNT) {
            for (index, &row) in (start..).zip(&self.observed_rows[start..start + segment_length]) {
                let next_row = input_rows.last().map_or(0, |last| last + 1);
                input_rows.extend(next_row.max(row.saturating_sub(WARM_UP_ROWS))..=row);
                observed_rows.push(input_rows.len() - 1);
                selected.push(index);
            }
        }
        let sampling =
            Sampling::from_time_deltas(self.time_deltas.clone(), 1)?.select_rows(&input_rows);
        let x = select_rows(self.x.as_ref(), &input_rows);
        let map_index = |index: usize| selected.partition_point(|&other| other < index);
        let map_ranges = |ranges: &[Range<usize>]| {
            ranges.iter().map(|range| map_index(range.start)..map_index(range.end)).collect()
        };
        let map_fold = |fold: &Fold| Fold {
            held_out: map_ranges(&fold.held_out),
            excluded: map_ranges(&fold.excluded),
        };
        let observations = self.observations.select_rows(&selected)?;
        let record =
            Self { x, time_deltas: sampling.time_deltas().to_vec(), observations, observed_rows };
        Ok(Some((record, folds.iter().map(map_fold).collect())))
    }
}
