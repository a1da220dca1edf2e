//! Which of several copies stays.

use crate::key::Value;
use crate::key::time::Timestamp;
use crate::{Error, Result};

/// Which copy of a row stays. Between equals, the first does.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Keep {
    /// The first.
    #[default]
    First,
    /// The last.
    Last,
    /// The one with the largest number or latest ISO 8601 time in this field.
    Max(String),
    /// The one with the smallest number or earliest time in this field.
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
    pub(crate) fn field(&self) -> Option<&str> {
        match self {
            Self::Max(field) | Self::Min(field) => Some(field),
            Self::First | Self::Last => None,
        }
    }

    /// The higher rank wins, and a missing value always loses. `None` if the value has no order.
    pub(crate) fn rank(&self, value: Value) -> Option<u128> {
        let text = match value {
            _ if value.is_blank() => return Some(0),
            Value::Text(text) => std::str::from_utf8(text).ok()?.trim(),
            _ => return None,
        };
        let whole = text
            .parse::<i128>()
            .ok()
            .or_else(|| Some(Timestamp::parse(text.as_bytes())?.nanos()));
        let rounded = whole
            .map(|whole| whole as f64)
            .or_else(|| text.parse().ok())?
            + 0.0;
        if rounded.is_nan() {
            return Some(0);
        }
        // The float orders all numbers, and what it rounded away orders large integers.
        let rest = whole.map_or(0, |whole| {
            whole
                .saturating_sub(rounded as i128)
                .clamp(i64::MIN.into(), i64::MAX.into()) as i64
        });
        let bits = if rounded < 0.0 {
            !rounded.to_bits()
        } else {
            rounded.to_bits() | 1 << 63
        };
        let rank = u128::from(bits) << 64 | u128::from(rest as u64 ^ 1 << 63);
        Some(if matches!(self, Self::Min(_)) {
            !rank
        } else {
            rank
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_follow_the_values() {
        let rank = |keep: &Keep, text: &str| keep.rank(Value::Text(text.as_bytes()));
        let (max, min) = (Keep::Max("x".into()), Keep::Min("x".into()));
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
        for pair in numbers.windows(2).chain(times.windows(2)) {
            assert!(
                rank(&max, pair[0]) < rank(&max, pair[1])
                    && rank(&min, pair[0]) > rank(&min, pair[1])
            );
            assert!(
                rank(&max, " ") < rank(&max, pair[0]) && rank(&min, "NaN") < rank(&min, pair[1])
            );
        }
        assert_eq!(rank(&max, "-0.0"), rank(&max, "0"));
        assert_eq!((rank(&max, "1,5"), rank(&max, "31/01/2024")), (None, None));
    }
}
