//! The wire types of model format 2, which are frozen.

mod common;
mod options;
mod output_group;
mod state_space;
mod trees;

use super::ConversionResult;
use super::v1::{self, convert_all};
use crate::Model;
use crate::model::encoder::{self, DelayedTerm};
use crate::model::predictive::OutputTransform;
use crate::model::validate::ValidationError;
use crate::model::{self, ModelComponents};
use common::to_wire;
use hueless_data::{Grid, Zone};
use input_filters::DelayFilter;
use options::{Options, parse_choice};
use output_group::OutputGroup;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Schema {
    inputs: Vec<v1::Input>,
    outputs: Vec<String>,
    time: Vec<String>,
    series: Vec<String>,
    weights: Option<String>,
    cycles: Vec<String>,
    has_dates: bool,
    date_order: Option<String>,
    /// Empty if the zone is unknown, and absent if each row's UTC offset is used.
    zone: Option<String>,
    cumulative_columns: Vec<String>,
    /// The step between rows, and whether the sampling is regular.
    row_grid: Option<(f64, bool)>,
}

impl From<&hueless_data::Schema> for Schema {
    fn from(schema: &hueless_data::Schema) -> Self {
        Self {
            inputs: to_wire(&schema.inputs),
            outputs: schema.outputs.clone(),
            time: schema.time.clone(),
            series: schema.series.clone(),
            weights: schema.weights.clone(),
            cycles: schema.cycles.iter().map(ToString::to_string).collect(),
            has_dates: schema.has_dates,
            date_order: schema.date_order.clone(),
            zone: (schema.zone != Zone::PerRowOffset)
                .then(|| schema.zone.name().unwrap_or_default().into()),
            cumulative_columns: schema.cumulative_columns.clone(),
            row_grid: schema.row_grid.map(|grid| (grid.step, grid.is_regular)),
        }
    }
}

impl TryFrom<Schema> for hueless_data::Schema {
    type Error = ValidationError;

    fn try_from(wire: Schema) -> ConversionResult<Self> {
        Ok(Self {
            inputs: wire.inputs.into_iter().map(v1::Input::into).collect(),
            outputs: wire.outputs,
            time: wire.time,
            series: wire.series,
            weights: wire.weights,
            cycles: wire
                .cycles
                .iter()
                .map(|cycle| parse_choice(cycle))
                .collect::<Result<_, _>>()?,
            has_dates: wire.has_dates,
            date_order: wire.date_order,
            zone: match wire.zone.as_deref() {
                None => Zone::PerRowOffset,
                Some("") => Zone::Unknown,
                Some(name) => Zone::from_name(name).map_err(|error| error.to_string())?,
            },
            cumulative_columns: wire.cumulative_columns,
            row_grid: wire.row_grid.map(|(step, is_regular)| Grid { step, is_regular }),
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Encoder {
    scales: Vec<v1::Scale>,
    step: f64,
    /// The term, the dead time and the time constant.
    delayed_terms: Vec<(usize, usize, f64)>,
    filtered_terms: Vec<usize>,
    time_constants: Vec<f64>,
}

impl From<&encoder::Encoder> for Encoder {
    fn from(encoder: &encoder::Encoder) -> Self {
        Self {
            scales: to_wire(&encoder.scales),
            step: encoder.step,
            delayed_terms: (encoder.delayed_terms.iter())
                .map(|&DelayedTerm { term, filter }| (term, filter.dead_time, filter.time_constant))
                .collect(),
            filtered_terms: encoder.filtered_terms.clone(),
            time_constants: encoder.time_constants.clone(),
        }
    }
}

impl From<Encoder> for encoder::Encoder {
    fn from(wire: Encoder) -> Self {
        let to_delayed_term = |(term, dead_time, time_constant)| DelayedTerm {
            term,
            filter: DelayFilter { dead_time, time_constant },
        };
        Self {
            scales: wire.scales.into_iter().map(v1::Scale::into).collect(),
            step: wire.step,
            delayed_terms: wire.delayed_terms.into_iter().map(to_delayed_term).collect(),
            filtered_terms: wire.filtered_terms,
            time_constants: wire.time_constants,
            simulators: Vec::new(),
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Axis {
    Input(usize),
    Cycle(String),
}

#[derive(Serialize, Deserialize)]
struct PartialEffect {
    axis: Axis,
    grid: Vec<f64>,
    mean: v1::Matrix,
    variance: v1::Matrix,
    df: Vec<f64>,
}

impl From<&model::PartialEffect> for PartialEffect {
    fn from(effect: &model::PartialEffect) -> Self {
        Self {
            axis: match effect.axis {
                hueless_data::Axis::Input(input) => Axis::Input(input),
                hueless_data::Axis::Cycle(cycle) => Axis::Cycle(cycle.to_string()),
            },
            grid: effect.grid.clone(),
            mean: effect.mean.as_ref().into(),
            variance: effect.variance.as_ref().into(),
            df: effect.df.clone(),
        }
    }
}

impl TryFrom<PartialEffect> for model::PartialEffect {
    type Error = ValidationError;

    fn try_from(wire: PartialEffect) -> ConversionResult<Self> {
        Ok(Self {
            axis: match wire.axis {
                Axis::Input(input) => hueless_data::Axis::Input(input),
                Axis::Cycle(cycle) => hueless_data::Axis::Cycle(parse_choice(&cycle)?),
            },
            grid: wire.grid,
            mean: wire.mean.try_into()?,
            variance: wire.variance.try_into()?,
            df: wire.df,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct StepResponse {
    term: usize,
    mean: v1::Matrix,
    variance: v1::Matrix,
    df: Vec<f64>,
}

impl From<&model::StepResponse> for StepResponse {
    fn from(response: &model::StepResponse) -> Self {
        Self {
            term: response.term,
            mean: response.mean.as_ref().into(),
            variance: response.variance.as_ref().into(),
            df: response.df.clone(),
        }
    }
}

impl TryFrom<StepResponse> for model::StepResponse {
    type Error = ValidationError;

    fn try_from(wire: StepResponse) -> ConversionResult<Self> {
        Ok(Self {
            term: wire.term,
            mean: wire.mean.try_into()?,
            variance: wire.variance.try_into()?,
            df: wire.df,
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct File {
    options: Options,
    schema: Schema,
    step: f64,
    is_regular: bool,
    encoder: Encoder,
    /// Each output's scale, and whether it is non-negative.
    output_transforms: Vec<(v1::Scale, bool)>,
    reference_weight: f64,
    warm_up_steps: f64,
    groups: Vec<OutputGroup>,
    partial_effects: Vec<PartialEffect>,
    log_link_outputs: Vec<usize>,
    log_ratios: Vec<PartialEffect>,
    step_responses: Vec<StepResponse>,
    /// JSON, so that the summary can gain keys within one format version.
    pub summary_json: String,
}

impl From<&Model> for File {
    fn from(model: &Model) -> Self {
        Self {
            options: (&model.options).into(),
            schema: (&model.schema).into(),
            step: model.grid.step,
            is_regular: model.grid.is_regular,
            encoder: (&model.encoder).into(),
            output_transforms: (model.output_transforms.iter())
                .map(|transform| ((&transform.scale).into(), transform.is_non_negative))
                .collect(),
            reference_weight: model.reference_weight,
            warm_up_steps: model.warm_up_steps,
            groups: to_wire(&model.groups),
            partial_effects: to_wire(&model.partial_effects),
            log_link_outputs: model.log_link_outputs.clone(),
            log_ratios: to_wire(&model.log_ratios),
            step_responses: to_wire(&model.step_responses),
            summary_json: model.summary_json.clone(),
        }
    }
}

impl TryFrom<File> for ModelComponents {
    type Error = ValidationError;

    fn try_from(file: File) -> ConversionResult<Self> {
        let schema = hueless_data::Schema::try_from(file.schema)?;
        let to_transform = |(scale, is_non_negative): (v1::Scale, bool)| OutputTransform {
            scale: scale.into(),
            is_non_negative,
        };
        let mut encoder = encoder::Encoder::from(file.encoder);
        let mut groups: Vec<model::output_group::OutputGroup> = convert_all(file.groups)?;
        groups.iter_mut().for_each(|group| group.ensemble.register_simulators(&mut encoder));
        Ok(Self {
            options: crate::FitOptions::try_from(file.options)?.resolve_columns(&schema),
            schema,
            grid: Grid { step: file.step, is_regular: file.is_regular },
            encoder,
            output_transforms: file.output_transforms.into_iter().map(to_transform).collect(),
            reference_weight: file.reference_weight,
            warm_up_steps: file.warm_up_steps,
            groups,
            partial_effects: convert_all(file.partial_effects)?,
            log_link_outputs: file.log_link_outputs,
            log_ratios: convert_all(file.log_ratios)?,
            step_responses: convert_all(file.step_responses)?,
            summary: v1::parse_summary(&file.summary_json)?,
        })
    }
}
