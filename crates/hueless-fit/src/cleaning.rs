//! Detects stuck sensor values, and input outliers that no output responds to.

use crate::config::Mechanism;
use crate::context::{FitContext, make_white_noise};
use crate::decision::{check_preconditions, decide_above, decide_below, enter_stage};
use crate::network::make_linear_network;
use crate::specification::lags::search_lags;
use crate::specification::projection::WhitenedProjection;
use crate::specification::regression::{Regression, SeriesTerms};
use crate::training_set::TrainingSet;
use faer::Mat;
use hueless_data::{Frame, Position};
use hueless_model::stats::{mean, min_max};
use hueless_model::{Method, Result};
use ml_train::MixedFit;
use typed_index_collections::TiSlice;

/// A stuck run has at least this many equal values.
const MIN_STUCK_RUN_LENGTH: usize = 10;
/// A column can be stuck only if under this fraction of its runs have any repeated value.
const MAX_REPEAT_FRACTION: f64 = 0.1;
/// A constant input is stuck if a linear model's MSE there exceeds this multiple of its MSE elsewhere.
const STUCK_MSE_RATIO: f64 = 2.0;
/// Each run of an input costs a pass over the rows, and an input with more runs is a set-point.
const MAX_TESTED_RUNS: usize = 20;
/// The residual degrees of freedom that the linear models here require.
const MIN_RESIDUAL_DF: usize = 10;
/// The rows from which the outlier fences are estimated.
const FENCE_ROWS: usize = 32_000;
/// The response to outliers is tested on a subsample of this many rows, plus `OUTLIER_RESPONSE_STEPS`
/// rows after each of the first `MAX_TESTED_OUTLIERS` outliers.
const RESPONSE_TEST_ROWS: usize = 4_000;
const OUTLIER_RESPONSE_STEPS: usize = 200;
const MAX_TESTED_OUTLIERS: usize = 20;
/// The log-likelihood by which unclamped outliers must beat clamped ones to be kept.
const OUTLIER_RESPONSE_PENALTY: f64 = 4.0;

/// A column of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FrameColumn {
    Term(usize),
    Output(usize),
}

/// A term whose outliers are clamped to the range of its other values.
pub struct ClampedTerm {
    pub term: usize,
    pub bounds: (f64, f64),
    pub outlier_count: usize,
}

/// The values to exclude or clamp before fitting.
#[derive(Default)]
pub struct DataAnomalies {
    pub stuck_values: Vec<(Position, FrameColumn)>,
    pub clamped_terms: Vec<ClampedTerm>,
}

/// Finds runs of equal `values` that are implausibly long for their column, and returns each run
/// without its first position. The minimum, the maximum and zero may be real limits.
fn find_stuck_runs(set: &TrainingSet<'_>, values: &TiSlice<Position, f64>) -> Vec<Vec<Position>> {
    let series = &set.frame.timeline.series;
    let present: Vec<Position> =
        values.keys().filter(|&position| !values[position].is_nan()).collect();
    let runs = || present.chunk_by(|&a, &b| values[a] == values[b] && series[a] == series[b]);
    if runs().all(|run| run.len() < MIN_STUCK_RUN_LENGTH) {
        return Vec::new();
    }
    let (min, max) = min_max(present.iter().map(|&position| values[position]));
    let interior_runs = || runs().filter(|run| ![min, max, 0.0].contains(&values[run[0]]));
    let repeat_fraction = (interior_runs().filter(|run| run.len() > 1).count() + 1) as f64
        / (interior_runs().count() + 2) as f64;
    if !decide_below(
        "treat long constant runs as stuck (repeat fraction)",
        repeat_fraction,
        MAX_REPEAT_FRACTION,
    ) {
        return Vec::new();
    }
    interior_runs()
        .filter(|run| run.len() >= MIN_STUCK_RUN_LENGTH)
        .map(|run| run[1..].to_vec())
        .collect()
}

/// Builds the linear regression of `output` on the inputs, at the positions that pass `is_included`.
fn build_linear_regression<'a>(
    set: &'a TrainingSet<'a>,
    output: usize,
    is_included: impl Fn(Position) -> bool,
) -> Result<Regression<'a>> {
    let target = set.build_target(&[output]);
    let target =
        target.select_rows(target.rows().filter(|&row| is_included(target.positions[row])));
    let inputs = set.unlagged_inputs();
    Ok(Regression {
        set,
        x: set.encode_inputs(&inputs, &target.positions.raw),
        network: make_linear_network(inputs.len(), 1)?,
        target,
        inputs,
        series_terms: SeriesTerms::default(),
        extra_lags: Vec::new(),
    })
}

fn has_enough_rows(regression: &Regression<'_>) -> bool {
    regression.target.row_count() >= MIN_RESIDUAL_DF + regression.inputs.len()
}

fn fit_least_squares(regression: &Regression<'_>) -> Result<MixedFit> {
    Ok(regression.build_design()?.model().solve(&make_white_noise()?.into())?)
}

/// Whether some output kept varying while an input was constant over `run`.
fn do_outputs_vary_during_run(set: &TrainingSet<'_>, run: &[Position]) -> Result<bool> {
    let is_in_run = |position: Position| (run[0]..=run[run.len() - 1]).contains(&position);
    for output in 0..set.output_scales.len() {
        let inside = build_linear_regression(set, output, is_in_run)?;
        let outside = build_linear_regression(set, output, |position| !is_in_run(position))?;
        if inside.target.row_count() == 0 || !has_enough_rows(&outside) {
            continue;
        }
        let fit = fit_least_squares(&outside)?;
        let data = inside.build_design()?.data;
        let errors = data.y() - data.x() * fit.coefficients.as_mat();
        let mse = mean(errors.col(0).iter().map(|error| error * error));
        if decide_above(
            "exclude a stuck input run (MSE)",
            mse,
            STUCK_MSE_RATIO * fit.noise.stationary.variance(0),
        ) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Computes the log-likelihood gain of a linear model of `output` at the sorted `positions`, with
/// the best delay filter for each input.
fn score_lagged_regression(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    output: usize,
    positions: &[Position],
) -> Result<f64> {
    let mut regression = build_linear_regression(set, output, |position| {
        positions.binary_search(&position).is_ok()
    })?;
    if !has_enough_rows(&regression) {
        return Ok(0.0);
    }
    let design = regression.build_design()?;
    let whitener = design.model().build_whitener(&fit_least_squares(&regression)?.noise)?;
    if context.allows_input_dynamics() {
        search_lags(context.config, &mut regression, &whitener)?;
    }
    let data = regression.build_design()?.data;
    let intercept_only =
        WhitenedProjection::new(&whitener, Mat::ones(data.row_count(), 1), data.y())?;
    Ok(intercept_only.compute_gains(regression.x.clone(), regression.inputs.len()).iter().sum())
}

/// Whether a lagged linear model fits some output better with the outliers of `term` than with
/// their values clamped to `bounds`.
fn do_outputs_respond_to_outliers(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    term: usize,
    bounds: (f64, f64),
) -> Result<bool> {
    let mut clamped_frame = set.frame.clone();
    clamp_term(&mut clamped_frame, term, bounds);
    let clamped_set = TrainingSet::new(set.schema, &clamped_frame, context.options)?;
    let sampled_indices =
        ml_train::sample_segments(set.observed_positions.len(), RESPONSE_TEST_ROWS);
    let mut positions =
        Vec::from_iter(sampled_indices.into_iter().map(|index| set.observed_positions[index]));
    let is_outlier =
        |&position: &Position| clamped_frame.term(term)[position] != set.frame.term(term)[position];
    let outliers = set.frame.timeline.positions().filter(is_outlier).take(MAX_TESTED_OUTLIERS);
    positions.extend(
        outliers.flat_map(|Position(start)| Position::range(start..start + OUTLIER_RESPONSE_STEPS)),
    );
    positions.sort_unstable();
    for output in
        (0..set.output_scales.len()).filter(|&output| !set.output_scales[output].is_constant())
    {
        let score = score_lagged_regression(set, context, output, &positions)?;
        let threshold = score_lagged_regression(&clamped_set, context, output, &positions)?
            + OUTLIER_RESPONSE_PENALTY;
        if decide_above("keep an input's outliers (log-likelihood)", score, threshold) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn clamp_term(frame: &mut Frame, term: usize, (min, max): (f64, f64)) {
    frame.x.col_as_slice_mut(term).iter_mut().for_each(|value| *value = value.clamp(min, max));
}

impl DataAnomalies {
    pub fn find(set: &TrainingSet<'_>, context: &FitContext<'_>) -> Result<Self> {
        let mut anomalies = Self::default();
        let preconditions = [
            ("its switch", context.config.is_enabled(Mechanism::Cleaning)),
            ("the automatic method", context.options.method == Method::Auto),
        ];
        if !check_preconditions("cleaning", preconditions) {
            return Ok(anomalies);
        }
        enter_stage!("cleaning");
        let frame = set.frame;
        for output in 0..set.output_scales.len() {
            // If the inputs are constant too, a constant output may simply be noise-free.
            let do_inputs_vary = |run: &Vec<Position>| {
                run.iter().any(|position| frame.x.row(position.0) != frame.x.row(run[0].0))
            };
            let runs =
                find_stuck_runs(set, frame.output(output)).into_iter().filter(do_inputs_vary);
            anomalies
                .stuck_values
                .extend(runs.flatten().map(|position| (position, FrameColumn::Output(output))));
        }
        for &term in set.distinct_terms.iter().filter(|&&term| set.is_measured(term)) {
            let values = frame.term(term);
            for run in find_stuck_runs(set, values).into_iter().take(MAX_TESTED_RUNS) {
                if do_outputs_vary_during_run(set, &run)? {
                    anomalies.stuck_values.extend(
                        run.into_iter().map(|position| (position, FrameColumn::Term(term))),
                    );
                }
            }
            let sample =
                set.sample_positions(FENCE_ROWS).into_iter().map(|position| values[position]);
            let (lower_fence, upper_fence) = ml_train::compute_outlier_fences(sample);
            let inliers =
                values.iter().copied().filter(|value| (lower_fence..=upper_fence).contains(value));
            let outlier_count = values.len() - inliers.clone().count();
            if outlier_count > 0
                && !do_outputs_respond_to_outliers(set, context, term, min_max(inliers.clone()))?
            {
                anomalies.clamped_terms.push(ClampedTerm {
                    term,
                    bounds: min_max(inliers),
                    outlier_count,
                });
            }
        }
        anomalies
            .stuck_values
            .retain(|(position, _)| set.observed_positions.binary_search(position).is_ok());
        tracing::debug!(
            stuck_count = anomalies.stuck_values.len(),
            clamped_term_count = anomalies.clamped_terms.len(),
            "found anomalies"
        );
        Ok(anomalies)
    }

    pub fn is_empty(&self) -> bool {
        self.stuck_values.is_empty() && self.clamped_terms.is_empty()
    }

    /// Returns `frame` with the outputs of stuck values set to NaN, and with the outliers clamped.
    pub fn clean_frame(&self, frame: &Frame) -> Frame {
        let mut frame = frame.clone();
        for &(Position(position), column) in &self.stuck_values {
            match column {
                FrameColumn::Output(output) => frame.y[(position, output)] = f64::NAN,
                FrameColumn::Term(_) => frame.y.row_mut(position).fill(f64::NAN),
            }
        }
        self.clamped_terms
            .iter()
            .for_each(|clamped| clamp_term(&mut frame, clamped.term, clamped.bounds));
        frame
    }
}
