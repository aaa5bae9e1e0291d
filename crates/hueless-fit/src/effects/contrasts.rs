//! Evaluates the estimands for a network, with their gradients in its weights.

use crate::effects::estimands::Estimand;
use crate::effects::sample::WeightedSample;
use crate::training_set::TrainingSet;
use faer::{Col, Mat, MatRef};
use hueless_data::Axis;
use hueless_model::model::link::Link;
use mlp_core::{Block, Network};
use rayon::prelude::*;

/// The slopes are averaged over this many rows, divided by the squared input count.
const SLOPE_SAMPLE_BUDGET: usize = 200_000;
/// The minimum sample size of a slope, and the sample size of each point of a curve.
const POINT_SAMPLE_ROWS: usize = 200;
/// Each step of a curve is averaged over this fraction of the rows nearest to it, and at least `MIN_LOCAL_ROWS`.
const LOCAL_FRACTION: f64 = 0.125;
const MIN_LOCAL_ROWS: usize = 30;
/// The nearest rows are selected among this many, which gives each step a few hundred.
const CURVE_SAMPLE_ROWS: usize = 2_400;

/// First-order approximations of functions of a network's weights.
pub struct Contrasts {
    pub values: Vec<f64>,
    /// Weights by functions.
    pub gradients: Mat<f64>,
}

/// One output of a network of all distinct terms, in the steady state.
#[derive(Clone, Copy)]
pub struct SteadyStateMean<'a> {
    pub network: &'a Network,
    pub link: Link,
    pub output: usize,
}

/// Computes the squared distance of each row of `x` (rows) from each of `grid` on `axis` (columns).
/// For a cycle, it is the distance in the sine and cosine of the first harmonic.
fn compute_distances(
    set: &TrainingSet<'_>,
    x: MatRef<'_, f64>,
    axis: Axis,
    grid: &[f64],
) -> Mat<f64> {
    let axis_terms =
        set.distinct_terms.iter().enumerate().filter(|&(_, &term)| set.terms[term].axis() == axis);
    let mut distances = Mat::zeros(x.nrows(), grid.len());
    for (column, &term) in axis_terms.take(2) {
        for (sums, &axis_value) in distances.col_iter_mut().zip(grid) {
            let target = set.encoder.scales[term].standardize(set.terms[term].evaluate(axis_value));
            faer::zip!(sums, x.col(column))
                .for_each(|faer::unzip!(sum, value)| *sum += (value - target).powi(2));
        }
    }
    distances
}

impl SteadyStateMean<'_> {
    /// Returns the gradient of the weighted average over `x`, followed by that average.
    fn compute_average(&self, x: &Mat<f64>, row_weights: &Col<f64>) -> Col<f64> {
        let architecture = self.network.architecture();
        let (mut average, mut gradient) = (0.0, vec![0.0; architecture.weight_count()]);
        let mut block = Block::new(architecture);
        for rows in mlp_core::split_into_blocks(0..x.nrows()) {
            block.forward(self.network.weights(), x.get(rows.clone(), ..));
            let mut output_gradient = Mat::zeros(rows.len(), architecture.output_count());
            for (offset, row) in rows.enumerate() {
                let value = self.link.apply_inverse(block.outputs()[(offset, self.output)]);
                average += row_weights[row] * value;
                output_gradient[(offset, self.output)] =
                    row_weights[row] * self.link.derivative_at(value);
            }
            block.add_gradient(self.network.weights(), output_gradient.as_ref(), &mut gradient);
        }
        gradient.into_iter().chain([average]).collect()
    }

    fn compute_difference(
        &self,
        [before, after]: &[Mat<f64>; 2],
        row_weights: &Col<f64>,
    ) -> Col<f64> {
        self.compute_average(after, row_weights) - self.compute_average(before, row_weights)
    }

    /// Computes the accumulated local effects along `axis`: each step of `grid` is averaged over the
    /// rows near it. Partial dependence would combine inputs that never occur together, such as a heat
    /// wave in winter. For independent inputs the two agree.
    fn accumulate_local_effects(
        &self,
        set: &TrainingSet<'_>,
        axis: Axis,
        grid: &[f64],
        sample: &WeightedSample,
    ) -> Vec<Col<f64>> {
        let row_count = sample.x.nrows();
        let local_count =
            ((LOCAL_FRACTION * row_count as f64) as usize).max(MIN_LOCAL_ROWS).min(row_count);
        let distances = compute_distances(set, sample.x.as_ref(), axis, grid);
        let mut curve = vec![Col::zeros(self.network.weights().len() + 1)];
        for (step, &endpoints) in grid.array_windows().enumerate() {
            let get_distance = |row: usize| distances[(row, step)] + distances[(row, step + 1)];
            let mut rows = Vec::from_iter(0..row_count);
            rows.select_nth_unstable_by(local_count - 1, |&a, &b| {
                get_distance(a).total_cmp(&get_distance(b))
            });
            rows[..local_count].sort_unstable();
            let local = WeightedSample::new(
                ml_train::select_rows(sample.x.as_ref(), &rows[..local_count]).as_ref(),
                POINT_SAMPLE_ROWS,
            );
            let scenarios = endpoints.map(|axis_value| local.set_axis(set, axis, |_| axis_value));
            curve.push(&curve[step] + self.compute_difference(&scenarios, &local.weights));
        }
        if matches!(axis, Axis::Cycle(_)) {
            // Make the curve periodic.
            let slope = &curve[grid.len() - 1] / (grid.len() - 1) as f64;
            curve.iter_mut().enumerate().for_each(|(step, point)| *point -= &slope * step as f64);
        }

        // Shift the curve so that its mean over the rows, each at its nearest grid point, is the network's.
        let find_nearest = |row: usize| {
            (0..grid.len()).min_by(|&a, &b| distances[(row, a)].total_cmp(&distances[(row, b)]))
        };
        let nearest = Vec::from_iter((0..row_count).filter_map(find_nearest));
        let mut offset = self.compute_average(
            &sample.set_axis(set, axis, |row| grid[nearest[row]]),
            &sample.weights,
        );
        let mut point_weights = vec![0.0; grid.len()];
        nearest
            .iter()
            .zip(sample.weights.iter())
            .for_each(|(&point, weight)| point_weights[point] += weight);
        curve.iter().zip(point_weights).for_each(|(point, weight)| offset -= point * weight);
        curve.into_iter().map(|point| point + &offset).collect()
    }

    /// Evaluates `estimands`, which lie on one axis and are all points or all log ratios.
    fn compute_curve(
        &self,
        set: &TrainingSet<'_>,
        estimands: &[Estimand],
        [curve_sample, point_sample]: [&WeightedSample; 2],
    ) -> Vec<Col<f64>> {
        let (axes, grid): (Vec<Axis>, Vec<f64>) =
            estimands.iter().filter_map(Estimand::grid_point).unzip();
        let is_category =
            matches!(axes[0], Axis::Input(input) if !set.schema.inputs[input].levels().is_empty());
        if is_category || grid.len() <= 2 {
            let average_at = |&axis_value: &f64| {
                self.compute_average(
                    &point_sample.set_axis(set, axes[0], |_| axis_value),
                    &point_sample.weights,
                )
            };
            return grid.iter().map(average_at).collect();
        }
        self.accumulate_local_effects(set, axes[0], &grid, curve_sample)
    }

    /// Evaluates `estimands` as averages over `x`, which contains the network's training inputs.
    pub fn compute_contrasts(
        &self,
        set: &TrainingSet<'_>,
        estimands: &[Estimand],
        x: MatRef<'_, f64>,
    ) -> Contrasts {
        let slope_sample = WeightedSample::new(
            x,
            (SLOPE_SAMPLE_BUDGET / x.ncols().max(1).pow(2)).max(POINT_SAMPLE_ROWS),
        );
        let curve_sample = WeightedSample::new(x, slope_sample.x.nrows().min(CURVE_SAMPLE_ROWS));
        let point_sample = WeightedSample::new(x, POINT_SAMPLE_ROWS);
        let weight_count = self.network.weights().len();
        let on_link_scale = Self { link: Link::Identity, ..*self };
        let compute_slope = |mean: &Self, term: usize| {
            let (scenarios, change) = slope_sample.perturb_term(set, term);
            mean.compute_difference(&scenarios, &slope_sample.weights) / change
        };
        let evaluate_group = |group: &[Estimand]| match (group[0], self.link) {
            (Estimand::Slope { term }, _) => vec![compute_slope(self, term)],
            (Estimand::LogSlope { term }, Link::Log { mean, .. }) => {
                vec![compute_slope(&on_link_scale, term) / mean]
            }
            (Estimand::Point { .. }, _) => {
                self.compute_curve(set, group, [&curve_sample, &point_sample])
            }
            (Estimand::LogRatio { axis, reference, .. }, Link::Log { mean, .. }) => {
                let curve = on_link_scale.compute_curve(set, group, [&curve_sample, &point_sample]);
                let reference_index = group
                    .iter()
                    .position(|estimand| estimand.grid_point() == Some((axis, reference)));
                curve
                    .iter()
                    .map(|point| (point - &curve[reference_index.unwrap_or(0)]) / mean)
                    .collect()
            }
            (_, Link::Identity) => vec![Col::zeros(weight_count + 1); group.len()],
        };
        let is_same_group = |a: &Estimand, b: &Estimand| {
            let is_same_axis = a.grid_point().zip(b.grid_point()).is_some_and(|(a, b)| a.0 == b.0);
            is_same_axis && std::mem::discriminant(a) == std::mem::discriminant(b)
        };
        let columns: Vec<Col<f64>> =
            estimands.par_chunk_by(is_same_group).flat_map_iter(evaluate_group).collect();
        Contrasts {
            gradients: Mat::from_fn(weight_count, columns.len(), |weight, index| {
                columns[index][weight]
            }),
            values: columns.iter().map(|column| column[weight_count]).collect(),
        }
    }
}
