//! One network with AR noise: the paper's estimator, and the first step of the automatic fit.

use crate::config::AutoFitConfig;
use crate::context::FitContext;
use crate::decision::{decide_above, enter_stage};
use crate::stopping::StoppingCriteria;
use crate::target::Target;
use crate::training_set::TrainingSet;
use constructive::{Growth, NoiseSearch};
use faer::Mat;
use hueless_model::model::encoder::DelayedTerm;
use hueless_model::{Method, Result, limits};
use ml_train::{Data, Estimator, Fit, NoiseUpdate, Parameters};
use mlp_core::{Architecture, Network};
use noise_ar::{Family as NoiseFamily, Noise, Whitener};

/// The prior regularizes a network with several parameters per row, but more only waste time.
const MAX_PARAMETERS_PER_ROW: usize = 4;
/// A network grown on a subsample underfits if all rows' innovation variance exceeds this multiple
/// of the subsample's.
const UNDERFIT_VARIANCE_RATIO: f64 = 1.1;
/// The factor by which the subsample then grows.
const SUBSAMPLE_GROWTH_FACTOR: usize = 4;
/// The iterations after each new unit of a preliminary network.
const PRELIMINARY_ITERATIONS_PER_UNIT: usize = 8;
/// [`NetworkFit::add_units`] adds at most this many units, each of which must gain this much log evidence.
const MAX_ADDED_UNITS: usize = 3;
const ADDED_UNIT_PENALTY: f64 = 3.0;
/// With fewer rows, the larger networks that growth rejected still widen the confidence band.
const MIN_ROWS_TO_REJECT_LARGER_FITS: usize = 100;
/// Over this many correlation times, the noise's persistence is treated as known.
const KNOWN_PERSISTENCE_TIMES: f64 = 2000.0;
/// Near a unit root the likelihood barely identifies the intercept. A network with over this
/// multiple of a reference's unwhitened MSE has a biased intercept.
const MAX_MSE_RATIO: f64 = 2.0;
/// The rows over which the inputs' sensitivities are averaged.
const SENSITIVITY_ROWS: usize = 4_000;

/// A constructively trained network, with its training data.
pub struct NetworkFit {
    pub target: Target,
    pub inputs: Vec<DelayedTerm>,
    pub data: Data,
    pub growth: Growth,
}

/// A linear model with zero coefficients, as a network without hidden units.
pub fn make_linear_network(input_count: usize, output_count: usize) -> Result<Network> {
    Ok(Network::zeros(Architecture::perceptron(input_count, &[], output_count)?.with_linear_term()))
}

/// Resumes `previous` on `data`, and keeps the start of its growth path.
fn resume_growth(
    data: &Data,
    previous: &Growth,
    options: &constructive::Options<'_>,
) -> Result<Growth> {
    let mut growth =
        constructive::grow_from(data, previous.fit.parameters.network.clone(), options)?;
    let (unit_count, mut prefix) = (growth.path[0].unit_count, previous.path.clone());
    prefix.retain(|stage| stage.unit_count < unit_count);
    // Scores on different rows are not comparable, so only their differences are kept.
    let resumed_stage = previous.path.iter().find(|stage| stage.unit_count == unit_count);
    let shift = resumed_stage.map_or(0.0, |stage| growth.path[0].score - stage.score);
    prefix.iter_mut().for_each(|stage| stage.score += shift);
    growth.path.splice(0..0, prefix);
    Ok(growth)
}

fn get_noise_search(context: &FitContext<'_>, data: &Data) -> NoiseSearch {
    match (context.options.method, context.capped_order()) {
        (Method::Ols | Method::TwoStage, _) => {
            NoiseSearch::Fixed(Estimator::Ml(NoiseFamily::Ar(0)))
        }
        (_, Some(order)) => NoiseSearch::Fixed(Estimator::Ml(context.get_noise_family(order))),
        (_, None) => NoiseSearch::UpTo(context.get_max_noise_family(data)),
    }
}

pub fn make_growth_options<'a>(
    context: &FitContext<'_>,
    data: &Data,
    training: ml_train::Options<'a>,
) -> constructive::Options<'a> {
    let (input_count, output_count) = (data.x().ncols(), data.y().ncols());
    let defaults = constructive::Options::default();
    let max_parameters = if context.options.decay == Some(0.0) {
        data.row_count() / 2
    } else {
        MAX_PARAMETERS_PER_ROW * data.row_count()
    };
    let max_units =
        max_parameters.min(limits::MAX_WEIGHTS).saturating_sub(output_count * (input_count + 1))
            / (input_count + 1 + output_count);
    constructive::Options {
        stopping: context
            .options
            .hidden
            .map_or(defaults.stopping, constructive::StoppingRule::Units),
        noise: get_noise_search(context, data),
        max_units: max_units.min(defaults.max_units),
        training,
        seed: context.options.seed,
        ..defaults
    }
}

/// Whether `fit`, which was trained on `subsample`, is clearly worse on all of `data`.
fn is_underfitted(subsample: &Data, data: &Data, fit: &Fit) -> Result<bool> {
    let (network, noise) = (&fit.parameters.network, &fit.parameters.noise);
    let compute_variance = |data: &Data| -> Result<f64> {
        let innovations = Whitener::new(noise, &*data.plan(noise.family())?)?
            .whiten(data.residuals(network).as_ref());
        Ok(innovations.squared_norm_l2() / data.sampling().observation_count() as f64)
    };
    let threshold = UNDERFIT_VARIANCE_RATIO * compute_variance(subsample)?;
    Ok(decide_above("grow on more rows (innovation variance)", compute_variance(data)?, threshold))
}

/// Grows a network on subsamples of `data`, and then trains it on all rows.
fn grow_network(context: &FitContext<'_>, data: &Data, initial: Option<&Growth>) -> Result<Growth> {
    enter_stage!("network");
    let &AutoFitConfig { initial_growth_rows, resumed_growth_rows, .. } = context.config;
    let callback = context.make_callback("growing the network");
    let training = context.make_training_options(&callback);
    let options = make_growth_options(context, data, training);
    let mut subsample = if data.row_count() < 2 * initial_growth_rows {
        data.clone()
    } else {
        data.subsample_segments(initial_growth_rows)
    };
    let mut growth = match initial {
        Some(initial) => resume_growth(&subsample, initial, &options)?,
        None => constructive::grow(&subsample, &options)?,
    };
    let mut row_count = resumed_growth_rows;
    while subsample.row_count() < data.row_count()
        && (row_count == resumed_growth_rows || is_underfitted(&subsample, data, &growth.fit)?)
    {
        subsample = data.subsample_segments(row_count);
        growth = resume_growth(&subsample, &growth, &options)?;
        row_count *= SUBSAMPLE_GROWTH_FACTOR;
    }
    let is_linear = growth.fit.parameters.network.architecture().unit_count() == 0;
    let refit_options = get_refit_criteria(is_linear).apply_to(&training);
    if is_linear || subsample.row_count() < data.row_count() {
        growth.fit =
            ml_train::train(data, growth.fit.parameters, NoiseUpdate::Estimate, &refit_options)?;
    }
    if context.options.method == Method::TwoStage {
        let network = growth.fit.parameters.network;
        let noise = context.fit_residual_noise(data, data.residuals(&network).as_ref())?;
        let options = if is_linear { &refit_options } else { &training };
        growth.fit = ml_train::fit_from(data, network, &Estimator::Gls(noise), options)?;
    }
    Ok(growth)
}

fn get_refit_criteria(is_linear: bool) -> StoppingCriteria {
    if is_linear { StoppingCriteria::LINEAR_FIT } else { StoppingCriteria::FULL_DATA_REFIT }
}

/// Whether `row_count` rows span thousands of the noise's correlation times.
fn is_persistence_known(noise: &Noise, output: usize, row_count: usize) -> bool {
    let correlation_time = match noise {
        Noise::Ar(noise) => noise
            .partial_autocorrelations()
            .col(output)
            .iter()
            .next()
            .map_or(0.0, |partial| 1.0 / (1.0 - partial)),
        Noise::Continuous(noise) => noise.time_constants()[output].max(1.0),
    };
    row_count as f64 > KNOWN_PERSISTENCE_TIMES * correlation_time
}

impl NetworkFit {
    /// Grows a network on all rows of `target`, starting from `initial` if provided.
    pub fn grow(
        set: &TrainingSet<'_>,
        context: &FitContext<'_>,
        target: Target,
        inputs: Vec<DelayedTerm>,
        initial: Option<&Growth>,
    ) -> Result<Self> {
        let data = set.build_input_data(&target, &inputs)?;
        Ok(Self { growth: grow_network(context, &data, initial)?, target, inputs, data })
    }

    /// Quickly grows a small network on a subsample of `target`. Each unit must explain a
    /// substantial fraction of the remaining variance.
    pub fn grow_preliminary(
        set: &TrainingSet<'_>,
        context: &FitContext<'_>,
        target: &Target,
        inputs: Vec<DelayedTerm>,
    ) -> Result<Self> {
        enter_stage!("preliminary_network");
        let target = target.subsample(context.config.initial_growth_rows);
        let data = set.build_input_data(&target, &inputs)?;
        let callback = context.make_callback("fitting a preliminary network");
        let criteria = StoppingCriteria { tolerance: 1.0, ..StoppingCriteria::WARM_START };
        let mut options = make_growth_options(
            context,
            &data,
            criteria.apply_to(&context.make_training_options(&callback)),
        );
        options.margin = options
            .margin
            .max(context.config.preliminary_unit_fraction / 2.0 * data.row_count() as f64);
        options.iterations_per_unit = PRELIMINARY_ITERATIONS_PER_UNIT;
        Ok(Self { growth: constructive::grow(&data, &options)?, target, inputs, data })
    }

    /// Refits under the user's AR order, if that exceeds the order used during growth.
    pub fn refit_at_user_order(&self, context: &FitContext<'_>) -> Result<Option<Self>> {
        let has_noise = matches!(context.options.method, Method::Auto | Method::Ml);
        let Some(order) =
            context.options.order.filter(|&order| has_noise && order > self.noise_family().order())
        else {
            return Ok(None);
        };
        let callback = context.make_callback("fitting the noise");
        let options = get_refit_criteria(self.unit_count() == 0)
            .apply_to(&context.make_training_options(&callback));
        let residuals = self.data.residuals(&self.fit().parameters.network);
        let noise =
            ml_train::fit_noise(&self.data, residuals.as_ref(), context.get_noise_family(order))?;
        let initial = Parameters { noise, ..self.fit().parameters.clone() };
        let mut growth = self.growth.clone();
        growth.fit = ml_train::train(&self.data, initial, NoiseUpdate::Estimate, &options)?;
        Ok(Some(self.with_growth(growth)))
    }

    fn with_growth(&self, growth: Growth) -> Self {
        Self {
            target: self.target.clone(),
            inputs: self.inputs.clone(),
            data: self.data.clone(),
            growth,
        }
    }

    /// Resumes the growth of a preliminary network, while each unit clearly raises the evidence.
    pub fn add_units(&self, context: &FitContext<'_>) -> Result<Self> {
        let callback = context.make_callback("estimating the effects");
        let training =
            StoppingCriteria::FULL_DATA_REFIT.apply_to(&context.make_training_options(&callback));
        let mut options = make_growth_options(context, &self.data, training);
        options.stopping = context
            .options
            .hidden
            .map_or(constructive::StoppingRule::Evidence(1), constructive::StoppingRule::Units);
        options.noise = NoiseSearch::Fixed(Estimator::Ml(self.noise_family()));
        options.margin = ADDED_UNIT_PENALTY;
        options.iterations_per_unit = PRELIMINARY_ITERATIONS_PER_UNIT;
        options.max_units = options.max_units.min(self.unit_count() + MAX_ADDED_UNITS);
        let larger = self.with_growth(resume_growth(&self.data, &self.growth, &options)?);
        Ok(if larger.has_intercept_bias(self) {
            self.with_growth(self.growth.clone())
        } else {
            larger
        })
    }

    /// The larger networks that growth rejected, if the rows are too few to rule them out.
    pub fn larger_fits(&self) -> impl Iterator<Item = &Fit> {
        self.growth
            .rejected_fits
            .iter()
            .filter(|_| self.data.row_count() < MIN_ROWS_TO_REJECT_LARGER_FITS)
    }

    /// Computes the observation count minus the effective parameter count, at least 1 per output.
    pub fn compute_residual_df(&self) -> Result<f64> {
        let observation_count = self.data.sampling().observation_count() as f64;
        let parameter_count = self.fit().laplace(&self.data)?.effective_parameter_count;
        Ok((observation_count - parameter_count).max(self.target.outputs.len() as f64))
    }

    /// Computes R, where R Rᵀ is the posterior covariance of the weights of `fit`. It includes the
    /// extra intercept variance due to uncertainty in the noise's persistence.
    pub fn compute_covariance_factor(&self, fit: &Fit) -> Result<Mat<f64>> {
        let (network, noise) = (&fit.parameters.network, &fit.parameters.noise);
        let data = &self.data;
        let mut factor = fit.laplace(data)?.covariance_factor.clone();
        if (0..noise.output_count())
            .all(|output| is_persistence_known(noise, output, data.row_count()))
        {
            return Ok(factor);
        }
        let first_column = factor.ncols();
        factor.resize_with(factor.nrows(), first_column + noise.output_count(), |_, _| 0.0);
        let variances = ml_train::compute_extra_intercept_variance(
            data,
            data.residuals(network).as_ref(),
            noise,
        )?;
        for (output, variance) in variances.iter().enumerate() {
            factor[(network.architecture().intercept_index(output), first_column + output)] =
                variance.sqrt();
        }
        Ok(factor)
    }

    pub fn fit(&self) -> &Fit {
        &self.growth.fit
    }

    /// Computes each output's training MSE, before whitening.
    pub fn compute_mse(&self) -> Vec<f64> {
        self.data.compute_mean_squares(self.data.residuals(&self.fit().parameters.network).as_ref())
    }

    /// Whether the MSE is far above that of `reference` on the same rows.
    pub fn has_intercept_bias(&self, reference: &Self) -> bool {
        self.compute_mse()[0] > MAX_MSE_RATIO * reference.compute_mse()[0]
    }

    pub fn unit_count(&self) -> usize {
        self.fit().parameters.network.architecture().unit_count()
    }

    pub fn noise_family(&self) -> NoiseFamily {
        self.fit().parameters.noise.family()
    }

    /// Returns each input with its sensitivity (sum of squared gradients), in descending order.
    pub fn rank_inputs(&self) -> Vec<(DelayedTerm, f64)> {
        let gradients = self
            .fit()
            .parameters
            .network
            .input_jacobian(self.data.subsample_segments(SENSITIVITY_ROWS).x());
        let sensitivities = gradients.col_iter().map(|column| column.squared_norm_l2());
        let mut ranked: Vec<_> = self.inputs.iter().copied().zip(sensitivities).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }

    /// Returns the `max_count` most sensitive measured terms and all cycle terms, in ascending order.
    /// Terms that the network does not use rank last.
    pub fn select_leading_terms(&self, set: &TrainingSet<'_>, max_count: usize) -> Vec<usize> {
        let mut ranked: Vec<usize> =
            self.rank_inputs().into_iter().map(|(input, _)| input.term).collect();
        ranked.extend(
            set.distinct_terms
                .iter()
                .filter(|&&term| self.inputs.iter().all(|input| input.term != term)),
        );
        // A cycle's harmonics are only meaningful together, so they do not count towards the limit.
        let (mut terms, cycle_terms): (Vec<_>, Vec<_>) =
            ranked.into_iter().partition(|&term| set.is_measured(term));
        terms.truncate(max_count);
        terms.extend(cycle_terms);
        terms.sort_unstable();
        terms
    }

    /// Returns the leading terms to filter. Cycle terms are omitted, since their current values
    /// determine their past.
    pub fn select_filtered_terms(&self, set: &TrainingSet<'_>, max_count: usize) -> Vec<usize> {
        self.select_leading_terms(set, max_count)
            .into_iter()
            .filter(|&term| set.is_measured(term))
            .collect()
    }
}
