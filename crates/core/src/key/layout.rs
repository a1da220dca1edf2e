//! Rows of a table as objects, so that a row has the key of the JSON object with the same fields.

use super::value::{LENGTH_BYTES, TEXT};
use super::{Encoder, Value};

/// A column name as it is compared: trimmed and in lower case.
pub fn fold_name(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Turns rows with these columns into objects, with the names folded and sorted once.
#[derive(Debug, Clone)]
pub struct RowLayout {
    /// The member name and the position of each column, sorted by name.
    columns: Vec<(String, usize)>,
    /// The prefix of each of `columns`, unless the name is too long for one.
    prefixes: Vec<Option<TextPrefix>>,
}

/// A column as the table names it. The order of the fields is the order of sorting.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Column<'a> {
    folded: String,
    position: usize,
    name: &'a str,
}

impl RowLayout {
    /// Takes each column's position and name. Names that differ only in case keep their spelling.
    pub fn new<'a>(columns: impl IntoIterator<Item = (usize, &'a str)>) -> Self {
        let mut columns: Vec<_> = columns
            .into_iter()
            .map(|(position, name)| Column {
                folded: fold_name(name),
                position,
                name,
            })
            .collect();
        columns.sort();

        let mut members = Vec::with_capacity(columns.len());
        for namesakes in columns.chunk_by(|one, other| one.folded == other.folded) {
            for (nth, column) in namesakes.iter().enumerate() {
                members.push((member_name(namesakes, nth), column.position));
            }
        }
        members.sort();
        let prefixes = members.iter().map(|(name, _)| TextPrefix::new(name));
        Self {
            prefixes: prefixes.collect(),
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
        self.encode_with(|position| cells[position], encoder);
    }

    /// Writes the row whose cell at each position `cell` gives.
    #[inline(always)]
    pub fn encode_with<'a>(&self, cell: impl Fn(usize) -> Value<'a>, encoder: &mut Encoder) {
        let object = encoder.open_object();
        for ((name, position), prefix) in self.columns.iter().zip(&self.prefixes) {
            match (cell(*position), prefix) {
                (Value::Null, _) => {}
                (Value::Text(text), Some(prefix)) => prefix.write_with(text, &mut encoder.bytes),
                (value, _) => {
                    encoder.sized(name.as_bytes());
                    encoder.value(value);
                }
            }
        }
        encoder.close(object);
    }
}

/// The name in the object of the `nth` of `namesakes`: columns whose names fold to the same text.
fn member_name(namesakes: &[Column], nth: usize) -> String {
    let Column { folded, name, .. } = &namesakes[nth];
    if namesakes.len() == 1 {
        return folded.clone();
    }
    // From the nearest back, so that a thousand unnamed columns each find a twin at once.
    let mut earlier = namesakes[..nth].iter().rev();
    if earlier.any(|column| column.name == *name) {
        // Without its number, a value could move between two unnamed columns unnoticed.
        return format!("{name}\0{nth}");
    }
    name.to_string()
}

/// The size of a [`TextPrefix`] with its padding. A copy of this fixed size needs no call.
const PADDED_PREFIX: usize = 32;

/// The bytes of a member that come before the length of its text: the name, and the tag of a text.
#[derive(Debug, Clone)]
struct TextPrefix {
    padded: [u8; PADDED_PREFIX],
    length: usize,
}

impl TextPrefix {
    /// The prefix for `name`, or `None` if the padding would have no room for the text's length.
    fn new(name: &str) -> Option<Self> {
        let mut encoder = Encoder::default();
        encoder.sized(name.as_bytes());
        encoder.bytes.push(TEXT);
        let length = encoder.size();
        if length + LENGTH_BYTES > PADDED_PREFIX {
            return None;
        }
        let mut padded = [0; PADDED_PREFIX];
        padded[..length].copy_from_slice(&encoder.bytes);
        Some(Self { padded, length })
    }

    /// Appends the whole member: the prefix, the length of `text`, and `text`.
    #[inline(always)]
    fn write_with(&self, text: &[u8], out: &mut Vec<u8>) {
        let length_start = out.len() + self.length;
        let text_start = length_start + LENGTH_BYTES;
        out.extend_from_slice(&self.padded);
        out[length_start..text_start].copy_from_slice(&(text.len() as u32).to_le_bytes());
        out.truncate(text_start);
        out.extend_from_slice(text);
    }
}
