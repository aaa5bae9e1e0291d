//! Figure 9: stopping network growth by a whiteness test of the residuals, compared with other
//! rules.

use super::estimators::AR1;
use super::plots::{plot_correlogram, plot_fitted_mean, plot_samples};
use super::problem::{EstimationError, Problem, Realization, expect_ar_noise, make_ar1_noise};
use crate::reproduce::columns::{copy_column, count_from_one};
use crate::reproduce::result_table::{ResultTable, row};
use crate::reproduce::sample::Sample;
use crate::reproduce::{ExperimentOutput, Settings, UNREGULARIZED};
use anyhow::Result;
use constructive::{NoiseSearch, Options, Proposal, StoppingRule, grow_from, run_ljung_box_test};
use faer::Mat;
use hueless_plot::{Axis, Colour, Figure, Panel, Series};
use ml_train::{Decay, Estimator, Parameters, Starts, fit};
use mlp_core::{Architecture, Network};
use noise_ar::Whitener;
use rand::{Rng, RngExt};

const LAG_COUNT: usize = 10;
const SIGNIFICANCE_LEVEL: f64 = 0.05;
const MAX_UNITS: usize = 12;
/// The iterations after each new unit, including the last. The paper trains only briefly.
const ITERATIONS_PER_UNIT: usize = 15;
/// A test error above this, a fifth of the true mean's variance, counts as underfitting.
const UNDERFIT_THRESHOLD: f64 = 0.05;

#[derive(Clone, Copy, PartialEq)]
enum GrowthRule {
    Whiteness,
    /// The paper's rule, plus a whiteness test of the residuals sorted by the input.
    WhitenessInX,
    Bic,
    Evidence,
    /// The size at which the paper stopped.
    FiveUnits,
}

impl GrowthRule {
    const ALL: [Self; 5] =
        [Self::Whiteness, Self::WhitenessInX, Self::Bic, Self::Evidence, Self::FiveUnits];

    fn key(self) -> &'static str {
        ["whiteness", "whiteness-in-x", "bic", "evidence", "five-units"][self as usize]
    }

    fn label(self) -> &'static str {
        ["whiteness (paper)", "whiteness, also in x", "BIC", "evidence", "five units"]
            [self as usize]
    }

    fn grow(self, realization: &Realization, seed: u64) -> Result<Parameters> {
        let stopping = match self {
            Self::Whiteness | Self::WhitenessInX => StoppingRule::Whiteness {
                lag_count: LAG_COUNT,
                significance_level: SIGNIFICANCE_LEVEL,
            },
            // BIC and the evidence compare all sizes, since a unit may help only with several more.
            Self::Bic => StoppingRule::Bic(MAX_UNITS),
            Self::Evidence => StoppingRule::Evidence(MAX_UNITS),
            Self::FiveUnits => StoppingRule::Units(realization.problem.unit_count),
        };
        // The evidence is undefined without a prior on the weights.
        let decay = if self == Self::Evidence { Decay::Evidence } else { UNREGULARIZED.decay };
        let options = Options {
            stopping,
            proposal: Proposal::Trained,
            noise: NoiseSearch::Fixed(Estimator::Ml(AR1)),
            has_linear_term: false,
            max_units: MAX_UNITS,
            margin: 1.0,
            iterations_per_unit: ITERATIONS_PER_UNIT,
            training: ml_train::Options {
                decay,
                max_iterations: ITERATIONS_PER_UNIT,
                ..UNREGULARIZED
            },
            seed,
        };
        let mut parameters =
            grow_from(&realization.data, train_first_unit(realization, seed)?, &options)?
                .fit
                .parameters;
        while self == Self::WhitenessInX
            && count_units(&parameters) < MAX_UNITS
            && !is_white_in_time_and_input(realization, &parameters)?
        {
            let network_size = count_units(&parameters) + 1;
            let next_options = Options {
                stopping: StoppingRule::Units(network_size),
                seed: seed ^ network_size as u64,
                ..options.clone()
            };
            parameters =
                grow_from(&realization.data, parameters.network, &next_options)?.fit.parameters;
        }
        Ok(parameters)
    }
}

/// Returns the initial network: one unit, trained by OLS because the noise is not yet estimated.
fn train_first_unit(realization: &Realization, seed: u64) -> Result<Network> {
    let (architecture, starts) = (Architecture::perceptron(1, &[1], 1)?, Starts { count: 4, seed });
    let options = ml_train::Options { max_iterations: ITERATIONS_PER_UNIT, ..UNREGULARIZED };
    Ok(fit(&realization.data, &architecture, &Estimator::Ols, starts, &options)?.parameters.network)
}

fn count_units(parameters: &Parameters) -> usize {
    parameters.network.architecture().unit_count()
}

fn is_white_in_time_and_input(realization: &Realization, parameters: &Parameters) -> Result<bool> {
    let mut order: Vec<usize> = (0..realization.x.len()).collect();
    order.sort_by(|a, b| realization.x[*a].total_cmp(&realization.x[*b]));
    let innovations = whiten_residuals(realization, parameters)?;
    let sorted = Mat::from_fn(order.len(), 1, |row, _| innovations[(order[row], 0)]);
    let is_white = |values: &Mat<f64>, fitted_order| {
        run_ljung_box_test(values.as_ref(), realization.data.sampling(), LAG_COUNT, fitted_order)
            .p_value
            > SIGNIFICANCE_LEVEL
    };
    Ok(is_white(&innovations, AR1.order()) && is_white(&sorted, 0))
}

fn whiten_residuals(
    realization: &Realization,
    Parameters { network, noise, .. }: &Parameters,
) -> Result<Mat<f64>> {
    Ok(Whitener::new(noise, &*realization.data.plan(AR1)?)?
        .whiten(realization.data.residuals(network).as_ref()))
}

/// Simulates one realization, and returns it with the network that each rule selects.
fn simulate_run<'a>(
    problem: &'a Problem,
    is_sorted: bool,
    rng: &mut impl Rng,
) -> Result<(Realization<'a>, Vec<Parameters>)> {
    let mut x = problem.draw_inputs(rng);
    if is_sorted {
        x.sort_by(f64::total_cmp);
    }
    let (realization, seed) = (problem.simulate_at(x, rng)?, rng.random());
    let parameters =
        GrowthRule::ALL.iter().map(|rule| rule.grow(&realization, seed)).collect::<Result<_>>()?;
    Ok((realization, parameters))
}

pub fn run_fig9(settings: &Settings) -> Result<ExperimentOutput> {
    let problem = Problem {
        mean_functions: &[|x| (5.5 * x - 0.5).sin() * (10.0 * x - 1.0).cos()],
        domain: (0.0, 1.0),
        noise: make_ar1_noise(0.8, 0.007)?,
        row_count: 100,
        unit_count: 5,
    };
    let caption = format!(
        "Growth over {} runs, with true φ = 0.8 and σ² = 0.007. Underfit: a test error above {UNDERFIT_THRESHOLD}.\n\
         The paper: whiteness stops at 5 units, with φ = 0.8803 and σ² = 0.0061.",
        settings.run_count
    );
    let header = [
        "inputs",
        "rule",
        "commonest_size",
        "its_share",
        "underfit",
        "median_mse",
        "median_offset_free",
        "median_phi",
        "median_variance",
    ];
    let mut table = ResultTable::new(caption, header);
    let mut figure = plot_first_run(&problem, settings)?;
    for (inputs, is_sorted) in [("independent", false), ("sorted", true)] {
        let runs = settings.run_all(|rng| simulate_run(&problem, is_sorted, rng))?;
        let mut size_panel =
            Panel::new(Axis::integers("hidden units"), Axis::linear("share of runs"))
                .title(format!("Final size, {inputs} inputs"));
        for rule in GrowthRule::ALL {
            let iter_fits = || {
                runs.iter()
                    .map(|(realization, parameters)| (realization, &parameters[rule as usize]))
            };
            let errors: Vec<EstimationError> = iter_fits()
                .map(|(realization, parameters)| {
                    realization.compute_test_error(&parameters.network)
                })
                .collect();
            let total_errors = Sample::collect(&errors, |error| error.total);
            let unit_counts =
                Sample::collect(iter_fits(), |(_, parameters)| count_units(parameters) as f64);
            let compute_size_fraction = |unit_count: usize| {
                unit_counts.fraction_where(|network_size| network_size == unit_count as f64)
            };
            let modal_size = (0..=MAX_UNITS)
                .max_by(|a, b| compute_size_fraction(*a).total_cmp(&compute_size_fraction(*b)));
            let iter_noise =
                || iter_fits().map(|(_, parameters)| expect_ar_noise(&parameters.noise));
            table.push(row![
                inputs,
                rule.key(),
                modal_size,
                modal_size.map(compute_size_fraction),
                total_errors.fraction_where(|error| error > UNDERFIT_THRESHOLD),
                total_errors.median(),
                Sample::collect(&errors, |error| error.offset_free).median(),
                Sample::collect(iter_noise(), |noise| noise.phi()[(0, 0)]).median(),
                Sample::collect(iter_noise(), |noise| noise.sigma()[(0, 0)]).median(),
            ]);
            if rule != GrowthRule::FiveUnits {
                let line = Series::line(
                    (0..=MAX_UNITS).map(|unit_count| unit_count as f64),
                    (0..=MAX_UNITS).map(compute_size_fraction),
                );
                size_panel = size_panel
                    .with(line.marked().colour(Colour::nth(rule as usize)).label(rule.label()));
            }
        }
        figure = figure.panel(size_panel);
    }
    let note = format!(
        "y = sin(5.5x − 0.5) cos(10x − 1), N = 100, φ = 0.8, σ² = 0.007. The last two panels count \
         {} runs; the others show the first run with independent inputs.",
        settings.run_count
    );
    Ok(ExperimentOutput { figure: figure.note(note), csv: table.clone(), summary: vec![table] })
}

/// Plots the paper's panels: the noise, the whitened residuals when its rule stops, and the fits.
fn plot_first_run(problem: &Problem, settings: &Settings) -> Result<Figure> {
    let (realization, parameters) = simulate_run(problem, false, &mut settings.make_rng(0))?;
    let mut figure = Figure::new("Fig. 9. When to stop adding units").columns(2).size(860, 140);
    let noise = realization.data.y() - problem.evaluate_true_mean(&realization.x);
    let residual = whiten_residuals(&realization, &parameters[GrowthRule::Whiteness as usize])?;
    for (title, name, values) in [
        ("The noise", "noise", noise),
        ("Where the paper's rule stops", "whitened residual", residual),
    ] {
        let time_panel = Panel::new(Axis::integers("time step"), Axis::linear(name))
            .with(Series::line(count_from_one(problem.row_count), copy_column(values.as_ref(), 0)));
        let (_, lag_panel) =
            plot_correlogram(values.as_ref(), realization.data.sampling(), 2 * LAG_COUNT, name);
        figure = figure.panels([time_panel.title(title), lag_panel]);
    }
    Ok(figure.panels([GrowthRule::Whiteness, GrowthRule::Bic].map(|rule| {
        let parameters = &parameters[rule as usize];
        let estimate = plot_fitted_mean(&realization, &parameters.network, 0)
            .colour(Colour::nth(rule as usize));
        let title = format!("Stopped by {} at size {}", rule.label(), count_units(parameters));
        plot_samples(&realization, 0).with(estimate.label("estimate")).title(title)
    })))
}
