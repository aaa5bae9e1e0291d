//! The predictive distribution from which every interval is computed.

use crate::Result;
use argument_checks::check_value;
use ml_train::Standardizer;

/// A standardized quantity, as a mean plus three independent errors.
#[derive(Clone, Copy, Debug, Default)]
pub struct Predictive {
    /// The point estimate.
    pub mean: f64,
    /// The variance of the noise.
    pub noise_variance: f64,
    /// The variance of the fitted mean.
    pub mean_variance: f64,
    /// The variance of the random effect of a series that is not in the training data.
    pub series_variance: f64,
}

/// A central interval of the noise, in its standard deviations.
#[derive(Clone, Copy, Debug, Default)]
pub struct CriticalValues {
    /// The median, which differs from the mean if the noise is skewed.
    pub median: f64,
    /// The distance from `median` to the lower bound.
    pub below: f64,
    /// The distance from `median` to the upper bound.
    pub above: f64,
}

/// The critical values of the three errors of a [`Predictive`] at one confidence level.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantiles {
    /// The critical values of the noise.
    pub noise: CriticalValues,
    /// The critical value of the fitted mean.
    pub mean: f64,
    /// The critical value of a new series' random effect.
    pub series: f64,
}

impl CriticalValues {
    /// Interpolates linearly from `self`, at a `fraction` of 0, to `other`, at 1.
    pub fn interpolate(self, other: Self, fraction: f64) -> Self {
        let lerp = |start: f64, end: f64| start + fraction * (end - start);
        Self {
            median: lerp(self.median, other.median),
            below: lerp(self.below, other.below),
            above: lerp(self.above, other.above),
        }
    }
}

impl Predictive {
    /// Returns the lower and upper bounds. The three errors' half-widths add in quadrature, which is
    /// exact if they are all normal.
    pub fn compute_interval(&self, quantiles: &Quantiles) -> (f64, f64) {
        let CriticalValues { median, below, above } = quantiles.noise;
        let symmetric_term = quantiles.mean.powi(2) * self.mean_variance
            + quantiles.series.powi(2) * self.series_variance;
        let to_half_width =
            |critical: f64| (critical * critical * self.noise_variance + symmetric_term).sqrt();
        let center = self.mean + median * self.noise_variance.sqrt();
        (center - to_half_width(below), center + to_half_width(above))
    }
}

/// Returns an error unless the confidence `level` is strictly between 0 and 1.
pub fn check_level(level: f64) -> Result<()> {
    let is_valid = |level| level > 0.0 && level < 1.0;
    Ok(check_value("level", level, "between 0 and 1, such as 0.95", is_valid)?)
}

/// The map from standardized values to an output's units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutputTransform {
    /// The output's standardizer.
    pub scale: Standardizer,
    /// Whether results are clamped at zero.
    pub is_non_negative: bool,
}

impl OutputTransform {
    /// Converts the standardized `value` to the output's units.
    pub fn unstandardize(&self, value: f64) -> f64 {
        // A constant output has intervals of zero width, despite the lower limit on the noise variance.
        let result = if self.scale.is_constant() {
            self.scale.mean
        } else {
            self.scale.unstandardize(value)
        };
        if self.is_non_negative && result < 0.0 { 0.0 } else { result }
    }

    /// The minimum standardized value.
    pub fn lower_bound(&self) -> f64 {
        if self.is_non_negative { self.scale.standardize(0.0) } else { f64::NEG_INFINITY }
    }

    /// Returns the transform of a difference of standardized values.
    pub fn for_difference(&self) -> Self {
        Self { is_non_negative: false, ..self.for_sum(0) }
    }

    /// Returns the transform of a sum of `row_count` standardized values.
    pub fn for_sum(&self, row_count: usize) -> Self {
        let scale = Standardizer { mean: row_count as f64 * self.scale.mean, ..self.scale };
        Self { scale, ..*self }
    }
}

/// Point estimates with interval bounds. All three are NaN where there is no result.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IntervalEstimates {
    /// The point estimates.
    pub value: Vec<f64>,
    /// The lower bounds.
    pub low: Vec<f64>,
    /// The upper bounds.
    pub high: Vec<f64>,
}

impl IntervalEstimates {
    /// Creates `len` entries of NaN.
    pub fn nan(len: usize) -> Self {
        Self { value: vec![f64::NAN; len], low: vec![f64::NAN; len], high: vec![f64::NAN; len] }
    }

    /// Appends entry `index` of `other`.
    pub fn push_from(&mut self, other: &Self, index: usize) {
        self.value.push(other.value[index]);
        self.low.push(other.low[index]);
        self.high.push(other.high[index]);
    }

    /// Returns the entries at `indices`, in that order.
    pub fn select(&self, indices: &[impl Copy + Into<usize>]) -> Self {
        let [value, low, high] = [&self.value, &self.low, &self.high]
            .map(|column| indices.iter().map(|&index| column[index.into()]).collect());
        Self { value, low, high }
    }

    /// Whether the interval at `index` contains `value`.
    pub fn contains(&self, index: usize, value: f64) -> bool {
        (self.low[index]..=self.high[index]).contains(&value)
    }

    /// Sets entry `index` from the standardized `predictive`.
    pub(crate) fn set(
        &mut self,
        index: usize,
        transform: &OutputTransform,
        predictive: Predictive,
        quantiles: &Quantiles,
    ) {
        let (low, high) = predictive.compute_interval(quantiles);
        self.value[index] = transform.unstandardize(predictive.mean);
        self.low[index] = transform.unstandardize(low);
        self.high[index] = transform.unstandardize(high);
    }
}
