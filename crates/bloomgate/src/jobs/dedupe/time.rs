//! Event times as people write them.

use crate::key::Value;
use crate::key::time::Timestamp;

const NANOS_PER_MICRO: i128 = 1000;
const NANOS_PER_MILLI: i128 = 1_000_000;
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// Milliseconds since 1970 from ISO 8601 or from an epoch number.
///
/// A number's unit follows from its size: below 10¹¹ it is seconds, which reach the year 5138, and
/// then milliseconds, microseconds and nanoseconds in steps of a thousand.
pub fn event_time(value: Value) -> Option<i64> {
    let Value::Text(text) = value else {
        return None;
    };
    let text = std::str::from_utf8(text).ok()?.trim();
    let nanos = match text.parse::<i64>() {
        Ok(_) if could_be_date(text) => return None,
        Ok(whole) => i128::from(whole) * nanos_per_unit(whole as f64),
        Err(_) if let Some(moment) = Timestamp::parse(text.as_bytes()) => moment.nanos(),
        Err(_) => fractional_nanos(text.parse().ok()?)?,
    };
    nanos.div_euclid(NANOS_PER_MILLI).try_into().ok()
}

/// The nanoseconds that a number with a fraction stands for. `None` if it is too large, or NaN.
fn fractional_nanos(number: f64) -> Option<i128> {
    const LIMIT: f64 = 1e19;
    if number.is_nan() || number.abs() >= LIMIT {
        return None;
    }
    // The time is rounded to the microsecond, so that 0.007 is not a hair under 7 ms.
    let micros = (number * nanos_per_unit(number) as f64 / NANOS_PER_MICRO as f64).round();
    Some(micros as i128 * NANOS_PER_MICRO)
}

/// Whether the digits read as `20240301`, with or without a time of day. As a number since 1970
/// they would be another moment.
fn could_be_date(digits: &str) -> bool {
    if digits.len() != "YYYYMMDD".len() && digits.len() != "YYYYMMDDhhmmss".len() {
        return false;
    }
    let year = &digits[..4];
    let month = &digits[4..6];
    let day = &digits[6..8];
    ("1990".."2100").contains(&year)
        && Timestamp::parse(format!("{year}-{month}-{day}").as_bytes()).is_some()
}

fn nanos_per_unit(number: f64) -> i128 {
    match number.abs() {
        ..1e11 => NANOS_PER_SECOND,
        ..1e14 => NANOS_PER_MILLI,
        ..1e17 => NANOS_PER_MICRO,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_moment_is_the_same_time() {
        let read = |text: &str| event_time(Value::Text(text.as_bytes()));
        let spellings = [
            "1709289000.25",
            "1709289000250",
            "1709289000250000",
            "1709289000250999999",
            "2024-03-01 11:30:00.25+01:00",
        ];
        assert_eq!(spellings.map(read), [Some(1_709_289_000_250); 5]);
        assert_eq!(
            ["12", "0.007", "01/02/2024", "20240301"].map(read),
            [Some(12_000), Some(7), None, None]
        );
    }
}
