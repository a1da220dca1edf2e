//! A value of any format, and the reading side of its encoding.

use super::{Encoder, Key};

// The tags. No UTF-8 text starts with one, so text is never mistaken for an encoded value.
pub(super) const NULL: u8 = 0xFB;
pub(super) const TEXT: u8 = 0xFC;
pub(super) const LIST: u8 = 0xFD;
pub(super) const OBJECT: u8 = 0xFE;
/// The size of a length, which is a little-endian `u32`.
pub(super) const LENGTH_BYTES: usize = size_of::<u32>();
/// The size of what comes before the body of a value: a tag and a length.
pub(super) const HEAD: usize = 1 + LENGTH_BYTES;

/// A cell, a field or a whole row, whatever format it came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value<'a> {
    /// A null, an absent JSON key or an empty CSV cell.
    Null,
    /// Any scalar, as its text.
    Text(&'a [u8]),
    /// A list or an object, as an [`Encoder`] wrote it.
    Nested(&'a [u8]),
}

/// The outermost level of a [`Value`].
pub enum View<'a> {
    /// No value.
    Null,
    /// A scalar.
    Text(&'a [u8]),
    /// The items of a list.
    List(Items<'a>),
    /// The members of an object that are not null, sorted by name.
    Object(Members<'a>),
}

impl<'a> Value<'a> {
    /// The value that `encoded` starts with, and the bytes after it.
    #[inline]
    pub(super) fn split_off(encoded: &'a [u8]) -> (Self, &'a [u8]) {
        let (body, rest) = split_sized(&encoded[1..]);
        match tag_of(encoded) {
            NULL => (Self::Null, rest),
            TEXT => (Self::Text(body), rest),
            _ => (Self::Nested(&encoded[..HEAD + body.len()]), rest),
        }
    }

    /// The key of exactly this value.
    ///
    /// A scalar is hashed as it lies, unless it is binary data that could pass for an encoding.
    #[inline(always)]
    pub fn key(self) -> Key {
        match self {
            Self::Text(bytes) if !looks_encoded(bytes) => Key::hash(bytes),
            Self::Nested(encoded) => Key::hash(encoded),
            _ => self.key_with_tag(),
        }
    }

    #[cold]
    fn key_with_tag(self) -> Key {
        let mut encoder = Encoder::default();
        encoder.value(self);
        Key::hash(&encoder.bytes)
    }

    /// Opens the outermost level.
    #[inline]
    pub fn view(self) -> View<'a> {
        match self {
            Self::Null => View::Null,
            Self::Text(text) => View::Text(text),
            Self::Nested(encoded) => {
                let rest = &encoded[HEAD..];
                if tag_of(encoded) == LIST {
                    View::List(Items { rest })
                } else {
                    View::Object(Members { rest })
                }
            }
        }
    }

    /// Whether the value holds nothing but nulls and white space. Such a row has no key.
    #[inline]
    pub fn is_blank(self) -> bool {
        match self {
            Self::Text([b'!'..=b'~', ..]) => false,
            _ => self.all_texts(&mut is_blank_text),
        }
    }

    /// Visits each scalar in order, for as long as `visit` says true.
    pub fn all_texts(self, visit: &mut impl FnMut(&'a [u8]) -> bool) -> bool {
        match self.view() {
            View::Null => true,
            View::Text(text) => visit(text),
            View::List(mut items) => items.all(|item| item.all_texts(visit)),
            View::Object(mut members) => members.all(|(_, value)| value.all_texts(visit)),
        }
    }
}

/// The tag of the value that `encoded` starts with.
#[inline(always)]
pub(super) fn tag_of(encoded: &[u8]) -> u8 {
    encoded[0]
}

/// Whether `bytes` are a tag, a length and a body of that length.
#[inline(always)]
fn looks_encoded(bytes: &[u8]) -> bool {
    let Some(([tag, length @ ..], body)) = bytes.split_first_chunk::<HEAD>() else {
        return false;
    };
    u32::from_le_bytes(*length) as usize == body.len() && *tag >= NULL
}

fn is_blank_text(text: &[u8]) -> bool {
    let mut rest = text.trim_ascii_start();
    while !rest.is_empty() {
        match first_character(rest) {
            Some(first) if first.is_whitespace() => rest = &rest[first.len_utf8()..],
            _ => return false,
        }
    }
    true
}

/// The character that `text` starts with, if it starts with UTF-8. The rest is not validated.
fn first_character(text: &[u8]) -> Option<char> {
    let start = &text[..text.len().min(char::MAX_LEN_UTF8)];
    start.utf8_chunks().next()?.valid().chars().next()
}

/// Reads a 32-bit length and splits off that many bytes.
#[inline]
pub(super) fn split_sized(bytes: &[u8]) -> (&[u8], &[u8]) {
    let (length, rest) = bytes
        .split_first_chunk()
        .expect("a length written by the encoder");
    rest.split_at(u32::from_le_bytes(*length) as usize)
}

/// The items of a list.
pub struct Items<'a> {
    rest: &'a [u8],
}

impl<'a> Iterator for Items<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let (item, rest) = Value::split_off(self.rest);
        self.rest = rest;
        Some(item)
    }
}

/// The names and values of an object.
#[derive(Clone)]
pub struct Members<'a> {
    rest: &'a [u8],
}

impl<'a> Iterator for Members<'a> {
    type Item = (&'a [u8], Value<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        let (name, after_name) = split_sized(self.rest);
        let (value, rest) = Value::split_off(after_name);
        self.rest = rest;
        Some((name, value))
    }
}

/// The value for people to read: scalars as they are, lists in brackets and objects in braces.
impl std::fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let comma = |position| if position == 0 { "" } else { ", " };
        match self.view() {
            View::Null => Ok(()),
            View::Text(text) => f.write_str(&String::from_utf8_lossy(text)),
            View::List(items) => {
                f.write_str("[")?;
                for (position, item) in items.enumerate() {
                    write!(f, "{}{item}", comma(position))?;
                }
                f.write_str("]")
            }
            View::Object(members) => {
                f.write_str("{")?;
                for (position, (name, value)) in members.enumerate() {
                    write!(f, "{}{}: {value}", comma(position), Value::Text(name))?;
                }
                f.write_str("}")
            }
        }
    }
}
