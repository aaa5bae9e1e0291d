//! The error type, and helpers that format user text for messages.

use std::fmt::{self, Display};
use std::io;

use argument_checks::ArgumentError;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A suggested fix for an [`Error`]. Each front end formats it in terms of its own options.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// Correct this cell, or declare it as a missing-value token.
    Missing(String),
    /// Declare this sentinel as a missing-value token, or disable sentinel detection.
    Sentinel(String),
    /// Replace this censored value with a number. Treating it as missing biases a fit.
    Censored(String),
    /// Write plain numbers, exclude the column, or treat it as categorical.
    PlainNumbers,
    /// Specify the time format.
    TimeFormat,
    /// Specify one of these two time formats.
    DateOrder(&'static str, &'static str),
    /// Specify the worksheet.
    Sheet,
    /// Specify the encoding.
    Encoding,
    /// Specify the header line or the delimiter.
    Layout,
}

/// The category of an [`Error`], with the offending names and values.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input could not be opened or read.
    #[error("cannot read {name}: {source}")]
    Io {
        /// The path, or a description of the stream.
        name: String,
        /// The underlying error.
        source: io::Error,
    },
    /// An argument violates a function's precondition.
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    /// A field of [`ReadOptions`](crate::ReadOptions) is invalid.
    #[error("the {name} must be {expected}, got {}", quote(value))]
    InvalidOption {
        /// The option.
        name: &'static str,
        /// The value provided.
        value: String,
        /// The valid values.
        expected: String,
    },
    /// The input exceeds a size limit.
    #[error("the table exceeds the limit of {limit} {quantity}")]
    LimitExceeded {
        /// The limited quantity, such as `rows`.
        quantity: String,
        /// The maximum.
        limit: usize,
    },
    /// Two in-memory columns differ in length.
    #[error("column {} has {actual} rows, but {} has {expected}", quote(name), quote(first_name))]
    LengthMismatch {
        /// The column whose length differs from the first column's.
        name: String,
        /// The length of column `name`.
        actual: usize,
        /// The first column.
        first_name: String,
        /// The length of the first column.
        expected: usize,
    },
    /// A name does not identify exactly one column.
    #[error("{reason}")]
    ColumnLookup {
        /// The requested name.
        name: String,
        /// The full message, with the candidate columns.
        reason: String,
    },
    /// A cell is invalid or ambiguous for the requested type.
    #[error("{location}, column {}: {} {reason}", quote(column), quote(value))]
    InvalidCell {
        /// The source location, as from [`Table::format_location`](crate::Table::format_location).
        location: String,
        /// The column name.
        column: String,
        /// The cell's text.
        value: String,
        /// The violated condition.
        reason: String,
    },
    /// The structure of a file or a column is invalid or unsupported.
    #[error("{0}")]
    InvalidFormat(String),
}

/// An error in reading a table or a column. `Display` omits the [`Hint`].
#[derive(Debug)]
pub struct Error {
    kind: Box<ErrorKind>,
    hint: Option<Hint>,
}

impl Error {
    /// The category of the error, with the offending names and values.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    /// The kind of the underlying [`io::Error`], if the input could not be opened or read.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        if let ErrorKind::Io { source, .. } = self.kind() { Some(source.kind()) } else { None }
    }

    /// The suggested fix, if an option can resolve the error.
    pub fn hint(&self) -> Option<&Hint> {
        self.hint.as_ref()
    }

    pub(crate) fn invalid_format(message: impl Into<String>) -> Self {
        ErrorKind::InvalidFormat(message.into()).into()
    }

    pub(crate) fn invalid_option(
        name: &'static str,
        value: impl Into<String>,
        expected: impl Into<String>,
    ) -> Self {
        ErrorKind::InvalidOption { name, value: value.into(), expected: expected.into() }.into()
    }

    pub(crate) fn io(name: &str, source: io::Error) -> Self {
        ErrorKind::Io { name: name.into(), source }.into()
    }

    pub(crate) fn with_hint(self, hint: Hint) -> Self {
        Self { hint: Some(hint), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(formatter)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.kind.source()
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self { kind: Box::new(kind), hint: None }
    }
}

impl From<ArgumentError> for Error {
    fn from(error: ArgumentError) -> Self {
        ErrorKind::Argument(error).into()
    }
}

/// Returns [`ErrorKind::LimitExceeded`] if `count > limit`.
pub(crate) fn check_limit(count: usize, limit: usize, quantity: impl Display) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(ErrorKind::LimitExceeded { quantity: quantity.to_string(), limit }.into())
}

/// Quotes `text`, truncates it and escapes its control characters.
pub(crate) fn quote(text: &str) -> String {
    const MAX_CHARS: usize = 60;
    let escape = |character: char| {
        if character.is_control() { character.escape_default().collect() } else { character.into() }
    };
    let escaped: Vec<String> = text.chars().take(MAX_CHARS).map(escape).collect();
    format!("\"{}{}\"", escaped.concat(), if text.chars().count() > MAX_CHARS { "…" } else { "" })
}

/// Formats the first `MAX_NAMES` of `names` as a quoted, comma-separated list.
pub(crate) fn quote_list(names: &[String]) -> String {
    const MAX_NAMES: usize = 20;
    let mut list: Vec<String> = names.iter().take(MAX_NAMES).map(|name| quote(name)).collect();
    list.extend((names.len() > MAX_NAMES).then(|| format!("and {} more", names.len() - MAX_NAMES)));
    list.join(", ")
}
