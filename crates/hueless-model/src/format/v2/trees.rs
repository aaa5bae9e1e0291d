//! Format 2: gradient-boosted trees.

use super::common::to_wire;
use crate::format::ConversionResult;
use crate::format::v1::{self, Matrix, convert_projections};
use crate::model::mean::linear::LinearModel;
use crate::model::mean::trees::{self, Split};
use crate::model::validate::ValidationError;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Tree {
    /// The input and the threshold bin at each depth.
    splits: [(usize, u8); 5],
    leaf_values: [f32; 32],
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BoostedTrees {
    linear_coefficients: Matrix,
    inputs: Vec<v1::Projection>,
    bin_edges: Vec<Vec<f64>>,
    folds: Vec<Vec<Tree>>,
}

impl From<&trees::Tree> for Tree {
    fn from(tree: &trees::Tree) -> Self {
        let splits = tree.splits.map(|split| (split.input, split.threshold_bin));
        Self { splits, leaf_values: tree.leaf_values }
    }
}

impl From<&trees::BoostedTrees> for BoostedTrees {
    fn from(mean: &trees::BoostedTrees) -> Self {
        Self {
            linear_coefficients: mean.linear.coefficients.as_ref().into(),
            inputs: to_wire(&mean.inputs),
            bin_edges: mean.bin_edges.clone(),
            folds: mean.folds.iter().map(|trees| to_wire(trees)).collect(),
        }
    }
}

impl TryFrom<BoostedTrees> for trees::BoostedTrees {
    type Error = ValidationError;

    fn try_from(wire: BoostedTrees) -> ConversionResult<Self> {
        let convert_tree = |tree: &Tree| trees::Tree {
            splits: tree.splits.map(|(input, threshold_bin)| Split { input, threshold_bin }),
            leaf_values: tree.leaf_values,
        };
        Ok(Self {
            linear: LinearModel { coefficients: wire.linear_coefficients.try_into()? },
            inputs: convert_projections(wire.inputs)?,
            bin_edges: wire.bin_edges,
            folds: wire
                .folds
                .iter()
                .map(|trees| trees.iter().map(convert_tree).collect())
                .collect(),
        })
    }
}
