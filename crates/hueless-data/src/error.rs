//! The errors of building a frame.

use crate::frame::OrderingReason;
use crate::limits::{MAX_INPUTS, MAX_LEVELS, MAX_MAGNITUDE, MAX_OUTPUTS};

/// The result type of this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// The change of options that would resolve an error. Each front end words it with its option names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// Specify the output columns.
    SpecifyOutputs,
    /// Specify the input columns.
    SpecifyInputs,
    /// Specify input columns or a calendar cycle.
    SpecifyInputsOrCycle,
    /// Exclude this column from the default inputs.
    ExcludeColumn(String),
    /// Specify the column that identifies each series.
    SpecifySeries,
    /// Specify a time column that contains dates.
    SpecifyDates,
    /// Request steady-state predictions, which need no time column.
    UseSteadyState,
    /// Declare the value as a missing-value marker.
    DeclareMissing,
    /// Specify the time zone when fitting.
    SpecifyZone,
    /// Declare whether this column is cumulative.
    DeclareCumulative(String),
    /// Change how the table is read.
    Read(hueless_table::Hint),
}

/// A table that does not match the options or the schema.
///
/// In every variant, `column` is a column's name, and `location` is a row's position in its source.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message names its fields")]
pub enum Error {
    #[error(transparent)]
    Table(#[from] hueless_table::Error),
    #[error("column \"{column}\" is specified twice")]
    DuplicateColumn { column: String },
    #[error("no output column is specified")]
    NoOutputs,
    #[error("there is no input column")]
    NoInputs,
    #[error("{count} outputs exceed the limit of {MAX_OUTPUTS}")]
    TooManyOutputs { count: usize },
    #[error("{count} inputs exceed the limit of {MAX_INPUTS}")]
    TooManyInputs { count: usize },
    #[error(
        "{count} inputs, including category levels and cycles, exceed the limit of {MAX_INPUTS}"
    )]
    TooManyTerms { count: usize },
    #[error(
        "column \"{column}\" has {count} distinct values, and a category may have at most {MAX_LEVELS}"
    )]
    TooManyLevels { column: String, count: usize },
    #[error("column \"{column}\" is both an input and an output")]
    OutputIsInput { column: String },
    #[error("column \"{column}\" is an output, so it cannot also be a time or series column")]
    OutputIsKey { column: String },
    #[error("{location}, column \"{column}\": {value:e} exceeds the limit of {MAX_MAGNITUDE:e}")]
    ValueTooLarge { location: String, column: String, value: f64 },
    #[error("{location}, column \"{column}\": a weight must be non-negative, got {value}")]
    NegativeWeight { location: String, column: String, value: f64 },
    #[error(
        "column \"{column}\" is empty in {missing_count} of {row_count} rows, and the default \
         inputs would leave only {complete_count} complete rows"
    )]
    SparseDefaultInput {
        column: String,
        missing_count: usize,
        row_count: usize,
        complete_count: usize,
    },
    #[error(
        "column \"{column}\" only increases, like a cumulative meter; a regression on its level \
         would be spurious"
    )]
    UndeclaredCumulative { column: String },
    #[error(
        "column \"{column}\" is declared cumulative, but it is not an output or a numeric input"
    )]
    UnusedCumulative { column: String },
    #[error("{feature} needs a time column that contains dates")]
    DatesRequired { feature: &'static str },
    #[error("{cause}; the time column is required because {reason}")]
    MissingTimeColumn { cause: hueless_table::Error, reason: OrderingReason },
    #[error("the model's times were {expected}, but column \"{column}\" contains {actual}")]
    TimeTypeMismatch { column: String, expected: &'static str, actual: &'static str },
    #[error("{count} rows repeat a time, such as {time} at {} and {}", locations[0], locations[1])]
    RepeatedTimes { count: usize, time: String, locations: [String; 2] },
    #[error("unknown time zone \"{name}\"; expected a name such as Europe/Berlin, UTC or -05:00")]
    UnknownZone { name: String },
    #[error(
        "these times have a UTC offset and the training times had none, so their phase in the \
         model's cycles is unknown"
    )]
    UnexpectedOffset,
}

impl Error {
    /// The change of options that would resolve this error, if there is one.
    pub fn hint(&self) -> Option<Hint> {
        Some(match self {
            Self::Table(error) => Hint::Read(error.hint()?.clone()),
            Self::NoOutputs => Hint::SpecifyOutputs,
            Self::NoInputs => Hint::SpecifyInputsOrCycle,
            Self::TooManyInputs { .. } => Hint::SpecifyInputs,
            Self::ValueTooLarge { .. } => Hint::DeclareMissing,
            Self::SparseDefaultInput { column, .. } => Hint::ExcludeColumn(column.clone()),
            Self::UndeclaredCumulative { column } => Hint::DeclareCumulative(column.clone()),
            Self::DatesRequired { .. } => Hint::SpecifyDates,
            Self::MissingTimeColumn { reason: OrderingReason::InputDynamics, .. } => {
                Hint::UseSteadyState
            }
            Self::RepeatedTimes { .. } => Hint::SpecifySeries,
            Self::UnexpectedOffset => Hint::SpecifyZone,
            _ => return None,
        })
    }
}
