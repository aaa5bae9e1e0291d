//! Gradient-boosted oblivious trees on the terms and their filters, initialized with a linear model.

use crate::config::Mechanism;
use crate::decision::{check_preconditions, log_decision};
use crate::ensemble::learners::{Candidate, Learner, LearnerContext};
use faer::Mat;
use hueless_model::Result;
use hueless_model::findings::ModelForm;
use hueless_model::model::encoder::{Feature, Projection, project_features};
use hueless_model::model::ensemble::BaseModel;
use hueless_model::model::link::Link;
use hueless_model::model::mean::linear::LinearModel;
use hueless_model::model::mean::trees::{
    BoostedTrees, DEPTH, LEAF_COUNT, MAX_BINS, Split, Tree, assign_bins,
};
use hueless_model::model::mean::{FittedMean, MeanModel};
use ml_train::{EarlyStopping, Fold, FoldTrainer};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

/// With fewer rows, a tree's leaves are nearly empty.
const MIN_ROWS: usize = 200;
/// Boosting starts from this fraction of the linear model, so that trees can correct its bias.
const LINEAR_SHRINKAGE: f64 = 0.7;
/// The trees use this many of the fastest filters. With the slowest they could memorize the date.
const TIME_CONSTANT_COUNT: usize = 4;
const LEARNING_RATE: f64 = 0.08;
/// The L2 penalty on a leaf's value, in rows.
const L2_REGULARIZATION: f64 = 20.0;
/// Each split is chosen among this many random features, which decorrelates the trees.
const FEATURES_PER_SPLIT: usize = 8;
/// Splits are chosen on one row in this many, up to `MAX_SPLIT_ROWS`, since adjacent rows are redundant.
const MIN_SPLIT_STRIDE: usize = 3;
const MAX_SPLIT_ROWS: usize = 4000;
/// Every tree slows every prediction, so boosting stops once it gains little.
const EARLY_STOPPING: EarlyStopping =
    EarlyStopping { max_rounds: 30, window_rounds: 3, min_relative_improvement: 0.004 };
const TREES_PER_ROUND: usize = 10;
/// A bin threshold lies only between values that differ by more than this.
const MIN_THRESHOLD_GAP: f64 = 1e-6;

pub struct TreeLearner;

/// Lists the leading terms and, for each of their fast filters, both its output and the term's
/// difference from that.
fn list_inputs(task: &LearnerContext<'_>) -> Vec<Projection> {
    let mut inputs = task.unlagged_inputs();
    for (column, feature) in task.encoder.features().into_iter().enumerate() {
        let (term, sign) = match feature {
            Feature::Filtered { term, time_constant_index, stage: 0 }
                if time_constant_index < TIME_CONSTANT_COUNT =>
            {
                (term, -1.0)
            }
            Feature::Delayed(lag) => (lag.term, 1.0),
            _ => continue,
        };
        if task.leading_terms.contains(&term) {
            inputs.push(Projection::from_column(column));
            inputs.push(Projection { weights: vec![(term, 1.0), (column, sign)] });
        }
    }
    inputs
}

/// Finds bin thresholds near the quantiles of `values`. Each lies midway between two distinct values,
/// so that rounding cannot move a repeated value across it.
fn find_bin_thresholds(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let is_gap = |[lower, upper]: &&[f64; 2]| upper - lower > MIN_THRESHOLD_GAP;
    let find_threshold = |bin: usize| {
        let rank = bin * sorted.len() / MAX_BINS;
        let gap_above = sorted[rank..].array_windows().find(is_gap);
        let &[lower, upper] =
            gap_above.or_else(|| sorted[..=rank].array_windows().rfind(is_gap))?;
        Some(lower.midpoint(upper))
    };
    let mut thresholds: Vec<f64> = (1..MAX_BINS).filter_map(find_threshold).collect();
    thresholds.dedup();
    thresholds
}

/// The binned features, which all folds share.
struct BinnedData<'a> {
    task: &'a LearnerContext<'a>,
    thresholds: &'a [Vec<f64>],
    /// By feature and row.
    bins: Vec<Vec<u8>>,
    /// The features that splits are drawn from, with repeats.
    feature_pool: Vec<usize>,
    weights: Vec<f64>,
}

/// A row used to choose splits, with its weighted residual and its weight.
type SplitSample = (usize, [f32; 2]);

impl BinnedData<'_> {
    /// Finds the best split on `input` at `depth`, given each row's leaf so far. Returns its gain too.
    fn find_best_split(
        &self,
        input: usize,
        samples: &[SplitSample],
        leaves: &[u8],
        depth: usize,
    ) -> (f32, Split) {
        let mut histograms = vec![[[0.0f32; 2]; MAX_BINS]; 1 << depth];
        let bins = &self.bins[input];
        for &(row, [residual, weight]) in samples {
            let sums = &mut histograms[usize::from(leaves[row])][usize::from(bins[row]) % MAX_BINS];
            *sums = [sums[0] + residual, sums[1] + weight];
        }
        let compute_gain = |sum: f32, weight: f32| sum * sum / (weight + L2_REGULARIZATION as f32);
        let mut gains = [0.0; MAX_BINS];
        for cumulative in &mut histograms {
            for bin in 1..MAX_BINS {
                cumulative[bin] = [
                    cumulative[bin][0] + cumulative[bin - 1][0],
                    cumulative[bin][1] + cumulative[bin - 1][1],
                ];
            }
            let [total_sum, total_weight] = cumulative[MAX_BINS - 1];
            for (gain, &[sum, weight]) in gains.iter_mut().zip(&*cumulative) {
                *gain += compute_gain(sum, weight)
                    + compute_gain(total_sum - sum, total_weight - weight);
            }
        }
        let best_bin = (0..self.thresholds[input].len())
            .max_by(|&a, &b| gains[a].total_cmp(&gains[b]))
            .unwrap_or(0);
        (gains[best_bin], Split { input, threshold_bin: best_bin as u8 })
    }
}

struct Booster<'a> {
    data: &'a BinnedData<'a>,
    fold: &'a Fold,
    training_rows: Vec<usize>,
    /// The current prediction of every row.
    predictions: Vec<f64>,
    trees: Vec<Tree>,
    rng: ChaCha8Rng,
}

impl Booster<'_> {
    fn residual(&self, row: usize) -> f64 {
        self.data.task.data.y()[(row, 0)] - self.predictions[row]
    }

    /// Chooses the splits on a subsample, and the leaf values on all training rows.
    fn add_tree(&mut self) {
        let BinnedData { bins, feature_pool, weights, .. } = self.data;
        let row_count = self.training_rows.len();
        let stride = row_count.div_ceil(MAX_SPLIT_ROWS).max(MIN_SPLIT_STRIDE);
        let samples: Vec<SplitSample> = (0..row_count / stride)
            .map(|index| {
                let row = self.training_rows[index * stride + self.rng.random_range(0..stride)];
                (row, [(weights[row] * self.residual(row)) as f32, weights[row] as f32])
            })
            .collect();
        let mut leaves = vec![0; self.predictions.len()];
        let mut splits = [Split::default(); DEPTH];
        for (depth, split) in splits.iter_mut().enumerate() {
            let features = (0..FEATURES_PER_SPLIT)
                .map(|_| feature_pool[self.rng.random_range(0..feature_pool.len())]);
            let candidates =
                features.map(|input| self.data.find_best_split(input, &samples, &leaves, depth));
            *split = candidates
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .expect("FEATURES_PER_SPLIT is positive")
                .1;
            split.apply(bins, &mut leaves);
        }
        let mut leaf_sums = [(0.0, L2_REGULARIZATION); LEAF_COUNT];
        for &row in &self.training_rows {
            let (sum, weight) = &mut leaf_sums[usize::from(leaves[row])];
            *sum += weights[row] * self.residual(row);
            *weight += weights[row];
        }
        let tree = Tree {
            splits,
            leaf_values: leaf_sums.map(|(sum, weight)| (LEARNING_RATE * sum / weight) as f32),
        };
        tree.add_leaf_values(&leaves, &mut self.predictions);
        self.trees.push(tree);
    }
}

impl FoldTrainer for Booster<'_> {
    /// The tree count, and the predictions of the validation rows.
    type Model = (usize, Vec<f64>);

    fn train_round(&mut self) -> std::result::Result<bool, ml_train::Error> {
        if self.data.task.report_progress().is_break() {
            return Err(ml_train::Error::Cancelled);
        }
        (0..TREES_PER_ROUND).for_each(|_| self.add_tree());
        Ok(true)
    }

    fn evaluate(&mut self) -> (Self::Model, f64) {
        let rows = self.fold.held_out_rows();
        let squared_errors =
            rows.clone().map(|row| self.data.weights[row] * self.residual(row).powi(2));
        ((self.trees.len(), rows.map(|row| self.predictions[row]).collect()), squared_errors.sum())
    }
}

/// Returns the shrunk white-noise linear model with the most features, and whether it has filters.
fn find_initial_model(linear: &[Candidate]) -> Option<(LinearModel, bool)> {
    linear.iter().rev().find_map(|candidate| match &candidate.model.mean {
        MeanModel::Linear(model) if !candidate.is_whitened => Some((
            LinearModel { coefficients: &model.coefficients * LINEAR_SHRINKAGE },
            candidate.has_input_dynamics,
        )),
        _ => None,
    })
}

impl Learner for TreeLearner {
    fn name(&self) -> &'static str {
        "boosted trees"
    }

    fn mechanism(&self) -> Option<Mechanism> {
        Some(Mechanism::TreeMembers)
    }

    fn fit_candidates(
        &self,
        task: &LearnerContext<'_>,
        linear: &[Candidate],
    ) -> Result<Vec<Candidate>> {
        let row_count = task.data.row_count();
        let is_applicable = check_preconditions(
            self.name(),
            [("automatic hidden and decay", task.has_default_hyperparameters())],
        ) && log_decision(
            "try boosted trees (row count)",
            row_count as f64,
            MIN_ROWS as f64,
            row_count >= MIN_ROWS,
        );
        let Some((initial_model, has_input_dynamics)) =
            find_initial_model(linear).filter(|_| is_applicable)
        else {
            return Ok(Vec::new());
        };
        let inputs = list_inputs(task);
        let x = project_features(&inputs, task.data.x());
        let thresholds: Vec<_> =
            (0..x.ncols()).map(|input| find_bin_thresholds(x.col_as_slice(input))).collect();
        // Unlagged inputs are listed twice, so that they are drawn twice as often as filtered ones.
        let features = (0..task.leading_terms.len()).chain(0..inputs.len());
        let feature_pool: Vec<usize> =
            features.filter(|&input| !thresholds[input].is_empty()).collect();
        if feature_pool.is_empty() {
            return Ok(Vec::new());
        }
        let weights = (0..row_count).map(|row| task.data.row_weight(row)).collect();
        let data = BinnedData {
            task,
            thresholds: &thresholds,
            bins: assign_bins(&thresholds, &x),
            feature_pool,
            weights,
        };
        let initial_predictions = initial_model.predict_folds(task.data.x());
        let make_booster = |(index, fold)| Booster {
            data: &data,
            fold,
            training_rows: Fold::training_rows(fold, row_count),
            predictions: initial_predictions.col_as_slice(index).to_vec(),
            trees: Vec::new(),
            rng: ml_train::stream(task.context.options.seed, 2 + index as u64),
        };
        let mut boosters: Vec<_> = task.folds.iter().enumerate().map(make_booster).collect();
        let result = EARLY_STOPPING.run(&mut boosters)?;

        let mut predictions = Mat::zeros(row_count, 1);
        let mut folds = Vec::new();
        for (mut booster, (tree_count, fold_predictions)) in boosters.into_iter().zip(result.models)
        {
            for (row, value) in booster.fold.held_out_rows().zip(fold_predictions) {
                predictions[(row, 0)] = value;
            }
            booster.trees.truncate(tree_count);
            folds.push(booster.trees);
        }
        let mean = MeanModel::Trees(BoostedTrees {
            linear: initial_model,
            inputs,
            bin_edges: thresholds,
            folds,
        });
        let model = BaseModel { mean, link: Link::Identity, covariance_factor: None };
        Ok(vec![Candidate {
            form: ModelForm::Trees,
            is_whitened: false,
            has_input_dynamics,
            model,
            predictions,
        }])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thresholds_lie_between_distinct_values() {
        let values =
            Vec::from_iter((0..900).map(|row| f64::from(row % 3) + 1e-9 * f64::from(row % 2)));
        let thresholds = find_bin_thresholds(&values);
        assert_eq!(thresholds.len(), 2, "{thresholds:?}");
        assert!(
            (thresholds[0] - 0.5).abs() < 1e-8 && (thresholds[1] - 1.5).abs() < 1e-8,
            "{thresholds:?}"
        );
        assert_eq!(find_bin_thresholds(&[2.0; 300]), [0.0; 0]);
    }
}
