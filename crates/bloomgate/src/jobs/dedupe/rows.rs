//! A stored gate records what a row is. A later run reads its input in the same way, or is
//! refused.

use super::run_gate::RunGate;
use crate::error::{list, quoted};
use crate::gate::{Column, RowKind, is_reordering};
use crate::key::fold_name;
use crate::message::message;
use crate::read::text::csv::Heading;
use crate::read::{Assumed, Header, Rows, Source};
use crate::{Dataset, Error, Format, Hint, Message, Result};

/// Enough names to tell a later header from a row of data.
const COLUMNS_RECORDED: usize = 16;

/// The gate's own fields, with each position replaced by the name that its column had.
pub(super) fn adopted_fields(
    fields: &[String],
    recorded: Option<&RowKind>,
    dataset: &Dataset,
) -> Vec<String> {
    let mut fields = fields.to_vec();
    if let Some(RowKind::Records {
        positions, columns, ..
    }) = recorded
        && !dataset.options.no_header
    {
        let header = Header::new(columns);
        for field in &mut fields {
            if let Some(column) = positions.iter().find(|column| column.field == *field)
                && !column.name.is_empty()
                && header.namesakes(&column.name).len() <= 1
            {
                field.clone_from(&column.name);
            }
        }
    }
    fields
}

/// Has `dataset` read as the gate's first run was, wherever the user has not said otherwise.
pub(super) fn adopt_reading(dataset: &mut Dataset, recorded: &RowKind, whole_rows: bool) {
    let options = &mut dataset.options;
    match recorded {
        RowKind::Lines { .. } => {
            let is_stated = options.format.is_some()
                || options.delimiter.is_some()
                || options.quoting.is_some()
                || options.no_header;
            if whole_rows && !is_stated {
                dataset.assumed = Some(Assumed::Lines);
            }
        }
        RowKind::Records { no_header, .. } => {
            options.no_header |= no_header;
            dataset.assumed = Some(Assumed::Records);
        }
    }
}

/// Checks each input of a run against the gate's record, and makes that record if there is none.
pub(super) struct RowGuard {
    pub(super) recorded: Option<RowKind>,
    /// Whether the gate takes a record. A program's gate holds whatever keys the program chose, so
    /// there each run says what a row is.
    pub(super) may_record: bool,
    /// The fields that keys are made of in this run.
    pub(super) fields: Vec<String>,
    /// How many of the inputs start an output that has no header yet.
    pub(super) inputs_that_start_outputs: usize,
    /// The last input that was checked.
    pub(super) checked_input: Option<usize>,
}

impl RowGuard {
    /// Call before the chunk's keys are offered. Returns how many of the chunk's first rows are a
    /// header, which must be written even if the gate has seen it.
    pub(super) fn admit(&mut self, gate: &mut dyn RunGate, rows: &Rows) -> Result<usize> {
        let source = &*rows.chunk.source;
        if rows.len() == 0 || self.checked_input == Some(source.index) {
            return Ok(0);
        }
        self.checked_input = Some(source.index);
        let header_rows = self.header_rows(rows);
        // A line is the same value as a field, so the record waits for a table, whose columns have
        // names.
        let says_nothing = is_bare(source) && !self.fields.is_empty();
        if self.recorded.is_none() && self.may_record && !says_nothing {
            self.recorded = Some(gate.propose_row_kind(self.describe(rows))?);
        }
        let problem = match &self.recorded {
            None => None,
            Some(RowKind::Lines { header }) => self.conflict_with_lines(header, source),
            Some(RowKind::Records {
                no_header,
                columns,
                positions,
            }) => self
                .conflict_with_records(*no_header, columns, rows)
                .or_else(|| self.moved_column(positions, rows)),
        };
        match problem {
            Some(problem) => Err(Error::data(&source.name, None, problem)),
            None => Ok(header_rows),
        }
    }

    fn describe(&self, rows: &Rows) -> RowKind {
        let source = &*rows.chunk.source;
        if is_bare(source) {
            let header = heading(source).map_or_default(|heading| heading.names.clone());
            return RowKind::Lines { header };
        }
        let no_header = rows.reading.options.no_header;
        let header = Header::new(&source.columns);
        let mut positions = Vec::new();
        for field in &self.fields {
            if let Some(at) = header.numbered(field) {
                positions.push(Column {
                    field: field.clone(),
                    name: source.columns[at].clone(),
                });
            }
        }
        let columns = source
            .columns
            .iter()
            .take(COLUMNS_RECORDED)
            .cloned()
            .collect();
        RowKind::Records {
            no_header,
            columns,
            positions,
        }
    }

    fn header_rows(&self, rows: &Rows) -> usize {
        let source = &*rows.chunk.source;
        let Some(heading) = heading(source) else {
            return 0;
        };
        let is_header = match &self.recorded {
            Some(RowKind::Lines { header }) => heading.is_certain || heading.names == *header,
            _ => true,
        };
        if !is_header || !rows.chunk.starts_input || source.index >= self.inputs_that_start_outputs
        {
            return 0;
        }
        rows.spans.partition_point(|span| span.start < heading.end)
    }

    fn conflict_with_lines(&self, header: &[String], source: &Source) -> Option<Message> {
        if !self.fields.is_empty() {
            return None;
        }
        if !is_bare(source) {
            let format = source.format;
            return Some(message![format!(
                "the gate compares lines of text, and this is read as {format}; pass lines and \
                 name no format, or use another gate"
            )]);
        }
        let own = heading(source)?;
        let is_other_table = own.is_certain && header.len() > 1 && own.names != header;
        if !is_other_table && !is_reordering(&own.names, header) {
            return None;
        }
        Some(message![
            "the gate compares whole lines under the header ",
            list(header),
            ", and this header is ",
            list(&own.names),
            "; use another gate, with ",
            Hint::value("format", "csv"),
            ", or pass ",
            Hint::value("format", "txt"),
            " if this line is data",
        ])
    }

    fn conflict_with_records(
        &self,
        no_header: bool,
        columns: &[String],
        rows: &Rows,
    ) -> Option<Message> {
        let source = &*rows.chunk.source;
        if !self.fields.is_empty() {
            return None;
        }
        if rows.reading.options.no_header && !no_header {
            return Some(
                "the gate compares rows by column name, so it needs a header; use another gate"
                    .into(),
            );
        }
        let is_guessed =
            rows.reading.options.format.is_none() && Format::of_name(&source.name).is_none();
        let header = Header::new(&source.columns);
        let has_known_column = columns
            .iter()
            .any(|name| !header.namesakes(name).is_empty());
        if is_bare(source) || (source.format == Format::Csv && is_guessed && !has_known_column) {
            return Some(message![
                "the gate compares rows with the columns ",
                list(columns),
                ", and this has no such header; name its ",
                Hint::Option("format"),
                ", or use another gate",
            ]);
        }
        None
    }

    fn moved_column(&self, positions: &[Column], rows: &Rows) -> Option<Message> {
        if rows.reading.options.no_header {
            return None;
        }
        let columns = &rows.chunk.source.columns;
        let header = Header::new(columns);
        for Column { field, name } in positions {
            if self.fields.contains(field)
                && let Some(at) = header.numbered(field)
                && fold_name(&columns[at]) != fold_name(name)
            {
                return Some(message![
                    format!(
                        "column {field} was {} when the gate was made, ",
                        quoted(name)
                    ),
                    format!("and is {} here; leave ", quoted(&columns[at])),
                    Hint::Option("fields"),
                    " out to go by that name, or pass ",
                    Hint::Switch("no_header"),
                    " if the first row is data",
                ]);
            }
        }
        None
    }
}

/// Whether each row is one text with no name.
fn is_bare(source: &Source) -> bool {
    matches!(source.format, Format::Txt | Format::Files)
}

fn heading(source: &Source) -> Option<&Heading> {
    source.text.as_ref()?.heading.as_ref()
}
