//! The one pass in which every level signs the rows of a plan.

use super::{Methods, Search};
use crate::engine::{Decision, Ledger, Scan};
use crate::key::Matcher;
use crate::plan::{Plan, Role};
use crate::read::Rows;
use crate::{Result, Session};

/// Stores the signatures of a chunk. Filings run in the order of the chunks.
pub(crate) type Filing<'a> = Box<dyn FnOnce(&Rows) -> Result<()> + 'a>;

/// Anything that takes something from each row of the shared pass.
pub(crate) trait Signer: Sync {
    /// Runs on any thread, for a chunk of the plan's part number `part`.
    fn sign<'a>(&'a self, part: usize, rows: &Rows, hasher: &mut Matcher) -> Filing<'a>;

    /// Whether the first part must be read after the others. Only a plan with no search allows that.
    fn wants_first_part_last(&self) -> bool {
        false
    }
}

/// A plan whose parts have been read.
pub(crate) struct RowMatcher<'a> {
    pub(crate) plan: &'a Plan,
    /// For each part, what the pass learnt.
    pub(crate) ledgers: Vec<Ledger>,
    /// A search for each of the plan's criteria.
    pub(crate) searches: Vec<Search>,
}

impl<'a> RowMatcher<'a> {
    /// Parses each part once, for the plan's searches and for `signers`, such as an index of equal keys.
    pub(crate) fn read(plan: &'a Plan, signers: &[&dyn Signer], session: &Session) -> Result<Self> {
        let mut builders = Vec::new();
        for criterion in &plan.criteria {
            builders.push(super::start(*criterion, plan, session)?);
        }
        let mut signers = signers.to_vec();
        signers.extend(builders.iter().map(|builder| &**builder as &dyn Signer));

        let turn = usize::from(signers.iter().any(|signer| signer.wants_first_part_last()));
        let mut order: Vec<usize> = (0..plan.parts.len()).collect();
        order.rotate_left(turn);
        let mut ledgers = Vec::new();
        for part in order {
            ledgers.push(sign_part(plan, part, &signers, session)?);
        }
        ledgers.rotate_right(turn);
        check_label_was_found(plan, &ledgers, session)?;

        let mut searches = Vec::new();
        for builder in builders {
            searches.push(Search::new(
                builder.build(plan, &ledgers, session)?,
                &ledgers,
            ));
        }
        Ok(Self {
            plan,
            ledgers,
            searches,
        })
    }

    /// How the searches were made. Ask after the last of them, since a search may measure itself.
    pub(crate) fn methods(&self) -> Methods {
        let mut methods = Methods::default();
        for search in &self.searches {
            methods.searched.push(search.level());
            search.describe(&mut methods);
        }
        methods
    }
}

fn sign_part(
    plan: &Plan,
    position: usize,
    signers: &[&dyn Signer],
    session: &Session,
) -> Result<Ledger> {
    let part = &plan.parts[position];
    let sign = |rows: &Rows, hasher: &mut Matcher| -> Vec<Filing> {
        signers
            .iter()
            .map(|signer| signer.sign(position, rows, hasher))
            .collect()
    };
    let file = |rows: &Rows, filings: Vec<Filing>| {
        for filing in filings {
            filing(rows)?;
        }
        Ok(Decision::Next)
    };
    Scan::new(
        &part.dataset,
        &part.selection.selectors,
        session,
        stage_of(part.role),
    )
    .run(sign, file)
}

/// What the progress bar calls the pass over a part.
pub(super) fn stage_of(role: Role) -> &'static str {
    if role == Role::Reference {
        "reading the reference"
    } else {
        "reading"
    }
}

/// Any one split may lack the label, but not all of them. In other roles, the pass itself demands it.
fn check_label_was_found(plan: &Plan, ledgers: &[Ledger], session: &Session) -> Result<()> {
    let first = &plan.parts[0];
    let is_found = plan
        .parts
        .iter()
        .zip(ledgers)
        .any(|(part, ledger)| part.selection.found_label(&ledger.found));
    match &plan.label {
        Some(label) if first.role == Role::Split && !is_found => {
            Err(first.dataset.describe(0, session)?.missing(label))
        }
        _ => Ok(()),
    }
}
