//! Charts as SVG.

mod figures;
mod labels;
mod line_chart;
mod results;
mod style;

pub use figures::figures;
pub use results::results;
