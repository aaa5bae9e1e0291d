//! Cross-validated ridge regression. One pass over the rows serves every fold and penalty.

use crate::columns::compute_gram;
use crate::laplace::factorize_inverse;
use crate::{Data, Error, Fold};
use argument_checks::{check_range, check_size};
use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use mlp_core::{Architecture, Network};
use noise_ar::{Noise, Whitener};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// The fraction by which a smaller penalty must reduce the out-of-fold error to be selected.
const MIN_RELATIVE_IMPROVEMENT: f64 = 5e-4;

/// Each fold's linear model of one output, at the penalty with the lowest out-of-fold error.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RidgeFit {
    /// One column per fold: a weight for each input, then the intercept.
    pub weights: Mat<f64>,
    /// The out-of-fold prediction of each row.
    pub predictions: Mat<f64>,
    /// The first fold's penalized normal matrix.
    normal_matrix: Mat<f64>,
}

impl RidgeFit {
    /// Returns R, where R Rᵀ is the covariance of the first fold's weights under unit noise
    /// variance.
    pub fn compute_covariance_factor(&self) -> Result<Mat<f64>, Error> {
        Ok(factorize_inverse(self.normal_matrix.as_ref())?.0)
    }
}

/// Returns each fold's Gram matrix of the whitened `[x, 1, y]`. Rows that the same folds exclude
/// form one subset, whose Gram matrix is computed once.
fn compute_fold_grams(data: &Data, noise: &Noise, folds: &[Fold]) -> Result<Vec<Mat<f64>>, Error> {
    let linear_model =
        Network::zeros(Architecture::perceptron(data.x().ncols(), &[], 1)?.with_linear_term());
    let mut exclusion_masks = vec![0u64; data.row_count()];
    for (index, fold) in folds.iter().enumerate() {
        fold.excluded.iter().cloned().flatten().for_each(|row| exclusion_masks[row] |= 1 << index);
    }
    let mut subsets = BTreeMap::<u64, Vec<usize>>::new();
    exclusion_masks
        .iter()
        .enumerate()
        .for_each(|(row, &mask)| subsets.entry(mask).or_default().push(row));
    let compute_subset_gram = |(mask, rows): (u64, Vec<usize>)| {
        let subset = data.select_rows(&rows)?;
        let plan = subset.plan(noise.family())?;
        Ok((
            mask,
            compute_gram(
                &subset,
                &Whitener::new(noise, &plan)?,
                &linear_model,
                subset.y().subcols(0, 0),
            ),
        ))
    };
    let subsets: Vec<_> =
        subsets.into_par_iter().map(compute_subset_gram).collect::<Result<_, Error>>()?;
    let sum_fold_gram = |fold: usize| {
        let mut sum =
            Mat::zeros(linear_model.weights().len() + 1, linear_model.weights().len() + 1);
        subsets.iter().filter(|(mask, _)| mask >> fold & 1 == 0).for_each(|(_, gram)| sum += gram);
        sum * noise.variance(0)
    };
    Ok((0..folds.len()).into_par_iter().map(sum_fold_gram).collect())
}

/// Fits ridge regressions by generalized least squares under `noise`, whose scale is irrelevant.
/// `penalties` are per row and descending; the search stops after two consecutive ones that do not
/// improve the error.
pub fn fit_ridge(
    data: &Data,
    noise: &Noise,
    folds: &[Fold],
    penalties: &[f64],
) -> Result<RidgeFit, Error> {
    check_size("data.y().ncols()", 1, data.y().ncols())?;
    check_range("folds.len()", folds.len(), 1..=u64::BITS as usize)?;
    let (grams, weight_count) = (compute_fold_grams(data, noise, folds)?, data.x().ncols() + 1);
    let build_normal_matrix = |gram: &Mat<f64>, penalty: f64| {
        let mut normal_matrix = gram.get(..weight_count, ..weight_count).to_owned();
        (0..weight_count - 1)
            .for_each(|i| normal_matrix[(i, i)] += penalty * data.row_count() as f64);
        normal_matrix
    };
    let (mut best, mut min_error, mut non_improving_count) = (None, f64::INFINITY, 0);
    for (index, &penalty) in penalties.iter().enumerate() {
        let solve = |(gram, fold): (&Mat<f64>, &Fold)| {
            let weights = build_normal_matrix(gram, penalty)
                .llt(Side::Lower)
                .ok()?
                .solve(gram.get(..weight_count, weight_count));
            let mut predictions = Vec::new();
            for block in &fold.held_out {
                let linear_terms =
                    data.x().get(block.clone(), ..) * weights.get(..weight_count - 1);
                predictions
                    .extend(linear_terms.iter().map(|value| value + weights[weight_count - 1]));
            }
            Some((predictions, weights))
        };
        let Some(solutions) = grams.par_iter().zip(folds).map(solve).collect::<Option<Vec<_>>>()
        else {
            break;
        };
        let mut predictions = Mat::zeros(data.row_count(), 1);
        folds.iter().zip(&solutions).for_each(|(fold, (values, _))| {
            fold.held_out_rows().zip(values).for_each(|(row, &value)| predictions[(row, 0)] = value)
        });
        let mut errors = data.y() - &predictions;
        data.apply_sqrt_weights(0, errors.as_mut());
        let error = errors.squared_norm_l2();
        non_improving_count += 1;
        if error < (1.0 - MIN_RELATIVE_IMPROVEMENT) * min_error {
            (best, min_error, non_improving_count) = (
                Some((
                    Mat::from_fn(weight_count, folds.len(), |i, fold| solutions[fold].1[i]),
                    predictions,
                    penalty,
                )),
                error,
                0,
            );
        } else if non_improving_count >= 2 && index >= 3 {
            break;
        }
    }
    let (weights, predictions, penalty) = best.ok_or(Error::Breakdown)?;
    Ok(RidgeFit { weights, predictions, normal_matrix: build_normal_matrix(&grams[0], penalty) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{make_blocked_folds, stream};
    use rand::RngExt;

    #[test]
    fn fold_fits_match_dense_solutions() {
        let mut rng = stream(1, 0);
        let (x, y) =
            (Mat::from_fn(90, 3, |_, _| rng.random()), Mat::from_fn(90, 1, |_, _| rng.random()));
        let (folds, noise) = (
            make_blocked_folds(90, 4, 3),
            noise_ar::ArNoise::white(faer::mat![[7.0]]).unwrap().into(),
        );
        let fit =
            fit_ridge(&Data::regular(x.as_ref(), y.as_ref()).unwrap(), &noise, &folds, &[0.02])
                .unwrap();
        let build_design = |rows: &[usize]| {
            Mat::from_fn(rows.len(), 4, |i, j| if j < 3 { x[(rows[i], j)] } else { 1.0 })
        };
        for (index, fold) in folds.iter().enumerate() {
            let rows = fold.training_rows(90);
            let normal_matrix = build_design(&rows).transpose() * build_design(&rows)
                + Mat::from_fn(4, 4, |i, j| f64::from(i == j && i < 3) * 0.02 * 90.0);
            let weights = normal_matrix.partial_piv_lu().solve(
                build_design(&rows).transpose()
                    * Mat::from_fn(rows.len(), 1, |i, _| y[(rows[i], 0)]),
            );
            let error = (fit.weights.subcols(index, 1) - &weights).norm_max();
            assert!(error < 1e-12, "fold {index}: weight error {error}");
            let expected = build_design(&Vec::from_iter(fold.held_out_rows())) * &weights;
            let error = (fit.predictions.get(fold.held_out[0].clone(), ..) - expected).norm_max();
            assert!(error < 1e-12, "fold {index}: prediction error {error}");
        }
    }
}
