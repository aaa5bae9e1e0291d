//! Discrete AR(q) noise with diagonal filters and a full innovation covariance.

use crate::cholesky::CholeskyCovariance;
use crate::{Error, MAX_OUTPUTS, pacf, stationary};
use argument_checks::{check_range, check_size};
use faer::{Mat, MatRef};

/// ξ(t) = Σₖ Φₖ ξ(t−k) + n(t), with diagonal Φₖ and n(t) ~ N(0, Σ) (equations 8-9).
#[derive(Clone, Debug, PartialEq)]
pub struct ArNoise {
    order: usize,
    /// Grouped by output, lag 1 first.
    phi: Vec<f64>,
    pacf: Vec<f64>,
    pub(crate) sigma: CholeskyCovariance,
}

/// Returns `matrix` in column-major order, after checking that it has one column per output.
fn flatten_columns(
    ncols_name: &'static str,
    matrix: &Mat<f64>,
    output_count: usize,
) -> Result<Vec<f64>, Error> {
    check_range("sigma.nrows()", output_count, 1..=MAX_OUTPUTS)?;
    check_size(ncols_name, output_count, matrix.ncols())?;
    Ok(matrix.col_iter().flat_map(|column| column.iter().copied()).collect())
}

impl ArNoise {
    /// Creates stationary AR noise. `phi` is order by outputs, and `sigma` is the innovation
    /// covariance, of which only the lower triangle is read.
    pub fn new(phi: Mat<f64>, sigma: Mat<f64>) -> Result<Self, Error> {
        let order = phi.nrows();
        let phi = flatten_columns("phi.ncols()", &phi, sigma.nrows())?;
        let mut pacf = phi.clone();
        for (output, filter) in pacf.chunks_mut(order.max(1)).enumerate() {
            pacf::convert_to_pacf(filter).map_err(|index| Error::NotStationary {
                output,
                lag: index + 1,
                value: filter[index],
            })?;
        }
        Ok(Self { order, phi, pacf, sigma: CholeskyCovariance::new("sigma", sigma.as_ref())? })
    }

    /// Creates white noise with covariance `sigma`.
    pub fn white(sigma: Mat<f64>) -> Result<Self, Error> {
        Self::new(Mat::zeros(0, sigma.nrows()), sigma)
    }

    /// Creates AR noise from partial autocorrelations `pacf` (order by outputs), each in (−1, 1).
    pub fn from_partial_autocorrelations(pacf: Mat<f64>, sigma: Mat<f64>) -> Result<Self, Error> {
        let values = flatten_columns("pacf.ncols()", &pacf, sigma.nrows())?;
        Self::from_parts(pacf.nrows(), values, CholeskyCovariance::new("sigma", sigma.as_ref())?)
    }

    fn from_parts(order: usize, pacf: Vec<f64>, sigma: CholeskyCovariance) -> Result<Self, Error> {
        if let Some(index) = pacf.iter().position(|p| p.is_nan() || p.abs() >= 1.0) {
            return Err(Error::NotStationary {
                output: index / order,
                lag: index % order + 1,
                value: pacf[index],
            });
        }
        let mut phi = pacf.clone();
        phi.chunks_mut(order.max(1)).for_each(pacf::convert_to_coefficients);
        Ok(Self { order, phi, pacf, sigma })
    }

    /// The AR order q.
    pub fn order(&self) -> usize {
        self.order
    }

    /// The number of outputs M.
    pub fn output_count(&self) -> usize {
        self.sigma.dim
    }

    /// The coefficients, order by outputs.
    pub fn phi(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.phi, self.order, self.output_count())
    }

    /// The partial autocorrelations, order by outputs.
    pub fn partial_autocorrelations(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.pacf, self.order, self.output_count())
    }

    /// The innovation covariance Σ.
    pub fn sigma(&self) -> MatRef<'_, f64> {
        self.sigma.view()
    }

    /// Returns Λₖ = E[ξ(t) ξ(t−k)ᵀ] for k in `0..lag_count` (equations 23, 33 and 34, for any
    /// order).
    pub fn autocovariances(&self, lag_count: usize) -> Result<Vec<Mat<f64>>, Error> {
        let (order, output_count) = (self.order, self.output_count());
        let mut autocovariances = vec![Mat::zeros(output_count, output_count); lag_count];
        for i in 0..output_count {
            for j in 0..output_count {
                let mut pair = stationary::solve_pair_covariances(self, i, j)?;
                for (lag, matrix) in autocovariances.iter_mut().enumerate() {
                    if lag > order {
                        pair.push(stationary::predict_next(self.filter(i), &pair));
                    }
                    matrix[(i, j)] = self.sigma()[(i, j)] * pair[order + lag];
                }
            }
        }
        Ok(autocovariances)
    }

    /// The stationary variance of `output`.
    pub(crate) fn variance(&self, output: usize) -> f64 {
        let unexplained_fraction: f64 =
            self.partial_autocorrelations().col(output).iter().map(|p| 1.0 - p * p).product();
        self.sigma()[(output, output)] / unexplained_fraction
    }

    pub(crate) fn filter(&self, output: usize) -> &[f64] {
        &self.phi[output * self.order..][..self.order]
    }

    pub(crate) fn from_coordinates(
        order: usize,
        output_count: usize,
        coordinates: &[f64],
    ) -> Result<Self, Error> {
        let (unconstrained, sigma) = coordinates.split_at(order * output_count);
        let pacf = unconstrained.iter().copied().map(pacf::softsign).collect();
        Self::from_parts(
            order,
            pacf,
            CholeskyCovariance::from_coordinates("sigma", output_count, sigma)?,
        )
    }

    pub(crate) fn to_coordinates(&self) -> Vec<f64> {
        let unconstrained = self.pacf.iter().copied().map(pacf::inverse_softsign);
        unconstrained.chain(self.sigma.to_coordinates()).collect()
    }

    pub(crate) fn approximate_information(&self) -> Vec<f64> {
        let compute_information = |p: &f64| pacf::softsign_derivative(*p).powi(2) / (1.0 - p * p);
        self.pacf
            .iter()
            .map(compute_information)
            .chain(self.sigma.approximate_information())
            .collect()
    }

    /// The prediction error variance of the first output at each order below q.
    pub(crate) fn lower_order_variances(&self) -> Vec<f64> {
        let mut variances = vec![0.0; self.order];
        let mut variance = self.sigma()[(0, 0)];
        for (entry, kappa) in variances.iter_mut().zip(&self.pacf).rev() {
            variance /= 1.0 - kappa * kappa;
            *entry = variance;
        }
        variances
    }

    /// Converts `gradient`, with respect to φ (grouped by output), and `sigma_gradient` to the
    /// gradient with respect to the coordinates. With one output, `lower_order_gradients[k]` may
    /// hold the gradients with respect to the order-k filter and its prediction error variance.
    pub(crate) fn backpropagate(
        &self,
        mut gradient: Vec<f64>,
        sigma_gradient: &mut [f64],
        lower_order_gradients: &[(&[f64], f64)],
    ) -> Vec<f64> {
        let chunk_len = self.order.max(1);
        let filter_gradients =
            Vec::from_iter(lower_order_gradients.iter().map(|gradients| gradients.0));
        for (pacf, gradient) in self.pacf.chunks(chunk_len).zip(gradient.chunks_mut(chunk_len)) {
            pacf::backpropagate(pacf, gradient, &filter_gradients);
        }
        // The log variance of order k is log σ² − Σ log(1 − κ²) over the later lags.
        let mut log_variance_gradient = 0.0;
        for (lag, variance) in self.lower_order_variances().into_iter().enumerate() {
            log_variance_gradient +=
                lower_order_gradients.get(lag).map_or(0.0, |gradients| gradients.1 * variance);
            let kappa = self.pacf[lag];
            gradient[lag] += log_variance_gradient * 2.0 * kappa / (1.0 - kappa * kappa);
        }
        sigma_gradient[0] += log_variance_gradient / self.sigma()[(0, 0)];
        for (entry, &kappa) in gradient.iter_mut().zip(&self.pacf) {
            *entry *= pacf::softsign_derivative(kappa);
        }
        self.sigma.backpropagate(sigma_gradient, &mut gradient);
        gradient
    }
}
