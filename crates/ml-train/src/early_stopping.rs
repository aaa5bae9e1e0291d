//! Early stopping: trains all folds in lockstep until the validation error stops decreasing.

use crate::Error;
use rayon::prelude::*;

/// A model being trained on one fold.
pub trait FoldTrainer: Send {
    /// The snapshot that is saved at the best round.
    type Model: Send;

    /// Trains for one round. Returns false if training had already ended.
    fn train_round(&mut self) -> Result<bool, Error>;

    /// Returns a snapshot of the model, and its sum of squared errors on the held-out rows.
    fn evaluate(&mut self) -> (Self::Model, f64);
}

/// The early stopping criteria.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EarlyStopping {
    /// The maximum number of rounds.
    pub max_rounds: usize,
    /// The number of consecutive rounds over which the improvement is measured.
    pub window_rounds: usize,
    /// Training stops once the held-out error improves by at most this fraction in `window_rounds`.
    pub min_relative_improvement: f64,
}

/// The models at the round with the lowest held-out error.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EarlyStoppingResult<M> {
    /// One model per fold.
    pub models: Vec<M>,
    /// The geometric mean of the folds' sums of squared errors. An arithmetic mean would be
    /// dominated by a single unpredictable block.
    pub error: f64,
    /// The number of rounds that `models` were trained for.
    pub round_count: usize,
}

impl<M> EarlyStoppingResult<M> {
    /// Creates a result from its fields.
    pub fn new(models: Vec<M>, error: f64, round_count: usize) -> Self {
        Self { models, error, round_count }
    }

    fn from_evaluations(evaluations: Vec<(M, f64)>, round_count: usize) -> Self {
        let (models, sums_of_squares): (Vec<M>, Vec<f64>) = evaluations.into_iter().unzip();
        let log_sums: Vec<f64> =
            sums_of_squares.into_iter().filter(|&sum| sum != 0.0).map(f64::ln).collect();
        let mean = log_sums.iter().sum::<f64>() / log_sums.len() as f64;
        Self { models, error: if log_sums.is_empty() { 0.0 } else { mean.exp() }, round_count }
    }
}

impl EarlyStopping {
    /// Trains `folds`. All stop at the same round, which limits leakage from a validation block
    /// into the model that is evaluated on it.
    pub fn run<T: FoldTrainer>(
        &self,
        folds: &mut [T],
    ) -> Result<EarlyStoppingResult<T::Model>, Error> {
        let mut best = EarlyStoppingResult::from_evaluations(
            folds.par_iter_mut().map(T::evaluate).collect(),
            0,
        );
        let mut best_errors = vec![best.error];
        for round in 1..=self.max_rounds {
            let train_round = |fold: &mut T| Ok((fold.train_round()?, fold.evaluate()));
            let (has_trained, evaluations): (Vec<bool>, _) = folds
                .par_iter_mut()
                .with_max_len(1)
                .map(train_round)
                .collect::<Result<_, Error>>()?;
            let current = EarlyStoppingResult::from_evaluations(evaluations, round);
            if current.error < best.error {
                best = current;
            }
            best_errors.push(best.error);
            let is_stalled = round >= self.window_rounds
                && best.error
                    >= (1.0 - self.min_relative_improvement)
                        * best_errors[round - self.window_rounds];
            if is_stalled || !has_trained.contains(&true) {
                break;
            }
        }
        Ok(best)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct ScriptedTrainer {
        errors: &'static [f64],
        round: usize,
    }

    impl FoldTrainer for ScriptedTrainer {
        type Model = usize;

        fn train_round(&mut self) -> Result<bool, Error> {
            self.round += 1;
            Ok(true)
        }

        fn evaluate(&mut self) -> (usize, f64) {
            (self.round, self.errors[self.round])
        }
    }

    #[test]
    fn selects_by_geometric_mean_and_stops_on_plateau() {
        let mut folds = [
            ScriptedTrainer { errors: &[8.0, 4.0, 1.0, 2.0, 2.0, 0.0], round: 0 },
            ScriptedTrainer { errors: &[50.0, 80.0, 100.0, 90.0, 60.0, 0.0], round: 0 },
        ];
        let early_stopping =
            EarlyStopping { max_rounds: 5, window_rounds: 2, min_relative_improvement: 0.01 };
        let result = early_stopping.run(&mut folds).unwrap();
        assert_eq!((result.models, result.round_count, folds[0].round), (vec![2, 2], 2, 4));
        assert!((result.error - 10.0).abs() < 1e-12, "{}", result.error);
    }
}
