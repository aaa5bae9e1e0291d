//! Input selection, and lower bounds on the error of any estimator of the targets.

mod analysis;
mod dataset;
mod fit_check;
mod options;
mod summary;
mod text;
mod warnings;

pub use analysis::bound;
pub use options::{BoundNoise, BoundOptions, BoundSignal};
pub use summary::{BoundErrors, BoundFloor, BoundLagFeature, BoundStep, BoundSummary};
