//! Formats the library's error hints in terms of Python arguments.

use hueless::{Error, Hint, ReadHint};

fn format_read_hint(hint: &ReadHint) -> Option<&'static str> {
    Some(match hint {
        ReadHint::Missing(_) | ReadHint::Sentinel(_) => {
            "correct it, or replace it with NaN if it is missing"
        }
        ReadHint::Censored(_) => {
            "replace it with a number, or drop the column. NaN would drop the censored rows, which biases the fit"
        }
        ReadHint::PlainNumbers => "convert the column to numbers, or list it in `category`",
        ReadHint::TimeFormat | ReadHint::DateOrder(..) => {
            "convert the times to datetimes, as with `pandas.to_datetime`"
        }
        ReadHint::Sheet | ReadHint::Encoding | ReadHint::Layout => {
            "check how the data were read into the frame"
        }
        _ => return None,
    })
}

fn format_hint(hint: &Hint) -> Option<&'static str> {
    Some(match hint {
        Hint::SpecifyOutputs => "pass at least one in y",
        Hint::SpecifyInputs => "select the columns of X",
        Hint::SpecifyInputsOrCycle => "pass inputs in X, or set `cycle`",
        Hint::ExcludeColumn(_) => "drop it from X",
        Hint::SpecifySeries => {
            "if the rows come from several time series, label them with `series`"
        }
        Hint::SpecifyDates => "fit with datetimes as `time`",
        Hint::UseSteadyState => "pass `time`, or `steady=True` for the steady state",
        Hint::DeclareMissing => "if it marks a missing value, replace it with NaN",
        Hint::SpecifyZone => "fit with `zone`, or remove the time zone from these times",
        Hint::DeclareCumulative(_) => {
            "set cumulative= to its name to fit its differences, or to \"none\" to use it unchanged"
        }
        Hint::Read(hint) => return format_read_hint(hint),
        _ => return None,
    })
}

/// Formats `error` followed by its hint, if any.
pub fn format_error(error: &Error) -> String {
    match error.hint().and_then(format_hint) {
        Some(hint) => format!("{error}; {hint}"),
        None => error.to_string(),
    }
}
