//! From one JSON value to a [`Value`].

use jiter::{Jiter, JiterError, Peek};

use super::{Parsed, Problem, too_deep};
use crate::key::{Encoder, Value, number};
use crate::read::arena::keep;
use crate::read::{Form, MAX_NESTING, MAX_ROW_BYTES, MIB, Rows};

/// Decoded, a row's lists and objects may take this many times the row's length. An item takes five
/// bytes and its text, so only numbers such as `1e399`, which are written out in full, need more.
pub(super) const DECODED_GROWTH: usize = 4;
/// What a row's lists and objects may take on top of that multiple.
pub(super) const DECODED_ALLOWANCE: usize = 32 * MIB;
/// What a row's lists and objects may take at most.
pub(super) const MOST_DECODED_BYTES: usize = 2 * MAX_ROW_BYTES;

/// Decodes the values of one row after another.
#[derive(Default)]
pub(super) struct ValueDecoder {
    /// The text of the last number that had to be written out.
    number: Vec<u8>,
    /// How many more bytes the lists and objects of the current row may take.
    room: usize,
}

impl ValueDecoder {
    #[inline]
    pub(super) fn begin_row(&mut self, row: &[u8]) {
        self.room = (DECODED_GROWTH * row.len() + DECODED_ALLOWANCE).min(MOST_DECODED_BYTES);
    }

    /// Reads the next value if it is `needed`. Otherwise skips it, and gives null.
    #[inline]
    pub(super) fn read_if<'a>(
        &mut self,
        needed: bool,
        json: &mut Jiter,
        row: &'a [u8],
        rows: &mut Rows<'a>,
    ) -> Parsed<Value<'a>> {
        if needed {
            return self.read(json, row, rows);
        }
        json.next_skip()?;
        Ok(Value::Null)
    }

    /// Reads the next value of `json`, which parses a part of `row`.
    #[inline]
    pub(super) fn read<'a>(
        &mut self,
        json: &mut Jiter,
        row: &'a [u8],
        rows: &mut Rows<'a>,
    ) -> Parsed<Value<'a>> {
        let peek = json.peek()?;
        if peek == Peek::Array || peek == Peek::Object {
            if Form::of(rows.reading.selectors) == Form::NestedText {
                let start = json.current_index();
                json.known_skip(peek)?;
                return Ok(Value::Text(lend(json.slice_to_current(start), row, rows)));
            }
            rows.encoder.clear();
            self.encode(json, peek, &mut rows.encoder, 0)?;
            self.room = self.room.saturating_sub(rows.encoder.size());
            return Ok(keep(rows.encoder.finish(), rows.arena));
        }
        let text = self.scalar(json, peek)?;
        Ok(text.map_or(Value::Null, |text| Value::Text(lend(text, row, rows))))
    }

    /// The text by which the next scalar is compared. `None` for null.
    #[inline]
    fn scalar<'s>(
        &'s mut self,
        json: &'s mut Jiter,
        peek: Peek,
    ) -> Result<Option<&'s [u8]>, JiterError> {
        let text: &[u8] = match peek {
            Peek::String => json.known_str()?.as_bytes(),
            Peek::Null => {
                json.known_null()?;
                return Ok(None);
            }
            Peek::True | Peek::False if json.known_bool(peek)? => b"true",
            Peek::True | Peek::False => b"false",
            _ => match json.known_number_bytes(peek)? {
                b"Infinity" => b"inf",
                b"-Infinity" => b"-inf",
                digits if digits.iter().all(u8::is_ascii_digit) => digits,
                written => {
                    self.number.clear();
                    if number::write_decimal(written, &mut self.number) {
                        &self.number
                    } else {
                        written
                    }
                }
            },
        };
        Ok(Some(text))
    }

    /// Writes the next value, which lies inside `depth` others, to `encoder`.
    fn encode(
        &mut self,
        json: &mut Jiter,
        peek: Peek,
        encoder: &mut Encoder,
        depth: usize,
    ) -> Parsed<()> {
        if encoder.size() > self.room {
            return Err(Problem::TooLarge);
        }
        match peek {
            Peek::Array | Peek::Object if depth >= MAX_NESTING => return Err(too_deep(json).into()),
            Peek::Array => {
                let list = encoder.open_list();
                let mut item = json.known_array()?;
                while let Some(peek) = item {
                    self.encode(json, peek, encoder, depth + 1)?;
                    item = json.array_step()?;
                }
                encoder.close(list);
            }
            Peek::Object => {
                let object = encoder.open_object();
                let mut key = json.next_object()?.map(str::as_bytes);
                while let Some(name) = key {
                    encoder.name(name);
                    let peek = json.peek()?;
                    self.encode(json, peek, encoder, depth + 1)?;
                    key = json.next_key()?.map(str::as_bytes);
                }
                encoder.close(object);
            }
            _ => encoder.value(self.scalar(json, peek)?.map_or(Value::Null, Value::Text)),
        }
        Ok(())
    }
}

/// `text` itself if it lies in the row, as a string without escapes does, or else a copy.
#[inline]
pub(super) fn lend<'a>(text: &[u8], row: &'a [u8], rows: &Rows<'a>) -> &'a [u8] {
    let offset = text.as_ptr().addr().wrapping_sub(row.as_ptr().addr());
    row.get(offset..offset.wrapping_add(text.len()))
        .unwrap_or_else(|| rows.arena.alloc_slice_copy(text))
}
