//! A small weighted sample of the inputs, whose averages approximate those over all rows.

use crate::training_set::TrainingSet;
use faer::linalg::solvers::Solve;
use faer::{Col, Mat, MatRef, Side};
use hueless_data::{Axis, Term};
use hueless_model::stats::{mean, sample_indices};

/// Half of the step of a central difference, in standard deviations.
const FINITE_DIFFERENCE_STEP: f64 = 0.01;
/// The sample rows that each calibrated input requires.
const ROWS_PER_CALIBRATED_INPUT: usize = 8;
/// This ridge penalty limits the reweighting where inputs are collinear or binary.
const CALIBRATION_RIDGE: f64 = 0.1;

pub fn is_binary_term(set: &TrainingSet<'_>, term: usize) -> bool {
    let (scale, values) = (set.encoder.scales[term], set.frame.term(term));
    set.observed_positions
        .iter()
        .all(|&position| [scale.min, scale.max].contains(&values[position]))
}

pub struct WeightedSample {
    pub x: Mat<f64>,
    pub weights: Col<f64>,
}

impl WeightedSample {
    /// Samples at most `max_rows` rows of `population`. The weights match each input's mean and mean
    /// square (calibration weighting), so the average of a linear function is exact.
    pub fn new(population: MatRef<'_, f64>, max_rows: usize) -> Self {
        let x = ml_train::select_rows(population, &sample_indices(population.nrows(), max_rows));
        let row_count = x.nrows();
        let moment_count = 2 * x.ncols().min(row_count / ROWS_PER_CALIBRATED_INPUT);
        let get_power = |x: MatRef<'_, f64>, row: usize, moment: usize| {
            x[(row, moment / 2)].powi(1 + moment as i32 % 2)
        };
        let compute_moments = |x: MatRef<'_, f64>| {
            Col::from_fn(moment_count, |moment| {
                mean((0..x.nrows()).map(|row| get_power(x, row, moment)))
            })
        };
        let sample_moments = compute_moments(x.as_ref());
        let centered = Mat::from_fn(row_count, moment_count, |row, moment| {
            get_power(x.as_ref(), row, moment) - sample_moments[moment]
        });
        let gram = centered.transpose() * &centered
            + Mat::<f64>::identity(moment_count, moment_count) * CALIBRATION_RIDGE;
        let adjustment = gram.llt(Side::Lower).map_or_else(
            |_| Col::zeros(row_count),
            |factor| &centered * factor.solve(sample_moments - compute_moments(population)),
        );
        Self { weights: Col::full(row_count, 1.0 / row_count as f64) - adjustment, x }
    }

    /// Returns the rows with `axis` set to `get_axis_value(row)`.
    pub fn set_axis(
        &self,
        set: &TrainingSet<'_>,
        axis: Axis,
        get_axis_value: impl Fn(usize) -> f64,
    ) -> Mat<f64> {
        let mut x = self.x.clone();
        for (column, &term) in x.col_iter_mut().zip(&set.distinct_terms) {
            if set.terms[term].axis() == axis {
                let encode = |row| {
                    set.encoder.scales[term]
                        .standardize(set.terms[term].evaluate(get_axis_value(row)))
                };
                column.iter_mut().enumerate().for_each(|(row, entry)| *entry = encode(row));
            }
        }
        x
    }

    /// Returns the rows before and after a change in `term`, and that change in the input's units.
    pub fn perturb_term(&self, set: &TrainingSet<'_>, term: usize) -> ([Mat<f64>; 2], f64) {
        let scale = set.encoder.scales[term];
        let set_value = |value: f64| self.set_axis(set, set.terms[term].axis(), |_| value);
        match set.terms[term] {
            Term::Level { level, .. } => ([0.0, level as f64].map(set_value), 1.0),
            Term::Value { .. } if is_binary_term(set, term) => {
                ([scale.min, scale.max].map(set_value), scale.max - scale.min)
            }
            _ => {
                let get_step = |column: usize| {
                    f64::from(set.distinct_terms[column] == term) * FINITE_DIFFERENCE_STEP
                };
                let shift = |sign: f64| {
                    Mat::from_fn(self.x.nrows(), self.x.ncols(), |row, column| {
                        self.x[(row, column)] + sign * get_step(column)
                    })
                };
                ([-1.0, 1.0].map(shift), 2.0 * FINITE_DIFFERENCE_STEP * scale.std_dev)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_reproduce_population_moments() {
        let population =
            Mat::from_fn(5000, 2, |row, column| ((row * (column + 1)) as f64).powi(2).sin().exp());
        let sample = WeightedSample::new(population.as_ref(), 100);
        for (column, power) in [(0, 1), (0, 2), (1, 1), (1, 2)] {
            let expected = mean(population.col(column).iter().map(|value| value.powi(power)));
            let actual: f64 = sample
                .x
                .col(column)
                .iter()
                .zip(sample.weights.iter())
                .map(|(x, weight)| weight * x.powi(power))
                .sum();
            assert!(
                (actual - expected).abs() < 2e-3,
                "moment {power} of column {column}: {actual} != {expected}"
            );
        }
    }
}
