//! The model file. Each version has frozen wire types, so the in-memory types may change freely.
//!
//! A model's *fingerprint*, which identifies it in state files, is the CRC-32 of its format-2 file.
//! It is computed once: from the file's own bytes, or from the first format-2 encoding of a new fit
//! or a format-1 file. A later format must store the fingerprint, so that saved states still resume.

mod container;
mod state;
mod v1;
mod v2;

use crate::model::ModelComponents;
use crate::model::validate::ValidationError;
use crate::{Error, Model, Result, write_atomically};
use container::Container;
use std::path::Path;

/// The model file format that this release writes. It also reads all earlier formats.
pub const FORMAT_VERSION: u32 = 2;

const MODEL_FILE: Container =
    Container { magic: b"HUELESS\0", version: FORMAT_VERSION, description: "model" };
/// The container of the bytes from which fingerprints are computed. It never changes.
const FORMAT_2_FILE: Container = Container { version: 2, ..MODEL_FILE };

/// The result of converting a wire type.
type ConversionResult<T> = std::result::Result<T, ValidationError>;

/// Converts and validates a format-2 `file`.
fn convert_v2(file: v2::File, fingerprint: u32) -> ConversionResult<Model> {
    let summary_json = file.summary_json.clone();
    let model = Model::new(file.try_into()?, summary_json, fingerprint);
    model.validate()?;
    Ok(model)
}

fn compute_fingerprint(file: &v2::File) -> Result<u32> {
    Ok(crc32fast::hash(&FORMAT_2_FILE.encode(file)?))
}

/// Converts and validates a format-1 `file`. Its summary is a subset of release 0.2.0's with the
/// same key order, so keeping the text verbatim gives the fingerprint that 0.2.0 computed.
fn convert_v1(file: v1::File) -> Result<Model> {
    let to_error = |message| MODEL_FILE.corruption_error(message);
    let summary_json = file.summary_json.clone();
    let model = Model::new(file.try_into().map_err(to_error)?, summary_json, 0);
    model.validate().map_err(to_error)?;
    Ok(Model { fingerprint: compute_fingerprint(&v2::File::from(&model))?, ..model })
}

impl ModelComponents {
    /// Validates the components, and returns the model exactly as it would be after saving and loading.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Internal`](crate::ErrorKind::Internal) if the components are inconsistent.
    pub fn into_model(self) -> Result<Model> {
        let summary_json = serde_json::to_string(&self.summary).map_err(Error::internal)?;
        let file = v2::File::from(&Model::new(self, summary_json, 0));
        let model = convert_v2(file, 0).map_err(|message| {
            Error::internal(message).with_context("the fitted model is invalid")
        })?;
        Ok(Model { fingerprint: compute_fingerprint(&v2::File::from(&model))?, ..model })
    }
}

impl Model {
    /// Serializes the model as the content of a model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        MODEL_FILE.encode(&v2::File::from(self))
    }

    /// Deserializes and validates the content of a model file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match MODEL_FILE.parse_header(bytes)? {
            (1, body) => convert_v1(MODEL_FILE.decode_body(body)?),
            (_, body) => convert_v2(MODEL_FILE.decode_body(body)?, crc32fast::hash(bytes))
                .map_err(|message| MODEL_FILE.corruption_error(message)),
        }
    }

    /// Saves the model atomically: an interrupted save leaves an existing file unchanged.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let bytes = self.to_bytes()?;
        write_atomically(path.as_ref(), |file| file.write_all(&bytes))
    }

    /// Loads a saved model.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        MODEL_FILE.load(path.as_ref(), Self::from_bytes)
    }
}
