//! A network with its weights.

use crate::{Architecture, Block, Error, split_into_blocks};
use argument_checks::check_size;
use faer::{Mat, MatRef};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// An architecture and its weights.
///
/// With the `serde` feature, it implements `Serialize` and `Deserialize`. Deserialization validates
/// through [`Architecture::perceptron`] and [`Network::new`].
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    architecture: Architecture,
    weights: Vec<f64>,
}

impl Network {
    /// Creates a network. See [`Architecture`] for the order of `weights`.
    pub fn new(architecture: Architecture, weights: Vec<f64>) -> Result<Self, Error> {
        check_size("weights.len()", architecture.weight_count(), weights.len())?;
        Ok(Self { architecture, weights })
    }

    /// Creates a network whose weights are all zero.
    pub fn zeros(architecture: Architecture) -> Self {
        Self { weights: vec![0.0; architecture.weight_count()], architecture }
    }

    /// Draws Gaussian weights: hidden weights scaled for inputs of unit variance, and small output
    /// weights.
    pub fn random(architecture: Architecture, rng: &mut impl Rng) -> Self {
        let layers = architecture.build_layers();
        let mut weights = Vec::with_capacity(architecture.weight_count());
        for (index, layer) in layers.iter().enumerate() {
            let gain = if index + 1 == layers.len() { 0.1 } else { 1.4 };
            let scale = gain / (layer.input_columns.len() as f64).sqrt();
            weights.extend(
                (0..layer.unit_count * layer.input_columns.len())
                    .map(|_| scale * rng.sample::<f64, _>(StandardNormal)),
            );
        }
        Self { architecture, weights }
    }

    /// The layer sizes.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// All weights.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// Mutable access to all weights.
    pub fn weights_mut(&mut self) -> &mut [f64] {
        &mut self.weights
    }

    /// Returns a copy with one more hidden unit. `incoming` has one weight per input and then the
    /// bias; `outgoing` has one weight per output.
    pub fn with_unit(&self, incoming: &[f64], outgoing: &[f64]) -> Result<Self, Error> {
        let architecture = &self.architecture;
        let hidden_layer_count = architecture.hidden_sizes().len();
        if hidden_layer_count > 1 {
            return Err(Error::TooManyLayers { hidden_layer_count });
        }
        check_size("incoming.len()", architecture.input_count() + 1, incoming.len())?;
        check_size("outgoing.len()", architecture.output_count(), outgoing.len())?;
        let (hidden_weights, output_weights) =
            self.weights.split_at(architecture.hidden_weight_count());
        let mut weights = [hidden_weights, incoming].concat();
        for (existing_weights, new_weight) in
            output_weights.chunks(output_weights.len() / architecture.output_count()).zip(outgoing)
        {
            let (unit_weights, linear_and_bias) =
                existing_weights.split_at(architecture.unit_count());
            weights.extend(unit_weights.iter().chain([new_weight]).chain(linear_and_bias));
        }
        Self::new(architecture.with_unit_count(architecture.unit_count() + 1), weights)
    }

    /// Returns the outputs (rows by outputs) for `x` (rows by inputs).
    ///
    /// # Panics
    /// If `x.ncols()` differs from the input count.
    pub fn predict(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        self.collect_blocks(x, self.architecture.output_count(), Block::outputs)
    }

    /// Returns the hidden units' activations (rows by units) for `x`.
    ///
    /// # Panics
    /// If `x.ncols()` differs from the input count.
    pub fn hidden_activations(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        self.collect_blocks(x, self.architecture.unit_count(), Block::hidden_activations)
    }

    fn collect_blocks(
        &self,
        x: MatRef<'_, f64>,
        column_count: usize,
        select_columns: fn(&Block) -> MatRef<'_, f64>,
    ) -> Mat<f64> {
        let (mut out, mut block) =
            (Mat::zeros(x.nrows(), column_count), Block::new(&self.architecture));
        for rows in split_into_blocks(0..x.nrows()) {
            block.forward(&self.weights, x.get(rows.clone(), ..));
            out.get_mut(rows, ..).copy_from(select_columns(&block));
        }
        out
    }

    /// Returns ∂output/∂input at each row of `x`, in column `input · output_count + output`.
    ///
    /// # Panics
    /// If `x.ncols()` differs from the input count.
    pub fn input_jacobian(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        let mut out = Mat::zeros(x.nrows(), x.ncols() * self.architecture.output_count());
        let mut block = Block::new(&self.architecture);
        for rows in split_into_blocks(0..x.nrows()) {
            block.forward(&self.weights, x.get(rows.clone(), ..));
            block.write_input_jacobian(&self.weights, out.get_mut(rows, ..));
        }
        out
    }
}
