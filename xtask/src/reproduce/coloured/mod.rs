//! Hosseini & Jutten (2002), "Maximum Likelihood Neural Approximation in Presence of Additive
//! Colored Noise".

mod estimators;
mod plots;
pub mod pressure;
mod problem;
mod recordings;
pub mod sample_run;
pub mod stopping;
pub mod sweeps;
pub mod two_outputs;
