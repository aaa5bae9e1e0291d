//! The state file, which stores a [`Stream`] of one model.

use super::container::Container;
use crate::model::encoder::EncoderState;
use crate::model::forecaster::ForecasterState;
use crate::model::stream::{SeriesCursor, StreamState};
use crate::{Model, Result, Stream, require, write_atomically};
use hueless_data::LastRows;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

const STATE_FILE: Container = Container { magic: b"HUESTATE", version: 1, description: "state" };

/// The frozen layout of state format 1. The borrowed types are serialized in their field order, so a
/// change to one of them requires a new version, and a copy of the old type here.
#[derive(Serialize, Deserialize)]
struct File<'a> {
    /// Always present in a saved file.
    fingerprint: Option<u32>,
    row_count: usize,
    series_by_label: Cow<'a, HashMap<String, u32>>,
    labels: Cow<'a, [String]>,
    /// The row count, the last time and the start of the warm-up of each series.
    cursors: Vec<(usize, f64, f64)>,
    last_rows: Cow<'a, LastRows>,
    encoder: Cow<'a, EncoderState>,
    forecasters: Cow<'a, [ForecasterState]>,
    horizon: usize,
}

impl<'a> From<&'a Stream<'_>> for File<'a> {
    fn from(Stream { model, state }: &'a Stream<'_>) -> Self {
        let to_tuple =
            |cursor: &SeriesCursor| (cursor.row_count, cursor.last_time, cursor.warm_up_start);
        Self {
            fingerprint: Some(model.fingerprint),
            row_count: state.row_count,
            series_by_label: Cow::Borrowed(&state.series_by_label),
            labels: Cow::Borrowed(&state.labels),
            cursors: state.cursors.iter().map(to_tuple).collect(),
            last_rows: Cow::Borrowed(&state.last_rows),
            encoder: Cow::Borrowed(&state.encoder),
            forecasters: Cow::Borrowed(&state.forecasters),
            horizon: state.horizon,
        }
    }
}

impl From<File<'_>> for StreamState {
    fn from(file: File<'_>) -> Self {
        let to_cursor = |(row_count, last_time, warm_up_start)| SeriesCursor {
            row_count,
            last_time,
            warm_up_start,
        };
        Self {
            row_count: file.row_count,
            series_by_label: file.series_by_label.into_owned(),
            labels: file.labels.into_owned().into(),
            cursors: file.cursors.into_iter().map(to_cursor).collect(),
            last_rows: file.last_rows.into_owned(),
            encoder: file.encoder.into_owned(),
            forecasters: file.forecasters.into_owned(),
            horizon: file.horizon,
        }
    }
}

impl Model {
    /// Loads a stream that [`Stream::save`] saved with this model.
    pub fn resume(&self, path: impl AsRef<Path>) -> Result<Stream<'_>> {
        STATE_FILE.load(path.as_ref(), |bytes| {
            let file: File<'_> = STATE_FILE.decode_body(STATE_FILE.parse_header(bytes)?.1)?;
            require!(
                file.fingerprint == Some(self.fingerprint),
                "the state belongs to another model (fingerprint {:08x}, expected {:08x}); specify \
                 a new file to start a new stream",
                file.fingerprint.unwrap_or(0),
                self.fingerprint
            );
            Ok(Stream { model: self, state: file.into() })
        })
    }
}

impl Stream<'_> {
    /// Saves the state atomically: an interrupted save leaves an existing file unchanged.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let bytes = STATE_FILE.encode(&File::from(self))?;
        write_atomically(path.as_ref(), |file| file.write_all(&bytes))
    }
}
