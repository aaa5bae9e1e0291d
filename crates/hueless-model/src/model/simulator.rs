//! Runs state-space models over a frame. They are stateful, so the encoder runs them with its filters.

use faer::{Mat, MatMut, MatRef};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use state_model::{State, StateModel};

/// One state-space model per fold, all with the same inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulator {
    /// The term of each input.
    pub terms: Vec<usize>,
    /// The model of each fold.
    pub folds: Vec<StateModel>,
}

/// The model states, indexed by fold and then by series. State files store this layout.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SimulatorState(Vec<Vec<State>>);

/// Consecutive rows of a frame.
#[derive(Clone, Copy)]
pub(crate) struct SimulatorInput<'a> {
    /// The standardized values of the simulator's terms.
    pub x: MatRef<'a, f64>,
    pub series: &'a [u32],
    /// The steps from each row's predecessor in its series.
    pub step_deltas: &'a [f64],
}

impl Simulator {
    /// The number of features: an indicator that the row was simulated, and each fold's output. All
    /// are zero in a steady-state row.
    pub fn feature_count(&self) -> usize {
        1 + self.folds.len()
    }

    /// Advances `state` through `input`, and writes the `features` of its `selected_rows`.
    pub(crate) fn advance(
        &self,
        state: &mut SimulatorState,
        input: SimulatorInput<'_>,
        selected_rows: &[usize],
        mut features: MatMut<'_, f64>,
    ) {
        state.0.resize(self.folds.len(), Vec::new());
        let run_fold = |(model, states): (&StateModel, &mut Vec<State>)| {
            let mut outputs = Vec::with_capacity(input.step_deltas.len());
            for segment in input.series.chunk_by(|a, b| a == b) {
                let series = segment[0] as usize;
                states.resize_with(states.len().max(series + 1), || model.start());
                let rows = outputs.len()..outputs.len() + segment.len();
                let x = input.x.get(rows.clone(), ..);
                outputs.extend(model.simulate(&mut states[series], x, &input.step_deltas[rows]));
            }
            outputs
        };
        let is_serial = input.step_deltas.len() < mlp_core::BLOCK_ROWS;
        let outputs: Vec<Vec<f64>> = (self.folds.par_iter().zip(&mut state.0))
            .with_min_len(if is_serial { usize::MAX } else { 1 })
            .map(run_fold)
            .collect();
        features.copy_from(Mat::from_fn(
            selected_rows.len(),
            self.feature_count(),
            |row, column| {
                column.checked_sub(1).map_or(1.0, |fold| outputs[fold][selected_rows[row]])
            },
        ));
    }
}
