//! A chart of formulas as lines and of measurements as dots.

use std::ops::Range;

use plotters::prelude::*;

use super::style::{Area, Drawn, FONT, Plot, TITLE_FONT, svg};

const WIDTH: u32 = 800;
const HEIGHT: u32 = 500;
const LABEL_FONT: (&str, u32) = (FONT, 17);
const DOT_RADIUS: i32 = 4;
/// The width of the sample of a line in the legend.
const SAMPLE_WIDTH: i32 = 20;
/// The most ticks on a linear axis.
const LINEAR_TICKS: usize = 11;

/// A chart with its data.
pub(super) struct LineChart {
    pub(super) title: &'static str,
    pub(super) x: Axis,
    pub(super) y: Axis,
    pub(super) legend: SeriesLabelPosition,
    pub(super) series: Vec<Series>,
}

pub(super) struct Axis {
    pub(super) title: &'static str,
    /// The places at the ends. On a logarithmic axis, a place is a power of ten.
    pub(super) range: Range<f64>,
    pub(super) is_log: bool,
    /// Writes the value at a tick.
    pub(super) label: fn(f64) -> String,
}

/// A line, or a set of dots.
pub(super) struct Series {
    name: &'static str,
    colour: RGBColor,
    is_measured: bool,
    points: Vec<Point>,
}

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) x: f64,
    pub(super) y: f64,
}

impl Series {
    /// Measurements, which are drawn as dots.
    pub(super) fn measured(name: &'static str, colour: RGBColor, points: Vec<Point>) -> Self {
        Self {
            name,
            colour,
            is_measured: true,
            points,
        }
    }

    /// Values of a formula, which are joined by a line.
    pub(super) fn formula(name: &'static str, colour: RGBColor, points: Vec<Point>) -> Self {
        Self {
            name,
            colour,
            is_measured: false,
            points,
        }
    }
}

impl Axis {
    /// Where `value` lies, or `None` if it is off the axis.
    fn place(&self, value: f64) -> Option<f64> {
        let place = if self.is_log { value.log10() } else { value };
        let is_on_axis = (self.range.start..=self.range.end).contains(&place);
        is_on_axis.then_some(place)
    }

    fn tick_count(&self) -> usize {
        if self.is_log {
            (self.range.end - self.range.start) as usize + 1
        } else {
            LINEAR_TICKS
        }
    }

    fn tick_label(&self, place: f64) -> String {
        let value = if self.is_log {
            10f64.powf(place)
        } else {
            place
        };
        (self.label)(value)
    }
}

impl LineChart {
    pub(super) fn to_svg(&self) -> String {
        svg(WIDTH, HEIGHT, |area| self.draw(area))
    }

    fn draw(&self, area: &Area) -> Drawn {
        let mut plot = ChartBuilder::on(area)
            .caption(self.title, TITLE_FONT)
            .margin(16)
            .margin_right(36)
            .x_label_area_size(52)
            .y_label_area_size(90)
            .build_cartesian_2d(self.x.range.clone(), self.y.range.clone())?;
        self.draw_axes(&mut plot)?;
        for series in &self.series {
            self.draw_series(&mut plot, series)?;
        }
        plot.configure_series_labels()
            .position(self.legend.clone())
            .label_font(LABEL_FONT)
            .background_style(WHITE)
            .border_style(BLACK.mix(0.3))
            .draw()
    }

    fn draw_axes(&self, plot: &mut Plot) -> Drawn {
        plot.configure_mesh()
            .x_desc(self.x.title)
            .x_labels(self.x.tick_count())
            .x_label_formatter(&|&place| self.x.tick_label(place))
            .y_desc(self.y.title)
            .y_labels(self.y.tick_count())
            .y_label_formatter(&|&place| self.y.tick_label(place))
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style(LABEL_FONT)
            .draw()
    }

    /// Draws the points of `series` that are within both axes, and notes the series for the legend.
    fn draw_series(&self, plot: &mut Plot, series: &Series) -> Drawn {
        let places = series
            .points
            .iter()
            .filter_map(|point| self.x.place(point.x).zip(self.y.place(point.y)));
        if series.is_measured {
            let style = series.colour.filled();
            plot.draw_series(places.map(|place| Circle::new(place, DOT_RADIUS, style)))?
                .label(series.name)
                .legend(move |(x, y)| Circle::new((x + SAMPLE_WIDTH / 2, y), DOT_RADIUS, style));
        } else {
            let style = series.colour.stroke_width(2);
            plot.draw_series(LineSeries::new(places, style))?
                .label(series.name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + SAMPLE_WIDTH, y)], style));
        }
        Ok(())
    }
}
