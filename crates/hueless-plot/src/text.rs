//! Text sanitization, measurement, truncation and wrapping.

/// Font sizes, in pixels.
pub(crate) const SMALL_FONT_SIZE: f64 = 12.0;
pub(crate) const NORMAL_FONT_SIZE: f64 = 13.0;
pub(crate) const LARGE_FONT_SIZE: f64 = 16.0;

/// The height of a line of small or normal text.
pub(crate) const LINE_HEIGHT: f64 = 18.0;

/// Estimates an upper bound on the width of `text`, since the viewer chooses the font.
pub(crate) fn estimate_width(text: &str, size: f64) -> f64 {
    size * text.chars().map(estimate_advance).sum::<f64>()
}

fn estimate_advance(character: char) -> f64 {
    match character {
        ' ' | '.' | ',' | ':' | ';' | 'i' | 'j' | 'l' | 'I' | '\'' => 0.32,
        'f' | 'r' | 't' | '(' | ')' | '-' | '/' => 0.4,
        'm' | 'w' | 'M' | 'W' | '%' | '@' | '…' | '\u{2E80}'.. => 1.0,
        'A'..='Z' => 0.72,
        _ => 0.62,
    }
}

/// XML forbids most control characters even when escaped.
fn sanitize(character: char) -> char {
    match character {
        _ if character.is_whitespace() => ' ',
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        '\u{FFFE}' | '\u{FFFF}' => char::REPLACEMENT_CHARACTER,
        _ => character,
    }
}

/// Sanitizes `text` and truncates it to `max_width`, with an ellipsis if it is too wide.
pub(crate) fn truncate(text: &str, size: f64, max_width: f64) -> String {
    let sanitized: String = text.chars().map(sanitize).collect();
    if estimate_width(&sanitized, size) <= max_width {
        return sanitized;
    }
    let mut used_width = estimate_advance('…');
    let prefix = sanitized.chars().take_while(|character| {
        used_width += estimate_advance(*character);
        used_width * size <= max_width
    });
    prefix.chain(['…']).collect()
}

/// Wraps `text` at word boundaries into lines of at most `max_width`.
pub(crate) fn wrap(text: &str, size: f64, max_width: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace().map(|word| truncate(word, size, max_width)) {
        match lines.last_mut() {
            Some(line) if estimate_width(&format!("{line} {word}"), size) <= max_width => {
                line.extend([" ", &word]);
            }
            _ => lines.push(word),
        }
    }
    lines
}
