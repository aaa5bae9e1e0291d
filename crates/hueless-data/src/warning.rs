//! The warnings of building a frame.

use serde::Serialize;

/// A non-fatal condition in a table.
///
/// It serializes as a stable `code` and its `values`, so the names of variants and fields are public.
#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "values", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message names its fields")]
pub enum Warning {
    #[error("{message}")]
    TableReader { message: String },
    #[error("column \"{column}\" is a row counter, so it is not a default input")]
    RowCounter { column: String },
    #[error(
        "\"{column}\" contains both \"{first}\" and \"{second}\", which differ only in case, \
         spacing or Unicode form; they are treated as distinct"
    )]
    SimilarLabels { column: String, first: String, second: String },
    #[error(
        "\"{column}\" has levels that are not in the training data, such as \"{level}\"; those \
         rows have no result"
    )]
    UnknownLevel { column: String, level: String },
    #[error("the predictions are not compared with \"{column}\": {cause}")]
    UnreadableOutput { column: String, cause: String },
    #[error("the cycles use the time zone {zone}, which matches the times' offsets")]
    InferredZone { zone: String },
    #[error("the cycles use the fixed offset {zone}, since the times' offsets match no time zone")]
    NoMatchingZone { zone: String },
    #[error("the cycles use the fixed offset {zone} all year, but some times have another offset")]
    OffsetMismatch { zone: String },
    #[error("{time} does not exist in {zone}, and is read as one hour later")]
    NonexistentTime { time: String, zone: String },
    #[error("the times step back at {time}, which is read as the end of daylight saving time")]
    InferredClockChange { time: String },
}
