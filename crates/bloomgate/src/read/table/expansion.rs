//! How much larger a batch becomes when each cell is written out as text.
//!
//! Dictionaries, runs and views store a value once for any number of cells, and `1e308` has 309
//! digits, so a batch of a few kilobytes can stand for gigabytes.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{
    Array, GenericListArray, GenericListViewArray, OffsetSizeTrait, StructArray, downcast_run_array,
};
use arrow_schema::DataType;

use super::batches::slice_bytes;

/// About how many bytes the text of `array` takes beyond what the array itself stores for each
/// cell.
pub(super) fn added_bytes(array: &dyn Array) -> usize {
    if array.is_empty() {
        return 0;
    }
    match array.data_type() {
        DataType::Utf8View => array.as_string_view().total_bytes_len(),
        DataType::BinaryView => array.as_binary_view().total_bytes_len(),
        DataType::Float64 => {
            let floats = array.as_primitive::<Float64Type>().values();
            floats.iter().map(|float| zeros(*float)).sum()
        }
        DataType::Dictionary(..) => of_dictionary(array),
        DataType::RunEndEncoded(..) => of_runs(array),
        DataType::List(_) => of_lists(array.as_list::<i32>()),
        DataType::LargeList(_) => of_lists(array.as_list::<i64>()),
        DataType::Map(..) => of_used_items(array.as_map().entries(), array.as_map().offsets()),
        DataType::FixedSizeList(..) => added_bytes(array.as_fixed_size_list().values()),
        DataType::ListView(_) => of_list_views(array.as_list_view::<i32>()),
        DataType::LargeListView(_) => of_list_views(array.as_list_view::<i64>()),
        DataType::Struct(_) => of_structs(array.as_struct()),
        _ => 0,
    }
}

/// About how many zeros a float has before or after its digits: three for every ten in its binary
/// exponent.
pub(super) fn zeros(float: f64) -> usize {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    const EXPONENT_MASK: u64 = 0x7FF;
    const EXPONENT_BIAS: u64 = 1023;
    if float == 0.0 || !float.is_finite() {
        return 0;
    }
    let exponent = (float.to_bits() >> FRACTION_BITS) & EXPONENT_MASK;
    exponent.abs_diff(EXPONENT_BIAS) as usize * 3 / 10
}

fn of_lists<O: OffsetSizeTrait>(array: &GenericListArray<O>) -> usize {
    of_used_items(array.values(), array.offsets())
}

/// A slice of a list array shares all its `items`, and uses those that its `offsets` span.
fn of_used_items<O: OffsetSizeTrait>(items: &dyn Array, offsets: &[O]) -> usize {
    let [start, .., end] = offsets else {
        return 0;
    };
    added_bytes(&items.slice(start.as_usize(), end.as_usize() - start.as_usize()))
}

/// A struct's text has the name of each field that is not null.
fn of_structs(array: &StructArray) -> usize {
    let mut bytes = 0usize;
    for (field, column) in array.fields().iter().zip(array.columns()) {
        let filled = column.len() - column.logical_null_count();
        bytes = bytes.saturating_add(field.name().len().saturating_mul(filled));
        bytes = bytes.saturating_add(added_bytes(column));
    }
    bytes
}

/// About how many bytes the text of all of `array` takes.
fn text_bytes(array: &dyn Array) -> usize {
    slice_bytes(array).saturating_add(added_bytes(array))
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
            let mean = text_bytes(entries) / entries.len().max(1);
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
            let runs = array.get_start_physical_index()..;
            for (run, end) in runs.zip(array.run_ends().sliced_values()) {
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
    let mean = text_bytes(items).div_ceil(items.len().max(1));
    let sizes = array.sizes().iter().map(|size| size.as_usize());
    let item_count = sizes.fold(0, usize::saturating_add);
    item_count.saturating_mul(mean)
}
