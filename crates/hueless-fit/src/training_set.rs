//! The training rows of a fit, with their standardization and grid.

use crate::target::Target;
use faer::{Mat, MatRef};
use hueless_data::{Frame, Grid, Position, Schema, Term};
use hueless_model::formatting::format_count;
use hueless_model::model::encoder::{
    CHUNK_ROWS, DelayedTerm, Encoder, EncoderState, project_features,
};
use hueless_model::stats::{mean, sample_indices};
use hueless_model::{FitOptions, Result, Warning, limits, require};
use ml_train::{Data, Standardizer};
use noise_ar::Sampling;
use rayon::prelude::*;
use std::ops::Range;

/// Standardized columns that differ by less than this in every row are duplicates.
const DUPLICATE_TOLERANCE: f64 = 1e-6;

pub struct TrainingSet<'a> {
    pub schema: &'a Schema,
    pub frame: &'a Frame,
    /// The term in each column of the frame.
    pub terms: Vec<Term>,
    /// The terms that are neither constant nor duplicates.
    pub distinct_terms: Vec<usize>,
    /// The positions that have an output, and a positive weight if rows have weights.
    pub observed_positions: Vec<Position>,
    /// The harmonic mean of the row weights: the weight of a row with the mean noise variance.
    pub reference_weight: f64,
    /// The grid of `observed_positions`.
    pub grid: Grid,
    /// An encoder without input dynamics.
    pub encoder: Encoder,
    pub output_scales: Vec<Standardizer>,
    pub warnings: Vec<Warning>,
}

/// Returns an error if the `row_count` observations of `output` are too few for `options`.
fn check_row_count(
    schema: &Schema,
    frame: &Frame,
    output: usize,
    row_count: usize,
    options: &FitOptions,
) -> Result<()> {
    let name = &schema.outputs[output];
    let order = options.order.unwrap_or(0);
    let missing: Vec<_> = (frame.missing_counts.iter())
        .map(|(column, missing_count)| {
            format!("\"{column}\" in {}", format_count(*missing_count, "row"))
        })
        .collect();
    let cause = if missing.is_empty() {
        String::new()
    } else {
        format!(" (empty: {})", missing.join(", "))
    };
    require!(
        row_count >= limits::MIN_ROWS,
        "\"{name}\" and all inputs are present together in {}, and a fit needs at least {}{cause}",
        format_count(row_count, "row"),
        limits::MIN_ROWS
    );
    require!(
        order + 2 <= row_count,
        "an AR order of {order} needs more rows than the {row_count} that \"{name}\" has"
    );
    let weight_count = (options.hidden.unwrap_or(0) + 1) * (frame.x.ncols() + 2) - 1;
    require!(
        options.decay != Some(0.0) || weight_count < row_count,
        "without decay, the {row_count} rows of \"{name}\" cannot determine {weight_count} weights"
    );
    Ok(())
}

impl<'a> TrainingSet<'a> {
    pub fn new(schema: &'a Schema, frame: &'a Frame, options: &FitOptions) -> Result<Self> {
        let timeline = &frame.timeline;
        let has_output =
            |position: &Position| frame.y.row(position.0).iter().any(|value| !value.is_nan());
        let mut observed: Vec<Position> = timeline.positions().filter(has_output).collect();
        let row_grid = schema.row_grid.filter(|_| observed.len() == timeline.len());
        let grid = row_grid.unwrap_or_else(|| timeline.detect_grid_at(&observed, schema.has_dates));
        let order = options.order.unwrap_or(0);
        require!(
            grid.is_regular || order <= 1,
            "the times are uneven, so the noise is AR(1) in continuous time and order must be at most 1, got {order}"
        );
        let terms = schema.terms();
        let had_observations = !observed.is_empty();
        observed.retain(|&position| {
            frame.weights.as_ref().is_none_or(|weights| weights[position] > 0.0)
        });
        require!(
            !had_observations || !observed.is_empty(),
            "every row's weight is zero or missing"
        );
        let reference_weight = (frame.weights.as_ref()).map_or(1.0, |weights| {
            mean(observed.iter().map(|&position| weights[position].recip())).recip()
        });

        let mut output_scales = Vec::new();
        for output in 0..schema.outputs.len() {
            let column = frame.output(output);
            let values =
                observed.iter().map(|&position| column[position]).filter(|value| !value.is_nan());
            check_row_count(schema, frame, output, values.clone().count(), options)?;
            output_scales.push(Standardizer::from_values(values));
        }
        let fit_scale = |term: usize| {
            let column = frame.term(term);
            Standardizer::from_values(observed.iter().map(|&position| column[position]))
        };
        // Inputs may be sampled far more often than the outputs.
        let input_step = if observed.len() == timeline.len() {
            grid.step
        } else {
            Grid::detect(
                timeline.time_deltas(&Vec::from_iter(timeline.positions())),
                schema.has_dates,
            )
            .step
        };
        let encoder = Encoder {
            scales: (0..terms.len()).into_par_iter().map(fit_scale).collect(),
            step: input_step,
            delayed_terms: Vec::new(),
            filtered_terms: Vec::new(),
            time_constants: Vec::new(),
            simulators: Vec::new(),
        };
        let mut set = Self {
            schema,
            frame,
            terms,
            distinct_terms: Vec::new(),
            observed_positions: observed,
            reference_weight,
            grid,
            encoder,
            output_scales,
            warnings: Vec::new(),
        };
        set.find_distinct_terms();
        Ok(set)
    }

    /// Whether the standardized terms `a` and `b` are equal, up to their sign.
    fn are_duplicate_terms(&self, a: usize, b: usize) -> bool {
        let standardize = |term: usize, position: Position| {
            self.encoder.scales[term].standardize(self.frame.term(term)[position])
        };
        [1.0, -1.0].iter().any(|sign| {
            (self.observed_positions.iter()).all(|&position| {
                (standardize(a, position) - sign * standardize(b, position)).abs()
                    < DUPLICATE_TOLERANCE
            })
        })
    }

    fn find_distinct_terms(&mut self) {
        for term in 0..self.terms.len() {
            let name = self.term_name(term);
            if self.encoder.scales[term].is_constant() {
                self.warnings.extend(name.map(|input| Warning::ConstantInput { input }));
            } else if let Some(&original) = self
                .distinct_terms
                .iter()
                .find(|&&original| self.are_duplicate_terms(original, term))
            {
                let names = name.zip(self.term_name(original));
                self.warnings.extend(
                    names.map(|(input, original)| Warning::DuplicateInput { input, original }),
                );
            } else {
                self.distinct_terms.push(term);
            }
        }
        let single_level_inputs = self.schema.inputs.iter().filter(|input| input.term_count() == 0);
        self.warnings.extend(
            single_level_inputs.map(|input| Warning::ConstantInput { input: input.name.clone() }),
        );
    }

    /// The name of `term`, unless it belongs to a cycle.
    pub fn term_name(&self, term: usize) -> Option<String> {
        self.schema.term_name(self.terms[term])
    }

    /// Whether `term` comes from an input column, and not from a calendar cycle.
    pub fn is_measured(&self, term: usize) -> bool {
        self.terms[term].input().is_some()
    }

    /// Each distinct term, without a delay filter.
    pub fn unlagged_inputs(&self) -> Vec<DelayedTerm> {
        self.distinct_terms.iter().copied().map(DelayedTerm::identity).collect()
    }

    pub fn count_observations(&self, output: usize) -> usize {
        let column = self.frame.output(output);
        self.observed_positions.iter().filter(|&&position| !column[position].is_nan()).count()
    }

    /// Builds the target of `outputs`, at the observed positions that have one of them.
    pub fn build_target(&self, outputs: &[usize]) -> Target {
        let y = &self.frame.y;
        let has_output =
            |position: &Position| outputs.iter().any(|&output| !y[(position.0, output)].is_nan());
        let positions: Vec<Position> =
            self.observed_positions.iter().copied().filter(has_output).collect();
        let standardize = |row: usize, column: usize| {
            self.output_scales[outputs[column]].standardize(y[(positions[row].0, outputs[column])])
        };
        Target {
            outputs: outputs.to_vec(),
            y: Mat::from_fn(positions.len(), outputs.len(), standardize),
            weights: (self.frame.weights.as_ref()).map(|weights| {
                positions
                    .iter()
                    .map(|&position| weights[position] / self.reference_weight)
                    .collect()
            }),
            positions: positions.into(),
        }
    }

    /// The mean length of a series' observed rows, in the encoder's steps.
    pub fn steps_per_series(&self) -> f64 {
        let time_deltas = self.frame.timeline.time_deltas(&self.observed_positions);
        let series_count = time_deltas.filter(|elapsed| elapsed.is_infinite()).count();
        self.observed_positions.len() as f64 / series_count as f64 * self.grid.step
            / self.encoder.step
    }

    /// Returns at most `max_count` of the observed positions, spread evenly.
    pub fn sample_positions(&self, max_count: usize) -> Vec<Position> {
        let indices = sample_indices(self.observed_positions.len(), max_count);
        indices.into_iter().map(|index| self.observed_positions[index]).collect()
    }

    /// Returns the standardized and filtered `inputs` (columns) at `positions` (rows).
    pub fn encode_inputs(&self, inputs: &[DelayedTerm], positions: &[Position]) -> Mat<f64> {
        let lags = inputs.iter().copied().filter(|lag| !lag.is_identity()).collect();
        let encoder = Encoder { delayed_terms: lags, ..self.encoder.clone() };
        let combinations: Vec<_> = inputs.iter().map(|&lag| encoder.to_projection(lag)).collect();
        project_features(&combinations, encoder.encode(self.frame, positions).as_ref())
    }

    /// Calls `visit` with the index range and the features of each chunk of the ascending `positions`.
    pub fn for_each_chunk(
        &self,
        encoder: &Encoder,
        positions: &[Position],
        mut visit: impl FnMut(Range<usize>, MatRef<'_, f64>),
    ) {
        let mut state = EncoderState::default();
        let mut span_start = Position(0);
        for (index, chunk) in positions.chunks(CHUNK_ROWS).enumerate() {
            let span = span_start..Position(chunk[chunk.len() - 1].0 + 1);
            span_start = span.end;
            visit(
                index * CHUNK_ROWS..index * CHUNK_ROWS + chunk.len(),
                encoder.encode_span(&mut state, self.frame, span, chunk).as_ref(),
            );
        }
    }

    /// Builds training data from `target` and its design matrix `x`.
    pub fn build_data(&self, target: &Target, x: Mat<f64>) -> Result<Data> {
        let step_deltas = self.frame.timeline.step_deltas(self.grid, &target.positions.raw);
        let data = Data::new(
            x,
            target.y.clone(),
            Sampling::from_time_deltas(step_deltas, target.outputs.len())?,
        )?;
        Ok(match &target.weights {
            Some(weights) => data.with_row_weights(&weights.raw)?,
            None => data,
        })
    }

    /// Builds training data from `target`, with `inputs` as the design matrix.
    pub fn build_input_data(&self, target: &Target, inputs: &[DelayedTerm]) -> Result<Data> {
        self.build_data(target, self.encode_inputs(inputs, &target.positions.raw))
    }
}
