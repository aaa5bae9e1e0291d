//! Reads one sheet of an xlsx workbook into a grid, formatting its cells as text.

use std::collections::{HashMap, HashSet};
use std::io::{Cursor, Read};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use crate::error::{Error, Hint, Result, check_limit, quote_list};
use crate::grid::{Grid, SAMPLE_ROWS, Source};
use crate::limits::{MAX_COLUMNS, max_expanded_bytes};
use crate::timestamp::is_value;

/// Placeholder for a formula saved without its cached value, as scripting libraries write it.
pub(crate) const UNEVALUATED_FORMULA: &str = "=formula";
const DECOMPRESSED_BYTES: &str = "bytes after the workbook is decompressed";

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;
/// Maps the first cell of each merged region to the region's last row.
type MergedRegions = HashMap<(u32, u32), u32>;

pub(crate) fn read_workbook(bytes: &[u8], requested: Option<&str>) -> Result<(Grid, Source)> {
    let limit = max_expanded_bytes(bytes.len());
    let has_merged_cells = scan_archive(bytes, limit)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(invalid_workbook_error)?;
    let sheet = match requested {
        Some(requested) => find_sheet(&workbook.sheet_names(), requested)?,
        None => find_only_data_sheet(&mut workbook, limit)?,
    };
    let mut merged = MergedRegions::new();
    // Merged regions follow the cells in the XML, so reading them needs a separate pass.
    if has_merged_cells {
        let regions = workbook.merge_cells_by_sheet_name(&sheet).map_err(invalid_workbook_error)?;
        merged.extend(regions.iter().map(|region| (region.start, region.end.0)));
    }
    Ok((read_sheet(&mut workbook, &sheet, &merged, usize::MAX, limit)?, Source::Sheet(sheet)))
}

/// Checks the actual decompressed size against `limit`, since the declared sizes are untrusted.
/// Returns whether the workbook may contain merged cells.
fn scan_archive(bytes: &[u8], limit: usize) -> Result<bool> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(invalid_workbook_error)?;
    let mut chunk = vec![0; 1 << 16];
    let mut expanded_bytes = 0;
    let mut has_merged_cells = false;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(invalid_workbook_error)?;
        while let length @ 1.. = entry.read(&mut chunk).map_err(invalid_workbook_error)? {
            expanded_bytes += length;
            check_limit(expanded_bytes, limit, DECOMPRESSED_BYTES)?;
            // The tag occurs at least three times, so a chunk boundary cannot split every match.
            has_merged_cells |= memchr::memmem::find(&chunk[..length], b"mergeCell").is_some();
        }
    }
    Ok(has_merged_cells)
}

fn invalid_workbook_error(error: impl std::fmt::Display) -> Error {
    Error::invalid_format(format!(
        "the file is not a readable xlsx workbook ({error}); save it as CSV"
    ))
}

fn find_sheet(names: &[String], requested: &str) -> Result<String> {
    let by_name =
        names.iter().find(|name| name.trim().to_lowercase() == requested.trim().to_lowercase());
    let by_position = || names.get(requested.parse::<usize>().ok()?.checked_sub(1)?);
    by_name.or_else(by_position).cloned().ok_or_else(|| {
        Error::invalid_option("sheet", requested, format!("one of {}", quote_list(names)))
            .with_hint(Hint::Sheet)
    })
}

fn find_only_data_sheet(workbook: &mut Workbook, limit: usize) -> Result<String> {
    let visible = workbook.sheets_metadata().iter().filter(|sheet| {
        sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible
    });
    let visible: Vec<String> = visible.map(|sheet| sheet.name.clone()).collect();
    if let [only] = &visible[..] {
        return Ok(only.clone());
    }
    let mut data_sheets = Vec::new();
    for sheet in &visible {
        let sample = read_sheet(workbook, sheet, &MergedRegions::new(), SAMPLE_ROWS, limit)?;
        if sample.rows(0..sample.len()).filter(|row| row.cells().any(is_value)).count() > 1 {
            data_sheets.push(sheet.clone());
        }
    }
    if let [only] = &data_sheets[..] {
        return Ok(only.clone());
    }
    let choices = if data_sheets.is_empty() { workbook.sheet_names() } else { data_sheets };
    Err(Error::invalid_format(format!("the workbook has several sheets: {}", quote_list(&choices)))
        .with_hint(Hint::Sheet))
}

/// Reads `sheet` cell by cell, since a dense range needs gigabytes if one cell is far from the
/// others.
fn read_sheet(
    workbook: &mut Workbook,
    sheet: &str,
    merged: &MergedRegions,
    max_rows: usize,
    limit: usize,
) -> Result<Grid> {
    let time_columns = TimeColumns::detect(workbook, sheet)?;
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(invalid_workbook_error)?;
    let mut grid = Grid::default();
    let mut row: Vec<String> = Vec::new();
    let mut line = 0;
    let mut merged_until = vec![0; MAX_COLUMNS];
    let mut expanded_bytes = 0;
    while grid.len() < max_rows {
        let cell = reader.next_cell_with_formula_metadata().map_err(invalid_workbook_error)?;
        if !row.is_empty() && cell.as_ref().is_none_or(|cell| cell.pos.0 != line) {
            // Any number of cells can reference one shared string.
            expanded_bytes += row.iter().map(|text| text.len() + 1).sum::<usize>();
            check_limit(expanded_bytes, limit, DECOMPRESSED_BYTES)?;
            grid.push_row(line as usize + 1, &row)?;
            let next = cell.as_ref().map_or(0, |cell| cell.pos.0);
            let expired = row.iter_mut().zip(&merged_until).filter(|(_, last)| **last < next);
            expired.for_each(|(text, _)| text.clear());
            row.truncate(row.iter().rposition(|text| !text.is_empty()).map_or(0, |last| last + 1));
        }
        let Some(cell) = cell else { break };
        line = cell.pos.0;
        let text = match cell.value {
            DataRef::Empty if cell.formula.is_some() => UNEVALUATED_FORMULA.into(),
            DataRef::Empty => continue,
            DataRef::Int(number) => number.to_string(),
            DataRef::Float(number) => number.to_string(),
            DataRef::Bool(boolean) => boolean.to_string(),
            DataRef::SharedString(text) => text.into(),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
            DataRef::DateTime(serial) => time_columns.format_serial(&serial, cell.pos.1),
            DataRef::Error(_) => "#N/A".into(),
        };
        if !text.trim().is_empty() {
            let column = cell.pos.1 as usize;
            check_limit(column + 1, MAX_COLUMNS, "columns")?;
            check_limit(text.len() * row.len(), limit, DECOMPRESSED_BYTES)?;
            row.resize(row.len().max(column + 1), String::new());
            row[column] = text;
            merged_until[column] = merged.get(&cell.pos).copied().unwrap_or(0);
        }
    }
    Ok(grid)
}

/// The columns whose values include a time of day, and those with values that have no date.
#[derive(Default)]
struct TimeColumns {
    with_time_of_day: HashSet<u32>,
    without_date: HashSet<u32>,
}

impl TimeColumns {
    fn detect(workbook: &mut Workbook, sheet: &str) -> Result<Self> {
        let mut reader = workbook.worksheet_cells_reader(sheet).map_err(invalid_workbook_error)?;
        let mut time_columns = Self::default();
        while let Some(cell) = reader.next_cell().map_err(invalid_workbook_error)?
            && let (0..1000, column) = cell.get_position()
        {
            if let DataRef::DateTime(serial) = cell.get_value() {
                time_columns
                    .with_time_of_day
                    .extend((serial.as_f64().fract() != 0.0).then_some(column));
                time_columns.without_date.extend((serial.as_f64() < 1.0).then_some(column));
            }
        }
        Ok(time_columns)
    }

    fn format_serial(&self, serial: &ExcelDateTime, column: u32) -> String {
        const DAYS_TO_YEAR_10000: f64 = 2_958_466.0;
        const MAX_ELAPSED_DAYS: f64 = 10_000.0;
        let days = serial.as_f64();
        if !(0.0..DAYS_TO_YEAR_10000).contains(&days) {
            return days.to_string();
        }
        let millis = (days * 86_400_000.0).round() as u64;
        let format_time = |millis: u64| {
            let [hour, minute, second] =
                [millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60];
            format!("{hour:02}:{minute:02}:{second:02}.{:03}", millis % 1000).replace(".000", "")
        };
        let is_elapsed_time = days < MAX_ELAPSED_DAYS && self.without_date.contains(&column);
        if serial.is_duration() || days < 1.0 || is_elapsed_time {
            return format_time(millis);
        }
        let (year, month, day, ..) = serial.to_ymd_hms_milli();
        match millis % 86_400_000 {
            0 if !self.with_time_of_day.contains(&column) => {
                format!("{year:04}-{month:02}-{day:02}")
            }
            millis => format!("{year:04}-{month:02}-{day:02} {}", format_time(millis)),
        }
    }
}
