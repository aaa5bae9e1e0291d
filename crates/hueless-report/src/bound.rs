//! The report of error bounds.

use crate::page::{render_page, render_table, render_warnings, render_wide_figure};
use hueless::{BoundStep, BoundSummary};
use hueless_plot::{Axis, Colour, Panel, Series};
use maud::{Html, html};

/// Above this many steps, the axis shows input counts instead of input names.
const MAX_LABELLED_STEPS: usize = 16;

fn render_summary(summary: &BoundSummary) -> Html {
    html! {
        section #summary {
            p { strong { (summary.describe_selection()) } }
            @for text in (0..summary.targets.len()).filter_map(|target| summary.describe_target(target)) { p { (text) } }
            (render_warnings(&summary.warnings))
        }
        @if let Some(text) = summary.describe_lag_features() { p { (text) } }
        p { (summary.describe_method()) }
    }
}

/// Renders `summary` as an HTML fragment without figures, for a notebook.
pub fn bound_html(summary: &BoundSummary) -> String {
    html! { div { (render_summary(summary)) @for (target, name) in summary.targets.iter().enumerate() { h4 { (name) } (render_table(&summary.tabulate_errors(target))) } } }.into_string()
}

fn plot_errors(summary: &BoundSummary, target: usize) -> Panel {
    let is_labelled = summary.steps.len() <= MAX_LABELLED_STEPS;
    let axis = if is_labelled {
        Axis::categories("input added", summary.steps.iter().map(|step| &step.input))
    } else {
        Axis::integers("number of inputs")
    };
    let x: Vec<f64> =
        (0..summary.steps.len()).map(|step| (step + usize::from(!is_labelled)) as f64).collect();
    let collect_steps = |get_value: &dyn Fn(&BoundStep) -> Option<f64>| {
        summary.steps.iter().map(|step| get_value(step).unwrap_or(f64::NAN)).collect::<Vec<_>>()
    };
    let achieved = |z_score: f64| {
        collect_steps(&|step| {
            Some(
                step.errors.achieved_error[target]
                    + z_score * step.standard_errors.achieved_error[target],
            )
        })
    };
    let lines = [
        ("achieved, ±2 standard errors", Colour::Blue, achieved(0.0)),
        ("predicted", Colour::Orange, collect_steps(&|step| step.errors.predicted_error[target])),
        ("lower bound", Colour::Green, collect_steps(&|step| step.errors.lower_bound[target])),
        (
            "Bayesian Cramér-Rao bound",
            Colour::Vermilion,
            collect_steps(&|step| step.errors.paper_bound[target]),
        ),
    ];
    let available_lines =
        lines.into_iter().filter(|(.., values)| values.iter().any(|value| value.is_finite()));
    let floor = summary.noise_floor.get(target).map(|floor| {
        Series::level(floor.estimate).colour(Colour::Purple).dashed().label("estimated noise floor")
    });
    Panel::new(axis, Axis::log("mean squared error"))
        .with(Series::error_bars(&x, achieved(-2.0), achieved(2.0)).colour(Colour::Blue))
        .with_all(available_lines.map(|(label, colour, values)| {
            Series::line(&x, values).marked().colour(colour).label(label)
        }))
        .with_all(floor)
        .with(Series::level(summary.variances[target]).dashed().label("target variance"))
}

/// Renders the HTML report of `summary`: each target's error against the number of inputs.
pub fn bound_page(summary: &BoundSummary) -> String {
    let body = html! {
        (render_summary(summary))
        @for (target, name) in summary.targets.iter().enumerate() {
            h2 { (name) }
            @if summary.sufficient.is_some() { (render_wide_figure(plot_errors(summary, target))) }
            (render_table(&summary.tabulate_errors(target)))
        }
    };
    render_page(&format!("Error bounds for {}", summary.targets.join(", ")), body)
}
