//! The achieved error: at each step, the cross-validated error of the better of linear regression
//! and a small network on the whitened inputs.

use crate::algebra::{compute_innovations, dot, mean, select_columns, select_rows};
use crate::blocks::Blocks;
use crate::scaling::{Scaling, clip_and_standardize};
use crate::{Error, Options};
use faer::{Mat, MatRef};
use ml_train::{Data, Estimator, Iteration, Starts, fit, fit_from, predict, stream};
use mlp_core::{Architecture, Network};
use rayon::prelude::*;
use std::sync::Arc;

pub const ESTIMATOR_FOLD_COUNT: usize = 4;
const MAX_TRAINING_ROWS: usize = 16_000;
const MAX_UNITS: usize = 12;
/// The unit count is reduced to keep the hidden units' weights within this limit.
const MAX_WEIGHTS: usize = 170;
const MIN_ROWS_PER_WEIGHT: usize = 8;
const MAX_ITERATIONS: usize = 25;
/// The out-of-fold deviance reduction that a new estimator needs, beyond the selection penalty.
const MIN_DEVIANCE_REDUCTION: f64 = 6.0;
/// Estimators are trained at each of this many initial steps. Later they are retrained only after
/// the input count grows by a quarter, and networks only while they outperform linear regression.
const DENSE_STEP_COUNT: usize = 20;
/// The approximate number of (target, step) pairs at which networks are trained. Beyond it, and in
/// the later steps of a long order, some steps get only a linear regression.
const NETWORK_BUDGET: usize = 60;

/// One target's out-of-fold squared errors, after each step.
pub struct ErrorPath {
    /// The per-row squared errors of each accepted estimator, starting with the constant mean.
    squared_errors: Vec<Vec<f64>>,
    /// The index in `squared_errors` of the estimator in use after 0, 1, 2, … steps.
    estimator_indices: Vec<usize>,
    /// The out-of-fold residuals of the last accepted estimator.
    pub residuals: Vec<f64>,
}

impl ErrorPath {
    pub fn squared_errors_after(&self, step_count: usize) -> &[f64] {
        &self.squared_errors[self.estimator_indices[step_count]]
    }
}

/// The rows and whitened inputs of one fold.
struct FoldData {
    training_rows: Vec<usize>,
    validation_rows: Vec<usize>,
    /// The innovations of the ordered inputs, so that each step only appends columns.
    z: Arc<Mat<f64>>,
    /// The number of columns of `z` in use at each step.
    column_counts: Vec<usize>,
}

struct PathTrainer<'a> {
    folds: Vec<FoldData>,
    /// The number of inputs from which the order was selected.
    candidate_count: usize,
    target_count: usize,
    blocks: &'a Blocks,
    options: &'a Options<'a>,
}

/// Returns the nonzero innovations of the inputs of `steps`, and the column count after each step.
fn whiten_steps(x: MatRef<'_, f64>, steps: &[Vec<usize>]) -> (Arc<Mat<f64>>, Vec<usize>) {
    let standardized = clip_and_standardize(select_columns(x, &steps.concat()).as_ref());
    let z = compute_innovations(standardized.as_ref());
    let nonzero_columns = Vec::from_iter((0..z.ncols()).filter(|&j| z.col(j).norm_max() > 0.0));
    let mut end = 0;
    let count_columns = |step: &Vec<usize>| {
        end += step.len();
        nonzero_columns.partition_point(|&column| column < end)
    };
    (select_columns(z.as_ref(), &nonzero_columns).into(), steps.iter().map(count_columns).collect())
}

/// Returns one path per target. `orders` holds either one order for all folds, or one per fold.
pub fn compute_error_paths(
    theta: MatRef<'_, f64>,
    x: MatRef<'_, f64>,
    orders: &[Vec<Vec<usize>>],
    blocks: &Blocks,
    options: &Options<'_>,
) -> Result<Vec<ErrorPath>, Error> {
    let whitened: Vec<_> = orders.iter().map(|steps| whiten_steps(x, steps)).collect();
    let (sample_rows, sample_blocks) = blocks.subsample(MAX_TRAINING_ROWS);
    let build_fold = |(fold, validation_rows): (usize, Vec<usize>)| {
        let (z, column_counts) = whitened[fold % whitened.len()].clone();
        let indices = sample_blocks.list_training_rows(fold, ESTIMATOR_FOLD_COUNT);
        let training_rows = indices.iter().map(|&index| sample_rows[index]).collect();
        FoldData { training_rows, validation_rows, z, column_counts }
    };
    let validation_rows = blocks.list_validation_rows(ESTIMATOR_FOLD_COUNT);
    let folds = validation_rows.into_iter().enumerate().map(build_fold).collect();
    let (candidate_count, target_count) = (x.ncols(), theta.ncols());
    let trainer = PathTrainer { folds, candidate_count, target_count, blocks, options };
    (0..target_count)
        .into_par_iter()
        .map(|target| trainer.compute_path(theta.subcols(target, 1)))
        .collect()
}

impl PathTrainer<'_> {
    fn compute_path(&self, target: MatRef<'_, f64>) -> Result<ErrorPath, Error> {
        let scaling = Scaling::fit_standard(target);
        let (y, std_dev) = (scaling.apply(target), scaling.columns[0].std_dev);
        let (low, high) = (y.col(0).min().unwrap_or(0.0), y.col(0).max().unwrap_or(0.0));
        let compute_residuals = |networks: &[Network]| {
            let mut residuals = vec![0.0; y.nrows()];
            for (network, fold) in networks.iter().zip(&self.folds) {
                let columns = fold.z.subcols(0, network.architecture().input_count());
                let fitted = predict(network, select_rows(columns, &fold.validation_rows).as_ref());
                for (&row, fitted) in fold.validation_rows.iter().zip(fitted.col(0).iter()) {
                    residuals[row] = (y[(row, 0)] - fitted.clamp(low, high)) * std_dev;
                }
            }
            residuals
        };
        let train_folds = |step: usize, max_units: usize, previous: &[Network]| {
            (0..ESTIMATOR_FOLD_COUNT)
                .into_par_iter()
                .map(|fold| self.train_network(&y, fold, step, max_units, previous.get(fold)))
                .collect::<Result<Vec<_>, Error>>()
        };
        let count_columns =
            |step: usize| self.folds.iter().map(|fold| fold.column_counts[step]).sum::<usize>();

        let residuals: Vec<f64> = y.col(0).iter().map(|y| y * std_dev).collect();
        let squared_errors = vec![square_each(&residuals)];
        let mut path = ErrorPath { squared_errors, estimator_indices: vec![0], residuals };
        let (mut networks, mut is_nonlinear) = (Vec::new(), false);
        let (mut trained_column_count, mut accepted_step_count, mut steps_since_network) =
            (0, 0, 0);
        let step_count = self.folds[0].column_counts.len();
        let stride =
            (self.target_count * step_count.min(DENSE_STEP_COUNT)).div_ceil(NETWORK_BUDGET);
        for step in 0..step_count {
            let column_count = count_columns(step);
            let is_early = step < DENSE_STEP_COUNT;
            let has_all_columns = column_count == count_columns(step_count - 1);
            let should_train =
                is_early || 4 * column_count >= 5 * trained_column_count || has_all_columns;
            if should_train && column_count > trained_column_count && high > low {
                trained_column_count = column_count;
                let mut residuals = compute_residuals(&train_folds(step, 0, &[])?);
                let mut is_network_better = false;
                steps_since_network += 1;
                let is_thinned = step_count > DENSE_STEP_COUNT && is_early;
                let interval = if is_thinned { stride.max(step / 4) } else { stride };
                if (steps_since_network >= interval || has_all_columns)
                    && (is_early || is_nonlinear)
                {
                    steps_since_network = 0;
                    networks = train_folds(step, MAX_UNITS, &networks)?;
                    let network_residuals = compute_residuals(&networks);
                    if dot(&network_residuals, &network_residuals) < dot(&residuals, &residuals) {
                        (residuals, is_network_better) = (network_residuals, true);
                    }
                }
                let squared_errors = square_each(&residuals);
                let current = &path.squared_errors[path.squared_errors.len() - 1];
                if self.is_improvement(current, &squared_errors, step + 1 - accepted_step_count) {
                    path.squared_errors.push(squared_errors);
                    path.residuals = residuals;
                    (accepted_step_count, is_nonlinear) = (step + 1, is_network_better);
                }
            }
            path.estimator_indices.push(path.squared_errors.len() - 1);
        }
        Ok(path)
    }

    /// Returns whether the `new` squared errors are below the `old` by more than selecting the best
    /// `added_count` irrelevant inputs would explain. If not, the old estimator remains valid,
    /// because an estimator may ignore inputs.
    fn is_improvement(&self, old: &[f64], new: &[f64], added_count: usize) -> bool {
        let reductions: Vec<f64> = old.iter().zip(new).map(|(old, new)| old - new).collect();
        let deviance_reduction = old.len() as f64 * (mean(old) / mean(new)).ln();
        // The i-th best of p irrelevant inputs reduces the in-sample deviance by about 2 ln(p / i).
        // Cross-validation removes 2 of that.
        let selection_penalty: f64 = (1..=added_count)
            .map(|rank| (2.0 * (self.candidate_count as f64 / rank as f64).ln() - 2.0).max(0.0))
            .sum();
        mean(&reductions) > self.blocks.estimate_standard_error(&reductions)
            && deviance_reduction > MIN_DEVIANCE_REDUCTION + selection_penalty
    }

    fn train_network(
        &self,
        y: &Mat<f64>,
        fold: usize,
        step: usize,
        max_units: usize,
        previous: Option<&Network>,
    ) -> Result<Network, Error> {
        let FoldData { training_rows: rows, z, column_counts, .. } = &self.folds[fold];
        let input_count = column_counts[step];
        let max_weights = MAX_WEIGHTS.min(rows.len() / MIN_ROWS_PER_WEIGHT);
        let unit_count = (max_weights / (input_count + 2)).min(max_units);
        let architecture = Architecture::perceptron(input_count, &[unit_count], 1)
            .map_err(ml_train::Error::from)?
            .with_linear_term();
        let z = select_rows(z.subcols(0, input_count), rows);
        let data = Data::regular(z.as_ref(), select_rows(y.as_ref(), rows).as_ref())?;
        let callback = |_: Iteration<'_>| self.options.report_progress("training estimators");
        let options = ml_train::Options {
            max_iterations: MAX_ITERATIONS,
            tolerance: (2e-4 * rows.len() as f64).max(0.3),
            callback: Some(&callback),
            ..Default::default()
        };
        let seed = self.options.seed.wrapping_add(fold as u64);
        let result = match previous {
            None => fit(&data, &architecture, &Estimator::Ols, Starts { count: 1, seed }, &options),
            Some(previous) => {
                let mut rng = stream(seed, 1 + input_count as u64);
                let mut initial = Network::random(architecture, &mut rng);
                transfer_weights(&mut initial, previous);
                fit_from(&data, initial, &Estimator::Ols, &options)
            }
        };
        Ok(result?.parameters.network)
    }
}

fn square_each(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| value * value).collect()
}

/// Warm-starts `network` with the linear term and the largest units of `previous`, which has fewer
/// inputs. A third of the units stay random, because weight decay may have zeroed the units that
/// the new inputs need.
fn transfer_weights(network: &mut Network, previous: &Network) {
    let get_counts = |network: &Network| {
        (network.architecture().input_count(), network.architecture().unit_count())
    };
    let (input_count, unit_count) = get_counts(network);
    let (old_input_count, old_unit_count) = get_counts(previous);
    let (old_hidden, old_output) =
        previous.weights().split_at(old_unit_count * (old_input_count + 1));
    let (hidden, output) = network.weights_mut().split_at_mut(unit_count * (input_count + 1));
    let copy_padded = |new: &mut [f64], old: &[f64]| {
        new.fill(0.0);
        new[..old_input_count].copy_from_slice(&old[..old_input_count]);
        new[input_count] = old[old_input_count];
    };
    output[..unit_count].iter_mut().for_each(|weight| *weight *= 0.1);
    copy_padded(&mut output[unit_count..], &old_output[old_unit_count..]);
    let mut ranked_units = Vec::from_iter(0..old_unit_count);
    ranked_units.sort_by(|&a, &b| old_output[b].abs().total_cmp(&old_output[a].abs()));
    for (unit, &old_unit) in ranked_units.iter().take(2 * unit_count / 3).enumerate() {
        copy_padded(
            &mut hidden[unit * (input_count + 1)..][..input_count + 1],
            &old_hidden[old_unit * (old_input_count + 1)..],
        );
        output[unit] = old_output[old_unit];
    }
}
