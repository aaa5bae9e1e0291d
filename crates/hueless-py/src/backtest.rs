//! The result of a backtest.

use crate::arrays::{Dict, ResultColumns};
use crate::options::Options;
use crate::runtime::{run_in_pool, run_interruptible, to_python_error, write_text};
use crate::table::{Roles, Table};
use hueless::BacktestOptions;
use pyo3::prelude::*;
use std::path::PathBuf;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct BacktestSettings {
    folds: usize,
    horizon: Option<usize>,
    against: Vec<String>,
    level: f64,
}

#[derive(Debug)]
#[pyclass(frozen, module = "hueless._native")]
pub struct Backtest(hueless::Backtest);

#[pymethods]
impl Backtest {
    #[new]
    fn new(
        py: Python<'_>,
        table: &Table,
        roles: Roles,
        options: Options,
        settings: BacktestSettings,
        threads: usize,
    ) -> PyResult<Self> {
        let BacktestSettings { folds, horizon, against, level } = settings;
        let options = BacktestOptions {
            fit: options.into_fit_options(roles).map_err(to_python_error)?,
            folds,
            horizon,
            against,
            level,
        };
        let table = table.0.clone();
        run_interruptible(py, threads, move |control| hueless::backtest(&table, &options, control))
            .map(Self)
    }

    /// Returns the summary as JSON, text and HTML.
    fn format_summary(&self) -> [String; 3] {
        let summary = &self.0.summary;
        [summary.to_json(), summary.to_string(), hueless_report::backtest_html(summary)]
    }

    /// Returns the indices of the predicted rows, and the result columns.
    fn get_predictions<'py>(&self, py: Python<'py>) -> PyResult<(Vec<usize>, Dict<'py>)> {
        let columns = ResultColumns::from_row_results(
            py,
            &self.0.options.columns.outputs,
            self.0.results.clone(),
        )?;
        columns.0.set_item("fold", &self.0.folds)?;
        Ok((self.0.table_rows.iter().map(|row| row.0).collect(), columns.0))
    }

    fn write_report(&self, py: Python<'_>, path: PathBuf, threads: usize) -> PyResult<()> {
        run_in_pool(py, threads, || {
            write_text(&path, &hueless_report::backtest_page(&self.0, None))
        })
    }
}
