//! The whitening filter's schedule, which depends only on the sampling and the AR order.
//!
//! The state is the last q rows of noise, at index `lag · M + output`. A Kalman step needs the
//! covariance of the uncertain components only, and rows with the same history of gaps share a
//! step. The steps form a tree whose root is the ordinary AR filter.

use crate::sampling::{check_on_grid, complete_mask};
use crate::{Error, Family, Sampling};
use std::collections::HashMap;
use std::ops::Range;

/// The step of a fully observed row that directly follows q fully observed rows.
pub(crate) const AR_STEP: u32 = 0;
/// The transition over one time step.
pub(crate) const UNIT_TRANSITION: u32 = 0;
/// The maximum number of independent groups of segments in one evaluation.
const MAX_GROUPS: usize = 64;

/// The state transition for one distinct time delta.
#[derive(Clone, Debug)]
pub(crate) struct Transition {
    pub time_delta: f64,
    /// For the first q rows of a gap-free, single-output series: the number of preceding rows. The
    /// filter of that order is exact there, and leaves no state component uncertain.
    pub lower_order: Option<usize>,
    /// The number of state lags that the transition predicts. The older lags shift down.
    pub new_lag_count: usize,
    /// The offset of the predictor weights, which are indexed by output, new lag and old lag.
    pub weights_offset: usize,
    /// The offset of the process noise covariance of the new lags.
    pub covariance_offset: usize,
}

/// One Kalman prediction and the updates that follow it.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// [`AR_STEP`] if the previous state was known exactly.
    pub parent: u32,
    pub transition: u32,
    pub observed: u64,
    /// The range in `Plan::uncertain_indices` of the components that are uncertain before the
    /// updates, new lags first.
    pub uncertain_range: Range<usize>,
    /// The offset of the gain records. Each observation has 1/√variance, then one gain per
    /// uncertain component.
    pub gains_offset: usize,
    /// The number of rows that use this step.
    pub row_count: u32,
    pub last_child: u32,
    /// Whether the state is known exactly after this step.
    is_state_known: bool,
}

/// A precomputed filter schedule for one sampling and noise family. Build it once and reuse it for
/// every parameter set.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) family: Family,
    pub(crate) output_count: usize,
    /// The number of lags in the state.
    pub(crate) lag_count: usize,
    pub(crate) row_steps: Vec<u32>,
    /// Ranges of rows that need the Kalman filter. Each starts where the data determine the state.
    pub(crate) runs: Vec<Range<usize>>,
    pub(crate) steps: Vec<Step>,
    pub(crate) transitions: Vec<Transition>,
    pub(crate) uncertain_indices: Vec<u32>,
    pub(crate) gains_len: usize,
    pub(crate) weights_len: usize,
    pub(crate) covariances_len: usize,
    observation_count: usize,
}

impl Plan {
    /// Builds the schedule. Returns [`Error::OffGrid`] for discrete AR noise at non-integer time
    /// deltas.
    pub fn new(sampling: &Sampling, family: Family) -> Result<Self, Error> {
        let mut plan = Self {
            family,
            output_count: sampling.output_count(),
            lag_count: family.order().max(1),
            row_steps: Vec::with_capacity(sampling.row_count()),
            runs: Vec::new(),
            steps: Vec::new(),
            transitions: Vec::new(),
            uncertain_indices: Vec::new(),
            gains_len: 0,
            weights_len: 0,
            covariances_len: 0,
            observation_count: sampling.observation_count(),
        };
        let complete_row = complete_mask(plan.output_count);
        let is_discrete = family != Family::Continuous;
        let mut transitions = HashMap::from([(1f64.to_bits(), plan.add_transition(1.0))]);
        let mut steps = HashMap::new();
        plan.add_step(AR_STEP, UNIT_TRANSITION, complete_row);

        let mut previous = AR_STEP;
        let mut initial_steps = Vec::new();
        let mut initial_rows = 0..0;
        for (row, (&time_delta, &observed)) in
            sampling.time_deltas().iter().zip(sampling.masks()).enumerate()
        {
            if time_delta.is_infinite() {
                initial_rows = plan.find_initial_rows(sampling, row);
                plan.runs.extend(Some(initial_rows.clone()).filter(|rows| !rows.is_empty()));
            }
            let time_delta = if family == Family::Ar(0) { 1.0 } else { time_delta };
            let parent = if time_delta.is_infinite() { AR_STEP } else { previous };
            let step = if initial_rows.contains(&row) {
                if initial_steps.len() == row - initial_rows.start {
                    initial_steps.push(plan.add_initial_step(initial_steps.len()));
                }
                initial_steps[row - initial_rows.start]
            } else if is_discrete
                && parent == AR_STEP
                && time_delta == 1.0
                && observed == complete_row
            {
                AR_STEP
            } else {
                if is_discrete {
                    check_on_grid(row, time_delta)?;
                }
                match plan.runs.last_mut() {
                    Some(run) if parent != AR_STEP => run.end += 1,
                    _ => plan.runs.push(row..row + 1),
                }
                let transition = *transitions
                    .entry(time_delta.to_bits())
                    .or_insert_with(|| plan.add_transition(time_delta));
                // A step without children has no entries to look up.
                let is_leaf = plan.steps[parent as usize].last_child == AR_STEP;
                let existing_step = if is_leaf {
                    None
                } else {
                    steps.get(&(parent, transition, observed)).copied()
                };
                existing_step
                    .or_else(|| plan.find_adjacent_child(parent, transition, observed))
                    .unwrap_or_else(|| {
                        let step = plan.add_step(parent, transition, observed);
                        if step != parent + 1 {
                            steps.insert((parent, transition, observed), step);
                        }
                        step
                    })
            };
            plan.steps[step as usize].row_count += 1;
            plan.row_steps.push(step);
            previous = if plan.steps[step as usize].is_state_known { AR_STEP } else { step };
        }
        Ok(plan)
    }

    /// Returns the first q rows of the series at `start` if lower-order filters are exact for them,
    /// and an empty range otherwise.
    fn find_initial_rows(&self, sampling: &Sampling, start: usize) -> Range<usize> {
        let next_deltas = sampling.time_deltas()[start + 1..].iter().take(self.lag_count - 1);
        let next_deltas = next_deltas.take_while(|time_delta| time_delta.is_finite());
        let rows = start..start + 1 + next_deltas.clone().count();
        let is_contiguous = next_deltas.into_iter().all(|&time_delta| time_delta == 1.0)
            && rows.clone().all(|row| sampling.is_observed(row, 0));
        if self.output_count == 1 && self.lag_count > 1 && is_contiguous {
            rows
        } else {
            start..start
        }
    }

    fn add_initial_step(&mut self, order: usize) -> u32 {
        let transition = self.add_transition(1.0);
        let entry = &mut self.transitions[transition as usize];
        entry.lower_order = Some(order);
        entry.time_delta = if order == 0 { f64::INFINITY } else { 1.0 };
        self.add_step(AR_STEP, transition, 1)
    }

    /// Finds a child stored directly after `parent`, which keeps long chains out of the hash table.
    fn find_adjacent_child(&self, parent: u32, transition: u32, observed: u64) -> Option<u32> {
        let next = self.steps.get(parent as usize + 1)?;
        ((next.parent, next.transition, next.observed) == (parent, transition, observed))
            .then_some(parent + 1)
    }

    fn add_transition(&mut self, time_delta: f64) -> u32 {
        let new_lag_count = (time_delta as usize).clamp(1, self.lag_count);
        self.transitions.push(Transition {
            time_delta,
            lower_order: None,
            new_lag_count,
            weights_offset: self.weights_len,
            covariance_offset: self.covariances_len,
        });
        self.weights_len += self.output_count * new_lag_count * self.lag_count;
        self.covariances_len += (self.output_count * new_lag_count).pow(2);
        self.transitions.len() as u32 - 1
    }

    fn add_step(&mut self, parent: u32, transition: u32, observed: u64) -> u32 {
        let index = self.steps.len() as u32;
        let start = self.uncertain_indices.len();
        let new_state_dim =
            (self.transitions[transition as usize].new_lag_count * self.output_count) as u32;
        self.uncertain_indices.extend(0..new_state_dim);
        if index != AR_STEP {
            self.steps[parent as usize].last_child = index;
        }
        if parent != AR_STEP {
            let parent_step = self.steps[parent as usize].clone();
            for position in parent_step.uncertain_range {
                let state_index = self.uncertain_indices[position];
                if self.remains_uncertain(state_index, parent_step.observed)
                    && ((state_index + new_state_dim) as usize) < self.state_dim()
                {
                    self.uncertain_indices.push(state_index + new_state_dim);
                }
            }
        }
        let uncertain_range = start..self.uncertain_indices.len();
        let is_state_known = !self.uncertain_indices[start..]
            .iter()
            .any(|&state_index| self.remains_uncertain(state_index, observed));
        let gains_offset = self.gains_len;
        self.gains_len += observed.count_ones() as usize * (uncertain_range.len() + 1);
        self.steps.push(Step {
            parent,
            transition,
            observed,
            uncertain_range,
            gains_offset,
            row_count: 0,
            last_child: AR_STEP,
            is_state_known,
        });
        index
    }

    /// Whether component `state_index` is still needed and uncertain after the `observed` outputs.
    #[inline]
    pub(crate) fn remains_uncertain(&self, state_index: u32, observed: u64) -> bool {
        match self.family {
            Family::Continuous => true,
            Family::Ar(0) => false,
            Family::Ar(_) => {
                state_index as usize >= self.output_count || observed >> state_index & 1 == 0
            }
        }
    }

    pub(crate) fn state_dim(&self) -> usize {
        self.lag_count * self.output_count
    }

    pub(crate) fn step(&self, row: usize) -> &Step {
        &self.steps[self.row_steps[row] as usize]
    }

    /// The Kalman runs that overlap `rows`.
    pub(crate) fn runs_in(&self, rows: &Range<usize>) -> &[Range<usize>] {
        let runs = &self.runs[self.runs.partition_point(|run| run.end <= rows.start)..];
        &runs[..runs.partition_point(|run| run.start < rows.end)]
    }

    /// The noise family that this plan was built for.
    pub fn family(&self) -> Family {
        self.family
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_steps.len()
    }

    /// The number of observed values, over all outputs.
    pub fn observation_count(&self) -> usize {
        self.observation_count
    }

    /// The number of preceding rows that a block starting at `row` needs as input.
    pub fn lookback_row_count(&self, row: usize) -> usize {
        match self.family {
            Family::Ar(order) => order.min(row),
            Family::Continuous => 0,
        }
    }

    /// Splits the rows into segments that can be whitened independently, grouped for threads. A
    /// segment has at most `max_row_count` rows, lookback included, unless one Kalman run is
    /// longer. The result does not depend on the thread count.
    pub fn partition_rows(&self, max_row_count: usize) -> Vec<Vec<Range<usize>>> {
        let mut segments = Vec::new();
        let mut start = 0;
        while start < self.row_count() {
            let mut end = (start
                + max_row_count.saturating_sub(self.lookback_row_count(start)).max(1))
            .min(self.row_count());
            if let Some(run) = self.runs_in(&(end..end)).first() {
                end = if run.start > start { run.start } else { run.end };
            }
            segments.push(start..end);
            start = end;
        }
        // Each group's accumulators are as large as the gains, which limits the group count.
        let max_group_count =
            (16 * self.row_count() / (self.gains_len + self.weights_len)).clamp(2, MAX_GROUPS);
        let group_size = segments.len().div_ceil(max_group_count).max(4);
        segments.chunks(group_size).map(<[_]>::to_vec).collect()
    }
}
