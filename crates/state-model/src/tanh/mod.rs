//! The neural state-space form: a linear model plus tanh units, trained by maximum likelihood.

mod dimensions;
mod kernel;
mod mean;
mod reduction;
mod sensitivity;
mod stability;
mod steady_state;
mod training;

pub(crate) use dimensions::Dimensions;
pub use dimensions::MAX_STATES;
pub(crate) use kernel::TanhKernel;
pub(crate) use stability::check_stability;
pub(crate) use training::{TanhFit, TanhTrainer};
