//! Loads the sheets of a workbook, within a limit on their size in memory.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use calamine::{DataRef, Reader as _, Xlsx, XlsxError};
use foldhash::{HashMap, HashSet};

use super::{Cell, Row};
use crate::error::InFile;
use crate::read::table::damage::damaged;
use crate::read::{Format, Input, MAX_ROW_BYTES, MIB};
use crate::{Error, Result};

/// A workbook is a zip archive, so a small one can unpack to any size. A sheet may take this many
/// times the file's size in memory, and so may the strings that the sheets share.
const MOST_GROWTH: u64 = 100;
/// Any workbook may take this much.
const LEAST_ALLOWANCE: usize = 512 * MIB;
/// Excel's column XFD.
const LAST_COLUMN: u32 = 16_383;

/// An open workbook.
pub(super) struct Workbook<'a> {
    input: &'a Input,
    decoder: Xlsx<BufReader<File>>,
}

impl<'a> Workbook<'a> {
    pub(super) fn open(input: &'a Input, path: &Path) -> Result<Self> {
        check_shared_strings(input, path)?;
        let decoder = calamine::open_workbook(path).map_err(|error| undecodable(input, error))?;
        Ok(Self { input, decoder })
    }

    pub(super) fn sheet_names(&self) -> Vec<String> {
        self.decoder.sheet_names()
    }

    /// The rows of the sheet `name` that are not blank.
    pub(super) fn rows(&mut self, name: &str) -> Result<Vec<Row>> {
        let mut rows = self.all_rows(name)?;
        rows.retain(|row| !row.contents().all(Cell::is_blank));
        if let Some(row) = rows.iter().find(|row| row.text_bytes() > MAX_ROW_BYTES) {
            let limit = MAX_ROW_BYTES / MIB;
            let problem = format!("this row is longer than the limit of {limit} MiB");
            return Err(Error::data(&self.input.name, Some(row.line()), problem));
        }
        Ok(rows)
    }

    fn all_rows(&mut self, name: &str) -> Result<Vec<Row>> {
        let input = self.input;
        let fail = |error| undecodable(input, error);
        let mut cells = match self.decoder.worksheet_cells_reader(name) {
            Ok(cells) => cells,
            // A chart may have a tab of its own, which Excel puts before that of its data.
            Err(XlsxError::NotAWorksheet(_)) => return Ok(Vec::new()),
            Err(error) => return Err(fail(error)),
        };
        let mut rows = Vec::<Row>::new();
        let mut texts = Texts::default();
        let mut cell_bytes = 0;
        while let Some(stored) = cells.next_cell_with_formula().map_err(fail)? {
            let (number, column) = stored.pos;
            let cell = match stored.value {
                // With no saved result, two different formulas would both read as blank.
                DataRef::Empty => match stored.formula {
                    Some(formula) if !formula.is_empty() => texts.of_inline(&format!("={formula}")),
                    _ => continue,
                },
                DataRef::SharedString("") => continue,
                DataRef::SharedString(text) => texts.of_shared(text),
                DataRef::String(text) if text.is_empty() => continue,
                DataRef::String(text) => texts.of_inline(&text),
                other => Cell::Typed(other.into()),
            };
            let placed = (column.min(LAST_COLUMN) as u16, cell);
            cell_bytes += size_of_val(&placed);
            if (cell_bytes + texts.bytes) as u64 > allowance(input) {
                return Err(too_large(input));
            }
            if rows.last().is_none_or(|row| row.number != number) {
                let cells = Vec::new();
                rows.push(Row { number, cells });
            }
            rows.last_mut().expect("the cell's row").cells.push(placed);
        }
        Ok(rows)
    }
}

/// The distinct texts of a sheet.
#[derive(Default)]
struct Texts {
    /// The texts that stand in the sheet's own cells.
    inline: HashSet<Arc<str>>,
    /// The workbook's shared strings by their address, so that a long one is not hashed for every
    /// cell.
    shared: HashMap<usize, Arc<str>>,
    bytes: usize,
}

impl Texts {
    fn of_inline(&mut self, text: &str) -> Cell {
        if let Some(known) = self.inline.get(text) {
            return Cell::Text(known.clone());
        }
        let text = Arc::<str>::from(text);
        self.bytes += text.len();
        self.inline.insert(text.clone());
        Cell::Text(text)
    }

    fn of_shared(&mut self, text: &str) -> Cell {
        let known = self.shared.entry(text.as_ptr().addr()).or_insert_with(|| {
            self.bytes += text.len();
            text.into()
        });
        Cell::Text(known.clone())
    }
}

/// The most memory that a sheet of `input` may take.
fn allowance(input: &Input) -> u64 {
    let file_size = input.bytes.unwrap_or(0);
    file_size
        .saturating_mul(MOST_GROWTH)
        .max(LEAST_ALLOWANCE as u64)
}

/// The decoder loads all shared strings when it opens a workbook, so their size is checked first.
fn check_shared_strings(input: &Input, path: &Path) -> Result<()> {
    let file = File::open(path).in_file(&input.name)?;
    // The decoder says what is wrong with a damaged archive.
    let Ok(mut archive) = zip::ZipArchive::new(BufReader::new(file)) else {
        return Ok(());
    };
    for index in 0..archive.len() {
        let Ok(part) = archive.by_index_raw(index) else {
            continue;
        };
        let name = part.name_raw().to_ascii_lowercase();
        if name.ends_with(b"sharedstrings.xml") && part.size() > allowance(input) {
            return Err(too_large(input));
        }
    }
    Ok(())
}

fn undecodable(input: &Input, error: XlsxError) -> Error {
    damaged(&input.name, Format::Xlsx, error)
}

fn too_large(input: &Input) -> Error {
    let limit = LEAST_ALLOWANCE / MIB;
    let problem = format!(
        "this workbook unpacks to more than the limit of {limit} MiB, or {MOST_GROWTH} times its \
         size if that is more; save the sheet as CSV"
    );
    Error::data(&input.name, None, problem)
}
