//! Sends each chunk's kept rows to the right file, and its malformed rows to another.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::method::{Method, Piece, Writer};
use super::pack::{NO_THREADS, Packer, pack};
use super::target::Target;
use super::{Destination, Finished, Outlet, Style, file, naming, text};
use crate::engine::{PendingWrite, RowSink, lock};
use crate::read::{Body, Rows};
use crate::{Dataset, Error, Format, Result, Session, system};

/// Where a job's kept rows go.
pub(crate) struct Output {
    /// One target for all inputs, or one for each.
    targets: Vec<Target>,
    /// `None` if each file is written the way its input is.
    method: Option<Method>,
    input_count: usize,
    style: Style,
    threads: usize,
    bad_rows_path: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The file that takes the next chunk, if an earlier chunk has started it.
    open: Option<Writer>,
    bad_rows: Option<Packer>,
    finished: Vec<Finished>,
}

/// A chunk, with the work done that needs no order.
enum Encoded {
    Piece(Piece),
    /// The chunk was a whole input, so its file is already written.
    WholeFile(Finished),
    /// The chunk was a file that is a row, and that row is dropped.
    DroppedFile,
}

impl Output {
    /// `None` if nothing is to be written. A stream is never converted; see
    /// [`Destination::converts`].
    pub(crate) fn new(
        dataset: &Dataset,
        destination: &Destination,
        style: Style,
        session: &Session,
    ) -> Result<Option<Self>> {
        let targets = destination.targets(dataset)?;
        if targets.is_empty() {
            return Ok(None);
        }
        if dataset.format_of(0) == Some(Format::Values) {
            return Err(Error::options(
                "rows from a list cannot be written to a file",
            ));
        }
        let method = match targets.as_slice() {
            [only] => method_of_only_file(dataset, only, style, session)?,
            _ => None,
        };
        let bad_rows_path = if dataset.options.skip_bad_rows {
            Some(naming::for_bad_rows(destination, &targets))
        } else {
            None
        };
        Ok(Some(Self {
            targets,
            method,
            input_count: dataset.inputs.len(),
            style,
            threads: session.thread_count(),
            bad_rows_path,
            state: Mutex::default(),
        }))
    }

    /// The files that may hold rows.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.targets
            .iter()
            .filter_map(|target| target.path.as_deref())
    }

    /// Whether someone may be waiting for each row.
    pub(crate) fn is_live(&self) -> bool {
        self.first_target().is_live()
    }

    /// Whether `rows` can be read as soon as they are written, with no footer or flush to come.
    pub(crate) fn holds_nothing_back(&self, rows: &Rows) -> bool {
        matches!(self.method_of(rows), Method::Copy { as_array: false })
            && self.target_of(rows).compression.is_none()
    }

    /// How many of the inputs, from the first, start a file or a stream that has no header yet.
    pub(crate) fn fresh_starts(&self) -> usize {
        let target = self.first_target();
        let earlier_bytes = match &target.path {
            Some(path) if target.append => path.metadata().map_or_default(|file| file.len()),
            Some(_) => 0,
            None => system::stdout_length(),
        };
        if earlier_bytes > 0 {
            return 0;
        }
        self.targets.len()
    }

    /// Whether the rows are rebuilt as a table's, where the usual way is to copy their bytes.
    pub(crate) fn is_converted(&self) -> bool {
        !matches!(self.method, None | Some(Method::Copy { .. }))
    }

    /// Where a live output's rows went, once some were copied or all were written.
    pub(crate) fn outlet(&self) -> Option<Arc<Outlet>> {
        let state = lock(&self.state);
        match &state.open {
            Some(writer) => writer.outlet().cloned(),
            None => state.finished.last()?.outlet().cloned(),
        }
    }

    /// The bytes of one row, for an output that [holds nothing back](Self::holds_nothing_back).
    pub(crate) fn encode_row(&self, rows: &Rows, position: usize) -> Result<Vec<u8>> {
        text::encode_row(rows, position)
    }

    /// The files with the kept rows, and the file with the rows that were set aside, ready to
    /// [`commit`](super::commit).
    pub(crate) fn finish(self) -> Result<(Vec<Finished>, Option<Finished>)> {
        let state = std::mem::take(&mut *lock(&self.state));
        let bad_rows = state.bad_rows.map(Packer::finish).transpose()?;
        Ok((state.finished, bad_rows))
    }

    fn first_target(&self) -> &Target {
        &self.targets[0]
    }

    /// Whether each input has a file of its own.
    fn is_mirrored(&self) -> bool {
        self.targets.len() == self.input_count
    }

    /// Whether the rows of a later input go to the same file as `rows`.
    fn another_input_follows(&self, rows: &Rows) -> bool {
        !self.is_mirrored() && rows.chunk.source.index + 1 < self.input_count
    }

    fn target_of(&self, rows: &Rows) -> &Target {
        if self.is_mirrored() {
            &self.targets[rows.chunk.source.index]
        } else {
            self.first_target()
        }
    }

    fn style_of(&self, rows: &Rows) -> Style {
        Style {
            terminate: self.style.terminate || self.another_input_follows(rows),
            ..self.style
        }
    }

    fn method_of(&self, rows: &Rows) -> Method {
        match &self.method {
            Some(method) => method.clone(),
            None => Method::like(&rows.chunk.source, self.style),
        }
    }

    fn encode_chunk(&self, rows: &Rows, keep: &[bool]) -> Result<Encoded> {
        let target = self.target_of(rows);
        let style = self.style_of(rows);
        let method = self.method_of(rows);
        let piece = match &method {
            Method::Copy { .. } if let Body::File(input) = &rows.chunk.body => {
                if style.mark {
                    return Err(Error::options(
                        "a file has no room for a mark; write a list of the files, such as \
                         files.csv",
                    ));
                }
                if !keep.contains(&true) {
                    file::check_no_earlier_copy(target)?;
                    return Ok(Encoded::DroppedFile);
                }
                return Ok(Encoded::WholeFile(file::copy(input, target)?));
            }
            Method::Copy { as_array } => {
                let bytes = text::encode(rows, keep, style, *as_array)?;
                Piece::Copy(pack(bytes, target.compression))
            }
            #[cfg(feature = "tables")]
            Method::Table(table) => Piece::Table(table.encode(rows, keep, target)?),
        };
        let is_whole_input = rows.chunk.starts_input && rows.chunk.ends_input;
        if is_whole_input && self.targets.len() > 1 {
            // No other chunk goes to this file, so small shards are written on all threads at once.
            let mut writer = Writer::create(&method, target, NO_THREADS)?;
            writer.write(rows, piece, style)?;
            return Ok(Encoded::WholeFile(writer.finish()?));
        }
        Ok(Encoded::Piece(piece))
    }

    /// Takes the chunks in input order.
    fn write_chunk(&self, rows: &Rows, encoded: Encoded) -> Result<()> {
        let mut state = lock(&self.state);
        self.set_aside_bad_rows(&mut state, rows)?;
        match encoded {
            Encoded::Piece(piece) => self.write_piece(&mut state, rows, piece)?,
            Encoded::WholeFile(file) => state.finished.push(file),
            Encoded::DroppedFile => {}
        }
        Ok(())
    }

    fn write_piece(&self, state: &mut State, rows: &Rows, piece: Piece) -> Result<()> {
        let mut writer = match state.open.take() {
            Some(writer) => writer,
            None => Writer::create(&self.method_of(rows), self.target_of(rows), self.threads)?,
        };
        writer.write(rows, piece, self.style_of(rows))?;
        if rows.chunk.ends_input && !self.another_input_follows(rows) {
            state.finished.push(writer.finish()?);
        } else {
            state.open = Some(writer);
        }
        Ok(())
    }

    fn set_aside_bad_rows(&self, state: &mut State, rows: &Rows) -> Result<()> {
        if !rows.bad.is_empty()
            && let Some(path) = &self.bad_rows_path
            && let Some(text) = rows.chunk.text()
        {
            let mut lines = Vec::new();
            for bad in &rows.bad {
                lines.extend_from_slice(&text.bytes()[bad.span.content()]);
                lines.push(b'\n');
            }
            let packer = match &mut state.bad_rows {
                Some(packer) => packer,
                empty => empty.insert(Packer::create(&Target::file(path), NO_THREADS)?),
            };
            packer.put(lines)?;
        }
        Ok(())
    }
}

impl RowSink for Output {
    fn is_live(&self) -> bool {
        Output::is_live(self)
    }

    fn encode<'a>(&'a self, rows: &'a Rows, keep: &[bool]) -> Result<PendingWrite<'a>> {
        let encoded = self.encode_chunk(rows, keep)?;
        Ok(Box::new(move || self.write_chunk(rows, encoded)))
    }
}

/// The method of a file that takes all of `dataset`, or `None` if the file is written the way its
/// input is.
fn method_of_only_file(
    dataset: &Dataset,
    target: &Target,
    style: Style,
    session: &Session,
) -> Result<Option<Method>> {
    let joins_inputs = dataset.inputs.len() > 1;
    if joins_inputs && let Some(column) = dataset.partition_column() {
        return Err(Error::options(format!(
            "one file would lose the column {column:?}, which is in the folders' names; write to a \
             folder"
        )));
    }
    let can_look_ahead = dataset.bytes().is_some();
    if can_look_ahead && (joins_inputs || target.format.is_some()) {
        return Method::joining(dataset, target, style, session).map(Some);
    }
    Ok(None)
}
