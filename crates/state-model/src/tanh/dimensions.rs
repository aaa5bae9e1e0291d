//! The dimensions of a tanh model, and the layout of its weight vector.

use std::ops::Range;

/// The maximum number of states of a model of the tanh form.
pub const MAX_STATES: usize = 8;

/// A step's terms are `[states, taps, 1, hidden units]`. The sources, which are the inputs of the
/// hidden units, are the terms before the units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dimensions {
    pub state_count: usize,
    pub tap_count: usize,
    pub unit_count: usize,
}

impl Dimensions {
    pub fn source_count(self) -> usize {
        self.state_count + self.tap_count + 1
    }

    pub fn term_count(self) -> usize {
        self.source_count() + self.unit_count
    }

    /// Returns the range of the input weights of hidden unit `unit`.
    pub fn unit_weights(self, unit: usize) -> Range<usize> {
        unit * self.source_count()..(unit + 1) * self.source_count()
    }

    /// Returns the range of the weights of `equation`. Equation `state_count` is the output's.
    pub fn equation_weights(self, equation: usize) -> Range<usize> {
        let start = self.unit_count * self.source_count() + equation * self.term_count();
        start..start + self.term_count()
    }

    /// Returns the range of the weights from the taps and the constant to the initial `state`.
    pub fn initial_state_weights(self, state: usize) -> Range<usize> {
        let start = self.equation_weights(self.state_count).end + state * (self.tap_count + 1);
        start..start + self.tap_count + 1
    }

    pub fn weight_count(self) -> usize {
        self.initial_state_weights(self.state_count).start
    }
}
