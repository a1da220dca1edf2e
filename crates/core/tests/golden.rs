//! The vectors of `docs/formats.md`. They were computed apart from this code, with the reference
//! xxHash library. Stored gates depend on them, so they never change.

use bloomgate_core::Key;
use bloomgate_core::bloom::{BloomFilter, Shape};
use bloomgate_core::key::{Encoder, RowLayout, Value};

fn hex(key: Key) -> String {
    format!("{key:?}")
}

fn key_of_list(items: &[Value]) -> Key {
    let mut encoder = Encoder::default();
    let list = encoder.open_list();
    for &item in items {
        encoder.value(item);
    }
    encoder.close(list);
    encoder.finish().key()
}

#[test]
fn keys() {
    assert_eq!(hex(Key::of("hello")), "b5e9c1ad071b3e7fc779cfaa5e523818");
    assert_eq!(hex(Key::of("7")), "dbd6a1e71414294c06eed105b82285fa");
    assert_eq!(hex(Key::of("")), "99aa06d3014798d86001c324468d497f");
    assert_eq!(
        hex(Key::of("x".repeat(1000))),
        "50a1af5a5f2dcf01c0a4877b962cba82"
    );
    assert_eq!(
        hex(Key::of(b"\xff\x00")),
        "f769e44b0f8d53060b06685630f819e7"
    );
    assert_eq!(
        hex(Key::of(b"\xfb\0\0\0\0")),
        "d34d0946515d8baaecfe1208240522eb"
    );
    assert_eq!(hex(Value::Null.key()), "0602dc00ba1aee7f628a16a5075a085b");
    assert_eq!(
        hex(key_of_list(&[Value::Text(b"sun"), Value::Text(b"day")])),
        "e45c629d5f367a4d7ee737c84a0a5293"
    );
    assert_eq!(
        hex(key_of_list(&[Value::Text(b"a"), Value::Null])),
        "508bdc5948fdd7050d3a8c9f7b9da6f1"
    );
}

#[test]
fn a_row_and_an_object_share_a_key() {
    const KEY: &str = "7a7604f111d42649c6495712892b690c";
    let cells = [Value::Text(b"hi"), Value::Null, Value::Text(b"7")];
    let mut encoder = Encoder::default();
    RowLayout::new([(0, "Text "), (1, "note"), (2, "ID")]).encode(&cells, &mut encoder);
    assert_eq!(hex(encoder.finish().key()), KEY);

    encoder.clear();
    let object = encoder.open_object();
    for (name, cell) in ["text", "note", "id"].iter().zip(cells) {
        encoder.name(name.as_bytes());
        encoder.value(cell);
    }
    encoder.close(object);
    assert_eq!(hex(encoder.finish().key()), KEY);
}

#[test]
fn bits() {
    let shape = Shape {
        lines: 1000,
        lines_per_key: 2,
    };
    let first_probe = [
        398911, 398974, 399003, 399047, 399149, 399169, 399273, 399349,
    ];
    let second_probe = [53796, 53836, 53921, 53999, 54068, 54107, 54153, 54245];
    let positions: Vec<u64> = shape.positions(Key::of("hello")).collect();
    assert_eq!(positions, [first_probe, second_probe].concat());

    let mut filter = BloomFilter::with_shape(shape, 1).unwrap();
    filter.insert(Key::of("hello"));
    let is_set = |&bit: &u64| filter.words()[bit as usize / 64] & (1 << (bit % 64)) != 0;
    let set: Vec<u64> = (0..512_000).filter(is_set).collect();
    assert_eq!(set, [second_probe, first_probe].concat());
}

#[test]
fn shards() {
    let key = Key::of("hello");
    assert_eq!(key.shard(2), 1);
    assert_eq!(key.shard(16), 14);
    assert_eq!(key.shard(1000), 932);
}
