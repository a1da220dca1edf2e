//! The text of strings, numbers and times.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Int64Type};
use arrow_array::{Array, ArrowPrimitiveType, BooleanArray, Float16Array, PrimitiveArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, TimeUnit};
use bumpalo::Bump;

use super::Values;
use crate::key::Value;
use crate::key::number::{write_decimal, write_float, write_integer};
use crate::key::time::Timestamp;
use crate::read::arena::keep;

/// A buffer for each integer saves a copy and takes 40 bytes, so a longer array does without.
const MOST_BUFFERS: usize = 1 << 17;
/// This many significant digits tell any two half-precision floats apart.
const HALF_FLOAT_DIGITS: usize = 5;
const NANOS_A_DAY: i128 = 86_400_000_000_000;

type HalfFloat = <Float16Type as ArrowPrimitiveType>::Native;

/// Values that point at `texts` where they lie.
pub(super) fn borrowed<'a, T: AsRef<[u8]> + ?Sized + 'a>(
    texts: impl IntoIterator<Item = Option<&'a T>>,
) -> Vec<Value<'a>> {
    texts
        .into_iter()
        .map(|text| text.map_or(Value::Null, |text| Value::Text(text.as_ref())))
        .collect()
}

/// The text that `write` gives for each item, in `arena`.
pub(super) fn written<'a, T>(
    items: impl IntoIterator<Item = Option<T>>,
    arena: &'a Bump,
    write: impl Fn(T, &mut Vec<u8>),
) -> Vec<Value<'a>> {
    let mut text = Vec::new();
    let values = items.into_iter().map(|item| {
        let Some(item) = item else {
            return Value::Null;
        };
        text.clear();
        write(item, &mut text);
        keep(Value::Text(&text), arena)
    });
    values.collect()
}

pub(super) fn booleans(array: &BooleanArray) -> Vec<Value<'static>> {
    let word = |flag| if flag { "true" } else { "false" };
    borrowed(array.iter().map(|flag| flag.map(word)))
}

/// Each integer is left in the buffer that it was formatted in, unless there are too many.
pub(super) fn integers<'a, T: ArrowPrimitiveType<Native: itoa::Integer>>(
    array: &PrimitiveArray<T>,
    arena: &'a Bump,
) -> Vec<Value<'a>> {
    if array.len() > MOST_BUFFERS {
        return written(array, arena, write_integer);
    }
    let buffers = arena.alloc_slice_fill_with(array.len(), |_| itoa::Buffer::new());
    let mut values: Vec<_> = buffers
        .iter_mut()
        .zip(array.values())
        .map(|(buffer, number)| Value::Text(buffer.format(*number).as_bytes()))
        .collect();
    if let Some(nulls) = array.nulls()
        && nulls.null_count() > 0
    {
        for (value, is_valid) in values.iter_mut().zip(nulls) {
            if !is_valid {
                *value = Value::Null;
            }
        }
    }
    values
}

pub(super) fn half_floats<'a>(array: &Float16Array, arena: &'a Bump) -> Vec<Value<'a>> {
    written(array, arena, |half, out| write_float(shortest(half), out))
}

/// The float with the fewest digits that rounds to `half`.
fn shortest(half: HalfFloat) -> f32 {
    let exact = half.to_f32();
    for decimals in 0..HALF_FLOAT_DIGITS {
        if let Ok(shorter) = format!("{exact:.decimals$e}").parse()
            && HalfFloat::from_f32(shorter) == half
        {
            return shorter;
        }
    }
    exact
}

/// Dates, times of day and timestamps. One that is out of range stays the number that is stored.
pub(super) fn moments<'a>(array: &dyn Array, arena: &'a Bump) -> Values<'a> {
    let data_type = array.data_type();
    let unit_nanos = match data_type {
        DataType::Date32 => NANOS_A_DAY,
        DataType::Date64 => nanos(TimeUnit::Millisecond),
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Timestamp(unit, _) => {
            nanos(*unit)
        }
        _ => unreachable!("an array of moments"),
    };
    let write = match data_type {
        DataType::Date32 | DataType::Date64 => Timestamp::write_date,
        DataType::Time32(_) | DataType::Time64(_) => Timestamp::write_time,
        _ => Timestamp::write,
    };
    let is_zoned = matches!(data_type, DataType::Timestamp(_, Some(_)));
    let counts = arrow_cast::cast(array, &DataType::Int64)?;
    let counts = counts.as_primitive::<Int64Type>();
    Ok(written(
        counts,
        arena,
        |count, out| match Timestamp::from_nanos(i128::from(count) * unit_nanos, is_zoned) {
            Some(moment) => write(moment, out),
            None => write_integer(count, out),
        },
    ))
}

fn nanos(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

/// Decimals, durations and intervals, as Arrow prints them.
pub(super) fn formatted<'a>(array: &dyn Array, arena: &'a Bump) -> Values<'a> {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::default())?;
    let mut texts = vec![None; array.len()];
    for (at, text) in texts.iter_mut().enumerate() {
        if array.is_valid(at) {
            *text = Some(formatter.value(at).try_to_string()?);
        }
    }
    Ok(written(texts, arena, |text, out| {
        if !write_decimal(text.as_bytes(), out) {
            out.extend_from_slice(text.as_bytes());
        }
    }))
}
