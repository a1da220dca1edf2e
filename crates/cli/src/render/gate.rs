use std::time::Duration;

use bloomgate::gate::{Kind, Settings, Sketcher};
use bloomgate::{Matching, Stats};

use super::words::{bytes, count, percent, plural, printable, rate};
use super::{compared, row, section};

/// How a near gate compares texts.
#[derive(serde::Serialize)]
pub(crate) struct NearSettings {
    threshold: f64,
    shingle: String,
}

impl NearSettings {
    pub(crate) fn of(sketcher: &Sketcher) -> Self {
        Self {
            threshold: sketcher.threshold(),
            shingle: sketcher.shingle().to_string(),
        }
    }
}

pub(crate) fn describe_gate(
    name: &str,
    near: Option<&NearSettings>,
    settings: &Settings,
    stats: &Stats,
) -> String {
    let title = format!("{}: {}", printable(name), nature(near, settings, stats));
    section(&title, "lrl", figures(stats))
}

/// What the gate is, such as "an exact gate, over 60s in slices of 5s (exact)".
fn nature(near: Option<&NearSettings>, settings: &Settings, stats: &Stats) -> String {
    let mut text = match settings.kind {
        _ if let Some(near) = near => {
            format!("a near gate at {} on {}", near.threshold, near.shingle)
        }
        Kind::Exact => "an exact gate".into(),
        Kind::Bloom => {
            let capacity = plural(stats.capacity.unwrap_or(0), "key");
            let error_rate = rate(settings.error_rate);
            format!("a Bloom gate for {capacity} at {error_rate}")
        }
    };
    if let Some(window) = settings.window {
        text += &format!(", over {:?}", Duration::from_millis(window.length));
        // A near gate keeps exact times.
        if near.is_none() {
            let resolution = Duration::from_millis(window.resolution);
            text += &format!(" in slices of {resolution:?}");
        }
    }
    if let Some(fields) = &settings.fields {
        text += &format!(", on {}", compared(fields));
    }
    let matching = match near {
        Some(_) => Matching::Normalized,
        None => settings.matching,
    };
    format!("{text} ({})", matching.name())
}

fn figures(stats: &Stats) -> Vec<Vec<String>> {
    let dropped_share = percent(stats.dropped, stats.offered);
    let mut figures = vec![
        row([&"offered", &count(stats.offered)]),
        row([&"kept", &count(stats.kept)]),
        row([&"dropped", &count(stats.dropped), &dropped_share]),
        row([&"remembered", &count(stats.keys)]),
        row([&"memory", &bytes(stats.bytes)]),
    ];
    if let Some(fill_ratio) = stats.fill_ratio {
        figures.push(row([&"bits set", &format!("{:.1}%", 100.0 * fill_ratio)]));
        figures.push(row([&"error rate now", &rate(stats.error_rate)]));
    }
    if stats.growths > 0 {
        figures.push(row([&"growths", &count(stats.growths)]));
    }
    if stats.rotations > 0 {
        figures.push(row([&"rotations", &count(stats.rotations)]));
    }
    figures.extend(time_rows(stats));
    figures
}

/// The figures of a gate on event time, where they are not zero.
pub(super) fn time_rows(stats: &Stats) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    if stats.late > 0 {
        let meaning = "counted as arriving now";
        rows.push(row([&"late", &count(stats.late), &meaning]));
    }
    if stats.stray > 0 {
        let meaning = "dated far ahead; they did not move the window";
        rows.push(row([&"stray", &count(stats.stray), &meaning]));
    }
    rows
}
