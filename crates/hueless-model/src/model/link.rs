//! The link function between a base model's linear predictor and the standardized output.

/// A link function. Each is the identity to first order at the output's mean, so that one prior on
/// the weights suits all of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    /// The inputs act additively.
    Identity,
    /// The inputs act multiplicatively.
    Log {
        /// The output's mean divided by its standard deviation. An output of 0 standardizes to `-mean`.
        mean: f64,
        /// The linear predictor above which the exponential continues linearly, to prevent overflow.
        ceiling: f64,
    },
}

impl Link {
    /// Applies the inverse link: returns the standardized output at `linear_predictor`.
    pub fn apply_inverse(self, linear_predictor: f64) -> f64 {
        let Self::Log { mean, ceiling } = self else { return linear_predictor };
        let ratio = (linear_predictor.min(ceiling) / mean).exp();
        mean * (ratio - 1.0) + ratio * (linear_predictor - ceiling).max(0.0)
    }

    /// Returns the derivative of [`Self::apply_inverse`] at the point where it equals `output`.
    pub fn derivative_at(self, output: f64) -> f64 {
        let Self::Log { mean, ceiling } = self else { return 1.0 };
        (1.0 + output / mean).max(0.0).min((ceiling / mean).exp())
    }
}
