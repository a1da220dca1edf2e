//! Numbers as they are written on an axis.

/// An allowance for rounding, so that 1000 is not taken for a little less.
const ROUNDING: f64 = 1e-9;

/// A number of things, such as `2.5k`.
pub(super) fn count(value: f64) -> String {
    scaled(value, &["", "k", "M", " bn", " tn"])
}

/// A size, such as `2.5 kB`.
pub(super) fn bytes(value: f64) -> String {
    scaled(value, &[" B", " kB", " MB", " GB", " TB"])
}

/// A share as a percentage, to at most six decimal places.
pub(super) fn percent(share: f64) -> String {
    format!("{}%", (share * 1e8).round() / 1e6)
}

/// `value` to three digits, in the largest of `units` that fits. Each unit is 1000 of the last.
fn scaled(value: f64, units: &[&str]) -> String {
    let power_of_ten = value.max(1.0).log10() + ROUNDING;
    let unit = ((power_of_ten / 3.0) as usize).min(units.len() - 1);
    let in_units = value / 1000f64.powi(unit as i32);
    let steps_per_unit = match in_units {
        100.0.. => 1.0,
        10.0.. => 10.0,
        _ => 100.0,
    };
    let rounded = (in_units * steps_per_unit).round() / steps_per_unit;
    format!("{rounded}{}", units[unit])
}
