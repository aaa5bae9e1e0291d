//! A fast cross-validated error for any subset of the inputs, which needs no signal model.
//!
//! The targets are regressed on the whitened inputs, and on polynomials in their few most relevant
//! directions. A fit takes about a millisecond, and has no local minima that could be mistaken for
//! a difference between two subsets.

use crate::Error;
use crate::algebra::{
    COLLINEARITY_TOLERANCE, compute_whitener, diagonal, dot, gram, select_columns, select_rows,
};
use crate::blocks::Blocks;
use crate::legendre::LegendreBasis;
use crate::scaling::{clip_and_standardize, standardize};
use faer::{Mat, MatRef, Side};

const FOLD_COUNT: usize = 4;
const MAX_ROWS: usize = 3000;
/// The number of leading directions with high-degree polynomial terms.
const MAX_POLYNOMIAL_DIRECTIONS: usize = 4;
/// The number of leading directions with squares and pairwise products.
const MAX_QUADRATIC_DIRECTIONS: usize = 10;
const MAX_TERMS: usize = 70;
const MAX_DEGREE: usize = 7;
const MIN_ROWS_PER_TERM: usize = 5;
/// The ridge penalty on each polynomial term, in equivalent rows.
const RIDGE_PENALTY: f64 = 0.02;
/// The scale s, in standard deviations, of the map z / √(s² + z²) from an input to (−1, 1).
const SATURATION_SCALE: f64 = 2.5;
/// The noise added to each standardized input to measure a subset's noise sensitivity.
const JITTER_STD_DEV: f64 = 0.003;

pub struct SubsetScorer {
    /// The standardized inputs, with rows grouped by fold.
    x: Mat<f64>,
    /// The standardized targets, each multiplied by the square root of its weight.
    y: Mat<f64>,
    /// The covariance of `x`.
    pub covariance: Mat<f64>,
    /// The covariance of `x` with `y`.
    pub cross_covariance: Mat<f64>,
    fold_sizes: Vec<usize>,
    /// The polynomial basis for 1, 2, … directions.
    bases: Vec<LegendreBasis>,
}

impl SubsetScorer {
    /// Creates a scorer in which `weights` apply to the errors of the standardized targets.
    pub fn new(
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        weights: &[f64],
        blocks: &Blocks,
    ) -> Self {
        let (sample_rows, blocks) = blocks.subsample(MAX_ROWS);
        let folds = blocks.list_validation_rows(FOLD_COUNT);
        let rows: Vec<usize> = folds.concat().iter().map(|&index| sample_rows[index]).collect();
        let x = clip_and_standardize(select_rows(x, &rows).as_ref());
        let sqrt_weights: faer::Col<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let max_terms = MAX_TERMS.min(rows.len() / MIN_ROWS_PER_TERM);
        let y = standardize(select_rows(theta, &rows).as_ref()) * sqrt_weights.as_diagonal();
        Self {
            cross_covariance: x.transpose() * &y / rows.len() as f64,
            covariance: gram(x.as_ref()) / rows.len() as f64,
            x,
            y,
            fold_sizes: folds.iter().map(Vec::len).collect(),
            bases: (1..=MAX_POLYNOMIAL_DIRECTIONS)
                .map(|count| LegendreBasis::with_max_degree(count, MAX_DEGREE, max_terms))
                .collect(),
        }
    }

    pub fn row_count(&self) -> usize {
        self.x.nrows()
    }

    /// Returns the geometric mean of the cross-validated error of `inputs`, with and without
    /// jitter.
    ///
    /// Among subsets with similar errors, this penalizes one that relies on tiny differences
    /// between nearly collinear inputs. Few estimators learn those, and real sensors do not
    /// preserve them.
    pub fn score_subset(&self, inputs: &[usize]) -> Result<f64, Error> {
        let error = self.cross_validate(inputs)?;
        Ok((error * (error + self.compute_noise_sensitivity(inputs))).sqrt())
    }

    /// Returns two score-test statistics for adding each input to `inputs`: for its linear term,
    /// and for its square and its products with `inputs`. Costs about as much as
    /// [`Self::score_subset`].
    pub fn compute_score_statistics(&self, inputs: &[usize]) -> Result<[Vec<f64>; 2], Error> {
        let (design, model_sizes) = self.build_design(inputs)?;
        let row_count = self.row_count();
        let has_enough_rows = |size: &usize| size * MIN_ROWS_PER_TERM <= row_count;
        let linear_size = model_sizes[1];
        let size = model_sizes.iter().copied().rfind(has_enough_rows).unwrap_or(0).max(linear_size);
        let terms = design.subcols(0, size);
        let whitener = compute_whitener(gram(terms).as_ref());
        let residuals =
            &self.y - terms * (&whitener * (whitener.transpose() * (terms.transpose() * &self.y)));

        let z = design.get(.., 1..linear_size);
        let innovations = &self.x - z * (z.transpose() * &self.x / row_count as f64);
        let variances: Vec<f64> = innovations
            .col_iter()
            .map(|column| column.squared_norm_l2() / row_count as f64)
            .collect();
        let mut linear_statistics = vec![0.0; variances.len()];
        let mut quadratic_statistics = vec![0.0; variances.len()];
        for (target, residual) in residuals.col_iter().enumerate() {
            let interaction_scores = (residual.as_diagonal() * z).transpose() * &innovations;
            for input in (0..variances.len()).filter(|&j| variances[j] > COLLINEARITY_TOLERANCE) {
                let pairs =
                    innovations.col_as_slice(input).iter().zip(residuals.col_as_slice(target));
                let (linear_score, square_score) =
                    pairs.fold((0.0, 0.0), |(linear, square), (x, residual)| {
                        (linear + x * residual, square + x * x * residual)
                    });
                let variance = variances[input];
                linear_statistics[input] += linear_score * linear_score / variance;
                quadratic_statistics[input] += 0.5 * (square_score / variance).powi(2)
                    + interaction_scores.col(input).squared_norm_l2() / variance;
            }
        }
        Ok([linear_statistics, quadratic_statistics])
    }

    fn select_covariance(&self, inputs: &[usize]) -> Mat<f64> {
        Mat::from_fn(inputs.len(), inputs.len(), |i, j| self.covariance[(inputs[i], inputs[j])])
    }

    /// Returns the increase that jitter causes in the error of linear regression on `inputs`.
    fn compute_noise_sensitivity(&self, inputs: &[usize]) -> f64 {
        let cross_covariance = select_rows(self.cross_covariance.as_ref(), inputs);
        let compute_explained_variance = |std_dev: f64| {
            let noise = Mat::<f64>::identity(inputs.len(), inputs.len()) * (std_dev * std_dev);
            let whitener = compute_whitener((self.select_covariance(inputs) + noise).as_ref());
            (whitener.transpose() * &cross_covariance).squared_norm_l2()
        };
        (compute_explained_variance(0.0) - compute_explained_variance(JITTER_STD_DEV)).max(0.0)
    }

    /// Returns the weighted out-of-fold MSE, using each target's best nested model.
    fn cross_validate(&self, inputs: &[usize]) -> Result<f64, Error> {
        let (design, model_sizes) = self.build_design(inputs)?;
        let target_count = self.y.ncols();
        let term_count = design.ncols() - target_count;
        let mut end = 0;
        let compute_fold_gram = |&fold_size: &usize| {
            end += fold_size;
            gram(design.subrows(end - fold_size, fold_size))
        };
        let fold_grams: Vec<Mat<f64>> = self.fold_sizes.iter().map(compute_fold_gram).collect();
        let mut total = fold_grams[1..].iter().fold(fold_grams[0].clone(), |sum, gram| sum + gram);
        for term in 1..term_count {
            total[(term, term)] += RIDGE_PENALTY * if term < model_sizes[1] { 1e-6 } else { 1.0 };
        }

        // One triangular factorization solves all the nested models.
        let mut sse = Mat::<f64>::zeros(model_sizes.len(), target_count);
        for validation in &fold_grams {
            let training = &total - validation;
            let whitener = compute_whitener(training.get(..term_count, ..term_count));
            let projections = whitener.transpose() * training.get(..term_count, term_count..);
            for (model, &size) in model_sizes.iter().enumerate() {
                let beta = whitener.get(..size, ..size) * projections.get(..size, ..);
                // The SSE is yᵀy + βᵀ(XᵀXβ − 2Xᵀy).
                let cofactor = validation.get(..size, ..size) * &beta
                    - validation.get(..size, term_count..) * 2.0;
                for target in 0..target_count {
                    sse[(model, target)] += validation[(term_count + target, term_count + target)]
                        + dot(beta.col_as_slice(target), cofactor.col_as_slice(target));
                }
            }
        }
        let best_sse = sse.col_iter().map(|models| models.min().unwrap_or(0.0)).sum::<f64>();
        // The lower limit keeps rounding error from ranking exact fits.
        Ok((best_sse / self.y.nrows() as f64).max(1e-12))
    }

    /// Returns the matrix `[terms, targets]`, and the term count of each nested model.
    fn build_design(&self, inputs: &[usize]) -> Result<(Mat<f64>, Vec<usize>), Error> {
        let z = self.project_inputs(inputs)?;
        let (row_count, direction_count) = z.shape();
        let polynomial_count = direction_count.min(MAX_POLYNOMIAL_DIRECTIONS);
        let quadratic_count = direction_count.min(MAX_QUADRATIC_DIRECTIONS);
        let u = Mat::from_fn(row_count, quadratic_count, |i, j| {
            z[(i, j)] / (SATURATION_SCALE * SATURATION_SCALE + z[(i, j)].powi(2)).sqrt()
        });
        let constant = LegendreBasis::constant(0);
        let basis = polynomial_count.checked_sub(1).map_or(&constant, |index| &self.bases[index]);
        let polynomials = basis.evaluate(u.subcols(0, polynomial_count));
        let pairs: Vec<_> = (polynomial_count..quadratic_count)
            .flat_map(|j| (0..=j).map(move |i| (i, j)))
            .collect();
        let products = Mat::from_fn(row_count, pairs.len(), |row, pair| {
            3.0 * u[(row, pairs[pair].0)] * u[(row, pairs[pair].1)]
        });

        let mut term_groups = vec![polynomials.subcols(0, 1), z.as_ref()];
        for degree in 2..=basis.degree() {
            let start = if degree == 2 { 1 } else { basis.count_terms_up_to(degree - 1) };
            term_groups.push(polynomials.get(.., start..basis.count_terms_up_to(degree)));
            term_groups.extend((degree == 3 && !pairs.is_empty()).then(|| products.as_ref()));
        }
        let term_count: usize = term_groups.iter().map(MatRef::ncols).sum();
        let mut design = Mat::zeros(row_count, term_count + self.y.ncols());
        let mut model_sizes = Vec::new();
        for group in term_groups {
            let start = model_sizes.last().copied().unwrap_or(0);
            design.subcols_mut(start, group.ncols()).copy_from(group);
            model_sizes.push(start + group.ncols());
        }
        design.get_mut(.., term_count..).copy_from(&self.y);
        Ok((design, model_sizes))
    }

    /// Returns `inputs`, whitened and rotated so that the targets' gradient and curvature lie
    /// mostly in the first columns (principal Hessian directions, Li 1992).
    fn project_inputs(&self, inputs: &[usize]) -> Result<Mat<f64>, Error> {
        let whitener = compute_whitener(self.select_covariance(inputs).as_ref());
        let pivots = diagonal(&whitener);
        let independent: Vec<usize> = (0..inputs.len()).filter(|&j| pivots[j] > 0.0).collect();
        let z = select_columns(self.x.as_ref(), inputs)
            * select_columns(whitener.as_ref(), &independent);
        if independent.len() < 2 {
            return Ok(z);
        }
        let row_count = z.nrows() as f64;
        let gradients = z.transpose() * &self.y / row_count;
        let mut relevance = &gradients * gradients.transpose();
        for residual in (&self.y - &z * &gradients).col_iter() {
            let hessian = z.transpose() * (residual.as_diagonal() * &z) / row_count;
            relevance += &hessian * &hessian * 0.5;
        }
        let eigen =
            relevance.self_adjoint_eigen(Side::Lower).map_err(|_| Error::NumericalFailure)?;
        Ok(z * eigen.U().reverse_cols())
    }
}
