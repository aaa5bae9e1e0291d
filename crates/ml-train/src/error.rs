//! The error type of the library.

use argument_checks::ArgumentError;

/// An invalid argument, or a failure during training.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument violates a precondition.
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    /// The noise model or the sampling is invalid.
    #[error(transparent)]
    Noise(#[from] noise_ar::Error),
    /// The network is invalid.
    #[error(transparent)]
    Network(#[from] mlp_core::Error),
    /// A column of `y` is missing in every row.
    #[error("column {output} of y has no observed value")]
    UnobservedOutput {
        /// The index of the column.
        output: usize,
    },
    /// Numerical breakdown: a value overflowed, or a matrix decomposition failed.
    #[error("numerical breakdown during the fit; scale x and y to about unit variance")]
    Breakdown,
    /// A progress callback returned [`std::ops::ControlFlow::Break`].
    #[error("the fit was cancelled")]
    Cancelled,
}
