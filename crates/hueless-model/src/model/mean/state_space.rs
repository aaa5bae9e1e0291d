//! A mean that is the output of a state-space model.

use super::interface::FittedMean;
use crate::model::simulator::Simulator;
use faer::{Mat, MatRef};
use std::sync::Arc;

/// Reads the outputs of state-space models from the features that their simulator writes.
#[derive(Clone, Debug, PartialEq)]
pub struct StateSpaceMean {
    /// The simulator, which is shared with the encoder.
    pub simulator: Arc<Simulator>,
    /// The column of the simulator's first feature, which
    /// [`register_simulators`](crate::model::ensemble::Ensemble::register_simulators) sets.
    pub first_column: usize,
}

impl StateSpaceMean {
    /// Wraps `simulator`, which is not yet registered with an encoder.
    pub fn new(simulator: Simulator) -> Self {
        Self { simulator: simulator.into(), first_column: 0 }
    }
}

impl FittedMean for StateSpaceMean {
    fn column_count(&self) -> usize {
        self.simulator.folds.len()
    }

    fn predict_folds(&self, features: MatRef<'_, f64>) -> Mat<f64> {
        let Simulator { terms, folds } = &*self.simulator;
        let mut values = features.subcols(self.first_column + 1, folds.len()).to_owned();
        let is_steady = |&row: &usize| features[(row, self.first_column)] == 0.0;
        for row in (0..features.nrows()).filter(is_steady) {
            let x: Vec<f64> = terms.iter().map(|&term| features[(row, term)]).collect();
            for (value, model) in values.row_mut(row).iter_mut().zip(folds) {
                *value = model.settled(&x);
            }
        }
        values
    }

    fn feature_columns(&self) -> Vec<usize> {
        let simulated = self.first_column..self.first_column + self.simulator.feature_count();
        self.simulator.terms.iter().copied().chain(simulated).collect()
    }

    fn is_valid(&self, output_count: usize, covariance_factor: Option<MatRef<'_, f64>>) -> bool {
        let Simulator { terms, folds } = &*self.simulator;
        output_count == 1
            && covariance_factor.is_none()
            && folds.iter().all(|model| model.parameters().input_count == terms.len())
    }
}
