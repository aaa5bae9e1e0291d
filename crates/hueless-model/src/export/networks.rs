//! The tables of the ensembles' base models. `hueless_add_networks` reads a linear model as a network
//! without hidden units.

use super::state_space::StateSpaceTables;
use super::syntax::PackedTables;
use super::trees::TreeTables;
use crate::Model;
use crate::model::encoder::{Encoder, Projection};
use crate::model::ensemble::BaseModel;
use crate::model::link::Link;
use crate::model::mean::linear::LinearModel;
use crate::model::mean::network::BoundedNetwork;
use crate::model::mean::{FittedMean, MeanModel};
use crate::model::output_group::OutputGroup;
use faer::{Mat, MatRef};

#[derive(Default)]
pub struct MeanTables {
    pub network_count: usize,
    /// The maximum of a network's input count plus its hidden unit count.
    pub max_width: usize,
    pub networks: PackedTables,
    pub state_space: StateSpaceTables,
    pub trees: TreeTables,
}

/// How a base model's values are added to the outputs.
#[derive(Clone, Copy)]
struct Destination<'a> {
    outputs: &'a [usize],
    link: Link,
    /// The stacking weight divided by the fold count.
    fold_weight: f64,
}

impl MeanTables {
    pub fn new(model: &Model) -> Self {
        let mut tables = Self { max_width: 1, ..Self::default() };
        let is_constant =
            |group: &OutputGroup| model.output_transforms[group.outputs[0]].scale.is_constant();
        for group in model.groups.iter().filter(|group| !is_constant(group)) {
            for member in group.ensemble.active_members() {
                let BaseModel { mean, link, .. } = &member.base_model;
                let fold_weight =
                    member.weight * group.outputs.len() as f64 / mean.column_count() as f64;
                let destination = Destination { outputs: &group.outputs, link: *link, fold_weight };
                tables.add_mean(mean, &model.encoder, destination);
            }
        }
        tables
    }

    fn add_mean(&mut self, mean: &MeanModel, encoder: &Encoder, destination: Destination<'_>) {
        let Destination { outputs, fold_weight, .. } = destination;
        match mean {
            MeanModel::Linear(mean) => self.add_linear_model(mean, destination),
            MeanModel::Networks(mean) => {
                mean.folds.iter().for_each(|fold| self.add_network(fold, destination))
            }
            MeanModel::RandomFeatures(mean) => self.add_network(&mean.network, destination),
            MeanModel::StateSpace(mean) => {
                self.state_space.add(mean, encoder, outputs[0], fold_weight)
            }
            MeanModel::Trees(mean) => {
                self.add_linear_model(&mean.linear, destination);
                self.trees.add(mean, outputs[0], fold_weight);
            }
        }
    }

    fn add_linear_model(&mut self, model: &LinearModel, destination: Destination<'_>) {
        let mut rows = model.feature_columns();
        let inputs = Vec::from_iter(rows.iter().copied().map(Projection::from_column));
        self.add_hidden_layer(&inputs, &[], &[]);
        rows.push(model.coefficients.nrows() - 1);
        let weights = ml_train::select_rows(model.coefficients.as_ref(), &rows);
        self.add_output_layer(weights.as_ref(), destination);
    }

    fn add_network(&mut self, bounded: &BoundedNetwork, destination: Destination<'_>) {
        let BoundedNetwork { inputs, bounds, network } = bounded;
        let architecture = network.architecture();
        let (hidden_weights, output_weights) =
            network.weights().split_at(architecture.hidden_weight_count());
        self.add_hidden_layer(inputs, bounds, hidden_weights);
        let column_count = architecture.output_count();
        let row_count = output_weights.len() / column_count;
        let weights = MatRef::from_column_major_slice(output_weights, row_count, column_count);
        self.add_output_layer(weights, destination);
    }

    fn add_hidden_layer(&mut self, inputs: &[Projection], bounds: &[(f64, f64)], weights: &[f64]) {
        let unit_count = weights.len() / (inputs.len() + 1);
        self.network_count += 1;
        self.max_width = self.max_width.max(inputs.len() + unit_count);
        self.networks.layout.extend([inputs.len(), unit_count]);
        for (index, input) in inputs.iter().enumerate() {
            self.networks.push_projection(input);
            if let Some(&(low, high)) = bounds.get(index).filter(|_| unit_count > 0) {
                self.networks.parameters.extend([low, high]);
            }
        }
        self.networks.parameters.extend(weights);
    }

    /// `weights` has a column for each fold and output.
    fn add_output_layer(&mut self, weights: MatRef<'_, f64>, destination: Destination<'_>) {
        let Destination { outputs, link, fold_weight } = destination;
        // With the identity link, the folds' weights can be summed at export time.
        let column_count = if link == Link::Identity { outputs.len() } else { weights.ncols() };
        let mut sums = Mat::<f64>::zeros(weights.nrows(), column_count);
        for (index, column) in weights.col_iter().enumerate() {
            let mut sum = sums.col_mut(index % column_count);
            sum += column;
        }
        let PackedTables { layout, parameters } = &mut self.networks;
        layout.push(column_count);
        for (index, column) in sums.col_iter().enumerate() {
            layout.push(outputs[index % outputs.len()]);
            parameters.extend(column.iter().copied().chain(encode_link(link)).chain([fold_weight]));
        }
    }
}

/// Returns the parameters of `link` for `hueless_apply_inverse_link`.
pub fn encode_link(link: Link) -> [f64; 2] {
    if let Link::Log { mean, ceiling } = link { [mean, ceiling] } else { [0.0; 2] }
}
