//! The difference between observed and predicted sums, which measures a change since the fit.

use super::periods::{ALL_ROWS_LABEL, PeriodRows, partition_by_period};
use crate::formatting::{format_number, format_percent};
use crate::model::predictive::check_level;
use crate::{IntervalEstimates, Model, Period, Result, TotalOptions, Warning, require};
use hueless_data::{OrderingReason, Position};
use hueless_table::Table;

/// The result of [`Model::compare`]: one entry per period, and a last entry for all rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The period labels, such as `2017-03`. The last is `all`.
    pub periods: Vec<String>,
    /// The number of rows in each period that have all inputs and at least one output.
    pub row_counts: Vec<usize>,
    /// The results for each output.
    pub outputs: Vec<OutputComparison>,
    /// The confidence level of the intervals.
    pub level: f64,
    /// Warnings about the table.
    pub warnings: Vec<Warning>,
}

/// One output's sums over the rows that have it and all inputs. A period without such rows gives NaN.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OutputComparison {
    /// The output's name.
    pub name: String,
    /// The sums of the observations.
    pub measured: Vec<f64>,
    /// The sums of the fitted means.
    pub expected: Vec<f64>,
    /// `measured` minus `expected`. The intervals include the noise and the error of the fitted mean.
    pub difference: IntervalEstimates,
    /// For calendar periods, the cumulative difference up to the end of each.
    pub cumulative: Option<IntervalEstimates>,
}

fn subtract_estimates(measured: &[f64], expected: &IntervalEstimates) -> IntervalEstimates {
    let [value, low, high] = [&expected.value, &expected.high, &expected.low]
        .map(|sums| measured.iter().zip(sums).map(|(measured, sum)| measured - sum).collect());
    IntervalEstimates { value, low, high }
}

impl Comparison {
    /// Describes the result of `output` over all rows.
    pub fn describe(&self, output: usize) -> String {
        let OutputComparison { name, measured, expected, difference, .. } = &self.outputs[output];
        let last = self.periods.len() - 1;
        let (value, low, high) =
            (difference.value[last], difference.low[last], difference.high[last]);
        if value.is_nan() {
            return format!("{name} has no observation to compare.");
        }
        let percentage = if expected[last] > 0.0 {
            format!(" ({:+.1}%)", 100.0 * value / expected[last])
        } else {
            String::new()
        };
        let conclusion = match (low > 0.0, high < 0.0) {
            (true, _) => "It is significantly higher than expected.",
            (_, true) => "It is significantly lower than expected.",
            _ => "The difference is not significant.",
        };
        format!(
            "{name} sums to {} where {} was expected. The difference is {}{percentage}, with a {} \
             interval from {} to {}. {conclusion}",
            format_number(measured[last]),
            format_number(expected[last]),
            format_number(value),
            format_percent(self.level),
            format_number(low),
            format_number(high)
        )
    }
}

impl Model {
    /// Compares the sums of the observations in `table` with the predicted sums, by period and overall.
    pub fn compare(&self, table: &Table, options: TotalOptions) -> Result<Comparison> {
        check_level(options.level)?;
        let frame = self.build_frame(table, OrderingReason::Sum, true)?;
        let is_observed =
            |position: Position, output: usize| !frame.y[(position.0, output)].is_nan();
        let observed = Vec::from_iter(frame.timeline.positions().filter(|&position| {
            (0..self.output_count()).any(|output| is_observed(position, output))
        }));
        require!(
            !observed.is_empty(),
            "no row has all of the inputs and an output, so there is nothing to compare"
        );
        self.check_sampling_interval(&frame, table.row_count())?;
        let partition = partition_by_period(&frame, &observed, options.by)?;
        let last = partition.len() - 1;
        let is_cumulative = options.by.is_some_and(|by| by != Period::Series);

        let mut outputs = Vec::new();
        let mut cached_sums = None;
        for (output, name) in self.schema.outputs.iter().enumerate() {
            let mut periods = partition.clone();
            for (_, positions) in &mut periods {
                positions.retain(|&position| is_observed(position, output));
            }
            // Outputs that are observed in the same rows share one pass.
            let sums = match cached_sums.take() {
                Some((cached_periods, sums)) if cached_periods == periods => sums,
                _ => self.compute_sums(&frame, &periods, is_cumulative, options.level)?,
            };
            let y = frame.output(output);
            let sum_observations =
                |(_, positions): &PeriodRows| positions.iter().map(|&position| y[position]).sum();
            let mut measured: Vec<f64> = periods.iter().map(sum_observations).collect();
            let mut cumulative_measured =
                Vec::from_iter(measured.iter().scan(0.0, |total, sum| {
                    *total += sum;
                    Some(*total)
                }));
            let mut expected = sums.by_period[output].clone();
            let mut cumulative_expected = sums.cumulative[output].clone();
            if options.by.is_some() {
                measured.push(cumulative_measured[last]);
                cumulative_measured.push(cumulative_measured[last]);
                expected.push_from(&sums.cumulative[output], last);
                cumulative_expected.push_from(&sums.cumulative[output], last);
            }
            (measured.iter_mut().zip(&expected.value))
                .filter(|(_, expected)| expected.is_nan())
                .for_each(|(sum, _)| *sum = f64::NAN);
            outputs.push(OutputComparison {
                name: name.clone(),
                difference: subtract_estimates(&measured, &expected),
                cumulative: is_cumulative
                    .then(|| subtract_estimates(&cumulative_measured, &cumulative_expected)),
                measured,
                expected: expected.value,
            });
            cached_sums = Some((periods, sums));
        }

        let mut warnings = self.collect_sum_warnings(&frame, table.row_count());
        let row_count = frame.timeline.len() - observed.len();
        warnings.extend((row_count > 0).then_some(Warning::MissingOutputs { row_count }));
        let (periods, row_counts) = (partition.into_iter())
            .map(|(label, positions)| (label, positions.len()))
            .chain(options.by.map(|_| (ALL_ROWS_LABEL.to_owned(), observed.len())))
            .unzip();
        Ok(Comparison { periods, row_counts, outputs, level: options.level, warnings })
    }
}
