//! The series label of each table row.

use crate::{Result, TableRow, Warning};
use hueless_table::{Labels, Table};
use std::collections::BTreeMap;

#[derive(Clone, Debug)]
pub struct SeriesLabels {
    /// The distinct labels. A table without series columns has one series, whose label is empty.
    pub labels: Vec<String>,
    codes: Option<Vec<Option<u32>>>,
}

/// Returns one level for each pair of levels that occurs, such as `north/2`.
fn combine_labels(first: Labels, second: Labels) -> Labels {
    let pairs = first.codes.iter().zip(&second.codes).map(|(a, b)| a.zip(*b));
    let mut codes: BTreeMap<(u32, u32), u32> = BTreeMap::new();
    pairs.clone().flatten().for_each(|pair| _ = codes.insert(pair, 0));
    codes.values_mut().zip(0..).for_each(|(code, index)| *code = index);
    // The escape distinguishes (`a/b`, `c`) from (`a`, `b/c`).
    let format_pair = |&(a, b): &(u32, u32)| {
        format!("{}/{}", first.levels[a as usize], second.levels[b as usize].replace('/', "\\/"))
    };
    Labels::new(
        codes.keys().map(format_pair).collect(),
        pairs.map(|pair| Some(codes[&pair?])).collect(),
    )
}

/// Reads the labels in `column`, with a warning if two of them may be spellings of one label.
pub fn read_labels(table: &Table, column: usize, warnings: &mut Vec<Warning>) -> Result<Labels> {
    let labels = table.labels(column)?;
    warnings.extend(labels.find_similar_levels().map(|(first, second)| Warning::SimilarLabels {
        column: table.names()[column].clone(),
        first: first.into(),
        second: second.into(),
    }));
    Ok(labels)
}

impl SeriesLabels {
    pub fn read(table: &Table, columns: &[usize], warnings: &mut Vec<Warning>) -> Result<Self> {
        let labels = columns.iter().map(|&column| read_labels(table, column, warnings));
        Ok(match labels.collect::<Result<Vec<_>>>()?.into_iter().reduce(combine_labels) {
            Some(Labels { levels, codes, .. }) => Self { labels: levels, codes: Some(codes) },
            None => Self { labels: vec![String::new()], codes: None },
        })
    }

    /// The index into `labels` of `row`, or `None` if its label is missing.
    pub fn index_of(&self, row: TableRow) -> Option<u32> {
        self.codes.as_ref().map_or(Some(0), |codes| codes[row.0])
    }
}
