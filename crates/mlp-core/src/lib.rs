#![doc = include_str!("../README.md")]

mod architecture;
mod block;
mod kernels;
mod network;
#[cfg(feature = "serde")]
mod serialization;
mod tanh;

// Re-exported because their types appear in this crate's signatures.
pub use {faer, pulp, rand};

pub use architecture::{Architecture, ParameterGroup};
pub use argument_checks::ArgumentError;
pub use block::{BLOCK_ROWS, Block, split_into_blocks};
pub use network::Network;
#[doc(hidden)]
pub use pulp::Arch;
pub use tanh::tanh;

/// An invalid architecture or network.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument violates a precondition.
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    /// The weight count overflows `usize`.
    #[error("the weight count of layer sizes {layer_sizes:?} overflows usize")]
    TooManyWeights {
        /// The input count, the size of each hidden layer, and the output count.
        layer_sizes: Vec<usize>,
    },
    /// [`Network::with_unit`] was called on a network with several hidden layers.
    #[error("adding a unit requires at most 1 hidden layer, got {hidden_layer_count}")]
    TooManyLayers {
        /// The network's number of hidden layers.
        hidden_layer_count: usize,
    },
}

/// Returns the SIMD levels that this CPU supports, from scalar to widest, for tests and benchmarks.
#[doc(hidden)]
pub fn detect_simd_levels() -> Vec<Arch> {
    let mut levels = vec![Arch::Scalar];
    #[cfg(target_arch = "x86_64")]
    levels.extend(pulp::x86::V3::try_new().map(Arch::V3));
    levels.push(Arch::new());
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}
