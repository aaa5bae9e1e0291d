//! The Markdown table of the ablation study.

use crate::scores::Scores;

pub const HEADER: &str = "\
| Disabled | MSE ratio | Worst MSE ratio | Interval score ratio | Forecast MSE ratio | Coverage | Fit time ratio | Cases changed |
|---|--:|--:|--:|--:|--:|--:|--:|";

/// Formats the row that compares each case's `scores` with its `default_scores`.
pub fn format_row(label: &str, scores: &[Scores], default_scores: &[Scores]) -> String {
    let case_count = scores.len();
    let pairs = || scores.iter().zip(default_scores);
    let compute_ratios = |metric: fn(&Scores) -> f64| {
        pairs().map(move |(ablated, default)| metric(ablated) / metric(default))
    };
    let compute_geometric_mean =
        |metric| (compute_ratios(metric).map(f64::ln).sum::<f64>() / case_count as f64).exp();
    format!(
        "| {label} | {:.3} | {:.3} | {:.3} | {:.3} | {:.3} | {:.2} | {} of {case_count} |",
        compute_geometric_mean(|scores| scores.mse),
        compute_ratios(|scores| scores.mse).fold(0.0, f64::max),
        compute_geometric_mean(|scores| scores.interval_score),
        compute_geometric_mean(|scores| scores.forecast_mse),
        scores.iter().map(|scores| scores.coverage).sum::<f64>() / case_count as f64,
        compute_geometric_mean(|scores| scores.fit_seconds),
        pairs().filter(|(ablated, default)| ablated.result_hash != default.result_hash).count(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn row_has_geometric_mean_ratios() {
        let default = Scores {
            mse: 2.0,
            coverage: 0.9,
            interval_score: 1.0,
            forecast_mse: 1.0,
            fit_seconds: 4.0,
            result_hash: 0,
        };
        let ablated = Scores {
            mse: 8.0,
            coverage: 0.7,
            interval_score: 9.0,
            forecast_mse: 16.0,
            fit_seconds: 1.0,
            result_hash: 1,
        };
        let row = format_row("trend", &[default, ablated], &[default; 2]);
        insta::assert_snapshot!(row, @"| trend | 2.000 | 4.000 | 3.000 | 4.000 | 0.800 | 0.50 | 1 of 2 |");
    }
}
