//! Minimizing an objective over subsets, by forward selection, backward elimination and swaps.

use crate::Error;
use crate::algebra::argmin;
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

/// The relative improvement that a swap needs, so that rounding error cannot prolong the search.
const MIN_SWAP_IMPROVEMENT: f64 = 1e-6;
/// The improvement that a swap needs with screening: among many candidates, less arises by chance.
const MIN_SCREENED_SWAP_IMPROVEMENT: f64 = 0.005;

/// A function `(subset, candidates)` that returns the candidates to evaluate as the next member.
pub type Screen<'a> = &'a (dyn Fn(&[usize], Vec<usize>) -> Result<Vec<usize>, Error> + Sync);

/// A memoized objective to minimize.
pub struct SubsetSearch<'a, F> {
    objective: F,
    screen: Option<Screen<'a>>,
    min_improvement: f64,
    cache: Mutex<HashMap<Vec<usize>, f64>>,
}

/// Returns the `candidates` that are not in `subset`, in their original order.
pub fn set_difference(candidates: &[usize], subset: &[usize]) -> Vec<usize> {
    candidates.iter().copied().filter(|candidate| !subset.contains(candidate)).collect()
}

/// Returns the non-empty prefixes of `order`, shortest first.
pub fn list_prefixes(order: &[usize]) -> Vec<Vec<usize>> {
    (1..=order.len()).map(|size| order[..size].to_vec()).collect()
}

impl<'a, F: Fn(&[usize]) -> Result<f64, Error> + Sync> SubsetSearch<'a, F> {
    /// Creates a search. `objective` always receives its subset in ascending order.
    pub fn new(objective: F) -> Self {
        Self {
            objective,
            screen: None,
            min_improvement: MIN_SWAP_IMPROVEMENT,
            cache: Mutex::default(),
        }
    }

    /// Evaluates only the candidates that pass `screen`, and rejects marginal swaps.
    pub fn with_screen(self, screen: Screen<'a>) -> Self {
        Self { screen: Some(screen), min_improvement: MIN_SCREENED_SWAP_IMPROVEMENT, ..self }
    }

    pub fn evaluate(&self, subset: &[usize]) -> Result<f64, Error> {
        let mut subset = subset.to_vec();
        subset.sort_unstable();
        let lock_cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&value) = lock_cache().get(&subset) {
            return Ok(value);
        }
        let value = (self.objective)(&subset)?;
        lock_cache().insert(subset, value);
        Ok(value)
    }

    pub fn evaluate_all(&self, subsets: &[Vec<usize>]) -> Result<Vec<f64>, Error> {
        subsets.par_iter().map(|subset| self.evaluate(subset)).collect()
    }

    /// Returns the first of `subsets` with the minimum objective.
    pub fn find_best(&self, mut subsets: Vec<Vec<usize>>) -> Result<Option<Vec<usize>>, Error> {
        Ok(argmin(self.evaluate_all(&subsets)?).map(|index| subsets.swap_remove(index)))
    }

    /// Extends `initial` greedily from `candidates`, to at most `max_size` members.
    pub fn select_forward(
        &self,
        initial: &[usize],
        candidates: &[usize],
        max_size: usize,
    ) -> Result<Vec<usize>, Error> {
        let mut order = initial.to_vec();
        while order.len() < max_size {
            let mut remaining = set_difference(candidates, &order);
            if let Some(screen) = self.screen {
                remaining = screen(&order, remaining)?;
            }
            let append = |candidate| [order.as_slice(), &[candidate]].concat();
            let Some(best) = self.find_best(remaining.into_iter().map(append).collect())? else {
                break;
            };
            order = best;
        }
        Ok(order)
    }

    /// Returns `subset` without the member whose removal costs least. Ties remove the last member.
    pub fn remove_worst_member(&self, subset: &[usize]) -> Result<Vec<usize>, Error> {
        let smaller =
            subset.iter().rev().map(|&member| set_difference(subset, &[member])).collect();
        Ok(self.find_best(smaller)?.unwrap_or_default())
    }

    /// Returns the members of `subset` in the reverse order of their backward elimination.
    pub fn eliminate_backward(&self, subset: &[usize]) -> Result<Vec<usize>, Error> {
        let (mut remaining, mut removed) = (subset.to_vec(), Vec::new());
        while remaining.len() > 1 {
            let smaller = self.remove_worst_member(&remaining)?;
            removed.extend(set_difference(&remaining, &smaller));
            remaining = smaller;
        }
        Ok(remaining.into_iter().chain(removed.into_iter().rev()).collect())
    }

    /// Replaces each member of `initial` in turn by the best candidate, until no swap improves.
    fn refine_by_swaps(
        &self,
        initial: &[usize],
        candidates: &[usize],
    ) -> Result<Vec<usize>, Error> {
        let (mut subset, mut checked_count) = (initial.to_vec(), 0);
        while checked_count < subset.len() {
            let swapped = self.select_forward(&subset[1..], candidates, subset.len())?;
            if self.evaluate(&swapped)? < (1.0 - self.min_improvement) * self.evaluate(&subset)? {
                (subset, checked_count) = (swapped, 1);
            } else {
                subset.rotate_left(1);
                checked_count += 1;
            }
        }
        subset.sort_unstable();
        Ok(subset)
    }

    /// Returns the best local optimum that swaps reach from `initial_subsets`, in ascending order.
    pub fn find_best_by_swaps(
        &self,
        initial_subsets: &[&[usize]],
        candidates: &[usize],
    ) -> Result<Vec<usize>, Error> {
        let optima =
            initial_subsets.iter().map(|initial| self.refine_by_swaps(initial, candidates));
        Ok(self.find_best(optima.collect::<Result<_, _>>()?)?.unwrap_or_default())
    }
}
