//! A mean that is linear in many fixed random tanh features.

use super::network::BoundedNetwork;

/// A random-features regression.
#[derive(Clone, Debug, PartialEq)]
pub struct RandomFeatures {
    /// The folds share the hidden layer, so they are the outputs of this one network.
    pub network: BoundedNetwork,
}
