//! The options of a fit.

use crate::limits::{
    MAX_HIDDEN_UNITS, MAX_MAGNITUDE, MAX_NOISE_STATE_DIM, MAX_STATES, MAX_WEIGHTS,
};
use crate::{Result, require};
use argument_checks::{check_range, check_value};
use hueless_data::{Choice, Columns, Cycle, Encoding, ParseChoiceError, Schema, SchemaOptions};
use hueless_table::ReadOptions;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// Defines the enum of the option `$option`. Its values are the variants' names in kebab case, which
/// model files store.
macro_rules! define_choice {
    ($option:literal, $(#[$attribute:meta])* pub enum $name:ident $variants:tt) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[derive(Serialize, Deserialize, Display, EnumString, VariantNames)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        #[strum(parse_err_ty = ParseChoiceError, parse_err_fn = ParseChoiceError::new::<Self>)]
        #[non_exhaustive]
        pub enum $name $variants

        impl Choice for $name {
            const OPTION: &'static str = $option;
        }
    };
}

define_choice! {
    "method",
    /// The estimator of the mean function.
    #[derive(Default)]
    pub enum Method {
        /// Maximum likelihood if its model passes the specification tests, and otherwise a stacked
        /// ensemble weighted by blocked cross-validation.
        #[default]
        Auto,
        /// Joint maximum likelihood of one network and its noise model.
        Ml,
        /// Feasible generalized least squares, with a noise model fitted to least-squares residuals.
        TwoStage,
        /// Ordinary least squares, which assumes white noise.
        Ols,
    }
}

define_choice! {
    "memory",
    /// Whether the mean may depend on past inputs.
    #[derive(Default)]
    pub enum Memory {
        /// If that improves the fit. Requires a time column and [`Method::Auto`].
        #[default]
        Auto,
        /// Never.
        Off,
    }
}

define_choice! {
    "family",
    /// The distribution family of the outputs.
    #[derive(Default)]
    pub enum Family {
        /// Selected from the data.
        #[default]
        Auto,
        /// Unbounded real values.
        Real,
        /// Non-negative values.
        Positive,
        /// Quasi-Poisson: a log link, and a variance proportional to the mean.
        Counts,
    }
}

define_choice! {
    "drift",
    /// Whether the noise may include a local linear trend.
    #[derive(Default)]
    pub enum Drift {
        /// If the data support one. Requires [`Method::Auto`].
        #[default]
        Auto,
        /// Never.
        Off,
    }
}

define_choice! {
    "optimizer",
    /// The algorithm that maximizes the likelihood.
    #[derive(Default)]
    pub enum Optimizer {
        /// Levenberg-Marquardt.
        #[default]
        Lm,
        /// Conjugate gradient.
        Cg,
    }
}

define_choice! {
    "by",
    /// The grouping of rows in a total or a comparison.
    pub enum Period {
        /// By calendar day.
        Day,
        /// By calendar month.
        Month,
        /// By calendar year.
        Year,
        /// By series.
        Series,
    }
}

/// The options of a fit. A value of `None` is selected from the data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FitOptions {
    /// The columns of the regression.
    pub columns: Columns,
    /// The options with which the table was read. The model stores them for later files.
    pub read_options: ReadOptions,
    /// The estimator.
    pub method: Method,
    /// The number of hidden tanh units. Zero gives linear regression.
    pub hidden: Option<usize>,
    /// The state dimension of the state-space models. Zero disables them, and a positive value
    /// forces an ensemble.
    pub states: Option<usize>,
    /// The AR order. Zero gives white noise.
    pub order: Option<usize>,
    /// The weight decay, on standardized data. Zero gives the unpenalized likelihood.
    pub decay: Option<f64>,
    /// Whether the mean may depend on past inputs.
    pub memory: Memory,
    /// Calendar cycles to add as inputs.
    pub cycles: Vec<Cycle>,
    /// Numeric inputs to treat as categories.
    pub categories: Vec<String>,
    /// Cumulative inputs and outputs, which are differenced. The name `none` disables the check for
    /// undeclared ones.
    pub cumulative: Vec<String>,
    /// The time zone of cycles, periods and times without an offset, such as `Europe/Berlin`.
    pub zone: Option<String>,
    /// The optimizer.
    pub optimizer: Optimizer,
    /// The distribution family of the outputs.
    pub family: Family,
    /// Whether to estimate a robust location, which ignores outliers and outages, instead of the mean.
    pub robust: bool,
    /// Whether the noise may include a local linear trend.
    pub drift: Drift,
    /// The column of row weights. A row's noise variance is inversely proportional to its weight.
    pub weights: Option<String>,
    /// The seed of all random number generators.
    pub seed: u64,
}

impl FitOptions {
    /// The options that affect how columns are encoded.
    pub fn schema_options(&self) -> SchemaOptions<'_> {
        SchemaOptions {
            cycles: &self.cycles,
            categories: &self.categories,
            cumulative: &self.cumulative,
            zone: self.zone.as_deref(),
            weights: self.weights.as_deref(),
        }
    }

    /// Returns these options with every column listed explicitly, under its name in `schema`.
    pub fn resolve_columns(self, schema: &Schema) -> Self {
        let categories =
            schema.inputs.iter().filter(|input| matches!(input.encoding, Encoding::Category(_)));
        Self {
            columns: Columns {
                outputs: schema.outputs.clone(),
                inputs: schema.inputs.iter().map(|input| input.name.clone()).collect(),
                exclude: Vec::new(),
                time: schema.time.clone(),
                series: schema.series.clone(),
            },
            cycles: schema.cycles.clone(),
            categories: categories.map(|input| input.name.clone()).collect(),
            weights: schema.weights.clone(),
            read_options: ReadOptions { columns: Vec::new(), ..self.read_options },
            ..self
        }
    }

    /// Returns an error if the options conflict, or exceed a limit for a model with `term_count`
    /// design-matrix columns and `output_count` outputs.
    pub fn validate(&self, term_count: usize, output_count: usize) -> Result<()> {
        let Self { method, memory, family, .. } = *self;
        let (unit_count, order) = (self.hidden.unwrap_or(0), self.order.unwrap_or(0));
        check_range("output_count", output_count, 1..)?;
        require!(
            unit_count <= MAX_HIDDEN_UNITS,
            "hidden = {unit_count} exceeds the limit of {MAX_HIDDEN_UNITS} hidden units"
        );
        let weight_count =
            unit_count * (term_count + 1) + output_count * (unit_count + term_count + 1);
        require!(
            weight_count <= MAX_WEIGHTS,
            "a network with {term_count} inputs, {unit_count} hidden units and {output_count} \
             output(s) has {weight_count} weights, which exceeds the limit of {MAX_WEIGHTS}"
        );
        let max_order = MAX_NOISE_STATE_DIM / output_count;
        require!(
            order <= max_order,
            "order = {order} exceeds the limit of {max_order} for {output_count} output(s)"
        );
        require!(
            method != Method::Ols || order == 0,
            "method \"ols\" assumes white noise, so order must be 0, got {order}"
        );
        let states = self.states.unwrap_or(0);
        require!(states <= MAX_STATES, "states = {states} exceeds the limit of {MAX_STATES}");
        require!(
            states == 0 || (method == Method::Auto && memory == Memory::Auto),
            "states = {states} requires method \"auto\" and memory \"auto\", got method \
             \"{method}\" and memory \"{memory}\""
        );
        require!(
            states == 0 || !self.columns.time.is_empty(),
            "states = {states} requires a time column"
        );
        require!(
            method == Method::Auto || !self.robust,
            "a robust fit requires method \"auto\", got \"{method}\""
        );
        require!(
            method == Method::Auto || matches!(family, Family::Auto | Family::Real),
            "family \"{family}\" requires method \"auto\", got \"{method}\""
        );
        let is_valid_decay = |decay| (0.0..=MAX_MAGNITUDE).contains(&decay);
        Ok(check_value("decay", self.decay.unwrap_or(0.0), "between 0 and 1e100", is_valid_decay)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choice_values_match_stored_strings() {
        assert_eq!(Method::VARIANTS, ["auto", "ml", "two-stage", "ols"]);
        assert_eq!(Family::VARIANTS, ["auto", "real", "positive", "counts"]);
        assert_eq!([Memory::VARIANTS, Drift::VARIANTS], [["auto", "off"]; 2]);
        assert_eq!(Optimizer::VARIANTS, ["lm", "cg"]);
        assert_eq!(Period::VARIANTS, ["day", "month", "year", "series"]);
        assert_eq!(serde_json::to_string(&Method::TwoStage).unwrap(), "\"two-stage\"");
    }
}
