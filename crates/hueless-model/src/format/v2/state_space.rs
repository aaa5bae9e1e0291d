//! Format 2: state-space models.

use crate::format::ConversionResult;
use crate::model::mean::state_space;
use crate::model::simulator::Simulator;
use crate::model::validate::ValidationError;
use serde::{Deserialize, Serialize};
use state_model::{DelayedInput, Form, Parameters, StateModel};

#[derive(Serialize, Deserialize)]
struct Fold {
    /// The input, the dead time and the lag-1 autocorrelation of each delayed input.
    taps: Vec<(usize, usize, f64)>,
    /// The state count and the hidden unit count, or `None` for a GRU.
    dimensions: Option<(usize, usize)>,
    weights: Vec<f64>,
    bounds: Vec<(f64, f64)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StateSpaceMean {
    terms: Vec<usize>,
    folds: Vec<Fold>,
}

impl From<&state_space::StateSpaceMean> for StateSpaceMean {
    fn from(mean: &state_space::StateSpaceMean) -> Self {
        let to_fold = |model: &StateModel| {
            let Parameters { taps, form, weights, bounds, .. } = model.parameters().clone();
            Fold {
                taps: taps
                    .iter()
                    .map(|tap| (tap.input, tap.dead_time, tap.autocorrelation))
                    .collect(),
                dimensions: match form {
                    Form::Tanh { state_count, unit_count } => Some((state_count, unit_count)),
                    Form::Gru => None,
                },
                weights,
                bounds,
            }
        };
        let Simulator { terms, folds } = &*mean.simulator;
        Self { terms: terms.clone(), folds: folds.iter().map(to_fold).collect() }
    }
}

impl TryFrom<StateSpaceMean> for state_space::StateSpaceMean {
    type Error = ValidationError;

    fn try_from(StateSpaceMean { terms, folds }: StateSpaceMean) -> ConversionResult<Self> {
        let to_tap = |(input, dead_time, autocorrelation)| DelayedInput {
            input,
            dead_time,
            autocorrelation,
        };
        let to_model = |Fold { taps, dimensions, weights, bounds }| {
            let taps = taps.into_iter().map(to_tap).collect();
            let form = dimensions.map_or(Form::Gru, |(state_count, unit_count)| Form::Tanh {
                state_count,
                unit_count,
            });
            StateModel::new(Parameters { input_count: terms.len(), taps, form, weights, bounds })
                .map_err(|error| error.to_string())
        };
        let folds = folds.into_iter().map(to_model).collect::<Result<_, _>>()?;
        Ok(Self::new(Simulator { terms, folds }))
    }
}
