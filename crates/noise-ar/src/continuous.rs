//! Continuous-time AR(1) (Ornstein-Uhlenbeck) noise plus white noise, for irregular times.

use crate::cholesky::CholeskyCovariance;
use crate::{Error, MAX_OUTPUTS};
use argument_checks::{check_elements, check_range, check_size};
use faer::{Mat, MatRef};

/// Cov(ξᵢ(t+Δ), ξⱼ(t)) = Sᵢⱼ exp(−Δ/τᵢ) / (1/τᵢ + 1/τⱼ), plus independent white noise.
///
/// The diffusion matrix S is stored as the scale matrix Cᵢⱼ = Sᵢⱼ √(τᵢτⱼ) / 2, whose diagonal is
/// the stationary variance of the correlated component. The estimate of C is then nearly
/// independent of τ.
#[derive(Clone, Debug, PartialEq)]
pub struct ContinuousNoise {
    time_constants: Vec<f64>,
    white_variances: Vec<f64>,
    pub(crate) scale_matrix: CholeskyCovariance,
}

impl ContinuousNoise {
    /// Creates the noise from τ, the matrix C and the white noise variances, which may be zero.
    pub fn new(
        time_constants: Vec<f64>,
        scale_matrix: Mat<f64>,
        white_variances: Vec<f64>,
    ) -> Result<Self, Error> {
        Self::from_parts(
            time_constants,
            CholeskyCovariance::new("scale_matrix", scale_matrix.as_ref())?,
            white_variances,
        )
    }

    fn from_parts(
        time_constants: Vec<f64>,
        scale_matrix: CholeskyCovariance,
        white_variances: Vec<f64>,
    ) -> Result<Self, Error> {
        check_range("scale_matrix.nrows()", scale_matrix.dim, 1..=MAX_OUTPUTS)?;
        check_size("time_constants.len()", scale_matrix.dim, time_constants.len())?;
        check_size("white_variances.len()", scale_matrix.dim, white_variances.len())?;
        check_elements(
            "time_constants",
            time_constants.iter().copied(),
            "in [1e-150, 1e150)",
            |tau| (1e-150..1e150).contains(&tau),
        )?;
        check_elements(
            "white_variances",
            white_variances.iter().copied(),
            "finite and non-negative",
            |variance| (0.0..f64::INFINITY).contains(&variance),
        )?;
        Ok(Self { time_constants, white_variances, scale_matrix })
    }

    /// τ for each output.
    pub fn time_constants(&self) -> &[f64] {
        &self.time_constants
    }

    /// The white noise variance of each output.
    pub fn white_variances(&self) -> &[f64] {
        &self.white_variances
    }

    /// The matrix C.
    pub fn scale_matrix(&self) -> MatRef<'_, f64> {
        self.scale_matrix.view()
    }

    /// The lag-0 covariance of the outputs, white noise included.
    pub fn covariance(&self) -> Mat<f64> {
        let white_covariance =
            |i: usize, j: usize| if i == j { self.white_variances[i] } else { 0.0 };
        let dim = self.scale_matrix.dim;
        Mat::from_fn(dim, dim, |i, j| {
            self.scale_matrix()[(i, j)] * self.covariance_attenuation(i, j) + white_covariance(i, j)
        })
    }

    /// The ratio of the stationary covariance of outputs `i` and `j` to Cᵢⱼ; 1 if τᵢ = τⱼ.
    fn covariance_attenuation(&self, i: usize, j: usize) -> f64 {
        let (a, b) = (self.time_constants[i], self.time_constants[j]);
        2.0 * (a * b).sqrt() / (a + b)
    }

    pub(crate) fn state_covariance(&self) -> Vec<f64> {
        let dim = self.scale_matrix.dim;
        let entries = self.scale_matrix.matrix.iter().enumerate();
        entries
            .map(|(index, scale)| scale * self.covariance_attenuation(index / dim, index % dim))
            .collect()
    }

    pub(crate) fn from_coordinates(
        output_count: usize,
        coordinates: &[f64],
    ) -> Result<Self, Error> {
        let exponentiate_section = |section: usize| {
            coordinates[section * output_count..][..output_count].iter().map(|v| v.exp()).collect()
        };
        let scale_matrix = CholeskyCovariance::from_coordinates(
            "scale_matrix",
            output_count,
            &coordinates[2 * output_count..],
        )?;
        Self::from_parts(exponentiate_section(0), scale_matrix, exponentiate_section(1))
    }

    pub(crate) fn to_coordinates(&self) -> Vec<f64> {
        let logarithms =
            self.time_constants.iter().chain(&self.white_variances).map(|value| value.ln());
        logarithms.chain(self.scale_matrix.to_coordinates()).collect()
    }

    /// The exact information depends on the sampling. These values suit τ of a few median time
    /// deltas.
    pub(crate) fn approximate_information(&self) -> Vec<f64> {
        let logarithms = std::iter::repeat_n(0.25, 2 * self.scale_matrix.dim);
        logarithms
            .chain(self.scale_matrix.approximate_information().map(|value| value / 2.0))
            .collect()
    }

    /// Converts the gradients with respect to log τ, the white noise variances and the state
    /// covariance to the gradient with respect to the coordinates.
    pub(crate) fn backpropagate(
        &self,
        mut gradient: Vec<f64>,
        white_gradient: &[f64],
        mut state_gradient: Vec<f64>,
    ) -> Vec<f64> {
        let dim = self.scale_matrix.dim;
        for (index, entry) in state_gradient.iter_mut().enumerate() {
            let (i, j) = (index / dim, index % dim);
            *entry *= self.covariance_attenuation(i, j);
            let (a, b) = (self.time_constants[i], self.time_constants[j]);
            let attenuation_gradient =
                *entry * self.scale_matrix.matrix[index] * (b - a) / (2.0 * (a + b));
            gradient[i] += attenuation_gradient;
            gradient[j] -= attenuation_gradient;
        }
        gradient.extend(
            white_gradient
                .iter()
                .zip(&self.white_variances)
                .map(|(derivative, variance)| derivative * variance),
        );
        self.scale_matrix.backpropagate(&state_gradient, &mut gradient);
        gradient
    }
}
