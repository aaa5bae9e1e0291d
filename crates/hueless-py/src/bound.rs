//! Error bounds and input ranking.

use crate::runtime::{run_detached, run_interruptible, to_python_error, write_text};
use crate::table::{Roles, Table};
use hueless::{BoundOptions, BoundSummary, ParseChoiceError};
use pyo3::prelude::*;
use std::path::PathBuf;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    weights: Vec<f64>,
    groups: Vec<Vec<String>>,
    keep: Vec<String>,
    steps: Option<usize>,
    order_only: bool,
    memory: String,
    signal: String,
    noise: String,
    seed: u64,
}

/// The result of `hueless bound`.
#[derive(Debug)]
#[pyclass(frozen, module = "hueless._native")]
pub struct Bound(BoundSummary);

#[pymethods]
impl Bound {
    #[new]
    fn from_json(json: &str) -> PyResult<Self> {
        serde_json::from_str(json)
            .map(Self)
            .map_err(|error| to_python_error(hueless::Error::input(error.to_string())))
    }

    fn __getnewargs__(&self) -> (String,) {
        (self.0.to_json(),)
    }

    #[staticmethod]
    fn compute(
        py: Python<'_>,
        table: &Table,
        roles: Roles,
        options: Options,
        threads: usize,
    ) -> PyResult<Self> {
        let Options { weights, groups, keep, steps, order_only, memory, signal, noise, seed } =
            options;
        let to_error = |error: ParseChoiceError| to_python_error(error.into());
        let options = BoundOptions {
            columns: roles.into(),
            weights,
            groups,
            keep,
            steps,
            order_only,
            memory: memory.parse().map_err(to_error)?,
            signal: signal.parse().map_err(to_error)?,
            noise: noise.parse().map_err(to_error)?,
            seed,
        };
        let table = table.0.clone();
        run_interruptible(py, threads, move |control| hueless::bound(&table, &options, control))
            .map(Self)
    }

    /// Returns the summary as JSON, text and HTML.
    fn format_summary(&self) -> [String; 3] {
        [self.0.to_json(), self.0.to_string(), hueless_report::bound_html(&self.0)]
    }

    fn write_report(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run_detached(py, || write_text(&path, &hueless_report::bound_page(&self.0)))
    }
}
