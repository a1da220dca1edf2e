//! Hands out a dataset's chunks in order.
//!
//! One reader serves one worker at a time. A worker that finds the current reader busy reads ahead
//! in a later one, so opening, decompressing and decoding also use every core.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use super::turn::Monitor;
use crate::read::{Chunk, Reader, Reading, Step};
use crate::{Dataset, Result};

/// How many readers may be at work, which bounds the open files.
const MOST_PARTS_AHEAD: usize = 32;

pub(super) struct Feed {
    state: Monitor<State>,
    most_bytes_ahead: usize,
}

#[derive(Default)]
struct State {
    /// The parts that have chunks left, in input order.
    parts: VecDeque<Part>,
    /// The size of the chunks that have been read and not yet handed out.
    bytes_ready: usize,
    next_chunk_number: u64,
    next_part_id: u64,
}

/// What one reader reads: an input, or a piece of one, such as a row group.
struct Part {
    /// Finds the part again after a read, during which its position may change.
    id: u64,
    /// `None` while a worker has the reader, and after the last chunk.
    reader: Option<Box<dyn Reader>>,
    ready: VecDeque<Result<Chunk>>,
    finished: bool,
}

impl Feed {
    pub(super) fn new(dataset: &Dataset, most_bytes_ahead: usize) -> Self {
        let mut state = State::default();
        for (index, input) in dataset.inputs.iter().enumerate() {
            state.insert_part(index, input.reader(index));
        }
        Self {
            state: Monitor::new(state),
            most_bytes_ahead,
        }
    }

    /// The next chunk's number and the chunk, or `None` at the end.
    pub(super) fn next(
        &self,
        reading: &Reading,
        spare: &mut Vec<u8>,
    ) -> Option<(u64, Result<Chunk>)> {
        let mut state = self.state.lock();
        while !reading.stopped.load(Relaxed) {
            let front = state.parts.front_mut()?;
            if let Some(chunk) = front.ready.pop_front() {
                let number = state.next_chunk_number;
                state.next_chunk_number += 1;
                state.bytes_ready -= bytes_of(&chunk);
                self.state.notify();
                return Some((number, chunk));
            }
            if front.finished {
                state.parts.pop_front();
                continue;
            }
            let may_read_ahead = state.bytes_ready < self.most_bytes_ahead;
            let Some((part_id, mut reader)) = state.take_free_reader(may_read_ahead) else {
                state = self.state.wait(state);
                continue;
            };
            drop(state);
            let step = reader.read(reading, spare);
            state = self.state.lock();
            state.record(part_id, reader, step);
            self.state.notify();
        }
        None
    }

    /// Ends the feed for every worker.
    pub(super) fn abandon(&self) {
        let mut state = self.state.lock();
        state.parts.clear();
        self.state.notify();
    }
}

impl State {
    fn insert_part(&mut self, position: usize, reader: Box<dyn Reader>) {
        let part = Part {
            id: self.next_part_id,
            reader: Some(reader),
            ready: VecDeque::new(),
            finished: false,
        };
        self.next_part_id += 1;
        self.parts.insert(position, part);
    }

    /// The id of the first part whose reader no worker has, and that reader.
    fn take_free_reader(&mut self, may_read_ahead: bool) -> Option<(u64, Box<dyn Reader>)> {
        let reach = if may_read_ahead { MOST_PARTS_AHEAD } else { 1 };
        for part in self.parts.iter_mut().take(reach) {
            if let Some(reader) = part.reader.take() {
                return Some((part.id, reader));
            }
        }
        None
    }

    /// Takes a reader back, with what it has read.
    fn record(&mut self, part_id: u64, reader: Box<dyn Reader>, step: Result<Step>) {
        let Some(position) = self.parts.iter().position(|part| part.id == part_id) else {
            // The feed was abandoned during the read.
            return;
        };
        let part = &mut self.parts[position];
        part.finished = !matches!(step, Ok(Step::More(_)));
        if !part.finished {
            part.reader = Some(reader);
        }
        let chunk = match step {
            Ok(Step::More(chunk) | Step::Last(chunk)) => Ok(chunk),
            Err(error) => Err(error),
            Ok(Step::Parts(readers)) => {
                for (offset, reader) in readers.into_iter().enumerate() {
                    self.insert_part(position + 1 + offset, reader);
                }
                return;
            }
        };
        self.bytes_ready += bytes_of(&chunk);
        part.ready.push_back(chunk);
    }
}

fn bytes_of(chunk: &Result<Chunk>) -> usize {
    chunk.as_ref().map_or_default(Chunk::bytes)
}
