//! The exact set: 128-bit keys in order of arrival, and a hash table that finds them.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, dispatch, prelude::*, u32x8};

use crate::memory::{LINE_BYTES, Lines, ask_for_huge_pages, prefetch};
use crate::{Error, Key, KeySet};

/// The keys that a bucket holds.
const SLOTS: usize = 8;
/// The keys whose memory is requested together. That much stays in the first-level cache.
const STRIDE: usize = 128;
/// The fullest that the table gets. Past it, searches spill into the next bucket too often.
const MOST_KEYS_IN_16_SLOTS: usize = 13;
/// Ids have 32 bits.
const MOST_KEYS: usize = u32::MAX as usize;
/// The tag of a slot that holds no key.
const EMPTY: u32 = 0;

/// One cache line of the table: a tag and an id for each slot. Slots fill from the left.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bucket {
    tags: [u32; SLOTS],
    ids: [u32; SLOTS],
}

impl Bucket {
    /// A mask with a bit for each slot that has `tag`.
    #[inline(always)]
    fn slots_tagged<S: Simd>(&self, simd: S, tag: u32) -> u32 {
        u32x8::load_array_ref(simd, &self.tags)
            .simd_eq(u32x8::splat(simd, tag))
            .to_bitmask() as u32
    }

    #[inline(always)]
    fn fill(&mut self, slot: usize, tag: u32, id: u32) {
        self.tags[slot] = tag;
        self.ids[slot] = id;
    }
}

/// The leftmost slot in a mask, or slot 0 if the mask is empty. The remainder spares a bounds
/// check.
#[inline(always)]
fn first_slot(mask: u32) -> usize {
    mask.trailing_zeros() as usize % SLOTS
}

/// The part of `key` that the table holds. The lowest bit is set, so that no tag is [`EMPTY`].
#[inline(always)]
fn tag_of(key: Key) -> u32 {
    (key.high() >> 32) as u32 | 1
}

/// The bucket where the search for `tag` starts.
///
/// A tag alone gives its bucket, in rising order, so growing reads no keys and writes in sequence.
#[inline(always)]
fn home(tag: u32, buckets: usize) -> usize {
    ((u64::from(tag) * buckets as u64) >> 32) as usize
}

/// The bucket where a search goes on when `bucket` is full.
#[inline(always)]
fn next(bucket: usize, buckets: usize) -> usize {
    if bucket + 1 == buckets { 0 } else { bucket + 1 }
}

/// The empty slot where an absent key belongs.
struct Vacancy {
    bucket: usize,
    slot: usize,
}

/// The id of `key`, or where the key belongs.
#[inline(always)]
fn search<S: Simd>(simd: S, table: &[Bucket], keys: &[Key], key: Key) -> Result<u32, Vacancy> {
    let tag = tag_of(key);
    let mut at = home(tag, table.len());
    loop {
        let bucket = &table[at];
        let mut candidates = bucket.slots_tagged(simd, tag);
        while candidates != 0 {
            let id = bucket.ids[first_slot(candidates)];
            if keys[id as usize] == key {
                return Ok(id);
            }
            candidates &= candidates - 1;
        }
        let empty = bucket.slots_tagged(simd, EMPTY);
        if empty != 0 {
            return Err(Vacancy {
                bucket: at,
                slot: first_slot(empty),
            });
        }
        at = next(at, table.len());
    }
}

/// A table of `buckets` buckets with the tags and ids of `old`.
fn rebuilt(old: &[Bucket], buckets: usize) -> Result<Lines<Bucket>, Error> {
    let mut grown = Lines::<Bucket>::zeroed(buckets as u64)?;
    // Counting beside the table avoids reading a bucket that was written a moment ago.
    let mut filled = vec![0u8; buckets];
    let table = &mut *grown;
    for bucket in old {
        for (&tag, &id) in bucket.tags.iter().zip(&bucket.ids) {
            if tag == EMPTY {
                break;
            }
            let mut at = home(tag, buckets);
            while usize::from(filled[at]) == SLOTS {
                at = next(at, buckets);
            }
            // The remainder changes nothing, and spares a bounds check.
            let slot = usize::from(filled[at]) % SLOTS;
            table[at].fill(slot, tag, id);
            filled[at] += 1;
        }
    }
    Ok(grown)
}

/// What became of a key that was added.
struct Added {
    id: usize,
    was_absent: bool,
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
        let found = dispatch!(self.level, simd => search(simd, &self.table, &self.keys, key));
        found.ok().map(|id| id as usize)
    }

    /// Calls `found(position, id)` for each of `keys` that is present.
    #[inline]
    pub fn find_each(&self, keys: &[Key], mut found: impl FnMut(usize, usize)) {
        dispatch!(self.level, simd => {
            for (stride, keys) in keys.chunks(STRIDE).enumerate() {
                self.warm(simd, keys);
                for (offset, &key) in keys.iter().enumerate() {
                    if let Ok(id) = search(simd, &self.table, &self.keys, key) {
                        found(stride * STRIDE + offset, id as usize);
                    }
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
                    let Added { id, was_absent } = self.add(simd, key);
                    added(stride * STRIDE + offset, id, was_absent);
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

    /// The keys that a table of so many buckets takes.
    #[inline]
    fn room(buckets: usize) -> usize {
        (buckets * SLOTS * MOST_KEYS_IN_16_SLOTS / 16).min(MOST_KEYS)
    }

    /// Fetches the buckets of `keys`, and then the stored keys that they are likely to equal.
    #[inline(always)]
    fn warm<S: Simd>(&self, simd: S, keys: &[Key]) {
        let table = &*self.table;
        for &key in keys {
            self.prefetch(key);
        }
        for &key in keys {
            let tag = tag_of(key);
            let bucket = &table[home(tag, table.len())];
            let candidates = bucket.slots_tagged(simd, tag);
            let id = bucket.ids[first_slot(candidates)];
            // With no candidate this fetches key 0, which is cheaper than a branch.
            prefetch(&self.keys, id as usize * usize::from(candidates != 0));
        }
    }

    /// Adds `key`, for which the caller has reserved room.
    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, key: Key) -> Added {
        match search(simd, &self.table, &self.keys, key) {
            Ok(id) => Added {
                id: id as usize,
                was_absent: false,
            },
            Err(vacancy) => {
                let id = self.keys.len();
                self.table[vacancy.bucket].fill(vacancy.slot, tag_of(key), id as u32);
                self.keys.push(key);
                Added {
                    id,
                    was_absent: true,
                }
            }
        }
    }

    /// Makes the table at least twice as large, and large enough for `more` keys.
    #[cold]
    fn grow(&mut self, more: usize) -> Result<(), Error> {
        let wanted = self.keys.len() + more;
        if wanted > MOST_KEYS {
            return Err(Error::TooManyKeys);
        }
        let needed_slots = wanted * 16 / MOST_KEYS_IN_16_SLOTS;
        let buckets = (self.table.len() * 2).max(needed_slots / SLOTS + 1);
        let room = Self::room(buckets);
        if self.keys.try_reserve_exact(room - self.keys.len()).is_err() {
            return Err(Error::OutOfMemory {
                bytes: (room * size_of::<Key>()) as u128,
            });
        }
        ask_for_huge_pages(&self.keys);
        self.table = rebuilt(&self.table, buckets)?;
        Ok(())
    }
}

impl KeySet for KeyIndex {
    #[inline]
    fn insert(&mut self, key: Key) -> Result<bool, Error> {
        self.reserve(1)?;
        let added = dispatch!(self.level, simd => self.add(simd, key));
        Ok(added.was_absent)
    }

    #[inline(always)]
    fn prefetch(&self, key: Key) {
        prefetch(&self.table, home(tag_of(key), self.table.len()));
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
                    *new = *new && self.add(simd, key).was_absent;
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
