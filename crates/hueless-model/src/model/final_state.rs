//! The state of a model's input filters after its training rows, from which later rows continue.
//!
//! It omits the noise state, because that would reveal the last observations to whoever has the file.

use super::encoder::EncoderState;
use super::fitted::Model;
use crate::{Error, Result};
use bincode::enc::write::SizeWriter;
use hueless_data::{Frame, LastRows};
use std::collections::BTreeMap;

/// The maximum size of the final state in a model file.
const MAX_STATE_BYTES: usize = 8 << 20;

/// The state of one series.
#[derive(Clone, Debug)]
pub struct SeriesState {
    /// The time of the last row that has all inputs.
    pub last_time: f64,
    /// The time at which the latest warm-up period began.
    pub warm_up_start: f64,
    /// It contains only this series, at index 0.
    pub encoder: EncoderState,
}

/// The states of the training series. Both maps have the same labels.
#[derive(Clone, Debug, Default)]
pub struct FinalState {
    pub last_rows: LastRows,
    pub series: BTreeMap<String, SeriesState>,
}

/// Returns the approximate size of `state` in a model file.
fn count_bytes((label, state): &(String, SeriesState)) -> Result<usize> {
    let mut writer = SizeWriter::default();
    let content = (label, [0.0; 4], &state.encoder);
    bincode::serde::encode_into_writer(content, &mut writer, bincode::config::standard())
        .map_err(Error::internal)?;
    Ok(writer.bytes_written)
}

/// Reduces `states` to `max_bytes`, by dropping the series that ended first.
fn limit_size(states: &mut Vec<(String, SeriesState)>, max_bytes: usize) -> Result<()> {
    states.sort_by(|a, b| b.1.last_time.total_cmp(&a.1.last_time));
    let mut byte_count = 0;
    for index in 0..states.len() {
        byte_count += count_bytes(&states[index])?;
        if byte_count > max_bytes {
            states.truncate(index);
            break;
        }
    }
    Ok(())
}

impl Model {
    /// Runs the input filters over the training `frame`. Without a time column no later table can be
    /// identified as its continuation, so the result is empty.
    pub(crate) fn compute_final_state(&self, frame: &Frame) -> Result<FinalState> {
        if self.schema.time.is_empty() {
            return Ok(FinalState::default());
        }
        let mut stream = self.stream_for_frame(frame);
        stream.process_frame(frame, true, |_, _| Ok(()))?;
        let mut states = Vec::new();
        for (series, (label, cursor)) in
            frame.timeline.labels.iter().zip(&stream.state.cursors).enumerate()
        {
            let mut state = SeriesState {
                last_time: cursor.last_time,
                warm_up_start: cursor.warm_up_start,
                encoder: EncoderState::default(),
            };
            state.encoder.copy_series(&self.encoder, 0, &stream.state.encoder, series);
            states.extend(frame.last_rows.contains_key(label).then(|| (label.clone(), state)));
        }
        limit_size(&mut states, MAX_STATE_BYTES)?;
        let last_rows =
            states.iter().map(|(label, _)| (label.clone(), frame.last_rows[label].clone()));
        Ok(FinalState { last_rows: last_rows.collect(), series: states.into_iter().collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_limit_drops_oldest_series() -> Result<()> {
        let make_state = |last_time: f64| SeriesState {
            last_time,
            warm_up_start: 0.0,
            encoder: EncoderState::default(),
        };
        let mut states =
            Vec::from([2.0, 1.0, 3.0].map(|time| (time.to_string(), make_state(time))));
        limit_size(&mut states, 1000)?;
        assert_eq!(states.len(), 3);
        limit_size(&mut states, 100)?;
        assert_eq!(Vec::from_iter(states.iter().map(|(label, _)| label)), ["3", "2"]);
        Ok(())
    }
}
