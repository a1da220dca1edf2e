//! Two texts with the words that differ marked.

use std::ops::RangeInclusive;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::on_one_line;

/// The words kept on each side of a difference.
const CONTEXT: usize = 25;
/// A longer run of words that both texts have loses its middle.
const MOST_EQUAL_WORDS: usize = 3 * CONTEXT;
/// The most bytes shown of one text.
const MOST_BYTES: usize = 1500;
/// What a piece's markup is taken to add to its bytes.
const MARKUP_BYTES: usize = 16;
/// Only this many words are compared, since the time grows with their square.
const MOST_WORDS: usize = 2000;
/// Chinese and Japanese, which are written with no spaces.
const UNSPACED_SCRIPTS: RangeInclusive<char> = '\u{2E80}'..='\u{9FFF}';

/// Some words, fit to show.
pub(super) struct Piece {
    pub(super) text: String,
    pub(super) differs: bool,
}

/// The pieces of both texts.
pub(super) struct Marked {
    pub(super) left: Vec<Piece>,
    pub(super) right: Vec<Piece>,
}

pub(super) fn mark(left: &str, right: &str) -> Marked {
    let left_words = words(left);
    let right_words = words(right);
    let steps = capture_diff_slices(
        Algorithm::Myers,
        &without_spaces(&left_words),
        &without_spaces(&right_words),
    );

    let mut left = Pieces::default();
    let mut right = Pieces::default();
    for step in steps {
        let differs = step.tag() != DiffTag::Equal;
        left.push(&left_words[step.old_range()], differs);
        right.push(&right_words[step.new_range()], differs);
    }
    Marked {
        left: left.finish(left_words.len()),
        right: right.finish(right_words.len()),
    }
}

/// The first words of `text`, each with the space after it. In a script with no spaces, each
/// character is a word.
fn words(text: &str) -> Vec<&str> {
    let ends_a_word = |sign: char| sign.is_whitespace() || UNSPACED_SCRIPTS.contains(&sign);
    text.split_inclusive(ends_a_word).take(MOST_WORDS).collect()
}

fn without_spaces<'a>(words: &[&'a str]) -> Vec<&'a str> {
    words.iter().map(|word| word.trim_end()).collect()
}

/// The pieces of one text, up to [`MOST_BYTES`].
#[derive(Default)]
struct Pieces {
    pieces: Vec<Piece>,
    bytes: usize,
}

impl Pieces {
    fn push(&mut self, words: &[&str], differs: bool) {
        if words.is_empty() || self.bytes > MOST_BYTES {
            return;
        }
        let text = if differs {
            words.concat()
        } else {
            abridged(words)
        };
        let mut text = self.cut_to_fit(on_one_line(&text));

        // The space after the last word is no part of a difference.
        let ends_in_space = differs && text.len() > 1 && text.ends_with(' ');
        if ends_in_space {
            text.pop();
        }
        self.pieces.push(Piece { text, differs });
        if ends_in_space {
            self.pieces.push(Piece {
                text: " ".into(),
                differs: false,
            });
        }
    }

    /// Counts the bytes of `text`, and cuts it if they are too many.
    fn cut_to_fit(&mut self, mut text: String) -> String {
        let room = MOST_BYTES - self.bytes;
        self.bytes += text.len() + MARKUP_BYTES;
        if self.bytes > MOST_BYTES {
            text.truncate(text.floor_char_boundary(room));
            text += " […]";
        }
        text
    }

    /// Ends with a mark if the text may go on past the words that were compared.
    fn finish(mut self, compared_words: usize) -> Vec<Piece> {
        if compared_words == MOST_WORDS {
            self.push(&["[…]"], false);
        }
        self.pieces
    }
}

/// Words that both texts have, without the middle of a long run.
fn abridged(words: &[&str]) -> String {
    if words.len() <= MOST_EQUAL_WORDS {
        return words.concat();
    }
    let start = words[..CONTEXT].concat();
    let end = words[words.len() - CONTEXT..].concat();
    format!("{start}[…] {end}")
}
