//! Tests of the public API on simulated data with known parameters.

mod accuracy;
mod automatic;
mod backtests;
mod bound;
mod comparisons;
mod curves;
mod distributions;
mod dynamics;
mod effects;
mod files;
mod fixtures;
mod hard_inputs;
mod imputation;
mod inference;
mod noise;
mod random_effects;
mod rows;
mod scores;
mod simulation;
mod streaming;
