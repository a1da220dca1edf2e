//! Texts made ready for comparison.

use std::fmt;

use bloomgate_core::text::{Bands, Outline, Shingle, Shingler, similarity};

use crate::key::Value;
use crate::spec::Near;

/// A text, made ready for a [`NearGate`](super::NearGate) by any thread.
#[derive(Clone, Default)]
pub struct Sketch {
    /// The hashes of the text's shingles.
    pub(super) shingles: Vec<u64>,
    /// The bits of the text's [`Outline`].
    parity: Vec<u64>,
    /// A key for each band. Only texts that share a band key are compared.
    pub(super) band_keys: Vec<u64>,
}

impl Sketch {
    /// Whether the texts are at least `threshold` similar. `slack` is [`Outline::slack`] of the
    /// threshold.
    #[inline(always)]
    pub(crate) fn matches(&self, other: &Self, threshold: f64, slack: f64) -> bool {
        self.outline().may_match(other.outline(), slack)
            && similarity(&self.shingles, &other.shingles) >= threshold
    }

    #[inline(always)]
    fn outline(&self) -> Outline<'_> {
        Outline {
            size: self.shingles.len(),
            parity: &self.parity,
        }
    }
}

/// Makes sketches for one gate.
#[derive(Clone)]
pub struct Sketcher {
    threshold: f64,
    shingle: Shingle,
    pub(super) bands: Bands,
}

impl Sketcher {
    pub(crate) fn new(threshold: f64, shingle: Shingle) -> Self {
        Self {
            threshold,
            shingle,
            bands: Bands::new(threshold),
        }
    }

    /// The similarity from which the gate calls a text seen.
    pub fn threshold(&self) -> f64 {
        self.threshold
    }

    /// The pieces that texts are cut into.
    pub fn shingle(&self) -> Shingle {
        self.shingle
    }

    /// The threshold and the shingle, as options.
    pub(crate) fn near(&self) -> Near {
        Near {
            threshold: self.threshold,
            shingle: Some(self.shingle),
        }
    }

    /// A sketch of each value.
    pub fn sketch<'a>(&self, values: impl IntoIterator<Item = Value<'a>>) -> Vec<Sketch> {
        let mut shingler = Shingler::default();
        values
            .into_iter()
            .map(|value| self.of_value(value, &mut shingler))
            .collect()
    }

    /// A sketch of each text.
    pub(in crate::gate) fn of_texts(
        &self,
        texts: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Vec<Sketch> {
        let mut shingler = Shingler::default();
        texts
            .into_iter()
            .map(|text| self.of_value(Value::Text(text.as_ref()), &mut shingler))
            .collect()
    }

    fn of_value(&self, value: Value, shingler: &mut Shingler) -> Sketch {
        self.of_shingles(shingler.set(value, self.shingle).into())
    }

    pub(super) fn of_shingles(&self, shingles: Vec<u64>) -> Sketch {
        let mut parity = Vec::new();
        Outline::draw(&shingles, &mut parity);
        let mut band_keys = Vec::with_capacity(self.bands.count);
        self.bands.keys(&shingles, &mut band_keys);
        Sketch {
            shingles,
            parity,
            band_keys,
        }
    }
}

impl fmt::Debug for Sketcher {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Sketcher")
            .field("threshold", &self.threshold)
            .field("shingle", &self.shingle)
            .finish_non_exhaustive()
    }
}
