#![doc = include_str!("../README.md")]

mod ar;
mod autocorrelation;
mod burg;
mod cholesky;
mod congruence;
mod continuous;
mod filter;
mod gains;
mod gradient;
mod high_order;
mod kalman;
mod moments;
mod multi_step;
mod noise;
mod online;
mod pacf;
mod plan;
mod sampling;
mod scalar;
#[cfg(feature = "serde")]
mod serialization;
mod smoother;
mod stationary;
mod structured;
mod structured_whitener;
mod transitions;
mod whitener;

// Re-exported because their types appear in this crate's signatures.
pub use {faer, rand, rand_chacha};

pub use ar::ArNoise;
pub use argument_checks::ArgumentError;
pub use autocorrelation::estimate_lag1_autocorrelation;
pub use burg::{BurgEstimate, fit_burg};
pub use continuous::ContinuousNoise;
pub use gradient::{LikelihoodSums, SegmentScratch};
pub use high_order::fit_high_order_ar;
pub use moments::{ForecastMoments, ForecastTarget};
pub use noise::{Family, Noise};
pub use online::{OnlineFilter, StateEstimate};
pub use plan::Plan;
pub use sampling::{MAX_OUTPUTS, Sampling};
pub use scalar::compute_scalar_cost_and_gradient;
pub use stationary::galbraith_inverse;
pub use structured::{LocalLinearTrend, StructuredNoise};
pub use structured_whitener::{MAX_STRUCTURED_STATE_DIM, StructuredWhitener};
pub use whitener::{FilterState, Whitener};

/// An invalid noise model or sampling pattern.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument violates a precondition.
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    /// Discrete AR noise was used with times that are not distinct integer steps.
    #[error("time_deltas[{row}] must be a positive integer for AR noise, got {time_delta}")]
    OffGrid {
        /// The first invalid row.
        row: usize,
        /// The time since the previous row.
        time_delta: f64,
    },
    /// An AR polynomial has a root on or inside the unit circle (equation 10).
    #[error(
        "the noise of output {output} is not stationary: its partial autocorrelation at lag {lag} \
         must be in (-1, 1), got {value}"
    )]
    NotStationary {
        /// The index of the output.
        output: usize,
        /// The lag, counted from 1.
        lag: usize,
        /// The partial autocorrelation at `lag`.
        value: f64,
    },
    /// A covariance is not positive definite to working precision. An optimizer can recover by
    /// taking a shorter step.
    #[error("{name} is not positive definite")]
    NotPositiveDefinite {
        /// The parameter or derived matrix.
        name: &'static str,
    },
    /// The plan was built for a different noise family.
    #[error("noise.family() must be the plan's {expected:?}, got {actual:?}")]
    FamilyMismatch {
        /// The plan's family.
        expected: Family,
        /// The noise's family.
        actual: Family,
    },
}

impl Error {
    /// An innovation variance in a Kalman filter is not positive and finite.
    const SINGULAR_INNOVATIONS: Self =
        Self::NotPositiveDefinite { name: "the innovation covariance" };
}
