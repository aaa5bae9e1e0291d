//! Non-fatal conditions of a fit or of a model's results.

use crate::formatting::{format_count, format_number};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A non-fatal condition. `Display` gives its message, and [`Diagnostic`] its JSON form.
///
/// It serializes as a stable `code` and its `values`, so the names of variants and fields are public.
#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "values", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message names its fields")]
pub enum Warning {
    // Warnings of a fit, which the summary prints as sentences.
    #[error("Input \"{input}\" is constant, so it is not used.")]
    ConstantInput { input: String },
    #[error("Input \"{input}\" is a duplicate of \"{original}\", so it is not used.")]
    DuplicateInput { input: String, original: String },
    #[error("Output \"{output}\" is constant.")]
    ConstantOutput { output: String },
    #[error(
        "The only input is monotonic in time, so a smooth nonlinearity is confounded with \
         autocorrelated noise. The confidence intervals cover both explanations."
    )]
    TimeIsOnlyInput,
    #[error(
        "The noise of \"{output}\" is so autocorrelated that the intercept is poorly determined: \
         the effective sample size is {}. The intervals account for that; the shape of the mean \
         function is more precise than its intercept.",
        format_number(*effective_sample_size)
    )]
    UncertainIntercept { output: String, effective_sample_size: f64 },
    #[error(
        "The residuals are autocorrelated, but the noise was assumed white, so the intervals are \
         too narrow. Use the default method and order."
    )]
    UnmodelledAutocorrelation,
    #[error(
        "Input \"{input}\" has outliers in {}, to which no output responds. They were clamped to \
         the outlier fences for the fit.",
        format_count(*row_count, "row")
    )]
    ClampedInput { input: String, row_count: usize },
    #[error(
        "These inputs are nearly collinear, so their separate effects are poorly determined: {}.",
        inputs.join(", ")
    )]
    CollinearInputs { inputs: Vec<String> },
    #[error(
        "Output \"{output}\" has too few observations to determine its mean function. Use fewer \
         inputs, or more rows."
    )]
    Underdetermined { output: String },
    #[error("The fit of \"{output}\" did not converge within the iteration limit.")]
    NotConverged { output: String },
    #[error("In cross-validation the model predicts \"{output}\" no better than its mean does.")]
    NoBetterThanMean { output: String },
    #[error(
        "The relation of \"{output}\" to the inputs differs between low and high frequencies. \
         Predictions use both. The effects are estimated from high frequencies, so measurement \
         error in an input would attenuate them."
    )]
    Attenuation { output: String },

    // Warnings of a model's results.
    #[error("an input is outside its training range in {}", format_count(*row_count, "row"))]
    Extrapolation { row_count: usize },
    #[error(
        "no result for {} with a missing value ({})",
        format_count(*row_count, "row"),
        format_missing_counts(missing_counts)
    )]
    MissingInputs { row_count: usize, missing_counts: Vec<(String, usize)> },
    #[error(
        "{series_count} series not in the training data: each gets the population mean and a \
         wider interval"
    )]
    UnknownSeries { series_count: usize },
    #[error(
        "the table lacks {} between its first and last times, which the totals exclude",
        format_count(*row_count, "row")
    )]
    AbsentRows { row_count: usize },
    #[error("the sums exclude {} without an observation", format_count(*row_count, "row"))]
    MissingOutputs { row_count: usize },
    #[error(
        "no value is imputed in {} where an input or the time is also missing",
        format_count(*row_count, "row")
    )]
    NotImputed { row_count: usize },

    /// A warning from reading and encoding the table, which has its own code.
    #[error(transparent)]
    #[serde(untagged)]
    Data(#[from] hueless_data::Warning),
}

fn format_missing_counts(missing_counts: &[(String, usize)]) -> String {
    let entries = missing_counts.iter().map(|(column, count)| format!("{column} in {count}"));
    Vec::from_iter(entries).join(", ")
}

impl Warning {
    /// Whether this warning makes the fit unusable.
    pub fn is_fatal(&self) -> bool {
        matches!(
            self,
            Self::Underdetermined { .. }
                | Self::NotConverged { .. }
                | Self::NoBetterThanMean { .. }
        )
    }

    /// The stable identifier of the variant, such as `constant_input`.
    pub fn code(&self) -> String {
        Diagnostic::from(self).code
    }

    /// The fields of the variant, by name.
    pub fn values(&self) -> Map<String, Value> {
        Diagnostic::from(self).values
    }

    /// The text for users, which may change between releases.
    pub fn message(&self) -> String {
        self.to_string()
    }
}

/// The JSON form of a [`Warning`]. It can also represent the codes of later releases.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The stable snake_case identifier of the condition.
    pub code: String,
    /// The column names and numbers that the message mentions.
    #[serde(default)]
    pub values: Map<String, Value>,
    /// The text for users, which may change between releases.
    #[serde(default)]
    pub message: String,
}

impl Diagnostic {
    /// Converts a `warning` that serializes with `#[serde(tag = "code", content = "values")]`.
    ///
    /// # Panics
    ///
    /// If `warning` serializes in another form.
    pub fn from_tagged(warning: &(impl Serialize + std::fmt::Display)) -> Self {
        let diagnostic = serde_json::to_value(warning).and_then(serde_json::from_value);
        let diagnostic = diagnostic.expect("a warning serializes as `code` and `values`");
        Self { message: warning.to_string(), ..diagnostic }
    }
}

impl From<&Warning> for Diagnostic {
    fn from(warning: &Warning) -> Self {
        Self::from_tagged(warning)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn diagnostics_have_code_values_and_message() {
        let warnings = [
            Warning::Extrapolation { row_count: 2 },
            Warning::Data(hueless_data::Warning::RowCounter { column: "id".into() }),
        ];
        let lines = warnings.map(|warning| serde_json::to_string(&Diagnostic::from(&warning)));
        insta::assert_snapshot!(lines.map(Result::unwrap).join("\n"), @r#"
        {"code":"extrapolation","values":{"row_count":2},"message":"an input is outside its training range in 2 rows"}
        {"code":"row_counter","values":{"column":"id"},"message":"column \"id\" is a row counter, so it is not a default input"}
        "#);
    }

    #[test]
    fn unit_variant_has_empty_values() {
        let warning = Warning::TimeIsOnlyInput;
        assert_eq!((warning.code(), warning.values()), ("time_is_only_input".into(), Map::new()));
    }
}
