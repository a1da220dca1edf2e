//! The steps that find which texts share a band. A text is known by its normalised key.
//!
//! Bands travel in packets, one for each shard, since an engine spends more on a row than we do on a band.

use std::collections::HashSet;

use bloomgate_core::text::{Bands, Shingler};
use bloomgate_core::{KeyIndex, KeySet};
use bytemuck::{Pod, Zeroable};

use super::for_each_value;
use crate::key::Value;
use crate::{Dataset, Key, Result, Shingle};

/// The bands of some rows.
#[derive(Debug, Default)]
pub struct Banded {
    /// As many for each row, one row after another. A blank row's are zero.
    pub bands: Vec<u64>,
    /// The length of each row's text.
    pub bytes: Vec<u64>,
}

/// The bands of each row of `batch`.
pub fn band_keys(
    batch: &Dataset,
    fields: &[String],
    threshold: f64,
    shingle: Shingle,
) -> Result<Banded> {
    let bands = Bands::new(threshold);
    let mut shingler = Shingler::default();
    let mut all = Banded::default();
    for_each_value(batch, fields, |values, _| {
        for value in values {
            match shingler.shingles(*value, shingle) {
                [] => all.bands.resize(all.bands.len() + bands.count, 0),
                shingles => bands.keys(shingles, &mut all.bands),
            }
            let length = match value {
                Value::Text(bytes) | Value::Nested(bytes) => bytes.len(),
                Value::Null => 0,
            };
            all.bytes.push(length as u64);
        }
    })?;
    Ok(all)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    /// The lowest bit is set for a text of the reference.
    band: u64,
    key: [u8; 16],
}

impl Entry {
    fn is_reference(&self) -> bool {
        self.band & 1 == 1
    }

    fn key(&self) -> Key {
        Key::from_bits(u128::from_le_bytes(self.key))
    }
}

/// A packet for each of `shards`, with the bands of these texts that fall in it. Copies are sent once.
pub fn scatter(
    keys: &[Key],
    bands: &[u64],
    is_reference: bool,
    shards: usize,
) -> Result<Vec<Vec<u8>>> {
    let mut is_new = vec![true; keys.len()];
    KeyIndex::default().insert_flagged(keys, &mut is_new)?;
    let bands_per_text = (bands.len() / keys.len().max(1)).max(1);
    let mut packets = vec![Vec::new(); shards];
    for (text, (key, bands)) in keys.iter().zip(bands.chunks(bands_per_text)).enumerate() {
        if !is_new[text] {
            continue;
        }
        for band in bands {
            let entry = Entry {
                band: band & !1 | u64::from(is_reference),
                key: key.to_bits().to_le_bytes(),
            };
            let shard = ((band >> 32) * shards as u64) >> 32;
            packets[shard as usize].extend_from_slice(bytemuck::bytes_of(&entry));
        }
    }
    Ok(packets)
}

/// A text in a bucket that it shares.
#[derive(Debug, Clone, Copy)]
pub struct Membership {
    /// The text.
    pub key: Key,
    /// The same for all buckets with the same texts.
    pub bucket: Key,
    /// One text of the bucket, the same for all of them.
    pub first: Key,
}

/// The buckets in all the `packets` of some shards that can hold a match. Two texts of the reference are
/// none, nor, if `only_across`, are two others.
pub fn shared_buckets(packets: &[u8], only_across: bool) -> Vec<Membership> {
    let mut entries: Vec<Entry> = bytemuck::pod_collect_to_vec(packets);
    entries.sort_unstable_by_key(|entry| entry.band);
    let mut memberships = Vec::new();
    let mut known = HashSet::new();
    let mut keys = Vec::new();
    for entries in entries.chunk_by(|one, other| one.band >> 1 == other.band >> 1) {
        // The texts of the reference sort last.
        let [first, .., last] = entries else { continue };
        let has_rows = !first.is_reference();
        let has_reference = last.is_reference();
        keys.clear();
        keys.extend(entries.iter().map(Entry::key));
        keys.sort_unstable();
        keys.dedup();
        let bucket = Key::of(bytemuck::cast_slice(&keys));
        if has_rows && (has_reference || !only_across && keys.len() > 1) && known.insert(bucket) {
            memberships.extend(keys.iter().map(|&key| Membership {
                key,
                bucket,
                first: keys[0],
            }));
        }
    }
    memberships
}
