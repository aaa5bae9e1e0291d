//! Figures 1 to 3: bounds and errors for the damped sine, in natural and in greedy order.

use super::damped_sine::{DampedSine, INPUT_COUNT, RANGES};
use super::estimator::EstimatorTrainer;
use super::format_order;
use crate::reproduce::columns::count_from_one;
use crate::reproduce::result_table::{ResultTable, row};
use crate::reproduce::sample::Sample;
use crate::reproduce::{ExperimentOutput, Settings, UNREGULARIZED};
use anyhow::Result;
use crbound::{Dependence, Fisher, Perceptron, Polynomial};
use hueless_plot::{Axis, Colour, Figure, Panel, Series};
use ml_train::{Optimizer, Options};
use rand::{Rng, RngExt};
use rayon::prelude::*;

/// The weights of A and τ in the objective O(k).
const WEIGHTS: [f64; 2] = [0.1, 0.9];
const PUBLISHED_ORDER: [usize; INPUT_COUNT] = [4, 6, 1, 2, 0, 5, 3, 7];
const ORDER_NAMES: [&str; 2] = ["natural", "greedy"];
/// The paper's training set size. The test set is larger, so that it adds little sampling error.
const TRAINING_ROW_COUNT: usize = 5000;
const TEST_ROWS_PER_TRAINING_ROW: usize = 4;

/// One round of conjugate gradient. Without weight decay, longer training only overfits.
const TRAINER: EstimatorTrainer = EstimatorTrainer {
    hidden_sizes: [20, 10],
    options: Options {
        optimizer: Optimizer::ConjugateGradient,
        max_iterations: 1,
        ..UNREGULARIZED
    },
};

/// Each curve's CSV column, plot label and colour.
const CURVES: [(&str, &str, Colour); 7] = [
    ("bound_exact", "paper's bound, exact model", Colour::Blue),
    ("bound_polynomial", "learnt by a polynomial", Colour::Sky),
    ("bound_perceptron", "learnt by a perceptron", Colour::Purple),
    ("van_trees", "weighted van Trees bound", Colour::Green),
    ("mean_inverse", "predicted error", Colour::Grey),
    ("mmse", "least possible error", Colour::Black),
    ("network", "M-20-10-2 test error", Colour::Vermilion),
];
const MMSE_CURVE_INDEX: usize = 5;

/// Each target's error, for each of [`CURVES`].
type CurveErrors = [Vec<f64>; CURVES.len()];

struct RunResult {
    /// The errors for each of [`ORDER_NAMES`] and each number of inputs.
    errors: Vec<Vec<CurveErrors>>,
    /// The greedy orders under the polynomial and the perceptron.
    fitted_orders: [Vec<usize>; 2],
}

/// The data of the three figures, over several training sets.
pub struct DampedSineStudy {
    row_count: usize,
    orders: [Vec<usize>; 2],
    runs: Vec<RunResult>,
}

fn simulate_run(
    exact: &Fisher,
    orders: &[Vec<usize>; 2],
    row_count: usize,
    rng: &mut impl Rng,
) -> Result<RunResult> {
    let (sine, seed) = (DampedSine::new(), rng.random());
    let training = sine.simulate(row_count, rng);
    let test = sine.simulate(row_count * TEST_ROWS_PER_TRAINING_ROW, rng);
    let (theta, x) = (training.theta.as_ref(), training.x.as_ref());
    let polynomial = training.compute_fisher(&Polynomial::fit_cross_validated(
        theta,
        x,
        Dependence::Independent,
        seed,
    )?)?;
    let perceptron = training.compute_fisher(&Perceptron::fit(theta, x, &[5], seed)?)?;
    let evaluate_order = |order: &Vec<usize>| {
        let mmse = sine.compute_mmse(test.x.as_ref(), order);
        let errors = mmse.into_par_iter().enumerate().map(|(step, mmse)| {
            let subset = &order[..=step];
            Ok([
                exact.paper_bound(subset)?,
                polynomial.paper_bound(subset)?,
                perceptron.paper_bound(subset)?,
                exact.uniform_bound(subset, &RANGES)?,
                exact.predicted_error(subset)?,
                mmse,
                TRAINER.compute_test_errors((&training, &test), subset, seed)?,
            ])
        });
        errors.collect::<Result<Vec<CurveErrors>>>()
    };
    Ok(RunResult {
        errors: orders.par_iter().map(evaluate_order).collect::<Result<_>>()?,
        fitted_orders: [polynomial.greedy_order(&WEIGHTS)?, perceptron.greedy_order(&WEIGHTS)?],
    })
}

impl DampedSineStudy {
    pub fn new(settings: &Settings) -> Result<Self> {
        let (exact, row_count) = (
            DampedSine::new().compute_fisher()?,
            settings.simulated_row_count.unwrap_or(TRAINING_ROW_COUNT),
        );
        let orders = [(0..INPUT_COUNT).collect(), exact.greedy_order(&WEIGHTS)?];
        let runs = settings.run_all(|rng| simulate_run(&exact, &orders, row_count, rng))?;
        Ok(Self { row_count, orders, runs })
    }

    fn tabulate_orders(&self) -> ResultTable {
        let caption = "The paper gives this order, and plots its bounds without numbers.";
        let mut table = ResultTable::new(caption, ["signal model", "greedy order"]);
        let [polynomial, perceptron] = &self.runs[0].fitted_orders;
        table.push(row!["paper", format_order(&PUBLISHED_ORDER)]);
        table.push(row!["exact", format_order(&self.orders[1])]);
        table.push(row!["polynomial, first run", format_order(polynomial)]);
        table.push(row!["perceptron, first run", format_order(perceptron)]);
        table
    }

    /// Builds the figure and tables for the sum of the errors of `targets`.
    fn build_output(
        &self,
        figure_number: usize,
        name: &str,
        targets: &[usize],
    ) -> ExperimentOutput {
        let average_error = |order: usize, step: usize, curve: usize| {
            let sum_targets = |run: &RunResult| {
                targets.iter().map(|&target| run.errors[order][step][curve][target]).sum()
            };
            Sample::collect(&self.runs, sum_targets).mean()
        };
        let description =
            format!("Training sets: {}, of {} patterns each.", self.runs.len(), self.row_count);
        let header = ["order", "inputs", "added"].into_iter().chain(CURVES.map(|curve| curve.0));
        let mut table =
            ResultTable::new(format!("Mean squared error of {name}. {description}"), header);
        for (order, inputs) in self.orders.iter().enumerate() {
            for (step, input) in inputs.iter().enumerate() {
                let means = (0..CURVES.len()).map(|curve| average_error(order, step, curve).into());
                table.push(row![ORDER_NAMES[order], step + 1, input + 1].into_iter().chain(means));
            }
        }

        let build_panel = |order: usize, axis: Axis, get_divisor: &dyn Fn(usize) -> f64| {
            let lines = CURVES.iter().enumerate().map(|(curve, (key, label, colour))| {
                let values = (0..INPUT_COUNT)
                    .map(|step| average_error(order, step, curve) / get_divisor(step));
                let line =
                    Series::line(count_from_one(INPUT_COUNT), values).colour(*colour).label(*label);
                match *key {
                    "bound_exact" | "network" => line.marked(),
                    "bound_polynomial" | "bound_perceptron" | "mean_inverse" => line.dashed(),
                    _ => line,
                }
            });
            Panel::new(Axis::integers("inputs kept"), axis).with_all(lines)
        };
        // Both orders share one y axis, so that they can be compared.
        let y_limit = 1.1 * average_error(0, 0, MMSE_CURVE_INDEX);
        let error_panels = [0, 1].map(|order| {
            build_panel(order, Axis::linear("mean squared error").range(0.0, y_limit), &|_| 1.0)
                .title(format!(
                    "In {} order: {}",
                    ORDER_NAMES[order],
                    format_order(&self.orders[order])
                ))
        });
        let ratio_panels = [0, 1].map(|order| {
            build_panel(order, Axis::linear("over the least possible"), &|step| {
                average_error(order, step, MMSE_CURVE_INDEX)
            })
        });
        let figure =
            Figure::new(format!("Liang et al., fig. {figure_number}. The damped sine: {name}"))
                .columns(2)
                .size(760, 180)
                .panels(error_panels.into_iter().chain(ratio_panels))
                .note(format!(
                    "{description} A curve above 1 in the lower panels is no lower bound."
                ));
        ExperimentOutput {
            figure,
            csv: table.clone(),
            summary: vec![self.tabulate_orders(), table],
        }
    }
}

pub fn run_fig1(settings: &Settings) -> Result<ExperimentOutput> {
    Ok(settings.get_or_run_study()?.build_output(1, "the amplitude A", &[0]))
}

pub fn run_fig2(settings: &Settings) -> Result<ExperimentOutput> {
    Ok(settings.get_or_run_study()?.build_output(2, "the time constant τ", &[1]))
}

pub fn run_fig3(settings: &Settings) -> Result<ExperimentOutput> {
    Ok(settings.get_or_run_study()?.build_output(3, "A and τ together", &[0, 1]))
}
