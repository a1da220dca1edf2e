//! Keys that were won for rows that nobody has handled. Each such win makes its key new once more.

use foldhash::{HashMap, HashSet};

use crate::Key;
use crate::gate::Settings;

/// Keys, with their event times if the gate runs on event time.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) keys: Vec<Key>,
    /// Empty, or one for each key.
    pub(super) times: Vec<i64>,
}

impl Batch {
    pub(super) fn new(keys: &[Key], times: &[i64]) -> Self {
        Self {
            keys: keys.into(),
            times: times.into(),
        }
    }

    /// The keys at `positions`, with their times.
    pub(super) fn select(
        keys: &[Key],
        times: &[i64],
        positions: impl IntoIterator<Item = usize>,
    ) -> Self {
        let mut batch = Self::default();
        for position in positions {
            batch.keys.push(keys[position]);
            batch.times.extend(times.get(position));
        }
        batch
    }
}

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
            .map_or(0, |window| window.length + window.resolution);
        Self {
            untimed: HashSet::default(),
            timed: HashMap::default(),
            reach,
        }
    }

    /// An empty set for the same gate.
    pub(super) fn fresh(&self) -> Self {
        Self {
            untimed: HashSet::default(),
            timed: HashMap::default(),
            reach: self.reach,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.key_count() == 0
    }

    pub(super) fn key_count(&self) -> usize {
        self.untimed.len() + self.timed.len()
    }

    pub(super) fn insert(&mut self, key: Key, time: Option<&i64>) {
        if let Some(time) = time {
            self.timed.entry(key).or_default().push(*time);
        } else {
            self.untimed.insert(key);
        }
    }

    pub(super) fn insert_all(&mut self, keys: &[Key], times: &[i64]) {
        for (position, key) in keys.iter().enumerate() {
            self.insert(*key, times.get(position));
        }
    }

    /// Which of the key's timed wins serves a row at `time`. Without a time, any win does.
    fn nearest(&self, key: &Key, time: Option<&i64>) -> Option<usize> {
        let distances = self
            .timed
            .get(key)?
            .iter()
            .map(|won_at| time.map_or(0, |time| time.abs_diff(*won_at)));
        let (place, distance) = distances
            .enumerate()
            .min_by_key(|(_, distance)| *distance)?;
        (distance <= self.reach).then_some(place)
    }

    pub(super) fn contains(&self, key: &Key, time: Option<&i64>) -> bool {
        self.untimed.contains(key) || self.nearest(key, time).is_some()
    }

    /// Uses up a win of `key`, and says whether there was one.
    pub(super) fn take(&mut self, key: &Key, time: Option<&i64>) -> bool {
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

    pub(super) fn untimed(&self) -> Vec<Key> {
        self.untimed.iter().copied().collect()
    }

    pub(super) fn timed(&self) -> Batch {
        let mut batch = Batch::default();
        for (key, times) in &self.timed {
            for time in times {
                batch.keys.push(*key);
                batch.times.push(*time);
            }
        }
        batch
    }
}
