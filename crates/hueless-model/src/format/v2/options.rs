//! Format 2: the options of the fit, except those that the schema stores.

use crate::format::ConversionResult;
use crate::model::validate::ValidationError;
use crate::{FitOptions, ParseChoiceError};
use hueless_table::ReadOptions;
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// Parses a choice, which is stored as its command-line value.
pub fn parse_choice<T: FromStr<Err = ParseChoiceError>>(value: &str) -> ConversionResult<T> {
    value.parse().map_err(|error: ParseChoiceError| error.to_string())
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Options {
    method: String,
    hidden: Option<usize>,
    states: Option<usize>,
    order: Option<usize>,
    decay: Option<f64>,
    memory: String,
    family: String,
    robust: bool,
    drift: String,
    optimizer: String,
    seed: u64,
    na: Vec<String>,
    time_format: Option<String>,
    sheet: Option<String>,
    encoding: Option<String>,
    delimiter: Option<String>,
    header_line: Option<usize>,
    zone: Option<String>,
    cumulative: Vec<String>,
}

impl From<&FitOptions> for Options {
    fn from(options: &FitOptions) -> Self {
        let read_options = options.read_options.clone();
        Self {
            method: options.method.to_string(),
            hidden: options.hidden,
            states: options.states,
            order: options.order,
            decay: options.decay,
            memory: options.memory.to_string(),
            family: options.family.to_string(),
            robust: options.robust,
            drift: options.drift.to_string(),
            optimizer: options.optimizer.to_string(),
            seed: options.seed,
            na: read_options.na,
            time_format: read_options.time_format,
            sheet: read_options.sheet,
            encoding: read_options.encoding,
            delimiter: read_options.delimiter.map(String::from),
            header_line: read_options.header_line,
            zone: options.zone.clone(),
            cumulative: options.cumulative.clone(),
        }
    }
}

impl TryFrom<Options> for FitOptions {
    type Error = ValidationError;

    fn try_from(wire: Options) -> ConversionResult<Self> {
        Ok(Self {
            method: parse_choice(&wire.method)?,
            hidden: wire.hidden,
            states: wire.states,
            order: wire.order,
            decay: wire.decay,
            memory: parse_choice(&wire.memory)?,
            family: parse_choice(&wire.family)?,
            robust: wire.robust,
            drift: parse_choice(&wire.drift)?,
            optimizer: parse_choice(&wire.optimizer)?,
            seed: wire.seed,
            read_options: ReadOptions {
                na: wire.na,
                time_format: wire.time_format,
                sheet: wire.sheet,
                encoding: wire.encoding,
                delimiter: wire.delimiter.and_then(|delimiter| delimiter.parse().ok()),
                header_line: wire.header_line,
                columns: Vec::new(),
            },
            zone: wire.zone,
            cumulative: wire.cumulative,
            ..Self::default()
        })
    }
}
