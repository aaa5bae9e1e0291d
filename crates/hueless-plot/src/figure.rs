//! Figure layout: a grid of panels, with a title above and notes below.

use crate::canvas::{Align, Area, Canvas};
use crate::legend::Legend;
use crate::panel::{Panel, X_AXIS_HEIGHT};
use crate::text::{self, LARGE_FONT_SIZE, LINE_HEIGHT, NORMAL_FONT_SIZE, SMALL_FONT_SIZE};

const BORDER: f64 = 10.0;
/// Space to the right of a frame for the overhang of the last tick label.
const GUTTER: f64 = 14.0;
const TITLE_LINE_HEIGHT: f64 = 24.0;
const MIN_PANEL_WIDTH: f64 = 200.0;

/// A grid of panels. A legend common to all of them is drawn once.
#[derive(Clone, Debug)]
pub struct Figure {
    title: String,
    notes: Vec<String>,
    panels: Vec<Panel>,
    column_count: usize,
    width: f64,
    panel_height: f64,
}

/// One row of the grid, with the heights of the headings and legends above its frames.
struct PanelRow<'a> {
    panels: Vec<(&'a Panel, Legend)>,
    heading_height: f64,
    legend_height: f64,
}

impl Figure {
    /// Creates an empty figure, 760 pixels wide, with one column. An empty `title` takes no space.
    pub fn new(title: impl Into<String>) -> Self {
        let (notes, panels) = (Vec::new(), Vec::new());
        Self {
            title: title.into(),
            notes,
            panels,
            column_count: 1,
            width: 760.0,
            panel_height: 240.0,
        }
    }

    /// Adds a panel. Panels fill the grid row by row.
    pub fn panel(self, panel: Panel) -> Self {
        self.panels([panel])
    }

    /// Adds several panels.
    pub fn panels(mut self, panels: impl IntoIterator<Item = Panel>) -> Self {
        self.panels.extend(panels);
        self
    }

    /// Sets the number of panels per row. It is reduced if the panels would be too narrow.
    pub fn columns(mut self, column_count: usize) -> Self {
        self.column_count = column_count;
        self
    }

    /// Sets the figure's width and the height of each panel's frame, in pixels.
    pub fn size(mut self, width: u32, panel_height: u32) -> Self {
        self.width = width.clamp(280, 4000).into();
        self.panel_height = panel_height.clamp(60, 4000).into();
        self
    }

    /// Adds a paragraph under the panels.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Renders the figure as an `<svg>` element, which is also a valid SVG file.
    pub fn to_svg(&self) -> String {
        let inner_width = self.width - 2.0 * BORDER;
        let column_count = self.column_count.clamp(1, (inner_width / MIN_PANEL_WIDTH) as usize);
        let cell_width = inner_width / column_count as f64;
        let margins = self.panels.iter().map(|panel| panel.measure_left_margin(self.panel_height));
        let margin = margins.fold(0.0, f64::max).min(0.6 * cell_width);
        let frame_width = cell_width - margin - GUTTER;

        let title = text::wrap(&self.title, LARGE_FONT_SIZE, inner_width);
        let notes: Vec<_> = self
            .notes
            .iter()
            .flat_map(|note| text::wrap(note, SMALL_FONT_SIZE, inner_width))
            .collect();
        let legend_entries: Vec<_> = self.panels.iter().map(Panel::legend_entries).collect();
        let has_shared_legend = legend_entries.len() > 1
            && legend_entries.iter().all(|other| *other == legend_entries[0]);
        let shared_legend = Legend::new(
            if has_shared_legend { &legend_entries[0] } else { &[] },
            inner_width - margin,
        );
        let panel_rows: Vec<_> = self
            .panels
            .chunks(column_count)
            .map(|row| PanelRow::new(row, !has_shared_legend, frame_width))
            .collect();

        let title_bottom = BORDER + TITLE_LINE_HEIGHT * title.len() as f64;
        let body_height: f64 = panel_rows
            .iter()
            .map(|panel_row| panel_row.header_height() + self.panel_height + X_AXIS_HEIGHT)
            .sum();
        let height = title_bottom
            + shared_legend.height()
            + body_height
            + LINE_HEIGHT * notes.len() as f64
            + BORDER;
        Canvas::render(self.width, height, |canvas| {
            draw_paragraph(canvas, &title, BORDER, LARGE_FONT_SIZE, TITLE_LINE_HEIGHT);
            shared_legend.draw(canvas, (BORDER + margin, title_bottom));
            let mut top = title_bottom + shared_legend.height();
            for panel_row in &panel_rows {
                for (column, (panel, legend)) in panel_row.panels.iter().enumerate() {
                    let left = BORDER + column as f64 * cell_width + margin;
                    let heading_position =
                        (left, top + panel_row.heading_height - LINE_HEIGHT / 2.0);
                    canvas.draw_text(
                        &panel.title,
                        heading_position,
                        NORMAL_FONT_SIZE,
                        Align::Left,
                        frame_width + GUTTER,
                    );
                    legend.draw(canvas, (left, top + panel_row.heading_height));
                    let (width, height) = (frame_width, self.panel_height);
                    panel.draw(
                        canvas,
                        Area { left, top: top + panel_row.header_height(), width, height },
                        margin,
                    );
                }
                top += panel_row.header_height() + self.panel_height + X_AXIS_HEIGHT;
            }
            draw_paragraph(canvas, &notes, top, SMALL_FONT_SIZE, LINE_HEIGHT);
        })
    }
}

impl<'a> PanelRow<'a> {
    fn new(panels: &'a [Panel], has_panel_legends: bool, width: f64) -> Self {
        let has_titles = panels.iter().any(|panel| !panel.title.is_empty());
        let build_legend = |panel: &Panel| {
            Legend::new(
                &if has_panel_legends { panel.legend_entries() } else { Vec::new() },
                width + GUTTER,
            )
        };
        let panels: Vec<_> = panels.iter().map(|panel| (panel, build_legend(panel))).collect();
        let legend_height = panels.iter().map(|(_, legend)| legend.height()).fold(0.0, f64::max);
        Self {
            panels,
            heading_height: if has_titles { LINE_HEIGHT + 4.0 } else { 0.0 },
            legend_height,
        }
    }

    fn header_height(&self) -> f64 {
        self.heading_height + self.legend_height + 4.0
    }
}

fn draw_paragraph(canvas: &Canvas, lines: &[String], top: f64, size: f64, spacing: f64) {
    for (index, line) in lines.iter().enumerate() {
        let position = (BORDER, top + spacing * (index as f64 + 0.5));
        canvas.draw_text(line, position, size, Align::Left, f64::INFINITY);
    }
}
