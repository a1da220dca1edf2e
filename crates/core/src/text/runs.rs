//! Finds where words may be, 64 bytes at a time.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

/// The bytes in a block, for which one `u64` has a bit each.
const WIDTH: usize = 64;
/// The bit that turns an ASCII capital into its small letter.
const SMALL_LETTER_BIT: u8 = 0x20;
const LAST_ASCII: u8 = 0x7F;
/// Bytes that can be read past the end of the text, so that a short word is one load.
pub const PADDING: usize = 16;

/// A text in lower case, and its runs of ASCII letters, digits and bytes that are not ASCII.
#[derive(Default)]
pub struct Runs {
    lowered: Vec<u8>,
    /// Each run's start and end in turn. The first `count` are in use.
    edges: Vec<u32>,
    count: usize,
}

impl Runs {
    /// Lowers the ASCII of `text`, and finds its runs. `joiner` counts as a letter too; pass a
    /// letter if no other byte should.
    pub fn find(&mut self, text: &[u8], joiner: u8) {
        dispatch!(Level::new(), simd => self.find_with(simd, text, joiner));
    }

    #[inline(always)]
    fn find_with<S: Simd>(&mut self, simd: S, text: &[u8], joiner: u8) {
        let (whole_blocks, rest) = text.as_chunks::<WIDTH>();
        // The spaces of the last block end the last run.
        let mut last_block = [b' '; WIDTH];
        last_block[..rest.len()].copy_from_slice(rest);
        let length = text.len() + WIDTH + PADDING;
        self.lowered.resize(self.lowered.len().max(length), 0);
        self.edges.resize(self.edges.len().max(length), 0);

        let mut count = 0;
        // 1 if the previous block ended inside a run.
        let mut was_inside = 0;
        for (number, block) in whole_blocks.iter().chain([&last_block]).enumerate() {
            let start = number * WIDTH;
            let bytes = u8x64::load_array_ref(simd, block);
            let small = bytes | SMALL_LETTER_BIT;
            let letter = (small - b'a').simd_le(b'z' - b'a');
            let lowered = letter.select(small, bytes);
            lowered.store_slice(&mut self.lowered[start..start + WIDTH]);

            let digit = (bytes - b'0').simd_le(b'9' - b'0');
            let beyond_ascii = bytes.simd_gt(LAST_ASCII);
            let inside = (letter | digit | beyond_ascii | bytes.simd_eq(joiner)).to_bitmask();
            let edges = inside ^ (inside << 1 | was_inside);
            self.write_edges(count, start, edges);
            count += edges.count_ones() as usize;
            was_inside = inside >> (WIDTH - 1);
        }
        self.count = count;
    }

    /// Writes the position of each bit of `edges`, a block that begins at `start`, after the
    /// `count` edges that are known.
    #[inline(always)]
    fn write_edges(&mut self, count: usize, start: usize, mut edges: u64) {
        // A whole group is written even if fewer edges are left, which spares a branch for each.
        const GROUP: usize = 8;
        let written = (edges.count_ones() as usize).next_multiple_of(GROUP);
        let (groups, _) = self.edges[count..count + written].as_chunks_mut::<GROUP>();
        for group in groups {
            for place in group {
                *place = start as u32 + edges.trailing_zeros();
                edges &= edges.wrapping_sub(1);
            }
        }
    }

    /// The text in lower case, followed by at least [`PADDING`] bytes of anything.
    #[inline(always)]
    pub fn lowered(&self) -> &[u8] {
        &self.lowered
    }

    /// The runs, in order.
    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        let (pairs, _) = self.edges[..self.count].as_chunks();
        pairs
            .iter()
            .map(|&[start, end]| start as usize..end as usize)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A pattern for texts of the bytes on each side of every boundary, or of very many runs.
    const TEXTS: &str = "[a@AZ\\[`z{/09:_é ]{0,200}|(a ){90,130}";

    fn is_separator(character: char) -> bool {
        character.is_ascii() && !character.is_alphanumeric() && character != '_'
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_runs_are_those_of_a_plain_split(text in TEXTS) {
            let lowered = text.to_ascii_lowercase();
            let plain: Vec<_> = lowered
                .split(is_separator)
                .filter(|run| !run.is_empty())
                .map(str::as_bytes)
                .collect();
            for level in [Level::new(), Level::baseline()] {
                let mut runs = Runs::default();
                dispatch!(level, simd => runs.find_with(simd, text.as_bytes(), b'_'));
                let found: Vec<_> = runs.iter().map(|run| &runs.lowered()[run]).collect();
                prop_assert_eq!(&found, &plain);
            }
        }
    }
}
