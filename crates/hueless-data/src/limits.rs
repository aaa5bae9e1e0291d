//! Limits on the columns of a model. Data beyond them are rejected before any fitting.

/// The maximum input count, including each category level and cycle term.
pub const MAX_INPUTS: usize = 500;
/// The maximum output count.
pub const MAX_OUTPUTS: usize = 32;
/// The maximum level count of one category.
pub const MAX_LEVELS: usize = 100;
/// The maximum absolute value in a column. Sums of squares of larger values overflow.
pub const MAX_MAGNITUDE: f64 = 1e100;
