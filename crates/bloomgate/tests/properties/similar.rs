//! The searches by similarity where they may miss: MinHash, and embeddings in partitions.

use std::fmt::Write;

use bloomgate::jobs::{Cosine, Near, Prep, PrepReport};
use bloomgate::key::Value;
use bloomgate::{Dataset, Session, Shingle};
use bloomgate_core::text::{Bands, Shingler};
use proptest::prelude::*;

use crate::folder::Folder;
use crate::reference::{NEAR_THRESHOLDS, Rule, SHINGLES, Similarity, jaccard, shingles};
use crate::rows::{Row, all_phrases, text_field};
use crate::sweep::{config, run_both_ways, sessions_for_many_rows};

/// Whether MinHash misses a pair depends on the two texts alone. No pair of the phrases is missed,
/// so the other tests may ask for exactly what the reference finds, whatever their seed. If other
/// phrases make this test fail, choose other words for them.
#[test]
fn minhash_misses_no_pair_of_the_phrases() {
    let phrases = all_phrases();
    for shingle in SHINGLES {
        let sets = Vec::from_iter(phrases.iter().map(|phrase| shingles(phrase, shingle)));
        for threshold in NEAR_THRESHOLDS {
            let bands = Bands::new(threshold);
            let keys = Vec::from_iter(phrases.iter().map(|text| band_keys(text, shingle, &bands)));
            for one in 0..phrases.len() {
                for other in 0..one {
                    let shares_a_band = keys[one].iter().any(|key| keys[other].contains(key));
                    assert!(
                        shares_a_band
                            || jaccard(&sets[one], &sets[other]) < Similarity::new(threshold),
                        "{:?} and {:?} are missed at {threshold} with {shingle}",
                        phrases[one],
                        phrases[other],
                    );
                }
            }
        }
    }
}

fn band_keys(text: &str, shingle: Shingle, bands: &Bands) -> Vec<u64> {
    let mut shingler = Shingler::default();
    let hashes = shingler.shingles(Value::Text(text.as_bytes()), shingle);
    let mut keys = Vec::new();
    bands.keys(hashes, &mut keys);
    keys
}

/// A cap that holds the embeddings of these tests, and not their band keys.
const MEMORY: u64 = 200_000;

proptest! {
    #![proptest_config(config(2))]

    #[test]
    fn pairs_at_the_threshold_are_missed_no_more_often_than_stated(
        session in sessions_for_many_rows(MEMORY),
    ) {
        check_pairs_at_the_threshold(&session);
    }

    #[test]
    fn thousands_of_embeddings_are_searched_exactly_or_in_partitions(
        vectors in prop::collection::vec(prop::array::uniform3(-50..50), 3500),
        session in sessions_for_many_rows(MEMORY),
    ) {
        check_many_embeddings(&vectors, &session);
    }
}

/// Runs `job` with its list of the dropped rows.
fn run(mut job: Prep, dataset: &Dataset, folder: &Folder, session: &Session) -> PrepReport {
    job.fields = text_field();
    job.list_dropped = true;
    run_both_ways(folder, session, |session| {
        let mut report = job.run(dataset, session).unwrap();
        // This field alone is about the session.
        report.spilled = false;
        report
    })
}

fn check_pairs_at_the_threshold(session: &Session) {
    const PAIRS: u64 = 3000;
    // The second row of each pair has four of the first row's five words.
    let mut lines = String::new();
    for pair in 0..PAIRS {
        writeln!(lines, "a{pair} b{pair} c{pair} d{pair} e{pair}").unwrap();
        writeln!(lines, "a{pair} b{pair} c{pair} d{pair}").unwrap();
    }
    let folder = Folder::new();
    let dataset = Dataset::open([folder.input("pairs.txt", &lines)]).unwrap();
    let near = Near {
        threshold: 0.8,
        shingle: Some(Shingle::Word(1)),
    };
    let job = Prep {
        near: Some(near),
        ..Prep::default()
    };
    let report = run(job, &dataset, &folder, session);

    for dropped in &report.dropped_rows {
        assert_eq!(dropped.row % 2, 1);
        assert_eq!(dropped.matched, dropped.row - 1);
        assert_eq!(dropped.similarity, 0.8);
    }
    let missed = (PAIRS - report.dropped) as f64;
    let expected_misses = PAIRS as f64 * report.methods.near.unwrap().miss_chance;
    let deviation = expected_misses.sqrt();
    assert!(
        missed <= expected_misses + 4.0 * deviation,
        "{missed} misses"
    );
}

/// There are enough `vectors` for a search to take them in several blocks, and to partition them.
fn check_many_embeddings(vectors: &[[i32; 3]], session: &Session) {
    let mut rows = Vec::new();
    for &vector in vectors {
        rows.push(Row {
            vector,
            ..Row::default()
        });
    }
    let folder = Folder::new();
    let dataset = folder.dataset("data", &rows);
    let search = |cosine| {
        let job = Prep {
            cosine: Some(cosine),
            ..Prep::default()
        };
        run(job, &dataset, &folder, session)
    };

    let mut cosine = Cosine {
        threshold: 0.98,
        partitioned: false,
    };
    let exact = search(cosine);
    let copies = Rule::Cosine(cosine).copies(&rows);
    assert_eq!(exact.dropped_rows.len(), copies.len());
    for (dropped, copy) in exact.dropped_rows.iter().zip(copies) {
        assert_eq!(dropped.row, copy.row as u64);
        assert_eq!(dropped.matched, copy.matched as u64);
    }

    // A search in partitions may miss a match. Those that it finds are true, and are of kept rows.
    cosine.partitioned = true;
    let partitioned = search(cosine);
    assert!(partitioned.methods.semantic.unwrap().partitions > 1);
    assert!(partitioned.dropped > exact.dropped * 9 / 10);
    let mut is_dropped = vec![false; rows.len()];
    for dropped in &partitioned.dropped_rows {
        let row = dropped.row as usize;
        let matched = dropped.matched as usize;
        assert!(matched < row);
        assert!(!is_dropped[matched]);
        is_dropped[row] = true;
        let leaks = Rule::Cosine(cosine).leaks(&rows[matched..=matched], &rows[row..=row]);
        assert_eq!(leaks.len(), 1, "rows {row} and {matched} are not alike");
    }
}
