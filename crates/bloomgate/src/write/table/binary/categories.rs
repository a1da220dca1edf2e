//! A categorical column's dictionary, whose order is its meaning: it gives the codes, and which is the greater.

use std::collections::hash_map::Entry;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array, make_array};
use arrow_select::concat::concat;
use arrow_select::take::take;
use bumpalo::Bump;

use super::Result;
use crate::Key;
use crate::read::table::cells;
use crate::write::table::arrays::cast;

/// The categories of several batches, in order of appearance in their dictionaries.
#[derive(Default)]
pub(in crate::write::table) struct Categories {
    values: Option<ArrayRef>,
    codes: foldhash::HashMap<Key, u32>,
}

impl Categories {
    /// `column` with a dictionary that starts with those of the earlier batches. Any other kind is left as it is.
    pub(super) fn recode(&mut self, column: &ArrayRef) -> Result<ArrayRef> {
        let Some(dictionary) = column.as_any_dictionary_opt() else {
            return Ok(column.clone());
        };
        let own = dictionary.values();
        let known = self.values.get_or_insert_with(|| own.clone());
        if known.to_data().ptr_eq(&own.to_data()) || *known == own.clone() {
            return Ok(column.clone());
        }
        let keys = |values: &ArrayRef| -> Result<Vec<_>> {
            Ok(cells::values(values, &Bump::new())?
                .into_iter()
                .map(|value| value.key())
                .collect())
        };
        if self.codes.is_empty() {
            self.codes.extend(keys(known)?.into_iter().zip(0..));
        }
        let mut new = Vec::new();
        let code = |(key, at)| match self.codes.entry(key) {
            Entry::Occupied(code) => *code.get(),
            Entry::Vacant(free) => {
                new.push(at);
                *free.insert((known.len() + new.len() - 1) as u32)
            }
        };
        let codes: UInt32Array = keys(own)?.into_iter().zip(0u32..).map(code).collect();
        if !new.is_empty() {
            *known = concat(&[known, &take(own, &UInt32Array::from(new), None)?])?;
        }
        let codes = cast(
            &take(&codes, dictionary.keys(), None)?,
            dictionary.keys().data_type(),
        )?;
        let data = codes
            .to_data()
            .into_builder()
            .data_type(column.data_type().clone());
        Ok(make_array(data.child_data(vec![known.to_data()]).build()?))
    }
}
