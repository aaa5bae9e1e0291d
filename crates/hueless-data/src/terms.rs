//! Input columns, and the terms (columns of the design matrix) that encode them.

use crate::calendar::DAY;
use crate::series::read_labels;
use crate::{Cycle, Result, Warning, read_numbers};
use hueless_table::Table;
use std::borrow::Cow;
use std::f64::consts::TAU;

/// How an input column is converted to terms.
#[derive(Clone, Debug, PartialEq)]
pub enum Encoding {
    /// The value itself.
    Number,
    /// A date, as days since 1970.
    Date,
    /// One indicator for each of these levels after the first.
    Category(Vec<String>),
}

/// An input column.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// The column's name.
    pub name: String,
    /// The column's encoding.
    pub encoding: Encoding,
}

/// One column of the design matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    /// A number or a date.
    Value {
        /// The index of the input.
        input: usize,
    },
    /// The indicator of one level of a category.
    Level {
        /// The index of the input.
        input: usize,
        /// The index of the level.
        level: usize,
    },
    /// The sine of a harmonic.
    Sine(Harmonic),
    /// The cosine of a harmonic.
    Cosine(Harmonic),
}

/// The variable of a partial effect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Axis {
    /// An input, by index.
    Input(usize),
    /// The phase of a cycle.
    Cycle(Cycle),
}

/// One Fourier frequency of a calendar cycle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Harmonic {
    /// The cycle.
    pub cycle: Cycle,
    /// The number of oscillations in each period of `cycle`.
    pub order: usize,
}

impl Harmonic {
    /// The angle in radians at `local_time`.
    pub fn angle(self, local_time: f64) -> f64 {
        let period = self.cycle.period();
        TAU * (self.order as f64 * local_time).rem_euclid(period) / period
    }
}

impl Term {
    /// The input or cycle that this term encodes.
    pub fn axis(self) -> Axis {
        match self {
            Self::Value { input } | Self::Level { input, .. } => Axis::Input(input),
            Self::Sine(harmonic) | Self::Cosine(harmonic) => Axis::Cycle(harmonic.cycle),
        }
    }

    /// Evaluates the term at `axis_value`: a number, a level's index or a cycle's phase.
    pub fn evaluate(self, axis_value: f64) -> f64 {
        match self {
            Self::Value { .. } => axis_value,
            Self::Level { level, .. } => f64::from(level as f64 == axis_value),
            Self::Sine(harmonic) => harmonic.angle(harmonic.cycle.to_local_time(axis_value)).sin(),
            Self::Cosine(harmonic) => {
                harmonic.angle(harmonic.cycle.to_local_time(axis_value)).cos()
            }
        }
    }

    /// The index of the input that this term encodes. A cycle's terms have none.
    pub fn input(self) -> Option<usize> {
        match self {
            Self::Value { input } | Self::Level { input, .. } => Some(input),
            Self::Sine(_) | Self::Cosine(_) => None,
        }
    }
}

impl Input {
    /// The levels of a category. Other inputs have none.
    pub fn levels(&self) -> &[String] {
        if let Encoding::Category(levels) = &self.encoding { levels } else { &[] }
    }

    /// The number of terms that encode this input.
    pub fn term_count(&self) -> usize {
        match &self.encoding {
            Encoding::Category(levels) => levels.len().saturating_sub(1),
            _ => 1,
        }
    }

    /// Reads the value, or the level's index, in each table row. NaN where missing or unknown.
    pub fn read<'a>(
        &self,
        table: &'a Table,
        date_order: Option<&str>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Cow<'a, [f64]>> {
        let column = table.find(&self.name)?;
        Ok(match &self.encoding {
            Encoding::Number => read_numbers(table, column)?,
            Encoding::Date => {
                let times = table.times_with_fallback(&[column], date_order)?;
                times.values.iter().map(|seconds| seconds / DAY).collect()
            }
            Encoding::Category(levels) => {
                let labels = read_labels(table, column, warnings)?;
                let find_level = |label: &String| levels.iter().position(|level| level == label);
                let level_indices: Vec<_> = labels.levels.iter().map(find_level).collect();
                if let Some(code) = level_indices.iter().position(Option::is_none) {
                    let level = labels.levels[code].clone();
                    warnings.push(Warning::UnknownLevel { column: self.name.clone(), level });
                }
                (labels.codes.iter())
                    .map(|code| code.and_then(|code| level_indices[code as usize]))
                    .map(|index| index.map_or(f64::NAN, |index| index as f64))
                    .collect()
            }
        })
    }
}
