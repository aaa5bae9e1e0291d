//! Recognition of missing values.

use crate::number_parser::{self, NumberFormat};

const DEFAULT_TOKENS: [&str; 21] = [
    "", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "none", "nil", "missing", "\\n",
    "?", ".", "..", "-", "--", "---", "–", "—",
];

#[inline]
fn is_default_token(cell: &str) -> bool {
    // Spreadsheet errors are localized: `#NAME?`, `#DIV/0!`, `#WERT!`, `#NV`.
    let is_error = |name: &str| {
        ["N/A", "NV", "N/D", "N/B"].iter().any(|token| token.eq_ignore_ascii_case(name))
            || name.ends_with(['!', '?']) && !name.contains(' ')
    };
    cell.strip_prefix('#').is_some_and(is_error)
        || cell.len() <= 7 && DEFAULT_TOKENS.iter().any(|token| token.eq_ignore_ascii_case(cell))
}

/// The missing-value tokens of `ReadOptions::na`, in addition to the defaults.
#[derive(Clone, Debug, Default)]
pub(crate) struct MissingTokens {
    tokens: Vec<String>,
    numbers: Vec<f64>,
    pub skips_sentinel_check: bool,
}

impl MissingTokens {
    pub fn new(tokens: &[String]) -> Self {
        let mut missing = Self::default();
        for token in tokens.iter().map(|token| token.trim()) {
            match number_parser::parse(token) {
                _ if token.eq_ignore_ascii_case("none") => missing.skips_sentinel_check = true,
                Some((number, number_format))
                    if number_format
                        != NumberFormat::Ambiguous(number_parser::DecimalSeparator::Comma) =>
                {
                    missing.numbers.push(number)
                }
                _ => missing.tokens.push(token.into()),
            }
        }
        missing
    }

    /// Disables sentinel detection, which is unreliable on a small number of rows.
    pub fn without_sentinel_check(self) -> Self {
        Self { skips_sentinel_check: true, ..self }
    }

    /// Whether `cell` equals a non-numeric token of `ReadOptions::na`.
    #[inline]
    pub fn is_declared(&self, cell: &str) -> bool {
        self.tokens.iter().any(|token| token.eq_ignore_ascii_case(cell))
    }

    #[inline]
    pub fn matches_number(&self, number: f64) -> bool {
        !self.numbers.is_empty() && self.numbers.contains(&number)
    }

    #[inline]
    pub fn matches(&self, cell: &str) -> bool {
        is_default_token(cell)
            || self.is_declared(cell)
            || !self.numbers.is_empty()
                && number_parser::parse(cell).is_some_and(|(number, _)| self.matches_number(number))
    }
}
