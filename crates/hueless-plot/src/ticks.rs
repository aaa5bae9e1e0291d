//! Tick positions and labels for numeric and categorical axes.

use crate::text;

pub(crate) struct Tick {
    pub value: f64,
    pub label: String,
}

/// Generates ticks at a step of 1, 2 or 5 times a power of ten, with at most `max_count` steps.
pub(crate) fn generate_linear(low: f64, high: f64, max_count: usize, min_step: f64) -> Vec<Tick> {
    let target_step = (high / max_count as f64 - low / max_count as f64).max(min_step).min(1e308);
    let decade = 10f64.powf(target_step.log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|digit| digit * decade);
    let step = steps.into_iter().find(|step| *step >= target_step).unwrap_or(10.0 * decade);
    let first = (low / step).ceil();
    let magnitude = low.abs().max(high.abs());
    // Adding `index` also converts negative zero to positive zero.
    let values = (0..=max_count).map(|index| (first + index as f64) * step);
    values.map(|value| Tick { value, label: format_label(value, step, magnitude) }).collect()
}

/// Generates ticks from 10^`low` to 10^`high`.
pub(crate) fn generate_logarithmic(low: f64, high: f64, max_count: usize) -> Vec<Tick> {
    let decades = high - low;
    if decades < 0.8 {
        return generate_linear(10f64.powf(low), 10f64.powf(high).min(f64::MAX), max_count, 0.0);
    }
    let digits: &[f64] = match max_count as f64 / decades {
        3.0.. => &[1.0, 2.0, 5.0],
        2.0.. => &[1.0, 3.0],
        _ => &[1.0],
    };
    let stride = (decades / max_count as f64).ceil() as i32;
    let exponents = (low.floor() as i32..=high as i32).filter(|exponent| exponent % stride == 0);
    let uses_fixed_notation = low > -5.0 && high < 7.0;
    let make_tick = |exponent: i32, digit: f64| {
        let value = digit * 10f64.powi(exponent);
        let decimals = (-exponent).max(0) as usize;
        let label = if uses_fixed_notation {
            format!("{value:.decimals$}")
        } else {
            format!("{digit}e{exponent}")
        };
        Tick { value, label }
    };
    exponents
        .flat_map(|exponent| digits.iter().map(move |digit| make_tick(exponent, *digit)))
        .collect()
}

/// Generates at most `max_count` evenly spaced category ticks, with labels truncated to fit
/// `length`.
pub(crate) fn generate_categorical(names: &[String], max_count: usize, length: f64) -> Vec<Tick> {
    let max_width = (length / (max_count as f64 + 0.2) - text::SMALL_FONT_SIZE)
        .clamp(4.0 * text::SMALL_FONT_SIZE, 160.0);
    let selected = names.iter().enumerate().step_by(names.len().div_ceil(max_count).max(1));
    selected
        .map(|(index, name)| Tick {
            value: index as f64,
            label: text::truncate(name, text::SMALL_FONT_SIZE, max_width),
        })
        .collect()
}

/// Formats `value`, a multiple of `step`, with the fewest digits that distinguish adjacent ticks.
fn format_label(value: f64, step: f64, magnitude: f64) -> String {
    let exponent = |number: f64| (number.abs().log10() + 1e-9).floor();
    if (1e-3..1e7).contains(&magnitude) {
        format!("{value:.*}", -exponent(step) as usize)
    } else if value == 0.0 {
        "0".into()
    } else {
        format!("{value:.*e}", (exponent(value) - exponent(step)).min(16.0) as usize)
    }
}
