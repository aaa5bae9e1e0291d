//! Formats numbers, durations, tables and paragraphs for display.

use hueless_data::calendar::{DAY, MONTH, YEAR};
use std::fmt;

/// The maximum line length of a paragraph, in characters.
const LINE_WIDTH: usize = 100;

/// Formats `value` with four significant digits.
pub fn format_number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        magnitude if (1e-4..1e9).contains(&magnitude) => {
            format!("{value:.*}", (3 - magnitude.log10().floor() as i32).max(0) as usize)
        }
        _ => format!("{value:.3e}"),
    }
}

/// Formats the confidence `level` as a percentage, such as `95%` or `99.9%`.
pub fn format_percent(level: f64) -> String {
    format!("{}%", (1e6 * level).round() / 1e4)
}

/// Formats `count` with the singular or plural of `noun`: `1 row`, `2 rows`.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Formats `seconds` in the largest time unit that does not exceed it.
pub fn format_duration(seconds: f64) -> String {
    let units =
        [(YEAR, "year"), (MONTH, "month"), (DAY, "day"), (3600.0, "hour"), (60.0, "minute")];
    let (unit_seconds, unit) = (units.into_iter())
        .find(|(unit_seconds, _)| seconds >= 0.999 * unit_seconds)
        .unwrap_or((1.0, "second"));
    let amount = seconds / unit_seconds;
    if amount >= 1.0 && (amount - amount.round()).abs() < 1e-6 {
        format_count(amount.round() as usize, unit)
    } else {
        format!("{} {unit}s", format_number(amount))
    }
}

/// Replaces each control character in `text` with a space, so that it is safe to print to a terminal.
pub fn replace_control_characters(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Writes `rows` as an indented table. The first `left_aligned_count` columns are left-aligned, and
/// the others right-aligned.
pub fn write_table(
    writer: &mut impl fmt::Write,
    rows: &[Vec<String>],
    left_aligned_count: usize,
) -> fmt::Result {
    let measure_column = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let column_count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widths: Vec<usize> = (0..column_count).map(measure_column).collect();
    let pad_cell = |(column, (cell, &width)): (usize, (&String, &usize))| {
        if column < left_aligned_count {
            format!("  {cell:<width$}")
        } else {
            format!("  {cell:>width$}")
        }
    };
    for row in rows {
        let line: String = row.iter().zip(&widths).enumerate().map(pad_cell).collect();
        writeln!(writer, "{}", replace_control_characters(line.trim_end()))?;
    }
    Ok(())
}

/// Writes `prefix` and `text`, wrapped at 100 characters with a hanging indent as wide as `prefix`.
pub fn write_paragraph(writer: &mut impl fmt::Write, prefix: &str, text: &str) -> fmt::Result {
    let indent = " ".repeat(prefix.len());
    let options = textwrap::Options::new(LINE_WIDTH)
        .initial_indent(prefix)
        .subsequent_indent(&indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    writeln!(writer, "{}", textwrap::fill(&replace_control_characters(text), options))
}
