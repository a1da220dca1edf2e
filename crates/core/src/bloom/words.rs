//! A filter of 48-bit words, for a server that pays by the word and whose numbers end at 2⁵³.
//! This is only its arithmetic; the bits are in Redis.

use serde::{Deserialize, Serialize};

use super::growth::{later_capacity, layer_rate, with_uncounted};
use super::probe::Spread;
use super::sizing::least_that;
use crate::mix::{GOLDEN_RATIO, mix};
use crate::{Error, Key};

/// The distinct bits that a probe sets in its word.
const MASK_BITS: u32 = 6;
const WORD_BITS: u32 = 48;
/// A probe protects by about this many bits in a filter of the best size.
const BITS_PER_PROBE: f64 = 4.5;
/// The bits of a probe's place, which the server's numbers must hold exactly.
const PLACE_BITS: u32 = 48;
const MOST_WORDS: u64 = 1 << PLACE_BITS;
/// More than any allowed error rate needs; the search for a size ends there.
const MOST_WORDS_PER_KEY: u64 = 64;

/// One layer of a growing filter of words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct WordLayer {
    /// The keys that the layer takes.
    pub capacity: u64,
    /// The length of the layer, in words.
    pub words: u64,
    /// The words that a key sets bits in.
    pub probes: u32,
}

impl WordLayer {
    /// The first layer of a filter that errs at most at `error_rate` however it grows.
    pub fn first(capacity: u64, error_rate: f64) -> Result<Self, Error> {
        let layer = Self::new(capacity, layer_rate(0, error_rate));
        if layer.words >= MOST_WORDS {
            return Err(Error::OutOfMemory {
                bytes: layer.bytes().into(),
            });
        }
        Ok(layer)
    }

    /// The layers after this first one, none larger than `most_bytes`.
    pub fn followers(self, error_rate: f64, most_bytes: u64) -> impl Iterator<Item = Self> {
        let mut last = self;
        (1..).map(move |nth| {
            let capacity = later_capacity(last.capacity);
            last = Self::shrunk_to_fit(capacity, layer_rate(nth, error_rate), most_bytes);
            last
        })
    }

    /// A layer for `capacity` keys, less a quarter as often as it takes to fit in `most_bytes`.
    fn shrunk_to_fit(capacity: u64, error_rate: f64, most_bytes: u64) -> Self {
        let mut layer = Self::new(capacity, error_rate);
        while layer.bytes() > most_bytes {
            layer = Self::new(layer.capacity - layer.capacity / 4, error_rate);
        }
        layer
    }

    /// The layer with the best balance of memory and probes.
    fn new(capacity: u64, error_rate: f64) -> Self {
        let most_probes = (-libm::log2(error_rate) / BITS_PER_PROBE) as u32 + 1;
        // Each probe is two commands on the server, so one less is worth about a fifth more memory.
        let cost = |layer: &Self| layer.words * u64::from(3 + layer.probes);
        (most_probes.div_ceil(2)..=most_probes)
            .map(|probes| Self::smallest(capacity, error_rate, probes))
            .min_by_key(cost)
            .expect("there is a candidate")
    }

    /// The shortest layer with this many probes that errs at most at `error_rate`.
    fn smallest(capacity: u64, error_rate: f64, probes: u32) -> Self {
        let layer = |words| Self {
            capacity,
            words,
            probes,
        };
        let keys = with_uncounted(capacity, error_rate);
        let is_enough = |words| layer(words).error_rate(keys) <= error_rate;
        let most = keys.saturating_mul(MOST_WORDS_PER_KEY).min(MOST_WORDS);
        let words = least_that(is_enough, most);
        // A margin for one filter's luck with its loads, as for filters of lines.
        layer(words + 2 * words.isqrt())
    }

    /// The expected false-positive rate with `keys` inside, by inclusion and exclusion over the
    /// bits of a mask.
    pub fn error_rate(self, keys: u64) -> f64 {
        const SIGNED_BINOMIALS: [f64; MASK_BITS as usize + 1] = [1., -6., 15., -20., 15., -6., 1.];
        let hits = keys as f64 * f64::from(self.probes);
        // The chance that so many given bits of a word are clear after all hits on the filter.
        let all_clear = |bits: u32| {
            libm::exp(hits * libm::log1p((chance_to_miss(bits) - 1.0) / self.words as f64))
        };
        let one_word: f64 = (0..)
            .zip(SIGNED_BINOMIALS)
            .map(|(bits, factor)| factor * all_clear(bits))
            .sum();
        libm::pow(one_word.clamp(0.0, 1.0), self.probes.into())
    }

    /// The size in bytes.
    pub fn bytes(self) -> u64 {
        u64::from(WORD_BITS / 8) * self.words
    }

    /// The `nth` probe of `key`: a 48-bit place, whose remainder by `words` is the word, and the
    /// bits to set there. This is the stored format.
    pub fn probe(key: Key, nth: u32) -> (u64, u64) {
        let Spread { place, mut choice } = Spread::new(key, nth);
        let mut mask = 0u64;
        while mask.count_ones() < MASK_BITS {
            choice = choice.wrapping_add(GOLDEN_RATIO);
            let bit = ((mix(choice) >> 32) * u64::from(WORD_BITS)) >> 32;
            mask |= 1 << bit;
        }
        (place >> (u64::BITS - PLACE_BITS), mask)
    }
}

/// The chance that one hit on a word sets none of so many given `bits`.
fn chance_to_miss(bits: u32) -> f64 {
    (0..bits)
        .map(|nth| 1.0 - f64::from(MASK_BITS) / f64::from(WORD_BITS - nth))
        .product()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The word and the mask of each probe of the key of `number`.
    fn probes(layer: WordLayer, number: u64) -> impl Iterator<Item = (usize, u64)> {
        let key = Key::of(number.to_le_bytes());
        (0..layer.probes).map(move |nth| {
            let (place, mask) = WordLayer::probe(key, nth);
            ((place % layer.words) as usize, mask)
        })
    }

    #[test]
    fn a_full_layer_errs_as_the_formula_says() {
        const CAPACITY: u64 = 50_000;
        for rate in [0.2, 1e-2, 1e-3] {
            let layer = WordLayer::first(CAPACITY, rate).unwrap();
            let mut words = vec![0u64; layer.words as usize];
            for number in 0..CAPACITY {
                for (word, mask) in probes(layer, number) {
                    words[word] |= mask;
                }
            }

            let is_present = |&number: &u64| {
                probes(layer, number).all(|(word, mask)| words[word] & mask == mask)
            };
            let measured = (1_000_000..2_000_000).filter(is_present).count() as f64 / 1e6;
            let against_formula = measured / layer.error_rate(CAPACITY);
            assert!(measured < rate, "{rate}: {measured}");
            assert!((against_formula - 1.0).abs() < 0.15, "{rate}: {measured}");
        }
    }
}
