//! Builds the output group of a single network, with intervals from the posterior of its weights.

use crate::calibration::{
    adapt_distribution, build_error_data, compute_trend_variance_time_curve,
    estimate_zero_probability, make_interval_scorer,
};
use crate::context::FitContext;
use crate::decision::{decide_above, enter_stage};
use crate::heteroscedasticity::estimate_scale_function;
use crate::network::{NetworkFit, make_growth_options};
use crate::result::OutputGroupFit;
use crate::scores::CrossValidation;
use crate::specification::model_specification::ModelSpecification;
use crate::stopping::StoppingCriteria;
use crate::training_set::TrainingSet;
use constructive::NoiseSearch;
use faer::Mat;
use hueless_model::Result;
use hueless_model::findings::{SelectionResult, StopReason};
use hueless_model::model::distribution::ErrorDistribution;
use hueless_model::model::encoder::Encoder;
use hueless_model::model::ensemble::{BaseModel, Ensemble, EnsembleMember};
use hueless_model::model::forecaster::Forecaster;
use hueless_model::model::link::Link;
use hueless_model::model::output_group::OutputGroup;
use hueless_model::stats::{PiecewiseLinear, is_finite_positive, mean};
use hueless_model::summary::Accuracy;
use ml_train::{Data, Estimator, Fit, NoiseUpdate};
use noise_ar::{ArNoise, Family as NoiseFamily, Noise, Whitener};

/// The rows on which the white-noise alternative is grown.
const ALTERNATIVE_FIT_ROWS: usize = 32_000;
/// The rows from which noise is estimated. They suffice for a week of hourly lags.
const NOISE_ROWS: usize = 64_000;
/// Seasonal AR lags are used if they explain this fraction of the variance, plus this many rows' worth.
const MIN_SEASONAL_VARIANCE_FRACTION: f64 = 0.02;
const SEASONAL_PENALTY_ROWS: f64 = 10.0;
/// The rows over which the variance of the fitted mean is averaged.
const VARIANCE_SAMPLE_ROWS: usize = 200;

/// Wraps `network` as an ensemble. Larger fits and `alternatives` only widen the confidence band.
fn build_ensemble(
    network: &NetworkFit,
    encoder: &Encoder,
    specification: Option<&ModelSpecification>,
    alternatives: &[Fit],
) -> Result<Ensemble> {
    let fits: Vec<&Fit> =
        [network.fit()].into_iter().chain(network.larger_fits()).chain(alternatives).collect();
    let inputs: Vec<_> = network.inputs.iter().map(|&lag| encoder.to_projection(lag)).collect();
    let link = specification.map_or(Link::Identity, ModelSpecification::link);
    let to_member = |(index, fit): (usize, &&Fit)| {
        let covariance_factor = network.compute_covariance_factor(fit)?;
        let model = BaseModel::from_network(
            &inputs,
            &fit.parameters.network,
            covariance_factor,
            network.data.x(),
            link,
        );
        Ok(EnsembleMember {
            base_model: model,
            weight: f64::from(index == 0),
            variance_weight: 1.0 / fits.len() as f64,
        })
    };
    Ok(Ensemble {
        output_count: network.target.outputs.len(),
        members: fits.iter().enumerate().map(to_member).collect::<Result<_>>()?,
        intercept_variance: specification
            .map_or(0.0, |specification| specification.working.intercept_variance),
    })
}

/// Grows a network under white noise, which attributes all slow variation to the mean function.
pub fn fit_with_white_noise(context: &FitContext<'_>, network: &NetworkFit) -> Result<Fit> {
    let data = network.data.subsample_segments(ALTERNATIVE_FIT_ROWS);
    let callback = context.make_callback("growing the network");
    let options = constructive::Options {
        noise: NoiseSearch::Fixed(Estimator::Ml(NoiseFamily::Ar(0))),
        ..make_growth_options(context, &data, context.make_training_options(&callback))
    };
    let parameters = constructive::grow(&data, &options)?.fit.parameters;
    let refit_options = StoppingCriteria::WARM_START.apply_to(&options.training);
    Ok(ml_train::train(&network.data, parameters, NoiseUpdate::Estimate, &refit_options)?)
}

/// Fits high-order AR noise to one output's `residuals`, if the lags beyond the jointly fitted
/// orders explain enough of their variance.
pub fn fit_seasonal_noise(context: &FitContext<'_>, residuals: &Data) -> Result<Option<Noise>> {
    if residuals.y().ncols() > 1 {
        return Ok(None);
    }
    let data = residuals.subsample_segments(NOISE_ROWS);
    let joint_order = context.get_max_noise_family(&data).order();
    let is_useful = |noise: &ArNoise| {
        let gain: f64 = noise
            .partial_autocorrelations()
            .col(0)
            .iter()
            .skip(joint_order)
            .map(|partial| partial * partial)
            .sum();
        let threshold =
            MIN_SEASONAL_VARIANCE_FRACTION + SEASONAL_PENALTY_ROWS / data.row_count() as f64;
        decide_above("use seasonal AR lags (explained fraction)", gain, threshold)
    };
    Ok(context.fit_high_order_noise(&data, data.y())?.filter(is_useful).map(Noise::from))
}

/// Computes the weighted errors of `network` on the observations' scale, and its fitted values
/// including the random effects.
pub fn compute_errors(
    set: &TrainingSet<'_>,
    network: &NetworkFit,
    specification: Option<&ModelSpecification>,
) -> Result<(Data, Mat<f64>)> {
    let mut fitted = ml_train::predict(&network.fit().parameters.network, network.data.x());
    let Some(specification) = specification else {
        return Ok((build_error_data(set, &network.target, &fitted)?, fitted));
    };
    let link = specification.link();
    fitted.col_as_slice_mut(0).iter_mut().for_each(|value| *value = link.apply_inverse(*value));
    let (observations, offsets) = specification.subtract_random_effects();
    let errors = build_error_data(set, &observations, &fitted)?;
    fitted.col_as_slice_mut(0).iter_mut().zip(offsets).for_each(|(value, offset)| *value += offset);
    Ok((errors, fitted))
}

/// Fits noise to `errors` on the observations' scale. The network's noise describes the working
/// response, which lacks the outliers or has another scale.
fn fit_observation_noise(
    context: &FitContext<'_>,
    errors: &Data,
    fitted: &Mat<f64>,
    specification: &ModelSpecification,
) -> Result<Noise> {
    let (fitted, values) =
        (fitted.col_as_slice(0), Vec::from_iter(errors.y().col(0).iter().copied()));
    let scale_function = if specification.variance.is_constant() {
        PiecewiseLinear::constant(1.0)
    } else {
        estimate_scale_function(fitted, &values)
    };
    let scaled = errors.with_outputs(Mat::from_fn(values.len(), 1, |row, _| {
        values[row] / scale_function.evaluate(fitted[row])
    }))?;
    let subsample = scaled.subsample_segments(NOISE_ROWS);
    let noise = context.fit_residual_noise(&subsample, subsample.y())?;
    // A subsample can miss the largest outliers.
    let variance_ratio = scaled.compute_mean_squares(scaled.y())[0]
        / subsample.compute_mean_squares(subsample.y())[0];
    Ok(noise.scale_variances(if is_finite_positive(variance_ratio) {
        variance_ratio
    } else {
        1.0
    })?)
}

/// Builds the output group of `network`. If the automatic method accepted it, the error
/// distribution is adapted to its residuals.
pub fn build_group(
    set: &TrainingSet<'_>,
    context: &FitContext<'_>,
    encoder: &Encoder,
    network: &NetworkFit,
    specification: Option<&ModelSpecification>,
    alternatives: &[Fit],
    selection: SelectionResult,
) -> Result<OutputGroupFit> {
    enter_stage!("calibration");
    let outputs = &network.target.outputs;
    let ensemble = build_ensemble(network, encoder, specification, alternatives)?;
    let (errors, fitted) = compute_errors(set, network, specification)?;
    let fitted_noise =
        match specification.filter(|specification| !specification.has_untransformed_response()) {
            Some(specification) => fit_observation_noise(context, &errors, &fitted, specification)?,
            None => network.fit().parameters.noise.clone(),
        };
    let observation_count = network.data.sampling().observation_count() as f64;
    let residual_df = network.compute_residual_df()?;
    let mut noise = fitted_noise.scale_variances(observation_count / residual_df)?;

    let features = encoder.encode(set.frame, &set.sample_positions(VARIANCE_SAMPLE_ROWS));
    let fit_variances = ensemble.predict_with_variance(features.as_ref()).variance;
    let make_normal = |index: usize| {
        ErrorDistribution::normal(
            noise.variance(index).sqrt(),
            mean(fit_variances.col(index).iter().copied()),
        )
    };
    let mut distributions: Vec<ErrorDistribution> = (0..outputs.len()).map(make_normal).collect();
    if matches!(selection, SelectionResult::Accepted { .. }) {
        let innovations =
            Whitener::new(&fitted_noise, &*errors.plan(fitted_noise.family())?)?.whiten(errors.y());
        let is_heteroscedastic =
            specification.is_some_and(|specification| !specification.variance.is_constant());
        for (index, distribution) in distributions.iter_mut().enumerate() {
            let observed_rows = Vec::from_iter(errors.sampling().observed_rows(index));
            let sampling = errors.sampling().select_rows(&observed_rows);
            let [fitted, errors, innovations] = [fitted.as_ref(), errors.y(), innovations.as_ref()]
                .map(|values| {
                    Vec::from_iter(observed_rows.iter().map(|&row| values[(row, index)]))
                });
            adapt_distribution(
                distribution,
                &fitted,
                &errors,
                &innovations,
                sampling.time_deltas(),
                is_heteroscedastic,
            );
        }
        noise = fit_seasonal_noise(context, &errors)?.unwrap_or(noise);
    }
    if let Some(specification) = specification {
        distributions[0].zero_probability =
            estimate_zero_probability(set, specification, fitted.col_as_slice(0));
        distributions[0].intercept_variance = specification.working.intercept_variance;
        if specification.has_trend {
            distributions[0].variance_time_curve = compute_trend_variance_time_curve(&errors);
        }
    }
    let df = residual_df / outputs.len() as f64;
    let score_output = |(index, &output): (usize, &usize)| {
        let pairs = errors
            .sampling()
            .observed_rows(index)
            .map(|row| (fitted[(row, index)], errors.y()[(row, index)]));
        Accuracy::from_scores(pairs.map(make_interval_scorer(
            &distributions[index],
            df,
            set.output_scales[output].std_dev,
        )))
    };
    let group = OutputGroup {
        outputs: outputs.clone(),
        ensemble,
        random_effects: specification
            .and_then(|specification| specification.build_random_effects(set, encoder)),
        df,
        accuracy: outputs.iter().enumerate().map(score_output).collect(),
        error_distributions: distributions,
        forecaster: Forecaster {
            noise,
            parameter_variance_fraction: 1.0 - (residual_df / observation_count).min(1.0),
            correction: None,
        },
    };
    Ok(OutputGroupFit {
        group,
        selection,
        cross_validation: CrossValidation::default(),
        noise: Some(fitted_noise),
        unit_count: network.unit_count(),
        stop_reason: StopReason::Network {
            growth: network.growth.end,
            training: network.fit().stop,
        },
        growth_path: network.growth.path.clone(),
        warnings: Vec::new(),
    })
}
