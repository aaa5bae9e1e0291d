//! Checks an analysis against the automatic fit, which models dynamics that a few lags cannot.

use super::dataset::Dataset;
use super::options::BoundOptions;
use crate::{Columns, Control, Error, ErrorKind, FitOptions, Result, Table, fit};
use crbound::{Analysis, Step};
use std::collections::BTreeMap;

/// The number of leading steps with a bound that are each checked by a fit to their inputs.
const CHECKED_STEP_COUNT: usize = 4;
/// With more targets a fit is slow, so it runs only if there is a bound to check.
const MAX_FAST_TARGET_COUNT: usize = 4;
/// Two fits are equivalent if the ratio of their weighted MSEs is at most this.
const MSE_TOLERANCE_RATIO: f64 = 1.1;

/// The result of the automatic fit.
#[derive(Debug, Default)]
pub struct FitCheck {
    /// Each target's MSE with all listed inputs. Empty if that fit did not run.
    pub errors: Vec<f64>,
    /// Whether the fit requires more inputs than the analysis selected.
    pub needs_more_inputs: bool,
}

/// Each target's MSE in one fit, or `None` if the fit rejected the data.
type FitErrors = Option<Vec<f64>>;

/// Memoized fits to the inputs of the leading steps.
struct FitCache<'a> {
    dataset: &'a Dataset,
    fit_inputs: &'a dyn Fn(Vec<String>) -> Result<FitErrors>,
    errors_by_step_count: BTreeMap<usize, FitErrors>,
}

/// Corrects the bounds, noise floors and selected inputs of `analysis` where the fit has a lower error.
pub fn reconcile_with_fit(
    table: &Table,
    options: &BoundOptions,
    dataset: &Dataset,
    analysis: &mut Analysis,
    control: Control<'_>,
) -> Result<FitCheck> {
    let fit_inputs = |inputs: Vec<String>| {
        let options = FitOptions {
            columns: Columns { inputs, exclude: Vec::new(), ..options.columns.clone() },
            memory: options.memory,
            seed: options.seed,
            ..FitOptions::default()
        };
        // The fit runs in the caller's thread pool.
        match fit(table, &options, Control { threads: None, ..control }) {
            Ok(model) => {
                let outputs = model.summary().details.iter();
                Ok(Some(outputs.map(|output| output.accuracy.error.powi(2)).collect()))
            }
            Err(error) if error.kind() == ErrorKind::Input => Ok(None),
            Err(error) => Err(error),
        }
    };
    FitCache::new(dataset, &fit_inputs).reconcile(analysis)
}

impl<'a> FitCache<'a> {
    fn new(dataset: &'a Dataset, fit_inputs: &'a dyn Fn(Vec<String>) -> Result<FitErrors>) -> Self {
        Self { dataset, fit_inputs, errors_by_step_count: BTreeMap::new() }
    }

    fn reconcile(mut self, analysis: &mut Analysis) -> Result<FitCheck> {
        let total_step_count = analysis.steps.len();
        let has_bound =
            |step: &Step| step.paper_bound.iter().chain(&step.lower_bound).any(Option::is_some);
        let bounded_counts: Vec<usize> =
            (1..=total_step_count).filter(|count| has_bound(&analysis.steps[count - 1])).collect();
        if bounded_counts.is_empty() && self.dataset.targets.len() > MAX_FAST_TARGET_COUNT {
            return Ok(FitCheck::default());
        }
        for &count in bounded_counts.iter().take(CHECKED_STEP_COUNT).chain(bounded_counts.last()) {
            self.get_or_fit(analysis, count)?;
        }
        let errors = self.get_or_fit(analysis, total_step_count)?.unwrap_or_default();
        let required_count = self.find_required_step_count(analysis, &errors)?;
        let needs_more_inputs = required_count > analysis.sufficient;
        analysis.sufficient = required_count;
        for (&step_count, errors) in &self.errors_by_step_count {
            if let Some(errors) = errors {
                analysis.allow_for(step_count, errors).map_err(Error::internal)?;
            }
        }
        Ok(FitCheck { errors, needs_more_inputs })
    }

    /// Returns the errors of the fit to the inputs of the first `step_count` steps.
    fn get_or_fit(&mut self, analysis: &Analysis, step_count: usize) -> Result<FitErrors> {
        if let Some(errors) = self.errors_by_step_count.get(&step_count) {
            return Ok(errors.clone());
        }
        let terms = analysis.steps[..step_count].iter().flat_map(|step| step.inputs.clone());
        let mut terms: Vec<usize> = terms.filter(|&term| self.dataset.is_unlagged(term)).collect();
        // A user's fit would have the inputs in table order.
        terms.sort_unstable();
        let errors = (self.fit_inputs)(self.dataset.list_input_names(&terms))?;
        tracing::debug!(step_count, ?errors, "fitted the leading steps");
        self.errors_by_step_count.insert(step_count, errors.clone());
        Ok(errors)
    }

    /// If the fit to all steps, with `full_errors`, beats the analysis, it may rely on an input that
    /// the analysis dropped. Bisects for the minimum step count that gives an equivalent fit.
    fn find_required_step_count(
        &mut self,
        analysis: &Analysis,
        full_errors: &[f64],
    ) -> Result<usize> {
        let compute_loss = |errors: &[f64]| -> f64 {
            errors.iter().zip(&analysis.weights).map(|(error, weight)| error * weight).sum()
        };
        let mut high = analysis.steps.len();
        let achieved = analysis.steps[high - 1].achieved_error.iter().map(|error| error.value);
        let max_loss = MSE_TOLERANCE_RATIO * compute_loss(full_errors);
        if full_errors.is_empty() || compute_loss(&Vec::from_iter(achieved)) <= max_loss {
            return Ok(analysis.sufficient);
        }
        let mut low = analysis.sufficient.max(1);
        let mut step_count = low;
        while low < high {
            let errors = self.get_or_fit(analysis, step_count)?;
            if errors.is_some_and(|errors| compute_loss(&errors) <= max_loss) {
                high = step_count;
            } else {
                low = step_count + 1;
            }
            step_count = low.midpoint(high);
        }
        Ok(high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Column;
    use rand::RngExt;

    #[test]
    fn reconcile_restores_input_required_by_fit() {
        let mut rng = ml_train::stream(0, 0);
        let [a, b, unrelated, noise]: [Vec<f64>; 4] =
            std::array::from_fn(|_| (0..300).map(|_| rng.random()).collect());
        let y = (0..300).map(|row| 2.0 * a[row] + b[row] + 0.1 * noise[row]).collect();
        let columns = [("a", a), ("b", b), ("unrelated", unrelated), ("y", y)];
        let columns = columns.map(|(name, values)| (name.into(), Column::Numbers(values)));
        let table = Table::from_columns(columns.into()).unwrap();
        let columns = Columns { outputs: vec!["y".into()], ..Columns::default() };
        let dataset = Dataset::from_table(&table, &columns).unwrap();
        let mut analysis =
            crbound::analyse(dataset.theta.as_ref(), dataset.x.as_ref(), &Default::default())
                .unwrap();

        // Simulate an analysis whose error does not decrease after the first step.
        analysis.sufficient = 1;
        analysis.steps[2].achieved_error = analysis.steps[0].achieved_error.clone();
        let fit_inputs = |inputs: Vec<String>| {
            Ok(Some(vec![if inputs.contains(&"b".into()) { 0.001 } else { 0.08 }]))
        };
        let fit_check = FitCache::new(&dataset, &fit_inputs).reconcile(&mut analysis).unwrap();
        assert!(fit_check.needs_more_inputs, "{fit_check:?}");
        assert_eq!(analysis.sufficient, 2);
    }
}
