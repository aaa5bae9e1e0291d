//! A mean that is a linear model plus gradient-boosted trees.
//!
//! The trees are oblivious: all nodes at one depth share a split, so the splits' outcomes are the
//! bits of the leaf index, and evaluation needs no branches.

use super::interface::FittedMean;
use super::linear::LinearModel;
use crate::model::encoder::{Projection, project_features};
use faer::{Mat, MatRef};

/// The depth of every tree.
pub const DEPTH: usize = 5;
/// The leaf count of every tree.
pub const LEAF_COUNT: usize = 1 << DEPTH;
/// The maximum bin count of an input, which has one bin edge fewer.
pub const MAX_BINS: usize = 32;

/// The test of whether an input's bin is above a threshold.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Split {
    /// The index of the input.
    pub input: usize,
    /// The highest bin that goes to the left child.
    pub threshold_bin: u8,
}

impl Split {
    /// Replaces each row's node index in `nodes` with its child's. `bins` is indexed by input and row.
    pub fn apply(self, bins: &[Vec<u8>], nodes: &mut [u8]) {
        for (node, &bin) in nodes.iter_mut().zip(&bins[self.input]) {
            *node = 2 * *node + u8::from(bin > self.threshold_bin);
        }
    }
}

/// An oblivious decision tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    /// The split at each depth.
    pub splits: [Split; DEPTH],
    /// The value of each leaf.
    pub leaf_values: [f32; LEAF_COUNT],
}

impl Tree {
    /// Adds the value of each row's leaf in `leaves` to `sums`.
    pub fn add_leaf_values(&self, leaves: &[u8], sums: &mut [f64]) {
        for (sum, &leaf) in sums.iter_mut().zip(leaves) {
            *sum += f64::from(self.leaf_values[usize::from(leaf) % LEAF_COUNT]);
        }
    }
}

/// A linear model plus gradient-boosted trees, for each fold.
#[derive(Clone, Debug, PartialEq)]
pub struct BoostedTrees {
    /// The initial model. It extrapolates beyond the training data, where the trees are constant.
    pub linear: LinearModel,
    /// The projection of each of the trees' inputs.
    pub inputs: Vec<Projection>,
    /// The ascending bin edges of each input.
    pub bin_edges: Vec<Vec<f64>>,
    /// The trees of each fold.
    pub folds: Vec<Vec<Tree>>,
}

/// Returns, by input and row, the number of `bin_edges` below the value in `x` (rows by inputs).
pub fn assign_bins(bin_edges: &[Vec<f64>], x: &Mat<f64>) -> Vec<Vec<u8>> {
    let bin_input = |(input, edges): (usize, &Vec<f64>)| {
        let find_bin = |value: &f64| edges.partition_point(|edge| edge < value) as u8;
        x.col_as_slice(input).iter().map(find_bin).collect()
    };
    bin_edges.iter().enumerate().map(bin_input).collect()
}

impl FittedMean for BoostedTrees {
    fn column_count(&self) -> usize {
        self.folds.len()
    }

    fn predict_folds(&self, features: MatRef<'_, f64>) -> Mat<f64> {
        let bins = assign_bins(&self.bin_edges, &project_features(&self.inputs, features));
        let mut values = self.linear.predict_folds(features);
        let mut leaves = vec![0; features.nrows()];
        for (fold, trees) in self.folds.iter().enumerate() {
            for tree in trees {
                leaves.fill(0);
                tree.splits.iter().for_each(|split| split.apply(&bins, &mut leaves));
                tree.add_leaf_values(&leaves, values.col_as_slice_mut(fold));
            }
        }
        values
    }

    fn feature_columns(&self) -> Vec<usize> {
        let tree_columns = self.inputs.iter().flat_map(Projection::columns);
        tree_columns.chain(self.linear.feature_columns()).collect()
    }

    fn is_valid(&self, output_count: usize, covariance_factor: Option<MatRef<'_, f64>>) -> bool {
        let are_valid_edges = |edges: &Vec<f64>| {
            edges.len() < MAX_BINS && edges.is_sorted() && edges.iter().all(|edge| edge.is_finite())
        };
        let is_valid_tree = |tree: &Tree| {
            tree.leaf_values.iter().all(|value| value.is_finite())
                && tree.splits.iter().all(|split| {
                    let edges = self.bin_edges.get(split.input);
                    edges.is_some_and(|edges| usize::from(split.threshold_bin) < edges.len())
                })
        };
        output_count == 1
            && covariance_factor.is_none()
            && self.linear.is_valid(1, None)
            && self.linear.column_count() == self.folds.len()
            && self.bin_edges.len() == self.inputs.len()
            && self.bin_edges.iter().all(are_valid_edges)
            && self.folds.iter().flatten().all(is_valid_tree)
    }
}
