//! Parses one cell as a number, in any common locale.

use crate::short_decimal;

/// The character between a number's integer and fractional parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DecimalSeparator {
    Point,
    Comma,
}

/// What a number's text implies about the decimal separator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NumberFormat {
    /// `12`: no information.
    NoSeparator,
    /// `1.5`, `1,5` or `1,234,567`: only this decimal separator is possible.
    Unambiguous(DecimalSeparator),
    /// `1.234` or `1,234`: either decimal, as the parsed value assumes, or a thousands separator.
    Ambiguous(DecimalSeparator),
    /// Not a number.
    NotNumeric,
}

impl NumberFormat {
    pub const COUNT: usize = 6;

    pub fn index(self) -> usize {
        match self {
            Self::Unambiguous(decimal_separator) => decimal_separator as usize,
            Self::Ambiguous(decimal_separator) => 2 + decimal_separator as usize,
            Self::NoSeparator => 4,
            Self::NotNumeric => 5,
        }
    }
}

/// Parses `cell`. Infinities are accepted so that the caller can report them; NaN is rejected.
#[inline(always)]
pub(crate) fn parse(cell: &str) -> Option<(f64, NumberFormat)> {
    // Branch-free sign handling, because signs are unpredictable.
    let is_negative = cell.starts_with('-');
    let digits = &cell.as_bytes()[usize::from(is_negative)..];
    let Some(magnitude) = short_decimal::parse(digits)
        .or_else(|| fast_float2::parse(digits).ok())
        .filter(|_| !matches!(digits[0], b'+' | b'-'))
    else {
        return parse_localized(cell);
    };
    let point = short_decimal::find_point(digits);
    let number_format = if digits.len() == point + 4 && could_be_thousands(digits, b'.') {
        NumberFormat::Ambiguous(DecimalSeparator::Point)
    } else if point < 8 || digits.contains(&b'.') {
        NumberFormat::Unambiguous(DecimalSeparator::Point)
    } else {
        NumberFormat::NoSeparator
    };
    let value = f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63);
    (!value.is_nan()).then_some((value, number_format))
}

/// Converts a [`NumberFormat::Ambiguous`] value whose separator turns out to group thousands.
pub(crate) fn reinterpret_as_thousands(value: f64) -> f64 {
    (value * 1000.0).round()
}

#[inline]
fn could_be_thousands(digits: &[u8], decimal_separator: u8) -> bool {
    let [b'1'..=b'9', integer_digits @ .., candidate, a, b, c] = digits else {
        return false;
    };
    *candidate == decimal_separator
        && integer_digits.len() <= 2
        && integer_digits.iter().chain([a, b, c]).all(u8::is_ascii_digit)
}

fn parse_localized(cell: &str) -> Option<(f64, NumberFormat)> {
    if cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false") {
        return Some((f64::from(cell.len() == 4), NumberFormat::NoSeparator));
    }
    if cell.trim_start_matches('-') == "∞" {
        return Some((f64::INFINITY, NumberFormat::NoSeparator));
    }
    let negated = cell
        .strip_prefix(['-', '−', '–'])
        .or_else(|| cell.strip_suffix('-'))
        .or_else(|| cell.strip_prefix('(')?.strip_suffix(')'));
    let digits = negated.or_else(|| cell.strip_prefix('+')).unwrap_or(cell);
    if digits.ends_with(',') {
        return None;
    }
    let (value, number_format) = if could_be_thousands(digits.as_bytes(), b',') {
        (parse_unsigned(digits, ',')?, NumberFormat::Ambiguous(DecimalSeparator::Comma))
    } else if could_be_thousands(digits.as_bytes(), b'.') {
        (parse_unsigned(digits, '.')?, NumberFormat::Ambiguous(DecimalSeparator::Point))
    } else if !digits.contains(['.', ',']) {
        (parse_unsigned(digits, '.')?, NumberFormat::NoSeparator)
    } else if let Some(value) = parse_unsigned(digits, ',') {
        (value, NumberFormat::Unambiguous(DecimalSeparator::Comma))
    } else {
        (parse_unsigned(digits, '.')?, NumberFormat::Unambiguous(DecimalSeparator::Point))
    };
    Some((if negated.is_some() { -value } else { value }, number_format))
}

/// Parses digits with `decimal_separator` and any consistent separator between groups of three.
fn parse_unsigned(text: &str, decimal_separator: char) -> Option<f64> {
    let mut buffer = [0; 64];
    let mut length = 0;
    let (mut group_len, mut group_separator, mut in_integer_part) = (0, None, true);
    for character in text.chars() {
        let byte = match character {
            '0'..='9' => {
                group_len += 1;
                character as u8
            }
            '.' | ',' | ' ' | '\'' | '’' | '\u{a0}' | '\u{202f}' | '\u{2009}'
                if character != decimal_separator =>
            {
                let is_valid_group = match group_separator.replace(character) {
                    None => (1..=3).contains(&group_len) && buffer[0] != b'0',
                    Some(previous) => previous == character && group_len == 3,
                };
                (is_valid_group && in_integer_part).then_some(())?;
                group_len = 0;
                continue;
            }
            _ if in_integer_part && group_separator.is_some() && group_len != 3 => return None,
            '+' | '-' if !in_integer_part => character as u8,
            '−' if !in_integer_part => b'-',
            'e' | 'E' => b'e',
            // Fortran exponent. Without a fraction, `3D4` is more likely an identifier.
            'd' | 'D' if !in_integer_part => b'e',
            _ if character == decimal_separator => b'.',
            _ => return None,
        };
        in_integer_part &= byte.is_ascii_digit();
        *buffer.get_mut(length)? = byte;
        length += 1;
    }
    if in_integer_part && group_separator.is_some() && group_len != 3 {
        return None;
    }
    fast_float2::parse(&buffer[..length]).ok()
}
