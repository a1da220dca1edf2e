//! A filter of 48-bit words, for a server that pays by the word and whose numbers end at 2⁵³.
//! This is only its arithmetic; the bits are in Redis.

use serde::{Deserialize, Serialize};

use super::growth::{later_capacity, layer_rate, with_uncounted};
use super::probe::{GOLDEN_RATIO, spread};
use crate::key::mix;
use crate::{Error, Key};

/// The distinct bits that a probe sets in its word.
const MASK_BITS: u32 = 6;
const WORD_BITS: u32 = 48;
/// A probe protects by about this many bits in a filter of the best size.
const BITS_PER_PROBE: f64 = 4.5;
const MOST_WORDS: u64 = 1 << 48;

/// One layer of such a filter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct WordLayer {
    /// The keys that it takes.
    pub capacity: u64,
    /// Its length.
    pub words: u64,
    /// The words that a key sets bits in.
    pub probes: u32,
}

impl WordLayer {
    /// The first layer of a filter that errs at most at `error_rate` however it grows.
    pub fn first(capacity: u64, error_rate: f64) -> Result<Self, Error> {
        let layer = Self::new(capacity, layer_rate(0, error_rate));
        if layer.words >= MOST_WORDS {
            Err(Error::OutOfMemory {
                bytes: layer.bytes().into(),
            })
        } else {
            Ok(layer)
        }
    }

    /// The layers after this first one, none larger than `most_bytes`.
    pub fn followers(self, error_rate: f64, most_bytes: u64) -> impl Iterator<Item = Self> {
        (1..).scan(self, move |last, nth| {
            let capacities = std::iter::successors(Some(later_capacity(last.capacity)), |keys| {
                Some(keys - keys / 4)
            });
            let mut layers =
                capacities.map(|capacity| Self::new(capacity, layer_rate(nth, error_rate)));
            *last = layers.find(|layer| layer.bytes() <= most_bytes)?;
            Some(*last)
        })
    }

    fn new(capacity: u64, error_rate: f64) -> Self {
        let keys = with_uncounted(capacity, error_rate);
        let smallest = |probes| {
            let (mut too_few, mut enough) = (0, keys.saturating_mul(64).min(MOST_WORDS));
            while enough - too_few > 1 {
                let words = u64::midpoint(too_few, enough);
                let is_enough = Self {
                    capacity,
                    words,
                    probes,
                }
                .error_rate(keys)
                    <= error_rate;
                *if is_enough { &mut enough } else { &mut too_few } = words;
            }
            // One filter's luck with its loads, as for filters of lines.
            Self {
                capacity,
                words: enough + 2 * enough.isqrt(),
                probes,
            }
        };
        // Each probe is two commands on the server, so one less is worth about a fifth more memory.
        let about = (-libm::log2(error_rate) / BITS_PER_PROBE) as u32 + 1;
        let candidates = (about.div_ceil(2)..=about).map(smallest);
        candidates
            .min_by_key(|layer| layer.words * u64::from(3 + layer.probes))
            .expect("there is a candidate")
    }

    /// The expected false-positive rate with `keys` inside, by inclusion and exclusion over the bits
    /// of a mask.
    pub fn error_rate(self, keys: u64) -> f64 {
        const SIGNED_BINOMIALS: [f64; MASK_BITS as usize + 1] = [1., -6., 15., -20., 15., -6., 1.];
        let hits = keys as f64 * f64::from(self.probes);
        // The chance that one hit on a word misses j given bits, and that all hits on the filter do.
        let missed = |j: u32| {
            (0..j)
                .map(|nth| 1.0 - f64::from(MASK_BITS) / f64::from(WORD_BITS - nth))
                .product()
        };
        let all_clear =
            |missed: f64| libm::exp(hits * libm::log1p((missed - 1.0) / self.words as f64));
        let one_word: f64 = (0..)
            .zip(SIGNED_BINOMIALS)
            .map(|(j, factor)| factor * all_clear(missed(j)))
            .sum();
        libm::pow(one_word.clamp(0.0, 1.0), self.probes.into())
    }

    /// The size in bytes.
    pub fn bytes(self) -> u64 {
        u64::from(WORD_BITS / 8) * self.words
    }

    /// The `nth` probe of `key`: a 48-bit place, whose remainder by `words` is the word, and the bits
    /// to set there. This is the stored format.
    pub fn probe(key: Key, nth: u32) -> (u64, u64) {
        let ((place, mut choice), mut mask) = (spread(key, nth), 0u64);
        while mask.count_ones() < MASK_BITS {
            choice = choice.wrapping_add(GOLDEN_RATIO);
            mask |= 1 << (((mix(choice) >> 32) * u64::from(WORD_BITS)) >> 32);
        }
        (place >> 16, mask)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_layer_errs_as_the_formula_says() {
        for rate in [0.2, 1e-2, 1e-3] {
            let layer = WordLayer::first(50_000, rate).unwrap();
            let mut words = vec![0u64; layer.words as usize];
            let probes = |number: u64| {
                let probes = (0..layer.probes)
                    .map(move |nth| WordLayer::probe(Key::of(number.to_le_bytes()), nth));
                probes.map(|(place, mask)| ((place % layer.words) as usize, mask))
            };
            (0..50_000)
                .flat_map(probes)
                .for_each(|(word, mask)| words[word] |= mask);
            let is_wrong =
                |number: &u64| probes(*number).all(|(word, mask)| words[word] & mask == mask);
            let measured = (1_000_000..2_000_000).filter(is_wrong).count() as f64 / 1e6;
            assert!(
                measured < rate && (measured / layer.error_rate(50_000) - 1.0).abs() < 0.15,
                "{rate}: {measured}"
            );
        }
    }
}
