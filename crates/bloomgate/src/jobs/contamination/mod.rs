//! Benchmark items inside training documents.

mod index;
mod report;

use std::collections::BTreeMap;
use std::path::PathBuf;

use bloomgate_core::count_flags;
use bloomgate_core::text::Words;
use index::{Hit, Index};
pub use report::{BenchmarkReport, ContaminatedItem, ContaminationReport, Occurrence};

use super::excerpt::look_up;
use super::leakage::columns;
use super::{Excerpt, Inputs, share};
use crate::engine::{Decision, Ledger, Locator, Scan};
use crate::read::{Header, Rows, Selector};
use crate::write::{Evidence, Output, Proof, Style, check_distinct, commit};
use crate::{Dataset, Destination, Error, Result, Session};

/// A test set to look for.
#[derive(Debug, Clone, Default)]
pub struct Benchmark {
    /// What the report calls it.
    pub name: String,
    /// Its items.
    pub dataset: Dataset,
    /// Where to write it without its contaminated items.
    pub write: Destination,
}

/// The options of `contamination`.
#[derive(Debug, Clone)]
pub struct Contamination {
    /// The documents' text; the whole row if empty.
    pub fields: Vec<String>,
    /// At least one.
    pub benchmarks: Vec<Benchmark>,
    /// The items' text. If empty, `fields` where a benchmark has those, or else its columns less the id-like ones.
    pub benchmark_fields: Vec<String>,
    /// An item is in a document if they share this many words in a row. A shorter one must be there whole.
    pub ngram: usize,
    /// Items with fewer words than this, or than `ngram` if that is less, are not checked.
    pub least_words: usize,
    /// Write a line of JSON for each item in each document here.
    pub matches: Option<PathBuf>,
    /// Where the documents with no item in them go.
    pub write: Destination,
    /// Also list each item in each document in the report.
    pub list_matches: bool,
}

impl Default for Contamination {
    fn default() -> Self {
        let (fields, benchmarks, benchmark_fields, write) = Default::default();
        Self {
            fields,
            benchmarks,
            benchmark_fields,
            ngram: 13,
            least_words: 5,
            matches: None,
            write,
            list_matches: false,
        }
    }
}

/// A benchmark that has been read.
struct Items {
    dataset: Dataset,
    selectors: [Selector; 1],
    ledger: Ledger,
    locator: Locator,
    /// Its items' numbers in the index.
    range: std::ops::Range<usize>,
}

/// Where an item was found.
struct Sightings {
    covered: Vec<bool>,
    documents: u64,
    first: Excerpt,
    word: usize,
}

fn coverage(covered: &[bool]) -> f64 {
    share(count_flags(covered), covered.len() as u64)
}

impl Contamination {
    fn writes(&self) -> bool {
        self.write != Destination::Nowhere
            || self.benchmarks.iter().any(|benchmark| benchmark.write != Destination::Nowhere)
    }

    fn fields_of(
        &self,
        name: &str,
        dataset: &Dataset,
        notes: &mut Vec<String>,
        session: &Session,
    ) -> Result<Vec<String>> {
        if !self.benchmark_fields.is_empty() {
            return Ok(self.benchmark_fields.clone());
        }
        let source = dataset.describe(0, session)?;
        let (columns, header) = (source.data_columns(), Header::new(source.data_columns()));
        if !self.fields.is_empty() && self.fields.iter().all(|field| !header.namesakes(field).is_empty()) {
            Ok(self.fields.clone())
        } else if columns.len() <= 1 {
            Ok(Vec::new())
        } else if self.writes() {
            let columns = crate::error::list(columns);
            Err(Error::options(format!(
                "nothing is deleted on a guess, so pass --benchmark-fields; {name} has {columns}"
            )))
        } else {
            let mut choice = columns::choose(&[dataset], &[], session)?;
            notes.push(format!("{name}: {}", choice.note.replace("--fields", "--benchmark-fields")));
            Ok(choice.fields.remove(0))
        }
    }

    fn read(
        &self,
        benchmark: &Benchmark,
        items: &mut Vec<Vec<u64>>,
        notes: &mut Vec<String>,
        session: &Session,
    ) -> Result<Items> {
        let dataset = benchmark.dataset.expecting(&self.benchmark_fields).rereadable(session)?;
        let (selectors, first) =
            ([Selector::of(&self.fields_of(&benchmark.name, &dataset, notes, session)?)], items.len());
        let split = |rows: &Rows, _: &mut _| {
            let (mut words, mut items) = (Words::default(), vec![Vec::new(); rows.len()]);
            rows.values[0].iter().zip(&mut items).for_each(|(value, item)| words.hashes(*value, item));
            items
        };
        let mut ledger = Scan::new(&dataset, &selectors, session, "reading benchmarks").run(split, |_, more| {
            items.extend(more);
            Ok(Decision::Next)
        })?;
        if items[first..].iter().all(Vec::is_empty) {
            return Err(Error::data(&dataset.name(), None, "this benchmark has no items with any words"));
        }
        notes.append(&mut ledger.inputs.notes);
        notes.extend(
            (ledger.inputs.bad_rows > 0)
                .then(|| format!("{} malformed rows of {} were skipped", ledger.inputs.bad_rows, benchmark.name)),
        );
        Ok(Items { dataset, selectors, locator: ledger.locator(), ledger, range: first..items.len() })
    }

    /// Streams `corpus` past the benchmarks, which are all that is held in memory.
    pub fn run(&self, corpus: &Dataset, session: &Session) -> Result<ContaminationReport> {
        if self.benchmarks.is_empty() || !(1..=64).contains(&self.ngram) || self.least_words == 0 {
            return Err(Error::options(
                "contamination needs a benchmark, n-grams of 1 to 64 words, and items of at least 1",
            ));
        }
        let (mut items, mut notes, least_words) = (Vec::new(), Vec::new(), self.least_words.min(self.ngram));
        let read = self.benchmarks.iter().map(|benchmark| self.read(benchmark, &mut items, &mut notes, session));
        let benchmarks = read.collect::<Result<Vec<_>>>()?;
        let index = Index::new(items, self.ngram, least_words);

        let corpus = corpus.expecting(&self.fields);
        let corpus = &if self.write.converts(&corpus) { corpus.rereadable(session)? } else { corpus };
        let datasets: Vec<_> = [corpus].into_iter().chain(benchmarks.iter().map(|items| &items.dataset)).collect();
        let destinations = [&self.write].into_iter().chain(self.benchmarks.iter().map(|benchmark| &benchmark.write));
        let outputs = datasets
            .iter()
            .zip(destinations.clone())
            .map(|(dataset, to)| Output::new(dataset, to, Style::default(), session));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let paths = outputs.iter().flatten().flat_map(Output::paths).chain(self.matches.as_deref());
        check_distinct(paths, destinations.clone().any(|to| *to == Destination::Stdout), &datasets)?;
        let mut evidence = self.matches.as_deref().map(Evidence::create).transpose()?;

        let mut report =
            ContaminationReport { ngram: self.ngram, fields: self.fields.clone(), ..ContaminationReport::default() };
        let (mut found, mut own) = (BTreeMap::<usize, Sightings>::new(), Locator::following(corpus));
        let search = |rows: &Rows, _: &mut _| {
            let (mut words, mut hashes) = (Words::default(), Vec::new());
            // The hits are made one document at a time, since each may hold thousands of items.
            let suspects = rows.values[0].iter().enumerate().filter_map(|(row, value)| {
                words.hashes(*value, &mut hashes);
                index.may_find(&hashes).then(|| (row, hashes.clone()))
            });
            suspects.collect::<Vec<_>>()
        };
        let record = |rows: &Rows, documents: Vec<(usize, Vec<u64>)>| {
            own.follow(rows);
            let mut keep = vec![true; rows.len()];
            for (row, Hit { item, covered, word }) in documents
                .into_iter()
                .flat_map(|(row, words)| index.search(&words).into_iter().map(move |hit| (row, hit)))
            {
                report.contaminated_rows += u64::from(std::mem::take(&mut keep[row]));
                let (number, benchmark) =
                    (rows.place.in_dataset + row as u64, benchmarks.partition_point(|items| items.range.end <= item));
                let (within, similarity) = ((item - benchmarks[benchmark].range.start) as u64, coverage(&covered));
                if let Some(evidence) = &mut evidence {
                    let more = format!(
                        ",\"benchmark\":{},\"word\":{word}",
                        serde_json::Value::from(&*self.benchmarks[benchmark].name)
                    );
                    let proof = Proof {
                        matched: benchmarks[benchmark].locator.locate(within),
                        reason: "ngram",
                        similarity,
                        more: &more,
                    };
                    evidence.record(rows, number, &own, proof)?;
                }
                report.occurrences.extend(self.list_matches.then(|| Occurrence {
                    row: number,
                    benchmark,
                    item: within,
                    coverage: similarity,
                    covered: covered.clone(),
                    word,
                }));
                let first = || Sightings {
                    covered: vec![false; covered.len()],
                    documents: 0,
                    first: Excerpt::of(rows, row, 0, None),
                    word,
                };
                let sightings = found.entry(item).or_insert_with(first);
                sightings.covered.iter_mut().zip(&covered).for_each(|(all, here)| *all |= here);
                sightings.documents += 1;
            }
            Ok(Decision::Keep(keep))
        };
        let selectors = [Selector::of(&self.fields)];
        let ledger =
            Scan::new(corpus, &selectors, session, "reading").writing(outputs[0].as_ref()).run(search, record)?;

        for ((benchmark, items), output) in self.benchmarks.iter().zip(&benchmarks).zip(&outputs[1..]) {
            let too_short =
                index.items[items.range.clone()].iter().filter(|words| words.len() < least_words).count() as u64;
            report.benchmarks.push(items.conclude(&benchmark.name, too_short, &found, output.as_ref(), session)?);
        }
        (report.rows, report.inputs) =
            (ledger.rows, Inputs { notes: [notes, ledger.inputs.notes.clone()].concat(), ..ledger.inputs });
        let mut files = Vec::new();
        for (kept, set_aside) in outputs.into_iter().flatten().map(Output::finish).collect::<Result<Vec<_>>>()? {
            files.extend(kept.into_iter().chain(set_aside));
        }
        let with_rows = files.len();
        files.extend(evidence.map(Evidence::finish).transpose()?);
        report.written = commit(files)?.into_iter().take(with_rows).filter(|name| name != "stdout").collect();
        Ok(report)
    }
}

impl Items {
    /// Reports on the benchmark, and writes its clean items if asked to.
    fn conclude(
        &self,
        name: &str,
        too_short: u64,
        found: &BTreeMap<usize, Sightings>,
        output: Option<&Output>,
        session: &Session,
    ) -> Result<BenchmarkReport> {
        let own =
            || found.range(self.range.clone()).map(|(item, sightings)| ((item - self.range.start) as u64, sightings));
        let show = |rows: &Rows, row| Excerpt::of(rows, row, 0, None);
        let shown = look_up(&self.dataset, (&self.selectors, &self.ledger), own().map(|(row, _)| row), session, show)?;
        let describe =
            |(item, (_, Sightings { covered, documents, first, word })): (Excerpt, (_, &Sightings))| ContaminatedItem {
                item,
                coverage: coverage(covered),
                documents: *documents,
                first_document: first.clone(),
                word: *word,
            };
        if output.is_some() {
            let is_clean = |row: u64| !found.contains_key(&(self.range.start + row as usize));
            let scan = Scan::new(&self.dataset, &self.selectors, session, "writing").writing(output);
            scan.revisiting(&self.ledger, &|_, _| true)
                .run(|_, _| (), |rows, ()| Ok(Decision::Keep(rows.numbers().map(is_clean).collect())))?;
        }
        let (items, contaminated) = (self.ledger.rows, own().count() as u64);
        Ok(BenchmarkReport {
            name: name.into(),
            items,
            contaminated,
            too_short,
            share: share(contaminated, items),
            fields: self.selectors[0].fields.clone(),
            matches: shown.into_values().zip(own()).map(describe).collect(),
        })
    }
}
