//! The error type of the `hueless` library.

use argument_checks::ArgumentError;
use hueless_data::{Hint, ParseChoiceError};
use std::error::Error as StdError;
use std::fmt::{self, Display};
use std::io;
use std::path::Path;
use std::sync::Arc;

/// The result type of this library.
pub type Result<T> = std::result::Result<T, Error>;

/// The category of an [`Error`]. It determines the exit status and the Python exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The data, the options or a model file are invalid.
    Input,
    /// A file could not be read or written.
    Io,
    /// The progress callback cancelled the operation.
    Cancelled,
    /// A numerical failure or a bug.
    Internal,
}

/// An error of this library.
///
/// `Display` gives a complete message, without the [`Hint`]. [`source`](StdError::source) is the
/// wrapped error, if there is one, and [`Error::downcast_ref`] searches the whole chain.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<Hint>,
    cause: Option<Arc<dyn StdError + Send + Sync>>,
}

impl Error {
    /// Creates an error of `kind` that wraps `cause` and has the same message.
    pub fn new(kind: ErrorKind, cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        let cause = cause.into();
        Self { kind, message: cause.to_string(), hint: None, cause: Some(cause.into()) }
    }

    /// Creates an [`ErrorKind::Input`] error from `message`.
    pub fn input(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Input, message: message.into(), hint: None, cause: None }
    }

    /// Creates an [`ErrorKind::Io`] error. `action` is a verb, such as `read`.
    pub fn io(action: &str, path: &Path, cause: io::Error) -> Self {
        Self::new(ErrorKind::Io, cause)
            .with_context(format_args!("cannot {action} {}", path.display()))
    }

    /// Creates an [`ErrorKind::Internal`] error from another error or a message.
    pub fn internal(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self::new(ErrorKind::Internal, cause)
    }

    /// Returns this error with `hint` attached.
    pub fn with_hint(self, hint: Hint) -> Self {
        Self { hint: Some(hint), ..self }
    }

    /// Returns this error with `context`, such as a path, prefixed to its message.
    pub fn with_context(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// The category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The change of options that would resolve the error, if there is one.
    pub fn hint(&self) -> Option<&Hint> {
        self.hint.as_ref()
    }

    /// The kind of the underlying [`io::Error`], if there is one.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.downcast_ref().map(io::Error::kind)
    }

    /// Returns the first error of type `T` in the chain of causes, starting at the wrapped error.
    pub fn downcast_ref<T: StdError + 'static>(&self) -> Option<&T> {
        std::iter::successors(self.source(), |&cause| cause.source())
            .find_map(|cause| cause.downcast_ref())
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.cause.as_deref().map(|cause| cause as &(dyn StdError + 'static))
    }
}

impl From<hueless_data::Error> for Error {
    fn from(error: hueless_data::Error) -> Self {
        let hint = error.hint();
        let wrapped = match error {
            hueless_data::Error::Table(error) if error.io_kind().is_some() => {
                Self::new(ErrorKind::Io, error)
            }
            hueless_data::Error::Table(error) => Self::new(ErrorKind::Input, error),
            error => Self::new(ErrorKind::Input, error),
        };
        Self { hint, ..wrapped }
    }
}

impl From<hueless_table::Error> for Error {
    fn from(error: hueless_table::Error) -> Self {
        hueless_data::Error::Table(error).into()
    }
}

impl From<ParseChoiceError> for Error {
    fn from(error: ParseChoiceError) -> Self {
        Self::new(ErrorKind::Input, error)
    }
}

impl From<ArgumentError> for Error {
    fn from(error: ArgumentError) -> Self {
        Self::new(ErrorKind::Input, error)
    }
}

impl From<ml_train::Error> for Error {
    fn from(error: ml_train::Error) -> Self {
        match error {
            ml_train::Error::Cancelled => Self::new(ErrorKind::Cancelled, error),
            _ => Self::internal(error),
        }
    }
}

impl From<state_model::Error> for Error {
    fn from(error: state_model::Error) -> Self {
        match error {
            state_model::Error::Training(error) => error.into(),
            _ => Self::internal(error),
        }
    }
}

impl From<noise_ar::Error> for Error {
    fn from(error: noise_ar::Error) -> Self {
        Self::internal(error)
    }
}

impl From<mlp_core::Error> for Error {
    fn from(error: mlp_core::Error) -> Self {
        Self::internal(error)
    }
}

/// Returns an [`ErrorKind::Input`] error with a formatted message unless the condition is true.
///
/// An optional `hint = …` argument before the message attaches a [`Hint`].
#[macro_export]
macro_rules! require {
    ($condition:expr, hint = $hint:expr, $($message:tt)+) => {
        let is_satisfied: bool = $condition;
        if !is_satisfied {
            return Err($crate::Error::input(format!($($message)+)).with_hint($hint));
        }
    };
    ($condition:expr, $($message:tt)+) => {
        let is_satisfied: bool = $condition;
        if !is_satisfied {
            return Err($crate::Error::input(format!($($message)+)));
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, thiserror::Error)]
    #[error("outer")]
    struct OuterError(#[source] io::Error);

    #[test]
    fn io_error_keeps_kind_and_source() {
        let cause = io::Error::new(io::ErrorKind::NotFound, "no such file");
        let error = Error::io("read", "a.csv".as_ref(), cause);
        assert_eq!(error.to_string(), "cannot read a.csv: no such file");
        assert_eq!((error.kind(), error.io_kind()), (ErrorKind::Io, Some(io::ErrorKind::NotFound)));
        assert_eq!(error.source().map(ToString::to_string).as_deref(), Some("no such file"));
    }

    #[test]
    fn io_kind_searches_source_chain() {
        let error = Error::internal(OuterError(io::Error::other("inner"))).with_context("fold 1");
        assert_eq!(error.to_string(), "fold 1: outer");
        assert_eq!(error.source().map(ToString::to_string).as_deref(), Some("outer"));
        assert_eq!(error.io_kind(), Some(io::ErrorKind::Other));
    }

    #[test]
    fn data_error_keeps_type_and_hint() {
        let error = Error::from(hueless_data::Error::NoOutputs);
        assert_eq!((error.kind(), error.hint()), (ErrorKind::Input, Some(&Hint::SpecifyOutputs)));
        std::assert_matches!(error.downcast_ref(), Some(hueless_data::Error::NoOutputs));
    }
}
