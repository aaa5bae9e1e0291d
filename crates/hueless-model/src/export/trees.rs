//! The tables that `hueless_add_trees` reads.

use super::Define;
use super::syntax::{PackedTables, format_array};
use crate::model::mean::trees::{BoostedTrees, DEPTH};
use std::fmt;

#[derive(Default)]
pub struct TreeTables {
    forest_count: usize,
    max_input_count: usize,
    tables: PackedTables,
    leaf_values: Vec<FloatLiteral>,
}

impl TreeTables {
    /// Appends the trees of `mean`, without its linear model. Each adds `fold_weight` times its leaf
    /// value to `output`.
    pub fn add(&mut self, mean: &BoostedTrees, output: usize, fold_weight: f64) {
        let trees = mean.folds.iter().flatten();
        self.forest_count += 1;
        self.max_input_count = self.max_input_count.max(mean.inputs.len());
        self.tables.layout.extend([output, mean.inputs.len(), trees.clone().count()]);
        self.tables.parameters.push(fold_weight);
        for (input, edges) in mean.inputs.iter().zip(&mean.bin_edges) {
            self.tables.push_projection(input);
            self.tables.layout.push(edges.len());
            self.tables.parameters.extend(edges);
        }
        for tree in trees {
            for split in tree.splits {
                self.tables.layout.extend([split.input, usize::from(split.threshold_bin)]);
            }
            self.leaf_values.extend(tree.leaf_values.map(FloatLiteral));
        }
    }

    pub fn defines(&self) -> [Define; 3] {
        [("FORESTS", self.forest_count), ("FOREST_WIDTH", self.max_input_count), ("DEPTH", DEPTH)]
    }

    pub fn to_source(&self) -> String {
        self.tables.to_source("forest")
            + &format_array("float", "hueless_leaf_values", &self.leaf_values)
    }
}

/// A value whose `Debug` form is a literal of C's `float`.
struct FloatLiteral(f32);

impl fmt::Debug for FloatLiteral {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}f", self.0)
    }
}
