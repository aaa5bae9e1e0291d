//! A fitted model and its simulation state.

use crate::error::Error;
use crate::parameters::{Kernel, Parameters};
use crate::resampler::InputResampler;
use crate::step::{StepKernel, StepValues};
use faer::MatRef;
use pulp::{Arch, Simd, WithSimd};

/// A nonlinear state-space model of one output, simulated from the inputs alone.
///
/// The linear part is stable and the hidden units saturate, so bounded inputs give a bounded
/// output.
#[derive(Clone, Debug, PartialEq)]
pub struct StateModel {
    parameters: Parameters,
    kernel: Kernel,
}

/// The simulation state of a [`StateModel`] between rows.
// The order and types of the fields are part of hueless's state file format.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct State {
    resampler: InputResampler,
    values: StepValues,
}

impl StateModel {
    /// Creates a model, or returns an error if `parameters` are inconsistent or unstable.
    pub fn new(parameters: Parameters) -> Result<Self, Error> {
        Ok(Self { kernel: parameters.build_kernel()?, parameters })
    }

    /// Returns the parameters that define the model.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// Returns the state before the first row.
    pub fn start(&self) -> State {
        let resampler = InputResampler::new(&self.parameters.taps);
        State { resampler, values: self.kernel.allocate_values() }
    }

    /// Advances `state` to a row with inputs `x`, `time_delta` steps after the previous row, and
    /// returns the output. An infinite `time_delta` starts a new series.
    ///
    /// # Panics
    /// If `x` does not have one element per input, or `state` belongs to another model.
    pub fn step(&self, state: &mut State, x: &[f64], time_delta: f64) -> f64 {
        let mut output = [0.0];
        let row = MatRef::from_row_major_slice(x, 1, x.len());
        self.simulate_into(state, row, &[time_delta], &mut output);
        output[0]
    }

    /// Applies [`Self::step`] to each row of `x` (rows by inputs), and returns the outputs.
    ///
    /// # Panics
    /// If `x` does not have one row per element of `time_deltas` and one column per input, or
    /// `state` belongs to another model.
    pub fn simulate(&self, state: &mut State, x: MatRef<'_, f64>, time_deltas: &[f64]) -> Vec<f64> {
        let mut outputs = vec![0.0; time_deltas.len()];
        self.simulate_into(state, x, time_deltas, &mut outputs);
        outputs
    }

    fn simulate_into(
        &self,
        state: &mut State,
        x: MatRef<'_, f64>,
        time_deltas: &[f64],
        outputs: &mut [f64],
    ) {
        let expected_shape = (time_deltas.len(), self.parameters.input_count);
        assert_eq!(x.shape(), expected_shape, "x.shape() must be (time_deltas.len(), input_count)");
        Arch::new().dispatch(SimulateRows { model: self, state, x, time_deltas, outputs });
    }

    /// Returns the steady-state output for the constant inputs `x`.
    ///
    /// # Panics
    /// If `x` does not have one element per input.
    pub fn settled(&self, x: &[f64]) -> f64 {
        assert_eq!(x.len(), self.parameters.input_count, "x.len() must be input_count");
        let taps: Vec<f64> = self.parameters.taps.iter().map(|tap| x[tap.input]).collect();
        Arch::new().dispatch(SolveSteadyState { kernel: &self.kernel, taps: &taps })
    }
}

struct SolveSteadyState<'a> {
    kernel: &'a Kernel,
    taps: &'a [f64],
}

impl WithSimd for SolveSteadyState<'_> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        match self.kernel {
            Kernel::Tanh(kernel) => kernel.solve_steady_state(simd, self.taps),
            Kernel::Gru(kernel) => kernel.solve_steady_state(simd, self.taps),
        }
    }
}

struct SimulateRows<'a> {
    model: &'a StateModel,
    state: &'a mut State,
    x: MatRef<'a, f64>,
    time_deltas: &'a [f64],
    outputs: &'a mut [f64],
}

impl WithSimd for SimulateRows<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let StateModel { parameters, kernel } = self.model;
        let State { resampler, values } = self.state;
        for (row, (&time_delta, output)) in self.time_deltas.iter().zip(self.outputs).enumerate() {
            resampler.push_row(
                &parameters.taps,
                time_delta,
                |input| self.x[(row, input)],
                #[inline(always)]
                |kind, taps| kernel.step(simd, values, kind, taps),
            );
            *output = values.output;
        }
    }
}
