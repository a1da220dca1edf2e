//! MinHash: texts that are alike almost surely agree in some band, and others seldom do.

use fearless_simd::{Level, dispatch, prelude::*, u32x16};

use crate::key::mix;

const HASHES: usize = 128;
/// The chance of missing a pair right at the threshold is at most this. It falls fast above it.
const MOST_MISSED: f64 = 2e-3;
/// No more bands are taken once it is this low.
const FEW_MISSED: f64 = 1e-4;

/// How a signature is cut into bands.
#[derive(Debug, Clone)]
pub struct Bands {
    /// The number of bands.
    pub count: usize,
    /// The hashes in each.
    pub width: usize,
    multipliers: [u32; HASHES],
    level: Level,
}

impl Bands {
    /// The widest bands, and so the fewest false candidates, that still find pairs at `threshold`.
    pub fn new(threshold: f64) -> Self {
        let multipliers = std::array::from_fn(|nth| (mix(nth as u64 + 1) >> 32) as u32 | 1);
        let cut = |count, width| Self {
            count,
            width,
            multipliers,
            level: Level::new(),
        };
        let width = (1..=32)
            .rev()
            .find(|width| cut(HASHES / width, *width).miss_chance(threshold) <= MOST_MISSED)
            .unwrap_or(1);
        let count = (1..HASHES / width)
            .find(|count| cut(*count, width).miss_chance(threshold) <= FEW_MISSED);
        cut(count.unwrap_or(HASHES / width), width)
    }

    /// The chance that a pair this similar agrees in no band.
    pub fn miss_chance(&self, similarity: f64) -> f64 {
        libm::pow(
            1.0 - libm::pow(similarity, self.width as f64),
            self.count as f64,
        )
    }

    #[inline(always)]
    fn signature<S: Simd>(&self, simd: S, shingles: &[u64]) -> [u32; HASHES] {
        let mut signature = [0; HASHES];
        // Half at a time, so that the minima stay in AVX2's registers.
        for (least, multipliers) in signature
            .chunks_exact_mut(64)
            .zip(self.multipliers.chunks_exact(64))
        {
            let multipliers = multipliers.as_chunks::<16>().0;
            let mut minima = [u32x16::splat(simd, u32::MAX); 4];
            for shingle in shingles {
                let shingle = u32x16::splat(simd, (shingle >> 32) as u32);
                for at in 0..4 {
                    minima[at] =
                        minima[at].min(shingle * u32x16::load_array_ref(simd, &multipliers[at]));
                }
            }
            least
                .chunks_exact_mut(16)
                .zip(minima)
                .for_each(|(least, minima)| minima.store_slice(least));
        }
        signature
    }

    /// Appends the key of each band.
    pub fn keys(&self, shingles: &[u64], keys: &mut Vec<u64>) {
        let signature = dispatch!(self.level, simd => self.signature(simd, shingles));
        let fold = |key: u64, hash: &u32| {
            (key.rotate_left(32) ^ u64::from(*hash)).wrapping_mul(0xBF58_476D_1CE4_E5B9)
        };
        let bands = signature.chunks_exact(self.width).zip(0..self.count as u64);
        keys.extend(bands.map(|(hashes, band)| mix(hashes.iter().fold(band << 1 | 1, fold))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_vector_level_gives_the_plain_signature() {
        let (bands, shingles) = (Bands::new(0.8), (1..100).map(mix).collect::<Vec<_>>());
        let least = |by: u32| {
            shingles
                .iter()
                .map(|shingle| ((shingle >> 32) as u32).wrapping_mul(by))
                .min()
                .unwrap()
        };
        for level in [Level::new(), Level::baseline()] {
            assert_eq!(
                dispatch!(level, simd => bands.signature(simd, &shingles)),
                bands.multipliers.map(least)
            );
        }
    }

    #[test]
    fn pairs_are_missed_as_often_as_stated() {
        let (bands, trials) = (Bands::new(0.8), 40_000);
        let keys = |first: u64, size: u64| {
            let mut keys = Vec::new();
            bands.keys(
                &(first..first + size).map(mix).collect::<Vec<_>>(),
                &mut keys,
            );
            keys
        };
        assert_eq!((bands.count, bands.width), (21, 6));
        for (size, shift, similarity) in [(9, 1, 0.8), (90, 10, 0.8), (80, 20, 0.6)] {
            let is_missed = |first: &u64| {
                keys(*first, size)
                    .iter()
                    .zip(keys(first + shift, size))
                    .all(|(a, b)| *a != b)
            };
            let missed = (1..=trials)
                .map(|trial| trial * 1000)
                .filter(is_missed)
                .count() as f64;
            let expected = trials as f64 * bands.miss_chance(similarity);
            assert!(
                (missed - expected).abs() < 4.0 * expected.sqrt(),
                "{missed} and {expected}"
            );
        }
    }
}
