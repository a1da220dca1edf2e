//! Finds where words may be, 64 bytes at a time.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

const WIDTH: usize = 64;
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
    /// Only ASCII is lowered. `joiner` counts as a letter too; pass a letter if none should.
    pub fn find(&mut self, text: &[u8], joiner: u8) {
        dispatch!(Level::new(), simd => self.find_with(simd, text, joiner));
    }

    #[inline(always)]
    fn find_with<S: Simd>(&mut self, simd: S, text: &[u8], joiner: u8) {
        let (whole, rest) = text.as_chunks::<WIDTH>();
        let mut last = [b' '; WIDTH];
        last[..rest.len()].copy_from_slice(rest);
        let length = text.len() + WIDTH + PADDING;
        self.lowered.resize(self.lowered.len().max(length), 0);
        self.edges.resize(self.edges.len().max(length), 0);
        let (mut count, mut was_inside) = (0, 0);
        for (number, block) in whole.iter().chain([&last]).enumerate() {
            let (bytes, start) = (u8x64::load_array_ref(simd, block), number * WIDTH);
            let letter = ((bytes | 0x20) - b'a').simd_le(b'z' - b'a');
            letter
                .select(bytes | 0x20, bytes)
                .store_slice(&mut self.lowered[start..start + WIDTH]);
            let inside =
                (letter | (bytes - b'0').simd_le(9) | bytes.simd_gt(127) | bytes.simd_eq(joiner))
                    .to_bitmask();
            let mut edges = inside ^ (inside << 1 | was_inside);
            let found = edges.count_ones() as usize;
            // Eight at a time whether there are that many or not, which spares a branch for each.
            for places in self.edges[count..count + found.next_multiple_of(8)]
                .as_chunks_mut::<8>()
                .0
            {
                for place in places {
                    *place = start as u32 + edges.trailing_zeros();
                    edges &= edges.wrapping_sub(1);
                }
            }
            (count, was_inside) = (count + found, inside >> 63);
        }
        self.count = count;
    }

    /// The text in lower case, followed by at least [`PADDING`] bytes of anything.
    #[inline(always)]
    pub fn lowered(&self) -> &[u8] {
        &self.lowered
    }

    /// The runs, in order.
    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.edges[..self.count]
            .as_chunks()
            .0
            .iter()
            .map(|&[start, end]| start as usize..end as usize)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_runs_are_those_of_a_plain_split(text in "[a@AZ\\[`z{/09:_é ]{0,200}|(a ){90,130}") {
            let plain = text.to_ascii_lowercase();
            let plain = plain.split(|sign: char| sign.is_ascii() && !sign.is_alphanumeric() && sign != '_');
            let plain: Vec<_> = plain.filter(|run| !run.is_empty()).map(str::as_bytes).collect();
            for level in [Level::new(), Level::baseline()] {
                let mut runs = Runs::default();
                dispatch!(level, simd => runs.find_with(simd, text.as_bytes(), b'_'));
                prop_assert_eq!(&runs.iter().map(|run| &runs.lowered()[run]).collect::<Vec<_>>(), &plain);
            }
        }
    }
}
