//! What a gate is, and what a caller asks for when making or reopening one.

use std::time::Duration;

use bloomgate_core::window::{MOST_SLICES, Window};
use serde::{Deserialize, Serialize};

use crate::{Error, GrowingFilter, Matching, Result, Shape, keywords};

/// Where a filter starts when nothing says how many keys will come.
const DEFAULT_CAPACITY: u64 = 1_000_000;
/// The share of new keys that a filter may call seen, unless told otherwise.
const DEFAULT_ERROR_RATE: f64 = 0.01;
const DEFAULT_STEPS: u64 = 12;

/// What a gate remembers with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// 128-bit fingerprints.
    #[default]
    Exact,
    /// A Bloom filter.
    Bloom,
}

/// What a gate does with a new key once it holds its capacity.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnFull {
    /// Take more memory. A filter keeps its error rate.
    #[default]
    Grow,
    /// Keep two generations of that size, so the last `capacity` new keys are always remembered.
    Rotate,
    /// Refuse with [`Error::Full`].
    Error,
}

impl std::str::FromStr for OnFull {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "grow" => Ok(Self::Grow),
            "rotate" => Ok(Self::Rotate),
            "error" => Ok(Self::Error),
            _ => Err(Error::options(format!(
                "a full gate can grow, rotate or error, not {name:?}"
            ))),
        }
    }
}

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
            crate::units::parse_bytes(text).map(Self::Bytes)
        } else {
            crate::units::parse_count(text).map(Self::Keys)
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
    /// And at most this much later: a twelfth of the window by default, and at least 1 ms.
    #[serde(deserialize_with = "keywords::duration")]
    pub resolution: Option<Duration>,
    /// Every sighting of a key starts its window again, not only the one that was kept.
    pub refresh: Option<bool>,
    /// Time comes with the keys, not from a clock.
    pub event_time: Option<bool>,
    /// How the caller makes keys. The gate only records it, so that later callers do the same.
    #[serde(rename = "normalize", deserialize_with = "keywords::matching")]
    pub matching: Option<Matching>,
    /// Likewise, the fields that keys are made of.
    #[serde(skip)]
    pub fields: Option<Vec<String>>,
}

/// Reads the keyword `exact`.
fn kind_from_exact<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Option<Kind>, D::Error> {
    let exact = Option::<bool>::deserialize(value)?;
    Ok(exact.map(|exact| if exact { Kind::Exact } else { Kind::Bloom }))
}

/// What a gate is. See [`GateOptions`] for each field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Settings {
    pub kind: Kind,
    /// An exact gate that grows needs none.
    pub capacity: Option<u64>,
    pub error_rate: f64,
    pub on_full: OnFull,
    pub window: Option<Window>,
    pub refresh: bool,
    pub event_time: bool,
    pub matching: Matching,
    pub fields: Option<Vec<String>>,
}

fn milliseconds(duration: Duration) -> u64 {
    // Rounded, since 0.007 s is a hair off in floating point.
    ((duration.as_micros() + 500) / 1000).min(u64::MAX.into()) as u64
}

impl GateOptions {
    /// The settings of a new gate.
    pub fn settings(&self) -> Result<Settings> {
        let window = self.window.map(milliseconds).map(|length| Window {
            length,
            resolution: self
                .resolution
                .map_or((length / DEFAULT_STEPS).max(1), milliseconds),
        });
        if window.is_none()
            && (self.resolution.is_some()
                || self.refresh == Some(true)
                || self.event_time == Some(true))
        {
            return Err(Error::options(
                "a resolution, refreshing and event time all need a window",
            ));
        }
        let mut settings = Settings {
            kind: self.kind.unwrap_or_default(),
            capacity: None,
            error_rate: self.error_rate.unwrap_or(DEFAULT_ERROR_RATE),
            on_full: self.on_full.unwrap_or_default(),
            window,
            refresh: self.refresh.unwrap_or(false),
            event_time: self.event_time.unwrap_or(false),
            matching: self.matching.unwrap_or_default(),
            fields: self.fields.clone(),
        };
        settings.check()?;
        let needs_capacity = settings.kind == Kind::Bloom || settings.on_full != OnFull::Grow;
        settings.capacity = self
            .keys(&settings)?
            .or(needs_capacity.then_some(DEFAULT_CAPACITY));
        settings.check().map(|()| settings)
    }

    fn keys(&self, settings: &Settings) -> Result<Option<u64>> {
        let within = |bytes: u64| {
            GrowingFilter::capacity_within(bytes / settings.slices(), settings.slice_rate())
        };
        Ok(match (self.capacity, settings.window) {
            (None, _) => None,
            (Some(Capacity::Keys(keys)), _) => Some(keys),
            (Some(Capacity::Bytes(bytes)), None) => Some(within(bytes)?),
            (Some(Capacity::Bytes(bytes)), Some(window)) => {
                Some(within(bytes)?.saturating_mul(window.steps()) / 11 * 10)
            }
        })
    }

    /// Names the first thing asked for that `stored` is not.
    pub(super) fn contradiction(&self, stored: &Settings) -> Result<Option<String>> {
        fn differs<T: PartialEq + Serialize>(
            name: &str,
            asked: Option<T>,
            stored: T,
        ) -> Option<String> {
            let show = |value: &T| {
                serde_json::to_string(value)
                    .unwrap_or_default()
                    .replace("null", "none")
            };
            asked
                .filter(|asked| *asked != stored)
                .map(|asked| format!("its {name} is {}, not {}", show(&stored), show(&asked)))
        }
        let folded = |fields: &Vec<String>| {
            fields
                .iter()
                .map(|field| crate::key::fold_name(field))
                .collect::<Vec<_>>()
        };
        let in_ms =
            |duration: Option<Duration>| duration.map(|duration| Some(milliseconds(duration)));
        let found = [
            differs("kind", self.kind, stored.kind),
            differs("capacity", self.keys(stored)?.map(Some), stored.capacity),
            differs("error rate", self.error_rate, stored.error_rate),
            differs("rule for when it is full", self.on_full, stored.on_full),
            differs(
                "window in ms",
                in_ms(self.window),
                stored.window.map(|window| window.length),
            ),
            differs(
                "resolution in ms",
                in_ms(self.resolution),
                stored.window.map(|window| window.resolution),
            ),
            differs("refreshing", self.refresh, stored.refresh),
            differs("use of event time", self.event_time, stored.event_time),
            differs("match rule", self.matching, stored.matching),
            stored.fields.as_ref().and_then(|fields| {
                differs(
                    "list of fields",
                    self.fields.as_ref().map(folded),
                    folded(fields),
                )
            }),
        ];
        Ok(found.into_iter().flatten().next())
    }
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        Shape::check_rate(self.error_rate)?;
        match self.window {
            _ if self.capacity == Some(0) => Err(bloomgate_core::Error::ZeroCapacity.into()),
            Some(window) if !window.is_valid() => Err(Error::options(format!(
                "the resolution must be at least 1 ms, at most the window, and cut it into at most {MOST_SLICES} slices"
            ))),
            Some(_) if self.on_full != OnFull::Grow => Err(Error::options(
                "a windowed gate forgets by time and grows in a burst; it cannot rotate or stop",
            )),
            _ => Ok(()),
        }
    }

    /// Fails if keys must come with their times.
    pub(super) fn check_clocked(&self) -> Result<()> {
        match self.event_time {
            true => Err(Error::options(
                "this gate runs on event time, so each key needs its time",
            )),
            false => Ok(()),
        }
    }

    /// The window, if keys can be offered with these times.
    pub(super) fn window_for(&self, keys: usize, times: &[i64]) -> Result<Window> {
        let window = self
            .window
            .filter(|_| self.event_time)
            .ok_or_else(super::no_event_time)?;
        if keys != times.len() {
            return Err(Error::options(format!(
                "there are {keys} keys and {} times",
                times.len()
            )));
        }
        Ok(window)
    }

    /// The window and `span` in milliseconds, if the window is that long.
    pub(super) fn window_over(&self, span: Duration) -> Result<(Window, u64)> {
        let span = span.as_micros().div_ceil(1000);
        let window = self
            .window
            .filter(|window| span <= window.length.into())
            .ok_or_else(super::no_such_span)?;
        Ok((window, span as u64))
    }

    /// How many slices share the memory and the error rate.
    pub(super) fn slices(&self) -> u64 {
        self.window.map_or(
            if self.on_full == OnFull::Rotate { 2 } else { 1 },
            |window| window.steps() + 1,
        )
    }

    pub(super) fn slice_rate(&self) -> f64 {
        self.error_rate / self.slices() as f64
    }

    /// A window's slice has a tenth more than its share, so that a slightly busy moment does not grow it.
    pub(super) fn slice_capacity(&self) -> u64 {
        let capacity = self.capacity.unwrap_or(DEFAULT_CAPACITY);
        self.window.map_or(capacity, |window| {
            capacity
                .saturating_add(capacity / 10)
                .div_ceil(window.steps())
        })
    }
}
