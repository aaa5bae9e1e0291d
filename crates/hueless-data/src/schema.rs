//! The columns of a model, and the terms that encode them.

use crate::limits::{MAX_INPUTS, MAX_LEVELS};
use crate::{
    Axis, ColumnIndices, Cycle, Encoding, Error, Grid, Harmonic, Input, Result, Term, Warning,
    Zone, find_columns,
};
use hueless_table::{Kind, Table, Times};
use std::ops::Range;

/// In [`SchemaOptions::cumulative`], this name disables the detection of cumulative columns.
pub const NO_CUMULATIVE_COLUMNS: &str = "none";

/// The options that affect how columns are encoded.
#[derive(Clone, Copy, Debug, Default)]
pub struct SchemaOptions<'a> {
    /// Calendar cycles to add as inputs.
    pub cycles: &'a [Cycle],
    /// Numeric inputs to treat as categories.
    pub categories: &'a [String],
    /// Columns to difference. The name `none` disables the check for undeclared ones.
    pub cumulative: &'a [String],
    /// The time zone, such as `Europe/Berlin`.
    pub zone: Option<&'a str>,
    /// The column of row weights.
    pub weights: Option<&'a str>,
}

/// The columns of a model, and their encoding.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    /// The input columns.
    pub inputs: Vec<Input>,
    /// The names of the output columns.
    pub outputs: Vec<String>,
    /// The names of the time columns.
    pub time: Vec<String>,
    /// The names of the series columns.
    pub series: Vec<String>,
    /// The name of the column of row weights.
    pub weights: Option<String>,
    /// The calendar cycles, shortest first.
    pub cycles: Vec<Cycle>,
    /// Whether the times are dates.
    pub has_dates: bool,
    /// The order of day and month in the training table, if it was unambiguous.
    pub date_order: Option<String>,
    /// The time zone of cycles and periods.
    pub zone: Zone,
    /// The inputs and outputs that are differenced.
    pub cumulative_columns: Vec<String>,
    /// The grid of the training rows, with or without outputs. Model format 1 does not store it.
    pub row_grid: Option<Grid>,
}

fn infer_input(table: &Table, column: usize, is_category: bool) -> Result<Input> {
    let name = table.names()[column].clone();
    let encoding = match if is_category { Kind::Text } else { table.kind(column) } {
        Kind::Time => Encoding::Date,
        Kind::Text => {
            let levels = table.labels(column)?.levels;
            if levels.len() > MAX_LEVELS {
                return Err(Error::TooManyLevels { column: name, count: levels.len() });
            }
            Encoding::Category(levels)
        }
        _ => Encoding::Number,
    };
    Ok(Input { name, encoding })
}

impl Schema {
    /// Infers the schema of a training table, except `row_grid`. `times` are its parsed time columns.
    pub(crate) fn infer(
        table: &Table,
        columns: &ColumnIndices,
        times: Option<&Times>,
        options: &SchemaOptions<'_>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let get_name = |&column: &usize| table.names()[column].clone();
        let categories = find_columns(table, options.categories)?;
        let to_input = |&column: &usize| infer_input(table, column, categories.contains(&column));
        let weights = options.weights.map(|name| table.find(name)).transpose()?;
        let (zone, zone_warning) = match (options.zone, times) {
            (Some(name), _) => (Zone::from_name(name)?, None),
            (None, Some(times)) => Zone::infer(times)?,
            (None, None) => (Zone::Unknown, None),
        };
        warnings.extend(zone_warning.filter(|_| !options.cycles.is_empty()));
        let mut cumulative = options.cumulative.to_vec();
        cumulative.retain(|name| name != NO_CUMULATIVE_COLUMNS);
        let schema = Self {
            inputs: columns.inputs.iter().map(to_input).collect::<Result<_>>()?,
            outputs: columns.outputs.iter().map(get_name).collect(),
            time: columns.time.iter().map(get_name).collect(),
            series: columns.series.iter().map(get_name).collect(),
            weights: weights.as_ref().map(get_name),
            cycles: [Cycle::Day, Cycle::Week, Cycle::Year]
                .into_iter()
                .filter(|cycle| options.cycles.contains(cycle))
                .collect(),
            has_dates: times.is_some_and(|times| times.is_calendar),
            date_order: times.and_then(|times| times.format.clone()),
            zone,
            cumulative_columns: find_columns(table, &cumulative)?.iter().map(get_name).collect(),
            row_grid: None,
        };
        schema.validate(options)?;
        Ok(schema)
    }

    fn validate(&self, options: &SchemaOptions<'_>) -> Result<()> {
        for column in &self.cumulative_columns {
            let is_match =
                |input: &Input| input.name == *column && input.encoding == Encoding::Number;
            if !self.outputs.contains(column) && !self.inputs.iter().any(is_match) {
                return Err(Error::UnusedCumulative { column: column.clone() });
            }
        }
        if !self.has_dates && options.zone.is_some() {
            return Err(Error::DatesRequired { feature: "a time zone" });
        }
        if !self.has_dates && !self.cycles.is_empty() {
            return Err(Error::DatesRequired { feature: "a calendar cycle" });
        }
        if self.cycles.is_empty() && self.inputs.is_empty() {
            return Err(Error::NoInputs);
        }
        match self.terms().len() {
            count if count > MAX_INPUTS => Err(Error::TooManyTerms { count }),
            _ => Ok(()),
        }
    }

    /// The columns of the design matrix: the terms of each input, then those of each cycle.
    pub fn terms(&self) -> Vec<Term> {
        let mut terms = Vec::new();
        for (index, input) in self.inputs.iter().enumerate() {
            match input.encoding {
                Encoding::Category(_) => {
                    terms.extend(
                        (1..=input.term_count()).map(|level| Term::Level { input: index, level }),
                    );
                }
                _ => terms.push(Term::Value { input: index }),
            }
        }
        terms.extend(
            self.harmonics().flat_map(|harmonic| [Term::Sine(harmonic), Term::Cosine(harmonic)]),
        );
        terms
    }

    /// The harmonics of all cycles.
    pub fn harmonics(&self) -> impl Iterator<Item = Harmonic> {
        (self.cycles.iter()).flat_map(|&cycle| {
            (1..=cycle.harmonic_count()).map(move |order| Harmonic { cycle, order })
        })
    }

    /// Each input, with the range of its terms.
    pub fn input_terms(&self) -> impl Iterator<Item = (&Input, Range<usize>)> {
        self.inputs.iter().scan(0, |end, input| {
            *end += input.term_count();
            Some((input, *end - input.term_count()..*end))
        })
    }

    /// The column name of `axis` in results.
    pub fn axis_name(&self, axis: Axis) -> &str {
        match axis {
            Axis::Input(input) => &self.inputs[input].name,
            Axis::Cycle(cycle) => cycle.phase_name(),
        }
    }

    /// The encoding of `axis`. The phase of a cycle is a number.
    pub fn encoding(&self, axis: Axis) -> &Encoding {
        if let Axis::Input(input) = axis { &self.inputs[input].encoding } else { &Encoding::Number }
    }

    /// Returns a copy without inputs or cycles, whose frames keep every row that has a time.
    pub fn without_inputs(&self) -> Self {
        Self { inputs: Vec::new(), cycles: Vec::new(), ..self.clone() }
    }

    /// The name of `term`, such as `wind` or `posture=SIT`. A cycle's terms have none.
    pub fn term_name(&self, term: Term) -> Option<String> {
        let input = &self.inputs[term.input()?];
        Some(match term {
            Term::Level { level, .. } => format!("{}={}", input.name, input.levels()[level]),
            _ => input.name.clone(),
        })
    }
}
