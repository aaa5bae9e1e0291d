//! Each input's average marginal effect, partial effect curve and step response.

mod contrasts;
pub mod estimands;
mod estimate;
pub mod estimation;
mod linearized;
mod response;
mod sample;
mod turning_point;

use crate::effects::estimands::Estimand;
use crate::effects::estimate::Interval;
use crate::effects::estimation::EffectEstimates;
use crate::training_set::TrainingSet;
use faer::Mat;
use hueless_data::{Axis, Term};
use hueless_model::model::{PartialEffect, StepResponse};
use hueless_model::summary::{Effect, Ratio};

/// A step response has settled once it stays within this fraction of its peak from its final value.
const SETTLING_TOLERANCE: f64 = 0.05;

/// Iterates over the index and the term of each slope in `estimands`.
fn iter_slopes(estimands: &[Estimand]) -> impl Iterator<Item = (usize, usize)> {
    estimands.iter().enumerate().filter_map(|(index, estimand)| match *estimand {
        Estimand::Slope { term } => Some((index, term)),
        _ => None,
    })
}

/// Converts the slopes to the data's units. `estimates` has one element for each output.
pub fn summarize_effects(
    set: &TrainingSet<'_>,
    estimands: &[Estimand],
    estimates: &[EffectEstimates],
    curves: &[PartialEffect],
) -> Vec<Effect> {
    let mut effects = Vec::new();
    for (output, estimates) in estimates.iter().enumerate() {
        let scale = set.output_scales[output];
        let std_dev = if scale.is_constant() { 0.0 } else { scale.std_dev };
        for (index, term) in iter_slopes(estimands) {
            let Interval { value, lower, upper, .. } = estimates.intervals[index];
            let response: Vec<f64> =
                estimates.responses[index].iter().map(|step| step.value).chain([value]).collect();
            let peak = response.iter().fold(0.0, |peak, value| value.abs().max(peak));
            let last_unsettled =
                response.iter().rposition(|step| (step - value).abs() > SETTLING_TOLERANCE * peak);
            let log_slope_index =
                estimands.iter().position(|&estimand| estimand == Estimand::LogSlope { term });
            let ratio = log_slope_index.filter(|_| estimates.has_log_link).map(|index| {
                let Interval { value, lower, upper, .. } = estimates.intervals[index];
                let [value, lo, hi] =
                    [value, lower, upper].map(|log_ratio| log_ratio.exp().min(f64::MAX));
                Ratio { value, lo, hi }
            });
            let curve = curves.iter().find(|curve| matches!(set.terms[term], Term::Value { input } if curve.axis == Axis::Input(input)));
            effects.push(Effect {
                ratio,
                turn: curve
                    .and_then(|curve| turning_point::find_turning_point(curve, output, std_dev)),
                input: set.term_name(term).unwrap_or_default(),
                output: set.schema.outputs[output].clone(),
                slope: std_dev * value,
                lo: std_dev * lower,
                hi: std_dev * upper,
                immediate: Some(std_dev * response[0]),
                dead_time: Some(
                    response.iter().position(|step| step.abs() > 1e-9 * peak).unwrap_or(0),
                ),
                settling_time: Some(last_unsettled.map_or(0, |last| last + 1)),
            });
        }
    }
    effects
}

/// Builds the partial effect curves, and their log ratios if any output has a log link.
pub fn build_curves(
    estimands: &[Estimand],
    estimates: &[EffectEstimates],
) -> [Vec<PartialEffect>; 2] {
    let (mut points, mut log_ratios) = (Vec::new(), Vec::new());
    let has_log_link = estimates.iter().any(|estimates| estimates.has_log_link);
    for (index, estimand) in estimands.iter().enumerate() {
        match *estimand {
            Estimand::Point { axis, axis_value } => points.push((axis, index, axis_value)),
            Estimand::LogRatio { axis, axis_value, .. } if has_log_link => {
                log_ratios.push((axis, index, axis_value))
            }
            _ => {}
        }
    }
    let build_curve = |points: &[(Axis, usize, f64)]| {
        let get_interval =
            |point: usize, output: usize| &estimates[output].intervals[points[point].1];
        let get_min_df = |output: usize| {
            (0..points.len()).map(|point| get_interval(point, output).df).fold(f64::MAX, f64::min)
        };
        PartialEffect {
            axis: points[0].0,
            grid: points.iter().map(|point| point.2).collect(),
            mean: Mat::from_fn(points.len(), estimates.len(), |point, output| {
                get_interval(point, output).value
            }),
            variance: Mat::from_fn(points.len(), estimates.len(), |point, output| {
                get_interval(point, output).variance()
            }),
            df: (0..estimates.len()).map(get_min_df).collect(),
        }
    };
    [points, log_ratios].map(|points| points.chunk_by(|a, b| a.0 == b.0).map(build_curve).collect())
}

pub fn build_responses(estimands: &[Estimand], estimates: &[EffectEstimates]) -> Vec<StepResponse> {
    let build_response = |(index, term): (usize, usize)| {
        let step_count = estimates
            .iter()
            .map(|estimates| estimates.responses[index].len() + 1)
            .max()
            .unwrap_or(1);
        let get_interval = |step: usize, output: usize| {
            estimates[output].responses[index]
                .get(step)
                .unwrap_or(&estimates[output].intervals[index])
        };
        StepResponse {
            term,
            mean: Mat::from_fn(step_count, estimates.len(), |step, output| {
                get_interval(step, output).value
            }),
            variance: Mat::from_fn(step_count, estimates.len(), |step, output| {
                get_interval(step, output).variance()
            }),
            df: estimates.iter().map(|estimates| estimates.intervals[index].df).collect(),
        }
    };
    iter_slopes(estimands).map(build_response).collect()
}
