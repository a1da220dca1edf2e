//! The key of a rewritten value that is too large to build.
//!
//! Normalising turns `1e+399` into 400 digits, so a list can grow to many times its size. Its
//! encoding is then hashed piece by piece, which gives the same key.

use twox_hash::XxHash3_128;

use super::value::{HEAD, LENGTH_BYTES, LIST, NULL, OBJECT, TEXT};
use super::{Key, Matcher, Matching, Value, View};

/// The key that `value`, a list or an object, has once `matcher` has rewritten its scalars.
pub(super) fn key(matcher: &mut Matcher, value: Value, matching: Matching) -> Key {
    let mut stream = Stream {
        matcher,
        matching,
        lengths: Vec::new(),
        hasher: XxHash3_128::new(),
    };
    stream.measure(value);
    // Hashing pops the lengths, and needs the first one first.
    stream.lengths.reverse();
    stream.hash_all(None, value);
    Key(stream.hasher.finish_128())
}

/// The state of two walks over a value: one that measures it, and one that hashes it.
struct Stream<'a> {
    matcher: &'a mut Matcher,
    matching: Matching,
    /// The body length of each list and object, which is hashed before the body.
    lengths: Vec<u32>,
    hasher: XxHash3_128,
}

impl Stream<'_> {
    /// Notes the lengths in the order in which their values open, and returns the encoded size of
    /// `value`, or `None` if the value becomes null.
    fn measure(&mut self, value: Value) -> Option<usize> {
        let position = self.lengths.len();
        let mut body = 0;
        match value.view() {
            View::Null => return None,
            View::Text(text) => {
                let Value::Text(text) = self.matcher.scalar(text, self.matching) else {
                    return None;
                };
                return Some(HEAD + text.len());
            }
            View::List(items) => {
                self.lengths.push(0);
                for item in items {
                    body += self.measure(item).unwrap_or(HEAD);
                }
            }
            View::Object(members) => {
                self.lengths.push(0);
                for (name, member) in members {
                    if let Some(size) = self.measure(member) {
                        body += LENGTH_BYTES + name.len() + size;
                    }
                }
            }
        }
        self.lengths[position] = body as u32;
        Some(HEAD + body)
    }

    /// Hashes a scalar, or the head of a list or an object. A member of an object has a `name`.
    fn hash_own(&mut self, name: Option<&[u8]>, value: Value) {
        let value = match value {
            Value::Text(text) => self.matcher.scalar(text, self.matching),
            other => other,
        };
        if let Some(name) = name {
            if value == Value::Null {
                return;
            }
            self.hasher.write(&(name.len() as u32).to_le_bytes());
            self.hasher.write(name);
        }
        let (tag, length) = match value.view() {
            View::Null => (NULL, 0),
            View::Text(text) => (TEXT, text.len() as u32),
            View::List(_) => (LIST, self.lengths.pop().expect("a length for each list")),
            View::Object(_) => (
                OBJECT,
                self.lengths.pop().expect("a length for each object"),
            ),
        };
        self.hasher.write(&[tag]);
        self.hasher.write(&length.to_le_bytes());
        if let Value::Text(text) = value {
            self.hasher.write(text);
        }
    }

    /// Hashes `value` and all that it holds.
    fn hash_all(&mut self, name: Option<&[u8]>, value: Value) {
        self.hash_own(name, value);
        match value.view() {
            View::Null | View::Text(_) => {}
            View::List(items) => {
                for item in items {
                    self.hash_all(None, item);
                }
            }
            View::Object(members) => {
                for (name, member) in members {
                    self.hash_all(Some(name), member);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::Encoder;

    #[test]
    fn the_key_is_that_of_the_value_built_whole() {
        let mut encoder = Encoder::default();
        let object = encoder.open_object();
        for (name, text) in [("b", "  "), ("a", "1e+399"), ("c", "Red  Fox")] {
            encoder.name(name.as_bytes());
            encoder.value(Value::Text(text.as_bytes()));
        }
        encoder.name(b"list");
        let list = encoder.open_list();
        for text in ["", "12.0", "HTTP://Example.com:80/#top"] {
            let inner = encoder.open_list();
            encoder.value(Value::Text(text.as_bytes()));
            encoder.value(Value::Null);
            encoder.close(inner);
        }
        encoder.close(list);
        encoder.close(object);

        let mut matcher = Matcher::default();
        let value = encoder.finish();
        for matching in [Matching::Normalized, Matching::Url] {
            let streamed = key(&mut matcher, value, matching);
            assert_eq!(streamed, matcher.key(value, matching));
        }
    }
}
