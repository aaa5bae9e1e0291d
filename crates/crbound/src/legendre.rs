//! Products of Legendre polynomials, orthonormal under the uniform distribution on [−1, 1]ᴹ.

use faer::{Mat, MatRef};

/// The degree of one product in each variable.
type MultiIndex = Vec<usize>;

/// A polynomial basis sorted by total degree. The first term is the constant.
#[derive(Clone, Debug)]
pub struct LegendreBasis {
    terms: Vec<MultiIndex>,
    degree: usize,
}

impl LegendreBasis {
    pub fn constant(variable_count: usize) -> Self {
        Self { terms: vec![vec![0; variable_count]], degree: 0 }
    }

    /// Returns the basis of the highest degree up to `max_degree` that has at most `max_terms`
    /// terms.
    pub fn with_max_degree(variable_count: usize, max_degree: usize, max_terms: usize) -> Self {
        let constant = Self::constant(variable_count);
        let bases =
            std::iter::successors(Some(constant.clone()), |basis| basis.raise_degree(max_terms));
        bases.take(max_degree.saturating_add(1)).last().unwrap_or(constant)
    }

    /// Returns the basis of the next degree. To stay within `max_terms`, its highest-order
    /// interactions are dropped. Returns `None` if even the pure powers exceed the limit.
    pub fn raise_degree(&self, max_terms: usize) -> Option<Self> {
        let mut new_terms: Vec<MultiIndex> = Vec::new();
        for term in self.terms.iter().filter(|term| term.iter().sum::<usize>() == self.degree) {
            let last_variable = term.iter().rposition(|&power| power > 0).unwrap_or(0);
            for variable in last_variable..term.len() {
                let mut new_term = term.clone();
                new_term[variable] += 1;
                new_terms.push(new_term);
            }
        }
        for max_order in (1..=self.degree + 1).rev() {
            new_terms.retain(|term| term.iter().filter(|&&power| power > 0).count() <= max_order);
            if self.len() + new_terms.len() <= max_terms {
                let terms = [self.terms.as_slice(), &new_terms].concat();
                return Some(Self { terms, degree: self.degree + 1 });
            }
        }
        None
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    pub fn degree(&self) -> usize {
        self.degree
    }

    /// Returns whether the basis has every term up to its degree.
    pub fn is_complete(&self) -> bool {
        let variable_count = self.terms[0].len() as f64;
        let complete_len: f64 =
            (1..=self.degree).map(|d| (variable_count + d as f64) / d as f64).product();
        self.len() as f64 > complete_len - 0.5
    }

    /// Returns the number of leading terms whose total degree is at most `degree`.
    pub fn count_terms_up_to(&self, degree: usize) -> usize {
        self.terms.partition_point(|term| term.iter().sum::<usize>() <= degree)
    }

    /// Returns the terms at the rows of `u`, points by terms.
    pub fn evaluate(&self, u: MatRef<'_, f64>) -> Mat<f64> {
        self.compute_products(u, None)
    }

    /// Returns the terms' derivatives with respect to `variable`, points by terms.
    pub fn differentiate(&self, u: MatRef<'_, f64>, variable: usize) -> Mat<f64> {
        self.compute_products(u, Some(variable))
    }

    fn compute_products(&self, u: MatRef<'_, f64>, derivative_variable: Option<usize>) -> Mat<f64> {
        let tables: Vec<Mat<f64>> = (0..u.ncols())
            .map(|variable| self.tabulate(u, variable, derivative_variable == Some(variable)))
            .collect();
        let mut products = Mat::ones(u.nrows(), self.len());
        for (index, term) in self.terms.iter().enumerate() {
            for (variable, &power) in term.iter().enumerate() {
                if power > 0 || derivative_variable == Some(variable) {
                    let factors = tables[variable].col_as_slice(power);
                    let column = products.col_as_slice_mut(index);
                    column.iter_mut().zip(factors).for_each(|(product, factor)| *product *= factor);
                }
            }
        }
        products
    }

    /// Returns √(2n + 1) Pₙ of `variable`, or its derivative, for each degree n, by Bonnet's
    /// recursion.
    fn tabulate(&self, u: MatRef<'_, f64>, variable: usize, is_derivative: bool) -> Mat<f64> {
        let points: Vec<f64> = u.col(variable).iter().copied().collect();
        let mut states = vec![(0.0, 1.0, 0.0); points.len()];
        let mut table = Mat::zeros(points.len(), self.degree + 1);
        for degree in 0..=self.degree {
            let n = degree as f64;
            let (norm, reciprocal) = ((2.0 * n + 1.0).sqrt(), 1.0 / (n + 1.0));
            let entries = table.col_as_slice_mut(degree).iter_mut().zip(&mut states).zip(&points);
            for ((entry, state), u) in entries {
                let (previous, value, derivative) = *state;
                *entry = norm * if is_derivative { derivative } else { value };
                let next = ((2.0 * n + 1.0) * u * value - n * previous) * reciprocal;
                *state = (value, next, u * derivative + (n + 1.0) * value);
            }
        }
        table
    }
}
