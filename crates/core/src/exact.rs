//! The exact set: 128-bit keys in order of arrival, and a hash table that finds them.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, dispatch, prelude::*, u32x8};

use crate::memory::{LINE_BYTES, Lines, ask_for_huge_pages, prefetch};
use crate::{Error, Key, KeySet};

const SLOTS: usize = 8;
/// Keys whose memory is requested together. All of it stays in the first-level cache.
const STRIDE: usize = 128;

/// Slots fill from the left; a tag of zero is an empty slot.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bucket {
    tags: [u32; SLOTS],
    ids: [u32; SLOTS],
}

impl Bucket {
    #[inline(always)]
    fn slots_tagged<S: Simd>(&self, simd: S, tag: u32) -> u32 {
        u32x8::load_array_ref(simd, &self.tags)
            .simd_eq(u32x8::splat(simd, tag))
            .to_bitmask() as u32
    }
}

#[inline(always)]
fn tag(key: Key) -> u32 {
    (key.high() >> 32) as u32 | 1
}

/// A tag alone gives its bucket, in rising order, so growing reads no keys and writes in sequence.
#[inline(always)]
fn home(tag: u32, buckets: usize) -> usize {
    ((u64::from(tag) * buckets as u64) >> 32) as usize
}

#[inline(always)]
fn next(bucket: usize, buckets: usize) -> usize {
    if bucket + 1 == buckets { 0 } else { bucket + 1 }
}

/// The id of `key`, or the bucket and slot where it belongs.
#[inline(always)]
fn search<S: Simd>(
    simd: S,
    table: &[Bucket],
    keys: &[Key],
    key: Key,
) -> Result<u32, (usize, usize)> {
    let mut at = home(tag(key), table.len());
    loop {
        let bucket = &table[at];
        let mut candidates = bucket.slots_tagged(simd, tag(key));
        while candidates != 0 {
            let id = bucket.ids[candidates.trailing_zeros() as usize % SLOTS];
            if keys[id as usize] == key {
                return Ok(id);
            }
            candidates &= candidates - 1;
        }
        let empty = bucket.slots_tagged(simd, 0);
        if empty != 0 {
            return Err((at, empty.trailing_zeros() as usize % SLOTS));
        }
        at = next(at, table.len());
    }
}

/// An exact set that numbers its keys 0, 1, 2, … as they arrive.
///
/// The number indexes whatever a caller keeps beside a key, such as its first row or its count.
#[derive(Clone)]
pub struct KeyIndex {
    table: Lines<Bucket>,
    keys: Vec<Key>,
    level: Level,
}

impl Default for KeyIndex {
    fn default() -> Self {
        let table = Lines::zeroed(1).expect("memory for one cache line");
        Self {
            table,
            keys: Vec::new(),
            level: Level::new(),
        }
    }
}

impl KeyIndex {
    /// The keys, by id.
    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// The id of `key`, if it is present.
    pub fn find(&self, key: Key) -> Option<usize> {
        dispatch!(self.level, simd => search(simd, &self.table, &self.keys, key))
            .ok()
            .map(|id| id as usize)
    }

    /// Calls `found(position, id)` for each of `keys` that is present.
    #[inline]
    pub fn find_each(&self, keys: &[Key], mut found: impl FnMut(usize, usize)) {
        dispatch!(self.level, simd => for (stride, keys) in keys.chunks(STRIDE).enumerate() {
            self.warm(simd, keys);
            for (offset, &key) in keys.iter().enumerate() {
                if let Ok(id) = search(simd, &self.table, &self.keys, key) {
                    found(stride * STRIDE + offset, id as usize);
                }
            }
        });
    }

    /// Adds `keys` in order, and calls `added(position, id, was_absent)` for each.
    #[inline]
    pub fn add_each(
        &mut self,
        keys: &[Key],
        mut added: impl FnMut(usize, usize, bool),
    ) -> Result<(), Error> {
        dispatch!(self.level, simd => {
            for (stride, keys) in keys.chunks(STRIDE).enumerate() {
                self.reserve(keys.len())?;
                self.warm(simd, keys);
                for (offset, &key) in keys.iter().enumerate() {
                    let (id, absent) = self.add(simd, key);
                    added(stride * STRIDE + offset, id, absent);
                }
            }
            Ok(())
        })
    }

    /// Makes room for `more` keys.
    #[inline]
    pub fn reserve(&mut self, more: usize) -> Result<(), Error> {
        if self.keys.len() + more <= Self::room(self.table.len()) {
            Ok(())
        } else {
            self.grow(more)
        }
    }

    /// Past 13 keys in 16 slots, searches spill into the next bucket too often.
    #[inline]
    fn room(buckets: usize) -> usize {
        (buckets * SLOTS * 13 / 16).min(u32::MAX as usize)
    }

    /// Fetches the buckets of `keys`, and then the stored keys that they are likely to equal.
    #[inline(always)]
    fn warm<S: Simd>(&self, simd: S, keys: &[Key]) {
        let table = &*self.table;
        keys.iter().for_each(|&key| self.prefetch(key));
        for &key in keys {
            let bucket = &table[home(tag(key), table.len())];
            let candidates = bucket.slots_tagged(simd, tag(key));
            let id = bucket.ids[candidates.trailing_zeros() as usize % SLOTS];
            prefetch(&self.keys, id as usize * usize::from(candidates != 0));
        }
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, key: Key) -> (usize, bool) {
        match search(simd, &self.table, &self.keys, key) {
            Ok(id) => (id as usize, false),
            Err((at, slot)) => {
                let (bucket, id) = (&mut self.table[at], self.keys.len());
                (bucket.tags[slot], bucket.ids[slot]) = (tag(key), id as u32);
                self.keys.push(key);
                (id, true)
            }
        }
    }

    #[cold]
    fn grow(&mut self, more: usize) -> Result<(), Error> {
        let wanted = self.keys.len() + more;
        if wanted > u32::MAX as usize {
            return Err(Error::TooManyKeys);
        }
        let buckets = (self.table.len() * 2).max(wanted * 16 / 13 / SLOTS + 1);
        let room = Self::room(buckets);
        self.keys
            .try_reserve_exact(room - self.keys.len())
            .map_err(|_| Error::OutOfMemory {
                bytes: (room * size_of::<Key>()) as u128,
            })?;
        ask_for_huge_pages(&self.keys);

        let mut grown = Lines::<Bucket>::zeroed(buckets as u64)?;
        // Counting beside the table avoids reading a bucket that was written a moment ago.
        let mut filled = vec![0u8; buckets];
        let table = &mut *grown;
        for old in self.table.iter() {
            for (&tag, &id) in old
                .tags
                .iter()
                .zip(&old.ids)
                .take_while(|(tag, _)| **tag != 0)
            {
                let mut at = home(tag, buckets);
                while usize::from(filled[at]) == SLOTS {
                    at = next(at, buckets);
                }
                let slot = usize::from(filled[at]) % SLOTS;
                (table[at].tags[slot], table[at].ids[slot]) = (tag, id);
                filled[at] += 1;
            }
        }
        self.table = grown;
        Ok(())
    }
}

impl KeySet for KeyIndex {
    #[inline]
    fn insert(&mut self, key: Key) -> Result<bool, Error> {
        self.reserve(1)?;
        Ok(dispatch!(self.level, simd => self.add(simd, key)).1)
    }

    #[inline(always)]
    fn prefetch(&self, key: Key) {
        prefetch(&self.table, home(tag(key), self.table.len()));
    }

    fn contains(&self, key: Key) -> bool {
        self.find(key).is_some()
    }

    fn insert_flagged(&mut self, keys: &[Key], new: &mut [bool]) -> Result<(), Error> {
        dispatch!(self.level, simd => {
            for (keys, new) in keys.chunks(STRIDE).zip(new.chunks_mut(STRIDE)) {
                self.reserve(keys.len())?;
                self.warm(simd, keys);
                for (&key, new) in keys.iter().zip(new) {
                    *new = *new && self.add(simd, key).1;
                }
            }
            Ok(())
        })
    }

    fn unflag_present(&self, keys: &[Key], new: &mut [bool]) {
        self.find_each(keys, |position, _| new[position] = false);
    }

    fn union(&mut self, other: &Self) -> Result<(), Error> {
        self.add_each(other.keys(), |_, _, _| {})
    }

    fn count(&self) -> u64 {
        self.keys.len() as u64
    }

    fn bytes(&self) -> u64 {
        (self.table.len() * LINE_BYTES + size_of_val(self.keys())) as u64
    }

    fn error_rate(&self) -> f64 {
        0.0
    }

    fn fresh(&self) -> Result<Self, Error> {
        Ok(Self::default())
    }
}
