//! Builds the summary of a finished fit.

mod residuals;
mod skill;
mod warnings;

use crate::cleaning::{DataAnomalies, FrameColumn};
use crate::config::AutoFitConfig;
use crate::context::FitContext;
use crate::effects::estimation::EffectEstimates;
use crate::result::FitResult;
use crate::scores::ModelScore;
use crate::specification::model_specification::ModelSpecification;
use crate::summary::residuals::Residuals;
use crate::training_set::TrainingSet;
use hueless_data::TableRow;
use hueless_model::findings::SelectionResult;
use hueless_model::model::encoder::DelayedTerm;
use hueless_model::model::link::Link;
use hueless_model::model::random_effects::RandomEffect;
use hueless_model::stats::root_mean_square;
use hueless_model::summary::{
    CrossValidationScore, Effect, ExcludedObservation, FamilySummary, GrowthStep, MissingCount,
    OutputDetails, RandomEffectsSummary, RandomIntercept, TrendSummary,
};
use hueless_model::{Diagnostic, Method, Result, Summary, Warning};
use hueless_table::Table;

/// The summary lists at most this many excluded observations.
const MAX_LISTED_EXCLUSIONS: usize = 100;
/// The points at which the summary tabulates the trend.
const TREND_POINT_COUNT: usize = 60;
/// On an irregular grid, a time delta counts as a gap if it exceeds this many steps.
const IRREGULAR_GAP_STEPS: f64 = 3.0;
/// With a smaller effective sample size, the summary warns that the intercept is uncertain.
const MIN_EFFECTIVE_SAMPLE_SIZE: f64 = 10.0;
/// The significance level of the warning that noise assumed white is autocorrelated.
const WHITENESS_WARNING_LEVEL: f64 = 0.001;

fn build_output_details(
    set: &TrainingSet<'_>,
    config: &AutoFitConfig,
    result: &FitResult,
    output: usize,
) -> OutputDetails {
    let (fit, index) = (result.groups.iter())
        .find_map(|fit| Some((fit, fit.group.outputs.iter().position(|&other| other == output)?)))
        .expect("every output belongs to a group");
    let std_dev = set.output_scales[output].std_dev;
    let to_held_out_score = |score: &ModelScore| CrossValidationScore {
        model: score.kind.to_string(),
        error: score.rmse[index] * std_dev,
        weight: score.weight,
    };
    let to_growth_step = |stage: &constructive::GrowthStage| GrowthStep {
        units: stage.unit_count,
        order: stage.family.order(),
        score: stage.score,
    };
    let specification = result.specification(output);
    let effects = &result.effects[output];
    let row_count = specification
        .map_or(set.count_observations(output), |specification| specification.working.rows.len());
    OutputDetails {
        name: set.schema.outputs[output].clone(),
        verdict: fit.selection.to_string(),
        rows: row_count,
        effective_rows: row_count as f64,
        accuracy: fit.group.accuracy[index],
        skill: specification.and_then(|specification| {
            skill::compare_with_linear(set, config, fit, index, specification)
        }),
        held_out: matches!(fit.selection, SelectionResult::Ensemble { .. }),
        comparison: fit.cross_validation.scores.iter().map(to_held_out_score).collect(),
        growth: fit.growth_path.iter().map(to_growth_step).collect(),
        raw_autocorrelations: Vec::new(),
        whitened_autocorrelations: Vec::new(),
        law: specification.map(|specification| summarize_family(specification, effects, std_dev)),
        series: specification
            .and_then(|specification| summarize_random_effects(set, specification, std_dev)),
        drift: summarize_trend(set, effects, std_dev),
    }
}

fn summarize_family(
    specification: &ModelSpecification,
    effects: &EffectEstimates,
    std_dev: f64,
) -> FamilySummary {
    FamilySummary {
        family: specification.family,
        multiplicative: specification.link() != Link::Identity,
        varying_noise: !specification.variance.is_constant(),
        spikes: specification.working.outlier_count,
        noise_variance: effects.noise.as_ref().map_or(0.0, |noise| {
            (noise.stationary.variance(0) + noise.white_variance) * std_dev * std_dev
        }),
    }
}

fn summarize_random_effects(
    set: &TrainingSet<'_>,
    specification: &ModelSpecification,
    std_dev: f64,
) -> Option<RandomEffectsSummary> {
    let random_effects = specification.random_effects.as_ref()?;
    let to_slope_variance = |(lag, variance): (&DelayedTerm, &f64)| {
        Some((
            set.term_name(lag.term)?,
            variance * (std_dev / set.encoder.scales[lag.term].std_dev).powi(2),
        ))
    };
    let to_series_level = |(&series, posterior): (&u32, &RandomEffect)| RandomIntercept {
        series: set.frame.timeline.labels[series as usize].clone(),
        level: posterior.mean[0] * std_dev,
        error: posterior.covariance[(0, 0)].max(0.0).sqrt() * std_dev,
    };
    let mundlak_inputs = specification.series_terms.mundlak_inputs.iter();
    Some(RandomEffectsSummary {
        level_variance: random_effects.variances[0] * std_dev * std_dev,
        slope_variances: random_effects
            .slopes
            .iter()
            .zip(&random_effects.variances[1..])
            .filter_map(to_slope_variance)
            .collect(),
        within: mundlak_inputs
            .filter_map(|&input| set.term_name(specification.inputs[input].term))
            .collect(),
        levels: random_effects.posteriors.iter().map(to_series_level).collect(),
    })
}

fn summarize_trend(
    set: &TrainingSet<'_>,
    effects: &EffectEstimates,
    std_dev: f64,
) -> Option<TrendSummary> {
    let trend =
        effects.noise.as_ref().map(|noise| noise.trend).filter(|trend| trend.is_present())?;
    let (timeline, path) = (&set.frame.timeline, &effects.trend_path);
    let is_one_series =
        path.iter().all(|point| timeline.series[point.0] == timeline.series[path[0].0]);
    let point_count = TREND_POINT_COUNT.min(path.len());
    let points =
        (0..point_count).map(|index| path[index * (path.len() - 1) / (point_count - 1).max(1)]);
    Some(TrendSummary {
        level_variance: trend.level_variance * std_dev * std_dev,
        slope_variance: trend.slope_variance * std_dev * std_dev,
        size: root_mean_square(path.iter().map(|point| point.1)) * std_dev,
        path: points
            .filter(|_| is_one_series)
            .map(|(position, level)| (timeline.times[position], level * std_dev))
            .collect(),
    })
}

/// Lists the stuck and trimmed values, in table order.
fn list_exclusions(
    set: &TrainingSet<'_>,
    anomalies: &DataAnomalies,
    result: &FitResult,
) -> Vec<(TableRow, FrameColumn)> {
    let trimmed = result
        .list_trimmed_observations()
        .into_iter()
        .map(|(position, output)| (position, FrameColumn::Output(output)));
    let mut exclusions: Vec<_> = (anomalies.stuck_values.iter().copied().chain(trimmed))
        .map(|(position, column)| (set.frame.timeline.table_rows[position], column))
        .collect();
    exclusions.sort();
    exclusions
}

pub fn build_summary(
    table: &Table,
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    anomalies: &DataAnomalies,
    result: &FitResult,
    effects: Vec<Effect>,
    repeated_time_count: usize,
) -> Result<Summary> {
    let (schema, options) = (set.schema, context.options);
    let residuals = Residuals::new(set, context, result)?;
    let mut details: Vec<_> = (0..schema.outputs.len())
        .map(|output| build_output_details(set, context.config, result, output))
        .collect();
    let (log_likelihood, whiteness) = residuals.run_diagnostics(set, &mut details)?;

    let exclusions = list_exclusions(set, anomalies, result);
    let to_set_aside = |&(TableRow(row), column): &(TableRow, FrameColumn)| ExcludedObservation {
        place: table.format_location(row),
        column: match column {
            FrameColumn::Term(term) => set.term_name(term).unwrap_or_default(),
            FrameColumn::Output(output) => schema.outputs[output].clone(),
        },
    };

    let mut warnings = Vec::from_iter(set.frame.warnings.iter().cloned().map(Warning::from));
    warnings.extend(warnings::collect_warnings(set, anomalies, result));
    for output in &details {
        if output.effective_rows < MIN_EFFECTIVE_SAMPLE_SIZE.min(output.rows as f64 / 4.0) {
            warnings.push(Warning::UncertainIntercept {
                output: output.name.clone(),
                effective_sample_size: output.effective_rows,
            });
        }
    }
    if whiteness.p_value < WHITENESS_WARNING_LEVEL
        && residuals.noise.family().order() == 0
        && options.method != Method::Auto
    {
        warnings.push(Warning::UnmodelledAutocorrelation);
    }
    let varying_groups =
        result.groups.iter().filter(|fit| residuals.outputs.contains(&fit.group.outputs[0]));
    let mut stop_reasons: Vec<String> =
        varying_groups.map(|fit| fit.stop_reason.to_string()).collect();
    stop_reasons.dedup();
    let step_deltas = residuals.data.sampling().time_deltas();
    let gap_threshold = if set.grid.is_regular { 1.0 } else { IRREGULAR_GAP_STEPS };
    let to_missing =
        |(column, count): &(String, usize)| MissingCount { column: column.clone(), rows: *count };
    Ok(Summary {
        inputs: options.columns.inputs.clone(),
        outputs: schema.outputs.clone(),
        cycles: schema.cycles.clone(),
        method: options.method,
        rows_read: table.row_count(),
        rows_used: step_deltas.len(),
        series: step_deltas.iter().filter(|delta| delta.is_infinite()).count(),
        gaps: step_deltas
            .iter()
            .filter(|delta| delta.is_finite() && **delta > gap_threshold)
            .count(),
        repeated_times: repeated_time_count,
        step: set.grid.step,
        input_step: Some(set.encoder.step),
        calendar: schema.has_dates,
        even: set.grid.is_regular,
        missing: set.frame.missing_counts.iter().map(to_missing).collect(),
        set_aside_count: exclusions.len(),
        set_aside: exclusions.iter().take(MAX_LISTED_EXCLUSIONS).map(to_set_aside).collect(),
        hidden_units: result.groups.iter().map(|fit| fit.unit_count).max().unwrap_or(0),
        uses_memory: result.groups.iter().any(|fit| fit.group.has_input_dynamics(&result.encoder)),
        log_likelihood,
        noise: residuals.summarize_noise(set),
        whiteness,
        effects,
        details,
        stop_reason: stop_reasons.join("; and for another output, "),
        usable: !warnings.iter().any(Warning::is_fatal),
        warnings: warnings.iter().map(Warning::to_string).collect(),
        diagnostics: warnings.iter().map(Diagnostic::from).collect(),
    })
}
