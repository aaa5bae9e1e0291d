//! Initialization of a new hidden unit.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::Solve;
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use ml_train::{Data, Decay, Error, Estimator, Options, Parameters, fit_from, sum_whitened};
use mlp_core::{Architecture, Block, Network};
use noise_ar::Whitener;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use std::ops::Range;

/// How a new hidden unit is initialized.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Proposal {
    /// Selects the best of this many random units, scored against the whitened residuals after
    /// projecting out the existing units.
    Candidates(usize),
    /// The paper's method: trains one unit on the residuals.
    Trained,
}

impl Proposal {
    /// Returns the network of `parameters` with one more hidden unit.
    pub(crate) fn add_unit(
        self,
        data: &Data,
        parameters: &Parameters,
        training: &Options<'_>,
        rng: &mut impl Rng,
    ) -> Result<Network, Error> {
        match self {
            Self::Candidates(candidate_count) => {
                add_best_candidate(data, parameters, candidate_count.max(1), rng)
            }
            Self::Trained => add_trained_unit(data, parameters, training, rng),
        }
    }
}

fn add_trained_unit(
    data: &Data,
    parameters: &Parameters,
    training: &Options<'_>,
    rng: &mut impl Rng,
) -> Result<Network, Error> {
    let (input_count, output_count) = (data.x().ncols(), data.y().ncols());
    let residuals = data.with_outputs(data.y() - parameters.network.predict(data.x()))?;
    // Without weight decay, a single unit tends to a linear function with very large weights.
    let options = Options { decay: Decay::Fixed(0.1), ..*training };
    let architecture = parameters.network.architecture().with_unit_count(1);
    let estimator = Estimator::Gls(parameters.noise.clone());
    let mut fit_from_random_start = |_| {
        let mut weights = draw_unit(data.x(), rng);
        weights.resize(architecture.weight_count(), 0.0);
        fit_from(&residuals, Network::new(architecture.clone(), weights)?, &estimator, &options)
    };
    let fits = (0..8).map(&mut fit_from_random_start).collect::<Result<Vec<_>, _>>()?;
    let unit = &fits
        .iter()
        .max_by(|a, b| a.selection_score().total_cmp(&b.selection_score()))
        .ok_or(Error::Breakdown)?
        .parameters
        .network;
    let (incoming, output_weights) = unit.weights().split_at(input_count + 1);
    let per_output = output_weights.chunks(output_weights.len() / output_count);
    let mut extended = parameters
        .network
        .with_unit(incoming, &per_output.clone().map(|weights| weights[0]).collect::<Vec<_>>())?;
    // Add the unit's intercept and linear term to the network's.
    for (output, weights) in per_output.enumerate() {
        let end = extended.architecture().intercept_index(output);
        let target_weights = extended.weights_mut()[..=end].iter_mut().rev();
        target_weights.zip(weights[1..].iter().rev()).for_each(|(total, term)| *total += term);
    }
    Ok(extended)
}

/// Draws the weights of a unit with a random slope, centered on a random row of `x`. Half of the
/// draws use only one or two inputs, since a dense random direction rarely aligns with a single
/// input.
fn draw_unit(x: MatRef<'_, f64>, rng: &mut impl Rng) -> Vec<f64> {
    let mut weights = vec![0.0; x.ncols()];
    match rng.random_range(0..4) {
        nonzero_count @ (1 | 2) if !weights.is_empty() => (0..nonzero_count)
            .for_each(|_| weights[rng.random_range(0..x.ncols())] = rng.sample(StandardNormal)),
        _ => weights.fill_with(|| rng.sample(StandardNormal)),
    }
    let scale =
        rng.random_range(-0.7..1.2f64).exp() / weights.iter().map(|w| w * w).sum::<f64>().sqrt();
    weights.iter_mut().for_each(|weight| *weight *= scale);
    let center = x.row(rng.random_range(0..x.nrows()));
    weights.push(
        -weights.iter().zip(center.iter()).map(|(weight, value)| weight * value).sum::<f64>(),
    );
    weights
}

/// With M outputs, candidate `c` is scored on output `c mod M`; training then connects it to all.
fn add_best_candidate(
    data: &Data,
    parameters: &Parameters,
    candidate_count: usize,
    rng: &mut impl Rng,
) -> Result<Network, Error> {
    let Parameters { network, noise, prior_precisions } = parameters;
    let (architecture, output_count, unit_weight_count) =
        (network.architecture(), noise.output_count(), data.x().ncols() + 1);
    let candidate_architecture =
        Architecture::perceptron(architecture.input_count(), &[candidate_count], 1)?;
    let mut candidate_weights: Vec<f64> =
        (0..candidate_count).flat_map(|_| draw_unit(data.x(), rng)).collect();
    candidate_weights.resize(candidate_architecture.weight_count(), 0.0);

    // The columns are the output layer's Jacobian, the residual, and the candidates' activations.
    let output_weight_count = architecture.weight_count() - architecture.hidden_weight_count();
    let make_writer = || {
        let (mut network_block, mut candidate_block, candidate_weights) =
            (Block::new(architecture), Block::new(&candidate_architecture), &candidate_weights);
        move |rows: Range<usize>, mut out: MatMut<'_, f64>| {
            let x = data.x().get(rows.clone(), ..);
            network_block.forward(network.weights(), x);
            candidate_block.forward(candidate_weights, x);
            if output_count > 1 {
                out.fill(0.0);
            }
            for output in 0..output_count {
                let first_weight = output * output_weight_count / output_count;
                let features = network_block
                    .hidden_activations()
                    .col_iter()
                    .chain(x.col_iter().filter(|_| architecture.has_linear_term()));
                for (index, feature) in features.enumerate() {
                    out.rb_mut()
                        .col_mut((first_weight + index) * output_count + output)
                        .copy_from(feature);
                }
                out.rb_mut()
                    .col_mut(
                        (first_weight + output_weight_count / output_count - 1) * output_count
                            + output,
                    )
                    .fill(1.0);
                out.rb_mut().col_mut(output_weight_count * output_count + output).copy_from(
                    data.y().get(rows.clone(), output) - network_block.outputs().col(output),
                );
            }
            for (index, values) in candidate_block.hidden_activations().col_iter().enumerate() {
                out.rb_mut()
                    .col_mut(
                        (output_weight_count + 1 + index) * output_count + index % output_count,
                    )
                    .copy_from(values);
            }
        }
    };
    let plan = data.plan(noise.family())?;
    let column_count = output_weight_count + 1 + candidate_count;
    let sums = sum_whitened(
        data,
        &Whitener::new(noise, &plan)?,
        column_count,
        (column_count, output_weight_count + 2),
        false,
        make_writer,
        |total, block| {
            let (products, sum_of_squares) = total.split_at_col_mut(output_weight_count + 1);
            matmul(
                products,
                Accum::Add,
                block.transpose(),
                block.subcols(0, output_weight_count + 1),
                1.0,
                Par::Seq,
            );
            sum_of_squares
                .col_mut(0)
                .iter_mut()
                .zip(block.col_iter())
                .for_each(|(sum, column)| *sum += column.transpose() * column);
        },
    );

    let output_precisions =
        &prior_precisions.for_architecture(architecture)[architecture.hidden_weight_count()..];
    let normal_matrix = Mat::from_fn(output_weight_count, output_weight_count, |i, j| {
        sums[(i, j)]
            + if i == j {
                output_precisions[i] + 1e-10 * sums[(i, i)] + f64::MIN_POSITIVE
            } else {
                0.0
            }
    });
    let cross_products = sums.get(output_weight_count + 1.., ..output_weight_count).transpose();
    let projections =
        normal_matrix.llt(Side::Lower).map_err(|_| Error::Breakdown)?.solve(cross_products);
    let negative_gradient = faer::Col::from_fn(output_weight_count, |i| {
        sums[(output_weight_count, i)]
            - output_precisions[i] * network.weights()[architecture.hidden_weight_count() + i]
    });
    let score_candidate = |index: usize| {
        let (row, projection) =
            (output_weight_count + 1 + index, projections.col(index).transpose());
        let derivative = sums[(row, output_weight_count)] - projection * &negative_gradient;
        let curvature = (1.0 + 1e-8) * sums[(row, output_weight_count + 1)]
            - projection * cross_products.col(index)
            + prior_precisions.output;
        let weight = if curvature > 0.0 { derivative / curvature } else { 0.0 };
        let prior_penalty = prior_precisions.hidden
            * candidate_weights[index * unit_weight_count..][..unit_weight_count]
                .iter()
                .map(|w| w * w)
                .sum::<f64>();
        (index, weight, derivative * weight - prior_penalty)
    };
    let (best_index, weight, _) = (0..candidate_count)
        .map(score_candidate)
        .max_by(|a, b| a.2.total_cmp(&b.2))
        .ok_or(Error::Breakdown)?;

    let mut network = network.clone();
    let output_weights = network.weights_mut()[architecture.hidden_weight_count()..].iter_mut();
    output_weights
        .zip(projections.col(best_index).iter())
        .for_each(|(output_weight, coefficient)| *output_weight -= weight * coefficient);
    let outgoing: Vec<f64> = (0..output_count)
        .map(|output| if output == best_index % output_count { weight } else { 0.0 })
        .collect();
    Ok(network.with_unit(
        &candidate_weights[best_index * unit_weight_count..][..unit_weight_count],
        &outgoing,
    )?)
}
