//! Residual diagnostics and variance component plots.

use crate::page::sample_scatter_rows;
use crate::time_axis::make_time_axis;
use hueless::summary::{OutputDetails, RandomEffectsSummary, TrendSummary};
use hueless_plot::{Axis, Colour, Panel, Series};
use statrs::distribution::{ContinuousCDF, Normal};

/// Number of points in a Q-Q plot.
const QQ_POINT_COUNT: usize = 200;
/// Above this many series, the axis shows ranks instead of names.
const MAX_LABELLED_SERIES: usize = 12;

fn build_identity_line(values: &[f64]) -> Series {
    let extent = [f64::min, f64::max].map(|pick| values.iter().copied().fold(f64::NAN, pick));
    Series::line(extent, extent).colour(Colour::Black).dashed()
}

pub fn plot_observed_vs_fitted(
    observed: &[f64],
    fitted: &[f64],
    [x_label, y_label]: [&str; 2],
) -> Panel {
    let (x, y): (Vec<f64>, Vec<f64>) =
        sample_scatter_rows(observed).map(|row| (fitted[row], observed[row])).unzip();
    Panel::new(Axis::linear(x_label), Axis::linear(y_label))
        .with(Series::points(&x, y).colour(Colour::Blue))
        .with(build_identity_line(&x))
}

/// Plots quantiles at equally spaced normal scores, so that the tails are as dense as the centre.
pub fn plot_normal_qq(whitened: &[f64]) -> Panel {
    let mut sorted = Vec::from_iter(whitened.iter().copied().filter(|value| value.is_finite()));
    sorted.sort_unstable_by(f64::total_cmp);
    let (normal, row_count) = (Normal::standard(), sorted.len() as f64);
    let normal_score = |rank: usize| normal.inverse_cdf((rank as f64 + 0.5) / row_count.max(1.0));
    let rank_at = |step: usize| {
        (row_count
            * normal.cdf(normal_score(0) * (1.0 - 2.0 * step as f64 / QQ_POINT_COUNT as f64)))
            as usize
    };
    let mut ranks =
        Vec::from_iter((0..=QQ_POINT_COUNT).map(rank_at).filter(|&rank| rank < sorted.len()));
    ranks.dedup();
    let (x, y): (Vec<f64>, Vec<f64>) =
        ranks.into_iter().map(|rank| (normal_score(rank), sorted[rank])).unzip();
    Panel::new(Axis::linear("normal quantile"), Axis::linear("whitened residual"))
        .with(Series::points(&x, y).colour(Colour::Blue))
        .with(build_identity_line(&x))
}

pub fn plot_autocorrelations(details: &OutputDetails) -> [Panel; 2] {
    let limit = 1.96 / (details.rows as f64).sqrt();
    let residual_types = [
        ("Raw residual", &details.raw_autocorrelations),
        ("Whitened residual", &details.whitened_autocorrelations),
    ];
    let minimum = residual_types
        .iter()
        .flat_map(|(_, values)| *values)
        .fold(-2.0 * limit, |minimum, value| value.min(minimum));
    residual_types.map(|(title, values)| {
        Panel::new(
            Axis::integers("lag"),
            Axis::linear("autocorrelation").range(minimum - 0.05, 1.0),
        )
        .title(title)
        .with(Series::stems((1..=values.len()).map(|lag| lag as f64), values))
        .with_all([limit, -limit].map(|level| Series::level(level).dashed()))
    })
}

pub fn plot_trend(drift: &TrendSummary, name: &str, is_calendar: bool) -> Panel {
    let (times, levels): (Vec<f64>, Vec<f64>) = drift.path.iter().copied().unzip();
    Panel::new(make_time_axis(is_calendar), Axis::linear(format!("trend of {name}")))
        .with(Series::line(times, levels))
        .with(Series::level(0.0))
}

pub fn plot_random_intercepts(series: &RandomEffectsSummary, name: &str) -> Panel {
    let mut levels = Vec::from_iter(&series.levels);
    levels.sort_by(|a, b| a.level.total_cmp(&b.level));
    let axis = match levels.len() {
        ..=MAX_LABELLED_SERIES => {
            Axis::categories("series", levels.iter().map(|intercept| &intercept.series))
        }
        _ => Axis::integers("series rank"),
    };
    let x = Vec::from_iter((0..levels.len()).map(|rank| rank as f64));
    let offset_by = |z_score: f64| {
        levels.iter().map(move |intercept| intercept.level + z_score * intercept.error)
    };
    Panel::new(axis, Axis::linear(format!("random intercept of {name}")))
        .with(Series::error_bars(&x, offset_by(-1.96), offset_by(1.96)).colour(Colour::Sky))
        .with(Series::points(&x, offset_by(0.0)).colour(Colour::Blue))
        .with(Series::level(0.0))
}

pub fn plot_log_evidence(details: &OutputDetails) -> Panel {
    let max_score = details.growth.iter().map(|step| step.score).fold(f64::NEG_INFINITY, f64::max);
    let series =
        details.growth.chunk_by(|a, b| a.order == b.order && a.units < b.units).map(|steps| {
            let label = if steps[0].order == 0 {
                "white noise".to_owned()
            } else {
                format!("AR({}) noise", steps[0].order)
            };
            Series::line(
                steps.iter().map(|step| step.units as f64),
                steps.iter().map(|step| step.score - max_score),
            )
            .marked()
            .label(label)
        });
    Panel::new(Axis::integers("hidden units"), Axis::linear("log-evidence")).with_all(series)
}
