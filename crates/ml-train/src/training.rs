//! Training from given parameters.

use crate::start::prepare_training;
use crate::{
    Data, Error, Fit, LevenbergMarquardt, MeanFunction, NoiseUpdate, Optimizer, Options,
    Parameters, conjugate,
};

/// Trains a network from `start`.
pub fn train(
    data: &Data,
    mut start: Parameters,
    noise_update: NoiseUpdate,
    options: &Options<'_>,
) -> Result<Fit, Error> {
    if options.optimizer == Optimizer::LevenbergMarquardt {
        return train_mean(data, start, noise_update, options);
    }
    let likelihood_weight = prepare_training(data, &mut start, noise_update, options)?;
    conjugate::minimize(data, start, noise_update, likelihood_weight, options)
}

/// Trains any mean function from `start`, always by Levenberg-Marquardt.
pub fn train_mean<M: MeanFunction>(
    data: &Data,
    start: Parameters<M>,
    noise_update: NoiseUpdate,
    options: &Options<'_>,
) -> Result<Fit<M>, Error> {
    LevenbergMarquardt::new(data, start, noise_update, options)?.finish()
}
