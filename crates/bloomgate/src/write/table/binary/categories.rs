//! A categorical column's dictionary. Its order has meaning: the order gives the codes, and says
//! which category is the greater.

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
    /// The position of each of `values`. Filled only once a batch brings another dictionary.
    codes: foldhash::HashMap<Key, u32>,
}

impl Categories {
    /// `column`, with a dictionary that starts with the categories of the earlier batches. A column
    /// that is not categorical is left as it is.
    pub(super) fn recode(&mut self, column: &ArrayRef) -> Result<ArrayRef> {
        let Some(dictionary) = column.as_any_dictionary_opt() else {
            return Ok(column.clone());
        };
        let own = dictionary.values();
        let known = self.values.get_or_insert_with(|| own.clone());
        if known.to_data().ptr_eq(&own.to_data()) || **known == **own {
            return Ok(column.clone());
        }
        if self.codes.is_empty() {
            self.codes.extend(keys_of(known)?.into_iter().zip(0..));
        }

        let mut shared_codes = Vec::with_capacity(own.len());
        let mut new_positions = Vec::new();
        for (position, key) in keys_of(own)?.into_iter().enumerate() {
            match self.codes.entry(key) {
                Entry::Occupied(code) => shared_codes.push(*code.get()),
                Entry::Vacant(free) => {
                    let code = (known.len() + new_positions.len()) as u32;
                    free.insert(code);
                    shared_codes.push(code);
                    new_positions.push(position as u32);
                }
            }
        }
        if !new_positions.is_empty() {
            let new_values = take(own, &UInt32Array::from(new_positions), None)?;
            *known = concat(&[known, &new_values])?;
        }

        let row_codes = take(&UInt32Array::from(shared_codes), dictionary.keys(), None)?;
        let row_codes = cast(&row_codes, dictionary.keys().data_type())?;
        let recoded = row_codes
            .to_data()
            .into_builder()
            .data_type(column.data_type().clone())
            .child_data(vec![known.to_data()])
            .build()?;
        Ok(make_array(recoded))
    }
}

fn keys_of(array: &ArrayRef) -> Result<Vec<Key>> {
    let arena = Bump::new();
    let values = cells::values(array, &arena)?;
    Ok(values.into_iter().map(|value| value.key()).collect())
}
