//! The base learners of an ensemble. To add one, implement [`Learner`] and list it in [`PHASES`].

mod context;
mod linear;
mod mlp;
mod random_features;
mod state_space;
mod trees;

pub use context::{Candidate, LearnerContext};

use crate::config::Mechanism;
use crate::decision::{check_preconditions, enter_stage};
use hueless_model::Result;
use rayon::prelude::*;

/// The stage that the progress callback reports while learners run.
pub const STAGE_NAME: &str = "cross-validating the base models";

trait Learner: Sync {
    /// The name of its stage in the log.
    fn name(&self) -> &'static str;

    /// The switch that disables it, if it has one.
    fn mechanism(&self) -> Option<Mechanism>;

    /// Cross-validates its candidates, of which there may be none. `previous` are the candidates of
    /// the earlier phases.
    fn fit_candidates(
        &self,
        task: &LearnerContext<'_>,
        previous: &[Candidate],
    ) -> Result<Vec<Candidate>>;
}

/// The learners of one phase run in parallel. The linear models come first, because others start from
/// them. The state-space models come last, because the others show whether they are worth their cost.
const PHASES: [&[&dyn Learner]; 3] = [
    &[&linear::LinearLearner],
    &[&mlp::MlpLearner, &random_features::RandomFeaturesLearner, &trees::TreeLearner],
    &[&state_space::StateSpaceLearner, &linear::LogLinearLearner],
];

/// Cross-validates the candidates of every learner.
pub fn fit_candidates(task: &LearnerContext<'_>) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for learners in PHASES {
        let run_learner = |learner: &&dyn Learner| {
            let is_enabled = learner
                .mechanism()
                .is_none_or(|mechanism| task.context.config.is_enabled(mechanism));
            if !check_preconditions(learner.name(), [("its switch", is_enabled)]) {
                return Ok(Vec::new());
            }
            enter_stage!("learner", name = learner.name());
            learner.fit_candidates(task, &candidates)
        };
        let results: Vec<_> = learners.par_iter().map(run_learner).collect::<Result<_>>()?;
        candidates.extend(results.into_iter().flatten());
    }
    Ok(candidates)
}
