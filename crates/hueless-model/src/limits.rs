//! Size limits, which are checked before any fitting. The table reader also limits rows and columns.

pub use hueless_data::limits::{MAX_INPUTS, MAX_LEVELS, MAX_MAGNITUDE, MAX_OUTPUTS};

/// The maximum number of hidden units.
pub const MAX_HIDDEN_UNITS: usize = 200;
/// The maximum state dimension of a state-space model.
pub const MAX_STATES: usize = state_model::MAX_STATES;
/// The maximum weight count of one network.
pub const MAX_WEIGHTS: usize = 4000;
/// The maximum product of the AR order and the output count.
pub const MAX_NOISE_STATE_DIM: usize = 400;
/// The maximum dead time, in steps.
pub const MAX_DEAD_TIME: usize = 1000;
/// The maximum fold count of a backtest.
pub const MAX_FOLDS: usize = 100;
/// The maximum thread count.
pub const MAX_THREADS: usize = 1024;
/// The maximum size of a model file, in bytes.
pub const MAX_MODEL_BYTES: usize = 1 << 30;
/// The minimum number of usable rows of each output.
pub const MIN_ROWS: usize = 3;
