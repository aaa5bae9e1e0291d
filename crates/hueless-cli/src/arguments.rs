//! Arguments shared by several commands.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use hueless::{Columns, ParseChoiceError, ReadOptions, VariantNames};
use std::num::NonZero;
use std::str::FromStr;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Reading")]
pub struct ReadArgs {
    /// Additional missing-value token, such as -200; `none` disables sentinel detection
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    na: Vec<String>,
    /// Time format: day-first, month-first, year-first, unix, unix-ms, unix-us, unix-ns, excel,
    /// number, or a strptime pattern
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    /// Worksheet, by name or 1-based position
    #[arg(long)]
    sheet: Option<String>,
    /// Text encoding, such as windows-1252 or shift_jis [default: UTF-8]
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
    /// Cell delimiter: one character, `tab` or `space` [default: detected]
    #[arg(long, value_name = "C", value_parser = parse_delimiter)]
    delimiter: Option<char>,
    /// 1-based line number of the header [default: the line with the requested column names]
    #[arg(long, value_name = "N")]
    header_line: Option<NonZero<usize>>,
}

fn parse_delimiter(text: &str) -> Result<char, &'static str> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => text.parse().map_err(|_| "expected one character, `tab` or `space`"),
    }
}

impl ReadArgs {
    /// Returns `defaults`, such as the options saved in a model, overridden by these arguments.
    pub fn merge_with(&self, defaults: ReadOptions) -> ReadOptions {
        ReadOptions {
            na: [defaults.na, self.na.clone()].concat(),
            time_format: self.time_format.clone().or(defaults.time_format),
            sheet: self.sheet.clone().or(defaults.sheet),
            encoding: self.encoding.clone().or(defaults.encoding),
            delimiter: self.delimiter.or(defaults.delimiter),
            header_line: self.header_line.map(NonZero::get).or(defaults.header_line),
            columns: defaults.columns,
        }
    }

    /// Returns the options for reading a file that contains `columns`.
    pub fn to_read_options(&self, columns: &Columns) -> ReadOptions {
        self.merge_with(ReadOptions { columns: columns.names(), ..ReadOptions::default() })
    }
}

#[derive(Debug, clap::Args)]
pub struct ColumnArgs {
    /// Output (response) columns, separated by commas
    #[arg(short = 'y', value_name = "COLS", required = true)]
    outputs: Vec<String>,
    /// Input (predictor) columns [default: all other numeric columns]
    #[arg(short = 'x', value_name = "COLS")]
    inputs: Vec<String>,
    /// Columns to exclude from the default inputs
    #[arg(long, value_name = "COLS")]
    exclude: Vec<String>,
    /// Time column or columns [default: rows are consecutive time steps]
    #[arg(long, value_name = "COLS")]
    time: Vec<String>,
    /// Columns that identify independent time series
    #[arg(long, value_name = "COLS")]
    series: Vec<String>,
}

impl From<ColumnArgs> for Columns {
    fn from(ColumnArgs { outputs, inputs, exclude, time, series }: ColumnArgs) -> Self {
        Self { outputs, inputs, exclude, time, series }
    }
}

/// Returns a parser that accepts the variants of `T`, which help and completions then list.
pub fn choice_parser<T>() -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = ParseChoiceError> + VariantNames + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|text| text.parse::<T>())
}

/// A number, or `auto`.
#[derive(Clone, Copy)]
pub struct NumberOrAuto<T>(pub Option<T>);

impl<T: FromStr> FromStr for NumberOrAuto<T> {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse_number =
            || text.parse().map(Some).map_err(|_| "expected `auto` or a number of at least 0");
        if text == "auto" { Ok(Self(None)) } else { parse_number().map(Self) }
    }
}
