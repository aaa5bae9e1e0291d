//! Descriptive statistics, critical values and linear interpolation.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Returns the arithmetic mean of `values`, or 0 if there are none.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0usize), |(sum, count), value| (sum + value, count + 1));
    sum / count.max(1) as f64
}

/// Returns the root mean square of `values`, or 0 if there are none.
pub fn root_mean_square(values: impl IntoIterator<Item = f64>) -> f64 {
    mean(values.into_iter().map(|value| value * value)).sqrt()
}

/// Returns the minimum and the maximum of `values`.
pub fn min_max(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(min, max), value| {
        (min.min(value), max.max(value))
    })
}

/// Returns the nearest-rank quantile at `probability`, or 0 if `values` is empty. Reorders `values`.
pub fn select_quantile(values: &mut [f64], probability: f64) -> f64 {
    let Some(last_index) = values.len().checked_sub(1) else { return 0.0 };
    let rank = (probability * last_index as f64).round() as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// A piecewise linear function with constant extrapolation.
#[derive(Clone, Debug, PartialEq)]
pub struct PiecewiseLinear(Vec<(f64, f64)>);

impl PiecewiseLinear {
    /// Interpolates `points`, in ascending order of x. An x below its predecessor, as rounding may
    /// cause, is raised to it.
    pub fn new(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let mut points = Vec::from_iter(points);
        for index in 1..points.len() {
            if points[index].0 < points[index - 1].0 {
                points[index].0 = points[index - 1].0;
            }
        }
        Self(points)
    }

    /// Creates the constant function `value`.
    pub fn constant(value: f64) -> Self {
        Self(vec![(0.0, value)])
    }

    /// The knots, as `(x, y)`.
    pub fn points(&self) -> &[(f64, f64)] {
        &self.0
    }

    /// Whether there is at least one knot, and all knots are finite.
    pub fn is_valid(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|(x, y)| x.is_finite() && y.is_finite())
    }

    /// Evaluates the function at `x`.
    pub fn evaluate(&self, x: f64) -> f64 {
        let points = &self.0;
        match points.partition_point(|point| point.0 <= x) {
            0 => points[0].1,
            upper_index if upper_index == points.len() => points[upper_index - 1].1,
            upper_index => {
                let ((x0, y0), (x1, y1)) = (points[upper_index - 1], points[upper_index]);
                y0 + (y1 - y0) * (x - x0) / (x1 - x0)
            }
        }
    }
}

/// Whether `value` is finite and above zero.
pub fn is_finite_positive(value: f64) -> bool {
    value > 0.0 && value.is_finite()
}

/// Whether `value` is finite and at least zero.
pub fn is_finite_non_negative(value: f64) -> bool {
    value >= 0.0 && value.is_finite()
}

/// Returns the two-sided critical value of the standard normal distribution at confidence `level`.
pub fn normal_critical_value(level: f64) -> f64 {
    Normal::standard().inverse_cdf(0.5 + level / 2.0)
}

/// Returns the two-sided critical value of Student's t with `df` degrees of freedom at `level`.
pub fn t_critical_value(level: f64, df: f64) -> f64 {
    match StudentsT::new(0.0, 1.0, df) {
        Ok(distribution) if df < 1e4 => distribution.inverse_cdf(0.5 + level / 2.0),
        _ => normal_critical_value(level),
    }
}

/// Returns a stratified sample of at most `max_count` ascending indices below `len`. Golden-ratio
/// offsets within the strata prevent aliasing with a periodic signal.
pub fn sample_indices(len: usize, max_count: usize) -> Vec<usize> {
    const INVERSE_GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
    if len <= max_count {
        return (0..len).collect();
    }
    let sample_stratum = |stratum: usize| {
        let (start, end) = (stratum * len / max_count, (stratum + 1) * len / max_count);
        start + ((stratum as f64 * INVERSE_GOLDEN_RATIO).fract() * (end - start) as f64) as usize
    };
    (0..max_count).map(sample_stratum).collect()
}
