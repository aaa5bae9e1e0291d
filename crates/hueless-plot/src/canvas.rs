//! SVG output. plotters draws the frame and the text. Each series is written as one `<path>`,
//! because plotters emits an element of about 100 bytes per dot or dash.

use std::fmt::Write;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::Colour;

/// plotters uses integer coordinates, so the SVG has several units per pixel.
const UNITS_PER_PIXEL: f64 = 3.0;
/// plotters divides font sizes by this.
const PLOTTERS_FONT_DIVISOR: f64 = 1.24;
const TEXT_COLOUR: RGBColor = RGBColor(0x22, 0x22, 0x22);
pub(crate) const FRAME_COLOUR: RGBColor = RGBColor(0x77, 0x77, 0x77);
pub(crate) const GRID_COLOUR: RGBColor = RGBColor(0xE8, 0xE8, 0xE8);

/// Pixel coordinates from the top left corner.
pub(crate) type Point = (f64, f64);

fn to_units(pixels: f64) -> i32 {
    (pixels * UNITS_PER_PIXEL).round() as i32
}

fn point_to_units((x, y): Point) -> (i32, i32) {
    (to_units(x), to_units(y))
}

#[derive(Clone, Copy)]
pub(crate) struct Area {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Area {
    /// Converts fractions of the area, from its lower left corner, to pixels.
    pub fn to_pixels(self, x: f64, y: f64) -> Point {
        (self.left + x * self.width, self.top + (1.0 - y) * self.height)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Align {
    Left,
    Centre,
    Right,
    /// Centred, and rotated to read bottom to top.
    Vertical,
}

#[derive(Clone, Copy)]
pub(crate) enum Paint {
    Stroke { width: f64, dashed: bool },
    Fill,
}

pub(crate) struct Canvas<'a> {
    page: DrawingArea<SVGBackend<'a>, Shift>,
    paths: String,
}

impl Canvas<'_> {
    /// Calls `draw` on a white canvas of `width` by `height` pixels, and returns the SVG.
    pub fn render(width: f64, height: f64, draw: impl FnOnce(&mut Canvas)) -> String {
        let (width_units, height_units) = point_to_units((width, height));
        let mut document = String::new();
        let paths = {
            let backend =
                SVGBackend::with_string(&mut document, (width_units as u32, height_units as u32));
            let mut canvas = Canvas { page: backend.into_drawing_area(), paths: String::new() };
            canvas.draw_element(&Rectangle::new(
                [(0, 0), (width_units, height_units)],
                WHITE.filled(),
            ));
            draw(&mut canvas);
            canvas.paths
        };

        // Replace the root tag of plotters, which would set the display size in SVG units.
        let body = document.split_once('\n').and_then(|(_, rest)| rest.strip_suffix("</svg>\n"));
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" viewBox=\"0 0 {width_units} {height_units}\" \
             width=\"{width:.0}\" height=\"{height:.0}\" style=\"max-width:100%;height:auto\" \
             stroke-linecap=\"round\" stroke-linejoin=\"round\">\n{}{paths}</svg>\n",
            body.expect("plotters writes one tag a line")
        )
    }

    fn draw_element<E>(&self, element: &E)
    where
        for<'e> &'e E: plotters::element::PointCollection<'e, (i32, i32)>,
        E: for<'b> plotters::element::Drawable<SVGBackend<'b>>,
    {
        self.page.draw(element).expect("writing to a string cannot fail");
    }

    /// Draws a one-pixel polyline through `points`.
    pub fn draw_hairline(&self, points: &[Point], colour: RGBColor) {
        let points: Vec<_> = points.iter().copied().map(point_to_units).collect();
        self.draw_element(&PathElement::new(points, colour.stroke_width(to_units(1.0) as u32)));
    }

    /// Draws one line of `text`, vertically centred on `position` and truncated to `max_width`.
    pub fn draw_text(&self, text: &str, position: Point, size: f64, align: Align, max_width: f64) {
        let (anchor, rotation) = match align {
            Align::Left => (HPos::Left, FontTransform::None),
            Align::Centre => (HPos::Center, FontTransform::None),
            Align::Right => (HPos::Right, FontTransform::None),
            Align::Vertical => (HPos::Center, FontTransform::Rotate270),
        };
        let font = ("Helvetica, Arial, sans-serif", size * UNITS_PER_PIXEL * PLOTTERS_FONT_DIVISOR);
        let style = font
            .into_font()
            .transform(rotation)
            .color(&TEXT_COLOUR)
            .pos(Pos::new(anchor, VPos::Center));
        if !text.is_empty() {
            self.draw_element(&Text::new(
                crate::text::truncate(text, size, max_width),
                point_to_units(position),
                style,
            ));
        }
    }

    /// Draws `subpaths` as one path. A subpath of one point is a dot as wide as the stroke.
    pub fn draw_path(
        &mut self,
        subpaths: impl IntoIterator<Item: IntoIterator<Item = Point>>,
        colour: Colour,
        opacity: f64,
        paint: Paint,
    ) {
        let mut data = String::new();
        for subpath in subpaths {
            let mut points: Vec<_> = subpath.into_iter().map(point_to_units).collect();
            points.dedup();
            let Some((x, y)) = points.first() else { continue };
            let _ = write!(data, "M{x} {y}{}", if points.len() == 1 { "h.1" } else { "l" });
            for step in points.windows(2) {
                let _ = write!(data, "{} {} ", step[1].0 - step[0].0, step[1].1 - step[0].1);
            }
        }
        let colour = colour.to_hex();
        let paint = match paint {
            Paint::Fill => format!("fill=\"{colour}\""),
            Paint::Stroke { width, dashed } => format!(
                "fill=\"none\" stroke=\"{colour}\" stroke-width=\"{}\"{}",
                to_units(width),
                if dashed { " stroke-dasharray=\"14 14\"" } else { "" }
            ),
        };
        if !data.is_empty() {
            let _ = writeln!(self.paths, "<path {paint} opacity=\"{opacity}\" d=\"{data}\"/>");
        }
    }

    /// Clips the paths that `draw` adds to `area`. A nested viewport avoids the need for an id.
    pub fn with_clip(&mut self, area: Area, draw: impl FnOnce(&mut Self)) {
        let [x, y, width, height] = [area.left, area.top, area.width, area.height].map(to_units);
        let _ = writeln!(
            self.paths,
            "<svg x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"{x} {y} {width} {height}\">"
        );
        draw(self);
        self.paths.push_str("</svg>\n");
    }
}
