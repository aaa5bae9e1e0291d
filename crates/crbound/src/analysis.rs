//! The full analysis: input order, cross-validated errors, and the bounds that pass the
//! diagnostics.

use crate::achieved_error::{ESTIMATOR_FOLD_COUNT, ErrorPath, compute_error_paths};
use crate::algebra::{covariance, diagonal, mean, select_rows};
use crate::blocks::Blocks;
use crate::bounds::{SignalFit, StepBounds};
use crate::error::{check_dataset, check_weights};
use crate::noise_floor::NeighbourGraphs;
use crate::ordering::{EQUIVALENCE_MARGIN, InputGroups, order_by_cross_validation};
use crate::prior::estimate_grid_spacing;
use crate::residual_tests::is_autocorrelated;
use crate::scaling::standardize;
use crate::subset_scorer::SubsetScorer;
use crate::{
    Analysis, Dependence, Diagnostic, Error, Estimate, MIN_ROWS, NoiseForm, Options, Polynomial,
    Signal, SignalModel, Step, Z_THRESHOLD,
};
use argument_checks::{check_elements, check_range, check_size};
use faer::MatRef;

/// The predicted error is withheld if it differs significantly from the achieved by this factor.
const MAX_PREDICTION_RATIO: f64 = 1.5;
/// Computations on a target with a smaller positive variance underflow.
const MIN_VARIANCE: f64 = 1e-280;
/// The number of leading rows in the test for autocorrelated noise.
const AUTOCORRELATION_TEST_ROWS: usize = 5000;
/// With fewer rows per candidate group, selection bias makes the cross-validated error optimistic.
const MIN_ROWS_PER_CANDIDATE: usize = 6;

/// The inputs that enter at each step.
type InputOrder = Vec<Vec<usize>>;

/// The validated arguments and derived settings that [`order`] and [`analyse`] share.
struct AnalysisContext<'a> {
    theta: MatRef<'a, f64>,
    x: MatRef<'a, f64>,
    options: &'a Options<'a>,
    groups: InputGroups,
    variances: Vec<f64>,
    weights: Vec<f64>,
    has_autocorrelated_noise: bool,
    dependence: Dependence,
    blocks: Blocks,
}

/// Returns the inputs of each step, best first. Faster than [`analyse`], as it estimates no errors.
///
/// `theta` is rows by targets and `x` is rows by inputs.
pub fn order(
    theta: MatRef<'_, f64>,
    x: MatRef<'_, f64>,
    options: &Options<'_>,
) -> Result<Vec<Vec<usize>>, Error> {
    Ok(AnalysisContext::new(theta, x, options)?.order_inputs()?.0)
}

/// Orders the inputs, and estimates the bounds and the achieved error after each step.
///
/// `theta` is rows by targets and `x` is rows by inputs.
pub fn analyse(
    theta: MatRef<'_, f64>,
    x: MatRef<'_, f64>,
    options: &Options<'_>,
) -> Result<Analysis, Error> {
    let context = AnalysisContext::new(theta, x, options)?;
    let (order, signal_fit) = context.order_inputs()?;
    let fold_orders = context.order_inputs_per_fold()?;
    let orders = fold_orders.as_deref().unwrap_or(std::slice::from_ref(&order));
    let paths = compute_error_paths(theta, x, orders, &context.blocks, options)?;
    let build_step = |(index, inputs): (usize, &Vec<usize>)| {
        let estimate_mse = |path: &ErrorPath| {
            let squared_errors = path.squared_errors_after(index + 1);
            let standard_error = context.blocks.estimate_standard_error(squared_errors);
            Estimate { value: mean(squared_errors), standard_error }
        };
        Step {
            inputs: inputs.clone(),
            paper_bound: vec![None; theta.ncols()],
            lower_bound: vec![None; theta.ncols()],
            predicted_error: vec![None; theta.ncols()],
            achieved_error: paths.iter().map(estimate_mse).collect(),
        }
    };
    let steps: Vec<Step> = order.iter().enumerate().map(build_step).collect();
    let graphs = NeighbourGraphs::new(x, &order, &context.blocks, options)?;
    let noise_floor = (paths.iter().zip(&steps[steps.len() - 1].achieved_error))
        .map(|(path, &error)| graphs.estimate_noise_floor(&path.residuals, error));
    let mut analysis = Analysis {
        noise_floor: noise_floor.collect(),
        steps,
        sufficient: context.count_sufficient_steps(&paths, order.len()),
        is_complete: order.concat().len() == x.ncols(),
        weights: context.weights.clone(),
        variances: context.variances.clone(),
        redundant: context.groups.redundancies.clone(),
        dependence: context.dependence,
        model: None,
        prior: None,
        diagnostics: Vec::new(),
    };
    match signal_fit.map_or_else(|| context.fit_signal(&order.concat()), Ok) {
        Ok(signal_fit) => context.add_bounds(&signal_fit, &order, &mut analysis)?,
        Err(Error::TooFewRows { required, .. }) => {
            analysis.diagnostics.push(Diagnostic::TooFewRows(required));
        }
        Err(Error::DependentTarget(target)) => {
            analysis.diagnostics.push(Diagnostic::DependentTarget(target));
        }
        Err(error) => return Err(error),
    }
    analysis.diagnostics.extend(fold_orders.map(|_| Diagnostic::TooManyInputs));
    Ok(analysis)
}

/// Returns each target's variance, which is exactly zero for a constant target.
fn compute_target_variances(theta: MatRef<'_, f64>) -> Result<Vec<f64>, Error> {
    let varies = |target: usize| theta.col(target).min() < theta.col(target).max();
    let variances: Vec<f64> = (diagonal(&covariance(theta)).into_iter().enumerate())
        .map(|(target, variance)| f64::from(varies(target)) * variance)
        .collect();
    check_elements("target variances", variances.iter().copied(), "finite", f64::is_finite)?;
    match (0..theta.ncols()).find(|&target| varies(target) && variances[target] < MIN_VARIANCE) {
        Some(target) => Err(Error::VarianceTooSmall { target, variance: variances[target] }),
        None => Ok(variances),
    }
}

impl<'a> AnalysisContext<'a> {
    fn new(
        theta: MatRef<'a, f64>,
        x: MatRef<'a, f64>,
        options: &'a Options<'a>,
    ) -> Result<Self, Error> {
        check_dataset(theta, x, MIN_ROWS)?;
        if let Signal::Exact(model) = options.signal {
            check_size("theta.ncols()", model.target_count(), theta.ncols())?;
            check_size("x.ncols()", model.input_count(), x.ncols())?;
        }
        if let Some(step_count) = options.step_count {
            check_range("options.step_count", step_count, 1..)?;
        }
        let variances = compute_target_variances(theta)?;
        let weights = options.weights.clone().unwrap_or_else(|| {
            let invert = |&variance: &f64| if variance > 0.0 { variance.recip() } else { 1.0 };
            variances.iter().map(invert).collect()
        });
        check_weights(&weights, theta.ncols())?;
        let has_autocorrelated_noise = detect_autocorrelated_noise(theta, x);
        let detected_dependence =
            if has_autocorrelated_noise { Dependence::Serial } else { Dependence::Independent };
        let dependence = options.dependence.unwrap_or(detected_dependence);
        let blocks = Blocks::new(x.nrows(), dependence, options.seed)?;
        let groups = InputGroups::new(x, options)?;
        if let Some(actual) = options.step_count.filter(|&count| count < groups.forced.len()) {
            return Err(Error::TooFewSteps { required: groups.forced.len(), actual });
        }
        Ok(Self {
            theta,
            x,
            options,
            groups,
            variances,
            weights,
            has_autocorrelated_noise,
            dependence,
            blocks,
        })
    }

    fn fit_signal(&self, inputs: &[usize]) -> Result<SignalFit<'a>, Error> {
        SignalFit::new(self.theta, self.x, inputs, &self.blocks, self.dependence, self.options)
    }

    /// Returns the input order, and the signal model if the ordering had to fit one.
    fn order_inputs(&self) -> Result<(InputOrder, Option<SignalFit<'a>>), Error> {
        let Self { groups, options, weights, .. } = self;
        if options.noise == NoiseForm::Diagonal {
            let signal_fit = self.fit_signal(&Vec::from_iter(0..self.x.ncols()))?;
            let ranking =
                signal_fit.order_greedily(weights, &groups.forced.concat(), &groups.candidates)?;
            return Ok((groups.build_steps(&ranking, options.step_count), Some(signal_fit)));
        }
        let max_weight = weights.iter().copied().fold(0.0, f64::max);
        let scaled_weights: Vec<f64> = (weights.iter().zip(&self.variances))
            .map(|(weight, variance)| weight / max_weight * variance)
            .collect();
        let total = scaled_weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let normalized_weights = Vec::from_iter(scaled_weights.iter().map(|weight| weight / total));
        let scorer = SubsetScorer::new(self.theta, self.x, &normalized_weights, &self.blocks);
        let ranking = order_by_cross_validation(&scorer, groups, options)?;
        Ok((groups.build_steps(&ranking, options.step_count), None))
    }

    /// Returns one order per fold, selected on that fold's training rows, if there are so many
    /// candidates per row that a single order would bias the cross-validated error.
    fn order_inputs_per_fold(&self) -> Result<Option<Vec<InputOrder>>, Error> {
        let candidate_count = self.groups.candidates.len();
        if self.options.noise == NoiseForm::Diagonal
            || candidate_count < 2
            || !(2 * MIN_ROWS..MIN_ROWS_PER_CANDIDATE * candidate_count).contains(&self.x.nrows())
        {
            return Ok(None);
        }
        let options = Options {
            weights: Some(self.weights.clone()),
            dependence: Some(self.dependence),
            ..self.options.clone()
        };
        let order_fold = |fold| {
            let rows = self.blocks.list_training_rows(fold, ESTIMATOR_FOLD_COUNT);
            let (theta, x) = (select_rows(self.theta, &rows), select_rows(self.x, &rows));
            order(theta.as_ref(), x.as_ref(), &options)
        };
        (0..ESTIMATOR_FOLD_COUNT).map(order_fold).collect::<Result<_, _>>().map(Some)
    }

    /// Returns [`Analysis::sufficient`], by the one-standard-error rule.
    fn count_sufficient_steps(&self, paths: &[ErrorPath], total_step_count: usize) -> usize {
        let compute_losses = |step_count: usize| -> Vec<f64> {
            let compute_row_loss = |row: usize| {
                (paths.iter().zip(&self.weights))
                    .map(|(path, weight)| weight * path.squared_errors_after(step_count)[row])
                    .sum()
            };
            (0..self.x.nrows()).map(compute_row_loss).collect()
        };
        let final_losses = compute_losses(total_step_count);
        let is_sufficient = |&step_count: &usize| {
            let excess: Vec<f64> = (compute_losses(step_count).iter().zip(&final_losses))
                .map(|(loss, final_loss)| loss - final_loss)
                .collect();
            let standard_error = self.blocks.estimate_standard_error(&excess);
            mean(&excess) <= (EQUIVALENCE_MARGIN * mean(&final_losses)).max(standard_error)
        };
        (self.groups.forced.len()..total_step_count).find(is_sufficient).unwrap_or(total_step_count)
    }

    fn add_bounds(
        &self,
        signal_fit: &SignalFit<'_>,
        order: &[Vec<usize>],
        analysis: &mut Analysis,
    ) -> Result<(), Error> {
        (analysis.model, analysis.prior) = (signal_fit.model_size(), signal_fit.prior.clone());
        let runs_diagnostics = self.options.noise == NoiseForm::Full;
        let violation = runs_diagnostics.then(|| signal_fit.find_first_violation(order)).flatten();
        let valid_steps = &order[..violation.map_or(order.len(), |(step, _)| step)];
        let (bounds, noise_free_input) = signal_fit.estimate_bounds(valid_steps)?;
        let diagnostic = noise_free_input
            .map(Diagnostic::NoiseFree)
            .or(violation.map(|(_, diagnostic)| diagnostic));
        if runs_diagnostics {
            let violated_step = self.add_consistent_bounds(&bounds, analysis);
            let diagnostic =
                violated_step.map(Diagnostic::ViolatedByCrossValidation).or(diagnostic);
            analysis.diagnostics.splice(..0, diagnostic);
        } else {
            for (step, bounds) in analysis.steps.iter_mut().zip(&bounds) {
                step.paper_bound = bounds.paper_bound.iter().copied().map(Some).collect();
            }
            analysis.diagnostics.extend([Diagnostic::DiagonalNoise].into_iter().chain(diagnostic));
        }
        if self.has_autocorrelated_noise && !bounds.is_empty() {
            analysis.diagnostics.push(Diagnostic::AutocorrelatedNoise);
        }
        Ok(())
    }

    /// Adds to `analysis` the `bounds` that are consistent with the achieved errors. Stops at, and
    /// returns, the first step whose achieved error is significantly below a lower bound.
    fn add_consistent_bounds(
        &self,
        bounds: &[StepBounds<Estimate>],
        analysis: &mut Analysis,
    ) -> Option<usize> {
        let grid_spacings: Vec<f64> = self
            .theta
            .col_iter()
            .map(|target| estimate_grid_spacing(target.iter().copied()))
            .collect();
        let Analysis { steps, diagnostics, .. } = analysis;
        let mut add_diagnostic = |diagnostic: Diagnostic| {
            if !diagnostics.contains(&diagnostic) {
                diagnostics.push(diagnostic);
            }
        };
        for (index, (step, bounds)) in steps.iter_mut().zip(bounds).enumerate() {
            let mut pairs = bounds.lower_bound.iter().zip(&step.achieved_error);
            if pairs.any(|(bound, achieved)| bound.value > achieved.upper_limit()) {
                return Some(index);
            }
            if bounds.lower_bound.is_empty() {
                add_diagnostic(Diagnostic::UnknownPrior);
            }
            let mut withhold_if = |is_invalid: bool, diagnostic: Diagnostic, estimate: Estimate| {
                if is_invalid {
                    add_diagnostic(diagnostic);
                }
                (!is_invalid).then_some(estimate)
            };
            for (target, achieved) in step.achieved_error.iter().enumerate() {
                let (crb, predicted) = (bounds.paper_bound[target], bounds.predicted_error[target]);
                let lower_limit = achieved.value - Z_THRESHOLD * achieved.standard_error;
                let is_mismatch = predicted.value * MAX_PREDICTION_RATIO < lower_limit
                    || predicted.value > MAX_PREDICTION_RATIO * achieved.upper_limit();
                let is_violated = crb.value > achieved.upper_limit();
                step.paper_bound[target] =
                    withhold_if(is_violated, Diagnostic::CrbViolated(target), crb);
                step.predicted_error[target] =
                    withhold_if(is_mismatch, Diagnostic::PredictedErrorMismatch(target), predicted);
                step.lower_bound[target] = bounds.lower_bound.get(target).and_then(|&bound| {
                    let is_below_resolution = 2.0 * bound.value.sqrt() < grid_spacings[target];
                    withhold_if(is_below_resolution, Diagnostic::DiscreteTarget(target), bound)
                });
            }
        }
        None
    }
}

/// Returns whether the residuals of `x` on a low-degree polynomial in `theta` are autocorrelated.
fn detect_autocorrelated_noise(theta: MatRef<'_, f64>, x: MatRef<'_, f64>) -> bool {
    let row_count = x.nrows().min(AUTOCORRELATION_TEST_ROWS);
    let (theta, x) = (theta.subrows(0, row_count), standardize(x.subrows(0, row_count)));
    let degree = if theta.ncols() <= 3 { 4 } else { 1 };
    Polynomial::fit(theta, x.as_ref(), degree)
        .is_ok_and(|model| is_autocorrelated((&x - model.compute_signal(theta)).as_ref()))
}
