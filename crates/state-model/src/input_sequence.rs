//! The tap values at every step of a record, resampled once for all training passes.

use crate::parameters::{Form, Parameters};
use crate::resampler::{DelayedInput, InputResampler, StepKind};
use crate::step::{StepKernel, StepValues};
use faer::MatRef;
use pulp::{Arch, Simd, WithSimd};

/// Returns the step indices in the first column of `x`, which is how `ml_train::Data` stores them.
pub(crate) fn decode_steps(x: MatRef<'_, f64>) -> Vec<usize> {
    x.col(0).iter().map(|&step| step as usize).collect()
}

#[derive(Clone, Debug)]
pub(crate) struct InputSequence {
    pub input_count: usize,
    /// One undelayed tap per input, followed by the delayed taps.
    pub taps: Vec<DelayedInput>,
    pub step_kinds: Vec<StepKind>,
    /// The tap values, steps by taps in row-major order.
    values: Vec<f64>,
    /// The step index of each row of the record.
    pub row_steps: Vec<usize>,
}

impl InputSequence {
    pub fn new(taps: Vec<DelayedInput>, x: MatRef<'_, f64>, time_deltas: &[f64]) -> Self {
        let mut resampler = InputResampler::new(&taps);
        let mut step_kinds = Vec::with_capacity(time_deltas.len());
        let mut values = Vec::with_capacity(time_deltas.len() * taps.len());
        let mut row_steps = Vec::with_capacity(time_deltas.len());
        for (row, &time_delta) in time_deltas.iter().enumerate() {
            let store_step = |kind, tap_values: &[f64]| {
                step_kinds.push(kind);
                values.extend_from_slice(tap_values);
            };
            resampler.push_row(&taps, time_delta, |input| x[(row, input)], store_step);
            row_steps.push(step_kinds.len() - 1);
        }
        Self { input_count: x.ncols(), taps, step_kinds, values, row_steps }
    }

    /// Returns the parameters of a model with this sequence's taps.
    pub fn build_parameters(
        &self,
        form: Form,
        weights: Vec<f64>,
        bounds: Vec<(f64, f64)>,
    ) -> Parameters {
        Parameters { input_count: self.input_count, taps: self.taps.clone(), form, weights, bounds }
    }

    /// Returns the number of steps.
    pub fn len(&self) -> usize {
        self.step_kinds.len()
    }

    /// Returns the mean number of steps per series.
    pub fn mean_series_length(&self) -> f64 {
        let series_count = self.step_kinds.iter().filter(|&&kind| kind == StepKind::Start).count();
        self.len() as f64 / series_count as f64
    }

    #[inline(always)]
    pub fn tap_values(&self, step: usize) -> &[f64] {
        &self.values[step * self.taps.len()..][..self.taps.len()]
    }

    /// Simulates `kernel`, and calls `visit(index, values)` at each of the ascending
    /// `steps[index]`.
    pub fn simulate(
        &self,
        kernel: &impl StepKernel,
        steps: &[usize],
        visit: impl FnMut(usize, &StepValues),
    ) {
        Arch::new().dispatch(SimulateSteps { inputs: self, kernel, steps, visit });
    }

    /// Returns the output of `kernel` at the ascending `steps`.
    pub fn compute_outputs(&self, kernel: &impl StepKernel, steps: &[usize]) -> Vec<f64> {
        let mut outputs = vec![0.0; steps.len()];
        self.simulate(kernel, steps, |index, values| outputs[index] = values.output);
        outputs
    }
}

struct SimulateSteps<'a, K, Visit> {
    inputs: &'a InputSequence,
    kernel: &'a K,
    steps: &'a [usize],
    visit: Visit,
}

impl<K: StepKernel, Visit: FnMut(usize, &StepValues)> WithSimd for SimulateSteps<'_, K, Visit> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let mut values = self.kernel.allocate_values();
        let mut next_step = 0;
        for (index, &requested_step) in self.steps.iter().enumerate() {
            for step in next_step..=requested_step {
                let (kind, taps) = (self.inputs.step_kinds[step], self.inputs.tap_values(step));
                self.kernel.step(simd, &mut values, kind, taps);
            }
            next_step = requested_step + 1;
            (self.visit)(index, &values);
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use rand::{Rng, RngExt};

    /// Returns two series with gaps, rows that share a step, and a dead time.
    pub fn make_irregular_inputs(rng: &mut impl Rng) -> InputSequence {
        let x = faer::Mat::from_fn(90, 2, |_, _| rng.random_range(-1.5..1.5));
        let mut time_deltas = [1.0, 1.0, 0.2, 1.0, 3.1].repeat(18);
        time_deltas[53] = f64::INFINITY;
        let taps = [(0, 0), (1, 0), (0, 3)].map(|(input, dead_time)| DelayedInput {
            input,
            dead_time,
            autocorrelation: 0.5,
        });
        InputSequence::new(taps.into(), x.as_ref(), &time_deltas)
    }
}
