//! The tables that `hueless_add_state_space_models` reads.

use super::Define;
use super::syntax::PackedTables;
use crate::model::encoder::Encoder;
use crate::model::mean::state_space::StateSpaceMean;
use state_model::{BURN_IN_STEPS, Form, GRU_STATE_COUNT, MAX_GAP_STEPS, Parameters};

#[derive(Default)]
pub struct StateSpaceTables {
    model_count: usize,
    /// The total size of the models' states and delay lines.
    buffer_size: usize,
    /// The maximum of a model's state count plus its tap count plus its hidden unit count.
    max_width: usize,
    tables: PackedTables,
}

impl StateSpaceTables {
    /// Appends the folds of `mean`, each of which adds `fold_weight` times its value to `output`.
    pub fn add(
        &mut self,
        mean: &StateSpaceMean,
        encoder: &Encoder,
        output: usize,
        fold_weight: f64,
    ) {
        let PackedTables { layout, parameters } = &mut self.tables;
        for model in &mean.simulator.folds {
            let Parameters { taps, form, weights, bounds, .. } = model.parameters();
            let state_count = form.state_count();
            let unit_count = if let Form::Tanh { unit_count, .. } = *form { unit_count } else { 0 };
            self.model_count += 1;
            self.buffer_size +=
                2 * state_count + taps.iter().map(|tap| tap.dead_time + 1).sum::<usize>();
            self.max_width = self.max_width.max(state_count + taps.len() + unit_count);
            layout.extend([usize::from(*form == Form::Gru), state_count, taps.len(), unit_count]);
            layout.extend([bounds.len(), weights.len(), output]);
            parameters.push(fold_weight);
            for tap in taps {
                let term = mean.simulator.terms[tap.input];
                let (low, high) = encoder.delay_bounds(term);
                layout.extend([term, tap.dead_time]);
                parameters.extend([low, high, tap.autocorrelation]);
            }
            parameters.extend(bounds.iter().flat_map(|&(low, high)| [low, high]));
            parameters.extend(weights);
        }
    }

    pub fn defines(&self) -> [Define; 6] {
        [
            ("STATE_SPACE_MODELS", self.model_count),
            ("STATE_SPACE_BUFFER_SIZE", self.buffer_size),
            ("STATE_SPACE_WIDTH", self.max_width),
            ("GRU_STATES", GRU_STATE_COUNT),
            ("BURN_IN_STEPS", BURN_IN_STEPS),
            ("MAX_GAP_STEPS", MAX_GAP_STEPS),
        ]
    }

    pub fn to_source(&self) -> String {
        self.tables.to_source("state_space")
    }
}
