//! Arrow arrays as values: every scalar as its text, with strings left where they lie.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrowPrimitiveType, GenericListViewArray, OffsetSizeTrait, PrimitiveArray,
    downcast_integer_array, downcast_run_array,
};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use bumpalo::Bump;

use crate::key::number::{write_decimal, write_float, write_integer};
use crate::key::time::Timestamp;
use crate::key::{Encoder, Value};
use crate::read::select::{keep, list};

type Values<'a> = Result<Vec<Value<'a>>, ArrowError>;

/// A buffer for each integer saves a copy, and takes 40 bytes.
const MOST_BUFFERS: usize = 1 << 17;
/// The items of lists are decoded about this many at a time, since each takes 24 bytes until its list is built.
const TILE_ITEMS: usize = 1 << 22;
pub(super) const MOST_ITEMS_IN_LIST: usize = 1 << 24;
const MOST_ITEMS_IN_BATCH: usize = 1 << 27;
const NANOS_A_DAY: i128 = 86_400_000_000_000;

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
        Boolean => borrowed(
            array
                .as_boolean()
                .iter()
                .map(|flag| flag.map(|flag| if flag { "true" } else { "false" })),
        ),
        Float16 => typed::<Float16Type>(array, arena, |float, out| {
            write_half(
                float.to_f32(),
                |shorter| float == <Float16Type as ArrowPrimitiveType>::Native::from_f32(shorter),
                out,
            )
        }),
        Float32 => typed::<Float32Type>(array, arena, write_float),
        Float64 => typed::<Float64Type>(array, arena, write_float),
        Date32 => moments(
            array,
            arena,
            NANOS_A_DAY,
            false,
            self::Timestamp::write_date,
        )?,
        Date64 => moments(array, arena, 1_000_000, false, self::Timestamp::write_date)?,
        Time32(unit) | Time64(unit) => moments(
            array,
            arena,
            nanos(unit),
            false,
            self::Timestamp::write_time,
        )?,
        Timestamp(unit, zone) => moments(
            array,
            arena,
            nanos(unit),
            zone.is_some(),
            self::Timestamp::write,
        )?,
        List(_) => lists(
            array,
            array.as_list::<i32>().values(),
            ranges(array.as_list::<i32>().offsets()),
            arena,
        )?,
        LargeList(_) => lists(
            array,
            array.as_list::<i64>().values(),
            ranges(array.as_list::<i64>().offsets()),
            arena,
        )?,
        ListView(_) => list_views(array.as_list_view::<i32>(), arena)?,
        LargeListView(_) => list_views(array.as_list_view::<i64>(), arena)?,
        FixedSizeList(_, size) => {
            let ranges = (0..array.len()).map(|at| at * *size as usize..(at + 1) * *size as usize);
            lists(
                array,
                array.as_fixed_size_list().values(),
                ranges.collect(),
                arena,
            )?
        }
        Struct(_) => structs(array, arena)?,
        Map(..) => maps(array, arena)?,
        Dictionary(..) => dictionary(array, arena)?,
        RunEndEncoded(..) => downcast_run_array!(
            array => owned(&*arrow_cast::cast(array, array.values().data_type())?, arena)?,
            _ => unreachable!("a run array"),
        ),
        Union(..) => (0..array.len())
            .map(|at| Ok(owned(&*array.as_union().value(at), arena)?[0]))
            .collect::<Values>()?,
        _ => downcast_integer_array!(
            array => if array.len() <= MOST_BUFFERS { integers(array, arena) } else { written(array, arena, write_integer) },
            _ => formatted(array, arena)?,
        ),
    })
}

/// Lists of floats without the detour through their text. `None` for any other array.
pub(super) fn packed_floats<'a>(array: &dyn Array, arena: &'a Bump) -> Option<Vec<Value<'a>>> {
    let (DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)) =
        array.data_type()
    else {
        return None;
    };
    let kind = item
        .data_type()
        .is_floating()
        .then(|| DataType::new_large_list(DataType::Float32, true))?;
    let lists = arrow_cast::cast(array, &kind).ok()?;
    let floats = lists
        .as_list::<i64>()
        .values()
        .as_primitive::<Float32Type>();
    let pack = |(at, range): (usize, std::ops::Range<usize>)| {
        array.is_valid(at).then(|| &floats.values()[range])
    };
    let rows = ranges(lists.as_list::<i64>().offsets())
        .into_iter()
        .enumerate()
        .map(pack);
    (floats.null_count() == 0).then(|| {
        written(rows, arena, |floats, out| {
            out.push(crate::read::PACKED_FLOATS);
            out.extend_from_slice(bytemuck::cast_slice(floats));
        })
    })
}

fn borrowed<'a, T: AsRef<[u8]> + ?Sized + 'a>(
    texts: impl IntoIterator<Item = Option<&'a T>>,
) -> Vec<Value<'a>> {
    texts
        .into_iter()
        .map(|text| text.map_or(Value::Null, |text| Value::Text(text.as_ref())))
        .collect()
}

/// The values of an array that does not live long enough to lend them.
pub(crate) fn owned<'a>(array: &dyn Array, arena: &'a Bump) -> Values<'a> {
    Ok(values(array, &Bump::new())?
        .into_iter()
        .map(|value| keep(value, arena))
        .collect())
}

fn written<'a, T>(
    items: impl IntoIterator<Item = Option<T>>,
    arena: &'a Bump,
    write: impl Fn(T, &mut Vec<u8>),
) -> Vec<Value<'a>> {
    let mut text = Vec::new();
    let mut value = |item| {
        text.clear();
        write(item, &mut text);
        keep(Value::Text(&text), arena)
    };
    items
        .into_iter()
        .map(|item| item.map_or(Value::Null, &mut value))
        .collect()
}

/// Each is left in the buffer that it was formatted in.
fn integers<'a, T: ArrowPrimitiveType<Native: itoa::Integer>>(
    array: &PrimitiveArray<T>,
    arena: &'a Bump,
) -> Vec<Value<'a>> {
    let buffers = arena.alloc_slice_fill_with(array.len(), |_| itoa::Buffer::new());
    let texts = buffers
        .iter_mut()
        .zip(array.values())
        .map(|(buffer, number)| buffer.format(*number));
    let mut values: Vec<_> = texts.map(|text| Value::Text(text.as_bytes())).collect();
    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        values
            .iter_mut()
            .zip(nulls)
            .filter(|(_, is_valid)| !is_valid)
            .for_each(|(value, _)| *value = Value::Null);
    }
    values
}

fn typed<'a, T: ArrowPrimitiveType>(
    array: &dyn Array,
    arena: &'a Bump,
    write: impl Fn(T::Native, &mut Vec<u8>),
) -> Vec<Value<'a>> {
    written(array.as_primitive::<T>(), arena, write)
}

/// The shortest digits that give the same half-precision float.
fn write_half(float: f32, is_same: impl Fn(f32) -> bool, out: &mut Vec<u8>) {
    let shorter = (0..5)
        .filter_map(|digits| format!("{float:.digits$e}").parse().ok())
        .find(|shorter| is_same(*shorter));
    write_float(shorter.unwrap_or(float), out);
}

fn nanos(unit: &TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

fn moments<'a>(
    array: &dyn Array,
    arena: &'a Bump,
    unit: i128,
    zoned: bool,
    write: fn(Timestamp, &mut Vec<u8>),
) -> Values<'a> {
    let counts = arrow_cast::cast(array, &DataType::Int64)?;
    Ok(typed::<Int64Type>(
        &counts,
        arena,
        |count, out| match Timestamp::from_nanos(i128::from(count) * unit, zoned) {
            Some(moment) => write(moment, out),
            None => write_integer(count, out),
        },
    ))
}

/// Decimals, durations and intervals, as Arrow prints them.
fn formatted<'a>(array: &dyn Array, arena: &'a Bump) -> Values<'a> {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::default())?;
    let texts = (0..array.len()).map(|at| {
        array
            .is_valid(at)
            .then(|| formatter.value(at).try_to_string())
            .transpose()
    });
    Ok(written(
        texts.collect::<Result<Vec<_>, _>>()?,
        arena,
        |text, out| {
            if !write_decimal(text.as_bytes(), out) {
                out.extend_from_slice(text.as_bytes());
            }
        },
    ))
}

type Ranges = Vec<std::ops::Range<usize>>;

fn ranges<O: OffsetSizeTrait>(offsets: &[O]) -> Ranges {
    offsets
        .windows(2)
        .map(|pair| pair[0].as_usize()..pair[1].as_usize())
        .collect()
}

/// Builds each element of `array` from its range of `children`.
///
/// A slice of an array shares all its children, so only the part in use is read.
fn nest<'a>(
    array: &dyn Array,
    children: &[&dyn Array],
    ranges: Ranges,
    mut build: impl FnMut(&[Vec<Value>], std::ops::Range<usize>) -> Value<'a>,
) -> Values<'a> {
    // Items that take no room, such as nulls, can be any number in a small file.
    let count = ranges
        .iter()
        .map(|range| range.len())
        .fold(0, usize::saturating_add);
    if count > MOST_ITEMS_IN_BATCH {
        return Err(too_many_items("its lists have", MOST_ITEMS_IN_BATCH));
    }
    let mut elements = Vec::with_capacity(ranges.len());
    let mut scratch = Bump::new();
    while elements.len() < ranges.len() {
        let rest = &ranges[elements.len()..];
        let (count, span) = next_tile(rest);
        if span.len() > MOST_ITEMS_IN_LIST {
            return Err(too_many_items("a list has", MOST_ITEMS_IN_LIST));
        }
        scratch.reset();
        let used: Vec<_> = children
            .iter()
            .map(|child| child.slice(span.start, span.len()))
            .collect();
        let items = used
            .iter()
            .map(|child| values(child, &scratch))
            .collect::<Result<Vec<_>, _>>()?;
        for range in &rest[..count] {
            let is_valid = array.is_valid(elements.len());
            let within = range.start - span.start..range.end - span.start;
            elements.push(if is_valid {
                build(&items, within)
            } else {
                Value::Null
            });
        }
    }
    Ok(elements)
}

/// How many of `ranges` are decoded together, which is at least one, and the items that they span.
fn next_tile(ranges: &[std::ops::Range<usize>]) -> (usize, std::ops::Range<usize>) {
    let mut span = ranges[0].clone();
    for (count, range) in ranges.iter().enumerate().skip(1) {
        let wider = span.start.min(range.start)..span.end.max(range.end);
        if wider.len() > TILE_ITEMS {
            return (count, span);
        }
        span = wider;
    }
    (ranges.len(), span)
}

fn too_many_items(subject: &str, limit: usize) -> ArrowError {
    ArrowError::MemoryError(format!("{subject} more items than the limit of {limit}"))
}

fn lists<'a>(array: &dyn Array, items: &dyn Array, ranges: Ranges, arena: &'a Bump) -> Values<'a> {
    let mut encoder = Encoder::default();
    nest(array, &[items], ranges, |children, range| {
        list(children[0][range].iter().copied(), &mut encoder, arena)
    })
}

fn list_views<'a, O: OffsetSizeTrait>(
    array: &GenericListViewArray<O>,
    arena: &'a Bump,
) -> Values<'a> {
    let ranges = array
        .offsets()
        .iter()
        .zip(array.sizes())
        .map(|(start, size)| start.as_usize()..start.as_usize() + size.as_usize());
    lists(array, array.values(), ranges.collect(), arena)
}

fn object<'a, 'b>(
    members: impl Iterator<Item = (&'b [u8], Value<'b>)>,
    encoder: &mut Encoder,
    arena: &'a Bump,
) -> Value<'a> {
    encoder.clear();
    let object = encoder.open_object();
    for (name, value) in members {
        encoder.name(name);
        encoder.value(value);
    }
    encoder.close(object);
    keep(encoder.finish(), arena)
}

fn structs<'a>(array: &dyn Array, arena: &'a Bump) -> Values<'a> {
    let (names, mut encoder) = (array.as_struct().column_names(), Encoder::default());
    let columns: Vec<_> = array
        .as_struct()
        .columns()
        .iter()
        .map(|column| &**column)
        .collect();
    nest(
        array,
        &columns,
        (0..array.len()).map(|at| at..at + 1).collect(),
        |columns, row| {
            object(
                names
                    .iter()
                    .zip(columns)
                    .map(|(name, column)| (name.as_bytes(), column[row.start])),
                &mut encoder,
                arena,
            )
        },
    )
}

/// A map is an object, as it would be in JSON.
fn maps<'a>(array: &dyn Array, arena: &'a Bump) -> Values<'a> {
    let (map, mut encoder) = (array.as_map(), Encoder::default());
    nest(
        array,
        &[map.keys(), map.values()],
        ranges(map.offsets()),
        |children, range| {
            let member = |at: usize| match children[0][at] {
                Value::Text(name) | Value::Nested(name) => (name, children[1][at]),
                Value::Null => (&[][..], children[1][at]),
            };
            object(range.map(member), &mut encoder, arena)
        },
    )
}

fn dictionary<'a>(array: &'a dyn Array, arena: &'a Bump) -> Values<'a> {
    let dictionary = array.as_any_dictionary();
    // Every chunk of a column may share one huge dictionary.
    if dictionary.values().len() > array.len() || dictionary.values().is_empty() {
        return owned(
            &*arrow_select::take::take(dictionary.values(), dictionary.keys(), None)?,
            arena,
        );
    }
    let entries = values(dictionary.values(), arena)?;
    let keys = dictionary.normalized_keys().into_iter().enumerate();
    Ok(keys
        .map(|(at, key)| {
            if array.is_valid(at) {
                entries[key]
            } else {
                Value::Null
            }
        })
        .collect())
}
