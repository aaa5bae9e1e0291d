//! Fits one case under one configuration, and scores its test rows.

use crate::cases::Case;
use anyhow::{Result, ensure};
use hueless_fit::{AutoFitConfig, fit_with_config};
use hueless_model::{Control, FitOptions, ForecastOptions, IntervalEstimates, PredictOptions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

const CONFIDENCE_LEVEL: f64 = 0.95;

/// The test scores of one case, averaged over its outputs. Several outputs must share one scale.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scores {
    /// The MSE of `predict`.
    pub mse: f64,
    /// The fraction of observations inside their prediction interval.
    pub coverage: f64,
    /// The mean interval score of the prediction intervals.
    pub interval_score: f64,
    /// The MSE of one-step forecasts.
    pub forecast_mse: f64,
    pub fit_seconds: f64,
    /// A hash of the predictions, forecasts, intervals and effects. The saved model's bytes would
    /// also change with the list of rejected candidates.
    pub result_hash: u64,
}

/// Returns the interval's width, plus 2/α times the distance of `observation` outside it.
fn compute_interval_score(low: f64, high: f64, observation: f64) -> f64 {
    let distance = (low - observation).max(observation - high).max(0.0);
    high - low + 2.0 / (1.0 - CONFIDENCE_LEVEL) * distance
}

fn hash_estimates(estimates: &IntervalEstimates, hasher: &mut DefaultHasher) {
    let values = [&estimates.value, &estimates.low, &estimates.high].into_iter().flatten();
    values.for_each(|value| value.to_bits().hash(hasher));
}

pub fn score_case(case: &Case, config: &AutoFitConfig) -> Result<Scores> {
    let options = FitOptions { columns: case.columns.clone(), ..FitOptions::default() };
    let start = Instant::now();
    let model = fit_with_config(&case.training_table, &options, config, Control::default())?;
    let mut scores = Scores { fit_seconds: start.elapsed().as_secs_f64(), ..Scores::default() };

    // The table includes the training rows, so that the filters are warmed up at the first test row.
    let table = &case.table;
    let level = CONFIDENCE_LEVEL;
    let prediction = model.predict(table, PredictOptions { level, steady: false })?;
    let forecast = model.forecast(table, ForecastOptions { level, horizon: 1 })?;

    let mut hasher = DefaultHasher::new();
    serde_json::to_string(&model.summary().effects)?.hash(&mut hasher);
    // Every configuration is scored on the same rows: those with an observation and all inputs.
    let read_column = |name: &String| table.numbers(table.find(name)?);
    let inputs = case.columns.inputs.iter().map(read_column).collect::<Result<Vec<_>, _>>()?;
    for (output, name) in case.columns.outputs.iter().enumerate() {
        let observations = read_column(name)?;
        let is_complete =
            |&row: &usize| inputs.iter().chain([&observations]).all(|column| !column[row].is_nan());
        let test_rows = case.training_table.row_count()..table.row_count();
        let test_rows = Vec::from_iter(test_rows.filter(is_complete));
        ensure!(!test_rows.is_empty(), "output {name:?} has no complete test row");
        let weight = 1.0 / (test_rows.len() * case.columns.outputs.len()) as f64;
        let (predicted, forecast) =
            (&prediction.outputs[output].observation, &forecast.outputs[output]);
        for row in test_rows {
            let (y, low, high) = (observations[row], predicted.low[row], predicted.high[row]);
            scores.mse += weight * (predicted.value[row] - y).powi(2);
            scores.coverage += weight * f64::from((low..=high).contains(&y));
            scores.interval_score += weight * compute_interval_score(low, high, y);
            scores.forecast_mse += weight * (forecast.value[row] - y).powi(2);
        }
        hash_estimates(predicted, &mut hasher);
        hash_estimates(forecast, &mut hasher);
    }
    let errors = [scores.mse, scores.interval_score, scores.forecast_mse];
    ensure!(errors.iter().all(|error| error.is_finite()), "a score is not finite: {scores:?}");
    Ok(Scores { result_hash: hasher.finish(), ..scores })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_score_penalizes_both_tails() {
        for (observation, expected) in [(0.5, 22.0), (2.0, 2.0), (4.0, 42.0)] {
            let actual = compute_interval_score(1.0, 3.0, observation);
            assert!((actual - expected).abs() < 1e-9, "expected {expected}, got {actual}");
        }
    }
}
