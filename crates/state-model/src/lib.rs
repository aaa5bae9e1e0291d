#![doc = include_str!("../README.md")]

mod basis;
mod candidate;
mod dead_time;
mod error;
mod fold_data;
mod gru;
mod initial_model;
mod input_sequence;
mod model;
mod options;
mod parameters;
mod record;
mod resampler;
mod search;
mod step;
mod tanh;

// Re-exported so that callers need no other dependency.
pub use {argument_checks::ArgumentError, faer, ml_train};

pub use candidate::{Candidate, Fit};
pub use error::Error;
pub use gru::{BURN_IN_STEPS, GRU_STATE_COUNT};
pub use model::{State, StateModel};
pub use options::{Options, Progress};
pub use parameters::{Form, Parameters};
pub use record::Record;
pub use resampler::{DelayedInput, MAX_GAP_STEPS};
pub use search::fit;
pub use tanh::MAX_STATES;
