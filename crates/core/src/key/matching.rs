use serde::{Deserialize, Serialize};

use super::normalize::Normalizer;
use super::{Encoder, Key, Value, View, streaming, url};

/// The largest rewritten value that is built. A larger one is hashed as a stream.
const MOST_REWRITTEN_BYTES: usize = 16 << 20;

/// How alike two values must be to share a key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Matching {
    /// The same text, byte for byte.
    #[default]
    Exact,
    /// The same apart from case, spacing, Unicode form and the spelling of numbers and times.
    Normalized,
    /// The same address apart from host case, default port, fragment and tracking parameters.
    Url,
}

impl Matching {
    /// The level for comparing splits, where a missed leak is the harm: never merely exact.
    pub fn across_splits(self) -> Self {
        if self == Self::Exact {
            Self::Normalized
        } else {
            self
        }
    }

    /// The level's name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Normalized => "normalized",
            Self::Url => "url",
        }
    }
}

/// The error for a rewritten value that passed [`MOST_REWRITTEN_BYTES`].
struct TooLarge;

/// Turns values into keys, and keeps its buffers between calls.
#[derive(Default)]
pub struct Matcher {
    normalizer: Normalizer,
    address: String,
    encoder: Encoder,
}

impl Matcher {
    /// The key of a row's value, or [`Key::NONE`] if the value is blank.
    #[inline]
    pub fn row_key(&mut self, value: Value, matching: Matching) -> Key {
        if value.is_blank() {
            Key::NONE
        } else {
            self.key(value, matching)
        }
    }

    /// The key of any value.
    #[inline]
    pub fn key(&mut self, value: Value, matching: Matching) -> Key {
        match (matching, value) {
            (Matching::Exact, _) | (_, Value::Null) => value.key(),
            (_, Value::Text(text)) => self.scalar(text, matching).key(),
            (_, Value::Nested(_)) => self.nested_key(value, matching),
        }
    }

    /// The key of a list or an object whose scalars must be rewritten.
    #[inline]
    fn nested_key(&mut self, value: Value, matching: Matching) -> Key {
        // `rewrite` borrows all of `self`, so the encoder is taken out meanwhile.
        let mut encoder = std::mem::take(&mut self.encoder);
        encoder.clear();
        let rewritten = self.rewrite(value, matching, &mut encoder);
        self.encoder = encoder;
        match rewritten {
            Ok(()) => self.encoder.finish().key(),
            Err(TooLarge) => streaming::key(self, value, matching),
        }
    }

    /// The form in which a scalar is compared.
    #[inline]
    pub fn scalar<'a>(&'a mut self, text: &'a [u8], matching: Matching) -> Value<'a> {
        let canonical = match matching {
            Matching::Exact => return Value::Text(text),
            Matching::Normalized => self.normalizer.normalize(text),
            Matching::Url => url::canonical(text, &mut self.address),
        };
        if canonical.is_empty() {
            Value::Null
        } else {
            Value::Text(canonical)
        }
    }

    /// Writes `value` with each scalar in the form in which it is compared.
    fn rewrite(
        &mut self,
        value: Value,
        matching: Matching,
        encoder: &mut Encoder,
    ) -> Result<(), TooLarge> {
        if encoder.size() > MOST_REWRITTEN_BYTES {
            return Err(TooLarge);
        }
        match value.view() {
            View::Null => encoder.value(Value::Null),
            View::Text(text) => encoder.value(self.scalar(text, matching)),
            View::List(items) => {
                let list = encoder.open_list();
                for item in items {
                    self.rewrite(item, matching, encoder)?;
                }
                encoder.close(list);
            }
            View::Object(members) => {
                let object = encoder.open_object();
                for (name, value) in members {
                    encoder.name(name);
                    self.rewrite(value, matching, encoder)?;
                }
                encoder.close(object);
            }
        }
        Ok(())
    }
}
