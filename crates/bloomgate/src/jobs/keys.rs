use crate::engine::{Decision, Scan};
use crate::read::Selector;
use crate::{Dataset, Key, Matching, Result, Session};

/// Hashes the rows of `dataset` on every core, and hands `take` their keys in order, some at a time.
/// A row whose `fields` are all blank has [`Key::NONE`].
pub fn for_each_key(
    dataset: &Dataset,
    fields: &[String],
    matching: Matching,
    session: &Session,
    mut take: impl FnMut(Vec<Key>) -> Result<()> + Send,
) -> Result<()> {
    dataset.check_comparable(fields, matching)?;
    let (dataset, selectors) = (dataset.expecting(fields), [Selector::of(fields)]);
    let scan = Scan::new(&dataset, &selectors, session, "reading");
    scan.run(
        |rows, matcher| rows.keys(0, matching, matcher),
        |_, keys| take(keys).map(|()| Decision::Next),
    )
    .map(drop)
}
