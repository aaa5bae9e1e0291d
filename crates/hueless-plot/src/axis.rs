//! Axis specifications, and the scales that they resolve to for given data.

use crate::ticks::{self, Tick};
use crate::{calendar, text};

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Linear,
    Integers,
    Log,
    Dates,
    Categories(Vec<String>),
}

/// One axis of a panel. Its range covers the data unless [`Axis::range`] sets it.
#[derive(Clone, Debug)]
pub struct Axis {
    pub(crate) label: String,
    kind: Kind,
    range: Option<(f64, f64)>,
}

/// Padding at each end as a fraction of the data range, so that no mark touches the frame.
const PADDING: f64 = 0.04;

impl Axis {
    fn new(label: impl Into<String>, kind: Kind) -> Self {
        Self { label: label.into(), kind, range: None }
    }

    /// A linear axis.
    pub fn linear(label: impl Into<String>) -> Self {
        Self::new(label, Kind::Linear)
    }

    /// A linear axis with integer ticks, for counts and lags.
    pub fn integers(label: impl Into<String>) -> Self {
        Self::new(label, Kind::Integers)
    }

    /// A logarithmic axis. Non-positive values are omitted.
    pub fn log(label: impl Into<String>) -> Self {
        Self::new(label, Kind::Log)
    }

    /// A time axis: values are Unix time, labelled in UTC.
    pub fn dates(label: impl Into<String>) -> Self {
        Self::new(label, Kind::Dates)
    }

    /// A categorical axis, with `names` at positions 0, 1, 2 and so on.
    pub fn categories(
        label: impl Into<String>,
        names: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        Self::new(label, Kind::Categories(names.into_iter().map(Into::into).collect()))
    }

    /// Sets the axis limits and clips data outside them. An empty or non-finite range is ignored.
    pub fn range(mut self, low: f64, high: f64) -> Self {
        self.range = Some((low, high));
        self
    }

    /// Maps `value` to the coordinate in which the axis is linear. The result is not finite outside
    /// the axis's domain.
    fn transform(&self, value: f64) -> f64 {
        if self.kind == Kind::Log { value.log10() } else { value }
    }

    pub(crate) fn build_scale(&self, values: impl Iterator<Item = f64>) -> Scale<'_> {
        let fixed = self.range.map(|(low, high)| (self.transform(low), self.transform(high)));
        let (low, high) = match (fixed, &self.kind) {
            (Some((low, high)), _) if is_resolvable(low, high) => (low, high),
            (_, Kind::Categories(names)) => (-0.6, names.len().max(1) as f64 - 0.4),
            _ => self.pad_extent(find_extent(values.map(|value| self.transform(value)))),
        };
        Scale { axis: self, low, high }
    }

    fn pad_extent(&self, extent: Option<(f64, f64)>) -> (f64, f64) {
        let (low, high) = extent.unwrap_or((0.0, 1.0));
        let margin = match self.kind {
            _ if is_resolvable(low, high) => PADDING * high - PADDING * low,
            Kind::Dates => f64::max(86_400.0, 1e-6 * low.abs()),
            Kind::Log => 0.5,
            Kind::Linear if low.abs() > 1e-280 => 0.1 * low.abs(),
            _ => f64::max(1.0, 0.1 * low.abs()),
        };
        ((low - margin).max(f64::MIN), (high + margin).min(f64::MAX))
    }
}

/// Returns the minimum and maximum of the finite `values`.
pub(crate) fn find_extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.filter(|value| value.is_finite());
    finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Whether `f64` has the precision for distinct ticks between `low` and `high`.
fn is_resolvable(low: f64, high: f64) -> bool {
    let min_span = f64::max(1e-13 * low.abs().max(high.abs()), 1e-290);
    low.is_finite() && high.is_finite() && high - low > min_span
}

/// An axis with resolved limits, in transformed coordinates.
pub(crate) struct Scale<'a> {
    axis: &'a Axis,
    low: f64,
    high: f64,
}

impl Scale<'_> {
    /// Maps `value` to 0..=1 within the limits, or to NaN outside the axis's domain.
    pub fn fraction(&self, value: f64) -> f64 {
        let value = self.axis.transform(value);
        if !value.is_finite() {
            return f64::NAN;
        }
        // The operands are halved because `high - low` can overflow.
        let fraction = (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0);
        fraction.clamp(-100.0, 100.0)
    }

    /// The origin of bars: zero, or the lower limit of a logarithmic axis.
    pub fn baseline(&self) -> f64 {
        self.fraction(0.0).max(0.0)
    }

    /// Returns the densest ticks whose labels fit in `length` pixels. `label_extent` maps a label's
    /// width to its extent along the axis.
    pub fn select_ticks(&self, length: f64, label_extent: impl Fn(f64) -> f64) -> Vec<Tick> {
        let labels_fit = |ticks: &Vec<Tick>| {
            ticks.windows(2).all(|pair| {
                let distance =
                    length * (self.fraction(pair[1].value) - self.fraction(pair[0].value));
                let required_space = pair.iter().map(|tick| {
                    label_extent(text::estimate_width(&tick.label, text::SMALL_FONT_SIZE))
                });
                2.0 * distance >= required_space.sum()
            })
        };
        let max_count =
            if let Kind::Categories(names) = &self.axis.kind { names.len() } else { 10 };
        let mut candidates =
            (1..=max_count.min(60)).rev().map(|max_count| self.generate_ticks(max_count, length));
        candidates.find(labels_fit).unwrap_or_default()
    }

    fn generate_ticks(&self, max_count: usize, length: f64) -> Vec<Tick> {
        let (low, high) = (self.low, self.high);
        let mut ticks = match &self.axis.kind {
            Kind::Linear => ticks::generate_linear(low, high, max_count, 0.0),
            Kind::Integers => ticks::generate_linear(low, high, max_count, 1.0),
            Kind::Log => ticks::generate_logarithmic(low, high, max_count),
            Kind::Dates => calendar::generate_ticks(low, high, max_count)
                .unwrap_or_else(|| ticks::generate_linear(low, high, max_count, 0.0)),
            Kind::Categories(names) => ticks::generate_categorical(names, max_count, length),
        };
        ticks.retain(|tick| (-1e-9..=1.0 + 1e-9).contains(&self.fraction(tick.value)));
        ticks
    }
}
