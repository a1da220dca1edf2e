use crate::engine::{Decision, Scan};
use crate::key::{Matcher, Value};
use crate::plan::{Member, Plan, Request, Role};
use crate::read::Rows;
use crate::{Dataset, Result, Session};

/// The scalars in a value, joined by a space.
fn joined(value: &Value) -> String {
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
    let all_fields = fields.concat();
    let mut dataset = dataset.clone();
    let mut selectors = Vec::new();
    for fields in fields {
        let request = Request {
            members: vec![Member::new(Role::ReadOnce, &dataset)],
            fields,
            other_fields: &all_fields,
            reads_words: true,
            ..Request::default()
        };
        let part = Plan::resolve(&request, session)?.into_only_part();
        selectors.extend(part.selection.selectors);
        dataset = part.dataset;
    }
    let mut columns = vec![Vec::new(); fields.len()];
    let read = |rows: &Rows, _: &mut Matcher| -> Vec<Vec<String>> {
        rows.values
            .iter()
            .map(|values| values.iter().map(joined).collect())
            .collect()
    };
    Scan::new(&dataset, &selectors, session, "reading").run(read, |_, texts| {
        for (column, texts) in columns.iter_mut().zip(texts) {
            column.extend(texts);
        }
        Ok(Decision::Next)
    })?;
    Ok(columns)
}
