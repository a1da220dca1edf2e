use crate::engine::{Decision, Scan};
use crate::key::Value;
use crate::read::{Rows, Selector};
use crate::{Dataset, Result, Session};

/// The scalars in a value, joined by a space.
pub(super) fn joined(value: Value) -> String {
    let mut parts = Vec::new();
    value.all_texts(&mut |text| {
        parts.push(String::from_utf8_lossy(text));
        true
    });
    parts.join(" ")
}

/// Reads the text of every row into memory, once for each list of fields. Several fields are joined by a space.
pub fn texts(
    dataset: &Dataset,
    fields: &[&[String]],
    session: &Session,
) -> Result<Vec<Vec<String>>> {
    let selectors: Vec<_> = fields.iter().map(|fields| Selector::of(fields)).collect();
    let (dataset, mut columns) = (
        dataset.expecting(fields.iter().copied().flatten()),
        vec![Vec::new(); fields.len()],
    );
    for list in fields {
        dataset.check_searchable(list)?;
    }
    let read = |rows: &Rows, _: &mut _| -> Vec<Vec<_>> {
        rows.values
            .iter()
            .map(|values| values.iter().copied().map(joined).collect())
            .collect()
    };
    Scan::new(&dataset, &selectors, session, "reading").run(read, |_, texts| {
        columns
            .iter_mut()
            .zip(texts)
            .for_each(|(column, texts)| column.extend(texts));
        Ok(Decision::Next)
    })?;
    Ok(columns)
}
