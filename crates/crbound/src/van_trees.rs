//! A valid bound for uniform priors, which violate the regularity conditions of the paper's bound.
//!
//! For vector fields vₐ that vanish on the boundary, and `Kₐᵦ = E[vₐᵀ J vᵦ + div vₐ div vᵦ]`, the
//! error covariance is at least `E[v]ᵀ K⁻¹ E[v]`. The fields are (1 − uᵢ²) · polynomial(u) along
//! axis i, where u is θ scaled to [−1, 1].

use crate::Error;
use crate::algebra::{compute_whitener, dot, gram};
use crate::legendre::LegendreBasis;
use crate::scaling::Scaling;
use argument_checks::ArgumentError;
use faer::{Mat, MatRef};

const MAX_DEGREE: usize = 4;
/// Fewer fields give a looser bound that is still valid.
const MAX_FIELDS: usize = 128;

/// The terms of the van Trees bound that do not depend on the inputs.
pub struct VanTreesFields {
    /// Half the width of each target's range.
    half_widths: Vec<f64>,
    /// The fields along each axis, nodes by terms, with each row scaled by the square root of its
    /// node's weight.
    values: Vec<Mat<f64>>,
    /// `E[div vₐ div vᵦ]`, fields by fields.
    prior_information: Mat<f64>,
    /// `E[v]`, fields by targets.
    means: Mat<f64>,
}

impl VanTreesFields {
    pub fn new(
        nodes: MatRef<'_, f64>,
        weights: &[f64],
        ranges: &[(f64, f64)],
    ) -> Result<Self, Error> {
        let (node_count, target_count) = nodes.shape();
        let scaling = Scaling::from_ranges(ranges);
        let u = scaling.apply(nodes);
        for column in 0..target_count {
            let is_outside = |u: &f64| !u.is_finite() || u.abs() > 1.0 + 1e-9;
            if let Some(row) = u.col_as_slice(column).iter().position(is_outside) {
                let (name, value, expected) = ("nodes", nodes[(row, column)], "within ranges");
                return Err(
                    ArgumentError::InvalidEntry { name, row, column, value, expected }.into()
                );
            }
        }
        let basis =
            LegendreBasis::with_max_degree(target_count, MAX_DEGREE, MAX_FIELDS / target_count);
        let (polynomials, term_count) = (basis.evaluate(u.as_ref()), basis.len());
        let sqrt_weights: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let compute_taper = |node: usize, axis: usize| 1.0 - u[(node, axis)].powi(2);
        let evaluate_fields = |axis: usize| {
            Mat::from_fn(node_count, term_count, |node, term| {
                sqrt_weights[node] * compute_taper(node, axis) * polynomials[(node, term)]
            })
        };
        let values: Vec<Mat<f64>> = (0..target_count).map(evaluate_fields).collect();
        let mut divergences = Mat::zeros(node_count, target_count * term_count);
        let mut means = Mat::zeros(target_count * term_count, target_count);
        for axis in 0..target_count {
            let derivatives = basis.differentiate(u.as_ref(), axis);
            let divergence = Mat::from_fn(node_count, term_count, |node, term| {
                sqrt_weights[node]
                    * (compute_taper(node, axis) * derivatives[(node, term)]
                        - 2.0 * u[(node, axis)] * polynomials[(node, term)])
            });
            divergences.subcols_mut(axis * term_count, term_count).copy_from(divergence);
            for term in 0..term_count {
                means[(axis * term_count + term, axis)] =
                    dot(values[axis].col_as_slice(term), &sqrt_weights);
            }
        }
        let half_widths = scaling.columns.iter().map(|scale| scale.std_dev).collect();
        Ok(Self { half_widths, values, prior_information: gram(divergences.as_ref()), means })
    }

    /// Returns each target's bound. `information` holds GᵀC⁻¹G, flattened to one row per node.
    pub fn compute_bound(&self, information: &Mat<f64>) -> Vec<f64> {
        let Self { half_widths, values, prior_information, means } = self;
        let (target_count, term_count) = (half_widths.len(), values[0].ncols());
        // Only the lower triangle of K is updated, because `compute_whitener` reads no more.
        let mut k = prior_information.clone();
        for (i, j) in (0..target_count).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let weighted = information.col(i * target_count + j).as_diagonal() * &values[j];
            let mut block = k.submatrix_mut(i * term_count, j * term_count, term_count, term_count);
            block += values[i].transpose() * weighted * (half_widths[i] * half_widths[j]);
        }
        let whitened = compute_whitener(k.as_ref()).transpose() * means;
        (0..target_count)
            .map(|i| whitened.col(i).squared_norm_l2() * half_widths[i].powi(2))
            .collect()
    }
}
