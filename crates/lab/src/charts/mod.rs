//! Charts as SVG.

mod figures;
mod plot;
mod results;

pub use figures::figures;
pub use results::results;
