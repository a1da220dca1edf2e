//! Cuts a batch into each shard's share, and puts the shards' answers together again.

use bloomgate_core::bloom::WordLayer;

use crate::Key;

/// One shard's part of a batch.
pub(super) struct Share {
    pub(super) shard: usize,
    pub(super) keys: Vec<Key>,
    /// The position of each key in the whole batch.
    positions: Vec<usize>,
    /// The number of keys to count as offered. It includes repeats, which are not sent.
    pub(super) offered: u64,
}

impl Share {
    pub(super) fn empty(shard: usize) -> Self {
        Self {
            shard,
            keys: Vec::new(),
            positions: Vec::new(),
            offered: 0,
        }
    }

    /// The shares of the shards that have any of `keys`. A key is sent if `is_sent` says so of its
    /// position, and is otherwise only counted.
    pub(super) fn split(keys: &[Key], shards: usize, is_sent: impl Fn(usize) -> bool) -> Vec<Self> {
        let mut shares = Vec::from_fn(shards, Self::empty);
        for (position, key) in keys.iter().enumerate() {
            let share = &mut shares[key.shard(shards as u64) as usize];
            share.offered += 1;
            if is_sent(position) {
                share.keys.push(*key);
                share.positions.push(position);
            }
        }
        shares.retain(|share| share.offered > 0);
        shares
    }

    /// Puts the shard's `flags` at the positions of their keys in the whole batch.
    pub(super) fn scatter(&self, flags: &[u8], batch_flags: &mut [u8]) {
        for (&position, &flag) in self.positions.iter().zip(flags) {
            batch_flags[position] = flag;
        }
    }

    /// The first `probes` probes of each key, as a MessagePack array, which Lua decodes in one
    /// call. A probe is three numbers: its place, and the low and high halves of its mask.
    pub(super) fn pack_probes(&self, probes: u32) -> Vec<u8> {
        // MessagePack's markers. Each is followed by a big-endian number.
        const ARRAY_32: u8 = 0xdd;
        const UINT_64: u8 = 0xcf;
        const UINT_32: u8 = 0xce;
        const HEADER_BYTES: usize = 1 + 4;
        const PROBE_BYTES: usize = (1 + 8) + 2 * (1 + 4);
        const PROBE_NUMBERS: u32 = 3;
        const HALF_BITS: u32 = 24;
        const LOW_HALF: u64 = (1 << HALF_BITS) - 1;

        let count = self.keys.len() * probes as usize;
        let mut packed = Vec::with_capacity(HEADER_BYTES + PROBE_BYTES * count);
        packed.push(ARRAY_32);
        packed.extend((PROBE_NUMBERS * count as u32).to_be_bytes());
        for &key in &self.keys {
            for nth in 0..probes {
                let (place, mask) = WordLayer::probe(key, nth);
                packed.push(UINT_64);
                packed.extend(place.to_be_bytes());
                for half in [mask & LOW_HALF, mask >> HALF_BITS] {
                    packed.push(UINT_32);
                    packed.extend((half as u32).to_be_bytes());
                }
            }
        }
        packed
    }
}
