//! Simulation, covariance-vector products and forecasts.

use crate::gains::iter_outputs;
use crate::kalman::StateMean;
use crate::plan::{Transition, UNIT_TRANSITION};
use crate::{Error, OnlineFilter, Whitener};
use faer::{Mat, MatRef};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// A time at which the noise is to be forecast.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ForecastTarget {
    /// The last row to condition on; `None` gives the stationary distribution.
    pub origin: Option<usize>,
    /// The time after `origin`: an integer number of steps for AR noise.
    pub horizon: f64,
}

/// Forecasts of the noise: one row per [`ForecastTarget`], one column per output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ForecastMoments {
    /// The conditional means.
    pub mean: Mat<f64>,
    /// The conditional variances.
    pub variance: Mat<f64>,
}

impl Whitener<'_> {
    /// Draws a sample of the noise (rows by outputs). Missing values are NaN.
    pub fn simulate(&self, rng: &mut impl Rng) -> Mat<f64> {
        let mut sample = Mat::full(self.plan.row_count(), self.plan.output_count, f64::NAN);
        let mut state = self.make_zero_state();
        for row in 0..self.plan.row_count() {
            self.apply_step(self.plan.step(row), &mut state, 1, |output, _, prediction, scale| {
                let innovation = rng.sample::<f64, _>(StandardNormal) / scale;
                sample[(row, output)] = prediction + innovation;
                innovation
            });
        }
        sample
    }

    fn make_zero_state(&self) -> StateMean {
        let mut state = StateMean::default();
        state.reset(self.plan.state_dim(), 1);
        state
    }

    /// Multiplies `column` (rows by outputs) by the covariance of the observations, in O(N).
    ///
    /// # Panics
    /// If the shape of `column` does not match the plan.
    pub fn multiply_by_covariance(&self, column: MatRef<'_, f64>) -> Mat<f64> {
        self.zero_missing(self.multiply_by_full_covariance(column).as_ref())
    }

    /// The transition of the full state into `row`, or `None` where a series starts.
    fn transition_into(&self, row: usize) -> Option<&Transition> {
        let transition = &self.plan.transitions[self.plan.step(row).transition as usize];
        let unit_transition = &self.plan.transitions[UNIT_TRANSITION as usize];
        transition.time_delta.is_finite().then_some(if transition.lower_order.is_some() {
            unit_transition
        } else {
            transition
        })
    }

    /// For each output, the covariance of its lag-0 component with the state.
    fn state_covariance_rows(&self) -> impl Iterator<Item = (usize, &[f64])> {
        self.transitions
            .stationary_covariance
            .chunks(self.plan.state_dim())
            .take(self.plan.output_count)
            .enumerate()
    }

    /// Multiplies `column` by the block lower triangle of the covariance: each entry's covariance
    /// with the observations in the same and earlier rows. The variance of a cumulative sum
    /// increases by twice this product, minus the entry's variance.
    ///
    /// # Panics
    /// If the shape of `column` does not match the plan.
    pub fn multiply_by_lower_covariance(&self, column: MatRef<'_, f64>) -> Mat<f64> {
        let (plan, column) = (self.plan, self.zero_missing(column));
        let mut product = Mat::zeros(plan.row_count(), plan.output_count);
        // Cov(state(t), ξ(s)) = F(t − s) Γ for s ≤ t.
        let mut past_sum = self.make_zero_state();
        for row in 0..plan.row_count() {
            match self.transition_into(row) {
                Some(transition) => self.predict_state(transition, &mut past_sum, 1),
                None => past_sum.values.fill(0.0),
            }
            for (output, covariances) in self.state_covariance_rows() {
                past_sum.values.iter_mut().zip(covariances).for_each(|(component, covariance)| {
                    *component += covariance * column[(row, output)]
                });
            }
            for output in 0..plan.output_count {
                product[(row, output)] = past_sum.values[output]
                    + self.noise.white_variance(output) * column[(row, output)];
            }
        }
        product
    }

    /// Multiplies `column` by each entry's covariance with all observations. A backward pass adds
    /// the upper triangle.
    pub(crate) fn multiply_by_full_covariance(&self, column: MatRef<'_, f64>) -> Mat<f64> {
        let mut product = self.multiply_by_lower_covariance(column);
        let (plan, column) = (self.plan, self.zero_missing(column));
        let mut future_sum = self.make_zero_state();
        for row in (0..plan.row_count()).rev() {
            for (output, covariances) in self.state_covariance_rows() {
                product[(row, output)] += covariances
                    .iter()
                    .zip(&future_sum.values)
                    .map(|(covariance, component)| covariance * component)
                    .sum::<f64>();
            }
            (0..plan.output_count)
                .for_each(|output| future_sum.values[output] += column[(row, output)]);
            match self.transition_into(row) {
                Some(transition) => self.predict_adjoint(transition, &mut future_sum),
                None => future_sum.values.fill(0.0),
            }
        }
        product
    }

    /// Returns the mean and variance of the noise at each of `targets`, conditional on `residuals`
    /// up to the target's origin.
    ///
    /// # Panics
    /// If the shape of `residuals` does not match the plan, or an origin is out of bounds.
    pub fn forecast(
        &self,
        residuals: MatRef<'_, f64>,
        targets: &[ForecastTarget],
    ) -> Result<ForecastMoments, Error> {
        let (plan, output_count) = (self.plan, self.plan.output_count);
        assert_eq!(residuals.shape(), (plan.row_count(), output_count));
        let mut filter = OnlineFilter::new(&self.noise)?;
        let mut estimate = filter.initial_estimate(1);
        let mut moments = ForecastMoments {
            mean: Mat::zeros(targets.len(), output_count),
            variance: Mat::zeros(targets.len(), output_count),
        };
        let mut sorted_targets = Vec::from_iter(0..targets.len());
        sorted_targets.sort_by_key(|&target_index| targets[target_index].origin);
        let [mut values, mut means, mut variances] = [0; 3].map(|_| vec![0.0; output_count]);
        let mut next_row = 0;
        for target_index in sorted_targets {
            let ForecastTarget { origin, horizon } = targets[target_index];
            while origin.is_some_and(|origin| next_row <= origin) {
                let step = plan.step(next_row);
                values.fill(f64::NAN);
                iter_outputs(step.observed, output_count)
                    .for_each(|j| values[j] = residuals[(next_row, j)]);
                filter.observe(
                    &mut estimate,
                    plan.transitions[step.transition as usize].time_delta,
                    &values,
                );
                next_row += 1;
            }
            let horizon = if origin.is_some() { horizon } else { f64::INFINITY };
            filter.forecast(&estimate, horizon, &mut means, &mut variances);
            for output in 0..output_count {
                moments.mean[(target_index, output)] = means[output];
                moments.variance[(target_index, output)] = variances[output];
            }
        }
        Ok(moments)
    }
}
