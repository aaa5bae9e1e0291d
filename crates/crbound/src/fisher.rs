//! The MAP Fisher information matrix (equation 4), its bounds, and the greedy order (section IV).

use crate::algebra::{
    argmin, compute_target_whitener, covariance, diagonal, dot, invert_positive_definite,
};
use crate::error::{check_finite, check_weights};
use crate::pointwise::{add_outer_products, apply_congruence, average_inverses};
use crate::schur::SchurState;
use crate::subset_search::SubsetSearch;
use crate::van_trees::VanTreesFields;
use crate::{Error, NoiseForm, NoiseModel, SignalModel};
use argument_checks::{check_range, check_size};
use faer::{Mat, MatRef, Side};

/// Weighted values of the targets that represent their prior: training rows, or quadrature nodes.
#[derive(Clone, Debug)]
pub struct PriorNodes {
    theta: Mat<f64>,
    /// The weight of each row of `theta`. The weights sum to one.
    probabilities: Vec<f64>,
}

impl PriorNodes {
    /// Creates equally weighted nodes from the rows of `theta` (nodes by targets).
    pub fn with_equal_weights(theta: MatRef<'_, f64>) -> Result<Self, Error> {
        Self::with_weights(theta, &vec![1.0; theta.nrows()])
    }

    /// Creates nodes from the rows of `theta` and quadrature `weights`, which need not sum to one.
    pub fn with_weights(theta: MatRef<'_, f64>, weights: &[f64]) -> Result<Self, Error> {
        check_finite("theta", theta)?;
        check_weights(weights, theta.nrows())?;
        let total: f64 = weights.iter().sum();
        let probabilities = weights.iter().map(|weight| weight / total).collect();
        Ok(Self { theta: theta.to_owned(), probabilities })
    }
}

/// The parameters of the upward bias that fitting the signal model causes in the information.
#[derive(Clone, Debug)]
struct BiasCorrection {
    row_count: f64,
    /// The row count minus the number of fitted parameters per input.
    residual_df: f64,
    /// The sampling covariance of a fitted gradient with respect to the whitened targets.
    gradient_covariance: Mat<f64>,
}

/// The Fisher information that any subset of the inputs carries about the targets.
///
/// J = mean(GᵀC⁻¹G) + Σ⁻¹, with G = ∂s/∂θ, noise covariance C and prior covariance Σ. Each bound is
/// a mean squared error per target.
#[derive(Clone, Debug)]
pub struct Fisher {
    nodes: PriorNodes,
    /// The signal's derivatives with respect to each whitened target, nodes by inputs.
    derivatives: Vec<Mat<f64>>,
    /// W, with WWᵀ = Σ⁻¹. The whitened targets are Wᵀθ.
    whitener: Mat<f64>,
    /// ΣW, which maps whitened targets back to θ.
    prior_factor: Mat<f64>,
    /// The state with no input added.
    initial_state: SchurState,
    bias_correction: Option<BiasCorrection>,
}

impl Fisher {
    /// Creates the information of `model` from a known `noise_covariance` (inputs by inputs) and
    /// `prior_covariance` (targets by targets).
    pub fn new(
        model: &dyn SignalModel,
        nodes: PriorNodes,
        noise_covariance: MatRef<'_, f64>,
        prior_covariance: MatRef<'_, f64>,
    ) -> Result<Self, Error> {
        let (input_count, target_count) = (model.input_count(), model.target_count());
        let node_count = nodes.probabilities.len();
        check_range("model.input_count()", input_count, 1..)?;
        check_range("model.target_count()", target_count, 1..)?;
        check_size("the column count of nodes", target_count, nodes.theta.ncols())?;
        check_size("noise_covariance.nrows()", input_count, noise_covariance.nrows())?;
        check_size("noise_covariance.ncols()", input_count, noise_covariance.ncols())?;
        check_covariance("noise_covariance", noise_covariance)?;
        check_size("prior_covariance.nrows()", target_count, prior_covariance.nrows())?;
        check_size("prior_covariance.ncols()", target_count, prior_covariance.ncols())?;
        check_covariance("prior_covariance", prior_covariance)?;
        let jacobian = model.compute_jacobian(nodes.theta.as_ref());
        check_size("jacobian.nrows()", node_count, jacobian.nrows())?;
        check_size("jacobian.ncols()", target_count * input_count, jacobian.ncols())?;
        check_finite("jacobian", jacobian.as_ref())?;

        let whitener = compute_target_whitener(prior_covariance)?;
        let prior_factor = prior_covariance * &whitener;
        let whiten_derivatives = |i: usize| {
            (i..target_count)
                .map(|j| jacobian.subcols(j * input_count, input_count) * prior_factor[(j, i)])
                .fold(Mat::zeros(node_count, input_count), |sum, term| sum + term)
        };
        let derivatives: Vec<Mat<f64>> = (0..target_count).map(whiten_derivatives).collect();
        let sqrt_weights: Vec<f64> = nodes.probabilities.iter().map(|p| p.sqrt()).collect();
        let weighted = Mat::from_fn(node_count, target_count * input_count, |node, column| {
            sqrt_weights[node] * derivatives[column / input_count][(node, column % input_count)]
        });
        let initial_state = SchurState::new(weighted.as_ref(), noise_covariance);
        Ok(Self {
            nodes,
            derivatives,
            whitener,
            prior_factor,
            initial_state,
            bias_correction: None,
        })
    }

    /// Creates the paper's estimate, in which the noise covariance, the prior covariance and the
    /// nodes all come from `theta` (rows by targets) and `x` (rows by inputs).
    pub fn from_rows(
        model: &dyn SignalModel,
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        form: NoiseForm,
    ) -> Result<Self, Error> {
        let noise_covariance = NoiseModel::from_rows(model, theta, x, form)?.covariance;
        let nodes = PriorNodes::with_equal_weights(theta)?;
        Self::new(model, nodes, noise_covariance.as_ref(), covariance(theta).as_ref())
    }

    fn input_count(&self) -> usize {
        self.derivatives[0].ncols()
    }

    fn target_count(&self) -> usize {
        self.derivatives.len()
    }

    /// Corrects the bias that results from fitting `model` and the noise to `row_count` rows.
    ///
    /// With ν residual degrees of freedom and k inputs, the mean information J becomes
    /// J (ν − k − 1) / `row_count` − k · [`SignalModel::compute_gradient_covariance`] along each of
    /// its eigenvectors, truncated at zero.
    pub(crate) fn with_bias_correction(
        self,
        model: &dyn SignalModel,
        row_count: usize,
    ) -> Result<Self, Error> {
        let target_count = self.target_count();
        check_size("model.target_count()", target_count, model.target_count())?;
        let gradient_covariance =
            model.compute_gradient_covariance(self.nodes.theta.as_ref()).map_or_else(
                || Mat::zeros(target_count, target_count),
                |covariance| self.prior_factor.transpose() * covariance * &self.prior_factor,
            );
        let row_count = row_count as f64;
        let residual_df = row_count - model.fitted_parameter_count();
        let bias_correction = Some(BiasCorrection { row_count, residual_df, gradient_covariance });
        Ok(Self { bias_correction, ..self })
    }

    /// Returns the MAP Fisher information matrix of `inputs`, targets by targets.
    pub fn matrix(&self, inputs: &[usize]) -> Result<Mat<f64>, Error> {
        let state = self.build_finite_state(inputs)?;
        let precision =
            self.map_eigenvalues(&state.information, state.rank, |eigenvalue, factor| {
                1.0 + eigenvalue * factor
            })?;
        Ok(&self.whitener * precision * self.whitener.transpose())
    }

    /// Returns the paper's Bayesian Cramér-Rao bound, diag J⁻¹. It is a valid lower bound for a
    /// Gaussian prior; for other priors an estimator may have a lower error.
    pub fn paper_bound(&self, inputs: &[usize]) -> Result<Vec<f64>, Error> {
        self.compute_bound(&self.build_finite_state(inputs)?, &[])
    }

    /// Returns the prior mean of diag J(θ)⁻¹. It approximates the minimum mean squared error, and
    /// is not a bound.
    pub fn predicted_error(&self, inputs: &[usize]) -> Result<Vec<f64>, Error> {
        self.accumulate_inputs(inputs)?.compute_predicted_error()
    }

    /// Returns a lower bound for independent targets that are uniform on `ranges`, which the nodes
    /// must cover: the van Trees inequality with optimal polynomial weights (Gill & Levit 1995).
    pub fn uniform_bound(
        &self,
        inputs: &[usize],
        ranges: &[(f64, f64)],
    ) -> Result<Vec<f64>, Error> {
        self.accumulate_inputs(inputs)?.compute_uniform_bound(&self.build_van_trees_fields(ranges)?)
    }

    pub(crate) fn build_van_trees_fields(
        &self,
        ranges: &[(f64, f64)],
    ) -> Result<VanTreesFields, Error> {
        check_size("ranges.len()", self.target_count(), ranges.len())?;
        VanTreesFields::new(self.nodes.theta.as_ref(), &self.nodes.probabilities, ranges)
    }

    /// Orders all inputs by forward selection on the weighted sum of [`Fisher::paper_bound`]. Ties
    /// go to the lowest index.
    pub fn greedy_order(&self, weights: &[f64]) -> Result<Vec<usize>, Error> {
        let singletons: Vec<_> = (0..self.input_count()).map(|input| vec![input]).collect();
        self.order_groups_greedily(weights, &[], &singletons)
    }

    /// Returns the indices of `groups` in forward-selection order, starting from `forced_inputs`.
    pub(crate) fn order_groups_greedily(
        &self,
        weights: &[f64],
        forced_inputs: &[usize],
        groups: &[Vec<usize>],
    ) -> Result<Vec<usize>, Error> {
        check_weights(weights, self.target_count())?;
        groups.iter().try_for_each(|group| self.check_inputs(group))?;
        let mut state = self.build_state(forced_inputs)?;
        let (mut order, mut remaining) = (Vec::new(), Vec::from_iter(0..groups.len()));
        loop {
            let objectives = (remaining.iter())
                .map(|&group| Ok(dot(weights, &self.compute_bound(&state, &groups[group])?)))
                .collect::<Result<Vec<_>, Error>>()?;
            let Some(best) = argmin(objectives) else { return Ok(order) };
            state.add_inputs(&groups[remaining[best]]);
            order.push(remaining.remove(best));
        }
    }

    /// Returns `subset_size` inputs with a low weighted sum of [`Fisher::paper_bound`], in
    /// ascending order: the better of forward selection and backward elimination, each refined by
    /// swaps.
    pub fn best_subset(&self, weights: &[f64], subset_size: usize) -> Result<Vec<usize>, Error> {
        check_weights(weights, self.target_count())?;
        check_range("subset_size", subset_size, 0..=self.input_count())?;
        let inputs = Vec::from_iter(0..self.input_count());
        let search = SubsetSearch::new(|subset| {
            Ok(dot(weights, &self.compute_bound(&self.build_state(subset)?, &[])?))
        });
        let forward = search.select_forward(&[], &inputs, subset_size)?;
        let backward = search.eliminate_backward(&inputs)?;
        search.find_best_by_swaps(&[&forward, &backward[..subset_size]], &inputs)
    }

    fn check_inputs(&self, inputs: &[usize]) -> Result<(), Error> {
        let check_input = |&input| check_range("an input index", input, 0..self.input_count());
        Ok(inputs.iter().try_for_each(check_input)?)
    }

    fn build_state(&self, inputs: &[usize]) -> Result<SchurState, Error> {
        self.check_inputs(inputs)?;
        let mut state = self.initial_state.clone();
        state.add_inputs(inputs);
        Ok(state)
    }

    /// Like [`Self::build_state`], but returns an error if an input has infinite information.
    fn build_finite_state(&self, inputs: &[usize]) -> Result<SchurState, Error> {
        let state = self.build_state(inputs)?;
        state.noise_free_input.map_or(Ok(state), |input| Err(Error::NoiseFree(input)))
    }

    /// Replaces each eigenvalue of `information`, which comes from `rank` independent inputs, with
    /// `map(eigenvalue, factor)`. Multiplying the eigenvalue by `factor` removes its bias.
    fn map_eigenvalues(
        &self,
        information: &Mat<f64>,
        rank: usize,
        map: fn(f64, f64) -> f64,
    ) -> Result<Mat<f64>, Error> {
        let eigen =
            information.self_adjoint_eigen(Side::Lower).map_err(|_| Error::NumericalFailure)?;
        let mapped = faer::Col::from_fn(information.nrows(), |i| {
            let (eigenvalue, vector, k) = (eigen.S()[i].max(0.0), eigen.U().col(i), rank as f64);
            let correction = self.bias_correction.as_ref().filter(|_| eigenvalue > 0.0);
            let factor = correction.map_or(1.0, |correction| {
                let BiasCorrection { row_count, residual_df, gradient_covariance } = correction;
                let bias = k * (vector.transpose() * gradient_covariance * vector);
                ((residual_df - k - 1.0) / row_count - bias / eigenvalue).max(0.0)
            });
            map(eigenvalue, factor)
        });
        Ok(eigen.U() * mapped.as_diagonal() * eigen.U().transpose())
    }

    /// Returns diag J⁻¹ for the inputs of `state` and `extra_inputs`.
    fn compute_bound(&self, state: &SchurState, extra_inputs: &[usize]) -> Result<Vec<f64>, Error> {
        let (information, rank) = state.compute_information_with(extra_inputs);
        let covariance = self.map_eigenvalues(&information, rank, |eigenvalue, factor| {
            1.0 / (1.0 + eigenvalue * factor)
        })?;
        Ok(self.unwhiten_variances(&covariance))
    }

    /// Returns the variances, in the targets' units, of a `covariance` of the whitened targets.
    fn unwhiten_variances(&self, covariance: &Mat<f64>) -> Vec<f64> {
        diagonal(&(&self.prior_factor * covariance * self.prior_factor.transpose()))
    }

    /// Returns an accumulator with no inputs.
    pub(crate) fn start_accumulator(&self) -> FisherAccumulator<'_> {
        let node_information = Mat::zeros(self.nodes.theta.nrows(), self.target_count().pow(2));
        FisherAccumulator { fisher: self, state: self.initial_state.clone(), node_information }
    }

    fn accumulate_inputs(&self, inputs: &[usize]) -> Result<FisherAccumulator<'_>, Error> {
        self.check_inputs(inputs)?;
        let mut accumulator = self.start_accumulator();
        inputs.iter().try_for_each(|&input| accumulator.add_input(input))?;
        Ok(accumulator)
    }
}

/// The information of a growing set of inputs, both at each node and averaged over the nodes.
pub(crate) struct FisherAccumulator<'a> {
    fisher: &'a Fisher,
    state: SchurState,
    /// GᵀC⁻¹G for the whitened targets, flattened to one row per node.
    node_information: Mat<f64>,
}

impl FisherAccumulator<'_> {
    pub fn add_input(&mut self, input: usize) -> Result<(), Error> {
        if let Some(coefficients) = self.state.add_input(input) {
            let gradients: Vec<_> = self
                .fisher
                .derivatives
                .iter()
                .map(|derivatives| derivatives * &coefficients)
                .collect();
            add_outer_products(&mut self.node_information, &gradients);
        }
        self.state.noise_free_input.map_or(Ok(()), |input| Err(Error::NoiseFree(input)))
    }

    pub fn compute_paper_bound(&self) -> Result<Vec<f64>, Error> {
        self.fisher.compute_bound(&self.state, &[])
    }

    pub fn compute_predicted_error(&self) -> Result<Vec<f64>, Error> {
        let debiased = apply_congruence(&self.node_information, &self.compute_shrinkage()?);
        let covariance = average_inverses(&debiased, &self.fisher.nodes.probabilities);
        Ok(self.fisher.unwhiten_variances(&covariance))
    }

    pub fn compute_uniform_bound(&self, fields: &VanTreesFields) -> Result<Vec<f64>, Error> {
        let transform = &self.fisher.whitener * self.compute_shrinkage()?;
        Ok(fields.compute_bound(&apply_congruence(&self.node_information, &transform)))
    }

    /// Returns A such that A J Aᵀ is the debiased mean information. Every node uses the same A.
    fn compute_shrinkage(&self) -> Result<Mat<f64>, Error> {
        let SchurState { information, rank, .. } = &self.state;
        self.fisher.map_eigenvalues(information, *rank, |_, factor| factor.sqrt())
    }
}

/// Checks that the square `matrix` is finite, symmetric and positive semi-definite.
fn check_covariance(name: &'static str, matrix: MatRef<'_, f64>) -> Result<(), Error> {
    check_finite(name, matrix)?;
    let size = matrix.nrows();
    let std_devs = Vec::from_iter((0..size).map(|i| matrix[(i, i)].abs().sqrt().max(1e-150)));
    let correlation = Mat::from_fn(size, size, |i, j| matrix[(i, j)] / std_devs[i] / std_devs[j]);
    let is_symmetric = (&correlation - correlation.transpose()).norm_max() < 1e-8;
    let regularized = correlation + Mat::<f64>::identity(size, size) * 1e-8;
    if is_symmetric && invert_positive_definite(&regularized).is_ok() {
        return Ok(());
    }
    Err(Error::InvalidCovariance(name))
}
