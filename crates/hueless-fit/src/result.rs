//! The results of the fitting stages.

use crate::effects::estimation::EffectEstimates;
use crate::scores::CrossValidation;
use crate::specification::model_specification::ModelSpecification;
use hueless_data::Position;
use hueless_model::Warning;
use hueless_model::findings::{SelectionResult, StopReason};
use hueless_model::model::encoder::Encoder;
use hueless_model::model::output_group::OutputGroup;
use noise_ar::Noise;

/// A fitted output group, with the details that the summary reports.
pub struct OutputGroupFit {
    pub group: OutputGroup,
    pub selection: SelectionResult,
    pub cross_validation: CrossValidation,
    /// The noise that was fitted jointly with the mean, if there is one network.
    pub noise: Option<Noise>,
    pub unit_count: usize,
    pub stop_reason: StopReason,
    pub growth_path: Vec<constructive::GrowthStage>,
    pub warnings: Vec<Warning>,
}

/// Everything that was fitted to the outputs.
pub struct FitResult {
    pub encoder: Encoder,
    pub groups: Vec<OutputGroupFit>,
    /// One for each output.
    pub effects: Vec<EffectEstimates>,
    /// One for each output that the automatic method fitted.
    pub specifications: Vec<ModelSpecification>,
}

impl FitResult {
    pub fn specification(&self, output: usize) -> Option<&ModelSpecification> {
        self.specifications
            .iter()
            .find(|specification| specification.observations.outputs == [output])
    }

    /// Lists the position and output of each observation that a robust fit trimmed.
    pub fn list_trimmed_observations(&self) -> Vec<(Position, usize)> {
        let mut trimmed = Vec::new();
        for ModelSpecification { observations, working, .. } in &self.specifications {
            if working.rows.len() < observations.row_count() {
                let rows =
                    observations.rows().filter(|row| working.rows.binary_search(row).is_err());
                trimmed
                    .extend(rows.map(|row| (observations.positions[row], observations.outputs[0])));
            }
        }
        trimmed
    }
}
