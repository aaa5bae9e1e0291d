//! The matrices that `crbound` analyses, and the names of their columns.

use super::warnings::{BoundWarning, format_missing_counts};
use crate::{Columns, Diagnostic, Error, Hint, Result, Table};
use crbound::{LagFeature, MIN_ROWS, Past};
use faer::Mat;
use hueless_data::{Frame, Grid, Position, SchemaOptions, find_columns};
use hueless_model::require;
use ml_train::select_rows;

/// A *term* is a column of `x`. A category has several, and so has an input with lag features.
pub struct Dataset {
    pub targets: Vec<String>,
    pub inputs: Vec<String>,
    /// The table column of each input.
    input_columns: Vec<usize>,
    /// The input of each term.
    input_by_term: Vec<usize>,
    /// Rows by targets. It may contain NaN until the rows to analyse are selected.
    pub theta: Mat<f64>,
    /// Rows by terms.
    pub x: Mat<f64>,
    /// With a time column, the steps from each row's predecessor, before rows are selected.
    pub step_deltas: Option<Vec<f64>>,
    /// The duration of one step.
    pub time_step: f64,
    /// The definitions of the trailing terms, if lag features were searched for.
    pub lag_features: Option<Vec<LagFeature>>,
    /// Whether more lag features were significant than the limit allows.
    pub is_lag_limit_reached: bool,
    pub table_row_count: usize,
    /// Whether the options specify a time or a series column.
    pub is_ordered: bool,
    pub diagnostics: Vec<Diagnostic>,
}

impl Dataset {
    pub fn from_table(table: &Table, columns: &Columns) -> Result<Self> {
        let columns = columns.resolve(table)?;
        require!(!columns.inputs.is_empty(), hint = Hint::SpecifyInputs, "there is no input");
        let (schema, frame) = Frame::infer(table, &columns, &SchemaOptions::default())?;
        let complete_count = find_complete_rows(&frame.y).len();
        require!(
            complete_count >= MIN_ROWS,
            "at least {MIN_ROWS} rows must have every input and target, got {complete_count}{}",
            format_missing_counts(&frame.missing_counts)
        );
        let mut diagnostics = Vec::from_iter(frame.warnings.iter().map(Diagnostic::from_tagged));
        if complete_count < table.row_count() {
            diagnostics.push(Diagnostic::from_tagged(&BoundWarning::IncompleteRows {
                row_count: table.row_count() - complete_count,
                missing_counts: frame.missing_counts,
            }));
        }

        // A category with one level has no column in the frame, so it gets a constant term.
        let (input_by_term, frame_columns): (Vec<usize>, Vec<Option<usize>>) =
            (schema.input_terms().enumerate())
                .flat_map(|(input, (_, terms))| {
                    let constant = terms.is_empty().then_some(None);
                    terms.map(Some).chain(constant).map(move |term| (input, term))
                })
                .unzip();
        let positions: Vec<Position> = frame.timeline.positions().collect();
        let grid = Grid::detect(frame.timeline.time_deltas(&positions), schema.has_dates);
        let has_time = !columns.time.is_empty();
        Ok(Self {
            step_deltas: has_time.then(|| frame.timeline.step_deltas(grid, &positions)),
            time_step: grid.step,
            lag_features: None,
            is_lag_limit_reached: false,
            x: Mat::from_fn(positions.len(), frame_columns.len(), |row, term| {
                frame_columns[term].map_or(0.0, |column| frame.x[(row, column)])
            }),
            theta: frame.y,
            input_by_term,
            inputs: schema.inputs.into_iter().map(|input| input.name).collect(),
            targets: schema.outputs,
            table_row_count: table.row_count(),
            is_ordered: has_time || !columns.series.is_empty(),
            input_columns: columns.inputs,
            diagnostics,
        })
    }

    pub fn retain_complete_rows(&mut self) {
        self.retain_rows(&find_complete_rows(&self.theta));
    }

    /// Appends the features of `past` as terms, and retains only the rows where they are defined.
    pub fn add_lag_features(&mut self, past: Past) {
        let row_count = find_complete_rows(&self.theta).len() - past.rows.len();
        if row_count > 0 {
            self.diagnostics
                .push(Diagnostic::from_tagged(&BoundWarning::UnknownLags { row_count }));
        }
        self.retain_rows(&past.rows);
        let unlagged_count = self.x.ncols();
        self.x.resize_with(past.rows.len(), unlagged_count + past.features.len(), |row, term| {
            past.values[(row, term - unlagged_count)]
        });
        for feature in &past.features {
            self.input_by_term.push(self.input_by_term[feature.input]);
        }
        self.lag_features = Some(past.features);
        self.is_lag_limit_reached = !past.is_complete;
    }

    fn retain_rows(&mut self, rows: &[usize]) {
        self.theta = select_rows(self.theta.as_ref(), rows);
        self.x = select_rows(self.x.as_ref(), rows);
    }

    /// Whether `term` is not a lag feature.
    pub fn is_unlagged(&self, term: usize) -> bool {
        term < self.input_by_term.len() - self.lag_features.as_ref().map_or(0, Vec::len)
    }

    /// The name of the input of `term`.
    pub fn input_name(&self, term: usize) -> &str {
        &self.inputs[self.input_by_term[term]]
    }

    /// Whether `term` is the only term of its input.
    pub fn is_only_term(&self, term: usize) -> bool {
        self.list_terms(self.input_by_term[term]).len() == 1
    }

    /// Returns the distinct input names of `terms`, which must be grouped by input.
    pub fn list_input_names(&self, terms: &[usize]) -> Vec<String> {
        let mut names = Vec::from_iter(terms.iter().map(|&term| self.input_name(term).to_owned()));
        names.dedup();
        names
    }

    fn list_terms(&self, input: usize) -> Vec<usize> {
        (0..self.input_by_term.len()).filter(|&term| self.input_by_term[term] == input).collect()
    }

    /// Returns the terms of the inputs `names`. `option` identifies the list in an error message.
    pub fn find_terms(&self, table: &Table, names: &[String], option: &str) -> Result<Vec<usize>> {
        let mut terms = Vec::new();
        for column in find_columns(table, names)? {
            let Some(input) = self.input_columns.iter().position(|&input| input == column) else {
                let name = &table.names()[column];
                return Err(Error::input(format!(
                    "{option} names column \"{name}\", which is not an input"
                )));
            };
            terms.extend(self.list_terms(input));
        }
        Ok(terms)
    }

    /// Returns the terms of each of `named_groups`, followed by one group per remaining input.
    pub fn build_groups(
        &self,
        table: &Table,
        named_groups: &[Vec<String>],
    ) -> Result<Vec<Vec<usize>>> {
        let mut groups: Vec<_> = (named_groups.iter())
            .map(|names| self.find_terms(table, names, "a group"))
            .collect::<Result<_>>()?;
        let grouped_terms = groups.concat();
        let input_groups = (0..self.inputs.len()).map(|input| self.list_terms(input));
        groups.extend(input_groups.filter(|terms| !grouped_terms.contains(&terms[0])));
        Ok(groups)
    }
}

fn find_complete_rows(theta: &Mat<f64>) -> Vec<usize> {
    (0..theta.nrows()).filter(|&row| theta.row(row).is_all_finite()).collect()
}
