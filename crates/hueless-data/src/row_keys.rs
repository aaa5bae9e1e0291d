//! The time and series of each table row.

use crate::series::SeriesLabels;
use crate::{LastRow, LastRows, Result, Schema, TableRow, Warning, Zone, clock_change};
use hueless_table::{Table, Times};
use typed_index_collections::TiVec;

pub struct RowKeys {
    /// The indices of the time columns, if they were read.
    pub time_columns: Vec<usize>,
    /// Times whose differences are elapsed time, across clock changes too. NaN where missing.
    pub times: Option<TiVec<TableRow, f64>>,
    /// The local times, if the times are dates.
    pub local_times: Option<TiVec<TableRow, f64>>,
    pub series: SeriesLabels,
    pub row_count: usize,
    pub warnings: Vec<Warning>,
}

impl RowKeys {
    /// The table is one series unless `uses_series` is set and it has one of the series columns.
    pub fn read(
        schema: &Schema,
        table: &Table,
        time: Option<(Vec<usize>, Times)>,
        uses_series: bool,
        last_rows: &LastRows,
    ) -> Result<Self> {
        let mut warnings = Vec::new();
        let lookups: Vec<_> = schema.series.iter().map(|name| table.find(name)).collect();
        let is_labelled = uses_series && lookups.iter().any(|column| column.is_ok());
        let columns = lookups.into_iter().filter(|_| is_labelled).map(|column| Ok(column?));
        let series =
            SeriesLabels::read(table, &columns.collect::<Result<Vec<_>>>()?, &mut warnings)?;

        let (time_columns, mut times) = time.unzip();
        let has_cycles = !schema.cycles.is_empty();
        let mut local_times = None;
        if let Some(times) = times.as_mut().filter(|times| times.is_calendar) {
            let local =
                schema.zone.localize_times(times, &series, last_rows, has_cycles, &mut warnings)?;
            if schema.zone == Zone::Unknown && times.offsets.is_none() && !last_rows.is_empty() {
                let step = schema.row_grid.map_or(0.0, |grid| grid.step);
                clock_change::align_with_last_rows(
                    &mut times.values,
                    &local,
                    &series,
                    last_rows,
                    step,
                );
            }
            local_times = Some(local.into());
        }
        Ok(Self {
            time_columns: time_columns.unwrap_or_default(),
            local_times,
            times: times.map(|times| times.values.into()),
            series,
            row_count: table.row_count(),
            warnings,
        })
    }

    /// Returns the latest row of each series, with its value in each of `cumulative_columns`.
    pub fn find_last_rows(&self, cumulative_columns: &[&[f64]]) -> LastRows {
        if cumulative_columns.is_empty() && self.local_times.is_none() {
            return LastRows::new();
        }
        let get_time = |row: TableRow| self.times.as_ref().map_or(-1.0, |times| times[row]);
        let mut latest_rows: Vec<Option<TableRow>> = vec![None; self.series.labels.len()];
        for row in TableRow::range(0..self.row_count).filter(|&row| !get_time(row).is_nan()) {
            let Some(series) = self.series.index_of(row) else { continue };
            let latest = &mut latest_rows[series as usize];
            *latest = latest.filter(|&latest| get_time(latest) > get_time(row)).or(Some(row));
        }
        let to_last_row = |row: TableRow| LastRow {
            time: get_time(row),
            local_time: self.local_times.as_ref().map_or(0.0, |local_times| local_times[row]),
            cumulative_values: (cumulative_columns.iter())
                .map(|values| values.get(row.0).copied().unwrap_or(f64::NAN))
                .collect(),
        };
        (self.series.labels.iter().zip(latest_rows))
            .filter_map(|(label, row)| Some((label.clone(), to_last_row(row?))))
            .collect()
    }
}
