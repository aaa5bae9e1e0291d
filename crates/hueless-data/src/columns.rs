//! Resolves column names to indices, and selects the default inputs.

use crate::limits::{MAX_INPUTS, MAX_MAGNITUDE, MAX_OUTPUTS};
use crate::row_counters::is_row_counter;
use crate::{Error, Result, Warning};
use hueless_table::{Kind, Table};
use std::borrow::Cow;

/// The columns of a regression, by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Columns {
    /// The response variables.
    pub outputs: Vec<String>,
    /// The predictors. If empty, every other numeric column.
    pub inputs: Vec<String>,
    /// Columns that are excluded from the default inputs.
    pub exclude: Vec<String>,
    /// The time: one column, or a date and a time of day. If empty, rows are consecutive steps.
    pub time: Vec<String>,
    /// The columns that identify independent series.
    pub series: Vec<String>,
}

/// [`Columns`], resolved to column indices of one table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnIndices {
    /// The output columns.
    pub outputs: Vec<usize>,
    /// The input columns.
    pub inputs: Vec<usize>,
    /// The time columns.
    pub time: Vec<usize>,
    /// The series columns.
    pub series: Vec<usize>,
    /// Warnings about the choice of default inputs.
    pub warnings: Vec<Warning>,
}

/// Returns the index of each of `names`. An element may be a comma-separated list.
pub fn find_columns(table: &Table, names: &[String]) -> Result<Vec<usize>> {
    let mut columns = Vec::new();
    for name in names {
        // The whole name is tried first, because a column's name may contain a comma.
        let matches = match table.find(name) {
            Err(_) if name.contains(',') => name.split(',').map(|part| table.find(part)).collect(),
            result => result.map(|column| vec![column]),
        };
        for column in matches? {
            if columns.contains(&column) {
                return Err(Error::DuplicateColumn { column: table.names()[column].clone() });
            }
            columns.push(column);
        }
    }
    Ok(columns)
}

/// Returns the numbers in `column`, or an error if one exceeds [`MAX_MAGNITUDE`].
pub fn read_numbers(table: &Table, column: usize) -> Result<Cow<'_, [f64]>> {
    let values = table.numbers(column)?;
    match values.iter().position(|value| value.abs() > MAX_MAGNITUDE) {
        None => Ok(values),
        Some(row) => Err(Error::ValueTooLarge {
            location: table.format_location(row),
            column: table.names()[column].clone(),
            value: values[row],
        }),
    }
}

impl Columns {
    /// All column names, for [`hueless_table::ReadOptions::columns`].
    pub fn names(&self) -> Vec<String> {
        [&self.outputs[..], &self.inputs, &self.exclude, &self.time, &self.series].concat()
    }

    /// Finds the columns in `table`, and selects the default inputs if none are specified.
    pub fn resolve(&self, table: &Table) -> Result<ColumnIndices> {
        let outputs = find_columns(table, &self.outputs)?;
        let time = find_columns(table, &self.time)?;
        let excluded = find_columns(table, &self.exclude)?;
        let series = find_columns(table, &self.series)?;
        if outputs.is_empty() {
            return Err(Error::NoOutputs);
        }
        if outputs.len() > MAX_OUTPUTS {
            return Err(Error::TooManyOutputs { count: outputs.len() });
        }
        let is_key = |column: &usize| time.contains(column) || series.contains(column);
        let mut inputs = find_columns(table, &self.inputs)?;
        for output in &outputs {
            let column = table.names()[*output].clone();
            if inputs.contains(output) {
                return Err(Error::OutputIsInput { column });
            }
            if is_key(output) {
                return Err(Error::OutputIsKey { column });
            }
        }
        if self.inputs.is_empty() {
            inputs = (0..table.names().len())
                .filter(|column| !outputs.contains(column) && !is_key(column))
                .filter(|&column| table.kind(column) == Kind::Number)
                .collect();
        }
        inputs.retain(|column| !excluded.contains(column));
        if inputs.len() > MAX_INPUTS {
            return Err(Error::TooManyInputs { count: inputs.len() });
        }
        let mut warnings = Vec::new();
        if self.inputs.is_empty() {
            table.prepare_numbers(&[&inputs[..], &outputs].concat());
            warnings = drop_row_counters(table, &mut inputs);
            check_complete_rows(table, &inputs, &outputs)?;
        }
        Ok(ColumnIndices { outputs, inputs, time, series, warnings })
    }
}

/// Removes row counters from `inputs`, unless no input would remain.
fn drop_row_counters(table: &Table, inputs: &mut Vec<usize>) -> Vec<Warning> {
    // Testing a whole column is slow, and the first cell rules out most columns.
    let starts_with_integer =
        |column| table.cell(0, column).parse::<f64>().is_ok_and(|first| first.fract() == 0.0);
    let is_counter = |&column: &usize| {
        table.row_count() > 0
            && starts_with_integer(column)
            && table.numbers(column).is_ok_and(|values| is_row_counter(&values))
    };
    let (counters, others): (Vec<usize>, Vec<usize>) = inputs.iter().copied().partition(is_counter);
    if others.is_empty() {
        return Vec::new();
    }
    *inputs = others;
    let to_warning = |column: usize| Warning::RowCounter { column: table.names()[column].clone() };
    counters.into_iter().map(to_warning).collect()
}

/// Returns an error if missing values in the default `inputs` would exclude most observations.
fn check_complete_rows(table: &Table, inputs: &[usize], outputs: &[usize]) -> Result<()> {
    let mut has_output = vec![false; table.row_count()];
    for &output in outputs {
        for (has_output, value) in has_output.iter_mut().zip(table.numbers(output)?.iter()) {
            *has_output |= !value.is_nan();
        }
    }
    let mut is_complete = has_output.clone();
    let mut sparsest = (0, 0);
    for &input in inputs {
        let mut missing_count = 0;
        for (row, value) in table.numbers(input)?.iter().enumerate() {
            missing_count += usize::from(has_output[row] && value.is_nan());
            is_complete[row] &= !value.is_nan();
        }
        sparsest = sparsest.max((missing_count, input));
    }
    let [row_count, complete_count] =
        [has_output, is_complete].map(|mask| mask.into_iter().filter(|&is_set| is_set).count());
    if 2 * complete_count >= row_count {
        return Ok(());
    }
    let (missing_count, input) = sparsest;
    let column = table.names()[input].clone();
    Err(Error::SparseDefaultInput { column, missing_count, row_count, complete_count })
}
