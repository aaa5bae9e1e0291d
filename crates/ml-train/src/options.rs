//! Training options.

use crate::{Decay, Error};
use argument_checks::check_value;
use noise_ar::Noise;
use std::fmt;
use std::ops::ControlFlow;

/// The algorithm that minimizes the cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimizer {
    /// Levenberg-Marquardt on the whitened Jacobian, with the noise refitted between steps.
    #[default]
    LevenbergMarquardt,
    /// The paper's method: nonlinear conjugate gradient over the weights and the noise jointly.
    /// With a fixed decay it needs no weights-by-weights matrix.
    ConjugateGradient,
}

/// How training updates the noise model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoiseUpdate {
    /// Estimates all noise parameters.
    Estimate,
    /// Leaves the noise unchanged.
    Fixed,
    /// Estimates white noise with one variance for all outputs: ordinary least squares.
    Isotropic,
}

/// The state after one iteration, passed to an [`IterationCallback`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Iteration<'a> {
    /// The iteration number; 0 is the initial point.
    pub index: usize,
    /// The negative log-likelihood.
    pub cost: f64,
    /// The current noise.
    pub noise: &'a Noise,
}

/// A callback that runs at every iteration, on any thread. Returning `Break` cancels the fit.
pub type IterationCallback<'a> = &'a (dyn Fn(Iteration<'_>) -> ControlFlow<()> + Sync);

/// Training options.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The optimization algorithm.
    pub optimizer: Optimizer,
    /// The prior on the weights.
    pub decay: Decay,
    /// The iteration limit. One conjugate gradient iteration is one line search per parameter, and
    /// at least twenty.
    pub max_iterations: usize,
    /// Training has converged once two consecutive iterations each improve the log-likelihood by
    /// less than this.
    pub tolerance: f64,
    /// The divisor of the log-likelihood (tempering). Values above 1 account for errors that are
    /// more correlated than the noise model implies.
    pub variance_inflation: f64,
    /// A progress callback.
    pub callback: Option<IterationCallback<'a>>,
}

impl fmt::Debug for Options<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { optimizer, decay, max_iterations, tolerance, variance_inflation, callback } =
            self;
        formatter
            .debug_struct("Options")
            .field("optimizer", optimizer)
            .field("decay", decay)
            .field("max_iterations", max_iterations)
            .field("tolerance", tolerance)
            .field("variance_inflation", variance_inflation)
            .field("callback", &callback.map(|_| format_args!("<callback>")))
            .finish()
    }
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            optimizer: Optimizer::default(),
            decay: Decay::default(),
            max_iterations: 200,
            tolerance: 1e-5,
            variance_inflation: 1.0,
            callback: None,
        }
    }
}

impl Options<'_> {
    pub(crate) fn notify_callback(
        &self,
        index: usize,
        cost: f64,
        noise: &Noise,
    ) -> Result<(), Error> {
        let is_cancelled = self
            .callback
            .is_some_and(|callback| callback(Iteration { index, cost, noise }).is_break());
        if is_cancelled { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let is_non_negative = |value| (0.0..f64::INFINITY).contains(&value);
        if let Decay::Fixed(precision) = self.decay {
            check_value("decay", precision, "finite and non-negative", is_non_negative)?;
        }
        check_value("tolerance", self.tolerance, "finite and non-negative", is_non_negative)?;
        check_value(
            "variance_inflation",
            self.variance_inflation,
            "finite and positive",
            |value| (f64::MIN_POSITIVE..f64::INFINITY).contains(&value),
        )?;
        Ok(())
    }
}
