//! The texts that a near gate has kept, found by their band keys.

use bloomgate_core::text::Outline;
use fearless_simd::{Level, dispatch};
use foldhash::HashMap;

use super::Sketch;

/// The end of a chain of texts.
const NO_TEXT: u32 = u32::MAX;

pub(super) struct KeptText {
    pub(super) sketch: Sketch,
    pub(super) time: i64,
    /// For each band, the position of the text before this one with the same band key.
    earlier: Vec<u32>,
    /// The last search that met this text, so that no search compares it twice.
    last_search: u64,
}

#[derive(Default)]
pub(super) struct TextIndex {
    /// In order of arrival.
    texts: Vec<KeptText>,
    /// The position of the last text with each band key.
    latest: HashMap<u64, u32>,
    searches: u64,
    shingles: u64,
}

impl TextIndex {
    pub(super) fn texts(&self) -> &[KeptText] {
        &self.texts
    }

    pub(super) fn into_texts(self) -> Vec<KeptText> {
        self.texts
    }

    /// The number of shingles in all texts.
    pub(super) fn shingles(&self) -> u64 {
        self.shingles
    }

    pub(super) fn add(&mut self, sketch: Sketch, time: i64) {
        let position = self.texts.len() as u32;
        let mut earlier = Vec::with_capacity(sketch.band_keys.len());
        for &band_key in &sketch.band_keys {
            earlier.push(self.latest.insert(band_key, position).unwrap_or(NO_TEXT));
        }
        self.shingles += sketch.shingles.len() as u64;
        self.texts.push(KeptText {
            sketch,
            time,
            earlier,
            last_search: 0,
        });
    }

    /// Whether a text from within `span` of `time` is at least `threshold` similar to `sketch`.
    pub(super) fn has_match(
        &mut self,
        sketch: &Sketch,
        threshold: f64,
        time: i64,
        span: u64,
    ) -> bool {
        let slack = Outline::slack(threshold);
        self.searches += 1;
        let search = self.searches;
        // The dispatch is for the instructions that count bits.
        dispatch!(Level::new(), _simd => {
            for (band, band_key) in sketch.band_keys.iter().enumerate() {
                let mut position = self.latest.get(band_key).copied().unwrap_or(NO_TEXT);
                while let Some(text) = self.texts.get_mut(position as usize) {
                    let was_met = text.last_search == search;
                    text.last_search = search;
                    if !was_met
                        && text.time.abs_diff(time) <= span
                        && text.sketch.matches(sketch, threshold, slack)
                    {
                        return true;
                    }
                    position = text.earlier[band];
                }
            }
            false
        })
    }

    /// About the memory held, if each text has this many band keys.
    pub(super) fn bytes(&self, bands: usize) -> u64 {
        // A shingle takes its hash, and about half a byte of the outline.
        let shingle_bytes = self.shingles * size_of::<u64>() as u64 + self.shingles / 2;
        let bytes_per_band = size_of::<u64>() + size_of::<u32>();
        let bytes_per_text = size_of::<KeptText>() + bands * bytes_per_band;
        // A slot of the map takes its entry and one control byte.
        let bytes_per_slot = size_of::<(u64, u32)>() + 1;
        let text_bytes = bytes_per_text * self.texts.len();
        let map_bytes = bytes_per_slot * self.latest.capacity();
        shingle_bytes + (text_bytes + map_bytes) as u64
    }
}
