//! The bytes of a gate's keys. `docs/formats.md` specifies them.

use std::io::{self, Read, Write};

use bloomgate_core::{KeyIndex, KeySet};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::gate::Settings;
use crate::{BloomFilter, GrowingFilter, Key, Shape};

// Words and keys are written as they lie in memory.
const _: () = assert!(cfg!(target_endian = "little"));

pub(in crate::gate) fn damaged(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

pub(in crate::gate) fn put(out: &mut dyn Write, numbers: &[u64]) -> io::Result<()> {
    out.write_all(bytemuck::cast_slice(numbers))
}

pub(in crate::gate) fn put_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(value)?;
    put(out, &[json.len() as u64])?;
    out.write_all(&json)
}

/// Bytes whose number is known, so that a damaged length is an error and not a huge allocation.
pub(crate) struct Bounded<'a> {
    pub(in crate::gate) bytes: &'a mut dyn Read,
    pub(in crate::gate) left: u64,
}

impl Bounded<'_> {
    /// Fails unless `count` items of `size` bytes are left. `what` names them for the error.
    pub(in crate::gate) fn expect(&self, count: u64, size: usize, what: &str) -> io::Result<()> {
        if count > self.left / size as u64 {
            return Err(damaged(&format!("it ends within {what}")));
        }
        Ok(())
    }

    pub(in crate::gate) fn fill<T: bytemuck::Pod>(
        &mut self,
        items: &mut [T],
        what: &str,
    ) -> io::Result<()> {
        self.expect(items.len() as u64, size_of::<T>(), what)?;
        self.left -= size_of_val(items) as u64;
        self.bytes.read_exact(bytemuck::cast_slice_mut(items))
    }

    pub(in crate::gate) fn numbers<const N: usize>(&mut self, what: &str) -> io::Result<[u64; N]> {
        let mut numbers = [0; N];
        self.fill(&mut numbers, what)?;
        Ok(numbers)
    }

    pub(in crate::gate) fn number(&mut self, what: &str) -> io::Result<u64> {
        let [number] = self.numbers(what)?;
        Ok(number)
    }

    pub(in crate::gate) fn json<T: DeserializeOwned>(&mut self, what: &str) -> io::Result<T> {
        const MOST_BYTES: u64 = 16 << 20;
        let length = self.number(what)?;
        self.expect(length, 1, what)?;
        let mut json = vec![0u8; length.min(MOST_BYTES) as usize];
        self.fill(&mut json, what)?;
        serde_json::from_slice(&json).map_err(|_| damaged(&format!("{what} cannot be read")))
    }

    /// Reads a count and that many keys.
    #[cfg(feature = "redis")]
    pub(in crate::gate) fn keys(&mut self) -> io::Result<Vec<Key>> {
        let count = self.count_of_keys()?;
        self.next_keys(count)
    }

    /// Reads a count and that many keys into `set`.
    pub(in crate::gate) fn keys_into(&mut self, set: &mut impl KeySet) -> io::Result<()> {
        const STRIDE: u64 = 8192;
        let mut unread = self.count_of_keys()?;
        while unread > 0 {
            let keys = self.next_keys(unread.min(STRIDE))?;
            let mut wanted = vec![true; keys.len()];
            set.insert_flagged(&keys, &mut wanted)
                .map_err(io::Error::other)?;
            unread -= keys.len() as u64;
        }
        Ok(())
    }

    fn count_of_keys(&mut self) -> io::Result<u64> {
        let count = self.number("a count of keys")?;
        self.expect(count, size_of::<Key>(), "a list of keys")?;
        Ok(count)
    }

    fn next_keys(&mut self, count: u64) -> io::Result<Vec<Key>> {
        let mut keys = vec![Key::NONE; count as usize];
        self.fill(&mut keys, "a list of keys")?;
        Ok(keys)
    }
}

pub(in crate::gate) fn put_keys(out: &mut dyn Write, keys: &[Key]) -> io::Result<()> {
    put(out, &[keys.len() as u64])?;
    out.write_all(bytemuck::cast_slice(keys))
}

/// A set that can be stored.
pub(in crate::gate) trait Codec: KeySet {
    fn encode(&self, out: &mut dyn Write) -> io::Result<()>;
    fn decode(bytes: &mut Bounded, settings: &Settings) -> io::Result<Self>;
    /// About the number of bytes that `encode` writes.
    fn encoded_size(&self) -> u64;
}

impl Codec for KeyIndex {
    fn encode(&self, out: &mut dyn Write) -> io::Result<()> {
        put_keys(out, self.keys())
    }

    fn decode(bytes: &mut Bounded, _: &Settings) -> io::Result<Self> {
        let mut set = Self::default();
        bytes.keys_into(&mut set)?;
        Ok(set)
    }

    fn encoded_size(&self) -> u64 {
        size_of_val(self.keys()) as u64
    }
}

pub(super) fn put_filter(out: &mut dyn Write, filter: &BloomFilter) -> io::Result<()> {
    let shape = filter.shape();
    put(
        out,
        &[filter.capacity(), shape.lines, shape.lines_per_key.into()],
    )?;
    put(out, filter.words())
}

pub(super) fn take_filter(bytes: &mut Bounded) -> io::Result<BloomFilter> {
    const LINE_BYTES: usize = 64;
    // No error rate leads to a shape beyond these bounds.
    const MOST_LINES_PER_KEY: u64 = 64;
    const MOST_KEYS_PER_LINE: u64 = 4096;

    let [capacity, lines, lines_per_key] = bytes.numbers("a filter's shape")?;
    bytes.expect(lines, LINE_BYTES, "a filter's bits")?;
    let is_possible = lines > 0
        && (1..=MOST_LINES_PER_KEY).contains(&lines_per_key)
        && capacity / MOST_KEYS_PER_LINE <= lines;
    if !is_possible {
        return Err(damaged("a filter's shape is impossible"));
    }
    let shape = Shape {
        lines,
        lines_per_key: lines_per_key as u32,
    };
    let mut filter = BloomFilter::with_shape(shape, capacity).map_err(io::Error::other)?;
    bytes.fill(filter.words_mut(), "a filter's bits")?;
    Ok(filter)
}

impl Codec for GrowingFilter {
    fn encode(&self, out: &mut dyn Write) -> io::Result<()> {
        put(out, &[self.count(), self.layers().count() as u64])?;
        for layer in self.layers() {
            put_filter(out, layer)?;
        }
        Ok(())
    }

    fn decode(bytes: &mut Bounded, settings: &Settings) -> io::Result<Self> {
        let [key_count, layer_count] = bytes.numbers("a count of layers")?;
        let mut layers = Vec::new();
        for _ in 0..layer_count {
            layers.push(take_filter(bytes)?);
        }
        Self::from_layers(layers, key_count, settings.slice_rate())
            .ok_or_else(|| damaged("a filter has no layer"))
    }

    fn encoded_size(&self) -> u64 {
        self.bytes()
    }
}
