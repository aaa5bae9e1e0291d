//! Standardization of a column.

/// A column's mean, standard deviation and range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standardizer {
    /// The mean.
    pub mean: f64,
    /// The standard deviation, or 1 for a constant.
    pub std_dev: f64,
    /// The minimum value.
    pub min: f64,
    /// The maximum value.
    pub max: f64,
}

impl Standardizer {
    /// Computes the statistics of `values`, which must be finite and non-empty.
    pub fn from_values(values: impl Iterator<Item = f64> + Clone) -> Self {
        let min = values.clone().fold(f64::INFINITY, f64::min);
        let max = values.clone().fold(f64::NEG_INFINITY, f64::max);
        // Values that differ only by rounding error count as constant.
        if max - min <= 4.0 * f64::EPSILON * max.abs().max(min.abs()) + 1e-140 {
            return Self { mean: min, std_dev: 1.0, min, max: min };
        }
        let mean = min + compute_mean(values.clone().map(|value| value - min));
        let variance = compute_mean(values.map(|value| (value - mean) * (value - mean)));
        Self { mean, std_dev: variance.sqrt(), min, max }
    }

    /// Whether all values were equal, up to rounding.
    pub fn is_constant(&self) -> bool {
        self.min == self.max
    }

    /// Returns the z-score of `value`.
    pub fn standardize(&self, value: f64) -> f64 {
        (value - self.mean) / self.std_dev
    }

    /// The inverse of [`Self::standardize`].
    pub fn unstandardize(&self, value: f64) -> f64 {
        self.mean + value * self.std_dev
    }

    /// The range `(min, max)`, padded for rounding error.
    pub fn padded_range(&self) -> (f64, f64) {
        let padding = 1e-12 * self.min.abs().max(self.max.abs());
        (self.min - padding, self.max + padding)
    }
}

fn compute_mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0usize), |(sum, count), value| (sum + value, count + 1));
    sum / count.max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_offset_loses_no_precision() {
        let standardizer = Standardizer::from_values(
            [2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0].iter().map(|x| x + 1e14),
        );
        assert_eq!((standardizer.mean, standardizer.std_dev), (1e14 + 5.0, 2.0));
        assert_eq!(standardizer.standardize(1e14 + 9.0), 2.0);
        assert_eq!(standardizer.unstandardize(-1.5), standardizer.min);
    }

    #[test]
    fn rounding_differences_count_as_constant() {
        let standardizer = Standardizer::from_values([0.3, 0.1 + 0.2].into_iter());
        assert!(standardizer.is_constant(), "{standardizer:?}");
        assert_eq!(standardizer.std_dev, 1.0);
        assert!(standardizer.padded_range().1 > 0.1 + 0.2, "{standardizer:?}");
    }
}
