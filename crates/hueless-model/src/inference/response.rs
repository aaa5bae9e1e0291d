//! The step response of the outputs to one input.

use super::curve::{build_confidence_intervals, find_name};
use crate::model::StepResponse;
use crate::model::predictive::{OutputTransform, check_level};
use crate::{IntervalEstimates, Model, Result, require};
use argument_checks::check_value;

/// A response has at least this many lags, so that an immediate one is visibly flat.
const MIN_LAG_COUNT: usize = 4;

/// The result of [`Model::response`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Response {
    /// The input's name. `name=level` is a category's contrast with its first level.
    pub input: String,
    /// The amplitude of the step.
    pub size: f64,
    /// The time steps after the step, from 0 until every output is at steady state.
    pub lags: Vec<f64>,
    /// For each output, the change at each lag, with its confidence interval.
    pub outputs: Vec<IntervalEstimates>,
}

impl Model {
    /// The names of the inputs and category levels that have a step response.
    pub fn response_inputs(&self) -> Vec<String> {
        let terms = self.schema.terms();
        (self.step_responses.iter())
            .map(|response| self.schema.term_name(terms[response.term]).unwrap_or_default())
            .collect()
    }

    /// Returns the average response to a step of `size` in `input`, with intervals at `level`. It is
    /// the small-signal response scaled by `size`, and converges to the input's effect.
    pub fn response(&self, input: &str, size: f64, level: f64) -> Result<Response> {
        check_level(level)?;
        check_value("size", size, "finite", f64::is_finite)?;
        require!(
            !self.step_responses.is_empty() || self.partial_effects.is_empty(),
            "this model was saved in format 1, which stores no step responses; fit it again"
        );
        let mut names = self.response_inputs();
        let index = find_name(&names, input, "response")?;
        let StepResponse { mean, variance, df, .. } = &self.step_responses[index];
        let lag_count = mean.nrows().max(MIN_LAG_COUNT);
        let convert_output = |(output, transform): (usize, &OutputTransform)| {
            let moments = (0..lag_count).map(|lag| {
                let entry = (lag.min(mean.nrows() - 1), output);
                (size * mean[entry], size * size * variance[entry])
            });
            build_confidence_intervals(moments, df[output], &transform.for_difference(), level)
        };
        Ok(Response {
            input: names.swap_remove(index),
            size,
            lags: (0..lag_count).map(|lag| lag as f64).collect(),
            outputs: self.output_transforms.iter().enumerate().map(convert_output).collect(),
        })
    }
}
