//! Option values that have the same spelling on the command line, in Python and in JSON.

use strum::VariantNames;

/// An enum whose variants are the values of one option.
pub trait Choice: VariantNames {
    /// The option's name.
    const OPTION: &'static str;
}

/// A string that is not one of a [`Choice`]'s values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{option} must be one of {}, got \"{value}\"", expected.join(", "))]
#[non_exhaustive]
pub struct ParseChoiceError {
    /// The option's name.
    pub option: &'static str,
    /// The valid values.
    pub expected: &'static [&'static str],
    /// The string provided.
    pub value: String,
}

impl ParseChoiceError {
    /// Creates the error for `value`. This is the `parse_err_fn` of each choice's `EnumString`.
    pub fn new<T: Choice>(value: &str) -> Self {
        Self { option: T::OPTION, expected: T::VARIANTS, value: value.into() }
    }
}
