//! What a caller asks for when making or reopening a gate.

use std::time::Duration;

use bloomgate_core::window::Window;
use serde::{Deserialize, Deserializer, Serialize};

use super::settings::DEFAULT_CAPACITY;
use super::{Kind, OnFull, Settings};
use crate::key::fold_name;
use crate::{Error, GrowingFilter, Matching, Result, keywords, units};

/// The share of new keys that a filter may call seen, unless told otherwise.
const DEFAULT_ERROR_RATE: f64 = 0.01;
/// The number of steps in which a window moves, unless its resolution is given.
const DEFAULT_STEPS: u64 = 12;

/// How large a filter starts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Capacity {
    /// Large enough for this many keys; with a window, this many in each window.
    Keys(u64),
    /// As many keys as fit in this many bytes.
    Bytes(u64),
}

impl std::str::FromStr for Capacity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A bare `10B` is more likely ten billion than ten bytes, and is refused as neither.
        let is_size = text
            .strip_suffix(['B', 'b'])
            .is_some_and(|rest| rest.ends_with(char::is_alphabetic));
        if is_size {
            units::parse_bytes(text).map(Self::Bytes)
        } else {
            units::parse_count(text).map(Self::Keys)
        }
    }
}

/// A request for a gate. What is left out is the default for a new gate, and whatever a stored gate
/// already has. What is given must agree with a stored gate.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct GateOptions {
    /// Exact by default.
    #[serde(rename = "exact", deserialize_with = "kind_from_exact")]
    pub kind: Option<Kind>,
    /// A million keys by default.
    #[serde(deserialize_with = "keywords::parsed")]
    pub capacity: Option<Capacity>,
    /// 1% by default, for a whole window.
    #[serde(deserialize_with = "keywords::rate")]
    pub error_rate: Option<f64>,
    /// Growing by default. A windowed gate always grows.
    #[serde(deserialize_with = "keywords::parsed")]
    pub on_full: Option<OnFull>,
    /// Forget keys after this long.
    #[serde(deserialize_with = "keywords::duration")]
    pub window: Option<Duration>,
    /// How much longer than the window a key may be remembered: a twelfth of the window by default,
    /// and at least 1 ms.
    #[serde(deserialize_with = "keywords::duration")]
    pub resolution: Option<Duration>,
    /// Every sighting of a key starts its window again, not only the one that was kept.
    pub refresh: Option<bool>,
    /// Time comes with the keys, not from a clock.
    pub event_time: Option<bool>,
    /// How the caller makes keys. The gate only records it, so that later callers do the same.
    #[serde(rename = "normalize", deserialize_with = "keywords::matching")]
    pub matching: Option<Matching>,
    /// The fields that the caller makes keys of, which the gate also only records.
    #[serde(skip)]
    pub fields: Option<Vec<String>>,
}

/// Reads the keyword `exact`.
fn kind_from_exact<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Kind>, D::Error> {
    let exact = Option::<bool>::deserialize(value)?;
    Ok(exact.map(|exact| if exact { Kind::Exact } else { Kind::Bloom }))
}

fn milliseconds(duration: Duration) -> u64 {
    // The value is rounded, since 0.007 s is a hair off in floating point.
    let rounded = (duration.as_micros() + 500) / 1000;
    rounded.try_into().unwrap_or(u64::MAX)
}

impl GateOptions {
    /// The settings of a new gate.
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = Settings {
            kind: self.kind.unwrap_or_default(),
            capacity: None,
            error_rate: self.error_rate.unwrap_or(DEFAULT_ERROR_RATE),
            on_full: self.on_full.unwrap_or_default(),
            window: self.sliced_window()?,
            refresh: self.refresh.unwrap_or(false),
            event_time: self.event_time.unwrap_or(false),
            matching: self.matching.unwrap_or_default(),
            fields: self.fields.clone(),
        };
        // A size in bytes can be turned into keys only for a valid rate and window.
        settings.check()?;
        settings.capacity = self.capacity_in_keys(&settings)?;
        let needs_capacity = settings.kind == Kind::Bloom || settings.on_full != OnFull::Grow;
        if needs_capacity && settings.capacity.is_none() {
            settings.capacity = Some(DEFAULT_CAPACITY);
        }
        settings.check()?;
        Ok(settings)
    }

    fn sliced_window(&self) -> Result<Option<Window>> {
        let Some(length) = self.window.map(milliseconds) else {
            let needs_window = self.resolution.is_some()
                || self.refresh == Some(true)
                || self.event_time == Some(true);
            if needs_window {
                return Err(Error::options(
                    "a resolution, refreshing and event time all need a window",
                ));
            }
            return Ok(None);
        };
        let resolution = match self.resolution {
            Some(resolution) => milliseconds(resolution),
            None => (length / DEFAULT_STEPS).max(1),
        };
        Ok(Some(Window { length, resolution }))
    }

    /// The capacity that was asked for, as a number of keys in a gate with these settings.
    fn capacity_in_keys(&self, settings: &Settings) -> Result<Option<u64>> {
        let bytes = match self.capacity {
            None => return Ok(None),
            Some(Capacity::Keys(keys)) => return Ok(Some(keys)),
            Some(Capacity::Bytes(bytes)) => bytes,
        };
        let slice_bytes = bytes / settings.slices();
        let slice_capacity = GrowingFilter::capacity_within(slice_bytes, settings.slice_rate())?;
        Ok(Some(settings.capacity_with_slices_of(slice_capacity)))
    }

    /// Names the first thing asked for that `stored` is not.
    pub(super) fn contradiction(&self, stored: &Settings) -> Result<Option<String>> {
        let capacity = self.capacity_in_keys(stored)?;
        let length = self.window.map(milliseconds);
        let resolution = self.resolution.map(milliseconds);
        let stored_length = stored.window.map(|window| window.length);
        let stored_resolution = stored.window.map(|window| window.resolution);
        let differences = [
            difference("kind", self.kind, stored.kind),
            difference("capacity", capacity.map(Some), stored.capacity),
            difference("error rate", self.error_rate, stored.error_rate),
            difference("rule for when it is full", self.on_full, stored.on_full),
            difference("window in ms", length.map(Some), stored_length),
            difference("resolution in ms", resolution.map(Some), stored_resolution),
            difference("refreshing", self.refresh, stored.refresh),
            difference("use of event time", self.event_time, stored.event_time),
            difference("match rule", self.matching, stored.matching),
            self.difference_in_fields(stored),
        ];
        Ok(differences.into_iter().flatten().next())
    }

    /// A gate that recorded no fields agrees with any.
    fn difference_in_fields(&self, stored: &Settings) -> Option<String> {
        fn folded(fields: &[String]) -> Vec<String> {
            fields.iter().map(|field| fold_name(field)).collect()
        }
        let asked = self.fields.as_deref().map(folded);
        difference("list of fields", asked, folded(stored.fields.as_ref()?))
    }
}

/// Says how the setting `name` differs from what was asked, if anything was.
fn difference<T: PartialEq + Serialize>(name: &str, asked: Option<T>, stored: T) -> Option<String> {
    let asked = asked?;
    if asked == stored {
        return None;
    }
    let stored = shown(&stored);
    let asked = shown(&asked);
    Some(format!("its {name} is {stored}, not {asked}"))
}

fn shown(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    json.replace("null", "none")
}
