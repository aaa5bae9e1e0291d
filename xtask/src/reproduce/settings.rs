//! The settings that every experiment receives.

use super::bounds::first_example::DampedSineStudy;
use anyhow::{Context, Result};
use ml_train::{Decay, Optimizer, Options};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use std::path::Path;
use std::sync::OnceLock;

/// Training without weight decay. Every option is explicit, so that defaults cannot affect results.
pub const UNREGULARIZED: Options<'static> = Options {
    optimizer: Optimizer::LevenbergMarquardt,
    decay: Decay::Fixed(0.0),
    max_iterations: 100,
    tolerance: 1e-4,
    variance_inflation: 1.0,
    callback: None,
};

#[derive(Default)]
pub struct Settings<'a> {
    pub run_count: usize,
    pub seed: u64,
    pub data: Option<&'a Path>,
    pub columns: &'a [String],
    /// Overrides the size of the simulated training sets of Liang and Manry's experiments.
    pub simulated_row_count: Option<usize>,
    /// The cached study that the three damped-sine figures share.
    pub study: OnceLock<DampedSineStudy>,
}

impl Settings<'_> {
    /// Returns the generator of run `run`, which is independent of other runs and of the thread.
    pub fn make_rng(&self, run: usize) -> ChaCha8Rng {
        ml_train::stream(self.seed, run as u64)
    }

    /// Returns the generator of the data that replace `--data`. No run uses its stream.
    pub fn make_synthetic_data_rng(&self) -> ChaCha8Rng {
        self.make_rng(u32::MAX as usize)
    }

    /// Calls `run` once per run, in parallel, and returns the results in order.
    pub fn run_all<T: Send>(
        &self,
        run: impl Fn(&mut ChaCha8Rng) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let run_with_index =
            |index| run(&mut self.make_rng(index)).with_context(|| format!("run {index}"));
        (0..self.run_count).into_par_iter().map(run_with_index).collect()
    }

    /// Returns a sentence that names the data source. `description` describes the `--data` file.
    pub fn describe_source(&self, description: &str) -> String {
        match self.data {
            Some(path) => {
                format!("Data: {}, {description}.", path.file_name().unwrap_or_default().display())
            }
            None => {
                "SIMULATED STAND-IN, not measurements: pass --data FILE for real records.".into()
            }
        }
    }

    pub fn get_or_run_study(&self) -> Result<&DampedSineStudy> {
        if let Some(study) = self.study.get() {
            return Ok(study);
        }
        let study = DampedSineStudy::new(self)?;
        Ok(self.study.get_or_init(|| study))
    }
}
