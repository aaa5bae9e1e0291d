//! The bounds that a fitted signal model gives at each step, with jackknife standard errors.

use crate::algebra::{
    center_columns, centered_norm, compute_target_whitener, compute_whitener, covariance, gram,
    select_columns, select_rows,
};
use crate::blocks::Blocks;
use crate::prior::generate_latin_hypercube;
use crate::residual_tests::{ResidualTests, chi_square_threshold, compute_max_autocorrelation};
use crate::scaling::standardize;
use crate::{
    Dependence, Diagnostic, Error, Estimate, Fisher, ModelSize, NoiseForm, NoiseModel, Options,
    Perceptron, Polynomial, Prior, PriorNodes, Signal, SignalModel,
};
use faer::{Mat, MatRef};
use ml_train::Iteration;
use rayon::prelude::*;

const MAX_ROWS: usize = 30_000;
/// The jackknife leaves out each of this many folds in turn.
const JACKKNIFE_FOLD_COUNT: usize = 16;
/// The node count times the fourth power of the target count, with which a node's cost grows.
const QUADRATURE_BUDGET: usize = 1 << 27;
/// Noise below this fraction of an input's variance is rounding error.
const MIN_NOISE_FRACTION: f64 = 1e-10;
/// The lower limit on the effective sample size of the prior's goodness-of-fit test. A test without
/// power would accept any distribution.
const MIN_EFFECTIVE_SAMPLE_SIZE: f64 = 200.0;
const FITTING_STAGE: &str = "fitting the signal model";
const RESAMPLING_STAGE: &str = "resampling";

/// The model-based fields of a [`Step`](crate::Step), with one element per target.
#[derive(Clone, Debug)]
pub struct StepBounds<T> {
    pub paper_bound: Vec<T>,
    /// Empty if no bound is available for the prior.
    pub lower_bound: Vec<T>,
    pub predicted_error: Vec<T>,
}

#[derive(Clone)]
enum AnySignalModel<'a> {
    Polynomial(Polynomial),
    Perceptron(Perceptron),
    Exact(&'a dyn SignalModel),
}

impl AnySignalModel<'_> {
    fn as_dyn(&self) -> &dyn SignalModel {
        match self {
            Self::Polynomial(model) => model,
            Self::Perceptron(model) => model,
            Self::Exact(model) => *model,
        }
    }
}

/// A signal model with its training rows.
pub struct SignalFit<'a> {
    theta: Mat<f64>,
    x: Mat<f64>,
    /// The input index of each column of `x`.
    inputs: Vec<usize>,
    blocks: Blocks,
    model: AnySignalModel<'a>,
    pub prior: Option<Prior>,
    options: &'a Options<'a>,
}

impl<'a> SignalFit<'a> {
    /// Fits a signal model of `inputs`. An exact model covers all inputs.
    pub fn new(
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        inputs: &[usize],
        blocks: &Blocks,
        dependence: Dependence,
        options: &'a Options<'a>,
    ) -> Result<Self, Error> {
        options.check_cancelled(FITTING_STAGE)?;
        let required = 40.max(10 * (theta.ncols() + 1));
        if x.nrows() < required {
            return Err(Error::TooFewRows { required, actual: x.nrows() });
        }
        let (rows, blocks) = blocks.subsample(MAX_ROWS);
        let (theta, x) = (select_rows(theta, &rows), select_rows(x, &rows));
        compute_target_whitener(covariance(standardize(theta.as_ref()).as_ref()).as_ref())?;
        // Standardization maps a constant to exactly zero, and a duplicate to its original's
        // values.
        let (inputs, x) = match options.signal {
            Signal::Exact(_) => (Vec::from_iter(0..x.ncols()), x),
            _ => (inputs.to_vec(), standardize(select_columns(x.as_ref(), inputs).as_ref())),
        };
        let callback = |_: Iteration<'_>| options.report_progress(FITTING_STAGE);
        let model = match options.signal {
            Signal::Polynomial => AnySignalModel::Polynomial(Polynomial::select_degree(
                theta.as_ref(),
                x.as_ref(),
                &blocks,
            )?),
            Signal::Perceptron => AnySignalModel::Perceptron(Perceptron::fit_constructive(
                theta.as_ref(),
                x.as_ref(),
                options.seed,
                Some(&callback),
            )?),
            Signal::Exact(model) => AnySignalModel::Exact(model),
        };
        let rho = match dependence {
            Dependence::Serial => compute_max_autocorrelation(theta.as_ref()),
            Dependence::Independent => 0.0,
        };
        let sample_size = rows.len() as f64;
        let effective_sample_size = (sample_size * (1.0 - rho) / (1.0 + rho))
            .max(sample_size.min(MIN_EFFECTIVE_SAMPLE_SIZE));
        let prior = Prior::identify(theta.as_ref(), effective_sample_size);
        Ok(Self { theta, x, inputs, blocks, model, prior, options })
    }

    pub fn model_size(&self) -> Option<ModelSize> {
        match &self.model {
            AnySignalModel::Polynomial(model) => Some(ModelSize::Degree(model.degree())),
            AnySignalModel::Perceptron(model) => Some(ModelSize::Units(model.unit_count())),
            AnySignalModel::Exact(_) => None,
        }
    }

    fn find_column(&self, input: usize) -> usize {
        let column = self.inputs.iter().position(|&other| other == input);
        column.expect("the signal model covers every input of the order")
    }

    /// Returns the paper's greedy order of `groups`. The fit must cover all inputs, in index order.
    pub fn order_greedily(
        &self,
        weights: &[f64],
        forced_inputs: &[usize],
        groups: &[Vec<usize>],
    ) -> Result<Vec<usize>, Error> {
        self.compute_fisher(self.model.as_dyn(), &self.theta, &self.x, &self.theta)?
            .order_groups_greedily(weights, forced_inputs, groups)
    }

    /// Returns the first of `steps` whose residuals violate the bounds' assumptions, and the
    /// reason.
    pub fn find_first_violation(&self, steps: &[Vec<usize>]) -> Option<(usize, Diagnostic)> {
        let inputs = steps.concat();
        let columns: Vec<usize> = inputs.iter().map(|&input| self.find_column(input)).collect();
        let select_centered =
            |values: &Mat<f64>| center_columns(select_columns(values.as_ref(), &columns).as_ref());
        let model = self.model.as_dyn();
        let x = select_centered(&self.x);
        let signal = select_centered(&model.compute_signal(self.theta.as_ref()));
        let (residuals, row_count) = (&x - &signal, x.nrows() as f64);
        let whitener = compute_whitener((gram(residuals.as_ref()) / row_count).as_ref());
        let (noise, signal) = (residuals * &whitener, signal * &whitener);
        let signal_powers =
            Vec::from_iter(signal.col_iter().map(|column| column.squared_norm_l2()));
        let tests = ResidualTests::new(self.theta.as_ref(), &self.blocks);
        let power_threshold = chi_square_threshold(model.fitted_parameter_count().ceil() as usize);
        let diagnose_input = |j: usize| {
            let (input, innovation_variance) = (inputs[j], whitener[(j, j)].powi(-2));
            if innovation_variance.is_infinite() {
                // A duplicate adds no information. `Fisher` distinguishes it from a noise-free
                // input.
                return None;
            }
            let variance = x.col(j).squared_norm_l2() / row_count;
            if innovation_variance < MIN_NOISE_FRACTION * variance && signal_powers[j] > row_count {
                return Some(Diagnostic::NoiseFree(input));
            }
            // Sample correlation with earlier inputs' noise leaks their signal into this
            // innovation.
            let leaked_power = signal_powers[..j].iter().sum::<f64>() / row_count;
            let has_signal = signal_powers[j] > power_threshold * (1.0 + leaked_power);
            let diagnostic = tests.diagnose(input, noise.col_as_slice(j), has_signal);
            match (diagnostic, &self.model) {
                (Some(Diagnostic::LackOfFit(_)), _) => diagnostic,
                (_, AnySignalModel::Polynomial(model))
                    if model.unconverged_inputs.contains(&columns[j]) =>
                {
                    Some(Diagnostic::NotConverged(input))
                }
                _ => diagnostic,
            }
        };
        let input_steps =
            steps.iter().enumerate().flat_map(|(step, inputs)| inputs.iter().map(move |_| step));
        input_steps.enumerate().find_map(|(j, step)| Some((step, diagnose_input(j)?)))
    }

    /// Returns the bounds of `steps` up to the first noise-free input, and that input's index.
    pub fn estimate_bounds(
        &self,
        steps: &[Vec<usize>],
    ) -> Result<(Vec<StepBounds<Estimate>>, Option<usize>), Error> {
        let nodes = self.select_nodes(None);
        let (full_sample, noise_free_input) =
            self.compute_bounds(&self.model, &self.theta, &self.x, &nodes, steps)?;
        if full_sample.is_empty() {
            return Ok((Vec::new(), noise_free_input));
        }
        let replicates: Vec<_> = (0..JACKKNIFE_FOLD_COUNT)
            .into_par_iter()
            .map(|fold| self.compute_replicate(fold, &steps[..full_sample.len()]))
            .collect::<Result<_, Error>>()?;
        let add_standard_errors = |(step, bounds): (usize, &StepBounds<f64>)| {
            let estimate_field = |get_field: fn(&StepBounds<f64>) -> &Vec<f64>| {
                let estimate_target = |(target, &value): (usize, &f64)| {
                    let values: Vec<f64> = (replicates.iter().filter_map(|steps| steps.get(step)))
                        .map(|replicate| get_field(replicate)[target])
                        .collect();
                    Estimate { value, standard_error: estimate_jackknife_error(&values) }
                };
                get_field(bounds).iter().enumerate().map(estimate_target).collect()
            };
            StepBounds {
                paper_bound: estimate_field(|bounds| &bounds.paper_bound),
                lower_bound: estimate_field(|bounds| &bounds.lower_bound),
                predicted_error: estimate_field(|bounds| &bounds.predicted_error),
            }
        };
        Ok((full_sample.iter().enumerate().map(add_standard_errors).collect(), noise_free_input))
    }

    /// Refits the signal model without the rows of jackknife `fold`, and returns its bounds.
    fn compute_replicate(
        &self,
        fold: usize,
        steps: &[Vec<usize>],
    ) -> Result<Vec<StepBounds<f64>>, Error> {
        self.options.check_cancelled(RESAMPLING_STAGE)?;
        let rows = self.blocks.list_training_rows(fold, JACKKNIFE_FOLD_COUNT);
        let (theta, x) =
            (select_rows(self.theta.as_ref(), &rows), select_rows(self.x.as_ref(), &rows));
        let callback = |_: Iteration<'_>| self.options.report_progress(RESAMPLING_STAGE);
        let model = match &self.model {
            AnySignalModel::Polynomial(model) => {
                AnySignalModel::Polynomial(model.refit(theta.as_ref(), x.as_ref())?)
            }
            AnySignalModel::Perceptron(model) => {
                AnySignalModel::Perceptron(model.refit(theta.as_ref(), x.as_ref(), &callback)?)
            }
            exact => exact.clone(),
        };
        match self.compute_bounds(&model, &theta, &x, &self.select_nodes(Some(fold)), steps) {
            // A target that varies only within `fold` is constant in this replicate.
            Err(Error::DependentTarget(_)) => Ok(Vec::new()),
            result => Ok(result?.0),
        }
    }

    /// Returns the identified prior, unless the noise form rules out a lower bound.
    fn lower_bound_prior(&self) -> Option<&Prior> {
        self.prior.as_ref().filter(|_| self.options.noise == NoiseForm::Full)
    }

    /// Returns the prior's quadrature nodes, for the full sample or without `excluded_fold`.
    fn select_nodes(&self, excluded_fold: Option<usize>) -> Mat<f64> {
        let node_count = (QUADRATURE_BUDGET / self.theta.ncols().pow(4)).clamp(256, 8192);
        if let Some(Prior::Uniform(ranges)) = self.lower_bound_prior() {
            // Quadrature error is common to all replicates, so the minimum node count suffices.
            let node_count = if excluded_fold.is_some() { 1024 } else { node_count.max(1024) };
            return generate_latin_hypercube(ranges, node_count);
        }
        let (mut rows, blocks) = self.blocks.subsample(node_count);
        if let Some(fold) = excluded_fold {
            let indices = blocks.list_training_rows(fold, JACKKNIFE_FOLD_COUNT);
            rows = indices.iter().map(|&index| rows[index]).collect();
        }
        select_rows(self.theta.as_ref(), &rows)
    }

    fn compute_fisher(
        &self,
        model: &dyn SignalModel,
        theta: &Mat<f64>,
        x: &Mat<f64>,
        nodes: &Mat<f64>,
    ) -> Result<Fisher, Error> {
        let noise = NoiseModel::from_rows(model, theta.as_ref(), x.as_ref(), self.options.noise)?;
        let prior_covariance = covariance(theta.as_ref());
        let nodes = PriorNodes::with_equal_weights(nodes.as_ref())?;
        let fisher =
            Fisher::new(model, nodes, noise.covariance.as_ref(), prior_covariance.as_ref())?;
        if self.options.noise == NoiseForm::Full {
            fisher.with_bias_correction(model, theta.nrows())
        } else {
            Ok(fisher)
        }
    }

    /// Returns the point estimates of `steps` up to the first noise-free input, and that input.
    fn compute_bounds(
        &self,
        model: &AnySignalModel<'_>,
        theta: &Mat<f64>,
        x: &Mat<f64>,
        nodes: &Mat<f64>,
        steps: &[Vec<usize>],
    ) -> Result<(Vec<StepBounds<f64>>, Option<usize>), Error> {
        let fisher = self.compute_fisher(model.as_dyn(), theta, x, nodes)?;
        let prior = self.lower_bound_prior();
        let van_trees = match prior {
            Some(Prior::Uniform(ranges)) => Some(fisher.build_van_trees_fields(ranges)?),
            _ => None,
        };
        let (mut accumulator, mut bounds) = (fisher.start_accumulator(), Vec::new());
        for step in steps {
            self.options.check_cancelled("computing bounds")?;
            for &input in step {
                if accumulator.add_input(self.find_column(input)).is_err() {
                    return Ok((bounds, Some(input)));
                }
            }
            let paper_bound = accumulator.compute_paper_bound()?;
            let lower_bound = match &van_trees {
                Some(fields) => accumulator.compute_uniform_bound(fields)?,
                None => prior.map_or_else(Vec::new, |_| paper_bound.clone()),
            };
            let predicted_error = accumulator.compute_predicted_error()?;
            bounds.push(StepBounds { paper_bound, lower_bound, predicted_error });
        }
        Ok((bounds, None))
    }
}

/// Returns the jackknife standard error from `replicates`, which each leave out one fold.
fn estimate_jackknife_error(replicates: &[f64]) -> f64 {
    centered_norm(replicates) * (1.0 - 1.0 / replicates.len() as f64).sqrt()
}
