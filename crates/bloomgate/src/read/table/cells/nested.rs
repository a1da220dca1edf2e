//! Lists, structs and maps, built from the values of their children.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{
    Array, FixedSizeListArray, GenericListArray, GenericListViewArray, MapArray, OffsetSizeTrait,
    StructArray,
};
use arrow_schema::{ArrowError, DataType};
use bumpalo::Bump;

use super::{Values, values, written};
use crate::key::{Encoder, Value};
use crate::read::PACKED_FLOATS;
use crate::read::arena::{list, object};

/// The items of lists are decoded about this many at a time, since each takes 24 bytes until its
/// list is built.
const TILE_ITEMS: usize = 1 << 22;
pub(in crate::read::table) const MOST_ITEMS_IN_LIST: usize = 1 << 24;
const MOST_ITEMS_IN_BATCH: usize = 1 << 27;

/// For each element of an array, where its items lie in the array's children.
type Ranges = Vec<Range<usize>>;

fn between<O: OffsetSizeTrait>(offsets: &[O]) -> Ranges {
    offsets
        .array_windows()
        .map(|[start, end]| start.as_usize()..end.as_usize())
        .collect()
}

pub(super) fn lists<'a, O: OffsetSizeTrait>(
    array: &GenericListArray<O>,
    arena: &'a Bump,
) -> Values<'a> {
    lists_of(array, array.values(), between(array.offsets()), arena)
}

pub(super) fn list_views<'a, O: OffsetSizeTrait>(
    array: &GenericListViewArray<O>,
    arena: &'a Bump,
) -> Values<'a> {
    let starts = array.offsets().iter().map(|start| start.as_usize());
    let ranges = starts
        .zip(array.sizes())
        .map(|(start, size)| start..start + size.as_usize());
    lists_of(array, array.values(), ranges.collect(), arena)
}

pub(super) fn fixed_size_lists<'a>(array: &FixedSizeListArray, arena: &'a Bump) -> Values<'a> {
    let size = array.value_length() as usize;
    let ranges = Vec::from_fn(array.len(), |at| at * size..(at + 1) * size);
    lists_of(array, array.values(), ranges, arena)
}

fn lists_of<'a>(
    array: &dyn Array,
    items: &dyn Array,
    ranges: Ranges,
    arena: &'a Bump,
) -> Values<'a> {
    let mut encoder = Encoder::default();
    nest(array, &[items], ranges, |children, range| {
        let [items] = children else {
            unreachable!("a list has one child")
        };
        list(items[range].iter().copied(), &mut encoder, arena)
    })
}

pub(super) fn structs<'a>(array: &StructArray, arena: &'a Bump) -> Values<'a> {
    let names = array.column_names();
    let columns: Vec<_> = array.columns().iter().map(|column| &**column).collect();
    let rows = Vec::from_fn(array.len(), |row| row..row + 1);
    let mut encoder = Encoder::default();
    nest(array, &columns, rows, |columns, row| {
        let members = names
            .iter()
            .zip(columns)
            .map(|(name, column)| (name.as_bytes(), column[row.start]));
        object(members, &mut encoder, arena)
    })
}

/// A map is an object, as it would be in JSON.
pub(super) fn maps<'a>(array: &MapArray, arena: &'a Bump) -> Values<'a> {
    let ranges = between(array.offsets());
    let mut encoder = Encoder::default();
    nest(
        array,
        &[array.keys(), array.values()],
        ranges,
        |children, range| {
            let [keys, values] = children else {
                unreachable!("a map has two children")
            };
            let members = range.map(|at| (name_of(keys[at]), values[at]));
            object(members, &mut encoder, arena)
        },
    )
}

fn name_of(key: Value<'_>) -> &[u8] {
    match key {
        Value::Text(name) | Value::Nested(name) => name,
        Value::Null => &[],
    }
}

/// Builds each element of `array` from its range of `children`.
///
/// `build` gets the values of each child, and the element's range among them. A slice of an array
/// shares all its children, so only the part in use is read.
fn nest<'a>(
    array: &dyn Array,
    children: &[&dyn Array],
    ranges: Ranges,
    mut build: impl FnMut(&[Vec<Value>], Range<usize>) -> Value<'a>,
) -> Values<'a> {
    // Items that take no room, such as nulls, can be any number in a small file.
    let item_count = ranges.iter().map(Range::len).fold(0, usize::saturating_add);
    if item_count > MOST_ITEMS_IN_BATCH {
        return Err(too_many_items("its lists have", MOST_ITEMS_IN_BATCH));
    }
    let mut elements = Vec::with_capacity(ranges.len());
    let mut scratch = Bump::new();
    while let Some(tile) = Tile::at_start_of(&ranges[elements.len()..]) {
        if tile.items.len() > MOST_ITEMS_IN_LIST {
            return Err(too_many_items("a list has", MOST_ITEMS_IN_LIST));
        }
        scratch.reset();
        let first_item = tile.items.start;
        let slices: Vec<_> = children
            .iter()
            .map(|child| child.slice(first_item, tile.items.len()))
            .collect();
        let mut decoded = Vec::with_capacity(slices.len());
        for slice in &slices {
            decoded.push(values(slice, &scratch)?);
        }
        for range in tile.ranges {
            let element = if array.is_valid(elements.len()) {
                build(&decoded, range.start - first_item..range.end - first_item)
            } else {
                Value::Null
            };
            elements.push(element);
        }
    }
    Ok(elements)
}

/// Consecutive elements whose items are decoded together.
struct Tile<'r> {
    ranges: &'r [Range<usize>],
    /// The items that the ranges span.
    items: Range<usize>,
}

impl<'r> Tile<'r> {
    /// The first of `ranges`, and as many more as keep the tile within [`TILE_ITEMS`].
    fn at_start_of(ranges: &'r [Range<usize>]) -> Option<Self> {
        let (first, rest) = ranges.split_first()?;
        let mut items = first.clone();
        let mut count = 1;
        for range in rest {
            let wider = items.start.min(range.start)..items.end.max(range.end);
            if wider.len() > TILE_ITEMS {
                break;
            }
            items = wider;
            count += 1;
        }
        Some(Self {
            ranges: &ranges[..count],
            items,
        })
    }
}

fn too_many_items(subject: &str, limit: usize) -> ArrowError {
    ArrowError::MemoryError(format!("{subject} more items than the limit of {limit}"))
}

/// Lists of floats without the detour through their text. `None` for any other array, and if a
/// float is missing.
pub(in crate::read::table) fn packed_floats<'a>(
    array: &dyn Array,
    arena: &'a Bump,
) -> Option<Vec<Value<'a>>> {
    let (DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)) =
        array.data_type()
    else {
        return None;
    };
    if !item.data_type().is_floating() {
        return None;
    }
    let lists = arrow_cast::cast(array, &DataType::new_large_list(DataType::Float32, true)).ok()?;
    let lists = lists.as_list::<i64>();
    let floats = lists.values().as_primitive::<Float32Type>();
    if floats.null_count() > 0 {
        return None;
    }
    let ranges = between(lists.offsets()).into_iter().enumerate();
    let vectors = ranges.map(|(at, range)| array.is_valid(at).then(|| &floats.values()[range]));
    Some(written(vectors, arena, |vector, out| {
        out.push(PACKED_FLOATS);
        out.extend_from_slice(bytemuck::cast_slice(vector));
    }))
}
