//! Partial effect and step response plots.

use crate::page::sample_scatter_rows;
use hueless::formatting::{format_number, format_percent};
use hueless::{CurveFamily, FittedSeries, InputCurve, IntervalEstimates, Response};
use hueless_plot::{Axis, Colour, Figure, Panel, Series};

/// Above this many curves in a panel, labels and intervals are omitted to avoid overplotting.
const MAX_LABELLED_CURVES: usize = 8;

fn create_panel(curve: &InputCurve, name: &str) -> Panel {
    let axis = match &curve.levels {
        Some(levels) => Axis::categories(&curve.input, levels),
        None if curve.has_dates => Axis::dates(&curve.input),
        None => Axis::linear(&curve.input),
    };
    Panel::new(axis, Axis::linear(name))
}

/// Returns the series for the confidence interval and for the estimate.
fn build_curve_series(curve: &InputCurve, output: usize, colour: Colour) -> [Series; 2] {
    let (x, IntervalEstimates { value, low, high, .. }) = (&curve.values, &curve.outputs[output]);
    let marks = if curve.levels.is_some() || x.len() <= 2 {
        [Series::error_bars(x, low, high), Series::points(x, value)]
    } else {
        [Series::band(x, low, high), Series::line(x, value)]
    };
    marks.map(|series| series.colour(colour))
}

/// Returns partial residuals of sampled rows: the curve at `input_values` plus the residual.
fn build_partial_residuals(
    curve: &InputCurve,
    output: usize,
    fitted_series: &FittedSeries,
    input_values: &[f64],
) -> Series {
    let (grid, values, fitted_output) =
        (&curve.values, &curve.outputs[output].value, &fitted_series.outputs[output]);
    let compute_point = |row: usize| {
        let upper_index = grid
            .partition_point(|&grid_point| grid_point < input_values[row])
            .clamp(1, grid.len() - 1);
        let fraction = (input_values[row] - grid[upper_index - 1])
            / (grid[upper_index] - grid[upper_index - 1]);
        let value =
            values[upper_index - 1] + fraction * (values[upper_index] - values[upper_index - 1]);
        // Offset categorical points so that they do not cover the error bar.
        let jitter = if curve.levels.is_some() { 0.1 + 0.02 * (row % 11) as f64 } else { 0.0 };
        (
            input_values[row] + jitter,
            value + fitted_output.observed[row] - fitted_output.fitted.value[row],
        )
    };
    let (x, y): (Vec<f64>, Vec<f64>) =
        sample_scatter_rows(&fitted_output.observed).map(compute_point).unzip();
    Series::points(x, y).colour(Colour::Grey)
}

/// Plots a partial effect curve. `data` is the fitted series and the input's value in each row,
/// for partial residuals.
pub fn plot_curve(
    curve: &InputCurve,
    output: usize,
    name: &str,
    data: Option<(&FittedSeries, &[f64])>,
) -> Panel {
    let points = data.filter(|_| curve.values.len() > 1).map(|(fitted_series, input_values)| {
        build_partial_residuals(curve, output, fitted_series, input_values)
    });
    create_panel(curve, name).with_all(points).with_all(build_curve_series(
        curve,
        output,
        Colour::Blue,
    ))
}

pub fn plot_response(response: &Response, output: usize, name: &str) -> Panel {
    let (lags, IntervalEstimates { value, low, high, .. }) =
        (&response.lags, &response.outputs[output]);
    let axis = Axis::integers(format!(
        "time steps after {} increases by {}",
        response.input,
        format_number(response.size)
    ));
    Panel::new(axis, Axis::linear(format!("change in {name}")))
        .with(Series::band(lags, low, high).colour(Colour::Blue))
        .with(Series::line(lags, value).colour(Colour::Blue))
        .with(Series::level(0.0))
}

/// Renders an SVG figure with one panel per output.
fn render_output_panels(
    outputs: &[String],
    note: String,
    panel: impl Fn(usize, &str) -> Panel,
) -> String {
    let panels = outputs.iter().enumerate().map(|(output, name)| panel(output, name));
    Figure::new("").columns(outputs.len().min(2)).panels(panels).note(note).to_svg()
}

fn describe_averaging(level: f64) -> String {
    format!(
        "With {} confidence intervals. Averaged over the training values of the other inputs.",
        format_percent(level)
    )
}

/// Renders one input's partial effect curves as SVG. `level` is their confidence level.
pub fn curve_svg(curve: &InputCurve, outputs: &[String], level: f64) -> String {
    render_output_panels(outputs, describe_averaging(level), |output, name| {
        plot_curve(curve, output, name, None)
    })
}

/// Renders partial effect curves at each value of a second input as SVG.
pub fn family_svg(family: &CurveFamily, outputs: &[String], level: f64) -> String {
    let has_many_curves = family.curves.len() > MAX_LABELLED_CURVES;
    let note = if has_many_curves {
        format!("One curve for each value of {}.", family.by)
    } else {
        describe_averaging(level)
    };
    render_output_panels(outputs, note, |output, name| {
        let series = family.curves.iter().enumerate().flat_map(|(index, (label, curve))| {
            let [interval, line] = build_curve_series(curve, output, Colour::nth(index));
            if has_many_curves {
                vec![line]
            } else {
                vec![interval, line.label(format!("{} {label}", family.by))]
            }
        });
        create_panel(&family.curves[0].1, name).with_all(series)
    })
}

/// Renders each output's step response as SVG. `level` is the confidence level.
pub fn response_svg(response: &Response, outputs: &[String], level: f64) -> String {
    render_output_panels(
        outputs,
        format!("With {} confidence intervals.", format_percent(level)),
        |output, name| plot_response(response, output, name),
    )
}
