//! Which of several copies stays.

use crate::key::Value;
use crate::key::time::Timestamp;
use crate::{Error, Result};

/// The rank of a blank value or a NaN, which is below all others.
const MISSING_RANK: u128 = 0;

/// Which copy of a row stays. Between equals, the first does.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Keep {
    /// The first copy.
    #[default]
    First,
    /// The last copy.
    Last,
    /// The copy with the largest number or latest ISO 8601 time in this field.
    Max(String),
    /// The copy with the smallest number or earliest time in this field.
    Min(String),
}

impl std::str::FromStr for Keep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (rule, field) = text.split_once(':').unwrap_or((text, ""));
        match (rule.to_lowercase().as_str(), field) {
            ("first", "") => Ok(Self::First),
            ("last", "") => Ok(Self::Last),
            ("max", field) if !field.is_empty() => Ok(Self::Max(field.into())),
            ("min", field) if !field.is_empty() => Ok(Self::Min(field.into())),
            _ => Err(Error::options(format!(
                "keep is first, last, max:FIELD or min:FIELD, not {text:?}"
            ))),
        }
    }
}

impl Keep {
    /// The field that the rule looks at.
    pub(crate) fn field(&self) -> Option<&str> {
        match self {
            Self::Max(field) | Self::Min(field) => Some(field),
            Self::First | Self::Last => None,
        }
    }

    /// The rank of a copy with `value` in the rule's field, or `None` if the value has no order.
    /// The higher rank wins, and a missing value always loses.
    pub(crate) fn rank(&self, value: Value) -> Option<u128> {
        if value.is_blank() {
            return Some(MISSING_RANK);
        }
        let Value::Text(text) = value else {
            return None;
        };
        let number = Number::parse(std::str::from_utf8(text).ok()?.trim())?;
        if number.rounded.is_nan() {
            return Some(MISSING_RANK);
        }
        match self {
            Self::Min(_) => Some(!number.ordered_bits()),
            _ => Some(number.ordered_bits()),
        }
    }
}

/// A number, or a time in nanoseconds. The float orders all numbers, and what it rounded away
/// orders large integers.
struct Number {
    rounded: f64,
    remainder: i64,
}

impl Number {
    fn parse(text: &str) -> Option<Self> {
        if let Ok(integer) = text.parse() {
            return Some(Self::of_integer(integer));
        }
        if let Some(time) = Timestamp::parse(text.as_bytes()) {
            return Some(Self::of_integer(time.nanos()));
        }
        let float: f64 = text.parse().ok()?;
        Some(Self {
            // Adding zero turns -0.0 into 0.0.
            rounded: float + 0.0,
            remainder: 0,
        })
    }

    fn of_integer(integer: i128) -> Self {
        let rounded = integer as f64;
        let remainder = integer.saturating_sub(rounded as i128);
        Self {
            rounded,
            remainder: remainder.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
        }
    }

    /// An unsigned integer that sorts as the number does.
    fn ordered_bits(&self) -> u128 {
        const SIGN_BIT: u64 = 1 << 63;
        let high = if self.rounded < 0.0 {
            !self.rounded.to_bits()
        } else {
            self.rounded.to_bits() | SIGN_BIT
        };
        let low = self.remainder as u64 ^ SIGN_BIT;
        u128::from(high) << 64 | u128::from(low)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_follow_the_values() {
        let rank = |keep: &Keep, text: &str| keep.rank(Value::Text(text.as_bytes()));
        let max = Keep::Max("x".into());
        let min = Keep::Min("x".into());
        let numbers = [
            "-inf",
            "-10",
            "-9.5",
            "0",
            "9",
            "1e1",
            "9007199254740992",
            "9007199254740993",
        ];
        let times = [
            "1960-01-01",
            "2024-01-01T01:00+02:00",
            "2024-01-01",
            "2024-01-01 00:00:00.000000001",
        ];
        for [less, more] in numbers.array_windows().chain(times.array_windows()) {
            assert!(rank(&max, less) < rank(&max, more));
            assert!(rank(&min, less) > rank(&min, more));
            assert!(rank(&max, " ") < rank(&max, less));
            assert!(rank(&min, "NaN") < rank(&min, more));
        }
        assert_eq!(rank(&max, "-0.0"), rank(&max, "0"));
        assert_eq!(rank(&max, "1,5"), None);
        assert_eq!(rank(&max, "31/01/2024"), None);
    }
}
