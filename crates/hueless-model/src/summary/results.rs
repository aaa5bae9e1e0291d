//! The text and tables of a fit's results: the data, the accuracy and the effects.

use super::{BaselineComparison, Effect, OutputDetails, Ratio, Summary, TurningPoint};
use crate::Family;
use crate::formatting::{format_count, format_duration, format_number};

const MAX_PRINTED_EXCLUSIONS: usize = 8;
const MAX_PRINTED_SERIES: usize = 12;

/// A table of strings, built one column at a time from `items`. The first row is the header.
struct TableBuilder<'a, T> {
    items: Vec<&'a T>,
    rows: Vec<Vec<String>>,
}

impl<'a, T> TableBuilder<'a, T> {
    fn new(items: impl IntoIterator<Item = &'a T>) -> Self {
        let items = Vec::from_iter(items);
        Self { rows: vec![Vec::new(); 1 + items.len()], items }
    }

    fn add_column(&mut self, header: &str, format_cell: impl Fn(&T) -> String) {
        self.rows[0].push(header.to_owned());
        for (row, item) in self.rows[1..].iter_mut().zip(&self.items) {
            row.push(format_cell(item));
        }
    }
}

impl Summary {
    /// Formats `duration`, which is in the unit of `step`.
    pub(super) fn format_time(&self, duration: f64) -> String {
        if self.calendar { format_duration(duration) } else { format_number(duration) }
    }

    /// Describes the columns, the sampling and the rows used.
    pub fn describe_data(&self) -> String {
        let cycles = self.cycles.iter().map(|cycle| format!("the time of {cycle}"));
        let inputs: Vec<String> = self.inputs.iter().cloned().chain(cycles).collect();
        let mut text = format!(
            "Regression of {} on {}. Used {} of {}",
            self.outputs.join(", "),
            inputs.join(", "),
            self.rows_used,
            format_count(self.rows_read, "row")
        );
        if self.series > 1 {
            text += &format!(" in {} series", self.series);
        }
        let step = self.format_time(self.step);
        if !self.even {
            text += &format!(", irregularly sampled at a median interval of {step}");
        } else if self.calendar || self.step != 1.0 {
            text += &format!(", {step} apart");
        }
        text += &format!(", with {}.", format_count(self.gaps, "gap"));
        if self.repeated_times > 0 {
            text += &format!(" Kept {}.", format_count(self.repeated_times, "repeated time"));
        }
        if !self.missing.is_empty() {
            let counts =
                self.missing.iter().map(|count| format!("{} {}", count.column, count.rows));
            text += &format!(" Missing values: {}.", Vec::from_iter(counts).join(", "));
        }
        if self.set_aside_count > 0 {
            let locations: Vec<_> = (self.set_aside.iter().take(MAX_PRINTED_EXCLUSIONS))
                .map(|observation| format!("{} ({})", observation.place, observation.column))
                .collect();
            let is_truncated = self.set_aside_count > locations.len();
            text += &format!(
                " Excluded {} as stuck or outlying: {}{}.",
                format_count(self.set_aside_count, "observation"),
                locations.join(", "),
                if is_truncated { " and more, listed in the JSON summary" } else { "" }
            );
        }
        text
    }

    /// States whether the result is usable.
    pub fn describe_usability(&self) -> &'static str {
        if self.usable { "The result is usable." } else { "Do not rely on the result." }
    }

    fn has_cross_validation(&self) -> bool {
        self.details.iter().any(|details| details.held_out || details.skill.is_some())
    }

    /// The title of [`Self::tabulate_accuracy`], which names the rows that it was measured on.
    pub fn accuracy_title(&self) -> &'static str {
        if self.has_cross_validation() {
            "Accuracy in blocked cross-validation"
        } else {
            "In-sample accuracy"
        }
    }

    /// Returns the table of each output's RMSE, R² and coverage, with a header row.
    pub fn tabulate_accuracy(&self) -> Vec<Vec<String>> {
        let format_source = |is_cross_validated: bool| {
            if self.has_cross_validation() && !is_cross_validated { " (in-sample)" } else { "" }
        };
        let mut table = TableBuilder::new(&self.details);
        table.add_column("Output", |details| details.name.clone());
        table.add_column("RMSE", |details| match details.skill {
            Some(skill) => format_number(skill.error),
            None => format_number(details.accuracy.error) + format_source(details.held_out),
        });
        if self.details.iter().any(|details| details.skill.is_some()) {
            table.add_column("linear model RMSE", |details| {
                details.skill.map_or_default(|skill| format_number(skill.line_error))
            });
            table.add_column("R²", |details| details.format_r_squared().unwrap_or_default());
        }
        table.add_column("95% prediction interval coverage", |details| {
            format!("{:.1}%{}", 100.0 * details.accuracy.coverage, format_source(details.held_out))
        });
        table.rows
    }

    fn describe_response_time(&self, effect: &Effect) -> String {
        let format_steps = |step_count: usize| match self.input_step.filter(|_| self.calendar) {
            Some(step) => format_duration(step_count as f64 * step),
            None => format_count(step_count, "step"),
        };
        match (effect.dead_time.unwrap_or(0), effect.settling_time.unwrap_or(0)) {
            (_, 0) => "immediate".into(),
            (0, settling_time) => format!("settles in {}", format_steps(settling_time)),
            (dead_time, settling_time) if dead_time >= settling_time => {
                format!("dead time {}", format_steps(dead_time))
            }
            (dead_time, settling_time) => format!(
                "dead time {}, settles in {}",
                format_steps(dead_time),
                format_steps(settling_time)
            ),
        }
    }

    fn iter_effects(&self, output: &str) -> impl Iterator<Item = &Effect> + Clone {
        self.effects.iter().filter(move |effect| effect.output == output)
    }

    /// Returns the table of the average steady-state effects on `output`, with a header row.
    pub fn tabulate_effects(&self, output: &str) -> Vec<Vec<String>> {
        let effects = self.iter_effects(output);
        let is_dynamic = effects.clone().any(|effect| effect.settling_time > Some(0));
        let mut table = TableBuilder::new(effects.clone());
        table.add_column("Input", |effect| effect.input.clone());
        table.add_column("slope", |effect| format_number(effect.slope));
        table.add_column("95% CI", |effect| {
            format!("{} to {}", format_number(effect.lo), format_number(effect.hi))
        });
        if effects.clone().any(|effect| effect.ratio.is_some()) {
            table.add_column("ratio (95% CI)", |effect| effect.ratio.map_or_default(format_ratio));
        }
        table.add_column("shape", |effect| effect.describe_shape().into());
        if is_dynamic {
            table.add_column("step response", |effect| self.describe_response_time(effect));
        }
        table.rows
    }

    /// Returns a sentence for each input whose effect on `output` is not monotonic.
    pub fn describe_turning_points(&self, output: &str) -> Vec<String> {
        let describe_effect = |effect: &Effect| {
            let TurningPoint { at: input_value, before, after } = effect.turn?;
            let (extremum, direction) =
                if before > 0.0 { ("minimum", "higher") } else { ("maximum", "lower") };
            Some(format!(
                "{output} has a {extremum} near {} = {}. It is up to {} {direction} below that \
                 value and up to {} {direction} above it, so the slope is only an average.",
                effect.input,
                format_number(input_value),
                format_number(before.abs()),
                format_number(after.abs())
            ))
        };
        self.iter_effects(output).filter_map(describe_effect).collect()
    }
}

/// Formats `ratio` with enough decimals to distinguish its bounds.
fn format_ratio(ratio: Ratio) -> String {
    let decimals = (1.0 - (ratio.hi - ratio.lo).log10().floor()).clamp(2.0, 9.0) as usize;
    let [value, low, high] = [ratio.value, ratio.lo, ratio.hi].map(|value| {
        if value < 1e3 { format!("{value:.decimals$}") } else { format_number(value) }
    });
    format!("{value} ({low} to {high})")
}

impl Effect {
    fn describe_shape(&self) -> &'static str {
        match self.turn {
            Some(TurningPoint { before: 0.0.., .. }) => "has a minimum",
            Some(_) => "has a maximum",
            None if self.lo > 0.0 => "increasing",
            None if self.hi < 0.0 => "decreasing",
            None => "not significant",
        }
    }
}

impl BaselineComparison {
    /// The cross-validated coefficient of determination, clamped at 0.
    pub fn r_squared(&self) -> f64 {
        (1.0 - (self.error / self.deviation).powi(2)).max(0.0)
    }
}

impl OutputDetails {
    fn format_r_squared(&self) -> Option<String> {
        let suffix = if self.series.is_some() { " within series" } else { "" };
        Some(format!("{:.3}{suffix}", self.skill?.r_squared()))
    }

    /// Returns sentences on the family, the random effects and the trend, where they are not the
    /// defaults.
    pub fn describe_structure(&self) -> Vec<String> {
        let name = &self.name;
        let mut sentences = Vec::new();
        if let Some(family) = &self.law {
            let support = match family.family {
                Family::Counts => Some("a count"),
                Family::Positive => Some("non-negative"),
                Family::Auto | Family::Real => None,
            };
            sentences.extend(support.map(|support| {
                format!("{name} is {support}, so predictions are clamped at zero.")
            }));
            if family.multiplicative {
                sentences.push(format!(
                    "{name} has a log link: effects are multiplicative, and the noise variance \
                     increases with the mean."
                ));
            } else if family.varying_noise {
                sentences.push(format!(
                    "{name} is heteroscedastic: the noise variance depends on the fitted mean."
                ));
            }
            if family.spikes > 0 {
                sentences.push(format!(
                    "The fit of {name} downweights {}, except in the intercept, totals and intervals.",
                    format_count(family.spikes, "outlier")
                ));
            }
        }
        if let Some(effects) = &self.series {
            let slopes = effects.slope_variances.iter().map(|(input, variance)| {
                format!(", slope on {input} {}", format_number(variance.sqrt()))
            });
            sentences.push(format!(
                "{name} has random effects by series, with standard deviations: intercept {}{}.",
                format_number(effects.level_variance.sqrt()),
                String::from_iter(slopes)
            ));
            if !effects.within.is_empty() {
                sentences.push(format!(
                    "The random intercepts correlate with the series means of {}, so those \
                     effects are within-series estimates.",
                    effects.within.join(", ")
                ));
            }
        }
        if let Some(trend) = &self.drift {
            sentences.push(format!(
                "{name} has a local linear trend (drift) with a root mean square of {}; the effects \
                 are adjusted for it.",
                format_number(trend.size)
            ));
        }
        sentences
    }

    /// Returns the table of random intercepts, with a header row. Of more than 12 series, it lists
    /// the 12 with the largest absolute intercepts.
    pub fn tabulate_random_intercepts(&self) -> Vec<Vec<String>> {
        let mut intercepts = Vec::from_iter(self.series.iter().flat_map(|effects| &effects.levels));
        let is_truncated = intercepts.len() > MAX_PRINTED_SERIES;
        if is_truncated {
            intercepts.sort_by(|a, b| b.level.abs().total_cmp(&a.level.abs()));
        }
        let mut table = TableBuilder::new(intercepts.into_iter().take(MAX_PRINTED_SERIES));
        let header = if is_truncated { "Most extreme series" } else { "Series" };
        table.add_column(header, |intercept| intercept.series.clone());
        table.add_column("random intercept", |intercept| format_number(intercept.level));
        table.add_column("standard error", |intercept| format_number(intercept.error));
        table.rows
    }

    /// Describes this output's row of [`Summary::tabulate_accuracy`] in sentences.
    pub fn describe_accuracy(&self) -> String {
        let source = if self.held_out { "cross-validated" } else { "in-sample" };
        let errors = match self.skill.zip(self.format_r_squared()) {
            Some((skill, r_squared)) => format!(
                "The cross-validated RMSE is {}, against {} for a linear model. R² is {r_squared}.",
                format_number(skill.error),
                format_number(skill.line_error),
            ),
            None => format!("The {source} RMSE is {}.", format_number(self.accuracy.error)),
        };
        format!(
            "{errors} The {source} coverage of the 95% prediction intervals is {:.1}%.",
            100.0 * self.accuracy.coverage
        )
    }
}
