//! Series: data with a shape and a style.

use std::borrow::Borrow;

/// The colour-blind-safe palette of Okabe and Ito, plus grey.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variant names are self-explanatory")]
#[non_exhaustive]
pub enum Colour {
    Blue,
    Vermilion,
    Green,
    Orange,
    Purple,
    Sky,
    Black,
    Grey,
}

impl Colour {
    /// Returns the colour at `index` in the default order, wrapping around after the last.
    pub fn nth(index: usize) -> Self {
        use Colour::*;
        let palette = [Blue, Vermilion, Green, Orange, Purple, Sky, Black, Grey];
        palette[index % palette.len()]
    }

    pub(crate) fn to_hex(self) -> &'static str {
        match self {
            Self::Blue => "#0072B2",
            Self::Vermilion => "#D55E00",
            Self::Green => "#009E73",
            Self::Orange => "#E69F00",
            Self::Purple => "#CC79A7",
            Self::Sky => "#56B4E9",
            Self::Black => "#000000",
            Self::Grey => "#8C8C8C",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    Line,
    Points,
    Band,
    Bars,
    Stems,
    ErrorBars,
    HorizontalLine,
}

/// The appearance of a series, which also determines its legend entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Style {
    pub shape: Shape,
    pub colour: Colour,
    pub dashed: bool,
    pub marked: bool,
}

/// One data series. Inputs of unequal length are truncated to the shortest.
#[derive(Clone, Debug)]
pub struct Series {
    /// `[x, y_low, y_high]`; the two y values are equal for a line or a point.
    pub(crate) points: Vec<[f64; 3]>,
    pub(crate) style: Style,
    /// Whether the panel assigns the colour.
    pub(crate) has_default_colour: bool,
    pub(crate) label: Option<String>,
}

/// Numbers by value or by reference: a slice, a vector, an array or an iterator.
pub trait Values: IntoIterator<Item: Borrow<f64>> {}
impl<T: IntoIterator<Item: Borrow<f64>>> Values for T {}

fn iterate_values(values: impl Values) -> impl Iterator<Item = f64> {
    values.into_iter().map(|value| *value.borrow())
}

impl Series {
    fn new(shape: Shape, points: Vec<[f64; 3]>) -> Self {
        let style = Style { shape, colour: Colour::Grey, dashed: false, marked: false };
        Self { points, style, has_default_colour: shape != Shape::HorizontalLine, label: None }
    }

    fn from_points(shape: Shape, x: impl Values, y: impl Values) -> Self {
        Self::new(shape, iterate_values(x).zip(iterate_values(y)).map(|(x, y)| [x, y, y]).collect())
    }

    fn from_intervals(shape: Shape, x: impl Values, low: impl Values, high: impl Values) -> Self {
        let points = iterate_values(x).zip(iterate_values(low)).zip(iterate_values(high));
        Self::new(shape, points.map(|((x, low), high)| [x, low, high]).collect())
    }

    /// A line through the points in input order, with a gap at each non-finite value.
    pub fn line(x: impl Values, y: impl Values) -> Self {
        Self::from_points(Shape::Line, x, y)
    }

    /// A scatter plot. A large series is downsampled, and darker dots represent more points.
    pub fn points(x: impl Values, y: impl Values) -> Self {
        Self::from_points(Shape::Points, x, y)
    }

    /// A translucent area between `low` and `high`, with a gap at each non-finite value.
    pub fn band(x: impl Values, low: impl Values, high: impl Values) -> Self {
        Self::from_intervals(Shape::Band, x, low, high)
    }

    /// Bars from zero. Several bar series in one panel are grouped side by side.
    pub fn bars(x: impl Values, y: impl Values) -> Self {
        Self::from_points(Shape::Bars, x, y)
    }

    /// A stem plot, as used for autocorrelations.
    pub fn stems(x: impl Values, y: impl Values) -> Self {
        Self::from_points(Shape::Stems, x, y)
    }

    /// Vertical error bars from `low` to `high`.
    pub fn error_bars(x: impl Values, low: impl Values, high: impl Values) -> Self {
        Self::from_intervals(Shape::ErrorBars, x, low, high)
    }

    /// A horizontal reference line at `y`, grey by default.
    pub fn level(y: f64) -> Self {
        Self::new(Shape::HorizontalLine, vec![[f64::NAN, y, y]])
    }

    /// Sets the legend label. A series without a label has no legend entry.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }

    /// Sets the colour. The default is the panel's next unused colour.
    pub fn colour(mut self, colour: Colour) -> Self {
        (self.style.colour, self.has_default_colour) = (colour, false);
        self
    }

    /// Draws a line or a reference line dashed.
    pub fn dashed(mut self) -> Self {
        self.style.dashed = true;
        self
    }

    /// Draws a marker at each point of a line.
    pub fn marked(mut self) -> Self {
        self.style.marked = true;
        self
    }
}
