//! Dialect detection and chunk splitting: any bytes give rows or an error, the same rows however
//! they are cut into chunks. The first byte chooses the format and the options.

#![no_main]

use bloomgate::jobs::for_each_key;
use bloomgate::{Dataset, Matching, ReadOptions, Session};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, content)) = bytes.split_first() else {
        return;
    };
    let ending = [
        ".csv", ".tsv", ".jsonl", ".json", ".txt", "", ".csv", ".jsonl",
    ][usize::from(choice % 8)];
    let file = tempfile::NamedTempFile::with_suffix(ending).unwrap();
    std::fs::write(&file, content).unwrap();
    let options = ReadOptions {
        no_header: choice & 8 != 0,
        skip_bad_rows: choice & 16 != 0,
        ..Default::default()
    };
    let Ok(dataset) = Dataset::open_with([file.path()], options) else {
        return;
    };
    let fields = if choice & 32 != 0 {
        vec!["a".into()]
    } else {
        Vec::new()
    };
    let matching = [
        Matching::Exact,
        Matching::Normalized,
        Matching::Url,
        Matching::Normalized,
    ][usize::from(choice >> 6)];
    let read = |chunk_bytes| {
        let (session, mut all) = (
            Session {
                threads: Some(1),
                chunk_bytes,
                ..Session::default()
            },
            Vec::new(),
        );
        let take = |keys| {
            all.extend(keys);
            Ok(())
        };
        for_each_key(&dataset, &fields, matching, &session, take)
            .ok()
            .map(|()| all)
    };
    assert_eq!(read(Some(4096)), read(Some(1 + content.len() % 13)));
});
