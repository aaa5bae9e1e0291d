//! Draws each series shape from points in coordinates normalized to an area.

use crate::canvas::{Area, Canvas, Paint, Point};
use crate::downsample::{self, DataPoint};
use crate::series::{Shape, Style};

const LINE_WIDTH: f64 = 1.7;
const HAIRLINE_WIDTH: f64 = 1.0;
const DOT_DIAMETER: f64 = 6.0;
const SMALL_DOT_DIAMETER: f64 = 3.4;
/// Point count above which a series is drawn with smaller marks.
const DENSE_POINT_COUNT: usize = 150;
/// Half the width of an error bar's cap.
const CAP_HALF_WIDTH: f64 = 3.0;

/// One series, in coordinates normalized to `area`.
pub(crate) struct Marks<'a> {
    pub style: Style,
    pub points: &'a [DataPoint],
    pub area: Area,
    /// The approximate maximum number of points in the output.
    pub max_points: usize,
    /// The origin of bars and stems.
    pub baseline: f64,
    /// The offsets of a bar's left and right edges from its x.
    pub bar_edges: (f64, f64),
}

impl Marks<'_> {
    pub fn draw(&self, canvas: &mut Canvas) {
        match self.style.shape {
            Shape::Line => self.draw_line(canvas),
            Shape::Points => self.draw_dots(canvas),
            Shape::Band => self.draw_band(canvas),
            Shape::Bars => self.draw_bars(canvas),
            Shape::Stems => self.draw_stems(canvas),
            Shape::ErrorBars => self.draw_error_bars(canvas),
            Shape::HorizontalLine => self.draw_horizontal_line(canvas),
        }
    }

    fn low_pixel(&self, point: &DataPoint) -> Point {
        self.area.to_pixels(point[0], point[1])
    }

    fn high_pixel(&self, point: &DataPoint) -> Point {
        self.area.to_pixels(point[0], point[2])
    }

    fn draw_strokes(
        &self,
        canvas: &mut Canvas,
        subpaths: impl Iterator<Item: IntoIterator<Item = Point>>,
        width: f64,
    ) {
        let paint = Paint::Stroke { width, dashed: self.style.dashed };
        canvas.draw_path(subpaths, self.style.colour, 1.0, paint);
    }

    fn draw_line(&self, canvas: &mut Canvas) {
        let segments = downsample::downsample_line(self.points, self.max_points);
        let subpaths =
            segments.iter().map(|points| points.iter().map(|point| self.low_pixel(point)));
        let width =
            if self.points.len() > 4 * DENSE_POINT_COUNT { HAIRLINE_WIDTH } else { LINE_WIDTH };
        self.draw_strokes(canvas, subpaths, width);
        if self.style.marked {
            self.draw_dots(canvas);
        }
    }

    fn draw_horizontal_line(&self, canvas: &mut Canvas) {
        let heights = self.points.iter().map(|point| point[1]).filter(|y| !y.is_nan());
        self.draw_strokes(
            canvas,
            heights.map(|y| [0.0, 1.0].map(|x| self.area.to_pixels(x, y))),
            1.3,
        );
    }

    fn draw_dots(&self, canvas: &mut Canvas) {
        let dots = downsample::downsample_scatter(self.points, self.max_points);
        let is_dense = self.points.len() > DENSE_POINT_COUNT;
        let paint = Paint::Stroke {
            width: if is_dense { SMALL_DOT_DIAMETER } else { DOT_DIAMETER },
            dashed: false,
        };
        // Opacity increases with the logarithm of the number of points that a dot represents.
        let opacities: &[f64] = match dots.iter().any(|(_, count)| *count > 1) {
            true => &[0.4, 0.6, 0.8, 1.0],
            false if is_dense => &[0.6],
            false => &[1.0],
        };
        let max_multiplicity = dots.iter().map(|(_, count)| *count).max().unwrap_or(1) as f64;
        let opacity_index = |count: usize| {
            (opacities.len() as f64 * (count as f64).log(max_multiplicity + 1.0)) as usize
        };
        for (index, opacity) in opacities.iter().enumerate() {
            let same_opacity = dots.iter().filter(|(_, count)| opacity_index(*count) == index);
            canvas.draw_path(
                same_opacity.map(|(point, _)| [self.low_pixel(point)]),
                self.style.colour,
                *opacity,
                paint,
            );
        }
    }

    fn draw_band(&self, canvas: &mut Canvas) {
        let segments = downsample::downsample_band(self.points, self.max_points / 2);
        let outlines = segments.iter().map(|points| {
            points
                .iter()
                .map(|point| self.high_pixel(point))
                .chain(points.iter().rev().map(|point| self.low_pixel(point)))
        });
        canvas.draw_path(outlines, self.style.colour, 0.22, Paint::Fill);
    }

    /// Returns the vertical span from the baseline to each point.
    fn compute_bar_spans(&self) -> Vec<DataPoint> {
        let visible = self.points.iter().copied().filter(downsample::is_visible);
        let spans: Vec<DataPoint> =
            visible.map(|[x, y, _]| [x, y.min(self.baseline), y.max(self.baseline)]).collect();
        downsample::downsample_spans(&spans, self.max_points.div_ceil(6))
    }

    fn draw_bars(&self, canvas: &mut Canvas) {
        let left = self.bar_edges.0;
        let right = self.bar_edges.1.max(left + HAIRLINE_WIDTH / self.area.width);
        let outlines = self.compute_bar_spans().into_iter().map(|[x, low, high]| {
            [(left, low), (left, high), (right, high), (right, low)]
                .map(|(edge, y)| self.area.to_pixels(x + edge, y))
        });
        canvas.draw_path(outlines, self.style.colour, 0.9, Paint::Fill);
    }

    fn draw_stems(&self, canvas: &mut Canvas) {
        let stems = self
            .compute_bar_spans()
            .into_iter()
            .map(|point| [self.low_pixel(&point), self.high_pixel(&point)]);
        self.draw_strokes(canvas, stems, LINE_WIDTH);
        if self.points.len() <= DENSE_POINT_COUNT {
            self.draw_dots(canvas);
        }
    }

    fn draw_error_bars(&self, canvas: &mut Canvas) {
        let cap = |(x, y): Point| [(x - CAP_HALF_WIDTH, y), (x + CAP_HALF_WIDTH, y)];
        let subpaths = downsample::downsample_spans(self.points, self.max_points.div_ceil(6))
            .into_iter()
            .flat_map(|point| {
                let (low, high) = (self.low_pixel(&point), self.high_pixel(&point));
                [[low, high], cap(low), cap(high)]
            });
        self.draw_strokes(canvas, subpaths, HAIRLINE_WIDTH);
    }
}
