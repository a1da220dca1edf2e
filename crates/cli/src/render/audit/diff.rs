//! Two texts with the words that differ marked.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::render::printable;

/// The words kept on each side of a difference.
const CONTEXT: usize = 25;
/// The most bytes shown of one side.
const MOST_BYTES: usize = 1500;
/// Only this many words are compared, since the time grows with their square.
const MOST_WORDS: usize = 2000;

/// Some words, fit to show.
pub(super) struct Piece {
    pub(super) text: String,
    pub(super) differs: bool,
}

#[derive(Default)]
struct Side {
    pieces: Vec<Piece>,
    bytes: usize,
}

impl Side {
    fn push(&mut self, words: &[&str], differs: bool) {
        let mut text = match words.len() {
            0 => return,
            _ if self.bytes > MOST_BYTES => return,
            count if count > 3 * CONTEXT && !differs => {
                [&words[..CONTEXT], &["[…] "], &words[count - CONTEXT..]]
                    .concat()
                    .concat()
            }
            _ => words.concat(),
        };
        text = printable(&text.replace(['\n', '\r', '\t'], " "));
        let room = MOST_BYTES - self.bytes;
        self.bytes += text.len() + 16;
        if self.bytes > MOST_BYTES {
            text.truncate(text.floor_char_boundary(room));
            text += " […]";
        }
        // The space after the last word is no part of a difference.
        let space = text
            .split_off(text.len() - usize::from(differs && text.len() > 1 && text.ends_with(' ')));
        self.pieces.push(Piece { text, differs });
        self.pieces.extend((!space.is_empty()).then_some(Piece {
            text: space,
            differs: false,
        }));
    }
}

/// Each with the space after it. A character of a script with no spaces is a word.
fn words(text: &str) -> Vec<&str> {
    text.split_inclusive(|sign: char| {
        sign.is_whitespace() || ('\u{2E80}'..='\u{9FFF}').contains(&sign)
    })
    .take(MOST_WORDS)
    .collect()
}

pub(super) fn marked(texts: [&str; 2]) -> [Vec<Piece>; 2] {
    let (words, mut sides) = (texts.map(words), <[Side; 2]>::default());
    let bare = words
        .each_ref()
        .map(|words| words.iter().map(|word| word.trim_end()).collect::<Vec<_>>());
    for step in capture_diff_slices(Algorithm::Myers, &bare[0], &bare[1]) {
        let (tag, old, new) = step.as_tag_tuple();
        sides[0].push(&words[0][old], tag != DiffTag::Equal);
        sides[1].push(&words[1][new], tag != DiffTag::Equal);
    }
    for (side, words) in sides.iter_mut().zip(&words) {
        side.push(
            if words.len() == MOST_WORDS {
                &["[…]"]
            } else {
                &[]
            },
            false,
        );
    }
    sides.map(|side| side.pieces)
}
