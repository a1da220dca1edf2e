//! Normalised text: NFC, full-width ASCII narrowed, case folded, white space collapsed and trimmed.
//! A text that is a number or a time then gets one spelling.

use std::borrow::Cow;

use fearless_simd::{Level, dispatch, prelude::*, u8x16};
use icu_casemap::CaseMapper;
use icu_normalizer::ComposingNormalizerBorrowed;

use super::number::write_decimal;
use super::time::Timestamp;

/// The bytes in a vector.
const WIDTH: usize = 16;
/// The bit that turns an ASCII capital into its small letter.
const SMALL_LETTER_BIT: u8 = 0x20;
/// The distance from an ASCII character to its full-width form.
const FULL_WIDTH_OFFSET: u32 = '！' as u32 - '!' as u32;

/// Normalises texts, and keeps its buffers between calls.
#[derive(Default)]
pub(super) struct Normalizer {
    /// The last text, with its case and spacing folded.
    folded: Vec<u8>,
    /// The one spelling of the last number or time.
    canonical: Vec<u8>,
    foldings: Foldings,
}

impl Normalizer {
    /// The normal form of `text`. Bytes that are not UTF-8 are not text, and stay as they are.
    #[inline]
    pub(super) fn normalize<'a>(&'a mut self, text: &'a [u8]) -> &'a [u8] {
        // Baseline vectors are inlined. Choosing wider ones costs more than a short cell saves.
        let was_tidy = dispatch!(Level::baseline(), simd => {
            lower_tidy_ascii(simd, text.trim_ascii(), &mut self.folded)
        });
        if !was_tidy {
            match simdutf8::basic::from_utf8(text) {
                Ok(text) => fold(text, &mut self.foldings, &mut self.folded),
                Err(_) => return text,
            }
        }
        if may_be_number_or_time(&self.folded) {
            self.canonical.clear();
            if let Some(timestamp) = Timestamp::parse(&self.folded) {
                timestamp.write_normalized(&mut self.canonical);
                return &self.canonical;
            }
            // `12e345` is more often an id in hexadecimal than a number.
            let could_be_hex = self.folded.iter().all(u8::is_ascii_hexdigit);
            if !could_be_hex && write_decimal(&self.folded, &mut self.canonical) {
                return &self.canonical;
            }
        }
        &self.folded
    }
}

/// Whether a trimmed text starts as a number or a time does.
#[inline(always)]
pub(crate) fn may_be_number_or_time(text: &[u8]) -> bool {
    matches!(text.first(), Some(b'0'..=b'9' | b'-'))
}

/// The usual case, in one pass: lowers `text` into `out`, and says whether that was all it needed,
/// because it is printable ASCII with single spaces.
#[inline(always)]
fn lower_tidy_ascii<S: Simd>(simd: S, text: &[u8], out: &mut Vec<u8>) -> bool {
    if text.len() <= WIDTH {
        out.clear();
        out.extend(text.iter().map(u8::to_ascii_lowercase));
        let is_printable = text.iter().all(|byte| (b' '..=b'~').contains(byte));
        return is_printable && !text.windows(2).any(|pair| pair == b"  ");
    }
    out.resize(text.len(), 0);
    // The vectors start at the second byte, so that each of their bytes has one before it.
    out[0] = text[0].to_ascii_lowercase();
    let mut at = 1;
    let last_start = text.len() - WIDTH;
    loop {
        let bytes = u8x16::from_slice(simd, &text[at..at + WIDTH]);
        let before = u8x16::from_slice(simd, &text[at - 1..at - 1 + WIDTH]);
        let unprintable = (bytes - b' ').simd_gt(b'~' - b' ');
        let second_space = bytes.simd_eq(b' ') & before.simd_eq(b' ');
        if (unprintable | second_space).any_true() {
            return false;
        }
        let capital = (bytes - b'A').simd_le(b'Z' - b'A');
        let lowered = capital.select(bytes | SMALL_LETTER_BIT, bytes);
        lowered.store_slice(&mut out[at..at + WIDTH]);
        if at == last_start {
            return text[0].is_ascii_graphic();
        }
        // The last vector may overlap the one before it.
        at = (at + WIDTH).min(last_start);
    }
}

/// The whole rule, for any text: writes `text` to `out` with its form, case and spacing folded.
fn fold(text: &str, foldings: &mut Foldings, out: &mut Vec<u8>) {
    let composed = if text.is_ascii() {
        Cow::Borrowed(text)
    } else {
        ComposingNormalizerBorrowed::new_nfc().normalize(text)
    };
    out.clear();
    let mut rest = &*composed;
    // Each round takes a run of ASCII, and then a run of other characters.
    while !rest.is_empty() {
        let ascii_length = rest
            .bytes()
            .position(|byte| !byte.is_ascii())
            .unwrap_or(rest.len());
        push_ascii(&rest.as_bytes()[..ascii_length], out);
        let mut letters = rest[ascii_length..].chars();
        while !starts_with_ascii(letters.as_str())
            && let Some(letter) = letters.next()
        {
            foldings.push(letter, out);
        }
        rest = letters.as_str();
    }
    out.pop_if(|last| *last == b' ');
}

fn starts_with_ascii(text: &str) -> bool {
    text.starts_with(|letter: char| letter.is_ascii())
}

/// Appends `text` in lower case, with one space for each run of white space and none at the start.
///
/// The loop has no branch, since no predictor can guess where the spaces are.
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
struct Foldings {
    /// A letter's place is its code modulo the length.
    recent: Vec<Folding>,
}

#[derive(Clone, Default)]
struct Folding {
    letter: char,
    folded: String,
}

impl Foldings {
    const REMEMBERED: usize = 2048;

    /// Appends the normal form of a character that is not ASCII.
    fn push(&mut self, letter: char, out: &mut Vec<u8>) {
        match letter {
            '！'..='～' => push_ascii(&[(letter as u32 - FULL_WIDTH_OFFSET) as u8], out),
            _ if letter.is_whitespace() => push_ascii(b" ", out),
            // Kana, Han and Hangul have no case, and would crowd out the letters that do.
            '\u{3001}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' => {
                out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
            }
            _ => out.extend(self.fold_case(letter).bytes()),
        }
    }

    fn fold_case(&mut self, letter: char) -> &str {
        self.recent.resize(Self::REMEMBERED, Folding::default());
        let known = &mut self.recent[letter as usize % Self::REMEMBERED];
        if known.letter != letter {
            let mut utf8 = [0; 4];
            let folded = CaseMapper::new().fold_string(letter.encode_utf8(&mut utf8));
            known.folded = folded.into_owned();
            known.letter = letter;
        }
        &known.folded
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The rule, one step after another.
    fn plain(text: &str) -> String {
        let narrow = |letter| match letter {
            '！'..='～' => char::from((letter as u32 - 0xFEE0) as u8),
            _ => letter,
        };
        let composed = ComposingNormalizerBorrowed::new_nfc().normalize(text);
        let narrowed: String = composed.chars().map(narrow).collect();
        let folded = CaseMapper::new().fold_string(&narrowed);
        let words: Vec<_> = folded.split_whitespace().collect();
        words.join(" ")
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

    /// A pattern for texts that are tidy ASCII, but for a few characters anywhere in them.
    const NEARLY_TIDY: &str = concat!(
        "[ \\x0b\\t]?",
        // The first and last letters, and their neighbours in ASCII.
        "([@AZaz\\[`{~]{1,9} ){0,8}",
        "[ \\t\\n\\x0b\\x1c\\x7f\u{a0}\u{3000}éÉßΣＡ\u{301}e漢]{0,3}",
        "([A-Za-z]{1,9} ?){0,4}",
    );

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000,
            rng_seed: RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn the_fast_paths_agree_with_the_plain_rule(text in NEARLY_TIDY) {
            let normal = Normalizer::default().normalize(text.as_bytes()).to_vec();
            prop_assert_eq!(normal, plain(&text).into_bytes());
        }
    }
}
