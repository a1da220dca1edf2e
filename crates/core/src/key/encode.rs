//! The writing side of the encoding. Everything is length-prefixed, so no two values share bytes.

use std::ops::Range;

use super::value::{HEAD, LIST, NULL, OBJECT, TEXT, Value, split_sized, tag_of};

/// Builds one [`Value`] from a walk over its parts. A value must stay under 4 GiB.
#[derive(Default)]
pub struct Encoder {
    pub(super) bytes: Vec<u8>,
    /// Where in `bytes` the members of the open objects lie. An end is known only on closing.
    members: Vec<Range<usize>>,
    /// Room to put the members of an object in order.
    spare: Vec<u8>,
}

/// A list or an object that must still be closed.
#[must_use]
pub struct Open {
    /// The position of the value's tag in the encoder's bytes.
    start: usize,
    /// The position of the value's first member among the encoder's members.
    first_member: usize,
}

impl Encoder {
    /// Forgets the last value and keeps the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.members.clear();
    }

    /// The value that was written since [`clear`](Self::clear).
    #[inline]
    pub fn finish(&self) -> Value<'_> {
        let (value, _) = Value::split_off(&self.bytes);
        value
    }

    /// The bytes written so far.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Writes a complete value.
    #[inline]
    pub fn value(&mut self, value: Value) {
        match value {
            Value::Null => self.bytes.extend_from_slice(&empty_head(NULL)),
            Value::Text(text) => {
                self.bytes.push(TEXT);
                self.sized(text);
            }
            Value::Nested(encoded) => self.bytes.extend_from_slice(encoded),
        }
    }

    /// Starts a list. Its items follow.
    #[inline]
    pub fn open_list(&mut self) -> Open {
        self.open(LIST)
    }

    /// Starts an object. Its members follow, each a [`name`](Self::name) and a value.
    #[inline]
    pub fn open_object(&mut self) -> Open {
        self.open(OBJECT)
    }

    /// Starts a member of the innermost open object.
    #[inline]
    pub fn name(&mut self, name: &[u8]) {
        self.members.push(self.bytes.len()..0);
        self.sized(name);
    }

    /// Ends a list or an object.
    #[inline]
    pub fn close(&mut self, open: Open) {
        if self.members.len() > open.first_member {
            self.order_members(&open);
        }
        let body_start = open.start + HEAD;
        let length = (self.bytes.len() - body_start) as u32;
        self.bytes[open.start + 1..body_start].copy_from_slice(&length.to_le_bytes());
    }

    #[inline]
    fn open(&mut self, tag: u8) -> Open {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&empty_head(tag));
        Open {
            start,
            first_member: self.members.len(),
        }
    }

    /// Writes the length of `bytes`, and then `bytes`.
    #[inline]
    pub(super) fn sized(&mut self, bytes: &[u8]) {
        self.bytes
            .extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        self.bytes.extend_from_slice(bytes);
    }

    /// Sorts an object's members by name and leaves out the null ones, which equal absent ones.
    fn order_members(&mut self, open: &Open) {
        let members = &mut self.members[open.first_member..];
        let mut end = self.bytes.len();
        for member in members.iter_mut().rev() {
            member.end = end;
            end = member.start;
        }
        let name_of = |member: &Range<usize>| {
            let (name, _) = split_sized(&self.bytes[member.clone()]);
            name
        };
        let is_null = |member: &Range<usize>| {
            let (_, value) = split_sized(&self.bytes[member.clone()]);
            tag_of(value) == NULL
        };
        if !members.is_sorted_by_key(name_of) || members.iter().any(is_null) {
            members.sort_by_key(name_of);
            self.spare.clear();
            for member in members.iter().filter(|member| !is_null(member)) {
                self.spare.extend_from_slice(&self.bytes[member.clone()]);
            }
            self.bytes.truncate(open.start + HEAD);
            self.bytes.extend_from_slice(&self.spare);
        }
        self.members.truncate(open.first_member);
    }
}

/// The head of a value that has no body, or none yet: its tag and a length of zero.
#[inline(always)]
fn empty_head(tag: u8) -> [u8; HEAD] {
    [tag, 0, 0, 0, 0]
}
