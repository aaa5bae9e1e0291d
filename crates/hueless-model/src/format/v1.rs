//! The wire types of model format 1, which are frozen. Later formats reuse the public ones.

use super::ConversionResult;
use crate::limits::MAX_OUTPUTS;
use crate::model::distribution::{self, ErrorSource, StandardizedDistribution};
use crate::model::encoder::{self, Encoder};
use crate::model::ensemble::{self, BaseModel, Ensemble};
use crate::model::forecaster::{self, CombinationWeights};
use crate::model::link::Link;
use crate::model::mean::MeanModel;
use crate::model::mean::linear::LinearModel;
use crate::model::mean::network::{BoundedNetwork, FoldNetworks};
use crate::model::mean::random_features::RandomFeatures;
use crate::model::predictive::OutputTransform;
use crate::model::validate::{ValidationError, ensure};
use crate::model::{self, ModelComponents, output_group};
use crate::stats::PiecewiseLinear;
use crate::{FitOptions, Summary};
use faer::{Mat, MatRef};
use hueless_data::{Axis, Grid, Schema, Zone};
use hueless_table::ReadOptions;
use mlp_core::Architecture;
use serde::{Deserialize, Serialize};

/// The knots of a piecewise linear function.
pub type Points = Vec<(f64, f64)>;
/// The column and the weight of each feature.
pub type Projection = Vec<(usize, f64)>;

/// The maximum row or column count of a matrix, and the maximum feature count.
const MAX_DIMENSION: usize = 1 << 15;

pub fn convert_all<A, B: TryFrom<A, Error = ValidationError>>(
    items: Vec<A>,
) -> ConversionResult<Vec<B>> {
    items.into_iter().map(B::try_from).collect()
}

/// The row count, the column count and the entries in column-major order.
#[derive(Serialize, Deserialize)]
pub(crate) struct Matrix(pub usize, pub usize, pub Vec<f64>);

impl TryFrom<Matrix> for Mat<f64> {
    type Error = ValidationError;

    fn try_from(Matrix(row_count, column_count, entries): Matrix) -> ConversionResult<Self> {
        ensure!(
            row_count.max(column_count) <= MAX_DIMENSION
                && row_count * column_count == entries.len(),
            "a matrix of {} entries has the invalid shape {row_count} by {column_count}",
            entries.len()
        );
        if let Some(entry) = entries.iter().find(|entry| !entry.is_finite()) {
            return Err(format!("a matrix entry must be finite, got {entry}"));
        }
        Ok(MatRef::from_column_major_slice(&entries, row_count, column_count).to_owned())
    }
}

/// The mean, the standard deviation, the minimum and the maximum.
#[derive(Serialize, Deserialize)]
pub(crate) struct Scale(pub [f64; 4]);

impl From<Scale> for ml_train::Standardizer {
    fn from(Scale([mean, std_dev, min, max]): Scale) -> Self {
        Self { mean, std_dev, min, max }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Encoding {
    Number,
    Date,
    Category(Vec<String>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Input(pub String, pub Encoding);

impl From<Input> for hueless_data::Input {
    fn from(Input(name, encoding): Input) -> Self {
        let encoding = match encoding {
            Encoding::Number => hueless_data::Encoding::Number,
            Encoding::Date => hueless_data::Encoding::Date,
            Encoding::Category(levels) => hueless_data::Encoding::Category(levels),
        };
        Self { name, encoding }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Noise {
    Ar {
        partial_autocorrelations: Matrix,
        sigma: Matrix,
    },
    Continuous {
        time_constants: Vec<f64>,
        stationary_covariance: Matrix,
        white_variances: Vec<f64>,
    },
}

impl TryFrom<Noise> for noise_ar::Noise {
    type Error = ValidationError;

    fn try_from(wire: Noise) -> ConversionResult<Self> {
        let noise = match wire {
            Noise::Ar { partial_autocorrelations: pacf, sigma } => {
                noise_ar::ArNoise::from_partial_autocorrelations(
                    pacf.try_into()?,
                    sigma.try_into()?,
                )
                .map(Self::from)
            }
            Noise::Continuous { time_constants, stationary_covariance, white_variances } => {
                let covariance = stationary_covariance.try_into()?;
                noise_ar::ContinuousNoise::new(time_constants, covariance, white_variances)
                    .map(Self::from)
            }
        };
        noise.map_err(|cause| format!("the noise model is invalid: {cause}"))
    }
}

/// A network with one hidden layer and a linear term.
#[derive(Serialize, Deserialize)]
pub(crate) struct Network {
    pub projections: Vec<Projection>,
    pub bounds: Vec<(f64, f64)>,
    pub input_count: usize,
    pub unit_count: usize,
    pub output_count: usize,
    pub weights: Vec<f64>,
}

pub fn convert_projections(wire: Vec<Projection>) -> ConversionResult<Vec<encoder::Projection>> {
    for &(column, weight) in wire.iter().flatten() {
        ensure!(
            column < MAX_DIMENSION && weight.is_finite(),
            "a projection has the invalid column {column} or weight {weight}"
        );
    }
    Ok(wire.into_iter().map(|weights| encoder::Projection { weights }).collect())
}

impl TryFrom<Network> for BoundedNetwork {
    type Error = ValidationError;

    fn try_from(wire: Network) -> ConversionResult<Self> {
        let Network { projections, bounds, input_count, unit_count, output_count, weights } = wire;
        ensure!(
            input_count == projections.len()
                && input_count.max(unit_count).max(output_count) <= weights.len(),
            "a network of {input_count} inputs, {unit_count} units and {output_count} outputs has \
             {} projections and {} weights",
            projections.len(),
            weights.len()
        );
        if let Some(weight) = weights.iter().find(|weight| !weight.is_finite()) {
            return Err(format!("a network weight must be finite, got {weight}"));
        }
        let network = Architecture::perceptron(input_count, &[unit_count], output_count)
            .and_then(|architecture| {
                mlp_core::Network::new(architecture.with_linear_term(), weights)
            })
            .map_err(|cause| format!("a network is invalid: {cause}"))?;
        Ok(Self { inputs: convert_projections(projections)?, bounds, network })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Forecaster {
    pub noise: Noise,
    pub parameter_variance_fraction: f64,
    pub correction: Option<Correction>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Correction {
    pub weights: Matrix,
    pub intercept: f64,
    pub noise: Noise,
    pub univariate_noise: Noise,
    pub combination: [Points; 4],
}

impl TryFrom<Forecaster> for forecaster::Forecaster {
    type Error = ValidationError;

    fn try_from(wire: Forecaster) -> ConversionResult<Self> {
        let convert_correction = |wire: Correction| -> ConversionResult<_> {
            Ok(forecaster::Correction {
                weights: wire.weights.try_into()?,
                intercept: wire.intercept,
                noise: wire.noise.try_into()?,
                univariate_noise: wire.univariate_noise.try_into()?,
                combination: CombinationWeights::from_array(
                    wire.combination.map(PiecewiseLinear::new),
                ),
            })
        };
        Ok(Self {
            noise: wire.noise.try_into()?,
            parameter_variance_fraction: wire.parameter_variance_fraction,
            correction: wire.correction.map(convert_correction).transpose()?,
        })
    }
}

#[derive(Deserialize)]
struct EnsembleMember {
    weight: f64,
    variance_weight: f64,
    /// One network, or one per fold. Folds that share a hidden layer are the outputs of one network.
    networks: Vec<Network>,
    /// Empty if it is unknown.
    covariance_factor: Matrix,
}

/// Converts a linear model, which is stored as `networks` with equal inputs and no hidden units.
fn convert_linear_model(
    networks: &[BoundedNetwork],
    covariance_factor: Option<Mat<f64>>,
) -> ConversionResult<(MeanModel, Option<Mat<f64>>)> {
    let (inputs, weight_count) = (&networks[0].inputs, networks[0].network.weights().len());
    let is_linear = |fold: &BoundedNetwork| {
        fold.inputs == *inputs && fold.network.architecture().unit_count() == 0
    };
    ensure!(networks.iter().all(is_linear), "the folds of a linear model differ in structure");
    let factor_row_count = covariance_factor.as_ref().map_or(weight_count, Mat::nrows);
    ensure!(
        factor_row_count == weight_count,
        "a covariance factor must have {weight_count} rows, got {factor_row_count}"
    );
    let weights: Vec<f64> =
        networks.iter().flat_map(|fold| fold.network.weights()).copied().collect();
    let row_count = inputs.len() + 1;
    let weights = MatRef::from_column_major_slice(&weights, row_count, weights.len() / row_count);
    Ok((
        MeanModel::Linear(LinearModel::new(inputs, weights)),
        covariance_factor
            .map(|factor| LinearModel::expand_covariance_factor(inputs, factor.as_ref())),
    ))
}

impl EnsembleMember {
    fn convert(self, output_count: usize) -> ConversionResult<ensemble::EnsembleMember> {
        let mut networks: Vec<BoundedNetwork> = convert_all(self.networks)?;
        let factor =
            Some(Mat::try_from(self.covariance_factor)?).filter(|factor| factor.nrows() > 0);
        let architecture =
            networks.first().ok_or("an ensemble member has no network")?.network.architecture();
        let (mean, covariance_factor) = if architecture.unit_count() == 0 {
            convert_linear_model(&networks, factor)?
        } else if architecture.output_count() > output_count {
            (MeanModel::RandomFeatures(RandomFeatures { network: networks.remove(0) }), factor)
        } else {
            (MeanModel::Networks(FoldNetworks { folds: networks }), factor)
        };
        Ok(ensemble::EnsembleMember {
            base_model: BaseModel { mean, link: Link::Identity, covariance_factor },
            weight: self.weight,
            variance_weight: self.variance_weight,
        })
    }
}

#[derive(Deserialize)]
struct ErrorDistribution {
    std_dev: f64,
    scale_function: Points,
    /// Empty unless the errors are out-of-fold.
    quantiles: Points,
    df: f64,
    average_mean_variance: f64,
    variance_time_curve: Points,
}

impl From<ErrorDistribution> for distribution::ErrorDistribution {
    fn from(wire: ErrorDistribution) -> Self {
        let (source, shape) = if wire.quantiles.is_empty() {
            (ErrorSource::Noise, StandardizedDistribution::Normal)
        } else {
            let quantiles = PiecewiseLinear::new(wire.quantiles);
            let shape = StandardizedDistribution::Empirical { quantiles, median: 0.0, df: wire.df };
            (ErrorSource::OutOfFold, shape)
        };
        Self {
            source,
            shape,
            scale_function: PiecewiseLinear::new(wire.scale_function),
            variance_time_curve: (!wire.variance_time_curve.is_empty())
                .then(|| PiecewiseLinear::new(wire.variance_time_curve)),
            ..Self::normal(wire.std_dev, wire.average_mean_variance)
        }
    }
}

#[derive(Deserialize)]
struct OutputGroup {
    outputs: Vec<usize>,
    output_count: usize,
    members: Vec<EnsembleMember>,
    df: f64,
    error_distributions: Vec<ErrorDistribution>,
    forecaster: Forecaster,
}

impl OutputGroup {
    fn convert(self, summary: &Summary) -> ConversionResult<output_group::OutputGroup> {
        let output_count = self.output_count;
        let members = self.members.into_iter().map(|member| member.convert(output_count));
        let members = members.collect::<Result<_, _>>()?;
        let details = self.outputs.iter().filter_map(|&output| summary.details.get(output));
        Ok(output_group::OutputGroup {
            ensemble: Ensemble { output_count, members, intercept_variance: 0.0 },
            random_effects: None,
            df: self.df,
            error_distributions: self.error_distributions.into_iter().map(Into::into).collect(),
            accuracy: details.map(|details| details.accuracy).collect(),
            forecaster: self.forecaster.try_into()?,
            outputs: self.outputs,
        })
    }
}

#[derive(Deserialize)]
struct PartialEffect {
    input: usize,
    grid: Vec<f64>,
    mean: Matrix,
    variance: Matrix,
}

impl PartialEffect {
    fn convert(self, df: Vec<f64>) -> ConversionResult<model::PartialEffect> {
        Ok(model::PartialEffect {
            axis: Axis::Input(self.input),
            grid: self.grid,
            mean: self.mean.try_into()?,
            variance: self.variance.try_into()?,
            df,
        })
    }
}

#[derive(Deserialize)]
enum Cycle {
    Day,
    Week,
    Year,
}

#[derive(Deserialize)]
pub(crate) struct File {
    inputs: Vec<Input>,
    outputs: Vec<String>,
    time: Vec<String>,
    series: Option<String>,
    cycles: Vec<Cycle>,
    has_dates: bool,
    date_order: Option<String>,
    na: Vec<String>,
    time_format: Option<String>,
    sheet: Option<String>,
    step: f64,
    is_regular: bool,
    term_scales: Vec<Scale>,
    filtered_terms: Vec<usize>,
    time_constants: Vec<f64>,
    output_scales: Vec<Scale>,
    warm_up_steps: f64,
    groups: Vec<OutputGroup>,
    partial_effects: Vec<PartialEffect>,
    pub summary_json: String,
}

pub fn parse_summary(json: &str) -> ConversionResult<Summary> {
    serde_json::from_str(json).map_err(|cause| format!("the summary is malformed: {cause}"))
}

impl TryFrom<File> for ModelComponents {
    type Error = ValidationError;

    fn try_from(file: File) -> ConversionResult<Self> {
        let summary = parse_summary(&file.summary_json)?;
        let convert_cycle = |cycle: Cycle| match cycle {
            Cycle::Day => crate::Cycle::Day,
            Cycle::Week => crate::Cycle::Week,
            Cycle::Year => crate::Cycle::Year,
        };
        let schema = Schema {
            inputs: file.inputs.into_iter().map(Input::into).collect(),
            outputs: file.outputs,
            time: file.time,
            series: Vec::from_iter(file.series),
            weights: None,
            cycles: file.cycles.into_iter().map(convert_cycle).collect(),
            has_dates: file.has_dates,
            date_order: file.date_order,
            zone: Zone::PerRowOffset,
            cumulative_columns: Vec::new(),
            row_grid: None,
        };
        let read_options = ReadOptions {
            na: file.na,
            time_format: file.time_format,
            sheet: file.sheet,
            ..ReadOptions::default()
        };
        let options = FitOptions { method: summary.method, read_options, ..FitOptions::default() };
        let groups = file.groups.into_iter().map(|group| group.convert(&summary));
        let groups: Vec<output_group::OutputGroup> = groups.collect::<Result<_, _>>()?;
        let find_df = |output: usize| {
            groups.iter().find(|group| group.outputs.contains(&output)).map(|group| group.df)
        };
        let df: Vec<f64> = (0..MAX_OUTPUTS).map_while(find_df).collect();
        Ok(Self {
            options: options.resolve_columns(&schema),
            schema,
            grid: Grid { step: file.step, is_regular: file.is_regular },
            encoder: Encoder {
                scales: file.term_scales.into_iter().map(Scale::into).collect(),
                step: file.step,
                delayed_terms: Vec::new(),
                filtered_terms: file.filtered_terms,
                time_constants: file.time_constants,
                simulators: Vec::new(),
            },
            output_transforms: (file.output_scales.into_iter())
                .map(|scale| OutputTransform::from_legacy(scale.into(), false))
                .collect(),
            reference_weight: 1.0,
            warm_up_steps: file.warm_up_steps,
            partial_effects: (file.partial_effects.into_iter())
                .map(|effect| effect.convert(df.clone()))
                .collect::<Result<_, _>>()?,
            log_link_outputs: Vec::new(),
            log_ratios: Vec::new(),
            step_responses: Vec::new(),
            groups,
            summary,
        })
    }
}
