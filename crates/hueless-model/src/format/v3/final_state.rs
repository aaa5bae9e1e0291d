//! Format 3: the state of each series after its last training row. The filter states have the layout
//! of state format 1, with one series each.

use crate::model::encoder::EncoderState;
use crate::model::final_state::{self, SeriesState};
use hueless_data::LastRow;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Series {
    label: String,
    last_row: LastRow,
    last_time: f64,
    warm_up_start: f64,
    encoder: EncoderState,
}

/// The series in label order.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FinalState(Vec<Series>);

impl From<&final_state::FinalState> for FinalState {
    fn from(state: &final_state::FinalState) -> Self {
        let to_wire = |(label, series): (&String, &SeriesState)| Series {
            label: label.clone(),
            last_row: state.last_rows[label].clone(),
            last_time: series.last_time,
            warm_up_start: series.warm_up_start,
            encoder: series.encoder.clone(),
        };
        Self(state.series.iter().map(to_wire).collect())
    }
}

impl From<FinalState> for final_state::FinalState {
    fn from(wire: FinalState) -> Self {
        let mut state = Self::default();
        for series in wire.0 {
            let Series { last_time, warm_up_start, encoder, .. } = series;
            state.last_rows.insert(series.label.clone(), series.last_row);
            state.series.insert(series.label, SeriesState { last_time, warm_up_start, encoder });
        }
        state
    }
}

/// Compares the encodings, in which a missing value equals itself.
impl PartialEq for final_state::FinalState {
    fn eq(&self, other: &Self) -> bool {
        let encode = |state: &Self| {
            bincode::serde::encode_to_vec(FinalState::from(state), bincode::config::standard()).ok()
        };
        encode(self) == encode(other)
    }
}
