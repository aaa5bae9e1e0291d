//! Initialization shared by the optimizers.

use crate::fitted::LikelihoodWeight;
use crate::noise_fit::fit_isotropic_noise;
use crate::{Data, Decay, Error, MeanFunction, NoiseUpdate, Options, Parameters, PriorPrecisions};

/// Validates the arguments, and overwrites the parts of `start` that `options` and `noise_update`
/// determine.
pub(crate) fn prepare_training(
    data: &Data,
    start: &mut Parameters<impl MeanFunction>,
    noise_update: NoiseUpdate,
    options: &Options<'_>,
) -> Result<LikelihoodWeight, Error> {
    options.validate()?;
    data.check_dimensions(start.network.input_count(), start.network.output_count())?;
    if let Decay::Fixed(precision) = options.decay {
        start.prior_precisions = PriorPrecisions::uniform(precision);
    }
    if noise_update == NoiseUpdate::Isotropic {
        start.noise = fit_isotropic_noise(data, &data.residuals(&start.network))?;
    }
    let observation_count = data.sampling().observation_count() as f64;
    Ok(LikelihoodWeight {
        observation_count,
        variance_inflation: options.variance_inflation,
        is_noise_estimated: noise_update != NoiseUpdate::Fixed,
    })
}
