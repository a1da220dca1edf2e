//! Finds the few bytes that give a text its structure, 64 at a time.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

const BLOCK: usize = 64;

/// The offset of every byte of `text` that is one of `wanted`, and then `text.len()`.
pub(super) fn find<const N: usize>(text: &[u8], wanted: [u8; N]) -> Vec<u32> {
    dispatch!(Level::new(), simd => find_with(simd, text, wanted))
}

#[inline(always)]
fn find_with<S: Simd, const N: usize>(simd: S, text: &[u8], wanted: [u8; N]) -> Vec<u32> {
    let (blocks, tail) = text.as_chunks::<BLOCK>();
    let mut marks = vec![0; text.len() / 16 + 2 * BLOCK];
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
        for group in marks[count..count + BLOCK].as_chunks_mut::<8>().0 {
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
    marks.extend(plain(tail, wanted).map(|offset| offset + (blocks.len() * BLOCK) as u32));
    marks.push(text.len() as u32);
    marks
}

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
        for density in [1, 2, 7, 100] {
            let text: Vec<u8> = (0..5000usize)
                .map(|at| {
                    if at * at % density == 0 {
                        b",\n"[at % 2]
                    } else {
                        b'x'
                    }
                })
                .collect();
            for length in (0..200).chain([5000]) {
                let expected: Vec<_> = plain(&text[..length], *b",\n")
                    .chain([length as u32])
                    .collect();
                assert_eq!(find(&text[..length], *b",\n"), expected);
                assert_eq!(
                    dispatch!(Level::baseline(), simd => find_with(simd, &text[..length], *b",\n")),
                    expected
                );
            }
        }
    }
}
