//! What the start of a text says about its format.

use memchr::memchr;

use super::array::Separators;
use super::{BOM, Doubt, SAMPLE_BYTES, Syntax, TextLayout, csv, json, lines};
use crate::key::fold_name;
use crate::message::message;
use crate::read::{Assumed, BARE_COLUMN, Format, Reading, Source};
use crate::{Error, Hint, Result};

/// The start of a text, without its byte-order mark.
struct Start<'a> {
    text: &'a [u8],
    /// Whether this is all of the text.
    complete: bool,
    newline: u8,
    /// The text without a last line that may go on.
    whole_lines: &'a [u8],
}

/// Describes the input that starts with `sample`, or gives `None` if more must be read first.
///
/// `named` is the format that the input's name or the user gives.
pub(super) fn source(
    mut source: Source,
    mut named: Option<Format>,
    sample: &[u8],
    complete: bool,
    reading: &Reading,
) -> Result<Option<Source>> {
    let start = Start::new(sample.trim_prefix(BOM), complete);
    start.check_is_text(&source.name)?;
    if reading.assumed == Some(Assumed::Lines) && matches!(named, Some(Format::Csv | Format::Tsv)) {
        named = None;
    }
    let items = start.array_items(named, reading);
    // An array may be all one line, so a full sample of an array need not hold a line.
    let is_long_array = items.is_some() && sample.len() >= SAMPLE_BYTES;
    if !complete && start.filled_lines().next().is_none() && !is_long_array {
        return Ok(None);
    }
    let preamble_length = sample.len() - items.unwrap_or(start.text).len();
    let mut layout = TextLayout {
        syntax: Syntax::Lines(Doubt::None),
        preamble: sample[..preamble_length].to_vec(),
        header_end: None,
        heading: None,
        newline: start.newline,
        encoding: None,
    };
    if let Some(items) = items {
        let rows = Separators::find(items).items(items);
        source.format = Format::Json;
        source.columns = json::keys(rows.map(|row| &items[row.content()]));
        layout.syntax = Syntax::JsonArray;
        if source.columns.is_empty() && !complete {
            return Ok(None);
        }
    } else {
        source.format = start.format_of_lines(named, reading, &source.name)?;
        match source.format {
            Format::Jsonl => {
                source.columns = json::keys(start.filled_lines());
                layout.syntax = Syntax::JsonLines;
            }
            Format::Txt => {
                source.columns = vec![BARE_COLUMN.into()];
                if named.is_none() {
                    let suspicion =
                        csv::suspect(start.whole_lines, start.first_line(), start.newline);
                    layout.syntax = Syntax::Lines(suspicion.doubt);
                    layout.heading = suspicion.heading;
                }
            }
            _ => {
                let is_known = csv::sniff(start.text, complete, reading, &mut source, &mut layout)?;
                if !is_known {
                    return Ok(None);
                }
            }
        }
    }
    source.text = Some(layout);
    Ok(Some(source))
}

impl<'a> Start<'a> {
    fn new(text: &'a [u8], complete: bool) -> Self {
        let newline = newline(text, complete);
        let whole_lines = if complete {
            text
        } else {
            &text[..lines::last_end(text, newline).unwrap_or(0)]
        };
        Self {
            text,
            complete,
            newline,
            whole_lines,
        }
    }

    /// The whole lines that are not blank.
    fn filled_lines(&self) -> impl Iterator<Item = &'a [u8]> {
        lines::split(self.whole_lines, self.newline)
            .map(|line| &self.whole_lines[line.content()])
            .filter(|line| !line.trim_ascii().is_empty())
    }

    /// The first whole line that is not blank, or else nothing.
    fn first_line(&self) -> &'a [u8] {
        self.filled_lines().next().unwrap_or_default()
    }

    /// Fails for UTF-16 with no byte-order mark, and for a binary format.
    fn check_is_text(&self, name: &str) -> Result<()> {
        // In UTF-16, every other byte of ASCII text is zero.
        if let [0, b' '..=b'~', 0, ..] | [b' '..=b'~', 0, _, 0, ..] = self.text {
            let problem = message![
                "this looks like UTF-16; pass ",
                Hint::value("encoding", "utf-16le"),
                " or utf-16be",
            ];
            return Err(Error::data(name, Some(1), problem));
        }
        if let Some(binary) = Format::of_start(self.text) {
            let problem = message![
                format!("this is not text but {binary}; pass "),
                Hint::value("format", binary),
            ];
            return Err(Error::data(name, None, problem));
        }
        Ok(())
    }

    /// The text after the opening bracket, if the whole file is one JSON array.
    fn array_items(&self, named: Option<Format>, reading: &Reading) -> Option<&'a [u8]> {
        let items = self.text.trim_ascii_start().strip_prefix(b"[")?;
        let has_objects = items.trim_ascii_start().starts_with(b"{");
        let is_array = match named {
            _ if let Some(stated) = reading.options.format => stated == Format::Json,
            Some(Format::Json) => has_objects || self.is_only_array(items),
            Some(Format::Jsonl) | None => has_objects && self.is_only_array(items),
            Some(_) => false,
        };
        is_array.then_some(items)
    }

    /// Whether the array of `items` is all of the text, and not the first of many lines that are
    /// each an array.
    fn is_only_array(&self, items: &[u8]) -> bool {
        let separators = Separators::find(items);
        !separators.is_closed() || (self.complete && !separators.is_followed(items))
    }

    /// The format of a text that is not one JSON array.
    fn format_of_lines(
        &self,
        named: Option<Format>,
        reading: &Reading,
        name: &str,
    ) -> Result<Format> {
        let first_line = self.first_line();
        let is_stated = reading.options.format.is_some();
        Ok(match named {
            Some(Format::Json) if self.is_one_object() => {
                let problem = "this is one JSON object; rows must be an array \
                               (in pandas, orient=\"records\") or one value a line";
                return Err(Error::data(name, Some(1), problem));
            }
            Some(Format::Json) => Format::Jsonl,
            Some(Format::Txt) if !is_stated && is_wanted_as_table(first_line, reading) => {
                Format::Tsv
            }
            Some(format) => format,
            None if reading.assumed == Some(Assumed::Lines) => Format::Txt,
            None if json::is_object(first_line) => Format::Jsonl,
            None if reading.assumed == Some(Assumed::Records) => Format::Csv,
            None if !reading.expected.is_empty() || has_table_options(reading) => Format::Csv,
            // Lines are the reading that assumes least.
            None => Format::Txt,
        })
    }

    /// Whether the text is a document, such as `{"data": [...]}`, as opposed to rows.
    fn is_one_object(&self) -> bool {
        let Some(members) = self.first_line().trim_ascii().strip_prefix(b"{") else {
            return false;
        };
        let is_spread_over_lines = members.is_empty();
        let is_only_line = self.complete && self.filled_lines().count() == 1;
        is_spread_over_lines || (is_only_line && members.iter().any(|byte| b"{[".contains(byte)))
    }
}

/// The byte that ends lines. A lone CR does so only where there is no LF: in a log it is part of
/// the line.
fn newline(text: &[u8], complete: bool) -> u8 {
    let is_lone = |at| complete || at + 1 < text.len();
    if memchr(b'\n', text).is_none() && memchr(b'\r', text).is_some_and(is_lone) {
        b'\r'
    } else {
        b'\n'
    }
}

fn has_table_options(reading: &Reading) -> bool {
    let options = reading.options;
    options.delimiter.is_some() || options.quoting.is_some() || options.no_header
}

/// Spreadsheets save tables as `.txt`. Such a file is a table if the user asks for more than its
/// lines.
fn is_wanted_as_table(first_line: &[u8], reading: &Reading) -> bool {
    let cells: Vec<_> = String::from_utf8_lossy(first_line)
        .split('\t')
        .map(|cell| fold_name(cell.trim_matches('"')))
        .collect();
    let has_tabs = cells.len() > 1;
    // A line itself is the field `1`, or `text`.
    let is_column = |field: &String| match fold_name(field).as_str() {
        "1" => has_tabs,
        BARE_COLUMN => has_tabs && cells.iter().any(|cell| cell == BARE_COLUMN),
        _ => true,
    };
    reading.options.delimiter.is_some() || reading.expected.iter().any(is_column)
}
