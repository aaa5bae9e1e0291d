//! Collects the warnings of a finished fit.

use crate::cleaning::{ClampedTerm, DataAnomalies};
use crate::result::FitResult;
use crate::training_set::TrainingSet;
use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use hueless_model::Warning;
use hueless_model::findings::StopReason;

/// An input is collinear if the others explain all but this fraction of its variance.
const COLLINEARITY_TOLERANCE: f64 = 1e-3;
/// The rows from which the inputs' covariance is estimated.
const COLLINEARITY_ROWS: usize = 4_000;

/// Warns of inputs whose variance inflation factor exceeds `1 / COLLINEARITY_TOLERANCE`.
fn check_collinearity(set: &TrainingSet<'_>) -> Option<Warning> {
    let x = set.encode_inputs(&set.unlagged_inputs(), &set.sample_positions(COLLINEARITY_ROWS));
    let (row_count, input_count) = x.shape();
    let centered = &x
        - Mat::<f64>::ones(row_count, 1) * (Mat::<f64>::ones(1, row_count) * &x / row_count as f64);
    let covariance = centered.transpose() * &centered / row_count as f64;
    let jitter = Mat::<f64>::identity(input_count, input_count) * COLLINEARITY_TOLERANCE.powi(3);
    let precision = (&covariance + jitter).llt(Side::Lower).ok()?.inverse();
    let is_collinear = |&input: &usize| {
        precision[(input, input)] * covariance[(input, input)] * COLLINEARITY_TOLERANCE > 1.0
    };
    let names: Vec<String> = (0..input_count)
        .filter(is_collinear)
        .filter_map(|input| set.term_name(set.distinct_terms[input]))
        .collect();
    (row_count > input_count && !names.is_empty())
        .then_some(Warning::CollinearInputs { inputs: names })
}

pub fn collect_warnings(
    set: &TrainingSet<'_>,
    anomalies: &DataAnomalies,
    result: &FitResult,
) -> Vec<Warning> {
    let mut warnings = set.warnings.clone();
    for &ClampedTerm { term, outlier_count, .. } in &anomalies.clamped_terms {
        warnings.extend(
            set.term_name(term)
                .map(|input| Warning::ClampedInput { input, row_count: outlier_count }),
        );
    }
    warnings.extend(check_collinearity(set));
    for fit in &result.groups {
        warnings.extend(fit.warnings.clone());
        for &output in
            fit.group.outputs.iter().filter(|&&output| !set.output_scales[output].is_constant())
        {
            let name = set.schema.outputs[output].clone();
            // A network always has a flat direction left, so only a linear model must converge.
            let is_unconverged = fit.unit_count == 0
                && matches!(
                    fit.stop_reason,
                    StopReason::Network {
                        training: ml_train::TerminationReason::MaxIterations,
                        ..
                    }
                );
            if set.count_observations(output) <= set.distinct_terms.len() + 1
                || result.effects[output].residual_df < 1.0
            {
                warnings.push(Warning::Underdetermined { output: name });
            } else if is_unconverged {
                warnings.push(Warning::NotConverged { output: name });
            } else if fit.cross_validation.is_no_better_than_mean {
                warnings.push(Warning::NoBetterThanMean { output: name });
            }
        }
    }
    warnings
}
