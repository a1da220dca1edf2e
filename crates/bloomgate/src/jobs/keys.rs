use crate::engine::{Decision, Scan};
use crate::plan::{Member, Plan, Request, Role, Selection};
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
    let request = Request {
        members: vec![Member::new(Role::ReadOnce, dataset)],
        fields,
        matching,
        ..Request::default()
    };
    let part = Plan::resolve(&request, session)?.into_only_part();
    Scan::new(&part.dataset, part.selection.key_only(), session, "reading").run(
        |rows, hasher| rows.keys(Selection::KEY, matching, hasher),
        |_, keys| {
            take(keys)?;
            Ok(Decision::Next)
        },
    )?;
    Ok(())
}
