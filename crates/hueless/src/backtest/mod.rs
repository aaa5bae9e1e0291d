//! Rolling-origin evaluation: each test block is predicted by a model fitted to all earlier rows.

mod naive;
mod row_results;
mod scores;
mod splits;

use crate::formatting::format_count;
use crate::limits::MAX_FOLDS;
use crate::{
    Control, Diagnostic, Family, FitOptions, ForecastOptions, IntervalEstimates, Method, Model,
    PredictOptions, Result, Table, TableRow, fit, run_stage,
};
use argument_checks::check_range;
use hueless_data::{NO_CUMULATIVE_COLUMNS, Position, find_columns, read_numbers};
use hueless_model::model::predictive::check_level;
use hueless_model::require;
use rayon::prelude::*;
use row_results::FoldRow;
pub use row_results::RowResults;
pub use scores::{BacktestScore, BacktestSummary};
use serde::Serialize;
use splits::Splits;
use typed_index_collections::TiSlice;

/// The options of [`backtest()`].
#[derive(Clone, Debug, PartialEq)]
pub struct BacktestOptions {
    /// The options of each fit.
    pub fit: FitOptions,
    /// The number of test blocks. One further block, the first, is used only for training.
    pub folds: usize,
    /// The forecast horizon in steps. With `None`, rows are predicted from their inputs alone.
    pub horizon: Option<usize>,
    /// Columns of external predictions to score: none, or one per output.
    pub against: Vec<String>,
    /// The confidence level of the intervals.
    pub level: f64,
}

impl Default for BacktestOptions {
    fn default() -> Self {
        Self {
            fit: FitOptions::default(),
            folds: 5,
            horizon: None,
            against: Vec::new(),
            level: 0.95,
        }
    }
}

/// The result of [`backtest()`]. Per-row vectors have one entry per test row, in table order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Backtest {
    /// The options of each fit, with every column listed explicitly.
    pub options: FitOptions,
    /// The table row of each test row.
    pub table_rows: Vec<TableRow>,
    /// The fold of each test row, starting at 1.
    pub folds: Vec<usize>,
    /// The time of each test row. Dates are local times, in seconds since 1970.
    pub times: Vec<f64>,
    /// Whether the times are dates.
    pub has_dates: bool,
    /// The observations of each output.
    pub observations: Vec<Vec<f64>>,
    /// The out-of-sample predictions or forecasts.
    pub results: RowResults,
    /// The scores of `results` and of the baselines.
    pub summary: BacktestSummary,
}

/// A non-fatal condition of a backtest. The names of variants and fields are public, as JSON.
#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "values", rename_all = "snake_case")]
enum BacktestWarning {
    #[error("{}: {}", describe_fold(*fold, *training_row_count), cause.message)]
    UnusableFold { fold: usize, training_row_count: usize, cause: Diagnostic },
    #[error(
        "No result for {} with a missing input, or a level that is not in the training rows.",
        format_count(*row_count, "row")
    )]
    UnpredictedRows { row_count: usize },
}

/// `fold_number` starts at 1.
fn describe_fold(fold_number: usize, training_row_count: usize) -> String {
    format!("fold {fold_number}, fitted to the first {}", format_count(training_row_count, "row"))
}

/// One fold's results, at every row up to the end of its test block.
struct FoldResults {
    /// The table row of each result, in ascending order.
    table_rows: Vec<TableRow>,
    model: RowResults,
    linear_baseline: RowResults,
    warnings: Vec<BacktestWarning>,
}

fn predict_rows(model: &Model, table: &Table, options: &BacktestOptions) -> Result<RowResults> {
    let level = options.level;
    match options.horizon {
        Some(horizon) => {
            model.forecast(table, ForecastOptions { level, horizon }).map(RowResults::Forecast)
        }
        // Unlike `Model::predict`, a stream runs no drift tests.
        None => (model.stream().predict(table, PredictOptions { level, steady: false }))
            .map(RowResults::Curve),
    }
}

/// Returns the options of the linear baseline of `fold`.
fn build_linear_options(splits: &Splits, fold: usize, options: &FitOptions) -> FitOptions {
    // Unpenalized least squares needs more observations than coefficients.
    let min_observation_count = 2 * (splits.schema.terms().len() + 1);
    let is_determined = (0..splits.schema.outputs.len()).all(|output| {
        splits.iter_training_observations(fold, output).count() > min_observation_count
    });
    FitOptions {
        method: Method::Ols,
        hidden: Some(0),
        states: None,
        order: None,
        decay: is_determined.then_some(0.0),
        family: Family::Auto,
        robust: false,
        ..options.clone()
    }
}

fn run_fold(
    table: &Table,
    splits: &Splits,
    fold: usize,
    options: &BacktestOptions,
    control: Control<'_>,
) -> Result<FoldResults> {
    let _span = tracing::info_span!(parent: None, "backtest_fold", fold = fold + 1).entered();
    let select_rows = |rows: &[TableRow]| {
        let indices = Vec::from_iter(rows.iter().map(|row| row.0));
        table.select_rows(&indices, splits.schema.date_order.as_deref())
    };
    let training_table = select_rows(&splits.list_training_rows(fold))?;
    let training_row_count = training_table.row_count();
    let table_rows = splits.list_rows_through(fold);
    let prediction_table = select_rows(&table_rows)?;
    let fit_and_predict = |fit_options: &FitOptions| -> Result<_> {
        let model = fit(&training_table, fit_options, control)
            .map_err(|error| error.with_context(describe_fold(fold + 1, training_row_count)))?;
        Ok((predict_rows(&model, &prediction_table, options)?, model))
    };
    let (results, model) = fit_and_predict(&options.fit)?;
    let (linear_baseline, _) = fit_and_predict(&build_linear_options(splits, fold, &options.fit))?;
    let summary = model.summary();
    let warnings = (summary.diagnostics.iter().filter(|_| !summary.usable).cloned())
        .map(|cause| BacktestWarning::UnusableFold { fold: fold + 1, training_row_count, cause })
        .collect();
    Ok(FoldResults { table_rows, model: results, linear_baseline, warnings })
}

/// Runs all folds in parallel. `fit_options` must list every column explicitly.
fn run_folds(
    table: &Table,
    splits: &Splits,
    fit_options: &FitOptions,
    options: &BacktestOptions,
    control: Control<'_>,
) -> Result<Vec<FoldResults>> {
    // The whole table has been checked for cumulative columns. A prefix may resemble one by chance.
    let mut options = BacktestOptions { fit: fit_options.clone(), ..options.clone() };
    options.fit.cumulative.push(NO_CUMULATIVE_COLUMNS.into());
    (0..options.folds)
        .into_par_iter()
        .with_max_len(1)
        .map(|fold| run_fold(table, splits, fold, &options, control))
        .collect()
}

fn collect_diagnostics(
    splits: &Splits,
    folds: &[FoldResults],
    results: &RowResults,
) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::from_iter(splits.warnings.iter().map(Diagnostic::from_tagged));
    diagnostics.extend(folds.iter().flat_map(|fold| &fold.warnings).map(Diagnostic::from_tagged));
    let row_count = results.prediction_intervals(0).value.iter().filter(|y| y.is_nan()).count();
    if row_count > 0 {
        diagnostics.push(Diagnostic::from_tagged(&BacktestWarning::UnpredictedRows { row_count }));
    }
    diagnostics
}

fn run_backtest(
    table: &Table,
    options: &BacktestOptions,
    control: Control<'_>,
) -> Result<Backtest> {
    check_level(options.level)?;
    check_range("folds", options.folds, 1..=MAX_FOLDS)?;
    check_range("horizon", options.horizon.unwrap_or(1), 1..)?;
    let external_columns = find_columns(table, &options.against)?;
    let mut fit_options = options.fit.clone();
    if fit_options.columns.inputs.is_empty() {
        let names = external_columns.iter().map(|&column| table.names()[column].clone());
        fit_options.columns.exclude.extend(names);
    }
    let splits = Splits::new(table, &fit_options, options.folds, options.horizon)?;
    let fit_options = fit_options.resolve_columns(&splits.schema);
    let output_count = splits.schema.outputs.len();
    require!(
        external_columns.is_empty() || external_columns.len() == output_count,
        "against must name one column per output, got {} for {}",
        format_count(external_columns.len(), "column"),
        format_count(output_count, "output")
    );
    let external_predictions: Vec<_> = (external_columns.iter())
        .map(|&column| read_numbers(table, column))
        .collect::<hueless_data::Result<_>>()?;
    let folds = run_folds(table, &splits, &fit_options, options, control)?;

    let _span = tracing::info_span!(parent: None, "backtest_scores").entered();
    let (frame, positions) = (&splits.frame, splits.list_test_positions());
    let table_rows =
        Vec::from_iter(positions.iter().map(|&position| frame.timeline.table_rows[position]));
    let locate_row = |(&position, table_row): (&Position, &TableRow)| {
        let fold = splits.find_fold(position).unwrap_or(0);
        FoldRow { fold, index: folds[fold].table_rows.partition_point(|row| row < table_row) }
    };
    let fold_rows = Vec::from_iter(positions.iter().zip(&table_rows).map(locate_row));
    let gather_results = |get_results: fn(&FoldResults) -> &RowResults| {
        RowResults::gather(&Vec::from_iter(folds.iter().map(get_results)), &fold_rows, output_count)
    };
    let results = gather_results(|fold| &fold.model);
    let linear_baseline = gather_results(|fold| &fold.linear_baseline);
    let select_test_rows = |values: &TiSlice<Position, f64>| {
        Vec::from_iter(positions.iter().map(|&position| values[position]))
    };
    let observations =
        Vec::from_iter((0..output_count).map(|output| select_test_rows(frame.output(output))));

    let to_point_estimates = |value| IntervalEstimates { value, ..IntervalEstimates::default() };
    let mut scores = Vec::new();
    for (output, name) in splits.schema.outputs.iter().enumerate() {
        let mut methods = vec![
            ("hueless".to_owned(), results.prediction_intervals(output).clone()),
            ("linear".to_owned(), linear_baseline.prediction_intervals(output).clone()),
        ];
        for (method, values) in naive::predict_baselines(&splits, output) {
            methods.push((method.to_owned(), to_point_estimates(select_test_rows(&values))));
        }
        if let Some(values) = external_predictions.get(output) {
            let method = table.names()[external_columns[output]].clone();
            let values = table_rows.iter().map(|row| values[row.0]).collect();
            methods.push((method, to_point_estimates(values)));
        }
        scores.extend(scores::score_methods(name, &observations[output], &methods)?);
    }
    let diagnostics = collect_diagnostics(&splits, &folds, &results);
    Ok(Backtest {
        options: fit_options,
        folds: fold_rows.iter().map(|row| row.fold + 1).collect(),
        times: match &frame.local_times {
            Some(local_times) => table_rows.iter().map(|&row| local_times[row]).collect(),
            None => select_test_rows(&frame.timeline.times),
        },
        has_dates: splits.schema.has_dates,
        table_rows,
        observations,
        results,
        summary: BacktestSummary {
            folds: options.folds,
            horizon: options.horizon,
            level: options.level,
            scores,
            warnings: diagnostics.iter().map(|diagnostic| diagnostic.message.clone()).collect(),
            diagnostics,
        },
    })
}

/// Predicts each test block of `table` from a fit to all earlier rows, and scores the predictions.
pub fn backtest(
    table: &Table,
    options: &BacktestOptions,
    control: Control<'_>,
) -> Result<Backtest> {
    // The fits share the thread pool that `run` creates.
    let fit_control = Control { threads: None, ..control };
    control.run(|| run_stage!("backtest", run_backtest(table, options, fit_control)))
}
