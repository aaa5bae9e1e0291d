//! The wire types of model format 3: the content of format 2, followed by further sections.

mod bounds;
mod final_state;

use super::{ConversionResult, v2};
use crate::Model;
use crate::model::ModelComponents;
use crate::model::validate::ValidationError;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct File {
    pub(super) base: v2::File,
    pub(super) fingerprint: u32,
    pub(super) final_state: final_state::FinalState,
    pub(super) bounds: bounds::Bounds,
}

impl From<&Model> for File {
    fn from(model: &Model) -> Self {
        Self {
            base: model.into(),
            fingerprint: model.fingerprint,
            final_state: (&model.final_state).into(),
            bounds: model.into(),
        }
    }
}

impl TryFrom<File> for ModelComponents {
    type Error = ValidationError;

    fn try_from(file: File) -> ConversionResult<Self> {
        let mut components = Self::try_from(file.base)?;
        file.bounds.apply_to(&mut components)?;
        Ok(components)
    }
}
