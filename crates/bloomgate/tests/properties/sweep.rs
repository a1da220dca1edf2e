//! The sweep over sessions. No chunk size, thread count or memory cap may change a result.

use std::fmt::Debug;

use bloomgate::Session;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::folder::Folder;

/// How long a failing case is made smaller for.
const SHRINK_MILLISECONDS: u32 = 10_000;

/// A cap under which the keys of thousands of rows go to a temporary file.
pub const SPILLING_MEMORY: u64 = 20_000;

/// The settings of a property test. The seed is fixed, so that every run tries the same cases.
pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence: None,
        max_shrink_time: SHRINK_MILLISECONDS,
        ..Default::default()
    }
}

/// Sessions whose memory cap cuts the keys into a few partitions, some tens or thousands.
pub fn sessions() -> impl Strategy<Value = Session> {
    let memory = prop_oneof![2 => Just(None), 3 => Just(Some(1500)), 1 => Just(Some(1))];
    sessions_with(small_chunks(), memory)
}

/// Sessions for a search by similarity, whose caps are tight but not tiny. Embeddings must fit the
/// cap, and a search by shingles goes over its band keys once for each capful.
pub fn search_sessions() -> impl Strategy<Value = Session> {
    let memory = prop_oneof![Just(None), Just(Some(3000)), Just(Some(20_000))];
    sessions_with(small_chunks(), memory)
}

/// Sessions for thousands of rows, under a cap of `memory` bytes. A chunk for each row would be
/// slow there.
pub fn sessions_for_many_rows(memory: u64) -> impl Strategy<Value = Session> {
    sessions_with(1000..20_000usize, Just(Some(memory)))
}

/// Sizes at which a chunk holds part of a row, a few rows or a whole file.
fn small_chunks() -> impl Strategy<Value = usize> {
    prop_oneof![1..40usize, 40..400usize, Just(1 << 20)]
}

fn sessions_with(
    chunk_bytes: impl Strategy<Value = usize>,
    memory: impl Strategy<Value = Option<u64>>,
) -> impl Strategy<Value = Session> {
    let threads = 1..5usize;
    (threads, chunk_bytes, memory).prop_map(|(threads, chunk_bytes, memory)| Session {
        threads: Some(threads),
        chunk_bytes: Some(chunk_bytes),
        memory,
        ..Session::default()
    })
}

/// Runs `job` on one thread with the default chunks and memory, and then in `session`. Both runs
/// must return equal reports and write the same bytes to the outputs of `folder`.
///
/// Returns the report, and leaves the files of the second run.
#[track_caller]
pub fn run_both_ways<Report: PartialEq + Debug>(
    folder: &Folder,
    session: &Session,
    job: impl Fn(&Session) -> Report,
) -> Report {
    let plain_session = Session {
        threads: Some(1),
        ..Session::default()
    };
    let plain_report = job(&plain_session);
    let plain_files = folder.outputs();
    folder.clear_outputs();

    let report = job(session);
    assert_eq!(report, plain_report, "the session changed the report");
    assert_eq!(folder.outputs(), plain_files, "the session changed a file");
    report
}
