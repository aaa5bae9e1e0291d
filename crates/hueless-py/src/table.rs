//! Conversion of Python columns to a table.

use crate::runtime::to_python_error;
use hueless::{Column, Columns};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use std::sync::Arc;

#[derive(Debug, FromPyObject)]
pub enum Values<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    /// Unix time in seconds, and the UTC offsets.
    Instants(PyReadonlyArray1<'py, f64>, Option<PyReadonlyArray1<'py, i32>>),
    Text(Vec<Option<String>>),
}

/// A copy of the caller's columns.
#[derive(Debug)]
#[pyclass(frozen, module = "hueless._native")]
pub struct Table(pub Arc<hueless::Table>);

#[pymethods]
impl Table {
    #[new]
    pub fn new(columns: Vec<(String, Values<'_>)>) -> PyResult<Self> {
        let convert_column = |values: Values<'_>| match values {
            Values::Numbers(values) => Column::Numbers(values.as_array().to_vec()),
            Values::Instants(seconds, offsets) => Column::Instants {
                seconds: seconds.as_array().to_vec(),
                offsets: offsets.map(|offsets| offsets.as_array().to_vec()),
            },
            Values::Text(cells) => Column::Text(cells),
        };
        hueless::Table::from_columns(
            columns.into_iter().map(|(name, values)| (name, convert_column(values))).collect(),
        )
        .map(|table| Self(table.into()))
        .map_err(|error| to_python_error(error.into()))
    }
}

/// The column names, by role.
#[derive(Debug, FromPyObject)]
pub struct Roles {
    inputs: Vec<String>,
    outputs: Vec<String>,
    time: Vec<String>,
    series: Vec<String>,
}

impl From<Roles> for Columns {
    fn from(Roles { inputs, outputs, time, series }: Roles) -> Self {
        Self { inputs, outputs, time, series, exclude: Vec::new() }
    }
}
