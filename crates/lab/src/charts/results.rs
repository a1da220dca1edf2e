//! The chart of a comparison.

use std::ops::Range;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::labels;
use super::style::{Area, Drawn, FONT, GREY, JADE, OCEAN, Plot, TITLE_FONT, VERMILION, svg};
use crate::{Comparison, Run};

const WIDTH: u32 = 1260;
const HEIGHT: u32 = 440;
const LABEL_FONT: (&str, u32) = (FONT, 16);
const DOT_RADIUS: i32 = 3;
/// The width of a bar, where columns are 1 apart.
const BAR_WIDTH: f64 = 0.6;
/// The width over which a column's dots are spread, in the same unit.
const DOTS_WIDTH: f64 = 0.5;
/// The colours of no gate, the exact gate and the Bloom gate.
const RUN_COLOURS: [RGBColor; 3] = [GREY, VERMILION, OCEAN];

/// Rows trained on, memory and accuracy, side by side. `title` must be fit to show.
pub fn results(comparison: &Comparison, title: &str) -> String {
    let panels = [
        rows_panel(comparison),
        memory_panel(comparison),
        accuracy_panel(comparison),
    ];
    svg(WIDTH, HEIGHT, |area| {
        let below_title = area.margin(10, 0, 0, 0).titled(title, TITLE_FONT)?;
        let parts = below_title.split_evenly((1, panels.len()));
        for (panel, part) in panels.iter().zip(&parts) {
            panel.draw(part)?;
        }
        Ok(())
    })
}

/// One figure, with a column for each gate.
struct Panel {
    title: &'static str,
    range: Range<f64>,
    /// Writes the value at a tick.
    label: fn(f64) -> String,
    columns: Vec<Column>,
}

struct Column {
    name: &'static str,
    colour: RGBColor,
    reading: Reading,
}

/// What a column shows.
struct Reading {
    /// The heights. One is drawn as a bar, and several as dots.
    values: Vec<f64>,
    /// The text above the column.
    caption: String,
}

/// A column for each run, which shows what `read` takes from the run.
fn columns(comparison: &Comparison, read: impl Fn(&Run) -> Reading) -> Vec<Column> {
    let runs = comparison.runs.iter().zip(RUN_COLOURS);
    runs.map(|(run, colour)| Column {
        name: run.gate,
        colour,
        reading: read(run),
    })
    .collect()
}

fn all_values(columns: &[Column]) -> impl Iterator<Item = f64> {
    columns
        .iter()
        .flat_map(|column| &column.reading.values)
        .copied()
}

fn rows_panel(comparison: &Comparison) -> Panel {
    /// The height of the panel as a multiple of the whole stream, which leaves room for captions.
    const HEADROOM: f64 = 1.15;
    let offered = comparison.rows + comparison.planted;
    Panel {
        title: "rows trained on",
        range: 0.0..HEADROOM * offered as f64,
        label: labels::count,
        columns: columns(comparison, |run| Reading {
            values: vec![run.trained as f64],
            caption: run.trained.to_string(),
        }),
    }
}

/// The heights of this panel are powers of ten.
fn memory_panel(comparison: &Comparison) -> Panel {
    const TEN_BYTES: f64 = 1.0;
    const A_MEGABYTE: f64 = 6.0;
    const ROOM_FOR_CAPTIONS: f64 = 0.5;
    let reading_of = |bytes: u64| Reading {
        values: vec![(bytes.max(1) as f64).log10()],
        caption: labels::bytes(bytes as f64),
    };
    let mut columns = columns(comparison, |run| reading_of(run.bytes));
    // The run with no gate holds nothing, so its column shows what the texts would take.
    if let Some(no_gate) = columns.first_mut() {
        *no_gate = Column {
            name: "set of texts",
            colour: JADE,
            reading: reading_of(comparison.text_bytes),
        };
    }
    let highest = all_values(&columns).fold(A_MEGABYTE, f64::max);
    Panel {
        title: "memory (log scale)",
        range: TEN_BYTES..highest.ceil() + ROOM_FOR_CAPTIONS,
        label: |power| labels::bytes(10f64.powf(power)),
        columns,
    }
}

fn accuracy_panel(comparison: &Comparison) -> Panel {
    let columns = columns(comparison, |run| Reading {
        values: run.accuracies.clone(),
        caption: format!("mean {:.1}%", 100.0 * run.accuracy),
    });
    let has_one_seed = comparison.runs.iter().all(|run| run.accuracies.len() == 1);
    // Bars must start at zero, but dots can be shown from close up.
    let range = if has_one_seed {
        0.0..1.1
    } else {
        let lowest = all_values(&columns).fold(1.0, f64::min);
        let highest = all_values(&columns).fold(0.0, f64::max);
        let room = ((highest - lowest) / 6.0).max(0.01);
        lowest - room..highest + room
    };
    Panel {
        title: "accuracy, for each seed",
        range,
        label: labels::percent,
        columns,
    }
}

impl Panel {
    /// Draws column n around x = n.
    fn draw(&self, area: &Area) -> Drawn {
        let across = -0.5..self.columns.len() as f64 - 0.5;
        let mut plot = ChartBuilder::on(area)
            .margin(14)
            .x_label_area_size(46)
            .y_label_area_size(84)
            .build_cartesian_2d(across, self.range.clone())?;
        plot.configure_mesh()
            .disable_x_mesh()
            .x_desc("gate")
            .x_labels(self.columns.len())
            .x_label_formatter(&|&x| self.name_at(x).into())
            .y_desc(self.title)
            .y_labels(7)
            .y_label_formatter(&|&y| (self.label)(y))
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style(LABEL_FONT)
            .draw()?;
        for (number, column) in self.columns.iter().enumerate() {
            self.draw_column(&mut plot, number as f64, column)?;
        }
        Ok(())
    }

    fn name_at(&self, x: f64) -> &'static str {
        let column = self.columns.get(x as usize);
        column.map_or_default(|column| column.name)
    }

    fn draw_column(&self, plot: &mut Plot, middle: f64, column: &Column) -> Drawn {
        let Reading { values, caption } = &column.reading;
        let floor = self.range.start;
        if let [height] = values[..] {
            let bottom_left = (middle - BAR_WIDTH / 2.0, floor);
            let top_right = (middle + BAR_WIDTH / 2.0, height);
            let bar = Rectangle::new([bottom_left, top_right], column.colour.filled());
            plot.draw_series([bar])?;
        } else {
            let left = middle - DOTS_WIDTH / 2.0;
            let style = column.colour.mix(0.7).filled();
            let dots = values.iter().enumerate().map(|(nth, &height)| {
                let x = left + DOTS_WIDTH * nth as f64 / values.len() as f64;
                Circle::new((x, height), DOT_RADIUS, style)
            });
            plot.draw_series(dots)?;
        }

        let top = values.iter().copied().fold(floor, f64::max);
        let gap = (self.range.end - floor) / 40.0;
        let style = TextStyle::from(LABEL_FONT).pos(Pos::new(HPos::Center, VPos::Bottom));
        plot.draw_series([Text::new(caption.clone(), (middle, top + gap), style)])?;
        Ok(())
    }
}
