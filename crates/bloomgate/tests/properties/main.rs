//! The fast readers and the jobs against naive references, at any chunk size, thread count and
//! memory cap.

mod jobs;
mod readers;
mod windows;

use std::path::{Path, PathBuf};

use bloomgate::Session;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence: None,
        ..Default::default()
    }
}

fn sessions() -> impl Strategy<Value = Session> {
    let chunk_bytes = prop_oneof![1..40usize, 40..400usize, Just(1 << 20)];
    let memory = prop_oneof![Just(None), Just(Some(1)), Just(Some(1500))];
    (1..5usize, chunk_bytes, memory).prop_map(|(threads, chunk_bytes, memory)| Session {
        threads: Some(threads),
        chunk_bytes: Some(chunk_bytes),
        memory,
        ..Session::default()
    })
}

fn write(folder: &Path, name: &str, content: &str) -> PathBuf {
    std::fs::write(folder.join(name), content).unwrap();
    folder.join(name)
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

fn json_lines(path: &Path) -> Vec<serde_json::Value> {
    read(path)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}
