//! Benchmark items inside training documents.

mod index;
mod items;
mod recorder;
mod report;

use bloomgate_core::text::Words;
use index::Index;
use recorder::Recorder;
pub use report::{BenchmarkReport, ContaminatedItem, ContaminationReport, Occurrence};

use super::{Benchmark, Contamination, finish_output};
use crate::engine::{Locator, Scan};
use crate::read::{Rows, Selector};
use crate::write::{Evidence, Output, Style, check_distinct};
use crate::{Dataset, Destination, Error, Result, Session};

impl Contamination {
    /// Streams `corpus` past the benchmarks, which are all that is held in memory.
    pub fn run(&self, corpus: &Dataset, session: &Session) -> Result<ContaminationReport> {
        self.run_on(corpus, Selector::of(&self.fields), session)
    }

    /// As [`run`](Self::run) on a part of a corpus, which may lack a field that other parts have.
    pub fn run_on_part(&self, part: &Dataset, session: &Session) -> Result<ContaminationReport> {
        self.run_on(
            part,
            Selector {
                optional: true,
                ..Selector::of(&self.fields)
            },
            session,
        )
    }

    fn run_on(
        &self,
        corpus: &Dataset,
        text: Selector,
        session: &Session,
    ) -> Result<ContaminationReport> {
        if self.benchmarks.is_empty() || !(1..=64).contains(&self.ngram) || self.least_words == 0 {
            return Err(Error::options(
                "contamination needs a benchmark, n-grams of 1 to 64 words, and items of at least 1",
            ));
        }
        let (mut items, mut notes, least_words) =
            (Vec::new(), Vec::new(), self.least_words.min(self.ngram));
        let read = self
            .benchmarks
            .iter()
            .map(|benchmark| self.read(benchmark, &mut items, &mut notes, session));
        let benchmarks = read.collect::<Result<Vec<_>>>()?;
        let index = Index::new(items, self.ngram, least_words);

        let corpus = corpus.expecting(&self.fields);
        let corpus = &if self.write.converts(&corpus) {
            corpus.rereadable(session)?
        } else {
            corpus
        };
        corpus.check_searchable(&self.fields)?;
        let datasets: Vec<_> = [corpus]
            .into_iter()
            .chain(benchmarks.iter().map(|items| &items.dataset))
            .collect();
        let destinations = [&self.write]
            .into_iter()
            .chain(self.benchmarks.iter().map(|benchmark| &benchmark.write));
        let outputs = datasets
            .iter()
            .zip(destinations.clone())
            .map(|(dataset, to)| Output::new(dataset, to, Style::default(), session));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let paths: Vec<_> = outputs
            .iter()
            .flatten()
            .flat_map(Output::paths)
            .chain(self.matches.as_deref())
            .collect();
        check_distinct(
            paths.iter().copied(),
            destinations.clone().any(|to| *to == Destination::Stdout),
            &datasets,
        )?;
        for (dataset, destination) in datasets.iter().zip(destinations) {
            destination.check_no_stale_files(dataset, &paths, &datasets)?;
        }
        let evidence = self.matches.as_deref().map(Evidence::create).transpose()?;

        let (report, found) = Default::default();
        let mut recorder = Recorder {
            job: self,
            benchmarks: &benchmarks,
            corpus: Locator::following(corpus),
            evidence,
            report,
            found,
        };
        let ledger = Scan::new(corpus, &[text], session, "reading")
            .writing(outputs[0].as_ref())
            .run(
                |rows, _| suspects(rows, &index),
                |rows, suspects| recorder.record(rows, suspects, &index),
            )?;

        let Recorder {
            evidence,
            mut report,
            found,
            ..
        } = recorder;
        for ((benchmark, items), output) in
            self.benchmarks.iter().zip(&benchmarks).zip(&outputs[1..])
        {
            let too_short = index.items[items.range.clone()]
                .iter()
                .filter(|item| item.words.len() < least_words)
                .count() as u64;
            report.benchmarks.push(items.conclude(
                &benchmark.name,
                too_short,
                &found,
                output.as_ref(),
                session,
            )?);
        }
        let mut inputs = ledger.inputs;
        inputs.notes.splice(0..0, notes);
        super::check_unchanged(datasets)?;
        let written = finish_output(outputs.into_iter().flatten(), evidence, &mut inputs)?;
        let fields = self.fields.clone();
        Ok(ContaminationReport {
            rows: ledger.rows,
            ngram: self.ngram,
            fields,
            written,
            inputs,
            ..report
        })
    }
}

/// The documents that may hold an item, with their words.
fn suspects(rows: &Rows, index: &Index) -> Vec<(usize, Vec<u64>)> {
    let (mut words, mut hashes) = (Words::default(), Vec::new());
    let suspect = |(row, value): (usize, &_)| {
        words.hashes(*value, &mut hashes);
        index.may_find(&hashes).then(|| (row, hashes.clone()))
    };
    rows.values[0]
        .iter()
        .enumerate()
        .filter_map(suspect)
        .collect()
}
