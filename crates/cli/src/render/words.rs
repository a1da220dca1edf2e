//! Numbers and users' text, fit for a terminal.

use indicatif::{DecimalBytes, HumanCount};

/// The most characters that [`short`] keeps.
const MOST_CHARACTERS: usize = 64;

/// `text` with whatever a terminal would act on, or a reader could not see, spelt out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() || is_invisible(letter) {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

fn is_invisible(letter: char) -> bool {
    matches!(
        letter,
        // The zero-width space and the byte order mark.
        '\u{200B}' | '\u{FEFF}'
        // The line and paragraph separators.
        | '\u{2028}' | '\u{2029}'
        // The marks, overrides and isolates that change the direction of writing.
        | '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}'
    )
}

/// The start of `text`, [`printable`].
pub(super) fn short(text: &str) -> String {
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// A number as in `1,234`.
pub(super) fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

/// A number with its noun, as in `1 row` and `1,234 rows`.
pub(super) fn plural(number: u64, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", count(number))
}

/// A size as in `1.20 MB`.
pub(super) fn bytes(size: u64) -> String {
    DecimalBytes(size).to_string()
}

/// A share as in `12.50%`. Some is never rounded to none, nor most to all.
pub(super) fn percent(part: u64, whole: u64) -> String {
    if part == 0 {
        return "0%".into();
    }
    if part == whole {
        return "100%".into();
    }
    match 100.0 * part as f64 / whole.max(1) as f64 {
        ..0.01 => "<0.01%".into(),
        99.99.. => ">99.99%".into(),
        percent => format!("{percent:.2}%"),
    }
}

/// A chance as in `0.125%`, to three decimals, or as in `1e-6` if it is too small for that.
pub(super) fn rate(rate: f64) -> String {
    match rate {
        0.0 => "0".into(),
        1e-4.. => format!("{}%", (rate * 1e5).round() / 1e3),
        _ => format!("{rate:.1e}").replace(".0", ""),
    }
}

/// A similarity as in `0.85`. It is rounded down, so that only equal rows show `1.00`.
pub(super) fn similarity(similarity: f64) -> String {
    // Without the nudge 0.29 would show as 0.28, since 0.29 × 100 is just under 29 in binary.
    const NUDGE: f64 = 1e-9;
    let hundredths = (similarity * 100.0 + NUDGE).floor();
    format!("{:.2}", hundredths / 100.0)
}
