//! Iteration limits and tolerances of training runs.

/// When a training run stops.
#[derive(Clone, Copy, Debug)]
pub struct StoppingCriteria {
    pub max_iterations: usize,
    /// The log-likelihood gain per iteration below which the run has converged.
    pub tolerance: f64,
}

impl StoppingCriteria {
    /// Enough to adapt a converged fit to other rows or other noise.
    pub const WARM_START: Self = Self { max_iterations: 5, tolerance: 0.5 };
    /// For all rows of a large dataset, where one unit of log-likelihood is negligible.
    pub const FULL_DATA_REFIT: Self = Self { max_iterations: 8, tolerance: 1.0 };
    /// A linear model converges in a few iterations, so a tight tolerance is cheap.
    pub const LINEAR_FIT: Self = Self { max_iterations: 200, tolerance: 1e-6 };

    /// Returns `options` with these criteria.
    pub fn apply_to<'a>(self, options: &ml_train::Options<'a>) -> ml_train::Options<'a> {
        ml_train::Options {
            max_iterations: self.max_iterations,
            tolerance: self.tolerance,
            ..*options
        }
    }
}
