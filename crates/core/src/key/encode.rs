//! The writing side of the encoding. Everything is length-prefixed, so no two values share bytes.

use std::ops::Range;

use super::value::{HEAD, LIST, NULL, OBJECT, TEXT, Value, split_sized};

/// Builds one [`Value`] from a walk over its parts. A value must stay under 4 GiB.
#[derive(Default)]
pub struct Encoder {
    bytes: Vec<u8>,
    /// The members of the objects that are open.
    members: Vec<Range<usize>>,
    spare: Vec<u8>,
}

/// A list or an object that must still be closed.
#[must_use]
pub struct Open {
    start: usize,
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
        Value::split_off(&self.bytes).0
    }

    /// The bytes written so far.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Writes a complete value.
    #[inline]
    pub fn value(&mut self, value: Value) {
        match value {
            Value::Null => self.bytes.extend_from_slice(&[NULL, 0, 0, 0, 0]),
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
        let length = (self.bytes.len() - open.start - HEAD) as u32;
        self.bytes[open.start + 1..open.start + HEAD].copy_from_slice(&length.to_le_bytes());
    }

    #[inline]
    fn open(&mut self, tag: u8) -> Open {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[tag, 0, 0, 0, 0]);
        Open {
            start,
            first_member: self.members.len(),
        }
    }

    #[inline]
    fn sized(&mut self, bytes: &[u8]) {
        self.bytes
            .extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        self.bytes.extend_from_slice(bytes);
    }

    /// Sorts an object's members by name and leaves out the null ones, which equal absent ones.
    fn order_members(&mut self, open: &Open) {
        let members = &mut self.members[open.first_member..];
        let mut end = self.bytes.len();
        for member in members.iter_mut().rev() {
            (member.end, end) = (end, member.start);
        }
        let parts = |member: &Range<usize>| split_sized(&self.bytes[member.clone()]);
        let is_null = |member: &Range<usize>| parts(member).1[0] == NULL;
        if !members.is_sorted_by_key(|member| parts(member).0) || members.iter().any(is_null) {
            members.sort_by_key(|member| parts(member).0);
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

/// A column name as it is compared: trimmed and in lower case.
pub fn fold_name(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Turns rows with these columns into objects, with the names folded and sorted once.
#[derive(Debug, Clone)]
pub struct RowLayout {
    columns: Vec<(String, usize)>,
    /// For each, all that comes before a text's length, if that is short.
    heads: Vec<Option<([u8; SHORT], usize)>>,
}

/// A copy of this fixed size needs no call.
const SHORT: usize = 32;

impl RowLayout {
    /// Takes each column's position and name. Names that differ only in case keep their spelling.
    pub fn new<'a>(columns: impl IntoIterator<Item = (usize, &'a str)>) -> Self {
        let mut folded: Vec<_> = columns
            .into_iter()
            .map(|(at, name)| (fold_name(name), at, name))
            .collect();
        folded.sort();
        let mut members = Vec::with_capacity(folded.len());
        for namesakes in folded.chunk_by(|a, b| a.0 == b.0) {
            members.extend(
                namesakes
                    .iter()
                    .enumerate()
                    .map(|(nth, (folded, at, name))| {
                        // Without their order, a value could move between two unnamed columns unnoticed.
                        if namesakes[..nth]
                            .iter()
                            .rev()
                            .any(|(_, _, earlier)| earlier == name)
                        {
                            return (format!("{name}\0{nth}"), *at);
                        }
                        (
                            if namesakes.len() == 1 {
                                folded.clone()
                            } else {
                                name.to_string()
                            },
                            *at,
                        )
                    }),
            );
        }
        members.sort();
        let head = |(name, _): &(String, usize)| {
            let (mut encoder, mut padded) = (Encoder::default(), [0; SHORT]);
            encoder.sized(name.as_bytes());
            encoder.bytes.push(TEXT);
            padded[..SHORT - 4]
                .get_mut(..encoder.size())?
                .copy_from_slice(&encoder.bytes);
            Some((padded, encoder.size()))
        };
        Self {
            heads: members.iter().map(head).collect(),
            columns: members,
        }
    }

    /// The name and position of each column, in the order in which they are encoded.
    pub fn columns(&self) -> &[(String, usize)] {
        &self.columns
    }

    /// Writes the row whose cells, by position, are `cells`.
    #[inline]
    pub fn encode(&self, cells: &[Value], encoder: &mut Encoder) {
        self.encode_with(|at| cells[at], encoder);
    }

    /// Writes the row whose cell at each position `cell` gives.
    #[inline(always)]
    pub fn encode_with<'a>(&self, cell: impl Fn(usize) -> Value<'a>, encoder: &mut Encoder) {
        let object = encoder.open_object();
        for ((name, at), head) in self.columns.iter().zip(&self.heads) {
            match (cell(*at), head) {
                (Value::Null, _) => {}
                (Value::Text(text), Some((head, length))) => {
                    let start = encoder.size() + length;
                    encoder.bytes.extend_from_slice(head);
                    encoder.bytes[start..start + 4]
                        .copy_from_slice(&(text.len() as u32).to_le_bytes());
                    encoder.bytes.truncate(start + 4);
                    encoder.bytes.extend_from_slice(text);
                }
                (value, _) => {
                    encoder.sized(name.as_bytes());
                    encoder.value(value);
                }
            }
        }
        encoder.close(object);
    }
}
