//! Which texts are one key at each level.

use bloomgate_core::Key;
use bloomgate_core::key::{Matcher, Matching, Value, number};

fn check(matching: Matching, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let mut matcher = Matcher::default();
        assert_eq!(
            matcher.scalar(text.as_bytes(), matching).to_string(),
            *expected,
            "{text:?}"
        );
    }
}

#[test]
fn normalised_text() {
    check(
        Matching::Normalized,
        &[
            ("  Red \t FOX\r\n", "red fox"),
            ("Cafe\u{301}\u{a0}ＮＯ．１", "café no.1"),
            ("STRASSE Straße ΟΔΟΣ οδος", "strasse strasse οδοσ οδοσ"),
            ("10²", "10²"),
            ("résumé!", "résumé!"),
        ],
    );
}

#[test]
fn normalised_numbers_lose_no_digits() {
    check(
        Matching::Normalized,
        &[
            ("12.0", "12"),
            (" 12.50 ", "12.5"),
            ("007", "007"),
            ("+44", "+44"),
            ("1.", "1."),
            ("-0.0", "0"),
            ("1e-05", "0.00001"),
            ("1.25E+3", "1250"),
            ("100", "100"),
            ("9007199254740993.000", "9007199254740993"),
            ("10e+999999", "1e1000000"),
            ("0e1234", "0e1234"),
            ("1.2.0", "1.2.0"),
        ],
    );
}

#[test]
fn normalised_times() {
    check(
        Matching::Normalized,
        &[
            ("2024-03-01 10:30:00.000", "2024-03-01T10:30:00"),
            ("2024-03-01T10:30:00.250", "2024-03-01T10:30:00.25"),
            ("2024-03-01 00:00:00", "2024-03-01"),
            ("2024-03-01 00:30:00+01:00", "2024-02-29T23:30:00Z"),
            ("2024-03-01 09:00-17:00", "2024-03-01 09:00-17:00"),
            ("2024-02-30", "2024-02-30"),
        ],
    );
}

#[test]
fn addresses() {
    check(
        Matching::Url,
        &[
            (
                "HTTPS://Example.COM:443/Path?utm_source=x&id=3&fbclid=y#top",
                "https://example.com/Path?id=3",
            ),
            ("http://example.com?utm_medium=a", "http://example.com/"),
            (
                "http://example.com:8080/?b=1&a=2",
                "http://example.com:8080/?b=1&a=2",
            ),
            ("http://example.com/#one two", "http://example.com/#one two"),
            (" Not an address", "Not an address"),
        ],
    );
}

#[test]
fn typed_floats_are_their_shortest_text() {
    let text = |float: f64| {
        let mut out = Vec::new();
        number::write_float(float, &mut out);
        String::from_utf8(out).unwrap()
    };
    let other_nan = f64::from_bits(f64::NAN.to_bits() | 1 << 63 | 5);
    let floats = [
        7.0,
        -0.0,
        0.1,
        1e21,
        -1.5e-7,
        f64::NAN,
        other_nan,
        f64::NEG_INFINITY,
    ];
    assert_eq!(
        floats.map(text),
        [
            "7",
            "0",
            "0.1",
            "1000000000000000000000",
            "-0.00000015",
            "NaN",
            "NaN",
            "-inf"
        ]
    );
}

#[test]
fn blank_values_have_no_key() {
    let key = |value| Matcher::default().row_key(value, Matching::Exact);
    for blank in [
        Value::Null,
        Value::Text(b""),
        Value::Text(" \t\u{a0}\u{3000} ".as_bytes()),
    ] {
        assert_eq!(key(blank), Key::NONE);
    }
    for text in [" x", "\u{a0}é", "0"] {
        assert_eq!(key(Value::Text(text.as_bytes())), Key::of(text));
    }
    assert_ne!(key(Value::Text(b" \xff")), Key::NONE);
}
