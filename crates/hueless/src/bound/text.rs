//! The printed form of a [`BoundSummary`].

use super::summary::{BoundErrors, BoundLagFeature, BoundStep, BoundSummary};
use crate::formatting::{format_count, format_number, write_paragraph, write_table};
use std::fmt;
use std::iter::once;

/// The header of a table column, and the getter of its value for a target.
type ErrorColumn = (&'static str, fn(&BoundErrors, usize) -> Option<f64>);

const ERROR_COLUMNS: [ErrorColumn; 4] = [
    ("paper's bound", |errors, target| *errors.paper_bound.get(target)?),
    ("lower bound", |errors, target| *errors.lower_bound.get(target)?),
    ("predicted", |errors, target| *errors.predicted_error.get(target)?),
    ("achieved", |errors, target| errors.achieved_error.get(target).copied()),
];

impl BoundSummary {
    /// Describes which inputs are selected.
    pub fn describe_selection(&self) -> String {
        let (order, input_count) = (self.order(), self.inputs.len());
        let (listed_count, listed) = (order.len(), order.join(", "));
        let Some(sufficient) = &self.sufficient else {
            let inputs = format_count(input_count, "input");
            return format!("{listed_count} of {inputs}, best first: {listed}.");
        };
        let (selected, redundant) = (sufficient.join(", "), order[sufficient.len()..].join(", "));
        if listed_count < input_count {
            let remark = match sufficient.len() {
                0 => " None of them improves on the targets' mean.".to_owned(),
                count if count < listed_count => {
                    format!(" Dropping {redundant} does not increase the error.")
                }
                _ => String::new(),
            };
            return format!(
                "The best {listed_count} of {input_count} inputs found: {listed}.{remark}"
            );
        }
        match sufficient.len() {
            0 => "No input improves on the targets' mean in cross-validation.".to_owned(),
            count if count == input_count => {
                format!("Keep {selected}: no smaller subset was found with an equivalent error.")
            }
            count => format!(
                "Keep {selected}: {count} of the {input_count} inputs {} sufficient. Dropping \
                 {redundant} does not increase the error.",
                if count == 1 { "is" } else { "are" }
            ),
        }
    }

    /// Describes the errors of `target` with all listed inputs. `None` if only the order was requested.
    pub fn describe_target(&self, target: usize) -> Option<String> {
        let format_rmse = |mse: f64| format_number(mse.sqrt());
        let errors = &self.steps.last()?.errors;
        let achieved_error = *errors.achieved_error.get(target)?;
        let bound_text = match errors.lower_bound[target] {
            Some(bound) => format!(
                "Under the signal model, the lower bound for any estimator is {}.",
                format_rmse(bound)
            ),
            None => "The lower bound is withheld.".to_owned(),
        };
        let fit_text = (self.fit_error.get(target))
            .map_or_default(|&error| format!(" The automatic fit reaches {}.", format_rmse(error)));
        let floor_text = self.noise_floor.get(target).map_or_default(|floor| {
            let [estimate, low, high] = [floor.estimate, floor.low, floor.high].map(format_rmse);
            format!(
                " The noise floor is estimated at {estimate} (plausible range {low} to {high})."
            )
        });
        Some(format!(
            "{}: cross-validated RMSE {}, against {} with no input.{fit_text}{floor_text} {bound_text}",
            self.targets[target],
            format_rmse(achieved_error),
            format_rmse(self.variances[target])
        ))
    }

    /// Describes the selected lag features, if there was a search for them.
    pub fn describe_lag_features(&self) -> Option<String> {
        let features = self.past.as_ref()?;
        if features.is_empty() {
            return Some("No lag feature is significant.".to_owned());
        }
        let inputs = features.chunk_by(|a, b| a.input == b.input).map(format_lag_features);
        Some(format!("Lag features, in time steps: {}.", Vec::from_iter(inputs).join("; ")))
    }

    /// Describes the rows, the resampling and the models behind the estimates.
    pub fn describe_method(&self) -> String {
        let mut text =
            format!("Used {} of {}", self.rows_used, format_count(self.rows_read, "row"));
        if self.sufficient.is_none() {
            return text + ".";
        }
        text += if self.blocks {
            ", with blocked cross-validation and a block bootstrap, so standard errors are approximate."
        } else {
            ", with random cross-validation folds."
        };
        if let Some(model) = &self.signal_model {
            text += &format!(" The signal model is {model}.");
        }
        if let Some(prior) = &self.prior {
            text += &format!(" The targets appear {}.", prior.replace("gauss", "Gauss"));
        }
        text + if self.past.is_some() {
            " All values apply to estimators that use current and past inputs, but no past targets."
        } else {
            " All values apply to estimators that use only the current row."
        }
    }

    /// Returns the table of the errors of `target` at each step, with a header row. It omits columns
    /// whose values are all withheld.
    pub fn tabulate_errors(&self, target: usize) -> Vec<Vec<String>> {
        let has_values = |(_, get_value): &ErrorColumn| {
            self.steps.iter().any(|step| get_value(&step.errors, target).is_some())
        };
        let columns = Vec::from_iter(ERROR_COLUMNS.into_iter().filter(has_values));
        let format_row = |(index, step): (usize, &BoundStep)| {
            let format_cell = |(_, get_value): &ErrorColumn| {
                let standard_error = get_value(&step.standard_errors, target);
                match (get_value(&step.errors, target), standard_error) {
                    (Some(value), Some(error)) if value > 0.0 => {
                        format!("{} ±{:4.1}%", format_number(value), 100.0 * error / value)
                    }
                    (Some(value), _) => format_number(value),
                    _ => "withheld".to_owned(),
                }
            };
            let labels = [(index + 1).to_string(), step.input.clone()];
            labels.into_iter().chain(columns.iter().map(format_cell)).collect()
        };
        let header = ["step", "input"].into_iter().chain(columns.iter().map(|column| column.0));
        once(header.map(String::from).collect())
            .chain(self.steps.iter().enumerate().map(format_row))
            .collect()
    }
}

/// Formats the `features` of one input, such as `b at lags 2, 3 and averaged over 8`.
fn format_lag_features(features: &[BoundLagFeature]) -> String {
    let unfiltered = features.iter().filter(|feature| feature.time_constant.is_none());
    let lags = Vec::from_iter(unfiltered.map(|feature| feature.lag.to_string()));
    let format_average = |feature: &BoundLagFeature| match (feature.time_constant?, feature.lag) {
        (time_constant, 0) => Some(time_constant.to_string()),
        (time_constant, lag) => Some(format!("{time_constant} from lag {lag}")),
    };
    let averages = Vec::from_iter(features.iter().filter_map(format_average));
    let lag_prefix = if lags.len() == 1 { "at lag" } else { "at lags" };
    let phrases = [(lag_prefix, lags), ("averaged over", averages)]
        .into_iter()
        .filter(|(_, values)| !values.is_empty())
        .map(|(prefix, values)| format!("{prefix} {}", values.join(", ")));
    format!("{} {}", features[0].input, Vec::from_iter(phrases).join(" and "))
}

impl fmt::Display for BoundSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_paragraph(formatter, "", &self.describe_selection())?;
        if self.sufficient.is_some() {
            for text in (0..self.targets.len()).filter_map(|target| self.describe_target(target)) {
                write_paragraph(formatter, "  ", &text)?;
            }
            for (target, name) in self.targets.iter().enumerate() {
                let title =
                    format!("Mean squared error of {name} as inputs are added, ± standard error");
                writeln!(formatter)?;
                write_paragraph(formatter, "", &title)?;
                write_table(formatter, &self.tabulate_errors(target), 2)?;
            }
        }
        writeln!(formatter)?;
        if let Some(text) = self.describe_lag_features() {
            write_paragraph(formatter, "", &text)?;
        }
        write_paragraph(formatter, "", &self.describe_method())?;
        self.warnings
            .iter()
            .try_for_each(|warning| write_paragraph(formatter, "Warning: ", warning))
    }
}
