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
    /// The most bytes to read ahead.
    budget: usize,
}

#[derive(Default)]
struct State {
    parts: VecDeque<Part>,
    bytes_ready: usize,
    handed_out: u64,
    next_id: u64,
}

struct Part {
    id: u64,
    /// `None` while a worker has it, and after its last chunk.
    reader: Option<Box<dyn Reader>>,
    ready: VecDeque<Result<Chunk>>,
    finished: bool,
}

impl State {
    fn insert(&mut self, at: usize, readers: impl IntoIterator<Item = Box<dyn Reader>>) {
        for (at, reader) in (at..).zip(readers) {
            self.next_id += 1;
            self.parts.insert(
                at,
                Part {
                    id: self.next_id,
                    reader: Some(reader),
                    ready: VecDeque::new(),
                    finished: false,
                },
            );
        }
    }

    fn record(&mut self, id: u64, reader: Box<dyn Reader>, step: Result<Step>) {
        let Some(at) = self.parts.iter().position(|part| part.id == id) else {
            return;
        };
        let (chunk, reader) = match step {
            Ok(Step::Parts(readers)) => {
                self.parts[at].finished = true;
                return self.insert(at + 1, readers);
            }
            Ok(Step::More(chunk)) => (Ok(chunk), Some(reader)),
            Ok(Step::Last(chunk)) => (Ok(chunk), None),
            Err(error) => (Err(error), None),
        };
        self.bytes_ready += chunk.as_ref().map_or(0, Chunk::bytes);
        let part = &mut self.parts[at];
        part.ready.push_back(chunk);
        (part.finished, part.reader) = (reader.is_none(), reader);
    }
}

impl Feed {
    pub(super) fn new(dataset: &Dataset, budget: usize) -> Self {
        let mut state = State::default();
        state.insert(
            0,
            dataset
                .inputs
                .iter()
                .enumerate()
                .map(|(index, input)| input.reader(index)),
        );
        Self {
            state: Monitor::new(state),
            budget,
        }
    }

    /// The next chunk and its number, or `None` at the end.
    pub(super) fn next(
        &self,
        reading: &Reading,
        spare: &mut Vec<u8>,
    ) -> Option<(u64, Result<Chunk>)> {
        let mut state = self.state.lock();
        while !reading.stopped.load(Relaxed) {
            let front = state.parts.front_mut()?;
            if let Some(chunk) = front.ready.pop_front() {
                state.bytes_ready -= chunk.as_ref().map_or(0, Chunk::bytes);
                state.handed_out += 1;
                self.state.notify();
                return Some((state.handed_out - 1, chunk));
            }
            if front.finished {
                state.parts.pop_front();
                continue;
            }
            let reach = if state.bytes_ready < self.budget {
                MOST_PARTS_AHEAD
            } else {
                1
            };
            let free = state
                .parts
                .iter_mut()
                .take(reach)
                .find_map(|part| Some((part.id, part.reader.take()?)));
            let Some((id, mut reader)) = free else {
                state = self.state.wait(state);
                continue;
            };
            drop(state);
            let step = reader.read(reading, spare);
            state = self.state.lock();
            state.record(id, reader, step);
            self.state.notify();
        }
        None
    }

    pub(super) fn abandon(&self) {
        let mut state = self.state.lock();
        state.parts.clear();
        self.state.notify();
    }
}
