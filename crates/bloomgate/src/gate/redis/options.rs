//! Which gate in which Redis, and what can be done to it without opening it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::link::Link;
use super::{RedisUrl, manage, member};
use crate::gate::Settings;
use crate::{Error, Result};

/// How a gate lies in Redis.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// In bit vectors or sets. Clients hold nothing, so they can be many and short-lived.
    #[default]
    Direct,
    /// As a log that each client replays into a copy of the whole gate. For a few fast, long-lived workers.
    Log,
}

impl Layout {
    /// As users spell it.
    pub fn name(self) -> &'static str {
        if self == Self::Direct {
            "direct"
        } else {
            "log"
        }
    }
}

impl std::str::FromStr for Layout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [Self::Direct, Self::Log]
            .into_iter()
            .find(|layout| layout.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| Error::options(format!("a layout is direct or log, not {name:?}")))
    }
}

/// A client whose new keys stay pending until it [commits](RedisGate::commit). Others are told
/// "seen" while it shows signs of life. If it dies first, each of those keys is new once more.
#[derive(Debug, Clone)]
pub struct Worker {
    /// A later client of this name takes the pending keys back at once.
    pub name: Option<String>,
    /// Otherwise they lapse when the worker has been silent this long: ten seconds by default.
    pub lease: Duration,
}

impl Worker {
    /// How often a live worker renews its lease.
    pub(super) fn renewal_period(&self) -> Duration {
        (self.lease / 10).min(Duration::from_secs(1))
    }
}

impl Default for Worker {
    fn default() -> Self {
        Self {
            name: None,
            lease: Duration::from_secs(10),
        }
    }
}

/// Which gate in which Redis.
#[derive(Debug, Clone)]
pub struct RedisOptions {
    /// The server, the Cluster or the Sentinels.
    pub url: RedisUrl,
    /// The gate's name.
    pub name: String,
    /// Direct for a new gate by default. If given, it must agree with a gate that exists.
    pub layout: Option<Layout>,
    /// Fail rather than make a new gate.
    pub must_exist: bool,
    /// Without one, a key is final as soon as it is offered.
    pub worker: Option<Worker>,
}

impl RedisOptions {
    /// The gate `name` at a URL such as `redis://localhost:6379`.
    pub fn new(url: &str, name: &str) -> Result<Self> {
        Ok(Self {
            url: url.parse()?,
            name: name.into(),
            layout: None,
            must_exist: false,
            worker: None,
        })
    }

    pub(super) fn link(&self) -> Result<Link> {
        let leases = Duration::from_millis(100)..=Duration::from_secs(86_400);
        if !(1..=200).contains(&self.name.len())
            || self
                .name
                .contains(|sign: char| sign.is_control() || "{}".contains(sign))
        {
            Err(Error::options(
                "a gate's name has 1 to 200 bytes, and no braces or control characters",
            ))
        } else if self
            .worker
            .as_ref()
            .is_some_and(|worker| !leases.contains(&worker.lease))
        {
            Err(Error::options("a lease is from 100ms to a day"))
        } else {
            Ok(Link::new(&self.url, &self.name))
        }
    }

    /// The settings of the gate, if it exists.
    pub fn settings(&self) -> Result<Option<Settings>> {
        Ok(manage::find(&mut self.link()?)?.map(|spec| spec.settings))
    }

    /// The JSON that says what a row is for this gate, if the gate exists and a run has recorded that.
    pub fn row_record(&self) -> Result<Option<String>> {
        manage::row_record(&mut self.link()?, None)
    }

    /// What the server says to `INFO`, which gates themselves never need.
    pub fn server_info(&self) -> Result<String> {
        let mut link = self.link()?;
        link.info().map_err(|error| link.explain(error))
    }

    /// Forgets every key and keeps the settings. Running clients carry on, even after a loss.
    pub fn clear(&self) -> Result<()> {
        manage::clear(&mut self.link()?)
    }

    /// Keeps a gate that has lost writes, as after a failover. The keys that Redis lost pass once more,
    /// and running clients carry on.
    pub fn accept_loss(&self) -> Result<()> {
        let mut link = self.link()?;
        let spec = manage::find(&mut link)?.ok_or_else(|| manage::no_such_gate(&link))?;
        member::new_client(link, &spec).accept_loss()
    }

    /// Removes the gate, or what is left of it.
    pub fn delete(&self) -> Result<()> {
        manage::delete(&mut self.link()?)
    }
}
