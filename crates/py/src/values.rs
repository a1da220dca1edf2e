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
    if !is_ours {
        return error;
    }
    let problem = format!("position {position}: {}", error.value(py));
    named("RowTypeError", problem)
}

#[inline(always)]
fn text<'a>(string: &'a Bound<PyString>) -> PyResult<&'a [u8]> {
    #[cold]
    fn explain(py: Python, error: PyErr) -> PyErr {
        if !error.is_instance_of::<PyUnicodeError>(py) {
            return error;
        }
        let problem = "this string has a lone surrogate, so it is not text";
        named("RowTypeError", problem.into())
    }
    string
        .to_str()
        .map(str::as_bytes)
        .map_err(|error| explain(string.py(), error))
}

/// Writes `object` as one value. `digits` is a buffer to reuse, and `depth` is the number of lists
/// and dicts around the object.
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
    } else if let Ok(integer) = object.cast::<PyInt>()
        && let Ok(integer) = integer.extract::<i64>()
    {
        number::write_integer(integer, digits);
        encoder.value(Value::Text(digits));
    } else if let Ok(float) = object.cast::<PyFloat>() {
        // In Python, NaN is how pandas and NumPy say "missing".
        if float.value().is_nan() {
            encoder.value(Value::Null);
        } else {
            number::write_float(float.value(), digits);
            encoder.value(Value::Text(digits));
        }
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        encoder.value(Value::Text(bytes.as_bytes()));
    } else if depth > MAX_NESTING {
        return Err(named(
            "RowTypeError",
            format!("this nests deeper than the limit of {MAX_NESTING} levels"),
        ));
    } else if let Ok(dict) = object.cast::<PyDict>() {
        let open = encoder.open_object();
        // The loop goes over a copy, since Python code or another thread may change the dict.
        for (name, value) in dict.copy()? {
            encoder.name(text(&name.str()?)?);
            encode(&value, encoder, digits, depth + 1)?;
        }
        encoder.close(open);
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        let open = encoder.open_list();
        for item in object.try_iter()? {
            encode(&item?, encoder, digits, depth + 1)?;
        }
        encoder.close(open);
    } else {
        return encode_rare(object, encoder, digits, depth);
    }
    Ok(())
}

/// Writes a date, a decimal, a NumPy value or the like, as the package says what it stands for.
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
        "timestamp" if let Some(moment) = Timestamp::parse(plain.to_string().as_bytes()) => {
            moment.write(digits);
            true
        }
        _ => false,
    };
    if !is_written {
        return encode(&plain, encoder, digits, depth + 1);
    }
    encoder.value(Value::Text(digits));
    Ok(())
}

/// Hands `work` the value of each of `objects`.
pub fn with_each<R>(objects: &Bound<PyList>, work: impl FnOnce(Vec<Value>) -> R) -> PyResult<R> {
    let mut encoder = Encoder::default();
    let mut digits = Vec::new();
    let list = encoder.open_list();
    for (position, object) in objects.iter().enumerate() {
        encode(&object, &mut encoder, &mut digits, 0)
            .map_err(|error| at_position(objects.py(), error, position))?;
    }
    encoder.close(list);
    let View::List(values) = encoder.finish().view() else {
        unreachable!("a list was encoded")
    };
    Ok(work(values.collect()))
}

/// The value of the usual object: a `str` that is not blank.
#[inline(always)]
pub fn plain_text<'a>(object: &'a Bound<PyAny>) -> Option<Value<'a>> {
    let string = object.cast_exact::<PyString>().ok()?;
    let value = Value::Text(string.to_str().ok()?.as_bytes());
    if value.is_blank() { None } else { Some(value) }
}

/// The key of a [`plain_text`] that is matched exactly.
#[inline(always)]
pub fn plain_key(object: &Bound<PyAny>) -> Option<Key> {
    Some(plain_text(object)?.key())
}

/// What a hasher makes of `None`, an empty string and other blank objects.
#[derive(Clone, Copy)]
pub enum Blanks {
    /// They get [`Key::NONE`], which every gate calls new.
    HaveNoKey,
    /// They are hashed like any other object.
    HaveKeys,
}

/// The layout of the rows that have these names, in this order.
struct NamedLayout {
    names: Vec<Vec<u8>>,
    layout: RowLayout,
}

impl NamedLayout {
    fn new(names: &[&[u8]]) -> Self {
        let texts = names
            .iter()
            .map(|name| std::str::from_utf8(name).unwrap_or_default());
        Self {
            names: names.iter().map(|name| name.to_vec()).collect(),
            layout: RowLayout::new(texts.enumerate()),
        }
    }
}

/// Makes keys of Python objects. A dict is a whole row, and a tuple is several fields.
#[derive(Default)]
pub struct Hasher {
    matching: Matching,
    matcher: Matcher,
    object_encoder: Encoder,
    row_encoder: Encoder,
    digits: Vec<u8>,
    /// The layout of the last dict, which the next dict most often shares.
    last_layout: Option<NamedLayout>,
}

impl Hasher {
    pub fn new(matching: Matching) -> Self {
        Self {
            matching,
            ..Self::default()
        }
    }

    pub fn key(&mut self, object: &Bound<PyAny>, blanks: Blanks) -> PyResult<Key> {
        self.object_encoder.clear();
        encode(object, &mut self.object_encoder, &mut self.digits, 0)?;
        let mut value = self.object_encoder.finish();
        if let View::Object(members) = value.view() {
            let (names, cells): (Vec<_>, Vec<_>) = members.unzip();
            let named = match &mut self.last_layout {
                Some(last) if last.names == names => last,
                other => other.insert(NamedLayout::new(&names)),
            };
            self.row_encoder.clear();
            named.layout.encode(&cells, &mut self.row_encoder);
            value = self.row_encoder.finish();
        }
        Ok(match blanks {
            Blanks::HaveNoKey => self.matcher.row_key(value, self.matching),
            Blanks::HaveKeys => self.matcher.key(value, self.matching),
        })
    }

    /// The keys of all `objects`. An error names the position of the first that cannot be a key.
    pub fn keys(&mut self, objects: &Bound<PyList>, blanks: Blanks) -> PyResult<Vec<Key>> {
        const OBJECTS_PER_SIGNAL_CHECK: usize = 1 << 16;
        let py = objects.py();
        let mut keys = Vec::new();
        bloomgate::reserve_large(&mut keys, objects.len());
        for (position, object) in objects.iter().enumerate() {
            if position % OBJECTS_PER_SIGNAL_CHECK == 0 {
                py.check_signals()?;
            }
            if self.matching == Matching::Exact
                && let Some(key) = plain_key(&object)
            {
                keys.push(key);
            } else {
                let key = self.key(&object, blanks);
                keys.push(key.map_err(|error| at_position(py, error, position))?);
            }
        }
        Ok(keys)
    }
}
