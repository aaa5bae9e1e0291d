//! Error measures, Monte Carlo averages and assertions.

use hueless::{IntervalEstimates, Model};
use proptest::test_runner::{Config, RngSeed};
use rayon::prelude::*;

/// A score, or a struct of scores that is averaged field by field.
pub trait Average: Copy + Send {
    fn average(samples: Vec<Self>) -> Self;
}

impl Average for f64 {
    fn average(samples: Vec<Self>) -> Self {
        mean(samples)
    }
}

/// Defines a struct that implements [`Average`]. A field without a type is an `f64`.
macro_rules! define_scores {
    ($(#[$attribute:meta])* $name:ident { $($field:ident),+ $(,)? }) => {
        define_scores!($(#[$attribute])* $name { $($field: f64),+ });
    };
    ($(#[$attribute:meta])* $name:ident { $($field:ident: $field_type:ty),+ $(,)? }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name {
            $(pub $field: $field_type),+
        }

        impl Average for $name {
            fn average(samples: Vec<Self>) -> Self {
                Self { $($field: Average::average(samples.iter().map(|sample| sample.$field).collect())),+ }
            }
        }
    };
}
pub(crate) use define_scores;

define_scores! {
    /// The mean squared error of point estimates, and the coverage of their intervals.
    FitScores { mse, coverage }
}

define_scores! {
    /// The scores of an effect's 95% confidence interval.
    EffectScores { coverage, half_width }
}

/// Averages the scores of `simulate` over the seeds `0..seed_count`.
pub fn mean_over_seeds<T: Average>(
    seed_count: u64,
    simulate: impl Fn(u64) -> T + Sync + Send,
) -> T {
    T::average((0..seed_count).into_par_iter().map(simulate).collect())
}

/// Returns the configuration of a deterministic property test.
pub fn make_proptest_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.into_iter().collect();
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn compute_mse(actual: &[f64], expected: &[f64]) -> f64 {
    mean(actual.iter().zip(expected).map(|(actual, expected)| (actual - expected).powi(2)))
}

/// Returns the fraction of `values` that lie within their interval.
pub fn compute_coverage(intervals: &IntervalEstimates, values: &[f64]) -> f64 {
    mean(values.iter().enumerate().map(|(row, &value)| f64::from(intervals.contains(row, value))))
}

/// Returns 95% minus three binomial standard errors for `seed_count` trials.
pub fn compute_min_coverage(seed_count: u64) -> f64 {
    0.95 - 3.0 * (0.95 * 0.05 / seed_count as f64).sqrt()
}

pub fn score_estimates(estimates: &IntervalEstimates, expected: &[f64]) -> FitScores {
    FitScores {
        mse: compute_mse(&estimates.value, expected),
        coverage: compute_coverage(estimates, expected),
    }
}

pub fn score_effect(model: &Model, input: &str, true_slope: f64) -> EffectScores {
    let effect = model.summary().effects.iter().find(|effect| effect.input == input).unwrap();
    EffectScores {
        coverage: f64::from((effect.lo..=effect.hi).contains(&true_slope)),
        half_width: (effect.hi - effect.lo) / 2.0,
    }
}

/// Returns the codes of the warnings of the fit.
pub fn list_warning_codes(model: &Model) -> Vec<&str> {
    model.summary().diagnostics.iter().map(|diagnostic| diagnostic.code.as_str()).collect()
}

pub fn has_warning(model: &Model, code: &str) -> bool {
    list_warning_codes(model).contains(&code)
}

/// Compares elementwise with an absolute `tolerance`. NaN equals NaN.
#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual - expected).abs() <= tolerance || (actual.is_nan() && expected.is_nan()),
            "index {index}: expected {expected} ± {tolerance}, got {actual}"
        );
    }
}

/// Replaces each number in `text` with `#` and rewraps its paragraphs to one sentence
/// per line, so that a snapshot of a new fit does not depend on the platform's rounding.
pub fn mask_numbers(text: impl std::fmt::Display) -> String {
    let mask_word = |word: &str| {
        let number =
            word.trim_start_matches(['(', '-', '±']).trim_end_matches([')', '%', '.', ',', ';']);
        if number.parse::<f64>().is_ok() {
            word.replace(number, "#").replace('-', "")
        } else {
            word.into()
        }
    };
    let format_paragraph = |paragraph: &str| {
        Vec::from_iter(paragraph.split_whitespace().map(mask_word)).join(" ").replace(". ", ".\n")
    };
    Vec::from_iter(text.to_string().split("\n\n").map(format_paragraph)).join("\n\n")
}
