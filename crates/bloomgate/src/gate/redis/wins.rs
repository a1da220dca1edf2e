//! Keys that were won for rows that nobody has handled. Each such win makes its key new once more.

use foldhash::{HashMap, HashSet};

use super::batch::{Batch, OwnedBatch};
use crate::Key;
use crate::gate::Settings;

/// A set of unused wins. On event time a key can be won once in each window, so a win has a time,
/// and serves only a row near that time.
pub(super) struct Wins {
    untimed: HashSet<Key>,
    timed: HashMap<Key, Vec<i64>>,
    /// How far apart, in ms, two rows can be when the gate calls one a repeat of the other.
    reach: u64,
}

impl Wins {
    pub(super) fn new(settings: &Settings) -> Self {
        let reach = settings
            .window
            .map_or_default(|window| window.length + window.resolution);
        Self::with_reach(reach)
    }

    /// An empty set for the same gate.
    pub(super) fn fresh(&self) -> Self {
        Self::with_reach(self.reach)
    }

    fn with_reach(reach: u64) -> Self {
        Self {
            untimed: HashSet::default(),
            timed: HashMap::default(),
            reach,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.key_count() == 0
    }

    pub(super) fn key_count(&self) -> usize {
        self.untimed.len() + self.timed.len()
    }

    pub(super) fn insert(&mut self, key: Key, time: Option<i64>) {
        if let Some(time) = time {
            self.timed.entry(key).or_default().push(time);
        } else {
            self.untimed.insert(key);
        }
    }

    pub(super) fn insert_all(&mut self, batch: Batch) {
        for (position, key) in batch.keys.iter().enumerate() {
            self.insert(*key, batch.time(position));
        }
    }

    /// The place, among a key's timed wins, of the win that serves a row at `time`. Any win serves
    /// a row that has no time.
    fn nearest(&self, key: &Key, time: Option<i64>) -> Option<usize> {
        let distance = |won_at: i64| time.map_or_default(|time| time.abs_diff(won_at));
        let wins = self.timed.get(key)?;
        let place = (0..wins.len()).min_by_key(|place| distance(wins[*place]))?;
        (distance(wins[place]) <= self.reach).then_some(place)
    }

    pub(super) fn contains(&self, key: &Key, time: Option<i64>) -> bool {
        self.untimed.contains(key) || self.nearest(key, time).is_some()
    }

    /// Uses up a win of `key`, and says whether there was one.
    pub(super) fn take(&mut self, key: &Key, time: Option<i64>) -> bool {
        let Some(place) = self.nearest(key, time) else {
            return self.untimed.remove(key);
        };
        let times = self.timed.get_mut(key).expect("the key has a nearest win");
        times.remove(place);
        if times.is_empty() {
            self.timed.remove(key);
        }
        true
    }

    /// Marks as new, for a peek, each of `keys` that has a win.
    pub(super) fn mark_new(&self, keys: &[Key], new: &mut [bool]) {
        for (key, is_new) in keys.iter().zip(new) {
            *is_new = *is_new || self.contains(key, None);
        }
    }

    pub(super) fn untimed(&self) -> Vec<Key> {
        self.untimed.iter().copied().collect()
    }

    pub(super) fn timed(&self) -> OwnedBatch {
        let mut batch = OwnedBatch::default();
        for (key, times) in &self.timed {
            for time in times {
                batch.keys.push(*key);
                batch.times.push(*time);
            }
        }
        batch
    }
}
