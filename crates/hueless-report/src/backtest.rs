//! The backtest report.

use crate::diagnostics::plot_observed_vs_fitted;
use crate::page::{
    render_figure_grid, render_page, render_sections, render_settings, render_table,
    render_warnings, render_wide_figure,
};
use crate::time_axis::TimeAxis;
use hueless::formatting::format_percent;
use hueless::{Backtest, BacktestScore, BacktestSummary};
use hueless_plot::{Axis, Colour, Panel, Series};
use maud::{Html, html};

fn render_summary(summary: &BacktestSummary) -> Html {
    html! {
        section #summary {
            @for scores in summary.iter_outputs() { p { (summary.describe_scores(scores)) } }
            (render_warnings(&summary.warnings))
        }
        p { (summary.describe_method()) }
    }
}

/// Renders the scores as an HTML fragment without figures, for a notebook.
pub fn backtest_html(summary: &BacktestSummary) -> String {
    html! { div { (render_summary(summary)) @for scores in summary.iter_outputs() { (render_table(&BacktestSummary::tabulate_scores(scores))) } } }.into_string()
}

fn plot_rmse_by_fold(backtest: &Backtest, output: usize) -> Panel {
    let mut sums = vec![(0.0, 0.0); backtest.summary.folds];
    let errors = backtest
        .results
        .prediction_intervals(output)
        .value
        .iter()
        .zip(&backtest.observations[output])
        .map(|(predicted, observed)| predicted - observed);
    for (error, fold) in errors.zip(&backtest.folds).filter(|(error, _)| !error.is_nan()) {
        sums[fold - 1] = (sums[fold - 1].0 + error * error, sums[fold - 1].1 + 1.0);
    }
    let errors = sums.iter().map(|(sum_of_squares, row_count)| (sum_of_squares / row_count).sqrt());
    Panel::new(Axis::integers("fold"), Axis::linear("RMSE"))
        .with(Series::bars((1..=sums.len()).map(|fold| fold as f64), errors).colour(Colour::Blue))
}

fn render_output_section(
    backtest: &Backtest,
    time_axis: &TimeAxis,
    output: usize,
    scores: &[BacktestScore],
) -> Html {
    let name = &scores[0].output;
    let (measured, band) =
        (&backtest.observations[output], backtest.results.prediction_intervals(output));
    let interval_label = format!("{} prediction interval", format_percent(backtest.summary.level));
    html! {
        h2 { (name) }
        (render_table(&BacktestSummary::tabulate_scores(scores)))
        p { "CV(RMSE) and NMBE are the RMSE and the bias divided by the mean observation. A positive bias means that predictions are too high." }
        h3 { "Predictions and observations" }
        (render_wide_figure(time_axis.plot_observations(name, measured, band, ["predicted", &interval_label])))
        (render_figure_grid([plot_observed_vs_fitted(measured, &band.value, [&format!("predicted {name}"), "observed"]), plot_rmse_by_fold(backtest, output)]))
    }
}

/// Renders the HTML report of `backtest`. `file_name` names the data file.
pub fn backtest_page(backtest: &Backtest, file_name: Option<&str>) -> String {
    let summary = &backtest.summary;
    let outputs = &backtest.options.columns.outputs;
    let scores = Vec::from_iter(summary.iter_outputs());
    let time_axis = TimeAxis::new(&backtest.times, backtest.has_dates);
    let extra_settings = [
        ("Folds", summary.folds.to_string()),
        ("Horizon", summary.horizon.map(|steps| steps.to_string()).unwrap_or_default()),
    ];
    let body = html! {
        (render_summary(summary))
        (render_sections(outputs, |output| render_output_section(backtest, &time_axis, output, scores[output])))
        (render_settings(file_name, &backtest.options, &extra_settings))
    };
    render_page(&format!("Backtest of {}", outputs.join(", ")), body)
}
