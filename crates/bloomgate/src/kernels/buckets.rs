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
    let (bands, mut shingler, mut all) = (
        Bands::new(threshold),
        Shingler::default(),
        Banded::default(),
    );
    for_each_value(batch, fields, |values, _| {
        for value in values {
            match shingler.shingles(*value, shingle) {
                [] => all.bands.resize(all.bands.len() + bands.count, 0),
                shingles => bands.keys(shingles, &mut all.bands),
            }
            all.bytes
                .push(if let Value::Text(bytes) | Value::Nested(bytes) = value {
                    bytes.len() as u64
                } else {
                    0
                });
        }
    })?;
    Ok(all)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    /// Its lowest bit is set for a text of the reference.
    band: u64,
    key: [u8; 16],
}

/// A packet for each of `shards`, with the bands of these texts that fall in it. Copies are sent once.
pub fn scatter(
    keys: &[Key],
    bands: &[u64],
    is_reference: bool,
    shards: usize,
) -> Result<Vec<Vec<u8>>> {
    let (mut new, count) = (vec![true; keys.len()], bands.len() / keys.len().max(1));
    KeyIndex::default().insert_flagged(keys, &mut new)?;
    let mut packets = vec![Vec::new(); shards];
    for ((key, bands), _) in keys
        .iter()
        .zip(bands.chunks(count.max(1)))
        .zip(new)
        .filter(|(_, new)| *new)
    {
        for band in bands {
            let entry = Entry {
                band: band & !1 | u64::from(is_reference),
                key: key.to_bits().to_le_bytes(),
            };
            packets[(((band >> 32) * shards as u64) >> 32) as usize]
                .extend_from_slice(bytemuck::bytes_of(&entry));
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
    let (mut memberships, mut known, mut keys) = (Vec::new(), HashSet::new(), Vec::new());
    for entries in entries
        .chunk_by(|one, other| one.band >> 1 == other.band >> 1)
        .filter(|all| all.len() > 1)
    {
        let (has_rows, has_reference) = (
            entries[0].band & 1 == 0,
            entries[entries.len() - 1].band & 1 == 1,
        );
        keys.clear();
        keys.extend(
            entries
                .iter()
                .map(|entry| Key::from_bits(u128::from_le_bytes(entry.key))),
        );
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
