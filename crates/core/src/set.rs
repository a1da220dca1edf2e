use crate::{Error, Key};

/// A set of keys with no limit on its size: what a gate remembers with.
///
/// The batch methods narrow a mask, so that several sets can be asked in turn.
pub trait KeySet: Sized {
    /// Adds `key`, and says whether it was absent.
    fn insert(&mut self, key: Key) -> Result<bool, Error>;

    /// Whether `key` was added.
    fn contains(&self, key: Key) -> bool;

    /// Starts to fetch the memory that inserting `key` will need.
    fn prefetch(&self, key: Key);

    /// Adds, in order, each key whose flag in `new` is set, and clears the flag if it was present.
    fn insert_flagged(&mut self, keys: &[Key], new: &mut [bool]) -> Result<(), Error>;

    /// Clears the flag in `new` of each key that is present.
    fn unflag_present(&self, keys: &[Key], new: &mut [bool]);

    /// As [`unflag_present`](Self::unflag_present) for each of `sets`.
    fn unflag_present_in(sets: &[&Self], keys: &[Key], new: &mut [bool]) {
        for set in sets {
            set.unflag_present(keys, new);
        }
    }

    /// Adds every key of a set with the same settings.
    fn union(&mut self, other: &Self) -> Result<(), Error>;

    /// How many insertions found their key absent.
    fn count(&self) -> u64;

    /// The memory held.
    fn bytes(&self) -> u64;

    /// The chance that a key that was never added is called present.
    fn error_rate(&self) -> f64;

    /// The share of bits that are set, if the set is made of bits.
    fn fill_ratio(&self) -> Option<f64> {
        None
    }

    /// How many layers the set has added.
    fn growths(&self) -> u64 {
        0
    }

    /// An empty set with the settings that this one started with.
    fn fresh(&self) -> Result<Self, Error>;
}

/// How many of `flags` are set.
#[inline]
pub fn count_flags(flags: &[bool]) -> u64 {
    // Sums that stay within a byte are vectorised sixteen to an instruction.
    const GROUP: usize = 128;
    let count_group = |group: &[bool]| group.iter().map(|&flag| u8::from(flag)).sum::<u8>();
    flags.chunks(GROUP).map(count_group).map(u64::from).sum()
}
