//! Finds the few bytes that give a text its structure, 64 at a time.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

/// How many bytes are searched at a time.
const BLOCK: usize = 64;
/// How many marks are written at a time.
const GROUP: usize = 8;
/// A guess at the distance between marks, to reserve room for them.
const BYTES_PER_MARK: usize = 16;

/// The offset of every byte of `text` that is one of `wanted`, and then `text.len()`.
pub(super) fn find<const N: usize>(text: &[u8], wanted: [u8; N]) -> Vec<u32> {
    dispatch!(Level::new(), simd => find_with(simd, text, wanted))
}

#[inline(always)]
fn find_with<S: Simd, const N: usize>(simd: S, text: &[u8], wanted: [u8; N]) -> Vec<u32> {
    let (blocks, tail) = text.as_chunks::<BLOCK>();
    let mut marks = vec![0; text.len() / BYTES_PER_MARK + 2 * BLOCK];
    let mut count = 0;
    for (block, start) in blocks.iter().zip((0u32..).step_by(BLOCK)) {
        let bytes = u8x64::load_array_ref(simd, block);
        let mut hits = bytes.simd_eq(wanted[0]);
        for byte in &wanted[1..] {
            hits |= bytes.simd_eq(*byte);
        }
        let mut hits = hits.to_bitmask();
        if marks.len() < count + BLOCK {
            marks.resize(2 * marks.len(), 0);
        }
        // Writing in fixed groups, past the last hit, spares a branch that cannot be predicted.
        let found = hits.count_ones() as usize;
        let (groups, _) = marks[count..count + BLOCK].as_chunks_mut::<GROUP>();
        for group in groups {
            for mark in group {
                *mark = start + hits.trailing_zeros();
                hits &= hits.wrapping_sub(1);
            }
            if hits == 0 {
                break;
            }
        }
        count += found;
    }
    marks.truncate(count);
    let tail_start = (blocks.len() * BLOCK) as u32;
    marks.extend(plain(tail, wanted).map(|offset| tail_start + offset));
    marks.push(text.len() as u32);
    marks
}

/// The same search, a byte at a time.
fn plain<const N: usize>(text: &[u8], wanted: [u8; N]) -> impl Iterator<Item = u32> {
    (0..)
        .zip(text)
        .filter(move |(_, byte)| wanted.contains(byte))
        .map(|(offset, _)| offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_find_what_the_plain_twin_finds() {
        const WANTED: [u8; 2] = *b",\n";
        for sparseness in [1, 2, 7, 100] {
            let text = Vec::from_fn(5000, |at| {
                if at * at % sparseness == 0 {
                    WANTED[at % 2]
                } else {
                    b'x'
                }
            });
            for length in (0..200).chain([text.len()]) {
                let text = &text[..length];
                let mut expected: Vec<_> = plain(text, WANTED).collect();
                expected.push(length as u32);
                assert_eq!(find(text, WANTED), expected);
                let baseline = dispatch!(Level::baseline(), simd => find_with(simd, text, WANTED));
                assert_eq!(baseline, expected);
            }
        }
    }
}
