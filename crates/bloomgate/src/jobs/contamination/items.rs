//! Reading a benchmark, and reporting on it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bloomgate_core::text::Words;

use super::index::Item;
use super::recorder::{Sightings, coverage};
use crate::engine::{Decision, Ledger, Locator, Scan};
use crate::key::{self, Value};
use crate::plan::{Part, Selection};
use crate::read::Rows;
use crate::report::{BenchmarkReport, ContaminatedItem, View, look_up_rows, share};
use crate::{Error, Result, Session};

/// A benchmark that has been read.
pub(super) struct Items<'a> {
    pub(super) part: &'a Part,
    ledger: Ledger,
    pub(super) locator: Locator,
    /// The items' numbers in the index.
    pub(super) range: Range<usize>,
}

/// The items of a chunk. `has_several_fields` says that a row's value is a list of its fields.
fn items_of(rows: &Rows, has_several_fields: bool) -> Vec<Item> {
    let mut splitter = Words::default();
    let mut words_of = |value: Value| {
        let mut words = Vec::new();
        splitter.hashes(value, &mut words);
        words
    };
    let mut items = Vec::new();
    for value in &rows.values[Selection::KEY] {
        let mut first_field = 0;
        if has_several_fields
            && let key::View::List(mut fields) = value.view()
            && let Some(field) = fields.next()
        {
            first_field = words_of(field).len();
        }
        items.push(Item {
            words: words_of(*value),
            first_field,
        });
    }
    items
}

impl<'a> Items<'a> {
    /// Adds the benchmark's items to `all_items`.
    pub(super) fn read(
        part: &'a Part,
        all_items: &mut Vec<Item>,
        notes: &mut Vec<String>,
        session: &Session,
    ) -> Result<Self> {
        let first = all_items.len();
        let has_several_fields = part.selection.fields().len() != 1;
        let scan = Scan::new(
            &part.dataset,
            part.selection.key_only(),
            session,
            "reading benchmarks",
        );
        let mut ledger = scan.run(
            |rows, _| items_of(rows, has_several_fields),
            |_, items| {
                all_items.extend(items);
                Ok(Decision::Next)
            },
        )?;
        if all_items[first..].iter().all(|item| item.words.is_empty()) {
            return Err(Error::data(
                &part.dataset.name(),
                None,
                "this benchmark has no items with any words",
            ));
        }
        notes.append(&mut ledger.inputs.notes);
        if ledger.inputs.bad_rows > 0 {
            notes.push(format!(
                "{} malformed rows of {} were skipped",
                ledger.inputs.bad_rows, part.name
            ));
        }
        Ok(Self {
            part,
            locator: ledger.locator(),
            ledger,
            range: first..all_items.len(),
        })
    }

    /// Reports on the benchmark, and writes its clean items if it has an output.
    /// `found` is keyed by the items' numbers in the index.
    pub(super) fn conclude(
        &self,
        too_short: u64,
        found: &BTreeMap<usize, Sightings>,
        session: &Session,
    ) -> Result<BenchmarkReport> {
        let own = found.range(self.range.clone());
        let contaminated: BTreeSet<u64> = own
            .clone()
            .map(|(item, _)| (item - self.range.start) as u64)
            .collect();
        let excerpts = look_up_rows(self.part, &self.ledger, &contaminated, View::Text, session)?;
        let mut matches = Vec::new();
        for (item, (_, sightings)) in excerpts.into_values().zip(own) {
            matches.push(ContaminatedItem {
                item,
                coverage: coverage(&sightings.covered),
                documents: sightings.documents,
                first_document: sightings.first.clone(),
                word: sightings.word,
            });
        }
        if let Some(output) = &self.part.output {
            let keep_clean = |rows: &Rows, ()| {
                Ok(Decision::Keep(
                    rows.numbers()
                        .map(|row| !contaminated.contains(&row))
                        .collect(),
                ))
            };
            Scan::new(
                &self.part.dataset,
                self.part.selection.key_only(),
                session,
                "writing",
            )
            .writing(Some(output))
            .revisiting(&self.ledger, &|_, _| true)
            .run(|_, _| (), keep_clean)?;
        }
        Ok(BenchmarkReport {
            name: self.part.name.clone(),
            items: self.ledger.rows,
            contaminated: contaminated.len() as u64,
            too_short,
            share: share(contaminated.len() as u64, self.ledger.rows),
            fields: self.part.selection.fields().to_vec(),
            matches,
        })
    }
}
