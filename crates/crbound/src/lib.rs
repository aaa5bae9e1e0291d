#![doc = include_str!("../README.md")]

mod achieved_error;
mod algebra;
mod analysis;
mod blocks;
mod bounds;
mod error;
mod fisher;
mod goal;
mod history;
mod lag_features;
mod legendre;
mod noise;
mod noise_floor;
mod options;
mod ordering;
mod pointwise;
mod prior;
mod residual_tests;
mod results;
mod scaling;
mod schur;
mod signal;
mod stepwise;
mod subset_scorer;
mod subset_search;
mod validation;
mod van_trees;

// Re-exported so that callers need no other dependency.
pub use {argument_checks::ArgumentError, faer, ml_train, mlp_core, rand, rand_distr};

pub use analysis::{analyse, order};
pub use blocks::{Dependence, MIN_ROWS};
pub use error::Error;
pub use fisher::{Fisher, PriorNodes};
pub use goal::{Goal, TrainingResult};
pub use lag_features::{LagFeature, Past};
pub use noise::{NoiseForm, NoiseModel};
pub use options::{Options, Progress, Signal};
pub use prior::Prior;
pub use results::{Analysis, Diagnostic, Estimate, ModelSize, NoiseFloor, Redundancy, Step};
pub use signal::{Exact, Perceptron, Polynomial, SignalModel};

/// A difference of more than this many standard errors is significant.
const Z_THRESHOLD: f64 = 2.0;
