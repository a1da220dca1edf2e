//! One look for all charts.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;

pub(super) const FONT: &str = "sans-serif";
/// Told apart with any kind of colour vision.
pub(super) const COLOURS: [RGBColor; 4] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(90, 90, 90),
];

pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

pub(super) fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> String {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
    area.fill(&WHITE)
        .and_then(|()| draw(&area))
        .and_then(|()| area.present())
        .expect("drawing into a string");
    drop(area);
    text
}

pub(super) struct Axis {
    pub(super) title: &'static str,
    /// On a logarithmic axis, these are powers of ten.
    pub(super) range: Range<f64>,
    pub(super) is_log: bool,
    pub(super) label: fn(f64) -> String,
}

impl Axis {
    fn place(&self, value: f64) -> Option<f64> {
        let place = if self.is_log { value.log10() } else { value };
        (self.range.start..=self.range.end)
            .contains(&place)
            .then_some(place)
    }

    fn ticks(&self) -> usize {
        if self.is_log {
            (self.range.end - self.range.start) as usize + 1
        } else {
            11
        }
    }

    fn tick(&self, place: &f64) -> String {
        (self.label)(if self.is_log {
            10f64.powf(*place)
        } else {
            *place
        })
    }
}

pub(super) struct Series {
    pub(super) name: String,
    pub(super) colour: usize,
    /// Measurements are dots, and formulas are lines.
    pub(super) is_measured: bool,
    pub(super) points: Vec<(f64, f64)>,
}

pub(super) fn line_chart(
    title: &str,
    (x, y): (Axis, Axis),
    legend: SeriesLabelPosition,
    series: &[Series],
) -> String {
    svg((800, 500), |area| {
        let mut chart = ChartBuilder::on(area);
        chart
            .caption(title, (FONT, 22))
            .margin(16)
            .margin_right(36)
            .x_label_area_size(52)
            .y_label_area_size(90);
        let mut chart = chart.build_cartesian_2d(x.range.clone(), y.range.clone())?;
        let (x_tick, y_tick) = (|place: &f64| x.tick(place), |place: &f64| y.tick(place));
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(x.title)
            .x_labels(x.ticks())
            .x_label_formatter(&x_tick);
        mesh.y_desc(y.title)
            .y_labels(y.ticks())
            .y_label_formatter(&y_tick);
        mesh.max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style((FONT, 17))
            .draw()?;
        for Series {
            name,
            colour,
            is_measured,
            points,
        } in series
        {
            let points = points
                .iter()
                .filter_map(|&(across, up)| x.place(across).zip(y.place(up)));
            let (dot, line) = (COLOURS[*colour].filled(), COLOURS[*colour].stroke_width(2));
            if *is_measured {
                let drawn = chart.draw_series(points.map(|point| Circle::new(point, 4, dot)))?;
                drawn
                    .label(name)
                    .legend(move |(left, middle)| Circle::new((left + 10, middle), 4, dot));
            } else {
                let drawn = chart.draw_series(LineSeries::new(points, line))?;
                drawn.label(name).legend(move |(left, middle)| {
                    PathElement::new([(left, middle), (left + 20, middle)], line)
                });
            }
        }
        let mut labels = chart.configure_series_labels();
        labels
            .position(legend)
            .label_font((FONT, 17))
            .background_style(WHITE)
            .border_style(BLACK.mix(0.3))
            .draw()
    })
}

/// To three digits, with the prefix for its thousands.
fn scaled(value: f64, prefixes: [&str; 5]) -> String {
    let thousands = ((value.max(1.0).log10() + 1e-9) / 3.0).floor().min(4.0);
    let short = value / 1000f64.powf(thousands);
    let step = if short >= 100.0 {
        1.0
    } else if short >= 10.0 {
        10.0
    } else {
        100.0
    };
    format!(
        "{}{}",
        (short * step).round() / step,
        prefixes[thousands as usize]
    )
}

pub(super) fn count(value: f64) -> String {
    scaled(value, ["", "k", "M", " bn", " tn"])
}

pub(super) fn bytes(value: f64) -> String {
    scaled(value, [" B", " kB", " MB", " GB", " TB"])
}

pub(super) fn percent(share: f64) -> String {
    format!("{}%", (share * 1e8).round() / 1e6)
}
