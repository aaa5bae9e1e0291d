//! serde support. Deserialization goes through the constructors, so it validates as they do.

use crate::{Architecture, Network};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Architecture", deny_unknown_fields)]
struct ArchitectureFields<'a> {
    input_count: usize,
    hidden_sizes: Cow<'a, [usize]>,
    output_count: usize,
    has_linear_term: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Network", deny_unknown_fields)]
struct NetworkFields<'a> {
    architecture: Cow<'a, Architecture>,
    weights: Cow<'a, [f64]>,
}

impl Serialize for Architecture {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = ArchitectureFields {
            input_count: self.input_count(),
            hidden_sizes: self.hidden_sizes().into(),
            output_count: self.output_count(),
            has_linear_term: self.has_linear_term(),
        };
        fields.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Architecture {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ArchitectureFields { input_count, hidden_sizes, output_count, has_linear_term } =
            Deserialize::deserialize(deserializer)?;
        let architecture =
            Self::perceptron(input_count, &hidden_sizes, output_count).map_err(D::Error::custom)?;
        Ok(if has_linear_term { architecture.with_linear_term() } else { architecture })
    }
}

impl Serialize for Network {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let architecture = Cow::Borrowed(self.architecture());
        NetworkFields { architecture, weights: self.weights().into() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Network {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let NetworkFields { architecture, weights } = Deserialize::deserialize(deserializer)?;
        Self::new(architecture.into_owned(), weights.into_owned()).map_err(D::Error::custom)
    }
}
