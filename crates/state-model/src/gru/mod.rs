//! The gated recurrent unit (GRU), which is trained by stochastic gradient descent.

mod backprop;
mod kernel;
mod training;

pub use kernel::{BURN_IN_STEPS, GRU_STATE_COUNT};
pub(crate) use kernel::{GruKernel, WeightLayout};
pub(crate) use training::train;
