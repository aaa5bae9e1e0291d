//! The crate's error type.

use argument_checks::ArgumentError;

/// An invalid argument, or a failed fit.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument, option or model parameter is invalid.
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    /// Training rejected the data, failed numerically or was cancelled.
    #[error(transparent)]
    Training(#[from] ml_train::Error),
    /// The linear part of the state equation is unstable, or nearly so.
    #[error("the state matrix must have a spectral radius below {limit}, got {spectral_radius}")]
    Unstable {
        /// The largest modulus of an eigenvalue of the state matrix.
        spectral_radius: f64,
        /// The exclusive upper limit on `spectral_radius`.
        limit: f64,
    },
    /// An element of [`Parameters::bounds`](crate::Parameters::bounds) is not a finite interval.
    #[error("bounds[{index}] must be a finite interval, got ({low}, {high})")]
    InvalidBounds {
        /// The index of the element.
        index: usize,
        /// The element's lower limit.
        low: f64,
        /// The element's upper limit.
        high: f64,
    },
    /// A fold's row ranges are unsorted, overlap, or extend past the last observation.
    #[error("the ranges of folds[{index}] must be sorted and within 0..{observation_count}")]
    InvalidFold {
        /// The index of the fold.
        index: usize,
        /// The number of observations in the record.
        observation_count: usize,
    },
}

impl From<noise_ar::Error> for Error {
    fn from(error: noise_ar::Error) -> Self {
        Self::Training(error.into())
    }
}
