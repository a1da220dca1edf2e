//! Event times as people write them.

use crate::key::Value;
use crate::key::time::Timestamp;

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
        Ok(whole) => i128::from(whole) * unit(whole as f64),
        Err(_) if let Some(moment) = Timestamp::parse(text.as_bytes()) => moment.nanos(),
        Err(_) => {
            let number = text
                .parse::<f64>()
                .ok()
                .filter(|number| number.abs() < 1e19)?;
            // To the microsecond, so that 0.007 is not a hair under 7 ms.
            (number * unit(number) as f64 / 1000.0).round() as i128 * 1000
        }
    };
    nanos.div_euclid(1_000_000).try_into().ok()
}

/// `20240301`, or that with a time of day. As a number since 1970 it would be another moment.
fn could_be_date(digits: &str) -> bool {
    [8, 14].contains(&digits.len())
        && ("1990".."2100").contains(&&digits[..4])
        && Timestamp::parse(
            format!("{}-{}-{}", &digits[..4], &digits[4..6], &digits[6..8]).as_bytes(),
        )
        .is_some()
}

fn unit(number: f64) -> i128 {
    match number.abs() {
        ..1e11 => 1_000_000_000,
        ..1e14 => 1_000_000,
        ..1e17 => 1000,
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
