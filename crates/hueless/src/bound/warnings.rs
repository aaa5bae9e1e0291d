//! The warnings of an analysis, with column names in place of indices.

use super::dataset::Dataset;
use super::fit_check::FitCheck;
use crate::formatting::format_count;
use crbound::{Analysis, Dependence, Redundancy};
use serde::Serialize;

/// A non-fatal condition of an analysis. The names of variants and fields are public, as JSON.
///
/// `step` is the first step, starting at 1, whose bounds are withheld.
#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "values", rename_all = "snake_case")]
pub enum BoundWarning {
    #[error(
        "excluded {}{}",
        format_count(*row_count, "incomplete row"),
        format_missing_counts(missing_counts)
    )]
    IncompleteRows { row_count: usize, missing_counts: Vec<(String, usize)> },
    #[error(
        "excluded {} at the start of a series or after a gap, where the lag features are undefined",
        format_count(*row_count, "row")
    )]
    UnknownLags { row_count: usize },
    #[error("\"{input}\" is constant, so it carries no information")]
    ConstantInput { input: String },
    #[error(
        "\"{input}\" is a duplicate of {}\"{original}\", so it adds no information",
        if *is_lagged { "a lag feature of " } else { "" }
    )]
    DuplicateInput { input: String, original: String, is_lagged: bool },
    #[error(
        "more inputs are selected than the achieved errors justify, because the automatic fit \
         requires them"
    )]
    FitNeedsMoreInputs,
    #[error(
        "the rows are autocorrelated, so they are treated as a time series and cross-validated in \
         blocks"
    )]
    AutocorrelatedRows,
    #[error("{}: a signal model requires at least {required} rows", format_withheld(1))]
    TooFewRows { required: usize },
    #[error(
        "{}: target \"{target}\" is constant, or a linear function of the targets before it",
        format_withheld(1)
    )]
    DependentTarget { target: String },
    #[error(
        "{}: \"{input}\" has no independent noise, so its Fisher information is infinite",
        format_withheld(*step)
    )]
    NoiseFree { step: usize, input: String },
    #[error(
        "{}: \"{input}\" has correlated residuals in rows with similar targets, which indicates \
         lack of fit of the signal model; the data may be noise-free",
        format_withheld(*step)
    )]
    LackOfFit { step: usize, input: String },
    #[error(
        "{}: \"{input}\" has a residual variance that still decreases at the maximum polynomial \
         degree, which indicates lack of fit of the signal model; the data may be noise-free",
        format_withheld(*step)
    )]
    SignalNotConverged { step: usize, input: String },
    #[error(
        "{}: \"{input}\" has non-Gaussian noise (heavy tails, outliers, skewness or bounded \
         support), which an estimator could exploit",
        format_withheld(*step)
    )]
    NonGaussianNoise { step: usize, input: String },
    #[error(
        "{}: \"{input}\" has heteroscedastic noise, whose dependence on the targets the signal \
         model ignores",
        format_withheld(*step)
    )]
    Heteroscedastic { step: usize, input: String },
    #[error(
        "{}: a cross-validated error is significantly below the bound, so the signal model is \
         misspecified",
        format_withheld(*step)
    )]
    ViolatedByCrossValidation { step: usize },
    #[error(
        "{}: the error of the automatic fit is significantly below the bound, so it uses \
         information that the signal model lacks",
        format_withheld(*step)
    )]
    ViolatedByFit { step: usize },
    #[error(
        "the error of the automatic fit of \"{target}\" is below the nearest-neighbour noise floor, \
         so the floor is only known to lie below that error"
    )]
    NoiseFloorViolated { target: String },
    #[error(
        "{}: more lag features are significant than the limit allows, so the noise floor may also \
         be far below its estimate",
        format_withheld(1)
    )]
    LagLimitReached,
    #[error(
        "the lower bound is withheld: it requires targets that are Gaussian, or independent and \
         uniform. For these targets the paper's bound is approximate, and may be violated"
    )]
    UnknownPrior,
    #[error(
        "the lower bound of \"{target}\" is withheld where it is finer than the spacing of that \
         target's discrete values, because rounding an estimate could violate it"
    )]
    DiscreteTarget { target: String },
    #[error(
        "the paper's bound for \"{target}\" is withheld where an achieved error is significantly \
         below it"
    )]
    PaperBoundViolated { target: String },
    #[error(
        "the predicted error of \"{target}\" is withheld where the achieved error is far from it. \
         The bounds there may be very loose, since different targets may give the same inputs"
    )]
    PredictedErrorMismatch { target: String },
    #[error(
        "the noise is autocorrelated: the bounds apply to estimators that use only the current row, \
         and one that also uses adjacent rows may violate them"
    )]
    AutocorrelatedNoise,
    #[error(
        "there are so many inputs per row that the order is unstable and the bounds may be very \
         loose; the achieved errors come from repeating the selection within each training fold"
    )]
    TooManyInputs,
    #[error(
        "diagonal noise gives the paper's bound unchecked, and withholds the lower bound and the \
         predicted error: it ignores correlations between the inputs' noise, so it may lie above \
         or far below the achievable error"
    )]
    DiagonalNoise,
    /// A diagnostic from a later release of `crbound`.
    #[error("an assumption check failed: {diagnostic}")]
    Other { diagnostic: String },
}

fn format_withheld(first_step: usize) -> String {
    let prefix =
        if first_step > 1 { format!("from step {first_step} on, ") } else { String::new() };
    format!("{prefix}the bounds and the predicted error are withheld")
}

/// Formats `missing_counts` as a parenthesized suffix, which is empty if there are none.
pub fn format_missing_counts(missing_counts: &[(String, usize)]) -> String {
    if missing_counts.is_empty() {
        return String::new();
    }
    let entries = missing_counts.iter().map(|(column, count)| format!("{column} {count}"));
    format!(" (missing values: {})", Vec::from_iter(entries).join(", "))
}

pub fn collect_warnings(
    dataset: &Dataset,
    analysis: &Analysis,
    fit_check: &FitCheck,
) -> Vec<BoundWarning> {
    // Lag features repeat values in adjacent rows, so they are autocorrelated by construction.
    let is_applicable = |diagnostic: &crbound::Diagnostic| {
        dataset.lag_features.is_none() || *diagnostic != crbound::Diagnostic::AutocorrelatedNoise
    };
    let mut warnings: Vec<BoundWarning> = (analysis.diagnostics.iter().copied())
        .filter(is_applicable)
        .map(|diagnostic| convert_diagnostic(diagnostic, dataset, analysis))
        .collect();
    if fit_check.needs_more_inputs {
        warnings.push(BoundWarning::FitNeedsMoreInputs);
    }
    if analysis.dependence == Dependence::Serial && !dataset.is_ordered {
        warnings.push(BoundWarning::AutocorrelatedRows);
    }
    for &(term, redundancy) in
        analysis.redundant.iter().filter(|(term, _)| dataset.is_only_term(*term))
    {
        let input = dataset.input_name(term).to_owned();
        warnings.push(match redundancy {
            Redundancy::Constant => BoundWarning::ConstantInput { input },
            Redundancy::CopyOf(original) => BoundWarning::DuplicateInput {
                input,
                original: dataset.input_name(original).to_owned(),
                is_lagged: !dataset.is_unlagged(original),
            },
            _ => BoundWarning::Other { diagnostic: format!("{redundancy:?} for \"{input}\"") },
        });
    }
    warnings
}

fn convert_diagnostic(
    diagnostic: crbound::Diagnostic,
    dataset: &Dataset,
    analysis: &Analysis,
) -> BoundWarning {
    use BoundWarning as Warning;
    use crbound::Diagnostic as Check;
    let find_step =
        |term| 1 + analysis.steps.iter().position(|step| step.inputs.contains(&term)).unwrap_or(0);
    let name_input = |term: usize| dataset.input_name(term).to_owned();
    let name_target = |target: usize| dataset.targets[target].clone();
    match diagnostic {
        Check::TooFewRows(required) => Warning::TooFewRows { required },
        Check::DependentTarget(target) => Warning::DependentTarget { target: name_target(target) },
        Check::NoiseFree(term) => {
            Warning::NoiseFree { step: find_step(term), input: name_input(term) }
        }
        Check::LackOfFit(term) => {
            Warning::LackOfFit { step: find_step(term), input: name_input(term) }
        }
        Check::NotConverged(term) => {
            Warning::SignalNotConverged { step: find_step(term), input: name_input(term) }
        }
        Check::NonGaussianNoise(term) => {
            Warning::NonGaussianNoise { step: find_step(term), input: name_input(term) }
        }
        Check::Heteroscedastic(term) => {
            Warning::Heteroscedastic { step: find_step(term), input: name_input(term) }
        }
        Check::ViolatedByCrossValidation(index) => {
            Warning::ViolatedByCrossValidation { step: index + 1 }
        }
        Check::ViolatedByEstimator(index) => Warning::ViolatedByFit { step: index + 1 },
        Check::NoiseFloorViolated(target) => {
            Warning::NoiseFloorViolated { target: name_target(target) }
        }
        Check::LagLimitReached => Warning::LagLimitReached,
        Check::UnknownPrior => Warning::UnknownPrior,
        Check::DiscreteTarget(target) => Warning::DiscreteTarget { target: name_target(target) },
        Check::CrbViolated(target) => Warning::PaperBoundViolated { target: name_target(target) },
        Check::PredictedErrorMismatch(target) => {
            Warning::PredictedErrorMismatch { target: name_target(target) }
        }
        Check::AutocorrelatedNoise => Warning::AutocorrelatedNoise,
        Check::TooManyInputs => Warning::TooManyInputs,
        Check::DiagonalNoise => Warning::DiagonalNoise,
        _ => Warning::Other { diagnostic: format!("{diagnostic:?}") },
    }
}
