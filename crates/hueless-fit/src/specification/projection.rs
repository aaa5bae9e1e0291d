//! The log-likelihood gain of adding columns to a regression with fixed noise.

use faer::linalg::solvers::{Llt, Solve};
use faer::{Col, Mat, MatRef, Side};
use hueless_model::Result;
use noise_ar::StructuredWhitener;

/// A column whose residual sum of squares is below this fraction of its norm lies in the others' span.
const RANK_TOLERANCE: f64 = 1e-9;

/// The least-squares projection of a whitened output onto whitened columns.
pub struct WhitenedProjection<'a> {
    whitener: &'a StructuredWhitener,
    columns: Mat<f64>,
    gram_factor: Llt<f64>,
    pub residuals: Col<f64>,
}

impl<'a> WhitenedProjection<'a> {
    pub fn new(
        whitener: &'a StructuredWhitener,
        columns: Mat<f64>,
        y: MatRef<'_, f64>,
    ) -> Result<Self> {
        let columns = whitener.whiten(columns);
        let mut gram = columns.transpose() * &columns;
        (0..gram.nrows())
            .for_each(|i| gram[(i, i)] = gram[(i, i)] * (1.0 + RANK_TOLERANCE) + f64::MIN_POSITIVE);
        let gram_factor = gram.llt(Side::Lower).map_err(|_| ml_train::Error::Breakdown)?;
        let y = whitener.whiten(y.to_owned());
        let residuals = y.col(0) - &columns * gram_factor.solve(columns.transpose() * y.col(0));
        Ok(Self { whitener, columns, gram_factor, residuals })
    }

    /// Computes the gain of each group of `group_size` adjacent columns of `candidates`, with the
    /// noise's scale profiled out.
    pub fn compute_gains(&self, candidates: Mat<f64>, group_size: usize) -> Vec<f64> {
        let whitened = self.whitener.whiten(candidates);
        let mut orthogonal = &whitened
            - &self.columns * self.gram_factor.solve(self.columns.transpose() * &whitened);
        let residual_squares = self.residuals.squared_norm_l2();
        let residual_df = self.residuals.nrows().saturating_sub(self.columns.ncols()) as f64;
        // Modified Gram-Schmidt within the group.
        let compute_gain = |group: usize| {
            let (mut explained_squares, end) = (0.0, (group + 1) * group_size);
            for column in group * group_size..end {
                let squared_norm = orthogonal.col(column).squared_norm_l2();
                if squared_norm > RANK_TOLERANCE * whitened.col(column).squared_norm_l2() {
                    explained_squares += (orthogonal.col(column).transpose() * &self.residuals)
                        .powi(2)
                        / squared_norm;
                    for later in column + 1..end {
                        let component = orthogonal.col(column)
                            * (orthogonal.col(column).transpose() * orthogonal.col(later)
                                / squared_norm);
                        let mut later = orthogonal.col_mut(later);
                        later -= component;
                    }
                }
            }
            if explained_squares > 0.0 {
                -0.5 * residual_df
                    * (1.0 - explained_squares / residual_squares).max(RANK_TOLERANCE).ln()
            } else {
                0.0
            }
        };
        (0..whitened.ncols() / group_size).map(compute_gain).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::make_white_noise;
    use crate::specification::regression::Design;
    use faer::linalg::solvers::SolveLstsq;
    use ml_train::Data;
    use noise_ar::Sampling;

    #[test]
    fn gain_matches_qr_least_squares() -> Result<()> {
        let x = Mat::from_fn(50, 4, |row, column| ((row * (column + 2)) as f64 * 0.7).sin());
        let y = Mat::from_fn(50, 1, |row, _| {
            x[(row, 0)] + 0.5 * x[(row, 3)] + (row as f64).powi(2).cos()
        });
        let data = Data::new(
            x.clone(),
            y.clone(),
            Sampling::from_time_deltas([vec![f64::INFINITY], vec![1.0; 49]].concat(), 1)?,
        )?;
        let design = Design { data, loadings: Mat::zeros(50, 0) };
        let whitener = design.model().build_whitener(&make_white_noise()?.into())?;
        let projection =
            WhitenedProjection::new(&whitener, x.subcols(0, 2).to_owned(), y.as_ref())?;

        let compute_rss = |x: MatRef<'_, f64>| (&y - x * x.qr().solve_lstsq(&y)).squared_norm_l2();
        let expected = -0.5 * 48.0 * (compute_rss(x.as_ref()) / compute_rss(x.subcols(0, 2))).ln();
        let actual = projection.compute_gains(x.subcols(2, 2).to_owned(), 2)[0];
        assert!((actual - expected).abs() < 1e-6, "{actual} != {expected}");
        assert_eq!(projection.compute_gains(x.subcols(1, 1).to_owned(), 1), [0.0]);
        Ok(())
    }
}
