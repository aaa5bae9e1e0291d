#![doc = include_str!("../README.md")]

mod growth;
mod proposal;
mod whiteness;

// Re-exported because their types appear in this crate's signatures.
pub use {faer, ml_train, mlp_core, noise_ar, rand};

pub use growth::{
    Growth, GrowthStage, GrowthTermination, NoiseSearch, Options, StoppingRule, grow, grow_from,
};
pub use proposal::Proposal;
pub use whiteness::{
    compute_autocorrelations, default_lag_count, run_hosking_test, run_ljung_box_test, whiteness,
};
