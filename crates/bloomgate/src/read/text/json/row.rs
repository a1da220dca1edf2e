//! From one JSON row to its cells.
//!
//! Each object is read like a table row under its own header. Most rows repeat the keys of the
//! last, so the fields are resolved once for each sequence of keys.

use std::collections::HashMap;
use std::rc::Rc;

use jiter::Jiter;

use super::values::{ValueDecoder, lend};
use super::{Parsed, Problem, parser};
use crate::Result;
use crate::key::Value;
use crate::read::picker::{Picker, RowShape};
use crate::read::{MAX_COLUMNS, Rows};

/// The most picks that the remembered headers of a chunk may hold between them.
const MOST_KNOWN_PICKS: usize = 1 << 18;

/// A sequence of keys, and where the selected fields lie in a row that has those keys.
struct RowHeader {
    names: Vec<String>,
    picker: Picker,
}

impl RowHeader {
    fn new(names: Vec<String>, rows: &Rows) -> Result<Rc<Self>> {
        let selectors = rows.reading.selectors;
        let picker = Picker::new(selectors, &names, RowShape::Nested, &rows.chunk.source)?;
        Ok(Rc::new(Self { names, picker }))
    }
}

/// Which values of an object are decoded.
#[derive(Clone, Copy, PartialEq)]
enum Decode {
    /// The values that the last row needed, for as long as the keys are that row's. Then all.
    AsLastRow,
    All,
}

/// Reads the rows of one chunk.
pub(super) struct RowReader<'a> {
    /// The header of the last object.
    last: Rc<RowHeader>,
    /// The headers seen so far, by their keys.
    known: HashMap<Vec<&'a [u8]>, Rc<RowHeader>>,
    /// The picker for rows that are not objects.
    bare: Picker,
    /// The keys of the row being read, from where they part from those of the last.
    names: Vec<&'a [u8]>,
    cells: Vec<Value<'a>>,
    /// The bytes before, between and after the values of the last row, if that row had the header
    /// of the row before it.
    joints: Vec<&'a [u8]>,
    values: ValueDecoder,
    /// The parser's buffer for strings with escapes, which is handed from row to row.
    tape: Vec<u8>,
}

impl<'a> RowReader<'a> {
    pub(super) fn new(rows: &Rows<'a>) -> Result<Self> {
        Ok(Self {
            last: RowHeader::new(Vec::new(), rows)?,
            known: HashMap::new(),
            bare: Picker::for_bare_rows(rows.reading.selectors, &rows.chunk.source)?,
            names: Vec::new(),
            cells: Vec::new(),
            joints: Vec::new(),
            values: ValueDecoder::default(),
            tape: Vec::new(),
        })
    }

    /// Adds `row` to `rows`. The inner error is the row's; the outer one is the job's.
    pub(super) fn read(&mut self, row: &'a [u8], rows: &mut Rows<'a>) -> Result<Parsed<()>> {
        if self.read_like_last(row, rows).is_some() {
            rows.push(&self.last.picker, &self.cells);
            return Ok(Ok(()));
        }
        if row.trim_ascii_start().starts_with(b"{") {
            self.read_object(row, rows)
        } else {
            Ok(self.read_bare(row, rows))
        }
    }

    /// Reads the cells if all else in the row is as in the last, so that its keys need no parsing.
    #[inline]
    fn read_like_last(&mut self, row: &'a [u8], rows: &mut Rows<'a>) -> Option<()> {
        let (end, joints) = self.joints.split_last()?;
        let mut rest = row;
        self.cells.clear();
        self.values.begin_row(row);
        for (joint, needed) in joints.iter().zip(&self.last.picker.needed) {
            rest = rest.strip_prefix(*joint)?;
            let mut json = parser_with_tape(rest, &mut self.tape);
            let cell = self.values.read_if(*needed, &mut json, row, rows).ok()?;
            self.cells.push(cell);
            rest = &rest[json.current_index()..];
            self.tape = json.into_tape();
        }
        (rest == *end).then_some(())
    }

    fn read_bare(&mut self, row: &'a [u8], rows: &mut Rows<'a>) -> Parsed<()> {
        let mut json = parser(row);
        self.values.begin_row(row);
        let value = self.values.read(&mut json, row, rows)?;
        json.finish()?;
        self.bare.mark_found(&mut rows.found);
        rows.push(&self.bare, &[value]);
        Ok(())
    }

    fn read_object(&mut self, row: &'a [u8], rows: &mut Rows<'a>) -> Result<Parsed<()>> {
        let mut outcome = self.read_members(row, rows, Decode::AsLastRow);
        let has_last_header = matches!(outcome, Ok(None));
        if let Ok(Some(shared_keys)) = outcome {
            let former = self.switch_header(rows)?;
            let was_needed = &former.picker.needed[..shared_keys];
            let is_needed = &self.last.picker.needed;
            let skipped_too_much = was_needed
                .iter()
                .zip(is_needed)
                .any(|(&was, &is)| is && !was);
            if skipped_too_much {
                outcome = self.read_members(row, rows, Decode::All);
            }
        }
        if !has_last_header {
            self.joints.clear();
        }
        if let Err(problem) = outcome {
            return Ok(Err(problem));
        }
        rows.push(&self.last.picker, &self.cells);
        Ok(Ok(()))
    }

    /// Reads the cells of an object. If its keys part from the last header, says after how many.
    fn read_members(
        &mut self,
        row: &'a [u8],
        rows: &mut Rows<'a>,
        decode: Decode,
    ) -> Parsed<Option<usize>> {
        let mut json = parser_with_tape(row, &mut self.tape);
        let expected = &self.last.names;
        let mut parted_at = match decode {
            Decode::AsLastRow => None,
            Decode::All => Some(0),
        };
        self.cells.clear();
        self.names.clear();
        self.joints.clear();
        self.values.begin_row(row);
        let mut joint_start = 0;
        let mut key = json.next_object()?.map(str::as_bytes);
        while let Some(name) = key {
            let column = self.cells.len();
            if column == MAX_COLUMNS {
                return Err(Problem::TooManyKeys);
            }
            if parted_at.is_none() && expected.get(column).map(String::as_bytes) != Some(name) {
                parted_at = Some(column);
            }
            if parted_at.is_some() {
                self.names.push(lend(name, row, rows));
            }
            // Peeking moves past white space, to the value.
            json.peek()?;
            self.joints.push(&row[joint_start..json.current_index()]);
            let needed = parted_at.is_some() || self.last.picker.needed[column];
            let cell = self.values.read_if(needed, &mut json, row, rows)?;
            self.cells.push(cell);
            joint_start = json.current_index();
            key = json.next_key()?.map(str::as_bytes);
        }
        json.finish()?;
        self.joints.push(&row[joint_start..]);
        self.tape = json.into_tape();
        if parted_at.is_none() && self.cells.len() < expected.len() {
            parted_at = Some(self.cells.len());
        }
        Ok(parted_at)
    }

    /// Makes the header of the row just read the last one, and returns the one before.
    fn switch_header(&mut self, rows: &mut Rows<'a>) -> Result<Rc<RowHeader>> {
        let shared_keys = self.cells.len() - self.names.len();
        let shared = self.last.names[..shared_keys]
            .iter()
            .map(|name| &*rows.arena.alloc_slice_copy(name.as_bytes()));
        self.names.splice(..0, shared);
        let header = match self.known.get(&self.names) {
            Some(header) => header.clone(),
            None => self.learn_header(rows)?,
        };
        Ok(std::mem::replace(&mut self.last, header))
    }

    /// Resolves the fields for the keys of the row just read, and remembers the result.
    fn learn_header(&mut self, rows: &mut Rows<'a>) -> Result<Rc<RowHeader>> {
        let names = self
            .names
            .iter()
            .map(|name| String::from_utf8_lossy(name).into_owned())
            .collect();
        let header = RowHeader::new(names, rows)?;
        header.picker.mark_found(&mut rows.found);
        // A conversion selects every column, and each row may have a header of its own.
        if self.known.len() * header.picker.picks.len() > MOST_KNOWN_PICKS {
            self.known.clear();
        }
        self.known.insert(self.names.clone(), header.clone());
        Ok(header)
    }
}

/// As [`parser`], but takes over the memory of `tape`.
#[inline]
fn parser_with_tape<'t>(text: &'t [u8], tape: &mut Vec<u8>) -> Jiter<'t> {
    Jiter::with_tape(text, std::mem::take(tape)).with_allow_inf_nan()
}
