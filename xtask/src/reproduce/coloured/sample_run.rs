//! Figures 3 to 5: one realization of the sine problem, and each estimator's fit to it.

use super::estimators::{AR1, Method, fit_methods};
use super::plots::{
    plot_correlogram, plot_estimates, plot_samples, tabulate_errors, tabulate_estimates,
};
use super::problem::{Problem, expect_ar_noise};
use crate::reproduce::columns::{copy_column, count_from_one};
use crate::reproduce::result_table::{ResultTable, row};
use crate::reproduce::{ExperimentOutput, Settings, UNREGULARIZED};
use anyhow::Result;
use hueless_plot::{Axis, Colour, Figure, Panel, Series};
use ml_train::{Estimator, Iteration, Optimizer, Options, fit_from};
use mlp_core::Network;
use std::f64::consts::TAU;
use std::ops::ControlFlow;
use std::sync::mpsc::channel;

const ROW_COUNT: usize = 100;
const PHI: f64 = 0.95;
const SNR_DB: f64 = 18.4;

fn make_figure(title: &str) -> Figure {
    let description = format!("f(x) = 0.5 sin 3x, N = {ROW_COUNT}, φ = {PHI}, S/N = {SNR_DB} dB.");
    Figure::new(title).columns(2).size(760, 200).note(description)
}

pub fn run_fig3(settings: &Settings) -> Result<ExperimentOutput> {
    let problem = Problem::sine(ROW_COUNT, PHI, SNR_DB)?;
    let realization = problem.simulate(&mut settings.make_rng(0))?;
    let true_mean = problem.evaluate_true_mean(&realization.x);
    let (y, true_values) =
        (copy_column(realization.data.y(), 0), copy_column(true_mean.as_ref(), 0));
    let noise = realization.data.y() - &true_mean;
    let (correlations, lag_panel) =
        plot_correlogram(noise.as_ref(), realization.data.sampling(), 20, "noise");
    let time_panel = Panel::new(Axis::integers("time step"), Axis::linear("y"))
        .with(Series::points(count_from_one(ROW_COUNT), y).colour(Colour::Grey).label("samples"))
        .with(
            Series::line(count_from_one(ROW_COUNT), true_values)
                .colour(Colour::Black)
                .label("target"),
        );
    let noise_panel = Panel::new(Axis::integers("time step"), Axis::linear("noise"))
        .with(Series::line(count_from_one(ROW_COUNT), copy_column(noise.as_ref(), 0)));

    let caption = "The paper: the noise's correlation shows in time, and not against x.";
    let mut summary = ResultTable::new(caption, ["quantity", "paper", "ours"]);
    summary.push(row!["lag-1 autocorrelation", PHI, correlations[0]]);
    let panels = [time_panel, plot_samples(&realization, 0), noise_panel, lag_panel];
    Ok(ExperimentOutput {
        figure: make_figure("Fig. 3. The sample run, in time and against its input").panels(panels),
        csv: tabulate_estimates(&realization, &[], &[]),
        summary: vec![summary],
    })
}

pub fn run_fig4(settings: &Settings) -> Result<ExperimentOutput> {
    let (problem, mut rng) = (Problem::sine(ROW_COUNT, PHI, SNR_DB)?, settings.make_rng(0));
    let realization = problem.simulate(&mut rng)?;
    let fits = fit_methods(&realization, Method::ALL, &mut rng)?;
    let caption = "The paper shows one run and gives no numbers; fig6 has the averages.";
    Ok(ExperimentOutput {
        figure: make_figure("Fig. 4. Four estimators on the sample run").panels(plot_estimates(
            &realization,
            &Method::ALL,
            &fits,
        )),
        csv: tabulate_estimates(&realization, &Method::ALL, &fits),
        summary: vec![tabulate_errors(caption, &realization, &Method::ALL, &fits)],
    })
}

pub fn run_fig5(settings: &Settings) -> Result<ExperimentOutput> {
    let (problem, mut rng) = (Problem::sine(ROW_COUNT, PHI, SNR_DB)?, settings.make_rng(0));
    let realization = problem.simulate(&mut rng)?;
    let [optimum] = fit_methods(&realization, [Method::Ml], &mut rng)?;
    // The paper's cost is twice the negative log-likelihood, minus its constant (equation 45).
    let to_paper_cost = |cost: f64| 2.0 * cost - ROW_COUNT as f64 * TAU.ln();

    let (sender, receiver) = channel();
    let record_iteration = |Iteration { cost, noise, .. }: Iteration<'_>| {
        let result = sender.send((to_paper_cost(cost), expect_ar_noise(noise).phi()[(0, 0)]));
        result.map_or(ControlFlow::Break(()), ControlFlow::Continue)
    };
    let options = Options {
        optimizer: Optimizer::ConjugateGradient,
        callback: Some(&record_iteration),
        ..UNREGULARIZED
    };
    let initial = Network::random(optimum.parameters.network.architecture().clone(), &mut rng);
    let fit = fit_from(&realization.data, initial, &Estimator::Ml(AR1), &options)?;
    let (costs, phis): (Vec<f64>, Vec<f64>) = receiver.try_iter().unzip();

    let caption = format!("The paper: the cost falls, and the estimate of φ nears its true {PHI}.");
    let mut summary = ResultTable::new(caption, ["optimiser", "cost", "phi"]);
    for (name, fit) in [("conjugate gradient", &fit), ("Levenberg-Marquardt", &optimum)] {
        let phi = expect_ar_noise(&fit.parameters.noise).phi()[(0, 0)];
        summary.push(row![name, to_paper_cost(-fit.log_likelihood), phi]);
    }
    let line_searches = count_from_one(costs.len());
    let make_panel = |name: &str, values: &[f64], reference: f64, reference_name: &str| {
        Panel::new(Axis::log("line search"), Axis::linear(name))
            .with(Series::level(reference).dashed().label(reference_name))
            .with(Series::line(&line_searches, values).label("conjugate gradient"))
    };
    Ok(ExperimentOutput {
        figure: make_figure("Fig. 5. Maximum-likelihood training on the sample run")
            .panel(make_panel(
                "cost (equation 45)",
                &costs,
                to_paper_cost(-optimum.log_likelihood),
                "minimum",
            ))
            .panel(make_panel("estimate of φ", &phis, PHI, "true φ")),
        csv: ResultTable::from_columns([
            ("search", &*line_searches),
            ("cost", &costs),
            ("phi", &phis),
        ]),
        summary: vec![summary],
    })
}
