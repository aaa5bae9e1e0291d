//! The h-step predictor of an AR filter in O(q² log h), to cross long gaps by repeated squaring.
//!
//! With χ(z) = z^q − Σₖ φₖ z^(q−k), the weights that predict ξ(t+h) from ξ(t), …, ξ(t−q+1) are the
//! coefficients of z^(h+q−1) mod χ, highest power first.

/// zⁿ = r + uχ (mod χ²). The remainder r is the predictor, and ∂r/∂φₖ = u z^(q−k) mod χ.
pub struct MultiStepPredictor<'a> {
    phi: &'a [f64],
    remainder: Vec<f64>,
    quotient: Vec<f64>,
}

/// Multiplies by z modulo χ, and returns the multiple of χ that was removed.
fn multiply_by_z(phi: &[f64], polynomial: &mut [f64]) -> f64 {
    let leading = polynomial[0];
    polynomial.copy_within(1.., 0);
    polynomial[phi.len() - 1] = 0.0;
    polynomial.iter_mut().zip(phi).for_each(|(entry, phi)| *entry += leading * phi);
    leading
}

impl<'a> MultiStepPredictor<'a> {
    /// Creates the predictor for `horizon` steps ahead. `phi` must not be empty.
    pub fn new(phi: &'a [f64], horizon: u64) -> Self {
        let order = phi.len();
        let mut predictor = Self { phi, remainder: vec![0.0; order], quotient: vec![0.0; order] };
        predictor.remainder[order - 1] = 1.0;
        let exponent = horizon.saturating_add(order as u64 - 1);
        // A single step costs O(q), so stepping is cheaper until the exponent is a few times q.
        let squaring_count =
            (exponent / (4 * order as u64)).checked_ilog2().map_or(0, |bits| bits + 1);
        (0..exponent >> squaring_count).for_each(|_| predictor.advance());
        for bit in (0..squaring_count).rev() {
            predictor.square();
            if exponent >> bit & 1 == 1 {
                predictor.advance();
            }
        }
        predictor
    }

    /// Increments the horizon.
    pub fn advance(&mut self) {
        let leading = multiply_by_z(self.phi, &mut self.remainder);
        multiply_by_z(self.phi, &mut self.quotient);
        self.quotient[self.phi.len() - 1] += leading;
    }

    /// (r + uχ)² = r² + 2urχ (mod χ²), by Horner's rule over r's coefficients.
    fn square(&mut self) {
        let zeros = || vec![0.0; self.phi.len()];
        let mut product = Self { phi: self.phi, remainder: zeros(), quotient: zeros() };
        for &coefficient in &self.remainder {
            product.advance();
            for k in 0..self.phi.len() {
                product.remainder[k] += coefficient * self.remainder[k];
                product.quotient[k] += 2.0 * coefficient * self.quotient[k];
            }
        }
        *self = product;
    }

    /// The weights of ξ(t), ξ(t−1), ….
    pub fn weights(&self) -> &[f64] {
        &self.remainder
    }

    /// Backpropagates `predictor_gradient`, with respect to the weights, into `phi_gradient`.
    pub fn backpropagate(&self, predictor_gradient: &[f64], phi_gradient: &mut [f64]) {
        let mut derivative = self.quotient.clone();
        for entry in phi_gradient.iter_mut().rev() {
            *entry += derivative.iter().zip(predictor_gradient).map(|(d, g)| d * g).sum::<f64>();
            multiply_by_z(self.phi, &mut derivative);
        }
    }
}
