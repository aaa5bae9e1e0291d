//! Prints a figure with every kind of series and axis: `cargo run --example gallery > gallery.svg`.

use hueless_plot::{Axis, Colour, Figure, Panel, Series};

fn main() {
    let range = |count: u32| (0..count).map(f64::from);
    let pseudo_random = |x: f64| (x.sin() * 43_758.5).fract();

    let hours = range(20_000).map(|hour| 1.7e9 + 3600.0 * hour);
    let load = |shift: f64| {
        range(20_000).map(move |hour| match hour {
            9000.0..10_000.0 => f64::NAN,
            _ => (hour / 1400.0).sin() + shift + 0.2 * pseudo_random(hour),
        })
    };
    let time_series = Panel::new(Axis::dates("date"), Axis::linear("load (MW)"))
        .title("A long time series with a gap")
        .with(Series::band(hours.clone(), load(-0.5), load(0.5)).label("95% band"))
        .with(Series::line(hours, load(0.0)).colour(Colour::Blue).label("measured"));

    let sample_cloud =
        |phase: f64| range(500_000).map(move |x| pseudo_random(x + phase) + pseudo_random(x * 1.3));
    let scatter = Panel::new(Axis::linear("fit"), Axis::linear("residual"))
        .title("Half a million points")
        .with(Series::points(sample_cloud(0.1), sample_cloud(0.7)));

    let lags = Panel::new(Axis::integers("lag"), Axis::linear("autocorrelation"))
        .with(Series::stems(range(20), range(20).map(|lag| (-0.8f64).powf(lag))).label("residual"))
        .with(Series::level(0.1).dashed().label("95% limits"))
        .with(Series::level(-0.1).dashed());

    let sizes = [10.0, 100.0, 1000.0, 10_000.0];
    let errors = |factor: f64| sizes.map(|size| factor / size);
    let scaling = Panel::new(Axis::log("rows"), Axis::log("error"))
        .with(Series::error_bars(sizes, errors(0.5), errors(2.0)).colour(Colour::Green))
        .with(Series::line(sizes, errors(1.0)).colour(Colour::Green).marked().label("measured"))
        .with(Series::line(sizes, errors(0.3)).dashed().label("bound"));

    let inputs = Axis::categories("input", ["temperature", "wind", "humidity"]);
    let effects = Panel::new(inputs, Axis::linear("effect"))
        .with(Series::bars(range(3), [3.0, -1.0, 2.0]).label("summer"))
        .with(Series::bars(range(3), [2.0, -2.0, 0.5]).label("winter"));

    let minutes = range(100).map(|minute| 1.7e9 + 900.0 * minute);
    let day = Panel::new(Axis::dates("time"), Axis::linear("clipped").range(-0.5, 2.0))
        .with(Series::line(minutes, range(100).map(|x| (x / 9.0).sin())));

    let figure = Figure::new("Gallery").columns(2).size(760, 180).note("All values are synthetic.");
    print!("{}", figure.panels([time_series, scatter, lags, scaling, effects, day]).to_svg());
}
