//! `contamination` against a search for each n-gram of each item in each document.

use std::collections::BTreeSet;

use bloomgate::jobs::{Benchmark, BenchmarkReport, Contamination, Occurrence};
use bloomgate::{Destination, Session};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::folder::{Evidence, Folder, Place, Shards};
use crate::reference::{Similarity, without, words};
use crate::rows::{Row, csv, rows, text_field};
use crate::sweep::{config, run_both_ways, sessions};

#[derive(Debug)]
struct Case {
    documents: Vec<Row>,
    shards: Shards,
    /// The items of each benchmark, whose name is its position.
    benchmarks: Vec<Vec<Row>>,
    ngram: usize,
    least_words: usize,
}

/// A benchmark's items. A benchmark with no words at all is refused.
fn items() -> impl Strategy<Value = Vec<Row>> {
    let has_words = |items: &Vec<Row>| items.iter().any(|item| !words(&item.text).is_empty());
    rows(0..12).prop_filter("no item has a word", has_words)
}

proptest! {
    #![proptest_config(config(80))]

    #[test]
    fn by_ngrams(
        documents in rows(0..40),
        shard_count in 1..4usize,
        benchmarks in vec(items(), 1..3),
        ngram in 1..10usize,
        least_words in 1..6usize,
        session in sessions(),
    ) {
        let shards = Shards::new(shard_count, &documents);
        Case { documents, shards, benchmarks, ngram, least_words }.check(&session);
    }
}

impl Case {
    fn job(&self, folder: &Folder) -> Contamination {
        let mut benchmarks = Vec::new();
        for (position, items) in self.benchmarks.iter().enumerate() {
            let name = position.to_string();
            benchmarks.push(Benchmark {
                dataset: folder.dataset(&name, items),
                write: Destination::Path(folder.output(&format!("{name}.csv"))),
                name,
            });
        }
        Contamination {
            fields: text_field(),
            benchmarks,
            ngram: self.ngram,
            least_words: self.least_words,
            matches: Some(folder.output("matches.jsonl")),
            write: Destination::Path(folder.output("corpus.csv")),
            list_matches: true,
            ..Contamination::default()
        }
    }

    fn check(&self, session: &Session) {
        let folder = Folder::new();
        let corpus = folder.sharded_dataset("corpus", &self.documents, self.shards);
        let job = self.job(&folder);
        let report = run_both_ways(&folder, session, |session| {
            job.run(&corpus, session).unwrap()
        });

        let occurrences = self.occurrences();
        assert_eq!(report.occurrences, occurrences);
        let evidence = occurrences.iter().map(|found| self.evidence(found));
        assert_eq!(folder.evidence("matches.jsonl"), Vec::from_iter(evidence));

        let contaminated = BTreeSet::from_iter(occurrences.iter().map(|found| found.row as usize));
        assert_eq!(report.rows, self.documents.len() as u64);
        assert_eq!(report.contaminated_rows, contaminated.len() as u64);
        let clean = without(&self.documents, contaminated);
        assert_eq!(folder.read("corpus.csv"), csv(&clean));

        assert_eq!(report.benchmarks.len(), self.benchmarks.len());
        for (position, items) in self.benchmarks.iter().enumerate() {
            let mut own = occurrences.clone();
            own.retain(|found| found.benchmark == position);
            self.check_benchmark(&report.benchmarks[position], items, &own);
            let clean = without(items, own.iter().map(|found| found.item as usize));
            assert_eq!(folder.read(&format!("{position}.csv")), csv(&clean));
        }
    }

    fn check_benchmark(&self, report: &BenchmarkReport, items: &[Row], found: &[Occurrence]) {
        let too_short = items.iter().filter(|item| self.is_too_short(item));
        assert_eq!(report.items, items.len() as u64);
        assert_eq!(report.too_short, too_short.count() as u64);

        let contaminated = BTreeSet::from_iter(found.iter().map(|found| found.item));
        assert_eq!(report.contaminated, contaminated.len() as u64);
        assert_eq!(report.matches.len(), contaminated.len());
        for (reported, item) in report.matches.iter().zip(contaminated) {
            let of_item: Vec<_> = found.iter().filter(|found| found.item == item).collect();
            let first = of_item.first().unwrap();
            assert_eq!(reported.item.row, item);
            assert_eq!(reported.documents, of_item.len() as u64);
            assert_eq!(reported.word, first.word);
            let first_document = &self.documents[first.row as usize];
            assert_eq!(reported.first_document.value, first_document.text);

            let is_covered = |word: usize| of_item.iter().any(|found| found.covered[word]);
            let covered_by_any = Vec::from_fn(first.covered.len(), is_covered);
            assert_eq!(reported.coverage, coverage(&covered_by_any));
        }
    }

    fn is_too_short(&self, item: &Row) -> bool {
        words(&item.text).len() < self.least_words.min(self.ngram)
    }

    /// Each item in each document, in the order of the documents.
    fn occurrences(&self) -> Vec<Occurrence> {
        let mut occurrences = Vec::new();
        for row in 0..self.documents.len() {
            for (benchmark, items) in self.benchmarks.iter().enumerate() {
                for item in 0..items.len() {
                    occurrences.extend(self.occurrence(row, benchmark, item));
                }
            }
        }
        occurrences
    }

    fn occurrence(&self, row: usize, benchmark: usize, item: usize) -> Option<Occurrence> {
        let item_row = &self.benchmarks[benchmark][item];
        if self.is_too_short(item_row) {
            return None;
        }
        let item_words = words(&item_row.text);
        // An item that is shorter than an n-gram must be there whole.
        let length = self.ngram.min(item_words.len());
        let mut covered = vec![false; item_words.len()];
        let mut first_word = None;
        for (word, document_gram) in words(&self.documents[row].text).windows(length).enumerate() {
            for (start, item_gram) in item_words.windows(length).enumerate() {
                if item_gram == document_gram {
                    covered[start..start + length].fill(true);
                    first_word.get_or_insert(word);
                }
            }
        }
        Some(Occurrence {
            row: row as u64,
            benchmark,
            item: item as u64,
            coverage: coverage(&covered),
            covered,
            word: first_word?,
        })
    }

    fn evidence(&self, found: &Occurrence) -> Evidence {
        Evidence {
            row: self.shards.place("corpus", found.row as usize),
            matched: Place::new(&found.benchmark.to_string(), found.item as usize),
            reason: "ngram".into(),
            similarity: Similarity::new(found.coverage),
        }
    }
}

fn coverage(covered: &[bool]) -> f64 {
    let count = covered.iter().filter(|is_covered| **is_covered).count();
    count as f64 / covered.len() as f64
}
