#![doc = include_str!("../README.md")]

use std::ops::{Bound, RangeBounds};

/// An argument that violates a function's precondition.
///
/// In every variant, `name` is the parameter or an expression of it, such as `x.nrows()`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ArgumentError {
    /// A size differs from the one that the other arguments imply.
    #[error("{name} must be {expected}, got {actual}")]
    SizeMismatch {
        /// The size's name.
        name: &'static str,
        /// The size that the other arguments imply.
        expected: usize,
        /// The size provided.
        actual: usize,
    },
    /// A count or an index is outside its range.
    #[error("{name} must be {}, got {value}", format_range(*min, *max))]
    OutOfRange {
        /// The parameter.
        name: &'static str,
        /// The value provided.
        value: usize,
        /// The minimum valid value.
        min: usize,
        /// The maximum valid value, if there is one.
        max: Option<usize>,
    },
    /// A number is invalid.
    #[error("{name} must be {expected}, got {value}")]
    InvalidValue {
        /// The parameter.
        name: &'static str,
        /// The value provided.
        value: f64,
        /// The condition that it violates.
        expected: &'static str,
    },
    /// An element of a sequence is invalid.
    #[error("{name}[{index}] must be {expected}, got {value}")]
    InvalidElement {
        /// The parameter.
        name: &'static str,
        /// The index of the first invalid element.
        index: usize,
        /// That element.
        value: f64,
        /// The condition that it violates.
        expected: &'static str,
    },
    /// An entry of a matrix is invalid.
    #[error("{name}[({row}, {column})] must be {expected}, got {value}")]
    InvalidEntry {
        /// The parameter.
        name: &'static str,
        /// The row of the first invalid entry, in column-major order.
        row: usize,
        /// Its column.
        column: usize,
        /// That entry.
        value: f64,
        /// The condition that it violates.
        expected: &'static str,
    },
}

fn format_range(min: usize, max: Option<usize>) -> String {
    max.map_or_else(|| format!("at least {min}"), |max| format!("in {min}..={max}"))
}

/// Returns [`ArgumentError::SizeMismatch`] unless `actual == expected`.
pub fn check_size(name: &'static str, expected: usize, actual: usize) -> Result<(), ArgumentError> {
    if actual == expected {
        return Ok(());
    }
    Err(ArgumentError::SizeMismatch { name, expected, actual })
}

/// Returns [`ArgumentError::OutOfRange`] unless `range` contains `value`.
pub fn check_range(
    name: &'static str,
    value: usize,
    range: impl RangeBounds<usize>,
) -> Result<(), ArgumentError> {
    if range.contains(&value) {
        return Ok(());
    }
    let min = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let max = match range.end_bound() {
        Bound::Included(&end) => Some(end),
        Bound::Excluded(&end) => Some(end.saturating_sub(1)),
        Bound::Unbounded => None,
    };
    Err(ArgumentError::OutOfRange { name, value, min, max })
}

/// Returns [`ArgumentError::InvalidValue`] unless `is_valid(value)`. `expected` describes `is_valid`.
pub fn check_value(
    name: &'static str,
    value: f64,
    expected: &'static str,
    is_valid: impl FnOnce(f64) -> bool,
) -> Result<(), ArgumentError> {
    if is_valid(value) {
        return Ok(());
    }
    Err(ArgumentError::InvalidValue { name, value, expected })
}

/// Returns [`ArgumentError::InvalidElement`] for the first of `values` that fails `is_valid`.
pub fn check_elements(
    name: &'static str,
    values: impl IntoIterator<Item = f64>,
    expected: &'static str,
    is_valid: impl Fn(f64) -> bool,
) -> Result<(), ArgumentError> {
    match find_invalid(values, is_valid) {
        Some((index, value)) => Err(ArgumentError::InvalidElement { name, index, value, expected }),
        None => Ok(()),
    }
}

/// Returns [`ArgumentError::InvalidEntry`] for the first entry of `columns` that fails `is_valid`.
pub fn check_entries<'a>(
    name: &'static str,
    columns: impl IntoIterator<Item: IntoIterator<Item = &'a f64>>,
    expected: &'static str,
    is_valid: impl Fn(f64) -> bool,
) -> Result<(), ArgumentError> {
    for (column, values) in columns.into_iter().enumerate() {
        if let Some((row, value)) = find_invalid(values.into_iter().copied(), &is_valid) {
            return Err(ArgumentError::InvalidEntry { name, row, column, value, expected });
        }
    }
    Ok(())
}

fn find_invalid(
    values: impl IntoIterator<Item = f64>,
    is_valid: impl Fn(f64) -> bool,
) -> Option<(usize, f64)> {
    values.into_iter().enumerate().find(|&(_, value)| !is_valid(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_name_parameter_and_value() {
        let columns = [[1.0, 2.0], [3.0, f64::INFINITY]];
        let cases = [
            (check_size("y.nrows()", 3, 2), "y.nrows() must be 3, got 2"),
            (check_range("output", 4, 0..4), "output must be in 0..=3, got 4"),
            (check_range("row_count", 1, 2..), "row_count must be at least 2, got 1"),
            (check_value("rate", -1.0, "positive", |x| x > 0.0), "rate must be positive, got -1"),
            (
                check_entries("x", &columns, "finite", f64::is_finite),
                "x[(1, 1)] must be finite, got inf",
            ),
        ];
        for (result, expected) in cases {
            assert_eq!(result.unwrap_err().to_string(), expected);
        }
    }

    #[test]
    fn valid_arguments_pass() {
        assert_eq!(check_size("y.nrows()", 3, 3), Ok(()));
        assert_eq!(check_range("output", 3, 0..4), Ok(()));
        assert_eq!(check_elements("x", [0.0, 1.0], "finite", f64::is_finite), Ok(()));
    }
}
