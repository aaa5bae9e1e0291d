//! A table's rows as a numeric design matrix, sorted by series and time.

use crate::columns::read_numbers;
use crate::row_keys::RowKeys;
use crate::{
    ColumnIndices, Encoding, Error, LastRows, Position, Result, Schema, SchemaOptions, TableRow,
    Term, Timeline, Warning,
};
use faer::Mat;
use hueless_table::Table;
use std::borrow::Cow;
use std::cmp::Ordering;
use typed_index_collections::{TiSlice, TiVec};

/// The rows of a table that have every input, sorted by series and time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frame {
    /// The series, time and table row at each position.
    pub timeline: Timeline,
    /// The design matrix (positions by [`Schema::terms`]).
    pub x: Mat<f64>,
    /// The observations (positions by outputs). NaN where a value or its whole column is missing.
    pub y: Mat<f64>,
    /// The row weights, if the table has that column. NaN where missing.
    pub weights: Option<TiVec<Position, f64>>,
    /// The local times, if the times are dates.
    pub local_times: Option<TiVec<TableRow, f64>>,
    /// The indices of the time columns, if they were read.
    pub time_columns: Vec<usize>,
    /// The name and missing-value count of each column in use that has missing values.
    pub missing_counts: Vec<(String, usize)>,
    /// Warnings from reading and encoding the table.
    pub warnings: Vec<Warning>,
    /// The last row of each series, from which a later table continues.
    pub last_rows: LastRows,
}

/// Why an operation requires the rows in time order. `Display` completes "because …".
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text documents it")]
pub enum OrderingReason {
    #[strum(to_string = "the model has lagged inputs")]
    InputDynamics,
    #[strum(to_string = "the model has calendar cycles")]
    Cycles,
    #[strum(to_string = "the model differences a cumulative column")]
    CumulativeColumns,
    #[strum(to_string = "forecasts depend on the order of the rows")]
    Forecast,
    #[strum(to_string = "missing values are imputed from adjacent rows")]
    Imputation,
    #[strum(to_string = "the variance of a total depends on the autocorrelation")]
    Sum,
    #[strum(to_string = "the plots use it")]
    Plot,
}

/// What an operation requires of a table, besides the inputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameRequirements {
    /// Why the rows must be in time order, if they must.
    pub ordering: Option<OrderingReason>,
    /// Whether the series labels are required.
    pub series: bool,
    /// Whether the output columns are required.
    pub outputs: bool,
}

/// Returns `column[row]`. A column that the table lacks is empty, and gives NaN.
fn get_or_nan(column: &[f64], row: TableRow) -> f64 {
    column.get(row.0).copied().unwrap_or(f64::NAN)
}

fn read_outputs<'a>(
    schema: &Schema,
    table: &'a Table,
    is_required: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Cow<'a, [f64]>>> {
    let read_output = |name: &String| match table.find(name) {
        Err(_) if !is_required => Ok(Cow::default()),
        column => match read_numbers(table, column?) {
            // An optional output only serves the drift test, so it must not abort a prediction.
            Err(error) if !is_required => {
                warnings.push(Warning::UnreadableOutput {
                    column: name.clone(),
                    cause: error.to_string(),
                });
                Ok(Cow::default())
            }
            values => values,
        },
    };
    schema.outputs.iter().map(read_output).collect()
}

fn read_weights<'a>(schema: &Schema, table: &'a Table) -> Result<Option<Cow<'a, [f64]>>> {
    let Some(column) = schema.weights.as_ref().and_then(|name| table.find(name).ok()) else {
        return Ok(None);
    };
    let weights = read_numbers(table, column)?;
    if let Some(row) = weights.iter().position(|&weight| weight < 0.0) {
        return Err(Error::NegativeWeight {
            location: table.format_location(row),
            column: table.names()[column].clone(),
            value: weights[row],
        });
    }
    Ok(Some(weights))
}

fn build_design_matrix(
    terms: &[Term],
    table_rows: &TiSlice<Position, TableRow>,
    inputs: &[Cow<'_, [f64]>],
    local_times: &[f64],
) -> Mat<f64> {
    let mut x = Mat::zeros(table_rows.len(), terms.len());
    for (column, &term) in terms.iter().enumerate() {
        for (entry, &TableRow(row)) in x.col_as_slice_mut(column).iter_mut().zip(table_rows) {
            *entry = match term {
                Term::Value { input } => inputs[input][row],
                Term::Level { input, level } => f64::from(inputs[input][row] == level as f64),
                Term::Sine(harmonic) => harmonic.angle(local_times[row]).sin(),
                Term::Cosine(harmonic) => harmonic.angle(local_times[row]).cos(),
            };
        }
    }
    x
}

/// Sorts all rows that have a time and a series, including those with missing inputs.
fn sort_all_rows(keys: &RowKeys) -> Timeline {
    Timeline::new(keys, |_| true, |_, _| Ordering::Equal)
}

impl Frame {
    /// Infers the schema of a training table, and builds its frame.
    pub fn infer(
        table: &Table,
        columns: &ColumnIndices,
        options: &SchemaOptions<'_>,
    ) -> Result<(Schema, Self)> {
        let times = (!columns.time.is_empty()).then(|| table.times(&columns.time)).transpose()?;
        let mut warnings = columns.warnings.clone();
        let mut schema = Schema::infer(table, columns, times.as_ref(), options, &mut warnings)?;
        let time = times.map(|times| (columns.time.clone(), times));
        let mut keys = RowKeys::read(&schema, table, time, true, &LastRows::new())?;
        keys.warnings.extend(warnings);
        if !schema.cumulative_columns.is_empty() {
            schema.row_grid = Some(sort_all_rows(&keys).detect_grid(schema.has_dates));
        }
        let frame = Self::assemble(&schema, table, keys, true, &LastRows::new())?;
        schema.row_grid.get_or_insert_with(|| frame.timeline.detect_grid(schema.has_dates));
        Ok((schema, frame))
    }

    /// Builds the frame of `table` under an existing schema.
    pub fn new(schema: &Schema, table: &Table, requirements: FrameRequirements) -> Result<Self> {
        Self::with_history(schema, table, requirements, &LastRows::new())
    }

    /// Builds the frame of a table that continues earlier tables, which ended in `last_rows`.
    pub fn with_history(
        schema: &Schema,
        table: &Table,
        requirements: FrameRequirements,
        last_rows: &LastRows,
    ) -> Result<Self> {
        let is_present = |name: &String| table.find(name).is_ok();
        let is_ordered =
            requirements.ordering.is_some() || schema.cumulative_columns.iter().any(is_present);
        if schema.time.is_empty() || (!is_ordered && schema.cycles.is_empty()) {
            let keys =
                RowKeys::read(schema, table, None, requirements.series || is_ordered, last_rows)?;
            return Self::assemble(schema, table, keys, requirements.outputs, last_rows);
        }
        let reason = requirements.ordering.unwrap_or(if schema.cycles.is_empty() {
            OrderingReason::CumulativeColumns
        } else {
            OrderingReason::Cycles
        });
        let find_time_column = |name: &String| {
            table.find(name).map_err(|cause| Error::MissingTimeColumn { cause, reason })
        };
        let columns: Vec<usize> =
            schema.time.iter().map(find_time_column).collect::<Result<_>>()?;
        let times = table.times_with_fallback(&columns, schema.date_order.as_deref())?;
        if times.is_calendar != schema.has_dates {
            let [expected, actual] = [schema.has_dates, times.is_calendar]
                .map(|has_dates| if has_dates { "dates" } else { "plain numbers" });
            return Err(Error::TimeTypeMismatch {
                column: schema.time[0].clone(),
                expected,
                actual,
            });
        }
        let keys = RowKeys::read(schema, table, Some((columns, times)), true, last_rows)?;
        Self::assemble(schema, table, keys, requirements.outputs, last_rows)
    }

    /// The values of one term.
    pub fn term(&self, term: usize) -> &TiSlice<Position, f64> {
        TiSlice::from_ref(self.x.col_as_slice(term))
    }

    /// The observations of one output.
    pub fn output(&self, output: usize) -> &TiSlice<Position, f64> {
        TiSlice::from_ref(self.y.col_as_slice(output))
    }

    fn assemble(
        schema: &Schema,
        table: &Table,
        keys: RowKeys,
        requires_outputs: bool,
        previous_rows: &LastRows,
    ) -> Result<Self> {
        let to_warning = |message: &String| Warning::TableReader { message: message.clone() };
        let mut warnings = Vec::from_iter(table.warnings().iter().map(to_warning));
        warnings.extend_from_slice(&keys.warnings);
        let numeric_inputs =
            schema.inputs.iter().filter(|input| input.encoding == Encoding::Number);
        let numeric_names = numeric_inputs.map(|input| &input.name).chain(&schema.outputs);
        table.prepare_numbers(&Vec::from_iter(
            numeric_names.filter_map(|name| table.find(name).ok()),
        ));
        let mut inputs: Vec<Cow<'_, [f64]>> = schema
            .inputs
            .iter()
            .map(|input| input.read(table, schema.date_order.as_deref(), &mut warnings))
            .collect::<Result<_>>()?;
        let mut outputs = read_outputs(schema, table, requires_outputs, &mut warnings)?;
        let weights = read_weights(schema, table)?;
        let names = schema.inputs.iter().map(|input| &input.name).chain(&schema.outputs);

        let mut cumulative: Vec<_> = (names.clone().zip(inputs.iter_mut().chain(&mut outputs)))
            .filter(|(name, _)| schema.cumulative_columns.contains(name))
            .map(|(_, values)| values)
            .collect();
        let last_rows =
            keys.find_last_rows(&Vec::from_iter(cumulative.iter().map(|values| &values[..])));
        if let Some(grid) = schema.row_grid.filter(|_| !cumulative.is_empty()) {
            let timeline = sort_all_rows(&keys);
            for (index, values) in
                cumulative.iter_mut().enumerate().filter(|(_, values)| !values.is_empty())
            {
                let get_previous = |label: &str| {
                    previous_rows
                        .get(label)
                        .map(|last_row| (last_row.time, last_row.cumulative_values[index]))
                };
                **values = timeline
                    .difference_cumulative(TiSlice::from_ref(values), grid, get_previous)
                    .raw
                    .into();
            }
        }

        let break_tie = |a, b| {
            let columns = inputs.iter().chain(&outputs);
            let mut orderings =
                columns.map(|column| get_or_nan(column, a).total_cmp(&get_or_nan(column, b)));
            orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
        };
        let has_inputs = |row: TableRow| inputs.iter().all(|column| !column[row.0].is_nan());
        let timeline = Timeline::new(&keys, has_inputs, break_tie);

        let columns = inputs.iter().chain(&outputs).map(|values| &values[..]);
        let time_column = schema.time.first().zip(keys.times.as_ref().map(|times| &times.raw[..]));
        let count_missing = |values: &[f64]| values.iter().filter(|value| value.is_nan()).count();
        let mut missing_counts: Vec<_> = (names.zip(columns).chain(time_column))
            .map(|(name, values)| (name.clone(), count_missing(values)))
            .collect();
        let unlabelled_count = table.row_count() - timeline.series_lengths.iter().sum::<usize>();
        missing_counts.push((schema.series.join(" or "), unlabelled_count));
        missing_counts.retain(|(_, count)| *count > 0);

        let RowKeys { local_times, time_columns, .. } = keys;
        let table_rows = &timeline.table_rows;
        let local_time_values = local_times.as_ref().map_or(&[][..], |times| &times.raw);
        Ok(Self {
            x: build_design_matrix(&schema.terms(), table_rows, &inputs, local_time_values),
            y: Mat::from_fn(table_rows.len(), outputs.len(), |position, output| {
                get_or_nan(&outputs[output], table_rows[Position(position)])
            }),
            weights: weights.map(|weights| table_rows.iter().map(|row| weights[row.0]).collect()),
            timeline,
            local_times,
            time_columns,
            missing_counts,
            warnings,
            last_rows,
        })
    }
}
