//! Formats the library's error hints in terms of command-line options.

use hueless::{Error, Hint, ReadHint};

fn format_read_hint(hint: &ReadHint) -> Option<String> {
    let text = match hint {
        ReadHint::Missing(cell) => {
            let cell = String::from_iter(cell.chars().take(60));
            &format!(
                "correct it, or pass --na {cell:?} if it marks a missing value. If it marks a value below a detection limit, that biases the fit"
            )
        }
        ReadHint::Sentinel(sentinel) => &format!(
            "pass --na {sentinel} if it marks a missing value, or --na none if it is a valid value"
        ),
        ReadHint::Censored(cell) => &format!(
            "replace it with a number, or exclude the column with --exclude. --na {cell:?} would drop the censored rows, which biases the fit"
        ),
        ReadHint::PlainNumbers => {
            "write plain numbers, exclude the column with --exclude, or list it in both -x and --category"
        }
        ReadHint::TimeFormat => {
            "--time-format accepts day-first, month-first, year-first, unix, unix-ms, unix-us, unix-ns, excel, number, or a pattern such as \"%d/%m/%Y %H:%M\", and --na accepts a token for a missing time"
        }
        ReadHint::DateOrder(first, second) => {
            &format!("pass --time-format {first} or --time-format {second}")
        }
        ReadHint::Sheet => "select one with --sheet",
        ReadHint::Encoding => {
            "specify the file's encoding, as in --encoding windows-1252, or save it as UTF-8"
        }
        ReadHint::Layout => {
            "specify the header with --header-line, or the delimiter with --delimiter"
        }
        _ => return None,
    };
    Some(text.into())
}

fn format_hint(hint: &Hint) -> Option<String> {
    let text = match hint {
        Hint::SpecifyOutputs => "specify at least one with -y",
        Hint::SpecifyInputs => "specify the inputs with -x",
        Hint::SpecifyInputsOrCycle => "specify inputs with -x, or add --cycle",
        Hint::ExcludeColumn(_) => "exclude it with --exclude, or specify the inputs with -x",
        Hint::SpecifySeries => {
            "if the file contains several time series, specify the column that identifies them with --series"
        }
        Hint::SpecifyDates => {
            "fit with a --time column of dates; for Unix time, add --time-format unix, unix-ms, unix-us or unix-ns"
        }
        Hint::UseSteadyState => "--steady predicts the steady state, which needs no time column",
        Hint::DeclareMissing => "if it marks a missing value, pass it to --na",
        Hint::SpecifyZone => "fit with --zone, or use the time format of the training data",
        Hint::DeclareCumulative(name) => &format!(
            "pass --cumulative {name:?} to fit its differences, or --cumulative none to use it unchanged"
        ),
        Hint::Read(hint) => return format_read_hint(hint),
        _ => return None,
    };
    Some(text.into())
}

/// Formats `error` followed by its hint, if any.
pub fn format_error(error: &Error) -> String {
    match error.hint().and_then(format_hint) {
        Some(hint) => format!("{error}; {hint}"),
        None => error.to_string(),
    }
}
