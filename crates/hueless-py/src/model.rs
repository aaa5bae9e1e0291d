//! A fitted model. Methods return their warnings together with the result.

use crate::arrays::{
    Array, Bands, Dict, ResultColumns, Warnings, bands_to_arrays, format_warnings,
};
use crate::options::Options;
use crate::runtime::{run_detached, run_in_pool, run_interruptible, to_python_error, write_text};
use crate::table::{Roles, Table, Values};
use hueless::{ForecastOptions, InputCurve, PredictOptions, TotalOptions};
use numpy::IntoPyArray;
use numpy::ndarray::{ArrayViewMut1, Axis};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::ops::Range;
use std::path::PathBuf;

/// The model that the command line also saves and loads.
#[derive(Debug)]
#[pyclass(frozen, module = "hueless._native")]
pub struct Model(pub hueless::Model);

/// The input's name, its grid, whether the grid holds dates, its levels, and the result columns.
type Curve<'py> = (String, Vec<f64>, bool, Option<Vec<String>>, Dict<'py>);

impl Model {
    fn outputs(&self) -> &[String] {
        &self.0.options().columns.outputs
    }

    fn convert_curve<'py>(&self, py: Python<'py>, curve: InputCurve) -> PyResult<Curve<'py>> {
        let columns = ResultColumns::new(py);
        for (name, band) in self.outputs().iter().zip(curve.outputs) {
            columns.add_estimates(format!("{name}_fit"), &format!("{name}_fit"), band)?;
        }
        for (name, ratio) in self.outputs().iter().zip(curve.ratios) {
            let name = format!("{name}_ratio");
            ratio
                .into_iter()
                .try_for_each(|band| columns.add_estimates(name.clone(), &name, band))?;
        }
        Ok((curve.input, curve.values, curve.has_dates, curve.levels, columns.0))
    }

    /// Predicts directly from the NumPy buffers. Returns `None` unless all inputs are numeric.
    fn predict_without_copy(
        &self,
        py: Python<'_>,
        columns: &[(String, Values<'_>)],
        steady: bool,
        threads: usize,
    ) -> PyResult<Option<hueless::PointPrediction>> {
        let get_view = |input: &String| match columns.iter().find(|(name, _)| name == input)? {
            (_, Values::Numbers(values)) => Some(values.as_array()),
            _ => None,
        };
        let views: Vec<_> = self
            .0
            .options()
            .columns
            .inputs
            .iter()
            .map(get_view)
            .collect::<Option<_>>()
            .unwrap_or_default();
        let Some(first) = views.first() else { return Ok(None) };
        let copy_input = |input: usize, rows: Range<usize>, buffer: &mut [f64]| {
            ArrayViewMut1::from(buffer).assign(&views[input].slice_axis(Axis(0), rows.into()))
        };
        run_in_pool(py, threads, || Ok(self.0.predict_numbers(first.len(), steady, copy_input)))
    }
}

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        hueless::Model::from_bytes(bytes).map(Self).map_err(to_python_error)
    }

    /// The pickled state is the model file's bytes.
    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &self.0.to_bytes().map_err(to_python_error)?),))
    }

    #[staticmethod]
    fn fit(
        py: Python<'_>,
        table: &Table,
        roles: Roles,
        options: Options,
        threads: usize,
    ) -> PyResult<Self> {
        let (table, options) =
            (table.0.clone(), options.into_fit_options(roles).map_err(to_python_error)?);
        run_interruptible(py, threads, move |control| hueless::fit(&table, &options, control))
            .map(Self)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        run_detached(py, || hueless::Model::load(path)).map(Self)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run_detached(py, || self.0.save(path))
    }

    /// Returns the names of the inputs, outputs, time columns and series columns.
    fn get_roles(&self) -> (&[String], &[String], &[String], &[String]) {
        (
            &self.0.options().columns.inputs,
            &self.0.options().columns.outputs,
            self.0.time_columns(),
            self.0.series_columns(),
        )
    }

    /// Returns the fit options in the form that `fit` accepts.
    fn get_options(&self) -> Options {
        self.0.options().into()
    }

    /// Returns the summary as JSON, text and HTML.
    fn format_summary(&self, verbose: bool) -> [String; 3] {
        let summary = self.0.summary();
        let text = if verbose { format!("{summary:#}") } else { summary.to_string() };
        [summary.to_json(), text, hueless_report::summary_html(summary)]
    }

    fn predict_values<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<(String, Values<'py>)>,
        steady: bool,
        threads: usize,
    ) -> PyResult<(Vec<Array<'py>>, Warnings)> {
        let values = match self.predict_without_copy(py, &columns, steady, threads)? {
            Some(values) => values,
            None => {
                let table = Table::new(columns)?;
                run_in_pool(py, threads, || self.0.predict_values(&table.0, steady))?
            }
        };
        Ok((
            values.outputs.into_iter().map(|values| values.into_pyarray(py)).collect(),
            format_warnings(&values.warnings),
        ))
    }

    /// Returns the observed outputs on the scale of the predictions, such as after differencing.
    fn get_observed_values<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        threads: usize,
    ) -> PyResult<Vec<Array<'py>>> {
        let outputs = run_in_pool(py, threads, || self.0.read_observations(&table.0))?;
        Ok(outputs.into_iter().map(|values| values.into_pyarray(py)).collect())
    }

    fn predict_intervals<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        is_confidence_interval: bool,
        level: f64,
        steady: bool,
        threads: usize,
    ) -> PyResult<(Bands<'py>, Warnings)> {
        let prediction = run_in_pool(py, threads, || {
            self.0.predict(&table.0, PredictOptions { level, steady })
        })?;
        Ok((
            bands_to_arrays(
                py,
                prediction.outputs.into_iter().map(|output| {
                    if is_confidence_interval { output.curve } else { output.observation }
                }),
            ),
            format_warnings(&prediction.warnings),
        ))
    }

    fn check_drift(&self, py: Python<'_>, table: &Table, threads: usize) -> PyResult<Vec<String>> {
        run_in_pool(py, threads, || {
            Ok(self
                .0
                .predict(&table.0, PredictOptions::default())?
                .drift_tests
                .iter()
                .map(ToString::to_string)
                .collect())
        })
    }

    fn forecast<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        level: f64,
        horizon: usize,
        threads: usize,
    ) -> PyResult<(Bands<'py>, Warnings)> {
        let forecast = run_in_pool(py, threads, || {
            self.0.forecast(&table.0, ForecastOptions { level, horizon })
        })?;
        Ok((bands_to_arrays(py, forecast.outputs), format_warnings(&forecast.warnings)))
    }

    /// Returns the periods, their row counts, the totals and the warnings.
    fn compute_totals<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        level: f64,
        by: Option<&str>,
        threads: usize,
    ) -> PyResult<(Vec<String>, Vec<usize>, Bands<'py>, Warnings)> {
        let totals = run_in_pool(py, threads, || {
            self.0.total(&table.0, TotalOptions { level, by: by.map(str::parse).transpose()? })
        })?;
        Ok((
            totals.periods,
            totals.row_counts,
            bands_to_arrays(py, totals.outputs),
            format_warnings(&totals.warnings),
        ))
    }

    fn fill<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        level: f64,
        threads: usize,
    ) -> PyResult<(Dict<'py>, Warnings)> {
        let filled = run_in_pool(py, threads, || self.0.fill(&table.0, level))?;
        let columns = ResultColumns::new(py);
        for ((name, band), missing) in
            self.outputs().iter().zip(filled.outputs).zip(filled.was_missing)
        {
            columns.add_estimates(format!("{name}_filled"), name, band)?;
            columns.0.set_item(format!("{name}_was_missing"), missing.into_pyarray(py))?;
        }
        Ok((columns.0, format_warnings(&filled.warnings)))
    }

    /// Also writes the HTML report to `report`, if provided.
    fn compare<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        level: f64,
        by: Option<&str>,
        report: Option<PathBuf>,
        threads: usize,
    ) -> PyResult<(Dict<'py>, Warnings)> {
        let comparison = run_in_pool(py, threads, || {
            let by = by.map(str::parse).transpose()?;
            let comparison = self.0.compare(&table.0, TotalOptions { level, by })?;
            if let Some(path) = report {
                let episodes = self.0.episodes(&table.0, level)?;
                write_text(
                    &path,
                    &hueless_report::compare_page(&self.0, &table.0, &comparison, &episodes, None)?,
                )?;
            }
            Ok(comparison)
        })?;
        let columns = ResultColumns::new(py);
        columns.0.set_item("period", comparison.periods)?;
        let mut cumulative = Vec::new();
        for output in comparison.outputs {
            columns.add_numbers(format!("{}_measured", output.name), output.measured)?;
            columns.add_numbers(format!("{}_expected", output.name), output.expected)?;
            columns.add_estimates(
                format!("{}_difference", output.name),
                &output.name,
                output.difference,
            )?;
            cumulative.extend(
                output.cumulative.map(|band| (format!("{}_cumulative", output.name), band)),
            );
        }
        columns.0.set_item("rows", comparison.row_counts)?;
        cumulative
            .into_iter()
            .try_for_each(|(name, band)| columns.add_estimates(name.clone(), &name, band))?;
        Ok((columns.0, format_warnings(&comparison.warnings)))
    }

    /// Returns each episode's first and last row, and the result columns.
    fn find_episodes<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        level: f64,
        threads: usize,
    ) -> PyResult<(Vec<usize>, Vec<usize>, Dict<'py>)> {
        let episodes = run_in_pool(py, threads, || self.0.episodes(&table.0, level))?;
        let columns = ResultColumns::new(py);
        columns.0.set_item(
            "output",
            Vec::from_iter(episodes.iter().map(|episode| &self.outputs()[episode.output])),
        )?;
        columns.add_numbers(
            "difference".into(),
            episodes.iter().map(|episode| episode.difference).collect(),
        )?;
        columns
            .0
            .set_item("rows", Vec::from_iter(episodes.iter().map(|episode| episode.row_count)))?;
        let (first_rows, last_rows) =
            episodes.iter().map(|episode| (episode.first_row.0, episode.last_row.0)).unzip();
        Ok((first_rows, last_rows, columns.0))
    }

    fn compute_curve<'py>(&self, py: Python<'py>, input: &str, level: f64) -> PyResult<Curve<'py>> {
        self.convert_curve(py, run_detached(py, || self.0.curve(input, level))?)
    }

    /// Returns the name of the `by` column, and one labelled curve per value.
    fn compute_curves_by<'py>(
        &self,
        py: Python<'py>,
        input: &str,
        by: &str,
        level: f64,
        threads: usize,
    ) -> PyResult<(String, Vec<(String, Curve<'py>)>)> {
        let family = run_in_pool(py, threads, || self.0.curves_by(input, by, level))?;
        let curves = family
            .curves
            .into_iter()
            .map(|(label, curve)| Ok((label, self.convert_curve(py, curve)?)));
        Ok((family.by, curves.collect::<PyResult<_>>()?))
    }

    /// Returns the number of lags and the step responses.
    fn compute_response<'py>(
        &self,
        py: Python<'py>,
        input: &str,
        size: f64,
        level: f64,
    ) -> PyResult<(usize, Bands<'py>)> {
        let response = run_detached(py, || self.0.response(input, size, level))?;
        Ok((response.lags.len(), bands_to_arrays(py, response.outputs)))
    }

    fn write_report(
        &self,
        py: Python<'_>,
        path: PathBuf,
        table: Option<&Table>,
        threads: usize,
    ) -> PyResult<()> {
        run_in_pool(py, threads, || {
            write_text(
                &path,
                &hueless_report::fit_page(&self.0, table.map(|table| &*table.0), None)?,
            )
        })
    }

    fn export(&self, py: Python<'_>, path: PathBuf, prefix: &str, level: f64) -> PyResult<()> {
        run_in_pool(py, 1, || write_text(&path, &self.0.to_c_with_level(prefix, level)?))
    }
}
