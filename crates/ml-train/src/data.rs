//! A training dataset: inputs, outputs and their sampling.

use crate::{Error, MeanFunction};
use argument_checks::{ArgumentError, check_elements, check_entries, check_size};
use faer::{Mat, MatMut, MatRef};
use noise_ar::{Family, Plan, Sampling};
use std::sync::{Arc, Mutex, PoisonError};

/// Inputs and outputs in time order. Clones share their memory.
#[derive(Clone, Debug)]
pub struct Data {
    x: Arc<Mat<f64>>,
    /// Zero where missing.
    y: Arc<Mat<f64>>,
    sampling: Arc<Sampling>,
    weights: Option<Arc<RowWeights>>,
    plans: Arc<Mutex<Vec<Arc<Plan>>>>,
}

#[derive(Debug)]
struct RowWeights {
    values: Vec<f64>,
    sqrt_values: Vec<f64>,
    /// Σ ln √w over the observations.
    log_jacobian: f64,
}

/// Copies `rows` of `values`, in the order given.
pub fn select_rows(values: MatRef<'_, f64>, rows: &[usize]) -> Mat<f64> {
    Mat::from_fn(rows.len(), values.ncols(), |row, column| values[(rows[row], column)])
}

/// Copies `columns` of `values`, in the order given.
pub fn select_columns(values: MatRef<'_, f64>, columns: &[usize]) -> Mat<f64> {
    Mat::from_fn(values.nrows(), columns.len(), |row, column| values[(row, columns[column])])
}

pub(crate) fn check_finite(
    name: &'static str,
    values: MatRef<'_, f64>,
) -> Result<(), ArgumentError> {
    check_entries(name, values.col_iter().map(|column| column.iter()), "finite", f64::is_finite)
}

impl Data {
    /// `x` is rows by inputs and must be finite. `y` is rows by outputs, with NaN where missing.
    pub fn new(x: Mat<f64>, mut y: Mat<f64>, sampling: Sampling) -> Result<Self, Error> {
        check_size("x.nrows()", y.nrows(), x.nrows())?;
        check_finite("x", x.as_ref())?;
        let y_columns = y.col_iter().map(|column| column.iter());
        check_entries("y", y_columns, "finite or NaN", |value| !value.is_infinite())?;
        let sampling = sampling.with_missing(y.as_ref())?;
        for (output, column) in y.col_iter_mut().enumerate() {
            sampling.observed_rows(output).next().ok_or(Error::UnobservedOutput { output })?;
            column.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
        }
        Ok(Self {
            x: x.into(),
            y: y.into(),
            sampling: sampling.into(),
            weights: None,
            plans: Arc::default(),
        })
    }

    /// Creates a single series at unit time steps.
    pub fn regular(x: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Result<Self, Error> {
        Self::new(x.to_owned(), y.to_owned(), Sampling::regular(y.nrows(), y.ncols())?)
    }

    /// Returns a copy with the inputs replaced by `x`.
    pub fn with_inputs(&self, x: Mat<f64>) -> Result<Self, Error> {
        check_size("x.nrows()", self.row_count(), x.nrows())?;
        check_finite("x", x.as_ref())?;
        Ok(Self { x: x.into(), ..self.clone() })
    }

    /// Returns a copy with the outputs replaced by `y`, which must be finite. The pattern of
    /// missing values is unchanged.
    pub fn with_outputs(&self, y: Mat<f64>) -> Result<Self, Error> {
        check_size("y.nrows()", self.row_count(), y.nrows())?;
        check_size("y.ncols()", self.y.ncols(), y.ncols())?;
        check_finite("y", y.as_ref())?;
        Ok(Self { y: y.into(), ..self.clone() })
    }

    /// Returns a copy in which each row's noise is divided by the square root of its weight.
    pub fn with_row_weights(&self, weights: &[f64]) -> Result<Self, Error> {
        check_size("weights.len()", self.row_count(), weights.len())?;
        check_elements("weights", weights.iter().copied(), "finite and positive", |weight| {
            (f64::MIN_POSITIVE..f64::INFINITY).contains(&weight)
        })?;
        let sqrt_values: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let observed_rows =
            (0..self.y.ncols()).flat_map(|output| self.sampling.observed_rows(output));
        let log_jacobian = observed_rows.map(|row| sqrt_values[row].ln()).sum();
        Ok(Self {
            weights: Some(
                RowWeights { values: weights.to_vec(), sqrt_values, log_jacobian }.into(),
            ),
            ..self.clone()
        })
    }

    /// The row weights, if set.
    pub fn row_weights(&self) -> Option<&[f64]> {
        self.weights.as_ref().map(|weights| &weights.values[..])
    }

    /// The weight of `row`; 1 if no weights are set.
    pub fn row_weight(&self, row: usize) -> f64 {
        self.row_weights().map_or(1.0, |weights| weights[row])
    }

    /// Multiplies each row of `values`, which starts at `first_row`, by the square root of its
    /// weight.
    pub fn apply_sqrt_weights(&self, first_row: usize, values: MatMut<'_, f64>) {
        let Some(weights) = &self.weights else { return };
        let sqrt_values =
            faer::ColRef::from_slice(&weights.sqrt_values[first_row..][..values.nrows()]);
        for column in values.col_iter_mut() {
            faer::zip!(column, sqrt_values)
                .for_each(|faer::unzip!(value, sqrt_weight)| *value *= sqrt_weight);
        }
    }

    /// The log-likelihood of the outputs minus that of the weighted [`Self::residuals`].
    pub(crate) fn log_jacobian(&self) -> f64 {
        self.weights.as_ref().map_or(0.0, |weights| weights.log_jacobian)
    }

    /// Returns the subset `rows`, which must be ascending. Omitted rows become gaps.
    pub fn select_rows(&self, rows: &[usize]) -> Result<Self, Error> {
        let sampling = self.sampling.select_rows(rows);
        let selected =
            Self::new(select_rows(self.x(), rows), select_rows(self.y(), rows), sampling)?;
        if self.weights.is_none() {
            return Ok(selected);
        }
        selected.with_row_weights(&Vec::from_iter(rows.iter().map(|&row| self.row_weight(row))))
    }

    /// Returns a dataset with no inputs whose only output is column `output` of `values`,
    /// restricted to the rows where that output is observed.
    pub(crate) fn to_marginal(
        &self,
        values: MatRef<'_, f64>,
        output: usize,
    ) -> Result<Self, Error> {
        let rows = Vec::from_iter(self.sampling.observed_rows(output));
        let sampling =
            Sampling::from_time_deltas(self.sampling.select_rows(&rows).time_deltas().to_vec(), 1)?;
        Self::new(
            Mat::zeros(rows.len(), 0),
            select_rows(values.subcols(output, 1), &rows),
            sampling,
        )
    }

    /// Returns a subsample of at most about `max_row_count` rows, in evenly spread contiguous
    /// segments.
    pub fn subsample_segments(&self, max_row_count: usize) -> Self {
        if self.row_count() <= max_row_count {
            return self.clone();
        }
        // Fall back to all rows if a sparsely observed output has no observation in the segments.
        self.select_rows(&crate::sample_segments(self.row_count(), max_row_count))
            .unwrap_or_else(|_| self.clone())
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.y.nrows()
    }

    /// The inputs.
    pub fn x(&self) -> MatRef<'_, f64> {
        (*self.x).as_ref()
    }

    /// The outputs, with a finite placeholder for each missing value.
    pub fn y(&self) -> MatRef<'_, f64> {
        (*self.y).as_ref()
    }

    /// The sampling times and the pattern of missing values.
    pub fn sampling(&self) -> &Sampling {
        &self.sampling
    }

    /// The whitening plan for `family`, built on first use and cached.
    pub fn plan(&self, family: Family) -> Result<Arc<Plan>, Error> {
        let mut plans = self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = plans.iter().find(|plan| plan.family() == family) {
            return Ok(plan.clone());
        }
        let plan = Arc::new(Plan::new(&self.sampling, family)?);
        plans.push(plan.clone());
        Ok(plan)
    }

    /// Returns y − g(x) (equation 16) times the square root of each row's weight, which is the
    /// quantity that the noise model describes. Missing values hold a finite placeholder.
    pub fn residuals(&self, mean: &impl MeanFunction) -> Mat<f64> {
        let mut residuals = mean.evaluate(self.x());
        for output in 0..residuals.ncols() {
            let pairs =
                residuals.col_as_slice_mut(output).iter_mut().zip(self.y.col_as_slice(output));
            pairs.for_each(|(fitted, y)| *fitted = y - *fitted);
        }
        self.apply_sqrt_weights(0, residuals.as_mut());
        residuals
    }

    /// Returns the mean square of each column of `values` over its observed rows.
    pub fn compute_mean_squares(&self, values: MatRef<'_, f64>) -> Vec<f64> {
        let compute_mean_square = |output| {
            let rows = self.sampling.observed_rows(output);
            rows.clone().map(|row| values[(row, output)].powi(2)).sum::<f64>() / rows.count() as f64
        };
        (0..values.ncols()).map(compute_mean_square).collect()
    }

    pub(crate) fn check_dimensions(
        &self,
        input_count: usize,
        output_count: usize,
    ) -> Result<(), Error> {
        check_size("the mean function's input_count", self.x.ncols(), input_count)?;
        Ok(check_size("the mean function's output_count", self.y.ncols(), output_count)?)
    }
}
