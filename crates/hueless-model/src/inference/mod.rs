//! The methods of a fitted model. Each encodes a frame through a [`crate::Stream`], and computes its
//! intervals from [`crate::model::predictive`].

pub mod compare;
mod conditional;
pub mod curve;
pub mod curve_by;
pub mod drift_test;
pub mod episodes;
pub mod fill;
pub mod fitted_series;
pub mod forecast;
mod noise_sums;
mod periods;
pub mod point_prediction;
pub mod predict;
mod residuals;
pub mod response;
mod scan;
mod sums;
pub mod total;
mod warnings;
