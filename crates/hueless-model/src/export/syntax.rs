//! Formats numbers and strings as C source.

use crate::model::encoder::Projection;
use std::fmt::Debug;

/// Returns the C string literal of `text`. Escaping `?` prevents trigraphs.
fn format_string_literal(text: &str) -> String {
    let escape_byte = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape_byte).collect::<String>())
}

/// Returns the definition of a constant array. C has no empty arrays, so a zero is appended.
pub fn format_array(
    element_type: &str,
    name: &str,
    values: impl IntoIterator<Item = impl Debug>,
) -> String {
    let elements: String = values.into_iter().map(|value| format!("{value:?}, ")).collect();
    let options = textwrap::Options::new(100)
        .initial_indent("    ")
        .subsequent_indent("    ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let body = textwrap::fill(&(elements + "0"), options);
    format!("static const {element_type} {name}[] = {{\n{body}\n}};\n")
}

/// Returns the definition of a null-terminated array of `strings`.
pub fn format_string_array<'a>(name: &str, strings: impl Iterator<Item = &'a String>) -> String {
    let elements = strings.map(|text| format!("    {},\n", format_string_literal(text)));
    format!("const char *const {name}[] = {{\n{}    0\n}};\n", String::from_iter(elements))
}

/// An integer array and a floating-point array, which the C code reads sequentially.
#[derive(Default)]
pub struct PackedTables {
    /// Counts and indices.
    pub layout: Vec<usize>,
    pub parameters: Vec<f64>,
}

impl PackedTables {
    /// Appends the length and the columns of `projection` to `layout`, and its weights to `parameters`.
    pub fn push_projection(&mut self, projection: &Projection) {
        self.layout.push(projection.weights.len());
        self.layout.extend(projection.columns());
        self.parameters.extend(projection.weights.iter().map(|(_, weight)| weight));
    }

    /// Returns the definitions of `hueless_{name}_layout` and `hueless_{name}_parameters`.
    pub fn to_source(&self, name: &str) -> String {
        format_array("int", &format!("hueless_{name}_layout"), &self.layout)
            + &format_array("double", &format!("hueless_{name}_parameters"), &self.parameters)
    }
}
