//! The text and tables of a fit's method: the noise model, cross-validation and residual tests.

use super::{OutputDetails, Summary};
use crate::formatting::{format_count, format_number};
use std::iter::once;

const MAX_PRINTED_LAGS: usize = 6;
const MAX_PRINTED_COEFFICIENTS: usize = 4;
/// The significance level at which the whitened residuals are reported as autocorrelated.
const SIGNIFICANCE_LEVEL: f64 = 0.01;

impl Summary {
    /// Describes the noise model and the effective sample size of `output`.
    pub fn describe_noise(&self, output: usize) -> String {
        let (noise, details) = (&self.noise, &self.details[output]);
        let std_dev = format_number(noise.sigma[output][output].sqrt());
        let model = match (&noise.phi, &noise.time_constant, &noise.white_share) {
            (_, Some(time_constants), Some(white_fractions)) => format!(
                "continuous-time AR(1) with time constant {}, plus white noise ({:.0}% of the \
                 variance); standard deviation {std_dev}",
                self.format_time(time_constants[output]),
                100.0 * white_fractions[output],
            ),
            (Some(phi), ..) if !phi.is_empty() => {
                let coefficients = phi.iter().take(MAX_PRINTED_COEFFICIENTS);
                format!(
                    "AR({}) with phi = {}{}; innovation standard deviation {std_dev}",
                    phi.len(),
                    Vec::from_iter(coefficients.map(|lag| format!("{:.4}", lag[output])))
                        .join(", "),
                    if phi.len() > MAX_PRINTED_COEFFICIENTS { ", ..." } else { "" }
                )
            }
            _ => format!("white, standard deviation {std_dev}"),
        };
        format!(
            "Noise: {model}. Effective sample size {} of {}.",
            format_number(details.effective_rows).trim_end_matches(".0"),
            format_count(details.rows, "observation")
        )
    }

    /// Describes the whiteness test, the log-likelihood and why fitting ended.
    pub fn describe_convergence(&self) -> String {
        let test = &self.whiteness;
        format!(
            "The whitened residuals {} ({} {} on {} degrees of freedom, p = {}). Log-likelihood \
             {:.3}. Stopped because {}.",
            self.describe_whiteness(),
            if self.outputs.len() == 1 { "Ljung-Box" } else { "Hosking" },
            format_number(test.statistic),
            test.df,
            format_number(test.p_value),
            self.log_likelihood,
            self.stop_reason,
        )
    }

    fn describe_whiteness(&self) -> String {
        if self.whiteness.p_value >= SIGNIFICANCE_LEVEL {
            return "show no significant autocorrelation".into();
        }
        let max_autocorrelation = (self.details.iter())
            .flat_map(|details| &details.whitened_autocorrelations)
            .fold(0.0, |max, value| value.abs().max(max));
        format!("are still autocorrelated, by up to {max_autocorrelation:.2}")
    }
}

impl OutputDetails {
    /// Returns the table of each compared model's RMSE and stacking weight, with a header row.
    pub fn tabulate_cross_validation(&self) -> Vec<Vec<String>> {
        let format_weight = |weight: f64| {
            if weight > 0.0 { format!("{:.0}%", 100.0 * weight) } else { String::new() }
        };
        let rows = self.comparison.iter().map(|score| {
            vec![score.model.clone(), format_number(score.error), format_weight(score.weight)]
        });
        let header = ["Model", "cross-validated RMSE", "stacking weight"];
        once(header.map(String::from).to_vec()).chain(rows).collect()
    }

    pub(super) fn tabulate_autocorrelations(&self) -> Vec<Vec<String>> {
        let lag_count = self.raw_autocorrelations.len().min(MAX_PRINTED_LAGS);
        let format_row = |name: &str, values: &[f64]| {
            let cells = values.iter().take(lag_count).map(|value| format!("{value:.2}"));
            once(name.to_owned()).chain(cells).collect()
        };
        let lags = (1..=lag_count).map(|lag| lag.to_string());
        vec![
            once("Autocorrelation at lag".to_owned()).chain(lags).collect(),
            format_row("residuals", &self.raw_autocorrelations),
            format_row("whitened residuals", &self.whitened_autocorrelations),
        ]
    }
}
