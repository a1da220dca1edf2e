//! Random numbers that are the same on every machine and in every release.

use bloomgate::Key;

/// The `nth` random number of `seed`, below `bound`.
pub(crate) fn draw(seed: u64, nth: u64, bound: usize) -> usize {
    let counter = u128::from(seed) << 64 | u128::from(nth);
    Key::of(counter.to_le_bytes()).shard(bound as u64) as usize
}
