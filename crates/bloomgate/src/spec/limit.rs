use crate::{Error, Result, units};

/// 7 of 1,000 is not above 0.7%, whichever way the two were rounded.
const ROUNDING_SLACK: f64 = 1e-12;

/// How many rows a check may find before it fails: `--fail-above`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Limit {
    /// A number of rows.
    Rows(u64),
    /// A share of the rows, from 0 to 1.
    Share(f64),
}

impl Limit {
    /// Whether `found` rows out of `total` are too many.
    pub fn is_exceeded(self, found: u64, total: u64) -> bool {
        match self {
            Self::Rows(limit) => found > limit,
            Self::Share(limit) => {
                let share = found as f64 / total.max(1) as f64;
                share > limit * (1.0 + ROUNDING_SLACK)
            }
        }
    }
}

impl std::str::FromStr for Limit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let limit = if text.ends_with('%') {
            units::parse_rate(text).map(Self::Share)
        } else {
            units::parse_count(text).map(Self::Rows)
        };
        limit.map_err(|_| {
            Error::options(format!(
                "{text:?} is neither a number of rows nor a share such as 0.5%"
            ))
        })
    }
}
