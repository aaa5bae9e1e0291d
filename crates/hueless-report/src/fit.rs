//! The report of a fit: the summary first, then the diagnostics and the method.

use crate::curves::{plot_curve, plot_response};
use crate::diagnostics;
use crate::page::{
    render_figure_grid, render_page, render_sections, render_settings, render_table,
    render_warnings, render_wide_figure,
};
use crate::time_axis::TimeAxis;
use hueless::{
    FittedSeries, InputCurve, IntervalEstimates, Model, Response, Result, Summary, Table,
};
use hueless_plot::Series;
use maud::{Html, html};

/// Maximum number of partial effect panels, and of step response panels, per output.
const MAX_PANELS: usize = 24;

fn render_summary(summary: &Summary) -> Html {
    html! {
        section #summary {
            @for details in &summary.details {
                p { strong { (details.name) ": " } (details.describe_accuracy()) }
            }
            (render_warnings(&summary.warnings))
            p { (summary.describe_usability()) }
        }
        p { (summary.describe_data()) }
    }
}

fn render_effects(summary: &Summary, output: usize) -> Html {
    let details = &summary.details[output];
    html! {
        (render_table(&summary.tabulate_effects(&details.name)))
        @for sentence in summary.describe_turning_points(&details.name) { p { (sentence) } }
    }
}

fn render_method(summary: &Summary, output: usize) -> Html {
    let details = &summary.details[output];
    html! {
        p { (details.verdict) " " (summary.describe_noise(output)) }
        (render_table(&details.tabulate_cross_validation()))
    }
}

/// Renders `summary` as an HTML fragment without figures, for a notebook.
pub fn summary_html(summary: &Summary) -> String {
    let outputs = html! {
        @for (output, details) in summary.details.iter().enumerate() {
            h4 { (details.name) }
            (render_effects(summary, output))
            p { (details.describe_structure().join(" ")) }
            details { summary { "Method" } (render_method(summary, output)) }
        }
    };
    html! { div { (render_summary(summary)) (outputs) } }.into_string()
}

/// The data behind the report's figures.
struct PlotData<'a> {
    summary: &'a Summary,
    curves: Vec<InputCurve>,
    responses: Vec<Response>,
    data: Option<(FittedSeries, TimeAxis)>,
}

fn compute_range(estimates: &IntervalEstimates) -> f64 {
    let values = estimates.value.iter().copied();
    values.clone().fold(f64::NEG_INFINITY, f64::max) - values.fold(f64::INFINITY, f64::min)
}

impl PlotData<'_> {
    fn render_inputs(&self, output: usize) -> Html {
        let Self { summary, curves, .. } = self;
        let name = &summary.outputs[output];
        let mut order = Vec::from_iter(0..curves.len());
        order.sort_by(|&a, &b| {
            compute_range(&curves[b].outputs[output])
                .total_cmp(&compute_range(&curves[a].outputs[output]))
        });
        let (mut inputs, cycles): (Vec<usize>, Vec<usize>) =
            order.into_iter().partition(|&index| summary.inputs.contains(&curves[index].input));
        let is_truncated = inputs.len() > MAX_PANELS;
        inputs.truncate(MAX_PANELS);
        let plot_input = |&index: &usize| {
            let data = self
                .data
                .as_ref()
                .map(|(fitted_series, _)| (fitted_series, &fitted_series.axis_values[index][..]));
            plot_curve(&curves[index], output, name, data)
        };
        let is_dynamic = |response: &&Response| {
            summary.effects.iter().any(|effect| {
                effect.output == *name
                    && effect.input == response.input
                    && effect.settling_time > Some(0)
            })
        };
        let dynamic_responses =
            Vec::from_iter(self.responses.iter().filter(is_dynamic).take(MAX_PANELS));
        html! {
            @if !inputs.is_empty() {
                h3 { "Partial effects" }
                (render_effects(summary, output))
                p {
                    "Each curve is the steady-state partial effect of one input, averaged over the others, with a 95% confidence interval."
                    @if self.data.is_some() { " Grey dots are partial residuals: observations adjusted for the other inputs." }
                    @if is_truncated { " Only the inputs with the largest effects are plotted." }
                }
                (render_figure_grid(inputs.iter().map(plot_input)))
            }
            @if !dynamic_responses.is_empty() {
                h3 { "Step responses" }
                p { "The change in the output after a sustained unit increase in one input." }
                (render_figure_grid(dynamic_responses.iter().map(|response| plot_response(response, output, name))))
            }
            @if !cycles.is_empty() {
                h3 { "Seasonal effects" }
                (render_figure_grid(cycles.iter().map(plot_input)))
            }
        }
    }

    fn render_output_section(&self, output: usize) -> Html {
        let summary = self.summary;
        let details = &summary.details[output];
        let name = &details.name;
        let data = self
            .data
            .as_ref()
            .map(|(fitted_series, time_axis)| (&fitted_series.outputs[output], time_axis));
        let structure = details.describe_structure();
        html! {
            h2 { (name) }
            (self.render_inputs(output))
            @if let Some((fitted_output, time_axis)) = data {
                h3 { "Data and fit" }
                (render_wide_figure(time_axis.plot_observations(name, &fitted_output.observed, &fitted_output.fitted, ["fitted mean", "95% prediction interval"])))
                (render_figure_grid([
                    diagnostics::plot_observed_vs_fitted(&fitted_output.observed, &fitted_output.fitted.value, [&format!("fitted {name}"), "observed"]),
                    time_axis.create_panel("residual").with(time_axis.create_line(&fitted_output.residuals())).with(Series::level(0.0)),
                ]))
            }
            @if !structure.is_empty() {
                h3 { "Error distribution, random effects and trend" }
                p { (structure.join(" ")) }
                @if let Some(drift) = details.drift.as_ref().filter(|drift| !drift.path.is_empty()) {
                    (render_wide_figure(diagnostics::plot_trend(drift, name, summary.calendar)))
                }
                @if let Some(series) = &details.series {
                    (render_wide_figure(diagnostics::plot_random_intercepts(series, name)))
                    (render_table(&details.tabulate_random_intercepts()))
                }
            }
            h3 { "Residual diagnostics" }
            p {
                "Raw residuals may be autocorrelated, and the intervals account for that. Whitened residuals are the \
                 one-step prediction errors of the noise model, so their autocorrelations should lie between the dashed limits."
                @if data.is_some() { " If they are normally distributed, their Q-Q plot follows the diagonal." }
            }
            (render_figure_grid(diagnostics::plot_autocorrelations(details).into_iter().chain(data.map(|(fitted_output, _)| diagnostics::plot_normal_qq(&fitted_output.whitened_residuals)))))
            h3 { "Method" }
            (render_method(summary, output))
            // An ensemble does not use the constructively trained network.
            @if details.growth.len() > 1 && !details.held_out { (render_figure_grid([diagnostics::plot_log_evidence(details)])) }
        }
    }
}

/// Renders the HTML report of `model`. With `data`, it also plots the observations and residuals.
pub fn fit_page(model: &Model, data: Option<&Table>, title: Option<&str>) -> Result<String> {
    fit_page_with_file_name(model, data, title, None)
}

/// Like [`fit_page`], and also lists `file_name` as the data file.
pub fn fit_page_with_file_name(
    model: &Model,
    data: Option<&Table>,
    title: Option<&str>,
    file_name: Option<&str>,
) -> Result<String> {
    let summary = model.summary();
    let fitted_series = data.map(|data| model.compute_fitted_series(data)).transpose()?;
    let plots = PlotData {
        summary,
        curves: model
            .curve_inputs()
            .map(|input| model.curve(input, 0.95))
            .collect::<Result<_>>()?,
        responses: model
            .response_inputs()
            .iter()
            .map(|input| model.response(input, 1.0, 0.95))
            .collect::<Result<_>>()?,
        data: fitted_series.map(|fitted_series| {
            let time_axis = TimeAxis::from_fitted_series(&fitted_series, summary.calendar);
            (fitted_series, time_axis)
        }),
    };
    let body = html! {
        (render_summary(summary))
        (render_sections(&summary.outputs, |output| plots.render_output_section(output)))
        (render_settings(file_name, model.options(), &[]))
        p { (summary.describe_convergence()) }
    };
    Ok(render_page(title.unwrap_or(&format!("Model of {}", summary.outputs.join(", "))), body))
}
