//! Simulation against reference implementations, and fits to data with a known mean function.

mod fitting;
mod stepping;
