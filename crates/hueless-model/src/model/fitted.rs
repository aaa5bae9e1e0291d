//! The fitted [`Model`], and the components from which it is assembled.

use super::encoder::Encoder;
use super::output_group::OutputGroup;
use super::predictive::OutputTransform;
use crate::{FitOptions, Summary};
use faer::Mat;
use hueless_data::{Axis, Frame, Grid, Position, Schema};
use hueless_table::ReadOptions;

/// The steady-state mean of each standardized output along one axis, averaged over the other inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct PartialEffect {
    /// The input or cycle that varies.
    pub axis: Axis,
    /// The grid points. For a category, the indices of its levels.
    pub grid: Vec<f64>,
    /// The estimates (grid points by outputs).
    pub mean: Mat<f64>,
    /// The variance of `mean`.
    pub variance: Mat<f64>,
    /// The degrees of freedom of each output's variances.
    pub df: Vec<f64>,
}

/// The response of each standardized output to a unit step in one term.
#[derive(Clone, Debug, PartialEq)]
pub struct StepResponse {
    /// The index of the term.
    pub term: usize,
    /// The estimates (steps by outputs). The last row is the steady state.
    pub mean: Mat<f64>,
    /// The variance of `mean`.
    pub variance: Mat<f64>,
    /// The degrees of freedom of each output's variances.
    pub df: Vec<f64>,
}

/// The unvalidated components of a model. [`Self::into_model`] validates them.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelComponents {
    /// The options of the fit, after [`FitOptions::resolve_columns`].
    pub options: FitOptions,
    /// The columns and their encoding.
    pub schema: Schema,
    /// The grid of the observations.
    pub grid: Grid,
    /// The map from terms to features.
    pub encoder: Encoder,
    /// The inverse standardization of each output.
    pub output_transforms: Vec<OutputTransform>,
    /// The row weight to which the error distributions refer.
    pub reference_weight: f64,
    /// The number of encoder steps for which the unknown inputs before a series affect the mean.
    pub warm_up_steps: f64,
    /// The models of the outputs. Each output is in exactly one group.
    pub groups: Vec<OutputGroup>,
    /// The partial effect of each input and cycle, except constants and duplicates.
    pub partial_effects: Vec<PartialEffect>,
    /// The indices of the outputs that have a log link.
    pub log_link_outputs: Vec<usize>,
    /// The log ratio of each partial effect to its value at a reference point. Empty if
    /// `log_link_outputs` is.
    pub log_ratios: Vec<PartialEffect>,
    /// The step response of each term that has an effect.
    pub step_responses: Vec<StepResponse>,
    /// The report of the fit. No numerical result depends on it.
    pub summary: Summary,
}

/// A fitted mean function with its uncertainty and its noise model. It contains no training rows.
// The fields without a comment are those of `ModelComponents`.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) options: FitOptions,
    pub(crate) schema: Schema,
    pub(crate) grid: Grid,
    pub(crate) encoder: Encoder,
    pub(crate) output_transforms: Vec<OutputTransform>,
    pub(crate) reference_weight: f64,
    pub(crate) warm_up_steps: f64,
    pub(crate) groups: Vec<OutputGroup>,
    pub(crate) partial_effects: Vec<PartialEffect>,
    pub(crate) log_link_outputs: Vec<usize>,
    pub(crate) log_ratios: Vec<PartialEffect>,
    pub(crate) step_responses: Vec<StepResponse>,
    pub(crate) summary: Summary,
    /// `summary` as it was first serialized. Saving writes it verbatim, so that new keys of
    /// [`Summary`] change neither the bytes nor the fingerprint of an existing model.
    pub(crate) summary_json: String,
    /// The identity of the model in state files. It is set once, by the `format` module.
    pub(crate) fingerprint: u32,
}

impl Model {
    /// Moves `components` into a model, without validation.
    pub(crate) fn new(components: ModelComponents, summary_json: String, fingerprint: u32) -> Self {
        Self {
            options: components.options,
            schema: components.schema,
            grid: components.grid,
            encoder: components.encoder,
            output_transforms: components.output_transforms,
            reference_weight: components.reference_weight,
            warm_up_steps: components.warm_up_steps,
            groups: components.groups,
            partial_effects: components.partial_effects,
            log_link_outputs: components.log_link_outputs,
            log_ratios: components.log_ratios,
            step_responses: components.step_responses,
            summary: components.summary,
            summary_json,
            fingerprint,
        }
    }

    /// The report of the fit.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The options of the fit, with every column listed. With the same table they reproduce the
    /// model. Model format 1 stores only the method, the columns and the read options.
    pub fn options(&self) -> &FitOptions {
        &self.options
    }

    /// The options with which the training table was read. Later tables should use them too.
    pub fn read_options(&self) -> ReadOptions {
        ReadOptions { columns: self.options.columns.names(), ..self.options.read_options.clone() }
    }

    /// The names of the series columns.
    pub fn series_columns(&self) -> &[String] {
        &self.schema.series
    }

    /// The names of the time columns.
    pub fn time_columns(&self) -> &[String] {
        &self.schema.time
    }

    /// Whether the mean depends on past inputs.
    pub fn uses_memory(&self) -> bool {
        self.groups.iter().any(|group| group.has_input_dynamics(&self.encoder))
    }

    pub(crate) fn output_count(&self) -> usize {
        self.output_transforms.len()
    }

    /// Returns the weight at `position` divided by `reference_weight`, or 1 unless it is positive.
    pub(crate) fn get_relative_weight(&self, frame: &Frame, position: Position) -> f64 {
        let weight = frame.weights.as_ref().map(|weights| weights[position]);
        weight.filter(|&weight| weight > 0.0).map_or(1.0, |weight| weight / self.reference_weight)
    }

    pub(crate) fn has_random_effects(&self) -> bool {
        self.groups.iter().any(|group| group.random_effects.is_some())
    }
}
