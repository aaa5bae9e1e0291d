//! Liang, Manry et al., "Bounding the Performance of Neural Network Estimators, Given Only a Set
//! of Training Data".

mod damped_sine;
mod dataset;
mod estimator;
pub mod first_example;
pub mod remote_sensing;
mod scattering;

/// Formats an order of inputs with one-based numbers, as in the paper.
fn format_order(order: &[usize]) -> String {
    order.iter().map(|input| (input + 1).to_string()).collect::<Vec<_>>().join(", ")
}
