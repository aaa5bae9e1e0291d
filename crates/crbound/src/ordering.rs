//! Ordering the inputs by cross-validated error.

use crate::algebra::{
    COLLINEARITY_TOLERANCE, argmin, dot, invert_positive_definite, select_columns, select_rows,
};
use crate::scaling::standardize;
use crate::subset_scorer::SubsetScorer;
use crate::subset_search::{SubsetSearch, list_prefixes, set_difference};
use crate::{Error, Options, Redundancy};
use argument_checks::check_range;
use faer::{Mat, MatRef};

/// Two subsets whose errors differ by less than this fraction are equivalent.
pub const EQUIVALENCE_MARGIN: f64 = 0.01;
/// The number of leading groups that cross-validation orders. Linear regression orders the others.
const MAX_SCORED_GROUPS: usize = 24;
/// Forward selection stops after this many consecutive steps without improvement.
const MAX_STEPS_WITHOUT_IMPROVEMENT: usize = 3;
/// Backward elimination starts from this many more groups than the requested subset size.
const BACKWARD_EXTRA_GROUPS: usize = 4;
/// With at most this many groups, every candidate is cross-validated at every step.
const MAX_UNSCREENED_GROUPS: usize = 16;
/// Candidates for extending a smaller subset are never screened, because scoring them is cheap.
const MIN_SCREENED_SUBSET_SIZE: usize = 3;
/// Screening keeps this many candidates for each of the linear and the quadratic score test.
const CANDIDATES_PER_SCORE_TEST: usize = 2;

/// A partition of the inputs into groups, each of which enters in one step.
pub struct InputGroups {
    /// The groups that [`Options::keep`] forces in first.
    pub forced: Vec<Vec<usize>>,
    /// The groups that the search orders.
    pub candidates: Vec<Vec<usize>>,
    /// The groups of only constant and duplicate inputs, which come last.
    pub redundant: Vec<Vec<usize>>,
    /// Every constant or duplicate input.
    pub redundancies: Vec<(usize, Redundancy)>,
}

impl InputGroups {
    pub fn new(x: MatRef<'_, f64>, options: &Options<'_>) -> Result<Self, Error> {
        let grouped = options.groups.concat();
        for (name, inputs) in
            [("an input in options.groups", &grouped), ("an input in options.keep", &options.keep)]
        {
            inputs.iter().try_for_each(|&input| check_range(name, input, 0..x.ncols()))?;
        }
        if let Some(index) = (1..grouped.len()).find(|&i| grouped[..i].contains(&grouped[i])) {
            return Err(Error::DuplicateInput(grouped[index]));
        }
        let singletons =
            (0..x.ncols()).filter(|input| !grouped.contains(input)).map(|input| vec![input]);
        let mut groups: Vec<Vec<usize>> = options
            .groups
            .iter()
            .filter(|group| !group.is_empty())
            .cloned()
            .chain(singletons)
            .collect();
        let find_forced_rank =
            |group: &Vec<usize>| options.keep.iter().position(|input| group.contains(input));
        groups.sort_by_key(|group| (find_forced_rank(group).unwrap_or(usize::MAX), group[0]));

        let redundancies = find_redundant_inputs(x, &groups.concat());
        let (forced, unforced): (_, Vec<_>) =
            groups.into_iter().partition(|group| find_forced_rank(group).is_some());
        let is_redundant = |input: &usize| redundancies.iter().any(|(other, _)| other == input);
        let (redundant, candidates) =
            unforced.into_iter().partition(|group| group.iter().all(is_redundant));
        Ok(Self { forced, candidates, redundant, redundancies })
    }

    /// Returns the first `step_count` groups, with the candidates in the order of `ranking`.
    pub fn build_steps(&self, ranking: &[usize], step_count: Option<usize>) -> Vec<Vec<usize>> {
        let candidates = ranking.iter().map(|&group| &self.candidates[group]);
        let steps = self.forced.iter().chain(candidates).chain(&self.redundant);
        steps.take(step_count.unwrap_or(usize::MAX)).cloned().collect()
    }

    /// Returns the inputs of the forced groups and of the candidates in `subset`.
    fn list_inputs(&self, subset: &[usize]) -> Vec<usize> {
        let candidates = subset.iter().map(|&group| &self.candidates[group]);
        self.forced.iter().chain(candidates).flatten().copied().collect()
    }
}

/// Returns the inputs of `order` that are constant, or an affine function of an earlier one.
pub fn find_redundant_inputs(x: MatRef<'_, f64>, order: &[usize]) -> Vec<(usize, Redundancy)> {
    let x = standardize(x);
    let max_squared_distance = COLLINEARITY_TOLERANCE * x.nrows() as f64;
    // For distinct columns, `all` exits within a few rows.
    let are_equal = |a: usize, b: usize, sign: f64| {
        let mut squared_distance = 0.0;
        x.col_as_slice(a).iter().zip(x.col_as_slice(b)).all(|(a, b)| {
            squared_distance += (a - sign * b).powi(2);
            squared_distance <= max_squared_distance
        })
    };
    let classify_input = |(index, &input): (usize, &usize)| {
        if x.col(input).norm_max() == 0.0 {
            return Some((input, Redundancy::Constant));
        }
        let original = order[..index]
            .iter()
            .find(|&&other| are_equal(input, other, 1.0) || are_equal(input, other, -1.0));
        original.map(|&original| (input, Redundancy::CopyOf(original)))
    };
    order.iter().enumerate().filter_map(classify_input).collect()
}

/// Returns the indices of the candidate groups, best first.
///
/// Forward selection misses inputs that are useful only jointly, such as a sensor and the reference
/// that cancels its noise, and retains early choices that later ones make redundant. So backward
/// elimination and swaps also optimize one leading subset: of the requested size, or else the
/// smallest whose error is equivalent to the best.
pub fn order_by_cross_validation(
    scorer: &SubsetScorer,
    groups: &InputGroups,
    options: &Options<'_>,
) -> Result<Vec<usize>, Error> {
    let candidates = Vec::from_iter(0..groups.candidates.len());
    // The expected relative error reduction from the best of that many irrelevant candidates.
    let selection_penalty = 2.0 * (candidates.len().max(1) as f64).ln() / scorer.row_count() as f64;
    let screen = |subset: &[usize], remaining| screen_candidates(scorer, groups, subset, remaining);
    let search = SubsetSearch::new(|subset| {
        options.check_cancelled("ordering the inputs")?;
        let score = scorer.score_subset(&groups.list_inputs(subset))?;
        Ok(score * (selection_penalty * subset.len() as f64).exp())
    });
    let search =
        if candidates.len() > MAX_UNSCREENED_GROUPS { search.with_screen(&screen) } else { search };
    let requested_size = options
        .step_count
        .map(|step_count| step_count.saturating_sub(groups.forced.len()))
        .filter(|&size| size < candidates.len());
    let linear_order = order_by_linear_regression(scorer, groups)?;
    let scored_count = requested_size.unwrap_or(candidates.len()).min(MAX_SCORED_GROUPS);
    if scored_count == 0 {
        return Ok(linear_order);
    }
    let subset = if requested_size.is_some() {
        let forward = search.select_forward(&[], &candidates, scored_count)?;
        let initial_size = candidates.len().min(scored_count + BACKWARD_EXTRA_GROUPS);
        let backward = search.eliminate_backward(&linear_order[..initial_size])?;
        search.find_best_by_swaps(&[&forward, &backward[..scored_count]], &candidates)?
    } else {
        find_smallest_equivalent_subset(&search, &candidates, &linear_order[..scored_count])?
    };

    let orders =
        [search.select_forward(&[], &subset, subset.len())?, search.eliminate_backward(&subset)?];
    let sum_log_errors = |order: &Vec<usize>| {
        Ok(search.evaluate_all(&list_prefixes(order))?.iter().map(|error| error.ln()).sum())
    };
    let costs: Vec<f64> = orders.iter().map(sum_log_errors).collect::<Result<_, Error>>()?;
    let mut order = orders[argmin(costs).unwrap_or(0)].clone();
    if requested_size.is_none() {
        order = extend_while_improving(&search, order, &candidates)?;
    }
    order.extend(set_difference(&linear_order, &order));
    Ok(order)
}

/// Returns the `candidates` with the largest linear and quadratic score statistics, given `subset`.
fn screen_candidates(
    scorer: &SubsetScorer,
    groups: &InputGroups,
    subset: &[usize],
    mut candidates: Vec<usize>,
) -> Result<Vec<usize>, Error> {
    if candidates.len() <= 2 * CANDIDATES_PER_SCORE_TEST || subset.len() < MIN_SCREENED_SUBSET_SIZE
    {
        return Ok(candidates);
    }
    let mut selected = Vec::new();
    for statistics in scorer.compute_score_statistics(&groups.list_inputs(subset))? {
        let score_group = |&group: &usize| {
            groups.candidates[group].iter().map(|&input| statistics[input]).fold(0.0, f64::max)
        };
        candidates.sort_by(|a, b| score_group(b).total_cmp(&score_group(a)));
        selected.extend(candidates.drain(..CANDIDATES_PER_SCORE_TEST));
    }
    Ok(selected)
}

fn extend_while_improving(
    search: &SubsetSearch<'_, impl Fn(&[usize]) -> Result<f64, Error> + Sync>,
    mut order: Vec<usize>,
    candidates: &[usize],
) -> Result<Vec<usize>, Error> {
    let (mut best_error, mut steps_without_improvement) = (search.evaluate(&order)?, 0);
    while steps_without_improvement < MAX_STEPS_WITHOUT_IMPROVEMENT
        && order.len() < candidates.len().min(MAX_SCORED_GROUPS)
    {
        order = search.select_forward(&order, candidates, order.len() + 1)?;
        let error = search.evaluate(&order)?;
        if error < (1.0 - EQUIVALENCE_MARGIN) * best_error {
            (best_error, steps_without_improvement) = (error, 0);
        } else {
            steps_without_improvement += 1;
        }
    }
    Ok(order)
}

fn find_smallest_equivalent_subset(
    search: &SubsetSearch<'_, impl Fn(&[usize]) -> Result<f64, Error> + Sync>,
    candidates: &[usize],
    linear_order: &[usize],
) -> Result<Vec<usize>, Error> {
    let forward = extend_while_improving(search, Vec::new(), candidates)?;
    let prefixes = [list_prefixes(&forward), list_prefixes(linear_order)].concat();
    let mut subset = search.find_best(prefixes)?.unwrap_or_default();
    let max_error = (1.0 + EQUIVALENCE_MARGIN) * search.evaluate(&subset)?;
    while subset.len() > 1 {
        let mut smaller = search.remove_worst_member(&subset)?;
        if search.evaluate(&smaller)? > max_error {
            let greedy = forward.get(..smaller.len()).unwrap_or(&smaller);
            smaller = search.find_best_by_swaps(&[&smaller, greedy], candidates)?;
        }
        if search.evaluate(&smaller)? > max_error {
            break;
        }
        subset = smaller;
    }
    search.find_best_by_swaps(&[&subset], candidates)
}

/// Orders the candidate groups by backward elimination from the linear regression on all inputs.
fn order_by_linear_regression(
    scorer: &SubsetScorer,
    groups: &InputGroups,
) -> Result<Vec<usize>, Error> {
    let mut remaining = Vec::from_iter(0..groups.candidates.len());
    let input_count = scorer.covariance.nrows();
    let inputs = groups.list_inputs(&remaining);
    // Collinear inputs need a ridge penalty, and a large one if there are few rows per input.
    let ridge = if 2 * inputs.len() > scorer.row_count() { 1.0 } else { 1e-7 };
    let is_used: Vec<bool> = (0..input_count).map(|input| inputs.contains(&input)).collect();
    let mut precision =
        invert_positive_definite(&Mat::from_fn(input_count, input_count, |i, j| {
            f64::from(is_used[i] && is_used[j]) * scorer.covariance[(i, j)]
                + f64::from(i == j) * ridge
        }))?;
    let mut coefficients = &precision * &scorer.cross_covariance;
    let mut order = Vec::new();
    while !remaining.is_empty() {
        let invert_block = |group: &[usize]| {
            let size = group.len();
            invert_positive_definite(&Mat::from_fn(size, size, |i, j| {
                precision[(group[i], group[j])]
            }))
        };
        let compute_error_increase = |&group: &usize| {
            let beta = select_rows(coefficients.as_ref(), &groups.candidates[group]);
            let scaled = invert_block(&groups.candidates[group])? * &beta;
            Ok((0..beta.ncols()).map(|j| dot(beta.col_as_slice(j), scaled.col_as_slice(j))).sum())
        };
        let increases: Vec<f64> =
            remaining.iter().map(compute_error_increase).collect::<Result<_, Error>>()?;
        let dropped = remaining.remove(argmin(increases).unwrap_or(0));
        let group = &groups.candidates[dropped];
        let gain = select_columns(precision.as_ref(), group) * invert_block(group)?;
        coefficients -= &gain * select_rows(coefficients.as_ref(), group);
        precision -= &gain * select_rows(precision.as_ref(), group);
        order.push(dropped);
    }
    order.reverse();
    Ok(order)
}
