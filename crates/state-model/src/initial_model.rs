//! The linear model that initializes training: per-fold ridge regression on the filter basis.

use crate::basis::FilterBasis;
use crate::error::Error;
use crate::input_sequence::InputSequence;
use crate::record::Record;
use crate::resampler::DelayedInput;
use faer::{Col, ColRef, Mat};
use ml_train::{Data, Fold, fit_ridge};
use noise_ar::ArNoise;

pub(crate) struct LinearInitialModel {
    pub inputs: InputSequence,
    pub basis: FilterBasis,
    /// The observations, with each one's step index as the only input column.
    pub observations: Data,
    /// The basis features, observations by features.
    pub features: Mat<f64>,
    /// One column per fold: the features' coefficients, then the intercept.
    pub weights: Mat<f64>,
    /// The out-of-fold residuals, multiplied by the square roots of the observations' weights.
    pub residuals: Mat<f64>,
}

impl LinearInitialModel {
    pub fn fit(record: &Record, taps: Vec<DelayedInput>, folds: &[Fold]) -> Result<Self, Error> {
        let inputs = InputSequence::new(taps, record.x.as_ref(), &record.time_deltas);
        let basis = FilterBasis::new(&inputs);
        let steps = Vec::from_iter(record.observed_rows.iter().map(|&row| inputs.row_steps[row]));
        let features = basis.evaluate(&inputs, &steps);
        let prior_std_devs: Col<f64> =
            basis.compute_prior_std_devs().repeat(inputs.taps.len()).into_iter().collect();
        let scaled_data =
            record.observations.with_inputs(&features * prior_std_devs.as_diagonal())?;
        let penalties: Vec<f64> = (0..10).map(|power| 0.15f64.powi(power)).collect();
        let white_noise = ArNoise::white(Mat::identity(1, 1))?.into();
        let ridge_fit = fit_ridge(&scaled_data, &white_noise, folds, &penalties)?;

        let mut weights = ridge_fit.weights;
        for (coefficients, std_dev) in weights.row_iter_mut().zip(prior_std_devs.iter()) {
            coefficients.iter_mut().for_each(|coefficient| *coefficient *= std_dev);
        }
        let mut residuals = record.observations.y() - ridge_fit.predictions;
        record.observations.apply_sqrt_weights(0, residuals.as_mut());
        let step_column = Mat::from_fn(steps.len(), 1, |row, _| steps[row] as f64);
        let observations = record.observations.with_inputs(step_column)?;
        Ok(Self { inputs, basis, observations, features, weights, residuals })
    }

    pub fn coefficients(&self, fold: usize) -> ColRef<'_, f64> {
        self.weights.col(fold).subrows(0, self.features.ncols())
    }

    pub fn intercept(&self, fold: usize) -> f64 {
        self.weights[(self.features.ncols(), fold)]
    }

    /// Returns the output minus the fold-averaged contribution of all inputs except `input`.
    pub fn compute_partial_residuals(&self, input: usize) -> Col<f64> {
        let fold_count = self.weights.ncols() as f64;
        let other_coefficients = Col::from_fn(self.features.ncols(), |feature| {
            let is_excluded = self.inputs.taps[feature / self.basis.len()].input == input;
            if is_excluded { 0.0 } else { self.weights.row(feature).sum() / fold_count }
        });
        self.observations.y().col(0) - &self.features * other_coefficients
    }
}
