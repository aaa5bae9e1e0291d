//! The kinds of fitted mean function. Each has a module here and a variant of [`MeanModel`].

mod interface;
pub mod linear;
pub mod network;
pub mod random_features;
pub mod state_space;
pub mod trees;

pub use interface::FittedMean;
use linear::LinearModel;
use network::FoldNetworks;
use random_features::RandomFeatures;
use state_space::StateSpaceMean;
use trees::BoostedTrees;

/// A fitted mean function of any kind. It dereferences to [`FittedMean`].
#[derive(Clone, Debug, PartialEq)]
pub enum MeanModel {
    /// A linear model.
    Linear(LinearModel),
    /// One network per fold.
    Networks(FoldNetworks),
    /// A linear model of random tanh features.
    RandomFeatures(RandomFeatures),
    /// One state-space model per fold.
    StateSpace(StateSpaceMean),
    /// A linear model plus gradient-boosted trees.
    Trees(BoostedTrees),
}

impl std::ops::Deref for MeanModel {
    type Target = dyn FittedMean;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Linear(mean) => mean,
            Self::Networks(mean) => mean,
            Self::RandomFeatures(mean) => &mean.network,
            Self::StateSpace(mean) => mean,
            Self::Trees(mean) => mean,
        }
    }
}
