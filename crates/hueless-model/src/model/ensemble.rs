//! The fitted mean function: a weighted sum of base models, each averaged over its folds.

use super::encoder::{Encoder, Projection};
use super::link::Link;
use super::mean::MeanModel;
use super::mean::linear::LinearModel;
use super::mean::network::{BoundedNetwork, FoldNetworks};
use faer::{Mat, MatRef};
use mlp_core::Network;

/// The approximate multiply-add count of one row's estimate, which decides whether to use threads.
const FLOPS_PER_ROW: usize = 1000;

/// One fitted model of the mean, with the uncertainty of its weights.
#[derive(Clone, Debug, PartialEq)]
pub struct BaseModel {
    /// The linear predictor.
    pub mean: MeanModel,
    /// The link function.
    pub link: Link,
    /// R such that R Rᵀ is the covariance of the first fold's weights, if it is known.
    pub covariance_factor: Option<Mat<f64>>,
}

/// A base model's values, laid out as by [`FittedMean::predict_folds`](super::mean::FittedMean), and
/// the posterior variance of the first fold if it is known.
type FoldEstimates = (Mat<f64>, Option<Mat<f64>>);

impl BaseModel {
    /// Wraps a trained `network` of `inputs`, whose training values are `x`. A network without hidden
    /// units becomes a linear model.
    pub fn from_network(
        inputs: &[Projection],
        network: &Network,
        covariance_factor: Mat<f64>,
        x: MatRef<'_, f64>,
        link: Link,
    ) -> Self {
        let architecture = network.architecture();
        if architecture.unit_count() > 0 {
            let folds = vec![BoundedNetwork::new(inputs.to_vec(), network.clone(), x)];
            let mean = MeanModel::Networks(FoldNetworks { folds });
            return Self { mean, link, covariance_factor: Some(covariance_factor) };
        }
        let (weight_count, output_count) = (inputs.len() + 1, architecture.output_count());
        let weights =
            MatRef::from_column_major_slice(network.weights(), weight_count, output_count);
        let covariance_factor =
            Some(LinearModel::expand_covariance_factor(inputs, covariance_factor.as_ref()));
        Self { mean: MeanModel::Linear(LinearModel::new(inputs, weights)), link, covariance_factor }
    }

    /// Returns each fold's prediction, in column `fold * output_count + output`.
    pub fn predict_folds(&self, features: MatRef<'_, f64>) -> Mat<f64> {
        self.apply_inverse_link(self.mean.predict_folds(features))
    }

    fn apply_inverse_link(&self, mut values: Mat<f64>) -> Mat<f64> {
        if self.link != Link::Identity {
            faer::zip!(&mut values)
                .for_each(|faer::unzip!(value)| *value = self.link.apply_inverse(*value));
        }
        values
    }

    /// Returns the mean of the folds' predictions (rows by outputs).
    pub fn predict(&self, features: MatRef<'_, f64>, output_count: usize) -> Mat<f64> {
        average_folds(self.predict_folds(features).as_ref(), output_count)
    }

    fn estimate_folds(&self, features: MatRef<'_, f64>, output_count: usize) -> FoldEstimates {
        let values = self.mean.predict_folds(features);
        let mut variance = self.covariance_factor.as_ref().map(|factor| {
            self.mean.compute_variance(factor.as_ref(), features, values.subcols(0, output_count))
        });
        let folds = self.apply_inverse_link(values);
        if let Some(variance) = variance.as_mut().filter(|_| self.link != Link::Identity) {
            faer::zip!(variance, folds.subcols(0, output_count)).for_each(
                |faer::unzip!(variance, value)| {
                    *variance *= self.link.derivative_at(*value).powi(2)
                },
            );
        }
        (folds, variance)
    }
}

fn average_folds(folds: MatRef<'_, f64>, output_count: usize) -> Mat<f64> {
    let fold_count = folds.ncols() / output_count;
    let mut sum = folds.subcols(0, output_count).to_owned();
    (1..fold_count).for_each(|fold| sum += folds.subcols(fold * output_count, output_count));
    if fold_count > 1 {
        sum /= fold_count as f64;
    }
    sum
}

/// A base model with its weights in an [`Ensemble`].
#[derive(Clone, Debug, PartialEq)]
pub struct EnsembleMember {
    /// The base model.
    pub base_model: BaseModel,
    /// The stacking weight, in the mean.
    pub weight: f64,
    /// The weight in the variance. An alternative fit that the data do not reject has only this weight.
    pub variance_weight: f64,
}

/// Estimates of the mean function with their variances.
#[derive(Clone, Debug)]
pub struct MeanEstimate {
    /// The estimates (rows by outputs).
    pub mean: Mat<f64>,
    /// The variance of `mean`.
    pub variance: Mat<f64>,
}

/// An accumulator of Σ coefficient · mean over rows, from which the sum's variance can be computed.
#[derive(Clone, Debug)]
pub struct EnsembleSum {
    /// For each member with a variance weight, each fold's sum and the first fold's gradient.
    members: Vec<(Mat<f64>, Mat<f64>)>,
    coefficient_sum: f64,
}

impl EnsembleSum {
    /// Adds `factor` times `other`, which must belong to the same ensemble.
    pub fn add_scaled(&mut self, other: &Self, factor: f64) {
        self.coefficient_sum += factor * other.coefficient_sum;
        for ((fold_sums, gradient), other) in self.members.iter_mut().zip(&other.members) {
            *fold_sums += &other.0 * factor;
            *gradient += &other.1 * factor;
        }
    }
}

/// The mean function of one or more standardized outputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Ensemble {
    /// The number of outputs.
    pub output_count: usize,
    /// The weighted base models.
    pub members: Vec<EnsembleMember>,
    /// The variance of the outliers' contribution to the intercept, which no member was trained on.
    pub intercept_variance: f64,
}

impl Ensemble {
    /// Adds the simulators of the state-space members to `encoder`, and records their columns.
    pub fn register_simulators(&mut self, encoder: &mut Encoder) {
        for member in &mut self.members {
            if let MeanModel::StateSpace(mean) = &mut member.base_model.mean {
                mean.first_column = encoder.feature_count();
                encoder.simulators.push(mean.simulator.clone());
            }
        }
    }

    /// The members with a positive stacking weight.
    pub fn active_members(&self) -> impl Iterator<Item = &EnsembleMember> + Clone {
        self.members.iter().filter(|member| member.weight > 0.0)
    }

    fn variance_members(&self) -> impl Iterator<Item = &EnsembleMember> + Clone {
        self.members.iter().filter(|member| member.variance_weight > 0.0)
    }

    /// The feature columns on which the mean depends, with duplicates.
    pub fn feature_columns(&self) -> impl Iterator<Item = usize> {
        self.active_members().flat_map(|member| member.base_model.mean.feature_columns())
    }

    /// Returns the mean (rows by outputs).
    pub fn predict(&self, features: MatRef<'_, f64>) -> Mat<f64> {
        let zeros = Mat::zeros(features.nrows(), self.output_count);
        self.active_members().fold(zeros, |sum, member| {
            sum + member.base_model.predict(features, self.output_count) * member.weight
        })
    }

    /// Returns the mean and its variance, computed in parallel.
    pub fn predict_with_variance(&self, features: MatRef<'_, f64>) -> MeanEstimate {
        let (row_count, output_count) = (features.nrows(), self.output_count);
        let moments =
            ml_train::map_rows(row_count, 2 * output_count, FLOPS_PER_ROW, |rows, block| {
                let estimates = Vec::from_iter(self.variance_members().map(|member| {
                    member.base_model.estimate_folds(features.get(rows.clone(), ..), output_count)
                }));
                let estimate = self.combine_estimates(&estimates, 1.0);
                let (mut mean, mut variance) = block.split_at_col_mut(output_count);
                mean.copy_from(estimate.mean);
                variance.copy_from(estimate.variance);
            });
        MeanEstimate {
            mean: moments.get(.., ..output_count).to_owned(),
            variance: moments.get(.., output_count..).to_owned(),
        }
    }

    /// Combines the members' `estimates` of a quantity in which the intercept has the coefficient
    /// `intercept_coefficient`.
    ///
    /// The folds are delete-a-block estimates, so they give a jackknife variance that is valid for
    /// any noise. It rests on few blocks, so the posterior variance is its lower bound. The variance
    /// between members, a proxy for their squared bias, is added.
    fn combine_estimates(
        &self,
        estimates: &[FoldEstimates],
        intercept_coefficient: f64,
    ) -> MeanEstimate {
        let (row_count, column_count) = estimates[0].0.shape();
        let output_count = self.output_count;
        let members = self.variance_members().zip(estimates);
        let ensemble_folds = members
            .clone()
            .fold(Mat::zeros(row_count, column_count), |sum, (member, (folds, _))| {
                sum + folds * member.weight
            });
        let mean = average_folds(ensemble_folds.as_ref(), output_count);
        let add_squared_deviations =
            |total: &mut Mat<f64>, weight: f64, values: MatRef<'_, f64>| {
                faer::zip!(total, values, &mean).for_each(|faer::unzip!(total, value, mean)| {
                    *total += weight * (value - mean).powi(2)
                });
            };

        let fold_count = column_count / output_count;
        let mut jackknife = Mat::zeros(row_count, output_count);
        for fold in 0..fold_count {
            add_squared_deviations(
                &mut jackknife,
                (fold_count - 1) as f64 / fold_count as f64,
                ensemble_folds.subcols(fold * output_count, output_count),
            );
        }
        let posteriors = (members.clone()).filter_map(|(member, (_, variance))| {
            Some((member.variance_weight, variance.as_ref()?))
        });
        let weight_sum: f64 = posteriors.clone().map(|(weight, _)| weight).sum();
        let mut variance = posteriors
            .fold(Mat::zeros(row_count, output_count), |sum, (weight, variance)| {
                sum + variance * (weight / weight_sum)
            });
        faer::zip!(&mut variance, &jackknife)
            .for_each(|faer::unzip!(variance, jackknife)| *variance = variance.max(*jackknife));
        for (member, (folds, _)) in members {
            let member_mean = average_folds(folds.as_ref(), output_count);
            add_squared_deviations(&mut variance, member.variance_weight, member_mean.as_ref());
        }
        let intercept_term =
            intercept_coefficient * intercept_coefficient * self.intercept_variance;
        variance += Mat::full(row_count, output_count, intercept_term);
        MeanEstimate { mean, variance }
    }

    /// Creates an accumulator of no rows.
    pub fn new_sum(&self) -> EnsembleSum {
        let make_zeros = |EnsembleMember { base_model, .. }: &EnsembleMember| {
            let weight_count = base_model.covariance_factor.as_ref().map_or(0, Mat::nrows);
            let fold_sums = Mat::zeros(1, base_model.mean.column_count());
            (fold_sums, Mat::zeros(weight_count, self.output_count))
        };
        let members = self.variance_members().map(make_zeros).collect();
        EnsembleSum { members, coefficient_sum: 0.0 }
    }

    /// Adds Σ coefficient · mean over the rows of `features` to `sum`, and returns each row's mean.
    pub fn add_to_sum(
        &self,
        sum: &mut EnsembleSum,
        features: MatRef<'_, f64>,
        coefficients: &[f64],
    ) -> Mat<f64> {
        let row_count = features.nrows();
        let mut mean = Mat::zeros(row_count, self.output_count);
        sum.coefficient_sum += coefficients.iter().sum::<f64>();
        for (EnsembleMember { base_model, weight, .. }, (fold_sums, gradient)) in
            self.variance_members().zip(&mut sum.members)
        {
            let folds = base_model.predict_folds(features);
            *fold_sums += MatRef::from_row_major_slice(coefficients, 1, row_count) * &folds;
            mean += average_folds(folds.as_ref(), self.output_count) * *weight;
            if base_model.covariance_factor.is_some() {
                let derivatives = Mat::from_fn(row_count, self.output_count, |row, output| {
                    coefficients[row] * base_model.link.derivative_at(folds[(row, output)])
                });
                *gradient += base_model.mean.compute_sum_gradient(features, derivatives.as_ref());
            }
        }
        mean
    }

    /// Returns the value of `sum` and its variance (delta method), as one row.
    pub fn finish_sum(&self, sum: &EnsembleSum) -> MeanEstimate {
        let members = self.variance_members().zip(&sum.members);
        let estimates = Vec::from_iter(members.map(|(member, (fold_sums, gradient))| {
            let variance = member.base_model.covariance_factor.as_ref().map(|factor| {
                let projected = factor.transpose() * gradient;
                Mat::from_fn(1, self.output_count, |_, output| {
                    projected.col(output).squared_norm_l2()
                })
            });
            (fold_sums.clone(), variance)
        }));
        self.combine_estimates(&estimates, sum.coefficient_sum)
    }
}
