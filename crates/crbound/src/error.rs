//! The crate's error type, and the argument checks that several functions share.

use argument_checks::{
    ArgumentError, check_elements, check_entries, check_range, check_size, check_value,
};
use faer::MatRef;

/// Sums of squares of larger values overflow.
const MAX_MAGNITUDE: f64 = 1e145;

/// An invalid argument, or a failed computation. Input and target indices start at zero.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or option is invalid.
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    /// Training a network failed, or the progress callback cancelled the computation.
    #[error(transparent)]
    Training(#[from] ml_train::Error),
    /// There are too few rows for the model.
    #[error("at least {required} rows are required, got {actual}")]
    TooFewRows {
        /// The minimum row count.
        required: usize,
        /// The row count provided.
        actual: usize,
    },
    /// [`Options::step_count`](crate::Options::step_count) leaves no step for some forced input.
    #[error("there are fewer steps ({actual}) than inputs or groups to keep ({required})")]
    TooFewSteps {
        /// The number of groups that [`Options::keep`](crate::Options::keep) forces in.
        required: usize,
        /// The step count provided.
        actual: usize,
    },
    /// The input with this index occurs more than once in
    /// [`Options::groups`](crate::Options::groups).
    #[error("input {0} occurs more than once in the groups")]
    DuplicateInput(usize),
    /// A value is so large that sums of squares would overflow.
    #[error(
        "the {name} must be at most {MAX_MAGNITUDE:e} in magnitude, got {magnitude:e}; use larger units"
    )]
    MagnitudeTooLarge {
        /// `"inputs"` or `"targets"`.
        name: &'static str,
        /// The largest absolute value provided.
        magnitude: f64,
    },
    /// A target is not constant, but its variance is so small that computations would underflow.
    #[error("the variance of target {target} is too small, at {variance:e}; use smaller units")]
    VarianceTooSmall {
        /// The target's index.
        target: usize,
        /// The target's variance.
        variance: f64,
    },
    /// The smallest perceptron for this many inputs and targets exceeds the weight limit.
    #[error("a perceptron signal model needs {weight_count} weights, and the limit is {limit}")]
    TooManyWeights {
        /// The weight count with one hidden unit.
        weight_count: usize,
        /// The maximum weight count.
        limit: usize,
    },
    /// The matrix argument with this name is not a covariance matrix.
    #[error("{0} must be symmetric and positive semi-definite")]
    InvalidCovariance(&'static str),
    /// A step has no lower bound for the target with this index.
    #[error("step.lower_bound[{0}] is None")]
    MissingBound(usize),
    /// The target with this index makes the targets' covariance singular.
    #[error("target {0} is constant, or a linear function of the targets before it")]
    DependentTarget(usize),
    /// The input with this index has infinite Fisher information.
    #[error("input {0} has signal but no independent noise, so the bound is zero")]
    NoiseFree(usize),
    /// A value overflowed, or a matrix decomposition failed.
    #[error("the bound computation overflowed, or a matrix decomposition failed")]
    NumericalFailure,
}

pub(crate) fn check_finite(name: &'static str, values: MatRef<'_, f64>) -> Result<(), Error> {
    if !values.is_all_finite() {
        check_entries(
            name,
            values.col_iter().map(|column| column.iter()),
            "finite",
            f64::is_finite,
        )?;
    }
    Ok(())
}

pub(crate) fn check_non_negative(name: &'static str, values: &[f64]) -> Result<(), Error> {
    let is_valid = |value| (0.0..f64::INFINITY).contains(&value);
    Ok(check_elements(name, values.iter().copied(), "finite and non-negative", is_valid)?)
}

/// Checks that `theta` and `x` form a finite dataset of at least `min_rows` rows.
pub(crate) fn check_dataset(
    theta: MatRef<'_, f64>,
    x: MatRef<'_, f64>,
    min_rows: usize,
) -> Result<(), Error> {
    check_size("x.nrows()", theta.nrows(), x.nrows())?;
    check_range("theta.ncols()", theta.ncols(), 1..)?;
    check_range("x.ncols()", x.ncols(), 1..)?;
    if x.nrows() < min_rows {
        return Err(Error::TooFewRows { required: min_rows, actual: x.nrows() });
    }
    check_finite("theta", theta)?;
    check_finite("x", x)?;
    for (name, magnitude) in [("targets", theta.norm_max()), ("inputs", x.norm_max())] {
        if magnitude > MAX_MAGNITUDE {
            return Err(Error::MagnitudeTooLarge { name, magnitude });
        }
    }
    Ok(())
}

/// Checks that `weights` has `expected_len` non-negative elements, of which one is positive.
pub(crate) fn check_weights(weights: &[f64], expected_len: usize) -> Result<(), Error> {
    check_size("weights.len()", expected_len, weights.len())?;
    check_non_negative("weights", weights)?;
    let max_weight = weights.iter().copied().fold(0.0, f64::max);
    Ok(check_value("the largest weight", max_weight, "positive", |weight| weight > 0.0)?)
}
