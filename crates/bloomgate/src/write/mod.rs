//! Writing rows: as the bytes that they came in, into files that appear whole or not at all.

mod evidence;
mod file;
mod pack;
mod targets;
mod text;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub(crate) use evidence::Evidence;
pub(crate) use file::{Finished, commit, unbuffered};
pub use targets::Destination;
use targets::Target;
pub(crate) use targets::check_distinct;

use crate::engine::lock;
use crate::error::InFile;
use crate::read::{Body, Rows};
use crate::{Dataset, Result, Session};

/// The column that `--mark` adds.
pub(crate) const MARK_COLUMN: &str = "is_duplicate";

/// How rows are written.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Style {
    /// Write every row, with a column that says whether it would be dropped.
    pub(crate) mark: bool,
    /// End the last row with a line break even if it had none.
    pub(crate) terminate: bool,
}

/// Where a job's kept rows go.
pub(crate) struct Output {
    /// One for all inputs, or one for each.
    targets: Vec<Target>,
    inputs: usize,
    style: Style,
    threads: usize,
    bad_rows_path: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<text::Writer>,
    bad_rows: Option<pack::Packer>,
    finished: Vec<Finished>,
}

/// A chunk's rows, made ready by any thread.
pub(crate) enum Piece {
    Part(pack::Packed),
    /// The chunk was a whole shard, so its file is already written.
    Whole(Finished),
}

impl Output {
    /// `None` if nothing is to be written.
    pub(crate) fn new(
        dataset: &Dataset,
        destination: &Destination,
        style: Style,
        session: &Session,
    ) -> Result<Option<Self>> {
        let targets = destination.targets(dataset)?;
        let bad_rows_path = dataset.options.skip_bad_rows.then(|| targets::for_bad_rows(destination, &targets));
        let (inputs, threads) = (dataset.inputs.len(), session.thread_count());
        Ok((!targets.is_empty()).then(|| Self {
            targets,
            inputs,
            style,
            threads,
            bad_rows_path,
            state: Mutex::default(),
        }))
    }

    /// The files that will hold rows.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.targets.iter().filter_map(|target| target.path.as_deref())
    }

    /// Whether someone may be waiting for each row.
    pub(crate) fn is_live(&self) -> bool {
        self.targets[0].is_live()
    }

    fn is_mirrored(&self) -> bool {
        self.targets.len() == self.inputs
    }

    fn target(&self, rows: &Rows) -> &Target {
        &self.targets[if self.is_mirrored() { rows.chunk.source.index } else { 0 }]
    }

    fn style(&self, rows: &Rows) -> Style {
        let more_follows = !self.is_mirrored() && rows.chunk.source.index + 1 < self.inputs;
        Style { terminate: self.style.terminate || more_follows, ..self.style }
    }

    pub(crate) fn encode(&self, rows: &Rows, keep: &[bool]) -> Result<Piece> {
        let target = self.target(rows);
        let packed = pack::pack(text::encode(rows, keep, self.style(rows))?, target.compression);
        if self.targets.len() > 1 && rows.chunk.starts_input && rows.chunk.ends_input {
            let mut writer = text::Writer::create(target, 0)?;
            writer.write(&rows.chunk.source, packed, self.style(rows))?;
            return writer.finish().map(Piece::Whole);
        }
        Ok(Piece::Part(packed))
    }

    /// Takes the pieces in input order.
    pub(crate) fn write(&self, rows: &Rows, piece: Piece) -> Result<()> {
        let state = &mut *lock(&self.state);
        self.set_aside(rows, &mut state.bad_rows)?;
        let packed = match piece {
            Piece::Part(packed) => packed,
            Piece::Whole(finished) => {
                state.finished.push(finished);
                return Ok(());
            }
        };
        let mut writer = state.open.take().map_or_else(|| text::Writer::create(self.target(rows), self.threads), Ok)?;
        writer.write(&rows.chunk.source, packed, self.style(rows))?;
        if rows.chunk.ends_input && (self.is_mirrored() || rows.chunk.source.index + 1 == self.inputs) {
            state.finished.push(writer.finish()?);
        } else {
            state.open = Some(writer);
        }
        Ok(())
    }

    fn set_aside(&self, rows: &Rows, file: &mut Option<pack::Packer>) -> Result<()> {
        let (Body::Text(chunk), Some(path), [_, ..]) = (&rows.chunk.body, &self.bad_rows_path, &rows.bad[..]) else {
            return Ok(());
        };
        let mut packer = file.take().map_or_else(|| pack::Packer::create(&Target::file(path), 0), Ok)?;
        let lines = rows.bad.iter().flat_map(|bad| [&chunk.bytes()[bad.span.content()], b"\n"]);
        packer.write(pack::pack(lines.collect::<Vec<_>>().concat(), None)).in_file(path.display())?;
        *file = Some(packer);
        Ok(())
    }

    /// The files to [`commit`], and the one with the rows that were set aside, if any were.
    pub(crate) fn finish(self) -> Result<(Vec<Finished>, Option<PathBuf>)> {
        let State { bad_rows, mut finished, .. } = std::mem::take(&mut *lock(&self.state));
        let bad_rows_path = self.bad_rows_path.filter(|_| bad_rows.is_some());
        finished.extend(bad_rows.map(pack::Packer::finish).transpose()?);
        Ok((finished, bad_rows_path))
    }
}
