//! The report that compares observations with a baseline model.

use crate::page::{
    render_page, render_sections, render_settings, render_table, render_wide_figure,
};
use crate::time_axis::TimeAxis;
use hueless::formatting::{format_count, format_number, format_percent};
use hueless::{
    Comparison, Episode, FittedSeries, IntervalEstimates, Model, OutputComparison, Result, Table,
};
use hueless_plot::{Axis, Colour, Panel, Series};
use maud::{Html, html};

/// Above this many periods, the table has only the overall row.
const MAX_LISTED_PERIODS: usize = 60;
const MAX_LISTED_EPISODES: usize = 20;

fn tabulate_periods(comparison: &Comparison, output: &OutputComparison) -> Vec<Vec<String>> {
    let interval = format!("{} interval", format_percent(comparison.level));
    let header = ["Period", "measured", "expected", "difference", &interval, "rows"]
        .map(String::from)
        .to_vec();
    let period_count = comparison.periods.len();
    let format_row = |index: usize| {
        let IntervalEstimates { value, low, high, .. } = &output.difference;
        let interval = format!("{} to {}", format_number(low[index]), format_number(high[index]));
        vec![
            comparison.periods[index].clone(),
            format_number(output.measured[index]),
            format_number(output.expected[index]),
            format_number(value[index]),
            interval,
            comparison.row_counts[index].to_string(),
        ]
    };
    let listed = (if period_count > MAX_LISTED_PERIODS { period_count - 1 } else { 0 }
        ..period_count)
        .filter(|&index| !output.measured[index].is_nan());
    [header].into_iter().chain(listed.map(format_row)).collect()
}

/// Plots `band` for each period, excluding the last entry, which is the overall total.
fn plot_periods(
    comparison: &Comparison,
    band: &IntervalEstimates,
    label: &str,
    is_cumulative: bool,
) -> Panel {
    let periods = &comparison.periods[..comparison.periods.len() - 1];
    let x = Vec::from_iter((0..periods.len()).map(|index| index as f64));
    let marks = if is_cumulative && periods.len() > 1 {
        [
            Series::band(&x, &band.low, &band.high).colour(Colour::Blue),
            Series::line(&x, &band.value).colour(Colour::Blue),
        ]
    } else {
        [
            Series::bars(&x, &band.value).colour(Colour::Sky),
            Series::error_bars(&x, &band.low, &band.high).colour(Colour::Blue),
        ]
    };
    Panel::new(Axis::categories("period", periods), Axis::linear(label))
        .with_all(marks)
        .with(Series::level(0.0))
}

fn tabulate_episodes(episodes: &[&Episode]) -> Vec<Vec<String>> {
    let format_row = |episode: &&Episode| {
        vec![
            episode.start.clone(),
            episode.end.clone(),
            episode.row_count.to_string(),
            format_number(episode.difference),
        ]
    };
    let header = ["Start", "end", "rows", "difference"].map(String::from).to_vec();
    [header].into_iter().chain(episodes.iter().take(MAX_LISTED_EPISODES).map(format_row)).collect()
}

/// Plots the observations over the fitted mean, and highlights those in `episodes`.
fn plot_episodes(
    trace: &FittedSeries,
    time_axis: &TimeAxis,
    output: usize,
    name: &str,
    episodes: &[&Episode],
) -> Panel {
    let output_trace = &trace.outputs[output];
    let mut positions = vec![0; trace.table_rows.iter().max().map_or(0, |last| last.0 + 1)];
    trace.table_rows.iter().enumerate().for_each(|(index, row)| positions[row.0] = index);
    let episode_positions = episodes
        .iter()
        .flat_map(|episode| positions[episode.first_row.0]..=positions[episode.last_row.0]);
    let (x, y): (Vec<f64>, Vec<f64>) =
        episode_positions.map(|index| (time_axis.x[index], output_trace.observed[index])).unzip();
    let marks = (!x.is_empty())
        .then(|| Series::points(x, y).colour(Colour::Vermilion).label("in an episode"));
    time_axis
        .plot_observations(
            name,
            &output_trace.observed,
            &output_trace.fitted,
            ["expected", "95% prediction interval"],
        )
        .with_all(marks)
}

/// Renders the HTML report of `comparison` and `episodes`. `file_name` names the data file.
pub fn compare_page(
    model: &Model,
    data: &Table,
    comparison: &Comparison,
    episodes: &[Episode],
    file_name: Option<&str>,
) -> Result<String> {
    let summary = model.summary();
    let trace = model.compute_fitted_series(data)?;
    let time_axis = TimeAxis::from_trace(&trace, summary.calendar);
    let render_section = |output: usize| -> Html {
        let output_comparison = &comparison.outputs[output];
        let episodes = Vec::from_iter(episodes.iter().filter(|episode| episode.output == output));
        html! {
            h2 { (output_comparison.name) }
            (render_table(&tabulate_periods(comparison, output_comparison)))
            @if comparison.periods.len() > 1 {
                h3 { "Measured minus expected" }
                (render_wide_figure(plot_periods(comparison, &output_comparison.difference, "difference", false)))
            }
            @if let Some(band) = &output_comparison.cumulative {
                h3 { "Cumulative difference" }
                (render_wide_figure(plot_periods(comparison, band, "cumulative difference", true)))
            }
            h3 { "Observed and expected values" }
            (render_wide_figure(plot_episodes(&trace, &time_axis, output, &output_comparison.name, &episodes)))
            h3 { "Episodes" }
            p {
                "Segments whose mean shift is larger than the noise explains: " (episodes.len()) "."
                @if episodes.len() > MAX_LISTED_EPISODES { " The largest are listed." }
            }
            (render_table(&tabulate_episodes(&episodes)))
            h3 { "Baseline model" }
            p { "The model was fitted to " (format_count(summary.details[output].rows, "row")) ". " (summary.details[output].describe_accuracy()) }
        }
    };
    let body = html! {
        render_section #summary {
            @for output in 0..comparison.outputs.len() { p { (comparison.describe(output)) } }
            @for warning in &comparison.warnings { p.warning { strong { "Note: " } (warning) "." } }
            @if !summary.usable { p.warning { "The baseline model failed its checks and is not usable." } }
        }
        p { "Expected values are the baseline model's predictions for these rows' inputs. The intervals account for estimation error and autocorrelated noise." }
        (render_sections(&summary.outputs, render_section))
        (render_settings(file_name, model.options(), &[("Confidence level", format_percent(comparison.level))]))
    };
    Ok(render_page(&format!("Measured against expected {}", summary.outputs.join(", ")), body))
}
