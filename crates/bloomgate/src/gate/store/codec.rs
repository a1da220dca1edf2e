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
    pub(in crate::gate) fn expect(&self, count: u64, size: usize, what: &str) -> io::Result<()> {
        if count <= self.left / size as u64 {
            Ok(())
        } else {
            Err(damaged(&format!("it ends within {what}")))
        }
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
        self.fill(&mut numbers, what).map(|()| numbers)
    }

    pub(in crate::gate) fn json<T: DeserializeOwned>(&mut self, what: &str) -> io::Result<T> {
        let [length] = self.numbers(what)?;
        self.expect(length, 1, what)?;
        let mut json = vec![0u8; length.min(1 << 24) as usize];
        self.fill(&mut json, what)?;
        serde_json::from_slice(&json).map_err(|_| damaged(&format!("{what} cannot be read")))
    }

    #[cfg(feature = "redis")]
    pub(in crate::gate) fn keys(&mut self) -> io::Result<Vec<Key>> {
        let [count] = self.numbers("a count of keys")?;
        self.expect(count, size_of::<Key>(), "a list of keys")?;
        let mut keys = vec![Key::NONE; count as usize];
        self.fill(&mut keys, "a list of keys").map(|()| keys)
    }

    /// Reads a count and that many keys into `set`.
    pub(super) fn keys_into(&mut self, set: &mut impl KeySet) -> io::Result<()> {
        const STRIDE: u64 = 8192;
        let [mut count] = self.numbers("a count of keys")?;
        self.expect(count, size_of::<Key>(), "a list of keys")?;
        while count > 0 {
            let mut keys = vec![Key::NONE; count.min(STRIDE) as usize];
            self.fill(&mut keys, "a list of keys")?;
            set.insert_flagged(&keys, &mut vec![true; keys.len()])
                .map_err(io::Error::other)?;
            count -= keys.len() as u64;
        }
        Ok(())
    }
}

pub(in crate::gate) fn put_keys(out: &mut dyn Write, keys: &[Key]) -> io::Result<()> {
    put(out, &[keys.len() as u64])?;
    out.write_all(bytemuck::cast_slice(keys))
}

/// A set that can be stored.
pub(super) trait Codec: KeySet {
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
        bytes.keys_into(&mut set).map(|()| set)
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
    let [capacity, lines, lines_per_key] = bytes.numbers("a filter's shape")?;
    bytes.expect(lines, 64, "a filter's bits")?;
    if lines == 0 || !(1..=64).contains(&lines_per_key) || capacity / 4096 > lines {
        return Err(damaged("a filter's shape is impossible"));
    }
    let mut filter = BloomFilter::with_shape(
        Shape {
            lines,
            lines_per_key: lines_per_key as u32,
        },
        capacity,
    )
    .map_err(io::Error::other)?;
    bytes
        .fill(filter.words_mut(), "a filter's bits")
        .map(|()| filter)
}

impl Codec for GrowingFilter {
    fn encode(&self, out: &mut dyn Write) -> io::Result<()> {
        put(out, &[self.count(), self.layers().count() as u64])?;
        self.layers().try_for_each(|layer| put_filter(out, layer))
    }

    fn decode(bytes: &mut Bounded, settings: &Settings) -> io::Result<Self> {
        let [count, layers] = bytes.numbers("a count of layers")?;
        let layers = (0..layers)
            .map(|_| take_filter(bytes))
            .collect::<io::Result<_>>()?;
        Self::from_layers(layers, count, settings.slice_rate())
            .ok_or_else(|| damaged("a filter has no layer"))
    }

    fn encoded_size(&self) -> u64 {
        self.bytes()
    }
}
