//! The parameters that define a model, and their validation.

use crate::error::Error;
use crate::gru::{GRU_STATE_COUNT, GruKernel, WeightLayout};
use crate::resampler::{DelayedInput, MAX_GAP_STEPS, StepKind};
use crate::step::{StepKernel, StepValues};
use crate::tanh::{Dimensions, MAX_STATES, TanhKernel, check_stability};
use argument_checks::{check_elements, check_range, check_size};
use pulp::Simd;

/// The equations of a model, in terms of the state vector s and the tap values x.
// Exhaustive, so that code which serializes a model fails to compile if a form is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A neural state-space model. With `z = [s, x, 1]`, the hidden units are `h = tanh(U z)`, and
    /// the next states and the output are `F [z, h]`. A series starts from `s = K [x, 1]`.
    ///
    /// The weights are U, F (whose last row is the output's) and K, each in row-major order.
    Tanh {
        /// The number of states, from 1 to [`MAX_STATES`].
        state_count: usize,
        /// The number of hidden units. Zero gives a linear model.
        unit_count: usize,
    },
    /// A gated recurrent unit with [`GRU_STATE_COUNT`] states. With `[a, b, c] = Wᵀ s` and
    /// `[d, e, f] = Vᵀ [x, 1]`, the update is `s += σ(a + d) (tanh(σ(b + e) c + f) − s)`. The
    /// output is then `vᵀ [s, x, 1]`.
    ///
    /// The weights are W and V in row-major order, then v, then the initial states of a series.
    Gru,
}

impl Form {
    /// Returns the number of states.
    pub fn state_count(self) -> usize {
        match self {
            Self::Tanh { state_count, .. } => state_count,
            Self::Gru => GRU_STATE_COUNT,
        }
    }

    /// Returns whether the output is linear in the inputs.
    pub fn is_linear(self) -> bool {
        matches!(self, Self::Tanh { unit_count: 0, .. })
    }
}

/// The complete definition of a [`crate::StateModel`].
#[derive(Clone, Debug, PartialEq)]
pub struct Parameters {
    /// The number of input columns.
    pub input_count: usize,
    /// The inputs of the state equation. An input column may have any number of taps.
    pub taps: Vec<DelayedInput>,
    /// The model's equations and size.
    pub form: Form,
    /// The weights, in the order that [`Form`] documents.
    pub weights: Vec<f64>,
    /// The clamping interval of each state and then each tap. Empty to disable clamping.
    pub bounds: Vec<(f64, f64)>,
}

impl Parameters {
    /// Returns the model's kernel, or an error if the parameters are inconsistent or unstable.
    pub(crate) fn build_kernel(&self) -> Result<Kernel, Error> {
        let Self { taps, weights, bounds, .. } = self;
        for tap in taps {
            check_range("tap.input", tap.input, 0..self.input_count)?;
            check_range("tap.dead_time", tap.dead_time, 0..=MAX_GAP_STEPS)?;
        }
        let autocorrelations = taps.iter().map(|tap| tap.autocorrelation);
        check_elements("taps.autocorrelation", autocorrelations, "in [0, 1)", |rho| {
            (0.0..1.0).contains(&rho)
        })?;
        check_elements("weights", weights.iter().copied(), "finite", f64::is_finite)?;
        for (index, &(low, high)) in bounds.iter().enumerate() {
            if !(low <= high && (high - low).is_finite()) {
                return Err(Error::InvalidBounds { index, low, high });
            }
        }
        let tap_count = taps.len();
        let kernel = match self.form {
            Form::Tanh { state_count, unit_count } => {
                check_range("state_count", state_count, 1..=MAX_STATES)?;
                // Prevents overflow in `weight_count`.
                check_range("unit_count", unit_count, 0..=weights.len())?;
                let dimensions = Dimensions { state_count, tap_count, unit_count };
                check_size("weights.len()", dimensions.weight_count(), weights.len())?;
                check_stability(dimensions, weights)?;
                Kernel::Tanh(TanhKernel::new(dimensions, weights, bounds))
            }
            Form::Gru => {
                let weight_count = WeightLayout { tap_count }.initial_states().end;
                check_size("weights.len()", weight_count, weights.len())?;
                Kernel::Gru(GruKernel::new(tap_count, weights, bounds))
            }
        };
        if !bounds.is_empty() {
            check_size("bounds.len()", self.form.state_count() + tap_count, bounds.len())?;
        }
        Ok(kernel)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kernel {
    Tanh(TanhKernel),
    Gru(GruKernel),
}

impl StepKernel for Kernel {
    fn allocate_values(&self) -> StepValues {
        match self {
            Self::Tanh(kernel) => kernel.allocate_values(),
            Self::Gru(kernel) => kernel.allocate_values(),
        }
    }

    #[inline(always)]
    fn step<S: Simd>(&self, simd: S, values: &mut StepValues, kind: StepKind, taps: &[f64]) {
        match self {
            Self::Tanh(kernel) => kernel.step(simd, values, kind, taps),
            Self::Gru(kernel) => kernel.step(simd, values, kind, taps),
        }
    }
}
