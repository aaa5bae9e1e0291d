//! The paper's first application of the bound: stopping training when the error reaches it.

use crate::error::check_non_negative;
use crate::{Error, Step};
use argument_checks::{check_range, check_size, check_value};
use ml_train::{Data, Estimator, Fit, NoiseUpdate, TerminationReason, fit_from, train};
use mlp_core::Network;

/// The iterations between checks of the error. With fewer, the weight decay would never be updated.
const ITERATIONS_PER_ROUND: usize = 3;

/// A stopping rule: training ends when every target's error is within a tolerance of its bound.
///
/// ```
/// let goal = crbound::Goal::new(&[0.2, 1.0], 0.05)?;
/// assert!(!goal.is_reached(&[0.2, 1.1]));
/// assert!(goal.is_reached(&[0.205, 1.02]));
/// # Ok::<(), crbound::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Goal {
    max_errors: Vec<f64>,
}

/// The result of [`Goal::train`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainingResult {
    /// The network and its noise model. The counters in `fit` cover only the last round.
    pub fit: Fit,
    /// The number of iterations over all rounds.
    pub iteration_count: usize,
    /// Whether the training error reached the goal.
    pub is_reached: bool,
}

impl Goal {
    /// Creates a goal that each target's MSE is at most `1 + tolerance` times its element of
    /// `bounds`.
    pub fn new(bounds: &[f64], tolerance: f64) -> Result<Self, Error> {
        check_range("bounds.len()", bounds.len(), 1..)?;
        check_non_negative("bounds", bounds)?;
        check_value("tolerance", tolerance, "finite and non-negative", |tolerance| {
            (0.0..f64::INFINITY).contains(&tolerance)
        })?;
        Ok(Self { max_errors: bounds.iter().map(|bound| (1.0 + tolerance) * bound).collect() })
    }

    /// Creates a goal from the lower bounds of `step`, for an estimator with the inputs up to it.
    pub fn at(step: &Step, tolerance: f64) -> Result<Self, Error> {
        let bounds: Vec<f64> = (step.lower_bound.iter().enumerate())
            .map(|(target, bound)| {
                bound.map(|bound| bound.value).ok_or(Error::MissingBound(target))
            })
            .collect::<Result<_, _>>()?;
        Self::new(&bounds, tolerance)
    }

    /// Returns whether `errors`, one MSE per target, all meet the goal. Any trainer can call this.
    pub fn is_reached(&self, errors: &[f64]) -> bool {
        errors.len() == self.max_errors.len()
            && errors.iter().zip(&self.max_errors).all(|(error, limit)| error <= limit)
    }

    /// Trains `network` by least squares until the training error reaches the goal, or `options`
    /// stop it. The outputs of `data` must be the targets, in the units of the bounds.
    pub fn train(
        &self,
        data: &Data,
        network: Network,
        options: &ml_train::Options<'_>,
    ) -> Result<TrainingResult, Error> {
        check_size("data.y().ncols()", self.max_errors.len(), data.y().ncols())?;
        let initial_options = ml_train::Options { max_iterations: 0, ..*options };
        let mut fit = fit_from(data, network, &Estimator::Ols, &initial_options)?;
        let mut iteration_count = 0;
        loop {
            let errors =
                data.compute_mean_squares(data.residuals(&fit.parameters.network).as_ref());
            let is_reached = self.is_reached(&errors);
            if is_reached
                || iteration_count >= options.max_iterations
                || fit.stop != TerminationReason::MaxIterations
            {
                return Ok(TrainingResult { fit, iteration_count, is_reached });
            }
            let round_options = ml_train::Options {
                max_iterations: ITERATIONS_PER_ROUND.min(options.max_iterations - iteration_count),
                ..*options
            };
            fit = train(data, fit.parameters, NoiseUpdate::Isotropic, &round_options)?;
            iteration_count += fit.iteration_count;
        }
    }
}
