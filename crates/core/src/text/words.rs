//! The words of a normalised text: runs of letters, marks and digits. In scripts that are written
//! without spaces, each character is a word.

use std::ops::Range;

use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, Script};

use super::Runs;
use crate::key::{Key, Matcher, Matching, Value, mix};

/// Finds words, and keeps its buffers between calls.
#[derive(Default)]
pub struct Words {
    pub(super) matcher: Matcher,
    runs: Runs,
}

/// Whether a character is a word by itself, or `None` if it is in no word.
fn stands_alone(sign: char, follows_word: bool) -> Option<bool> {
    const IN_WORDS: GeneralCategoryGroup = GeneralCategoryGroup::Letter
        .union(GeneralCategoryGroup::Mark)
        .union(GeneralCategoryGroup::Number);
    const UNSPACED: [Script; 7] = [
        Script::Han,
        Script::Hiragana,
        Script::Katakana,
        Script::Thai,
        Script::Lao,
        Script::Khmer,
        Script::Myanmar,
    ];
    let is_unspaced =
        || sign >= '\u{E00}' && UNSPACED.contains(&CodePointMapData::<Script>::new().get(sign));
    let category = CodePointMapData::<GeneralCategory>::new().get(sign);
    // Many emoji end with a mark, which must not become their one word.
    let is_loose = !follows_word && GeneralCategoryGroup::Mark.contains(category) && !is_unspaced();
    (IN_WORDS.contains(category) && !is_loose).then(is_unspaced)
}

/// Cuts a run that is not ASCII into words. Bytes that are not UTF-8 count as letters.
fn split_run(text: &[u8], run: Range<usize>, visit: &mut impl FnMut(&[u8], Range<usize>)) {
    let (mut start, mut at) = (run.start, run.start);
    for piece in text[run.clone()].utf8_chunks() {
        for sign in piece.valid().chars() {
            let (kind, next) = (stands_alone(sign, start < at), at + sign.len_utf8());
            if kind != Some(false) {
                (start < at).then(|| visit(text, start..at));
                kind.is_some().then(|| visit(text, at..next));
                start = next;
            }
            at = next;
        }
        at += piece.invalid().len();
    }
    (start < run.end).then(|| visit(text, start..run.end));
}

/// No word has a zero byte, so words of up to eight bytes never collide. `text` must be padded.
#[inline(always)]
fn hash(text: &[u8], word: Range<usize>) -> u64 {
    if word.len() > 16 {
        return Key::of(&text[word]).to_bits() as u64;
    }
    let bytes = u128::from_le_bytes(*text[word.start..].first_chunk().expect("padding"));
    let bytes = bytes & (u128::MAX >> (128 - 8 * word.len()));
    mix(bytes as u64 ^ mix((bytes >> 64) as u64))
}

impl Words {
    /// Gives `visit` each word of each scalar, as a range of a padded text.
    #[inline(always)]
    fn visit(&mut self, value: Value, mut visit: impl FnMut(&[u8], Range<usize>)) {
        value.all_texts(&mut |text| {
            // ASCII needs only lowering, unless the whole of it is a number or a time.
            let is_ascii = text.is_ascii();
            let is_plain =
                is_ascii && !matches!(text.trim_ascii_start().first(), Some(b'0'..=b'9' | b'-'));
            let normal = if is_plain {
                Value::Text(text)
            } else {
                self.matcher.scalar(text, Matching::Normalized)
            };
            let Value::Text(normal) = normal else {
                return true;
            };
            self.runs.find(normal, b'a');
            let lowered = self.runs.lowered();
            for run in self.runs.iter() {
                if is_ascii || lowered[run.clone()].is_ascii() {
                    visit(lowered, run);
                } else {
                    split_run(lowered, run, &mut visit);
                }
            }
            true
        });
    }

    /// Puts the hash of each word in `hashes`.
    pub fn hashes(&mut self, value: Value, hashes: &mut Vec<u64>) {
        hashes.clear();
        self.visit(value, |text, word| hashes.push(hash(text, word)));
    }

    /// Puts the words in `joined`, with one space between them.
    pub fn join(&mut self, value: Value, joined: &mut Vec<u8>) {
        joined.clear();
        self.visit(value, |text, word| {
            joined.extend_from_slice(&text[word]);
            joined.push(b' ');
        });
        joined.pop();
    }
}
