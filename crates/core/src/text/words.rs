//! The words of a normalised text: runs of letters, marks and digits. In scripts that are written
//! without spaces, each character is a word.

use std::ops::Range;

use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, Script};

use super::Runs;
use crate::key::{Key, Matcher, Matching, Value, may_be_number_or_time};
use crate::mix::mix;

/// The characters that words are made of.
const IN_WORDS: GeneralCategoryGroup = GeneralCategoryGroup::Letter
    .union(GeneralCategoryGroup::Mark)
    .union(GeneralCategoryGroup::Number);
/// The scripts that are written without spaces.
const UNSPACED: [Script; 7] = [
    Script::Han,
    Script::Hiragana,
    Script::Katakana,
    Script::Thai,
    Script::Lao,
    Script::Khmer,
    Script::Myanmar,
];
/// The start of Thai. No character before it is in an unspaced script, which spares a lookup.
const FIRST_UNSPACED: char = '\u{E00}';
/// The joiner for [`Runs::find`] that adds nothing to the letters.
const NO_JOINER: u8 = b'a';

/// Finds words, and keeps its buffers between calls.
#[derive(Default)]
pub struct Words {
    pub(super) matcher: Matcher,
    runs: Runs,
}

/// The part that a character plays in words.
#[derive(PartialEq)]
enum Role {
    /// The character joins its neighbours in a word.
    PartOfWord,
    /// The character is a word by itself.
    WholeWord,
    /// The character is in no word.
    Separator,
}

fn role_of(character: char, follows_word: bool) -> Role {
    let category = CodePointMapData::<GeneralCategory>::new().get(character);
    if !IN_WORDS.contains(category) {
        Role::Separator
    } else if is_unspaced(character) {
        Role::WholeWord
    } else if !follows_word && GeneralCategoryGroup::Mark.contains(category) {
        // Many emoji end with a mark, which must not become their one word.
        Role::Separator
    } else {
        Role::PartOfWord
    }
}

fn is_unspaced(character: char) -> bool {
    character >= FIRST_UNSPACED
        && UNSPACED.contains(&CodePointMapData::<Script>::new().get(character))
}

/// Cuts a run that is not ASCII into words. Bytes that are not UTF-8 count as letters.
fn split_run(text: &[u8], run: Range<usize>, visit: &mut impl FnMut(&[u8], Range<usize>)) {
    let mut word_start = run.start;
    let mut at = run.start;
    for piece in text[run.clone()].utf8_chunks() {
        for character in piece.valid().chars() {
            let follows_word = word_start < at;
            let role = role_of(character, follows_word);
            let next = at + character.len_utf8();
            if role != Role::PartOfWord {
                if follows_word {
                    visit(text, word_start..at);
                }
                if role == Role::WholeWord {
                    visit(text, at..next);
                }
                word_start = next;
            }
            at = next;
        }
        at += piece.invalid().len();
    }
    if word_start < run.end {
        visit(text, word_start..run.end);
    }
}

/// The hash of the `word` of `text`, which must be padded.
///
/// No word has a zero byte, so words of up to eight bytes never collide.
#[inline(always)]
fn hash(text: &[u8], word: Range<usize>) -> u64 {
    if word.len() > size_of::<u128>() {
        return Key::of(&text[word]).low();
    }
    let loaded = u128::from_le_bytes(*text[word.start..].first_chunk().expect("padding"));
    let bits_past_word = u128::BITS as usize - 8 * word.len();
    let bytes = loaded & (u128::MAX >> bits_past_word);
    let low = bytes as u64;
    let high = (bytes >> 64) as u64;
    mix(low ^ mix(high))
}

impl Words {
    /// Gives `visit` each word of each scalar, as a range of a padded text.
    #[inline(always)]
    fn visit(&mut self, value: Value, mut visit: impl FnMut(&[u8], Range<usize>)) {
        value.all_texts(&mut |text| {
            // ASCII needs only lowering, unless the whole of it is a number or a time.
            let is_ascii = text.is_ascii();
            let is_plain = is_ascii && !may_be_number_or_time(text.trim_ascii_start());
            let normal = if is_plain {
                Value::Text(text)
            } else {
                self.matcher.scalar(text, Matching::Normalized)
            };
            let Value::Text(normal) = normal else {
                return true;
            };
            self.runs.find(normal, NO_JOINER);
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
