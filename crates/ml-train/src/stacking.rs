//! Stacking: the convex combination of models with the lowest out-of-fold error.

use crate::{make_blocked_folds, stream};
use faer::{Col, Mat, MatRef};
use rand::RngExt;

/// Minimizes wᵀ G w over the probability simplex, by transferring weight between the two models
/// whose gradients differ most.
fn solve_simplex_qp(gram: &Mat<f64>) -> Col<f64> {
    let model_count = gram.nrows();
    let mut weights = Col::full(model_count, 1.0 / model_count as f64);
    let mut gradient = gram * &weights;
    for _ in 0..40 * model_count {
        let compare_gradients = |a: &usize, b: &usize| gradient[*a].total_cmp(&gradient[*b]);
        let source =
            (0..model_count).filter(|&model| weights[model] > 0.0).max_by(compare_gradients);
        let Some((source, destination)) = source.zip((0..model_count).min_by(compare_gradients))
        else {
            break;
        };
        let (slope, curvature) = (
            gradient[source] - gradient[destination],
            gram[(source, source)] + gram[(destination, destination)]
                - 2.0 * gram[(source, destination)],
        );
        if slope <= 1e-9 * gradient[source].abs() {
            break;
        }
        let transfer = (slope / curvature.max(0.0)).min(weights[source]);
        weights[source] -= transfer;
        weights[destination] += transfer;
        (0..model_count).for_each(|model| {
            gradient[model] += transfer * (gram[(model, destination)] - gram[(model, source)])
        });
    }
    weights
}

/// Returns the stacking weights that minimize the combined out-of-fold `errors` (rows by models).
///
/// The weights are non-negative and sum to 1. A time series has few independent blocks, so the
/// optimal weights are averaged over a Bayesian bootstrap of blocks (Yao et al. 2018).
pub fn fit_stacking_weights(errors: MatRef<'_, f64>, seed: u64) -> Vec<f64> {
    const BOOTSTRAP_BLOCKS: usize = 5;
    const BOOTSTRAP_DRAWS: usize = 100;
    let (model_count, mut rng) = (errors.ncols(), stream(seed, 0));
    let blocks = make_blocked_folds(errors.nrows(), BOOTSTRAP_BLOCKS, 0);
    let grams: Vec<_> = blocks
        .into_iter()
        .map(|block| errors.get(block.held_out[0].clone(), ..))
        .map(|block| block.transpose() * block)
        .collect();
    let draw_weights = |_| {
        solve_simplex_qp(&grams.iter().fold(Mat::zeros(model_count, model_count), |sum, gram| {
            sum - gram * (1.0 - rng.random::<f64>()).ln()
        }))
    };
    (0..BOOTSTRAP_DRAWS)
        .map(draw_weights)
        .fold(Col::zeros(model_count), |sum, weights| sum + weights)
        .iter()
        .map(|total| total / BOOTSTRAP_DRAWS as f64)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand_distr::StandardNormal;

    #[test]
    fn stacking_gives_inverse_variance_weights() {
        let mut rng = stream(3, 0);
        let mut errors = Mat::from_fn(20_000, 3, |_, model| {
            (model + 1) as f64 * rng.sample::<f64, _>(StandardNormal)
        });
        (0..20_000).for_each(|row| errors[(row, 2)] = 1.5 * errors[(row, 0)]);
        let weights = fit_stacking_weights(errors.as_ref(), 0);
        assert!(
            weights
                .iter()
                .zip([0.8, 0.2, 0.0])
                .all(|(actual, expected)| (actual - expected).abs() < 0.015),
            "{weights:?}"
        );
    }
}
