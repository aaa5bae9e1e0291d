//! Legends, laid out in rows above the frame so that they never cover data.

use crate::canvas::{Align, Area, Canvas, Point};
use crate::downsample::DataPoint;
use crate::marks::Marks;
use crate::series::{Shape, Style};
use crate::text::{self, LINE_HEIGHT, SMALL_FONT_SIZE};

const SAMPLE_WIDTH: f64 = 24.0;
const LABEL_INDENT: f64 = SAMPLE_WIDTH + 6.0;
const SPACING: f64 = 12.0;
/// Further entries are replaced by a count, since their colours would repeat.
const MAX_ENTRIES: usize = 24;

pub(crate) type Entry<'a> = (&'a str, Style);

pub(crate) struct Legend {
    /// Each label, with its style and its offset from the legend's top left corner.
    items: Vec<(String, Option<Style>, Point)>,
    width: f64,
}

impl Legend {
    pub fn new(entries: &[Entry], width: f64) -> Self {
        let (listed, omitted) = entries.split_at(entries.len().min(MAX_ENTRIES));
        let max_width = width - LABEL_INDENT;
        let labels = listed.iter().map(|(label, style)| {
            (text::truncate(label, SMALL_FONT_SIZE, max_width), Some(*style))
        });
        let overflow_label =
            (!omitted.is_empty()).then(|| (format!("and {} more", omitted.len()), None));
        let (mut x, mut y) = (0.0, 0.0);
        let items = labels.chain(overflow_label).map(|(label, style)| {
            let item_width = LABEL_INDENT + text::estimate_width(&label, SMALL_FONT_SIZE);
            if x > 0.0 && x + item_width > width {
                (x, y) = (0.0, y + LINE_HEIGHT);
            }
            let offset = (x, y);
            x += item_width + SPACING;
            (label, style, offset)
        });
        Self { items: items.collect(), width }
    }

    pub fn height(&self) -> f64 {
        self.items.last().map_or(0.0, |(.., (_, y))| y + LINE_HEIGHT)
    }

    pub fn draw(&self, canvas: &mut Canvas, (left, top): Point) {
        for (label, style, (x, y)) in &self.items {
            let area =
                Area { left: left + x, top: top + y, width: SAMPLE_WIDTH, height: LINE_HEIGHT };
            let position = (area.left + LABEL_INDENT, area.top + LINE_HEIGHT / 2.0);
            canvas.draw_text(label, position, SMALL_FONT_SIZE, Align::Left, self.width);
            if let Some(style) = *style {
                draw_sample(canvas, style, area);
            }
        }
    }
}

fn draw_sample(canvas: &mut Canvas, style: Style, area: Area) {
    let mut draw = |style: Style, points: &[DataPoint]| {
        Marks { style, points, area, max_points: 100, baseline: 0.2, bar_edges: (-0.3, 0.3) }
            .draw(canvas);
    };
    let points: &[DataPoint] = match style.shape {
        Shape::Line => &[[0.0, 0.5, 0.5], [1.0, 0.5, 0.5]],
        Shape::Band => &[[0.0, 0.2, 0.8], [1.0, 0.2, 0.8]],
        Shape::Points | Shape::HorizontalLine => &[[0.5; 3]],
        Shape::Bars | Shape::Stems => &[[0.5, 0.8, 0.8]],
        Shape::ErrorBars => &[[0.5, 0.2, 0.8]],
    };
    draw(Style { marked: false, ..style }, points);
    if style.marked {
        draw(Style { shape: Shape::Points, ..style }, &[[0.5; 3]]);
    }
}
