//! A network's layer sizes and weight layout.

use crate::Error;
use argument_checks::check_range;
use std::iter::{once, repeat_n};

/// The layer sizes of a network.
///
/// Weights are stored by layer, then by unit. Each unit has one weight per unit of the previous
/// layer, then the linear term's weights (output units only), then its bias.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Architecture {
    input_count: usize,
    hidden_sizes: Vec<usize>,
    output_count: usize,
    has_linear_term: bool,
}

/// A group of weights that share one weight decay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterGroup {
    /// A skip connection from an input to an output.
    Linear,
    /// A weight from a hidden unit to an output.
    Output,
    /// An input weight or the bias of a hidden unit.
    Hidden,
    /// An output's bias.
    Intercept,
}

/// A layer's offsets into the weights and into a block's columns. Column 0 is all ones, followed by
/// the inputs and then each layer's activations.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    pub unit_count: usize,
    pub first_column: usize,
    pub first_weight: usize,
    /// The column that each of a unit's weights multiplies.
    pub input_columns: Vec<usize>,
}

/// Returns an upper bound on the weight count, linear term included, or `None` on overflow.
fn compute_weight_bound(
    input_count: usize,
    hidden_sizes: &[usize],
    output_count: usize,
) -> Option<usize> {
    let (mut bound, mut fan_in) = (output_count.checked_mul(input_count)?, input_count);
    for &size in hidden_sizes.iter().chain([&output_count]) {
        bound = bound.checked_add(size.checked_mul(fan_in.checked_add(1)?)?)?;
        fan_in = size;
    }
    Some(bound)
}

impl Architecture {
    /// Creates a multilayer perceptron with tanh hidden layers and linear outputs. `hidden_sizes`
    /// of `[]` or `[0]` gives a constant function.
    pub fn perceptron(
        input_count: usize,
        hidden_sizes: &[usize],
        output_count: usize,
    ) -> Result<Self, Error> {
        let hidden_sizes = if hidden_sizes == [0] { &[] } else { hidden_sizes };
        check_range("output_count", output_count, 1..)?;
        for &size in hidden_sizes {
            check_range("each of hidden_sizes", size, 1..)?;
        }
        if compute_weight_bound(input_count, hidden_sizes, output_count).is_none() {
            let layer_sizes = [&[input_count], hidden_sizes, &[output_count]].concat();
            return Err(Error::TooManyWeights { layer_sizes });
        }
        Ok(Self {
            input_count,
            hidden_sizes: hidden_sizes.to_vec(),
            output_count,
            has_linear_term: false,
        })
    }

    /// Adds skip connections from inputs to outputs, so that no hidden units gives linear
    /// regression.
    pub fn with_linear_term(self) -> Self {
        Self { has_linear_term: true, ..self }
    }

    /// Returns a copy with a single hidden layer of `unit_count` units, or none if that is 0.
    pub fn with_unit_count(&self, unit_count: usize) -> Self {
        Self { hidden_sizes: Vec::from_iter((unit_count > 0).then_some(unit_count)), ..*self }
    }

    /// The number of inputs.
    pub fn input_count(&self) -> usize {
        self.input_count
    }

    /// The size of each hidden layer.
    pub fn hidden_sizes(&self) -> &[usize] {
        &self.hidden_sizes
    }

    /// The number of tanh units in all layers.
    pub fn unit_count(&self) -> usize {
        self.hidden_sizes.iter().sum()
    }

    /// The number of outputs.
    pub fn output_count(&self) -> usize {
        self.output_count
    }

    /// Whether there is a direct linear term.
    pub fn has_linear_term(&self) -> bool {
        self.has_linear_term
    }

    fn linear_weight_count(&self) -> usize {
        if self.has_linear_term { self.input_count } else { 0 }
    }

    fn last_hidden_size(&self) -> usize {
        self.hidden_sizes.last().copied().unwrap_or(0)
    }

    /// The number of weights and biases of hidden units. These precede the output layer's.
    pub fn hidden_weight_count(&self) -> usize {
        let fan_in = once(&self.input_count).chain(&self.hidden_sizes);
        self.hidden_sizes
            .iter()
            .zip(fan_in)
            .map(|(unit_count, fan_in)| unit_count * (fan_in + 1))
            .sum()
    }

    /// The total number of weights, biases included.
    pub fn weight_count(&self) -> usize {
        self.hidden_weight_count()
            + self.output_count * (self.last_hidden_size() + self.linear_weight_count() + 1)
    }

    /// The index of the bias of `output` in the weights.
    pub fn intercept_index(&self, output: usize) -> usize {
        self.hidden_weight_count()
            + (output + 1) * (self.last_hidden_size() + self.linear_weight_count() + 1)
            - 1
    }

    /// The group of each weight.
    pub fn parameter_groups(&self) -> Vec<ParameterGroup> {
        let output_groups = repeat_n(ParameterGroup::Output, self.last_hidden_size())
            .chain(repeat_n(ParameterGroup::Linear, self.linear_weight_count()))
            .chain([ParameterGroup::Intercept]);
        repeat_n(ParameterGroup::Hidden, self.hidden_weight_count())
            .chain(repeat_n(output_groups, self.output_count).flatten())
            .collect()
    }

    /// Returns the hidden layers, followed by the output layer.
    pub(crate) fn build_layers(&self) -> Vec<Layer> {
        let mut layers = Vec::new();
        let (mut previous_columns, mut first_weight) = (1..1 + self.input_count, 0);
        for &unit_count in &self.hidden_sizes {
            let input_columns: Vec<usize> = previous_columns.clone().chain([0]).collect();
            let weight_count = unit_count * input_columns.len();
            layers.push(Layer {
                unit_count,
                first_column: previous_columns.end,
                first_weight,
                input_columns,
            });
            (previous_columns, first_weight) = (
                previous_columns.end..previous_columns.end + unit_count,
                first_weight + weight_count,
            );
        }
        let input_columns = (previous_columns.end - self.last_hidden_size()..previous_columns.end)
            .chain(1..=self.linear_weight_count())
            .chain([0])
            .collect();
        layers.push(Layer {
            unit_count: self.output_count,
            first_column: previous_columns.end,
            first_weight,
            input_columns,
        });
        layers
    }
}
