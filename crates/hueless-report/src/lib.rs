#![doc = include_str!("../README.md")]

mod backtest;
mod bound;
mod compare;
mod curves;
mod diagnostics;
mod fit;
mod page;
mod time_axis;

pub use backtest::{backtest_html, backtest_page};
pub use bound::{bound_html, bound_page};
pub use compare::compare_page;
pub use curves::{curve_svg, family_svg, response_svg};
pub use fit::{fit_page, fit_page_with_file_name, summary_html};
