//! From a key to its bits, and the test-and-set of one line. This is the stored format.

use fearless_simd::{prelude::*, u64x8};

use crate::Key;
use crate::key::mix;

pub(super) const LANES: usize = 8;
pub(super) type Line = [u64; LANES];

pub(super) const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

/// Two words for the `nth` probe of `key`: one to choose its place, and one its bits.
///
/// Later probes remix the whole key. Double hashing would be cheaper, but two keys that share
/// two probes would then share all of them, which shows at strict rates and in tiny filters.
#[inline(always)]
pub(super) fn spread(key: Key, nth: u32) -> (u64, u64) {
    let (place, choice, step) = (key.low(), key.high(), GOLDEN_RATIO.wrapping_mul(nth.into()));
    match nth {
        0 => (place, choice),
        _ => (
            mix(place.wrapping_add(step)) ^ choice,
            mix(choice.wrapping_add(step)) ^ place,
        ),
    }
}

/// One line, and a bit in each of its lanes.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub(super) line: u64,
    /// The low six bits of byte i choose the bit in lane i.
    choice: u64,
}

impl Probe {
    /// The `nth` probe of `key` in a filter of `lines` lines.
    #[inline(always)]
    pub(super) fn new(key: Key, nth: u32, lines: u64) -> Self {
        let (place, choice) = spread(key, nth);
        Self {
            line: ((u128::from(place) * u128::from(lines)) >> 64) as u64,
            choice,
        }
    }

    /// The plain twin of [`mask`](Self::mask): the same bits, as positions in the whole filter.
    pub(super) fn positions(self) -> impl Iterator<Item = u64> {
        let lanes = (self.line * LANES as u64..).zip(self.choice.to_le_bytes());
        lanes.map(|(lane, byte)| lane * 64 + u64::from(byte % 64))
    }

    /// The eight bits, or none if not `wanted`, which spares the caller a branch.
    #[inline(always)]
    fn mask<S: Simd>(self, simd: S, wanted: bool) -> u64x8<S> {
        let bytes = u64x8::splat(simd, self.choice)
            >> u64x8::load_array(simd, [0, 8, 16, 24, 32, 40, 48, 56]);
        u64x8::splat(simd, wanted.into()) << (bytes & 63)
    }

    /// Whether all eight bits are set in `line`.
    #[inline(always)]
    pub(super) fn test<S: Simd>(self, simd: S, line: &Line) -> bool {
        let line = u64x8::load_array_ref(simd, line);
        (line | self.mask(simd, true)).simd_eq(line).all_true()
    }

    /// Sets the eight bits if `wanted`, and says whether that changed `line`.
    #[inline(always)]
    pub(super) fn set<S: Simd>(self, simd: S, line: &mut Line, wanted: bool) -> bool {
        let before = u64x8::load_array_ref(simd, line);
        let after = before | self.mask(simd, wanted);
        after.store_array(line);
        after.simd_eq(before).any_false()
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn every_vector_level_sets_the_bits_of_the_plain_twin() {
        let best = Level::new();
        let mut levels = vec![best, Level::baseline()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(
            [
                best.as_sse4_2().map(Level::Sse4_2),
                best.as_avx2().map(Level::Avx2),
            ]
            .iter()
            .flatten(),
        );
        for level in levels {
            let (mut vector, mut plain) = ([[0; LANES]; 7], [0u64; 7 * LANES]);
            for number in 0..2000u32 {
                let probe = Probe::new(Key::of(number.to_string()), number % 3, 7);
                let mut absent = false;
                for position in probe.positions() {
                    let word = &mut plain[position as usize / 64];
                    absent |= *word >> (position % 64) & 1 == 0;
                    *word |= 1 << (position % 64);
                }
                assert_eq!(
                    dispatch!(level, simd => probe.test(simd, &vector[probe.line as usize])),
                    !absent
                );
                assert_eq!(
                    dispatch!(level, simd => probe.set(simd, &mut vector[probe.line as usize], true)),
                    absent
                );
                assert_eq!(vector.as_flattened(), plain);
            }
        }
    }
}
