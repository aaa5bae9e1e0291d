//! A streaming predictor.

use crate::arrays::{Dict, ResultColumns, Warnings, format_warnings};
use crate::logging::forward_logs_during;
use crate::model::Model;
use crate::runtime::{run_detached, run_in_pool, to_python_error};
use crate::table::Table;
use hueless::{ForecastOptions, PredictOptions, RowResults, Stream as ModelStream};
use pyo3::prelude::*;
use std::path::PathBuf;

self_cell::self_cell!(
    struct OwnedStream {
        owner: Py<Model>,
        #[covariant]
        dependent: ModelStream,
    }

    impl {Debug}
);

#[derive(Debug)]
#[pyclass(module = "hueless._native")]
pub struct Stream(OwnedStream);

#[pymethods]
impl Stream {
    /// Resumes from the state file `path`, if provided.
    #[new]
    fn new(py: Python<'_>, model: Py<Model>, path: Option<PathBuf>) -> PyResult<Self> {
        let result = forward_logs_during(py, || {
            OwnedStream::try_new(model, |model| match path {
                Some(path) => model.get().0.resume(path),
                None => Ok(model.get().0.stream()),
            })
        })?;
        result.map(Self).map_err(to_python_error)
    }

    fn row_count(&self) -> usize {
        self.0.borrow_dependent().row_count()
    }

    /// Forecasts the rows of `table` if `horizon` is provided, and otherwise predicts them.
    fn process_rows<'py>(
        &mut self,
        py: Python<'py>,
        table: &Table,
        level: f64,
        horizon: Option<usize>,
        threads: usize,
    ) -> PyResult<(Dict<'py>, Warnings)> {
        self.0.with_dependent_mut(|model, stream| {
            let results = run_in_pool(py, threads, || match horizon {
                Some(horizon) => stream
                    .forecast(&table.0, ForecastOptions { level, horizon })
                    .map(RowResults::Forecast),
                None => stream
                    .predict(&table.0, PredictOptions { level, steady: false })
                    .map(RowResults::Curve),
            })?;
            let warnings = format_warnings(results.warnings());
            Ok((
                ResultColumns::from_row_results(
                    py,
                    &model.get().0.options().columns.outputs,
                    results,
                )?
                .0,
                warnings,
            ))
        })
    }

    fn save(&mut self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.0.with_dependent_mut(|_, stream| run_detached(py, || stream.save(path)))
    }
}
