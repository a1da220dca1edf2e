//! How large a filter is needed.

use crate::report::Sizing;
use crate::spec::Size;
use crate::{Error, GrowingFilter, Result, Shape};

/// Room for more keys than were counted.
pub(super) const DEFAULT_HEADROOM: f64 = 1.2;
const USUAL_HEADROOMS: [f64; 3] = [1.0, DEFAULT_HEADROOM, 2.0];
const USUAL_ERROR_RATES: [f64; 4] = [1e-2, 1e-3, 1e-4, 1e-6];

/// The capacity for `keys` distinct keys.
pub(super) fn with_headroom(keys: u64, headroom: f64) -> Result<u64> {
    if !(1.0..=1e6).contains(&headroom) {
        return Err(Error::options(format!(
            "the headroom is a factor of at least 1, such as 1.2, not {headroom}"
        )));
    }
    // 10 × 1.1 is a hair over 11 in floating point.
    Ok(((keys as f64 * headroom * (1.0 - 1e-15)).ceil() as u64).max(1))
}

impl Size {
    /// The table for `keys` distinct keys.
    pub fn run(&self, keys: u64) -> Result<Vec<Sizing>> {
        let mut table = Vec::new();
        for &error_rate in given_or(&self.error_rates, &USUAL_ERROR_RATES) {
            for &headroom in given_or(&self.headrooms, &USUAL_HEADROOMS) {
                let capacity = with_headroom(keys, headroom)?;
                let shape = Shape::new(capacity, error_rate)?;
                table.push(Sizing {
                    error_rate,
                    headroom,
                    capacity,
                    bits: shape.bytes().saturating_mul(8),
                    hashes: shape.hashes(),
                    bytes: shape.bytes(),
                    gate_bytes: GrowingFilter::first_shape(capacity, error_rate)?.bytes(),
                });
            }
        }
        Ok(table)
    }
}

fn given_or<'a>(given: &'a [f64], usual: &'a [f64]) -> &'a [f64] {
    if given.is_empty() { usual } else { given }
}
