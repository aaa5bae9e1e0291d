//! Calendar units and cycles. Durations and local times are in seconds.

use crate::{Choice, ParseChoiceError};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// The length of a day.
pub const DAY: f64 = 86_400.0;
/// The mean length of a Gregorian year.
pub const YEAR: f64 = 365.2425 * DAY;
/// The mean length of a month.
pub const MONTH: f64 = YEAR / 12.0;

/// A calendar cycle whose harmonics become inputs.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[strum(parse_err_ty = ParseChoiceError, parse_err_fn = ParseChoiceError::new::<Self>)]
#[non_exhaustive]
pub enum Cycle {
    /// The time of day.
    Day,
    /// The time of week.
    Week,
    /// The time of year.
    Year,
}

impl Choice for Cycle {
    const OPTION: &'static str = "cycle";
}

impl Cycle {
    /// The period, in seconds.
    pub fn period(self) -> f64 {
        match self {
            Self::Day => DAY,
            Self::Week => 7.0 * DAY,
            Self::Year => YEAR,
        }
    }

    /// The name of the phase, as a column of results.
    pub fn phase_name(self) -> &'static str {
        match self {
            Self::Day => "hour_of_day",
            Self::Week => "day_of_week",
            Self::Year => "day_of_year",
        }
    }

    /// Returns a local time at `phase`: hours since midnight, or days since Monday or 1 January.
    pub fn to_local_time(self, phase: f64) -> f64 {
        match self {
            Self::Day => phase * DAY / 24.0,
            // The Unix epoch is a Thursday.
            Self::Week => (phase + 4.0) * DAY,
            Self::Year => phase * DAY,
        }
    }

    /// The inverse of [`Self::to_local_time`].
    pub fn to_phase(self, local_time: f64) -> f64 {
        let origin = self.to_local_time(0.0);
        (local_time - origin).rem_euclid(self.period()) / (self.to_local_time(1.0) - origin)
    }

    /// The phases at which the cycle's partial effect is tabulated.
    pub fn phase_grid(self) -> Vec<f64> {
        let (step, step_count) = match self {
            Self::Day => (0.5, 48),
            Self::Week => (0.25, 28),
            Self::Year => (10.0, 36),
        };
        (0..=step_count).map(|index| step * f64::from(index)).collect()
    }

    /// The harmonic count. Three harmonics are required to distinguish all seven weekdays.
    pub fn harmonic_count(self) -> usize {
        if self == Self::Week { 3 } else { 2 }
    }
}
