use bloomgate_core::text::{Bands, Outline, Shingle, Shingler, similarity};

use crate::key::Value;

/// A text, made ready for a [`NearGate`](super::NearGate) by any thread.
#[derive(Clone, Default)]
pub struct Sketch {
    pub(super) set: Vec<u64>,
    parity: Vec<u64>,
    pub(super) keys: Vec<u64>,
}

impl Sketch {
    /// `slack` is [`Outline::slack`] of the threshold.
    #[inline(always)]
    pub(crate) fn matches(&self, other: &Self, threshold: f64, slack: f64) -> bool {
        self.outline().may_match(other.outline(), slack)
            && similarity(&self.set, &other.set) >= threshold
    }

    #[inline(always)]
    fn outline(&self) -> Outline<'_> {
        Outline {
            size: self.set.len(),
            parity: &self.parity,
        }
    }
}

/// Makes sketches for one gate.
#[derive(Clone)]
pub struct Sketcher {
    pub(super) shingle: Shingle,
    pub(super) bands: Bands,
}

impl Sketcher {
    pub(crate) fn new(threshold: f64, shingle: Shingle) -> Self {
        Self {
            shingle,
            bands: Bands::new(threshold),
        }
    }

    pub(super) fn of_set(&self, set: Vec<u64>) -> Sketch {
        let (mut parity, mut keys) = (Vec::new(), Vec::with_capacity(self.bands.count));
        Outline::draw(&set, &mut parity);
        self.bands.keys(&set, &mut keys);
        Sketch { set, parity, keys }
    }

    /// A sketch of each value.
    pub fn sketch<'a>(&self, values: impl IntoIterator<Item = Value<'a>>) -> Vec<Sketch> {
        let mut shingler = Shingler::default();
        values
            .into_iter()
            .map(|value| self.of_set(shingler.set(value, self.shingle).into()))
            .collect()
    }
}
