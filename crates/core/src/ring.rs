use std::ops::RangeInclusive;

use crate::{Error, Key, KeySet};

/// A numbered generation of keys, such as those of ten seconds.
#[derive(Clone)]
pub struct Slice<S> {
    /// The slice's place in time. Later slices have higher numbers.
    pub number: i64,
    /// The slice's keys.
    pub set: S,
}

/// Slices of keys. One is open and takes new keys; forgetting drops a slice whole.
#[derive(Clone)]
pub struct Ring<S> {
    /// The slices that take no keys. The least recently open comes first.
    closed: Vec<Slice<S>>,
    open: Slice<S>,
    /// The slices that lookups see.
    visible: RangeInclusive<i64>,
}

impl<S: KeySet> Ring<S> {
    /// A ring of these slices, all visible.
    pub fn new(closed: Vec<Slice<S>>, open: Slice<S>) -> Self {
        Self {
            closed,
            open,
            visible: i64::MIN..=i64::MAX,
        }
    }

    /// The slice that takes new keys.
    #[inline(always)]
    pub fn open(&self) -> &Slice<S> {
        &self.open
    }

    /// The keys of the open slice, to add to without a look at the other slices.
    pub fn open_set(&mut self) -> &mut S {
        &mut self.open.set
    }

    /// Every slice; the open one is last.
    pub fn slices(&self) -> impl Iterator<Item = &Slice<S>> {
        self.closed.iter().chain([&self.open])
    }

    /// Opens the slice `number`, and says whether it had to be made.
    ///
    /// The slices before `current` are forgotten. Of the slices after `current`, the `most_ahead`
    /// that were used last stay.
    pub fn move_to(
        &mut self,
        number: i64,
        current: RangeInclusive<i64>,
        most_ahead: usize,
    ) -> Result<bool, Error> {
        let made = self.open_slice(number)?;
        self.closed
            .retain(|slice| slice.number >= *current.start() && slice.set.count() > 0);
        self.forget_ahead(*current.end(), most_ahead);
        Ok(made)
    }

    /// Makes `number` the open slice, and says whether it had to be made.
    fn open_slice(&mut self, number: i64) -> Result<bool, Error> {
        if number == self.open.number {
            return Ok(false);
        }
        let known = self.closed.iter().position(|slice| slice.number == number);
        let slice = match known {
            Some(at) => self.closed.remove(at),
            None => Slice {
                number,
                set: self.open.set.fresh()?,
            },
        };
        self.closed.push(std::mem::replace(&mut self.open, slice));
        Ok(known.is_none())
    }

    /// Of the closed slices after `last_current`, keeps only the `most_ahead` that were used last.
    fn forget_ahead(&mut self, last_current: i64, most_ahead: usize) {
        let is_ahead = |slice: &Slice<S>| slice.number > last_current;
        let ahead = self.closed.iter().filter(|slice| is_ahead(slice)).count();
        let mut surplus = ahead.saturating_sub(most_ahead);
        self.closed.retain(|slice| {
            if surplus > 0 && is_ahead(slice) {
                surplus -= 1;
                return false;
            }
            true
        });
    }

    /// Limits lookups to these slices.
    pub fn look_at(&mut self, slices: RangeInclusive<i64>) {
        self.visible = slices;
    }

    fn visible_closed(&self) -> impl Iterator<Item = &S> {
        self.closed
            .iter()
            .filter(|slice| self.visible.contains(&slice.number))
            .map(|slice| &slice.set)
    }

    fn visible_open(&self) -> Option<&S> {
        self.visible
            .contains(&self.open.number)
            .then_some(&self.open.set)
    }

    #[inline(never)]
    fn closed_contain(&self, key: Key) -> bool {
        self.visible_closed().any(|set| set.contains(key))
    }

    /// Adds `key` to the open slice unless a visible one has it, and says whether it was absent.
    #[inline(always)]
    pub fn insert(&mut self, key: Key) -> Result<bool, Error> {
        if !self.closed.is_empty() && self.closed_contain(key) {
            return Ok(false);
        }
        self.open.set.insert(key)
    }

    /// Whether a visible slice has `key`.
    pub fn contains(&self, key: Key) -> bool {
        self.visible_open().is_some_and(|set| set.contains(key)) || self.closed_contain(key)
    }

    /// As [`insert`](Self::insert) for each key; `new` comes in all true. With `refresh`, a key
    /// that a closed slice has joins the open one too, and so lives longer.
    pub fn insert_all(
        &mut self,
        keys: &[Key],
        new: &mut [bool],
        refresh: bool,
    ) -> Result<(), Error> {
        if refresh {
            self.open.set.insert_flagged(keys, new)?;
            self.unflag_closed(keys, new);
        } else {
            self.unflag_closed(keys, new);
            self.open.set.insert_flagged(keys, new)?;
        }
        Ok(())
    }

    /// Clears the flag in `new` of each key that a visible closed slice has.
    fn unflag_closed(&self, keys: &[Key], new: &mut [bool]) {
        if !self.closed.is_empty() {
            let sets: Vec<_> = self.visible_closed().collect();
            S::unflag_present_in(&sets, keys, new);
        }
    }

    /// Clears the flag in `new` of each key that a visible slice has.
    pub fn unflag_present(&self, keys: &[Key], new: &mut [bool]) {
        let sets: Vec<_> = self.visible_closed().chain(self.visible_open()).collect();
        S::unflag_present_in(&sets, keys, new);
    }

    /// A figure summed over all slices.
    pub fn sum(&self, figure: impl Fn(&S) -> u64) -> u64 {
        self.slices().map(|slice| figure(&slice.set)).sum()
    }

    /// The chance that a key that was never added is called present.
    pub fn error_rate(&self) -> f64 {
        crate::bloom::any_of(self.slices().map(|slice| slice.set.error_rate()))
    }

    /// The share of bits that are set, if the slices are made of bits.
    pub fn fill_ratio(&self) -> Option<f64> {
        let mut filled_bytes = 0.0;
        for slice in self.slices() {
            filled_bytes += slice.set.fill_ratio()? * slice.set.bytes() as f64;
        }
        Some(filled_bytes / self.sum(S::bytes) as f64)
    }
}
