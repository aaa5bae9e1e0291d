//! The paper's signal model: one multilayer perceptron from the targets to all inputs.

use crate::error::check_dataset;
use crate::scaling::Scaling;
use crate::{Error, SignalModel};
use constructive::{NoiseSearch, grow};
use faer::{Mat, MatRef};
use ml_train::{Data, Decay, Estimator, IterationCallback, Options, Starts};
use mlp_core::{Architecture, Network};

const MAX_WEIGHTS: usize = 600;
const MAX_UNITS: usize = 24;
/// The hidden units added to the size that the evidence selects.
const EXTRA_UNITS: usize = 3;
/// The decay that maximizes the evidence would shrink the derivatives, and so inflate the bounds.
const WEIGHT_DECAY: Decay = Decay::Fixed(0.1);

/// A tanh network on standardized data, trained by least squares with light weight decay.
#[derive(Clone, Debug)]
pub struct Perceptron {
    target_scaling: Scaling,
    input_scaling: Scaling,
    network: Network,
}

impl Perceptron {
    /// Regresses `x` (rows by inputs) on `theta` (rows by targets), with hidden layers of
    /// `hidden_sizes` units.
    pub fn fit(
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        hidden_sizes: &[usize],
        seed: u64,
    ) -> Result<Self, Error> {
        let architecture = Architecture::perceptron(theta.ncols(), hidden_sizes, x.ncols());
        Self::fit_with(theta, x, |data| train_from_scratch(data, &architecture?, seed, None))
    }

    /// Fits one hidden layer plus a linear term. The layer has three more units than constructive
    /// training selects by the evidence, because derivatives need more flexibility than values.
    pub fn fit_constructive(
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        seed: u64,
        callback: Option<IterationCallback<'_>>,
    ) -> Result<Self, Error> {
        let linear_weight_count = (theta.ncols() + 1) * x.ncols();
        let weights_per_unit = theta.ncols() + 1 + x.ncols();
        let max_units = MAX_WEIGHTS.saturating_sub(linear_weight_count) / weights_per_unit;
        if max_units == 0 {
            let weight_count = linear_weight_count + weights_per_unit;
            return Err(Error::TooManyWeights { weight_count, limit: MAX_WEIGHTS });
        }
        let defaults = constructive::Options::default();
        let options = constructive::Options {
            noise: NoiseSearch::Fixed(Estimator::Ols),
            max_units: max_units.min(MAX_UNITS),
            training: Options { callback, ..defaults.training },
            seed,
            ..defaults
        };
        Self::fit_with(theta, x, |data| {
            let network = grow(data, &options)?.fit.parameters.network;
            let unit_count =
                (network.architecture().unit_count() + EXTRA_UNITS).min(options.max_units);
            train_from_scratch(
                data,
                &network.architecture().with_unit_count(unit_count),
                seed,
                callback,
            )
        })
    }

    /// Returns the model refitted to `theta` and `x`, warm-started from the current weights.
    pub(crate) fn refit(
        &self,
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        callback: IterationCallback<'_>,
    ) -> Result<Self, Error> {
        let (theta, x) = (self.target_scaling.apply(theta), self.input_scaling.apply(x));
        let data = Data::regular(theta.as_ref(), x.as_ref())?;
        let options = Options {
            max_iterations: 8,
            tolerance: 0.1,
            decay: WEIGHT_DECAY,
            callback: Some(callback),
            ..Options::default()
        };
        let fit = ml_train::fit_from(&data, self.network.clone(), &Estimator::Ols, &options)?;
        Ok(Self { network: fit.parameters.network, ..self.clone() })
    }

    fn fit_with(
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        train: impl FnOnce(&Data) -> Result<Network, ml_train::Error>,
    ) -> Result<Self, Error> {
        check_dataset(theta, x, theta.ncols() + 2)?;
        let (target_scaling, input_scaling) =
            (Scaling::fit_standard(theta), Scaling::fit_standard(x));
        let (theta, x) = (target_scaling.apply(theta), input_scaling.apply(x));
        let network = train(&Data::regular(theta.as_ref(), x.as_ref())?)?;
        Ok(Self { target_scaling, input_scaling, network })
    }

    /// Returns the number of hidden units.
    pub fn unit_count(&self) -> usize {
        self.network.architecture().unit_count()
    }
}

fn train_from_scratch(
    data: &Data,
    architecture: &Architecture,
    seed: u64,
    callback: Option<IterationCallback<'_>>,
) -> Result<Network, ml_train::Error> {
    let options = Options {
        max_iterations: 100,
        tolerance: 0.01,
        decay: WEIGHT_DECAY,
        callback,
        ..Options::default()
    };
    let starts = Starts { count: 1, seed };
    Ok(ml_train::fit(data, architecture, &Estimator::Ols, starts, &options)?.parameters.network)
}

impl SignalModel for Perceptron {
    fn input_count(&self) -> usize {
        self.input_scaling.columns.len()
    }

    fn target_count(&self) -> usize {
        self.target_scaling.columns.len()
    }

    fn compute_signal(&self, theta: MatRef<'_, f64>) -> Mat<f64> {
        let standardized = self.network.predict(self.target_scaling.apply(theta).as_ref());
        self.input_scaling.apply_inverse(standardized.as_ref())
    }

    fn compute_jacobian(&self, theta: MatRef<'_, f64>) -> Mat<f64> {
        let jacobian = self.network.input_jacobian(self.target_scaling.apply(theta).as_ref());
        let input_count = self.input_count();
        Mat::from_fn(jacobian.nrows(), jacobian.ncols(), |point, column| {
            jacobian[(point, column)] * self.input_scaling.columns[column % input_count].std_dev
                / self.target_scaling.columns[column / input_count].std_dev
        })
    }

    fn fitted_parameter_count(&self) -> f64 {
        self.network.weights().len() as f64 / self.input_count() as f64
    }
}
