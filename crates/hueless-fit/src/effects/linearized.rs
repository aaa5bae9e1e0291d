//! Linearizes a network in its weights, and takes one Gauss-Newton step under the complete noise model.

use crate::effects::contrasts::Contrasts;
use crate::effects::estimate::PointEstimate;
use crate::specification::regression::Regression;
use crate::specification::variance_components::{inflate_trend_variance, smooth_trend};
use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Col, ColRef, Mat, Side};
use hueless_model::Result;
use hueless_model::stats::mean;
use ml_train::{MeanFunction, MixedFit, MixedModel, NoiseUncertainty};
use noise_ar::StructuredNoise;
use std::cmp::Ordering;

/// The prior precision of a linear coefficient, which only keeps collinear inputs solvable.
pub const FLAT_PRIOR_PRECISION: f64 = 1e-3;
/// The minimum degrees of freedom of an effect. A variance component estimated near zero would
/// otherwise leave none.
const MIN_EFFECT_DF: f64 = 3.0;
/// The minimum factor on the noise's standard deviation, for outputs that are fitted exactly.
const MIN_NOISE_SCALE: f64 = 1e-3;

/// The prior of a network's weights.
pub struct WeightPrior {
    /// The weights to estimate. The others stay at zero.
    pub free_indices: Vec<usize>,
    /// One for each of `free_indices`.
    pub precisions: Vec<f64>,
}

pub struct LinearizedNetwork<'a> {
    regression: &'a Regression<'a>,
    prior: &'a WeightPrior,
    /// The Jacobian in the free weights, the nuisance columns, and the residual.
    columns: Mat<f64>,
}

/// The Gauss-Newton step under one noise model.
struct GaussNewtonStep {
    whitened_columns: Mat<f64>,
    step: Col<f64>,
    covariance: Mat<f64>,
    /// The estimated factor on the noise's variances.
    dispersion: f64,
    residual_df: f64,
}

impl<'a> LinearizedNetwork<'a> {
    pub fn new(regression: &'a Regression<'a>, prior: &'a WeightPrior) -> Self {
        let (x, network) = (regression.x.as_ref(), &regression.network);
        let mut jacobian = Mat::zeros(x.nrows(), prior.free_indices.len());
        let mut fitted = Mat::zeros(x.nrows(), 1);
        let mut block = Mat::zeros(mlp_core::BLOCK_ROWS, network.weights().len());
        let mut linearize = network.linearize(x);
        for rows in mlp_core::split_into_blocks(0..x.nrows()) {
            linearize(
                rows.clone(),
                fitted.get_mut(rows.clone(), ..),
                block.get_mut(..rows.len(), ..),
            );
            jacobian.get_mut(rows.clone(), ..).copy_from(ml_train::select_columns(
                block.get(..rows.len(), ..),
                &prior.free_indices,
            ));
        }
        let columns = faer::concat![[
            jacobian,
            regression.build_nuisance_columns(),
            &regression.target.y - fitted
        ]];
        Self { regression, prior, columns }
    }

    fn solve_step(
        &self,
        model: MixedModel<'_>,
        noise: &StructuredNoise,
    ) -> Result<GaussNewtonStep> {
        let whitened_columns = model.build_whitener(noise)?.whiten(self.columns.clone());
        let (row_count, parameter_count) =
            (whitened_columns.nrows() as f64, whitened_columns.ncols() - 1);
        let (design, residuals) =
            (whitened_columns.subcols(0, parameter_count), whitened_columns.col(parameter_count));
        let gram = design.transpose() * design;
        let score = design.transpose() * residuals;
        let get_precision =
            |i: usize| self.prior.precisions.get(i).copied().unwrap_or(FLAT_PRIOR_PRECISION);
        let get_weight = |i: usize| {
            self.prior
                .free_indices
                .get(i)
                .map_or(0.0, |&index| self.regression.network.weights()[index])
        };
        // Returns the step, its covariance, the residual variance and the residual degrees of freedom.
        let solve_with_dispersion = |dispersion: f64| -> Result<(Col<f64>, Mat<f64>, f64, f64)> {
            let mut hessian = &gram / dispersion;
            (0..parameter_count)
                .for_each(|i| hessian[(i, i)] = hessian[(i, i)] * (1.0 + 1e-12) + get_precision(i));
            let factor = hessian.llt(Side::Lower).map_err(|_| ml_train::Error::Breakdown)?;
            let step = factor.solve(Col::from_fn(parameter_count, |i| {
                score[i] / dispersion - get_precision(i) * get_weight(i)
            }));
            let covariance = factor.inverse();
            let df = row_count
                - (0..parameter_count)
                    .map(|i| 1.0 - get_precision(i) * covariance[(i, i)])
                    .sum::<f64>();
            let residual_squares = (residuals - design * &step).squared_norm_l2();
            Ok((step, covariance, residual_squares / df.max(f64::EPSILON), df))
        };
        let (.., residual_variance, residual_df) = solve_with_dispersion(1.0)?;
        // If the model can interpolate the rows, the output's whole variance may be noise.
        let dispersion = if residual_df < 0.5 {
            noise.stationary.variance(0).recip()
        } else {
            residual_variance.max(MIN_NOISE_SCALE.powi(2))
        };
        let (step, covariance, ..) = solve_with_dispersion(dispersion)?;
        Ok(GaussNewtonStep { whitened_columns, step, covariance, dispersion, residual_df })
    }

    /// Estimates `contrasts` in the network's weights followed by the nuisance coefficients. The first
    /// `sandwich_count` get heteroscedasticity-consistent variances. With `has_uncertain_noise`, the
    /// degrees of freedom allow for the estimation of the noise. Also returns the residual degrees of freedom.
    pub fn estimate_contrasts(
        &self,
        fit: &MixedFit,
        contrasts: &Contrasts,
        sandwich_count: usize,
        has_uncertain_noise: bool,
    ) -> Result<(Vec<PointEstimate>, f64)> {
        let design = self.regression.build_design()?;
        let solution = self.solve_step(design.model(), &inflate_trend_variance(&fit.noise))?;
        let (parameter_count, weight_count) =
            (solution.step.nrows(), self.regression.network.weights().len());
        let parameter_indices: Vec<usize> = self
            .prior
            .free_indices
            .iter()
            .copied()
            .chain(weight_count..contrasts.gradients.nrows())
            .collect();
        let mut gradients = ml_train::select_rows(contrasts.gradients.as_ref(), &parameter_indices);
        let mut values = Col::from_iter(contrasts.values.iter().copied());
        let contrast_count = values.nrows();
        let mut trend_variances = Col::<f64>::zeros(contrast_count);

        // Define the intercept at the mean trend and at the mean of the Mundlak terms.
        let intercept = self.prior.free_indices.len() - 1;
        let intercept_gradients = gradients.row(intercept).to_owned();
        let column_means: Col<f64> =
            self.columns.col_iter().map(|column| mean(column.iter().copied())).collect();
        if fit.noise.trend.is_present() {
            let trend = smooth_trend(&design, fit)?;
            let mean_level = mean(trend.iter().copied());
            let level_variance = mean(trend.iter().map(|level| (level - mean_level).powi(2)))
                + fit.noise.stationary.variance(0) / solution.residual_df.max(1.0);
            gradients -= column_means.get(..parameter_count) * &intercept_gradients;
            values += intercept_gradients.transpose() * column_means[parameter_count];
            trend_variances += Col::from_fn(contrast_count, |index| {
                intercept_gradients[index].powi(2) * level_variance
            });
        } else {
            let nuisance = intercept + 1..parameter_count;
            let mut nuisance_gradients = gradients.get_mut(nuisance.clone(), ..);
            nuisance_gradients += column_means.get(nuisance) * &intercept_gradients;
        }
        values += gradients.transpose() * &solution.step;
        let compute_variances = |covariance: &Mat<f64>| {
            let product = covariance * &gradients;
            Col::from_fn(contrast_count, |index| {
                (gradients.col(index).transpose() * product.col(index)).max(0.0)
            })
        };
        let model_variances = compute_variances(&solution.covariance);

        // Satterthwaite: the relative variance of an estimated variance is 2 / df.
        let mut relative_variances = Col::full(contrast_count, 2.0 / solution.residual_df.max(1.0));
        if has_uncertain_noise {
            let uncertainty = design.model().estimate_uncertainty(&fit.noise)?;
            let mut log_gradients = Mat::zeros(uncertainty.perturbed.len(), contrast_count);
            for (mut row, noise) in log_gradients.row_iter_mut().zip(&uncertainty.perturbed) {
                let perturbed = compute_variances(
                    &self.solve_step(design.model(), &inflate_trend_variance(noise))?.covariance,
                );
                for index in (0..contrast_count).filter(|&index| model_variances[index] > 0.0) {
                    row[index] =
                        (perturbed[index] / model_variances[index]).ln() / NoiseUncertainty::STEP;
                }
            }
            if let Ok(factor) =
                self.restrict_information(uncertainty.information, fit).llt(Side::Lower)
            {
                let product = factor.solve(&log_gradients);
                (0..contrast_count).for_each(|index| {
                    relative_variances[index] +=
                        log_gradients.col(index).transpose() * product.col(index)
                });
            }
        }
        let min_df = MIN_EFFECT_DF.min(solution.residual_df).min(self.count_series_df()).max(1.0);
        let whitened_design = solution.whitened_columns.subcols(0, parameter_count);
        let influences =
            whitened_design * (&solution.covariance * gradients.subcols(0, sandwich_count));
        let innovations = (solution.whitened_columns.col(parameter_count)
            - whitened_design * &solution.step)
            / solution.dispersion.sqrt();
        let to_estimate = |index: usize| {
            let ratio = if index < sandwich_count {
                compute_sandwich_ratio(influences.col(index), &innovations)
            } else {
                1.0
            };
            PointEstimate {
                value: values[index],
                variance: model_variances[index] * ratio + trend_variances[index],
                df: (2.0 / relative_variances[index]).max(min_df),
            }
        };
        Ok(((0..contrast_count).map(to_estimate).collect(), solution.residual_df))
    }

    /// Counts the degrees of freedom of the random effects' variances.
    fn count_series_df(&self) -> f64 {
        let terms = &self.regression.series_terms;
        match (terms.has_intercept, terms.slope_inputs.is_empty()) {
            (true, _) => self.regression.count_between_df() as f64,
            (false, false) => (self.regression.list_series_rows().len() - 1) as f64,
            (false, true) => f64::INFINITY,
        }
    }

    /// Scales the Fisher `information` on the random effects' variances by the fraction of the series
    /// that the fixed effects leave, as REML does.
    fn restrict_information(&self, information: Mat<f64>, fit: &MixedFit) -> Mat<f64> {
        let series_count = self.regression.list_series_rows().len() as f64;
        let first_random = information.nrows()
            - fit.noise.random_effect_variances.iter().filter(|&&variance| variance > 0.0).count();
        let first_df = if self.regression.series_terms.has_intercept {
            self.regression.count_between_df() as f64
        } else {
            series_count - 1.0
        };
        let get_fraction = |index: usize| match index.cmp(&first_random) {
            Ordering::Less => 1.0,
            Ordering::Equal => first_df / series_count,
            Ordering::Greater => 1.0 - 1.0 / series_count,
        };
        Mat::from_fn(information.nrows(), information.ncols(), |i, j| {
            information[(i, j)]
                * (get_fraction(i) * get_fraction(j)).sqrt()
                * if i == j { 1.0 + 1e-6 } else { 1.0 }
                + f64::from(i == j) * 1e-12
        })
    }
}

/// Computes the ratio of the sandwich variance to the model variance (White 1980), and at least 1.
/// The excess is shrunk by its sampling variance, so that homoscedastic noise costs little width.
fn compute_sandwich_ratio(influences: ColRef<'_, f64>, innovations: &Col<f64>) -> f64 {
    let weights = (0..influences.nrows()).map(|row| influences[row].powi(2));
    let total_weight: f64 = weights.clone().sum();
    let mean_square = mean(innovations.iter().map(|innovation| innovation * innovation));
    let weighted_squares = weights
        .clone()
        .zip(innovations.iter())
        .map(|(weight, innovation)| weight * innovation * innovation);
    let excess = weighted_squares.sum::<f64>() / (total_weight * mean_square) - 1.0;
    let sampling_variance =
        2.0 * weights.map(|weight| (weight / total_weight).powi(2)).sum::<f64>();
    if excess > 0.0 { 1.0 + (excess - sampling_variance / excess).max(0.0) } else { 1.0 }
}
