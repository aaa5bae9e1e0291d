#![doc = include_str!("../README.md")]

mod axis;
mod calendar;
mod canvas;
mod downsample;
mod figure;
mod legend;
mod marks;
mod panel;
mod series;
mod text;
mod ticks;

pub use axis::Axis;
pub use figure::Figure;
pub use panel::Panel;
pub use series::{Colour, Series, Values};
