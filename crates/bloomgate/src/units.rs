//! Counts, sizes and rates as people type them.

use std::time::Duration;

use crate::{Error, Result};

/// How far from a whole number a count may be: in floats, `1.1M` is not quite whole.
const COUNT_TOLERANCE: f64 = 1e-6;

/// Reads `5000`, `1e6`, `250k` or `10M`.
pub fn parse_count(text: &str) -> Result<u64> {
    Quantity::parse(text)
        .and_then(Quantity::count)
        .ok_or_else(|| is_not(text, "a count such as 5000, 1e6 or 10M"))
}

/// Reads `4096`, `256MB` or `2GiB`.
pub fn parse_bytes(text: &str) -> Result<u64> {
    Quantity::parse(text)
        .and_then(Quantity::bytes)
        .ok_or_else(|| is_not(text, "a size such as 256MB or 2GiB"))
}

/// Reads `0.01`, `1e-6` or `1%`.
pub fn parse_rate(text: &str) -> Result<f64> {
    Quantity::parse(text)
        .and_then(Quantity::rate)
        .ok_or_else(|| is_not(text, "a rate such as 0.01, 1e-6 or 1%"))
}

/// Reads `250ms`, `10s`, `2m`, `1.5h` or `7d`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration> {
    Quantity::parse(text)
        .and_then(Quantity::duration)
        .ok_or_else(|| is_not(text, "a length of time such as 250ms, 10s, 2m, 1h or 7d"))
}

fn is_not(text: &str, expected: &str) -> Error {
    Error::options(format!("{text:?} is not {expected}"))
}

/// A number that is finite and not negative, and the unit after it in lower case.
struct Quantity {
    number: f64,
    unit: String,
}

impl Quantity {
    /// Splits `1.5GB` into 1.5 and `gb`.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().replace('_', "");
        let digits = text.trim_end_matches(|letter: char| letter.is_alphabetic() || letter == '%');
        let number: f64 = digits.trim().parse().ok()?;
        if !number.is_finite() || number < 0.0 {
            return None;
        }
        let unit = text[digits.len()..].to_lowercase();
        Some(Self { number, unit })
    }

    fn count(self) -> Option<u64> {
        let count = self.number * multiplier(&self.unit, 1000.0)?;
        let is_whole = (count - count.round()).abs() < COUNT_TOLERANCE;
        is_whole.then_some(count.round() as u64)
    }

    fn bytes(self) -> Option<u64> {
        let bytes_per_unit = match self.unit.strip_suffix("ib") {
            Some(prefix) => multiplier(prefix, 1024.0)?,
            None => multiplier(self.unit.trim_suffix('b'), 1000.0)?,
        };
        Some((self.number * bytes_per_unit) as u64)
    }

    fn rate(self) -> Option<f64> {
        match self.unit.as_str() {
            "" => Some(self.number),
            "%" => Some(self.number / 100.0),
            _ => None,
        }
    }

    fn duration(self) -> Option<Duration> {
        let seconds = match self.unit.as_str() {
            "ms" => self.number / 1000.0,
            "" | "s" | "sec" => self.number,
            "m" | "min" => self.number * 60.0,
            "h" => self.number * 3600.0,
            "d" => self.number * 86_400.0,
            _ => return None,
        };
        Duration::try_from_secs_f64(seconds).ok()
    }
}

/// What a prefix such as `m` stands for, where `k` stands for `kilo`.
fn multiplier(prefix: &str, kilo: f64) -> Option<f64> {
    let power = match prefix {
        "" => 0,
        "k" => 1,
        "m" => 2,
        "g" => 3,
        "t" => 4,
        _ => return None,
    };
    Some(kilo.powi(power))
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
