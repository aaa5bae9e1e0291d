//! The partial autocorrelation function (PACF): every sequence in (−1, 1) gives a stationary
//! filter.

use std::ops::Range;

/// The paper's map from the real line onto (-1, 1) (section V-B).
pub fn softsign(unconstrained: f64) -> f64 {
    unconstrained / (1.0 + unconstrained.abs())
}

pub fn inverse_softsign(kappa: f64) -> f64 {
    kappa / (1.0 - kappa.abs())
}

/// The derivative of [`softsign`], as a function of its result `kappa`.
pub fn softsign_derivative(kappa: f64) -> f64 {
    (1.0 - kappa.abs()).powi(2)
}

/// `values[i] ← (values[i] + factor · values[last − i]) · scale`. This map is self-adjoint.
fn add_reversed(values: &mut [f64], factor: f64, scale: f64) {
    for low in 0..values.len().div_ceil(2) {
        let high = values.len() - 1 - low;
        (values[low], values[high]) = (
            (values[low] + factor * values[high]) * scale,
            (values[high] + factor * values[low]) * scale,
        );
    }
}

/// The Durbin-Levinson recursion, in place: partial autocorrelations to AR coefficients.
pub fn convert_to_coefficients(values: &mut [f64]) {
    for order in 1..values.len() {
        let kappa = values[order];
        add_reversed(&mut values[..order], -kappa, 1.0);
    }
}

/// The inverse of [`convert_to_coefficients`]. If the filter is not stationary, returns the index
/// of a partial autocorrelation outside (−1, 1).
pub fn convert_to_pacf(values: &mut [f64]) -> Result<(), usize> {
    for order in (0..values.len()).rev() {
        let kappa = values[order];
        if kappa.is_nan() || kappa.abs() >= 1.0 {
            return Err(order);
        }
        add_reversed(&mut values[..order], kappa, 1.0 / (1.0 - kappa * kappa));
    }
    Ok(())
}

/// Returns the filters of orders 0 to q, concatenated. See [`filter_range`].
pub fn compute_nested_filters(pacf: &[f64]) -> Vec<f64> {
    let mut filters = Vec::with_capacity(filter_range(pacf.len()).end);
    for (order, &kappa) in pacf.iter().enumerate() {
        filters.extend_from_within(filter_range(order));
        add_reversed(&mut filters[filter_range(order + 1).start..], -kappa, 1.0);
        filters.push(kappa);
    }
    filters
}

/// The range of the filter of `order` in the result of [`compute_nested_filters`].
pub fn filter_range(order: usize) -> Range<usize> {
    let end = order * (order + 1) / 2;
    end - order..end
}

/// Converts `gradient` in place, from the AR coefficients to the partial autocorrelations.
/// `lower_order_gradients[k]`, if present, is the gradient with respect to the order-k filter.
pub fn backpropagate(pacf: &[f64], gradient: &mut [f64], lower_order_gradients: &[&[f64]]) {
    let filters = compute_nested_filters(pacf);
    for order in (1..pacf.len()).rev() {
        let reversed_filter = filters[filter_range(order)].iter().rev();
        gradient[order] -=
            gradient.iter().zip(reversed_filter).map(|(g, phi)| g * phi).sum::<f64>();
        add_reversed(&mut gradient[..order], -pacf[order], 1.0);
        if let Some(lower_order_gradient) = lower_order_gradients.get(order) {
            gradient.iter_mut().zip(*lower_order_gradient).for_each(|(total, term)| *total += term);
        }
    }
}
