use std::time::Duration;

use super::{Gate, Stats};
use crate::{Key, Result};

/// Calls everything new: the baseline to compare a real gate with.
#[derive(Debug, Clone, Default)]
pub struct NullGate {
    offered: u64,
}

impl Gate for NullGate {
    fn offer_key(&mut self, _: Key) -> Result<bool> {
        self.offered += 1;
        Ok(true)
    }

    fn peek_key(&mut self, _: Key) -> Result<bool> {
        Ok(true)
    }

    fn offer_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        self.offered += keys.len() as u64;
        self.peek_keys(keys)
    }

    fn peek_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        Ok(vec![true; keys.len()])
    }

    fn offer_keys_at(&mut self, keys: &[Key], _: &[i64]) -> Result<Vec<bool>> {
        self.offer_keys(keys)
    }

    fn peek_keys_within(&mut self, keys: &[Key], _: Duration) -> Result<Vec<bool>> {
        self.peek_keys(keys)
    }

    fn stats(&self) -> Stats {
        Stats {
            offered: self.offered,
            kept: self.offered,
            ..Stats::default()
        }
    }
}
