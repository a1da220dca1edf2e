//! How much larger a batch becomes when each cell is written out as text.
//!
//! Dictionaries, runs and views store a value once for any number of cells, and `1e308` has 309 digits, so a
//! batch of a few kilobytes can stand for gigabytes.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, GenericListViewArray, OffsetSizeTrait, downcast_run_array};
use arrow_schema::DataType;

/// About how many bytes the text of `array` takes beyond what the array itself stores for each cell.
pub(super) fn added_bytes(array: &dyn Array) -> usize {
    if array.is_empty() {
        return 0;
    }
    match array.data_type() {
        DataType::Utf8View => array.as_string_view().total_bytes_len(),
        DataType::BinaryView => array.as_binary_view().total_bytes_len(),
        DataType::Float64 => array
            .as_primitive::<Float64Type>()
            .values()
            .iter()
            .map(|float| zeros(*float))
            .sum(),
        DataType::Dictionary(..) => of_dictionary(array),
        DataType::RunEndEncoded(..) => of_runs(array),
        DataType::List(_) => of_items(
            array.as_list::<i32>().values(),
            used(array.as_list::<i32>().offsets()),
        ),
        DataType::LargeList(_) => of_items(
            array.as_list::<i64>().values(),
            used(array.as_list::<i64>().offsets()),
        ),
        DataType::Map(..) => of_items(array.as_map().entries(), used(array.as_map().offsets())),
        DataType::FixedSizeList(..) => added_bytes(array.as_fixed_size_list().values()),
        DataType::ListView(_) => of_list_views(array.as_list_view::<i32>()),
        DataType::LargeListView(_) => of_list_views(array.as_list_view::<i64>()),
        DataType::Struct(fields) => {
            let mut bytes = 0usize;
            for (field, column) in fields.iter().zip(array.as_struct().columns()) {
                let filled = column.len() - column.logical_null_count();
                bytes = bytes.saturating_add(field.name().len().saturating_mul(filled));
                bytes = bytes.saturating_add(added_bytes(column));
            }
            bytes
        }
        _ => 0,
    }
}

/// About how many zeros a float has before or after its digits: three for every ten in its binary exponent.
fn zeros(float: f64) -> usize {
    const BIAS: u64 = 1023;
    if float == 0.0 || !float.is_finite() {
        return 0;
    }
    let exponent = (float.to_bits() >> 52) & 0x7FF;
    exponent.abs_diff(BIAS) as usize * 3 / 10
}

fn used<O: OffsetSizeTrait>(offsets: &[O]) -> Range<usize> {
    offsets[0].as_usize()..offsets[offsets.len() - 1].as_usize()
}

fn of_items(items: &dyn Array, used: Range<usize>) -> usize {
    added_bytes(&items.slice(used.start, used.len()))
}

/// The size of each of `entries`: exact for strings and bytes, and else their mean.
fn entry_sizes(entries: &dyn Array) -> Box<dyn Fn(usize) -> usize + '_> {
    fn between<O: OffsetSizeTrait>(offsets: &[O]) -> Box<dyn Fn(usize) -> usize + '_> {
        Box::new(|at| (offsets[at + 1] - offsets[at]).as_usize())
    }
    match entries.data_type() {
        DataType::Utf8 => between(entries.as_string::<i32>().offsets()),
        DataType::LargeUtf8 => between(entries.as_string::<i64>().offsets()),
        DataType::Binary => between(entries.as_binary::<i32>().offsets()),
        DataType::LargeBinary => between(entries.as_binary::<i64>().offsets()),
        // The low 32 bits of a view are its length.
        DataType::Utf8View => Box::new(|at| entries.as_string_view().views()[at] as u32 as usize),
        DataType::BinaryView => Box::new(|at| entries.as_binary_view().views()[at] as u32 as usize),
        _ => {
            let stored = entries.to_data().get_slice_memory_size().unwrap_or(0);
            let mean = stored.saturating_add(added_bytes(entries)) / entries.len().max(1);
            Box::new(move |_| mean)
        }
    }
}

fn of_dictionary(array: &dyn Array) -> usize {
    let dictionary = array.as_any_dictionary();
    if dictionary.values().is_empty() {
        return 0;
    }
    let size = entry_sizes(dictionary.values());
    let mut bytes = 0usize;
    for (at, key) in dictionary.normalized_keys().into_iter().enumerate() {
        if array.is_valid(at) {
            bytes = bytes.saturating_add(size(key));
        }
    }
    bytes
}

fn of_runs(array: &dyn Array) -> usize {
    downcast_run_array!(
        array => {
            let size = entry_sizes(array.values());
            let mut bytes = 0usize;
            let mut start = 0;
            for (run, end) in (array.get_start_physical_index()..).zip(array.run_ends().sliced_values()) {
                let end = end as usize;
                bytes = bytes.saturating_add(size(run).saturating_mul(end - start));
                start = end;
            }
            bytes
        },
        _ => unreachable!("a run array"),
    )
}

/// The lists of a list view may share their items.
fn of_list_views<O: OffsetSizeTrait>(array: &GenericListViewArray<O>) -> usize {
    let items = array.values();
    let stored = items.to_data().get_slice_memory_size().unwrap_or(0);
    let mean = stored
        .saturating_add(added_bytes(items))
        .div_ceil(items.len().max(1));
    let count = array
        .sizes()
        .iter()
        .map(|size| size.as_usize())
        .fold(0, usize::saturating_add);
    count.saturating_mul(mean)
}
