//! Output tables with one row per input row.

use crate::output_table::OutputTable;
use hueless::{Columns, RowResults, Table};

/// Creates an output table with the series and time columns that are present in `table`.
pub fn build_key_table<'a>(columns: &Columns, table: &'a Table) -> OutputTable<'a> {
    let mut output_table = OutputTable::new(table.row_count());
    for name in columns.series.iter().chain(&columns.time) {
        if let Ok(column) = table.find(name) {
            output_table.add_text_column(name, move |row| table.cell(row, column));
        }
    }
    output_table
}

pub fn format_flag(is_set: bool) -> &'static str {
    if is_set { "true" } else { "false" }
}

/// Builds the output table of `predict` or `forecast`.
pub fn build_results_table<'a>(
    columns: &Columns,
    table: &'a Table,
    results: &'a RowResults,
) -> OutputTable<'a> {
    let mut output_table = build_key_table(columns, table);
    for (output, name) in columns.outputs.iter().enumerate() {
        match results {
            RowResults::Curve(prediction) => {
                output_table.add_fit_columns(name, &prediction.outputs[output].curve)
            }
            RowResults::Forecast(forecast) => output_table
                .add_number_column(format!("{name}_forecast"), &forecast.outputs[output].value),
        }
        output_table.add_interval_columns(name, results.prediction_intervals(output));
    }
    if let RowResults::Curve(prediction) = results {
        let fitted = &prediction.outputs[0].curve.value;
        for (name, flags) in [
            ("outside_range", Some(&prediction.outside_range)),
            ("warming_up", prediction.warming_up.as_ref()),
        ] {
            if let Some(flags) = flags {
                output_table.add_text_column(name, move |row| {
                    if fitted[row].is_nan() { "" } else { format_flag(flags[row]) }.into()
                });
            }
        }
    }
    output_table
}
