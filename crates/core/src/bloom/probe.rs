//! From a key to its bits, and the test-and-set of one line. This is the stored format.

use fearless_simd::{prelude::*, u64x8};

use crate::Key;
use crate::mix::{GOLDEN_RATIO, mix, scale_below};

/// The 64-bit words of a line. A probe sets one bit in each.
pub(super) const LANES: usize = 8;
const LANE_BITS: u64 = 64;
/// The ways in which a probe can choose a bit in each lane.
pub(super) const PATTERNS: u64 = LANE_BITS.pow(LANES as u32);

/// One cache line of a filter.
pub(super) type Line = [u64; LANES];

/// How many of the [`PATTERNS`] have all their bits set in `line`.
#[inline(always)]
pub(super) fn patterns_within(line: &Line) -> u64 {
    line.iter()
        .map(|lane| u64::from(lane.count_ones()))
        .product()
}

/// The random bits from which one probe of a key is made.
pub(super) struct Spread {
    /// Chooses where in the filter the probe lands.
    pub(super) place: u64,
    /// Chooses the bits that the probe sets there.
    pub(super) choice: u64,
}

impl Spread {
    /// The random bits for the `nth` probe of `key`.
    ///
    /// Later probes remix the whole key. Double hashing would be cheaper, but two keys that share
    /// two probes would then share all of them, which shows at strict rates and in tiny filters.
    #[inline(always)]
    pub(super) fn new(key: Key, nth: u32) -> Self {
        if nth == 0 {
            return Self {
                place: key.low(),
                choice: key.high(),
            };
        }
        let step = GOLDEN_RATIO.wrapping_mul(nth.into());
        Self {
            place: mix(key.low().wrapping_add(step)) ^ key.high(),
            choice: mix(key.high().wrapping_add(step)) ^ key.low(),
        }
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
        let Spread { place, choice } = Spread::new(key, nth);
        Self {
            line: scale_below(place, lines),
            choice,
        }
    }

    /// The plain twin of [`mask`](Self::mask): the same bits, as positions in the whole filter.
    pub(super) fn positions(self) -> impl Iterator<Item = u64> {
        let first_lane = self.line * LANES as u64;
        (first_lane..)
            .zip(self.choice.to_le_bytes())
            .map(|(lane, byte)| lane * LANE_BITS + u64::from(byte) % LANE_BITS)
    }

    /// The eight bits, or none if not `wanted`, which spares the caller a branch.
    #[inline(always)]
    fn mask<S: Simd>(self, simd: S, wanted: bool) -> u64x8<S> {
        let byte_starts = u64x8::load_array(simd, [0, 8, 16, 24, 32, 40, 48, 56]);
        let bytes = u64x8::splat(simd, self.choice) >> byte_starts;
        u64x8::splat(simd, wanted.into()) << (bytes & (LANE_BITS - 1))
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

    /// The vector levels that this machine can run.
    fn levels() -> Vec<Level> {
        let best = Level::new();
        let levels = [
            Some(best),
            Some(Level::baseline()),
            #[cfg(target_arch = "x86_64")]
            best.as_sse4_2().map(Level::Sse4_2),
            #[cfg(target_arch = "x86_64")]
            best.as_avx2().map(Level::Avx2),
        ];
        levels.into_iter().flatten().collect()
    }

    /// Sets the bits of `probe` one by one, and says whether any was clear.
    fn set_plainly(probe: Probe, words: &mut [u64]) -> bool {
        let mut absent = false;
        for position in probe.positions() {
            let word = &mut words[position as usize / 64];
            let bit = 1 << (position % 64);
            absent |= *word & bit == 0;
            *word |= bit;
        }
        absent
    }

    #[test]
    fn every_vector_level_sets_the_bits_of_the_plain_twin() {
        const LINES: usize = 7;
        for level in levels() {
            let mut lines = [[0; LANES]; LINES];
            let mut plain = [0; LINES * LANES];
            for number in 0..2000u32 {
                let probe = Probe::new(Key::of(number.to_string()), number % 3, LINES as u64);
                let absent = set_plainly(probe, &mut plain);

                let line = &mut lines[probe.line as usize];
                let present = dispatch!(level, simd => probe.test(simd, line));
                let changed = dispatch!(level, simd => probe.set(simd, line, true));
                assert_eq!(present, !absent);
                assert_eq!(changed, absent);
                assert_eq!(lines.as_flattened(), plain);
            }
        }
    }
}
