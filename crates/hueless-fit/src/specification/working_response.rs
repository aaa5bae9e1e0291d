//! The working response: the observations after linearization, weighting and outlier treatment.

use super::outliers;

use crate::specification::family::LogLinkFamily;
use crate::target::{Target, TargetRow};
use faer::{Mat, MatRef};
use hueless_model::model::link::Link;
use hueless_model::stats::{PiecewiseLinear, mean, min_max};

/// The current fit at each observation, on the link scale.
pub struct WorkingFit {
    /// The population's linear predictor.
    pub population: Vec<f64>,
    /// The random effects' contribution.
    pub offsets: Vec<f64>,
}

impl WorkingFit {
    pub fn compute_fitted(&self) -> Vec<f64> {
        self.population.iter().zip(&self.offsets).map(|(value, offset)| value + offset).collect()
    }
}

/// The noise variance as a function of the mean.
#[derive(Clone)]
pub enum VarianceFunction {
    Constant,
    /// The relative standard deviation against the fitted value.
    Tabulated(PiecewiseLinear),
    LogLink(LogLinkFamily),
}

impl VarianceFunction {
    pub fn is_constant(&self) -> bool {
        matches!(self, Self::Constant)
    }

    pub fn link(&self) -> Link {
        if let Self::LogLink(family) = self { family.link } else { Link::Identity }
    }

    /// Returns the variance function with the same link whose IRLS weights are all equal.
    pub fn to_unweighted(&self) -> Self {
        match *self {
            Self::LogLink(family) => Self::LogLink(LogLinkFamily { variance_power: 2.0, ..family }),
            _ => Self::Constant,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum OutlierTreatment {
    Keep,
    /// Redistributes the outliers' excess evenly over all rows, which preserves the mean.
    Shrink,
    /// Excludes the outliers, which estimates a robust location.
    Trim,
}

#[derive(Clone)]
pub struct WorkingResponse {
    pub target: Target,
    /// For each row of `target`, its row in the observations.
    pub rows: Vec<TargetRow>,
    /// The number of shrunk outliers.
    pub outlier_count: usize,
    /// The variance of the mean excess that was added to every row.
    pub intercept_variance: f64,
}

/// Whether most observations equal the minimum, so that the apparent outliers are the whole signal.
fn is_intermittent(observations: &Target) -> bool {
    let y = observations.y.col_as_slice(0);
    let (min, _) = min_max(y.iter().copied());
    2 * y.iter().filter(|&&y| y == min).count() > y.len()
}

impl WorkingResponse {
    pub fn from_observations(observations: &Target) -> Self {
        Self {
            target: observations.clone(),
            rows: observations.rows().collect(),
            outlier_count: 0,
            intercept_variance: 0.0,
        }
    }

    /// `x` contains the inputs at the observations.
    pub fn new(
        observations: &Target,
        fit: &WorkingFit,
        variance: &VarianceFunction,
        outlier_treatment: OutlierTreatment,
        x: MatRef<'_, f64>,
    ) -> Self {
        let fitted = fit.compute_fitted();
        let linearize = |(row, &observation): (usize, &f64)| {
            let (y, weight) = match variance {
                VarianceFunction::Constant => (observation, 1.0),
                VarianceFunction::Tabulated(scales) => {
                    (observation, scales.evaluate(fitted[row]).powi(-2))
                }
                VarianceFunction::LogLink(family) => {
                    family.linearize(observation, fit.population[row], fit.offsets[row])
                }
            };
            (y, weight * observations.weight(TargetRow(row)))
        };
        let (mut y, weights): (Vec<f64>, Vec<f64>) =
            observations.y.col(0).iter().enumerate().map(linearize).unzip();
        let residuals =
            Vec::from_iter((0..y.len()).map(|row| (y[row] - fitted[row]) * weights[row].sqrt()));

        let mut working = Self::from_observations(observations);
        if outlier_treatment == OutlierTreatment::Trim {
            working.rows = outliers::find_inlier_rows(&residuals, &fitted)
                .into_iter()
                .map(TargetRow)
                .collect();
        } else if outlier_treatment == OutlierTreatment::Shrink
            && !is_intermittent(observations)
            && let Some(excess) = outliers::compute_outlier_excess(&residuals, &weights, &fitted, x)
        {
            let mean_excess = mean(excess.iter().copied());
            y.iter_mut().zip(&excess).for_each(|(y, excess)| *y -= excess - mean_excess);
            working.outlier_count = excess.iter().filter(|&&excess| excess != 0.0).count();
            working.intercept_variance =
                mean(excess.iter().map(|excess| (excess - mean_excess).powi(2))) / y.len() as f64;
        }
        let is_weighted = observations.weights.is_some() || !variance.is_constant();
        working.target.y = Mat::from_fn(y.len(), 1, |row, _| y[row]);
        working.target.weights = is_weighted.then(|| weights.into());
        working.target = working.target.select_rows(&working.rows);
        working
    }

    /// Returns the target minus `offsets`, which has one value per observation.
    pub fn subtract_offsets(&self, offsets: &[f64]) -> Target {
        let y = Mat::from_fn(self.rows.len(), 1, |row, _| {
            self.target.y[(row, 0)] - offsets[self.rows[row].0]
        });
        Target { y, ..self.target.clone() }
    }
}
