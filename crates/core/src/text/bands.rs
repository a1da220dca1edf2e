//! MinHash: texts that are alike almost surely agree in some band, and others seldom do.

use fearless_simd::{Level, dispatch, prelude::*, u32x16};

use crate::mix::{FIRST_MULTIPLIER, mix};

/// The length of a signature.
const HASHES: usize = 128;
/// The most hashes in a band.
const WIDEST: usize = 32;
/// The highest chance of missing a pair right at the threshold. The chance falls fast above it.
const MOST_MISSED: f64 = 2e-3;
/// A chance of missing such a pair that is low enough to take no more bands.
const FEW_MISSED: f64 = 1e-4;

/// The hashes in a vector.
const LANES: usize = 16;
/// The vectors of minima that a pass over the shingles keeps. More would not fit AVX2's registers.
const VECTORS_PER_PASS: usize = 4;
const HASHES_PER_PASS: usize = VECTORS_PER_PASS * LANES;

/// How a signature is cut into bands.
#[derive(Debug, Clone)]
pub struct Bands {
    /// The number of bands.
    pub count: usize,
    /// The hashes in each band.
    pub width: usize,
    /// An odd multiplier for each hash function.
    multipliers: [u32; HASHES],
    level: Level,
}

impl Bands {
    /// The widest bands, and so the fewest false candidates, that still find pairs at `threshold`.
    pub fn new(threshold: f64) -> Self {
        let width = (1..=WIDEST)
            .rev()
            .find(|&width| miss_chance(HASHES / width, width, threshold) <= MOST_MISSED)
            .unwrap_or(1);
        let most_bands = HASHES / width;
        let count = (1..most_bands)
            .find(|&count| miss_chance(count, width, threshold) <= FEW_MISSED)
            .unwrap_or(most_bands);
        Self {
            count,
            width,
            multipliers: std::array::from_fn(|nth| high_half(mix(nth as u64 + 1)) | 1),
            level: Level::new(),
        }
    }

    /// The chance that a pair this similar agrees in no band.
    pub fn miss_chance(&self, similarity: f64) -> f64 {
        miss_chance(self.count, self.width, similarity)
    }

    /// The least value that each hash function gives to any of `shingles`.
    #[inline(always)]
    fn signature<S: Simd>(&self, simd: S, shingles: &[u64]) -> [u32; HASHES] {
        let mut signature = [0; HASHES];
        let (parts, _) = signature.as_chunks_mut::<HASHES_PER_PASS>();
        let (multipliers, _) = self.multipliers.as_chunks::<HASHES_PER_PASS>();
        for (part, multipliers) in parts.iter_mut().zip(multipliers) {
            let (multipliers, _) = multipliers.as_chunks::<LANES>();
            let mut minima = [u32x16::splat(simd, u32::MAX); VECTORS_PER_PASS];
            for &shingle in shingles {
                let shingle = u32x16::splat(simd, high_half(shingle));
                for at in 0..VECTORS_PER_PASS {
                    let hashes = shingle * u32x16::load_array_ref(simd, &multipliers[at]);
                    minima[at] = minima[at].min(hashes);
                }
            }
            let (places, _) = part.as_chunks_mut::<LANES>();
            for (place, least) in places.iter_mut().zip(minima) {
                least.store_array(place);
            }
        }
        signature
    }

    /// Appends the key of each band.
    pub fn keys(&self, shingles: &[u64], keys: &mut Vec<u64>) {
        let signature = dispatch!(self.level, simd => self.signature(simd, shingles));
        let bands = signature.chunks_exact(self.width).zip(0..self.count as u64);
        keys.extend(bands.map(|(hashes, number)| band_key(number, hashes)));
    }
}

/// The chance that a pair this similar agrees in none of `count` bands of `width` hashes.
fn miss_chance(count: usize, width: usize, similarity: f64) -> f64 {
    let agrees_in_one = libm::pow(similarity, width as f64);
    libm::pow(1.0 - agrees_in_one, count as f64)
}

/// One word for the hashes of a band. The band's number goes in, so that all bands can share a
/// table.
#[inline(always)]
fn band_key(number: u64, hashes: &[u32]) -> u64 {
    let mut key = number << 1 | 1;
    for &hash in hashes {
        key = (key.rotate_left(32) ^ u64::from(hash)).wrapping_mul(FIRST_MULTIPLIER);
    }
    mix(key)
}

#[inline(always)]
fn high_half(word: u64) -> u32 {
    (word >> 32) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A set of `size` shingles. Sets whose `first` numbers are close overlap.
    fn shingles(first: u64, size: u64) -> Vec<u64> {
        (first..first + size).map(mix).collect()
    }

    #[test]
    fn every_vector_level_gives_the_plain_signature() {
        let bands = Bands::new(0.8);
        let shingles = shingles(1, 99);
        let plain = bands.multipliers.map(|multiplier| {
            let hash = |shingle: &u64| ((shingle >> 32) as u32).wrapping_mul(multiplier);
            shingles.iter().map(hash).min().unwrap()
        });
        for level in [Level::new(), Level::baseline()] {
            let signature = dispatch!(level, simd => bands.signature(simd, &shingles));
            assert_eq!(signature, plain);
        }
    }

    fn share_a_band(bands: &Bands, one: &[u64], other: &[u64]) -> bool {
        let mut keys = Vec::new();
        let mut other_keys = Vec::new();
        bands.keys(one, &mut keys);
        bands.keys(other, &mut other_keys);
        keys.iter()
            .zip(&other_keys)
            .any(|(key, other)| key == other)
    }

    #[test]
    fn pairs_are_missed_as_often_as_stated() {
        const TRIALS: u64 = 40_000;
        let bands = Bands::new(0.8);
        assert_eq!(bands.count, 21);
        assert_eq!(bands.width, 6);
        for (size, shift, similarity) in [(9, 1, 0.8), (90, 10, 0.8), (80, 20, 0.6)] {
            let mut missed = 0.0;
            for trial in 1..=TRIALS {
                let one = shingles(trial * 1000, size);
                let other = shingles(trial * 1000 + shift, size);
                if !share_a_band(&bands, &one, &other) {
                    missed += 1.0;
                }
            }
            let expected = TRIALS as f64 * bands.miss_chance(similarity);
            assert!(
                (missed - expected).abs() < 4.0 * expected.sqrt(),
                "{missed} and {expected}"
            );
        }
    }
}
