//! A linear mixed model under structured noise, with variances estimated by REML.

use crate::laplace::factorize_inverse;
use crate::{Data, Error};
use faer::linalg::solvers::Solve;
use faer::{Col, Mat, MatRef, Side, mat};
use noise_ar::{
    ArNoise, ContinuousNoise, LocalLinearTrend, Noise, StructuredNoise, StructuredWhitener,
};
use rayon::prelude::*;
use std::f64::consts::TAU;

/// The finite-difference step in the noise coordinates.
const FINITE_DIFFERENCE_STEP: f64 = 1e-4;
/// Added to the information matrix, to bound the steps of a variance that tends to zero.
const DAMPING: f64 = 0.02;
/// The maximum change of a coordinate in one step.
const MAX_STEP: f64 = 2.5;
/// The bound on the arctanh of a partial autocorrelation, which keeps it away from ±1.
const MAX_PACF_COORDINATE: f64 = 5.0;
/// The minimum ratio of innovation to stationary variance, below which the filter is unstable in
/// floating point.
const MIN_INNOVATION_FRACTION: f64 = 1e-6;
/// The number of partial autocorrelations that are fitted. Each costs a pass over the rows, and
/// later lags hardly depend on the other components.
const MAX_FITTED_LAGS: usize = 3;
/// The relative increase of the normal matrix's diagonal, which regularizes collinear columns.
const RIDGE: f64 = 1e-11;
/// The lower bound on the noise variance, relative to the output's mean square.
const MIN_RELATIVE_VARIANCE: f64 = 1e-12;
/// The absolute lower bound, which prevents underflow when an all-zero output is refitted
/// repeatedly.
const MIN_VARIANCE: f64 = 1e-100;

/// y = x β + noise, for one output. Any intercept is a column of x.
#[derive(Clone, Copy, Debug)]
pub struct MixedModel<'a> {
    /// The design matrix, the output, the sampling and the row weights.
    pub data: &'a Data,
    /// The random effects' design matrix, with one column per effect.
    pub loadings: MatRef<'a, f64>,
}

/// A generalized least-squares fit, with the overall noise scale profiled out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MixedFit {
    /// The noise, at the fitted scale.
    pub noise: StructuredNoise,
    /// The restricted log-likelihood: β is integrated out under a flat prior of density 1.
    pub log_likelihood: f64,
    /// β.
    pub coefficients: Col<f64>,
    /// R, where R Rᵀ is β's covariance.
    pub covariance_factor: Mat<f64>,
    /// The whitened residuals.
    pub innovations: Col<f64>,
}

/// The sampling uncertainty of the noise parameters, excluding the overall scale.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NoiseUncertainty {
    /// The noise after a step of [`Self::STEP`] in each coordinate. The random effect variances are
    /// last.
    pub perturbed: Vec<StructuredNoise>,
    /// The Fisher information in those coordinates.
    pub information: Mat<f64>,
}

impl NoiseUncertainty {
    /// The step that produces [`Self::perturbed`].
    pub const STEP: f64 = FINITE_DIFFERENCE_STEP;
}

/// Returns `noise` with each coordinate increased by successive results of `step`. The coordinates
/// are the arctanh of each partial autocorrelation and the log of each non-zero variance, except
/// that of the stationary component, which sets the scale.
fn perturb_noise(
    noise: &StructuredNoise,
    mut step: impl FnMut() -> f64,
) -> Result<StructuredNoise, Error> {
    let stationary: Noise = match &noise.stationary {
        Noise::Ar(stationary) => {
            let mut innovation_fraction = 1.0;
            let perturb_pacf = |lag: usize, _| {
                let step = if lag < MAX_FITTED_LAGS { step() } else { 0.0 };
                let max_abs_pacf = (1.0 - MIN_INNOVATION_FRACTION / innovation_fraction)
                    .max(0.0)
                    .sqrt()
                    .min(MAX_PACF_COORDINATE.tanh());
                let kappa = (stationary.partial_autocorrelations()[(lag, 0)].atanh() + step)
                    .tanh()
                    .clamp(-max_abs_pacf, max_abs_pacf);
                innovation_fraction *= 1.0 - kappa * kappa;
                kappa
            };
            ArNoise::from_partial_autocorrelations(
                Mat::from_fn(stationary.order(), 1, perturb_pacf),
                stationary.sigma().to_owned(),
            )?
            .into()
        }
        Noise::Continuous(stationary) => {
            let [tau, white_variance] =
                [stationary.time_constants()[0], stationary.white_variances()[0]]
                    .map(|value| value * step().exp());
            ContinuousNoise::new(
                vec![tau],
                mat![[stationary.scale_matrix()[(0, 0)]]],
                vec![white_variance],
            )?
            .into()
        }
    };
    let mut next_factor = |variance: f64| if variance > 0.0 { step().exp() } else { 1.0 };
    let LocalLinearTrend { level_variance, slope_variance, initial_slope_variance } = noise.trend;
    let white_variance = noise.white_variance * next_factor(noise.white_variance);
    let level_variance = level_variance * next_factor(level_variance);
    let slope_factor = next_factor(slope_variance);
    Ok(StructuredNoise {
        stationary,
        white_variance,
        trend: LocalLinearTrend {
            level_variance,
            slope_variance: slope_variance * slope_factor,
            initial_slope_variance: initial_slope_variance * slope_factor,
        },
        random_effect_variances: noise
            .random_effect_variances
            .iter()
            .map(|&variance| variance * next_factor(variance))
            .collect(),
    })
}

fn perturb_noise_by(
    noise: &StructuredNoise,
    steps: impl IntoIterator<Item = f64>,
) -> Result<StructuredNoise, Error> {
    let mut steps = steps.into_iter();
    perturb_noise(noise, || steps.next().unwrap_or(0.0))
}

/// The result of one generalized least-squares pass over the rows.
struct GlsEvaluation {
    fit: MixedFit,
    /// The whitened `[x, y]`. This and `inverse_std_devs` exclude `variance_scale`.
    whitened: Mat<f64>,
    inverse_std_devs: Vec<f64>,
    /// The fitted multiplier of every variance.
    variance_scale: f64,
}

impl MixedModel<'_> {
    /// Builds the whitening operator of `noise` for this model's rows.
    pub fn build_whitener(&self, noise: &StructuredNoise) -> Result<StructuredWhitener, Error> {
        Ok(StructuredWhitener::new(
            noise,
            self.data.sampling(),
            self.data.row_weights(),
            self.loadings,
        )?)
    }

    fn evaluate_gls(&self, noise: &StructuredNoise) -> Result<GlsEvaluation, Error> {
        let (row_count, column_count) = self.data.x().shape();
        let whitener = self.build_whitener(noise)?;
        let whitened = whitener.whiten(faer::concat![[self.data.x(), self.data.y()]]);
        let (x, y) = (whitened.subcols(0, column_count), whitened.col(column_count));
        let mut normal_matrix = x.transpose() * x;
        (0..column_count).for_each(|i| normal_matrix[(i, i)] *= 1.0 + RIDGE);
        let (covariance_factor, log_determinant) = factorize_inverse(normal_matrix.as_ref())?;
        let coefficients =
            &covariance_factor * (covariance_factor.transpose() * (x.transpose() * y));
        let residuals = y - x * &coefficients;
        let residual_df = row_count.saturating_sub(column_count).max(1) as f64;
        let variance_scale = ((residuals.squared_norm_l2()
            + MIN_RELATIVE_VARIANCE * y.squared_norm_l2())
            / residual_df)
            .max(MIN_VARIANCE / noise.stationary.variance(0));
        let log_likelihood = -0.5
            * (residual_df * ((TAU * variance_scale).ln() + 1.0)
                + whitener.log_determinant()
                + log_determinant);
        if !log_likelihood.is_finite() {
            return Err(Error::Breakdown);
        }
        let fit = MixedFit {
            noise: noise.scale_variances(variance_scale)?,
            log_likelihood,
            coefficients,
            covariance_factor: covariance_factor * variance_scale.sqrt(),
            innovations: residuals / variance_scale.sqrt(),
        };
        Ok(GlsEvaluation {
            fit,
            whitened,
            inverse_std_devs: whitener.inverse_std_devs().to_vec(),
            variance_scale,
        })
    }

    /// Returns the gradient of the restricted log-likelihood, and the Fisher information from the
    /// derivatives of the innovations and their variances (Harvey 1989, equation 3.4.69).
    fn compute_score_and_information(
        &self,
        noise: &StructuredNoise,
        base: &GlsEvaluation,
    ) -> Result<(Col<f64>, NoiseUncertainty), Error> {
        let (row_count, column_count) = self.data.x().shape();
        let mut coordinate_count = 0;
        perturb_noise(noise, || {
            coordinate_count += 1;
            0.0
        })?;
        let perturb_coordinate = |index: usize| {
            perturb_noise_by(
                noise,
                (0..coordinate_count)
                    .map(|other| if other == index { FINITE_DIFFERENCE_STEP } else { 0.0 }),
            )
        };
        let perturbed: Vec<StructuredNoise> =
            (0..coordinate_count).map(perturb_coordinate).collect::<Result<_, _>>()?;
        let compute_differences = |noise: &StructuredNoise| -> Result<(f64, Vec<f64>), Error> {
            let shifted = self.evaluate_gls(noise)?;
            let residuals = shifted.whitened.col(column_count)
                - shifted.whitened.subcols(0, column_count) * &base.fit.coefficients;
            let ratios = Vec::from_iter(
                base.inverse_std_devs
                    .iter()
                    .zip(&shifted.inverse_std_devs)
                    .map(|(base_value, shifted_value)| base_value / shifted_value),
            );
            let mean = ratios.iter().sum::<f64>() / row_count as f64;
            let variance_terms = ratios.iter().map(|ratio| 2f64.sqrt() * (ratio - mean));
            let innovation_terms = (0..row_count).map(|row| {
                residuals[row] * ratios[row] / base.variance_scale.sqrt()
                    - base.fit.innovations[row]
            });
            Ok((
                shifted.fit.log_likelihood - base.fit.log_likelihood,
                variance_terms.chain(innovation_terms).collect(),
            ))
        };
        let differences: Vec<_> =
            perturbed.par_iter().map(compute_differences).collect::<Result<_, _>>()?;
        let jacobian = Mat::from_fn(2 * row_count, coordinate_count, |row, index| {
            differences[index].1[row] / FINITE_DIFFERENCE_STEP
        });
        let gradient =
            Col::from_fn(coordinate_count, |index| differences[index].0 / FINITE_DIFFERENCE_STEP);
        Ok((
            gradient,
            NoiseUncertainty { perturbed, information: jacobian.transpose() * &jacobian },
        ))
    }

    /// Fits β and the overall noise scale, with the other parameters of `noise` fixed.
    pub fn solve(&self, noise: &StructuredNoise) -> Result<MixedFit, Error> {
        Ok(self.evaluate_gls(noise)?.fit)
    }

    /// Estimates the sampling uncertainty of the fitted `noise`.
    pub fn estimate_uncertainty(&self, noise: &StructuredNoise) -> Result<NoiseUncertainty, Error> {
        Ok(self.compute_score_and_information(noise, &self.evaluate_gls(noise)?)?.1)
    }

    /// Maximizes the restricted likelihood by Fisher scoring, until a step improves it by less than
    /// `tolerance`. These stay as in `start`: zero variances, partial autocorrelations after lag 3,
    /// and the ratio of the trend's `initial_slope_variance` to its `slope_variance`.
    pub fn fit(
        &self,
        start: &StructuredNoise,
        max_iterations: usize,
        tolerance: f64,
    ) -> Result<MixedFit, Error> {
        let mut noise = perturb_noise_by(start, [])?;
        let mut best = self.evaluate_gls(&noise)?;
        for _ in 0..max_iterations {
            let Ok((gradient, NoiseUncertainty { mut information, .. })) =
                self.compute_score_and_information(&noise, &best)
            else {
                break;
            };
            let mut improved = None;
            for damping in [1.0, 10.0, 100.0, 1e3, 1e4].map(|factor| factor * DAMPING) {
                (0..gradient.nrows()).for_each(|i| {
                    information[(i, i)] += damping * (1.0 + 0.01 * information[(i, i)])
                });
                let Ok(llt) = information.llt(Side::Lower) else { continue };
                let step = llt.solve(&gradient);
                if step.transpose() * &gradient < tolerance {
                    break;
                }
                let next = perturb_noise_by(
                    &noise,
                    step.iter().map(|step| step.clamp(-MAX_STEP, MAX_STEP)),
                );
                improved = next.and_then(|next| Ok((self.evaluate_gls(&next)?, next))).ok();
                improved.take_if(|(evaluation, _)| {
                    evaluation.fit.log_likelihood <= best.fit.log_likelihood
                });
                if improved.is_some() {
                    break;
                }
            }
            let Some((evaluation, next)) = improved else { break };
            let improvement = evaluation.fit.log_likelihood - best.fit.log_likelihood;
            (best, noise) = (evaluation, next);
            if improvement < tolerance {
                break;
            }
        }
        Ok(best.fit)
    }
}
