//! A small summary of a set of shingles, which rules out most pairs without a look at their sets.

/// The shingles that share a word of a map, at most.
const SHINGLES_PER_WORD: usize = 32;
/// An allowance for rounding, so that a pair right at the threshold is never ruled out.
const ROUNDING: f64 = 1e-6;

/// A set's size, and a map in which each of its shingles has flipped a bit.
///
/// What two sets share cancels out, boilerplate too, so the bits in which their maps differ are at
/// most the shingles in which the sets do. Unlike a signature, an outline rules out no true match.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    /// The number of shingles.
    pub size: usize,
    /// The map, which is [`Outline::words`] long.
    pub parity: &'a [u64],
}

impl Outline<'_> {
    /// The length of the map of a set of `size`: two to four bits a shingle.
    #[inline(always)]
    pub fn words(size: usize) -> usize {
        size.div_ceil(SHINGLES_PER_WORD).next_power_of_two()
    }

    /// Appends the map of `set`.
    pub fn draw(set: &[u64], maps: &mut Vec<u64>) {
        let start = maps.len();
        let words = Self::words(set.len());
        maps.resize(start + words, 0);
        for shingle in set {
            // The length is a power of two, so the mask takes a remainder.
            let word = (shingle / 64) as usize & (words - 1);
            maps[start + word] ^= 1 << (shingle % 64);
        }
    }

    /// Whether the two sets may be alike. False only if their similarity is below the threshold
    /// whose [`slack`](Self::slack) is given.
    #[inline(always)]
    pub fn may_match(self, other: Self, slack: f64) -> bool {
        let small = if self.size <= other.size { self } else { other };
        let large = if self.size <= other.size { other } else { self };
        let differing_bits = differing_bits(small.parity, large.parity) as usize;
        let fewest_differing = differing_bits.max(large.size - small.size);
        let most_allowed = (small.size + large.size) as f64 * slack;
        fewest_differing as f64 <= most_allowed + ROUNDING
    }

    /// The share of all their shingles in which two sets may differ and still reach `threshold`.
    pub fn slack(threshold: f64) -> f64 {
        (1.0 - threshold) / (1.0 + threshold)
    }
}

/// The bits in which two maps differ, once the longer is folded to the length of the shorter.
#[inline(always)]
fn differing_bits(short: &[u64], long: &[u64]) -> u32 {
    if short.len() == long.len() {
        let pairs = short.iter().zip(long);
        return pairs.map(|(one, other)| (one ^ other).count_ones()).sum();
    }
    let mut differing = 0;
    for (at, &word) in short.iter().enumerate() {
        let folded_here = long[at..].iter().step_by(short.len());
        let difference = folded_here.fold(word, |so_far, other| so_far ^ other);
        differing += difference.count_ones();
    }
    differing
}
