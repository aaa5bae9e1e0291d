//! Forward stepwise regression, with a test that is robust to autocorrelation and
//! heteroscedasticity.

use crate::algebra::{compute_whitener, dot, gram};
use crate::blocks::{estimate_serial_standard_error, split_contiguous};
use faer::{Mat, MatRef};

/// A column is fully explained if its residual has less than this fraction of its sum of squares.
const MIN_RESIDUAL_FRACTION: f64 = 1e-10;

/// The conditions for a column to enter the regression.
#[derive(Clone, Copy)]
pub struct EntryCriteria {
    /// The fraction of a response's residual sum of squares (RSS) that the column must explain.
    pub min_partial_r2: f64,
    /// The absolute t statistic that the column's coefficient must exceed.
    pub t_threshold: f64,
}

/// A least-squares regression of several responses on the same regressors.
pub struct Regression {
    /// An orthonormal basis of the regressors.
    basis: Mat<f64>,
    pub residuals: Mat<f64>,
    /// For each response, the RSS below which the fit counts as exact.
    min_rss: Vec<f64>,
}

/// Returns the sum of squares below which each of `columns` counts as fully explained.
fn compute_tolerances(columns: MatRef<'_, f64>) -> Vec<f64> {
    columns.col_iter().map(|column| MIN_RESIDUAL_FRACTION * column.squared_norm_l2()).collect()
}

impl Regression {
    pub fn new(regressors: &Mat<f64>, responses: &Mat<f64>) -> Self {
        let basis = regressors * compute_whitener(gram(regressors.as_ref()).as_ref());
        Self {
            residuals: responses - &basis * (basis.transpose() * responses),
            min_rss: compute_tolerances(responses.as_ref()),
            basis,
        }
    }

    /// Returns the indices of at most `max_count` columns of `candidates`, in order of entry.
    pub fn select_forward(
        &self,
        candidates: MatRef<'_, f64>,
        max_count: usize,
        criteria: EntryCriteria,
    ) -> Vec<usize> {
        let mut orthogonalized = candidates - &self.basis * (self.basis.transpose() * candidates);
        let tolerances = compute_tolerances(candidates);
        let mut residuals = self.residuals.clone();
        let mut selected = Vec::new();
        while selected.len() < max_count
            && let Some(best) = self.find_best(&orthogonalized, &tolerances, &residuals, criteria)
        {
            let direction = orthogonalized.col(best) / orthogonalized.col(best).norm_l2();
            for matrix in [&mut orthogonalized, &mut residuals] {
                for mut column in matrix.col_iter_mut() {
                    let projection = direction.transpose() * column.as_ref();
                    faer::zip!(&mut column, &direction)
                        .for_each(|faer::unzip!(a, b)| *a -= projection * b);
                }
            }
            selected.push(best);
        }
        selected
    }

    /// Returns the significant candidate with the largest partial R² for any response.
    fn find_best(
        &self,
        candidates: &Mat<f64>,
        tolerances: &[f64],
        residuals: &Mat<f64>,
        criteria: EntryCriteria,
    ) -> Option<usize> {
        let products = candidates.transpose() * residuals;
        let squared_norms = Vec::from_iter(candidates.col_iter().map(|x| x.squared_norm_l2()));
        let mut ranking = Vec::new();
        for (response, residual) in residuals.col_iter().enumerate() {
            let rss = residual.squared_norm_l2();
            for candidate in (0..squared_norms.len()).filter(|&j| squared_norms[j] > tolerances[j])
            {
                let partial_r2 =
                    products[(candidate, response)].powi(2) / (squared_norms[candidate] * rss);
                if rss > self.min_rss[response] && partial_r2 >= criteria.min_partial_r2 {
                    ranking.push((partial_r2, candidate, response));
                }
            }
        }
        ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranking.into_iter().find_map(|(_, candidate, response)| {
            let (x, y) = (candidates.col_as_slice(candidate), residuals.col_as_slice(response));
            is_significant(x, y, criteria.t_threshold).then_some(candidate)
        })
    }
}

/// Applies a Wald test with a leave-one-block-out (CR3) standard error. Without that correction, a
/// regressor that fits one segment of autocorrelated noise would appear significant.
fn is_significant(regressor: &[f64], response: &[f64], t_threshold: f64) -> bool {
    let square_sum = dot(regressor, regressor);
    let coefficient = dot(regressor, response) / square_sum;
    let mut scores = Vec::with_capacity(regressor.len());
    for block in split_contiguous(regressor.len()) {
        let x = &regressor[block.clone()];
        let leverage = dot(x, x) / square_sum;
        let compute_score = |(x, y): (&f64, &f64)| x * (y - coefficient * x) / (1.0 - leverage);
        scores.extend(x.iter().zip(&response[block]).map(compute_score));
    }
    let mean_square = square_sum / regressor.len() as f64;
    coefficient.abs() * mean_square > t_threshold * estimate_serial_standard_error(&scores)
}
