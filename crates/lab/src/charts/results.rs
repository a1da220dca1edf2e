//! The chart of a comparison.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::plot::{Area, COLOURS, Drawn, FONT, bytes, count, percent, svg};
use crate::Comparison;

/// A column of a panel: its name, its colour, and the text above it.
struct Column {
    name: &'static str,
    colour: usize,
    /// One value is a bar, and several are dots.
    values: Vec<f64>,
    caption: String,
}

fn panel(
    area: &Area,
    title: &str,
    range: std::ops::Range<f64>,
    tick: fn(f64) -> String,
    columns: &[Column],
) -> Drawn {
    let mut chart = ChartBuilder::on(area);
    chart.margin(14).x_label_area_size(46).y_label_area_size(84);
    let mut chart = chart.build_cartesian_2d(-0.5..columns.len() as f64 - 0.5, range.clone())?;
    let name = |place: &f64| {
        columns
            .get(*place as usize)
            .map_or("", |column| column.name)
            .into()
    };
    let tick = |place: &f64| tick(*place);
    let mut mesh = chart.configure_mesh();
    mesh.disable_x_mesh()
        .x_desc("gate")
        .x_labels(columns.len())
        .x_label_formatter(&name);
    mesh.y_desc(title).y_labels(7).y_label_formatter(&tick);
    mesh.max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .label_style((FONT, 16))
        .draw()?;
    for (
        place,
        Column {
            colour,
            values,
            caption,
            ..
        },
    ) in (0u8..).map(f64::from).zip(columns)
    {
        let colour = COLOURS[*colour];
        if let [value] = values[..] {
            chart.draw_series([Rectangle::new(
                [(place - 0.3, range.start), (place + 0.3, value)],
                colour.filled(),
            )])?;
        } else {
            let spread = |at: usize| place - 0.25 + 0.5 * at as f64 / values.len() as f64;
            chart.draw_series(values.iter().enumerate().map(|(at, value)| {
                Circle::new((spread(at), *value), 3, colour.mix(0.7).filled())
            }))?;
        }
        let top =
            values.iter().copied().fold(range.start, f64::max) + (range.end - range.start) / 40.0;
        let style = TextStyle::from((FONT, 16)).pos(Pos::new(HPos::Center, VPos::Bottom));
        chart.draw_series([Text::new(caption.clone(), (place, top), style)])?;
    }
    Ok(())
}

/// Rows trained on, memory and accuracy, side by side. `title` must be fit to show.
pub fn results(comparison: &Comparison, title: &str) -> String {
    let columns = |column: &dyn Fn(&crate::Run) -> (Vec<f64>, String)| -> Vec<_> {
        let runs = comparison
            .runs
            .iter()
            .zip([3, 1, 0])
            .map(|(run, colour)| (run.gate, colour, column(run)));
        runs.map(|(name, colour, (values, caption))| Column {
            name,
            colour,
            values,
            caption,
        })
        .collect()
    };
    let held = |size: u64| (vec![(size.max(1) as f64).log10()], bytes(size as f64));
    let mut memory = columns(&|run| held(run.bytes));
    let (values, caption) = held(comparison.text_bytes);
    memory[0] = Column {
        name: "set of texts",
        colour: 2,
        values,
        caption,
    };
    let most_memory = memory
        .iter()
        .map(|column| column.values[0])
        .fold(6.0, f64::max)
        .ceil()
        + 0.5;
    let accuracies = || {
        comparison
            .runs
            .iter()
            .flat_map(|run| run.accuracies.iter().copied())
    };
    let (least, most) = (
        accuracies().fold(1.0, f64::min),
        accuracies().fold(0.0, f64::max),
    );
    let (room, is_bar) = (
        ((most - least) / 6.0).max(0.01),
        comparison.runs[0].accuracies.len() == 1,
    );
    svg((1260, 440), |area| {
        let panels = area
            .margin(10, 0, 0, 0)
            .titled(title, (FONT, 22))?
            .split_evenly((1, 3));
        let trained = columns(&|run| (vec![run.trained as f64], run.trained.to_string()));
        panel(
            &panels[0],
            "rows trained on",
            0.0..1.15 * comparison.runs[0].offered as f64,
            count,
            &trained,
        )?;
        panel(
            &panels[1],
            "memory (log scale)",
            1.0..most_memory,
            |power| bytes(10f64.powf(power)),
            &memory,
        )?;
        let accuracy = columns(&|run| {
            (
                run.accuracies.clone(),
                format!("mean {:.1}%", 100.0 * run.accuracy),
            )
        });
        let range = if is_bar {
            0.0..1.1
        } else {
            least - room..most + room
        };
        panel(
            &panels[2],
            "accuracy, for each seed",
            range,
            percent,
            &accuracy,
        )
    })
}
