//! Dialect detection and chunk splitting: any bytes give rows or an error, the same rows however
//! they are cut into chunks. The first byte chooses the format and the options.

#![no_main]

use bloomgate::jobs::for_each_key;
use bloomgate::{Dataset, Key, Matching, ReadOptions, Session};

/// The endings of the file's name. The common formats come twice.
const ENDINGS: [&str; 8] = [
    ".csv", ".tsv", ".jsonl", ".json", ".txt", "", ".csv", ".jsonl",
];
const MATCHINGS: [Matching; 4] = [
    Matching::Exact,
    Matching::Normalized,
    Matching::Url,
    Matching::Normalized,
];

// The meaning of the bits of the first byte.
const ENDING_BITS: u8 = 0b111;
const NO_HEADER_BIT: u8 = 1 << 3;
const SKIP_BAD_ROWS_BIT: u8 = 1 << 4;
const ONE_FIELD_BIT: u8 = 1 << 5;
const MATCHING_SHIFT: u8 = 6;

const LARGE_CHUNK_BYTES: usize = 4096;
const MOST_SMALL_CHUNK_BYTES: usize = 13;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, content)) = bytes.split_first() else {
        return;
    };
    let ending = ENDINGS[usize::from(choice & ENDING_BITS)];
    let file = tempfile::NamedTempFile::with_suffix(ending).unwrap();
    std::fs::write(&file, content).unwrap();
    let options = ReadOptions {
        no_header: choice & NO_HEADER_BIT != 0,
        skip_bad_rows: choice & SKIP_BAD_ROWS_BIT != 0,
        ..Default::default()
    };
    let Ok(dataset) = Dataset::open_with([file.path()], options) else {
        return;
    };
    let mut fields = Vec::new();
    if choice & ONE_FIELD_BIT != 0 {
        fields.push("a".to_string());
    }
    let matching = MATCHINGS[usize::from(choice >> MATCHING_SHIFT)];

    let small_chunk_bytes = 1 + content.len() % MOST_SMALL_CHUNK_BYTES;
    let from_large_chunks = read_keys(&dataset, &fields, matching, LARGE_CHUNK_BYTES);
    let from_small_chunks = read_keys(&dataset, &fields, matching, small_chunk_bytes);
    assert_eq!(from_large_chunks, from_small_chunks);
});

/// The key of each row, or `None` if reading fails.
fn read_keys(
    dataset: &Dataset,
    fields: &[String],
    matching: Matching,
    chunk_bytes: usize,
) -> Option<Vec<Key>> {
    let session = Session {
        threads: Some(1),
        chunk_bytes: Some(chunk_bytes),
        ..Session::default()
    };
    let mut all = Vec::new();
    let take = |keys| {
        all.extend(keys);
        Ok(())
    };
    for_each_key(dataset, fields, matching, &session, take).ok()?;
    Some(all)
}
