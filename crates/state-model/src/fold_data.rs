//! The training and validation observations of one fold.

use crate::error::Error;
use crate::input_sequence::{InputSequence, decode_steps};
use crate::step::StepKernel;
use ml_train::{Data, Fold};

/// States and taps are clamped to their training range, extended at each end by this fraction.
const CLAMP_MARGIN: f64 = 0.25;

struct Observation {
    step: usize,
    value: f64,
    weight: f64,
}

pub(crate) struct FoldData {
    /// The training observations, with each one's step index as the only input column.
    pub training: Data,
    pub training_steps: Vec<usize>,
    /// `training_steps` and, where observations are sparse, the steps just before them.
    covered_steps: Vec<usize>,
    validation: Vec<Observation>,
}

impl FoldData {
    /// Splits `observations`, whose only input column holds their step indices.
    pub fn new(observations: &Data, fold: &Fold) -> Result<Self, Error> {
        let training = observations.select_rows(&fold.training_rows(observations.row_count()))?;
        let training_steps = decode_steps(training.x());
        let steps = decode_steps(observations.x());
        let lookback = 2 * (steps[steps.len() - 1] - steps[0]) / steps.len();
        let mut covered_steps: Vec<usize> = Vec::new();
        for &step in &training_steps {
            let next_step = covered_steps.last().map_or(0, |last| last + 1);
            covered_steps.extend(next_step.max(step.saturating_sub(lookback))..=step);
        }
        let validation = fold.held_out_rows().map(|row| Observation {
            step: steps[row],
            value: observations.y()[(row, 0)],
            weight: observations.row_weight(row),
        });
        Ok(Self { training, training_steps, covered_steps, validation: validation.collect() })
    }

    /// Returns the training range, with [`CLAMP_MARGIN`], of the first `term_count` terms of
    /// `kernel`.
    pub fn compute_bounds(
        &self,
        inputs: &InputSequence,
        kernel: &impl StepKernel,
        term_count: usize,
    ) -> Vec<(f64, f64)> {
        let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); term_count];
        inputs.simulate(kernel, &self.covered_steps, |_, values| {
            for ((low, high), &value) in ranges.iter_mut().zip(&values.terms) {
                (*low, *high) = (low.min(value), high.max(value));
            }
        });
        let add_margin =
            |(low, high)| (low - CLAMP_MARGIN * (high - low), high + CLAMP_MARGIN * (high - low));
        ranges.into_iter().map(add_margin).collect()
    }

    pub fn validation_steps(&self) -> Vec<usize> {
        self.validation.iter().map(|observation| observation.step).collect()
    }

    /// Returns the weighted sum of squared errors of `outputs`, one per validation step.
    pub fn compute_validation_sse(&self, outputs: impl IntoIterator<Item = f64>) -> f64 {
        (self.validation.iter().zip(outputs))
            .map(|(Observation { value, weight, .. }, output)| weight * (value - output).powi(2))
            .sum()
    }
}
