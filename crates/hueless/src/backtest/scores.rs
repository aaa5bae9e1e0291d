//! The scores of a backtest, and their printed form.

use crate::formatting::{
    format_count, format_number, format_percent, write_paragraph, write_table,
};
use crate::{Diagnostic, IntervalEstimates, Result};
use hueless_model::require;
use hueless_model::stats::{mean, root_mean_square};
use serde::Serialize;
use std::fmt;
use std::iter::once;

/// The scores of one method on one output. An error is the prediction minus the observation.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BacktestScore {
    /// The output's name.
    pub output: String,
    /// `hueless`, `linear`, a naive baseline, or the name of a column of external predictions.
    pub method: String,
    /// The number of rows that have an observation and a prediction by every method.
    pub rows: usize,
    /// The root mean squared error.
    pub rmse: f64,
    /// The mean absolute error.
    pub mae: f64,
    /// The mean error.
    pub bias: f64,
    /// The coefficient of determination.
    pub r2: f64,
    /// `rmse` divided by the mean observation.
    pub cv_rmse: f64,
    /// `bias` divided by the mean observation.
    pub nmbe: f64,
    /// The fraction of observations inside their prediction interval, if the method has intervals.
    pub coverage: Option<f64>,
}

/// The summary of a backtest. `Display` gives the text that the command line prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BacktestSummary {
    /// The number of test blocks.
    pub folds: usize,
    /// The forecast horizon in steps, or `None` for predictions from the inputs alone.
    pub horizon: Option<usize>,
    /// The confidence level of the intervals.
    pub level: f64,
    /// The scores, grouped by output. The model's score is the first of each group.
    pub scores: Vec<BacktestScore>,
    /// The messages of `diagnostics`.
    pub warnings: Vec<String>,
    /// The warnings, with their codes and values.
    pub diagnostics: Vec<Diagnostic>,
}

/// Scores the named `methods` on the rows that all of them predict. A method without intervals has
/// empty `low` and `high`.
pub fn score_methods(
    output: &str,
    observations: &[f64],
    methods: &[(String, IntervalEstimates)],
) -> Result<Vec<BacktestScore>> {
    let is_complete = |&row: &usize| {
        !observations[row].is_nan()
            && methods.iter().all(|(_, predictions)| !predictions.value[row].is_nan())
    };
    let rows = Vec::from_iter((0..observations.len()).filter(is_complete));
    require!(
        !rows.is_empty(),
        "no test row has an observation of \"{output}\" and a prediction by every method"
    );
    let observed_mean = mean(rows.iter().map(|&row| observations[row]));
    let std_dev = root_mean_square(rows.iter().map(|&row| observations[row] - observed_mean));
    let score_method = |(method, predictions): &(String, IntervalEstimates)| {
        let errors = rows.iter().map(|&row| predictions.value[row] - observations[row]);
        let (rmse, bias) = (root_mean_square(errors.clone()), mean(errors.clone()));
        let is_covered = |&row: &usize| predictions.contains(row, observations[row]);
        BacktestScore {
            output: output.into(),
            method: method.clone(),
            rows: rows.len(),
            rmse,
            mae: mean(errors.map(f64::abs)),
            bias,
            r2: 1.0 - (rmse / std_dev).powi(2),
            cv_rmse: rmse / observed_mean,
            nmbe: bias / observed_mean,
            coverage: (!predictions.low.is_empty())
                .then(|| mean(rows.iter().map(is_covered).map(f64::from))),
        }
    };
    Ok(methods.iter().map(score_method).collect())
}

impl BacktestSummary {
    /// Serializes the summary as one JSON object.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a summary has only string keys")
    }

    /// Iterates over the scores of each output.
    pub fn iter_outputs(&self) -> impl Iterator<Item = &[BacktestScore]> {
        self.scores.chunk_by(|a, b| a.output == b.output)
    }

    /// Describes the splits and the kind of prediction.
    pub fn describe_method(&self) -> String {
        let prediction_kind = match self.horizon {
            Some(steps) => format!("forecast {} ahead", format_count(steps, "step")),
            None => "predicted from its inputs alone".into(),
        };
        format!(
            "Rolling-origin evaluation on {} in time order. Each block after the first was \
             {prediction_kind}, by a model fitted to all earlier rows.",
            format_count(self.folds + 1, "block")
        )
    }

    /// Compares the model with its best baseline. `scores` is an item of [`Self::iter_outputs`].
    pub fn describe_scores(&self, scores: &[BacktestScore]) -> String {
        let model = &scores[0];
        let baseline = scores[1..].iter().min_by(|a, b| a.rmse.total_cmp(&b.rmse)).unwrap_or(model);
        let ratio = if model.rmse == baseline.rmse { 1.0 } else { model.rmse / baseline.rmse };
        format!(
            "On {} of {}, the RMSE is {}. That is {:.0}% {} than that of the best baseline, {}. The \
             coverage of the {} prediction intervals is {:.1}%.",
            format_count(model.rows, "row"),
            model.output,
            format_number(model.rmse),
            100.0 * (ratio - 1.0).abs(),
            if ratio <= 1.0 { "lower" } else { "higher" },
            baseline.method,
            format_percent(self.level),
            100.0 * model.coverage.unwrap_or(0.0)
        )
    }

    /// Returns the table of one output's `scores`, with a header row.
    pub fn tabulate_scores(scores: &[BacktestScore]) -> Vec<Vec<String>> {
        let format_fraction = |fraction: f64| {
            if fraction.is_finite() { format!("{:.1}%", 100.0 * fraction) } else { String::new() }
        };
        let format_row = |score: &BacktestScore| {
            vec![
                score.method.clone(),
                format_number(score.rmse),
                format_number(score.mae),
                format_number(score.bias),
                format!("{:.3}", score.r2),
                format_fraction(score.cv_rmse),
                format_fraction(score.nmbe),
                score.coverage.map_or_default(format_fraction),
            ]
        };
        let header = ["Method", "RMSE", "MAE", "bias", "R²", "CV(RMSE)", "NMBE", "coverage"];
        once(header.map(String::from).to_vec()).chain(scores.iter().map(format_row)).collect()
    }
}

impl fmt::Display for BacktestSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for scores in self.iter_outputs() {
            write_paragraph(formatter, "", &self.describe_scores(scores))?;
            writeln!(formatter)?;
            write_table(formatter, &Self::tabulate_scores(scores), 1)?;
            writeln!(formatter)?;
        }
        write_paragraph(formatter, "", &self.describe_method())?;
        self.warnings
            .iter()
            .try_for_each(|warning| write_paragraph(formatter, "Warning: ", warning))
    }
}
