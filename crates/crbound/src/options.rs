//! The options of an analysis.

use crate::{Dependence, Error, NoiseForm, SignalModel};
use std::fmt;
use std::ops::ControlFlow;

/// A callback that runs frequently, on any thread, with the current stage's name. `Break` cancels.
pub type Progress<'a> = &'a (dyn Fn(&'static str) -> ControlFlow<()> + Sync);

/// The choice of signal model.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub enum Signal<'a> {
    /// A polynomial from [`crate::Polynomial::fit_cross_validated`].
    #[default]
    Polynomial,
    /// A network from [`crate::Perceptron::fit_constructive`].
    Perceptron,
    /// A known model of all inputs.
    Exact(&'a dyn SignalModel),
}

impl fmt::Debug for Signal<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Polynomial => "Polynomial",
            Self::Perceptron => "Perceptron",
            Self::Exact(_) => "Exact(..)",
        })
    }
}

/// The options of [`analyse`](crate::analyse) and [`order`](crate::order). Indices start at zero.
#[derive(Clone, Default)]
pub struct Options<'a> {
    /// The weight of each target's mean squared error in the objective. The default is the
    /// reciprocal of the target's variance, which makes the result independent of units.
    pub weights: Option<Vec<f64>>,
    /// Sets of inputs that enter in one step. Every other input enters alone.
    pub groups: Vec<Vec<usize>>,
    /// Inputs that are forced in first, in this order, each with its group.
    pub keep: Vec<usize>,
    /// The number of steps. If set, the search optimizes the subset of this size, which need not be
    /// a prefix of the full order.
    pub step_count: Option<usize>,
    /// The signal model.
    pub signal: Signal<'a>,
    /// The noise covariance. [`NoiseForm::Diagonal`] selects the method as published: the greedy
    /// order, and the paper's bound without bias correction or diagnostics.
    pub noise: NoiseForm,
    /// The dependence between rows. By default they are serial if the noise is autocorrelated.
    pub dependence: Option<Dependence>,
    /// The seed of the folds and the networks.
    pub seed: u64,
    /// A progress callback.
    pub progress: Option<Progress<'a>>,
}

impl fmt::Debug for Options<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Options")
            .field("weights", &self.weights)
            .field("groups", &self.groups)
            .field("keep", &self.keep)
            .field("step_count", &self.step_count)
            .field("signal", &self.signal)
            .field("noise", &self.noise)
            .field("dependence", &self.dependence)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}

impl Options<'_> {
    pub(crate) fn report_progress(&self, stage: &'static str) -> ControlFlow<()> {
        self.progress.map_or(ControlFlow::Continue(()), |progress| progress(stage))
    }

    /// Reports `stage`, and returns an error if the callback cancels.
    pub(crate) fn check_cancelled(&self, stage: &'static str) -> Result<(), Error> {
        let is_cancelled = self.report_progress(stage).is_break();
        if is_cancelled { Err(ml_train::Error::Cancelled.into()) } else { Ok(()) }
    }
}
