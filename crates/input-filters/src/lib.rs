#![doc = include_str!("../README.md")]

mod bank;
mod delay;
mod low_pass;

pub use bank::{FilterBank, STAGE_COUNT};
pub use delay::{DelayFilter, DelayState};
pub use low_pass::{compute_decay_factor, step_low_pass};
