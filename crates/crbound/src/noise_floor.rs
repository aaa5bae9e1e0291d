//! Nearest-neighbour estimation of the residual noise variance, without a signal model.
//!
//! An out-of-fold residual r is noise plus the signal that its estimator missed. Rows with similar
//! inputs share the missed signal but not the noise, so for two neighbours a and b the mean of
//! (r − rₐ)(r − r_b) is the noise variance. This is the modified nearest-neighbour estimator of
//! Liitiäinen, Corona and Lendasse, applied to residuals to reduce its bias.

use crate::achieved_error::ESTIMATOR_FOLD_COUNT;
use crate::algebra::{mean, select_columns, select_rows};
use crate::blocks::{BLOCK_COUNT, Blocks, estimate_serial_standard_error};
use crate::scaling::clip_and_standardize;
use crate::{Error, Estimate, NoiseFloor, Options, Z_THRESHOLD};
use faer::{Mat, MatRef};
use rayon::prelude::*;

const MAX_ROWS: usize = 8000;
/// In more dimensions than this, nearest neighbours are too distant to be useful.
const MAX_COLUMNS: usize = 32;
/// A row has one neighbour in each other block of its fold. These share the row's estimator and are
/// far apart in time, so autocorrelated noise is not mistaken for signal.
const NEIGHBOUR_COUNT: usize = BLOCK_COUNT / ESTIMATOR_FOLD_COUNT - 1;
/// One estimate averages over all pairs of this many neighbours.
const NEIGHBOURS_PER_ESTIMATE: usize = 3;

#[derive(Clone, Copy, Default)]
struct Neighbour {
    /// The neighbour's index in the subsample.
    index: usize,
    squared_distance: f64,
}

/// The neighbours of each row of the subsample, nearest first.
type Graph = Vec<[Neighbour; NEIGHBOUR_COUNT]>;

/// Nearest-neighbour graphs of a subsample of the rows.
pub struct NeighbourGraphs {
    rows: Vec<usize>,
    /// The graph on the inputs of all steps, then graphs on successively fewer leading steps, as
    /// irrelevant inputs distort distances. Empty if there are too few rows.
    graphs: Vec<Graph>,
}

impl NeighbourGraphs {
    pub fn new(
        x: MatRef<'_, f64>,
        steps: &[Vec<usize>],
        blocks: &Blocks,
        options: &Options<'_>,
    ) -> Result<Self, Error> {
        let (rows, blocks) = blocks.subsample(MAX_ROWS);
        let block_rows = blocks.list_validation_rows(BLOCK_COUNT);
        if block_rows.iter().any(Vec::is_empty) {
            return Ok(Self { rows, graphs: Vec::new() });
        }
        let count_columns = |step_count: usize| steps[..step_count].concat().len().min(MAX_COLUMNS);
        let step_counts = [1, 2, 3, 5, 8, steps.len()].map(|count| count.min(steps.len()));
        let mut column_counts = step_counts.map(count_columns).to_vec();
        column_counts.dedup();
        let columns = &steps.concat()[..count_columns(steps.len())];
        let points =
            clip_and_standardize(select_columns(select_rows(x, &rows).as_ref(), columns).as_ref());
        let block_points: Vec<Mat<f64>> =
            block_rows.iter().map(|rows| select_rows(points.as_ref(), rows)).collect();

        let search_block = |block: usize| {
            options.check_cancelled("estimating the noise floor")?;
            let search_row =
                |offset| find_neighbours(&block_points, &block_rows, block, offset, &column_counts);
            Ok((0..block_rows[block].len()).map(search_row).collect())
        };
        let block_neighbours: Vec<Vec<_>> =
            (0..BLOCK_COUNT).into_par_iter().map(search_block).collect::<Result<_, Error>>()?;
        let mut graphs = vec![vec![Default::default(); rows.len()]; column_counts.len()];
        for (&row, lists) in block_rows.iter().flatten().zip(block_neighbours.iter().flatten()) {
            graphs.iter_mut().rev().zip(lists).for_each(|(graph, list)| graph[row] = *list);
        }
        Ok(Self { rows, graphs })
    }

    /// Estimates the noise floor from an estimator's out-of-fold `residuals` and `achieved` MSE.
    pub fn estimate_noise_floor(&self, residuals: &[f64], achieved: Estimate) -> NoiseFloor {
        let max_floor = achieved.upper_limit();
        if self.graphs.is_empty() || achieved.value == 0.0 {
            let Estimate { value, standard_error } = achieved;
            return NoiseFloor { estimate: value, standard_error, low: 0.0, high: max_floor };
        }
        // Scaling by the achieved error keeps fourth powers from overflowing.
        let scale = achieved.value;
        let residuals: Vec<f64> =
            self.rows.iter().map(|&row| residuals[row] / scale.sqrt()).collect();
        let mut best_graph = &self.graphs[0];
        let mut best_products = compute_pair_products(&residuals, best_graph, 0);
        for graph in &self.graphs[1..] {
            let products = compute_pair_products(&residuals, graph, 0);
            if test_mean_excess(&best_products, &products).is_some() {
                (best_graph, best_products) = (graph, products);
            }
        }
        let standard_error = scale * estimate_graph_standard_error(&best_products, best_graph);
        let raw_estimate = (scale * mean(&best_products)).max(0.0);
        let estimate = raw_estimate.min(achieved.value);
        let bias = scale * estimate_distance_bias(&residuals, best_graph, &best_products);
        NoiseFloor {
            estimate,
            standard_error,
            low: (estimate - bias - Z_THRESHOLD * standard_error).max(0.0),
            high: (raw_estimate + Z_THRESHOLD * standard_error).min(max_floor),
        }
    }
}

/// Returns the neighbours of row `offset` of `block`, once for each of the ascending
/// `column_counts`, using that many leading columns.
fn find_neighbours(
    block_points: &[Mat<f64>],
    block_rows: &[Vec<usize>],
    block: usize,
    offset: usize,
    column_counts: &[usize],
) -> Vec<[Neighbour; NEIGHBOUR_COUNT]> {
    let mut lists = vec![[Neighbour::default(); NEIGHBOUR_COUNT]; column_counts.len()];
    for slot in 0..NEIGHBOUR_COUNT {
        let other_block = (block + (slot + 1) * ESTIMATOR_FOLD_COUNT) % BLOCK_COUNT;
        let mut distances = vec![0.0; block_rows[other_block].len()];
        let mut next_column = 0;
        for (list, &column_count) in lists.iter_mut().zip(column_counts) {
            for column in next_column..column_count {
                let query = block_points[block][(offset, column)];
                let values = block_points[other_block].col_as_slice(column);
                distances.iter_mut().zip(values).for_each(|(sum, x)| *sum += (x - query).powi(2));
            }
            next_column = column_count;
            // Ties are broken starting from `offset`. Otherwise rows with equal inputs would all
            // share one neighbour, whose noise would not average out.
            let start = offset % distances.len();
            let (mut nearest, mut squared_distance) = (start, distances[start]);
            for range in [start..distances.len(), 0..start] {
                for (index, &distance) in range.clone().zip(&distances[range]) {
                    if distance < squared_distance {
                        (nearest, squared_distance) = (index, distance);
                    }
                }
            }
            list[slot] = Neighbour { index: block_rows[other_block][nearest], squared_distance };
        }
    }
    for list in &mut lists {
        list.sort_by(|a, b| a.squared_distance.total_cmp(&b.squared_distance));
    }
    lists
}

/// Returns each row's mean of (r − rₐ)(r − r_b) over pairs of the neighbours from `first_rank`.
fn compute_pair_products(residuals: &[f64], graph: &Graph, first_rank: usize) -> Vec<f64> {
    let average_pairs = |(residual, neighbours): (&f64, &[Neighbour; NEIGHBOUR_COUNT])| {
        let differences = neighbours[first_rank..first_rank + NEIGHBOURS_PER_ESTIMATE]
            .iter()
            .map(|neighbour| residual - residuals[neighbour.index]);
        let sum: f64 = differences.clone().sum();
        let square_sum: f64 = differences.map(|difference| difference * difference).sum();
        (sum * sum - square_sum) / (NEIGHBOURS_PER_ESTIMATE * (NEIGHBOURS_PER_ESTIMATE - 1)) as f64
    };
    residuals.iter().zip(graph).map(average_pairs).collect()
}

/// Returns the mean of `higher` minus `lower`, if a paired test finds it significantly positive.
fn test_mean_excess(higher: &[f64], lower: &[f64]) -> Option<f64> {
    let excess: Vec<f64> = higher.iter().zip(lower).map(|(high, low)| high - low).collect();
    Some(mean(&excess)).filter(|&mean| mean > Z_THRESHOLD * estimate_serial_standard_error(&excess))
}

/// Estimates the bias from signal that varies between nearest neighbours. If more distant
/// neighbours give a significantly higher estimate, this extrapolates to zero distance, as the
/// Gamma test does.
fn estimate_distance_bias(residuals: &[f64], graph: &Graph, nearest_products: &[f64]) -> f64 {
    let distant_rank = NEIGHBOUR_COUNT - NEIGHBOURS_PER_ESTIMATE;
    let distant_products = compute_pair_products(residuals, graph, distant_rank);
    let Some(increase) = test_mean_excess(&distant_products, nearest_products) else {
        return 0.0;
    };
    let [nearest_distance, distant_distance] = [0, distant_rank].map(|rank| {
        let neighbours = graph.iter().flat_map(|list| &list[rank..rank + NEIGHBOURS_PER_ESTIMATE]);
        neighbours.map(|neighbour| neighbour.squared_distance).sum::<f64>()
    });
    increase * nearest_distance / (distant_distance - nearest_distance).max(f64::MIN_POSITIVE)
}

/// Returns the standard error of the mean of `products`, including the covariance between
/// neighbours in `graph`, whose products share residuals.
fn estimate_graph_standard_error(products: &[f64], graph: &Graph) -> f64 {
    let center = mean(products);
    let mut covariance_sum = 0.0;
    for (row, neighbours) in graph.iter().enumerate() {
        for &Neighbour { index, .. } in &neighbours[..NEIGHBOURS_PER_ESTIMATE] {
            let is_mutual =
                graph[index][..NEIGHBOURS_PER_ESTIMATE].iter().any(|other| other.index == row);
            let multiplicity = if is_mutual { 1.0 } else { 2.0 };
            covariance_sum += multiplicity * (products[row] - center) * (products[index] - center);
        }
    }
    let neighbour_variance = covariance_sum.max(0.0) / (products.len() as f64).powi(2);
    (estimate_serial_standard_error(products).powi(2) + neighbour_variance).sqrt()
}
