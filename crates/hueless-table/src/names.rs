//! Column lookup by name.

use unicode_normalization::UnicodeNormalization;

use crate::error::{ErrorKind, Result, quote, quote_list};

/// Normalizes the case, whitespace and Unicode form (NFKC) of `name`.
pub(crate) fn normalize_name(name: &str) -> String {
    let collapsed = name.split_whitespace().collect::<Vec<_>>().join(" ");
    if collapsed.is_ascii() { collapsed } else { collapsed.nfkc().collect() }.to_lowercase()
}

pub(crate) fn find_column(names: &[String], name: &str) -> Result<usize> {
    let requested = normalize_name(name);
    let mut matches: Vec<usize> =
        (0..names.len()).filter(|&column| names[column] == name).collect();
    if matches.is_empty() {
        matches
            .extend((0..names.len()).filter(|&column| normalize_name(&names[column]) == requested));
    }
    let requested_name = name.to_owned();
    let name = quote(name);
    let reason = match matches[..] {
        [column] => return Ok(column),
        [] => {
            let suggestion = find_closest_name(names, &requested)
                .map(|closest| format!("; did you mean {}?", quote(closest)));
            let suggestion = suggestion.as_deref().unwrap_or(".");
            format!("no column is named {name}{suggestion} The columns are {}", quote_list(names))
        }
        [first, second, ..] if names[first] == names[second] => {
            format!("{} columns are named {name}; give each its own name", matches.len())
        }
        [first, second, ..] => {
            let [first, second] = [first, second].map(|column| quote(&names[column]));
            format!("{name} could be column {first} or {second}; write the name exactly")
        }
    };
    Err(ErrorKind::ColumnLookup { name: requested_name, reason }.into())
}

fn find_closest_name<'a>(names: &'a [String], requested: &str) -> Option<&'a String> {
    let truncate = |name: &str| normalize_name(name).chars().take(100).collect::<String>();
    let requested = truncate(requested);
    let similarity = |name: &str| {
        strsim::jaro_winkler(&requested, name)
            .max(strsim::normalized_damerau_levenshtein(&requested, name))
    };
    let scored = names.iter().rev().map(|name| (similarity(&truncate(name)), name));
    scored.filter(|pair| pair.0 >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|pair| pair.1)
}
