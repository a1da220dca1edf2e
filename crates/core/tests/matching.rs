//! Which texts are one key at each level.

use bloomgate_core::Key;
use bloomgate_core::key::{Matcher, Matching, Value, number};

/// Checks that the first text of each case is compared as the second.
fn check(matching: Matching, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let mut matcher = Matcher::default();
        let compared = matcher.scalar(text.as_bytes(), matching);
        assert_eq!(compared.to_string(), *expected, "{text:?}");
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
    let other_nan = f64::from_bits(f64::NAN.to_bits() | 1 << 63 | 5);
    for (float, expected) in [
        (7.0, "7"),
        (-0.0, "0"),
        (0.1, "0.1"),
        (1e21, "1000000000000000000000"),
        (-1.5e-7, "-0.00000015"),
        (f64::NAN, "NaN"),
        (other_nan, "NaN"),
        (f64::NEG_INFINITY, "-inf"),
    ] {
        let mut text = Vec::new();
        number::write_float(float, &mut text);
        assert_eq!(String::from_utf8(text).unwrap(), expected);
    }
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
