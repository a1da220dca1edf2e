//! Python objects as values.

use bloomgate::key::time::Timestamp;
use bloomgate::key::{Encoder, Matcher, RowLayout, Value, View, number};
use bloomgate::read::MAX_NESTING;
use bloomgate::{Key, Matching};
use pyo3::exceptions::PyUnicodeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::errors::named;

/// Says at which position of a batch a row of the wrong type is.
#[cold]
pub fn at_position(py: Python, error: PyErr, position: usize) -> PyErr {
    let is_ours = error
        .get_type(py)
        .name()
        .is_ok_and(|name| name == "RowTypeError");
    if is_ours {
        named(
            "RowTypeError",
            format!("position {position}: {}", error.value(py)),
        )
    } else {
        error
    }
}

#[inline(always)]
fn text<'a>(string: &'a Bound<PyString>) -> PyResult<&'a [u8]> {
    #[cold]
    fn explain(py: Python, error: PyErr) -> PyErr {
        if error.is_instance_of::<PyUnicodeError>(py) {
            named(
                "RowTypeError",
                "this string has a lone surrogate, so it is not text".into(),
            )
        } else {
            error
        }
    }
    string
        .to_str()
        .map(str::as_bytes)
        .map_err(|error| explain(string.py(), error))
}

/// Writes `object` as one value.
pub fn encode(
    object: &Bound<PyAny>,
    encoder: &mut Encoder,
    digits: &mut Vec<u8>,
    depth: usize,
) -> PyResult<()> {
    digits.clear();
    if let Ok(string) = object.cast::<PyString>() {
        encoder.value(Value::Text(text(string)?));
    } else if object.is_none() {
        encoder.value(Value::Null);
    } else if let Ok(flag) = object.cast::<PyBool>() {
        encoder.value(Value::Text(if flag.is_true() { b"true" } else { b"false" }));
    } else if let Ok(Ok(integer)) = object
        .cast::<PyInt>()
        .map(|integer| integer.extract::<i64>())
    {
        number::write_integer(integer, digits);
        encoder.value(Value::Text(digits));
    } else if let Ok(float) = object.cast::<PyFloat>() {
        number::write_float(float.value(), digits);
        // In Python, NaN is how pandas and NumPy say "missing".
        encoder.value(if float.value().is_nan() {
            Value::Null
        } else {
            Value::Text(digits)
        });
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        encoder.value(Value::Text(bytes.as_bytes()));
    } else if depth > MAX_NESTING {
        return Err(named(
            "RowTypeError",
            format!("this nests deeper than the limit of {MAX_NESTING} levels"),
        ));
    } else if let Ok(dict) = object.cast::<PyDict>() {
        let open = encoder.open_object();
        for (name, value) in dict.copy()? {
            encoder.name(text(&name.str()?)?);
            encode(&value, encoder, digits, depth + 1)?;
        }
        encoder.close(open);
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        let open = encoder.open_list();
        object
            .try_iter()?
            .try_for_each(|item| encode(&item?, encoder, digits, depth + 1))?;
        encoder.close(open);
    } else {
        return encode_rare(object, encoder, digits, depth);
    }
    Ok(())
}

/// The package says what a date, a decimal or a NumPy value stands for.
fn encode_rare(
    object: &Bound<PyAny>,
    encoder: &mut Encoder,
    digits: &mut Vec<u8>,
    depth: usize,
) -> PyResult<()> {
    let simplified = object
        .py()
        .import("bloomgate._values")?
        .call_method1("simplify", (object,))?;
    let (kind, plain): (String, Bound<PyAny>) = simplified.extract()?;
    let is_written = match kind.as_str() {
        "number" => number::write_decimal(plain.to_string().as_bytes(), digits),
        "timestamp" => Timestamp::parse(plain.to_string().as_bytes())
            .map(|moment| moment.write(digits))
            .is_some(),
        _ => false,
    };
    if !is_written {
        return encode(&plain, encoder, digits, depth + 1);
    }
    encoder.value(Value::Text(digits));
    Ok(())
}

/// Makes keys of Python objects. A dict is a whole row, and a tuple is several fields.
#[derive(Default)]
pub struct Hasher {
    pub matching: Matching,
    matcher: Matcher,
    encoders: [Encoder; 2],
    digits: Vec<u8>,
    /// The names of the last dict, and their layout.
    layout: Option<(Vec<Vec<u8>>, RowLayout)>,
}

/// The usual case: a `str` that is not blank.
#[inline(always)]
pub fn plain_text<'a>(object: &'a Bound<PyAny>) -> Option<Value<'a>> {
    Some(Value::Text(
        object
            .cast_exact::<PyString>()
            .ok()?
            .to_str()
            .ok()?
            .as_bytes(),
    ))
    .filter(|text| !text.is_blank())
}

/// Its key when matched exactly.
#[inline(always)]
pub fn plain_key(object: &Bound<PyAny>) -> Option<Key> {
    Some(plain_text(object)?.key())
}

impl Hasher {
    pub fn new(matching: Matching) -> Self {
        Self {
            matching,
            ..Self::default()
        }
    }

    /// [`Key::NONE`] if the object is blank and `blank_is_none`.
    pub fn key(&mut self, object: &Bound<PyAny>, blank_is_none: bool) -> PyResult<Key> {
        let [encoder, row] = &mut self.encoders;
        encoder.clear();
        encode(object, encoder, &mut self.digits, 0)?;
        let mut value = encoder.finish();
        if let View::Object(members) = value.view() {
            let (names, cells): (Vec<_>, Vec<_>) = members.unzip();
            let known = self.layout.take().filter(|(known, _)| *known == names);
            let (_, layout) = self.layout.insert(known.unwrap_or_else(|| {
                let texts = names
                    .iter()
                    .map(|name| std::str::from_utf8(name).unwrap_or_default());
                (
                    names.iter().map(|name| name.to_vec()).collect(),
                    RowLayout::new(texts.enumerate()),
                )
            }));
            row.clear();
            layout.encode(&cells, row);
            value = row.finish();
        }
        Ok(if blank_is_none {
            self.matcher.row_key(value, self.matching)
        } else {
            self.matcher.key(value, self.matching)
        })
    }

    /// The keys of all `objects`, or the position of the first that has none.
    pub fn keys(&mut self, objects: &Bound<PyList>, blank_is_none: bool) -> PyResult<Vec<Key>> {
        let (py, mut keys) = (objects.py(), Vec::new());
        bloomgate::reserve_large(&mut keys, objects.len());
        for (position, object) in objects.iter().enumerate() {
            if position % (1 << 16) == 0 {
                py.check_signals()?;
            }
            keys.push(
                match plain_key(&object).filter(|_| self.matching == Matching::Exact) {
                    Some(key) => key,
                    None => self
                        .key(&object, blank_is_none)
                        .map_err(|error| at_position(py, error, position))?,
                },
            );
        }
        Ok(keys)
    }
}
