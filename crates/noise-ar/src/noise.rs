//! A common type for discrete and continuous noise, and its unconstrained parameterization.

use crate::{ArNoise, ContinuousNoise, Error, Plan, Sampling, Whitener, cholesky};
use argument_checks::{check_entries, check_range, check_size};
use faer::{Mat, MatRef};

/// A noise model and its parameters.
///
/// With the `serde` feature, it implements `Serialize` and `Deserialize`. Deserialization validates
/// through the constructors of [`ArNoise`] and [`ContinuousNoise`].
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Noise {
    /// AR(q) on a regular grid.
    Ar(ArNoise),
    /// Continuous-time AR(1) plus white noise.
    Continuous(ContinuousNoise),
}

/// A noise model's structure, without its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// AR noise of this order. Order 0 is white noise, which allows irregular times.
    Ar(usize),
    /// Continuous-time AR(1) plus white noise.
    Continuous,
}

impl Family {
    /// The AR order; 1 for continuous noise.
    pub fn order(self) -> usize {
        match self {
            Self::Ar(order) => order,
            Self::Continuous => 1,
        }
    }

    /// The number of parameters that describe the serial correlation.
    pub fn temporal_parameter_count(self, output_count: usize) -> usize {
        match self {
            Self::Ar(order) => order * output_count,
            Self::Continuous => 2 * output_count,
        }
    }

    /// The total number of parameters.
    pub fn parameter_count(self, output_count: usize) -> usize {
        self.temporal_parameter_count(output_count) + cholesky::coordinate_count(output_count)
    }
}

impl From<ArNoise> for Noise {
    fn from(noise: ArNoise) -> Self {
        Self::Ar(noise)
    }
}

impl From<ContinuousNoise> for Noise {
    fn from(noise: ContinuousNoise) -> Self {
        Self::Continuous(noise)
    }
}

impl Noise {
    /// Creates noise from unconstrained `coordinates`; see [`Self::to_coordinates`]. All
    /// coordinates give stationary, positive definite noise, barring overflow.
    pub fn from_coordinates(
        family: Family,
        output_count: usize,
        coordinates: &[f64],
    ) -> Result<Self, Error> {
        check_size("coordinates.len()", family.parameter_count(output_count), coordinates.len())?;
        Ok(match family {
            Family::Ar(order) => {
                ArNoise::from_coordinates(order, output_count, coordinates)?.into()
            }
            Family::Continuous => {
                ContinuousNoise::from_coordinates(output_count, coordinates)?.into()
            }
        })
    }

    /// Returns the unconstrained parameters. For AR noise they start with b, grouped by output,
    /// where each partial autocorrelation is b/(1+|b|). For continuous noise they start with log τ
    /// and the log white noise variances. Both end with the entries of a Cholesky factor.
    pub fn to_coordinates(&self) -> Vec<f64> {
        match self {
            Self::Ar(noise) => noise.to_coordinates(),
            Self::Continuous(noise) => noise.to_coordinates(),
        }
    }

    /// Approximates the diagonal of the per-row Fisher information of the coordinates.
    pub fn approximate_information(&self) -> Vec<f64> {
        match self {
            Self::Ar(noise) => noise.approximate_information(),
            Self::Continuous(noise) => noise.approximate_information(),
        }
    }

    /// Approximates the inverse per-row Fisher information, accounting for correlated outputs.
    pub fn approximate_inverse_information(&self) -> Mat<f64> {
        let (covariance, information_scale) = match self {
            Self::Ar(noise) => (&noise.sigma, 1.0),
            Self::Continuous(noise) => (&noise.scale_matrix, 0.5),
        };
        let (diagonal, inflation_factors) =
            (self.approximate_information(), covariance.variance_inflation_factors());
        let temporal_count = self.family().temporal_parameter_count(self.output_count());
        let mut inverse = Mat::zeros(diagonal.len(), diagonal.len());
        for index in 0..temporal_count {
            let inflation_factor = match self {
                Self::Ar(noise) => inflation_factors[index / noise.order()],
                Self::Continuous(_) => inflation_factors[index % self.output_count()],
            };
            inverse[(index, index)] = (diagonal[index] * inflation_factor).recip();
        }
        inverse
            .get_mut(temporal_count.., temporal_count..)
            .copy_from(covariance.approximate_inverse_information() / information_scale);
        inverse
    }

    /// Whether the innovation variance is a large enough fraction of the total to survive rounding
    /// under any pattern of gaps. Only nearly deterministic noise, such as a ramp, fails this
    /// check.
    pub fn is_well_conditioned(&self) -> bool {
        let Self::Ar(noise) = self else { return true };
        noise.order() < 2
            || noise
                .partial_autocorrelations()
                .col_iter()
                .all(|pacf| pacf.iter().map(|kappa| 1.0 - kappa * kappa).product::<f64>() > 1e-6)
    }

    /// Returns a copy with every variance multiplied by `factor`.
    pub fn scale_variances(&self, factor: f64) -> Result<Self, Error> {
        Ok(match self {
            Self::Ar(noise) => ArNoise::from_partial_autocorrelations(
                noise.partial_autocorrelations().to_owned(),
                noise.sigma() * factor,
            )?
            .into(),
            Self::Continuous(noise) => {
                let white_variances =
                    noise.white_variances().iter().map(|variance| variance * factor).collect();
                ContinuousNoise::new(
                    noise.time_constants().to_vec(),
                    noise.scale_matrix() * factor,
                    white_variances,
                )?
                .into()
            }
        })
    }

    /// Returns the marginal noise model of `output`.
    pub fn to_marginal(&self, output: usize) -> Result<Self, Error> {
        check_range("output", output, 0..self.output_count())?;
        let select_variance = |matrix: MatRef<'_, f64>| faer::mat![[matrix[(output, output)]]];
        Ok(match self {
            Self::Ar(noise) => ArNoise::from_partial_autocorrelations(
                noise.partial_autocorrelations().subcols(output, 1).to_owned(),
                select_variance(noise.sigma()),
            )?
            .into(),
            Self::Continuous(noise) => ContinuousNoise::new(
                vec![noise.time_constants()[output]],
                select_variance(noise.scale_matrix()),
                vec![noise.white_variances()[output]],
            )?
            .into(),
        })
    }

    /// Returns the exact Gaussian log-likelihood of `residuals` (rows by outputs, NaN where
    /// missing), observed at the times of `sampling`.
    ///
    /// To evaluate many parameter sets on one sampling, build a [`Plan`] once and call
    /// [`Whitener::log_likelihood`].
    pub fn log_likelihood(
        &self,
        residuals: MatRef<'_, f64>,
        sampling: &Sampling,
    ) -> Result<f64, Error> {
        check_size("residuals.nrows()", sampling.row_count(), residuals.nrows())?;
        check_size("residuals.ncols()", sampling.output_count(), residuals.ncols())?;
        let columns = residuals.col_iter().map(|column| column.iter());
        check_entries("residuals", columns, "finite or NaN", |value| !value.is_infinite())?;
        let plan = Plan::new(&sampling.clone().with_missing(residuals)?, self.family())?;
        Ok(Whitener::new(self, &plan)?.log_likelihood(residuals))
    }

    /// The family of this noise.
    pub fn family(&self) -> Family {
        match self {
            Self::Ar(noise) => Family::Ar(noise.order()),
            Self::Continuous(_) => Family::Continuous,
        }
    }

    /// The number of outputs.
    pub fn output_count(&self) -> usize {
        match self {
            Self::Ar(noise) => noise.output_count(),
            Self::Continuous(noise) => noise.white_variances().len(),
        }
    }

    /// The stationary variance of `output`.
    pub fn variance(&self, output: usize) -> f64 {
        match self {
            Self::Ar(noise) => noise.variance(output),
            Self::Continuous(noise) => {
                noise.scale_matrix()[(output, output)] + noise.white_variances()[output]
            }
        }
    }

    /// The observation noise variance of `output`.
    pub(crate) fn white_variance(&self, output: usize) -> f64 {
        match self {
            Self::Ar(_) => 0.0,
            Self::Continuous(noise) => noise.white_variances()[output],
        }
    }
}
