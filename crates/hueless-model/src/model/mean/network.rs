//! A mean that is a small network, or one network per fold.

use super::interface::FittedMean;
use crate::model::encoder::{Projection, project_features};
use crate::stats::{is_finite_non_negative, min_max};
use faer::{Mat, MatRef};
use mlp_core::{Block, Network, split_into_blocks};

/// Each input is clamped to this fraction of its training range beyond that range.
const CLAMP_MARGIN: f64 = 0.1;

/// A network whose inputs are clamped projections of the features.
#[derive(Clone, Debug, PartialEq)]
pub struct BoundedNetwork {
    /// The projection of each input.
    pub inputs: Vec<Projection>,
    /// The bounds of each input, which prevent extrapolation far beyond the training data.
    pub bounds: Vec<(f64, f64)>,
    /// The network.
    pub network: Network,
}

impl BoundedNetwork {
    /// Takes the bounds from `x`, the values of `inputs` in the training rows.
    pub fn new(inputs: Vec<Projection>, network: Network, x: MatRef<'_, f64>) -> Self {
        let add_margin = |(low, high): (f64, f64)| {
            (low - CLAMP_MARGIN * (high - low), high + CLAMP_MARGIN * (high - low))
        };
        let bounds =
            x.col_iter().map(|column| add_margin(min_max(column.iter().copied()))).collect();
        Self { inputs, bounds, network }
    }

    fn compute_clamped_inputs(&self, features: MatRef<'_, f64>) -> Mat<f64> {
        let mut x = project_features(&self.inputs, features);
        for (input, &(low, high)) in self.bounds.iter().enumerate() {
            for value in x.col_as_slice_mut(input) {
                *value = value.max(low).min(high);
            }
        }
        x
    }
}

impl FittedMean for BoundedNetwork {
    fn column_count(&self) -> usize {
        self.network.architecture().output_count()
    }

    fn predict_folds(&self, features: MatRef<'_, f64>) -> Mat<f64> {
        self.network.predict(self.compute_clamped_inputs(features).as_ref())
    }

    fn feature_columns(&self) -> Vec<usize> {
        self.inputs.iter().flat_map(Projection::columns).collect()
    }

    fn is_valid(&self, output_count: usize, covariance_factor: Option<MatRef<'_, f64>>) -> bool {
        let architecture = self.network.architecture();
        architecture.input_count() == self.inputs.len()
            && self.bounds.len() == self.inputs.len()
            && self.bounds.iter().all(|(low, high)| is_finite_non_negative(high - low))
            && covariance_factor.is_none_or(|factor| {
                (factor.nrows(), output_count)
                    == (architecture.weight_count(), architecture.output_count())
            })
    }

    /// The unclamped prediction is equally plausible, so its squared distance is added to the variance.
    fn compute_variance(
        &self,
        covariance_factor: MatRef<'_, f64>,
        features: MatRef<'_, f64>,
        values: MatRef<'_, f64>,
    ) -> Mat<f64> {
        let x = project_features(&self.inputs, features);
        let mut variance =
            ml_train::predict_mean_variance(&self.network, covariance_factor, x.as_ref());
        faer::zip!(&mut variance, &self.network.predict(x.as_ref()), values).for_each(
            |faer::unzip!(variance, unclamped, clamped)| *variance += (unclamped - clamped).powi(2),
        );
        variance
    }

    fn compute_sum_gradient(
        &self,
        features: MatRef<'_, f64>,
        coefficients: MatRef<'_, f64>,
    ) -> Mat<f64> {
        let x = self.compute_clamped_inputs(features);
        let (architecture, weights) = (self.network.architecture(), self.network.weights());
        let output_count = architecture.output_count();
        let mut workspace = Block::new(architecture);
        let mut gradient = Mat::zeros(weights.len(), output_count);
        for rows in split_into_blocks(0..x.nrows()) {
            workspace.forward(weights, x.get(rows.clone(), ..));
            for output in 0..output_count {
                let mut adjoint = Mat::zeros(rows.len(), output_count);
                adjoint.col_mut(output).copy_from(coefficients.get(rows.clone(), output));
                workspace.add_gradient(
                    weights,
                    adjoint.as_ref(),
                    gradient.col_as_slice_mut(output),
                );
            }
        }
        gradient
    }
}

/// One network per cross-validation fold.
#[derive(Clone, Debug, PartialEq)]
pub struct FoldNetworks {
    /// The networks. There is one if the model was not cross-validated.
    pub folds: Vec<BoundedNetwork>,
}

impl FittedMean for FoldNetworks {
    fn column_count(&self) -> usize {
        self.folds.iter().map(FittedMean::column_count).sum()
    }

    fn predict_folds(&self, features: MatRef<'_, f64>) -> Mat<f64> {
        let mut values = self.folds[0].predict_folds(features);
        let output_count = values.ncols();
        values.resize_with(features.nrows(), self.column_count(), |_, _| 0.0);
        for (fold, network) in self.folds.iter().enumerate().skip(1) {
            (values.subcols_mut(fold * output_count, output_count))
                .copy_from(network.predict_folds(features));
        }
        values
    }

    fn feature_columns(&self) -> Vec<usize> {
        self.folds.iter().flat_map(FittedMean::feature_columns).collect()
    }

    fn is_valid(&self, output_count: usize, covariance_factor: Option<MatRef<'_, f64>>) -> bool {
        let is_valid_fold = |fold: &BoundedNetwork| {
            fold.column_count() == output_count && fold.is_valid(output_count, None)
        };
        self.folds.iter().all(is_valid_fold)
            && self
                .folds
                .first()
                .is_some_and(|first| first.is_valid(output_count, covariance_factor))
    }

    fn compute_variance(
        &self,
        covariance_factor: MatRef<'_, f64>,
        features: MatRef<'_, f64>,
        values: MatRef<'_, f64>,
    ) -> Mat<f64> {
        self.folds[0].compute_variance(covariance_factor, features, values)
    }

    fn compute_sum_gradient(
        &self,
        features: MatRef<'_, f64>,
        coefficients: MatRef<'_, f64>,
    ) -> Mat<f64> {
        self.folds[0].compute_sum_gradient(features, coefficients)
    }
}
