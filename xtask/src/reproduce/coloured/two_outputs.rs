//! Figure 8 and table I: two outputs whose noise is correlated in time and between them.

use super::estimators::{Method, fit_methods};
use super::plots::{plot_estimates, tabulate_errors, tabulate_estimates};
use super::problem::{Problem, expect_ar_noise};
use crate::reproduce::result_table::{ResultTable, row};
use crate::reproduce::sample::Sample;
use crate::reproduce::{ExperimentOutput, Settings};
use anyhow::Result;
use faer::mat;
use hueless_plot::{Axis, Colour, Figure, Panel, Series};
use noise_ar::{ArNoise, Noise};
use rand::seq::SliceRandom;

const METHODS: [Method; 2] = [Method::Ols, Method::Ml];

/// A row of table I: its name, and the published mean and standard deviation, if any.
type Quantity = (&'static str, Option<(f64, f64)>);

const QUANTITIES: [Quantity; 10] = [
    ("ols_error", Some((73.98, 35.0))),
    ("ml_error", Some((63.11, 24.9))),
    ("ols_offset_free", None),
    ("ml_offset_free", None),
    ("ml_gain", None),
    ("phi1", Some((0.83, 0.13))),
    ("phi2", Some((0.81, 0.07))),
    ("sigma1", Some((0.24, 0.08))),
    ("sigma2", Some((0.24, 0.06))),
    ("sigma12", Some((0.05, 0.04))),
];
/// The index of the first noise parameter in [`QUANTITIES`]. The preceding ones are errors.
const NOISE_QUANTITY_OFFSET: usize = 5;

fn make_problem() -> Result<Problem> {
    // The innovations are 0.09 (2α ± β), for independent standard normal α and β.
    let mixing = mat![[0.18, 0.09], [0.18, -0.09]];
    Ok(Problem {
        mean_functions: &[
            |x| 2.0 * (x + 1.0).tanh() - 2.0 * (2.0 * x - 1.5).tanh(),
            |x| 3.0 * (2.0 * x - 1.0).tanh() + 5.0 * (1.0 - 3.0 * x).tanh(),
        ],
        domain: (-5.0, 5.0),
        noise: ArNoise::new(mat![[0.95, 0.9]], &mixing * mixing.transpose())?.into(),
        row_count: 100,
        unit_count: 4,
    })
}

/// Returns the paper's inputs, which increase linearly with time.
fn make_ramp(problem: &Problem) -> Vec<f64> {
    (1..=problem.row_count).map(|step| 0.1 * step as f64 - 5.0).collect()
}

fn list_noise_parameters(noise: &Noise) -> [f64; 5] {
    let (phi, sigma) = (expect_ar_noise(noise).phi(), expect_ar_noise(noise).sigma());
    [phi[(0, 0)], phi[(0, 1)], sigma[(0, 0)].sqrt(), sigma[(1, 1)].sqrt(), sigma[(0, 1)]]
}

pub fn run_fig8(settings: &Settings) -> Result<ExperimentOutput> {
    let (problem, mut rng) = (make_problem()?, settings.make_rng(0));
    let realization = problem.simulate_at(make_ramp(&problem), &mut rng)?;
    let fits = fit_methods(&realization, METHODS, &mut rng)?;
    let caption =
        "The paper shows one run, in which OLS follows the noise; table1 has the averages.";
    let figure = Figure::new("Fig. 8. Two outputs with spatio-temporal noise")
        .columns(2)
        .size(760, 200)
        .panels(plot_estimates(&realization, &METHODS, &fits))
        .note(
            "One network of four units. x rises with time; φ = 0.95 and 0.9, σ = 0.2, σ12 = 0.024.",
        );
    Ok(ExperimentOutput {
        figure,
        csv: tabulate_estimates(&realization, &METHODS, &fits),
        summary: vec![tabulate_errors(caption, &realization, &METHODS, &fits)],
    })
}

/// Returns the sample of each of [`QUANTITIES`] over the runs.
fn measure_quantities(
    problem: &Problem,
    is_shuffled: bool,
    settings: &Settings,
) -> Result<Vec<Sample>> {
    let runs = settings.run_all(|rng| {
        let mut x = make_ramp(problem);
        if is_shuffled {
            x.shuffle(rng);
        }
        let realization = problem.simulate_at(x, rng)?;
        let fits = fit_methods(&realization, METHODS, rng)?;
        let [ols, ml] = fits
            .each_ref()
            .map(|fit| problem.compute_error(&fit.parameters.network, &realization.x));
        let means = [ols.total, ml.total, ols.offset_free, ml.offset_free, ols.total - ml.total];
        // Table I sums the squares over the training inputs.
        let sums = means.map(|mean| mean * problem.row_count as f64);
        Ok([sums, list_noise_parameters(&fits[1].parameters.noise)].concat())
    })?;
    Ok((0..QUANTITIES.len()).map(|index| Sample::collect(&runs, |run| run[index])).collect())
}

pub fn run_table1(settings: &Settings) -> Result<ExperimentOutput> {
    let problem = make_problem()?;
    let true_parameters = list_noise_parameters(&problem.noise);
    let orders = [
        ("ramp", measure_quantities(&problem, false, settings)?),
        ("shuffled", measure_quantities(&problem, true, settings)?),
    ];

    let caption = format!(
        "Summed squared errors and ML's noise estimates over {} runs; the paper has ten, on a ramp.",
        settings.run_count
    );
    let header =
        ["inputs", "quantity", "true", "paper_mean", "paper_std", "mean", "std", "se", "median"];
    let mut table = ResultTable::new(caption, header);
    for (order, samples) in &orders {
        for (index, ((name, published), sample)) in QUANTITIES.iter().zip(samples).enumerate() {
            let (paper_mean, paper_std_dev) = published.filter(|_| *order == "ramp").unzip();
            let true_value =
                index.checked_sub(NOISE_QUANTITY_OFFSET).map(|index| true_parameters[index]);
            table.push(row![
                *order,
                *name,
                true_value,
                paper_mean,
                paper_std_dev,
                sample.mean(),
                sample.std_dev(),
                sample.standard_error(),
                sample.median()
            ]);
        }
    }

    let make_panel = |axis: Axis, name: &str, offset: usize, count: usize| {
        let iter_positions = || (0..count).map(|index| index as f64);
        let published = QUANTITIES[offset..]
            .iter()
            .map(|(_, published)| published.map_or(f64::NAN, |published| published.0));
        let measured = orders.iter().map(|(order, samples)| {
            Series::bars(iter_positions(), samples[offset..].iter().map(Sample::mean))
                .label(format!("ours, {order}"))
        });
        Panel::new(axis, Axis::linear(name))
            .with(Series::bars(iter_positions(), published).colour(Colour::Grey).label("paper"))
            .with_all(measured)
    };
    let error_axis =
        Axis::categories("estimator", ["OLS", "ML", "OLS, no offset", "ML, no offset"]);
    let parameter_axis = Axis::categories("parameter", ["φ1", "φ2", "σ1", "σ2", "σ12"]);
    let figure = Figure::new("Table I. Two outputs: errors and noise estimates")
        .size(760, 170)
        .panel(make_panel(error_axis, "summed squared error", 0, 4))
        .panel(
            make_panel(parameter_axis, "ML estimate", NOISE_QUANTITY_OFFSET, true_parameters.len())
                .with(
                    Series::bars([0.0, 1.0, 2.0, 3.0, 4.0], true_parameters)
                        .colour(Colour::Black)
                        .label("true"),
                ),
        )
        .note(format!(
            "Means of {} runs. The paper's inputs are a ramp in time; \
             shuffled, they no longer resemble the noise.",
            settings.run_count
        ));
    Ok(ExperimentOutput { figure, csv: table.clone(), summary: vec![table] })
}
