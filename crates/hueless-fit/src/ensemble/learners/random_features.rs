//! Ridge regression on a wide layer of tanh units with fixed random weights.

use crate::config::Mechanism;
use crate::context::make_white_noise;
use crate::decision::check_preconditions;
use crate::ensemble::learners::{Candidate, Learner, LearnerContext};
use faer::MatRef;
use hueless_model::Result;
use hueless_model::findings::ModelForm;
use hueless_model::model::encoder::{Feature, Projection, project_features};
use hueless_model::model::ensemble::BaseModel;
use hueless_model::model::link::Link;
use hueless_model::model::mean::MeanModel;
use hueless_model::model::mean::network::BoundedNetwork;
use hueless_model::model::mean::random_features::RandomFeatures;
use mlp_core::{Architecture, Network};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;
use std::ops::Range;

/// One block of the network kernel.
const UNIT_COUNT: usize = 240;
/// The units use this many of the fastest filters. With slow ones they could memorize the date.
const TIME_CONSTANT_COUNT: usize = 2;
/// The range of the log norm of a unit's weights, from nearly linear to a soft step.
const LOG_NORM_RANGE: Range<f64> = -0.5..0.8;
/// Units with filtered inputs have their norm multiplied by this, since they overfit more easily.
const DYNAMIC_NORM_FACTOR: f64 = 0.7;

pub struct RandomFeaturesLearner;

/// Draws the weights of units that are centered on random rows of `x`, and that each use one, two,
/// three or all inputs. A third of them use only the first `unlagged_count` columns.
fn draw_layer(x: MatRef<'_, f64>, unlagged_count: usize, seed: u64) -> Vec<f64> {
    let mut rng = ml_train::stream(seed, 1);
    let unlagged_pool = Vec::from_iter(0..unlagged_count);
    // Unlagged inputs are listed twice, so that they are drawn twice as often as filtered ones.
    let full_pool = Vec::from_iter((0..unlagged_count).chain(0..x.ncols()));
    let draw_unit = |unit: usize| {
        let (pool, norm_factor) = if unit.is_multiple_of(3) {
            (&unlagged_pool, 1.0)
        } else {
            (&full_pool, DYNAMIC_NORM_FACTOR)
        };
        let inputs: Vec<usize> =
            pool.sample(&mut rng, [1, 2, 3, pool.len()][unit % 4]).copied().collect();
        let draws: Vec<f64> = inputs.iter().map(|_| rng.sample(StandardNormal)).collect();
        let norm = draws.iter().map(|draw| draw * draw).sum::<f64>().sqrt();
        let scale = norm_factor * rng.random_range(LOG_NORM_RANGE).exp() / norm;
        let mut weights = vec![0.0; x.ncols()];
        inputs.iter().zip(draws).for_each(|(&input, draw)| weights[input] += scale * draw);
        let center = x.row(rng.random_range(0..x.nrows()));
        let bias =
            -weights.iter().zip(center.iter()).map(|(weight, value)| weight * value).sum::<f64>();
        weights.push(bias);
        weights
    };
    (0..UNIT_COUNT).flat_map(draw_unit).collect()
}

/// Lists the leading terms, followed by their fastest low-pass filtered values.
fn list_inputs(task: &LearnerContext<'_>) -> Vec<Projection> {
    let to_filtered_input = |(column, feature): (usize, Feature)| match feature {
        Feature::Filtered { term, time_constant_index, stage: 1 }
            if time_constant_index < TIME_CONSTANT_COUNT && task.leading_terms.contains(&term) =>
        {
            Some(Projection { weights: vec![(term, 1.0), (column, -1.0)] })
        }
        _ => None,
    };
    let filtered = task.encoder.features().into_iter().enumerate().filter_map(to_filtered_input);
    task.unlagged_inputs().into_iter().chain(filtered).collect()
}

impl Learner for RandomFeaturesLearner {
    fn name(&self) -> &'static str {
        "random features"
    }

    fn mechanism(&self) -> Option<Mechanism> {
        Some(Mechanism::RandomFeatureMembers)
    }

    fn fit_candidates(&self, task: &LearnerContext<'_>, _: &[Candidate]) -> Result<Vec<Candidate>> {
        if !check_preconditions(
            self.name(),
            [("automatic hidden and decay", task.has_default_hyperparameters())],
        ) {
            return Ok(Vec::new());
        }
        let inputs = list_inputs(task);
        let x = project_features(&inputs, task.data.x());
        let make_architecture = |output_count: usize| {
            Architecture::perceptron(inputs.len(), &[UNIT_COUNT], output_count)
                .map(Architecture::with_linear_term)
        };
        let mut weights =
            draw_layer(x.as_ref(), task.leading_terms.len(), task.context.options.seed);
        let mut layer = Network::zeros(make_architecture(1)?);
        layer.weights_mut()[..weights.len()].copy_from_slice(&weights);
        let design = ml_train::map_rows(
            x.nrows(),
            UNIT_COUNT + inputs.len(),
            weights.len(),
            |rows, output| {
                let (mut activations, mut linear) = output.split_at_col_mut(UNIT_COUNT);
                activations.copy_from(layer.hidden_activations(x.get(rows.clone(), ..)));
                linear.copy_from(x.get(rows, ..));
            },
        );
        let ridge = task.fit_ridge(&task.data.with_inputs(design)?, &make_white_noise()?)?;
        // Each fold's read-out is one output of the network.
        weights.extend(ridge.weights.col_iter().flat_map(|fold| fold.iter()));
        let network = Network::new(make_architecture(task.folds.len())?, weights)?;
        let has_input_dynamics = inputs.len() > task.leading_terms.len();
        let read_outs = BoundedNetwork::new(inputs, network, x.as_ref());
        Ok(vec![Candidate {
            form: ModelForm::RandomFeatures { unit_count: UNIT_COUNT },
            is_whitened: false,
            has_input_dynamics,
            model: BaseModel {
                mean: MeanModel::RandomFeatures(RandomFeatures { network: read_outs }),
                link: Link::Identity,
                covariance_factor: None,
            },
            predictions: ridge.predictions,
        }])
    }
}
