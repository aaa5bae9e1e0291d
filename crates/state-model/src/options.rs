//! The options of a fit.

use crate::error::Error;
use crate::parameters::Form;
use crate::tanh::MAX_STATES;
use argument_checks::check_range;
use noise_ar::Family;
use rand::Rng;
use std::fmt;
use std::ops::ControlFlow;

/// A callback that runs between iterations, on any thread. `Break` cancels the fit.
pub type Progress<'a> = &'a (dyn Fn() -> ControlFlow<()> + Sync);

/// The options of [`fit`](crate::fit). By default the model size is selected from the data.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The number of states of every candidate, from 1 to [`MAX_STATES`].
    pub state_count: Option<usize>,
    /// The number of hidden units of every candidate. Zero gives a linear model.
    pub unit_count: Option<usize>,
    /// The noise family under which the best tanh model is fine-tuned, after training under white
    /// noise. The default is first-order autoregressive noise.
    pub noise: Option<Family>,
    /// The seed of the random initializations.
    pub seed: u64,
    /// A progress callback.
    pub progress: Option<Progress<'a>>,
}

impl fmt::Debug for Options<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Options")
            .field("state_count", &self.state_count)
            .field("unit_count", &self.unit_count)
            .field("noise", &self.noise)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}

impl Options<'_> {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        if let Some(state_count) = self.state_count {
            check_range("options.state_count", state_count, 1..=MAX_STATES)?;
        }
        Ok(())
    }

    pub(crate) fn check_cancelled(&self) -> Result<(), ml_train::Error> {
        let is_cancelled = self.progress.is_some_and(|progress| progress().is_break());
        if is_cancelled { Err(ml_train::Error::Cancelled) } else { Ok(()) }
    }

    /// Returns a generator whose stream depends only on the seed, the state count and `fold`.
    pub(crate) fn make_rng(&self, form: Form, fold: usize) -> impl Rng + Send + use<> {
        ml_train::stream(self.seed, (form.state_count() as u64) << 32 | fold as u64)
    }
}
