//! Panels and tables that several figures share.

use super::estimators::Method;
use super::problem::Realization;
use crate::reproduce::columns::{copy_column, count_from_one};
use crate::reproduce::result_table::{ResultTable, row};
use constructive::compute_autocorrelations;
use faer::MatRef;
use hueless_plot::{Axis, Colour, Panel, Series};
use ml_train::Fit;
use mlp_core::Network;
use noise_ar::Sampling;

/// Plots the observations and the true mean of `output` against the input.
pub fn plot_samples(realization: &Realization, output: usize) -> Panel {
    let x = realization.make_test_inputs();
    let true_mean = copy_column(realization.problem.evaluate_true_mean(&x).as_ref(), output);
    let name = if realization.problem.mean_functions.len() > 1 {
        format!("y{}", output + 1)
    } else {
        "y".into()
    };
    Panel::new(Axis::linear("x"), Axis::linear(name))
        .with(
            Series::points(&realization.x, copy_column(realization.data.y(), output))
                .colour(Colour::Grey)
                .label("samples"),
        )
        .with(Series::line(x, true_mean).colour(Colour::Black).label("target"))
}

pub fn plot_fitted_mean(realization: &Realization, network: &Network, output: usize) -> Series {
    let x = realization.make_test_inputs();
    Series::line(&x, copy_column(realization.problem.predict(network, &x).as_ref(), output))
}

/// Returns one panel per method and output, with the fitted mean over the observations.
pub fn plot_estimates(realization: &Realization, methods: &[Method], fits: &[Fit]) -> Vec<Panel> {
    let panels = (0..realization.problem.mean_functions.len()).flat_map(|output| {
        methods.iter().zip(fits).map(move |(method, fit)| {
            let estimate = plot_fitted_mean(realization, &fit.parameters.network, output);
            plot_samples(realization, output)
                .with(estimate.colour(Colour::Blue).label("estimate"))
                .title(method.label())
        })
    });
    panels.collect()
}

/// Tabulates the data of [`plot_estimates`] at the training inputs.
pub fn tabulate_estimates(
    realization: &Realization,
    methods: &[Method],
    fits: &[Fit],
) -> ResultTable {
    let keys = methods.iter().map(|method| method.key());
    let mut table =
        ResultTable::new("", ["output", "step", "x", "y", "target"].into_iter().chain(keys));
    let true_mean = realization.problem.evaluate_true_mean(&realization.x);
    let fitted_means: Vec<_> =
        fits.iter().map(|fit| fit.parameters.network.predict(realization.data.x())).collect();
    for output in 0..true_mean.ncols() {
        for (step, x) in realization.x.iter().enumerate() {
            let entry = (step, output);
            let data_cells =
                row![output + 1, step + 1, *x, realization.data.y()[entry], true_mean[entry]];
            table.push(
                data_cells
                    .into_iter()
                    .chain(fitted_means.iter().map(|fitted_mean| fitted_mean[entry].into())),
            );
        }
    }
    table
}

/// Tabulates the test error of each method on `realization`.
pub fn tabulate_errors(
    caption: &str,
    realization: &Realization,
    methods: &[Method],
    fits: &[Fit],
) -> ResultTable {
    let mut table = ResultTable::new(caption, ["estimator", "mse", "mse_offset_free"]);
    for (method, fit) in methods.iter().zip(fits) {
        let error = realization.compute_test_error(&fit.parameters.network);
        table.push(row![method.key(), error.total, error.offset_free]);
    }
    table
}

/// Returns the autocorrelations of the single column `values` from lag 1, and their plot.
pub fn plot_correlogram(
    values: MatRef<'_, f64>,
    sampling: &Sampling,
    lag_count: usize,
    name: &str,
) -> (Vec<f64>, Panel) {
    let correlations =
        copy_column(compute_autocorrelations(values, sampling, lag_count).as_ref(), 0);
    let limit = 1.96 / (values.nrows() as f64).sqrt();
    let panel = Panel::new(Axis::integers("lag"), Axis::linear("autocorrelation"))
        .with(Series::level(limit).dashed().label("95% limits for white noise"))
        .with(Series::level(-limit).dashed())
        .with(Series::stems(count_from_one(lag_count), &correlations).label(name));
    (correlations, panel)
}
