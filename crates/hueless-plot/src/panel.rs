//! A panel: one pair of axes and its series.

use crate::axis::{Axis, Scale};
use crate::canvas::{Align, Area, Canvas, FRAME_COLOUR, GRID_COLOUR};
use crate::downsample::DataPoint;
use crate::legend::Entry;
use crate::marks::Marks;
use crate::series::{Colour, Series, Shape};
use crate::text::{self, LINE_HEIGHT, NORMAL_FONT_SIZE, SMALL_FONT_SIZE};
use crate::ticks::Tick;

/// Maximum number of points that a panel writes, at about 12 bytes each.
const MAX_POINTS: usize = 6000;
const TICK_GAP: f64 = 6.0;
/// Space below the frame for the tick labels and the axis label.
pub(crate) const X_AXIS_HEIGHT: f64 = 2.0 * LINE_HEIGHT + 12.0;

/// Series on one pair of axes. Later series are drawn over earlier ones.
#[derive(Clone, Debug)]
pub struct Panel {
    pub(crate) title: String,
    x: Axis,
    y: Axis,
    series: Vec<Series>,
}

impl Panel {
    /// Creates an empty panel with axes `x` and `y`.
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { title: String::new(), x, y, series: Vec::new() }
    }

    /// Sets the heading above the panel.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = title.into();
        self
    }

    /// Adds a series.
    pub fn with(mut self, mut series: Series) -> Self {
        if series.has_default_colour {
            let series_count = self.series.len();
            let is_used =
                |colour: &Colour| self.series.iter().any(|other| other.style.colour == *colour);
            let unused = (0..=series_count.min(7)).map(Colour::nth).find(|colour| !is_used(colour));
            series.style.colour = unused.unwrap_or(Colour::nth(series_count));
        }
        self.series.push(series);
        self
    }

    /// Adds several series.
    pub fn with_all(self, series: impl IntoIterator<Item = Series>) -> Self {
        series.into_iter().fold(self, Self::with)
    }

    pub(crate) fn legend_entries(&self) -> Vec<Entry<'_>> {
        let labelled = self.series.iter();
        labelled.filter_map(|series| Some((series.label.as_deref()?, series.style))).collect()
    }

    fn bar_series(&self) -> impl Iterator<Item = &Series> {
        self.series.iter().filter(|series| series.style.shape == Shape::Bars)
    }

    /// Returns the minimum distance between bars after mapping x through `project`.
    fn find_min_bar_spacing(&self, project: impl Fn(f64) -> f64) -> Option<f64> {
        let mut positions: Vec<f64> = self
            .bar_series()
            .flat_map(|series| &series.points)
            .map(|point| project(point[0]))
            .collect();
        positions.sort_by(f64::total_cmp);
        let gaps = positions.windows(2).map(|pair| pair[1] - pair[0]);
        gaps.filter(|gap| gap.is_finite() && *gap > 0.0).min_by(f64::total_cmp)
    }

    fn build_x_scale(&self) -> Scale<'_> {
        let half_bar = self.find_min_bar_spacing(|x| x).unwrap_or(0.0) / 2.0;
        self.x.build_scale(self.series.iter().flat_map(|series| {
            let half_width = if series.style.shape == Shape::Bars { half_bar } else { 0.0 };
            series
                .points
                .iter()
                .flat_map(move |point| [point[0] - half_width, point[0] + half_width])
        }))
    }

    fn build_y_scale(&self) -> Scale<'_> {
        let starts_at_zero =
            |series: &Series| matches!(series.style.shape, Shape::Bars | Shape::Stems);
        let points = self.series.iter().flat_map(|series| &series.points);
        let zero = self.series.iter().any(starts_at_zero).then_some(0.0);
        self.y.build_scale(points.flat_map(|point| [point[1], point[2]]).chain(zero))
    }

    fn select_y_ticks(scale: &Scale, height: f64) -> Vec<Tick> {
        scale.select_ticks(height, |_| 1.4 * LINE_HEIGHT)
    }

    /// Returns the width of the tick labels and the axis label for a frame of `height` pixels.
    pub(crate) fn measure_left_margin(&self, height: f64) -> f64 {
        let ticks = Self::select_y_ticks(&self.build_y_scale(), height);
        let max_label_width = ticks
            .iter()
            .map(|tick| text::estimate_width(&tick.label, SMALL_FONT_SIZE))
            .fold(0.0, f64::max);
        LINE_HEIGHT + max_label_width + 2.0 * TICK_GAP
    }

    pub(crate) fn draw(&self, canvas: &mut Canvas, frame: Area, margin: f64) {
        let (x, y) = (self.build_x_scale(), self.build_y_scale());
        // Keep the axis label next to the ticks even if another panel widened the shared margin.
        self.draw_axes(canvas, frame, margin.min(self.measure_left_margin(frame.height)), &x, &y);

        // Short series contribute few points, so only the long ones share `MAX_POINTS`.
        let long_series = self.series.iter().filter(|series| series.points.len() > 50);
        let share_count: usize =
            long_series.map(|series| 1 + usize::from(series.style.marked)).sum();
        let max_points = (MAX_POINTS / share_count.max(1)).max(50);
        let group_width = 0.8 * self.find_min_bar_spacing(|value| x.fraction(value)).unwrap_or(0.3);
        let bar_width = group_width / self.bar_series().count().max(1) as f64;
        let mut bar_left = -group_width / 2.0;
        canvas.with_clip(frame, |canvas| {
            for Series { points, style, .. } in &self.series {
                let project = |point: &DataPoint| {
                    let [low, high] = [y.fraction(point[1]), y.fraction(point[2])];
                    // On a log axis, an interval with a non-positive lower bound extends below the
                    // frame.
                    let is_below_domain =
                        low.is_nan() && point[1].is_finite() && point[1] < point[2];
                    [x.fraction(point[0]), if is_below_domain { -1.0 } else { low }, high]
                };
                let points: &Vec<DataPoint> = &points.iter().map(project).collect();
                let (style, baseline, bar_edges) =
                    (*style, y.baseline(), (bar_left, bar_left + bar_width));
                Marks { style, points, area: frame, max_points, baseline, bar_edges }.draw(canvas);
                if style.shape == Shape::Bars {
                    bar_left += bar_width;
                }
            }
        });
    }

    fn draw_axes(&self, canvas: &Canvas, frame: Area, margin: f64, x: &Scale, y: &Scale) {
        for tick in x.select_ticks(frame.width, |width| width + SMALL_FONT_SIZE) {
            let x_fraction = x.fraction(tick.value);
            let (x_pixel, bottom) = frame.to_pixels(x_fraction, 0.0);
            canvas
                .draw_hairline(&[(x_pixel, bottom), frame.to_pixels(x_fraction, 1.0)], GRID_COLOUR);
            // Labels at the ends are shifted inwards to stay on the page.
            let half_label_width = text::estimate_width(&tick.label, SMALL_FONT_SIZE) / 2.0;
            let x_pixel = x_pixel.min(frame.to_pixels(1.0, 0.0).0 + LINE_HEIGHT - half_label_width);
            let position = (
                x_pixel.max(frame.left - margin + half_label_width),
                bottom + TICK_GAP + SMALL_FONT_SIZE / 2.0,
            );
            canvas.draw_text(&tick.label, position, SMALL_FONT_SIZE, Align::Centre, f64::INFINITY);
        }
        for tick in Self::select_y_ticks(y, frame.height) {
            let y_fraction = y.fraction(tick.value);
            let (left, y_pixel) = frame.to_pixels(0.0, y_fraction);
            canvas.draw_hairline(&[(left, y_pixel), frame.to_pixels(1.0, y_fraction)], GRID_COLOUR);
            canvas.draw_text(
                &tick.label,
                (left - TICK_GAP, y_pixel),
                SMALL_FONT_SIZE,
                Align::Right,
                margin,
            );
        }
        let corners = [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0), (0.0, 0.0)];
        canvas.draw_hairline(&corners.map(|(x, y)| frame.to_pixels(x, y)), FRAME_COLOUR);

        let (middle, bottom) = frame.to_pixels(0.5, 0.0);
        canvas.draw_text(
            &self.x.label,
            (middle, bottom + 1.8 * LINE_HEIGHT),
            NORMAL_FONT_SIZE,
            Align::Centre,
            frame.width,
        );
        let y_label_position =
            (frame.left - margin + LINE_HEIGHT / 2.0, frame.to_pixels(0.0, 0.5).1);
        canvas.draw_text(
            &self.y.label,
            y_label_position,
            NORMAL_FONT_SIZE,
            Align::Vertical,
            frame.height + 2.0 * LINE_HEIGHT,
        );
    }
}
