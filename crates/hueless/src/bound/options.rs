//! The options of [`crate::bound()`].

use crate::limits::MAX_MAGNITUDE;
use crate::{Columns, Memory, ParseChoiceError, Result};
use argument_checks::{check_elements, check_range, check_value};
use hueless_data::Choice;
use hueless_model::require;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// The signal model: the inputs as functions of the targets.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[strum(parse_err_ty = ParseChoiceError, parse_err_fn = ParseChoiceError::new::<Self>)]
#[non_exhaustive]
pub enum BoundSignal {
    /// A polynomial whose degree is selected by cross-validation.
    #[default]
    Polynomial,
    /// A multilayer perceptron whose size is selected by the marginal likelihood.
    Mlp,
}

impl Choice for BoundSignal {
    const OPTION: &'static str = "signal";
}

/// The covariance structure of the inputs' noise.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[strum(parse_err_ty = ParseChoiceError, parse_err_fn = ParseChoiceError::new::<Self>)]
#[non_exhaustive]
pub enum BoundNoise {
    /// A full covariance matrix. The assumptions of every bound are tested.
    #[default]
    Full,
    /// Independent noise, as in the paper. Gives the paper's order and bound, without diagnostics.
    Diagonal,
}

impl Choice for BoundNoise {
    const OPTION: &'static str = "noise";
}

/// The options of [`crate::bound()`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BoundOptions {
    /// The columns. The outputs are the targets.
    pub columns: Columns,
    /// The weight of each target's mean squared error. If empty, the inverse of its variance.
    pub weights: Vec<f64>,
    /// Groups of inputs that are added in one step.
    pub groups: Vec<Vec<String>>,
    /// Inputs that are forced into the first steps.
    pub keep: Vec<String>,
    /// If set, searches for the best subset of this many steps, and lists only that subset.
    pub steps: Option<usize>,
    /// Whether to compute only the order, which is several times faster.
    pub order_only: bool,
    /// Whether each input is evaluated together with its lag features. Requires a time column.
    pub memory: Memory,
    /// The signal model.
    pub signal: BoundSignal,
    /// The noise model.
    pub noise: BoundNoise,
    /// The seed of all random number generators.
    pub seed: u64,
}

impl BoundOptions {
    pub(super) fn validate(&self, target_count: usize) -> Result<()> {
        if !self.weights.is_empty() {
            require!(
                self.weights.len() == target_count,
                "weights must have one value per target: expected {target_count}, got {}",
                self.weights.len()
            );
            let weights = self.weights.iter().copied();
            let is_valid = |weight| (0.0..=MAX_MAGNITUDE).contains(&weight);
            check_elements("weights", weights.clone(), "between 0 and 1e100", is_valid)?;
            let max_weight = weights.fold(0.0, f64::max);
            check_value("the largest weight", max_weight, "positive", |weight| weight > 0.0)?;
        }
        Ok(check_range("steps", self.steps.unwrap_or(1), 1..)?)
    }
}
