//! Counts, sizes and rates as people type them.

use crate::{Error, Result};

/// Splits `1.5GB` into 1.5 and `gb`.
fn split(text: &str) -> Option<(f64, String)> {
    let text = text.trim().replace('_', "");
    let number = text.trim_end_matches(|letter: char| letter.is_alphabetic() || letter == '%');
    let value = number
        .trim()
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)?;
    Some((value, text[number.len()..].to_lowercase()))
}

fn scale(prefix: &str, base: f64) -> Option<f64> {
    ["", "k", "m", "g", "t"]
        .iter()
        .position(|known| *known == prefix)
        .map(|power| base.powi(power as i32))
}

/// Reads `5000`, `1e6`, `250k` or `10M`.
pub fn parse_count(text: &str) -> Result<u64> {
    split(text)
        .and_then(|(value, unit)| Some(value * scale(&unit, 1000.0)?))
        .filter(|count| (count - count.round()).abs() < 1e-6)
        .map(|count| count.round() as u64)
        .ok_or_else(|| Error::options(format!("{text:?} is not a count such as 5000, 1e6 or 10M")))
}

/// Reads `4096`, `256MB` or `2GiB`.
pub fn parse_bytes(text: &str) -> Result<u64> {
    let bytes = |(value, unit): (f64, String)| match unit.strip_suffix("ib") {
        Some(prefix) => Some(value * scale(prefix, 1024.0)?),
        None => Some(value * scale(unit.strip_suffix('b').unwrap_or(&unit), 1000.0)?),
    };
    split(text)
        .and_then(bytes)
        .map(|bytes| bytes as u64)
        .ok_or_else(|| Error::options(format!("{text:?} is not a size such as 256MB or 2GiB")))
}

/// Reads `0.01`, `1e-6` or `1%`.
pub fn parse_rate(text: &str) -> Result<f64> {
    match split(text) {
        Some((value, unit)) if unit.is_empty() => Ok(value),
        Some((value, unit)) if unit == "%" => Ok(value / 100.0),
        _ => Err(Error::options(format!(
            "{text:?} is not a rate such as 0.01, 1e-6 or 1%"
        ))),
    }
}

/// Reads `250ms`, `10s`, `2m`, `1.5h` or `7d`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<std::time::Duration> {
    let seconds = |(value, unit): (f64, String)| match unit.as_str() {
        "ms" => Some(value / 1000.0),
        "" | "s" | "sec" => Some(value),
        "m" | "min" => Some(value * 60.0),
        "h" => Some(value * 3600.0),
        "d" => Some(value * 86_400.0),
        _ => None,
    };
    let duration = split(text)
        .and_then(seconds)
        .and_then(|seconds| std::time::Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or_else(|| {
        Error::options(format!(
            "{text:?} is not a length of time such as 250ms, 10s, 2m, 1h or 7d"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_are_read_and_others_refused() {
        let counts =
            ["5000", "1e6", "250k", "1.1M", "1_000"].map(|text| parse_count(text).unwrap());
        assert_eq!(counts, [5000, 1_000_000, 250_000, 1_100_000, 1000]);
        let sizes = ["10", "256MB", "2 GiB", "1g"].map(|text| parse_bytes(text).unwrap());
        assert_eq!(sizes, [10, 256_000_000, 2 << 30, 1_000_000_000]);
        assert_eq!(
            ["0.5", "1%", "1e-6"].map(|text| parse_rate(text).unwrap()),
            [0.5, 0.01, 1e-6]
        );
        for bad in ["", "-1", "nan", "1.5", "1,000", "3 apples"] {
            assert!(parse_count(bad).is_err(), "{bad}");
        }
    }
}
