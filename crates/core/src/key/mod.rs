//! When two rows are the same. `docs/formats.md` specifies all of it; stored gates depend on it.
//!
//! A reader turns a row into a [`Value`], and a [`Matcher`] turns the value into a [`Key`].

mod encode;
mod layout;
mod matching;
mod normalize;
pub mod number;
mod streaming;
pub mod time;
mod url;
mod value;

use bytemuck::{Pod, Zeroable};
use twox_hash::XxHash3_128;

pub use self::encode::{Encoder, Open};
pub use self::layout::{RowLayout, fold_name};
pub use self::matching::{Matcher, Matching};
pub(crate) use self::normalize::may_be_number_or_time;
pub use self::value::{Value, View};
use crate::mix::{mix, scale_below};

/// The 128-bit fingerprint that stands for an item everywhere in bloomgate.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Key(u128);

impl Key {
    /// Stands for "no key" in a column of keys. No item hashes to it, bar a chance of 2⁻¹²⁸.
    pub const NONE: Self = Self(0);

    /// The key of a text, or of any bytes.
    #[inline(always)]
    pub fn of(text: impl AsRef<[u8]>) -> Self {
        Value::Text(text.as_ref()).key()
    }

    #[inline(always)]
    fn hash(bytes: &[u8]) -> Self {
        Self(XxHash3_128::oneshot(bytes))
    }

    /// A key from its number. Filters need the bits to be as random as a hash's.
    pub const fn from_bits(bits: u128) -> Self {
        Self(bits)
    }

    /// The key as a number.
    pub const fn to_bits(self) -> u128 {
        self.0
    }

    /// Which of `shards` parts this key belongs to, on every machine and in every release.
    ///
    /// The bits are remixed, so the keys of one shard still spread over a whole filter.
    #[inline]
    pub fn shard(self, shards: u64) -> u64 {
        scale_below(mix(self.low() ^ self.high()), shards)
    }

    #[inline(always)]
    pub(crate) fn low(self) -> u64 {
        self.0 as u64
    }

    #[inline(always)]
    pub(crate) fn high(self) -> u64 {
        (self.0 >> 64) as u64
    }
}

impl std::fmt::Debug for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}
