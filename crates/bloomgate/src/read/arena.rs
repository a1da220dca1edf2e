//! Builds values in a chunk's arena, where they live as long as the chunk's rows.

use bumpalo::Bump;

use crate::key::{Encoder, Value};

/// Copies `value` into the arena.
#[inline]
pub(super) fn keep<'a>(value: Value, arena: &'a Bump) -> Value<'a> {
    match value {
        Value::Null => Value::Null,
        Value::Text(text) => Value::Text(arena.alloc_slice_copy(text)),
        Value::Nested(encoded) => Value::Nested(arena.alloc_slice_copy(encoded)),
    }
}

/// The list of `items`. The encoder is scratch space.
pub(super) fn list<'a, 'b>(
    items: impl Iterator<Item = Value<'b>>,
    encoder: &mut Encoder,
    arena: &'a Bump,
) -> Value<'a> {
    encoder.clear();
    let list = encoder.open_list();
    for item in items {
        encoder.value(item);
    }
    encoder.close(list);
    keep(encoder.finish(), arena)
}

/// The object of `members`, each a name and a value. The encoder is scratch space.
#[cfg(feature = "tables")]
pub(super) fn object<'a, 'b>(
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
