#![doc = include_str!("../README.md")]

mod automatic;
mod baselines;
mod calibration;
mod cleaning;
mod config;
mod context;
mod decision;
mod effects;
mod ensemble;
mod heteroscedasticity;
mod input_selection;
mod network;
mod posterior;
mod result;
mod scores;
mod specification;
mod specification_tests;
mod stopping;
mod summary;
mod target;
mod training_set;
mod warm_up;

pub use config::{AutoFitConfig, Mechanism};

use crate::cleaning::DataAnomalies;
use crate::context::FitContext;
use crate::decision::enter_stage;
use crate::effects::estimands::{Estimand, list_estimands};
use crate::effects::estimation::estimate_posterior_effects;
use crate::network::NetworkFit;
use crate::result::FitResult;
use crate::training_set::TrainingSet;
use hueless_data::{Frame, Schema};
use hueless_model::findings::SelectionResult;
use hueless_model::model::ModelComponents;
use hueless_model::model::predictive::OutputTransform;
use hueless_model::{Control, Family, FitOptions, Method, Model, Result, Warning};
use hueless_table::Table;
use ml_train::Standardizer;

/// Fits one network to `outputs`, with the estimator that the user specified.
fn fit_named_method(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    estimands: &[Estimand],
    outputs: &[usize],
) -> Result<FitResult> {
    let network =
        NetworkFit::grow(set, context, set.build_target(outputs), set.unlagged_inputs(), None)?;
    let network = network.refit_at_user_order(context)?.unwrap_or(network);
    let selection = SelectionResult::Specified {
        method: context.options.method,
        unit_count: network.unit_count(),
    };
    let group = posterior::build_group(set, context, &set.encoder, &network, None, &[], selection)?;
    Ok(FitResult {
        encoder: set.encoder.clone(),
        groups: vec![group],
        effects: estimate_posterior_effects(set, estimands, &network)?,
        specifications: Vec::new(),
    })
}

/// Adds the constant `output` to `result`, which must already contain every lower output.
fn add_constant_output(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    estimands: &[Estimand],
    output: usize,
    result: &mut FitResult,
) -> Result<()> {
    let options = FitOptions { hidden: Some(0), order: Some(0), ..context.options.clone() };
    let context = FitContext { options: &options, ..*context };
    let network = NetworkFit::grow(set, &context, set.build_target(&[output]), Vec::new(), None)?;
    let mut group = posterior::build_group(
        set,
        &context,
        &result.encoder,
        &network,
        None,
        &[],
        SelectionResult::Constant,
    )?;
    group.warnings.push(Warning::ConstantOutput { output: set.schema.outputs[output].clone() });
    result.groups.push(group);
    result.effects.insert(output, estimate_posterior_effects(set, estimands, &network)?.remove(0));
    Ok(())
}

fn fit_outputs(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    estimands: &[Estimand],
) -> Result<FitResult> {
    let scales = &set.output_scales;
    let (constant_outputs, varying_outputs): (Vec<usize>, Vec<usize>) =
        (0..scales.len()).partition(|&output| scales[output].is_constant());
    let mut result = if context.options.method == Method::Auto || varying_outputs.is_empty() {
        automatic::fit_automatic(set, context, estimands, &varying_outputs)?
    } else {
        fit_named_method(set, context, estimands, &varying_outputs)?
    };
    for fit in &mut result.groups {
        fit.group.ensemble.register_simulators(&mut result.encoder);
    }
    for output in constant_outputs {
        add_constant_output(set, context, estimands, output, &mut result)?;
    }
    Ok(result)
}

fn fit_model(
    table: &Table,
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    anomalies: &DataAnomalies,
    repeated_time_count: usize,
) -> Result<Model> {
    let estimands = list_estimands(set, context.options);
    let result = fit_outputs(set, context, &estimands)?;
    enter_stage!("summary");
    let [curves, log_ratios] = effects::build_curves(&estimands, &result.effects);
    let effects = effects::summarize_effects(set, &estimands, &result.effects, &curves);
    let to_transform = |(output, &scale): (usize, &Standardizer)| OutputTransform {
        scale,
        is_non_negative: result
            .specification(output)
            .is_some_and(|specification| specification.family != Family::Real),
    };
    ModelComponents {
        options: context.options.clone(),
        schema: set.schema.clone(),
        grid: set.grid,
        output_transforms: set.output_scales.iter().enumerate().map(to_transform).collect(),
        reference_weight: set.reference_weight,
        warm_up_steps: warm_up::estimate_warm_up(set, &result),
        partial_effects: curves,
        log_link_outputs: (0..set.output_scales.len())
            .filter(|&output| result.effects[output].has_log_link)
            .collect(),
        log_ratios,
        step_responses: effects::build_responses(&estimands, &result.effects),
        summary: summary::build_summary(
            table,
            set,
            context,
            anomalies,
            &result,
            effects,
            repeated_time_count,
        )?,
        encoder: result.encoder,
        groups: result.groups.into_iter().map(|fit| fit.group).collect(),
    }
    .into_model()
}

/// A training table, encoded and validated.
#[derive(Debug)]
#[non_exhaustive]
pub struct TrainingFrame {
    /// The columns and their encoding.
    pub schema: Schema,
    /// The encoded rows.
    pub frame: Frame,
    /// The number of rows that repeat the preceding time.
    pub repeated_time_count: usize,
}

/// Encodes `table` as [`fit`] does, with the same checks.
pub fn read_training_frame(table: &Table, options: &FitOptions) -> Result<TrainingFrame> {
    enter_stage!("frame");
    let mut columns = options.columns.clone();
    if columns.inputs.is_empty() {
        columns.exclude.extend(options.weights.clone());
    }
    let columns = columns.resolve(table)?;
    let (schema, frame) = Frame::infer(table, &columns, &options.schema_options())?;
    options.validate(frame.x.ncols(), schema.outputs.len())?;
    hueless_data::check_undeclared_cumulative(&frame, &schema, &options.schema_options())?;
    let repeated_time_count = frame.timeline.count_repeated_times(table, &columns.time)?;
    Ok(TrainingFrame { schema, frame, repeated_time_count })
}

/// Fits a model to `table`.
pub fn fit(table: &Table, options: &FitOptions, control: Control<'_>) -> Result<Model> {
    fit_with_config(table, options, &AutoFitConfig::default(), control)
}

/// [`fit`] with other internal settings, for ablation studies.
pub fn fit_with_config(
    table: &Table,
    options: &FitOptions,
    config: &AutoFitConfig,
    control: Control<'_>,
) -> Result<Model> {
    control.run(|| {
        enter_stage!("fit");
        let TrainingFrame { schema, frame, repeated_time_count } =
            read_training_frame(table, options)?;
        let options = options.clone().resolve_columns(&schema);
        let set = TrainingSet::new(&schema, &frame, &options)?;
        let context = FitContext {
            options: &options,
            config,
            control,
            grid: set.grid,
            has_dates: schema.has_dates,
        };
        let anomalies = DataAnomalies::find(&set, &context)?;
        if anomalies.is_empty() {
            return fit_model(table, &set, &context, &anomalies, repeated_time_count);
        }
        let cleaned_frame = anomalies.clean_frame(&frame);
        let set = TrainingSet::new(&schema, &cleaned_frame, &options)?;
        fit_model(
            table,
            &set,
            &FitContext { grid: set.grid, ..context },
            &anomalies,
            repeated_time_count,
        )
    })
}
