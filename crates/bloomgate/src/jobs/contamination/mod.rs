//! Benchmark items inside training documents.

mod index;
mod items;
mod recorder;

use bloomgate_core::text::Words;
use index::Index;
use items::Items;
use recorder::{Recorder, Suspect};

use crate::engine::Scan;
use crate::plan::{Member, Plan, Request, Role, Selection};
use crate::read::{Rows, Selector};
use crate::report::ContaminationReport;
use crate::spec::Contamination;
use crate::{Dataset, Error, Result, Session};

const LONGEST_NGRAM: usize = 64;

impl Contamination {
    /// Streams `corpus` past the benchmarks, which are all that is held in memory.
    pub fn run(&self, corpus: &Dataset, session: &Session) -> Result<ContaminationReport> {
        self.run_on(corpus, false, session)
    }

    /// As [`run`](Self::run) on a part of a corpus, which may lack a field that other parts have.
    pub fn run_on_part(&self, part: &Dataset, session: &Session) -> Result<ContaminationReport> {
        self.run_on(part, true, session)
    }

    fn request<'a>(&'a self, corpus: &'a Dataset) -> Result<Request<'a>> {
        if self.benchmarks.is_empty()
            || !(1..=LONGEST_NGRAM).contains(&self.ngram)
            || self.least_words == 0
        {
            return Err(Error::options(format!(
                "contamination needs a benchmark, n-grams of 1 to {LONGEST_NGRAM} words, and items of at least 1"
            )));
        }
        let mut members = vec![Member {
            write: &self.write,
            ..Member::new(Role::Corpus, corpus)
        }];
        for benchmark in &self.benchmarks {
            members.push(Member {
                name: &benchmark.name,
                dataset: &benchmark.dataset,
                role: Role::Benchmark,
                write: &benchmark.write,
            });
        }
        Ok(Request {
            members,
            fields: &self.fields,
            benchmark_fields: &self.benchmark_fields,
            reads_words: true,
            evidence: self.matches.as_deref(),
            ..Request::default()
        })
    }

    fn run_on(
        &self,
        corpus: &Dataset,
        may_lack_fields: bool,
        session: &Session,
    ) -> Result<ContaminationReport> {
        let plan = Plan::resolve(&self.request(corpus)?, session)?;
        let (corpus, benchmark_parts) = plan
            .parts
            .split_first()
            .expect("the corpus is the first member");
        let mut all_items = Vec::new();
        let mut notes = Vec::new();
        let mut benchmarks = Vec::new();
        for part in benchmark_parts {
            benchmarks.push(Items::read(part, &mut all_items, &mut notes, session)?);
        }
        let least_words = self.least_words.min(self.ngram);
        let index = Index::new(all_items, self.ngram, least_words);

        let mut recorder = Recorder::new(
            &corpus.dataset,
            &benchmarks,
            plan.create_evidence()?,
            self.list_matches,
        );
        let text = Selector {
            optional: may_lack_fields,
            ..Selector::of(corpus.selection.fields())
        };
        let ledger = Scan::new(&corpus.dataset, &[text], session, "reading")
            .writing(corpus.output.as_ref())
            .run(
                |rows, _| suspects(rows, &index),
                |rows, suspects| recorder.record(rows, suspects, &index),
            )?;

        let Recorder {
            evidence,
            report,
            found,
            ..
        } = recorder;
        let mut report = ContaminationReport {
            rows: ledger.rows,
            ngram: self.ngram,
            fields: self.fields.clone(),
            inputs: ledger.inputs,
            ..report
        };
        for benchmark in &benchmarks {
            let items = &index.items[benchmark.range.clone()];
            let too_short = items
                .iter()
                .filter(|item| item.words.len() < least_words)
                .count();
            report
                .benchmarks
                .push(benchmark.conclude(too_short as u64, &found, session)?);
        }
        report.inputs.notes.splice(0..0, notes);
        report.written = plan.commit(evidence, &mut report.inputs)?;
        Ok(report)
    }
}

/// The documents of a chunk that may hold an item.
fn suspects(rows: &Rows, index: &Index) -> Vec<Suspect> {
    let mut splitter = Words::default();
    let mut words = Vec::new();
    let mut suspects = Vec::new();
    for (position, value) in rows.values[Selection::KEY].iter().enumerate() {
        splitter.hashes(*value, &mut words);
        if index.may_find(&words) {
            suspects.push(Suspect {
                position,
                words: words.clone(),
            });
        }
    }
    suspects
}
