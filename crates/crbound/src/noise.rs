//! The noise mean and covariance (equation 5).

use crate::algebra::{column_means, covariance};
use crate::error::{check_dataset, check_finite};
use crate::{Error, SignalModel};
use argument_checks::check_size;
use faer::{Mat, MatRef};

/// The structure of the noise covariance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoiseForm {
    /// The full matrix. A duplicate input adds nothing, and an input without signal can cancel
    /// noise.
    #[default]
    Full,
    /// Only the variances, as in section IV of the paper. A duplicate input counts twice.
    Diagonal,
}

/// The moments of a signal model's residuals.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NoiseModel {
    /// The residual mean of each input.
    pub mean: Vec<f64>,
    /// The residual covariance, inputs by inputs, with the row count as the divisor.
    pub covariance: Mat<f64>,
}

impl NoiseModel {
    /// Estimates the noise of `model` on `theta` (rows by targets) and `x` (rows by inputs).
    pub fn from_rows(
        model: &dyn SignalModel,
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        form: NoiseForm,
    ) -> Result<Self, Error> {
        check_dataset(theta, x, 2)?;
        check_size("theta.ncols()", model.target_count(), theta.ncols())?;
        check_size("x.ncols()", model.input_count(), x.ncols())?;
        let residuals = x - model.compute_signal(theta);
        check_finite("(x - signal)", residuals.as_ref())?;
        let full_covariance = covariance(residuals.as_ref());
        let covariance = Mat::from_fn(x.ncols(), x.ncols(), |i, j| {
            if i == j || form == NoiseForm::Full { full_covariance[(i, j)] } else { 0.0 }
        });
        Ok(Self { mean: column_means(residuals.as_ref()), covariance })
    }
}
