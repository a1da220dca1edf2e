//! Reading a benchmark, and reporting on it.

use std::collections::BTreeMap;

use bloomgate_core::text::Words;

use super::index::Item;
use super::recorder::{Sightings, coverage};
use super::{Benchmark, BenchmarkReport, ContaminatedItem, Contamination};
use crate::engine::{Decision, Ledger, Locator, Scan};
use crate::jobs::excerpt::look_up;
use crate::jobs::{Excerpt, columns, share};
use crate::key::{Value, View};
use crate::read::{Header, Rows, Selector};
use crate::write::Output;
use crate::{Dataset, Destination, Error, Result, Session};

/// A benchmark that has been read.
pub(super) struct Items {
    pub(super) dataset: Dataset,
    selectors: [Selector; 1],
    ledger: Ledger,
    pub(super) locator: Locator,
    /// Its items' numbers in the index.
    pub(super) range: std::ops::Range<usize>,
}

impl Contamination {
    fn writes(&self) -> bool {
        self.write != Destination::Nowhere
            || self
                .benchmarks
                .iter()
                .any(|benchmark| benchmark.write != Destination::Nowhere)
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
        let has = |field: &String| {
            let roots = field.match_indices('.').map(|(dot, _)| &field[..dot]);
            roots
                .chain([&**field])
                .any(|name| !header.namesakes(name).is_empty())
        };
        if !self.fields.is_empty() && self.fields.iter().all(has) {
            Ok(self.fields.clone())
        } else if columns.len() <= 1 {
            Ok(Vec::new())
        } else if self.writes() {
            let columns = crate::error::list(columns);
            Err(Error::options(format!(
                "nothing is deleted on a guess, so pass --benchmark-fields; {name} has {columns}"
            )))
        } else {
            let mut choice = columns::choose_text(&[dataset], &[], session)?;
            notes.push(format!(
                "{name}: {}",
                choice.note.replace("--fields", "--benchmark-fields")
            ));
            Ok(choice.fields.remove(0))
        }
    }

    pub(super) fn read(
        &self,
        benchmark: &Benchmark,
        items: &mut Vec<Item>,
        notes: &mut Vec<String>,
        session: &Session,
    ) -> Result<Items> {
        let dataset = benchmark
            .dataset
            .expecting(&self.benchmark_fields)
            .rereadable(session)?;
        let (selectors, first) = (
            [Selector::of(&self.fields_of(
                &benchmark.name,
                &dataset,
                notes,
                session,
            )?)],
            items.len(),
        );
        dataset.check_searchable(&selectors[0].fields)?;
        let split = |rows: &Rows, _: &mut _| {
            let mut words = Words::default();
            let mut hashes = |value: Value<'_>| {
                let mut hashes = Vec::new();
                words.hashes(value, &mut hashes);
                hashes
            };
            let item = |value: &Value<'_>| {
                let first = match value.view() {
                    View::List(mut fields) if selectors[0].fields.len() != 1 => fields.next(),
                    _ => None,
                };
                Item {
                    words: hashes(*value),
                    first_field: first.map_or(0, |field| hashes(field).len()),
                }
            };
            rows.values[0].iter().map(item).collect::<Vec<_>>()
        };
        let mut ledger = Scan::new(&dataset, &selectors, session, "reading benchmarks").run(
            split,
            |_, more| {
                items.extend(more);
                Ok(Decision::Next)
            },
        )?;
        if items[first..].iter().all(|item| item.words.is_empty()) {
            return Err(Error::data(
                &dataset.name(),
                None,
                "this benchmark has no items with any words",
            ));
        }
        notes.append(&mut ledger.inputs.notes);
        notes.extend((ledger.inputs.bad_rows > 0).then(|| {
            format!(
                "{} malformed rows of {} were skipped",
                ledger.inputs.bad_rows, benchmark.name
            )
        }));
        Ok(Items {
            dataset,
            selectors,
            locator: ledger.locator(),
            ledger,
            range: first..items.len(),
        })
    }
}

impl Items {
    /// Reports on the benchmark, and writes its clean items if asked to.
    pub(super) fn conclude(
        &self,
        name: &str,
        too_short: u64,
        found: &BTreeMap<usize, Sightings>,
        output: Option<&Output>,
        session: &Session,
    ) -> Result<BenchmarkReport> {
        let own = || {
            found
                .range(self.range.clone())
                .map(|(item, sightings)| ((item - self.range.start) as u64, sightings))
        };
        let show = |rows: &Rows, row| Excerpt::of(rows, row, 0, None);
        let shown = look_up(
            &self.dataset,
            (&self.selectors, &self.ledger),
            own().map(|(row, _)| row),
            session,
            show,
        )?;
        let describe = |(
            item,
            (
                _,
                Sightings {
                    covered,
                    documents,
                    first,
                    word,
                },
            ),
        ): (Excerpt, (_, &Sightings))| ContaminatedItem {
            item,
            coverage: coverage(covered),
            documents: *documents,
            first_document: first.clone(),
            word: *word,
        };
        if output.is_some() {
            let is_clean = |row: u64| !found.contains_key(&(self.range.start + row as usize));
            let scan =
                Scan::new(&self.dataset, &self.selectors, session, "writing").writing(output);
            scan.revisiting(&self.ledger, &|_, _| true).run(
                |_, _| (),
                |rows, ()| Ok(Decision::Keep(rows.numbers().map(is_clean).collect())),
            )?;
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
