//! One look for all charts.

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

pub(super) const FONT: &str = "sans-serif";
pub(super) const TITLE_FONT: (&str, u32) = (FONT, 22);

// These four can be told apart with any kind of colour vision.
pub(super) const OCEAN: RGBColor = RGBColor(0, 114, 178);
pub(super) const VERMILION: RGBColor = RGBColor(213, 94, 0);
pub(super) const JADE: RGBColor = RGBColor(0, 158, 115);
pub(super) const GREY: RGBColor = RGBColor(90, 90, 90);

/// A picture, or a part of one.
pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
/// An area with two axes.
pub(super) type Plot<'a, 'b> =
    ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
/// The outcome of drawing.
pub(super) type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// The SVG of what `draw` puts on a white picture of this size in pixels.
pub(super) fn svg(width: u32, height: u32, draw: impl FnOnce(&Area) -> Drawn) -> String {
    const CANNOT_FAIL: &str = "drawing into a string";
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, (width, height)).into_drawing_area();
    area.fill(&WHITE).expect(CANNOT_FAIL);
    draw(&area).expect(CANNOT_FAIL);
    area.present().expect(CANNOT_FAIL);
    drop(area);
    text
}
