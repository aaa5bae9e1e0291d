//! Plots against time.

use hueless::{FittedSeries, IntervalEstimates};
use hueless_plot::{Axis, Colour, Panel, Series};

/// Lines are not drawn across gaps longer than this many time steps.
const MAX_CONNECTED_GAP_STEPS: f64 = 3.0;

/// The x axis of a dataset: time, or the row number if there are several series.
pub struct TimeAxis {
    axis: Axis,
    pub x: Vec<f64>,
    /// Whether a long gap precedes each row.
    breaks: Vec<bool>,
}

pub fn make_time_axis(is_calendar: bool) -> Axis {
    if is_calendar { Axis::dates("time") } else { Axis::linear("time") }
}

impl TimeAxis {
    /// Uses row numbers if `times` are not ascending, as with several series.
    pub fn new(times: &[f64], is_calendar: bool) -> Self {
        let breaks = vec![false; times.len()];
        // Local time goes back by one hour at the end of daylight saving time.
        if times.is_sorted_by(|a, b| *b > a - if is_calendar { 3600.0 } else { 0.0 }) {
            return Self { axis: make_time_axis(is_calendar), x: times.to_vec(), breaks };
        }
        Self {
            axis: Axis::integers("row"),
            x: (1..=times.len()).map(|row| row as f64).collect(),
            breaks,
        }
    }

    pub fn from_trace(trace: &FittedSeries, is_calendar: bool) -> Self {
        let breaks = trace
            .step_deltas
            .iter()
            .map(|&gap| gap.is_finite() && gap > MAX_CONNECTED_GAP_STEPS)
            .collect();
        Self { breaks, ..Self::new(&trace.times, is_calendar) }
    }

    pub fn create_panel(&self, label: &str) -> Panel {
        Panel::new(self.axis.clone(), Axis::linear(label))
    }

    /// Inserts a NaN into `values` at each long gap, which splits the plotted line.
    fn insert_gaps<'a>(&'a self, values: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        self.breaks
            .iter()
            .zip(values)
            .flat_map(|(has_gap, &value)| has_gap.then_some(f64::NAN).into_iter().chain([value]))
    }

    pub fn create_line(&self, values: &[f64]) -> Series {
        Series::line(self.insert_gaps(&self.x), self.insert_gaps(values))
    }

    /// Plots `observed` over the estimates and intervals of `band`.
    pub fn plot_observations(
        &self,
        name: &str,
        observed: &[f64],
        band: &IntervalEstimates,
        [estimate_label, interval_label]: [&str; 2],
    ) -> Panel {
        let interval_band = Series::band(
            self.insert_gaps(&self.x),
            self.insert_gaps(&band.low),
            self.insert_gaps(&band.high),
        );
        self.create_panel(name).with_all([
            interval_band.colour(Colour::Blue).label(interval_label),
            self.create_line(&band.value).colour(Colour::Blue).label(estimate_label),
            Series::points(&self.x, observed).colour(Colour::Orange).label("observations"),
        ])
    }
}
