//! The paper's table: bounds and errors on remote-sensing data, as inputs are added.

use super::dataset::Dataset;
use super::estimator::EstimatorTrainer;
use super::scattering::simulate_backscatter;
use crate::reproduce::columns::count_from_one;
use crate::reproduce::result_table::{ResultTable, row};
use crate::reproduce::sample::Sample;
use crate::reproduce::{ExperimentOutput, Settings, UNREGULARIZED};
use anyhow::{Context, Result};
use crbound::{Fisher, Perceptron, Polynomial, SignalModel};
use hueless_plot::{Axis, Colour, Figure, Panel, Series};
use ml_train::Options;
use rand::RngExt;
use rayon::prelude::*;

/// The published table, for 1 to 16 inputs: the bound in natural order and, in greedy order, the
/// added input, the bound and the test error.
const PUBLISHED: [(f64, usize, f64, f64); 16] = [
    (0.2878582, 8, 0.0323686, 13.898120),
    (0.1432576, 7, 0.0124901, 10.590990),
    (0.0652140, 5, 0.0094344, 2.694916),
    (0.0563197, 6, 0.0080898, 1.789253),
    (0.0230884, 12, 0.0073818, 1.752958),
    (0.0156218, 15, 0.0068454, 1.037593),
    (0.0103243, 13, 0.0064807, 0.968820),
    (0.0068213, 2, 0.0061556, 0.793245),
    (0.0068212, 1, 0.0058699, 0.687170),
    (0.0065856, 11, 0.0056195, 0.675128),
    (0.0062822, 14, 0.0053922, 0.579369),
    (0.0058518, 10, 0.0052263, 0.545192),
    (0.0055823, 3, 0.0051335, 0.542235),
    (0.0053559, 4, 0.0050716, 0.537011),
    (0.0050716, 16, 0.0050141, 0.530456),
    (0.0050141, 9, 0.0050141, 0.528107),
];

/// The degree of the table's signal model.
const DEGREE: usize = 4;
const MAX_DEGREE: usize = 8;
const SIGNAL_UNIT_COUNT: usize = 10;
const SIMULATED_ROW_COUNT: usize = 5000;

/// Levenberg-Marquardt, because conjugate gradient stalls on noise-free inputs.
const TRAINER: EstimatorTrainer = EstimatorTrainer {
    hidden_sizes: [20, 7],
    options: Options { max_iterations: 60, ..UNREGULARIZED },
};

/// Returns the dataset, and a sentence that names its source.
fn load_dataset(settings: &Settings) -> Result<(Dataset, String)> {
    let Some(path) = settings.data else {
        let row_count = settings.simulated_row_count.unwrap_or(SIMULATED_ROW_COUNT);
        return Ok((
            simulate_backscatter(row_count, &mut settings.make_synthetic_data_rng()),
            settings.describe_source(""),
        ));
    };
    let dataset = Dataset::read(path, settings.columns)
        .with_context(|| format!("cannot use {}", path.display()))?;
    let source = settings.describe_source(&format!("{} patterns", dataset.x.nrows()));
    Ok((dataset, source))
}

/// Returns the sum of the targets' bounds, given the first 1, 2, … inputs of `order`.
fn compute_total_bounds(fisher: &Fisher, order: &[usize]) -> Result<Vec<f64>> {
    (1..=order.len()).map(|size| Ok(fisher.paper_bound(&order[..size])?.iter().sum())).collect()
}

/// Returns the sum of the targets' test errors, given the first 1, 2, … inputs of `order`. This is
/// the median over the splits, because a few outliers can dominate one split's error.
fn compute_total_errors(
    dataset: &Dataset,
    order: &[usize],
    settings: &Settings,
) -> Result<Vec<f64>> {
    let runs = settings.run_all(|rng| {
        let ((training, test), seed) = (dataset.split(rng), rng.random());
        let compute_total = |step: usize| {
            Ok(TRAINER.compute_test_errors((&training, &test), &order[..=step], seed)?.iter().sum())
        };
        (0..order.len()).into_par_iter().map(compute_total).collect::<Result<Vec<f64>>>()
    })?;
    Ok((0..order.len()).map(|step| Sample::collect(&runs, |run| run[step]).median()).collect())
}

/// Tabulates and plots the bound on all inputs per signal model. It converges only for noisy
/// inputs.
fn compare_signal_models(
    dataset: &Dataset,
    achieved_error: f64,
    seed: u64,
) -> Result<(ResultTable, Panel)> {
    let (theta, x) = (dataset.theta.as_ref(), dataset.x.as_ref());
    let all_inputs: Vec<usize> = (0..x.ncols()).collect();
    let compute_bound = |model: &dyn SignalModel| -> Result<f64> {
        match dataset.compute_fisher(model)?.paper_bound(&all_inputs) {
            Err(crbound::Error::NoiseFree(_)) => Ok(0.0),
            bounds => Ok(bounds?.iter().sum()),
        }
    };
    let polynomial_bounds =
        (1..=MAX_DEGREE).map(|degree| compute_bound(&Polynomial::fit(theta, x, degree)?));
    let polynomial_bounds = polynomial_bounds.collect::<Result<Vec<_>>>()?;
    let perceptron_bound = compute_bound(&Perceptron::fit(theta, x, &[SIGNAL_UNIT_COUNT], seed)?)?;

    let caption = "A bound that keeps falling with the degree measures misfit, not noise.";
    let mut table = ResultTable::new(caption, ["signal model", "bound on all inputs"]);
    for (degree, bound) in (1..).zip(&polynomial_bounds) {
        table.push(row![format!("degree {degree}"), *bound]);
    }
    table.push(row![format!("{SIGNAL_UNIT_COUNT} units"), perceptron_bound]);
    let panel =
        Panel::new(Axis::integers("degree of the polynomial"), Axis::log("total squared error"))
            .title("All inputs, by signal model")
            .with(
                Series::line(count_from_one(MAX_DEGREE), polynomial_bounds).marked().label("bound"),
            )
            .with(
                Series::level(perceptron_bound)
                    .colour(Colour::Purple)
                    .label("bound by a perceptron"),
            )
            .with(Series::level(achieved_error).colour(Colour::Vermilion).label("test error"));
    Ok((table, panel))
}

pub fn run_table(settings: &Settings) -> Result<ExperimentOutput> {
    let (dataset, source) = load_dataset(settings)?;
    let (input_count, target_count) = (dataset.x.ncols(), dataset.theta.ncols());
    let model = Polynomial::fit(dataset.theta.as_ref(), dataset.x.as_ref(), DEGREE)?;
    let fisher = dataset.compute_fisher(&model)?;
    let greedy_order = fisher.greedy_order(&vec![1.0; target_count])?;
    let natural_bounds = compute_total_bounds(&fisher, &Vec::from_iter(0..input_count))?;
    let bounds = compute_total_bounds(&fisher, &greedy_order)?;
    let errors = compute_total_errors(&dataset, &greedy_order, settings)?;
    // The published order applies only to a file with the paper's inputs and targets.
    let is_comparable =
        settings.data.is_some() && (input_count, target_count) == (PUBLISHED.len(), 3);
    let published_order = PUBLISHED.map(|(_, input, ..)| input - 1);
    let errors_in_published_order = is_comparable
        .then(|| compute_total_errors(&dataset, &published_order, settings))
        .transpose()?;

    let description = format!(
        "{source} Bounds from a polynomial of degree {DEGREE}. Test errors of M-20-7-{target_count} \
         networks on a fifth of the rows; random splits behind each median: {}.",
        settings.run_count
    );
    let header = [
        "inputs",
        "paper_natural_bound",
        "natural_bound",
        "paper_added",
        "added",
        "paper_bound",
        "bound",
        "paper_test",
        "test_paper_order",
        "test",
    ];
    let mut table = ResultTable::new(&description, header);
    for step in 0..input_count {
        let published_row = PUBLISHED.get(step);
        table.push(row![
            step + 1,
            published_row.map(|published_row| published_row.0),
            natural_bounds[step],
            published_row.map(|published_row| published_row.1),
            greedy_order[step] + 1,
            published_row.map(|published_row| published_row.2),
            bounds[step],
            published_row.map(|published_row| published_row.3),
            errors_in_published_order.as_ref().map(|errors| errors[step]),
            errors[step],
        ]);
    }

    let make_line = |values: &[f64], colour, label| {
        Series::line(count_from_one(input_count), values).colour(colour).label(label)
    };
    let published = [
        make_line(&PUBLISHED.map(|published_row| published_row.2), Colour::Blue, "paper's bound")
            .dashed(),
        make_line(
            &PUBLISHED.map(|published_row| published_row.3),
            Colour::Vermilion,
            "paper's test error",
        )
        .dashed(),
    ];
    let input_panel = Panel::new(Axis::integers("inputs kept"), Axis::log("total squared error"))
        .title("As inputs are added")
        .with(make_line(&natural_bounds, Colour::Grey, "bound, natural order"))
        .with(make_line(&bounds, Colour::Blue, "bound, greedy").marked())
        .with(make_line(&errors, Colour::Vermilion, "test error, greedy").marked())
        .with_all(published.into_iter().filter(|_| is_comparable));
    let (model_table, degree_panel) =
        compare_signal_models(&dataset, errors[input_count - 1], settings.seed)?;
    let figure = Figure::new("Liang et al., table. Remote sensing: bounds and test errors")
        .columns(2)
        .panels([input_panel, degree_panel])
        .note(description);
    Ok(ExperimentOutput { figure, csv: table.clone(), summary: vec![table, model_table] })
}
