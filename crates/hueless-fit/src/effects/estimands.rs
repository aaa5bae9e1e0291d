//! The quantities to estimate from the steady-state mean: average slopes and partial effect curves.

use crate::effects::sample::is_binary_term;
use crate::training_set::TrainingSet;
use hueless_data::Axis;
use hueless_model::{Family, FitOptions, Method};

/// The points of a numeric input's curve.
const GRID_POINT_COUNT: usize = 33;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Estimand {
    /// The average marginal effect of a term: a difference for a binary term or a level, and
    /// otherwise the average derivative.
    Slope { term: usize },
    /// The average marginal effect on the log of the mean. It is zero without a log link.
    LogSlope { term: usize },
    /// The average mean at one value on an axis.
    Point { axis: Axis, axis_value: f64 },
    /// The average log mean at `axis_value`, minus that at `reference`. It is zero without a log link.
    LogRatio { axis: Axis, axis_value: f64, reference: f64 },
}

impl Estimand {
    /// The axis and the value on it, unless this is a slope.
    pub fn grid_point(&self) -> Option<(Axis, f64)> {
        match *self {
            Self::Point { axis, axis_value } | Self::LogRatio { axis, axis_value, .. } => {
                Some((axis, axis_value))
            }
            Self::Slope { .. } | Self::LogSlope { .. } => None,
        }
    }
}

/// Builds the grid on the axis of `term`, and the reference value of its ratios: the first of a few
/// levels, and otherwise the grid point nearest to the mean.
fn build_grid(set: &TrainingSet<'_>, term: usize) -> (Vec<f64>, f64) {
    let input = match set.terms[term].axis() {
        Axis::Cycle(cycle) => return (cycle.phase_grid(), 0.0),
        Axis::Input(input) => &set.schema.inputs[input],
    };
    let scale = set.encoder.scales[term];
    if !input.levels().is_empty() {
        return ((0..input.levels().len()).map(|level| level as f64).collect(), 0.0);
    } else if is_binary_term(set, term) {
        return (vec![scale.min, scale.max], scale.min);
    }
    let step_count = (GRID_POINT_COUNT - 1) as f64;
    let to_value = |step: f64| scale.min + (scale.max - scale.min) * step / step_count;
    let reference_step = (step_count * (scale.mean - scale.min) / (scale.max - scale.min)).round();
    ((0..GRID_POINT_COUNT).map(|step| to_value(step as f64)).collect(), to_value(reference_step))
}

/// Lists the slope of each measured term, and then the points of each curve. If an output may have a
/// log link, each of those two lists is followed by its counterpart for the log.
pub fn list_estimands(set: &TrainingSet<'_>, options: &FitOptions) -> Vec<Estimand> {
    let allows_log_link = options.method == Method::Auto
        && options.family != Family::Real
        && set.output_scales.iter().any(|scale| scale.min >= 0.0);
    let measured_terms = set.distinct_terms.iter().copied().filter(|&term| set.is_measured(term));
    let mut estimands: Vec<_> =
        measured_terms.clone().map(|term| Estimand::Slope { term }).collect();
    estimands
        .extend(measured_terms.filter(|_| allows_log_link).map(|term| Estimand::LogSlope { term }));
    let mut log_ratios = Vec::new();
    for terms in set.distinct_terms.chunk_by(|&a, &b| set.terms[a].axis() == set.terms[b].axis()) {
        let axis = set.terms[terms[0]].axis();
        let (grid, reference) = build_grid(set, terms[0]);
        estimands.extend(grid.iter().map(|&axis_value| Estimand::Point { axis, axis_value }));
        log_ratios.extend(grid.iter().map(|&axis_value| Estimand::LogRatio {
            axis,
            axis_value,
            reference,
        }));
    }
    estimands.extend(log_ratios.into_iter().filter(|_| allows_log_link));
    estimands
}
