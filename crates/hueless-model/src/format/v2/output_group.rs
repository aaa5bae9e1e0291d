//! Format 2: the model of a group of outputs.

use super::common::to_wire;
use super::state_space::StateSpaceMean;
use super::trees::BoostedTrees;
use crate::format::ConversionResult;
use crate::format::v1::{self, Matrix, Points, convert_all, convert_projections};
use crate::model::distribution::{self, ErrorSource, StandardizedDistribution};
use crate::model::ensemble::{self, BaseModel, Ensemble};
use crate::model::link::Link;
use crate::model::mean::linear::LinearModel;
use crate::model::mean::network::FoldNetworks;
use crate::model::mean::random_features::RandomFeatures;
use crate::model::random_effects::{self, RandomEffect};
use crate::model::validate::ValidationError;
use crate::model::{mean, output_group};
use crate::stats::PiecewiseLinear;
use crate::summary::Accuracy;
use faer::Mat;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
enum MeanModel {
    Linear(Matrix),
    Networks(Vec<v1::Network>),
    RandomFeatures(v1::Network),
    StateSpace(StateSpaceMean),
    Trees(BoostedTrees),
}

impl From<&mean::MeanModel> for MeanModel {
    fn from(mean: &mean::MeanModel) -> Self {
        match mean {
            mean::MeanModel::Linear(mean) => Self::Linear(mean.coefficients.as_ref().into()),
            mean::MeanModel::Networks(mean) => Self::Networks(to_wire(&mean.folds)),
            mean::MeanModel::RandomFeatures(mean) => Self::RandomFeatures((&mean.network).into()),
            mean::MeanModel::StateSpace(mean) => Self::StateSpace(mean.into()),
            mean::MeanModel::Trees(mean) => Self::Trees(mean.into()),
        }
    }
}

impl TryFrom<MeanModel> for mean::MeanModel {
    type Error = ValidationError;

    fn try_from(wire: MeanModel) -> ConversionResult<Self> {
        Ok(match wire {
            MeanModel::Linear(matrix) => {
                Self::Linear(LinearModel { coefficients: matrix.try_into()? })
            }
            MeanModel::StateSpace(mean) => Self::StateSpace(mean.try_into()?),
            MeanModel::Trees(mean) => Self::Trees(mean.try_into()?),
            MeanModel::Networks(folds) => {
                Self::Networks(FoldNetworks { folds: convert_all(folds)? })
            }
            MeanModel::RandomFeatures(network) => {
                Self::RandomFeatures(RandomFeatures { network: network.try_into()? })
            }
        })
    }
}

/// The `mean` and the `ceiling` of a log link, or `None` for the identity link.
#[derive(Serialize, Deserialize)]
struct LogLink(Option<(f64, f64)>);

impl From<Link> for LogLink {
    fn from(link: Link) -> Self {
        Self(if let Link::Log { mean, ceiling } = link { Some((mean, ceiling)) } else { None })
    }
}

impl From<LogLink> for Link {
    fn from(wire: LogLink) -> Self {
        wire.0.map_or(Self::Identity, |(mean, ceiling)| Self::Log { mean, ceiling })
    }
}

#[derive(Serialize, Deserialize)]
struct EnsembleMember {
    weight: f64,
    variance_weight: f64,
    mean: MeanModel,
    link: LogLink,
    covariance_factor: Option<Matrix>,
}

impl From<&ensemble::EnsembleMember> for EnsembleMember {
    fn from(member: &ensemble::EnsembleMember) -> Self {
        let BaseModel { mean, link, covariance_factor } = &member.base_model;
        Self {
            weight: member.weight,
            variance_weight: member.variance_weight,
            mean: mean.into(),
            link: (*link).into(),
            covariance_factor: covariance_factor.as_ref().map(|factor| factor.as_ref().into()),
        }
    }
}

impl TryFrom<EnsembleMember> for ensemble::EnsembleMember {
    type Error = ValidationError;

    fn try_from(wire: EnsembleMember) -> ConversionResult<Self> {
        let base_model = BaseModel {
            mean: wire.mean.try_into()?,
            link: wire.link.into(),
            covariance_factor: wire.covariance_factor.map(Mat::try_from).transpose()?,
        };
        Ok(Self { base_model, weight: wire.weight, variance_weight: wire.variance_weight })
    }
}

/// The first column is the mean, and the remaining columns are the covariance.
impl From<&RandomEffect> for Matrix {
    fn from(effect: &RandomEffect) -> Self {
        faer::concat![[effect.mean.as_mat(), effect.covariance]].as_ref().into()
    }
}

impl TryFrom<Matrix> for RandomEffect {
    type Error = ValidationError;

    fn try_from(wire: Matrix) -> ConversionResult<Self> {
        let matrix = Mat::try_from(wire)?;
        let (mean, covariance) =
            matrix.as_ref().split_first_col().ok_or("a random effect's matrix has no columns")?;
        Ok(Self { mean: mean.to_owned(), covariance: covariance.to_owned() })
    }
}

#[derive(Serialize, Deserialize)]
struct RandomEffects {
    slopes: Vec<v1::Projection>,
    link: LogLink,
    prior: Matrix,
    df: f64,
    posteriors: Vec<(String, Matrix)>,
}

impl From<&random_effects::RandomEffects> for RandomEffects {
    fn from(effects: &random_effects::RandomEffects) -> Self {
        Self {
            slopes: to_wire(&effects.slopes),
            link: effects.link.into(),
            prior: (&effects.prior).into(),
            df: effects.df,
            posteriors: (effects.posteriors.iter())
                .map(|(label, effect)| (label.clone(), effect.into()))
                .collect(),
        }
    }
}

impl TryFrom<RandomEffects> for random_effects::RandomEffects {
    type Error = ValidationError;

    fn try_from(wire: RandomEffects) -> ConversionResult<Self> {
        Ok(Self {
            slopes: convert_projections(wire.slopes)?,
            link: wire.link.into(),
            prior: wire.prior.try_into()?,
            df: wire.df,
            posteriors: (wire.posteriors.into_iter())
                .map(|(label, matrix)| Ok((label, matrix.try_into()?)))
                .collect::<ConversionResult<_>>()?,
        })
    }
}

/// The quantiles, the median and the degrees of freedom, or `None` for the normal distribution.
#[derive(Serialize, Deserialize)]
struct Shape(Option<(Points, f64, f64)>);

impl From<&StandardizedDistribution> for Shape {
    fn from(shape: &StandardizedDistribution) -> Self {
        Self(match shape {
            StandardizedDistribution::Normal => None,
            StandardizedDistribution::Empirical { quantiles, median, df } => {
                Some((quantiles.points().to_vec(), *median, *df))
            }
        })
    }
}

impl From<Shape> for StandardizedDistribution {
    fn from(wire: Shape) -> Self {
        wire.0.map_or(Self::Normal, |(points, median, df)| Self::Empirical {
            quantiles: PiecewiseLinear::new(points),
            median,
            df,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct ErrorDistribution {
    is_out_of_fold: bool,
    std_dev: f64,
    scale_function: Points,
    shape: Shape,
    forecast_shapes: [Shape; 2],
    zero_probability: Option<Points>,
    average_mean_variance: f64,
    intercept_variance: f64,
    variance_time_curve: Option<Points>,
    skewness: f64,
    variance_df: f64,
}

impl From<&distribution::ErrorDistribution> for ErrorDistribution {
    fn from(distribution: &distribution::ErrorDistribution) -> Self {
        let to_points = |function: &PiecewiseLinear| function.points().to_vec();
        Self {
            is_out_of_fold: distribution.source == ErrorSource::OutOfFold,
            std_dev: distribution.std_dev,
            scale_function: to_points(&distribution.scale_function),
            shape: (&distribution.shape).into(),
            forecast_shapes: distribution.forecast_shapes.each_ref().map(Shape::from),
            zero_probability: distribution.zero_probability.as_ref().map(to_points),
            average_mean_variance: distribution.average_mean_variance,
            intercept_variance: distribution.intercept_variance,
            variance_time_curve: distribution.variance_time_curve.as_ref().map(to_points),
            skewness: distribution.skewness,
            variance_df: distribution.variance_df,
        }
    }
}

impl From<ErrorDistribution> for distribution::ErrorDistribution {
    fn from(wire: ErrorDistribution) -> Self {
        Self {
            source: if wire.is_out_of_fold { ErrorSource::OutOfFold } else { ErrorSource::Noise },
            std_dev: wire.std_dev,
            scale_function: PiecewiseLinear::new(wire.scale_function),
            shape: wire.shape.into(),
            forecast_shapes: wire.forecast_shapes.map(Shape::into),
            zero_probability: wire.zero_probability.map(PiecewiseLinear::new),
            average_mean_variance: wire.average_mean_variance,
            intercept_variance: wire.intercept_variance,
            variance_time_curve: wire.variance_time_curve.map(PiecewiseLinear::new),
            skewness: wire.skewness,
            variance_df: wire.variance_df,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct OutputGroup {
    outputs: Vec<usize>,
    members: Vec<EnsembleMember>,
    intercept_variance: f64,
    random_effects: Option<RandomEffects>,
    df: f64,
    error_distributions: Vec<ErrorDistribution>,
    /// Each output's RMSE, bias and coverage.
    accuracy: Vec<[f64; 3]>,
    forecaster: v1::Forecaster,
}

impl From<&output_group::OutputGroup> for OutputGroup {
    fn from(group: &output_group::OutputGroup) -> Self {
        let to_array = |&Accuracy { error, bias, coverage }: &Accuracy| [error, bias, coverage];
        Self {
            outputs: group.outputs.clone(),
            members: to_wire(&group.ensemble.members),
            intercept_variance: group.ensemble.intercept_variance,
            random_effects: group.random_effects.as_ref().map(RandomEffects::from),
            df: group.df,
            error_distributions: to_wire(&group.error_distributions),
            accuracy: group.accuracy.iter().map(to_array).collect(),
            forecaster: (&group.forecaster).into(),
        }
    }
}

impl TryFrom<OutputGroup> for output_group::OutputGroup {
    type Error = ValidationError;

    fn try_from(wire: OutputGroup) -> ConversionResult<Self> {
        let to_accuracy = |[error, bias, coverage]: [f64; 3]| Accuracy { error, bias, coverage };
        Ok(Self {
            ensemble: Ensemble {
                output_count: wire.outputs.len(),
                members: convert_all(wire.members)?,
                intercept_variance: wire.intercept_variance,
            },
            outputs: wire.outputs,
            random_effects: wire.random_effects.map(TryInto::try_into).transpose()?,
            df: wire.df,
            error_distributions: wire.error_distributions.into_iter().map(Into::into).collect(),
            accuracy: wire.accuracy.into_iter().map(to_accuracy).collect(),
            forecaster: wire.forecaster.try_into()?,
        })
    }
}
