//! The result of [`crate::bound()`] as serializable data.

use super::dataset::Dataset;
use super::fit_check::FitCheck;
use super::warnings::collect_warnings;
use crate::Diagnostic;
use crbound::{Analysis, Dependence, Estimate, LagFeature, NoiseFloor, Prior, Step};
use serde::{Deserialize, Serialize};

/// Mean squared errors or their standard errors, with one entry per target. A withheld value is
/// `None`. The vectors are empty with [`BoundOptions::order_only`](crate::BoundOptions::order_only).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BoundErrors {
    /// The Bayesian Cramér-Rao bound of Liang, Manry et al. It is valid only for Gaussian targets.
    pub paper_bound: Vec<Option<f64>>,
    /// A lower bound for any estimator with the same inputs, under the fitted signal model.
    pub lower_bound: Vec<Option<f64>>,
    /// The predicted error of the optimal estimator.
    pub predicted_error: Vec<Option<f64>>,
    /// The cross-validated error of a linear model or a small network. It is never withheld.
    pub achieved_error: Vec<f64>,
}

/// One step of the forward selection, which adds an input or a group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BoundStep {
    /// `columns`, joined by commas.
    pub input: String,
    /// The names of the added inputs.
    pub columns: Vec<String>,
    /// The mean squared errors with the inputs of this step and all earlier steps.
    #[serde(flatten)]
    pub errors: BoundErrors,
    /// The standard errors of `errors`.
    pub standard_errors: BoundErrors,
}

/// A nearest-neighbour estimate of one target's minimum mean squared error. It needs no signal model
/// and is never withheld, but it is not a bound.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BoundFloor {
    /// The point estimate.
    pub estimate: f64,
    /// The standard error of `estimate`.
    pub standard_error: f64,
    /// The lower limit of the plausible range.
    pub low: f64,
    /// The upper limit of the plausible range.
    pub high: f64,
}

/// A lagged value or exponential moving average of an input that helps to estimate the targets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BoundLagFeature {
    /// The input's name.
    pub input: String,
    /// The lag, in time steps.
    pub lag: usize,
    /// The time constant of the moving average in time steps, or `None` for a lagged value.
    pub time_constant: Option<usize>,
}

/// The result of [`crate::bound()`], in the data's units.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BoundSummary {
    /// The names of the targets.
    pub targets: Vec<String>,
    /// The names of all candidate inputs.
    pub inputs: Vec<String>,
    /// The shortest prefix of the order whose error matches that of all listed inputs. `None` if
    /// only the order was requested.
    pub sufficient: Option<Vec<String>>,
    /// The row count of the table.
    pub rows_read: usize,
    /// The number of rows that have every input, target and lag feature.
    pub rows_used: usize,
    /// Whether cross-validation and the bootstrap used contiguous blocks of rows.
    pub blocks: bool,
    /// The weight of each target's error in the ordering.
    pub weights: Vec<f64>,
    /// Each target's variance, which is its mean squared error without inputs.
    pub variances: Vec<f64>,
    /// Each target's noise floor with all listed inputs. Empty if only the order was requested.
    #[serde(default)]
    pub noise_floor: Vec<BoundFloor>,
    /// Each target's mean squared error in the automatic fit to all listed inputs. Empty if that
    /// fit did not run.
    #[serde(default)]
    pub fit_error: Vec<f64>,
    /// The selected lag features, or `None` if there was no search for them.
    pub past: Option<Vec<BoundLagFeature>>,
    /// With a time column, the median time between rows: in seconds for dates, and otherwise in
    /// the column's unit.
    pub time_step: Option<f64>,
    /// A description of the signal model.
    pub signal_model: Option<String>,
    /// The targets' distribution, `gaussian` or `uniform`, if it is either.
    pub prior: Option<String>,
    /// The messages of `diagnostics`.
    pub warnings: Vec<String>,
    /// The warnings, including the reasons for withheld values, with their codes and values.
    #[serde(default)]
    pub diagnostics: Vec<Diagnostic>,
    /// The steps, in order of selection.
    pub steps: Vec<BoundStep>,
}

impl BoundErrors {
    fn from_step(step: &Step, get_field: fn(&Estimate) -> f64) -> Self {
        let extract_fields = |estimates: &[Option<Estimate>]| {
            estimates.iter().map(|estimate| estimate.as_ref().map(get_field)).collect()
        };
        Self {
            paper_bound: extract_fields(&step.paper_bound),
            lower_bound: extract_fields(&step.lower_bound),
            predicted_error: extract_fields(&step.predicted_error),
            achieved_error: step.achieved_error.iter().map(get_field).collect(),
        }
    }
}

impl BoundStep {
    fn new(columns: Vec<String>) -> Self {
        Self {
            input: columns.join(","),
            columns,
            errors: BoundErrors::default(),
            standard_errors: BoundErrors::default(),
        }
    }
}

impl BoundFloor {
    fn new(&NoiseFloor { estimate, standard_error, low, high, .. }: &NoiseFloor) -> Self {
        Self { estimate, standard_error, low, high }
    }
}

fn convert_lag_features(dataset: &Dataset, features: &[LagFeature]) -> Vec<BoundLagFeature> {
    let mut distinct = Vec::new();
    for &LagFeature { input: term, lag, time_constant } in features {
        let feature =
            BoundLagFeature { input: dataset.input_name(term).into(), lag, time_constant };
        // The levels of a category often share a lag.
        if !distinct.contains(&feature) {
            distinct.push(feature);
        }
    }
    distinct
}

impl BoundSummary {
    /// `order` contains the terms of each step.
    pub(super) fn from_order(dataset: &Dataset, order: &[Vec<usize>]) -> Self {
        let mut summary = Self {
            targets: dataset.targets.clone(),
            inputs: dataset.inputs.clone(),
            rows_read: dataset.table_row_count,
            rows_used: dataset.x.nrows(),
            blocks: dataset.is_ordered,
            past: dataset.lag_features.as_ref().map(|lags| convert_lag_features(dataset, lags)),
            time_step: dataset.step_deltas.is_some().then_some(dataset.time_step),
            steps: order
                .iter()
                .map(|terms| BoundStep::new(dataset.list_input_names(terms)))
                .collect(),
            ..Self::default()
        };
        summary.add_diagnostics(dataset.diagnostics.clone());
        summary
    }

    pub(super) fn from_analysis(
        dataset: &Dataset,
        analysis: &Analysis,
        fit_check: FitCheck,
    ) -> Self {
        let convert_step = |step: &Step| BoundStep {
            errors: BoundErrors::from_step(step, |estimate| estimate.value),
            standard_errors: BoundErrors::from_step(step, |estimate| estimate.standard_error),
            ..BoundStep::new(dataset.list_input_names(&step.inputs))
        };
        let steps: Vec<BoundStep> = analysis.steps.iter().map(convert_step).collect();
        let name_prior =
            |prior: &Prior| if *prior == Prior::Gaussian { "gaussian" } else { "uniform" };
        let warnings = collect_warnings(dataset, analysis, &fit_check);
        let mut summary = Self {
            sufficient: Some(
                steps[..analysis.sufficient].iter().flat_map(|step| step.columns.clone()).collect(),
            ),
            blocks: analysis.dependence == Dependence::Serial,
            weights: analysis.weights.clone(),
            variances: analysis.variances.clone(),
            signal_model: analysis.model.map(|size| size.to_string()),
            prior: analysis.prior.as_ref().map(|prior| name_prior(prior).to_owned()),
            noise_floor: analysis.noise_floor.iter().map(BoundFloor::new).collect(),
            fit_error: fit_check.errors,
            steps,
            ..Self::from_order(dataset, &[])
        };
        summary.add_diagnostics(warnings.iter().map(Diagnostic::from_tagged));
        summary
    }

    fn add_diagnostics(&mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        for diagnostic in diagnostics {
            self.warnings.push(diagnostic.message.clone());
            self.diagnostics.push(diagnostic);
        }
    }

    /// The inputs of all steps, in order of selection.
    pub fn order(&self) -> Vec<&str> {
        self.steps.iter().flat_map(|step| &step.columns).map(String::as_str).collect()
    }

    /// Serializes the summary as one JSON object.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a summary has only string keys")
    }
}
