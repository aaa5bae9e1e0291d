//! A linear mixed model of one output, in which noise models and delay filters are cheap to compare.

use crate::network::NetworkFit;
use crate::stopping::StoppingCriteria;
use crate::target::Target;
use crate::training_set::TrainingSet;
use faer::{Mat, MatRef};
use hueless_data::Position;
use hueless_model::Result;
use hueless_model::model::encoder::DelayedTerm;
use hueless_model::stats::{mean, sample_indices};
use ml_train::{Data, MixedFit, MixedModel};
use mlp_core::{Architecture, Network};
use noise_ar::StructuredNoise;
use std::ops::Range;

/// Fisher scoring converges in a few iterations.
const REML_CRITERIA: StoppingCriteria = StoppingCriteria { max_iterations: 25, tolerance: 0.1 };
/// The rows over which the inputs' sensitivities are averaged.
const SENSITIVITY_ROWS: usize = 200;

/// The terms that differ between series.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SeriesTerms {
    /// Whether there is a random intercept.
    pub has_intercept: bool,
    /// The inputs with a random slope.
    pub slope_inputs: Vec<usize>,
    /// The inputs whose series means are regressors, so that their coefficients are within-series
    /// effects (Mundlak 1978).
    pub mundlak_inputs: Vec<usize>,
}

/// The columns are the inputs, the output of `network` if it is nonlinear, the Mundlak terms, the
/// extra lags and the intercept.
#[derive(Clone)]
pub struct Regression<'a> {
    pub set: &'a TrainingSet<'a>,
    pub target: Target,
    /// One for each distinct term.
    pub inputs: Vec<DelayedTerm>,
    /// The values of `inputs`.
    pub x: Mat<f64>,
    /// A function of all `inputs`.
    pub network: Network,
    pub series_terms: SeriesTerms,
    /// Further filters, each with the index of its input. Each column is the filter's output minus
    /// that input's column, and so is zero in the steady state.
    pub extra_lags: Vec<(usize, DelayedTerm)>,
}

/// The design matrices of a [`Regression`].
pub struct Design {
    /// The fixed effects and the response.
    pub data: Data,
    /// The random effects' design matrix.
    pub loadings: Mat<f64>,
}

impl Design {
    pub fn model(&self) -> MixedModel<'_> {
        MixedModel { data: &self.data, loadings: self.loadings.as_ref() }
    }

    pub fn fit_reml(&self, initial: &StructuredNoise) -> Result<MixedFit> {
        Ok(self.model().fit(initial, REML_CRITERIA.max_iterations, REML_CRITERIA.tolerance)?)
    }
}

/// Converts `network`, a function of `inputs`, to a function of `all_inputs`. Also returns the new
/// index of each of its weights.
pub fn expand_inputs(
    network: &Network,
    inputs: &[DelayedTerm],
    all_inputs: &[DelayedTerm],
) -> Result<(Network, Vec<usize>)> {
    let (unit_count, output_count) =
        (network.architecture().unit_count(), network.architecture().output_count());
    let architecture =
        Architecture::perceptron(all_inputs.len(), &[unit_count], output_count)?.with_linear_term();
    let input_indices = inputs
        .iter()
        .filter_map(|input| all_inputs.iter().position(|other| other.term == input.term));
    let with_bias = input_indices.chain([all_inputs.len()]);
    let mut weight_indices = Vec::new();
    for unit in 0..unit_count {
        weight_indices.extend(with_bias.clone().map(|input| unit * (all_inputs.len() + 1) + input));
    }
    for output in 0..output_count {
        let start = architecture.intercept_index(output) - all_inputs.len() - unit_count;
        let offsets = (0..unit_count).chain(with_bias.clone().map(|input| unit_count + input));
        weight_indices.extend(offsets.map(|offset| start + offset));
    }
    let mut expanded = Network::zeros(architecture);
    weight_indices
        .iter()
        .zip(network.weights())
        .for_each(|(&index, &weight)| expanded.weights_mut()[index] = weight);
    Ok((expanded, weight_indices))
}

impl<'a> Regression<'a> {
    pub fn new(
        set: &'a TrainingSet<'a>,
        target: Target,
        inputs: Vec<DelayedTerm>,
        network: &NetworkFit,
    ) -> Result<Self> {
        Ok(Self {
            set,
            x: set.encode_inputs(&inputs, &target.positions.raw),
            network: expand_inputs(&network.fit().parameters.network, &network.inputs, &inputs)?.0,
            target,
            inputs,
            series_terms: SeriesTerms::default(),
            extra_lags: Vec::new(),
        })
    }

    /// Returns the same model on the rows of `target`.
    pub fn with_target(&self, target: Target) -> Self {
        let is_same = target.positions == self.target.positions;
        Self {
            set: self.set,
            x: if is_same {
                self.x.clone()
            } else {
                self.set.encode_inputs(&self.inputs, &target.positions.raw)
            },
            target,
            inputs: self.inputs.clone(),
            network: self.network.clone(),
            series_terms: self.series_terms.clone(),
            extra_lags: self.extra_lags.clone(),
        }
    }

    pub fn set_lag(&mut self, input: usize, lag: DelayedTerm) {
        self.inputs[input] = lag;
        self.x
            .col_mut(input)
            .copy_from(self.set.encode_inputs(&[lag], &self.target.positions.raw).col(0));
    }

    /// Lists each series' index in the frame, with its range of rows.
    pub fn list_series_rows(&self) -> Vec<(u32, Range<usize>)> {
        let series = &self.set.frame.timeline.series;
        let mut end = 0;
        let to_entry = |positions: &[Position]| {
            end += positions.len();
            (series[positions[0]], end - positions.len()..end)
        };
        self.target.positions.raw.chunk_by(|&a, &b| series[a] == series[b]).map(to_entry).collect()
    }

    pub fn varies_within_series(&self, input: usize) -> bool {
        let values = self.x.col_as_slice(input);
        self.list_series_rows()
            .into_iter()
            .any(|(_, rows)| values[rows].array_windows().any(|[a, b]| a != b))
    }

    /// Counts the series, minus the coefficients that are estimated between series.
    pub fn count_between_df(&self) -> usize {
        let between_count =
            (0..self.inputs.len()).filter(|&input| !self.varies_within_series(input)).count();
        self.list_series_rows()
            .len()
            .saturating_sub(1 + between_count + self.series_terms.mundlak_inputs.len())
    }

    /// Returns the network's output as one column, or no column if the network is linear.
    pub fn compute_nonlinear_term(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        if self.network.architecture().unit_count() == 0 {
            Mat::zeros(x.nrows(), 0)
        } else {
            ml_train::predict(&self.network, x)
        }
    }

    /// Computes, for each row, the mean of each of `inputs` over that row's series.
    pub fn compute_series_means(&self, inputs: &[usize]) -> Mat<f64> {
        let mut means = ml_train::select_columns(self.x.as_ref(), inputs);
        for (_, rows) in self.list_series_rows() {
            for column in 0..inputs.len() {
                let values = &mut means.col_as_slice_mut(column)[rows.clone()];
                values.fill(mean(values.iter().copied()));
            }
        }
        means
    }

    /// Computes the output of each of `lags`, minus the column of its input.
    pub fn compute_lag_differences(&self, lags: &[(usize, DelayedTerm)]) -> Mat<f64> {
        let (inputs, lags): (Vec<usize>, Vec<DelayedTerm>) = lags.iter().copied().unzip();
        self.set.encode_inputs(&lags, &self.target.positions.raw)
            - ml_train::select_columns(self.x.as_ref(), &inputs)
    }

    /// Builds the Mundlak terms and the extra lags, which are not part of the steady-state mean.
    pub fn build_nuisance_columns(&self) -> Mat<f64> {
        faer::concat![[
            self.compute_series_means(&self.series_terms.mundlak_inputs),
            self.compute_lag_differences(&self.extra_lags)
        ]]
    }

    /// Builds the inputs and the nonlinear term.
    pub fn build_mean_columns(&self) -> Mat<f64> {
        faer::concat![[self.x, self.compute_nonlinear_term(self.x.as_ref())]]
    }

    pub fn build_design(&self) -> Result<Design> {
        let ones = Mat::<f64>::ones(self.x.nrows(), 1);
        let fixed = faer::concat![[self.build_mean_columns(), self.build_nuisance_columns(), ones]];
        let intercept = ones.subcols(0, usize::from(self.series_terms.has_intercept));
        let loadings = faer::concat![[
            intercept,
            ml_train::select_columns(self.x.as_ref(), &self.series_terms.slope_inputs)
        ]];
        Ok(Design { data: self.set.build_data(&self.target, fixed)?, loadings })
    }

    /// Returns at most `max_count` measured inputs that vary within series, the most sensitive first.
    pub fn select_leading_inputs(&self, max_count: usize) -> Vec<usize> {
        let rows = sample_indices(self.x.nrows(), SENSITIVITY_ROWS);
        let gradients =
            self.network.input_jacobian(ml_train::select_rows(self.x.as_ref(), &rows).as_ref());
        let is_eligible = |&input: &usize| {
            self.set.is_measured(self.inputs[input].term) && self.varies_within_series(input)
        };
        let mut inputs: Vec<usize> = (0..self.inputs.len()).filter(is_eligible).collect();
        inputs.sort_by(|&a, &b| gradients.col(b).norm_l2().total_cmp(&gradients.col(a).norm_l2()));
        inputs.truncate(max_count);
        inputs
    }
}
