//! Fit options as a Python dictionary.

use crate::table::Roles;
use hueless::FitOptions;
use pyo3::prelude::*;

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    method: String,
    hidden: Option<usize>,
    states: Option<usize>,
    order: Option<usize>,
    decay: Option<f64>,
    memory: String,
    cycles: Vec<String>,
    categories: Vec<String>,
    cumulative: Vec<String>,
    zone: Option<String>,
    family: String,
    robust: bool,
    drift: String,
    weights: Option<String>,
    optimizer: String,
    seed: u64,
}

impl Options {
    pub fn into_fit_options(self, roles: Roles) -> hueless::Result<FitOptions> {
        let Self { hidden, states, order, decay, categories, cumulative, zone, seed, .. } = self;
        let cycles = self.cycles.iter().map(|cycle| cycle.parse()).collect::<Result<_, _>>()?;
        let (method, memory, optimizer) =
            (self.method.parse()?, self.memory.parse()?, self.optimizer.parse()?);
        Ok(FitOptions {
            columns: roles.into(),
            read_options: Default::default(),
            method,
            hidden,
            states,
            order,
            decay,
            memory,
            cycles,
            categories,
            cumulative,
            zone,
            optimizer,
            family: self.family.parse()?,
            robust: self.robust,
            drift: self.drift.parse()?,
            weights: self.weights,
            seed,
        })
    }
}

impl From<&FitOptions> for Options {
    fn from(options: &FitOptions) -> Self {
        Self {
            method: options.method.to_string(),
            hidden: options.hidden,
            states: options.states,
            order: options.order,
            decay: options.decay,
            memory: options.memory.to_string(),
            cycles: options.cycles.iter().map(ToString::to_string).collect(),
            categories: options.categories.clone(),
            cumulative: options.cumulative.clone(),
            zone: options.zone.clone(),
            family: options.family.to_string(),
            robust: options.robust,
            drift: options.drift.to_string(),
            weights: options.weights.clone(),
            optimizer: options.optimizer.to_string(),
            seed: options.seed,
        }
    }
}
