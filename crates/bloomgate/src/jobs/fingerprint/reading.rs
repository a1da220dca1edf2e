//! The pass that fingerprints a dataset's rows.

use super::content::{ColumnSums, WAYS, Way, schema};
use super::saved::Content;
use crate::engine::{Decision, Entries, Inputs, Partitions, Scan};
use crate::key::{Encoder, Matcher};
use crate::plan::{Part, Selection};
use crate::read::{Rows, Source};
use crate::{Format, Result, Session};

/// Where a dataset's keys go, to be compared with those of other datasets.
pub(super) struct Filer<'a> {
    pub(super) keys: &'a mut Partitions,
    /// The dataset's number, which stands in the place of each key's row.
    pub(super) dataset: usize,
}

struct Hashed {
    /// A column for each way.
    entries: Entries,
    columns: ColumnSums,
}

fn hash(rows: &Rows, ways: &[Way], hasher: &mut Matcher) -> Hashed {
    let values = &rows.values[Selection::KEY];
    let mut encoder = Encoder::default();
    let mut keys = WAYS.map(|_| Vec::new());
    for (keys, way) in keys.iter_mut().zip(ways) {
        keys.extend(values.iter().map(|row| way.key(*row, hasher, &mut encoder)));
    }
    let columns = if ways.len() > 1 {
        ColumnSums::of(values, hasher)
    } else {
        ColumnSums::default()
    };
    Hashed {
        entries: Entries::keyed(keys),
        columns,
    }
}

/// The hash of a source's column names. A bare value is not a row with a column called `text`.
fn schema_of(source: &Source) -> u128 {
    let has_no_header = matches!(source.format, Format::Txt | Format::Files | Format::Values);
    let is_bare = has_no_header && source.data_columns().len() == 1;
    schema(source.data_columns()) ^ u128::from(is_bare)
}

/// With a `filer`, the rows are hashed in every way, and otherwise only in the strictest.
pub(super) fn read_content(
    part: &Part,
    mut filer: Option<Filer>,
    inputs: &mut Inputs,
    session: &Session,
) -> Result<Content> {
    let fields = part.selection.fields();
    let ways = if filer.is_some() {
        &WAYS[..]
    } else {
        &WAYS[..1]
    };
    let mut content = Content {
        fields: schema(fields),
        ..Content::default()
    };
    let mut columns = ColumnSums::default();
    let take = |rows: &Rows, mut hashed: Hashed| {
        columns.merge(hashed.columns);
        let source = &rows.chunk.source;
        if content.schema == 0 && !source.columns.is_empty() {
            content.schema = if fields.is_empty() {
                schema_of(source)
            } else {
                content.fields
            };
        }
        for (sum, keys) in content.sums.iter_mut().zip(&hashed.entries.columns) {
            sum.add(keys);
        }
        if let Some(filer) = &mut filer {
            let loosest = WAYS.len() - 1;
            hashed.entries.rows.fill(filer.dataset as u64);
            filer.keys.add(&hashed.entries, loosest)?;
        }
        Ok(Decision::Next)
    };
    let ledger = Scan::new(&part.dataset, part.selection.key_only(), session, "reading")
        .run(|rows, hasher| hash(rows, ways, hasher), take)?;
    content.rows = ledger.rows;
    content.columns = columns.digest();
    inputs.extend(ledger.inputs);
    Ok(content)
}
