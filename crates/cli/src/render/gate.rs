use std::time::Duration;

use bloomgate::Stats;
use bloomgate::gate::{Kind, Settings};

use super::words::{bytes, count, percent, plural, printable, rate};
use super::{compared, row, section};

pub(crate) fn describe_gate(
    name: &str,
    near: Option<String>,
    settings: &Settings,
    stats: &Stats,
) -> String {
    let kind = match settings.kind {
        Kind::Exact => near.clone().unwrap_or("an exact gate".into()),
        Kind::Bloom => {
            format!(
                "a Bloom gate for {} at {}",
                plural(stats.capacity.unwrap_or(0), "key"),
                rate(settings.error_rate)
            )
        }
    };
    let window = settings.window.map(|window| {
        let [length, resolution] = [window.length, window.resolution].map(Duration::from_millis);
        if near.is_some() {
            format!(", over {length:?}")
        } else {
            format!(", over {length:?} in slices of {resolution:?}")
        }
    });
    let fields = settings
        .fields
        .as_ref()
        .map(|fields| format!(", on {}", compared(fields)));
    let title = format!(
        "{}: {kind}{}{} ({})",
        printable(name),
        window.unwrap_or_default(),
        fields.unwrap_or_default(),
        if near.is_some() {
            "normalized"
        } else {
            settings.matching.name()
        }
    );
    let mut figures = vec![
        row([&"offered", &count(stats.offered)]),
        row([&"kept", &count(stats.kept)]),
        row([
            &"dropped",
            &count(stats.dropped),
            &percent(stats.dropped, stats.offered),
        ]),
        row([&"remembered", &count(stats.keys)]),
        row([&"memory", &bytes(stats.bytes)]),
    ];
    figures.extend(
        stats
            .fill_ratio
            .map(|fill| row([&"bits set", &format!("{:.1}%", 100.0 * fill)])),
    );
    figures.extend(
        stats
            .fill_ratio
            .map(|_| row([&"error rate now", &rate(stats.error_rate)])),
    );
    let events = [("growths", stats.growths), ("rotations", stats.rotations)]
        .into_iter()
        .filter(|(_, times)| *times > 0);
    figures.extend(
        events
            .map(|(name, times)| row([&name, &count(times)]))
            .chain(time_rows(stats)),
    );
    section(&title, "lrl", figures)
}

pub(super) fn time_rows(stats: &Stats) -> impl Iterator<Item = Vec<String>> {
    let rows = [
        ("late", stats.late, "counted as arriving now"),
        (
            "stray",
            stats.stray,
            "dated far ahead; they did not move the window",
        ),
    ];
    rows.into_iter()
        .filter(|(_, rows, _)| *rows > 0)
        .map(|(name, rows, meaning)| row([&name, &count(rows), &meaning]))
}
