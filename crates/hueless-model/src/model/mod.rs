//! The components of a fitted [`Model`](crate::Model), for the crates that fit one.
//!
//! An [`encoder`] maps a frame to features. Each [`output_group`] maps the features to a mean through
//! an [`ensemble`] and [`random_effects`], and has a [`forecaster`] and an error [`distribution`].
//! All of them work on standardized data. [`ModelComponents`] assembles them.

pub mod distribution;
pub mod encoder;
pub mod ensemble;
pub(crate) mod fitted;
pub mod forecaster;
pub mod link;
pub mod mean;
pub(crate) mod noise_filter;
pub mod output_group;
pub mod predictive;
pub mod random_effects;
pub mod simulator;
pub(crate) mod stream;
pub(crate) mod validate;

pub use fitted::{ModelComponents, PartialEffect, StepResponse};

use crate::Result;
use hueless_data::{Grid, Position, Timeline};
use noise_ar::Sampling;
use std::ops::Range;

/// Returns the sampling pattern of `positions` in `timeline`, in steps of `grid`.
pub fn build_sampling(
    timeline: &Timeline,
    grid: Grid,
    positions: &[Position],
    output_count: usize,
) -> Result<Sampling> {
    Ok(Sampling::from_time_deltas(timeline.step_deltas(grid, positions), output_count)?)
}

/// Converts `span` to the row indices of a frame's matrices.
pub(crate) fn to_indices(span: &Range<Position>) -> Range<usize> {
    span.start.0..span.end.0
}
