//! Normalised text: NFC, full-width ASCII narrowed, case folded, white space collapsed and trimmed.

use fearless_simd::{Level, dispatch, prelude::*, u8x16};
use icu_casemap::CaseMapper;
use icu_normalizer::ComposingNormalizerBorrowed;

use super::number::write_decimal;
use super::time::Timestamp;

const WIDTH: usize = 16;

#[derive(Default)]
pub(super) struct Normalizer {
    text: Vec<u8>,
    canonical: Vec<u8>,
    foldings: Foldings,
}

impl Normalizer {
    /// Bytes that are not UTF-8 are not text, and stay as they are.
    #[inline]
    pub(super) fn normalize<'a>(&'a mut self, text: &'a [u8]) -> &'a [u8] {
        // Baseline vectors are inlined; dispatching to wider ones costs more than a short cell saves.
        let tidy = dispatch!(Level::baseline(), simd => lower_tidy_ascii(simd, text.trim_ascii(), &mut self.text));
        if !tidy {
            match simdutf8::basic::from_utf8(text) {
                Ok(text) => fold(text, &mut self.foldings, &mut self.text),
                Err(_) => return text,
            }
        }
        if matches!(self.text.first(), Some(b'0'..=b'9' | b'-')) {
            self.canonical.clear();
            if let Some(timestamp) = Timestamp::parse(&self.text) {
                timestamp.write_normalized(&mut self.canonical);
                return &self.canonical;
            }
            // `12e345` is more often an id in hexadecimal than a number.
            let could_be_hex = self.text.iter().all(u8::is_ascii_hexdigit);
            if !could_be_hex && write_decimal(&self.text, &mut self.canonical) {
                return &self.canonical;
            }
        }
        &self.text
    }
}

/// The usual case, in one pass: lowers `text` into `out`, and says whether that was all it needed,
/// because it is printable ASCII with single spaces.
#[inline(always)]
fn lower_tidy_ascii<S: Simd>(simd: S, text: &[u8], out: &mut Vec<u8>) -> bool {
    if text.len() <= WIDTH {
        out.clear();
        out.extend(text.iter().map(u8::to_ascii_lowercase));
        return text.iter().all(|byte| (b' '..=b'~').contains(byte))
            && !text.windows(2).any(|pair| pair == b"  ");
    }
    out.resize(text.len(), 0);
    out[0] = text[0].to_ascii_lowercase();
    let (mut at, last) = (1, text.len() - WIDTH);
    loop {
        let bytes = u8x16::from_slice(simd, &text[at..at + WIDTH]);
        let before = u8x16::from_slice(simd, &text[at - 1..at - 1 + WIDTH]);
        let unprintable = (bytes - b' ').simd_gt(b'~' - b' ');
        if (unprintable | (bytes.simd_eq(b' ') & before.simd_eq(b' '))).any_true() {
            return false;
        }
        let capital = (bytes - b'A').simd_le(b'Z' - b'A');
        capital
            .select(bytes | 0x20, bytes)
            .store_slice(&mut out[at..at + WIDTH]);
        if at == last {
            return text[0].is_ascii_graphic();
        }
        at = (at + WIDTH).min(last);
    }
}

/// The whole rule.
fn fold(text: &str, foldings: &mut Foldings, out: &mut Vec<u8>) {
    let composed = if text.is_ascii() {
        text.into()
    } else {
        ComposingNormalizerBorrowed::new_nfc().normalize(text)
    };
    out.clear();
    let mut rest = &*composed;
    while !rest.is_empty() {
        let ascii = rest
            .bytes()
            .position(|byte| !byte.is_ascii())
            .unwrap_or(rest.len());
        push_ascii(&rest.as_bytes()[..ascii], out);
        let mut letters = rest[ascii..].chars();
        while !letters
            .as_str()
            .starts_with(|letter: char| letter.is_ascii())
            && let Some(letter) = letters.next()
        {
            foldings.push(letter, out);
        }
        rest = letters.as_str();
    }
    out.pop_if(|last| *last == b' ');
}

/// Branch-free, since no predictor can guess where the spaces are.
fn push_ascii(text: &[u8], out: &mut Vec<u8>) {
    let mut after_space = out.last().is_none_or(|last| *last == b' ');
    let mut length = out.len();
    out.resize(length + text.len(), 0);
    for &byte in text {
        let space = (byte == b' ') | (b'\t'..=b'\r').contains(&byte);
        out[length] = if space {
            b' '
        } else {
            byte.to_ascii_lowercase()
        };
        length += usize::from(!(space & after_space));
        after_space = space;
    }
    out.truncate(length);
}

/// Recent case foldings. Looking one up in Unicode's tables takes several times as long.
#[derive(Default)]
struct Foldings(Vec<(char, String)>);

impl Foldings {
    fn push(&mut self, letter: char, out: &mut Vec<u8>) {
        const REMEMBERED: usize = 2048;
        let mut utf8 = [0; 4];
        match letter {
            '！'..='～' => push_ascii(&[(letter as u32 - 0xFEE0) as u8], out),
            _ if letter.is_whitespace() => push_ascii(b" ", out),
            // Kana, Han and Hangul have no case, and would crowd out the letters that do.
            '\u{3001}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' => {
                out.extend_from_slice(letter.encode_utf8(&mut utf8).as_bytes());
            }
            _ => {
                self.0.resize(REMEMBERED, ('\0', String::new()));
                let (known, folded) = &mut self.0[letter as usize % REMEMBERED];
                if *known != letter {
                    *folded = CaseMapper::new()
                        .fold_string(letter.encode_utf8(&mut utf8))
                        .into_owned();
                    *known = letter;
                }
                out.extend(folded.bytes());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The rule, one step after another.
    fn plain(text: &str) -> String {
        let narrow = |letter| match letter {
            '！'..='～' => char::from((letter as u32 - 0xFEE0) as u8),
            _ => letter,
        };
        let narrowed: String = ComposingNormalizerBorrowed::new_nfc()
            .normalize(text)
            .chars()
            .map(narrow)
            .collect();
        CaseMapper::new()
            .fold_string(&narrowed)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn every_character_folds_as_the_plain_rule_says() {
        let mut normalizer = Normalizer::default();
        for letter in char::MIN..=char::MAX {
            let text = format!("x{letter}y");
            assert_eq!(
                normalizer.normalize(text.as_bytes()),
                plain(&text).as_bytes(),
                "{letter:?}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_fast_paths_agree_with_the_plain_rule(
            text in "[ \\x0b\\t]?([@AZaz\\[`{~]{1,9} ){0,8}[ \\t\\n\\x0b\\x1c\\x7f\u{a0}\u{3000}éÉßΣＡ\u{301}e漢]{0,3}([A-Za-z]{1,9} ?){0,4}"
        ) {
            prop_assert_eq!(Normalizer::default().normalize(text.as_bytes()).to_vec(), plain(&text).into_bytes());
        }
    }
}
