//! Single-output noise with a stochastic trend and per-series random effects.

use crate::multi_step::MultiStepPredictor;
use crate::{Error, Noise, stationary};

/// A local linear trend: the level and the slope are both random walks. Each series starts at level
/// zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LocalLinearTrend {
    /// The variance of the level's increment per unit time.
    pub level_variance: f64,
    /// The variance of the slope's increment per unit time.
    pub slope_variance: f64,
    /// The variance of the slope at a series' first row.
    pub initial_slope_variance: f64,
}

/// The noise (stationary + white) / √(row weight) + trend + loadings · random effects.
#[derive(Clone, Debug, PartialEq)]
pub struct StructuredNoise {
    /// The stationary component.
    pub stationary: Noise,
    /// The variance of an additional white noise component.
    pub white_variance: f64,
    /// The trend component.
    pub trend: LocalLinearTrend,
    /// The between-series variance of each loading's coefficient. The coefficients are independent.
    pub random_effect_variances: Vec<f64>,
}

/// The matrices F and Q of the dynamic state components over one time delta, in row-major order.
#[derive(Debug, Default)]
pub(crate) struct TransitionMatrices {
    pub transition: Vec<f64>,
    pub process_covariance: Vec<f64>,
}

impl From<Noise> for StructuredNoise {
    fn from(stationary: Noise) -> Self {
        Self {
            stationary,
            white_variance: 0.0,
            trend: LocalLinearTrend::default(),
            random_effect_variances: Vec::new(),
        }
    }
}

impl LocalLinearTrend {
    /// Whether any variance is non-zero.
    pub fn is_present(&self) -> bool {
        *self != Self::default()
    }

    /// The process noise covariance of (level, slope) over `time_delta`. Infinity starts a series.
    pub(crate) fn process_covariance(&self, time_delta: f64) -> [[f64; 2]; 2] {
        if time_delta.is_infinite() {
            return [[0.0, 0.0], [0.0, self.initial_slope_variance]];
        }
        let cross_covariance = self.slope_variance * time_delta * time_delta / 2.0;
        [
            [
                self.level_variance * time_delta + self.slope_variance * time_delta.powi(3) / 3.0,
                cross_covariance,
            ],
            [cross_covariance, self.slope_variance * time_delta],
        ]
    }
}

impl StructuredNoise {
    /// Returns a copy with every variance multiplied by `factor`.
    pub fn scale_variances(&self, factor: f64) -> Result<Self, Error> {
        let LocalLinearTrend { level_variance, slope_variance, initial_slope_variance } =
            self.trend;
        Ok(Self {
            stationary: self.stationary.scale_variances(factor)?,
            white_variance: self.white_variance * factor,
            trend: LocalLinearTrend {
                level_variance: level_variance * factor,
                slope_variance: slope_variance * factor,
                initial_slope_variance: initial_slope_variance * factor,
            },
            random_effect_variances: self
                .random_effect_variances
                .iter()
                .map(|variance| variance * factor)
                .collect(),
        })
    }

    /// The number of lags of the stationary component, which come first in the state.
    pub(crate) fn lag_count(&self) -> usize {
        self.stationary.family().order().max(1)
    }

    /// The number of dynamic state components: the lags, then the trend's level and slope. The
    /// random effects follow them and are constant.
    pub(crate) fn dynamic_dim(&self) -> usize {
        self.lag_count() + if self.trend.is_present() { 2 } else { 0 }
    }

    /// Returns Γ, the state covariance of the stationary component.
    pub(crate) fn compute_stationary_covariance(&self) -> Result<Vec<f64>, Error> {
        stationary::compute_state_covariance(&self.stationary)
    }

    /// Writes F and Q for `time_delta` to `out`. For the stationary component, Q = Γ − F Γ Fᵀ.
    pub(crate) fn write_transition(
        &self,
        stationary_covariance: &[f64],
        time_delta: f64,
        out: &mut TransitionMatrices,
    ) {
        let (lag_count, dim) = (self.lag_count(), self.dynamic_dim());
        let TransitionMatrices { transition, process_covariance } = out;
        for matrix in [&mut *transition, &mut *process_covariance] {
            matrix.clear();
            matrix.resize(dim * dim, 0.0);
        }
        match &self.stationary {
            _ if time_delta.is_infinite() => {}
            Noise::Continuous(noise) => {
                transition[0] = (-time_delta / noise.time_constants()[0]).exp()
            }
            Noise::Ar(noise) if noise.order() == 0 => {}
            Noise::Ar(noise) => {
                let new_lag_count = (time_delta as usize).min(lag_count);
                let mut predictor = MultiStepPredictor::new(
                    noise.filter(0),
                    time_delta as u64 - new_lag_count as u64,
                );
                for lag in (0..new_lag_count).rev() {
                    predictor.advance();
                    transition[lag * dim..][..lag_count].copy_from_slice(predictor.weights());
                }
                (new_lag_count..lag_count)
                    .for_each(|lag| transition[lag * dim + lag - new_lag_count] = 1.0);
            }
        }
        if let (Noise::Ar(noise), 1.0) = (&self.stationary, time_delta) {
            // Equation 8 gives Q directly, without cancellation error.
            process_covariance[0] = noise.sigma()[(0, 0)];
        } else {
            for i in 0..lag_count {
                process_covariance[i * dim..][..lag_count]
                    .copy_from_slice(&stationary_covariance[i * lag_count..][..lag_count]);
                for b in 0..lag_count {
                    let propagated: f64 = (0..lag_count)
                        .map(|a| transition[i * dim + a] * stationary_covariance[a * lag_count + b])
                        .sum();
                    (0..lag_count).for_each(|j| {
                        process_covariance[i * dim + j] -= propagated * transition[j * dim + b]
                    });
                }
            }
        }
        if self.trend.is_present() {
            let trend_transition = if time_delta.is_finite() {
                [[1.0, time_delta], [0.0, 1.0]]
            } else {
                [[0.0; 2]; 2]
            };
            for (row, (trend_transition, trend_covariance)) in
                trend_transition.iter().zip(self.trend.process_covariance(time_delta)).enumerate()
            {
                let offset = (lag_count + row) * dim + lag_count;
                transition[offset..][..2].copy_from_slice(trend_transition);
                process_covariance[offset..][..2].copy_from_slice(&trend_covariance);
            }
        }
    }
}
