//! Conversion of results to NumPy arrays.

use hueless::{IntervalEstimates, RowResults, Warning};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub type Array<'py> = Bound<'py, PyArray1<f64>>;
/// For each output: the estimates, the lower bounds and the upper bounds.
pub type Bands<'py> = Vec<[Array<'py>; 3]>;
pub type Warnings = Vec<String>;

pub fn format_warnings(warnings: &[Warning]) -> Warnings {
    warnings.iter().map(Warning::message).collect()
}

pub fn bands_to_arrays(
    py: Python<'_>,
    bands: impl IntoIterator<Item = IntervalEstimates>,
) -> Bands<'_> {
    bands
        .into_iter()
        .map(|band| [band.value, band.low, band.high].map(|values| values.into_pyarray(py)))
        .collect()
}

/// The columns of a result table, with the same names as on the command line.
pub struct ResultColumns<'py>(pub Bound<'py, PyDict>);

impl<'py> ResultColumns<'py> {
    pub fn new(py: Python<'py>) -> Self {
        Self(PyDict::new(py))
    }

    pub fn add_numbers(&self, name: String, values: Vec<f64>) -> PyResult<()> {
        self.0.set_item(name, values.into_pyarray(self.0.py()))
    }

    /// Adds the estimates as `name`, and their bounds as `{interval_name}_lo` and `_hi`.
    pub fn add_estimates(
        &self,
        name: String,
        interval_name: &str,
        band: IntervalEstimates,
    ) -> PyResult<()> {
        self.add_numbers(name, band.value)?;
        self.add_interval(interval_name, band.low, band.high)
    }

    pub fn add_interval(&self, name: &str, low: Vec<f64>, high: Vec<f64>) -> PyResult<()> {
        self.add_numbers(format!("{name}_lo"), low)?;
        self.add_numbers(format!("{name}_hi"), high)
    }

    /// Builds the columns of `predict` or `forecast`.
    pub fn from_row_results(
        py: Python<'py>,
        outputs: &[String],
        results: RowResults,
    ) -> PyResult<Self> {
        let columns = Self::new(py);
        match results {
            RowResults::Forecast(forecast) => {
                for (name, band) in outputs.iter().zip(forecast.outputs) {
                    columns.add_estimates(format!("{name}_forecast"), name, band)?;
                }
            }
            RowResults::Curve(prediction) => {
                for (name, output) in outputs.iter().zip(prediction.outputs) {
                    columns.add_estimates(
                        format!("{name}_fit"),
                        &format!("{name}_fit"),
                        output.curve,
                    )?;
                    columns.add_interval(name, output.observation.low, output.observation.high)?;
                }
                columns.0.set_item("outside_range", prediction.outside_range.into_pyarray(py))?;
                if let Some(flags) = prediction.warming_up {
                    columns.0.set_item("warming_up", flags.into_pyarray(py))?;
                }
            }
        }
        Ok(columns)
    }
}

pub type Dict<'py> = Bound<'py, PyDict>;
