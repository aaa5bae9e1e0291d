//! The partial effect of one input, at steady state.

use crate::model::PartialEffect;
use crate::model::predictive::{OutputTransform, Predictive, Quantiles, check_level};
use crate::stats::t_critical_value;
use crate::{Error, IntervalEstimates, Model, Result};
use hueless_data::calendar::DAY;
use hueless_data::{Axis, Encoding};

/// A partial effect: the steady-state mean as one input varies, averaged over the training values of
/// the other inputs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct InputCurve {
    /// The input's name. For a cycle, `hour_of_day`, `day_of_week` (from Monday) or `day_of_year`.
    pub input: String,
    /// The grid points: seconds since 1970 for a date, and 0, 1, … for a category.
    pub values: Vec<f64>,
    /// Whether `values` are dates.
    pub has_dates: bool,
    /// The levels of a category.
    pub levels: Option<Vec<String>>,
    /// For each output, the means with their confidence intervals.
    pub outputs: Vec<IntervalEstimates>,
    /// For each output with a log link, the relative risk: the mean divided by its value at the
    /// first level, or at the grid point nearest to the input's mean.
    pub ratios: Vec<Option<IntervalEstimates>>,
}

impl InputCurve {
    /// The grid points as text, if they are levels or dates.
    pub fn labels(&self) -> Option<Vec<String>> {
        let format_date = |&seconds: &f64| {
            jiff::Timestamp::from_second(seconds as i64)
                .map_or_default(|time| time.strftime("%Y-%m-%d %H:%M:%S").to_string())
        };
        (self.levels.clone())
            .or_else(|| self.has_dates.then(|| self.values.iter().map(format_date).collect()))
    }
}

/// Returns the index of `name` in `names`, ignoring case if there is no exact match. `description`
/// names the requested result in the error message.
pub(super) fn find_name(names: &[impl AsRef<str>], name: &str, description: &str) -> Result<usize> {
    let names = Vec::from_iter(names.iter().map(AsRef::as_ref));
    let lowercase_name = name.trim().to_lowercase();
    (names.iter().position(|candidate| *candidate == name))
        .or_else(|| names.iter().position(|candidate| candidate.to_lowercase() == lowercase_name))
        .ok_or_else(|| {
            Error::input(format!(
                "the model has no {description} for \"{name}\"; it has one for: {}",
                names.join(", ")
            ))
        })
}

/// Returns the confidence intervals at `level` of the standardized `(mean, variance)` pairs in `moments`.
pub(super) fn build_confidence_intervals(
    moments: impl ExactSizeIterator<Item = (f64, f64)>,
    df: f64,
    transform: &OutputTransform,
    level: f64,
) -> IntervalEstimates {
    let quantiles = Quantiles { mean: t_critical_value(level, df), ..Quantiles::default() };
    let mut estimates = IntervalEstimates::nan(moments.len());
    for (index, (mean, mean_variance)) in moments.enumerate() {
        let predictive = Predictive { mean, mean_variance, ..Predictive::default() };
        estimates.set(index, transform, predictive, &quantiles);
    }
    estimates
}

impl Model {
    /// The names of the inputs and cycles that have a curve: all except constants and duplicates.
    pub fn curve_inputs(&self) -> impl Iterator<Item = &str> {
        self.partial_effects.iter().map(|effect| self.schema.axis_name(effect.axis))
    }

    /// Returns the index of the partial effect of the axis or cycle `name`.
    pub(super) fn find_partial_effect(&self, name: &str) -> Result<usize> {
        let is_named_cycle = |effect: &PartialEffect| match effect.axis {
            Axis::Cycle(cycle) => cycle.to_string() == name,
            Axis::Input(_) => false,
        };
        find_name(&Vec::from_iter(self.curve_inputs()), name, "curve")
            .or_else(|error| self.partial_effects.iter().position(is_named_cycle).ok_or(error))
    }

    /// Converts `effect` to the data's units, without ratios.
    pub(super) fn build_input_curve(&self, effect: &PartialEffect, level: f64) -> InputCurve {
        let convert_output = |(output, transform)| {
            let moments = (0..effect.grid.len())
                .map(|point| (effect.mean[(point, output)], effect.variance[(point, output)]));
            build_confidence_intervals(moments, effect.df[output], transform, level)
        };
        let encoding = self.schema.encoding(effect.axis);
        let has_dates = *encoding == Encoding::Date;
        InputCurve {
            input: self.schema.axis_name(effect.axis).into(),
            values: (effect.grid.iter())
                .map(|&value| if has_dates { (value * DAY).round() } else { value })
                .collect(),
            has_dates,
            levels: if let Encoding::Category(levels) = encoding {
                Some(levels.clone())
            } else {
                None
            },
            outputs: self.output_transforms.iter().enumerate().map(convert_output).collect(),
            ratios: vec![None; self.output_count()],
        }
    }

    /// Returns the steady-state curve of `input`, which may also be the cycle `day`, `week` or `year`,
    /// with confidence intervals at `level`.
    pub fn curve(&self, input: &str, level: f64) -> Result<InputCurve> {
        check_level(level)?;
        let index = self.find_partial_effect(input)?;
        let compute_ratios = |output: usize| {
            let PartialEffect { mean, variance, df, .. } =
                self.log_ratios.get(index).filter(|_| self.log_link_outputs.contains(&output))?;
            let critical_value = t_critical_value(level, df[output]);
            let [value, low, high] = [0.0, -critical_value, critical_value].map(|t| {
                (mean.col_as_slice(output).iter().zip(variance.col_as_slice(output)))
                    .map(|(mean, variance)| (mean + t * variance.sqrt()).exp())
                    .collect()
            });
            Some(IntervalEstimates { value, low, high })
        };
        Ok(InputCurve {
            ratios: (0..self.output_count()).map(compute_ratios).collect(),
            ..self.build_input_curve(&self.partial_effects[index], level)
        })
    }
}
