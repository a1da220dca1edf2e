//! Numbers and users' text, fit for a terminal.

use indicatif::{DecimalBytes, HumanCount};

/// `text` with whatever a terminal would act on, or a reader could not see, spelt out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        let invisible = matches!(letter, '\u{61C}' | '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FEFF}');
        if letter.is_control() || invisible {
            shown.extend(letter.escape_default())
        } else {
            shown.push(letter)
        }
    }
    shown
}

pub(super) fn short(text: &str) -> String {
    match text.char_indices().nth(64) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

pub(super) fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

pub(super) fn plural(number: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        count(number),
        if number == 1 { "" } else { "s" }
    )
}

pub(super) fn bytes(size: u64) -> String {
    DecimalBytes(size).to_string()
}

/// Never rounds some to none or most to all.
pub(super) fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        _ if part == 0 => "0%".into(),
        _ if part == whole => "100%".into(),
        ..0.01 => "<0.01%".into(),
        99.99.. => ">99.99%".into(),
        percent => format!("{percent:.2}%"),
    }
}

pub(super) fn rate(rate: f64) -> String {
    match rate {
        0.0 => "0".into(),
        1e-4.. => format!("{}%", (rate * 1e5).round() / 1e3),
        _ => format!("{rate:.1e}").replace(".0", ""),
    }
}
