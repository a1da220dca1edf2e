//! Arithmetic on random words. Every stored format depends on these exact bits.

/// 2⁶⁴ divided by the golden ratio: an odd step whose multiples spread evenly.
pub(crate) const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

/// The first multiplier of SplitMix64's finaliser.
pub(crate) const FIRST_MULTIPLIER: u64 = 0xBF58_476D_1CE4_E5B9;
const SECOND_MULTIPLIER: u64 = 0x94D0_49BB_1331_11EB;

/// The finaliser of SplitMix64, in which each bit of `word` affects every bit of the result.
#[inline(always)]
pub(crate) fn mix(word: u64) -> u64 {
    let word = (word ^ (word >> 30)).wrapping_mul(FIRST_MULTIPLIER);
    let word = (word ^ (word >> 27)).wrapping_mul(SECOND_MULTIPLIER);
    word ^ (word >> 31)
}

/// Scales a random word to a number below `bound`, without a division. The high bits decide.
#[inline(always)]
pub(crate) fn scale_below(word: u64, bound: u64) -> u64 {
    ((u128::from(word) * u128::from(bound)) >> 64) as u64
}
