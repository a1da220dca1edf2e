//! Writing rows: as they came in unless the user converts them, into files that appear whole or
//! not at all.

mod append;
mod evidence;
mod file;
mod outlet;
mod pack;
#[cfg(feature = "tables")]
mod table;
mod targets;
mod text;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub(crate) use evidence::{Evidence, Proof};
pub use file::save_files;
pub(crate) use file::{Finished, commit, whole_file};
pub(crate) use outlet::Outlet;
pub use targets::Destination;
use targets::Target;
pub(crate) use targets::check_distinct;

use crate::engine::{PendingWrite, RowSink, lock, map_parallel};
use crate::read::{Body, Header, Rows};
use crate::{Dataset, Error, Format, Result, Session};

/// The column that `--mark` adds.
const MARK_COLUMN: &str = "is_duplicate";

/// How rows are written.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Style {
    /// Write every row, with a column that says whether it would be dropped.
    pub(crate) mark: bool,
    /// End the last row with a line break even if it had none.
    pub(crate) terminate: bool,
}

fn check_markable(name: &str, columns: &[String], mark: bool) -> Result<()> {
    match mark
        .then(|| Header::new(columns).find(MARK_COLUMN))
        .flatten()
    {
        Some(_) => Err(Error::data(
            name,
            None,
            format!("it already has a column {MARK_COLUMN:?}; remove or rename it"),
        )),
        None => Ok(()),
    }
}

/// How the rows of a file are made.
#[derive(Clone)]
enum Method {
    /// The bytes of text rows, or whole files. JSON rows may be put into an array or taken out.
    Copy { array: bool },
    #[cfg(feature = "tables")]
    Table(table::Table),
}

enum Writer {
    Copy(Box<text::Writer>),
    #[cfg(feature = "tables")]
    Table(table::Writer),
}

/// A chunk's rows, made ready by any thread.
pub(crate) enum Piece {
    Copy(pack::Packed),
    #[cfg(feature = "tables")]
    Table(table::Piece),
    /// The chunk was a whole shard, so its file is already written, unless it is a dropped row.
    Whole(Option<Finished>),
}

/// Where a job's kept rows go.
pub(crate) struct Output {
    /// One for all inputs, or one for each.
    targets: Vec<Target>,
    /// `None` if each file is written the way its input is.
    method: Option<Method>,
    inputs: usize,
    style: Style,
    threads: usize,
    bad_rows_path: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<Writer>,
    bad_rows: Option<pack::Packer>,
    finished: Vec<Finished>,
}

impl Output {
    /// `None` if nothing is to be written. A stream is never converted; see [`Destination::converts`].
    pub(crate) fn new(
        dataset: &Dataset,
        destination: &Destination,
        style: Style,
        session: &Session,
    ) -> Result<Option<Self>> {
        let targets = destination.targets(dataset)?;
        let method = match &targets[..] {
            [] => return Ok(None),
            _ if dataset.format_of(0) == Some(Format::Values) => {
                return Err(Error::options(
                    "rows from a list cannot be written to a file",
                ));
            }
            [_] if dataset.inputs.len() > 1
                && let Some(column) = dataset.partition_column() =>
            {
                return Err(Error::options(format!(
                    "one file would lose the column {column:?}, which is in the folders' names; write to a folder"
                )));
            }
            [only]
                if dataset.bytes().is_some()
                    && (only.format.is_some() || dataset.inputs.len() > 1) =>
            {
                Some(method_for(dataset, only, style, session)?)
            }
            _ => None,
        };
        let bad_rows_path = dataset
            .options
            .skip_bad_rows
            .then(|| targets::for_bad_rows(destination, &targets));
        let (inputs, threads) = (dataset.inputs.len(), session.thread_count());
        Ok(Some(Self {
            targets,
            method,
            inputs,
            style,
            threads,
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
        self.targets[0].is_live()
    }

    /// Whether these rows can be read as soon as they are written, with no footer or flush to come.
    pub(crate) fn holds_nothing_back(&self, rows: &Rows) -> bool {
        matches!(self.method(rows), Method::Copy { array: false })
            && self.target(rows).compression.is_none()
    }

    /// How many of the inputs, from the first, start a file or a stream that has no header yet.
    pub(crate) fn fresh_starts(&self) -> usize {
        let target = &self.targets[0];
        let earlier_bytes = match &target.path {
            Some(path) if target.append => path.metadata().map_or(0, |file| file.len()),
            Some(_) => 0,
            None => crate::system::stdout_length(),
        };
        if earlier_bytes > 0 {
            0
        } else {
            self.targets.len()
        }
    }

    /// Whether its rows are rebuilt as a table's, where the usual way is to copy their bytes.
    pub(crate) fn is_converted(&self) -> bool {
        !matches!(self.method, None | Some(Method::Copy { .. }))
    }

    /// Where a live output's rows went, once some were copied or all were written.
    pub(crate) fn outlet(&self) -> Option<Arc<Outlet>> {
        let state = lock(&self.state);
        match &state.open {
            Some(Writer::Copy(writer)) => writer.packer.outlet().cloned(),
            _ => state.finished.last()?.outlet().cloned(),
        }
    }

    /// The bytes of one row, for an output that [holds nothing back](Self::holds_nothing_back).
    pub(crate) fn encode_row(&self, rows: &Rows, position: usize) -> Result<Vec<u8>> {
        text::encode_row(rows, position)
    }

    fn is_mirrored(&self) -> bool {
        self.targets.len() == self.inputs
    }

    fn target(&self, rows: &Rows) -> &Target {
        &self.targets[if self.is_mirrored() {
            rows.chunk.source.index
        } else {
            0
        }]
    }

    fn style(&self, rows: &Rows) -> Style {
        let more_follows = !self.is_mirrored() && rows.chunk.source.index + 1 < self.inputs;
        Style {
            terminate: self.style.terminate || more_follows,
            ..self.style
        }
    }

    fn method(&self, rows: &Rows) -> Method {
        let source = &rows.chunk.source;
        let method = self.method.clone();
        #[cfg(feature = "tables")]
        let method = method.or_else(|| table::Table::like(source, self.style).map(Method::Table));
        method.unwrap_or(Method::Copy {
            array: source.format == Format::Json,
        })
    }

    fn encode_piece(&self, rows: &Rows, keep: &[bool]) -> Result<Piece> {
        let target = self.target(rows);
        let piece = match (self.method(rows), &rows.chunk.body) {
            (Method::Copy { .. }, Body::File(_)) if self.style.mark => {
                return Err(Error::options(
                    "a file has no room for a mark; write a list of the files, such as files.csv",
                ));
            }
            (Method::Copy { .. }, Body::File(input)) => {
                return file::copy(input, target, keep[0]).map(Piece::Whole);
            }
            (Method::Copy { array }, _) => Piece::Copy(pack::pack(
                text::encode(rows, keep, self.style(rows), array)?,
                target.compression,
            )),
            #[cfg(feature = "tables")]
            (Method::Table(table), _) => Piece::Table(table.encode(rows, keep, target)?),
        };
        if self.targets.len() > 1 && rows.chunk.starts_input && rows.chunk.ends_input {
            return self
                .append(self.create(rows, 0)?, rows, piece)?
                .finish()
                .map(|file| Piece::Whole(Some(file)));
        }
        Ok(piece)
    }

    fn create(&self, rows: &Rows, threads: usize) -> Result<Writer> {
        match self.method(rows) {
            Method::Copy { array } => text::Writer::create(self.target(rows), array, threads)
                .map(Box::new)
                .map(Writer::Copy),
            #[cfg(feature = "tables")]
            Method::Table(table) => {
                table::Writer::create(&table, self.target(rows), threads).map(Writer::Table)
            }
        }
    }

    fn append(&self, mut writer: Writer, rows: &Rows, piece: Piece) -> Result<Writer> {
        match (&mut writer, piece) {
            (Writer::Copy(writer), Piece::Copy(packed)) => {
                writer.write(&rows.chunk.source, packed, self.style(rows))?
            }
            #[cfg(feature = "tables")]
            (Writer::Table(writer), Piece::Table(piece)) => writer.write(piece)?,
            _ => {
                return Err(Error::data(
                    &rows.chunk.source.name,
                    None,
                    "its rows cannot follow those of a stream in another format",
                ));
            }
        }
        Ok(writer)
    }

    /// Takes the pieces in input order.
    fn write(&self, rows: &Rows, piece: Piece) -> Result<()> {
        let state = &mut *lock(&self.state);
        self.set_aside(rows, &mut state.bad_rows)?;
        if let Piece::Whole(finished) = piece {
            state.finished.extend(finished);
            return Ok(());
        }
        let writer = state
            .open
            .take()
            .map_or_else(|| self.create(rows, self.threads), Ok)?;
        let writer = self.append(writer, rows, piece)?;
        if rows.chunk.ends_input
            && (self.is_mirrored() || rows.chunk.source.index + 1 == self.inputs)
        {
            state.finished.push(writer.finish()?);
        } else {
            state.open = Some(writer);
        }
        Ok(())
    }

    fn set_aside(&self, rows: &Rows, file: &mut Option<pack::Packer>) -> Result<()> {
        let (Some(chunk), Some(path), [_, ..]) =
            (rows.chunk.text(), &self.bad_rows_path, &rows.bad[..])
        else {
            return Ok(());
        };
        let mut packer = file
            .take()
            .map_or_else(|| pack::Packer::create(&Target::file(path), 0), Ok)?;
        let lines = rows
            .bad
            .iter()
            .flat_map(|bad| [&chunk.bytes()[bad.span.content()], b"\n"]);
        packer.put(lines.collect::<Vec<_>>().concat())?;
        *file = Some(packer);
        Ok(())
    }

    /// The files with the kept rows, and the one with the rows that were set aside, to [`commit`].
    pub(crate) fn finish(self) -> Result<(Vec<Finished>, Option<Finished>)> {
        let State {
            bad_rows, finished, ..
        } = std::mem::take(&mut *lock(&self.state));
        Ok((finished, bad_rows.map(pack::Packer::finish).transpose()?))
    }
}

impl RowSink for Output {
    fn is_live(&self) -> bool {
        Output::is_live(self)
    }

    fn encode<'a>(&'a self, rows: &'a Rows, keep: &[bool]) -> Result<PendingWrite<'a>> {
        let piece = self.encode_piece(rows, keep)?;
        Ok(Box::new(move || self.write(rows, piece)))
    }
}

impl Destination {
    /// Whether it is a pipe or a device, which can be written only once.
    pub(crate) fn is_stream(&self) -> bool {
        match self {
            Self::Stdout => true,
            Self::Path(path) | Self::Append(path) => targets::is_device(path),
            Self::Nowhere | Self::Beside => false,
        }
    }
}

impl Writer {
    fn finish(self) -> Result<Finished> {
        match self {
            Self::Copy(writer) => writer.finish(),
            #[cfg(feature = "tables")]
            Self::Table(writer) => writer.finish(),
        }
    }
}

/// For one file that has its own format or several inputs: copies if it can, and else converts.
fn method_for(
    dataset: &Dataset,
    target: &Target,
    style: Style,
    session: &Session,
) -> Result<Method> {
    let sources = map_parallel(dataset.inputs.len(), session, |input| {
        dataset.describe(input, session)
    })?;
    let first = sources
        .iter()
        .find(|source| !source.columns.is_empty())
        .unwrap_or(&sources[0]);
    let format = target.format.unwrap_or(if first.format == Format::Files {
        Format::Csv
    } else {
        first.format
    });
    // Lines from a pipe may be rows of any text format; the name that the user gives them says which.
    let unnamed = first.format == Format::Txt
        && dataset.format_of(0).is_none()
        && format.is_text()
        && format != Format::Json;
    let same_format =
        format == first.format || (format.is_json() && first.format.is_json()) || unnamed;
    let can_follow = |source: &Arc<_>| text::can_follow(first, source);
    if same_format && sources.iter().all(can_follow) {
        return Ok(Method::Copy {
            array: format == Format::Json,
        });
    }
    #[cfg(feature = "tables")]
    return table::Table::joining(dataset, &sources, format, style, session).map(Method::Table);
    #[cfg(not(feature = "tables"))]
    {
        let _ = style;
        Err(Error::needs_tables(&target.name()))
    }
}
