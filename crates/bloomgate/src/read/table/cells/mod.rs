//! Arrow arrays as values: every scalar as its text, with strings left where they lie.

mod nested;
mod scalars;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, UnionArray, downcast_integer_array, downcast_run_array};
use arrow_schema::{ArrowError, DataType};
use bumpalo::Bump;

pub(super) use nested::{MOST_ITEMS_IN_LIST, packed_floats};

use crate::key::Value;
use crate::key::number::write_float;
use crate::read::arena::keep;
use scalars::{borrowed, written};

type Values<'a> = Result<Vec<Value<'a>>, ArrowError>;

/// The value of each element. Text that has to be made is put in `arena`.
pub(crate) fn values<'a>(array: &'a dyn Array, arena: &'a Bump) -> Values<'a> {
    use DataType::*;
    Ok(match array.data_type() {
        Null => vec![Value::Null; array.len()],
        Utf8 => borrowed(array.as_string::<i32>()),
        LargeUtf8 => borrowed(array.as_string::<i64>()),
        Utf8View => borrowed(array.as_string_view()),
        Binary => borrowed(array.as_binary::<i32>()),
        LargeBinary => borrowed(array.as_binary::<i64>()),
        BinaryView => borrowed(array.as_binary_view()),
        FixedSizeBinary(_) => borrowed(array.as_fixed_size_binary()),
        Boolean => scalars::booleans(array.as_boolean()),
        Float16 => scalars::half_floats(array.as_primitive(), arena),
        Float32 => written(array.as_primitive::<Float32Type>(), arena, write_float),
        Float64 => written(array.as_primitive::<Float64Type>(), arena, write_float),
        Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..) => scalars::moments(array, arena)?,
        List(_) => nested::lists(array.as_list::<i32>(), arena)?,
        LargeList(_) => nested::lists(array.as_list::<i64>(), arena)?,
        ListView(_) => nested::list_views(array.as_list_view::<i32>(), arena)?,
        LargeListView(_) => nested::list_views(array.as_list_view::<i64>(), arena)?,
        FixedSizeList(..) => nested::fixed_size_lists(array.as_fixed_size_list(), arena)?,
        Struct(_) => nested::structs(array.as_struct(), arena)?,
        Map(..) => nested::maps(array.as_map(), arena)?,
        Dictionary(..) => dictionary(array, arena)?,
        RunEndEncoded(..) => runs(array, arena)?,
        Union(..) => unions(array.as_union(), arena)?,
        _ => downcast_integer_array!(
            array => scalars::integers(array, arena),
            _ => scalars::formatted(array, arena)?,
        ),
    })
}

/// The values of an array that does not live long enough to lend them.
pub(crate) fn owned<'a>(array: &dyn Array, arena: &'a Bump) -> Values<'a> {
    let scratch = Bump::new();
    let lent = values(array, &scratch)?;
    Ok(lent.into_iter().map(|value| keep(value, arena)).collect())
}

fn dictionary<'a>(array: &'a dyn Array, arena: &'a Bump) -> Values<'a> {
    let dictionary = array.as_any_dictionary();
    // Every chunk of a column may share one huge dictionary, of which only the used entries are
    // decoded.
    if dictionary.values().len() > array.len() || dictionary.values().is_empty() {
        let used = arrow_select::take::take(dictionary.values(), dictionary.keys(), None)?;
        return owned(&used, arena);
    }
    let entries = values(dictionary.values(), arena)?;
    let keys = dictionary.normalized_keys().into_iter().enumerate();
    let elements = keys.map(|(at, key)| {
        if array.is_valid(at) {
            entries[key]
        } else {
            Value::Null
        }
    });
    Ok(elements.collect())
}

fn runs<'a>(array: &dyn Array, arena: &'a Bump) -> Values<'a> {
    let value_type = downcast_run_array!(
        array => array.values().data_type(),
        _ => unreachable!("a run array"),
    );
    owned(&arrow_cast::cast(array, value_type)?, arena)
}

fn unions<'a>(array: &UnionArray, arena: &'a Bump) -> Values<'a> {
    let mut elements = Vec::with_capacity(array.len());
    for at in 0..array.len() {
        // An element comes as an array of one, in its own type.
        elements.extend(owned(&array.value(at), arena)?);
    }
    Ok(elements)
}
