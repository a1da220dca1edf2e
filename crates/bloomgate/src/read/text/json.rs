//! JSON rows. Each object is read like a table row under its own header, and since most rows
//! repeat the keys of the last, the fields are resolved once for each sequence of keys.

use std::collections::HashMap;
use std::rc::Rc;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::{NOT_UTF8, is_utf8};
use crate::Result;
use crate::key::{Encoder, Value, number};
use crate::read::rows::Span;
use crate::read::select::{Form, Plan, RowKind, keep};
use crate::read::{BARE_COLUMN, MAX_COLUMNS, MAX_NESTING, MAX_ROW_BYTES, Rows};

type Parsed<T> = std::result::Result<T, Problem>;

/// Why a row cannot be read.
enum Problem {
    Json(JiterError),
    TooManyKeys,
    TooLarge,
}

impl From<JiterError> for Problem {
    fn from(error: JiterError) -> Self {
        Self::Json(error)
    }
}

/// Decoded, a row's lists and objects may take this many times the row's length. An item takes five bytes and
/// its text, so only numbers such as `1e399`, which are written out in full, need more.
const DECODED_GROWTH: usize = 4;
/// What they may take on top of that.
const DECODED_ALLOWANCE: usize = 32 << 20;
/// What they may take at most.
const MOST_DECODED_BYTES: usize = 2 * MAX_ROW_BYTES;

/// The most picks that the remembered headers of a chunk may hold between them.
const MOST_KNOWN_PICKS: usize = 1 << 18;

pub(in crate::read) fn parser(text: &[u8]) -> Jiter<'_> {
    // Python writes NaN and Infinity.
    Jiter::new(text).with_allow_inf_nan()
}

pub(super) fn is_object(text: &[u8]) -> bool {
    let mut json = parser(text);
    json.peek().is_ok_and(|peek| peek == Peek::Object)
        && json.next_skip().and_then(|()| json.finish()).is_ok()
}

/// The keys of the first rows, in order of appearance.
pub(super) fn keys<'a>(rows: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
    let mut keys = Vec::new();
    let mut known = std::collections::HashSet::new();
    for row in rows.take(100) {
        let mut json = parser(row);
        let mut key = json.next_object().map(|key| key.map(String::from));
        if key.is_err() && known.insert(BARE_COLUMN.to_string()) {
            keys.push(BARE_COLUMN.into());
        }
        while let Ok(Some(name)) = key
            && keys.len() <= MAX_COLUMNS
        {
            if known.insert(name.clone()) {
                keys.push(name);
            }
            key = json
                .next_skip()
                .and_then(|()| json.next_key().map(|key| key.map(String::from)));
        }
    }
    keys
}

pub(super) fn parse<'a>(
    text: &'a [u8],
    spans: impl Iterator<Item = Span>,
    rows: &mut Rows<'a>,
) -> Result<()> {
    let valid = is_utf8(text);
    let (form, mut reader) = (Form::of(rows.reading.selectors), RowReader::new(rows)?);
    for span in spans {
        let row = &text[span.content()];
        if row.trim_ascii_start().is_empty() {
            rows.blank += 1;
        } else if !valid && !is_utf8(row) {
            rows.reject(span, NOT_UTF8)?;
        } else if form == Form::RowText {
            rows.values[0].push(Value::Text(row));
        } else if let Err(error) = reader.read(row, rows)? {
            rows.reject(span, describe(&error))?;
        } else {
            rows.spans.push(span);
        }
    }
    Ok(())
}

pub(in crate::read) fn too_deep(json: &Jiter) -> JiterError {
    let error_type = JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded);
    JiterError {
        error_type,
        index: json.current_index(),
    }
}

fn describe(problem: &Problem) -> String {
    let error = match problem {
        Problem::Json(error) => error,
        Problem::TooManyKeys => {
            return format!("this row has more keys than the limit of {MAX_COLUMNS} columns");
        }
        Problem::TooLarge => {
            return format!(
                "with each number written out in full, this row passes the limit of {DECODED_GROWTH} times its \
                 length plus {} MiB, or {} MiB in all",
                DECODED_ALLOWANCE >> 20,
                MOST_DECODED_BYTES >> 20
            );
        }
    };
    match &error.error_type {
        JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
            format!("the JSON nests deeper than the limit of {MAX_NESTING} levels")
        }
        problem => {
            format!(
                "this row is not one JSON value: {problem} at its byte {}",
                error.index + 1
            )
        }
    }
}

struct Header {
    names: Vec<String>,
    plan: Plan,
}

struct RowReader<'a> {
    last: Rc<Header>,
    known: HashMap<Vec<&'a [u8]>, Rc<Header>>,
    bare: Plan,
    /// The keys of the row being read, once they have left those of the last.
    names: Vec<&'a [u8]>,
    cells: Vec<Value<'a>>,
    /// The bytes before, between and after the values of the last row, if it had the header of the one before.
    joints: Vec<&'a [u8]>,
    values: ValueReader,
    tape: Vec<u8>,
}

impl<'a> RowReader<'a> {
    fn new(rows: &Rows<'a>) -> Result<Self> {
        Ok(Self {
            last: Rc::new(Header {
                names: Vec::new(),
                plan: plan(rows, &[], RowKind::Nested)?,
            }),
            known: HashMap::new(),
            bare: plan(rows, &[BARE_COLUMN.into()], RowKind::Bare)?,
            names: Vec::new(),
            cells: Vec::new(),
            joints: Vec::new(),
            values: ValueReader::default(),
            tape: Vec::new(),
        })
    }

    /// The inner error is the row's; the outer one is the job's.
    fn read(&mut self, row: &'a [u8], rows: &mut Rows<'a>) -> Result<Parsed<()>> {
        if self.read_like_last(row, rows).is_some() {
            rows.push(&self.last.plan, &self.cells);
            return Ok(Ok(()));
        }
        if row.trim_ascii_start()[0] != b'{' {
            let mut json = parser(row);
            self.values.begin(row);
            let value = self.values.read(&mut json, row, rows).and_then(|value| {
                json.finish()?;
                Ok(value)
            });
            return Ok(value.map(|value| {
                self.bare.mark_found(&mut rows.found);
                rows.push(&self.bare, &[value]);
            }));
        }
        let mut outcome = self.read_members(row, rows, true);
        let switches = !matches!(outcome, Ok(None));
        if let Ok(Some(skipped)) = outcome {
            let expected = self.switch_header(rows)?;
            let (was, is) = (&expected.plan.needed[..skipped], &self.last.plan.needed);
            if was.iter().zip(is).any(|(was, is)| !was & is) {
                outcome = self.read_members(row, rows, false);
            }
        }
        if switches {
            self.joints.clear();
        }
        Ok(outcome.map(|_| rows.push(&self.last.plan, &self.cells)))
    }

    /// Reads the cells if all else in the row is as in the last, so that its keys need no parsing.
    #[inline]
    fn read_like_last(&mut self, row: &'a [u8], rows: &mut Rows<'a>) -> Option<()> {
        let ((end, joints), mut rest) = (self.joints.split_last()?, row);
        self.cells.clear();
        self.values.begin(row);
        for (joint, needed) in joints.iter().zip(&self.last.plan.needed) {
            rest = rest.strip_prefix(*joint)?;
            let mut json =
                Jiter::with_tape(rest, std::mem::take(&mut self.tape)).with_allow_inf_nan();
            self.cells
                .push(self.values.read_if(*needed, &mut json, row, rows).ok()?);
            rest = &rest[json.current_index()..];
            self.tape = json.into_tape();
        }
        (rest == *end).then_some(())
    }

    /// Reads the cells, skipping those that the last header did not need for as long as the keys
    /// agree with it. If they part from it, says after how many.
    fn read_members(
        &mut self,
        row: &'a [u8],
        rows: &mut Rows<'a>,
        trust_last: bool,
    ) -> Parsed<Option<usize>> {
        let mut json = Jiter::with_tape(row, std::mem::take(&mut self.tape)).with_allow_inf_nan();
        let expected = &self.last.names;
        let mut parted = (!trust_last).then_some(0);
        self.cells.clear();
        self.names.clear();
        self.joints.clear();
        self.values.begin(row);
        let mut joint_start = 0;
        let mut key = json.next_object()?.map(str::as_bytes);
        while let Some(name) = key {
            let column = self.cells.len();
            if column == MAX_COLUMNS {
                return Err(Problem::TooManyKeys);
            }
            if parted.is_some()
                || expected
                    .get(column)
                    .is_none_or(|expected| expected.as_bytes() != name)
            {
                parted.get_or_insert(column);
                self.names.push(lend(name, row, rows));
            }
            json.peek()?;
            self.joints.push(&row[joint_start..json.current_index()]);
            let needed = parted.is_some() || self.last.plan.needed[column];
            self.cells
                .push(self.values.read_if(needed, &mut json, row, rows)?);
            joint_start = json.current_index();
            key = json.next_key()?.map(str::as_bytes);
        }
        json.finish()?;
        self.joints.push(&row[joint_start..]);
        self.tape = json.into_tape();
        Ok(parted.or((self.cells.len() < expected.len()).then_some(self.cells.len())))
    }

    /// Makes the header of the row just read the last one, and returns the one before.
    fn switch_header(&mut self, rows: &mut Rows<'a>) -> Result<Rc<Header>> {
        let shared = &self.last.names[..self.cells.len() - self.names.len()];
        self.names.splice(
            ..0,
            shared
                .iter()
                .map(|name| &*rows.arena.alloc_slice_copy(name.as_bytes())),
        );
        let header = match self.known.get(&self.names) {
            Some(header) => header.clone(),
            None => {
                let names: Vec<_> = self
                    .names
                    .iter()
                    .map(|name| String::from_utf8_lossy(name).into_owned())
                    .collect();
                let header = Rc::new(Header {
                    plan: plan(rows, &names, RowKind::Nested)?,
                    names,
                });
                header.plan.mark_found(&mut rows.found);
                // A conversion selects every column, and each row may have a header of its own.
                if self.known.len() * header.plan.picks.len() > MOST_KNOWN_PICKS {
                    self.known.clear();
                }
                self.known.insert(self.names.clone(), header.clone());
                header
            }
        };
        Ok(std::mem::replace(&mut self.last, header))
    }
}

fn plan(rows: &Rows, names: &[String], kind: RowKind) -> Result<Plan> {
    Plan::new(rows.reading.selectors, names, kind, &rows.chunk.source)
}

/// `text` itself if it lies in the row, as a string without escapes does, or else a copy.
#[inline]
fn lend<'a>(text: &[u8], row: &'a [u8], rows: &Rows<'a>) -> &'a [u8] {
    let offset = text.as_ptr().addr().wrapping_sub(row.as_ptr().addr());
    row.get(offset..offset.wrapping_add(text.len()))
        .unwrap_or_else(|| rows.arena.alloc_slice_copy(text))
}

#[derive(Default)]
struct ValueReader {
    number: Vec<u8>,
    /// How many more bytes the lists and objects of the current row may take.
    room: usize,
}

impl ValueReader {
    #[inline]
    fn begin(&mut self, row: &[u8]) {
        self.room = (DECODED_GROWTH * row.len() + DECODED_ALLOWANCE).min(MOST_DECODED_BYTES);
    }

    #[inline]
    fn read_if<'a>(
        &mut self,
        needed: bool,
        json: &mut Jiter,
        row: &'a [u8],
        rows: &mut Rows<'a>,
    ) -> Parsed<Value<'a>> {
        if needed {
            self.read(json, row, rows)
        } else {
            json.next_skip()
                .map(|()| Value::Null)
                .map_err(Problem::Json)
        }
    }

    #[inline]
    fn read<'a>(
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
        Ok(self
            .scalar(json, peek)?
            .map_or(Value::Null, |text| Value::Text(lend(text, row, rows))))
    }

    #[inline]
    fn scalar<'s>(
        &'s mut self,
        json: &'s mut Jiter,
        peek: Peek,
    ) -> std::result::Result<Option<&'s [u8]>, JiterError> {
        Ok(Some(match peek {
            Peek::String => json.known_str()?.as_bytes(),
            Peek::Null => return json.known_null().map(|()| None),
            Peek::True | Peek::False if json.known_bool(peek)? => b"true",
            Peek::True | Peek::False => b"false",
            _ => match json.known_number_bytes(peek)? {
                b"Infinity" => b"inf",
                b"-Infinity" => b"-inf",
                digits if digits.iter().all(u8::is_ascii_digit) => digits,
                text => {
                    self.number.clear();
                    if number::write_decimal(text, &mut self.number) {
                        &self.number
                    } else {
                        text
                    }
                }
            },
        }))
    }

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
