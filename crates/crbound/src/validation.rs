//! Reconciling an analysis with external evidence: another estimator's error, or truncated lags.

use crate::error::check_non_negative;
use crate::{Analysis, Diagnostic, Error, Z_THRESHOLD};
use argument_checks::{check_range, check_size};

impl Analysis {
    /// Reconciles the analysis with `errors`, the MSE per target that another estimator achieved
    /// with the inputs of the first `step_count` steps. Afterwards, neither the noise floor nor any
    /// bound from that step on exceeds `errors`.
    ///
    /// A bound that exceeds an error within sampling error is lowered to it. One that exceeds it
    /// significantly is withheld, with all later bounds.
    pub fn allow_for(&mut self, step_count: usize, errors: &[f64]) -> Result<(), Error> {
        check_size("errors.len()", self.variances.len(), errors.len())?;
        check_range("step_count", step_count, 1..=self.steps.len())?;
        check_non_negative("errors", errors)?;
        let is_violated = |&index: &usize| {
            let step = &self.steps[index];
            errors.iter().enumerate().any(|(target, error)| {
                step.lower_bound[target].is_some_and(|bound| {
                    bound.value - Z_THRESHOLD * step.achieved_error[target].standard_error > *error
                })
            })
        };
        if let Some(step) = (step_count - 1..self.steps.len()).find(is_violated) {
            self.invalidate_bounds_from(step, Diagnostic::ViolatedByEstimator(step));
        }
        for (target, &error) in errors.iter().enumerate() {
            self.cap_bounds(step_count - 1, target, error);
            let floor = &mut self.noise_floor[target];
            floor.estimate = floor.estimate.min(error);
            if error < floor.low {
                (floor.low, floor.high) = (0.0, error);
                self.add_diagnostic(Diagnostic::NoiseFloorViolated(target));
            }
        }
        Ok(())
    }

    /// Withholds all bounds and predicted errors, and extends each noise floor's interval to zero.
    /// Call this if [`Past::is_complete`](crate::Past::is_complete) is false.
    pub fn invalidate_for_lag_limit(&mut self) {
        self.invalidate_bounds_from(0, Diagnostic::LagLimitReached);
        self.noise_floor.iter_mut().for_each(|floor| floor.low = 0.0);
    }

    /// Lowers the bounds of `target` to at most `error`, from `first_step` on. A paper bound that
    /// significantly exceeds `error` is withheld instead.
    fn cap_bounds(&mut self, first_step: usize, target: usize, error: f64) {
        let mut is_violated = false;
        for step in &mut self.steps[first_step..] {
            let limit = error + Z_THRESHOLD * step.achieved_error[target].standard_error;
            is_violated |= step.paper_bound[target].take_if(|bound| bound.value > limit).is_some();
            let bounds = [&mut step.paper_bound[target], &mut step.lower_bound[target]];
            bounds.into_iter().flatten().for_each(|bound| bound.value = bound.value.min(error));
        }
        if is_violated {
            self.add_diagnostic(Diagnostic::CrbViolated(target));
        }
    }

    fn invalidate_bounds_from(&mut self, first_step: usize, diagnostic: Diagnostic) {
        for step in &mut self.steps[first_step..] {
            step.paper_bound.fill(None);
            step.lower_bound.fill(None);
            step.predicted_error.fill(None);
        }
        self.diagnostics.insert(0, diagnostic);
    }

    fn add_diagnostic(&mut self, diagnostic: Diagnostic) {
        if !self.diagnostics.contains(&diagnostic) {
            self.diagnostics.push(diagnostic);
        }
    }
}
